"""Applies the JSON patches that DataHub's incremental ingestion writes in place of whole aspects."""

from dataclasses import replace
from typing import Any

from tacit.catalog.ingest.aspects import MalformedAspect, read_aspect
from tacit.catalog.model.facets import Facet
from tacit.catalog.model.merging import merge
from tacit.catalog.model.urns import canonical_urn

_LISTS = ("tags", "terms", "owners", "upstreams")
_SCALARS = ("name", "description", "qualifiedName", "externalUrl", "created", "lastModified")


def patched(aspect: str, facet: Facet, patch: Any) -> Facet:
    operations = patch.get("patch") if isinstance(patch, dict) else patch
    if not isinstance(operations, list) or not all(isinstance(step, dict) for step in operations):
        raise MalformedAspect("expected a list of patch operations")
    for step in operations:
        path = [part.replace("~1", "/").replace("~0", "~") for part in str(step.get("path")).split("/")[1:]]
        if step.get("op") == "remove":
            facet = _removed(facet, path)
        else:
            added = read_aspect(aspect, _partial_aspect(path, step.get("value"))) or Facet()
            facet = replace(
                merge([[added, facet]]), description=added.description or facet.description, edited=added.edited
            )
    return facet


def _partial_aspect(path: list[str], value: Any) -> dict[str, Any]:
    match path:
        case [field, _, *_] if field in (*_LISTS, "assets"):
            return {field: [value]}
        case ["customProperties", key]:
            return {"customProperties": {key: value}}
        case ["fineGrainedLineages", transform, downstream, _, upstream]:
            step = {"transformOperation": transform, "downstreams": [downstream], "upstreams": [upstream]}
            return {"fineGrainedLineages": [step]}
        case ["editableSchemaFieldInfo", column, "globalTags" | "glossaryTerms" as aspect, field, *_]:
            return {"editableSchemaFieldInfo": [{"fieldPath": column, aspect: {field: [value]}}]}
        case [field] if field in (*_SCALARS, *_LISTS, "customProperties"):
            return {field: value}
    raise MalformedAspect(f"a patch of /{'/'.join(path)} is not supported")


def _removed(facet: Facet, path: list[str]) -> Facet:
    match path:
        case [field, *keys] if field in _LISTS and keys:
            gone = set(map(canonical_urn, keys))
            kept: dict[str, Any] = {field: tuple(urn for urn in getattr(facet, field) if urn not in gone)}
            return replace(facet, **kept)
        case ["customProperties", key]:
            return replace(facet, properties={name: value for name, value in facet.properties.items() if name != key})
        case ["description"]:
            return replace(facet, description="")
    raise MalformedAspect(f"a patch that removes /{'/'.join(path)} is not supported")
