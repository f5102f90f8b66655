"""Applies promoted facts to a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from tacit.catalog.merging import union
from tacit.catalog.model import Column, Deprecation, Incident, Label, Link, SavedQuery, Table
from tacit.catalog.overlay import Placed
from tacit.catalog.urns import canonical_urn

T = TypeVar("T")
Labelled = TypeVar("Labelled", Table, Column)
Labeller = Callable[[str], Label]


def place(table: Table, changes: Sequence[Placed], label: Labeller) -> Table:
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


def described(text: str, change: Placed) -> str:
    if change.replace or not text:
        return change.value
    return text if change.value in text else f"{text}\n\n{change.value}"


def _on_either(target: Labelled, change: Placed, label: Labeller) -> Labelled:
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


def _on_table(table: Table, change: Placed, label: Labeller) -> Table:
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
    return name if name.startswith("urn:li:") else f"urn:li:{kind}:{name}"


def _with(labels: tuple[Label, ...], new: Label) -> tuple[Label, ...]:
    return labels if any(new.urn == old.urn or new.name == old.name for old in labels) else (*labels, new)


def _without(mapping: Mapping[str, T], key: str) -> dict[str, T]:
    return {name: value for name, value in mapping.items() if name != key}
