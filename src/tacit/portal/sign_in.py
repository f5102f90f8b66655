"""Signing in, with a printed link, a key or the OIDC provider, and signing out."""

import re
import secrets
from contextlib import suppress
from datetime import timedelta
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from tacit.access.caller import Identity
from tacit.config import Settings
from tacit.core import Core
from tacit.errors import Refusal, Unauthenticated
from tacit.portal.cookies import OFFERED, OIDC_FLOW, ROOT, SESSION
from tacit.portal.rendering import address, render
from tacit.portal.sessions import PortalSessions, derived
from tacit.portal.visit import SOURCE, Posted, Visiting, client_of, is_from_elsewhere
from tacit.server.authentication import Authenticator
from tacit.server.problems import public_url

_FLOW_LIFETIME = timedelta(minutes=10)
_OFFER_LIFETIME = timedelta(minutes=5)
_INSIDE = re.compile(rf"{ROOT}/(?!sign-|\.)[^\s\\]{{1,1000}}")


def form(settings: Settings, then: str, problem: str = "", status: int = 200, offered: str = "") -> Response:
    auth = settings.auth
    oidc = auth.oidc.enabled and bool(auth.oidc.client_id)
    context = {"auth": auth, "oidc": oidc, "then": _inside(then), "problem": problem, "offered": offered}
    return render("sign_in.html", status, posted=True, **context)


def way_back(request: Request) -> str:
    """The screen that was asked for, or the one that a form was sent from."""
    url = request.url.components if request.method == "GET" else urlsplit(request.headers.get("referer", ""))
    return f"{url.path}?{url.query}".rstrip("?")


def _inside(path: str) -> str:
    return path if _INSIDE.fullmatch(path) else ROOT


def router(core: Core, sessions: PortalSessions, authenticator: Authenticator) -> APIRouter:
    routes, settings = APIRouter(), core.settings

    def enter(request: Request, identity: Identity, session: str, then: str) -> Response:
        core.audit.record_action(core.personas.caller(identity), "portal.sign_in", source=SOURCE)
        response = RedirectResponse(_inside(then), 303)
        SESSION.write(settings, request, response, session, settings.portal.session_ttl)
        OFFERED.clear(request, response)
        return response

    def offer(request: Request, session: str, then: str) -> Response:
        """A link on another site must not sign someone in unasked. The redirect keeps its key out of the history."""
        response = RedirectResponse(address("/sign-in", then=then), 303)
        OFFERED.write(settings, request, response, session, _OFFER_LIFETIME)
        return response

    def refuse(request: Request, error: Refusal, then: str) -> Response:
        authenticator.record_failure(error, request.url.path, client_of(request))
        return form(settings, then, error.message, error.http_status)

    def with_key(request: Request, key: str, then: str) -> Response:
        try:
            if not key:
                raise Unauthenticated("Enter your key.")
            identity, session = core.identities.authenticate(key), sessions.begin(key)
            if is_from_elsewhere(request):
                return offer(request, session, then)
            return enter(request, identity, session, then)
        except Refusal as error:
            return refuse(request, error, then)

    def callback_url(request: Request) -> str:
        if not settings.auth.oidc.enabled:
            raise Unauthenticated("No identity provider is configured.")
        return f"{public_url(settings, request)}{ROOT}/sign-in/callback"

    @routes.get("/sign-in")
    def by_link(request: Request, token: str = "", then: str = "") -> Response:
        if token:
            return with_key(request, token, then)
        with suppress(Refusal):
            return form(settings, then, offered=sessions.identity(OFFERED.read(request)).email)
        return form(settings, then)

    @routes.post("/sign-in")
    def by_form(request: Request, posted: Posted) -> Response:
        then, session = str(posted.get("then", "")), OFFERED.read(request)
        if "offered" not in posted:
            return with_key(request, str(posted.get("key", "")).strip(), then)
        try:
            return enter(request, sessions.identity(session), session, then)
        except Refusal as error:
            return form(settings, then, "The link has lapsed. Open it again.", error.http_status)

    @routes.get("/sign-in/provider")
    def to_provider(request: Request, then: str = "") -> Response:
        secret, callback = secrets.token_urlsafe(32), callback_url(request)
        state, nonce, verifier = _flow(secret)
        response = RedirectResponse(core.identities.oidc.authorization_url(callback, state, nonce, verifier), 303)
        OIDC_FLOW.write(settings, request, response, f"{secret} {_inside(then)}", _FLOW_LIFETIME)
        return response

    @routes.get("/sign-in/callback")
    def from_provider(request: Request, code: str = "", state: str = "") -> Response:
        secret, _, then = OIDC_FLOW.read(request).partition(" ")
        expected, nonce, verifier = _flow(secret)
        try:
            if not secret or not secrets.compare_digest(state.encode(errors="replace"), expected.encode()):
                raise Unauthenticated("The sign-in did not start in this browser, or took too long. Try again.")
            if not code:
                reason = request.query_params.get("error_description") or request.query_params.get("error", "no code")
                raise Unauthenticated(f"The identity provider refused the sign-in: {reason[:200]}")
            callback = callback_url(request)
            identity = core.identities.remember(core.identities.oidc.sign_in(code, callback, nonce, verifier))
            response = enter(request, identity, sessions.begin(identity), then)
        except Refusal as error:
            response = refuse(request, error, then)
        OIDC_FLOW.clear(request, response)
        return response

    @routes.post("/sign-out")
    def sign_out(visit: Visiting) -> Response:
        sessions.end(SESSION.read(visit.request))
        response = visit.go("/sign-in")
        SESSION.clear(visit.request, response)
        return response

    return routes


def _flow(secret: str) -> tuple[str, str, str]:
    """The state, nonce and PKCE verifier of one browser's sign-in."""
    return derived(secret, "state"), derived(secret, "nonce"), derived(secret, "verifier")
