"""Refuses HTTP requests before anything reads them: a foreign Host or Origin, a proxy, an oversized body."""

import ipaddress
import logging
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tacit.access.caller import matches
from tacit.config import Settings
from tacit.server.problems import problem

log = logging.getLogger(__name__)

_PROBES = ("/healthz", "/readyz")
_FORWARDING_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


class HttpGuard:
    def __init__(self, app: ASGIApp, settings: Settings, bound_host: str) -> None:
        self._app = app
        self._auth_on = settings.auth.active
        self._max_bytes = settings.server.max_request_bytes
        named = [*settings.server.allowed_hosts, settings.server.public_url]
        self._hosts = [_hostname(name if "//" in name else f"//{name}") for name in named if name]
        # Rebinding a name gains nothing where every request needs a credential.
        needs_credential = self._auth_on and not settings.auth.allow_anonymous
        self._any_host = needs_credential and not self._hosts and not is_loopback(bound_host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _PROBES:
            await self._app(scope, receive, send)
        elif refusal := self._refusal(Headers(scope=scope)):
            await refusal(scope, receive, send)
        else:
            try:
                await self._app(scope, self._size_limited(receive), send)
            except HTTPException as error:
                await problem(error.status_code, error.detail)(scope, receive, send)

    def _refusal(self, headers: Headers) -> Response | None:
        host = _hostname(f"//{headers.get('host', '')}")
        if not (self._any_host or is_loopback(host) or matches(self._hosts, host)):
            log.warning("Refused the Host %r. To serve it, set server.public_url or server.allowed_hosts.", host[:200])
            return problem(421, "This host name is not served. Add it to server.allowed_hosts.")
        if "origin" in headers:
            origin = _hostname(headers["origin"])
            if not (origin == host or is_loopback(origin) or matches(self._hosts, origin)):
                log.warning("Refused the Origin %r. To serve it, add it to server.allowed_hosts.", origin[:200])
                return problem(403, "Requests from this origin are not served. Add it to server.allowed_hosts.")
        if not self._auth_on and any(name in headers for name in _FORWARDING_HEADERS):
            return problem(
                403, "Without auth, Tacit serves no forwarded request. Configure auth.api_keys or auth.oidc."
            )
        length = headers.get("content-length", "")
        if length.isdecimal() and (len(length) > 18 or int(length) > self._max_bytes):
            return problem(413, self._too_large)
        return None

    @property
    def _too_large(self) -> str:
        return f"The body is larger than {self._max_bytes:,} bytes. Send less, or raise server.max_request_bytes."

    def _size_limited(self, receive: Receive) -> Receive:
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._max_bytes:
                raise HTTPException(413, self._too_large)
            return message

        return counting
