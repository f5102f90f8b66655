"""Turns one request into SQL: a table expression for each source of rows, and MetricFlow's query over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlglot import exp

from tacit.catalog.model.definitions import StoredDefinition
from tacit.catalog.model.semantics import METRIC_TIME, Calculation, Measure
from tacit.errors import InvalidArguments, Unprocessable
from tacit.metrics.attributes import Attribute, Expression, Resolver, attributes_in, unsafe_join
from tacit.metrics.dialects import metric_dialect
from tacit.metrics.flow import CALENDAR, TIME_COLUMN, FlowManifest, time_column
from tacit.metrics.joins import JoinGraph, Route, RuledTable
from tacit.metrics.request import DATE_GRAINS, Grouping, MetricRequest, parse_order
from tacit.metrics.rows import RowQuery
from tacit.metrics.sources import MeasureSource
from tacit.metrics.vocabulary import Metric
from tacit.references import plain_name
from tacit.sql.dialect import Dialect
from tacit.sql.fragments import columns_in, conditions_in, is_aggregate, replace_columns, with_typed_dates
from tacit.text.terms import same_term


@dataclass(frozen=True)
class CompiledQuery:
    sql: str
    metrics: Sequence[Metric]
    segments: Sequence[StoredDefinition]
    rules: Sequence[tuple[RuledTable, StoredDefinition]]
    joins: Sequence[str]
    notes: Sequence[str]


@dataclass
class MetricCompiler:
    """For one request. `has_rows` runs a query, to settle whether a join that nothing vouches for is safe."""

    _graph: JoinGraph
    _dialect: Dialect
    _has_rows: Callable[[str], bool]
    _manifest: FlowManifest = field(default_factory=FlowManifest)
    _sources: dict[tuple[Any, ...], MeasureSource] = field(default_factory=dict)
    _resolvers: dict[tuple[str, str], Resolver] = field(default_factory=dict)

    def compile(self, request: MetricRequest, metrics: Sequence[Metric]) -> CompiledQuery:
        names = [self._add(metric.calculation, metric, uses_calendar=False) for metric in metrics]
        groupings = list(dict.fromkeys(map(Grouping.parse, request.by)))
        outputs = _output_names(groupings, metrics)
        metric_columns = dict(zip(outputs[len(groupings) :], map(self._manifest.text, names), strict=True))
        conditions, on_metrics = self._conditions(request.where, metric_columns)
        axis = self._time_axis(groupings)
        grains = [each.grain or "day" for each in axis]
        notes = _check_time(metrics, grains)

        dimensions, columns = [], []
        for grouping in groupings:
            if grouping in axis:
                columns.append(f"CAST({time_column(grouping.grain or 'day')} AS date)")
                for source in self._sources.values():
                    source.group(grouping)
            else:
                dimensions.append(self._add_dimension(grouping))
                columns.append(self._manifest.dimension_column(dimensions[-1]))
        for condition in conditions:
            self._add_condition(condition, is_reported_by_time=bool(axis))

        tables, queries = self._tables(grains)
        inner = self._manifest.sql(
            metric_dialect(self._dialect).renderer, names, dimensions, list(dict.fromkeys(grains))
        )
        quoted = list(map(self._dialect.quote_identifier, outputs))
        listed = ", ".join(map("{} AS {}".format, [*columns, *metric_columns.values()], quoted))
        clauses = {
            "WHERE": " AND ".join(on_metrics),
            "ORDER BY": _order(request, groupings, outputs),
            "LIMIT": request.limit,
        }
        sql = "WITH " + ",\n".join(f"{name} AS ({query})" for name, query in tables.items())
        sql += f"\nSELECT {listed} FROM ({inner}) metrics" + "".join(
            f" {word} {each}" for word, each in clauses.items() if each
        )
        segments = [each for resolver in self._resolvers.values() for each in resolver.segments]
        rules = [rule for _, query in queries for rule in query.applied]
        joins = self._checked_joins(queries)
        return CompiledQuery(sql, metrics, list(dict.fromkeys(segments)), list(dict.fromkeys(rules)), joins, notes)

    def _resolver(self, measure: Measure) -> Resolver:
        if (key := (measure.urn, measure.time)) not in self._resolvers:
            self._resolvers[key] = Resolver.of(self._graph, measure)
        return self._resolvers[key]

    def _add(self, part: Calculation, metric: Metric, uses_calendar: bool) -> str:
        """Puts it into the manifest, and gives its name there."""
        name = self._manifest.name(part.name if part is not metric.calculation and part.name else metric.name)
        uses_calendar |= part.kind in ("cumulative", "conversion") or bool(
            part.offset or part.options.get("join_to_timespine")
        )
        if measure := part.measure:
            source, aggregate = self._source(measure, metric), measure.aggregate
            source.uses_calendar |= uses_calendar
            source.columns[self._manifest.text(name)] = source.resolver.defined(aggregate.argument)
            call = aggregate.call
            if aggregate.percentile is not None:
                call = metric_dialect(self._dialect).percentiles[call].format(fraction=aggregate.percentile)
            self._manifest.add_measure(name, source.name, call, part.options)
            return name
        inputs = [{"name": self._add(each, metric, uses_calendar), **each.offset} for each in part.inputs]
        sources = [self._source(measure, metric) for measure in part.measures]
        if part.kind == "derived":
            names = {
                each.name: self._manifest.text(given["name"]) for each, given in zip(part.inputs, inputs, strict=True)
            }
            formula = replace_columns(part.formula, lambda column: names.get(column.name.lower(), column.sql()))
            params: dict[str, Any] = {"expr": self._manifest.formula(f"({formula})"), "metrics": inputs}
        elif part.kind == "cumulative":
            if any(source.snapshot_column for source in sources):
                raise Unprocessable(f"{metric.name} would add up snapshots of different dates.")
            params = {"cumulative_type_params": {"metric": inputs[0], **part.options}}
        else:
            params = {"conversion_type_params": self._conversion(part, inputs, *sources)}
        self._manifest.add_metric(name, part.kind, params)
        return name

    def _conversion(
        self, part: Calculation, inputs: list[dict[str, Any]], base: MeasureSource, converted: MeasureSource
    ) -> dict[str, Any]:
        def shared(in_base: str, in_converted: str) -> str:
            name = self._manifest.name(in_base)
            for source, written in ((base, in_base), (converted, in_converted)):
                source.columns[self._manifest.text(name)] = (source.resolver.attribute([written]),)
                if name not in source.entities:
                    source.entities.append(name)
            return name

        constants = [
            shared(each["base_property"], each["conversion_property"])
            for each in part.options.get("constant_properties") or ()
        ]
        for source in (base, converted):
            source.time = source.resolver.default_time()
        return {
            **part.options,
            "base_metric": inputs[0],
            "conversion_metric": inputs[1],
            "entity": shared(part.options["entity"], part.options["entity"]),
            "constant_properties": [{"base_property": each, "conversion_property": each} for each in constants],
        }

    def _source(self, measure: Measure, metric: Metric) -> MeasureSource:
        resolver = self._resolver(measure)
        dates = {stored.definition.column.lower() for stored in resolver.base.rules_of("snapshot")}
        siblings = [each.aggregate.argument for each in metric.calculation.measures if each.urn == measure.urn]
        spans_snapshots = any(dates.intersection(columns_in(argument)) for argument in siblings)
        key = (measure.urn, measure.time, measure.filters, measure.semi_additive, spans_snapshots)
        if key not in self._sources:
            name = self._manifest.name(f"{resolver.base.name.table}_rows")
            self._sources[key] = MeasureSource(name, resolver, measure.filters, measure.semi_additive, spans_snapshots)
        return self._sources[key]

    def _conditions(self, where: Sequence[str], metric_columns: dict[str, str]) -> tuple[list["_Condition"], list[str]]:
        """The conditions on rows, and the SQL of those on the metrics' values."""
        sources = list(self._sources.values())
        on_rows, on_metrics = [], []
        for text in filter(None, map(str.strip, where)):
            # As words alone, `tier <> 1` would be the segment "tier 1".
            may_be_name = set(text).isdisjoint("<>=!")
            if may_be_name and (segments := [each for source in sources if (each := source.resolver.segment(text))]):
                on_rows.append(_Condition(segments, is_defined=True))
                continue
            if is_aggregate(text):
                raise InvalidArguments(
                    "`where` takes no aggregate.", hint="To filter the result, name the metric: revenue > 100."
                )
            for _, sql in conditions_in(text):
                names = set(columns_in(sql))
                if (
                    names
                    and names <= metric_columns.keys()
                    and not any(s.resolver.find([n]) for s in sources for n in names)
                ):
                    on_metrics.append(f"({replace_columns(sql, lambda column: metric_columns[column.name.lower()])})")
                else:
                    dated = with_typed_dates(sql, partial(_type_of, sources[0].resolver))
                    on_rows.append(_Condition([source.resolver.condition(dated) for source in sources]))
        return on_rows, on_metrics

    def _time_axis(self, groupings: list[Grouping]) -> list[Grouping]:
        """Those groupings by which running totals, offsets and filled periods are reported."""
        sources = list(self._sources.values())
        timed = [source for source in sources if source.uses_calendar]
        axis = [
            grouping
            for grouping in groupings
            if timed
            and grouping.grain in ("", *DATE_GRAINS)
            and all(
                source.resolver.attribute(grouping.parts).has_columns_of(source.resolver.default_time())
                for source in timed
            )
        ]
        for source in sources if axis else timed:
            source.time = (
                source.resolver.default_time() if source.uses_calendar else source.resolver.attribute(axis[0].parts)
            )
        return axis

    def _add_dimension(self, grouping: Grouping) -> str:
        name = self._manifest.name(grouping.name)
        for source in self._sources.values():
            source.columns[self._manifest.text(name)] = source.group(grouping)
            source.dimensions.append(name)
        return name

    def _add_condition(self, condition: "_Condition", *, is_reported_by_time: bool) -> None:
        pairs = list(zip(self._sources.values(), condition.by_source, strict=True))
        if is_reported_by_time and all(_is_about(source.time, each) for source, each in pairs):
            pieces = pairs[0][1]
            self._manifest.add_day_condition(lambda day: "".join(p if isinstance(p, str) else day for p in pieces))
        else:
            for source, expression in pairs:
                source.restrict(expression, is_defined=condition.is_defined)

    def _tables(self, grains: Sequence[str]) -> tuple[dict[str, str], list[tuple[MeasureSource, RowQuery]]]:
        tables, queries = {}, []
        for source in self._sources.values():
            tables[self._manifest.text(source.name)], query = source.query(self._dialect)
            queries.append((source, query))
            self._manifest.add_rows(source.name, source.dimensions, source.entities)
        if grains:
            days = " UNION ALL ".join(dict.fromkeys(source.days(self._dialect) for source in self._sources.values()))
            span = f"(SELECT min({TIME_COLUMN}) AS first_day, max({TIME_COLUMN}) AS last_day FROM ({days}) dates) span"
            tables[CALENDAR] = metric_dialect(self._dialect).days.format(
                span=span, grain=max(grains, key=DATE_GRAINS.index)
            )
        return tables, queries

    def _checked_joins(self, queries: list[tuple[MeasureSource, RowQuery]]) -> list[str]:
        """Each join in words. Raises if the data shows that one would repeat rows."""
        joins: list[str] = []
        for source, query in queries:
            for route in query.routes:
                step, text = route[-1], _described(source.resolver.base, route)
                if (
                    text not in joins
                    and step.to_one is None
                    and self._has_rows(RowQuery(self._dialect, step.target).repeats(step.target_keys))
                ):
                    raise unsafe_join(
                        source.resolver.base.name.table, step.target, step.target_keys, source.resolver.dimensions(0)
                    )
                joins.append(text)
        return list(dict.fromkeys(joins))


@dataclass(frozen=True)
class _Condition:
    by_source: list[Expression]
    is_defined: bool = False


def _type_of(resolver: Resolver, column: exp.Column) -> str:
    found = resolver.find([part.name.lower() for part in column.parts])
    return "" if found is None else "date" if found.grain in DATE_GRAINS else found.type


def _is_about(time: Attribute | None, condition: Expression) -> bool:
    attributes = attributes_in(condition)
    return bool(attributes) and time is not None and all(each.has_columns_of(time) for each in attributes)


def _described(base: RuledTable, route: Route) -> str:
    step, start = route[-1], route[-2].target if len(route) > 1 else base
    pairs = zip(step.keys, step.target_keys, strict=True)
    return " AND ".join(f"{start.name.table}.{own} = {step.target.name.table}.{theirs}" for own, theirs in pairs)


def _check_time(metrics: Sequence[Metric], grains: Sequence[str]) -> list[str]:
    """Notes on how the metrics are to be read. Raises for one that can't be had without a period."""
    notes = []
    for metric in metrics:
        if metric.calculation.needs_time and not grains:
            raise InvalidArguments(
                f"{metric.name} has a value only for a period.",
                hint=f"Add {METRIC_TIME}:day, or another grain, to `by`.",
            )
        for part in metric.calculation.parts():
            if part.kind == "cumulative" and not grains:
                notes.append(f"{metric.name} accumulates only by {METRIC_TIME}; here it takes a plain total.")
            elif part.kind == "cumulative" and "day" not in grains:
                taken = {"first": "on the first day", "last": "on the last day", "average": "averaged over the days"}
                how, grain = part.options.get("period_agg", "first"), min(grains, key=DATE_GRAINS.index)
                notes.append(f"{metric.name} takes the running total {taken[how]} of each {grain} (period_agg: {how}).")
    return list(dict.fromkeys(notes))


def _output_names(groupings: Sequence[Grouping], metrics: Sequence[Metric]) -> list[str]:
    """Short where that is distinct, and otherwise with the qualifiers, or a number."""
    short = ["_".join(filter(None, (each.name, each.grain))) for each in groupings]
    names = [
        name if short.count(name) == 1 else "_".join(filter(None, (*each.parts, each.grain)))
        for name, each in zip(short, groupings, strict=True)
    ]
    names += [plain_name(metric.name) for metric in metrics]
    return [name if name not in names[:at] else f"{name}_{at + 1}" for at, name in enumerate(names)]


def _order(request: MetricRequest, groupings: Sequence[Grouping], outputs: list[str]) -> str:
    """By position. The `by` columns settle ties, so that a limit always keeps the same rows."""
    terms: dict[int, str] = {}
    for written in request.order_by:
        name, is_descending = parse_order(written)
        wanted = Grouping.parse(name) if not name.startswith(("urn:", "mcp:")) else Grouping((name,), "")
        matches = [
            *(at for at, each in enumerate(groupings) if each == wanted),
            *(at for at, output in enumerate(outputs) if same_term(name, output)),
            *(len(groupings) + at for at, each in enumerate(request.metrics) if same_term(name, each)),
            *(at for at, each in enumerate(groupings) if each.name == wanted.name and wanted.grain in ("", each.grain)),
        ]
        if not matches:
            raise InvalidArguments(
                f"order_by names {name[:200]!r}, which is not in the result.", hint=f"Use one of: {', '.join(outputs)}."
            )
        terms.setdefault(matches[0], " DESC NULLS LAST" if is_descending else "")
    for at in range(len(groupings)):
        terms.setdefault(at, "")
    return ", ".join(f"{at + 1}{direction}" for at, direction in terms.items())
