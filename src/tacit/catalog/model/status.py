"""How far the catalog's sources have been indexed."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class SourceStatus:
    """How far a crawl, sync or import has come."""

    source: str
    running: bool
    finished_at: datetime | None = None
    error: str = ""


@dataclass(frozen=True, slots=True)
class IndexingStatus:
    sources: tuple[SourceStatus, ...] = ()
    notice: str = ""
    """One sentence for results while a first crawl or sync is unfinished; otherwise empty."""
