"""What DataHub should hold, given the facts that are placed on one entity."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tacit.catalog.model.overlay import OverlayChange
from tacit.catalog.model.urns import column_name, kind_of
from tacit.datahub.notes import NoteBlocks
from tacit.datahub.patch import DesiredValue, Json, PathStep
from tacit.references import entity_urn

ACTOR = "urn:li:corpuser:datahub"

# Where each kind of entity keeps the description that people edit, and its custom properties.
DESCRIPTIONS = {
    "dataset": ("editableDatasetProperties", "description"),
    "glossaryTerm": ("glossaryTermInfo", "definition"),
    "glossaryNode": ("glossaryNodeInfo", "definition"),
    "tag": ("tagProperties", "description"),
    "domain": ("domainProperties", "description"),
    "dataProduct": ("dataProductProperties", "description"),
}
EDITED_SCHEMA = "editableSchemaMetadata"
_FIELDS = "editableSchemaFieldInfo"

# An entity's URN, and the name of one of its aspects.
AspectKey = tuple[str, str]
# Gives the URN of a tag, term or structured property from its kind and its name or URN.
Resolver = Callable[[str, str], str]


@dataclass
class DesiredState:
    """`aspects` are the entity's own, as DataHub has them now, and `siblings` those of each of its siblings."""

    urn: str
    aspects: Mapping[str, Json]
    siblings: Sequence[Mapping[str, Json]]
    resolve: Resolver
    notes: NoteBlocks
    stamp: Json
    _values: dict[AspectKey, dict[tuple[PathStep, ...], DesiredValue]] = field(
        default_factory=lambda: defaultdict(dict)
    )

    def of(self, placed: Sequence[OverlayChange]) -> dict[AspectKey, list[DesiredValue]]:
        descriptions: dict[str | None, list[OverlayChange]] = defaultdict(list)
        for change in placed:
            column = self._field_path(change.column) if change.column else None
            if change.kind == "description":
                descriptions[column].append(change)
            elif change.kind in ("tag", "remove_tag", "glossary_term"):
                self._label(change, column)
            elif column is None:
                self._other(change)
        for column, changes in descriptions.items():
            self._describe(changes, column)
        return {key: list(values.values()) for key, values in self._values.items()}

    def _set(self, aspect: str, path: tuple[PathStep, ...], value: Any, *, on: str = "", **more: Any) -> None:
        self._values[on or self.urn, aspect][path] = DesiredValue(path=path, value=value, **more)

    def _describe(self, changes: list[OverlayChange], column: str | None) -> None:
        first = max((index for index, change in enumerate(changes) if change.replace), default=0)
        texts = list(dict.fromkeys(change.value for change in changes[first:] if change.value))
        if not texts:
            return
        aspect, key = DESCRIPTIONS[kind_of(self.urn)]
        path: tuple[PathStep, ...] = (key,)
        if column:
            aspect, path = EDITED_SCHEMA, (_FIELDS, ("fieldPath", column), "description")
        replaces = changes[first].replace
        # Our edited text would hide these.
        hidden = [ingested_description(self.aspects, column), *(_shown_description(s, column) for s in self.siblings)]
        lead = "" if replaces else self.notes.remove(next(filter(None, hidden), ""))
        self._set(aspect, path, self.notes.block(texts, replaces=replaces), is_note=True, lead=lead)

    def _label(self, change: OverlayChange, column: str | None) -> None:
        is_term = change.kind == "glossary_term"
        aspect, items, key = ("glossaryTerms", "terms", "urn") if is_term else ("globalTags", "tags", "tag")
        urn = self.resolve("glossaryTerm" if is_term else "tag", change.value)
        path: tuple[PathStep, ...] = (items, (key, urn))
        if column:
            aspect, path = EDITED_SCHEMA, (_FIELDS, ("fieldPath", column), aspect, *path)
        self._set(aspect, path, None if change.kind == "remove_tag" else {key: urn})

    def _other(self, change: OverlayChange) -> None:
        kind, stamp = kind_of(self.urn), self.stamp
        match change.kind:
            case "link":
                link = {"url": change.value, "description": change.name}
                self._set(
                    "institutionalMemory", ("elements", ("url", change.value)), link, extras={"createStamp": stamp}
                )
            case "deprecation":
                fields = {"deprecated": True, "note": change.value} | (
                    {"replacement": change.detail} if change.detail else {}
                )
                self._set("deprecation", (), fields, extras={"actor": ACTOR})
            case "property" | "remove_property":
                aspect = "datasetProperties" if kind == "dataset" else DESCRIPTIONS[kind][0]
                self._set(
                    aspect, ("customProperties", change.name), change.value if change.kind == "property" else None
                )
            case "structured_property" | "remove_structured_property":
                urn = self.resolve("structuredProperty", change.name)
                assigned = {"propertyUrn": urn, "values": [self._typed(urn, change.value)]}
                value = assigned if change.kind == "structured_property" else None
                self._set("structuredProperties", ("properties", ("propertyUrn", urn)), value)
            case "saved_query":
                query = {
                    "statement": {"value": change.value, "language": "SQL"},
                    "source": "MANUAL",
                    "name": change.name,
                }
                query |= {"description": change.detail} if change.detail else {}
                urn = entity_urn("query", change.id)
                self._set("queryProperties", (), query, on=urn, extras={"created": stamp, "lastModified": stamp})
                self._set("querySubjects", (), {"subjects": [{"entity": self.urn}]}, on=urn)
            case "incident":
                incident = {"title": change.name or change.value, "description": change.value, "entities": [self.urn]}
                extras = {"type": "OPERATIONAL", "created": stamp, "status": {"state": "ACTIVE", "lastUpdated": stamp}}
                self._set("incidentInfo", (), incident, on=entity_urn("incident", change.id), extras=extras)
            case "resolve_incident":
                resolved = {"state": "RESOLVED"}
                self._set("incidentInfo", ("status",), resolved, on=change.value, extras={"lastUpdated": stamp})

    def _typed(self, urn: str, text: str) -> Json:
        """DataHub checks a value against the type that the property is defined with."""
        if self.aspects.get(urn, {}).get("valueType", "").endswith("number"):
            try:
                return {"double": float(text)}
            except ValueError:
                pass
        return {"string": text}

    def _field_path(self, column: str) -> str:
        """DataHub lays an edited note over its field only if the paths are the same to the letter."""
        fields = [
            *self.aspects.get("schemaMetadata", {}).get("fields", ()),
            *self.aspects.get(EDITED_SCHEMA, {}).get(_FIELDS, ()),
        ]
        paths: list[str] = [each["fieldPath"] for each in fields]
        return next((path for path in paths if column.lower() in (path.lower(), column_name(path).lower())), column)


def _shown_description(aspects: Mapping[str, Json], column: str | None) -> str:
    if column is None:
        edited = aspects.get(DESCRIPTIONS["dataset"][0], {})
    else:
        fields = aspects.get(EDITED_SCHEMA, {}).get(_FIELDS, ())
        edited = next((each for each in fields if each["fieldPath"] == column), {})
    return edited.get("description") or ingested_description(aspects, column)


def ingested_description(aspects: Mapping[str, Json], column: str | None) -> str:
    """The text that DataHub shows until there is an edited one."""
    if column is None:
        return aspects.get("datasetProperties", {}).get("description") or ""
    fields = aspects.get("schemaMetadata", {}).get("fields", ())
    return next((each.get("description") or "" for each in fields if each["fieldPath"] == column), "")
