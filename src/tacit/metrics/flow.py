"""Has MetricFlow write the SQL that aggregates rows into metrics.

Its manifest holds only the structure of one request. Every name, aggregate, formula and condition is a numbered
stand-in, which is replaced in the SQL that comes back. So any aggregate can be used, nobody's text is read as a
Jinja template, and requests of the same structure are compiled once.
"""

import json
import pkgutil
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, cast

from tacit.catalog.model.semantics import METRIC_TIME
from tacit.errors import Unprocessable
from tacit.references import plain_name

TIME_COLUMN = "measured_on"
CALENDAR = "calendar_days"

# MetricFlow wants a schema for each table, and an entity for each dimension.
_SCHEMA, _ENTITY = "tacit_cte", "by"
_STAND_IN = re.compile(
    rf"SUM\((?P<values>[\w.]*?tacit(?P<summed>\d+)x)\)|tacit(?P<name>\d+)x(?:\((?P<day>[\w.]+)\))?|{_SCHEMA}\."
)
_TIME = {"name": TIME_COLUMN, "type": "time", "type_params": {"time_granularity": "day"}}


@dataclass
class FlowManifest:
    """Its methods take and give stand-ins, of which `text` gives the real name."""

    _models: list[dict[str, Any]] = field(default_factory=list)
    _metrics: list[dict[str, Any]] = field(default_factory=list)
    _texts: list[str] = field(default_factory=list)
    _calls: dict[int, str] = field(default_factory=dict)
    _day_conditions: dict[int, Callable[[str], str]] = field(default_factory=dict)

    def name(self, after: str) -> str:
        """A new identifier that needs no quotes."""
        stem = re.sub(r"[^a-z0-9]+", "_", plain_name(after))[:30].strip("_0123456789")
        return self._stand_in(f"{stem or 'value'}_{len(self._texts) + 1}")

    def text(self, stand_in: str) -> str:
        return self._texts[_number(stand_in)]

    def add_rows(self, name: str, dimensions: Sequence[str], entities: Sequence[str]) -> None:
        """A table expression with these columns, `TIME_COLUMN`, and a column for each of its measures."""
        self._models.append(
            {
                "name": name,
                "node_relation": {"alias": name, "schema_name": _SCHEMA},
                "primary_entity": _ENTITY,
                "defaults": {"agg_time_dimension": TIME_COLUMN},
                "dimensions": [_TIME, *({"name": each, "type": "categorical"} for each in dimensions)],
                "entities": [{"name": each, "type": "foreign"} for each in entities],
            }
        )

    def add_measure(self, name: str, rows: str, call: str, options: Mapping[str, Any]) -> None:
        """`call` aggregates the column `name`, which goes in place of its `{}`."""
        self._calls[_number(name)] = call
        self.add_metric(
            name,
            "simple",
            {"expr": name, "metric_aggregation_params": {"semantic_model": rows, "agg": "sum"}, **options},
        )

    def add_metric(self, name: str, kind: str, type_params: Mapping[str, Any]) -> None:
        self._metrics.append({"name": name, "type": kind, "type_params": type_params})

    def formula(self, sql: str) -> str:
        return self._stand_in(sql)

    def add_day_condition(self, write: Callable[[str], str]) -> None:
        """A condition on the days that are reported, which leaves the earlier ones to running totals and offsets."""
        self._day_conditions[_number(self._stand_in(""))] = write

    def sql(self, renderer: str, metrics: Sequence[str], dimensions: Sequence[str], grains: Sequence[str]) -> str:
        """Its columns are named by `text`, `dimension_column` and `time_column`."""
        spine = {
            "node_relation": {"alias": CALENDAR, "schema_name": _SCHEMA},
            "primary_column": {"name": "calendar_day", "time_granularity": "day"},
        }
        manifest = {
            "semantic_models": self._models,
            "metrics": self._metrics,
            "project_configuration": {"time_spines": [spine]},
        }
        by = (*(f"{_ENTITY}__{each}" for each in dimensions), *map(time_column, grains))
        where = tuple(f"tacit{n}x({{{{ TimeDimension('{METRIC_TIME}', 'day') }}}})" for n in self._day_conditions)
        return _STAND_IN.sub(self._real, _compile(renderer, json.dumps(manifest), tuple(metrics), by, where))

    def dimension_column(self, dimension: str) -> str:
        return f"{_ENTITY}__{self.text(dimension)}"

    def _stand_in(self, text: str) -> str:
        self._texts.append(text)
        return f"tacit{len(self._texts) - 1}x"

    def _real(self, match: re.Match[str]) -> str:
        if match["summed"]:
            return self._calls[int(match["summed"])].replace("{}", _STAND_IN.sub(self._real, match["values"]))
        if match["day"]:
            return f"({self._day_conditions[int(match['name'])](match['day'])})"
        return self._texts[int(match["name"])] if match["name"] else ""


def time_column(grain: str) -> str:
    return f"{METRIC_TIME}__{grain}"


def _number(stand_in: str) -> int:
    return int(stand_in.removeprefix("tacit").removesuffix("x"))


@lru_cache(maxsize=256)
def _compile(
    renderer: str, manifest: str, metrics: tuple[str, ...], by: tuple[str, ...], where: tuple[str, ...]
) -> str:
    from metricflow.engine.metricflow_engine import MetricFlowEngine, MetricFlowQueryRequest
    from metricflow_semantic_interfaces.implementations.semantic_manifest import PydanticSemanticManifest
    from metricflow_semantics.errors.error_classes import InformativeUserError
    from metricflow_semantics.model.semantic_manifest_lookup import SemanticManifestLookup

    # It only ever explains, for which a client needs no connection.
    writer = pkgutil.resolve_name(renderer)()
    client = cast(Any, SimpleNamespace(sql_plan_renderer=writer, sql_engine_type=writer.expr_renderer.sql_engine))
    request = MetricFlowQueryRequest.create(metric_names=metrics, group_by_names=by, where_constraints=where)
    try:
        engine = MetricFlowEngine(SemanticManifestLookup(PydanticSemanticManifest.parse_raw(manifest)), client)
        sql: str = engine.explain(request).sql_statement.without_descriptions.sql
    except InformativeUserError as error:
        raise Unprocessable(
            f"MetricFlow can't combine these metrics and dimensions: {' '.join(str(error).split())[:400]}",
            hint="Ask for the metrics one at a time, or by another time grain.",
        ) from error
    return " ".join(sql.split()).replace(" ,", ",").replace("( ", "(").replace(" )", ")")
