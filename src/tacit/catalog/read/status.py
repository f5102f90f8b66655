"""Says when the catalog is incomplete or older than it should be."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from tacit.access.caller import Caller
from tacit.catalog.model.locator import UrnLocator
from tacit.catalog.model.progress import CRAWL_PREFIX, IngestProgress
from tacit.catalog.model.status import IndexingStatus, SourceStatus
from tacit.clock import now, rfc3339

if TYPE_CHECKING:
    from tacit.config import Settings

_SYNC_PREFIX = "datahub:"


def indexing_status(
    caller: Caller, settings: Settings, locator: UrnLocator, progress: IngestProgress
) -> IndexingStatus:
    known = dict(progress.all())
    if settings.catalog.crawl.enabled:
        for scheme in locator.schemes:
            if scheme.connection and scheme.config.crawl.enabled:
                known.setdefault(source := CRAWL_PREFIX + scheme.connection, SourceStatus(source, running=True))
    sources = [
        # An error may name a schema that the caller is barred from.
        status if caller.is_admin or not status.error else replace(status, error="Part of it could not be read.")
        for name, status in known.items()
        if not name.startswith(CRAWL_PREFIX) or caller.allows_connection(name.removeprefix(CRAWL_PREFIX))
    ]
    notices = (_notice(status, settings) for status in sources)
    return IndexingStatus(tuple(sources), " ".join(dict.fromkeys(filter(None, notices))))


def _notice(status: SourceStatus, settings: Settings) -> str:
    if status.source.startswith(CRAWL_PREFIX) and status.finished_at is None:
        state = "could not be indexed yet" if status.error else "is still being indexed"
        return f"Connection {status.source.removeprefix(CRAWL_PREFIX)} {state}, so tables may be missing here."
    if not status.source.startswith(_SYNC_PREFIX):
        return ""
    if status.finished_at is None:
        state = "could not be synced yet" if status.error else "is still being synced"
        return f"DataHub {state}, so catalog context may be missing."
    sync = settings.knowledge.catalog_index
    if status.error or (sync.enabled and now() > status.finished_at + 2 * sync.sync_interval):
        return f"Catalog context may be stale: DataHub was last synced at {rfc3339(status.finished_at)}."
    return ""
