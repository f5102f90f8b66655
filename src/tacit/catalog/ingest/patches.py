"""Applies the JSON patches that DataHub's incremental ingestion writes in place of whole aspects."""

from dataclasses import replace
from typing import Any

from tacit.catalog.ingest.aspects import MalformedAspect, read_aspect
from tacit.catalog.model.facets import Facet
from tacit.catalog.model.merging import merge
from tacit.catalog.model.urns import canonical_urn, default_name, parse_field_urn

# An aspect's lists of URNs, and where a facet keeps each.
_URN_LISTS = {name: name for name in ("tags", "terms", "owners", "upstreams", "siblings")} | {"assets": "table_urns"}
_LISTS = _URN_LISTS | {"elements": "links", "properties": "structured_properties"}
_WHOLE = _LISTS | {"customProperties": "properties", "fineGrainedLineages": "column_lineage"}
_SCALARS = ("name", "description", "qualifiedName", "externalUrl", "created", "lastModified", "primary", "auditStamp")


def patched(aspect: str, facet: Facet, patch: Any) -> Facet:
    operations = patch.get("patch") if isinstance(patch, dict) else patch
    if not isinstance(operations, list) or not all(isinstance(step, dict) for step in operations):
        raise MalformedAspect("expected a list of patch operations")
    for step in operations:
        path = [part.replace("~1", "/").replace("~0", "~") for part in str(step.get("path")).split("/")[1:]]
        # Adding a whole list replaces it.
        if step.get("op") == "remove" or (len(path) == 1 and path[0] in _WHOLE):
            facet = _removed(facet, path)
        if step.get("op") != "remove":
            added = read_aspect(aspect, _partial_aspect(path, step.get("value"))) or Facet()
            facet = replace(
                merge([[added, facet]]), description=added.description or facet.description, edited=added.edited
            )
    return facet


def _partial_aspect(path: list[str], value: Any) -> dict[str, Any]:
    match path:
        case [field, _, *_] if field in _LISTS:
            return {field: [value]}
        case ["domainAssociations", _, domain]:
            return {"domains": [domain]}
        case ["customProperties", key]:
            return {"customProperties": {key: value}}
        case ["fineGrainedLineages", transform, downstream, _, upstream]:
            step = {"transformOperation": transform, "downstreams": [downstream], "upstreams": [upstream]}
            return {"fineGrainedLineages": [step]}
        case ["editableSchemaFieldInfo", column, "globalTags" | "glossaryTerms" as aspect, field, *_]:
            return {"editableSchemaFieldInfo": [{"fieldPath": column, aspect: {field: [value]}}]}
        case [field] if field in (*_SCALARS, *_WHOLE):
            return {field: value}
    raise MalformedAspect(f"a patch of /{'/'.join(path)} is not supported")


def _removed(facet: Facet, path: list[str]) -> Facet:
    kept: dict[str, Any]
    match path:
        case [field] if field in _WHOLE:
            kept = {_WHOLE[field]: getattr(Facet(), _WHOLE[field])}
        case [field, *keys] if field in _URN_LISTS:
            gone = set(map(canonical_urn, keys))
            kept = {_URN_LISTS[field]: tuple(urn for urn in getattr(facet, _URN_LISTS[field]) if urn not in gone)}
        case ["elements", url, *_]:
            kept = {"links": tuple(link for link in facet.links if link.url != url)}
        case ["properties", *keys]:
            gone = set(map(default_name, keys))
            kept = {"structured_properties": {k: v for k, v in facet.structured_properties.items() if k not in gone}}
        case ["domainAssociations", *keys]:
            kept = {"domain": "" if facet.domain in keys else facet.domain}
        case ["fineGrainedLineages", _, downstream, _, upstream]:
            own, other = parse_field_urn(downstream) or ("", ""), parse_field_urn(upstream) or ("", "")
            steps = facet.column_lineage
            kept = {
                "column_lineage": tuple(
                    s for s in steps if (s.column, s.upstream_urn, s.upstream_column) != (own[1], *other)
                )
            }
        case ["customProperties", key]:
            kept = {"properties": {name: value for name, value in facet.properties.items() if name != key}}
        case ["description"]:
            kept = {"description": ""}
        case _:
            raise MalformedAspect(f"a patch that removes /{'/'.join(path)} is not supported")
    return replace(facet, **kept)
