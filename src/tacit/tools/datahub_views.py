"""The results of the `datahub_*` tools."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from tacit.catalog.model.types import Column, Deprecation, Entity, Label, Owner, Table
from tacit.clock import rfc3339
from tacit.text.output import clip
from tacit.tools.base import Pageable

if TYPE_CHECKING:
    from tacit.catalog.read.lineage import Lineage

Json = dict[str, Any]

MAX_ASSETS = 200
_SUMMARY_CHARS = 200
_VIEW_CHARS = 8000
_TYPES = {
    "glossaryTerm": "GLOSSARY_TERM",
    "glossaryNode": "GLOSSARY_NODE",
    "dataProduct": "DATA_PRODUCT",
    "corpuser": "CORP_USER",
    "corpGroup": "CORP_GROUP",
}


def urn_of(table: Table) -> str:
    """As DataHub spells it, so that it can be used there too."""
    return table.source_urn or table.urn


def table(table: Table) -> Json:
    storage = table.storage
    return {"urn": urn_of(table), "type": "DATASET", "name": table.short_name} | _set(
        description=table.description,
        platform=table.platform,
        query_table=_query_table(table),
        s3_location=storage and f"s3://{storage.bucket}/{storage.prefix}",
        owners=_owners(table.owners),
        tags=_labels(table.tags),
        glossary_terms=_labels(table.terms),
        domain=table.domain and _label(table.domain),
        data_products=_labels(table.data_products),
        sub_types=list(table.sub_types),
        view_definition=table.view_definition and clip(table.view_definition, _VIEW_CHARS),
        deprecation=_deprecation(table.deprecation),
        properties=dict(table.properties),
        structured_properties=[
            {"qualified_name": k, "values": list(v)} for k, v in table.structured_properties.items()
        ],
        links=[_set(url=link.url, label=link.label) for link in table.links],
        incidents=[
            _set(urn=i.urn, type=i.type, title=i.title, description=i.description, state=i.state)
            for i in table.incidents
        ],
        row_count=table.row_count,
        last_modified=table.last_modified and rfc3339(table.last_modified),
        candidates=list(table.candidates),
        candidates_note=table.candidates and "These entries may describe the same table; none of them was used.",
    )


def entity(entity: Entity) -> Json:
    tables = "assets" if entity.kind == "dataProduct" else "datasets"
    return {"urn": entity.urn, "type": _TYPES.get(entity.kind, entity.kind.upper()), "name": entity.name} | _set(
        description=entity.description,
        synonyms=list(entity.synonyms),
        statement=entity.statement,
        parent_node=entity.parent and entity.parent.urn,
        domain=entity.domain and _label(entity.domain),
        owners=_owners(entity.owners),
        deprecation=_deprecation(entity.deprecation),
        properties=dict(entity.properties),
        **{tables: list(entity.table_urns[:MAX_ASSETS])},
        **{f"total_{tables}": len(entity.table_urns) if len(entity.table_urns) > MAX_ASSETS else None},
    )


def table_summary(table: Table) -> Json:
    deprecated = True if table.deprecation else None
    return _set(
        urn=urn_of(table), name=table.name, description=clip(table.description, _SUMMARY_CHARS), deprecated=deprecated
    )


def entity_summary(entity: Entity) -> Json:
    return _set(
        urn=entity.urn,
        name=entity.name,
        description=clip(entity.description, _SUMMARY_CHARS),
        entity_count=len(entity.table_urns) or None,
    )


def schema(table: Table, offset: int) -> Pageable:
    foreign_keys = [
        _set(
            name=key.name,
            source_fields=list(key.columns),
            foreign_dataset=key.target_urn,
            foreign_fields=list(key.target_columns),
        )
        for key in table.foreign_keys
    ]
    more = _set(name=table.name, primary_keys=list(table.primary_key), foreign_keys=foreign_keys)
    return paged("fields", [_field(column) for column in table.columns[offset:]], offset, len(table.columns), more)


def queries(table: Table, offset: int) -> Pageable:
    items = [
        _set(
            urn=query.urn,
            name=query.name,
            statement=query.statement,
            description=query.description,
            source=query.source,
        )
        for query in table.saved_queries[offset:]
    ]
    return paged("queries", items, offset, len(table.saved_queries), {"total": len(table.saved_queries)})


def lineage(start: Table, lineage: Lineage, direction: str, depth: int, offset: int) -> Pageable:
    shown = {start.urn: urn_of(start)} | {node.urn: node.source_urn or node.urn for node in lineage.nodes}
    place = {node.urn: number for number, node in enumerate(lineage.nodes)}
    nodes = [
        {"urn": shown[node.urn], "type": "DATASET", "name": node.name, "platform": node.platform, "level": node.level}
        | ({"direction": node.direction} if direction == "both" else {})
        for node in lineage.nodes[offset:]
    ]
    more: Json = {"start": urn_of(start), "direction": direction, "depth": depth}
    if not lineage.complete:
        more["incomplete"] = "There are more tables than one walk lists. Ask for less depth, or start from a neighbour."
    if not start.upstreams and start.derived_from and direction != "downstream":
        more["described_sources"] = list(start.derived_from)
    listing = paged("nodes", nodes, offset, len(lineage.nodes), more)

    def first(count: int) -> Json:
        # An edge goes with the later of its two ends, so that each appears on exactly one page.
        here = (edge for edge in lineage.edges if offset <= max(place.get(end, -1) for end in edge) < offset + count)
        return listing.first(count) | {"edges": [{"source": shown[up], "target": shown[down]} for up, down in here]}

    return Pageable(listing.count, first)


def column_lineage(start: Table, tables: Iterable[Table], offset: int) -> Pageable:
    mappings = [
        _set(
            downstream_dataset=urn_of(table) if table is not start else None,
            downstream_column=step.column,
            upstream_dataset=step.upstream_urn,
            upstream_column=step.upstream_column,
            transform=step.transform,
        )
        for table in tables
        for step in table.column_lineage
        if table is start or step.upstream_urn in start.urns
    ]
    return paged("mappings", mappings[offset:], offset, len(mappings), {"dataset_urn": urn_of(start)})


def paged(key: str, items: Sequence[Json], offset: int, total: int, more: Mapping[str, Any]) -> Pageable:
    """`items` start at `offset`. A page that is not the whole list gives the total and the way on."""

    def first(count: int) -> Json:
        data, end = {**more, key: list(items[:count])}, offset + count
        if offset or end < total:
            data["total"] = total
        if end < total:
            data |= {"truncated": True, "next_offset": end, "note": f"Repeat the call with offset {end} for the rest."}
        return data

    return Pageable(len(items), first)


def _field(column: Column) -> Json:
    origin = column.inherited_from
    return {"field_path": column.name, "type": column.type, "nullable": column.nullable} | _set(
        native_type=column.type,
        description=column.description,
        tags=_labels(column.tags),
        glossary_terms=_labels(column.terms),
        inherited_from=origin and asdict(origin),
        values=column.values and list(column.values.values),
        values_complete=column.values and column.values.complete,
    )


def _query_table(table: Table) -> str | None:
    at = table.location
    return at.name.sql if at and table.live else None


def _deprecation(deprecation: Deprecation | None) -> Json | None:
    if deprecation is None:
        return None
    return {"deprecated": True} | _set(
        note=deprecation.note,
        actor=deprecation.actor,
        decommission_date=deprecation.decommission_at and rfc3339(deprecation.decommission_at),
        replacement=deprecation.replacement,
    )


def _owners(owners: Iterable[Owner]) -> list[Json]:
    return [_set(urn=owner.urn, type=owner.type, name=owner.name, email=owner.email) for owner in owners]


def _labels(labels: Iterable[Label]) -> list[Json]:
    return [_label(label) for label in labels]


def _label(label: Label) -> Json:
    return _set(urn=label.urn, name=label.name, description=clip(label.description, _SUMMARY_CHARS))


def _set(**values: Any) -> Json:
    return {key: value for key, value in values.items() if value not in (None, "", [], {}, ())}
