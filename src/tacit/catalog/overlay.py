"""Promoted facts, laid over the catalog on every read so that no source's own text changes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    from tacit.access.caller import Caller

PlacedKind = Literal[
    "description",
    "tag",
    "remove_tag",
    "glossary_term",
    "link",
    "deprecation",
    "saved_query",
    "incident",
    "resolve_incident",
    "property",
    "remove_property",
    "structured_property",
    "remove_structured_property",
]


@dataclass(frozen=True, slots=True)
class Placed:
    """One promoted change to a table, a column or a glossary entry.

    | kind | `value` | `name` | `detail` |
    |---|---|---|---|
    | description | the text | | |
    | tag, remove_tag, glossary_term | a name or URN | | |
    | link | the URL | its label | |
    | deprecation | the note | | the replacement's URN, if any |
    | saved_query | the SQL | its name | its description |
    | incident | the text | its title | |
    | resolve_incident | the incident's URN | | |
    | property, structured_property | the value | the key | |
    | remove_property, remove_structured_property | | the key | |
    """

    kind: PlacedKind
    value: str = ""
    name: str = ""
    detail: str = ""
    column: str | None = None
    replace: bool = False
    """For a description: hide what came before it, where otherwise it is added."""
    id: str = ""
    """Makes the URN of a saved query or an incident: `urn:li:query:<id>`."""
    references: tuple[str, ...] = ()
    """The facts behind it, for the audit's list of knowledge served."""


class Overlay(Protocol):
    def placed_on(self, caller: Caller, urns: Collection[str]) -> Mapping[str, Sequence[Placed]]:
        """What is placed on each URN now, oldest first; URNs with nothing may be left out.

        Called once by every catalog read. Search documents are made as `Caller.system()`: call
        `Catalog.refresh(urns)` whenever the answer for those URNs changes.
        """
        ...
