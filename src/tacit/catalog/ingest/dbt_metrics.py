"""Reads the semantic models, metrics and saved queries of a dbt manifest."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from tacit.catalog.ingest.aspects import clean
from tacit.catalog.ingest.dbt_templates import TemplateReader
from tacit.catalog.model.merging import union
from tacit.catalog.model.naming import UrnScheme
from tacit.catalog.model.semantics import (
    Calculation,
    Dimension,
    Measure,
    Relationship,
    SavedMetricQuery,
    SemanticLayer,
    SemanticMetric,
    SemanticModel,
    SemiAdditive,
)
from tacit.errors import InvalidArguments
from tacit.references import TableName, quote_identifier
from tacit.sql.aggregates import Aggregate
from tacit.sql.fragments import without_comments
from tacit.text.output import without_empty

Node = Mapping[str, Any]

_CALLS = {
    "sum": "sum({})",
    "min": "min({})",
    "max": "max({})",
    "average": "avg({})",
    "count": "count({})",
    "count_distinct": "count(DISTINCT {})",
    "sum_boolean": "sum(CASE WHEN {} THEN 1 ELSE 0 END)",
}
_RATIO = "CAST(numerator AS double precision) / nullif(denominator, 0)"
_KEY_TYPES = ("primary", "unique")
_MAX_NESTING = 10


class DbtSemantics:
    """Filters are moved down to the measures, so that each measure says in full which rows it counts."""

    def __init__(self, manifest: Node, project: str, names: Mapping[str, TableName], scheme: UrnScheme) -> None:
        self._manifest = manifest
        self._project = project
        self._scheme = scheme
        self._metrics = {metric["name"]: metric for metric in (manifest.get("metrics") or {}).values()}
        self._models: dict[str, tuple[Node, TableName]] = {}
        self._measures: dict[str, Node] = {}
        for model in (manifest.get("semantic_models") or {}).values():
            if table := next((names[key] for key in model["depends_on"]["nodes"] if key in names), None):
                self._models[model["name"]] = model, table
                for measure in model.get("measures") or ():
                    self._measures[measure["name"]] = {**measure, "semantic_model": model["name"]}

    def layer(self) -> SemanticLayer:
        metrics = {name: self._metric(metric) for name, metric in self._metrics.items()}
        saved = []
        for query in (self._manifest.get("saved_queries") or {}).values():
            # One that metric_query could not run is of no use to find.
            with suppress(InvalidArguments):
                saved.append(self._saved_query(query, metrics))
        models = tuple(self._model(model, table) for model, table in self._models.values())
        return SemanticLayer(self._scheme.connection or "", models, tuple(metrics.values()), tuple(saved))

    def _model(self, model: Node, table: TableName) -> SemanticModel:
        entities = model.get("entities") or ()
        relationships = [
            Relationship(entity["name"], (_sql(entity),), self._scheme.urn(target), (_sql(key),))
            for entity in entities
            for other, target in self._models.values()
            for key in other.get("entities") or ()
            if other is not model and key["name"] == entity["name"] and key["type"] in _KEY_TYPES
        ]
        return SemanticModel(
            names=_names(model),
            urn=self._scheme.urn(table),
            description=clean(model.get("description") or ""),
            primary_key=tuple(_sql(entity) for entity in entities if entity["type"] == "primary"),
            dimensions=tuple(map(_dimension, model.get("dimensions") or ())),
            entities=tuple(map(_dimension, entities)),
            relationships=tuple(relationships),
            measures=tuple(map(_dimension, model.get("measures") or ())),
        )

    def _metric(self, metric: Node) -> SemanticMetric:
        name, templates = metric["name"], TemplateReader()
        used = self._measures.get(((metric.get("type_params") or {}).get("measure") or {}).get("name", ""), {})
        descriptions = dict.fromkeys(clean(each.get("description") or "") for each in (metric, used))
        described = SemanticMetric(
            urn=f"urn:li:glossaryTerm:dbt.{self._project}.{name}",
            name=name,
            label=clean(metric.get("label") or name),
            description=" ".join(filter(None, descriptions)),
            summary=_summary(metric),
        )
        try:
            calculation = self._calculation(metric, (), templates, _MAX_NESTING)
        except InvalidArguments as error:
            return replace(described, problem=error.message)
        urns = union([[measure.urn for measure in calculation.measures], self._tables_named(templates.names)])
        return replace(described, calculation=calculation, table_urns=urns)

    def _calculation(self, metric: Node, above: tuple[str, ...], templates: TemplateReader, depth: int) -> Calculation:
        given, kind = metric.get("type_params") or {}, metric.get("type")
        filters = (*above, *map(templates.condition, _filters(metric.get("filter"))))

        def of_measure(used: Node, inherited: tuple[str, ...] = filters) -> Calculation:
            if used["name"] not in self._measures:
                raise InvalidArguments(f"its measure {used['name']} is in no semantic model of a table")
            own = map(templates.condition, _filters(used.get("filter")))
            return self._simple(self._measures[used["name"]], used, (*inherited, *own))

        def of_metric(used: Node, name: str = "", inherited: tuple[str, ...] = filters) -> Calculation:
            if used["name"] not in self._metrics or not depth:
                raise InvalidArguments(f"its input {used['name']} is missing, or is made of itself")
            own = map(templates.condition, _filters(used.get("filter")))
            inner = self._calculation(self._metrics[used["name"]], (*inherited, *own), templates, depth - 1)
            name = name or used.get("alias") or used["name"]
            return replace(inner, name=name.lower(), offset=_picked(used, "offset_window", "offset_to_grain"))

        if kind == "simple" and (own := given.get("metric_aggregation_params")):
            return self._simple(
                {**own, "name": metric["name"], "expr": own.get("expr") or given.get("expr")}, given, filters
            )
        if kind == "simple" and given.get("measure"):
            return of_measure(given["measure"])
        if kind == "ratio":
            inputs = tuple(of_metric(given[role], role) for role in ("numerator", "denominator"))
            return Calculation("derived", inputs=inputs, formula=_RATIO)
        if kind == "derived" and given.get("metrics"):
            formula = without_comments(given["expr"])
            return Calculation("derived", inputs=tuple(map(of_metric, given["metrics"])), formula=formula)
        if kind == "cumulative":
            own = given.get("cumulative_type_params") or {}
            options = _picked(given, "window", "grain_to_date") | _picked(own, "window", "grain_to_date", "period_agg")
            inner = of_metric(own["metric"]) if own.get("metric") else of_measure(given["measure"])
            return Calculation("cumulative", inputs=(inner,), options=options)
        if kind == "conversion":
            own = given["conversion_type_params"]
            # The metric's filter chooses the base events alone.
            inputs = tuple(
                of_metric(used, role, inherited)
                if (used := own.get(f"{role}_metric"))
                else of_measure(own[f"{role}_measure"], inherited)
                for role, inherited in (("base", filters), ("conversion", ()))
            )
            options = _picked(own, "entity", "calculation", "window", "constant_properties")
            return Calculation("conversion", inputs=inputs, options=options)
        raise InvalidArguments("it is written in a form from before dbt 1.6")

    def _simple(self, measure: Node, used: Node, filters: tuple[str, ...]) -> Calculation:
        if measure["semantic_model"] not in self._models:
            raise InvalidArguments(f"its semantic model {measure['semantic_model']} is on no table")
        model, table = self._models[measure["semantic_model"]]
        time = measure.get("agg_time_dimension") or (model.get("defaults") or {}).get("agg_time_dimension") or ""
        semi_additive = None
        if given := measure.get("non_additive_dimension"):
            per = tuple(given.get("window_groupings") or ())
            semi_additive = SemiAdditive(given["name"], "max" if given.get("window_choice") == "max" else "min", per)
        counted = Measure(self._scheme.urn(table), table.sql, _aggregate(measure), filters, time.lower(), semi_additive)
        return Calculation("simple", measure=counted, options=_picked(used, "fill_nulls_with", "join_to_timespine"))

    def _saved_query(self, query: Node, metrics: Mapping[str, SemanticMetric]) -> SavedMetricQuery:
        given, templates = query["query_params"], TemplateReader()
        ordering = map(templates.item, given.get("order_by") or ())
        arguments = without_empty(
            metrics=given["metrics"],
            by=[templates.item(text).as_dimension for text in given.get("group_by") or ()],
            where=list(map(templates.condition, _filters(given.get("where")))),
            order_by=[f"{each.as_dimension} desc" if each.is_descending else each.as_dimension for each in ordering],
            limit=given.get("limit"),
        )
        read = [metrics[name].table_urns for name in given["metrics"] if name in metrics]
        return SavedMetricQuery(
            f"urn:li:query:dbt.{self._project}.{query['name']}",
            clean(query.get("label") or query["name"]),
            clean(query.get("description") or ""),
            arguments,
            union([*read, self._tables_named(templates.names)]),
        )

    def _tables_named(self, dimensions: Iterable[str]) -> list[str]:
        """The tables that names such as `order__customer__region` lead through."""
        steps = {(entity, name) for each in dimensions for entity, name in pairwise(each.split("__"))}
        return [
            self._scheme.urn(table)
            for model, table in self._models.values()
            if any(
                (entity, field["name"]) in steps
                for entity in _names(model)
                for field in (*(model.get("dimensions") or ()), *(model.get("entities") or ()))
            )
        ]


def _names(model: Node) -> tuple[str, ...]:
    own = [entity["name"] for entity in model.get("entities") or () if entity["type"] != "foreign"]
    return union([filter(None, (model["name"], model.get("primary_entity"), *own))])


def _sql(element: Node) -> str:
    return without_comments(str(element.get("expr") or "")) or quote_identifier(element["name"].lower())


def _dimension(element: Node) -> Dimension:
    is_time = element.get("type") == "time"
    grain = ((element.get("type_params") or {}).get("time_granularity") or "day") if is_time else ""
    return Dimension(element["name"].lower(), _sql(element), grain, clean(element.get("description") or ""))


def _aggregate(measure: Node) -> Aggregate:
    if measure["agg"] in _CALLS:
        return Aggregate(_CALLS[measure["agg"]], _sql(measure))
    given = measure.get("agg_params") or {}
    exact = "discrete" if given.get("use_discrete_percentile") else "continuous"
    fraction = 0.5 if measure["agg"] == "median" else float(given["percentile"])
    return Aggregate("approximate" if given.get("use_approximate_percentile") else exact, _sql(measure), fraction)


def _picked(node: Node, *keys: str) -> dict[str, Any]:
    """Those of the keys that are set. A `fill_nulls_with` of 0 is."""
    return {key: node[key] for key in keys if node.get(key) is not None and node[key] is not False}


def _filters(intersection: Node | None) -> list[str]:
    return [one["where_sql_template"].strip() for one in (intersection or {}).get("where_filters") or ()]


def _summary(metric: Node) -> str:
    given = metric.get("type_params") or {}
    inputs = [given.get(key) for key in ("measure", "numerator", "denominator")] + (given.get("metrics") or [])
    names = ", ".join(dict.fromkeys(one["name"] for one in inputs if one))
    parts = [f"A dbt {metric.get('type')} metric" + (f" of {names}" if names else ""), given.get("expr")]
    return "; ".join(filter(None, [*parts, *(f"where {text}" for text in _filters(metric.get("filter")))])) + "."
