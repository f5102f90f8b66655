"""Moves facts into the shared layer, and back out exactly as they were."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import permutations
from typing import Any

from tacit.access.caller import Caller
from tacit.errors import Conflict
from tacit.memory.conflicts import Conflicts, same_slot
from tacit.memory.ledger import Ledger, unreviewed
from tacit.memory.model import Fact, Kind, Revision, Status
from tacit.memory.records import Records
from tacit.memory.visibility import FactVisibility
from tacit.review.changesets import Changeset
from tacit.store.tables.facts import facts as fact_rows
from tacit.text.terms import same_term

Retiring = Sequence[tuple[Fact, Fact]]
"""Pairs of an applied fact and the one that takes its place."""


@dataclass(frozen=True)
class Publisher:
    """Every method runs inside the ledger's transaction."""

    _records: Records
    _ledger: Ledger
    _conflicts: Conflicts
    _visibility: FactVisibility

    def to_retire(self, caller: Caller, facts: Sequence[Fact], *, keep_both: bool) -> Retiring:
        require_no_rivals(facts)
        fresh = [] if keep_both else [fact for fact in facts if not fact.published or fact.has_pending_edit]
        retiring = {old.id: (old, fact) for fact in fresh for old in self._conflicts.with_shared(fact).retires}
        if both := retiring.keys() & {fact.id for fact in facts}:
            raise Conflict(
                f"{both.pop()} is corrected by another of these insights.", hint="Apply only the correction."
            )
        retired = [old for old, _ in retiring.values()]
        if len(self._visibility.visible(caller, retired)) < len(retired):
            raise Conflict("Applying this needs a reviewer with wider access.", hint="Ask an administrator.")
        return list(retiring.values())

    def left_in_doubt(self, caller: Caller, facts: Sequence[Fact], retired: Sequence[Fact]) -> list[Fact]:
        doubts = {old.id: old for fact in facts for old in self._conflicts.seen_by(caller, fact).doubts}
        return [old for old in doubts.values() if old not in (*facts, *retired)]

    def publish(
        self, caller: Caller, changeset: Changeset, facts: Sequence[Fact], retiring: Retiring, notes: str
    ) -> Changeset:
        """Returns the changeset with how each fact stood before."""
        for old, successor in retiring:
            self._ledger.supersede(old, successor.id, caller)
        for fact in facts:
            if (kind := self._kind_once_shared(fact, retiring)) is not fact.latest.kind:
                revision = self._ledger.add_revision(fact, replace(fact.latest, kind=kind), caller)
                fact = replace(fact, latest=revision)
            if fact.status is Status.PENDING:
                fact = reviewed(fact, caller, notes, changeset.created_at)
            applied = replace(
                fact,
                status=Status.APPLIED,
                shared=fact.latest,
                stale_reason=None if fact.has_pending_edit else fact.stale_reason,
                applied_by=caller.email,
                applied_at=changeset.created_at,
                self_applied=fact.author_id == caller.user_id,
                changeset_id=changeset.id,
            )
            self._ledger.save(applied, caller, "applied", changeset=changeset.id, target=changeset.target_urn)
        return replace(
            changeset,
            applied={fact.id: state_before(fact) for fact in facts},
            retired={old.id: state_before(old) for old, _ in retiring},
        )

    def in_the_way(self, changeset: Changeset) -> str | None:
        """A later changeset that applied one of its facts again, or corrected one."""
        for fact in self._records.get_many(changeset.applied).values():
            successor = self._records.get(fact.superseded_by) if fact.superseded_by else None
            if fact.changeset_id != changeset.id or successor:
                return (successor or fact).changeset_id
        return None

    def unpublish(self, caller: Caller, changeset: Changeset) -> tuple[list[Fact], list[Fact]]:
        """Returns the facts that went back to review, and the retired ones that stand again."""
        found = self._records.get_many([*changeset.applied, *changeset.retired])
        returned = [self._take_back(caller, changeset, found[id_], before) for id_, before in changeset.applied.items()]
        restored = []
        for id_ in changeset.retired:
            if (old := found[id_]).status is Status.SUPERSEDED and old.shared:
                back = replace(old, status=Status.APPLIED, latest=old.shared, superseded_by=None)
                self._require_free(old.shared, old.id)
                restored.append(self._ledger.save(back, caller, "restored", changeset=changeset.id))
            else:
                self._records.update(replace(old, superseded_by=None))
        return [fact for fact in returned if fact.status is Status.PENDING], restored

    def _kind_once_shared(self, fact: Fact, retiring: Retiring) -> Kind:
        """A remark beside the term's definition if that stays, and its definition if it takes that one's place."""
        replaced = (old.shared for old, successor in retiring if successor.id == fact.id)
        defined = any(old and old.slot and same_term(old.term, fact.latest.term) for old in replaced)
        wanted = Kind.DEFINITION if defined and fact.latest.kind is Kind.CONVENTION else fact.latest.kind
        return Kind.CONVENTION if self._shared_holder(replace(fact.latest, kind=wanted), fact.id) else wanted

    def _take_back(self, caller: Caller, changeset: Changeset, fact: Fact, before: dict[str, Any]) -> Fact:
        if not fact.is_live:
            # What was retracted stays so.
            return self._ledger.save(replace(fact, changeset_id=before["changeset_id"]), caller, "rolled_back")
        shared = next((r for r in self._records.revisions(fact.id) if r.number == before["shared_revision"]), None)
        if shared and fact.shared and (shared.content, shared.stated) == (fact.shared.content, fact.shared.stated):
            shared = fact.shared
        back = replace(
            fact,
            shared=shared,
            status=Status.APPLIED if shared and shared.number == fact.latest.number else Status.PENDING,
            applied_by=before["applied_by"],
            applied_at=before["applied_at"] and datetime.fromisoformat(before["applied_at"]),
            self_applied=before["self_applied"],
            changeset_id=before["changeset_id"],
        )
        if shared:
            self._require_free(shared, fact.id)
        else:
            back = unreviewed(back)
        # Its author may have defined the term again since, and has one live definition.
        rivals = (
            fact_rows.c.author_id == fact.author_id,
            fact_rows.c.own_slot == fact.latest.slot,
            fact_rows.c.id != fact.id,
        )
        newer = self._records.find(*rivals) if back.status is Status.PENDING and fact.latest.slot else []
        if newer and shared:
            back = replace(back, latest=shared, status=Status.APPLIED)
        elif newer:
            back = replace(back, status=Status.SUPERSEDED, superseded_by=newer[0].id)
        return self._ledger.save(back, caller, "rolled_back", changeset=changeset.id)

    def _require_free(self, revision: Revision, id_: str) -> None:
        if holder := self._shared_holder(revision, id_):
            raise Conflict(
                f"Changeset {holder.changeset_id} has since defined {revision.term!r}. Nothing was rolled back.",
                hint="Roll that back first.",
                details={"conflicting_changeset_id": holder.changeset_id},
            )

    def _shared_holder(self, revision: Revision, id_: str) -> Fact | None:
        return self._conflicts.applied(revision, without=id_).holder if revision.slot else None


def rivals_among(facts: Sequence[Fact]) -> dict[str, Fact]:
    """For each of these facts, another of them that defines the same term."""
    return {one.id: other for one, other in permutations(facts, 2) if same_slot(one.latest, other.latest)}


def require_no_rivals(facts: Sequence[Fact]) -> None:
    for id_, other in rivals_among(facts).items():
        texts = {fact.id: fact.latest.content for fact in facts if fact.id in (id_, other.id)}
        raise Conflict(
            f"{id_} and {other.id} both define {other.latest.term!r}. Nothing was applied.",
            hint="Apply one of them.",
            details={"conflicts": [{"id": key, "insight_text": text} for key, text in texts.items()]},
        )


def reviewed(fact: Fact, by: Caller, notes: str, at: datetime) -> Fact:
    return replace(fact, reviewed_by=by.user_id, reviewer_email=by.email, reviewed_at=at, review_notes=notes or None)


def state_before(fact: Fact) -> dict[str, Any]:
    """What a changeset keeps of a fact, so that a rollback can restore it."""
    return {
        "shared_revision": fact.shared and fact.shared.number,
        "applied_by": fact.applied_by,
        "applied_at": fact.applied_at and fact.applied_at.isoformat(),
        "self_applied": fact.self_applied,
        "changeset_id": fact.changeset_id,
    }
