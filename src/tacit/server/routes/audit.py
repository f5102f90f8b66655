"""The audit log and its metrics."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends
from fastapi.responses import StreamingResponse

from tacit.audit.export import csv_lines, json_lines
from tacit.audit.log import AuditLog
from tacit.audit.metrics import AuditMetrics
from tacit.audit.queries import AuditFilter, AuditQueries
from tacit.clock import now
from tacit.errors import NotFound
from tacit.server.routes.common import Admin, Paging, flag, moment, number


async def _filter(
    user_id: str | None = None,
    tool_name: str | None = None,
    toolkit_kind: str | None = None,
    source: str | None = None,
    event_kind: str | None = None,
    success: str | None = None,
    session_id: str | None = None,
    search: str | None = None,
    start_time: str | None = None,
    end_time: str | None = None,
) -> AuditFilter:
    start, end = moment(start_time), moment(end_time)
    return AuditFilter(
        user_id, tool_name, toolkit_kind, source, event_kind, flag(success), session_id, search, start, end
    )


async def _window(
    start_time: str | None = None, end_time: str | None = None, event_kind: str | None = None
) -> AuditFilter:
    """The last 24 hours, unless a start is given."""
    end = moment(end_time)
    return AuditFilter(event_kind=event_kind, start=moment(start_time) or (end or now()) - timedelta(days=1), end=end)


Filter = Annotated[AuditFilter, Depends(_filter)]
Window = Annotated[AuditFilter, Depends(_window)]


def router(log: AuditLog, queries: AuditQueries, metrics: AuditMetrics) -> APIRouter:
    routes = APIRouter(prefix="/audit", tags=["audit"])

    @routes.get("/events")
    def list_events(
        wanted: Filter,
        sort_by: str = "timestamp",
        sort_order: str = "desc",
        page: str | None = None,
        per_page: str | None = None,
    ) -> dict[str, Any]:
        paging = Paging.read(page, per_page, default=50, most=1000)
        ascending = sort_order.lower() == "asc"
        events = queries.events(
            wanted, sort_by=sort_by, ascending=ascending, limit=paging.per_page, offset=paging.offset
        )
        return paging.reply([event.to_json() for event in events], queries.stats(wanted)["total"])

    @routes.get("/events/filters")
    def filter_values(wanted: Filter) -> dict[str, Any]:
        return queries.filter_values(wanted)

    @routes.get("/export", response_class=StreamingResponse)
    def export(caller: Admin, wanted: Filter, format: Literal["jsonl", "csv"] = "jsonl") -> StreamingResponse:
        batches = queries.stream(replace(wanted, end=wanted.end or now()))
        log.record_action(caller, "audit.export", {"format": format, **wanted.dimensions})
        return StreamingResponse(
            csv_lines(batches) if format == "csv" else json_lines(batches),
            media_type="text/csv" if format == "csv" else "application/x-ndjson",
            headers={"Content-Disposition": f'attachment; filename="audit.{format}"'},
        )

    @routes.get("/events/{event_id}")
    def get_event(caller: Admin, event_id: str) -> dict[str, Any]:
        if (event := log.get(caller, event_id)) is None:
            raise NotFound("There is no audit row with this id.")
        return event.to_json()

    @routes.get("/stats")
    def stats(wanted: Filter) -> dict[str, int]:
        return queries.stats(wanted)

    @routes.get("/metrics/timeseries")
    def timeseries(window: Window, resolution: str = "hour") -> list[dict[str, Any]]:
        return metrics.timeseries(window, resolution)

    @routes.get("/metrics/breakdown")
    def breakdown(window: Window, group_by: str, limit: str | None = None) -> list[dict[str, Any]]:
        return metrics.breakdown(window, group_by, number(limit, 10, lowest=1))

    @routes.get("/metrics/overview")
    def overview(window: Window) -> dict[str, Any]:
        return metrics.overview(window)

    @routes.get("/metrics/performance")
    def performance(window: Window) -> dict[str, Any]:
        return metrics.performance(window)

    @routes.get("/metrics/enrichment")
    def enrichment(window: Window) -> dict[str, Any]:
        return metrics.enrichment(window)

    @routes.get("/metrics/discovery")
    def discovery(window: Window) -> dict[str, Any]:
        return metrics.discovery(window)

    return routes
