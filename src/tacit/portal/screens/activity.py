"""What agents did: charts, calls, sessions as timelines, and what to document next.

An administrator sees everyone's calls, and anyone else their own.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from fastapi import APIRouter, Response

from tacit.access.caller import Caller
from tacit.audit.event import AuditEvent
from tacit.audit.metrics import AuditMetrics
from tacit.audit.queries import AuditFilter, AuditQueries
from tacit.audit.rollups import SPANS, floor
from tacit.clock import now
from tacit.core import Core
from tacit.errors import NotFound
from tacit.portal.names import Named, Names
from tacit.portal.visit import Visit, Visiting
from tacit.search.gaps import Gaps

_CALLS_READ_FOR_WARNINGS = 20_000
_SESSIONS_SHOWN = 12
_SESSIONS_ON_A_PAGE = 25
_OPENING_CALLS = 5
_GAPS_PERIOD = timedelta(days=30)


class ActivityPeriod(NamedTuple):
    title: str
    resolution: str
    buckets: int

    @property
    def starts(self) -> list[datetime]:
        last = floor(now(), self.resolution)
        return [last - SPANS[self.resolution] * back for back in reversed(range(self.buckets))]


_PERIODS = {
    "hour": ActivityPeriod("Hour", "minute", 60),
    "day": ActivityPeriod("Day", "hour", 24),
    "week": ActivityPeriod("Week", "day", 7),
    "month": ActivityPeriod("Month", "day", 30),
}


def _scope(caller: Caller) -> AuditFilter:
    return AuditFilter(user_id=None if caller.is_admin else caller.user_id)


def _warning(visit: Visit) -> str | None:
    """`warning` in the address is a code, or `any`."""
    return {"": None, "any": ""}.get(visit.value("warning"), visit.value("warning"))


def router(core: Core, gaps: Gaps, names: Names) -> APIRouter:
    routes = APIRouter(prefix="/activity")
    queries, metrics = AuditQueries(core.store), AuditMetrics(core.store, core.settings.workflow)

    def period_of(visit: Visit, agents: AuditFilter) -> str:
        """The one asked for; else the hour if it holds the whole day's calls; else the shortest that has any."""
        if visit.value("period") in _PERIODS:
            return visit.value("period")
        calls = {name: queries.stats(replace(agents, start=each.starts[0]))["total"] for name, each in _PERIODS.items()}
        return next((name for name, count in calls.items() if count >= max(calls["day"], 1)), "day")

    def served(caller: Caller, events: Sequence[AuditEvent]) -> dict[str, Named]:
        evidence = [finding.evidence for event in events for finding in event.findings or () if finding.evidence]
        return names.of(caller, [*evidence, *(each for event in events for each in event.knowledge_served or ())])

    def opening(agents: AuditFilter, handle: str) -> str:
        """The session's first question or statement, which tells it from the others."""
        events = queries.events(replace(agents, session_id=handle), ascending=True, limit=_OPENING_CALLS)
        said = (event.purpose or (event.parameters or {}).get(name) for event in events for name in ("intent", "sql"))
        return str(next(filter(None, said), ""))

    @routes.get("")
    def overview(visit: Visiting) -> Response:
        agents = replace(_scope(visit.caller), source="mcp")
        chosen = period_of(visit, agents)
        period = _PERIODS[chosen]
        starts = period.starts
        wanted = replace(agents, start=starts[0])
        rows = {datetime.fromisoformat(row["bucket"]): row for row in metrics.timeseries(wanted, period.resolution)}
        findings = queries.findings(wanted, _CALLS_READ_FOR_WARNINGS)
        warnings = [(finding.subject, moment) for finding, _, moment in findings if finding.kind == "warning"]
        warned = Counter(floor(moment, period.resolution) for _, moment in warnings)
        series = {
            key: [round(rows[start][key]) if start in rows else 0 for start in starts]
            for key in ("count", "error_count", "avg_duration_ms")
        }
        pattern = "%b %d" if period.resolution == "day" else "%H:%M UTC"
        return visit.show(
            "activity.html",
            periods=_PERIODS,
            chosen=chosen,
            labels=[start.strftime(pattern) for start in starts],
            series=series | {"warnings": [warned[start] for start in starts]},
            totals=metrics.overview(wanted),
            latency=metrics.performance(wanted),
            tools=metrics.breakdown(wanted, "tool_name"),
            warnings=Counter(code for code, _ in warnings).most_common(),
            sessions=[(row, opening(agents, row["session_id"])) for row in queries.sessions(wanted, _SESSIONS_SHOWN)],
        )

    @routes.get("/calls")
    def calls(visit: Visiting) -> Response:
        paging = visit.paging()
        wanted = replace(
            _scope(visit.caller),
            search=visit.value("q").strip(),
            tool_name=visit.value("tool"),
            success=False if visit.value("failed") else None,
            warning=_warning(visit),
        )
        events = queries.events(wanted, limit=paging.per_page, offset=paging.offset)
        total = queries.stats(wanted)["total"]
        return visit.show("calls.html", events=events, total=total, paging=paging, names=served(visit.caller, events))

    @routes.get("/sessions")
    def sessions(visit: Visiting) -> Response:
        paging, agents = visit.paging(_SESSIONS_ON_A_PAGE), replace(_scope(visit.caller), source="mcp")
        wanted = replace(agents, warning=_warning(visit))
        rows = queries.sessions(wanted, paging.per_page, paging.offset)
        found = [(row, opening(agents, row["session_id"])) for row in rows]
        return visit.show("sessions.html", sessions=found, total=queries.count_sessions(wanted), paging=paging)

    @routes.get("/sessions/{handle}")
    def session(visit: Visiting, handle: str) -> Response:
        paging, wanted = visit.paging(100), replace(_scope(visit.caller), session_id=handle)
        events = queries.events(wanted, ascending=True, limit=paging.per_page, offset=paging.offset)
        stats = queries.stats(wanted)
        if not stats["total"]:
            raise NotFound("There is no such session.", hint="Its calls may have passed the audit log's retention.")
        context = {"events": events, "stats": stats, "total": stats["total"], "paging": paging}
        return visit.show("session.html", names=served(visit.caller, events), **context)

    @routes.get("/gaps")
    def gaps_report(visit: Visiting) -> Response:
        report = gaps.report(visit.caller, now() - _GAPS_PERIOD)
        evidence = (gap["evidence"] for gap in report["repeated_warnings"] if "evidence" in gap)
        return visit.show("gaps.html", report=report, names=names.of(visit.caller, evidence))

    return routes
