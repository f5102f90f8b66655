"""A page is hidden from whoever is barred from anything that it is filed on."""

from collections.abc import Collection

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.pages.cache import GENERATION
from tacit.pages.citations import ENTITY_TYPES
from tacit.pages.records import LIVE
from tacit.query.services import QueryServices
from tacit.references import CONNECTION_PREFIX, parse_mcp_reference
from tacit.store.cache import Cached
from tacit.store.engine import Store
from tacit.store.tables.pages import page_links, pages

_CITED = sa.select(page_links.c.target).where(page_links.c.type.in_(ENTITY_TYPES)).distinct()


class PageVisibility:
    def __init__(self, store: Store, catalog: Catalog, query: QueryServices) -> None:
        self._catalog = catalog
        self._query = query
        self._cited = Cached(store, GENERATION, lambda db: frozenset(db.scalars(_CITED)))

    def barred_among(self, caller: Caller, references: Collection[str]) -> set[str]:
        if not references:
            return set()
        barred = self._catalog.barred_among(caller, references)
        if own := [reference for reference in references if reference.startswith("mcp:")]:
            operations = self._query.apis.barred_references(caller)
            barred |= {each for each in own if each in operations or not _allows_its_connection(caller, each)}
        return barred

    def condition(self, caller: Caller) -> sa.ColumnElement[bool]:
        """True of the rows of `pages` that the caller may see."""
        barred = self.barred_among(caller, self._cited.get())
        if not barred:
            return LIVE
        cites = page_links.alias()
        return LIVE & pages.c.id.not_in(sa.select(cites.c.page_id).where(cites.c.target.in_(barred)))


def reference_parts(reference: str) -> tuple[str, str]:
    """The two halves of `mcp:connection:(kind,name)` or `mcp:endpoint:(name,operation)`."""
    parsed = parse_mcp_reference(reference)
    first, _, second = (parsed.id if parsed else "").removeprefix("(").removesuffix(")").partition(",")
    return first.strip(), second.strip()


def _allows_its_connection(caller: Caller, reference: str) -> bool:
    first, second = reference_parts(reference)
    return caller.allows_connection(second if reference.startswith(CONNECTION_PREFIX) else first)
