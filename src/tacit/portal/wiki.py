"""The shape of a set of pages: how they group, and which links are broken."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tacit.pages.citations import PAGE, page_name
from tacit.pages.model import PageLink

APART = "apart"
"""The group of the pages that no chain of links joins to a hub."""

_MOST_HUBS = 24
_PAGES_FOR_A_HUB = 10


@dataclass(frozen=True)
class MissingPage:
    """A page that links name and no one has written, with the ids of the pages that link to it."""

    name: str
    label: str
    linked_from: list[str]


def is_broken(link: PageLink) -> bool:
    return link.type == PAGE and not link.exists


def spelling(written: str) -> str:
    """The name in a `[[link]]` as people write it, which its slug is not. Empty for a link of another form."""
    return re.split("[|#]", written[2:-2])[0].strip() if written.startswith("[[") else ""


@dataclass(frozen=True)
class Wiki:
    """`links` has each page's links, the most linked page first. `inbound` counts the links from the whole wiki."""

    links: dict[str, list[PageLink]]
    inbound: dict[str, int]

    def only(self, page_ids: Iterable[str]) -> "Wiki":
        return Wiki({id_: self.links[id_] for id_ in page_ids}, self.inbound)

    @property
    def orphans(self) -> list[str]:
        return [id_ for id_ in self.links if not self.inbound.get(id_)]

    @property
    def missing(self) -> list[MissingPage]:
        """The most wanted first."""
        wanted: dict[str, MissingPage] = {}
        for id_, links in self.links.items():
            for link in filter(is_broken, links):
                name = page_name(link.urn)
                wanted.setdefault(name, MissingPage(name, spelling(link.written) or name, [])).linked_from.append(id_)
        return sorted(wanted.values(), key=lambda each: (-len(each.linked_from), each.name))

    def groups(self) -> dict[str, list[str]]:
        """The pages by hub. The hubs are the most linked pages, and every other page goes with the nearest."""
        neighbours = defaultdict(list)
        for source, target in self._edges():
            neighbours[source].append(target)
            neighbours[target].append(source)
        candidates = list(self.links)[: min(_MOST_HUBS, len(self.links) // _PAGES_FOR_A_HUB)]
        # A tie goes to the less linked hub, or a home page that everything links to would take the whole wiki.
        hub_of = {id_: id_ for id_ in reversed(candidates) if self.inbound[id_]}
        frontier = deque(hub_of)
        while frontier:
            reached = frontier.popleft()
            for id_ in neighbours[reached]:
                if id_ not in hub_of:
                    hub_of[id_] = hub_of[reached]
                    frontier.append(id_)
        groups = defaultdict(list)
        for id_ in self.links:
            groups[hub_of.get(id_, APART)].append(id_)
        return dict(groups)

    def links_between(self, groups: dict[str, list[str]]) -> Counter[tuple[str, str]]:
        """How many links join each pair of groups, either way."""
        hub_of = {id_: hub for hub, members in groups.items() for id_ in members}
        pairs = ((hub_of[source], hub_of[target]) for source, target in self._edges())
        return Counter((min(pair), max(pair)) for pair in pairs if pair[0] != pair[1])

    def _edges(self) -> Iterator[tuple[str, str]]:
        for id_, links in self.links.items():
            yield from ((id_, link.page.id) for link in links if link.page and link.page.id in self.links)
