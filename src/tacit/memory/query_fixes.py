"""Learns from use: a query that failed, and the one that fixed it, become a private correction."""

import re
from dataclasses import dataclass
from datetime import timedelta
from difflib import SequenceMatcher

from tacit.access.identities import Identities
from tacit.audit.event import AuditEvent
from tacit.audit.log import AuditLog
from tacit.memory.capture import Capture, Capturer

_WINDOW = timedelta(minutes=15)
_LONGEST_STATEMENT = 1500
_LEAST_LIKENESS = 0.6
_MOST_CHANGES = 4
_TOKEN = re.compile(r"'[^']*'|\"[^\"]*\"|[\w.]+|\S")
# Faults that say something about the data or the dialect. A timeout or a refusal teaches nothing.
_INSTRUCTIVE = re.compile(
    r"cannot be resolved|does not exist|not[ _]found|not registered|no (?:such )?(?:column|table)|ambiguous|"
    r"cannot (?:apply|cast|check|compare)|type[ _]mismatch|unexpected parameters|conversion error|binder error",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class QueryFixes:
    _audit: AuditLog
    _identities: Identities
    _capturer: Capturer

    def learn(self, call: AuditEvent) -> None:
        if not call.success or not call.session_id or not _sql(call):
            return
        for earlier in self._audit.statements_before(call, limit=3):
            changes = _changes(_sql(earlier), _sql(call))
            if call.timestamp - earlier.timestamp > _WINDOW or (earlier.success and changes is not None):
                return
            if changes and _INSTRUCTIVE.search(earlier.error_message or ""):
                self._remember(earlier, call, changes)
                return

    def _remember(self, failed: AuditEvent, fixed: AuditEvent, changes: list[str]) -> None:
        caller = self._identities.caller_for(fixed.user_id)
        if caller is None or not caller.sees_memory:
            return
        error = re.sub(r"line \d+:\d+: ", "", (failed.error_message or "").splitlines()[0])[:200].rstrip(".")
        content = f"Query fix: {'; '.join(changes)}. It had failed with: {error}. This ran: {_sql(fixed)}"
        capture = Capture(
            "episodic_event",
            content,
            category="correction",
            source="agent_discovery",
            sources=(failed.id, fixed.id),
            session_id=fixed.session_id,
        )
        self._capturer.remember_fix(caller, capture, opening=content.partition(" This ran: ")[0])


def _sql(call: AuditEvent) -> str:
    parameters = call.parameters or {}
    sql = parameters.get("sql") or parameters.get("query")
    return " ".join(sql.split()) if isinstance(sql, str) and len(sql) <= _LONGEST_STATEMENT else ""


def _changes(before: str, after: str) -> list[str] | None:
    """What was changed between two tries at one query, or None if they are different queries."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    matcher = SequenceMatcher(None, [t.lower() for t in old], [t.lower() for t in new], autojunk=False)
    if not old or matcher.ratio() < _LEAST_LIKENESS:
        return None
    changes = []
    for operation, i, j, k, m in matcher.get_opcodes():
        removed, added = " ".join(old[i:j])[:100], " ".join(new[k:m])[:100]
        if operation == "replace":
            changes.append(f"write `{added}`, not `{removed}`")
        elif operation != "equal":
            changes.append(f"add `{added}`" if added else f"drop `{removed}`")
    changes = list(dict.fromkeys(changes))
    return changes if len(changes) <= _MOST_CHANGES else None
