"""The gaps report."""

from datetime import timedelta
from typing import Any

from fastapi import APIRouter

from tacit.clock import now
from tacit.search.gaps import Gaps
from tacit.server.routes.common import Admin, moment, number


def router(gaps: Gaps) -> APIRouter:
    routes = APIRouter(tags=["audit"])

    @routes.get("/gaps")
    def report(
        caller: Admin, start_time: str | None = None, end_time: str | None = None, limit: str | None = None
    ) -> dict[str, Any]:
        """What to document next, from the last 30 days unless a start is given."""
        start = moment(start_time) or now() - timedelta(days=30)
        return gaps.report(caller, start, moment(end_time), min(number(limit, 20, lowest=1), 100))

    return routes
