"""Saves a capture: as a new fact, as a repeat of an old one, or in place of one."""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from tacit.access.caller import Caller
from tacit.errors import Conflict, NotFound, TacitError
from tacit.index.documents import Source
from tacit.memory.conflicts import Conflicts, SharedConflicts, has_same_term, same_slot
from tacit.memory.drafting import Draft, Drafter, DraftInput, table_named_in
from tacit.memory.ledger import Ledger
from tacit.memory.model import REVIEWED_TYPES, Certainty, Fact, Kind, Revision, Status, fact_id
from tacit.memory.records import Records, latest
from tacit.memory.stated import Stated
from tacit.memory.visibility import FactVisibility
from tacit.references import CALL_PREFIX
from tacit.store.tables.facts import facts
from tacit.text.terms import mentions

if TYPE_CHECKING:
    from tacit.claims.claims import Claims
    from tacit.claims.model import ClaimStatus
    from tacit.index.index import Index
    from tacit.memory.queries import QueryValidator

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
    definition: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    session_id: str = ""
    query: Mapping[str, Any] | None = None

    @property
    def calls(self) -> list[str]:
        return [source.strip().removeprefix(CALL_PREFIX) for source in self.sources]


@dataclass(frozen=True)
class Captured:
    fact: Fact
    merged: bool = False
    superseded: Sequence[Fact] = ()
    doubts: Sequence[Fact] = ()
    """The author's other facts on the same term, which were kept."""
    shared: SharedConflicts = field(default_factory=SharedConflicts)
    similar: Sequence[tuple[str, float]] = ()
    notes: Sequence[str] = ()
    standing: ClaimStatus | None = None
    offered_check: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Capturer:
    _records: Records
    _ledger: Ledger
    _drafter: Drafter
    _conflicts: Conflicts
    _visibility: FactVisibility
    _index: Index
    _claims: Claims
    _queries: QueryValidator

    def capture(self, caller: Caller, capture: Capture) -> Captured:
        draft = self._draft(caller, capture)
        with self._ledger.transaction():
            captured = self._save(caller, _new_fact(caller, capture, draft.revision), draft, capture.supersedes)
        fact = captured.fact
        standing = self._claims.statuses(caller, [fact.latest_key]).get(fact.latest_key)
        return replace(
            captured,
            shared=SharedConflicts() if fact.published else self._conflicts.seen_by(caller, fact),
            similar=() if captured.merged else self._similar(caller, captured),
            notes=draft.notes,
            standing=standing,
            offered_check=self._claims.offer(caller, capture.calls) if capture.calls and not standing else None,
        )

    def remember_fix(self, caller: Caller, capture: Capture, *, opening: str) -> None:
        """Stores what the server itself noticed, once: even if its author has forgotten it since."""
        revision = self._drafter.draft(caller, DraftInput(capture.content)).revision
        plain = replace(revision, kind=Kind.CONVENTION, term="", term_key="", scope="")
        known = (facts.c.author_id == caller.user_id, latest.c.content.startswith(opening, autoescape=True))
        with self._ledger.transaction():
            if not self._records.count(*known):
                self._ledger.create(_new_fact(caller, capture, plain), caller)

    def _draft(self, caller: Caller, capture: Capture) -> Draft:
        cited, notes = None, []
        try:
            cited = None if capture.query else self._queries.cited(caller, capture.calls)
        except TacitError as error:
            notes.append(f"The cited query was not kept with it. {error.message}")
        given = DraftInput(
            capture.content,
            [*capture.entity_urns, *filter(None, map(table_named_in, capture.related_columns))],
            capture.term,
            capture.definition or None,
            capture.check,
            capture.query,
            capture.suggested_actions,
            kept=Stated(query=cited),
            correction=capture.category == "correction" or bool(capture.supersedes.strip()),
            episode=capture.type == "episodic_event",
        )
        draft = self._drafter.draft(caller, given)
        return replace(draft, notes=[*draft.notes, *notes])

    def _save(self, caller: Caller, new: Fact, draft: Draft, supersedes: str) -> Captured:
        named = supersedable(self._records, self._visibility, caller, supersedes) if supersedes.strip() else None
        revision = taking_term_of(draft.revision, named) if named else draft.revision
        # A correction that names its target corrects nothing else.
        correction = draft.is_correction and not named
        own = self._conflicts.own(caller.user_id, revision, correction=correction)
        applied = self._conflicts.applied(revision, correction=correction)
        twin = own.repeats
        if not twin and not own.replaces and applied.repeats and applied.repeats.author_id == caller.user_id:
            twin = None if applied.repeats.has_pending_edit else applied.repeats
        if twin and named in (None, twin) and (merged := self._merge(caller, twin, new, draft)):
            return Captured(merged, merged=True)
        if twin:
            revision = _combined(twin.latest, revision)
        corrected = self._visibility.visible(caller, [applied.replaces] if applied.replaces and correction else [])
        replaced = {fact.id: fact for fact in (named, twin, own.replaces) if fact}
        if correction and revision.slot and (replaced or corrected):
            revision = replace(revision, certainty=max(revision.certainty, Certainty.PLAIN))
        if (own.holder and own.holder.id not in replaced) or (
            applied.holder and applied.holder not in (applied.replaces, applied.repeats, named)
        ):
            revision = replace(revision, kind=Kind.CONVENTION)
        # An applied fact stays as it is for everyone until its correction is reviewed.
        corrects = (fact.id if fact.published else fact.corrects for fact in (*replaced.values(), *corrected))
        new = replace(new, latest=revision, corrects=next(filter(None, corrects), None))
        superseded = []
        for fact in replaced.values():
            if not fact.published:
                superseded.append(self._ledger.supersede(fact, new.id, caller))
            elif fact.has_pending_edit and fact.author_id == caller.user_id:
                self._ledger.withdraw_edit(fact, caller, "edit_superseded")
        self._ledger.create(new, caller, draft.outcome)
        others = {fact.id: fact for fact in (*own.on_term, *applied.on_term) if fact.author_id == caller.user_id}
        doubts = [fact for fact in others.values() if fact.id not in replaced and fact != applied.replaces]
        return Captured(new, superseded=superseded, doubts=doubts)

    def _merge(self, caller: Caller, old: Fact, new: Fact, draft: Draft) -> Fact | None:
        """The old fact with the repeat folded in, or None where the new one must take its place."""
        revision = _combined(old.latest, new.latest)
        more_links = any(link.urn not in old.latest.entity_urns for link in new.latest.links if not link.inferred)
        more_stated = revision.stated.without(["term"]) != old.latest.stated.without(["term"])
        # An observation that is made again is fresh again.
        adds = (
            more_links or more_stated or revision.term_key != old.latest.term_key or revision.kind is Kind.OBSERVATION
        )
        if (new.is_insight and not old.is_insight) or (adds and (old.published or old.is_insight != new.is_insight)):
            return None
        if not old.published:
            calls = list(dict.fromkeys([*old.calls, *new.calls]))
            old = replace(old, calls=calls, metadata={**old.metadata, **new.metadata})
        if not adds:
            return self._ledger.save(old, caller, "restated", draft.outcome)
        if revision.slot and self._conflicts.own(caller.user_id, revision, without=old.id).holder:
            return None
        return self._ledger.revise(old, revision, caller, "restated", draft.outcome)

    def _similar(self, caller: Caller, captured: Captured) -> list[tuple[str, float]]:
        """The author's facts that read alike, with their similarity."""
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


def supersedable(records: Records, visibility: FactVisibility, caller: Caller, reference: str) -> Fact:
    """The live fact that `supersedes` names: the caller's own, or an applied one."""
    fact = records.get(fact_id(reference))
    if not fact or not (fact.author_id == caller.user_id or fact.published) or not visibility.visible(caller, [fact]):
        raise NotFound(
            f"supersedes names {reference[:80]}, which is neither yours nor applied knowledge. Nothing was saved.",
            hint="Find the id with memory_manage list or search, or leave supersedes out.",
        )
    if not fact.is_live:
        hint = f"Supersede {fact.superseded_by} instead." if fact.superseded_by else "Leave supersedes out."
        raise Conflict(f"{fact.id} is already {fact.status}. Nothing was saved.", hint=hint)
    return fact


def taking_term_of(new: Revision, replaced: Fact) -> Revision:
    """`new` as the definition of the term that the fact which it replaces defined, unless it has another of its own.

    Words of a private or doubtful text never pass to a text that lacks them.
    """
    old = replaced.published or replaced.latest
    if not old.slot or new.kind is Kind.OBSERVATION or same_slot(new, old):
        return new
    if new.slot and not has_same_term(new, old) and new.certainty is Certainty.EXPLICIT:
        return new
    if not mentions(new.content, old.term) and (
        new.term or not replaced.is_insight or old.certainty is Certainty.GUESSED
    ):
        return new
    return replace(new, kind=old.kind, term=old.term, term_key=old.term_key, scope=old.scope, certainty=old.certainty)


def _combined(old: Revision, new: Revision) -> Revision:
    """Two revisions of one text as one. What the new one states wins."""
    links = {link.urn: link for link in new.links if not (link.inferred and link.urn in old.unfiled)}
    links |= {link.urn: link for link in old.links if not link.inferred}
    base = new if new.stated.term or new.stated.definition else old
    return replace(
        base,
        content=new.content,
        links=tuple(links.values()),
        columns=tuple(dict.fromkeys([*old.columns, *new.columns])),
        number=new.number,
        created_at=new.created_at,
        stated=old.stated | new.stated,
        unconfirmed=old.unconfirmed.without(new.stated.parts),
        unfiled=tuple(urn for urn in old.unfiled if urn not in links),
    )


def _new_fact(caller: Caller, capture: Capture, revision: Revision) -> Fact:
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
        latest=revision,
        created_at=revision.created_at,
        updated_at=revision.created_at,
        related_columns=[dict(column) for column in capture.related_columns],
        calls=capture.calls,
        metadata=dict(capture.metadata),
    )
