"""MCP over stateless Streamable HTTP, at `/mcp` and `/`."""

from typing import Any

import anyio
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tacit.access.caller import LOCAL_IDENTITY, Identity
from tacit.access.identities import Identities
from tacit.config import Settings
from tacit.errors import TacitError
from tacit.server.authentication import Authenticator, credential_of
from tacit.server.problems import problem_of

_PATHS = ("/mcp", "/mcp/", "/")


class McpOverHttp:
    """Sits in front of the HTTP API, so that a tool call pays for none of its routing."""

    def __init__(
        self,
        settings: Settings,
        server: Server[Any],
        identities: Identities,
        authenticator: Authenticator,
        otherwise: ASGIApp,
    ) -> None:
        self._settings = settings
        self._identities = identities
        self._authenticator = authenticator
        self._otherwise = otherwise
        self.sessions = StreamableHTTPSessionManager(
            server, stateless=True, max_request_body_size=settings.server.max_request_bytes
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] not in _PATHS:
            await self._otherwise(scope, receive, send)
            return
        request = Request(scope)
        if (
            request.method == "GET"
            and "text/html" in request.headers.get("accept", "")
            and self._settings.portal.enabled
        ):
            await RedirectResponse("/portal")(scope, receive, send)
            return
        try:
            scope["identity"] = await self._identify(request)
        except TacitError as error:
            await problem_of(error, self._settings, request)(scope, receive, send)
            return
        await self.sessions.handle_request(scope, receive, send)

    async def _identify(self, request: Request) -> Identity:
        if not self._settings.auth.active:
            return LOCAL_IDENTITY
        credential = credential_of(request.headers)
        client = request.client.host if request.client else ""
        return self._identities.known_at_once(credential) or await anyio.to_thread.run_sync(
            self._authenticator.identity, credential, request.url.path, client
        )
