"""Lists the tables and columns of a connection, and stores only what changed."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from tacit.cancellation import Cancellation
from tacit.catalog.ingest.aspects import clean
from tacit.catalog.ingest.indexer import Indexer
from tacit.catalog.model.facets import FACET, Facet, FieldNote, digest_of
from tacit.catalog.model.naming import UrnScheme
from tacit.catalog.model.progress import CRAWL_PREFIX, IngestProgress
from tacit.catalog.model.types import ForeignKey
from tacit.catalog.read.cache import GENERATION, NAMES_GENERATION, Snapshots
from tacit.connectors.engine import Engine, QueryError, TableInfo
from tacit.errors import Cancelled, TacitError
from tacit.references import TableName
from tacit.store.engine import Store
from tacit.store.rows import batches
from tacit.store.tables.catalog import live

log = logging.getLogger(__name__)

_KEY = ("connection", "catalog_name", "schema_name", "table_name")


@dataclass(frozen=True)
class Crawler:
    _store: Store
    _snapshots: Snapshots
    _indexer: Indexer
    _progress: IngestProgress

    def crawl(self, connection: str, scheme: UrnScheme, engine: Engine, stopping: Cancellation) -> None:
        """A catalog or schema that can't be listed keeps the tables it had."""
        source = CRAWL_PREFIX + connection
        if source not in self._progress.all():
            self._progress.started(source)
        try:
            problems = self._crawl(connection, scheme, engine, stopping)
        except Cancelled:
            raise
        except TacitError as error:
            self._progress.failed(source, error.message)
            raise
        self._progress.finished(source, "; ".join(problems[:5]))

    def crawl_table(self, connection: str, scheme: UrnScheme, engine: Engine, name: TableName) -> None:
        if not scheme.config.crawl.covers(*name):
            return
        try:
            table = engine.table(name)
        except QueryError as error:
            log.info("%s could not be described: %s", name, error.message)
            return
        scope = _within(connection, *name)
        self._save(connection, scheme, [table] if table else [], scope)

    def forget(self, connection: str) -> None:
        self._remove(_within(connection))
        with self._store.write():
            self._progress.forget(CRAWL_PREFIX + connection)
            self._places_changed()

    def _crawl(self, connection: str, scheme: UrnScheme, engine: Engine, stopping: Cancellation) -> list[str]:
        covers, problems = scheme.config.crawl.covers, []
        catalogs = engine.catalogs()
        if self._snapshots.current().locator.catalogs.get(connection) != catalogs:
            with self._store.write():
                self._progress.found_catalogs(CRAWL_PREFIX + connection, catalogs)
                self._places_changed()
        wanted = _default_first(filter(covers, catalogs), engine.default_catalog)
        for catalog in wanted:
            try:
                schemas = [schema for schema in engine.schemas(catalog) if covers(catalog, schema)]
            except QueryError as error:
                problems.append(f"{catalog}: {error.message}")
                continue
            for schema in _default_first(schemas, engine.default_schema):
                stopping.check()
                try:
                    tables = [table for table in engine.tables(catalog, schema) if covers(*table.name)]
                except QueryError as error:
                    problems.append(f"{catalog}.{schema}: {error.message}")
                    continue
                self._save(connection, scheme, tables, _within(connection, catalog, schema))
            self._remove_others(_within(connection, catalog), live.c.schema_name, schemas)
        self._remove_others(_within(connection), live.c.catalog_name, wanted)
        return problems

    def _save(
        self, connection: str, scheme: UrnScheme, tables: Sequence[TableInfo], scope: sa.ColumnElement[bool]
    ) -> None:
        """Replaces the stored tables within `scope`, a schema or part of one, with `tables`."""
        with self._store.read() as db:
            known = db.execute(sa.select(live.c.table_name, live.c.digest, live.c.urn).where(scope))
            stored = {name: (digest, urn) for name, digest, urn in known}
        rows = (_row(connection, scheme, table) for table in tables)
        insert = self._store.upsert(live)
        fresh = {name: insert.excluded[name] for name in ("urn", "digest", "facet", "profile", "profiled_at")}
        for batch in batches(row for row in rows if stored.get(row["table_name"], ("",))[0] != row["digest"]):
            old_urns = [stored[row["table_name"]][1] for row in batch if row["table_name"] in stored]
            with self._store.write() as db:
                self._store.lock(GENERATION)
                db.execute(insert.on_conflict_do_update(index_elements=_KEY, set_=fresh), batch)
                if any(row["table_name"] not in stored for row in batch):
                    self._store.bump(NAMES_GENERATION)
                self._indexer.refresh([*old_urns, *(row["urn"] for row in batch)])
        for gone in batches(stored.keys() - {table.name.table for table in tables}):
            self._remove(sa.and_(scope, live.c.table_name.in_(gone)))

    def _remove_others(self, scope: sa.ColumnElement[bool], column: sa.Column[str], kept: Collection[str]) -> None:
        with self._store.read() as db:
            others = set(db.scalars(sa.select(column).where(scope).distinct())) - set(kept)
        for name in others:
            self._remove(sa.and_(scope, column == name))

    def _remove(self, scope: sa.ColumnElement[bool]) -> None:
        with self._store.read() as db:
            urns = db.scalars(sa.select(live.c.urn).where(scope)).all()
        for batch in batches(urns):
            with self._store.write() as db:
                self._store.lock(GENERATION)
                db.execute(live.delete().where(scope, live.c.urn.in_(batch)))
                self._places_changed()
                self._indexer.refresh(batch)

    def _places_changed(self) -> None:
        self._store.bump(GENERATION)
        self._store.bump(NAMES_GENERATION)


def _within(*key: str) -> sa.ColumnElement[bool]:
    return sa.and_(*(live.c[column] == value for column, value in zip(_KEY, key, strict=False)))


def _default_first(names: Iterable[str], default: str | None) -> list[str]:
    return sorted(names, key=lambda name: name != default)


def _row(connection: str, scheme: UrnScheme, table: TableInfo) -> dict[str, Any]:
    notes = [("", table.read_note), *((column.name, column.read_note) for column in table.columns)]
    facet = Facet(
        description=clean(table.comment or ""),
        fields=tuple(FieldNote(c.name, c.type, clean(c.comment or ""), c.nullable) for c in table.columns),
        read_notes={name: clean(note) for name, note in notes if note},
        primary_key=table.primary_key,
        foreign_keys=tuple(ForeignKey(k.columns, scheme.urn(k.target), k.target_columns) for k in table.foreign_keys),
        sub_types=("View",) if table.is_view else (),
        properties={"unreadable": clean(table.problem)} if table.problem else {},
    )
    encoded, urn = FACET.encode(facet), scheme.urn(table.name)
    return {
        **dict(zip(_KEY, (connection, *table.name), strict=True)),
        "urn": urn,
        "digest": digest_of(urn, encoded, table.version or ""),
        "facet": encoded,
        "queried": False,
        "profile": None,
        "profiled_at": None,
    }
