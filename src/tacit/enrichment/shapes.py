"""Tables and columns in the shapes that context blocks give them."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from tacit.catalog.model.types import Column, Label, Table
from tacit.clock import rfc3339
from tacit.text.output import MAX_TEXT_CHARS, clean, without_empty

_MAX_ITEMS = 20
_MAX_ASSERTIONS = 10
_SHORT = 300
_TAG = re.compile(r"[\w-]{1,100}")
_CRITICAL = re.compile(r"pii|sensitive|quality|restricted|confidential", re.IGNORECASE)


def semantic_context(table: Table) -> dict[str, Any]:
    return {
        "table": table.name,
        "urn": table.urn,
        "description": description(table),
        "owners": owners(table) or None,
        "tags": tag_names(table.tags) or None,
        "domain": _label(table.domain) if table.domain else None,
        "quality_score": None,
        "deprecation": deprecation(table),
    } | without_empty(
        glossary_terms=[_label(term) for term in table.terms[:_MAX_ITEMS]],
        custom_properties={
            clean(key, 100): clean(value, _SHORT) for key, value in list(table.properties.items())[:_MAX_ITEMS]
        },
        last_modified=table.last_modified and rfc3339(table.last_modified),
        structured_properties=[
            {"qualified_name": clean(name, 100), "values": [clean(value, _SHORT) for value in values[:_MAX_ITEMS]]}
            | without_empty(display_name=clean(table.property_titles.get(name, ""), 100))
            for name, values in list(table.structured_properties.items())[:_MAX_ITEMS]
        ],
        active_incidents=len(table.incidents),
        incidents=[
            {"urn": each.urn, "type": each.type, "title": clean(each.title, _SHORT), "state": each.state}
            | without_empty(
                description=clean(each.description, _SHORT), created=each.created_at and rfc3339(each.created_at)
            )
            for each in table.incidents[:5]
        ],
        data_contract=_contract(table),
        observed=clean(table.observed),
        ambiguous_entries=list(table.candidates[:5]),
    )


def additional_table(table: Table) -> dict[str, Any]:
    return {"table": table.name, "description": description(table), "urn": table.urn} | without_empty(
        deprecation=deprecation(table),
        tags=tag_names(table.tags),
        owners=owners(table),
        observed=clean(table.observed),
        active_incidents=len(table.incidents),
        data_contract=_contract(table),
    )


def compact_context(table: Table) -> dict[str, Any]:
    return without_empty(
        urn=table.urn,
        domain=table.domain and _label(table.domain),
        deprecation=deprecation(table),
        critical_tags=critical_tags(table.tags),
        active_incidents=len(table.incidents),
        data_contract=table.contract and table.contract.status == "FAILING" and _contract(table),
    )


def matching_dataset(table: Table) -> dict[str, Any]:
    return {"urn": table.urn, "name": table.name, "description": description(table)} | without_empty(
        owners=owners(table),
        tags=tag_names(table.tags),
        domain=table.domain and clean(table.domain.name, 100),
        deprecation=deprecation(table),
    )


def column_context(column: Column) -> dict[str, Any] | None:
    """None for a column that nobody has documented."""
    if not (column.description or column.terms or column.tags):
        return None
    return {
        "description": clean(column.description),
        "glossary_terms": [_label(term) for term in column.terms[:_MAX_ITEMS]] or None,
        "tags": tag_names(column.tags) or None,
        "is_pii": column.is_pii,
        "is_sensitive": column.is_sensitive,
    } | without_empty(inherited_from=column.inherited_from and asdict(column.inherited_from))


def column_values(column: Column) -> dict[str, Any] | None:
    if column.values:
        seen = column.values.observed_at
        shown = {"values": [clean(value, 80) for value in column.values.values[:50]]}
        complete = column.values.complete and len(column.values.values) <= 50
    elif column.range:
        seen, complete = column.range.observed_at, column.range.complete
        shown = without_empty(**{"from": column.range.low, "to": column.range.high})
    else:
        return None
    return {**shown, "complete": complete} | without_empty(as_of=seen and seen.date().isoformat())


def description(table: Table) -> str:
    """Promoted facts come last in a description, so a long one is cut in its middle."""
    text = table.description
    if len(text) <= MAX_TEXT_CHARS or not table.knowledge:
        return clean(text)
    half = MAX_TEXT_CHARS // 2
    return f"{clean(text, half)} {clean(text[-half + 1 :])}"


def deprecation(table: Table) -> dict[str, Any] | None:
    found = table.deprecation
    if found is None:
        return None
    return {"deprecated": True} | without_empty(
        note=clean(found.note, 500),
        actor=found.actor,
        decommission_date=found.decommission_at and rfc3339(found.decommission_at),
        replacement=found.replacement,
    )


def owners(table: Table) -> list[dict[str, Any]]:
    return [
        {"urn": owner.urn, "type": owner.type}
        | without_empty(name=clean(owner.name, 100), email=clean(owner.email, 100))
        for owner in table.owners[:_MAX_ITEMS]
    ]


def tag_names(tags: Iterable[Label]) -> list[str]:
    return [tag.name for tag in tags if _TAG.fullmatch(tag.name)][:_MAX_ITEMS]


def critical_tags(tags: Iterable[Label]) -> list[str]:
    return [name for name in tag_names(tags) if _CRITICAL.search(name)]


def _contract(table: Table) -> dict[str, Any] | None:
    if table.contract is None:
        return None
    results = sorted(table.contract.assertion_results, key=lambda result: result.status != "FAILING")
    return {"status": table.contract.status} | without_empty(
        assertion_results=list(map(asdict, results[:_MAX_ASSERTIONS]))
    )


def _label(label: Label) -> dict[str, Any]:
    return {"urn": label.urn, "name": clean(label.name, 100)} | without_empty(description=clean(label.description, 500))
