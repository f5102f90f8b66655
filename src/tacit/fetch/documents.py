"""Each kind of thing as a `document` of `fetch`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tacit.audit.event import AuditEvent
from tacit.catalog.model.definitions import StoredDefinition
from tacit.catalog.model.types import Column, Entity, Table
from tacit.catalog.model.units import ColumnUnit, units_to_show
from tacit.clock import rfc3339
from tacit.history.habits import Habit
from tacit.history.history import QueryExample
from tacit.index.documents import Source
from tacit.pages.model import Page, PageLabel, PageLink
from tacit.query.connection import Connection
from tacit.references import mcp_reference
from tacit.retrieval.linked_passages import LinkedPassage
from tacit.text.output import clean_whole, without_empty

_MAX_COLUMNS = 200
_MAX_ENTITY_TABLES = 50
_ENTITY_SOURCES = {"query": Source.QUERIES, "document": Source.CONTEXT_DOCUMENTS}


@dataclass(frozen=True)
class Found:
    """A document, the knowledge that it delivers, and the pages that it leads to."""

    document: dict[str, Any]
    served: Sequence[str] = ()
    leads_to: Sequence[PageLabel] = field(default=())

    @property
    def reference(self) -> str:
        return str(self.document["reference"])


def page_document(
    page: Page,
    links: Sequence[PageLink],
    suggested: Sequence[PageLabel],
    definitions: Sequence[StoredDefinition],
    *,
    asked_for: bool,
) -> Found:
    """A page reached by a link leaves out its list of references, which its body already shows."""
    document = without_empty(
        reference=page.reference,
        source=Source.PAGES.value,
        title=page.title,
        slug=page.slug,
        summary=page.summary not in page.body and page.summary,
        body=page.body,
        origin=page.origin,
        reviewed_facts=list(page.fact_references),
        terms=list(page.terms),
        definitions=[definition.to_json() for definition in definitions],
        check=page.standing and page.standing.to_json(),
        flags=list(page.flags),
        entity_urns=list(page.entity_urns),
        references=asked_for and [_reference(link) for link in links],
        suggested=[signpost(label) for label in suggested],
    )
    served = page.fact_references if page.withheld else (page.reference, *page.fact_references)
    return Found(document, served, [link.page for link in links if link.page])


def signpost(label: PageLabel) -> dict[str, str]:
    return {"reference": label.reference, "title": label.title}


def _reference(link: PageLink) -> dict[str, Any]:
    shown: dict[str, Any] = {"reference": link.urn, "type": link.type}
    if link.page and link.page.slug:
        shown["slug"] = link.page.slug
    if not link.exists:
        shown["exists"] = False
    return shown


def table_document(
    table: Table, definitions: Sequence[StoredDefinition], habits: Sequence[Habit], linked: Sequence[LinkedPassage]
) -> Found:
    location, deprecation = table.location, table.deprecation
    units = units_to_show(table, definitions)
    left_out = len(table.columns) - _MAX_COLUMNS
    content = without_empty(
        name=table.name,
        description=clean_whole(table.description),
        deprecation=deprecation
        and without_empty(deprecated=True, note=clean_whole(deprecation.note), replacement=deprecation.replacement),
        columns=[_column(column, units.get(column.name.lower())) for column in table.columns[:_MAX_COLUMNS]],
        columns_left_out=left_out > 0 and f"{left_out} more; describe the table to list them all.",
        primary_key=list(table.primary_key),
        row_count=table.row_count,
        observed=table.observed,
        unreviewed_habits=[habit.summary for habit in habits if not habit.is_settled_by(definitions)],
        tags=[tag.name for tag in table.tags],
        glossary_terms=[term.name for term in table.terms],
        domain=table.domain and table.domain.name,
        owners=[owner.email or owner.name or owner.urn for owner in table.owners],
        incidents=[clean_whole(incident.title) for incident in table.incidents],
        storage=table.storage and without_empty(bucket=table.storage.bucket, prefix=table.storage.prefix),
    )
    document = without_empty(
        reference=table.urn,
        source=Source.CATALOG.value,
        title=table.name,
        content=content,
        definitions=[definition.to_json() for definition in definitions],
        linked_passages=[passage.to_json() for passage in linked],
        entity_urns=[table.urn],
        verifiable=location
        and table.live
        and without_empty(urn=table.urn, query_table=table.name, connection=location.connection),
    )
    served = (*(each.reference for each in definitions), *(each.page.reference for each in linked))
    return Found(document, (*table.knowledge, *served))


def example_document(example: QueryExample) -> Found:
    document = {"reference": example.reference, "source": Source.PAST_QUERIES.value, "title": example.title}
    return Found(document | {"content": example.sql, "entity_urns": list(example.urns)})


def _column(column: Column, unit: ColumnUnit | None) -> dict[str, Any]:
    values = column.values
    return without_empty(
        name=column.name,
        type=column.type,
        description=clean_whole(column.description),
        unit=unit and unit.unit.name,
        tags=[tag.name for tag in column.tags],
        values=values and values.complete and list(values.values),
        sample_values=values and not values.complete and list(values.values),
        range=column.range and [column.range.low, column.range.high],
    )


def entity_document(entity: Entity) -> Found:
    content = without_empty(
        type=entity.kind,
        statement=entity.statement,
        synonyms=list(entity.synonyms),
        parent=entity.parent and entity.parent.name,
        domain=entity.domain and entity.domain.name,
        owners=[owner.email or owner.name or owner.urn for owner in entity.owners],
        properties=dict(entity.properties),
        deprecation=entity.deprecation and without_empty(deprecated=True, note=clean_whole(entity.deprecation.note)),
        table_count=len(entity.table_urns) > _MAX_ENTITY_TABLES and len(entity.table_urns),
    )
    document = without_empty(
        reference=entity.urn,
        source=_ENTITY_SOURCES.get(entity.kind, Source.GOVERNANCE).value,
        title=entity.name,
        body=clean_whole(entity.description),
        content=content,
        entity_urns=list(entity.table_urns[:_MAX_ENTITY_TABLES]),
    )
    return Found(document, entity.knowledge)


def call_document(event: AuditEvent) -> Found:
    content = without_empty(
        tool=event.tool_name,
        arguments=event.parameters,
        connection=event.connection,
        purpose=event.purpose,
        called_by=event.user_email,
        called_at=rfc3339(event.timestamp),
        outcome="succeeded" if event.success else "failed",
        error=event.error_message,
        knowledge_served=event.knowledge_served,
    )
    reference = mcp_reference("call", event.id)
    return Found({"reference": reference, "source": "calls", "title": event.tool_name, "content": content})


def connection_document(connection: Connection) -> Found:
    content = without_empty(kind=connection.kind, name=connection.name, is_default=connection.is_default)
    return Found(
        without_empty(
            reference=connection.reference,
            source="connections",
            title=connection.name,
            body=connection.description,
            content=content,
        )
    )


def definitions_document(reference: str, definitions: Sequence[StoredDefinition]) -> Found:
    document = {
        "reference": reference,
        "source": "definitions",
        "title": definitions[0].definition.term,
        "definitions": [definition.to_json() for definition in definitions],
    }
    return Found(document, [definition.reference for definition in definitions])
