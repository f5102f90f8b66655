"""Nodes and edges in the form that `static/graph.js` draws."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tacit.access.caller import Caller
from tacit.pages.citations import PAGE, page_name
from tacit.pages.model import Page
from tacit.pages.services import PageServices
from tacit.portal.names import Names, page_path
from tacit.portal.rendering import address
from tacit.portal.wiki import Wiki, is_broken, spelling
from tacit.text.words import counted

# What can be laid out at once and still be read.
PAGES_DRAWN = 50
_OTHERS_DRAWN = 24
_TERMS_DRAWN = 12
_FAULTS_DRAWN = 6
_EDGES_OF_A_GROUP = 2


@dataclass
class Drawing:
    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    edges: dict[tuple[str, str], str] = field(default_factory=dict)

    def add(self, id_: str, label: str, kind: str, href: str, **more: Any) -> None:
        self.nodes.setdefault(id_, {"id": id_, "label": label, "kind": kind, "href": href, **more})

    def count(self, *kinds: str) -> int:
        return sum(node["kind"] in kinds for node in self.nodes.values())

    def to_json(self) -> dict[str, Any]:
        drawn = {ends: kind for ends, kind in self.edges.items() if self.nodes.keys() >= set(ends)}
        edges = [{"source": source, "target": target, "kind": kind} for (source, target), kind in drawn.items()]
        return {"nodes": list(self.nodes.values()), "edges": edges}


class Drawings:
    def __init__(self, services: PageServices, names: Names) -> None:
        self._services = services
        self._names = names

    def of_groups(self, caller: Caller, wiki: Wiki) -> Drawing:
        """A node for each group, joined to the groups that it has most links with."""
        drawing, groups = Drawing(), wiki.groups()
        hubs = self._services.pages.get_many(caller, groups)
        for hub, members in groups.items():
            group = wiki.only(members)
            broken = {id_ for missing in group.missing for id_ in missing.linked_from}
            size, orphans = counted(len(members), "page"), counted(len(group.orphans), "orphan")
            drawing.add(
                hub,
                hubs[hub].title if hub in hubs else "Apart from the rest",
                "group",
                address("/graph", group=hub),
                about=f"{size}: {orphans}, {len(broken):,} with broken links",
                pages=len(members),
                broken=len(broken) / len(members),
                orphans=len(set(group.orphans) - broken) / len(members),
            )
        joined: Counter[str] = Counter()
        for pair, _ in wiki.links_between(groups).most_common():
            if min(joined[hub] for hub in pair) < _EDGES_OF_A_GROUP:
                drawing.edges[pair] = "between"
                joined.update(pair)
        return drawing

    def of_pages(self, caller: Caller, wiki: Wiki) -> Drawing:
        """The first pages, with the tables, terms and missing pages that they name."""
        drawing = Drawing()
        pages = list(self._services.pages.get_many(caller, _chosen(wiki)).values())
        suggested = self._services.suggestions.of(caller, pages)
        for page in pages:
            kind, around = "page" if wiki.inbound.get(page.id) else "orphan", page.slug or page.id
            more = {"around": address("/graph", around=around), "about": page.summary[:200]}
            drawing.add(page.reference, page.title, kind, address(page_path(page)), **more)
            drawing.edges |= {(page.reference, other.reference): "suggested" for other in suggested.get(page.id, ())}
            drawing.edges |= {(page.reference, link.urn): "link" for link in wiki.links[page.id] if link.type == PAGE}
        broken = [link for page in pages for link in wiki.links[page.id] if is_broken(link)]
        labels = {link.urn: spelling(link.written) for link in broken}
        for reference, _ in Counter(link.urn for link in broken).most_common(_OTHERS_DRAWN):
            name = page_name(reference)
            drawing.add(reference, labels[reference] or name, "broken", address(f"/pages/{name}"))
        self._add_cited(caller, drawing, pages)
        _add_terms(drawing, pages)
        return drawing

    def _add_cited(self, caller: Caller, drawing: Drawing, pages: list[Page]) -> None:
        cited = {(page.reference, urn): "link" for page in pages for urn in page.entity_urns}
        most_cited = [urn for urn, _ in Counter(urn for _, urn in cited).most_common(_OTHERS_DRAWN)]
        names = self._names.of(caller, most_cited)
        for urn in most_cited:
            named = names[urn]
            label = named.label.partition(".")[2] if named.label.count(".") == 2 else named.label
            is_unknown = urn.startswith("urn:") and not named.href
            more = {"about": "Not in the catalog."} if is_unknown else {}
            drawing.add(urn, label, "broken" if is_unknown else named.kind, named.href, **more)
        drawing.edges |= cited


def _chosen(wiki: Wiki) -> list[str]:
    """Pages that need attention are seldom the most linked, so a few always get a place."""
    faulty = [missing.linked_from[0] for missing in wiki.missing[:_FAULTS_DRAWN]] + wiki.orphans[:_FAULTS_DRAWN]
    rest = [id_ for id_ in wiki.links if id_ not in faulty]
    kept = {*faulty, *rest[: PAGES_DRAWN - len(set(faulty))]}
    return [id_ for id_ in wiki.links if id_ in kept]


def _add_terms(drawing: Drawing, pages: list[Page]) -> None:
    defined = [(page, term) for page in pages for term in page.terms[:3]]
    for page, term in defined[:_TERMS_DRAWN]:
        drawing.add(f"term:{term.casefold()}", term, "term", address(page_path(page)))
        drawing.edges[page.reference, f"term:{term.casefold()}"] = "link"
