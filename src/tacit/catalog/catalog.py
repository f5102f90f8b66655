"""Every read of the catalog. Each takes the caller, and shows nothing that the caller is barred from."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tacit.access.caller import Caller
from tacit.catalog.access import Access
from tacit.catalog.ingest.indexer import Indexer
from tacit.catalog.model.definitions import SqlDefinition
from tacit.catalog.model.mentions import file_readings
from tacit.catalog.model.naming import UrnScheme
from tacit.catalog.model.progress import IngestProgress
from tacit.catalog.model.sensitivity import without_values
from tacit.catalog.model.status import IndexingStatus
from tacit.catalog.model.types import Entity, Join, Table
from tacit.catalog.model.urns import canonical_urn
from tacit.catalog.read.entities import Entities
from tacit.catalog.read.joins import joins_among, joins_of, referred_to, with_rules
from tacit.catalog.read.lineage import Direction, Lineage, downstream_of, walk
from tacit.catalog.read.lookup import Resolution, TableLookup, TablePage
from tacit.catalog.read.reader import CatalogReader
from tacit.catalog.read.status import indexing_status
from tacit.errors import InvalidArguments, NotFound, Unauthorized
from tacit.references import TableName
from tacit.store.engine import Store
from tacit.store.jobs import Jobs

if TYPE_CHECKING:
    from tacit.config import Settings

_REPORT_UNCRAWLED_SECONDS = 30
_REPORT_UNSYNCED_SECONDS = 600
_MAX_REPORTED = 10_000


class UnknownTables:
    """Has a table that was queried but is not known fetched in the background, without asking on every query."""

    def __init__(self, jobs: Jobs, progress: IngestProgress) -> None:
        self._jobs = jobs
        self._progress = progress
        self._quiet_until: dict[tuple[str | None, TableName], float] = {}

    def notice(self, scheme: UrnScheme, name: TableName, table: Table | None) -> None:
        is_live = table is not None and table.live
        if name.schema == "information_schema" or name.catalog == "system" or scheme.connection is None:
            return
        if table and is_live and not self._lacks_sync(table):
            return
        if time.monotonic() < self._quiet_until.get((scheme.connection, name), 0):
            return
        if len(self._quiet_until) > _MAX_REPORTED:
            self._quiet_until = {}
        quiet = _REPORT_UNSYNCED_SECONDS if is_live else _REPORT_UNCRAWLED_SECONDS
        self._quiet_until[scheme.connection, name] = time.monotonic() + quiet
        payload = {"urn": scheme.spelled(name), "connection": scheme.connection, **name._asdict()}
        self._jobs.publish("table.unknown", scheme.urn(name), payload)

    def _lacks_sync(self, table: Table) -> bool:
        return any(source.startswith("datahub:") and source not in table.sources for source in self._progress.all())


@dataclass(frozen=True)
class Catalog:
    access: Access
    _settings: Settings
    _store: Store
    _reader: CatalogReader
    _entities: Entities
    _indexer: Indexer
    _progress: IngestProgress
    _unknown: UnknownTables
    join_rules: list[Callable[[Caller, Collection[str]], list[SqlDefinition]]] = field(default_factory=list)
    """Give the `joins` rules that touch some tables. Definitions are a higher layer, and add themselves here."""

    def tables(self, caller: Caller, urns: Iterable[str], *, connection: str | None = None) -> dict[str, Table]:
        """By each URN as it was given, in any spelling. Unknown and barred ones are left out."""
        with self._store.read():
            return self._reader.tables(caller, self.access.snapshots.current(), urns, connection)

    def table(self, caller: Caller, urn: str, *, connection: str | None = None) -> Table | None:
        return self.tables(caller, [urn], connection=connection).get(urn)

    def named(
        self, caller: Caller, names: Iterable[TableName], *, connection: str | None = None
    ) -> dict[TableName, Table]:
        """The tables that a statement on this connection reads. An unknown one is fetched in the background."""
        with self._store.read():
            snapshot = self.access.snapshots.current()
            scheme = snapshot.locator.scheme_for(connection)
            urns = {name: scheme.urn(name) for name in names if caller.allows_table(*name)}
            tables = self._reader.tables(caller, snapshot, urns.values(), scheme.connection)
            found = {}
            for name, urn in urns.items():
                table = tables.get(urn)
                if table and table.live and table.location and table.location.connection != scheme.connection:
                    # Its notes apply here too, but what was sampled on another connection does not.
                    table = replace(without_values(table), live=False, row_count=None)
                self._unknown.notice(scheme, name, table)
                if table:
                    found[name] = table
            return found

    def resolve(self, caller: Caller, text: str, *, connection: str | None = None) -> Resolution:
        """Takes a URN, or a full or short name, in any letter case and with any platform."""
        with self._store.read():
            return self._lookup(caller).resolve(text, connection)

    def require(self, caller: Caller, text: str, *, connection: str | None = None) -> Table:
        resolution = self.resolve(caller, text, connection=connection)
        if resolution.table is None:
            raise self.unresolved(caller, text, resolution)
        return resolution.table

    def unresolved(self, caller: Caller, text: str, resolution: Resolution) -> InvalidArguments | NotFound:
        """The error for a name that `resolve` could not settle."""
        if resolution.candidates:
            urns = [table.source_urn or table.urn for table in resolution.candidates]
            return InvalidArguments(
                f"{text} may mean several tables.", hint=f"Use one of: {', '.join(urns)}", details={"candidates": urns}
            )
        nearest = [table.name for table in self.nearest(caller, text)]
        hint = f"Nearest: {', '.join(nearest)}." if nearest else "Find tables with search."
        return NotFound(
            f"The catalog has no table {text[:300]}.",
            hint=f"{hint} {self.status(caller).notice}".strip(),
            details={"nearest": nearest} if nearest else None,
        )

    def nearest(self, caller: Caller, text: str, *, limit: int = 3, connection: str | None = None) -> list[Table]:
        with self._store.read():
            return self._lookup(caller).nearest(text, limit, connection)

    def mentioned_in(self, caller: Caller, text: str, *, inflected: bool = False) -> list[Table]:
        """Tables that prose names unambiguously. `inflected` also takes `invoice` for `invoices`."""
        with self._store.read():
            return self._lookup(caller).mentioned_in(text, inflected)

    def in_file(self, caller: Caller, mention: str) -> Table | None:
        """The table that one of `prose.file_mentions` names, if there is exactly one."""
        return next(filter(None, (self.resolve(caller, reading).table for reading in file_readings(mention))), None)

    def with_columns(self, caller: Caller, names: Iterable[str]) -> dict[str, list[Table]]:
        """By lower-case column name, at most ten tables each."""
        with self._store.read():
            return self._lookup(caller).with_words("column", names)

    def with_values(self, caller: Caller, values: Iterable[str]) -> dict[str, list[Table]]:
        """By lower-case column value, at most ten tables each."""
        with self._store.read():
            return self._lookup(caller).with_words("value", values)

    def in_storage(self, caller: Caller, bucket: str, key: str = "", *, limit: int = 5) -> list[Table]:
        """S3 datasets that hold this key, the closest first, and then those that lie under it."""
        with self._store.read():
            return self._lookup(caller).in_storage(bucket, key, limit)

    def browse(
        self, caller: Caller, *, within: str = "", contains: str = "", limit: int = 50, offset: int = 0
    ) -> TablePage:
        """In order of name. `within` is a catalog, a `catalog.schema` or a bucket."""
        with self._store.read():
            return self._lookup(caller).browse(within, contains, limit, offset)

    def joins(self, caller: Caller, urns: Iterable[str], *, among: bool = False) -> list[Join]:
        """Every known join that touches one of these tables, or with `among` two of them, the surest first."""
        with self._store.read():
            snapshot = self.access.snapshots.current()
            wanted = set(map(canonical_urn, urns))
            joins = (joins_among if among else joins_of)(snapshot, wanted)
            if rules := self._rules_on_joins(caller, wanted):
                joins = with_rules(snapshot, joins, rules)
            ends = {urn for join in joins for urn in (join.left_urn, join.right_urn)}
            hidden = self.access.visibility.hidden(caller, snapshot, ends) | (ends - wanted if among else set())
        return [join for join in joins if join.left_urn not in hidden and join.right_urn not in hidden]

    def references(self, caller: Caller, urns: Collection[str]) -> set[tuple[str, str]]:
        """Pairs of one of these tables and a table that it seems to refer to. Far cheaper than `joins`."""
        with self._store.read():
            snapshot = self.access.snapshots.current()
            pairs = {(urn, other) for urn, others in referred_to(snapshot, urns).items() for other in others}
            pairs.update((rule.urn, rule.target_urn) for rule in self._rules_on_joins(caller, urns))
            hidden = self.access.visibility.hidden(caller, snapshot, (urn for pair in pairs for urn in pair))
        return {pair for pair in pairs if hidden.isdisjoint(pair)}

    def _rules_on_joins(self, caller: Caller, urns: Collection[str]) -> list[SqlDefinition]:
        return [rule for source in self.join_rules for rule in source(caller, urns)]

    def downstream(self, caller: Caller, urns: Iterable[str]) -> dict[str, list[str]]:
        """The URNs of the tables that are built directly from each of these."""
        with self._store.read():
            snapshot = self.access.snapshots.current()
            known = snapshot.memo.each("downstream", set(urns), downstream_of)
        barred = self.access.barred_among(caller, {urn for below in known.values() for urn in below})
        return {urn: [each for each in below if each not in barred] for urn, below in known.items()}

    def lineage(self, caller: Caller, urn: str, *, direction: Direction = "downstream", depth: int = 1) -> Lineage:
        with self._store.read() as db:
            snapshot, start = self.access.snapshots.current(), self.table(caller, urn)
            if start is None:
                return Lineage((), ())
            return walk(
                db,
                snapshot.locator,
                start,
                direction,
                depth,
                lambda urns: self.access.visibility.hidden(caller, snapshot, urns),
            )

    def entities(self, caller: Caller, urns: Collection[str]) -> dict[str, Entity]:
        """Glossary terms, tags, domains, data products and saved queries."""
        with self._store.read():
            return self._entities.get(caller, self.access.snapshots.current(), urns)

    def entity_named(self, caller: Caller, kind: str, name: str) -> list[Entity]:
        """Those whose name, id or synonym this is, whatever its case and spacing."""
        with self._store.read():
            return self._entities.named(caller, self.access.snapshots.current(), kind, name)

    def entity_names(self, caller: Caller, kind: str) -> dict[str, str]:
        """The lower-case name of every entity of a kind, by URN, in order of name."""
        with self._store.read():
            return self._entities.names(caller, self.access.snapshots.current(), kind)

    def watch_masks(self, caller: Caller, urns: Collection[str]) -> Callable[[], None]:
        """For use before these tables change. What it returns raises if the change has lifted a mask of the caller."""

        def masked() -> dict[str, frozenset[str]]:
            if not caller.has_masks:
                return {}
            snapshot = self.access.snapshots.current()
            return self._reader.masked_columns(caller.rules.columns, snapshot, map(canonical_urn, urns))

        def check() -> None:
            after = masked()
            if lifted := [name for urn, names in before.items() for name in sorted(names - after.get(urn, names))]:
                raise Unauthorized(
                    f"This would unmask the column {lifted[0]}, which is masked for you. Nothing was changed.",
                    hint="Ask a reviewer for whom it is not masked.",
                )

        before = masked()
        return check

    def most_masked_caller(self) -> Caller:
        """Tacit itself, with all that is masked for anyone. It prepares what every caller will share."""
        system = Caller.system()
        return replace(system, rules=system.rules.model_copy(update={"columns": self._indexer.common_masks()}))

    def private_columns(self, caller: Caller, table: Table) -> set[str]:
        """The lower-case names of the columns of which the caller may be shown no value from anyone else's query."""
        with self._store.read():
            snapshot = self.access.snapshots.current()
            # Where queries run as the caller, the engine may hide rows and values that others see.
            if snapshot.locator.impersonating.intersection(table.connections) and not caller.is_local:
                return {column.name.lower() for column in table.columns}
            masked = (
                self._reader.masked_columns(caller.rules.columns, snapshot, [table.urn]) if caller.has_masks else {}
            )
            return self._reader.private_columns(snapshot, table.urn).union(*masked.values())

    def masked_sql(self, caller: Caller, sql: str, urns: Iterable[str]) -> str:
        """Someone else's statement on these tables, without its literals if it names a column that is masked."""
        if not caller.has_masks:
            return sql
        with self._store.read():
            snapshot = self.access.snapshots.current()
            return self._reader.masked_sql(caller.rules.columns, snapshot, sql, map(canonical_urn, urns))

    def canonical_urn(self, urn: str) -> str:
        return canonical_urn(urn)

    def urn_of(self, name: TableName, *, connection: str | None = None) -> str:
        return self.access.snapshots.current().locator.scheme_for(connection).urn(name)

    def status(self, caller: Caller) -> IndexingStatus:
        with self._store.read():
            return indexing_status(caller, self._settings, self.access.snapshots.current().locator, self._progress)

    def refresh(self, urns: Iterable[str]) -> None:
        """Call this, inside the same write, when what is promoted onto these URNs has changed."""
        self._indexer.refresh(urns, announce=False)

    def _lookup(self, caller: Caller) -> TableLookup:
        return TableLookup(caller, self.access.snapshots.current(), self._reader, self.access.visibility)
