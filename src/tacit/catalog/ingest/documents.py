"""What the search index holds for each catalog entry."""

from collections.abc import Sequence

from tacit.catalog.model.types import Column, Entity, SavedQuery, Table
from tacit.index.documents import Document, Source

GOVERNANCE_KINDS = ("glossaryTerm", "tag", "domain", "dataProduct")


def table_document(table: Table) -> Document:
    """Leaves out what changes often, such as counts and date ranges, so that it is seldom embedded again."""
    labels = (*table.terms, *table.tags, *table.data_products, *filter(None, [table.domain]))
    lines = [
        table.description,
        table.deprecation.note if table.deprecation else "",
        *map(_column_line, table.columns),
        ", ".join(label.name for label in labels),
    ]
    return Document(
        source=Source.CATALOG,
        reference=table.urn,
        title=table.name,
        text="\n".join(filter(None, lines)),
        terms=[table.short_name],
        entity_urns=[table.urn],
        connection=table.connections[0] if table.live and len(table.connections) == 1 else None,
    )


def entity_document(entity: Entity, named_tables: Sequence[str]) -> Document:
    """It is hidden from those who are barred from a table that its text names."""
    return Document(
        source=Source.GOVERNANCE,
        reference=entity.urn,
        title=entity.name,
        text=entity.description,
        terms=[entity.name, *entity.synonyms] if entity.kind == "glossaryTerm" and entity.description else [],
        entity_urns=[entity.urn, *named_tables],
    )


def query_document(query: SavedQuery, tables: Sequence[str]) -> Document:
    return Document(
        source=Source.QUERIES,
        reference=query.urn,
        title=query.name,
        text="\n".join(filter(None, (query.description, query.statement))),
        entity_urns=list(tables),
    )


def _column_line(column: Column) -> str:
    notes = [column.description, *(term.name for term in column.terms)]
    if column.values and not all(value.lstrip("-").isdigit() for value in column.values.values):
        notes.append(", ".join(column.values.values))
    noted = "; ".join(" ".join(note.split()) for note in notes if note)
    return f"{column.name}: {noted}" if noted else column.name
