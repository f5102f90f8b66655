"""Finds tables by any word of their notes, and ranks them by how much they need documenting."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from tacit.access.caller import Caller
from tacit.audit.queries import AuditFilter, AuditQueries
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.types import Column, Table
from tacit.catalog.read.lookup import TablePage
from tacit.clock import now
from tacit.history.history import History
from tacit.index.documents import Source
from tacit.index.index import Index
from tacit.server.routes.common import Paging

MOST_COMPARED = 500
_CALLS_READ = 20_000
_RECENT = timedelta(days=30)


def undescribed(table: Table) -> list[Column]:
    return [column for column in table.columns if not (column.description or column.terms or column.nested)]


def columns_matching(table: Table, text: str) -> list[Column]:
    words = text.casefold().split()
    return [column for column in table.columns if any(word in _notes(column) for word in words)]


def _notes(subject: Table | Column) -> str:
    labels = (label.name for label in (*subject.tags, *subject.terms))
    return " ".join([subject.name, subject.description, *labels]).casefold()


def _undocumented_share(table: Table) -> float:
    """The table's own description counts as much as all its columns'."""
    return ((not table.description) + len(undescribed(table)) / (len(table.columns) or 1)) / 2


@dataclass(frozen=True)
class TableFinder:
    _catalog: Catalog
    _index: Index
    _history: History
    _audit: AuditQueries

    def reads(self, caller: Caller) -> Counter[str]:
        """By URN: past queries, or the recent calls that the caller may know of where those are more."""
        calls = AuditFilter(user_id=None if caller.is_admin else caller.user_id, source="mcp", start=now() - _RECENT)
        findings = (finding for finding, _, _ in self._audit.findings(calls, _CALLS_READ))
        return Counter(each.subject for each in findings if each.kind == "table") | Counter(self._history.reads(caller))

    def find(self, caller: Caller, within: str, text: str, paging: Paging, reads: Counter[str] | None) -> TablePage:
        """Those named like `text` first. With `reads`, the most read and least documented first."""
        if not text and reads is None:
            return self._catalog.browse(caller, within=within, limit=paging.per_page, offset=paging.offset)
        named = self._catalog.browse(caller, within=within, contains=text, limit=MOST_COMPARED).tables
        if text:
            barred = self._catalog.access.barred(caller)
            hits = self._index.find(caller, text, Source.CATALOG, limit=MOST_COMPARED, barred=barred, ranking="lexical")
            urns = [hit.document.reference for hit in hits]
        else:
            urns = [urn for urn, _ in (reads or Counter()).most_common(MOST_COMPARED)]
        others = (table for table in self._catalog.tables(caller, urns).values() if _fits(table, within, text))
        tables = list({table.urn: table for table in (*named, *others)}.values())
        if reads is not None:
            shares = {table.urn: _undocumented_share(table) for table in tables}
            tables.sort(key=lambda table: (-reads[table.urn] * shares[table.urn], -shares[table.urn], table.name))
        return TablePage(tuple(tables[paging.offset : paging.offset + paging.per_page]), len(tables))


def _fits(table: Table, within: str, text: str) -> bool:
    inside = not within or table.name.lower().startswith((f"{within.lower()}.", f"{within.lower()}/"))
    notes = " ".join([_notes(table), *map(_notes, table.columns)])
    return inside and all(word in notes for word in text.casefold().split())
