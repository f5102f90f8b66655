"""A page is hidden from whoever is barred from anything that it is filed on, or that its SQL reads."""

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.access import Access
from tacit.pages.citations import ENTITY_TYPES
from tacit.pages.drafts import definitions_of
from tacit.pages.model import PageDraft
from tacit.pages.records import GENERATION, LIVE
from tacit.store.cache import Cached
from tacit.store.engine import Store
from tacit.store.tables.pages import page_links, pages

_CITED = sa.select(page_links.c.target).where(page_links.c.type.in_(ENTITY_TYPES)).distinct()


class PageVisibility:
    def __init__(self, store: Store, access: Access) -> None:
        self._access = access
        self._cited = Cached(store, GENERATION, lambda db: frozenset(db.scalars(_CITED)))

    def condition(self, caller: Caller) -> sa.ColumnElement[bool]:
        """True of the rows of `pages` that are filed on nothing barred."""
        barred = self._access.barred_among(caller, self._cited.get())
        if not barred:
            return LIVE
        cites = page_links.alias()
        return LIVE & pages.c.id.not_in(sa.select(cites.c.page_id).where(cites.c.target.in_(barred)))

    def allows_sql(self, caller: Caller, draft: PageDraft) -> bool:
        """A page is not filed on a table that the catalog lacks, nor are older versions on what subqueries read."""
        if not draft.properties or "definitions" not in draft.properties or not self._access.is_limited(caller):
            return True
        return self._access.allows_definitions(caller, definitions_of(draft.properties))
