"""Applies reviewed facts. A promotion is one transaction: it lands whole or not at all."""

import hashlib
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.claims.claims import Claims
from tacit.clock import now
from tacit.datahub.delivery import Delivery
from tacit.datahub.writeback import WriteBack
from tacit.errors import Conflict, InvalidArguments, ToolCall
from tacit.memory.editing import require_live
from tacit.memory.ledger import Ledger
from tacit.memory.model import Fact, Status
from tacit.pages.services import PageServices
from tacit.placements.placements import SAVED_QUERY, Placements
from tacit.references import PAGE_PREFIX
from tacit.review.changes import Change
from tacit.review.changesets import Changeset, ChangesetRecords
from tacit.review.neighbours import Neighbour, Neighbours
from tacit.review.publisher import Publisher
from tacit.review.reviewers import Reviewers
from tacit.review.saved_queries import SavedQueries
from tacit.review.sinks import CatalogSink, PageSink, PageText, Sink
from tacit.review.state import change_state, is_current
from tacit.review.targets import Targets, differences
from tacit.store.tables.changesets import changesets
from tacit.text.output import without_empty


@dataclass(frozen=True)
class Promotion:
    """What to apply, and where: `changes` to `entity`, or a `page`."""

    insight_ids: Sequence[str] = ()
    entity: str = ""
    changes: Sequence[Change] = ()
    page: PageText | None = None
    replace: bool = False
    """Put the text in place of what is there, where otherwise it is added."""
    keep_both: bool = False
    """Keep a conflicting applied definition, and apply this as a remark beside it."""
    override: str = ""
    """The reason for applying a claim that fails its check."""
    review_notes: str = ""
    seen: Mapping[str, int] = field(default_factory=dict)
    """The revision of each insight that the reviewer read. One that has changed since is refused."""
    state: str = ""
    """What the reviewer's preview gave. The promotion is refused if it would now do anything else."""


@dataclass(frozen=True)
class Difference:
    target: str
    part: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Applied:
    changeset: Changeset
    differences: Sequence[Difference] = ()
    retired: Sequence[Fact] = ()
    doubts: Sequence[Fact] = ()
    """Applied facts that stay, though what was applied may contradict them."""
    reply: Mapping[str, Any] = field(default_factory=dict)
    repeated: bool = False
    """The same request had already been applied, and nothing more was done."""
    delivery: Delivery | None = None
    state: str = ""
    rivals: Sequence[Neighbour] = ()
    """Pages, glossary terms and dbt metrics that define the same term."""
    unconfirmed: Sequence[str] = ()
    """Parts of its facts that are withheld until someone confirms them."""

    def warnings(self) -> dict[str, Any]:
        settle = ToolCall("apply_knowledge", {"action": "retract", "insight_ids": [f.id for f in self.doubts[:1]]})
        return without_empty(
            insights_retired=list(self.changeset.retired),
            kept_beside=[fact.id for fact in self.doubts],
            settle=self.doubts and settle.to_json(),
            also_defined_by=[rival.to_json() for rival in self.rivals],
            unconfirmed=list(self.unconfirmed),
        )

    def as_preview(self) -> dict[str, Any]:
        retired = [{"id": fact.id, "insight_text": (fact.shared or fact.latest).content} for fact in self.retired]
        return {
            "preview": True,
            "target_urn": self.changeset.target_urn,
            "changes": [asdict(difference) for difference in self.differences],
            **without_empty(retires=retired),
            **self.warnings(),
            "state": self.state,
        }


class OutdatedPreview(Conflict):
    def __init__(self, current: Applied) -> None:
        super().__init__(
            "What this would change is no longer what you saw. Nothing was applied.",
            hint="Read the new preview, and apply again if it is right.",
            details={"preview": current.as_preview()},
        )
        self.current = current


@dataclass(frozen=True)
class _Plan:
    """What is worked out before the transaction, because it may be slow."""

    sink: Sink
    rivals: Sequence[Neighbour]


class _PreviewEnds(Exception):
    """Rolls back the transaction in which a preview was made."""


@dataclass(frozen=True)
class Promoter:
    _ledger: Ledger
    _reviewers: Reviewers
    _publisher: Publisher
    _records: ChangesetRecords
    _placements: Placements
    _targets: Targets
    _catalog: Catalog
    _pages: PageServices
    _claims: Claims
    _writeback: WriteBack
    _queries: SavedQueries
    _neighbours: Neighbours

    def apply(self, caller: Caller, promotion: Promotion, *, source: str = "admin") -> Applied:
        """Approves what is still pending, and applies it. Sending the same request again changes nothing."""
        facts = self._facts(caller, promotion)
        for fact in facts:
            self._reviewers.require_second_person(caller, fact)
        self._claims.run(fact.latest_key for fact in facts)
        applied = self._earlier(promotion, facts)
        if applied is None:
            plan = self._plan(caller, promotion, facts)
            with self._ledger.transaction():
                facts = self._unchanged(caller, promotion, facts)
                override = self._override(caller, promotion, facts)
                applied = self._earlier(promotion, facts) or self._write(caller, promotion, plan, facts, override)
                self._record(caller, source, applied)
        return replace(applied, delivery=self._writeback.deliver(applied.changeset.id))

    def preview(self, caller: Caller, promotion: Promotion) -> Applied:
        """The exact change, found by making it in a transaction that is never committed."""
        facts = self._facts(caller, promotion)
        plan = self._plan(caller, promotion, facts)
        made: list[Applied] = []
        with suppress(_PreviewEnds), self._ledger.transaction():
            made.append(self._write(caller, promotion, plan, self._unchanged(caller, promotion, facts), None))
            raise _PreviewEnds
        return made[0]

    def _facts(self, caller: Caller, promotion: Promotion) -> list[Fact]:
        facts = [require_live(fact) for fact in self._reviewers.insights(caller, promotion.insight_ids)]
        for fact in facts:
            if promotion.seen.get(fact.id, fact.latest.number) != fact.latest.number:
                raise Conflict(f"{fact.id} was edited after you read it. Nothing was applied.", hint="Review it again.")
        return facts

    def _unchanged(self, caller: Caller, promotion: Promotion, facts: Sequence[Fact]) -> list[Fact]:
        return self._facts(caller, replace(promotion, seen={fact.id: fact.latest.number for fact in facts}))

    def _plan(self, caller: Caller, promotion: Promotion, facts: Sequence[Fact]) -> _Plan:
        sink = self._sink(caller, promotion, facts)
        self._queries.validate(caller, sink.target, promotion.changes, facts)
        rivals = (self._neighbours.other_definitions(caller, fact.latest) for fact in facts if fact.latest.slot)
        # The page that it goes on is shown in the preview already.
        return _Plan(sink, [rival for each in rivals for rival in each if rival.reference != sink.target])

    def _sink(self, caller: Caller, promotion: Promotion, facts: Sequence[Fact]) -> Sink:
        if promotion.page and promotion.changes:
            raise InvalidArguments("An apply takes changes or a page, not both.", hint="Send two calls.")
        if promotion.page:
            return PageSink(self._pages, self._placements, caller, promotion.page, facts, replacing=promotion.replace)
        changes = [replace(change, replace=True) if promotion.replace else change for change in promotion.changes]
        return CatalogSink(self._catalog, self._placements, caller, promotion.entity, changes)

    def _earlier(self, promotion: Promotion, facts: Sequence[Fact]) -> Applied | None:
        same = (changesets.c.request == _digest(promotion, facts), changesets.c.rolled_back_at.is_(None))
        for changeset in self._records.find(*same, limit=1):
            stands = facts or not self._placements.later_on_same_part(changeset.id)
            page_stands = not changeset.page_id or self._pages.pages.find(Caller.system(), changeset.page_id)
            if stands and page_stands and all(fact.status is Status.APPLIED for fact in facts):
                return Applied(changeset, repeated=True)
        return None

    def _override(self, caller: Caller, promotion: Promotion, facts: Sequence[Fact]) -> dict[str, Any] | None:
        standing = self._claims.statuses(caller, [fact.latest_key for fact in facts])
        failing = {
            fact.id: claim.for_review() for fact in facts if (claim := standing.get(fact.latest_key)) and claim.refuted
        }
        if failing and not promotion.override.strip():
            id_, check = next(iter(failing.items()))
            figures = (
                f": it claims {check['claimed']}, and {check['observed']} was observed" if "observed" in check else ""
            )
            raise Conflict(
                f"{id_} fails its check{figures}. Nothing was applied.",
                hint="Reject it, or send override with your reason. Its text stays withheld until the check holds.",
                details={"checks": failing},
            )
        figures_by_id = {
            id_: {key: check.get(key) for key in ("claimed", "observed")} for id_, check in failing.items()
        }
        return {"by": caller.email, "reason": promotion.override.strip(), "claims": figures_by_id} if failing else None

    def _write(
        self, caller: Caller, promotion: Promotion, plan: _Plan, facts: Sequence[Fact], override: dict[str, Any] | None
    ) -> Applied:
        states = [self._reviewers.state_of(caller, fact) for fact in facts]
        retiring = self._publisher.to_retire(caller, facts, keep_both=promotion.keep_both)
        retired = [old for old, _ in retiring]
        sink, queries = plan.sink, self._queries.to_place(caller, facts, promotion.changes)
        shown_on = self._targets.showing([fact.id for fact in (*facts, *retired)])
        targets = list(dict.fromkeys([sink.target, *shown_on, *(query.target for query in queries)]))
        check_masks = self._catalog.watch_masks(caller, targets)
        before = {target: self._targets.snapshot(caller, target) for target in targets}
        doubts = self._publisher.left_in_doubt(caller, facts, retired)
        written = sink.write(facts, retired)
        placements = [*written.placements, *queries]
        changeset = Changeset(
            id=uuid.uuid4().hex,
            created_at=now(),
            target_urn=sink.target_urn,
            change_type=written.change_type,
            previous_value=before[sink.target],
            new_value={},
            request=_digest(promotion, facts),
            applied_by=caller.email,
            approved_by=next((f.reviewer_email for f in facts if f.status is Status.APPROVED), None) or caller.email,
            page_id=sink.target.removeprefix(PAGE_PREFIX) if promotion.page else None,
            page_version=written.page_version,
            self_applied=any(fact.author_id == caller.user_id for fact in facts),
            override=override,
        )
        changeset = self._publisher.publish(caller, changeset, facts, retiring, promotion.review_notes)
        self._records.insert(changeset)
        self._placements.add(changeset.id, placements)
        self._targets.refresh(targets, changeset_id=changeset.id)
        check_masks()
        after = {target: self._targets.snapshot(caller, target) for target in targets}
        result = after[sink.target]
        changeset = replace(changeset, new_value={**written.given, **(result if promotion.page else {"after": result})})
        self._records.update(changeset.id, new_value=changeset.new_value)
        changed = [
            Difference(sink.target_urn if target == sink.target else target, part, *pair)
            for target in targets
            for part, pair in differences(before[target], after[target]).items()
        ]
        created = [
            f"urn:li:{placement.kind.removeprefix('saved_')}:{changeset.id}-{position}"
            for position, placement in enumerate(placements)
            if placement.kind in (SAVED_QUERY, "incident")
        ]
        shown = [[asdict(each) for each in changed], [old.id for old in doubts], [r.to_json() for r in plan.rivals]]
        applied = Applied(
            changeset,
            changed,
            retired,
            doubts,
            {**written.reply, **without_empty(created_ids=created)},
            state=",".join([*states, change_state([*shown, [old.id for old in retired]])]),
            rivals=plan.rivals,
            unconfirmed=list(dict.fromkeys(part for fact in facts for part in fact.latest.unconfirmed.parts)),
        )
        if not is_current(promotion.state, applied.state):
            raise OutdatedPreview(applied)
        return applied

    def _record(self, caller: Caller, source: str, applied: Applied) -> None:
        changeset = applied.changeset
        if applied.repeated:
            return
        named = {
            "changeset_id": changeset.id,
            "target_urn": changeset.target_urn,
            "insight_ids": list(changeset.applied),
        }
        self._reviewers.record(caller, source, "knowledge.apply", named)
        if changeset.override:
            self._reviewers.record(caller, "admin", "knowledge.override", {**named, "override": changeset.override})


def _digest(promotion: Promotion, facts: Sequence[Fact]) -> str:
    wording = sorted((fact.id, fact.latest.content) for fact in facts)
    request = (wording, promotion.entity, list(promotion.changes), promotion.page, promotion.replace)
    return hashlib.sha256(repr(request).encode(errors="replace")).hexdigest()
