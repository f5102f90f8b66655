"""Sums over any range of the audit log, at a cost that does not grow with the number of rows.

Whole days and whole hours are read from `audit_rollups`, and only the ragged ends from the rows themselves.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from tacit.clock import now
from tacit.store.engine import Store
from tacit.store.schema import UtcDateTime
from tacit.store.tables.audit import audit_events, audit_rollups

DIMENSIONS = (
    "user_id",
    "user_email",
    "persona",
    "tool_name",
    "toolkit_kind",
    "connection",
    "source",
    "event_kind",
    "success",
)
SPANS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_ROLLED_UNTIL = "audit.rolled_until"
# A row carries the time its call began, so an hour is summed only when no call from it can still be running.
_SETTLING = timedelta(minutes=15)


def floor(moment: datetime, span: str) -> datetime:
    return moment - (moment - EPOCH) % SPANS[span]


def _ceiling(moment: datetime, span: str) -> datetime:
    return moment + (EPOCH - moment) % SPANS[span]


def total(column: sa.ColumnElement[Any]) -> sa.ColumnElement[int]:
    return sa.cast(sa.func.coalesce(sa.func.sum(column), 0), sa.BigInteger)


@dataclass(frozen=True)
class Rollups:
    _store: Store

    def cells(
        self,
        start: datetime | None,
        end: datetime | None,
        equal: Mapping[str, Any],
        columns: Sequence[str] = (),
        coarsest: str = "day",
    ) -> sa.Subquery:
        """Rows of `calls`, `enriched`, `duration_ms` and `columns` that together cover start <= time < end once."""
        spans = list(SPANS)[list(SPANS).index(coarsest) : -1]
        pieces = _cover(start or EPOCH, end or now() + SPANS["day"], spans, self._rolled_until())
        return sa.union_all(*(_piece(span, since, until, equal, columns) for span, since, until in pieces)).subquery()

    def advance(self) -> bool:
        """Sums the next settled hour that has rows. Returns False when there is none."""
        settled = floor(now() - _SETTLING, "hour")
        with self._store.write() as db:
            self._store.lock(_ROLLED_UNTIL)
            done = self._rolled_until()
            first = db.scalar(sa.select(sa.func.min(audit_events.c.timestamp)).where(audit_events.c.timestamp >= done))
            if first is None or first >= settled:
                return False
            hour = floor(first, "hour")
            self._sum(db, "hour", hour)
            # Passing midnight completes the day on which the last sum was made.
            for day in {floor(done, "day"), floor(hour, "day")}:
                if day + SPANS["day"] <= hour + SPANS["hour"]:
                    self._sum(db, "day", day)
            self._store.set_value(_ROLLED_UNTIL, (hour + SPANS["hour"]).isoformat())
        return True

    def _sum(self, db: sa.Connection, span: str, start: datetime) -> None:
        parts = _piece("hour" if span == "day" else None, start, start + SPANS[span], {}, DIMENSIONS).subquery()
        groups = [parts.c[name] for name in DIMENSIONS]
        measures = ("calls", "enriched", "duration_ms")
        sums = sa.select(
            sa.literal(span), sa.literal(start, UtcDateTime), *groups, *(total(parts.c[name]) for name in measures)
        ).group_by(*groups)
        db.execute(audit_rollups.insert().from_select(["span", "timestamp", *DIMENSIONS, *measures], sums))

    def _rolled_until(self) -> datetime:
        stored = self._store.value(_ROLLED_UNTIL)
        return datetime.fromisoformat(stored) if stored else EPOCH


def _cover(
    start: datetime, end: datetime, spans: Sequence[str], rolled_until: datetime
) -> Iterator[tuple[str | None, datetime, datetime]]:
    if not spans:
        yield None, start, end
        return
    first, last = _ceiling(start, spans[0]), floor(min(end, rolled_until), spans[0])
    if first >= last:
        yield from _cover(start, end, spans[1:], rolled_until)
        return
    yield from _cover(start, first, spans[1:], rolled_until)
    yield spans[0], first, last
    yield from _cover(last, end, spans[1:], rolled_until)


def _piece(
    span: str | None, start: datetime, end: datetime, equal: Mapping[str, Any], columns: Sequence[str]
) -> sa.Select[Any]:
    table = audit_events if span is None else audit_rollups
    if span is None:
        enriched = sa.cast(table.c.enrichment_applied, sa.Integer).label("enriched")
        piece = sa.select(sa.literal_column("1", sa.Integer).label("calls"), enriched)
    else:
        piece = sa.select(table.c.calls, table.c.enriched).where(table.c.span == span)
    return piece.add_columns(table.c.duration_ms, *(table.c[name] for name in columns)).where(
        table.c.timestamp >= start, table.c.timestamp < end, *(table.c[name] == value for name, value in equal.items())
    )
