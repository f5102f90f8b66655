"""Who may review what, and the audit row that a decision leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tacit.access.caller import Caller
from tacit.audit.log import AuditLog
from tacit.errors import Conflict, InvalidArguments, NotFound, Unauthorized
from tacit.memory.conflicts import Conflicts
from tacit.memory.model import AWAITING_REVIEW, Fact, Status, fact_id
from tacit.memory.records import Records
from tacit.memory.visibility import FactVisibility
from tacit.review.state import fact_state, facts_only, is_current

THROUGH_A_TOOL = "mcp"


def require_reviewer(caller: Caller) -> None:
    if not caller.can_review:
        raise Unauthorized("Your persona may not review knowledge.", hint="It needs the apply_knowledge tool.")


@dataclass(frozen=True)
class Reviewers:
    _records: Records
    _visibility: FactVisibility
    _conflicts: Conflicts
    _audit: AuditLog
    _allow_self_review: bool

    def insights(self, caller: Caller, references: Sequence[str]) -> list[Fact]:
        """Private memories, forgotten facts and those on barred tables don't exist for a reviewer."""
        require_reviewer(caller)
        ids = list(dict.fromkeys(map(fact_id, references)))
        found = [fact for fact in self._records.get_many(ids).values() if is_reviewable(fact)]
        visible = {fact.id: fact for fact in self._visibility.visible(caller, found)}
        if missing := [id_[:80] for id_ in ids if id_ not in visible]:
            raise NotFound(f"There is no insight {', '.join(missing)}.", hint="bulk_review with itemize lists them.")
        return [visible[id_] for id_ in ids]

    def insight(self, caller: Caller, reference: str) -> Fact:
        return self.insights(caller, [reference])[0]

    def state_of(self, caller: Caller, fact: Fact) -> str:
        waiting = fact.status in AWAITING_REVIEW
        return fact_state(fact, self._conflicts.seen_by(caller, fact).retires if waiting else ())

    def require_state(self, caller: Caller, fact: Fact, seen: str) -> None:
        if seen.strip() and not is_current(facts_only(seen) or seen, self.state_of(caller, fact)):
            raise Conflict(
                f"{fact.id}, or what it would replace, has changed since you read it. Nothing was done.",
                hint="Read it again.",
                details={"insight_text": fact.latest.content, "state": self.state_of(caller, fact)},
            )

    def may_approve(self, caller: Caller, fact: Fact) -> bool:
        return fact.author_id != caller.user_id or self.may_approve_own(caller)

    def may_approve_own(self, caller: Caller) -> bool:
        return caller.is_local or self._allow_self_review

    def require_second_person(self, caller: Caller, fact: Fact) -> None:
        if not self.may_approve(caller, fact):
            raise Unauthorized(
                f"You captured {fact.id}, so someone else must approve and apply it.",
                hint="Ask another reviewer, or set knowledge.apply.allow_self_review.",
            )

    def record(self, caller: Caller, source: str, action: str, parameters: Mapping[str, Any]) -> None:
        """A tool call has its own row; a decision made any other way gets one here."""
        if source != THROUGH_A_TOOL:
            self._audit.record_action(caller, action, parameters, source=source)


def the_one(start: str, ids: Sequence[str]) -> str:
    """The only id that starts so. With none, the text itself, for the next step to report as not found."""
    if len(ids) > 1 or not start.strip():
        raise InvalidArguments(f"Several ids start with {start!r}.", hint="Give more of it.")
    return ids[0] if ids else start


def is_reviewable(fact: Fact) -> bool:
    return fact.is_insight and fact.status is not Status.ARCHIVED
