"""Chooses which tables to sample within the time allowed, and stores what was found."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass, replace

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.cancellation import Cancellation
from tacit.catalog.ingest.indexer import Indexer
from tacit.catalog.ingest.sampling import Sampler
from tacit.catalog.ingest.screening import Screener
from tacit.catalog.model.facets import PROFILE, ColumnProfile, Profile
from tacit.catalog.model.naming import UrnScheme
from tacit.catalog.model.sensitivity import Sensitivity
from tacit.catalog.read.cache import GENERATION, Snapshots
from tacit.catalog.read.reader import CatalogReader
from tacit.clock import now
from tacit.config.catalog import ValueSection
from tacit.connectors.engine import Engine, QueryError
from tacit.references import TableName
from tacit.store.engine import Store
from tacit.store.rows import Row, batches
from tacit.store.tables.catalog import live

log = logging.getLogger(__name__)

_TABLES_PER_WRITE = 10
_SECONDS_PER_WRITE = 2


@dataclass(frozen=True)
class Profiler:
    _store: Store
    _settings: ValueSection
    _snapshots: Snapshots
    _reader: CatalogReader
    _sensitivity: Sensitivity
    _indexer: Indexer

    def samples(self, scheme: UrnScheme) -> bool:
        """Where queries run as the caller, what the service account can read must not be kept."""
        return self._settings.enabled and scheme.config.crawl.sample_values and not scheme.config.impersonate

    def run(
        self,
        connection: str,
        scheme: UrnScheme,
        engine: Engine,
        stopping: Cancellation,
        *,
        seconds: float,
        only_queried: bool,
        is_local: bool = False,
    ) -> None:
        """Tables that have been queried go first, then the default schema, then the longest unseen."""
        if not self.samples(scheme):
            self._forget(connection)
            return
        started, deadline = now(), time.monotonic() + seconds
        unseen = live.c.profiled_at.is_(None)
        is_default = (live.c.catalog_name == engine.default_catalog) & (live.c.schema_name == engine.default_schema)
        due = (
            sa.select(live.c.urn, live.c.catalog_name, live.c.schema_name, live.c.table_name, live.c.digest)
            .where(live.c.connection == connection, unseen | (live.c.profiled_at < started - self._settings.max_age))
            .where(live.c.queried if only_queried else sa.true())
            .order_by(~live.c.queried, ~is_default, ~unseen, live.c.profiled_at, live.c.urn)
            .limit(_TABLES_PER_WRITE)
        )
        sampler = Sampler(engine, self._settings, stopping, is_local)
        screener = Screener(engine, self._settings.timeout.total_seconds(), stopping)
        while time.monotonic() < deadline:
            with self._store.read() as db:
                rows = db.execute(due).all()
            if not rows:
                return
            pause, found = min(deadline, time.monotonic() + _SECONDS_PER_WRITE), []
            for row in rows:
                found.append((row, self._profile(sampler, screener, connection, row)))
                stopping.check()
                if time.monotonic() > pause:
                    break
            self._save(connection, found)

    def _profile(self, sampler: Sampler, screener: Screener, connection: str, row: Row) -> str | None:
        name = TableName(row.catalog_name, row.schema_name, row.table_name)
        table = self._reader.tables(Caller.system(), self._snapshots.current(), [row.urn], connection).get(row.urn)
        if table is None or not table.columns:
            return None
        tagged, profile, personal = self._sensitivity.private_columns(table), Profile(), {}
        try:
            personal = screener.personal_columns(name, table, tagged)
            profile = sampler.profile(name, table, tagged | personal.keys())
        except QueryError as error:
            # The engine's message may quote a value, so only its name for the cause is logged.
            log.info("%s was not sampled: %s", name, error.name)
            if not personal:
                return None
        marks = {column: ColumnProfile(personal=kind) for column, kind in personal.items()}
        return PROFILE.encode(replace(profile, columns=profile.columns | marks))

    def _save(self, connection: str, found: list[tuple[Row, str | None]]) -> None:
        with self._store.write() as db:
            self._store.lock(GENERATION)
            for row, profile in found:
                unchanged = (live.c.connection == connection, live.c.urn == row.urn, live.c.digest == row.digest)
                db.execute(live.update().where(*unchanged).values(profile=profile, profiled_at=now()))
            # This also drops the values of a column that was tagged while it was being read.
            self._indexer.refresh((row.urn for row, _ in found), announce=False)

    def _forget(self, connection: str) -> None:
        sampled = sa.and_(
            live.c.connection == connection, live.c.profiled_at.is_not(None) | live.c.profile.is_not(None)
        )
        with self._store.read() as db:
            urns = db.scalars(sa.select(live.c.urn).where(sampled)).all()
        for batch in batches(urns):
            with self._store.write() as db:
                self._store.lock(GENERATION)
                db.execute(live.update().where(sampled, live.c.urn.in_(batch)).values(profile=None, profiled_at=None))
                self._indexer.refresh(batch, announce=False)
