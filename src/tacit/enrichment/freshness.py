"""Says when the catalog is still being indexed, or is older than it should be."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from tacit.access.caller import Caller
from tacit.catalog.model.progress import CRAWL_PREFIX
from tacit.catalog.model.types import Table
from tacit.clock import now, rfc3339
from tacit.references import TableName

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog

_MISSED_RUNS = 3
_GRACE = timedelta(minutes=5)


class Freshness:
    def __init__(self, catalog: Catalog, crawl_interval: timedelta) -> None:
        self._catalog = catalog
        self._allowed_age = _MISSED_RUNS * crawl_interval + _GRACE

    def notes(self, caller: Caller, tables: Sequence[Table], unknown: Sequence[TableName] = ()) -> list[str]:
        if not tables and not unknown:
            return []
        status = self._catalog.status(caller)
        notes = [status.notice] if status.notice else []
        if unknown:
            notes.append(f"The catalog has nothing yet on {', '.join(map(str, unknown[:5]))}.")
        crawled = {source.source: source.finished_at for source in status.sources}
        for connection in {table.location.connection for table in tables if table.live and table.location}:
            finished = crawled.get(CRAWL_PREFIX + connection)
            if finished and now() - finished > self._allowed_age:
                notes.append(f"Columns and values may be out of date: the last crawl ended at {rfc3339(finished)}.")
        return notes
