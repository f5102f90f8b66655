"""Says when the catalog is still being indexed, or is older than it should be."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from tacit.access.caller import Caller
from tacit.catalog.model import SourceStatus, Table
from tacit.clock import now, rfc3339
from tacit.references import TableName

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog
    from tacit.config import Settings

_MISSED_RUNS = 3
_GRACE = timedelta(minutes=5)


class Freshness:
    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self._catalog = catalog
        self._intervals = {"crawl": settings.catalog.crawl.interval, "datahub": settings.catalog.crawl.interval}

    def notes(self, caller: Caller, tables: Sequence[Table], unknown: Sequence[TableName] = ()) -> list[str]:
        if not tables and not unknown:
            return []
        status = self._catalog.status(caller)
        notes = [status.notice] if status.notice else []
        if unknown:
            notes.append(f"The catalog has nothing yet on {', '.join(map(str, unknown[:5]))}.")
        used = {source for table in tables for source in table.sources}
        used |= {f"crawl:{connection}" for table in tables for connection in table.connections}
        return notes + [note for source in status.sources if source.source in used and (note := self._stale(source))]

    def _stale(self, source: SourceStatus) -> str:
        kind, _, name = source.source.partition(":")
        interval = self._intervals.get(kind)
        if not interval or not source.finished_at or now() - source.finished_at <= _MISSED_RUNS * interval + _GRACE:
            return ""
        what = f"DataHub ({name}) was last synced" if kind == "datahub" else f"{name} was last crawled"
        return f"This context may be out of date: {what} at {rfc3339(source.finished_at)}."
