"""Decides what a new text does to existing facts. Nothing here compares meanings.

It repeats a fact only if the texts are equal. It replaces one only as a marked correction, or as a plain definition of
the same term and scope. Otherwise both are kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.memory.model import AWAITING_REVIEW, Certainty, Fact, Kind, LinkOrigin, Revision
from tacit.memory.parsing.reading import ParsedText
from tacit.memory.parsing.terms import TermFinder
from tacit.memory.records import IS_LIVE, IS_PUBLISHED, Condition, Records, has_fingerprint, has_term
from tacit.memory.visibility import FactVisibility
from tacit.store.tables.facts import facts
from tacit.text.terms import fingerprint, same_term, same_text, term_keys


@dataclass(frozen=True)
class Comparison:
    """How a revision stands to one set of facts: its author's unapplied ones, or the applied ones."""

    repeats: Fact | None = None
    replaces: Fact | None = None
    holder: Fact | None = None
    """The fact that defines the same term in the same scope."""
    on_term: Sequence[Fact] = ()
    """Every fact about the same term that it could contradict, the definition first."""


@dataclass(frozen=True)
class SharedConflicts:
    """The applied facts that applying a fact would retire, and those on its term that would stay."""

    retires: Sequence[Fact] = ()
    doubts: Sequence[Fact] = ()
    restates: bool = False


@dataclass(frozen=True)
class Conflicts:
    _records: Records
    _visibility: FactVisibility

    def own(self, author_id: str, new: Revision, *, correction: bool = False, without: str = "") -> Comparison:
        found = self._candidates(new, IS_LIVE, facts.c.author_id == author_id, facts.c.id != without)
        unapplied = [(fact, fact.latest) for fact in found if not fact.published or fact.has_pending_edit]
        return compare(new, unapplied, correction=correction)

    def applied(self, new: Revision, *, correction: bool = False, without: str = "") -> Comparison:
        found = self._candidates(new, IS_PUBLISHED, facts.c.id != without)
        return compare(new, [(fact, fact.published) for fact in found if fact.published], correction=correction)

    def with_shared(self, fact: Fact) -> SharedConflicts:
        found = self.applied(fact.latest, without=fact.id)
        twin = found.repeats
        # The same words without the SQL or check that the applied ones carry are no replacement for them.
        if twin and twin.published and not set(twin.published.stated.parts) <= {"term", *fact.latest.stated.parts}:
            twin = None
        retires = (twin, found.replaces, self._applied_successor(fact.corrects))
        by_id = {other.id: other for other in retires if other and other.id != fact.id}
        doubts = [other for other in found.on_term if other.id not in by_id]
        return SharedConflicts(list(by_id.values()), doubts, found.repeats is not None)

    def seen_by(self, caller: Caller, fact: Fact) -> SharedConflicts:
        found = self.with_shared(fact)
        retires, doubts = (self._visibility.visible(caller, group) for group in (found.retires, found.doubts))
        return SharedConflicts(retires, doubts, found.restates)

    def in_review(self, fact: Fact) -> list[Fact]:
        """Other facts that await review and speak of the same term, whoever taught them. For reviewers only."""
        waiting = facts.c.status.in_([status.value for status in AWAITING_REVIEW])
        found = self._candidates(fact.latest, waiting, facts.c.id != fact.id)
        return [other for other in found if _may_contradict(fact.latest, other.latest)]

    def _applied_successor(self, id_: str | None) -> Fact | None:
        while id_ and (fact := self._records.get(id_)):
            if fact.published:
                return fact
            id_ = fact.superseded_by
        return None

    def _candidates(self, revision: Revision, *where: Condition) -> list[Fact]:
        alike = [has_fingerprint(fingerprint(revision.content))]
        if revision.term_key:
            alike.append(has_term({revision.term_key, *term_keys(revision.term)}))
        return self._records.find(*where, sa.or_(*alike))


def redefines(new: Revision, old: Revision) -> bool:
    """Whether `new` is a definition of the same term and scope, and plain enough to replace `old`."""
    if not same_slot(new, old) or new.certainty is Certainty.GUESSED:
        return False
    ours, theirs = _parsed(new), _parsed(old)
    # "Margin is 40%" may be a result of the rule that defines it.
    if ours.is_figure and not theirs.is_figure:
        return False
    if new.certainty is Certainty.EXPLICIT:
        return True
    # When something starts is another question than what it is, and a bare value may be a rule's result.
    same_question = (ours.verb == "starts") == (theirs.verb == "starts") and ours.is_figure == theirs.is_figure
    if not same_question or (ours.is_value and not theirs.is_value):
        return False
    # "The owner is Finance" may hold for one table alone.
    return old.certainty is not Certainty.GUESSED and not _on_other_tables(new, old)


def same_slot(new: Revision, old: Revision) -> bool:
    return bool(new.slot and old.slot) and new.scope == old.scope and has_same_term(new, old)


def has_same_term(new: Revision, old: Revision) -> bool:
    return bool(new.term_key) and (new.term_key == old.term_key or same_term(new.term, old.term))


def compare(new: Revision, existing: Sequence[tuple[Fact, Revision]], *, correction: bool) -> Comparison:
    repeats = next((fact for fact, old in existing if _repeats(new, old)), None)
    holder = next((fact for fact, old in existing if same_slot(new, old)), None)
    replaced = [
        fact
        for fact, old in existing
        if fact is not repeats and (redefines(new, old) or (correction and _corrects(new, old)))
    ]
    on_term = sorted((fact for fact, old in existing if _may_contradict(new, old)), key=lambda fact: fact is not holder)
    return Comparison(repeats, replaced[0] if len(replaced) == 1 else None, holder, on_term)


def _repeats(new: Revision, old: Revision) -> bool:
    if not same_text(new.content, old.content) or new.scope != old.scope:
        return False
    if new.stated.term and old.term_key and not has_same_term(new, old):
        return False
    # One sentence may be the source of several rules.
    ours, theirs = ([rule.to_source() for rule in each.stated.definition if not rule.is_term] for each in (new, old))
    if ours and theirs and ours != theirs:
        return False
    # "This table is refreshed nightly" says something else of each table.
    return not _on_other_tables(new, old) or (same_slot(new, old) and new.certainty is not Certainty.GUESSED)


def _corrects(new: Revision, old: Revision) -> bool:
    """A correction replaces its like: the term's definition, or the remark or figure with the same verb."""
    if not has_same_term(new, old) or new.scope != old.scope or new.kind is not old.kind:
        return False
    return new.kind is Kind.DEFINITION or (_parsed(new).verb == _parsed(old).verb and not _on_other_tables(new, old))


def _may_contradict(new: Revision, old: Revision) -> bool:
    same_scope = new.scope == old.scope or not (new.scope and old.scope)
    return has_same_term(new, old) and same_scope and (new.kind is Kind.OBSERVATION) == (old.kind is Kind.OBSERVATION)


def _on_other_tables(new: Revision, old: Revision) -> bool:
    ours, theirs = ({link.urn for link in each.links if link.origin is not LinkOrigin.LINEAGE} for each in (new, old))
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _parsed(revision: Revision) -> ParsedText:
    return TermFinder({revision.term_key}).read(revision.content, term=revision.stated.term)
