"""The portal's cookies: hidden from scripts, and sent to the portal alone."""

from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import quote, unquote

from fastapi import Request, Response

from tacit.config import Settings
from tacit.server.problems import public_url

ROOT = "/portal"
_MOST_BYTES = 3000


@dataclass(frozen=True)
class Cookie:
    purpose: str

    def read(self, request: Request) -> str:
        return unquote(request.cookies.get(self._name(request), ""))

    def write(self, settings: Settings, request: Request, response: Response, text: str, lifetime: timedelta) -> None:
        response.set_cookie(
            self._name(request),
            quote(text, safe="", errors="replace")[:_MOST_BYTES],
            max_age=int(lifetime.total_seconds()),
            path=ROOT,
            secure=public_url(settings, request).startswith("https:"),
            httponly=True,
            samesite="lax",
        )

    def clear(self, request: Request, response: Response) -> None:
        response.delete_cookie(self._name(request), path=ROOT)

    def _name(self, request: Request) -> str:
        # Browsers share cookies among a host's ports, and a laptop may run several servers.
        return f"tacit_{self.purpose}_{request.url.port or ''}".rstrip("_")


SESSION = Cookie("session")
NOTICE = Cookie("notice")
OFFERED = Cookie("offered")
"""A sign-in that a link from another site began, until the person confirms it."""
OIDC_FLOW = Cookie("flow")
