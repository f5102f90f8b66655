"""Promoted facts, laid over the catalog on every read so that no source's own text changes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Protocol, TypeVar

from tacit.catalog.model.merging import union
from tacit.catalog.model.types import Column, Deprecation, Incident, Label, Link, SavedQuery, Table
from tacit.catalog.model.urns import canonical_urn
from tacit.references import entity_urn

if TYPE_CHECKING:
    from tacit.access.caller import Caller

OverlayKind = Literal[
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
class OverlayChange:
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

    kind: OverlayKind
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
    def placed_on(self, caller: Caller, urns: Collection[str]) -> Mapping[str, Sequence[OverlayChange]]:
        """What is placed on each URN now, oldest first; URNs with nothing may be left out.

        Called once by every catalog read. Search documents are made as `Caller.system()`: call
        `Catalog.refresh(urns)` whenever the answer for those URNs changes.
        """
        ...


T = TypeVar("T")
Labelled = TypeVar("Labelled", Table, Column)
Labeller = Callable[[str], Label]


def apply_overlay(table: Table, changes: Sequence[OverlayChange], label: Labeller) -> Table:
    for change in changes:
        if change.column is None:
            table = _on_table(table, change, label)
        elif column := table.column(change.column):
            changed = _on_either(column, change, label)
            table = replace(table, columns=tuple(changed if c is column else c for c in table.columns))
        elif not table.live:
            added = _on_either(Column(change.column, field_path=change.column), change, label)
            table = replace(table, columns=(*table.columns, added))
    return replace(table, knowledge=union(change.references for change in changes))


def described(text: str, change: OverlayChange) -> str:
    if change.replace or not text:
        return change.value
    return text if change.value in text else f"{text}\n\n{change.value}"


def _on_either(target: Labelled, change: OverlayChange, label: Labeller) -> Labelled:
    match change.kind:
        case "description":
            return replace(target, description=described(target.description, change))
        case "tag":
            return replace(target, tags=_with(target.tags, label(_urn("tag", change.value))))
        case "remove_tag":
            names = (_urn("tag", change.value), change.value)
            return replace(target, tags=tuple(t for t in target.tags if t.urn not in names and t.name not in names))
        case "glossary_term":
            return replace(target, terms=_with(target.terms, label(_urn("glossaryTerm", change.value))))
        case "property":
            return replace(target, properties={**target.properties, change.name: change.value})
        case "remove_property":
            return replace(target, properties=_without(target.properties, change.name))
    return target


def _on_table(table: Table, change: OverlayChange, label: Labeller) -> Table:
    match change.kind:
        case "link":
            others = (link for link in table.links if link.url != change.value)
            return replace(table, links=(*others, Link(change.value, change.name)))
        case "deprecation":
            return replace(
                table, deprecation=Deprecation(change.value, replacement_urn=canonical_urn(change.detail) or None)
            )
        case "saved_query":
            query = SavedQuery(
                _urn("query", change.id), change.value, change.name, change.detail, "MANUAL", (table.urn,)
            )
            return replace(table, saved_queries=(*(q for q in table.saved_queries if q.urn != query.urn), query))
        case "incident":
            incident = Incident(_urn("incident", change.id), change.name or change.value, description=change.value)
            return replace(table, incidents=(*(i for i in table.incidents if i.urn != incident.urn), incident))
        case "resolve_incident":
            return replace(table, incidents=tuple(i for i in table.incidents if i.urn != change.value))
        case "structured_property":
            return replace(table, structured_properties={**table.structured_properties, change.name: (change.value,)})
        case "remove_structured_property":
            return replace(table, structured_properties=_without(table.structured_properties, change.name))
    return _on_either(table, change, label)


def _urn(kind: str, name: str) -> str:
    return name if name.startswith("urn:li:") else entity_urn(kind, name)


def _with(labels: tuple[Label, ...], new: Label) -> tuple[Label, ...]:
    return labels if any(new.urn == old.urn or new.name == old.name for old in labels) else (*labels, new)


def _without(mapping: Mapping[str, T], key: str) -> dict[str, T]:
    return {name: value for name, value in mapping.items() if name != key}
