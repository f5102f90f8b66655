"""The stored links between passages and tables: inferred ones, as stewards have confirmed or dismissed them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from tacit.clock import now
from tacit.index import tuning
from tacit.store.cache import CachedByKey
from tacit.store.engine import Store
from tacit.store.rows import KEYS, select_by
from tacit.store.tables.links import inferred_links, link_decisions

GENERATION = "links"

LinkStatus = Literal["inferred", "confirmed", "dismissed"]

_CACHED_LINKS = 30_000
_STRONGEST = (
    sa.select(inferred_links)
    .where(inferred_links.c.urn == sa.bindparam("urn"))
    .order_by(inferred_links.c.strength.desc(), inferred_links.c.passage)
    .limit(sa.bindparam("limit"))
)
_OF_PAGES = sa.select(inferred_links).where(inferred_links.c.page.in_(KEYS))


@dataclass(frozen=True, slots=True)
class PassageLink:
    page: str
    """The page's reference."""
    passage: str
    urn: str
    strength: float
    """From 0 to 1. A dismissed link has 0."""
    status: LinkStatus = "inferred"


class Links:
    """For every caller alike. Whoever shows a link reads its page and its table as the caller."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._of_tables = CachedByKey(store, GENERATION, self._read_tables, _CACHED_LINKS, lambda links: len(links) + 1)
        self._of_pages = CachedByKey(store, GENERATION, self._read_pages, _CACHED_LINKS, lambda links: len(links) + 1)

    def of_tables(self, urns: Iterable[str]) -> dict[str, list[PassageLink]]:
        """Each table's best few links, strongest first, and those that were dismissed."""
        return self._of_tables.get_many(urns)

    def of_pages(self, references: Iterable[str]) -> dict[str, list[PassageLink]]:
        """Each page's links, less the dismissed ones."""
        return self._of_pages.get_many(references)

    def dismissed(self, urns: Iterable[str]) -> set[str]:
        """The passages that a steward dismissed for one of these tables, and that are linked to none of the others."""
        links = [link for own in self.of_tables(urns).values() for link in own]
        return {link.passage for link in links} - {link.passage for link in links if link.status != "dismissed"}

    def decide(self, link: PassageLink, user_id: str) -> None:
        """Stores the link's status. `inferred` takes an earlier decision back."""
        key = {"page": link.page, "passage": link.passage, "urn": link.urn}
        with self._store.write() as db:
            db.execute(link_decisions.delete().filter_by(**key))
            if link.status != "inferred":
                decision = {"confirmed": link.status == "confirmed", "decided_by": user_id, "decided_at": now()}
                db.execute(self._store.upsert(link_decisions).on_conflict_do_nothing(), key | decision)
            self._store.bump(GENERATION)

    def decisions(self) -> list[dict[str, Any]]:
        """Every stored decision, as its row."""
        with self._store.read() as db:
            return [row._asdict() for row in db.execute(link_decisions.select().order_by(*link_decisions.primary_key))]

    def restore(self, decisions: Iterable[Mapping[str, Any]]) -> None:
        """Stores rows that `decisions` gave, except where a later decision is stored."""
        insert = self._store.upsert(link_decisions)
        upsert = insert.on_conflict_do_update(
            index_elements=list(link_decisions.primary_key),
            set_={name: insert.excluded[name] for name in ("confirmed", "decided_by", "decided_at")},
            where=link_decisions.c.decided_at <= insert.excluded.decided_at,
        )
        with self._store.write() as db:
            for decision in decisions:
                db.execute(upsert, dict(decision))
            self._store.bump(GENERATION)

    def _read_tables(self, urns: list[str]) -> Mapping[str, list[PassageLink]]:
        found = {}
        with self._store.read() as db:
            decided = _decided(db, link_decisions.c.urn, urns)
            for urn in urns:
                own = [link for link in decided.values() if link.urn == urn]
                rows = db.execute(_STRONGEST, {"urn": urn, "limit": tuning.LINKS_PER_TABLE + len(own)})
                inferred = [PassageLink(*row) for row in rows if tuple(row[:3]) not in decided]
                found[urn] = sorted([*own, *inferred], key=lambda link: -link.strength)
        return found

    def _read_pages(self, references: list[str]) -> Mapping[str, list[PassageLink]]:
        with self._store.read() as db:
            links = {tuple(row[:3]): PassageLink(*row) for row in select_by(db, _OF_PAGES, references)}
            links |= _decided(db, link_decisions.c.page, references)
        found: dict[str, list[PassageLink]] = {reference: [] for reference in references}
        for link in sorted(links.values(), key=lambda link: -link.strength):
            if link.status != "dismissed":
                found[link.page].append(link)
        return found


def _decided(db: sa.Connection, end: sa.Column[str], keys: list[str]) -> dict[tuple[str, ...], PassageLink]:
    rows = select_by(db, sa.select(link_decisions).where(end.in_(KEYS)), keys)
    return {
        tuple(row[:3]): PassageLink(row.page, row.passage, row.urn, tuning.CONFIRMED_LINK, "confirmed")
        if row.confirmed
        else PassageLink(row.page, row.passage, row.urn, 0.0, "dismissed")
        for row in rows
    }
