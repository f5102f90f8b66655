"""Takes in a capture: files it, checks it, and settles it against what its author has said before."""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import parse_definitions
from tacit.claims.check import Check
from tacit.errors import Conflict, NotFound
from tacit.index.documents import Source
from tacit.memory.conflicts import Conflicts, Rivals, SharedConflicts
from tacit.memory.drafting import Draft, Drafter, statement_of
from tacit.memory.ledger import Ledger, frozen
from tacit.memory.model import REVIEWED_TYPES, Fact, Kind, Status, fact_id, insight_reference
from tacit.memory.parsing.supersession import CaptureEffect, adds_to, is_result_of
from tacit.memory.records import Records, latest
from tacit.memory.views import Sight
from tacit.references import CALL_PREFIX
from tacit.store.tables.facts import facts

if TYPE_CHECKING:
    from tacit.claims.claims import Claims
    from tacit.claims.model import ClaimStatus
    from tacit.definitions.registry import Definitions
    from tacit.index.index import Index

_DIMENSIONS = {"personal_preference": "preference", "episodic_event": "event", "schema_entity": "entity"}
_SIMILAR_BY_MEANING = 0.75
_SIMILAR_BY_WORDS = 0.5


@dataclass(frozen=True)
class Capture:
    """The arguments of `memory_capture`."""

    type: str
    content: str
    category: str = "business_context"
    confidence: str = "medium"
    source: str = "user"
    entity_urns: Sequence[str] = ()
    related_columns: Sequence[Mapping[str, Any]] = ()
    suggested_actions: Sequence[Mapping[str, Any]] = ()
    sources: Sequence[str] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    term: str = ""
    supersedes: str = ""
    check: Mapping[str, Any] | None = None
    definition: Mapping[str, Any] | None = None
    session_id: str = ""


@dataclass(frozen=True)
class Captured:
    fact: Fact
    merged: bool = False
    superseded: Sequence[Fact] = ()
    doubts: Sequence[Fact] = ()
    """The author's facts that it may contradict, which were kept."""
    shared: SharedConflicts = field(default_factory=SharedConflicts)
    similar: Sequence[tuple[str, float]] = ()
    notes: Sequence[str] = ()
    standing: ClaimStatus | None = None
    offered_check: Mapping[str, Any] | None = None


class Capturer:
    def __init__(
        self,
        records: Records,
        ledger: Ledger,
        drafter: Drafter,
        conflicts: Conflicts,
        sight: Sight,
        index: Index,
        claims: Claims,
        definitions: Definitions,
    ) -> None:
        self._records = records
        self._ledger = ledger
        self._drafter = drafter
        self._conflicts = conflicts
        self._sight = sight
        self._index = index
        self._claims = claims
        self._definitions = definitions

    def capture(self, caller: Caller, capture: Capture) -> Captured:
        check = Check.parse(capture.check) if capture.check else None
        draft, definitions = self._draft(caller, capture)
        outcome = self._claims.observe(caller, check) if check else None
        new = _new_fact(caller, capture, draft, definitions)
        with self._ledger.transaction():
            captured = self._settle(caller, new, draft, capture.supersedes, amends=bool(check or definitions))
            key = insight_reference(captured.fact.id)
            if check and outcome:
                self._claims.attach(key, check, caller, outcome)
        standing = self._claims.standing(caller, [key]).get(key)
        return replace(
            captured,
            shared=SharedConflicts() if captured.fact.published else self._conflicts.seen_by(caller, captured.fact),
            similar=() if captured.merged else self._similar(caller, captured),
            notes=draft.notes,
            standing=standing,
            offered_check=self._claims.offer(caller, new.calls) if new.calls and not standing else None,
        )

    def remember_fix(self, caller: Caller, capture: Capture, *, opening: str) -> None:
        """Stores what the server itself noticed, once: even if its author has forgotten it since."""
        draft = self._drafter.draft(caller, capture.content, ())
        plain = replace(draft.revision, kind=Kind.CONVENTION, term="", term_key="", scope="")
        known = (facts.c.author_id == caller.user_id, latest.c.content.startswith(opening, autoescape=True))
        with self._ledger.transaction():
            if not self._records.count(*known):
                self._ledger.create(_new_fact(caller, capture, replace(draft, revision=plain), []), caller)

    def _draft(self, caller: Caller, capture: Capture) -> tuple[Draft, list[dict[str, Any]]]:
        given = capture.definition or {}
        entities = [*capture.entity_urns, *filter(None, map(_table_of, (*capture.related_columns, given)))]
        draft = self._drafter.draft(
            caller,
            capture.content,
            entities,
            term=capture.term or str(given.get("term") or ""),
            correction=capture.category == "correction" or bool(capture.supersedes),
            episode=capture.type == "episodic_event",
        )
        if not given:
            return draft, []
        definitions = self._definitions.validate(caller, parse_definitions(given, term=draft.revision.term))
        if definitions[0].is_term:
            draft = replace(
                draft.as_kind(Kind.DEFINITION), reading=replace(draft.reading, kind=Kind.DEFINITION, explicit=True)
            )
        return draft, [frozen(definition) for definition in definitions]

    def _settle(self, caller: Caller, new: Fact, draft: Draft, supersedes: str, *, amends: bool) -> Captured:
        named = self._to_supersede(caller, supersedes) if supersedes.strip() else None
        if named and named.latest.slot and not draft.revision.term and draft.revision.kind is Kind.CONVENTION:
            draft = _inheriting_term(draft, named)
        spared = []
        if named and named.latest.slot and _is_result_for(draft, named):
            spared, named = [named], None
        rivals = self._conflicts.own(caller.user_id, draft)
        if not rivals.taken_over and not rivals.holder:
            rivals = self._against_own_applied(caller, draft, rivals)
        old = rivals.taken_over
        if old and rivals.effect is CaptureEffect.RESTATES and named in (None, old):
            if merged := self._merge(caller, old, new, amends=amends):
                return Captured(merged, merged=True)
            # The restatement takes the old one's place, and so its standing as a definition or a remark.
            draft = draft.as_kind(old.latest.kind) if old.latest.term_key == draft.revision.term_key else draft
        elif old and old.latest.slot and draft.revision.kind is Kind.CONVENTION:
            draft = draft.as_kind(Kind.DEFINITION)
        replaced = {fact.id: fact for fact in (old, named) if fact}
        holder = rivals.holder if rivals.holder and rivals.holder.id not in replaced else None
        if holder:
            is_result = is_result_of(draft.statement, statement_of(holder, holder.latest))
            draft = draft.as_kind(Kind.OBSERVATION if is_result else Kind.CONVENTION)
        # What is applied stays as it is for everyone until the correction is reviewed.
        corrects = [fact.id if fact.published else fact.corrects for fact in replaced.values()]
        new = replace(new, latest=draft.revision, corrects=next(filter(None, reversed(corrects)), None))
        superseded = []
        for fact in replaced.values():
            if not fact.published:
                superseded.append(self._ledger.supersede(fact, new.id, caller))
            elif fact.has_pending_edit and fact.author_id == caller.user_id:
                self._ledger.withdraw_edit(fact, caller, "edit_superseded")
        self._ledger.create(new, caller)
        doubts = {fact.id: fact for fact in (*spared, *rivals.others) if fact.id not in replaced}
        own = [fact for fact in doubts.values() if fact.author_id == caller.user_id]
        return Captured(new, superseded=superseded, doubts=own)

    def _against_own_applied(self, caller: Caller, draft: Draft, unapplied: Rivals) -> Rivals:
        """Repeating one's applied fact adds nothing, and a doubtful remark on it is no new definition."""
        applied = self._conflicts.applied(draft.statement, draft.revision)
        own = [fact for fact in applied.others if fact.author_id == caller.user_id and not fact.has_pending_edit]
        return applied if own and applied.effect in (CaptureEffect.RESTATES, CaptureEffect.IN_DOUBT) else unapplied

    def _merge(self, caller: Caller, old: Fact, new: Fact, *, amends: bool) -> Fact | None:
        """The old fact with the restatement folded in, or None where the new one must take its place."""
        known = set(old.latest.entity_urns)
        more_links = any(link.urn not in known for link in new.latest.links if not link.inferred)
        # An observation that is made again is fresh again.
        adds = (
            amends
            or more_links
            or adds_to(new.latest.content, old.latest.content)
            or new.latest.kind is Kind.OBSERVATION
        )
        if (new.is_insight and not old.is_insight) or (adds and (old.published or old.is_insight != new.is_insight)):
            return None
        merged = replace(old, calls=list(dict.fromkeys([*old.calls, *new.calls]))) if not old.published else old
        if not adds:
            return self._ledger.save(merged, caller, "restated")
        links = {link.urn: link for link in (*new.latest.links, *(k for k in old.latest.links if not k.inferred))}
        revision = replace(
            new.latest,
            links=tuple(links.values()),
            kind=old.latest.kind,
            term=old.latest.term,
            term_key=old.latest.term_key,
        )
        merged = replace(
            merged,
            definitions=new.definitions or old.definitions,
            suggested_actions=new.suggested_actions or old.suggested_actions,
            metadata={**old.metadata, **new.metadata},
        )
        return self._ledger.reword(merged, revision, caller, "restated")

    def _to_supersede(self, caller: Caller, reference: str) -> Fact:
        fact = self._records.get(fact_id(reference))
        if (
            not fact
            or not (fact.author_id == caller.user_id or fact.published)
            or not self._sight.visible(caller, [fact])
        ):
            raise NotFound(
                f"supersedes names {reference[:80]}, which is neither yours nor applied knowledge. Nothing was saved.",
                hint="Find the id with memory_manage list or search, or leave supersedes out.",
            )
        if not fact.is_live:
            hint = f"Supersede {fact.superseded_by} instead." if fact.superseded_by else "Leave supersedes out."
            raise Conflict(f"{fact.id} is already {fact.status}. Nothing was saved.", hint=hint)
        return fact

    def _similar(self, caller: Caller, captured: Captured) -> list[tuple[str, float]]:
        """The author's facts that read alike. Likeness only suggests, and says nothing between two terms."""
        fact = captured.fact
        source = Source.INSIGHTS if fact.is_insight else Source.MEMORY
        scores = {
            fact_id(match.document.reference): round(match.score, 2)
            for match in self._index.similar(caller, fact.latest.content, source)
            if match.score >= (_SIMILAR_BY_WORDS if match.similarity is None else _SIMILAR_BY_MEANING)
        }
        others = self._records.get_many(scores.keys() - {fact.id, *(doubt.id for doubt in captured.doubts)})
        return [
            (id_, score)
            for id_, score in scores.items()
            if (other := others.get(id_)) and other.author_id == caller.user_id and may_be_duplicates(fact, other)
        ]


def may_be_duplicates(one: Fact, other: Fact) -> bool:
    """Two terms' definitions, or a rule and its result, are never one fact however alike they read."""
    ours, theirs = one.latest, other.latest
    return not (ours.slot and theirs.slot) and (ours.kind is Kind.OBSERVATION) == (theirs.kind is Kind.OBSERVATION)


def _table_of(entry: Mapping[str, Any]) -> str:
    return next((entry[key] for key in ("urn", "dataset", "table") if isinstance(entry.get(key), str)), "")


def _is_result_for(draft: Draft, definition: Fact) -> bool:
    return draft.revision.kind is Kind.OBSERVATION and not statement_of(definition, definition.latest).reading.is_figure


def _inheriting_term(draft: Draft, old: Fact) -> Draft:
    reading = replace(statement_of(old, old.latest).reading, meaning=draft.reading.meaning, correction=True)
    revision = replace(draft.revision, term=old.latest.term, term_key=old.latest.term_key, scope=old.latest.scope)
    return replace(draft, revision=revision, reading=reading).as_kind(Kind.DEFINITION)


def _new_fact(caller: Caller, capture: Capture, draft: Draft, definitions: list[dict[str, Any]]) -> Fact:
    return Fact(
        id=uuid.uuid4().hex,
        author_id=caller.user_id,
        author_email=caller.email,
        persona=caller.persona,
        session_id=capture.session_id,
        sink_class=capture.type,
        dimension=_DIMENSIONS.get(capture.type, "knowledge"),
        category=capture.category,
        confidence=capture.confidence,
        source=capture.source,
        status=Status.PENDING if capture.type in REVIEWED_TYPES else Status.PRIVATE,
        latest=draft.revision,
        created_at=draft.revision.created_at,
        updated_at=draft.revision.created_at,
        related_columns=[dict(column) for column in capture.related_columns],
        suggested_actions=[dict(action) for action in capture.suggested_actions],
        calls=[source.strip().removeprefix(CALL_PREFIX) for source in capture.sources],
        metadata=dict(capture.metadata),
        definitions=definitions,
    )
