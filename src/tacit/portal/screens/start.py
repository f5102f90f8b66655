"""Where the portal opens: on the first steps in a new home, and otherwise on the person's first section."""

import shlex

from fastapi import APIRouter, Response

from tacit.access.caller import Caller
from tacit.audit.queries import AuditFilter, AuditQueries
from tacit.config import Settings
from tacit.errors import Unauthorized
from tacit.portal.services import PortalServices
from tacit.portal.visit import Visiting
from tacit.server.problems import public_url


def router(services: PortalServices) -> APIRouter:
    routes, audit = APIRouter(), AuditQueries(services.core.store)

    def has_pages(caller: Caller) -> bool:
        return services.pages.pages.browse(caller, limit=0)[1] > 0

    def has_facts(caller: Caller) -> bool:
        return any(services.review.insights.by_status(caller).values())

    @routes.get("")
    @routes.get("/")
    def home(visit: Visiting) -> Response:
        caller = visit.caller
        is_new = caller.is_admin and not has_facts(caller) and not has_pages(caller)
        return visit.go("/start" if is_new else f"/{visit.areas[0].name}")

    @routes.get("/start")
    def first_steps(visit: Visiting) -> Response:
        caller, settings = visit.caller, visit.settings
        if not caller.is_admin:
            raise Unauthorized("Setting Tacit up is for administrators.")
        return visit.show(
            "start.html",
            url=public_url(settings, visit.request),
            flags=_flags(settings),
            tables=services.catalog.browse(caller, limit=0).total,
            called=audit.stats(AuditFilter(source="mcp"))["total"] > 0,
            has_pages=has_pages(caller),
            has_queries=bool(services.history.reads(caller)),
            has_facts=has_facts(caller),
        )

    return routes


def _flags(settings: Settings) -> str:
    """Those that point a command at this server's store."""
    if settings.auth.active or settings.database.dsn:
        return "--config FILE"
    return shlex.join(["--home", str(settings.home), *(["--data", str(settings.data)] if settings.data else [])])
