"""The links between pages: outgoing links, backlinks, broken links and orphans."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.pages.citations import DATAHUB, PAGE, PAGE_OR_TABLE, page_name
from tacit.pages.derived import FILE_RANK
from tacit.pages.labels import PageLabels
from tacit.pages.model import LinkSource, PageLabel, PageLink
from tacit.pages.records import GENERATION
from tacit.pages.visibility import PageVisibility
from tacit.query.services import QueryServices
from tacit.references import PAGE_PREFIX, reference_parts
from tacit.store.cache import CachedByKey
from tacit.store.engine import Store
from tacit.store.rows import KEYS, batches
from tacit.store.tables.pages import page_links, page_names, page_tags, pages

_CACHED_LINKS = 60_000

_names = page_names.alias("answering")
_answering = (
    sa.select(_names.c.page_id)
    .where(_names.c.name == page_links.c.target)
    .order_by(_names.c.rank, _names.c.page_id)
    .limit(1)
    .correlate(page_links)
)
# The page that a link leads to: the file that it points at, or else the page with the best claim to the name.
_LEADS_TO = sa.func.coalesce(
    _answering.where(_names.c.folder == page_links.c.folder, _names.c.rank <= FILE_RANK).scalar_subquery(),
    _answering.scalar_subquery(),
)
_TO_A_PAGE = page_links.c.type.in_((PAGE, PAGE_OR_TABLE))
_OUTGOING = (
    sa.select(page_links, sa.case((_TO_A_PAGE, _LEADS_TO)).label("leads_to"))
    .where(page_links.c.page_id.in_(KEYS))
    .order_by(page_links.c.position)
)


class _Edge(NamedTuple):
    type: str
    target: str
    written: str
    source: LinkSource
    page_id: str | None


class Graph:
    """A link to a page that the caller may not see is broken, as far as they can tell."""

    def __init__(
        self, store: Store, visibility: PageVisibility, labels: PageLabels, catalog: Catalog, query: QueryServices
    ) -> None:
        self._store = store
        self._visibility = visibility
        self._labels = labels
        self._catalog = catalog
        self._query = query
        self._edges = CachedByKey(
            store, GENERATION, self._load, weigh=lambda edges: len(edges) + 1, capacity=_CACHED_LINKS
        )

    def outgoing(self, caller: Caller, page_ids: Iterable[str]) -> dict[str, list[PageLink]]:
        """The links of pages that the caller has been given. Only those to pages are looked up."""
        with self._store.read():
            edges = self._edges.get_many(page_ids)
            targets = {edge.page_id for each in edges.values() for edge in each if edge.page_id}
            labels = self._labels.of(caller, targets) if targets else {}
        found = {}
        for page_id, each in edges.items():
            links: dict[str, PageLink] = {}
            for edge in each:
                if edge.page_id != page_id and (edge.type != PAGE_OR_TABLE or edge.page_id in labels):
                    link = _link(edge, labels.get(edge.page_id or ""))
                    links.setdefault(link.urn, link)
            found[page_id] = list(links.values())
        return found

    def links(self, caller: Caller, page_ids: Iterable[str]) -> dict[str, list[PageLink]]:
        """As `outgoing`, with tables, terms, connections and operations looked up too."""
        outgoing = self.outgoing(caller, page_ids)
        names = self._names(caller, [link for links in outgoing.values() for link in links if link.type != PAGE])
        return {
            page_id: [
                link
                if link.type == PAGE
                else replace(link, exists=link.urn in names, label=names.get(link.urn, link.urn))
                for link in links
            ]
            for page_id, links in outgoing.items()
        }

    def backlinks(self, caller: Caller, page_id: str, *, limit: int = 200) -> list[PageLabel]:
        """The pages that link to this one, by title."""
        names = sa.select(page_names.c.name).where(page_names.c.page_id == page_id)
        linking = sa.select(page_links.c.page_id).where(page_links.c.target.in_(names), _LEADS_TO.in_([page_id]))
        found = sa.select(pages.c.id).where(pages.c.id.in_(linking), pages.c.id != page_id)
        return self._labelled(
            caller, found.where(self._visibility.condition(caller)).order_by(pages.c.title).limit(limit)
        )

    def wanting(self, caller: Caller, names: Iterable[str], *, limit: int = 500) -> dict[PageLabel, str]:
        """The pages that link to a missing page of one of these names, each with its link as written."""
        linking = sa.select(page_links.c.page_id, page_links.c.written).where(
            page_links.c.type == PAGE,
            page_links.c.target.in_({page_name(name) for name in names}),
            page_links.c.page_id.in_(self._visible(caller)),
        )
        with self._store.read() as db:
            written = {row.page_id: row.written for row in db.execute(linking.limit(limit))}
            labels = sorted(self._labels.of(caller, list(written)).values(), key=lambda label: label.title)
        return {label: written[label.id] for label in labels}

    def broken(self, caller: Caller, *, limit: int = 50, offset: int = 0) -> tuple[list[tuple[PageLabel, str]], int]:
        """Links that lead to no page, each as its page and the link as written, and how many there are."""
        visible = self._visible(caller)
        broken = sa.select(page_links.c.page_id, page_links.c.written).where(
            page_links.c.type == PAGE,
            page_links.c.page_id.in_(visible),
            sa.func.coalesce(_LEADS_TO, "").not_in(visible),
        )
        with self._store.read() as db:
            rows = db.execute(broken.order_by(page_links.c.target, page_links.c.page_id)).all()
            shown = rows[offset : offset + limit]
            labels = self._labels.of(caller, [row.page_id for row in shown])
        return [(labels[row.page_id], row.written) for row in shown if row.page_id in labels], len(rows)

    def orphans(self, caller: Caller, *, limit: int = 50, offset: int = 0) -> tuple[list[PageLabel], int]:
        """Pages that no other page links to, and how many there are."""
        ids = [page_id for page_id, inbound in self.by_inbound_links(caller) if not inbound]
        return list(self._labels.of(caller, ids[offset : offset + limit]).values()), len(ids)

    def by_inbound_links(self, caller: Caller, *, tag: str = "") -> list[tuple[str, int]]:
        """Every visible page's id with the number of pages that link to it, most linked first, then by slug."""
        visible = self._visible(caller)
        edges = sa.select(page_links.c.page_id, _LEADS_TO).where(_TO_A_PAGE, page_links.c.page_id.in_(visible))
        if tag:
            visible = visible.where(
                pages.c.id.in_(sa.select(page_tags.c.page_id).where(page_tags.c.tag == tag.lower()))
            )
        inbound: dict[str, int] = defaultdict(int)
        with self._store.read() as db:
            for source, target in db.execute(edges.distinct()):
                inbound[target] += source != target
            counted = [(page_id, inbound[page_id]) for page_id in db.scalars(visible.order_by(pages.c.slug))]
        return sorted(counted, key=lambda entry: -entry[1])

    def _visible(self, caller: Caller) -> sa.Select[str]:
        return sa.select(pages.c.id).where(self._visibility.condition(caller))

    def _labelled(self, caller: Caller, ids: sa.Select[str]) -> list[PageLabel]:
        with self._store.read() as db:
            return list(self._labels.of(caller, db.scalars(ids).all()).values())

    def _names(self, caller: Caller, links: list[PageLink]) -> dict[str, str]:
        """The name of each thing, other than a page, that exists."""
        urns = {link.urn for link in links if link.type == DATAHUB}
        names = {urn: table.name for urn, table in self._catalog.tables(caller, urns).items()}
        names |= {urn: entity.name for urn, entity in self._catalog.entities(caller, urns - names.keys()).items()}
        connections = {(each.kind, each.name) for each in self._query.connections.visible(caller)}
        for link in links:
            parts = reference_parts(link.urn)
            is_connection = link.type == "connection" and parts in connections
            if is_connection or (link.type == "endpoint" and self._query.apis.describe(caller, link.urn)):
                names[link.urn] = parts[1]
        return names

    def _load(self, page_ids: list[str]) -> dict[str, list[_Edge]]:
        edges: dict[str, list[_Edge]] = {page_id: [] for page_id in page_ids}
        with self._store.read() as db:
            for batch in batches(page_ids):
                for row in db.execute(_OUTGOING, {"keys": batch}):
                    edges[row.page_id].append(_Edge(row.type, row.target, row.written, row.source, row.leads_to))
        return edges


def _link(edge: _Edge, page: PageLabel | None) -> PageLink:
    if page:
        return PageLink(page.reference, PAGE, page.title, True, edge.source, edge.written, page)
    if edge.type != PAGE:
        return PageLink(edge.written, edge.type, edge.written, True, edge.source, edge.written)
    urn = edge.written if edge.written.startswith(PAGE_PREFIX) else PAGE_PREFIX + edge.target
    return PageLink(urn, PAGE, edge.written, False, edge.source, edge.written)
