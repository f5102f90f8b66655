"""What DataHub keeps about a table in entities of their own: its columns and its assertions."""

from collections.abc import Iterable

from tacit.catalog.model.facets import Facet, FieldNote
from tacit.catalog.model.merging import merge, union
from tacit.catalog.model.types import PERSONAL_TAGS, SENSITIVE_TAGS, Incident, Label, is_marked
from tacit.catalog.model.urns import parse_field_urn
from tacit.references import entity_urn


def with_column_entities(table: Facet, columns: Iterable[tuple[str, Facet]]) -> Facet:
    notes = tuple(_note(field[1], facet) for urn, facet in columns if (field := parse_field_urn(urn)))
    return merge([[table], [Facet(fields=notes)]]) if notes else table


def failing(assertions: Iterable[tuple[str, Facet]]) -> tuple[Incident, ...]:
    """An assertion is an open incident for as long as its latest run failed."""
    return tuple(
        Incident(urn, f"Failing check: {facet.name}", "ASSERTION", facet.description)
        for urn, facet in assertions
        if facet.state == "FAILING"
    )


def _note(name: str, facet: Facet) -> FieldNote:
    properties = facet.structured_properties
    return FieldNote(
        name=name,
        description=facet.description,
        nested="." in name,
        tags=union([facet.tags, *(_privacy_tags(key, values) for key, values in properties.items())]),
        terms=facet.terms,
        properties={key: ", ".join(values) for key, values in properties.items()},
    )


def _privacy_tags(key: str, values: Iterable[str]) -> list[str]:
    """`security=pii` and `pii=true` both mean what the tag `pii` does."""
    names = [key.rpartition(".")[2] if value.lower() in ("true", "yes") else value for value in values]
    marks = (*PERSONAL_TAGS, *SENSITIVE_TAGS)
    return [entity_urn("tag", name) for name in names if len(name) <= 40 and is_marked([Label("", name)], marks)]
