"""Checks the catalog changes of a promotion, and says how each is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self
from urllib.parse import urlsplit

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.types import Table
from tacit.errors import InvalidArguments, NotFound, ToolCall
from tacit.placements.placements import Placement
from tacit.references import entity_urn
from tacit.text.nearest import nearest
from tacit.text.output import without_empty

MAX_CHANGES = 20
MAX_DETAIL = 20_000
MAX_NAME = 200
DESCRIPTION = "update_description"
CURATED_QUERY = "add_curated_query"
QUALITY_TAG = "QualityIssue"

_LABELS = {"add_tag": "tag", "remove_tag": "remove_tag", "add_glossary_term": "glossary_term"}
_PROPERTIES = {
    "set_custom_property": "property",
    "remove_custom_property": "remove_property",
    "set_structured_property": "structured_property",
    "remove_structured_property": "remove_structured_property",
}
CHANGE_TYPES = (
    DESCRIPTION,
    *_LABELS,
    "flag_quality_issue",
    "add_documentation",
    CURATED_QUERY,
    "set_deprecation",
    *_PROPERTIES,
    "raise_incident",
    "resolve_incident",
)
_ALSO_CALLED = {"deprecate": "set_deprecation", "add_link": "add_documentation", "add_term": "add_glossary_term"}
_KEPT_AS_PAGES = ("add_context_document", "update_context_document", "remove_context_document", "add_prompt")


@dataclass(frozen=True)
class Change:
    change_type: str
    target: str = ""
    detail: str = ""
    query_sql: str = ""
    query_description: str = ""
    replace: bool = False

    @classmethod
    def suggested(cls, action: Mapping[str, Any]) -> Self:
        """From one of a capture's `suggested_actions`."""
        texts = (str(action.get(key) or "") for key in ("target", "detail", "query_sql", "query_description"))
        target, detail, sql, description = texts
        kind = str(action.get("action_type") or action.get("change_type") or "")
        return cls(kind, target, detail, sql, description, replace=action.get("replace") is True)

    @property
    def column(self) -> str | None:
        return self.target.removeprefix("column:") if self.target.startswith("column:") else None

    def to_json(self) -> dict[str, Any]:
        return {"change_type": self.change_type, "target": self.target, "detail": self.detail} | without_empty(
            vars(self)
        )


@dataclass(frozen=True)
class ChangeChecker:
    _catalog: Catalog
    _caller: Caller
    _urn: str
    _table: Table | None
    """None for a glossary term, domain or other entry that has only a description."""

    def checked(self, change: Change) -> Change:
        """The change with its names in the catalog's own spelling."""
        kind = _ALSO_CALLED.get(change.change_type, change.change_type)
        change = replace(change, change_type=kind, target=change.target.strip(), detail=change.detail.strip())
        self._require_known(change)
        for name in ("target", "detail", "query_sql", "query_description"):
            if len(getattr(change, name)) > MAX_DETAIL:
                raise InvalidArguments(f"{kind}: {name} is longer than {MAX_DETAIL:,} characters.", hint="Use a page.")
        if self._table is None and kind not in (DESCRIPTION, "set_deprecation"):
            raise InvalidArguments(f"{kind} can only be applied to a table.", hint="Give a dataset as entity_urn.")
        if kind == DESCRIPTION or kind in _LABELS:
            _need(change, "detail", "the text" if kind == DESCRIPTION else "a name or URN")
            change = replace(change, target=self._column_target(change.target))
        if kind in _LABELS:
            return replace(change, detail=self._label_urn(change))
        if kind == "set_deprecation" and change.target:
            return replace(change, target=self._catalog.require(self._caller, change.target).urn)
        self._check_fields(change)
        return change

    def placements(self, change: Change) -> list[Placement]:
        kind, target, detail, column = change.change_type, change.target, change.detail, change.column
        if kind == DESCRIPTION:
            return [
                self._placed(description_part(column), "description", detail, column=column, replace=change.replace)
            ]
        if kind in _LABELS:
            return [self._placed(f"{column or ''}:{detail.lower()}", _LABELS[kind], detail, column=column)]
        if kind in _PROPERTIES:
            return [self._placed(f"property:{target}", _PROPERTIES[kind], detail, name=target)]
        match kind:
            case "flag_quality_issue":
                tag = Change("add_tag", detail=entity_urn("tag", QUALITY_TAG))
                return [*self.placements(tag), *self.placements(Change("raise_incident", "Data quality issue", detail))]
            case "add_documentation":
                return [self._placed(f"link:{target}", "link", target, name=detail)]
            case "add_curated_query":
                sql = change.query_sql.strip()
                return [
                    self._placed(f"query:{detail}", "saved_query", sql, name=detail, detail=change.query_description)
                ]
            case "set_deprecation":
                return [self._placed("deprecation", "deprecation", detail, detail=target)]
            case "raise_incident":
                return [self._placed(f"incident:{target}", "incident", detail, name=target)]
        return [self._placed(f"incident:{target}", "resolve_incident", target)]

    def _placed(self, part: str, kind: str, value: str, **more: Any) -> Placement:
        return Placement(self._urn, part, kind, {"value": value, **without_empty(more)})

    def _require_known(self, change: Change) -> None:
        kind = change.change_type
        if kind in _KEPT_AS_PAGES:
            page = {"title": change.target, "body": change.detail, "references": [self._urn]}
            as_page = ToolCall("apply_knowledge", {"action": "apply", "sink": "knowledge_page", "page": page})
            raise InvalidArguments(
                f"Tacit keeps documents as knowledge pages, and has no {kind}.",
                hint='Apply with sink="knowledge_page"; roll back or delete a page to remove it.',
                retry=as_page if kind.startswith("add_") and change.target and change.detail else None,
            )
        if kind == "delete_tag":
            untag = ToolCall("apply_knowledge", {"action": "bulk_untag", "tag_urn": change.detail or self._urn})
            raise InvalidArguments("Tacit removes a tag from what carries it, and never deletes it.", retry=untag)
        if kind not in CHANGE_TYPES:
            near = nearest(kind, CHANGE_TYPES, 1)
            raise InvalidArguments(
                f"There is no change_type {kind[:60]!r}.",
                hint=f"Did you mean {near[0]}?" if near else f"Use one of {', '.join(CHANGE_TYPES)}.",
            )

    def _column_target(self, target: str) -> str:
        table = self._table
        name = target.removeprefix("column:").strip()
        if column := table and name and table.column(name):
            return f"column:{column.name}"
        own_names = (table.name, table.short_name, *table.urns) if table else (self._urn,)
        if target.lower() in ("", "entity", "dataset", "table", "description", *map(str.lower, own_names)):
            return ""
        names = [column.name for column in table.columns] if table else []
        near = nearest(name, names, 1)
        raise NotFound(
            f"{table.name if table else self._urn} has no column {name[:MAX_NAME]!r}. Nothing was applied.",
            hint=f"Did you mean column:{near[0]}?"
            if near
            else f"Its columns: {', '.join(names[:50]) or 'none known'}.",
            details={"column": name, "nearest": near[0]} if near else None,
        )

    def _label_urn(self, change: Change) -> str:
        kind, name = "glossaryTerm" if change.change_type == "add_glossary_term" else "tag", change.detail
        if len(name) > MAX_NAME or (name.startswith("urn:") and not name.startswith(f"urn:li:{kind}:")):
            raise InvalidArguments(
                f"{change.change_type} needs a {kind} URN, or a name of up to {MAX_NAME} characters."
            )
        if change.change_type == "remove_tag":
            return self._carried_tag(change)
        if name.startswith("urn:"):
            return name
        known = self._catalog.entity_named(self._caller, kind, name)
        return known[0].urn if len(known) == 1 else entity_urn(kind, name)

    def _carried_tag(self, change: Change) -> str:
        holder = self._table.column(change.column) if self._table and change.column else self._table
        tags = holder.tags if holder else ()
        for tag in tags:
            if change.detail.lower() in (tag.urn.lower(), tag.name.lower()):
                return tag.urn
        raise NotFound(
            f"There is no tag {change.detail!r} to remove there. Nothing was applied.",
            hint=f"Its tags: {', '.join(tag.name for tag in tags) or 'none'}.",
        )

    def _check_fields(self, change: Change) -> None:
        kind = change.change_type
        if kind in _PROPERTIES:
            _need(change, "target", "the property's name")
        if kind.endswith("_property") and kind.startswith("set_"):
            _need(change, "detail", "the value")
        match kind:
            case "add_documentation" if _scheme(change.target) not in ("http", "https"):
                raise InvalidArguments(
                    "add_documentation needs an http or https URL as target, and its label as detail."
                )
            case "add_curated_query":
                _need(change, "detail", "the question that it answers")
                _need(change, "query_sql", "the SQL")
            case "flag_quality_issue":
                _need(change, "detail", "what is wrong")
            case "raise_incident":
                _need(change, "target", "a title")
            case "resolve_incident":
                active = [incident.urn for incident in self._table.incidents] if self._table else []
                if change.target not in active:
                    raise NotFound(
                        "target is no active incident there.", hint=f"Active: {', '.join(active) or 'none'}."
                    )


def description_part(column: str | None) -> str:
    return f"description:{column or ''}"


def _scheme(url: str) -> str:
    try:
        return urlsplit(url).scheme
    except ValueError:
        return ""


def _need(change: Change, name: str, what: str) -> None:
    if not getattr(change, name).strip():
        raise InvalidArguments(f"{change.change_type} needs {what} as {name}.")
