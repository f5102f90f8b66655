"""Pages, tables and terms as a graph: around one page, or the most linked of them all."""

from collections.abc import Iterable
from typing import Any

from fastapi import APIRouter, Response

from tacit.access.caller import Caller
from tacit.knowledge.pages.citations import PAGE, page_name
from tacit.knowledge.pages.maps import MAX_DEPTH
from tacit.knowledge.pages.model import Page
from tacit.knowledge.pages.services import PageServices
from tacit.portal.names import Names, page_path
from tacit.portal.rendering import address
from tacit.portal.visit import Visiting
from tacit.server.routes.common import number

# What can be laid out at once and still be read.
_PAGES_DRAWN = 80
_TERMS_DRAWN = 40
_FAULTS_DRAWN = 12
_FAULTS_LISTED = 25


class _Drawing:
    """Nodes and edges in the form that `static/graph.js` draws."""

    def __init__(self, orphans: set[str]) -> None:
        self._orphans = orphans
        self.nodes: dict[str, dict[str, Any]] = {}
        self.edges: dict[tuple[str, str], str] = {}

    def add(self, id_: str, label: str, kind: str, href: str = "", **more: str) -> None:
        self.nodes.setdefault(id_, {"id": id_, "label": label, "kind": kind, "href": href, **more})

    def add_pages(self, pages: Iterable[Page]) -> None:
        for page in pages:
            kind = "orphan" if page.id in self._orphans else "page"
            around = address("/graph", around=page.slug or page.id)
            self.add(
                page.reference, page.title, kind, address(page_path(page)), around=around, about=page.summary[:200]
            )

    def add_terms(self, pages: Iterable[Page]) -> None:
        defined = [(page, term) for page in pages for term in page.terms[:3]]
        for page, term in defined[:_TERMS_DRAWN]:
            self.add(f"term:{term.casefold()}", term, "term", address(page_path(page)))
            self.edges[page.reference, f"term:{term.casefold()}"] = "link"

    def add_broken(self, id_: str, written: str) -> None:
        self.add(id_, written.strip("[]"), "broken", address(f"/pages/{page_name(id_)}"))

    def to_json(self) -> dict[str, Any]:
        drawn = {ends: kind for ends, kind in self.edges.items() if self.nodes.keys() >= set(ends)}
        edges = [{"source": source, "target": target, "kind": kind} for (source, target), kind in drawn.items()]
        return {"nodes": list(self.nodes.values()), "edges": edges}


def router(services: PageServices, names: Names) -> APIRouter:
    routes = APIRouter()

    def centre_of(caller: Caller, name: str) -> Page:
        pages = services.pages
        found = pages.find(caller, name) or next(iter(pages.named(caller, name) or pages.nearest(caller, name)), None)
        return found or pages.get(caller, name)

    @routes.get("/graph")
    def graph(visit: Visiting) -> Response:
        caller, tag, around = visit.caller, visit.value("tag").strip(), visit.value("around").strip()
        centre = centre_of(caller, around) if around else None
        depth = min(number(visit.value("depth"), 1, lowest=1), MAX_DEPTH)
        if centre:
            view = services.maps.neighbourhood(caller, centre.id, depth=depth, limit=_PAGES_DRAWN)
        else:
            view = services.maps.overview(caller, tag=tag, limit=_PAGES_DRAWN)
        unlinked = [id_ for id_, inbound in services.graph.by_inbound_links(caller) if not inbound]
        paging = visit.paging(_FAULTS_LISTED)
        orphans = list(services.pages.get_many(caller, unlinked[paging.offset :][:_FAULTS_LISTED]).values())
        broken, broken_count = services.graph.broken(caller, limit=_FAULTS_LISTED, offset=paging.offset)

        drawing = _Drawing(set(unlinked))
        drawn = services.pages.get_many(caller, (node["page_id"] for node in view.nodes if "page_id" in node))
        drawing.add_pages(drawn.values())
        drawing.add_terms(drawn.values())
        cited = {(page.reference, urn): "link" for page in drawn.values() for urn in page.entity_urns[:5]}
        others = [node["id"] for node in view.nodes if node["type"] != PAGE] + [urn for _, urn in cited]
        for urn, named in names.of(caller, list(dict.fromkeys(others))[:_PAGES_DRAWN]).items():
            label = named.label.partition(".")[2] if named.label.count(".") == 2 else named.label
            drawing.add(urn, label, named.kind, named.href)
        for node in view.nodes:
            if node["type"] == PAGE and not node["exists"]:
                drawing.add_broken(node["id"], node["label"])
        drawing.edges |= cited | {(edge["source"], edge["target"]): edge["ref_source"] for edge in view.edges}
        if view.truncated and not centre and not tag:
            # The least linked pages are the ones that need attention, and would never be drawn.
            faulty = services.pages.get_many(caller, (page.id for page, _ in broken[:_FAULTS_DRAWN]))
            drawing.add_pages([*orphans[:_FAULTS_DRAWN], *faulty.values()])
            for page_id, links in services.graph.outgoing(caller, faulty).items():
                for link in links[:_FAULTS_DRAWN]:
                    if link.type == PAGE and not link.exists:
                        drawing.add_broken(link.urn, link.written)
                    drawing.edges.setdefault((faulty[page_id].reference, link.urn), "link")

        return visit.show(
            "graph.html",
            drawing=drawing.to_json() | {"centre": centre and centre.reference},
            view=view,
            drawn=len(drawn),
            centre=centre,
            depth=depth,
            paging=paging,
            orphans=orphans,
            orphan_count=len(unlinked),
            broken=broken,
            broken_count=broken_count,
        )

    return routes
