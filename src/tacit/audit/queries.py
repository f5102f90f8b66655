"""Reads audit rows. Callers hand in a filter that is already limited to what they may see."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from tacit.audit.event import AuditEvent, Finding
from tacit.audit.rollups import Rollups, total
from tacit.store.engine import Store
from tacit.store.tables.audit import audit_events

SORT_COLUMNS = (
    "timestamp",
    "user_id",
    "tool_name",
    "toolkit_kind",
    "source",
    "connection",
    "duration_ms",
    "success",
    "enrichment_applied",
    "enrichment_mode",
)
_SEARCHED = ("user_id", "user_email", "tool_name", "connection", "persona", "purpose", "error_message", "parameters")
_STREAM_BATCH = 1000


def _warned(code: str = "") -> sa.ColumnElement[bool]:
    """Findings are stored as compact JSON, in which a quote inside any text is escaped."""
    opening = f'["warning",{json.dumps(code)}' if code else '["warning",'
    return sa.type_coerce(audit_events.c.findings, sa.Text).contains(opening, autoescape=True)


@dataclass(frozen=True)
class AuditFilter:
    """`start` is included and `end` is not."""

    user_id: str | None = None
    tool_name: str | None = None
    toolkit_kind: str | None = None
    source: str | None = None
    event_kind: str | None = None
    success: bool | None = None
    session_id: str | None = None
    search: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    warning: str | None = None
    """Calls that got a warning with this code, or with any if it is empty."""

    @property
    def dimensions(self) -> dict[str, Any]:
        names = ("user_id", "tool_name", "toolkit_kind", "source", "event_kind", "success")
        return {name: value for name in names if (value := getattr(self, name)) not in (None, "")}

    @property
    def conditions(self) -> list[sa.ColumnElement[bool]]:
        columns = audit_events.c
        found = [columns[name] == value for name, value in self.dimensions.items()]
        if self.session_id:
            found.append(columns.session_id == self.session_id)
        if self.search:
            needle = self.search.replace("\0", "").encode(errors="replace").decode()
            texts = [sa.type_coerce(columns[name], sa.Text) for name in _SEARCHED]
            found.append(sa.or_(*(text.icontains(needle, autoescape=True) for text in texts)))
        if self.warning is not None:
            found.append(_warned(self.warning))
        if self.start:
            found.append(columns.timestamp >= self.start)
        if self.end:
            found.append(columns.timestamp < self.end)
        return found


class AuditQueries:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._rollups = Rollups(store)

    def events(
        self, wanted: AuditFilter, *, sort_by: str = "timestamp", ascending: bool = False, limit: int, offset: int = 0
    ) -> list[AuditEvent]:
        keys = dict.fromkeys((sort_by if sort_by in SORT_COLUMNS else "timestamp", "timestamp", "seq"))
        order = [audit_events.c[key] if ascending else audit_events.c[key].desc() for key in keys]
        page = audit_events.select().where(*wanted.conditions).order_by(*order).limit(limit).offset(offset)
        with self._store.read() as db:
            return [AuditEvent.from_row(row) for row in db.execute(page)]

    def stream(self, wanted: AuditFilter) -> Iterator[list[AuditEvent]]:
        """Every matching row in the order written, a batch at a time, holding no connection in between."""
        last = 0
        while True:
            batch = audit_events.select().where(audit_events.c.seq > last, *wanted.conditions)
            with self._store.read() as db:
                rows = db.execute(batch.order_by(audit_events.c.seq).limit(_STREAM_BATCH)).all()
            if not rows:
                return
            last = rows[-1].seq
            yield [AuditEvent.from_row(row) for row in rows]

    def findings(self, wanted: AuditFilter, limit: int) -> list[tuple[Finding, str, datetime]]:
        """What the latest `limit` matching calls found, each with its user and time."""
        columns = audit_events.c
        latest = (
            sa.select(columns.findings, columns.user_id, columns.timestamp)
            .where(columns.findings.is_not(None), *wanted.conditions)
            .order_by(columns.timestamp.desc())
            .limit(limit)
        )
        with self._store.read() as db:
            rows = db.execute(latest).all()
        return [(Finding(*finding), row.user_id, row.timestamp) for row in rows for finding in row.findings]

    def stats(self, wanted: AuditFilter) -> dict[str, int]:
        with self._store.read() as db:
            if wanted.session_id or wanted.search or wanted.warning is not None:
                counts = sa.select(audit_events.c.success, sa.func.count()).where(*wanted.conditions)
                counts = counts.group_by(audit_events.c.success)
            else:
                cells = self._rollups.cells(wanted.start, wanted.end, wanted.dimensions, ["success"])
                counts = sa.select(cells.c.success, total(cells.c.calls)).group_by(cells.c.success)
            by_outcome = {bool(success): count for success, count in db.execute(counts)}
        return {
            "total": sum(by_outcome.values()),
            "success": by_outcome.get(True, 0),
            "failures": by_outcome.get(False, 0),
        }

    def filter_values(self, wanted: AuditFilter) -> dict[str, Any]:
        keys = {
            "users": "user_id",
            "tools": "tool_name",
            "toolkit_kinds": "toolkit_kind",
            "sources": "source",
            "event_kinds": "event_kind",
        }
        columns = [*keys.values(), "user_email"]
        with self._store.read() as db:
            cells = self._rollups.cells(wanted.start, wanted.end, wanted.dimensions, columns)
            rows = db.execute(sa.select(*(cells.c[name] for name in columns)).distinct()).all()
        values = {key: sorted({getattr(row, name) for row in rows} - {None, ""}) for key, name in keys.items()}
        labels = {row.user_id: row.user_email for row in rows if row.user_email}
        return values | ({"user_labels": labels} if labels else {})

    def sessions(self, wanted: AuditFilter, limit: int, offset: int = 0) -> list[dict[str, Any]]:
        """The latest sessions that have matching rows."""
        latest = _sessions(wanted).order_by(sa.desc("last_call_at"), "session_id").limit(limit).offset(offset)
        with self._store.read() as db:
            return [dict(row) for row in db.execute(latest).mappings()]

    def count_sessions(self, wanted: AuditFilter) -> int:
        with self._store.read() as db:
            return db.scalar(sa.select(sa.func.count()).select_from(_sessions(wanted).subquery())) or 0


def _sessions(wanted: AuditFilter) -> sa.Select[*tuple[Any, ...]]:
    """A filter on warnings picks whole sessions, so that their other calls still count."""
    columns = audit_events.c
    summary = (
        sa.select(
            columns.session_id,
            sa.func.max(columns.user_email).label("user_email"),
            sa.func.min(columns.timestamp).label("first_call_at"),
            sa.func.max(columns.timestamp).label("last_call_at"),
            sa.func.count().label("calls"),
            sa.func.count().filter(~columns.success).label("errors"),
            sa.func.count().filter(_warned()).label("warned"),
        )
        .where(columns.session_id != "", *replace(wanted, warning=None).conditions)
        .group_by(columns.session_id)
    )
    return summary if wanted.warning is None else summary.having(sa.func.count().filter(_warned(wanted.warning)) > 0)
