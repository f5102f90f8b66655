"""Finds the facts that a wording restates, replaces or may contradict."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.memory.drafting import Draft, statement_of
from tacit.memory.model import Fact, Revision
from tacit.memory.parsing.supersession import CaptureEffect, ParsedFact, Ruling, is_result_of, rule
from tacit.memory.records import IS_LIVE, IS_PUBLISHED, Condition, Records, has_fingerprint, has_term
from tacit.memory.views import Sight
from tacit.store.tables.facts import facts
from tacit.text.terms import fingerprint, same_term, term_keys


@dataclass(frozen=True)
class Rivals:
    """`holder` has the term's one definition in that layer, and is not among `others` unless ruled so."""

    effect: CaptureEffect
    others: Sequence[Fact] = ()
    holder: Fact | None = None

    @property
    def taken_over(self) -> Fact | None:
        return self.others[0] if self.effect in (CaptureEffect.RESTATES, CaptureEffect.REPLACES) else None


@dataclass(frozen=True)
class SharedConflicts:
    """What applying a fact would retire, and what would stay though it may disagree."""

    retires: Sequence[Fact] = ()
    doubts: Sequence[Fact] = ()
    restates: bool = False


class Conflicts:
    def __init__(self, records: Records, sight: Sight) -> None:
        self._records = records
        self._sight = sight

    def own(self, author_id: str, draft: Draft, *, without: str = "") -> Rivals:
        """Among the author's facts that have not been applied."""
        found = self._alike(draft.revision, IS_LIVE, facts.c.author_id == author_id, facts.c.id != without)
        unapplied = [(fact, fact.latest) for fact in found if not fact.published or fact.has_pending_edit]
        return _ruled(draft.statement, draft.revision, unapplied)

    def applied(self, new: ParsedFact, revision: Revision) -> Rivals:
        found = self._alike(revision, IS_PUBLISHED, facts.c.id != new.id)
        return _ruled(new, revision, [(fact, fact.published) for fact in found if fact.published])

    def with_shared(self, fact: Fact) -> SharedConflicts:
        new = statement_of(fact, fact.latest)
        rivals = self.applied(new, fact.latest)
        retires = [rivals.taken_over, self._applied_heir(fact.corrects)]
        holder = rivals.holder
        if holder and holder.published and not is_result_of(new, statement_of(holder, holder.published)):
            retires.append(holder)
        by_id = {other.id: other for other in retires if other and other.id != fact.id}
        doubts = [other for other in rivals.others if other.id not in by_id]
        return SharedConflicts(list(by_id.values()), doubts, rivals.effect is CaptureEffect.RESTATES)

    def seen_by(self, caller: Caller, fact: Fact) -> SharedConflicts:
        found = self.with_shared(fact)
        retires, doubts = (self._sight.visible(caller, group) for group in (found.retires, found.doubts))
        return SharedConflicts(retires, doubts, found.restates)

    def _applied_heir(self, id_: str | None) -> Fact | None:
        while id_ and (fact := self._records.get(id_)):
            if fact.published:
                return fact
            id_ = fact.superseded_by
        return None

    def _alike(self, revision: Revision, *where: Condition) -> list[Fact]:
        same_text = has_fingerprint(fingerprint(revision.content))
        return self._records.find(
            *where,
            sa.or_(same_text, has_term({revision.term_key, *term_keys(revision.term)}))
            if revision.term_key
            else same_text,
        )


def _ruled(new: ParsedFact, revision: Revision, existing: Sequence[tuple[Fact, Revision]]) -> Rivals:
    holder = next((fact for fact, other in existing if _same_slot(revision, other)), None)
    repeats = [fact for fact, other in existing if _repeats(revision, other)]
    if repeats:
        return Rivals(CaptureEffect.RESTATES, repeats[:1], holder)
    on_term = [statement_of(fact, other) for fact, other in existing if _same_term(revision, other)]
    ruling = rule(new, on_term) if revision.term_key else Ruling(CaptureEffect.BESIDE)
    return Rivals(ruling.effect, [fact for fact, _ in existing if fact.id in ruling.others], holder)


def _same_term(new: Revision, old: Revision) -> bool:
    return new.term_key == old.term_key or same_term(new.term, old.term)


def _same_slot(new: Revision, old: Revision) -> bool:
    return bool(new.slot and old.slot) and new.scope == old.scope and _same_term(new, old)


def _repeats(new: Revision, old: Revision) -> bool:
    if fingerprint(new.content) != fingerprint(old.content) or new.scope != old.scope:
        return False
    if new.slot or old.slot:
        return _same_term(new, old) or not new.term_key
    # "This table is refreshed nightly" says something else of each table.
    ours, theirs = ({link.urn for link in r.links if not link.inferred} for r in (new, old))
    return not ours or not theirs or bool(ours & theirs)
