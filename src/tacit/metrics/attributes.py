"""Reads the names in a request as columns and dimensions that a measure's table has, or can safely be joined to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NoReturn

from sqlglot import exp

from tacit.catalog.model.definitions import StoredDefinition
from tacit.catalog.model.keys import looks_like_key, type_family
from tacit.catalog.model.semantics import METRIC_TIME, Measure
from tacit.errors import InvalidArguments, NotFound
from tacit.metrics.joins import JoinGraph, Route, RuledTable
from tacit.metrics.vocabulary import require_whole
from tacit.query.guard import HiddenOrMissing
from tacit.query.names import name_parts
from tacit.references import TableName, quote_identifier
from tacit.sql.fragments import column_named, columns_in, split_at_columns
from tacit.sql.literals import constant_text, is_temporal
from tacit.text.nearest import nearest

_MAX_CHOICES = 30


@dataclass(frozen=True)
class Attribute:
    """A column or dimension of the table at the end of `route`, as SQL on that table."""

    route: Route
    sql: str
    type: str = field(default="", compare=False)
    grain: str = field(default="", compare=False)
    """That of a declared time dimension."""
    compared_with: tuple[str, ...] = field(default=(), compare=False)
    """The constants that it is tested against, where it stands."""

    @property
    def is_time(self) -> bool:
        return bool(self.grain) or is_temporal(self.type)

    def has_columns_of(self, other: "Attribute") -> bool:
        """As a dimension `CAST(sold_at AS date)` has those of `sold_at`."""
        return self.route == other.route and {*columns_in(self.sql)} == {*columns_in(other.sql)}


Expression = tuple[str | Attribute, ...]
"""SQL in pieces, whose names are resolved."""


def attributes_in(expression: Expression) -> list[Attribute]:
    return [piece for piece in expression if isinstance(piece, Attribute)]


@dataclass
class Resolver:
    """For measures on `base`, with the dimension `time` if they declare one. `segments` collects those that it used."""

    graph: JoinGraph
    base: RuledTable
    time: str = ""
    segments: list[StoredDefinition] = field(default_factory=list)

    @classmethod
    def of(cls, graph: JoinGraph, measure: Measure) -> "Resolver":
        table = graph.table(measure.urn, TableName(*name_parts(measure.table)))
        if table is None:
            raise HiddenOrMissing(f"The table {measure.table}")
        return cls(graph, table, measure.time)

    def attribute(self, parts: Sequence[str]) -> Attribute:
        """`region`, `customers.region`, dbt's `customer__region`, or by the key that leads there: `payer_id.region`."""
        return self.find(parts) or self._refuse(parts)

    def find(self, parts: Sequence[str], *, columns_first: bool = False) -> Attribute | None:
        if list(parts) == [METRIC_TIME] and METRIC_TIME not in self.base.columns:
            return self.default_time()
        for *qualifiers, name in _readings(parts):
            if self._is_named((), qualifiers) and (own := self._on((), name, columns_first)):
                return own
            if found := self._joined(self._routes, qualifiers, name, columns_first):
                if len(found) > 1:
                    raise _ambiguous(".".join(parts), self._spellings(found, name))
                return found[0]
        return None

    def default_time(self) -> Attribute:
        snapshots = [stored.definition.column.lower() for stored in self.base.rules_of("snapshot")]
        dates = [name for name, column in self.base.columns.items() if is_temporal(column.type)]
        names = [self.time] if self.time else snapshots or dates
        if len(names) == 1 and (found := self._on((), names[0])):
            return found
        raise InvalidArguments(
            f"{self.base.name.table} has {'several time columns' if names else 'no time column'} for {METRIC_TIME}.",
            hint=f"Name one: {', '.join(names)}." if names else "Name a column of a table that it joins.",
            details={"candidates": names},
        )

    def defined(self, sql: str, route: Route = ()) -> Expression:
        """SQL from a definition on the table at the end of `route`, in which that table's columns come first."""
        table = self._end(route)

        def read(column: exp.Column) -> Expression:
            parts = [part.name.lower() for part in column.parts]
            own = parts[1:] if len(parts) > 1 and parts[0] == table.name.table else parts
            if own[0] in table.columns and (found := self._on(route, own[0], True)):
                # What follows a column is a field of its rows.
                return (_at(column, found), *(f".{quote_identifier(name)}" for name in own[1:]))
            return _as_declared(_at(column, self.find(parts, columns_first=len(parts) > 1) or self._refuse(parts)))

        return _joined_up(split_at_columns(sql, read))

    def condition(self, sql: str) -> Expression:
        """A caller's SQL, in which a segment or a period may stand as a name."""

        def read(column: exp.Column) -> Expression:
            parts = [part.name.lower() for part in column.parts]
            if found := self.find(parts):
                return _as_declared(_at(column, found))
            return ("(", *(self.segment(".".join(parts)) or self._refuse(parts)), ")")

        return _joined_up(split_at_columns(sql, read))

    def segment(self, name: str) -> Expression | None:
        """The segment or period of that name on the nearest table that has one."""
        named = self.graph.vocabulary.terms(self.graph.caller, name, ["segment", "period"])
        if not named:
            return None
        routes = [()] if any(each.definition.urn in self.base.entry.urns for each in named) else self._routes
        reached = [
            (route, each) for route in routes for each in named if each.definition.urn in self._end(route).entry.urns
        ]
        if not reached:
            raise InvalidArguments(
                f"{name} is defined on {named[0].definition.table}, to which no safe join leads from {self.base.name}.",
                hint="Give a condition on this metric's own dimensions.",
            )
        route, stored = reached[0]
        rivals = {(way, each.definition.statement) for way, each in reached if len(way) == len(route)}
        if len(rivals) > 1:
            choices = [f"{self._prefix(way)}: {each.definition.summary}" for way, each in reached]
            raise _ambiguous(name, choices, "Write the condition that you mean, with its columns qualified.")
        require_whole(stored)
        self.segments.append(stored)
        sql, also = stored.definition.sql, stored.definition.filter
        return self.defined(f"({sql}) AND ({also})" if also else sql, route)

    def dimensions(self, longest: int = 2) -> list[str]:
        """What is worth grouping by, nearest first: a time with a grain, and each name as `by` takes it."""
        routes, names = self.graph.routes(self.base, longest=longest), []
        for route in routes:
            for name in _worth_grouping(self._end(route)):
                attribute = self._on(route, name)
                rivals = self._joined(routes, [], name, False) if route else []
                if attribute and (not route or attribute in rivals):
                    is_clear = not route or (len(rivals) == 1 and not self._on((), name))
                    spelled = name if is_clear else self._spellings(rivals, name)[rivals.index(attribute)]
                    names.append(f"{spelled}:month" if attribute.is_time else spelled)
        return list(dict.fromkeys(names))

    @cached_property
    def _routes(self) -> list[Route]:
        return self.graph.routes(self.base)

    def _end(self, route: Route) -> RuledTable:
        return route[-1].target if route else self.base

    def _on(self, route: Route, name: str, columns_first: bool = False) -> Attribute | None:
        table = self._end(route)
        dimension = None if columns_first and name in table.columns else table.dimension(name)
        if dimension and not column_named(dimension.sql):
            return Attribute(route, dimension.sql, grain=dimension.grain)
        name = column_named(dimension.sql) if dimension else name
        if name not in table.columns:
            return None
        return Attribute(route, quote_identifier(name), table.columns[name].type, dimension.grain if dimension else "")

    def _joined(self, routes: list[Route], qualifiers: list[str], name: str, columns_first: bool) -> list[Attribute]:
        """Of the routes to one table only the shortest count, and a key is the same on both sides of its join."""
        found = [
            each
            for route in routes
            if route and self._is_named(route, qualifiers) and (each := self._on(route, name, columns_first))
        ]
        return [
            each
            for each in found
            if not any(
                len(other.route) < len(each.route)
                and (
                    other.route[-1].target is each.route[-1].target
                    or (
                        other.route == each.route[:-1]
                        and (other.sql, each.sql) in zip(each.route[-1].keys, each.route[-1].target_keys, strict=True)
                    )
                )
                for other in found
            )
        ]

    def _is_named(self, route: Route, qualifiers: list[str]) -> bool:
        """Whether they end the table's full name, or else name its last join and, in order, some before that."""
        if not qualifiers or list(self._end(route).name[-len(qualifiers) :]) == qualifiers:
            return True
        *before, last = [self.base.labels, *(step.labels for step in route)]
        earlier = iter(before)
        return qualifiers[-1] in last and all(any(each in labels for labels in earlier) for each in qualifiers[:-1])

    def _spellings(self, attributes: list[Attribute], name: str) -> list[str]:
        """For each, the shortest name that tells it from the others."""
        ends = [self._end(each.route).name for each in attributes]
        shorts, spellings = [end.table for end in ends], []
        for each, end in zip(attributes, ends, strict=True):
            qualifier = end.table if shorts.count(end.table) == 1 else str(end)
            spellings.append(f"{qualifier if ends.count(end) == 1 else self._prefix(each.route)}.{name}")
        return spellings

    def _prefix(self, route: Route) -> str:
        """A name for the route that no other has."""
        tables = [step.target.name.table for step in route]
        is_clear = len([each for each in self._routes if len(each) == len(route) and self._is_named(each, tables)]) == 1
        return ".".join(tables if is_clear else (step.label for step in route)) or self.base.name.table

    def _refuse(self, parts: Sequence[str]) -> NoReturn:
        written, table, choices = ".".join(parts)[:200], self.base.name.table, self.dimensions()[:_MAX_CHOICES]
        every = self.graph.routes(self.base, longest=3, to_many=True)
        for *qualifiers, name in _readings(parts):
            for found in self._joined(every, qualifiers, name, False)[:1]:
                step = next((step for step in found.route if step.to_one is False), found.route[-1])
                raise unsafe_join(table, step.target, step.target_keys, choices)
        known = [name for route in self._routes for name in _names_on(self._end(route))]
        near = nearest(parts[-1].rpartition("__")[2], known)
        raise NotFound(
            f"{written} is no column, dimension or segment of {table}, nor of a table that it is known to join.",
            hint=(f"Nearest: {', '.join(near)}. " if near else "") + "A `joins` rule makes another table reachable.",
            details={"dimensions": choices},
        )


def unsafe_join(base: str, target: RuledTable, keys: Sequence[str], choices: list[str]) -> InvalidArguments:
    return InvalidArguments(
        f"{target.name.table} can have several rows for one {', '.join(keys)}, so joining it would count rows of "
        f"{base} more than once.",
        hint=f"Use one of the candidates, or a metric of {target.name.table}. "
        "If it keeps versions, give it a `latest` rule.",
        details={"candidates": choices},
    )


def _ambiguous(written: str, choices: list[str], hint: str = "") -> InvalidArguments:
    choices = choices[:_MAX_CHOICES]
    return InvalidArguments(
        f"{written} may mean {len(choices)} things.",
        hint=hint or f"Use one of: {', '.join(choices)}.",
        details={"candidates": choices},
    )


def _readings(parts: Sequence[str]) -> Iterator[list[str]]:
    yield list(parts)
    if "__" in parts[-1].strip("_"):
        yield [*parts[:-1], *parts[-1].split("__")]


def _names_on(table: RuledTable) -> list[str]:
    return [*(each.name for model in table.models for each in model.dimensions), *table.columns]


def _worth_grouping(table: RuledTable) -> list[str]:
    if declared := [each.name for model in table.models for each in model.dimensions]:
        return declared
    return [
        name
        for name, column in table.columns.items()
        if is_temporal(column.type)
        or column.type == "boolean"
        or (type_family(column.type) == "text" and (column.values or not (column.unique or looks_like_key(column))))
    ]


def _at(column: exp.Column, attribute: Attribute) -> Attribute:
    test = column.parent
    if not isinstance(test, exp.EQ | exp.NEQ | exp.In):
        return attribute
    constants = map(constant_text, test.iter_expressions())
    return replace(attribute, compared_with=tuple(text for text in constants if text is not None))


def _as_declared(attribute: Attribute) -> Expression:
    """A time dimension of whole days is compared as a date, so that `<= DATE '2025-01-31'` takes in all that day."""
    return ("CAST(", attribute, " AS date)") if attribute.grain == "day" and attribute.type != "date" else (attribute,)


def _joined_up(pieces: Sequence[str | Expression]) -> Expression:
    return tuple(part for piece in pieces for part in ([piece] if isinstance(piece, str) else piece))
