"""The catalog's blocks on `datahub_*` and `s3_*` results."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tacit.catalog.model.types import Storage, Table
from tacit.clock import rfc3339
from tacit.config.enrichment import EnrichmentSection
from tacit.enrichment import shapes
from tacit.enrichment.pieces import Piece, Rank
from tacit.references import TableName
from tacit.text.output import without_empty

# The properties in which DataHub's S3 ingestion keeps them.
_COUNTS = {"object_count": "number_of_files", "total_size": "size_in_bytes"}
_COUNT = re.compile(r"[0-9]{1,20}")


def entity_pieces(tables: Mapping[str, Table], settings: EnrichmentSection) -> Iterator[Piece]:
    """How to query each dataset, or where it lies. `tables` is keyed by URN as the result spells it."""
    for urn, table in tables.items():
        if table.storage and settings.datahub_storage_enrichment:
            yield Piece("storage_context", _storage_context(table, table.storage), Rank.TABLE, urn)
        if not settings.datahub_query_enrichment:
            continue
        if table.location or not table.storage:
            yield Piece("query_context", _query_context(table, settings), Rank.TABLE, urn)
        if table.saved_queries:
            curated = {"has_curated_queries": True, "curated_query_count": len(table.saved_queries)}
            yield Piece("curated_query_context", curated, Rank.EXTRA, urn)


def object_pieces(tables: Sequence[Table]) -> Iterator[Piece]:
    if tables:
        context = {
            "matching_datasets": [shapes.matching_dataset(table) for table in tables],
            "note": "Catalog entries for datasets at this location.",
        }
        yield Piece(
            "semantic_context", context, Rank.TABLE, served=[ref for table in tables for ref in table.knowledge]
        )


def fallback_piece(queried: TableName, similar: Sequence[Table]) -> Piece:
    matches = [
        {"urn": table.urn, "name": table.name, "platform": table.platform}
        | without_empty(
            description=shapes.description(table),
            tags=shapes.tag_names(table.tags),
            domain=table.domain and table.domain.name,
        )
        for table in similar
    ]
    fallback = {
        "queried_table": str(queried),
        "match_kind": "semantic",
        "note": "The catalog has no entry for this table. These are similar, and may describe other data.",
        "suggested_matches": matches,
    }
    return Piece(
        "semantic_fallback", fallback, Rank.TABLE, served=[ref for table in similar for ref in table.knowledge]
    )


def _query_context(table: Table, settings: EnrichmentSection) -> dict[str, Any]:
    place = table.location
    if place is None:
        return {"available": False, "error": "No connection serves this dataset."}
    name = place.name.sql
    if not table.live:
        return {"available": False, "error": f"The last crawl of {place.connection} did not find {name}."}
    context: dict[str, Any] = {"available": True, "query_table": name, "connection": place.connection}
    if len(table.connections) > 1:
        context["available_connections"] = list(table.connections)
    if settings.estimate_row_counts and table.row_count is not None:
        context["estimated_rows"] = table.row_count
    if settings.search_schema_preview and (columns := [column for column in table.columns if not column.nested]):
        keys = {name.lower() for name in table.primary_key}
        keys |= {name.lower() for key in table.foreign_keys for name in key.columns}
        columns.sort(key=lambda column: not (column.name.lower() in keys or column.name.lower().endswith("_id")))
        preview = columns[: settings.schema_preview_max_columns]
        context["schema_preview"] = [{"name": column.name, "type": column.type} for column in preview]
        context["total_columns"] = len(columns)
    return context | without_empty(deprecation=shapes.deprecation(table))


def _storage_context(table: Table, storage: Storage) -> dict[str, Any]:
    counts = {
        key: int(text) for key, name in _COUNTS.items() if _COUNT.fullmatch(text := table.properties.get(name, ""))
    }
    return {"available": storage.connection is not None, "bucket": storage.bucket, **counts} | without_empty(
        prefix=storage.prefix,
        connection=storage.connection,
        last_updated=table.last_modified and rfc3339(table.last_modified),
        error="" if storage.connection else "No S3 connection serves this dataset.",
    )
