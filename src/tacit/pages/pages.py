"""Reading pages on behalf of a caller."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.claims.claims import Claims
from tacit.claims.model import ClaimStatus
from tacit.definitions.registry import Definitions
from tacit.errors import NotFound, Unauthorized
from tacit.index.documents import Source
from tacit.index.index import Index
from tacit.pages.citations import page_name
from tacit.pages.model import Page, PageLabel, PageVersion
from tacit.pages.overlay import PageOverlay, page_overlays
from tacit.pages.records import GENERATION, PageRecord, PageRecords
from tacit.pages.visibility import PageVisibility
from tacit.pages.withholding import safe_labels
from tacit.placements.placements import Placements
from tacit.references import PAGE_PREFIX
from tacit.store.cache import CachedByKey
from tacit.store.engine import Store
from tacit.store.rows import KEYS, select_by
from tacit.store.tables.pages import page_flags, page_links, page_names, page_tags, pages
from tacit.text.nearest import nearest

_CACHED_CHARACTERS = 16_000_000
_OVERHEAD_OF_A_RECORD = 1_500
_MAX_FILTER_WORDS = 12
_CITED = sa.select(page_links.c.target).where(page_links.c.target.in_(KEYS)).distinct()


class Pages:
    """A key is a page's id, its slug, or its `mcp:knowledge_page:` reference."""

    def __init__(
        self,
        store: Store,
        records: PageRecords,
        visibility: PageVisibility,
        index: Index,
        catalog: Catalog,
        claims: Claims,
        placements: Placements,
        definitions: Definitions,
    ) -> None:
        self._store = store
        self._records = records
        self._visibility = visibility
        self._index = index
        self._catalog = catalog
        self._claims = claims
        self._placements = placements
        self._definitions = definitions
        self._cache = CachedByKey(
            store,
            GENERATION,
            records.by_key,
            _CACHED_CHARACTERS,
            lambda record: len(record.draft.body) + _OVERHEAD_OF_A_RECORD,
        )

    def get_many(self, caller: Caller, keys: Iterable[str]) -> dict[str, Page]:
        """By key as given, in that order. Missing and hidden pages are absent."""
        with self._store.read():
            return self.visible(caller, self._cache.get_many(keys))

    def visible(self, caller: Caller, records: dict[str, PageRecord]) -> dict[str, Page]:
        """Those that the caller may see, as they would read them."""
        cited = {urn for record in records.values() for urn in record.entity_urns}
        barred = self._catalog.access.barred_among(caller, cited)
        records = {
            key: record
            for key, record in records.items()
            if barred.isdisjoint(record.entity_urns) and self._visibility.allows_sql(caller, record.draft)
        }
        return dict(zip(records, self.compose(caller, list(records.values())), strict=True))

    def compose(self, caller: Caller, records: Sequence[PageRecord]) -> list[Page]:
        """These pages as the caller would read them."""
        if not records:
            return []
        overlays = page_overlays(self._placements, [record.id for record in records], caller)
        checked = [record.reference for record in records if "check" in record.properties]
        standings = self._claims.statuses(caller, checked) if checked else {}
        if any("definitions" in record.properties for record in records):
            conflicts = self._definitions.conflicts(caller)
            records = [
                replace(r, flags=(*r.flags, *(each.conflict for each in conflicts if each.reference == r.reference)))
                for r in records
            ]
        labels = safe_labels(
            [_label(record, overlays.get(record.id)) for record in records],
            [record.id for record in records if record.origin == "reviewed"],
            self._claims,
            self._placements,
        )
        return [
            _page(record, label, overlays.get(record.id), standings.get(record.reference))
            for record, label in zip(records, labels, strict=True)
        ]

    def find(self, caller: Caller, key: str) -> Page | None:
        return self.get_many(caller, [key]).get(key)

    def get(self, caller: Caller, key: str) -> Page:
        if page := self.find(caller, key):
            return page
        near = [page.slug or page.id for page in self.named(caller, key) or self.nearest(caller, key)]
        raise NotFound(f"There is no page {key!r}.", hint=f"Did you mean {', '.join(near)}?" if near else None)

    def named(self, caller: Caller, name: str) -> list[Page]:
        """Pages that match a title, file name, alias, former slug, or a slug in another spelling."""
        return list(self.get_many(caller, self._records.ids_named(name)).values())

    def nearest(self, caller: Caller, key: str, *, limit: int = 3) -> list[Page]:
        """Pages that a mistyped key may have meant."""
        name = page_name(key)
        if not name:
            return []
        # A slip spoils one end of a name at most, so the names that sort beside it are tried with those
        # that share its words.
        names = sa.select(page_names.c.name, page_names.c.page_id).limit(25)
        with self._store.read() as db:
            after = db.execute(names.where(page_names.c.name >= name).order_by(page_names.c.name)).all()
            before = db.execute(names.where(page_names.c.name < name).order_by(page_names.c.name.desc())).all()
        ids = {row.name: row.page_id for row in (*after, *before)}
        keys = [ids[close] for close in nearest(name, ids, 10, cutoff=80, parts=False)]
        if not re.match(r"kp-[0-9a-f]{8}", name):
            matches = self._index.find(caller, name.replace("-", " "), Source.PAGES, limit=limit, ranking="lexical")
            keys += [match.document.reference.removeprefix(PAGE_PREFIX) for match in matches]
        return list(self.get_many(caller, keys).values())[:limit]

    def citing(self, caller: Caller, urns: Iterable[str], *, limit: int = 20) -> list[Page]:
        """Pages that cite any of these references: those that cite most of them first, then the most focused."""
        targets = set(map(self._target, urns))
        if not targets:
            return []
        query = (
            sa.select(pages.c.id)
            .join(page_links)
            .where(page_links.c.target.in_(targets), self._visibility.condition(caller))
            .group_by(pages.c.id)
            .order_by(sa.func.count().desc(), sa.func.min(page_links.c.position), pages.c.slug)
        )
        return self._selected(caller, query.limit(limit))

    def cited(self, urns: Iterable[str]) -> list[str]:
        """Those of these references that any page cites, whoever may see it."""
        targets = {urn: self._target(urn) for urn in urns}
        with self._store.read() as db:
            found = {target for (target,) in select_by(db, _CITED, targets.values())}
        return [urn for urn, target in targets.items() if target in found]

    def _target(self, reference: str) -> str:
        return self._catalog.canonical_urn(reference) if reference.startswith("urn:") else reference

    def browse(
        self, caller: Caller, *, tag: str = "", q: str = "", limit: int = 50, offset: int = 0
    ) -> tuple[list[Page], int]:
        """The most recently changed first, and how many there are. `q` is words that the page must hold."""
        conditions = [self._visibility.condition(caller)]
        if tag:
            conditions.append(pages.c.id.in_(sa.select(page_tags.c.page_id).where(page_tags.c.tag == tag.lower())))
        if words := q.split()[:_MAX_FILTER_WORDS]:
            conditions.append(sa.and_(*map(_holds, words)) | pages.c.id.in_(self._placed_holding(caller, words)))
        listing = sa.select(pages.c.id).where(*conditions).order_by(pages.c.updated_at.desc(), pages.c.id.desc())
        with self._store.read() as db:
            total = db.scalar(sa.select(sa.func.count()).select_from(pages).where(*conditions)) or 0
            return self._selected(caller, listing.limit(limit).offset(offset)), total

    def search(self, caller: Caller, text: str, *, limit: int = 10) -> list[tuple[Page, float]]:
        barred = self._catalog.access.barred(caller)
        matches = self._index.find(caller, text, Source.PAGES, limit=limit, barred=barred)
        scores = {match.document.reference: match.score for match in matches}
        return [(page, scores[key]) for key, page in self.get_many(caller, scores).items()]

    def needing_review(self, caller: Caller) -> list[Page]:
        """Pages whose check fails, that name a dropped table or column, or that define a term a second time."""
        with self._store.read() as db:
            flagged = list(db.scalars(sa.select(page_flags.c.page_id).distinct().order_by(page_flags.c.page_id)))
        ours = (reference for reference in self._claims.refuted() if reference.startswith(PAGE_PREFIX))
        refuted = sorted(reference.removeprefix(PAGE_PREFIX) for reference in ours)
        rivals = (each.reference for each in self._definitions.conflicts(caller))
        flagged += [reference.removeprefix(PAGE_PREFIX) for reference in rivals if reference.startswith(PAGE_PREFIX)]
        return list(self.get_many(caller, dict.fromkeys(refuted + flagged)).values())

    def versions(self, caller: Caller, key: str) -> list[PageVersion]:
        """The page's own text as it was saved each time, newest first."""
        return self.versions_of(caller, self.get(caller, key))

    def versions_of(self, caller: Caller, page: Page) -> list[PageVersion]:
        """`page` is one that the caller was given, and may be deleted."""
        if page.withheld and not caller.can_write_pages:
            raise Unauthorized("This page failed its check, so its history is open to its editors only.")
        history = self._records.history(page.id)
        barred = self._catalog.access.barred_among(caller, {urn for _, urns in history for urn in urns})
        return [
            version
            for version, urns in history
            if barred.isdisjoint(urns) and self._visibility.allows_sql(caller, version.draft)
        ]

    def _placed_holding(self, caller: Caller, words: list[str]) -> list[str]:
        """Placed facts are no part of a page's row, so the index finds the pages whose words come from them."""
        matches = self._index.find(caller, " ".join(words), Source.PAGES, limit=100, ranking="lexical")
        documents = (match.document for match in matches)
        texts = {each.reference: " ".join([each.title, each.text, *each.terms]).lower() for each in documents}
        holding = (reference for reference, text in texts.items() if all(word.lower() in text for word in words))
        return [reference.removeprefix(PAGE_PREFIX) for reference in holding]

    def _selected(self, caller: Caller, ids: sa.Select[str]) -> list[Page]:
        with self._store.read() as db:
            return list(self.get_many(caller, db.scalars(ids).all()).values())


def _holds(word: str) -> sa.ColumnElement[bool]:
    texts = (pages.c.title, pages.c.slug, pages.c.summary, pages.c.body, sa.type_coerce(pages.c.properties, sa.Text))
    tagged = sa.select(page_tags.c.page_id).where(page_tags.c.tag.contains(word.lower(), autoescape=True))
    return sa.or_(pages.c.id.in_(tagged), *(text.icontains(word, autoescape=True) for text in texts))


def _label(record: PageRecord, overlay: PageOverlay | None) -> PageLabel:
    return PageLabel(record.id, record.draft.slug, (overlay and overlay.title) or record.draft.title)


def _page(record: PageRecord, label: PageLabel, overlay: PageOverlay | None, standing: ClaimStatus | None) -> Page:
    draft = record.draft
    summary, body, tags = draft.summary, draft.body, draft.tags
    if standing and standing.withheld:
        summary, body = "", standing.notice
    if overlay:
        summary, body = overlay.compose(summary, body)
        tags = tuple(dict.fromkeys((*tags, *overlay.tags)))
    return Page(
        id=record.id,
        slug=label.slug,
        title=label.title,
        summary=summary,
        body=body,
        tags=tags,
        own=draft,
        origin=record.origin,
        version=record.version,
        created_by=record.created_by,
        created_email=record.created_email,
        updated_by=record.updated_by,
        created_at=record.created_at,
        updated_at=record.updated_at,
        terms=tuple(dict.fromkeys((*record.terms, *overlay.terms))) if overlay else record.terms,
        entity_urns=record.entity_urns,
        fact_references=tuple(overlay.fact_references) if overlay else (),
        standing=standing,
        flags=record.flags,
    )
