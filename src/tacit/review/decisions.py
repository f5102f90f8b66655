"""What a reviewer does to a fact short of applying it: approve, reject, edit and re-file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from tacit.access.caller import Caller
from tacit.claims.claims import Claims
from tacit.clock import now
from tacit.errors import Conflict, TacitError, ToolCall
from tacit.memory.editing import FactEdit, FactEditor, require_live
from tacit.memory.ledger import Ledger
from tacit.memory.model import AWAITING_REVIEW, Fact, Status
from tacit.review.publisher import reviewed
from tacit.review.reversal import Reversal
from tacit.review.reviewers import Reviewers
from tacit.review.targets import Targets


@dataclass(frozen=True)
class Decisions:
    """`state` is that of the insight as its reviewer read it. With one, a decision on a changed insight is refused."""

    _ledger: Ledger
    _editor: FactEditor
    _reviewers: Reviewers
    _reversal: Reversal
    _targets: Targets
    _claims: Claims

    def approve(
        self, caller: Caller, reference: str, notes: str = "", *, state: str = "", source: str = "admin"
    ) -> Fact:
        """Approval alone shares nothing: others are given a fact once it is applied."""
        self._claims.run([self._reviewers.insight(caller, reference).latest_key])
        with self._ledger.transaction():
            fact = self._as_seen(caller, reference, state)
            self._reviewers.require_second_person(caller, fact)
            _require_status(fact, "approved", (Status.PENDING,))
            self._reviewers.record(caller, source, "insight.approve", {"id": fact.id, "review_notes": notes})
            approved = replace(reviewed(fact, caller, notes, now()), status=Status.APPROVED)
            return self._ledger.save(approved, caller, "approved", notes=notes)

    def reject(
        self, caller: Caller, reference: str, notes: str = "", *, state: str = "", source: str = "admin"
    ) -> Fact:
        """Rejecting an edit keeps the applied wording; rejecting a refuted claim retracts it."""
        with self._ledger.transaction():
            fact = self._as_seen(caller, reference, state)
            _require_status(fact, "rejected", AWAITING_REVIEW)
            if fact.has_pending_edit or not fact.published:
                self._reviewers.record(caller, source, "insight.reject", {"id": fact.id, "review_notes": notes})
                if fact.has_pending_edit:
                    told = replace(fact, review_notes=f"The edit was rejected. {notes}".strip())
                    return self._ledger.withdraw_edit(told, caller, "edit_rejected", notes=notes)
                rejected = replace(reviewed(fact, caller, notes, now()), status=Status.REJECTED)
                return self._ledger.save(rejected, caller, "rejected", notes=notes)
        self._reversal.retract(caller, [fact.id], notes, source=source)
        return self._reviewers.insight(caller, fact.id)

    def reopen(self, caller: Caller, reference: str, *, source: str = "admin") -> Fact:
        """Takes back a rejection."""
        with self._ledger.transaction():
            fact = self._reviewers.insight(caller, reference)
            _require_status(fact, "reopened", (Status.REJECTED,))
            self._reviewers.record(caller, source, "insight.reopen", {"id": fact.id})
            revision = self._editor.beside_own_definition(fact, fact.latest, named=False)
            return self._ledger.revise(fact, revision, caller, "reopened")

    def edit(self, caller: Caller, reference: str, edit: FactEdit, *, state: str = "", source: str = "admin") -> Fact:
        """A new revision is pending again. An applied fact is changed by its author, or by a correction."""
        if edit.entity_urns is not None and replace(edit, entity_urns=None) == FactEdit():
            return self.refile(caller, reference, edit.entity_urns, state=state, source=source)
        prepared = self._editor.prepare(caller, self._editable(caller, reference, state), edit)
        with self._ledger.transaction():
            fact = self._editable(caller, reference, state)
            self._reviewers.record(caller, source, "insight.edit", {"id": fact.id})
            return self._editor.commit(caller, prepared)

    def refile(
        self, caller: Caller, reference: str, entities: Sequence[str], *, state: str = "", source: str = "admin"
    ) -> Fact:
        """Files it on exactly these URNs or tables."""
        with self._ledger.transaction():
            fact = require_live(self._as_seen(caller, reference, state))
            revision = self._editor.refiled(caller, fact, fact.latest, entities)
            fact = self._ledger.reclassify(fact, revision, caller, "refiled")
            self._targets.refresh(self._targets.showing([fact.id]))
            self._reviewers.record(
                caller, source, "insight.refile", {"id": fact.id, "entity_urns": revision.entity_urns}
            )
            return fact

    def _as_seen(self, caller: Caller, reference: str, state: str) -> Fact:
        fact = self._reviewers.insight(caller, reference)
        self._reviewers.require_state(caller, fact, state)
        return fact

    def _editable(self, caller: Caller, reference: str, state: str) -> Fact:
        fact = self._as_seen(caller, reference, state)
        # What was withheld from an applied fact can still be confirmed.
        if not (fact.published and fact.latest.unconfirmed.parts):
            _require_status(fact, "edited", AWAITING_REVIEW)
        return fact


def in_bulk(references: Iterable[str], decide: Callable[[str], object]) -> dict[str, TacitError]:
    """Decides each on its own, so that one refusal stops no other. Returns the refusals."""
    refusals = {}
    for reference in dict.fromkeys(references):
        try:
            decide(reference)
        except TacitError as error:
            refusals[reference] = error
    return refusals


def _require_status(fact: Fact, verb: str, allowed: Sequence[Status]) -> None:
    if fact.status in allowed:
        return
    applied = fact.status is Status.APPLIED
    retract = ToolCall("apply_knowledge", {"action": "retract", "insight_ids": [fact.id]})
    raise Conflict(
        f"{fact.id} is {fact.status}, so it can't be {verb}.",
        hint="Retract it, roll back its changeset, or capture a correction." if applied else None,
        retry=retract if applied and verb == "rejected" else None,
    )
