"""One row of the audit log."""

import secrets
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, NamedTuple

from tacit.clock import now, rfc3339
from tacit.text.output import without_empty

FindingKind = Literal["empty_search", "undefined_term", "warning", "table"]


class Finding(NamedTuple):
    """A gap in the knowledge that a call revealed, such as an undefined term.

    `subject` is the search's text, the term, the warning's code, or the URN of a table that was read.
    `evidence` is a warning's reference, and `message` its text.
    """

    kind: FindingKind
    subject: str
    evidence: str = ""
    message: str = ""


def new_event_id() -> str:
    return secrets.token_urlsafe(16)


@dataclass
class AuditEvent:
    tool_name: str
    user_id: str
    id: str = field(default_factory=new_event_id)
    timestamp: datetime = field(default_factory=now)
    duration_ms: int = 0
    request_id: str = ""
    session_id: str = ""
    user_email: str | None = None
    persona: str | None = None
    toolkit_kind: str | None = None
    connection: str | None = None
    purpose: str | None = None
    parameters: dict[str, Any] | None = None
    success: bool = False
    error_code: str | None = None
    error_message: str | None = None
    response_chars: int = 0
    request_chars: int = 0
    content_blocks: int = 0
    transport: str = "http"
    source: str = "mcp"
    enrichment_applied: bool = False
    enrichment_tokens_full: int = 0
    enrichment_tokens_dedup: int = 0
    enrichment_mode: str | None = None
    enrichment_match_kind: str | None = None
    authorized: bool = True
    event_kind: str = "mcp_tool_call"
    knowledge_served: list[str] | None = None
    findings: list[Finding] | None = None

    @classmethod
    def from_row(cls, row: Any) -> "AuditEvent":
        values = {column.name: getattr(row, column.name) for column in fields(cls)}
        values["findings"] = [Finding(*finding) for finding in row.findings] if row.findings else None
        return cls(**values)

    def to_json(self) -> dict[str, Any]:
        shown = {name: value for name, value in vars(self).items() if value is not None}
        shown["timestamp"] = rfc3339(self.timestamp, precise=True)
        if self.connection:
            shown["toolkit_name"] = self.connection
        if self.findings:
            shown["findings"] = [without_empty(finding._asdict()) for finding in self.findings]
        return shown
