"""A definition is hidden with the page or fact that owns it."""

from collections.abc import Set
from dataclasses import dataclass

from tacit.access.caller import Caller
from tacit.catalog.access import Access
from tacit.claims.claims import Claims
from tacit.memory.facts import Facts
from tacit.pages.pages import Pages
from tacit.references import FACT_PREFIXES, PAGE_PREFIX


@dataclass(frozen=True)
class DefinitionOwners:
    _access: Access
    _claims: Claims
    _pages: Pages
    _facts: Facts

    def hidden(self, caller: Caller, references: Set[str]) -> Set[str]:
        """Those that are withheld, or barred to the caller."""
        withheld = references & self._claims.withheld()
        if not self._access.is_limited(caller):
            return withheld
        pages = {reference for reference in references if reference.startswith(PAGE_PREFIX)}
        facts = {reference for reference in references if reference.startswith(FACT_PREFIXES)}
        visible = {*self._pages.get_many(caller, pages), *self._facts.get_many(caller, facts)}
        return withheld | (pages | facts) - visible
