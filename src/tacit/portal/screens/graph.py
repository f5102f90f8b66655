"""Pages, tables and terms as a graph: all of them, in groups if they are many; one group or tag; or around a page."""

from typing import NamedTuple

from fastapi import APIRouter, Response

from tacit.access.caller import Caller
from tacit.errors import NotFound
from tacit.pages.maps import MAX_DEPTH
from tacit.pages.model import Page
from tacit.pages.services import PageServices
from tacit.portal.drawings import PAGES_DRAWN, Drawing, Drawings
from tacit.portal.names import Names
from tacit.portal.visit import Visit, Visiting
from tacit.portal.wiki import Wiki
from tacit.server.routes.common import number

_FAULTS_LISTED = 25


class _View(NamedTuple):
    """`partial` is set where there are more pages than `wiki` holds."""

    title: str
    wiki: Wiki
    grouped: bool = False
    centre: Page | None = None
    depth: int = 1
    partial: bool = False


class _Views:
    def __init__(self, services: PageServices) -> None:
        self._services = services

    def asked_for(self, visit: Visit) -> _View:
        caller, graph = visit.caller, self._services.graph
        around, tag, hub = (visit.value(name).strip() for name in ("around", "tag", "group"))
        inbound = dict(graph.by_inbound_links(caller, tag="" if around else tag))
        if around:
            centre, depth = self._centre(caller, around), min(number(visit.value("depth"), 1, lowest=1), MAX_DEPTH)
            near = self._services.maps.neighbourhood(caller, centre.id, depth=depth, limit=PAGES_DRAWN)
            wiki = self._wiki(caller, [node["page_id"] for node in near.nodes if "page_id" in node], inbound)
            partial = near.total_pages > len(wiki.links)
            return _View(f"Around {centre.title}", wiki, centre=centre, depth=depth, partial=partial)
        wiki = self._wiki(caller, list(inbound), inbound)
        if tag:
            return _View(f"Tagged {tag}", wiki)
        if not hub:
            return _View("Graph", wiki, grouped=len(inbound) > PAGES_DRAWN)
        if not (members := wiki.groups().get(hub)):
            raise NotFound("That group is gone: the links between pages have changed.")
        page = self._services.pages.find(caller, hub)
        return _View(f"Group of {page.title}" if page else "Apart from the rest", wiki.only(members))

    def _wiki(self, caller: Caller, page_ids: list[str], inbound: dict[str, int]) -> Wiki:
        links = self._services.graph.outgoing(caller, page_ids)
        return Wiki({id_: links[id_] for id_ in page_ids}, inbound)

    def _centre(self, caller: Caller, name: str) -> Page:
        pages = self._services.pages
        found = pages.find(caller, name) or next(iter(pages.named(caller, name) or pages.nearest(caller, name)), None)
        if found is None:
            raise NotFound(f"No page is named like “{name[:200]}”.")
        return found


def router(services: PageServices, names: Names) -> APIRouter:
    routes, views, drawings = APIRouter(), _Views(services), Drawings(services, names)

    @routes.get("/graph")
    def graph(visit: Visiting) -> Response:
        caller, paging = visit.caller, visit.paging(_FAULTS_LISTED)
        try:
            view = views.asked_for(visit)
        except NotFound as error:
            return visit.show("graph.html", error, view=_View("Graph", Wiki({}, {})), drawing=Drawing())
        drawing = (drawings.of_groups if view.grouped else drawings.of_pages)(caller, view.wiki)
        missing, orphans = view.wiki.missing, view.wiki.orphans
        window = slice(paging.offset, paging.offset + paging.per_page)
        linkers = [each.linked_from[0] for each in missing[window]]
        return visit.show(
            "graph.html",
            view=view,
            drawing=drawing,
            paging=paging,
            total=max(len(missing), len(orphans)),
            window=window,
            missing=missing,
            orphans=orphans,
            pages=services.pages.get_many(caller, [*linkers, *orphans[window]]),
        )

    return routes
