"""The review queue: facts as their reviewers see them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.audit.event import AuditEvent
from tacit.audit.log import AuditLog
from tacit.catalog.catalog import Catalog
from tacit.claims.check import Check
from tacit.claims.claims import Claims
from tacit.claims.model import ClaimStatus
from tacit.clock import now, rfc3339
from tacit.errors import ToolCall, Unauthorized
from tacit.memory.conflicts import Conflicts, SharedConflicts
from tacit.memory.facts import parse_status
from tacit.memory.manage import urns_of
from tacit.memory.model import AWAITING_REVIEW, REVIEWED_TYPES, Fact, FactLink, Kind, Revision, Status, fact_id
from tacit.memory.records import NEWEST, OLDEST, Condition, Records, linked_to
from tacit.memory.stated import Stated
from tacit.memory.views import with_masked_query
from tacit.memory.visibility import FactVisibility
from tacit.references import CALL_PREFIX
from tacit.review.evidence import DraftEvidence, EvidenceRecords
from tacit.review.neighbours import Neighbour, Neighbours
from tacit.review.reviewers import Reviewers, require_reviewer, the_one
from tacit.review.state import fact_state
from tacit.store.tables.facts import facts
from tacit.text.output import without_empty

_OVERDUE = timedelta(days=30)
_MOST_ENTITIES = 50
_MOST_CALLS = 10_000
_IS_INSIGHT = sa.and_(facts.c.sink_class.in_(REVIEWED_TYPES), facts.c.status != Status.ARCHIVED.value)


@dataclass(frozen=True)
class InsightFilter:
    statuses: Sequence[str] = ()
    category: str = ""
    confidence: str = ""
    entity: str = ""
    """A URN or a table's name."""
    captured_by: str = ""
    since: datetime | None = None
    until: datetime | None = None
    oldest_first: bool = False


QUEUE = InsightFilter(statuses=AWAITING_REVIEW, oldest_first=True)


@dataclass(frozen=True)
class Insight:
    """A fact with all that its reviewer needs."""

    fact: Fact
    links: Sequence[FactLink]
    standing: ClaimStatus | None
    conflicts: SharedConflicts
    may_approve: bool
    neighbours: Sequence[Neighbour] = ()
    evidence: DraftEvidence | None = None

    @property
    def state(self) -> str:
        return fact_state(self.fact, self.conflicts.retires)

    @property
    def has_conflict(self) -> bool:
        return bool(self.conflicts.retires or self.conflicts.doubts) or any(n.defines_term for n in self.neighbours)

    def to_json(self) -> dict[str, Any]:
        fact, revision = self.fact, self.fact.latest
        rivals = [_rival(other, "retired when this is applied") for other in self.conflicts.retires]
        rivals += [_rival(other, "kept beside this") for other in self.conflicts.doubts]
        optional = {
            "reviewed_by": fact.reviewed_by,
            "reviewed_at": fact.reviewed_at and rfc3339(fact.reviewed_at),
            "review_notes": fact.review_notes,
            "applied_by": fact.applied_by,
            "applied_at": fact.applied_at and rfc3339(fact.applied_at),
            "changeset_ref": fact.changeset_id,
            "self_applied": fact.self_applied,
            "term": revision.kind is not Kind.OBSERVATION and revision.term,
            "links": [link.to_json() for link in self.links],
            "sources": [CALL_PREFIX + call for call in fact.calls],
            "definitions": [definition.to_source() for definition in revision.stated.definition],
            "query": revision.stated.query and revision.stated.query.to_json(),
            "unconfirmed": revision.unconfirmed.to_json(),
            "check": self.standing and self.standing.for_review(),
            "applied_text": fact.has_pending_edit and fact.published and fact.published.content,
            "conflicts": rivals,
            "nearest": [each.to_json(self._settle(each)) for each in self.neighbours],
            "stale": fact.stale_reason,
            "superseded_by": fact.superseded_by,
            **(self.evidence.to_json() if self.evidence else {}),
        }
        return {
            "id": fact.id,
            "created_at": rfc3339(fact.created_at, precise=True),
            "session_id": fact.session_id,
            "captured_by": fact.author_email,
            "persona": fact.persona,
            "source": fact.source,
            "category": fact.category,
            "insight_text": revision.content,
            "confidence": fact.confidence,
            "entity_urns": [link.urn for link in self.links],
            "related_columns": fact.related_columns,
            "suggested_actions": list(revision.stated.suggested_actions),
            "status": fact.status.value,
            "sink_class": fact.sink_class,
            "kind": revision.kind.value,
            "state": self.state,
            **without_empty(optional),
        }

    def _settle(self, neighbour: Neighbour) -> ToolCall | None:
        """The call for when this insight is right and its neighbour is wrong."""
        if neighbour.fact is None:
            return None
        if neighbour.fact.published:
            edit = {"supersedes": neighbour.fact.id}
            return ToolCall("apply_knowledge", {"action": "edit", "insight_ids": [self.fact.id], "edit": edit})
        return ToolCall("apply_knowledge", {"action": "reject", "insight_ids": [neighbour.fact.id]})


@dataclass(frozen=True)
class Served:
    """The calls whose results held a fact, newest first."""

    calls: Sequence[AuditEvent]

    @property
    def users(self) -> list[dict[str, Any]]:
        by_user = defaultdict(list)
        for call in self.calls:
            by_user[call.user_id].append(call)
        return [
            {
                "user_id": user_id,
                "user_email": calls[0].user_email,
                "calls": len(calls),
                "first_at": rfc3339(calls[-1].timestamp),
                "last_at": rfc3339(calls[0].timestamp),
            }
            for user_id, calls in by_user.items()
        ]


@dataclass(frozen=True)
class Insights:
    _records: Records
    _visibility: FactVisibility
    _conflicts: Conflicts
    _reviewers: Reviewers
    _neighbours: Neighbours
    _claims: Claims
    _catalog: Catalog
    _audit: AuditLog
    _evidence: EvidenceRecords

    def get(self, caller: Caller, reference: str) -> Insight:
        """Its check, if it has one, is run again first."""
        return self.describe(caller, [self._reviewers.insight(caller, reference)], recheck=True)[0]

    def browse(
        self, caller: Caller, wanted: InsightFilter = QUEUE, *, limit: int = 20, offset: int = 0, recheck: bool = False
    ) -> tuple[list[Insight], int]:
        """One page of insights, and how many there are."""
        found, total = self._page(caller, wanted, limit, offset)
        return self.describe(caller, found, recheck=recheck), total

    def describe(self, caller: Caller, found: Sequence[Fact], *, recheck: bool = False) -> list[Insight]:
        if recheck:
            self._claims.run(fact.latest_key for fact in found if fact.status in AWAITING_REVIEW)
        standing = self._claims.statuses(caller, [fact.latest_key for fact in found])
        hidden = self._visibility.hidden(caller, (fact.latest for fact in found))
        evidence = self._evidence.of(caller, found)
        insights = []
        for fact in found:
            waiting = fact.status in AWAITING_REVIEW
            conflicts = self._conflicts.seen_by(caller, fact) if waiting else SharedConflicts()
            insights.append(
                Insight(
                    replace(fact, latest=self.shown_revision(caller, fact)),
                    [link for link in fact.latest.links if link.urn not in hidden],
                    standing.get(fact.latest_key),
                    conflicts,
                    self._reviewers.may_approve(caller, fact),
                    self._neighbours.of(caller, fact, conflicts, reviewing=True) if waiting else (),
                    evidence.get(fact.id),
                )
            )
        return insights

    def waiting_ids(self, caller: Caller) -> list[str]:
        """Oldest first."""
        waiting = self._records.find(*self._conditions(caller, QUEUE), order=OLDEST)
        return [fact.id for fact in self._visibility.visible(caller, waiting)]

    def shown_revision(self, caller: Caller, fact: Fact) -> Revision:
        """The latest, without a check that the caller could not run, or masked values in its query."""

        def shown(stated: Stated) -> Stated:
            is_closed = stated.check and not self._claims.is_open_to(caller, Check.parse(stated.check.specification))
            return with_masked_query(self._catalog, caller, fact, stated.without(["check"]) if is_closed else stated)

        return replace(fact.latest, stated=shown(fact.latest.stated), unconfirmed=shown(fact.latest.unconfirmed))

    def summary(self, caller: Caller) -> dict[str, Any]:
        """What is pending, counted by entity, category, confidence and age."""
        where = self._conditions(caller, InsightFilter(statuses=[Status.PENDING]))
        pending = self._visibility.visible(caller, self._records.find(*where, order=OLDEST))
        hidden = self._visibility.hidden(caller, (fact.latest for fact in pending))
        filed = defaultdict(list)
        for fact in pending:
            for urn in set(fact.latest.entity_urns) - hidden:
                filed[urn].append(fact)
        busiest = sorted(filed.items(), key=lambda item: (-len(item[1]), item[0]))[:_MOST_ENTITIES]
        summary: dict[str, Any] = {
            "total_pending": len(pending),
            "by_entity": [
                {
                    "entity_urn": urn,
                    "count": len(group),
                    "categories": sorted({fact.category for fact in group}),
                    "latest_at": rfc3339(group[-1].created_at),
                }
                for urn, group in busiest
            ],
            "by_category": dict(Counter(fact.category for fact in pending)),
            "by_confidence": dict(Counter(fact.confidence for fact in pending)),
            "pending_over_30d": sum(now() - fact.created_at > _OVERDUE for fact in pending),
        }
        if pending:
            summary["oldest_pending_at"] = rfc3339(pending[0].created_at)
            summary["oldest_pending_age_days"] = (now() - pending[0].created_at).days
        return summary

    def by_status(self, caller: Caller) -> dict[str, int]:
        require_reviewer(caller)
        if not self._visibility.is_limited(caller):
            return self._records.count_by_status(_IS_INSIGHT)
        return dict(
            Counter(fact.status.value for fact in self._visibility.visible(caller, self._records.find(_IS_INSIGHT)))
        )

    def stale(self, caller: Caller) -> list[Fact]:
        """Applied facts that name a dropped table or column."""
        where = self._conditions(caller, InsightFilter(statuses=[Status.APPLIED]))
        return self._visibility.visible(caller, self._records.find(*where, facts.c.stale_reason.is_not(None)))

    def backlog(self, caller: Caller) -> dict[str, int]:
        """How much is pending, and for how long."""
        pending = InsightFilter([Status.PENDING], oldest_first=True)
        oldest, total = self._page(caller, pending, 1, 0)
        age = now() - oldest[0].created_at if oldest else timedelta()
        overdue = self._page(caller, replace(pending, until=now() - _OVERDUE), 0, 0)[1] if age > _OVERDUE else 0
        return {"pending": total, **without_empty({"oldest_pending_age_days": age.days, "pending_over_30d": overdue})}

    def completed(self, caller: Caller, start: str) -> str:
        """The id of the one insight that starts so."""
        where = [*self._conditions(caller, InsightFilter()), facts.c.id.startswith(fact_id(start), autoescape=True)]
        return the_one(
            start, [fact.id for fact in self._visibility.visible(caller, self._records.find(*where, limit=5))]
        )

    def served_to(self, caller: Caller, reference: str) -> Served:
        if not caller.is_admin:
            raise Unauthorized("Only administrators may see other people's calls.")
        return Served(self._audit.served_to(self._reviewers.insight(caller, reference).id, limit=_MOST_CALLS))

    def _page(self, caller: Caller, wanted: InsightFilter, limit: int, offset: int) -> tuple[list[Fact], int]:
        where, order = self._conditions(caller, wanted), OLDEST if wanted.oldest_first else NEWEST
        if not self._visibility.is_limited(caller):
            return self._records.find(*where, order=order, limit=limit, offset=offset), self._records.count(*where)
        every = self._visibility.visible(caller, self._records.find(*where, order=order))
        return every[offset : offset + limit], len(every)

    def _conditions(self, caller: Caller, wanted: InsightFilter) -> list[Condition]:
        require_reviewer(caller)
        where = [_IS_INSIGHT]
        if wanted.statuses:
            where.append(facts.c.status.in_([parse_status(status).value for status in wanted.statuses]))
        equal = {"category": wanted.category, "confidence": wanted.confidence, "author_email": wanted.captured_by}
        where += [facts.c[name] == value for name, value in equal.items() if value]
        if wanted.entity:
            where.append(linked_to(urns_of(self._catalog, caller, wanted.entity)))
        if wanted.since:
            where.append(facts.c.created_at >= wanted.since)
        if wanted.until:
            where.append(facts.c.created_at <= wanted.until)
        return where


def _rival(other: Fact, fate: str) -> dict[str, str]:
    text = (other.published or other.latest).content
    return {"id": other.id, "insight_text": text, "captured_by": other.author_email, "fate": fate}
