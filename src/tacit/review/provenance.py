"""Where a fact came from and what has happened to it, for `fetch` and for reviewers."""

from dataclasses import dataclass
from typing import Any

from tacit.access.caller import Caller
from tacit.clock import rfc3339
from tacit.memory.facts import Facts
from tacit.memory.model import Fact, FactHistory
from tacit.memory.records import Records
from tacit.memory.visibility import FactVisibility
from tacit.references import CALL_PREFIX
from tacit.review.reviewers import Reviewers
from tacit.review.targets import Targets
from tacit.store.tables.facts import facts
from tacit.text.output import without_empty

_MOST_STEPS = 30


@dataclass(frozen=True)
class Provenance:
    _facts: Facts
    _records: Records
    _visibility: FactVisibility
    _reviewers: Reviewers
    _targets: Targets

    def document(self, caller: Caller, reference: str) -> dict[str, Any] | None:
        """The `document` that `fetch` gives for a memory or an insight, or None where the caller has none."""
        found = self._facts.with_history(caller, reference)
        if found is None:
            return None
        fact, view = found
        own = fact.author_id == caller.user_id
        content = {
            "id": fact.id,
            "status": view.status.value,
            "kind": view.kind.value,
            "term": view.term,
            "category": fact.category,
            "confidence": fact.confidence,
            "captured_by": fact.author_email,
            "definitions": [each.statement or each.to_source() for each in view.definitions],
            **view.labels,
        }
        provenance = self._provenance(caller, fact, own=own)
        if own and not view.withheld and len(earlier := self._records.revisions(fact.id)) > 1:
            provenance |= FactHistory(earlier[-_MOST_STEPS:], self._records.events(fact.id)[-_MOST_STEPS:]).to_json()
        return without_empty(
            {
                "reference": view.reference,
                "source": str(view.source),
                "title": view.term,
                "body": view.text,
                "content": without_empty(content),
                "entity_urns": list(view.entity_urns),
                "provenance": provenance,
            }
        )

    def history(self, caller: Caller, reference: str) -> FactHistory:
        """Every wording and step, for a reviewer. What came before a private memory was submitted stays private."""
        fact = self._reviewers.insight(caller, reference)
        revisions, events = self._records.revisions(fact.id), self._records.events(fact.id)
        for position, event in enumerate(events):
            if event.name == "submitted" and fact.author_id != caller.user_id:
                revisions, events = [r for r in revisions if r.number >= event.detail["revision"]], events[position:]
                break
        # It may once have been filed on, or applied to, a table that the reviewer is barred from.
        visible = self._visibility.visible_wordings(caller, [(fact, revision) for revision in revisions])
        targets = {event.detail["target"] for event in events if "target" in event.detail}
        barred = self._visibility.access.barred_among(caller, targets)
        shown = [event for event in events if event.detail.get("target") not in barred]
        return FactHistory([revision for _, revision in visible], shown)

    def _provenance(self, caller: Caller, fact: Fact, *, own: bool) -> dict[str, Any]:
        predecessors = self._visibility.visible(caller, self._records.find(facts.c.superseded_by == fact.id))
        places = self._targets.showing([fact.id]) if fact.published else []
        decided = "approved" if fact.is_live or fact.superseded_by else fact.status.value
        return without_empty(
            {
                "taught_by": fact.author_email,
                "taught_at": rfc3339(fact.created_at),
                "calls": [CALL_PREFIX + call for call in fact.calls],
                f"{decided}_by": fact.reviewer_email,
                f"{decided}_at": fact.reviewed_at and rfc3339(fact.reviewed_at),
                "review_notes": own and fact.review_notes,
                "applied_by": fact.applied_by,
                "applied_at": fact.applied_at and rfc3339(fact.applied_at),
                "changeset_id": fact.changeset_id,
                "promoted_to": [place for place in places if self._targets.snapshot(caller, place)],
                "replaced": [old.reference for old in predecessors if old.shared or old.author_id == caller.user_id],
            }
        )
