"""Figures about the calls that match a filter."""

import math
from collections import Counter, defaultdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from tacit.access.caller import matches
from tacit.audit.queries import AuditFilter
from tacit.audit.rollups import SPANS, Rollups, floor, total
from tacit.clock import rfc3339
from tacit.config.server import WorkflowSection
from tacit.errors import InvalidArguments
from tacit.store.engine import Store
from tacit.store.tables.audit import audit_events

_GROUPS = ("tool_name", "user_id", "persona", "toolkit_kind", "connection")
_ROWS = audit_events.c


def _ratio(part: float, whole: float) -> float:
    return round(part / whole, 4) if whole else 0.0


def _outcomes(cells: sa.Subquery) -> tuple[sa.Label[int], ...]:
    return (
        total(cells.c.calls).label("calls"),
        total(sa.case((cells.c.success, cells.c.calls))).label("successes"),
        total(cells.c.duration_ms).label("duration_ms"),
    )


class AuditMetrics:
    def __init__(self, store: Store, workflow: WorkflowSection) -> None:
        self._store = store
        self._workflow = workflow
        self._rollups = Rollups(store)

    def overview(self, wanted: AuditFilter) -> dict[str, Any]:
        with self._store.read() as db:
            cells = self._cells(wanted, "user_id", "tool_name")
            row = db.execute(
                sa.select(
                    *_outcomes(cells),
                    total(cells.c.enriched).label("enriched"),
                    sa.func.count(sa.func.nullif(cells.c.user_id, "").distinct()).label("users"),
                    sa.func.count(cells.c.tool_name.distinct()).label("tools"),
                )
            ).one()
        return {
            "total_calls": row.calls,
            "success_rate": _ratio(row.successes, row.calls),
            "avg_duration_ms": _ratio(row.duration_ms, row.calls),
            "unique_users": row.users,
            "unique_tools": row.tools,
            "enrichment_rate": _ratio(row.enriched, row.calls),
            "error_count": row.calls - row.successes,
        }

    def timeseries(self, wanted: AuditFilter, resolution: str = "hour") -> list[dict[str, Any]]:
        if resolution not in SPANS:
            raise InvalidArguments(f"resolution must be one of {', '.join(SPANS)}.")
        buckets: dict[datetime, Counter[str]] = defaultdict(Counter)
        with self._store.read() as db:
            cells = self._cells(wanted, "timestamp", coarsest=resolution)
            minute = self._store.minute_of(cells.c.timestamp).label("minute")
            for row in db.execute(sa.select(minute, *_outcomes(cells)).group_by(minute)):
                buckets[floor(row.minute, resolution)].update(calls=row.calls, good=row.successes, ms=row.duration_ms)
        return [
            {
                "bucket": rfc3339(bucket),
                "count": sums["calls"],
                "success_count": sums["good"],
                "error_count": sums["calls"] - sums["good"],
                "avg_duration_ms": _ratio(sums["ms"], sums["calls"]),
            }
            for bucket, sums in sorted(buckets.items())
        ]

    def breakdown(self, wanted: AuditFilter, group_by: str, limit: int = 10) -> list[dict[str, Any]]:
        if group_by not in _GROUPS:
            raise InvalidArguments(f"group_by must be one of {', '.join(_GROUPS)}.")
        with self._store.read() as db:
            cells = self._cells(wanted, group_by)
            rows = db.execute(sa.select(cells.c[group_by], *_outcomes(cells)).group_by(cells.c[group_by])).all()
        return [
            {
                "dimension": row[0] or "",
                "count": row.calls,
                "success_rate": _ratio(row.successes, row.calls),
                "avg_duration_ms": _ratio(row.duration_ms, row.calls),
            }
            for row in sorted(rows, key=lambda row: (-row.calls, row[0] or ""))[:limit]
        ]

    def performance(self, wanted: AuditFilter) -> dict[str, Any]:
        by_duration = (
            sa.select(_ROWS.duration_ms, sa.func.count(), total(_ROWS.response_chars), total(_ROWS.request_chars))
            .where(*wanted.conditions)
            .group_by(_ROWS.duration_ms)
            .order_by(_ROWS.duration_ms)
        )
        with self._store.read() as db:
            rows = db.execute(by_duration).all()
        calls = sum(row[1] for row in rows)

        def percentile(share: float) -> int:
            remaining = math.ceil(share * calls)
            return next((int(row[0]) for row in rows if (remaining := remaining - row[1]) <= 0), 0)

        return {
            "p50_ms": percentile(0.5),
            "p95_ms": percentile(0.95),
            "p99_ms": percentile(0.99),
            "avg_ms": _ratio(sum(row[0] * row[1] for row in rows), calls),
            "max_ms": percentile(1),
            "avg_response_chars": _ratio(sum(row[2] for row in rows), calls),
            "avg_request_chars": _ratio(sum(row[3] for row in rows), calls),
        }

    def enrichment(self, wanted: AuditFilter) -> dict[str, Any]:
        modes = ("full", "summary", "reference", "none")
        sums = sa.select(
            sa.func.count().label("total_calls"),
            sa.func.count().filter(_ROWS.enrichment_applied).label("enriched_calls"),
            *(sa.func.count().filter(_ROWS.enrichment_mode == mode).label(f"{mode}_count") for mode in modes),
            total(_ROWS.enrichment_tokens_full).label("total_tokens_full"),
            total(_ROWS.enrichment_tokens_dedup).label("total_tokens_dedup"),
            total(
                sa.case((_ROWS.enrichment_mode != "full", _ROWS.enrichment_tokens_full - _ROWS.enrichment_tokens_dedup))
            ).label("tokens_saved"),
            sa.func.count(sa.func.nullif(_ROWS.session_id, "").distinct()).label("unique_sessions"),
        ).where(*wanted.conditions)
        with self._store.read() as db:
            found = dict(db.execute(sums).mappings().one())
        return found | {
            "enrichment_rate": _ratio(found["enriched_calls"], found["total_calls"]),
            "avg_tokens_full": _ratio(found["total_tokens_full"], found["enriched_calls"]),
            "avg_tokens_dedup": _ratio(found["total_tokens_dedup"], found["enriched_calls"]),
        }

    def discovery(self, wanted: AuditFilter) -> dict[str, Any]:
        first_uses = (
            sa.select(_ROWS.session_id, _ROWS.tool_name, sa.func.min(_ROWS.timestamp).label("first"))
            .where(_ROWS.session_id != "", *wanted.conditions)
            .group_by(_ROWS.session_id, _ROWS.tool_name)
        )
        with self._store.read() as db:
            uses = sorted(db.execute(first_uses), key=lambda row: row.first, reverse=True)
        searched = {row.session_id: row.first for row in uses if matches(self._workflow.discovery_tools, row.tool_name)}
        queried = {row.session_id: row.first for row in uses if matches(self._workflow.query_tools, row.tool_name)}
        sessions = len({row.session_id for row in uses})
        tools = self.breakdown(wanted, "tool_name", limit=1000)
        return {
            "total_sessions": sessions,
            "discovery_sessions": len(searched),
            "query_sessions": len(queried),
            "discovery_before_query": sum(searched[key] < first for key, first in queried.items() if key in searched),
            "discovery_rate": _ratio(len(searched), sessions),
            "query_without_discovery": len(queried.keys() - searched.keys()),
            "top_discovery_tools": [t for t in tools if matches(self._workflow.discovery_tools, t["dimension"])][:10],
        }

    def _cells(self, wanted: AuditFilter, *columns: str, coarsest: str = "day") -> sa.Subquery:
        return self._rollups.cells(wanted.start, wanted.end, wanted.dimensions, ["success", *columns], coarsest)
