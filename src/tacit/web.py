"""Puts an app on HTTP: MCP, the admin and page APIs, the portal and the probes, on one port."""

import contextlib
import threading
from collections.abc import AsyncIterator
from functools import cached_property

import anyio
from fastapi import Depends, FastAPI
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from tacit import __version__
from tacit.app import App
from tacit.audit.metrics import AuditMetrics
from tacit.audit.queries import AuditQueries
from tacit.portal.portal import Portal
from tacit.portal.services import PortalServices
from tacit.server.authentication import Authenticator
from tacit.server.http_guard import HttpGuard
from tacit.server.mcp_http import McpOverHttp
from tacit.server.mcp_server import McpEdge
from tacit.server.problems import render_errors_as_problems
from tacit.server.prometheus import Prometheus
from tacit.server.routes import access, api_catalogs, audit, connections, gaps, insights, links, operations, pages
from tacit.server.routes.common import admin


class Web:
    """`asgi` is what a server runs. Setting `draining` makes `/readyz` fail."""

    def __init__(self, app: App, bound_host: str) -> None:
        core, settings = app.core, app.core.settings
        self._app = app
        self._authenticator = authenticator = Authenticator(core.identities, core.personas, core.audit)
        self._prometheus = Prometheus(core.jobs)
        app.pipeline.observers.append(self._prometheus.observe)
        edge = McpEdge(settings, app.toolbox, lambda: app.pipeline)
        self.draining = threading.Event()

        @contextlib.asynccontextmanager
        async def lifespan(_app: object) -> AsyncIterator[None]:
            async with mcp.sessions.run():
                yield
            await anyio.to_thread.run_sync(edge.close)

        async def other_than_mcp(scope: Scope, receive: Receive, send: Send) -> None:
            await (Router(lifespan=lifespan) if scope["type"] == "lifespan" else self.api)(scope, receive, send)

        self.portal = Portal(
            PortalServices(
                core=core,
                authenticator=authenticator,
                connections=app.query.connections,
                catalog=app.catalog.catalog,
                definitions=app.definitions,
                history=app.history.history,
                index=app.index,
                memory=app.memory,
                pages=app.pages,
                review=app.review,
                linked=app.retrieval.linked,
                gaps=app.gaps,
                pipeline=app.pipeline,
            )
        )
        mcp = McpOverHttp(settings, edge.server, core.identities, authenticator, otherwise=other_than_mcp)
        self.asgi = HttpGuard(mcp, settings, bound_host)

    @cached_property
    def api(self) -> FastAPI:
        """Built on the first request that is not MCP, since its routes take longer to build than the services."""
        app, core, settings = self._app, self._app.core, self._app.core.settings
        # The stock documentation pages load scripts from outside hosts, so only the description is served.
        api = FastAPI(title="Tacit", version=__version__, docs_url=None, redoc_url=None)
        api.state.authenticator = self._authenticator
        render_errors_as_problems(api, settings)
        api.include_router(operations.router(core, self._prometheus, app.ready, self.draining))
        api.include_router(pages.router(app.pages, app.review), prefix="/api/v1/portal")
        api.include_router(links.router(app.catalog.catalog, app.retrieval.linked), prefix="/api/v1/portal")
        if settings.admin.enabled:
            for router in (
                audit.router(core.audit, AuditQueries(core.store), AuditMetrics(core.store, settings.workflow)),
                access.router(core.store, core.audit, core.personas, core.identities.keys),
                gaps.router(app.gaps),
                connections.router(app.query),
                api_catalogs.router(app.query),
                insights.router(app.review),
            ):
                api.include_router(router, prefix=settings.admin.path_prefix, dependencies=[Depends(admin)])
        if settings.portal.enabled:
            # A mount would answer /portal with a redirect that ignores a proxy's scheme.
            api.router.routes += [Route(path, self.portal) for path in ("/portal", "/portal/{rest:path}")]
        return api
