"""References as people read them: a name, and the screen that shows the thing."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.types import Table
from tacit.errors import NotFound
from tacit.memory.facts import Facts
from tacit.memory.model import FactView, fact_id
from tacit.pages.citations import dotted_names
from tacit.pages.model import Page, PageLabel
from tacit.pages.pages import Pages
from tacit.portal.rendering import address
from tacit.references import INSIGHT_PREFIX, PAGE_PREFIX, parse_dataset_urn, parse_mcp_reference
from tacit.review.changesets import PAGE_TARGET
from tacit.review.reviewers import Reviewers
from tacit.text.output import clip

_LABEL_CHARACTERS = 90


@dataclass(frozen=True)
class Named:
    """`href` is empty for what is gone, or not the reader's to see."""

    label: str
    kind: str
    href: str = ""


def page_path(page: Page | PageLabel) -> str:
    return f"/pages/{page.slug or page.id}"


def link_to(table: Table) -> str:
    """How a page names the table: by its name, wherever that is read back as the table."""
    return f"[[{table.name}]]" if dotted_names(table.name) == [table.name.lower()] else table.urn


@dataclass(frozen=True)
class Names:
    _catalog: Catalog
    _pages: Pages
    _facts: Facts
    _reviewers: Reviewers

    def table_called(self, caller: Caller, name: str) -> Named | None:
        table = self._catalog.resolve(caller, name).table if dotted_names(name) else None
        return _table(table) if table else None

    def of(self, caller: Caller, references: Iterable[str]) -> dict[str, Named]:
        """Has an entry for every reference."""
        wanted = set(references)
        urns = {reference for reference in wanted if reference.startswith("urn:")}
        keys = {each: each.removeprefix(PAGE_TARGET) for each in wanted if each.startswith((PAGE_TARGET, PAGE_PREFIX))}
        fact_references = {each for each in wanted if fact_id(each) != each}

        named = {urn: _table(table) for urn, table in self._catalog.tables(caller, urns).items()}
        for urn, entity in self._catalog.entities(caller, urns - named.keys()).items():
            named[urn] = Named(entity.name, "term", address("/catalog/entry", urn=urn))
        pages = self._pages.get_many(caller, keys.values())
        for reference, key in keys.items():
            if page := pages.get(key):
                named[reference] = Named(page.title, "page", address(page_path(page)))
        facts = self._facts.get_many(caller, fact_references)
        named |= {reference: self._fact(caller, reference, facts.get(reference)) for reference in fact_references}
        return {reference: named.get(reference) or _unknown(reference) for reference in wanted}

    def _fact(self, caller: Caller, reference: str, view: FactView | None) -> Named:
        id_, shared = fact_id(reference), reference.startswith(INSIGHT_PREFIX)
        if shared and caller.can_review:
            # Reviewers also read a fact that was rolled back, retracted or replaced.
            with suppress(NotFound):
                text = view.text if view else self._reviewers.insight(caller, id_).latest.content
                return Named(clip(text, _LABEL_CHARACTERS), "fact", address(f"/review/{id_}"))
        if view:
            return Named(clip(view.text, _LABEL_CHARACTERS), "fact", address("/catalog/fact", reference=reference))
        return Named("A fact that is no longer shown" if shared else "A personal memory", "fact")


def _table(table: Table) -> Named:
    return Named(table.name, "table", address("/catalog/table", urn=table.urn))


def _unknown(reference: str) -> Named:
    if dataset := parse_dataset_urn(reference):
        return Named(dataset.name, "table")
    if reference.startswith(PAGE_TARGET):
        return Named(reference.removeprefix(PAGE_TARGET), "page")
    parsed = parse_mcp_reference(reference)
    return (
        Named("A page that is gone", "page") if parsed and parsed.type == "knowledge_page" else Named(reference, "term")
    )
