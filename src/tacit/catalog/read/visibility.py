"""Decides which catalog entries a caller may know of."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.model.locator import UrnLocator
from tacit.catalog.model.semantics import METRIC_PREFIXES
from tacit.catalog.model.sensitivity import without_values
from tacit.catalog.model.types import Location, Table
from tacit.catalog.model.urns import storage_of
from tacit.catalog.read.cache import Snapshot
from tacit.catalog.read.loading import Variants
from tacit.query.access import TableAccess, persona_allows
from tacit.references import DatasetUrn, TableName, parse_dataset_urn
from tacit.store.rows import KEYS, batches, select_by
from tacit.store.tables.catalog import entries, links, live, records

# How long the whole list of what a user may not query is kept, where the engine decides that.
_LIST_SECONDS = 30
_SYSTEM = Caller.system()
_TABLE = sa.func.coalesce(entries.c.alias_of, entries.c.urn)
_SCHEMAS = sa.select(live.c.connection, live.c.catalog_name, live.c.schema_name).distinct()
_LOCATIONS = (
    sa.select(entries.c.urn, _TABLE, live.c.connection, live.c.catalog_name, live.c.schema_name, live.c.table_name)
    .select_from(entries.outerjoin(live, live.c.urn == _TABLE))
    .where(entries.c.urn.in_(KEYS))
)
LABEL_RELATIONS = ("tag", "term", "domain")


class _Whereabouts(NamedTuple):
    """The table that a URN stands for, itself or a sibling, and where crawls found that table."""

    table: str
    crawled: list[Location]


@dataclass(frozen=True)
class Visibility:
    _access: TableAccess

    def restricts(self, caller: Caller, locator: UrnLocator) -> bool:
        """Whether anything at all may be hidden from this caller."""
        if caller.bound_to_tables or caller.rules.objects.allow or caller.rules.objects.deny:
            return True
        return bool(_impersonating(caller, locator)) or not all(map(caller.allows_connection, locator.connections))

    def choose(
        self, caller: Caller, snapshot: Snapshot, stored: Mapping[str, Variants], connection: str | None
    ) -> dict[str, Table]:
        """Of each table, the form that this caller may see, on `connection` if it is there."""
        locator = snapshot.locator
        restricted = self.restricts(caller, locator)
        located = [table.location for variants in stored.values() for table in variants if table.location]
        allowed = self._allowed(caller, locator, located) if restricted else set(located)
        as_caller = _impersonating(caller, locator)
        chosen = {}
        for urn, variants in stored.items():
            reachable = {t.location.connection: t for t in variants if t.location and t.location in allowed}
            if reachable:
                name = connection if connection and connection in reachable else next(iter(reachable))
                table = reachable[name]
                if name in as_caller:
                    table = replace(without_values(table), row_count=None)
                chosen[urn] = (
                    table if table.connections == tuple(reachable) else replace(table, connections=tuple(reachable))
                )
            elif variants[0].location is None and (
                not restricted or self._allows_unlocated(caller, snapshot, variants[0].urn)
            ):
                chosen[urn] = _with_storage_connection(caller, locator, variants[0])
        return chosen

    def hidden(self, caller: Caller, snapshot: Snapshot, urns: Iterable[str]) -> set[str]:
        """Those of these canonical dataset URNs that the caller may not know of, in the catalog or not."""
        if not self.restricts(caller, snapshot.locator):
            return set()
        wanted = set(urns)
        return self._hidden(caller, snapshot, wanted, snapshot.names.each("locations", wanted, _locations))

    def barred(self, caller: Caller, snapshot: Snapshot) -> frozenset[str]:
        """Every barred dataset in each of its spellings, and each entity that belongs to barred datasets."""
        if not self.restricts(caller, snapshot.locator):
            return frozenset()
        whose = caller.user_id if _impersonating(caller, snapshot.locator) else caller.persona
        state = caller.rules.model_dump_json(), whose == caller.user_id and time.monotonic() // _LIST_SECONDS
        held: dict[object, frozenset[str]] = snapshot.names.one("barred", whose, lambda _: {})
        if (barred := held.get(state)) is None:
            with snapshot.names.store.read() as db:
                barred = self._read_barred(db, caller, snapshot)
            held.clear()
            held[state] = barred
        return barred

    def _read_barred(self, db: sa.Connection, caller: Caller, snapshot: Snapshot) -> frozenset[str]:
        subjects = sa.select(links.c.target).where(links.c.relation == "table")
        datasets = db.scalars(sa.select(entries.c.urn).where(entries.c.kind == "dataset").union(subjects)).all()
        barred: set[str] = set()
        for batch in batches(datasets, 5000):
            barred |= self._hidden(caller, snapshot, batch, _locations(db, batch))
        on_barred, on_open = set[str](), set[str]()
        wanted = links.c.relation.in_((*LABEL_RELATIONS, "saved_query", "table"))
        for urn, relation, target in db.execute(sa.select(links).where(wanted)):
            entity, table = (urn, target) if relation == "table" else (target, urn)
            (on_barred if table in barred else on_open).add(entity)
        # One barred table hides a query or metric that reads it. A term or product goes only with all its tables.
        barred |= {
            urn for urn in on_barred if urn.startswith(("urn:li:query:", *METRIC_PREFIXES)) or urn not in on_open
        }
        spellings = db.execute(
            sa.select(records.c.urn, records.c.source_urn).where(records.c.urn != records.c.source_urn)
        )
        return frozenset(barred | {spelling for urn, spelling in spellings if urn in barred})

    def _hidden(
        self, caller: Caller, snapshot: Snapshot, urns: Collection[str], known: Mapping[str, _Whereabouts]
    ) -> set[str]:
        locator, located = snapshot.locator, {}
        for urn in urns:
            table, crawled = known.get(urn) or (urn, [])
            if dataset := parse_dataset_urn(table):
                located[urn] = table, crawled or locator.locate(dataset)
        allowed = self._allowed(caller, locator, [at for _, locations in located.values() for at in locations])
        return {
            urn
            for urn, (table, locations) in located.items()
            if (allowed.isdisjoint(locations) if locations else not self._allows_unlocated(caller, snapshot, table))
        }

    def _allowed(self, caller: Caller, locator: UrnLocator, locations: Iterable[Location]) -> set[Location]:
        by_connection = defaultdict(list)
        for at in locations:
            by_connection[at.connection].append(at.name)
        as_caller, allowed = _impersonating(caller, locator), set()
        for connection, names in by_connection.items():
            if caller.allows_connection(connection):
                names = [name for name in names if persona_allows(caller, name)]
                readable = self._access.readable(caller, connection, names) if connection in as_caller else names
                allowed |= {Location(connection, *name) for name in readable}
        return allowed

    def _allows_unlocated(self, caller: Caller, snapshot: Snapshot, urn: str) -> bool:
        """An S3 dataset, or a table that no connection's naming covers: it is judged by what its name says."""
        locator, dataset = snapshot.locator, parse_dataset_urn(urn) or DatasetUrn("", urn)
        if storage := storage_of(dataset):
            stores = locator.storage_connections
            reachable = not stores or any(map(caller.allows_connection, stores))
            return reachable and _allows_path(caller, storage.bucket, storage.prefix)
        parts = [dataset.platform] * 2 + dataset.name.split(".")
        name = TableName(*parts[-3:])
        if not caller.allows_table(*name):
            return False
        # The same table in another environment or instance is as secret as the one that is connected.
        namesakes = [Location(c, *name) for c, catalogs in locator.catalogs.items() if name.catalog in catalogs]
        if namesakes:
            return bool(self._allowed(caller, locator, namesakes))
        # Hive's `sales.orders` may be that table of any catalog with the schema, though no source pairs them.
        holders = snapshot.names.one("schemas", "", _schema_holders).get(name.schema, ())
        possible = {Location(connection, catalog, name.schema, name.table) for connection, catalog in holders}
        return self._allowed(caller, locator, possible) == possible


def _allows_path(caller: Caller, bucket: str, path: str) -> bool:
    """A dataset's name does not say whether it is one object or a folder of them."""
    is_object = "." in path.rpartition("/")[2]
    return caller.allows_object(bucket, path if is_object or not path else path.rstrip("/") + "/")


def _impersonating(caller: Caller, locator: UrnLocator) -> Collection[str]:
    return locator.impersonating if locator.impersonating and caller != _SYSTEM else ()


def _with_storage_connection(caller: Caller, locator: UrnLocator, table: Table) -> Table:
    if table.storage is None:
        return table
    connection = next(filter(caller.allows_connection, locator.storage_connections), None)
    return replace(table, storage=replace(table.storage, connection=connection))


def _locations(db: sa.Connection, urns: list[str]) -> dict[str, _Whereabouts]:
    found: dict[str, _Whereabouts] = {}
    for urn, table, *location in select_by(db, _LOCATIONS, urns):
        crawled = found.setdefault(urn, _Whereabouts(table, [])).crawled
        if location[0] is not None:
            crawled.append(Location(*location))
    return found


def _schema_holders(db: sa.Connection) -> dict[str, list[tuple[str, str]]]:
    """The connection and catalog of each crawled schema, by its name."""
    holders = defaultdict(list)
    for connection, catalog, schema in db.execute(_SCHEMAS):
        holders[schema].append((connection, catalog))
    return holders
