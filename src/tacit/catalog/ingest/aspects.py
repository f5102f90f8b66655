"""The one mapping from DataHub's aspects to the catalog, for metadata files and live sync alike.

It reads plain JSON, in the spelling of the REST API (`com.linkedin.X`) or of Avro files (`pegasus2avro`).
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from tacit.catalog.model.facets import ColumnProfile, Facet, FieldNote, Profile
from tacit.catalog.model.types import ColumnLineage, ColumnValues, Deprecation, ForeignKey, Link, ValueRange
from tacit.catalog.model.urns import MAX_URN_CHARS, canonical_urn, column_name, default_name, kind_of, parse_field_urn

Json = Mapping[str, Any]

_MAX_PROFILE_VALUES = 50
_ISO_DATE = re.compile(r"\d{4}-\d{2}-\d{2}")
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?")
_AVRO_PRIMITIVES = ("string", "long", "int", "double", "float", "boolean", "array", "map")
_OUTCOMES = {"SUCCESS": "PASSING", "PASSING": "PASSING", "FAILURE": "FAILING", "FAILING": "FAILING", "ERROR": "ERROR"}
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class EntityAspects:
    urn: str
    aspects: Mapping[str, Json]


class MalformedAspect(ValueError):
    """An aspect whose fields are not of the types that DataHub defines."""


def read_aspect(name: str, aspect: Json) -> Facet | None:
    """None for an aspect that the catalog has no use for."""
    reader = _READERS.get(name)
    return reader(_object(aspect)) if reader else None


def is_mapped(name: str) -> bool:
    return name in _READERS


def clean(text: str) -> str:
    return _CONTROL.sub("", text).strip()


def _plain(value: Any) -> Any:
    """Avro wraps an optional value in an object named after its type."""
    if isinstance(value, dict) and len(value) == 1:
        [(key, inner)] = value.items()
        if key in _AVRO_PRIMITIVES or key.startswith("com.linkedin."):
            return inner
    return value


def _object(value: Any) -> Json:
    value = _plain(value)
    if value is not None and not isinstance(value, Mapping):
        raise MalformedAspect(f"expected an object, not {type(value).__name__}")
    return value or {}


def _list(value: Any) -> list[Any]:
    value = _plain(value)
    if value is not None and not isinstance(value, list | tuple):
        raise MalformedAspect(f"expected a list, not {type(value).__name__}")
    return list(value or ())


def _objects(value: Any) -> list[Json]:
    return [_object(item) for item in _list(value)] if value else []


def _text(value: Any) -> str:
    if not isinstance(value, str):
        value = _plain(value)
        if isinstance(value, dict | list):
            raise MalformedAspect(f"expected text, not {type(value).__name__}")
        value = "" if value is None else str(value)
    return clean(value)


def _count(value: Any) -> int | None:
    value = _plain(value)
    return value if isinstance(value, int) and value >= 0 else None


def _time(milliseconds: Any) -> datetime | None:
    count = _count(milliseconds)
    return datetime.fromtimestamp(count / 1000, UTC) if count and count < 2**47 else None


def _urn(value: Any) -> str:
    urn = canonical_urn(_text(value))
    return urn if len(urn) <= MAX_URN_CHARS else ""


def _urns(items: Any, key: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(urn for item in _objects(items) if (urn := _urn(item.get(key)))))


def _datasets(urns: list[Any]) -> tuple[str, ...]:
    """The URN of a column counts as that of its table."""
    found = ((parse_field_urn(_text(urn)) or (_urn(urn),))[0] for urn in urns)
    return tuple(dict.fromkeys(urn for urn in found if kind_of(urn) == "dataset"))


def _properties(aspect: Json) -> Facet:
    """Every aspect that names and describes its entity."""
    custom = {clean(key): _text(value) for key, value in _object(aspect.get("customProperties")).items()}
    synonyms = next((value for key, value in custom.items() if key.lower() in ("synonyms", "aliases")), "")
    return Facet(
        name=_text(aspect.get("name") or aspect.get("displayName") or aspect.get("fullName")),
        description=_text(aspect.get("description") or aspect.get("definition")),
        properties=custom,
        synonyms=tuple(word for part in re.split("[,;|]", synonyms) if (word := part.strip(" []\"'"))),
        parent=_urn(aspect.get("parentNode") or aspect.get("parentDomain")),
        table_urns=_datasets([asset.get("destinationUrn") for asset in _objects(aspect.get("assets"))]),
        modified_at=_time(_object(aspect.get("lastModified")).get("time")),
        email=_text(aspect.get("email")),
    )


def _edited_properties(aspect: Json) -> Facet:
    return Facet(description=_text(aspect.get("description")), edited=True)


def _field(field: Json) -> FieldNote:
    path = _text(field.get("fieldPath"))
    if not path:
        raise MalformedAspect("a field has no fieldPath")
    name = column_name(path)
    tags, terms = field.get("globalTags"), field.get("glossaryTerms")
    return FieldNote(
        name=name,
        type=_text(field.get("nativeDataType")).lower() or _generic_type(field),
        description=_text(field.get("description")),
        nullable=field.get("nullable") is not False,
        nested="." in name,
        field_path=path if path != name else "",
        tags=_urns(_object(tags).get("tags"), "tag") if tags else (),
        terms=_urns(_object(terms).get("terms"), "urn") if terms else (),
    )


def _generic_type(field: Json) -> str:
    kinds = _object(field.get("type")).get("type")
    name = next(iter(kinds), "") if isinstance(kinds, dict) else ""
    return name.rpartition(".")[2].removesuffix("Type").lower()


def _schema(aspect: Json) -> Facet:
    given = _objects(aspect.get("fields"))
    fields = tuple(map(_field, given))
    declared = [column_name(_text(path)) for path in _list(aspect.get("primaryKeys"))]
    marked = [field.name for field, raw in zip(fields, given, strict=True) if raw.get("isPartOfKey") is True]
    keys = (_foreign_key(key) for key in _objects(aspect.get("foreignKeys")))
    return Facet(fields=fields, primary_key=tuple(declared or marked), foreign_keys=tuple(filter(None, keys)))


def _foreign_key(key: Json) -> ForeignKey | None:
    own, other = _fields(key.get("sourceFields")), _fields(key.get("foreignFields"))
    if not own or len(own) != len(other):
        return None
    target = _urn(key.get("foreignDataset")) or other[0][0]
    return ForeignKey(tuple(c for _, c in own), target, tuple(c for _, c in other), _text(key.get("name")))


def _fields(urns: Any) -> list[tuple[str, str]]:
    return [field for urn in _list(urns) if (field := parse_field_urn(_text(urn)))]


def _edited_schema(aspect: Json) -> Facet:
    return Facet(fields=tuple(map(_field, _objects(aspect.get("editableSchemaFieldInfo")))), edited=True)


def _deprecation(aspect: Json) -> Facet:
    if aspect.get("deprecated") is not True:
        return Facet()
    return Facet(
        deprecation=Deprecation(
            note=_text(aspect.get("note")),
            actor=_text(aspect.get("actor")),
            decommission_at=_time(aspect.get("decommissionTime")),
            replacement_urn=_urn(aspect.get("replacement")) or None,
        )
    )


def _lineage(aspect: Json) -> Facet:
    columns = tuple(
        ColumnLineage(column, upstream, upstream_column, _text(step.get("transformOperation")))
        for step in _objects(aspect.get("fineGrainedLineages"))
        for _, column in _fields(step.get("downstreams"))
        for upstream, upstream_column in _fields(step.get("upstreams"))
    )
    tables = [upstream.get("dataset") for upstream in _objects(aspect.get("upstreams"))]
    return Facet(upstreams=_datasets(tables + [step.upstream_urn for step in columns]), column_lineage=columns)


def _profile(aspect: Json) -> Facet:
    rows, observed_at = _count(aspect.get("rowCount")), _time(aspect.get("timestampMillis"))
    spec = _object(aspect.get("partitionSpec"))
    partition = _text(spec.get("partition"))
    whole = not spec or spec.get("type") == "FULL_TABLE" or partition == "FULL_TABLE_SNAPSHOT"
    # A sampled profile counts the whole table's rows, and the values of the sample alone.
    is_sample = partition.startswith("SAMPLE")
    columns = {
        column_name(_text(field.get("fieldPath"))).lower(): _column_profile(
            field, rows if whole else None, whole, observed_at
        )
        for field in _objects(aspect.get("fieldProfiles"))
    }
    useful = {name: column for name, column in columns.items() if column != ColumnProfile()}
    return Facet(profile=Profile(rows if whole or is_sample else None, useful))


def _column_profile(field: Json, rows: int | None, whole: bool, observed_at: datetime | None) -> ColumnProfile:
    distinct = _count(field.get("uniqueCount"))
    seen = [item.get("value") for item in _objects(field.get("distinctValueFrequencies"))]
    if not seen and distinct is not None:
        seen = _list(field.get("sampleValues"))
    values = tuple(sorted({_text(value) for value in seen if value is not None}))
    low, high = _text(field.get("min")), _text(field.get("max"))
    is_dated = bool(_ISO_DATE.match(low) and _ISO_DATE.match(high))
    filled = rows - (_count(field.get("nullCount")) or 0) if rows else None
    unique = None
    # Profilers often count distinct values approximately, so a near miss proves nothing.
    if filled and distinct is not None and (distinct < 0.9 * filled or distinct == filled):
        unique = distinct == filled
    has_few = values and not is_dated and max(len(values), distinct or 0) <= _MAX_PROFILE_VALUES
    span = ValueRange(low, high, whole, observed_at, "profile")
    return ColumnProfile(
        values=ColumnValues(values, whole and len(values) == distinct, observed_at, "profile") if has_few else None,
        range=span if is_dated else None,
        number_range=span if _NUMBER.fullmatch(low) and _NUMBER.fullmatch(high) else None,
        unique=unique,
    )


def _query(aspect: Json) -> Facet:
    return Facet(
        name=_text(aspect.get("name")),
        description=_text(aspect.get("description")),
        statement=_text(_object(aspect.get("statement")).get("value")),
        category=_text(aspect.get("source")),
    )


def _incident(aspect: Json) -> Facet:
    return Facet(
        name=_text(aspect.get("title")),
        description=_text(aspect.get("description")),
        category=_text(aspect.get("customType") or aspect.get("type")),
        state=_text(_object(aspect.get("status")).get("state")),
        table_urns=_datasets(_list(aspect.get("entities"))),
        modified_at=_time(_object(aspect.get("created")).get("time")),
    )


def _contract(aspect: Json) -> Facet:
    kinds = {"schema": "SCHEMA", "freshness": "FRESHNESS", "dataQuality": "DATA_QUALITY"}
    assertions = {urn: kind for key, kind in kinds.items() for urn in _urns(aspect.get(key), "assertion")}
    return Facet(table_urns=_datasets([aspect.get("entity")]), assertions=assertions)


def _assertion(aspect: Json) -> Facet:
    """Each type of assertion keeps its subject under a key of its own, such as `freshnessAssertion`."""
    detail = next((_object(value) for key, value in aspect.items() if key.endswith("Assertion") and value), {})
    columns = [name for _, name in _fields(detail.get("fields") or [detail.get("field")])]
    kind = _text(detail.get("nativeType") or detail.get("type") or aspect.get("type"))
    return Facet(
        name=f"{kind} on {', '.join(columns)}" if columns else kind,
        description=_text(aspect.get("description")),
        table_urns=_datasets([detail.get("entity") or detail.get("dataset")]),
    )


def _documentation(aspect: Json) -> Facet:
    texts = (_text(each.get("documentation")) for each in _objects(aspect.get("documentations")))
    return Facet(description="\n\n".join(dict.fromkeys(filter(None, texts))))


def _platform_instance(aspect: Json) -> Facet:
    name = re.fullmatch(r"urn:li:dataPlatformInstance:\([^,]+,(.+)\)", _text(aspect.get("instance")))
    return Facet(instance=name[1] if name else "")


def _outcome(word: Any) -> Facet:
    """A run and a summary of runs have different words for the same outcomes."""
    return Facet(state=_OUTCOMES.get(_text(word), ""))


def _structured_properties(aspect: Json) -> Facet:
    return Facet(
        structured_properties={
            default_name(_text(assigned.get("propertyUrn"))): tuple(map(_text, _list(assigned.get("values"))))
            for assigned in _objects(aspect.get("properties"))
        }
    )


def _links(aspect: Json) -> Facet:
    elements = _objects(aspect.get("elements"))
    return Facet(links=tuple(Link(_text(link.get("url")), _text(link.get("description"))) for link in elements))


_READERS: dict[str, Callable[[Json], Facet]] = {
    "status": lambda aspect: Facet(removed=aspect.get("removed") is True),
    "datasetProperties": _properties,
    "editableDatasetProperties": _edited_properties,
    "schemaMetadata": _schema,
    "editableSchemaMetadata": _edited_schema,
    "ownership": lambda aspect: Facet(owners=_urns(aspect.get("owners"), "owner")),
    "globalTags": lambda aspect: Facet(tags=_urns(aspect.get("tags"), "tag")),
    "glossaryTerms": lambda aspect: Facet(terms=_urns(aspect.get("terms"), "urn")),
    "domains": lambda aspect: Facet(domain=next(map(_urn, _list(aspect.get("domains"))), "")),
    "deprecation": _deprecation,
    "datasetDeprecation": _deprecation,
    "subTypes": lambda aspect: Facet(sub_types=tuple(map(_text, _list(aspect.get("typeNames"))))),
    "upstreamLineage": _lineage,
    "siblings": lambda aspect: Facet(siblings=_datasets(_list(aspect.get("siblings")))),
    "dataPlatformInstance": _platform_instance,
    "viewProperties": lambda aspect: Facet(
        statement=_text(aspect.get("formattedViewLogic") or aspect.get("viewLogic"))
    ),
    "documentation": _documentation,
    "institutionalMemory": _links,
    "structuredProperties": _structured_properties,
    "datasetProfile": _profile,
    "glossaryTermInfo": _properties,
    "glossaryNodeInfo": _properties,
    "tagProperties": _properties,
    "domainProperties": _properties,
    "dataProductProperties": _properties,
    "corpUserInfo": _properties,
    "corpGroupInfo": _properties,
    "queryProperties": _query,
    "querySubjects": lambda aspect: Facet(
        table_urns=_datasets([s.get("entity") for s in _objects(aspect.get("subjects"))])
    ),
    "incidentInfo": _incident,
    "dataContractProperties": _contract,
    "dataContractStatus": lambda aspect: Facet(state=_text(aspect.get("state"))),
    "assertionInfo": _assertion,
    "assertionRunEvent": lambda aspect: _outcome(_object(aspect.get("result")).get("type")),
    "assertionRunSummary": lambda aspect: _outcome(aspect.get("assertionStatus")),
    "propertyDefinition": _properties,
}

ASPECTS_BY_ENTITY: dict[str, tuple[str, ...]] = {
    "dataset": (
        *("status", "datasetProperties", "editableDatasetProperties", "schemaMetadata", "editableSchemaMetadata"),
        *("ownership", "globalTags", "glossaryTerms", "domains", "deprecation", "subTypes", "upstreamLineage"),
        *("institutionalMemory", "structuredProperties", "datasetProfile", "siblings", "dataPlatformInstance"),
        *("viewProperties", "documentation"),
    ),
    "schemaField": ("status", "structuredProperties", "documentation", "globalTags", "glossaryTerms"),
    "glossaryTerm": ("status", "glossaryTermInfo", "ownership", "domains", "deprecation"),
    "glossaryNode": ("status", "glossaryNodeInfo"),
    "tag": ("status", "tagProperties"),
    "domain": ("domainProperties", "ownership"),
    "dataProduct": ("status", "dataProductProperties", "ownership", "domains", "deprecation"),
    "corpuser": ("status", "corpUserInfo"),
    "corpGroup": ("status", "corpGroupInfo"),
    "query": ("status", "queryProperties", "querySubjects"),
    "incident": ("incidentInfo",),
    "dataContract": ("status", "dataContractProperties", "dataContractStatus"),
    "assertion": ("status", "assertionInfo", "assertionRunEvent", "assertionRunSummary"),
    "structuredProperty": ("status", "propertyDefinition"),
}
"""The entity types that the catalog keeps, and the aspects that a sync should read for each."""
