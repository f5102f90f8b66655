"""A definition is withheld with the page or fact that owns it."""

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import StoredDefinition
from tacit.memory.facts import Facts
from tacit.memory.model import FactView
from tacit.pages.model import Page
from tacit.pages.pages import Pages
from tacit.references import FACT_PREFIXES, PAGE_PREFIX


def deliverable(
    caller: Caller, definitions: list[StoredDefinition], pages: Pages, facts: Facts
) -> list[StoredDefinition]:
    """Those whose page or fact the caller may be given."""
    references = {stored.reference for stored in definitions}
    on_pages = {reference for reference in references if reference.startswith(PAGE_PREFIX)}
    on_facts = {reference for reference in references if reference.startswith(FACT_PREFIXES)}
    owners: dict[str, Page | FactView] = {
        **(pages.get_many(caller, sorted(on_pages)) if on_pages else {}),
        **(facts.get_many(caller, on_facts) if on_facts else {}),
    }
    hidden = {each for each in on_pages | on_facts if each not in owners or owners[each].withheld}
    return [stored for stored in definitions if stored.reference not in hidden]
