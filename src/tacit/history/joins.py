"""Finds the joins that a query makes, through aliases, CTEs and subqueries."""

from collections import defaultdict
from collections.abc import Iterator

from sqlglot import exp

from tacit.catalog.ingest.usage import ObservedJoin
from tacit.catalog.model.keys import can_join, looks_like_key
from tacit.history.reading import QueryReading, SourceColumn
from tacit.sql.columns import Relation, conjuncts, joins_of, row_filters

ColumnPair = tuple[SourceColumn, SourceColumn]


def joined_columns(reading: QueryReading) -> list[ColumnPair]:
    """Each pair of stored columns that it joins on, the smaller URN first."""
    pairs = (sorted(pair, key=lambda side: (side.table.urn, side.name)) for pair in _equated(reading))
    return [(one, other) for one, other in pairs if one.path[0] is not other.path[0] and _is_plausible(one, other)]


def observed_joins(pairs: list[ColumnPair]) -> set[ObservedJoin]:
    """Equalities between the same two FROM items are one join on several columns."""
    grouped = defaultdict(set)
    for one, other in pairs:
        grouped[one.table.urn, other.table.urn, one.path, other.path].add((one.column.name, other.column.name))
    return {ObservedJoin(left, right, tuple(sorted(names))) for (left, right, *_), names in grouped.items()}


def _equated(reading: QueryReading) -> Iterator[ColumnPair]:
    tracer = reading.tracer

    def supplied(sources: list[Relation], name: str) -> SourceColumn | None:
        source = tracer.supplier(sources, name)
        return reading.stored(tracer.origins_in(source, name)) if source else None

    for select in tracer.nodes(exp.Select):
        sides = [
            (reading.column(part.left), reading.column(part.right))
            for clause in row_filters(select)
            for part in conjuncts(clause)
            if isinstance(part, exp.EQ)
        ]
        for join in joins_of(select):
            for name in (shared.name.lower() for shared in join.args.get("using") or ()):
                sources = tracer.sources(select)
                joined = [source for source in sources if source.alias == join.this.alias_or_name.lower()]
                sides.append((supplied(sources, name), supplied(joined, name)))
        yield from ((one, other) for one, other in sides if one and other)


def _is_plausible(one: SourceColumn, other: SourceColumn) -> bool:
    """Any two numbers can be equated without an error, so running is not proof enough."""
    first, second = one.column, other.column
    same_name = one.name == other.name
    if not can_join(first, second) or (same_name and one.table.urn == other.table.urn):
        return False
    if first.unique and second.unique and (not same_name or one.name == "id"):
        return False
    return same_name or any(column.unique or looks_like_key(column) for column in (first, second))
