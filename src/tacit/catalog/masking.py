"""Tells the query services what is masked for a caller."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.ingest.jobs import mark_queried, recrawl_table
from tacit.catalog.ingest.profiler import Profiler
from tacit.catalog.model.keys import type_family
from tacit.catalog.model.types import Column, Table
from tacit.catalog.read.cache import Snapshot
from tacit.catalog.read.reader import CatalogReader
from tacit.config.access import ColumnRules
from tacit.connectors.engine import TableInfo
from tacit.references import TableName
from tacit.sql.masking import Mask, MaskedTable
from tacit.store.engine import Store
from tacit.store.jobs import Jobs

# The others have no text form that is the same for equal values.
_HASHABLE = ("text", "integer", "number", "uuid", "time")
# No engine keeps a table's rows in these.
_DOCUMENTS = frozenset({".md", ".pdf", ".html", ".sql", ".yaml", ".yml", ".png", ".jpg", ".jpeg", ".svg"})
_MAX_DATASETS = 100


@dataclass(frozen=True)
class CatalogColumnPolicy:
    _store: Store
    _jobs: Jobs
    _catalog: Catalog
    _reader: CatalogReader
    _profiler: Profiler

    def tables(self, caller: Caller, connection: str, names: Collection[TableName]) -> dict[TableName, MaskedTable]:
        rules, snapshot = caller.rules.columns, self._catalog.access.snapshots.current()
        return snapshot.memo.each(
            ("masked tables", connection, rules.model_dump_json()),
            names,
            lambda _, missing: self._read_tables(rules, snapshot, connection, missing),
        )

    def _read_tables(
        self, rules: ColumnRules, snapshot: Snapshot, connection: str, names: Collection[TableName]
    ) -> dict[TableName, MaskedTable]:
        scheme = snapshot.locator.scheme_for(connection)
        urns = {name: scheme.urn(name) for name in names}
        masked = self._reader.masked_columns(rules, snapshot, urns.values())
        crawled = {name: _crawled(snapshot, urn, connection, name) for name, urn in urns.items()}
        needs_sample = rules.mask_sensitive and self._profiler.samples(scheme)
        return {
            name: MaskedTable(
                name, {c.name: _mask(c, masked[urns[name]], rules.mask_with) for c in table.columns if not c.nested}
            )
            for name, table in crawled.items()
            if table and table.columns and (table.sampled or not needs_sample)
        }

    def learn(self, connection: str, table: TableInfo) -> None:
        snapshot = self._catalog.access.snapshots.current()
        urn = snapshot.locator.scheme_for(connection).urn(table.name)
        known = _crawled(snapshot, urn, connection, table.name)
        with self._store.write() as db:
            if known and [c.name for c in known.columns if not c.nested] == [c.name for c in table.columns]:
                mark_queried(db, self._jobs, connection, [urn])
            else:
                recrawl_table(self._jobs, connection, urn, table.name)

    def allows_object(self, caller: Caller, bucket: str, key: str) -> bool:
        """The catalog seldom knows where a table's files are, so a data file needs someone to vouch for it."""
        system, path = Caller.system(), f"{key}/"
        nearby = self._catalog.in_storage(system, bucket, key, limit=_MAX_DATASETS)
        holding = [
            each
            for each in nearby
            if each.storage and path.lower().startswith(each.storage.prefix.lower().strip("/") + "/")
        ]
        made_from = [node.urn for each in holding for node in self._catalog.lineage(system, each.urn).nodes]
        with self._store.read():
            snapshot = self._catalog.access.snapshots.current()
            urns = [*made_from, *(each.urn for each in holding)]
            if any(self._reader.masked_columns(caller.rules.columns, snapshot, urns).values()):
                return False
        is_document = PurePosixPath(key).suffix.lower() in _DOCUMENTS
        return is_document or bool(caller.rules.objects.allow) or any(each.columns for each in holding)


def _crawled(snapshot: Snapshot, urn: str, connection: str, name: TableName) -> Table | None:
    """The table as the crawl of this very connection found it."""
    for table in snapshot.tables([urn]).get(urn, ()):
        if (
            table.live
            and (at := table.location)
            and (at.connection, at.catalog, at.schema, at.table) == (connection, *name)
        ):
            return table
    return None


def _mask(column: Column, masked: Collection[str], wanted: Mask) -> Mask | None:
    if column.name.lower() not in masked:
        return None
    return wanted if type_family(column.type) in _HASHABLE else "null"
