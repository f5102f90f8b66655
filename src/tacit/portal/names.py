"""References as people read them: a name, and the screen that shows the thing."""

from collections.abc import Iterable
from dataclasses import dataclass

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.memory.facts import Facts
from tacit.memory.model import FactView, fact_id
from tacit.pages.model import Page, PageLabel
from tacit.pages.pages import Pages
from tacit.portal.rendering import address
from tacit.references import INSIGHT_PREFIX, PAGE_PREFIX, parse_dataset_urn, parse_mcp_reference
from tacit.review.changesets import PAGE_TARGET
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


class Names:
    def __init__(self, catalog: Catalog, pages: Pages, facts: Facts) -> None:
        self._catalog = catalog
        self._pages = pages
        self._facts = facts

    def of(self, caller: Caller, references: Iterable[str]) -> dict[str, Named]:
        """Has an entry for every reference."""
        wanted = set(references)
        urns = {reference for reference in wanted if reference.startswith("urn:")}
        keys = {each: each.removeprefix(PAGE_TARGET) for each in wanted if each.startswith((PAGE_TARGET, PAGE_PREFIX))}
        fact_references = {each for each in wanted if fact_id(each) != each}

        named = {
            urn: Named(table.name, "table", address("/catalog/table", urn=table.urn))
            for urn, table in self._catalog.tables(caller, urns).items()
        }
        for urn, entity in self._catalog.entities(caller, urns - named.keys()).items():
            named[urn] = Named(entity.name, "term", address("/catalog/entry", urn=urn))
        pages = self._pages.get_many(caller, keys.values())
        for reference, key in keys.items():
            if page := pages.get(key):
                named[reference] = Named(page.title, "page", address(page_path(page)))
        facts = self._facts.get_many(caller, fact_references)
        named |= {reference: _fact(caller, reference, facts.get(reference)) for reference in fact_references}
        return {reference: named.get(reference) or _unknown(reference) for reference in wanted}


def _fact(caller: Caller, reference: str, view: FactView | None) -> Named:
    id_, shared = fact_id(reference), reference.startswith(INSIGHT_PREFIX)
    label = f"Fact {id_[:8]}" if shared else "A personal memory"
    if view:
        label = clip(view.text, _LABEL_CHARACTERS)
    if shared and caller.can_review:
        return Named(label, "fact", address(f"/review/{id_}"))
    return Named(label, "fact", address("/catalog/fact", reference=reference) if view else "")


def _unknown(reference: str) -> Named:
    if dataset := parse_dataset_urn(reference):
        return Named(dataset.name, "table")
    if reference.startswith(PAGE_TARGET):
        return Named(reference.removeprefix(PAGE_TARGET), "page")
    parsed = parse_mcp_reference(reference)
    return (
        Named("A page that is gone", "page") if parsed and parsed.type == "knowledge_page" else Named(reference, "term")
    )
