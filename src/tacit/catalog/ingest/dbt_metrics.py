"""Turns dbt metrics into SQL, where a metric is an aggregate over one table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tacit.references import TableName

Node = Mapping[str, Any]

_AGGREGATES = {
    "sum": "sum({})",
    "min": "min({})",
    "max": "max({})",
    "average": "avg({})",
    "count": "count({})",
    "count_distinct": "count(DISTINCT {})",
    "sum_boolean": "count_if({})",
}
_FIELD = re.compile(r"""\{\{\s*(?:Dimension|Entity)\(\s*['"](\w+)['"]\s*\)\s*\}\}""")
_MAX_NESTING = 5


@dataclass(frozen=True, slots=True)
class Measure:
    table: TableName
    sql: str
    filter: str = ""


class Metrics:
    def __init__(self, manifest: Node, names: Mapping[str, TableName]) -> None:
        self._metrics = {metric["name"]: metric for metric in (manifest.get("metrics") or {}).values()}
        self._models: dict[str, tuple[Node, TableName]] = {}
        self._measures: dict[str, tuple[Node, str]] = {}
        for model in (manifest.get("semantic_models") or {}).values():
            if table := next((names[key] for key in model["depends_on"]["nodes"] if key in names), None):
                self._models[model["name"]] = model, table
                self._measures |= {measure["name"]: (measure, model["name"]) for measure in model.get("measures") or ()}

    def measure(self, metric: Node) -> Measure | None:
        """None for a metric that needs a join, a time window or an aggregate that Trino lacks."""
        return self._measure(metric, [], _MAX_NESTING, inline=False)

    def formula(self, metric: Node) -> str:
        """What a metric is made of, for one that has no SQL here."""
        given = metric.get("type_params") or {}
        inputs = [given.get(key) for key in ("measure", "numerator", "denominator")] + (given.get("metrics") or [])
        names = ", ".join(one["name"] for one in inputs if one)
        parts = [f"A dbt {metric.get('type')} metric" + (f" of {names}" if names else ""), given.get("expr")]
        return "; ".join(filter(None, [*parts, *(f"where {text}" for text in _filters(metric))])) + "."

    def _measure(self, metric: Node, filters: list[str], depth: int, *, inline: bool) -> Measure | None:
        """`inline` puts the filter inside the aggregate, so that it can stand beside differently filtered ones."""
        given, filters = metric.get("type_params") or {}, [*filters, *_filters(metric)]
        if metric.get("type") == "simple":
            return self._simple(metric, given, filters, inline)
        inputs = given.get("metrics") or [given.get("numerator"), given.get("denominator")]
        if metric.get("type") not in ("ratio", "derived") or not depth:
            return None
        parts = []
        for one in inputs:
            inner = self._metrics.get(one["name"])
            shifted = one.get("offset_window") or one.get("offset_to_grain")
            part = (
                self._measure(inner, filters + _filters(one), depth - 1, inline=True) if inner and not shifted else None
            )
            if part is None:
                return None
            parts.append(part)
        if len({part.table for part in parts}) != 1:
            return None
        if metric["type"] == "ratio":
            return Measure(parts[0].table, f"CAST({parts[0].sql} AS double) / nullif({parts[1].sql}, 0)")
        named = {one.get("alias") or one["name"]: f"({part.sql})" for one, part in zip(inputs, parts, strict=True)}
        return Measure(parts[0].table, re.sub(r"\w+", lambda word: named.get(word[0], word[0]), given["expr"]))

    def _simple(self, metric: Node, given: Node, filters: list[str], inline: bool) -> Measure | None:
        measure: Node
        if own := given.get("metric_aggregation_params"):
            measure, model_name = (
                {**own, "name": metric["name"], "expr": own.get("expr") or given.get("expr")},
                own["semantic_model"],
            )
        elif (used := given.get("measure")) and used["name"] in self._measures:
            (measure, model_name), filters = self._measures[used["name"]], filters + _filters(used)
        else:
            return None
        if measure["agg"] not in _AGGREGATES or measure.get("non_additive_dimension") or model_name not in self._models:
            return None
        model, table = self._models[model_name]
        conditions = [_condition(text, model) for text in filters]
        if any("{{" in condition for condition in conditions):
            return None
        where = " AND ".join(f"({c})" if len(conditions) > 1 else c for c in conditions)
        sql = _AGGREGATES[measure["agg"]].format(measure.get("expr") or measure["name"])
        return Measure(table, f"{sql} FILTER (WHERE {where})") if inline and where else Measure(table, sql, where)


def _filters(node: Node) -> list[str]:
    return [one["where_sql_template"].strip() for one in (node.get("filter") or {}).get("where_filters") or ()]


def _condition(template: str, model: Node) -> str:
    """Fills in `{{ Dimension('order__status') }}` where the dimension is this model's own."""
    own_entities = {entity["name"] for entity in model["entities"] if entity["type"] != "foreign"}
    own_entities.add(model.get("primary_entity"))
    fields = {one["name"]: one.get("expr") or one["name"] for one in (*model["entities"], *model["dimensions"])}

    def column(match: re.Match[str]) -> str:
        entity, _, name = match[1].rpartition("__")
        if name not in fields or (entity and entity not in own_entities):
            return match[0]
        return str(fields[name]) if re.fullmatch(r"\w+", fields[name]) else f"({fields[name]})"

    return _FIELD.sub(column, template)
