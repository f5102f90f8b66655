"""An edit of one part of a table or column, as the fact that carries it through review."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.definitions import StoredDefinition, parse_definitions, rules_among
from tacit.catalog.model.types import Column, Table
from tacit.catalog.model.units import units_of
from tacit.definitions.registry import Definitions
from tacit.errors import Conflict, InvalidArguments, NotFound
from tacit.memory.capture import Capture
from tacit.memory.facts import Facts
from tacit.memory.model import MAX_CONTENT, FactView, Status
from tacit.pages.drafts import text_list
from tacit.portal.rule_form import rule_fields, rule_source
from tacit.review.changes import DESCRIPTION
from tacit.review.wording import only_new
from tacit.text.output import clip

Fields = dict[str, str]

PARTS = {
    "description": ("description",),
    "tags": ("tags",),
    "unit": ("unit",),
    "deprecation": ("note", "replacement"),
    "rule": ("kind", "on", "value", "why"),
}
"""The fields of each part's form."""

_MOST_TAG_CHANGES = 5
_MOST_FACTS = 200
_DEPRECATED = "Deprecated"


@dataclass(frozen=True)
class EditTarget:
    """`replaces` is the fact that holds the rule being changed."""

    table: Table
    column: Column | None
    part: str
    replaces: str = ""

    @property
    def name(self) -> str:
        return f"{self.table.name}.{self.column.name}" if self.column else self.table.name

    @property
    def holder(self) -> Table | Column:
        return self.column or self.table

    def action(self, kind: str, detail: str, **more: Any) -> dict[str, Any]:
        target = f"column:{self.column.name}" if self.column else ""
        return {"action_type": kind, "target": target, "detail": detail, **more}


@dataclass(frozen=True)
class CatalogEdit:
    capture: Capture
    before: str | list[str]
    after: str | list[str]
    retires: FactView | None = None


@dataclass(frozen=True)
class CatalogEdits:
    _catalog: Catalog
    _definitions: Definitions
    _facts: Facts

    def current(self, caller: Caller, target: EditTarget) -> Fields:
        """The part's form, as things stand."""
        table, holder = target.table, target.holder
        match target.part:
            case "description":
                # The sentence of a rule or unit must go when that does, so it never becomes part of an edit.
                apart = [fact.text for fact in self.editable(caller, table).values() if states_only_rules(fact)]
                return {"description": only_new(holder.description.replace("\r\n", "\n"), apart)}
            case "tags":
                return {"tags": ", ".join(tag.name for tag in holder.tags)}
            case "unit":
                unit = units_of(table, self._definitions.on_tables(caller, table.urns)).get(holder.name.lower())
                return {"unit": unit.unit.name if unit else ""}
            case "deprecation":
                stated = None if target.column else table.deprecation
                return {"note": stated.note if stated else "", "replacement": (stated and stated.replacement) or ""}
        if rule := self._replaced_rule(caller, target):
            return rule_fields(rule.definition)
        return {"kind": "always", "on": target.column.name if target.column else "", "value": "", "why": ""}

    def editable(self, caller: Caller, table: Table) -> dict[str, FactView]:
        """The applied facts on a table that an edit may replace, by reference: those that state one thing."""
        found = self._facts.on_entities(caller, table.urns, limit=_MOST_FACTS)
        return {fact.reference: fact for fact in found if fact.status is Status.APPLIED and len(fact.definitions) < 2}

    def plan(self, caller: Caller, target: EditTarget, typed: Fields) -> CatalogEdit:
        current = self.current(caller, target)
        if typed == current:
            raise InvalidArguments("Nothing was changed.")
        facts = list(self.editable(caller, target.table).values())
        match target.part:
            case "description":
                return _description(target, current["description"], typed["description"], facts)
            case "tags":
                return _tags(target, text_list(typed["tags"]), facts)
            case "unit":
                return self._unit(caller, target, current["unit"], typed["unit"], facts)
            case "deprecation":
                return self._deprecation(caller, target, current, typed, facts)
        return self._rule(caller, target, typed, facts)

    def _unit(self, caller: Caller, target: EditTarget, old: str, new: str, facts: Sequence[FactView]) -> CatalogEdit:
        if not new:
            raise InvalidArguments("The unit is empty.", hint="To remove one, retract the fact that states it.")
        column = target.holder.name
        stating = [
            stored.reference
            for stored in self._definitions.on_tables(caller, target.table.urns)
            if stored.definition.kind == "unit" and stored.definition.column.lower() == column.lower()
        ]
        retires = next((fact for fact in facts if fact.reference in stating), None)
        if stating and not retires:
            raise Conflict(
                "A page, a metric or another fact already states this unit.",
                hint="Change it there: the table's screen links to it.",
            )
        content = f"Values of {target.name} are in {new}."
        source = {"table": target.table.name, "column": column, "unit": new}
        return _edit(target, content, [target.action(DESCRIPTION, content)], old, new, retires, source)

    def _deprecation(
        self, caller: Caller, target: EditTarget, old: Fields, new: Fields, facts: Sequence[FactView]
    ) -> CatalogEdit:
        note = new["note"]
        if not note:
            raise InvalidArguments("Say why it is deprecated.", hint="To lift a deprecation, retract its fact.")
        opening = f"Do not use {target.name}, which is deprecated. "
        content, replacement = opening + note, ""
        if target.column:
            actions = [target.action("add_tag", _DEPRECATED), target.action(DESCRIPTION, f"{_DEPRECATED}: {note}")]
        else:
            other = self._catalog.require(caller, new["replacement"]) if new["replacement"] else None
            if other and other.urn == target.table.urn:
                raise InvalidArguments("A table can't be its own replacement.")
            replacement = other.name if other else ""
            actions = [target.action("set_deprecation", note, target=other.urn if other else "")]
        before, after = (
            [line for line in (why, instead and f"Replaced by {instead}") if line]
            for why, instead in ((old["note"], old["replacement"]), (note, replacement))
        )
        return _edit(target, content, actions, before, after, _opening_with(opening, facts))

    def _rule(self, caller: Caller, target: EditTarget, typed: Fields, facts: Sequence[FactView]) -> CatalogEdit:
        source = rule_source(target.table.name, typed)
        (rule,) = self._definitions.validate(caller, parse_definitions(source))
        old = self._replaced_rule(caller, target)
        retires = next((fact for fact in facts if old and fact.reference == old.reference), None)
        content = clip(f"When querying {target.table.name}, {rule.instruction}. {rule.note}".strip(), MAX_CONTENT)
        actions = [replace(target, column=None).action(DESCRIPTION, content)]
        return _edit(target, content, actions, old.definition.summary if old else "", rule.summary, retires, source)

    def _replaced_rule(self, caller: Caller, target: EditTarget) -> StoredDefinition | None:
        if not target.replaces:
            return None
        stated = self._definitions.of(caller, [target.replaces]).get(target.replaces, [])
        rules = rules_among(stated, target.table.urns)
        if not rules or target.replaces not in self.editable(caller, target.table):
            raise NotFound("That rule has been replaced or retracted.", hint="Open the table to see its rules now.")
        return rules[0]


def states_only_rules(fact: FactView) -> bool:
    """Whether it is an applied rule or unit."""
    return fact.status is Status.APPLIED and bool(fact.definitions) and not any(d.is_term for d in fact.definitions)


def _description(target: EditTarget, old: str, new: str, facts: Sequence[FactView]) -> CatalogEdit:
    if not new:
        raise InvalidArguments("The description is empty.", hint="Write it, or roll back the change that added it.")
    opening = f"About {target.name}: "
    # A paragraph that is only added leaves the source's own text free to change.
    adds = not old or new.startswith(f"{old}\n")
    text = new.removeprefix(old).strip() if adds else new
    if len(opening + text) > MAX_CONTENT:
        raise InvalidArguments(
            f"The text has {len(text):,} characters; the limit is {MAX_CONTENT - len(opening):,}.",
            hint="Put the details on a page.",
        )
    shown = (fact for fact in facts if not fact.definitions and fact.text.removeprefix(opening) in old)
    retires = None if adds else next(shown, None)
    return _edit(target, opening + text, [target.action(DESCRIPTION, text, replace=not adds)], old, new, retires)


def _tags(target: EditTarget, names: list[str], facts: Sequence[FactView]) -> CatalogEdit:
    old, new = ({name.lower(): name for name in each} for each in ([tag.name for tag in target.holder.tags], names))
    actions = [target.action("add_tag", name) for key, name in new.items() if key not in old]
    actions += [target.action("remove_tag", name) for key, name in old.items() if key not in new]
    if not 0 < len(actions) <= _MOST_TAG_CHANGES:
        raise InvalidArguments(f"Add or remove 1 to {_MOST_TAG_CHANGES} tags at a time.")
    opening = f"Stewards gave {target.name} "
    content = opening + (f"these tags: {', '.join(new.values())}." if new else "no tags.")
    return _edit(target, content, actions, list(old.values()), list(new.values()), _opening_with(opening, facts))


def _opening_with(opening: str, facts: Sequence[FactView]) -> FactView | None:
    """The fact of the last edit to the same part."""
    return next((fact for fact in facts if fact.text.startswith(opening)), None)


def _edit(
    target: EditTarget,
    content: str,
    actions: Sequence[dict[str, Any]],
    before: str | list[str],
    after: str | list[str],
    retires: FactView | None,
    definition: dict[str, Any] | None = None,
) -> CatalogEdit:
    capture = Capture(
        "schema_entity",
        content,
        confidence="high",
        entity_urns=[target.table.urn],
        suggested_actions=actions,
        supersedes=retires.id if retires else "",
        definition=definition,
    )
    return CatalogEdit(capture, before, after, retires)
