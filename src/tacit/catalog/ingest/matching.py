"""Finds imported tables that match no live table, and the mapping of names that would match them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.model.naming import Naming, UrnScheme
from tacit.catalog.model.progress import CRAWL_PREFIX, IngestProgress
from tacit.catalog.model.siblings import DBT
from tacit.catalog.model.urns import short_name, storage_of
from tacit.connectors.engine import QueryError
from tacit.errors import TacitError
from tacit.references import DatasetUrn, TableName, parse_dataset_urn
from tacit.store.engine import Store
from tacit.store.tables.catalog import entries, live, records

if TYPE_CHECKING:
    from tacit.query.connections import Connections

LiveTable = tuple[UrnScheme, TableName]

_EXAMPLES = 3
_IMPORTED = (
    sa.select(records.c.source, sa.func.coalesce(entries.c.alias_of, entries.c.urn))
    .join(entries, entries.c.urn == records.c.urn)
    .where(entries.c.kind == "dataset", ~records.c.is_removed)
    .distinct()
)


@dataclass(frozen=True)
class Mismatch:
    source: str
    total: int
    unmatched: list[str]
    remedy: str

    @property
    def is_total(self) -> bool:
        return len(self.unmatched) == self.total

    @property
    def summary(self) -> str:
        examples = ", ".join(self.unmatched[:_EXAMPLES]) + (", …" if len(self.unmatched) > _EXAMPLES else "")
        return f"{len(self.unmatched):,} of {self.total:,} tables match no live table ({examples})."


@dataclass(frozen=True)
class LiveMatcher:
    _store: Store
    _naming: Naming
    _connections: Connections
    _progress: IngestProgress

    def mismatches(self, only_source: str | None = None) -> list[Mismatch]:
        """One for each source that has such tables. None while the live tables can't be listed."""
        imported: dict[str, list[DatasetUrn]] = defaultdict(list)
        with self._store.read() as db:
            for source, urn in db.execute(
                _IMPORTED.where(records.c.source == only_source) if only_source else _IMPORTED
            ):
                # What is left on dbt's own platform is an ephemeral model, which is no table.
                if (dataset := parse_dataset_urn(urn)) and dataset.platform != DBT and not storage_of(dataset):
                    imported[source].append(dataset)
        schemes = [scheme for scheme in self._naming.schemes() if scheme.connection]
        if not imported or not schemes:
            return []
        schemas = {part for datasets in imported.values() for each in datasets for part in each.name.split(".")[-2:-1]}
        try:
            tables = [(scheme, name) for scheme in schemes for name in self._live_tables(scheme, schemas)]
        except TacitError:
            return []
        live_urns, by_name = {scheme.urn(name) for scheme, name in tables}, defaultdict(list)
        for scheme, name in tables:
            by_name[name.table].append((scheme, name))
        found = []
        for source, datasets in sorted(imported.items()):
            if unmatched := sorted(each for each in datasets if not _is_among(each, live_urns)):
                remedy = _remedy(source, unmatched, by_name)
                found.append(Mismatch(source, len(datasets), [each.name for each in unmatched], remedy))
        return found

    def _live_tables(self, scheme: UrnScheme, schemas: Collection[str]) -> Iterator[TableName]:
        """Before its first crawl a warehouse is asked, for those schemas and its default one only."""
        connection = self._connections.resolve_sql(Caller.system(), scheme.connection)
        crawl = self._progress.all().get(CRAWL_PREFIX + connection.name)
        if crawl and crawl.finished_at and not connection.is_embedded:
            crawled = sa.select(live.c.catalog_name, live.c.schema_name, live.c.table_name)
            with self._store.read() as db:
                rows = db.execute(crawled.where(live.c.connection == connection.name)).all()
            yield from (TableName(*row) for row in rows)
            return
        engine = self._connections.engine(connection)
        for catalog in filter(scheme.config.crawl.covers, engine.catalogs()):
            try:
                for schema in engine.schemas(catalog):
                    if connection.is_embedded or schema in schemas or schema == engine.default_schema:
                        yield from (TableName(catalog, schema, name) for name in engine.table_names(catalog, schema))
            except QueryError:
                continue


def _is_among(dataset: DatasetUrn, urns: Collection[str]) -> bool:
    """A live table also takes the entry that differs from it only by a platform instance."""
    without_instance = dataset._replace(name=".".join(dataset.name.split(".")[-3:]))
    return str(dataset) in urns or str(without_instance) in urns


def _remedy(source: str, unmatched: list[DatasetUrn], live_by_name: dict[str, list[LiveTable]]) -> str:
    """What would match the most of them to live tables of the same name."""
    pairs = []
    for dataset in unmatched:
        namesakes = live_by_name.get(short_name(dataset), [])
        in_schema = [each for each in namesakes if dataset.name.split(".")[-2:-1] == [each[1].schema]]
        pairs += [(dataset, *each) for each in in_schema or namesakes]
    remedy = _import_flags(pairs) if source.startswith(DBT) else _settings(pairs)
    return remedy or "No mapping of names would match them. They stay searchable, but can't be queried."


def _import_flags(pairs: list[tuple[DatasetUrn, UrnScheme, TableName]]) -> str:
    catalogs = Counter((scheme.connection, name.catalog) for _, scheme, name in pairs)
    if not catalogs:
        return ""
    connection, catalog = catalogs.most_common(1)[0][0]
    schemas = Counter(
        (dataset.name.split(".")[-2], name.schema)
        for dataset, scheme, name in pairs
        if (scheme.connection, name.catalog) == (connection, catalog)
    )
    likeliest = dict(pair for pair, _ in reversed(schemas.most_common()))
    renamed = "".join(f" --schema {old}={new}" for old, new in sorted(likeliest.items()) if old != new)
    count = sum(schemas[pair] for pair in likeliest.items())
    return f"To match {count:,}, import it again with: --connection {connection} --catalog {catalog}{renamed}"


def _settings(pairs: list[tuple[DatasetUrn, UrnScheme, TableName]]) -> str:
    fixes = Counter(fix for dataset, scheme, name in pairs if (fix := _naming_for(dataset, scheme, name)))
    return next((f"To match {count:,}, set {fix}" for fix, count in fixes.most_common(1)), "")


def _naming_for(dataset: DatasetUrn, scheme: UrnScheme, name: TableName) -> str:
    """The settings under which the live table would have this URN."""
    parts = dataset.name.split(".")
    if parts[-2:-1] != [name.schema]:
        return ""
    catalog = parts[-3] if len(parts) > 2 else ""
    shared = [f"platform: {dataset.platform}"] if dataset.platform != scheme.platform else []
    if catalog != scheme.catalog_mapping.get(name.catalog, name.catalog).lower():
        shared.append(f'catalog_mapping: {{{name.catalog}: "{catalog}"}}')
    own = [f"env: {dataset.env}"] if dataset.env != scheme.config.env.upper() else []
    if own or scheme.config.platform or scheme.config.catalog_mapping:
        return f"on the connection {scheme.connection}: {{{', '.join(shared + own)}}}" if shared or own else ""
    return f"semantic.urn_mapping: {{{', '.join(shared)}}}" if shared else ""
