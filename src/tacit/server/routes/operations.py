"""Probes, Prometheus metrics, and the metadata by which MCP clients find the login."""

import threading
from typing import Any

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response

from tacit.core import Core
from tacit.errors import NotFound, Unavailable
from tacit.server.problems import RESOURCE_METADATA_PATH, public_url
from tacit.server.prometheus import Prometheus
from tacit.server.routes.common import Admin


def router(core: Core, prometheus: Prometheus, ready: threading.Event, draining: threading.Event) -> APIRouter:
    settings, store = core.settings, core.store
    routes = APIRouter(tags=["operations"])

    @routes.get("/healthz")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @routes.get("/readyz")
    def ready_for_calls() -> dict[str, str]:
        if draining.is_set():
            raise Unavailable("The server is shutting down.")
        if not ready.is_set():
            raise Unavailable("The data folder is being indexed.")
        with store.read() as db:
            db.execute(sa.select(1))
        return {"status": "ready"}

    @routes.get("/metrics", response_class=Response)
    def metrics(_caller: Admin) -> Response:
        return Response(prometheus.exposition(), media_type=prometheus.media_type)

    @routes.get(RESOURCE_METADATA_PATH)
    @routes.get(f"{RESOURCE_METADATA_PATH}/mcp")
    def protected_resource(request: Request) -> dict[str, Any]:
        oidc = settings.auth.oidc
        if not oidc.enabled:
            raise NotFound("This server has no OIDC login.")
        return {
            "resource": public_url(settings, request) + request.url.path.removeprefix(RESOURCE_METADATA_PATH),
            "resource_name": settings.server.name,
            "authorization_servers": [core.identities.oidc.published_issuer()],
            "scopes_supported": oidc.scopes,
            "bearer_methods_supported": ["header"],
        }

    return routes
