"""One request of a signed-in person: who they are, what they sent, and the ways to answer."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from tacit.access.caller import Caller, Identity
from tacit.config import Settings
from tacit.core import Core
from tacit.errors import TacitError, Unauthorized
from tacit.portal.areas import Area, areas_of, teaches
from tacit.portal.cookies import NOTICE, ROOT, SESSION
from tacit.portal.rendering import address, render
from tacit.portal.sessions import PortalSessions, derived
from tacit.review.insights import Insights
from tacit.server.authentication import Authenticator, credential_of
from tacit.server.routes.common import Paging

SOURCE = "portal"
"""Names the way in, in audit rows."""


@dataclass
class Visit:
    request: Request
    form: FormData
    identity: Identity
    caller: Caller
    csrf: str
    settings: Settings
    insights: Insights
    area: str = ""

    def value(self, name: str) -> str:
        return next(iter(self.values(name)), "")

    def values(self, name: str) -> list[str]:
        """From the form, or else from the address."""
        given = self.form.getlist(name) or self.request.query_params.getlist(name)
        return [value.replace("\r\n", "\n").replace("\0", "") for value in given if isinstance(value, str)]

    def paging(self, size: int = 50) -> Paging:
        return Paging.read(self.value("page"), None, default=size, most=size)

    def here(self, **changes: object) -> str:
        """This address with some parameters changed."""
        return address(self.request.url.path.removeprefix(ROOT), **{**self.request.query_params, **changes})

    @property
    def areas(self) -> list[Area]:
        return areas_of(self.caller)

    @property
    def may_teach(self) -> bool:
        return self.settings.memory.enabled and teaches(self.caller)

    @property
    def awaiting_review(self) -> int:
        return self.insights.browse(self.caller, limit=0)[1]

    def show(self, template: str, error: TacitError | None = None, /, **context: Any) -> Response:
        """With an `error`, the screen is drawn again around it, so that nothing typed is lost.

        With `paging` and `total`, a page past the end leads to the last one.
        """
        paging, total = context.get("paging"), context.get("total", 0)
        if paging and not error and paging.page > (last := max(1, -(-total // paging.per_page))):
            return RedirectResponse(self.here(page=last), 303)
        notice = NOTICE.read(self.request)
        context |= {"visit": self, "error": error, "notice": notice, "posted": self.request.method == "POST"}
        response = render(template, error.http_status if error else 200, **context)
        if notice:
            NOTICE.clear(self.request, response)
        return response

    def go(self, path: str, notice: str = "", /, **query: object) -> Response:
        response = RedirectResponse(address(path, **query), 303)
        if notice:
            NOTICE.write(self.settings, self.request, response, notice, timedelta(minutes=1))
        return response


class Door:
    def __init__(self, core: Core, sessions: PortalSessions, authenticator: Authenticator, insights: Insights) -> None:
        self.settings = core.settings
        self._personas = core.personas
        self._sessions = sessions
        self._authenticator = authenticator
        self._insights = insights

    def admit(self, request: Request, form: FormData) -> Visit:
        secret = SESSION.read(request)
        if not secret and (secret := credential_of(request.headers) or ""):
            identity = self._authenticator.identity(secret, request.url.path, client_of(request))
        else:
            identity = self._sessions.identity(secret)
        caller, csrf = self._personas.caller(identity), derived(secret, "csrf")
        sent = str(form.get("csrf")).encode(errors="replace")
        if request.method == "POST" and not secrets.compare_digest(sent, csrf.encode()):
            raise Unauthorized("The form is not from this sign-in. Nothing was changed.", hint="Reload it and retry.")
        return Visit(request, form, identity, caller, csrf, self.settings, self._insights)


def client_of(request: Request) -> str:
    return request.client.host if request.client else ""


def is_from_elsewhere(request: Request) -> bool:
    """Browsers say whether another site made the request. Another port of this host is one too."""
    return request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")


async def _posted(request: Request) -> FormData:
    if request.method != "POST":
        return FormData()
    if is_from_elsewhere(request):
        raise Unauthorized("The form was sent from another site. Nothing was changed.")
    return await request.form(max_files=0, max_part_size=request.app.state.door.settings.server.max_request_bytes)


Posted = Annotated[FormData, Depends(_posted)]


def _visit(request: Request, form: Posted) -> Visit:
    door: Door = request.app.state.door
    request.state.visit = visit = door.admit(request, form)
    return visit


Visiting = Annotated[Visit, Depends(_visit)]


def require_area(name: str) -> Callable[..., None]:
    def admit(visit: Visiting) -> None:
        if name not in (area.name for area in visit.areas):
            raise Unauthorized(
                f"This part of the portal is not open to the persona {visit.caller.persona!r}.",
                hint="Ask an administrator.",
            )
        visit.area = name

    return admit
