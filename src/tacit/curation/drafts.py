"""Validates and measures a draft, and puts it into the review queue beside its source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.definitions import MAX_NOTE_CHARS, SqlDefinition, parse_definitions
from tacit.curation.effects import Effects
from tacit.curation.sources import CurationSource
from tacit.definitions.registry import Definitions
from tacit.errors import InvalidArguments
from tacit.history.history import History
from tacit.memory.capture import Capture, Capturer
from tacit.references import FACT_PREFIXES
from tacit.review.evidence import DraftEvidence, EvidenceRecords
from tacit.text.output import clip
from tacit.text.terms import same_term

Entries = Mapping[str, Any] | Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Drafted:
    """With no `fact_id`, the same was known already and nothing was saved."""

    fact_id: str = ""
    effect: str = ""


@dataclass(frozen=True)
class Drafts:
    _catalog: Catalog
    _definitions: Definitions
    _history: History
    _capturer: Capturer
    _effects: Effects
    _evidence: EvidenceRecords

    def define(
        self, caller: Caller, source: CurationSource, text: str, given: Entries, session_id: str = ""
    ) -> Drafted:
        """One rule or unit, or one term on one or more tables."""
        definitions = self._definitions.validate(caller, parse_definitions(given))
        terms = [each.term for each in definitions if each.is_term]
        if len(definitions) != 1 and not (
            terms and sum(same_term(terms[0], each) for each in terms) == len(definitions)
        ):
            raise InvalidArguments(
                "A draft holds one rule, or one term on several tables.", hint="Send the others as drafts of their own."
            )
        if all(self._is_known(caller, each) for each in definitions):
            return Drafted()
        if terms:
            definitions += self._on_other_tables(caller, definitions)
        elif source.kind != "habit":
            # A warning then says why.
            definitions = [replace(each, note=each.note or clip(text, MAX_NOTE_CHARS)) for each in definitions]
        effect = " ".join(self._effects.of(caller, each) for each in definitions)
        capture = Capture(
            "business_knowledge" if terms else "schema_entity",
            text,
            term=terms[0] if terms else "",
            definition=[each.to_source() for each in definitions],
            session_id=session_id,
        )
        return self._save(caller, source, capture, effect)

    def deprecate(
        self, caller: Caller, source: CurationSource, text: str, name: str, replacement: str, session_id: str
    ) -> Drafted:
        table = self._catalog.require(caller, name)
        successor = self._catalog.require(caller, replacement) if replacement else None
        if successor and successor.urn == table.urn:
            raise InvalidArguments(
                f"{table.name} can't replace itself.", hint="Name the table to use instead, or none."
            )
        if table.deprecation and (not successor or table.deprecation.replacement_urn == successor.urn):
            return Drafted()
        use = self._history.use(caller, [table.urn]).get(table.urn)
        effect = f"Every query on {table.short_name} will be warned" + (
            f"; {use.reads} past ones read it." if use else "."
        )
        action = {"action_type": "set_deprecation", "target": successor.urn if successor else "", "detail": text}
        capture = Capture(
            "schema_entity", text, entity_urns=[table.urn], suggested_actions=[action], session_id=session_id
        )
        return self._save(caller, source, capture, effect)

    def _is_known(self, caller: Caller, new: SqlDefinition) -> bool:
        known = (stored.definition for stored in self._definitions.on_tables(caller, [new.urn]))
        return any(old.instruction == new.instruction and set(new.synonyms) <= set(old.synonyms) for old in known)

    def _on_other_tables(self, caller: Caller, new: Sequence[SqlDefinition]) -> list[SqlDefinition]:
        """A term has one fact, so a new draft of it takes over what the old one said of other tables."""
        urns = {each.urn for each in new}
        named = self._definitions.named_in(caller, new[0].term)
        owned = (
            stored.definition for stored in named if stored.reference.startswith(FACT_PREFIXES) and not stored.missing
        )
        return list(
            {old.urn: old for old in owned if same_term(old.term, new[0].term) and old.urn not in urns}.values()
        )

    def _save(self, caller: Caller, source: CurationSource, capture: Capture, effect: str) -> Drafted:
        fact = self._capturer.capture(caller, replace(capture, source="agent_discovery")).fact
        measured = [each.to_source() for each in fact.latest.stated.definition]
        self._evidence.put(DraftEvidence(fact.id, source.kind, source.owner, source.text, effect, measured))
        return Drafted(fact.id, effect)
