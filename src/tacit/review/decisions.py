"""What a reviewer does to a fact short of applying it: approve, reject, edit and re-file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from tacit.access.caller import Caller
from tacit.claims.claims import Claims
from tacit.clock import now
from tacit.errors import Conflict, TacitError, ToolCall
from tacit.memory.manage import FactEdit, require_live
from tacit.memory.model import AWAITING_REVIEW, Fact, LinkOrigin, Status
from tacit.memory.services import MemoryServices
from tacit.review.publisher import reviewed
from tacit.review.reversal import Reversal
from tacit.review.reviewers import Reviewers
from tacit.review.targets import Targets


class Decisions:
    def __init__(
        self, memory: MemoryServices, reviewers: Reviewers, reversal: Reversal, places: Targets, claims: Claims
    ) -> None:
        self._ledger = memory.ledger
        self._editor = memory.editor
        self._filer = memory.filer
        self._sight = memory.sight
        self._reviewers = reviewers
        self._reversal = reversal
        self._places = places
        self._claims = claims

    def approve(self, caller: Caller, reference: str, notes: str = "", *, source: str = "admin") -> Fact:
        """Approval alone shares nothing: others are given a fact once it is applied."""
        self._claims.run([self._reviewers.insight(caller, reference).reference])
        with self._ledger.transaction():
            fact = self._reviewers.insight(caller, reference)
            self._reviewers.require_second_person(caller, fact)
            _require_status(fact, "approved", (Status.PENDING,))
            self._reviewers.record(caller, source, "insight.approve", {"id": fact.id, "review_notes": notes})
            approved = replace(reviewed(fact, caller, notes, now()), status=Status.APPROVED)
            return self._ledger.save(approved, caller, "approved", notes=notes)

    def reject(self, caller: Caller, reference: str, notes: str = "", *, source: str = "admin") -> Fact:
        """Rejecting an edit keeps the applied wording; rejecting a refuted claim retracts it."""
        with self._ledger.transaction():
            fact = self._reviewers.insight(caller, reference)
            _require_status(fact, "rejected", AWAITING_REVIEW)
            if fact.has_pending_edit or not fact.published:
                self._reviewers.record(caller, source, "insight.reject", {"id": fact.id, "review_notes": notes})
                if fact.has_pending_edit:
                    return self._ledger.withdraw_edit(fact, caller, "edit_rejected", notes=notes)
                rejected = replace(reviewed(fact, caller, notes, now()), status=Status.REJECTED)
                return self._ledger.save(rejected, caller, "rejected", notes=notes)
        self._reversal.retract(caller, [fact.id], notes, source=source)
        return self._reviewers.insight(caller, fact.id)

    def edit(self, caller: Caller, reference: str, edit: FactEdit, *, source: str = "admin") -> Fact:
        """A new wording is pending again. An applied fact is changed by its author, or by a correction."""
        with self._ledger.transaction():
            fact = self._reviewers.insight(caller, reference)
            _require_status(fact, "edited", AWAITING_REVIEW)
            self._reviewers.record(caller, source, "insight.edit", {"id": fact.id})
            return self._editor.edit(caller, fact, edit)

    def refile(self, caller: Caller, reference: str, entities: Sequence[str], *, source: str = "admin") -> Fact:
        """Files it on exactly these URNs or tables. A link that stays keeps its origin."""
        with self._ledger.transaction():
            fact = require_live(self._reviewers.insight(caller, reference))
            filing = self._filer.as_given(caller, entities, LinkOrigin.REVIEWER)
            hidden = self._sight.hidden(caller, [fact.latest])
            kept = {link.urn: link for link in fact.latest.links if link.urn in filing.links or link.urn in hidden}
            links = tuple({**filing.links, **kept}.values())
            revision = replace(fact.latest, links=links, columns=filing.columns_in(fact.latest.content))
            fact = self._ledger.reclassify(fact, revision, caller, "refiled")
            self._places.refresh(self._places.showing([fact.id]))
            self._reviewers.record(
                caller, source, "insight.refile", {"id": fact.id, "entity_urns": revision.entity_urns}
            )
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
