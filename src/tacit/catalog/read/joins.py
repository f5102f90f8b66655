"""How tables join: by declared keys, by statements that succeeded, and by names and types."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import sqlalchemy as sa

from tacit.catalog.model.definitions import SqlDefinition
from tacit.catalog.model.keys import Key, Ownership, can_join, keys_of, scope_of
from tacit.catalog.model.types import Join, JoinSource, Table
from tacit.catalog.read.cache import Snapshot
from tacit.store.rows import KEYS, select_by
from tacit.store.tables.catalog import entries, keys, links, observed_joins

MAX_REFERRERS = 40
"""Of the tables that refer to one table, how many are listed for each kind of evidence."""

_MAX_OWNERS = 3
_SURETY: dict[JoinSource, int] = {"declared": 0, "observed": 1, "inferred": 2}
_WITH_URN = keys.join(entries, entries.c.id == keys.c.entry_id)
_OWNERS = (
    sa.select(keys.c.key_name, entries.c.urn, keys.c.column_name, keys.c.schema_name, keys.c.ownership)
    .select_from(_WITH_URN)
    .where(keys.c.key_name.in_(KEYS), keys.c.catalog_name == sa.bindparam("catalog"), keys.c.ownership > 0)
)
_REFERRERS = sa.select(links.c.target, links.c.urn).where(links.c.target.in_(KEYS), links.c.relation == "foreign_key")
_REFERRED = sa.select(links.c.urn, links.c.target).where(links.c.urn.in_(KEYS), links.c.relation == "foreign_key")
_HELD = (
    sa.select(entries.c.urn, *keys.c["catalog_name", "schema_name", "column_name", "key_name", "ownership"])
    .select_from(_WITH_URN)
    .where(entries.c.urn.in_(KEYS))
)
_OBSERVED = sa.select(observed_joins).where(observed_joins.c.left_urn.in_(KEYS) | observed_joins.c.right_urn.in_(KEYS))


class _Owner(NamedTuple):
    urn: str
    column: str
    schema: str
    ownership: int


@dataclass
class _Owners:
    """Of one key name in one catalog."""

    by_schema: dict[str | None, list[_Owner]] = field(default_factory=dict)
    certain: list[_Owner] = field(default_factory=list)

    def add(self, owner: _Owner) -> None:
        self.by_schema.setdefault(owner.schema, []).append(owner)
        if owner.ownership == Ownership.CERTAIN:
            self.certain.append(owner)

    def chosen(self, schema: str | None, above: Ownership = Ownership.HELD, but: str = "") -> list[_Owner]:
        """The likeliest owners in a schema; failing those, the catalog's one certain owner. None if many tie."""
        near = [owner for owner in self.by_schema.get(schema, ()) if owner.ownership > above and owner.urn != but]
        if certain := [owner for owner in near if owner.ownership == Ownership.CERTAIN]:
            return certain if len(certain) <= _MAX_OWNERS else []
        only = near or list(islice((owner for owner in self.certain if owner.urn != but), 2))
        return only if len(only) == 1 else []


class _Edge(NamedTuple):
    left: str
    left_columns: tuple[str, ...]
    right: str
    right_columns: tuple[str, ...]
    source: JoinSource
    observed_at: datetime | None = None


def joins_of(snapshot: Snapshot, urns: Collection[str]) -> list[Join]:
    """Ignores permissions: the caller filters out barred tables."""
    known = snapshot.memo.each("joins", urns, lambda db, missing: _read(db, snapshot, missing))
    return _surest_first({join for joins in known.values() for join in joins})


def joins_among(snapshot: Snapshot, urns: Collection[str]) -> list[Join]:
    """Those with both ends among these tables, for which no other table is read."""
    tables = {table.urn: table for table in _first_forms(snapshot, urns).values()}
    with snapshot.memo.store.read() as db:
        return _surest_first(_surest([*_outgoing(snapshot, tables.values()), *_observed(db, tables)], tables))


def referred_to(snapshot: Snapshot, urns: Collection[str]) -> dict[str, set[str]]:
    """The tables that each of these seems to refer to. It reads no table, so it does not compare types."""

    def read(db: sa.Connection, missing: list[str]) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {urn: set() for urn in missing}
        for urn, target in select_by(db, _REFERRED, missing):
            found[urn].add(target)
        for edge in _observed(db, missing):
            found.get(edge.left, set()).add(edge.right)
        held: dict[str, dict[tuple[str, str], list[Key]]] = defaultdict(lambda: defaultdict(list))
        for urn, catalog, schema, column, name, ownership in select_by(db, _HELD, missing):
            held[catalog][urn, schema].append(Key(column, name, Ownership(ownership)))
        for catalog, holders in held.items():
            owners = _owners(snapshot, catalog, {key.name for own in holders.values() for key in own})
            for (urn, schema), own in holders.items():
                own.sort(key=lambda key: -len(key.name))
                found[urn].update(edge.right for edge in _inferred(urn, schema, own, owners, ()))
        return found

    return snapshot.memo.each("referred", urns, read)


def with_rules(snapshot: Snapshot, joins: list[Join], rules: Iterable[SqlDefinition]) -> list[Join]:
    """The joins that rules state come first, in place of any that match the same column to the same table."""
    edges = [_Edge(rule.urn, (rule.column,), rule.target_urn, (rule.target_column,), "declared") for rule in rules]
    tables = _first_forms(snapshot, {urn for edge in edges for urn in (edge.left, edge.right)})
    known = (_join(edge, tables) for edge in edges if edge.left in tables and edge.right in tables)
    stated = list(dict.fromkeys(filter(None, known)))
    settled = {(join.left_urn, join.left_columns, join.right_urn) for join in stated}
    return stated + [
        join
        for join in joins
        if (join.left_urn, join.left_columns, join.right_urn) not in settled
        and (join.right_urn, join.right_columns, join.left_urn) not in settled
    ]


def _read(db: sa.Connection, snapshot: Snapshot, urns: list[str]) -> dict[str, list[Join]]:
    asked = _first_forms(snapshot, urns)
    neighbours = _first_forms(snapshot, _possible_referrers(db, snapshot, asked.values()))
    edges = [
        *_outgoing(snapshot, {**neighbours, **asked}.values()),
        *_observed(db, {table.urn for table in asked.values()}),
    ]
    tables = _first_forms(snapshot, {urn for edge in edges for urn in (edge.left, edge.right)})
    touching = defaultdict(list)
    for join in _surest(edges, tables):
        for urn in {join.left_urn, join.right_urn}:
            touching[urn].append(join)
    return {urn: touching[table.urn] for urn, table in asked.items()}


def _surest(edges: Iterable[_Edge], tables: Mapping[str, Table]) -> list[Join]:
    """One join for each set of columns, between these tables."""
    best: dict[object, Join] = {}
    for edge in sorted(edges, key=lambda edge: _SURETY[edge.source]):
        if edge.left in tables and edge.right in tables and (join := _join(edge, tables)):
            sides = zip(join.left_columns, join.right_columns, strict=True)
            best.setdefault(frozenset(frozenset({(join.left_urn, a), (join.right_urn, b)}) for a, b in sides), join)
    return list(best.values())


def _surest_first(joins: Iterable[Join]) -> list[Join]:
    return sorted(joins, key=lambda join: (_SURETY[join.source], join.left, join.right, join.left_columns))


def _first_forms(snapshot: Snapshot, urns: Collection[str]) -> dict[str, Table]:
    return {urn: variants[0] for urn, variants in snapshot.tables(urns).items()}


def _possible_referrers(db: sa.Connection, snapshot: Snapshot, tables: Collection[Table]) -> set[str]:
    declared = defaultdict(list)
    for target, urn in select_by(db, _REFERRERS, {urn for table in tables for urn in table.urns}):
        declared[target].append(urn)
    found = {urn for urns in declared.values() for urn in sorted(urns)[:MAX_REFERRERS]}
    for table in tables:
        catalog, schema = scope_of(table)
        owned = {key.name for key in keys_of(table) if key.ownership}
        owners = _owners(snapshot, catalog, owned)
        for name in owned:
            holders = (
                sa.select(entries.c.urn)
                .select_from(_WITH_URN)
                .where(keys.c.key_name == name, keys.c.catalog_name == catalog)
            )
            if name not in owners or not any(owner.urn == table.urn for owner in owners[name].chosen(schema)):
                continue
            if not any(owner.urn == table.urn for owner in owners[name].chosen(None)):
                holders = holders.where(keys.c.schema_name == schema)
            found.update(db.scalars(holders.order_by(keys.c.schema_name != schema, entries.c.urn).limit(MAX_REFERRERS)))
    return found


def _owners(snapshot: Snapshot, catalog: str, names: Collection[str]) -> dict[str, _Owners]:
    def read(db: sa.Connection, missing: list[str]) -> dict[str, _Owners]:
        found: dict[str, _Owners] = defaultdict(_Owners)
        for name, *owner in select_by(db, _OWNERS, missing, catalog=catalog):
            found[name].add(_Owner(*owner))
        return found

    return snapshot.memo.each(("owners", catalog), names, read)


def _outgoing(snapshot: Snapshot, tables: Iterable[Table]) -> Iterator[_Edge]:
    by_catalog: dict[str, list[tuple[Table, list[Key]]]] = defaultdict(list)
    for table in tables:
        for foreign in table.foreign_keys:
            yield _Edge(table.urn, foreign.columns, foreign.target_urn, foreign.target_columns, "declared")
        by_catalog[scope_of(table)[0]].append((table, keys_of(table)))
    for catalog, holders in by_catalog.items():
        owners = _owners(snapshot, catalog, {key.name for _, held in holders for key in held})
        for table, held in holders:
            declared = [column for foreign in table.foreign_keys for column in foreign.columns]
            yield from _inferred(table.urn, scope_of(table)[1], held, owners, declared)


def _inferred(
    urn: str, schema: str, held: list[Key], owners: Mapping[str, _Owners], declared: Iterable[str]
) -> Iterator[_Edge]:
    settled = {*map(str.lower, declared), *(key.column.lower() for key in held if key.ownership is Ownership.CERTAIN)}
    # A column's fullest name comes first, and the first that has an owner decides.
    for key in held:
        if key.column.lower() not in settled and key.name in owners:
            for owner in owners[key.name].chosen(schema, key.ownership, but=urn):
                settled.add(key.column.lower())
                yield _Edge(urn, (key.column,), owner.urn, (owner.column,), "inferred")


def _observed(db: sa.Connection, urns: Iterable[str]) -> Iterator[_Edge]:
    for row in select_by(db, _OBSERVED, urns):
        left, right = zip(*row.pairs, strict=True)
        yield _Edge(row.left_urn, left, row.right_urn, right, "observed", row.observed_at)


def _join(edge: _Edge, tables: Mapping[str, Table]) -> Join | None:
    """None where a column is gone, or where only the names agree and the types do not."""
    left, right = tables[edge.left], tables[edge.right]
    left_names, right_names = _spelled(left, edge.left_columns), _spelled(right, edge.right_columns)
    if left_names is None or right_names is None:
        return None
    one, other = left.column(left_names[0]), right.column(right_names[0])
    if edge.source == "inferred" and not (one and other and can_join(one, other)):
        return None
    right_unique = right.is_unique(right_names)
    join = Join(
        *(left.urn, left.name, left_names, right.urn, right.name, right_names, edge.source),
        left_unique=left.is_unique(left_names),
        # A foreign key points at a key, unless the data was seen to say otherwise.
        right_unique=True if right_unique is None and edge.source == "declared" else right_unique,
        observed_at=edge.observed_at,
    )
    return _reversed(join) if join.left_unique and not join.right_unique and edge.source == "observed" else join


def _spelled(table: Table, names: tuple[str, ...]) -> tuple[str, ...] | None:
    if not table.live:
        return tuple(column.name if (column := table.column(name)) else name for name in names)
    columns = [column.name for name in names if (column := table.column(name))]
    return tuple(columns) if len(columns) == len(names) else None


def _reversed(join: Join) -> Join:
    return replace(
        join,
        left_urn=join.right_urn,
        left=join.right,
        left_columns=join.right_columns,
        left_unique=join.right_unique,
        right_urn=join.left_urn,
        right=join.left,
        right_columns=join.left_columns,
        right_unique=join.left_unique,
    )
