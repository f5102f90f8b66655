"""How far each crawl, sync and import has come."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from tacit.catalog.model.status import SourceStatus
from tacit.clock import now
from tacit.store.cache import Cached
from tacit.store.engine import Store
from tacit.store.tables.catalog import sources

CRAWL_PREFIX = "crawl:"
_GENERATION = "catalog.progress"


class IngestProgress:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._statuses = Cached(store, _GENERATION, _load)

    def all(self) -> dict[str, SourceStatus]:
        return self._statuses.get()

    def started(self, source: str) -> None:
        self._set(source, running=True)

    def finished(self, source: str, problem: str = "") -> None:
        """`problem` names a part that could not be read, when the rest was."""
        self._set(source, running=False, finished_at=now(), error=problem or None)

    def failed(self, source: str, error: str) -> None:
        self._set(source, running=False, error=error)

    def found_catalogs(self, source: str, catalogs: Sequence[str]) -> None:
        self._set(source, catalogs=list(catalogs))

    def forget(self, source: str) -> None:
        with self._store.write() as db:
            db.execute(sources.delete().where(sources.c.source == source))
            self._store.bump(_GENERATION)

    def _set(self, source: str, **changes: Any) -> None:
        insert = self._store.upsert(sources).values({"source": source, "running": False} | changes)
        with self._store.write() as db:
            db.execute(insert.on_conflict_do_update(index_elements=["source"], set_=changes))
            self._store.bump(_GENERATION)


def _load(db: sa.Connection) -> dict[str, SourceStatus]:
    rows = db.execute(sa.select(sources).order_by(sources.c.source))
    return {row.source: SourceStatus(row.source, row.running, row.finished_at, row.error or "") for row in rows}
