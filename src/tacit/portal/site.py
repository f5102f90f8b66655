"""Puts the screens together, and shows every failure as a page."""

from http import HTTPStatus
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from tacit.errors import TacitError, Unauthenticated
from tacit.portal import sign_in
from tacit.portal.catalog_edits import CatalogEdits
from tacit.portal.cookies import ROOT
from tacit.portal.names import Names
from tacit.portal.prose import Prose
from tacit.portal.rendering import render
from tacit.portal.screens import (
    activity,
    catalog,
    changesets,
    editor,
    graph,
    memory,
    pages,
    playground,
    review,
    start,
    teaching,
)
from tacit.portal.services import PortalServices
from tacit.portal.sessions import PortalSessions
from tacit.portal.visit import Door, require_area


def build_site(services: PortalServices) -> FastAPI:
    core = services.core
    names = Names(services.catalog, services.pages.pages, services.memory.facts, services.review.reviewers)
    prose = Prose(services.pages, names)
    edits = CatalogEdits(services.catalog, services.definitions, services.memory.facts)
    sessions = PortalSessions(core.settings, core.store, core.identities, core.personas)

    site = FastAPI(openapi_url=None, redirect_slashes=False)
    site.state.door = Door(core, sessions, services.authenticator, services.review.insights)
    site.mount(f"{ROOT}/static", StaticFiles(directory=Path(__file__).with_name("static")))
    site.include_router(sign_in.router(core, sessions, services.authenticator), prefix=ROOT)
    for area, router in (
        ("review", review.router(services.review, core.audit, services.catalog, names)),
        ("changesets", changesets.router(services.review, names)),
        ("pages", pages.router(services.pages, services.review, services.definitions, prose, names)),
        ("pages", editor.router(services.pages, services.catalog, prose)),
        ("graph", graph.router(services.pages, names)),
        ("catalog", catalog.router(services, edits, prose, names)),
        ("playground", playground.router(services.pipeline, services.connections, names)),
        ("activity", activity.router(core, services.gaps, names)),
        ("memory", memory.router(services.memory.mine, names)),
    ):
        site.include_router(router, prefix=ROOT, dependencies=[Depends(require_area(area))])

    site.include_router(teaching.router(services, edits), prefix=ROOT)
    site.include_router(start.router(services), prefix=ROOT)
    _show_failures(site, services)
    return site


def _show_failures(site: FastAPI, services: PortalServices) -> None:
    def page(request: Request, status: int, message: str, hint: str | None = None) -> Response:
        visit = getattr(request.state, "visit", None)
        title = HTTPStatus(status).phrase.capitalize()
        # Drawing the navigation reads the store, which may be what failed.
        shown = visit if status < HTTPStatus.INTERNAL_SERVER_ERROR else None
        posted = request.method == "POST"
        return render("error.html", status, visit=shown, posted=posted, title=title, message=message, hint=hint)

    @site.exception_handler(Unauthenticated)
    def signed_out(request: Request, error: Unauthenticated) -> Response:
        unsaved = "Your sign-in had ended, so nothing was saved." if request.method == "POST" else ""
        return sign_in.form(services.core.settings, sign_in.way_back(request), unsaved, error.http_status)

    @site.exception_handler(TacitError)
    def refused(request: Request, error: TacitError) -> Response:
        return page(request, error.http_status, error.message, error.hint)

    @site.exception_handler(HTTPException)
    def misrouted(request: Request, error: HTTPException) -> Response:
        missing = error.status_code == HTTPStatus.NOT_FOUND
        return page(request, error.status_code, "Nothing is at this address." if missing else str(error.detail))

    @site.exception_handler(Exception)
    def crashed(request: Request, _error: Exception) -> Response:
        return page(request, HTTPStatus.INTERNAL_SERVER_ERROR, "Tacit failed on this page.", "The cause is in its log.")
