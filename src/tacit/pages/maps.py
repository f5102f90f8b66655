"""The graph as nodes and edges to draw: around one page, or over all of them."""

from dataclasses import dataclass
from typing import Any

from tacit.access.caller import Caller
from tacit.pages.citations import PAGE
from tacit.pages.graph import Graph
from tacit.pages.model import GraphView, Page
from tacit.pages.pages import Pages
from tacit.pages.suggestions import Suggestions
from tacit.text.output import without_empty

MAX_NODES = 500
MAX_DEPTH = 3


@dataclass(frozen=True)
class Maps:
    """A node's `id` is its reference. An edge's `ref_source` is inline, manual, promoted or suggested."""

    _pages: Pages
    _graph: Graph
    _suggestions: Suggestions

    def neighbourhood(self, caller: Caller, key: str, *, depth: int = 1, limit: int = 100) -> GraphView:
        """The page and those within `depth` links of it, either way, nearest first."""
        centre = self._pages.get(caller, key)
        limit = min(limit, MAX_NODES)
        reached, frontier = {centre.id: None}, [centre.id]
        for _ in range(min(depth, MAX_DEPTH)):
            near = [link.page for links in self._graph.outgoing(caller, frontier).values() for link in links]
            for page_id in frontier:
                if len(reached) + len(near) <= 2 * limit:
                    near += self._graph.backlinks(caller, page_id, limit=limit)
            frontier = [each for each in dict.fromkeys(label.id for label in near if label) if each not in reached]
            reached |= dict.fromkeys(frontier)
            if len(reached) > limit:
                break
        reached |= dict.fromkeys(label.id for label in self._suggestions.of(caller, [centre]).get(centre.id, ()))
        return self._view(caller, list(reached), limit)

    def overview(self, caller: Caller, *, tag: str = "", limit: int = 150) -> GraphView:
        """The most linked pages."""
        ranked = [page_id for page_id, _ in self._graph.by_inbound_links(caller, tag=tag)]
        return self._view(caller, ranked, min(limit, MAX_NODES))

    def _view(self, caller: Caller, page_ids: list[str], limit: int) -> GraphView:
        shown = self._pages.get_many(caller, page_ids[:limit])
        nodes = {page.reference: _node(page) for page in shown.values()}
        suggested = self._suggestions.of(caller, list(shown.values()))
        edges, truncated = [], len(page_ids) > limit
        for page_id, links in self._graph.links(caller, shown).items():
            source = shown[page_id].reference
            for link in links:
                if link.urn not in nodes and link.page is None and len(nodes) < len(shown) + limit:
                    nodes[link.urn] = {"id": link.urn, "type": link.type, "label": link.label, "exists": link.exists}
                if link.urn in nodes:
                    edges.append(_edge(source, link.urn, link.type, link.source))
                elif link.page is None:
                    truncated = True
            unlinked = (label for label in suggested.get(page_id, ()) if label.id in shown)
            edges += [_edge(source, label.reference, PAGE, "suggested") for label in unlinked]
        return GraphView(list(nodes.values()), edges, len(page_ids), truncated)


def _node(page: Page) -> dict[str, Any]:
    node = {"id": page.reference, "type": PAGE, "label": page.title, "exists": True, "page_id": page.id}
    more = {"slug": page.slug, "origin": page.origin, "tags": list(page.tags), "withheld": page.withheld}
    return node | without_empty(more)


def _edge(source: str, target: str, kind: str, ref_source: str) -> dict[str, Any]:
    return {"source": source, "target": target, "type": kind, "ref_source": ref_source}
