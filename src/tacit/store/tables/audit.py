"""The audit log and its summaries."""

import sqlalchemy as sa

from tacit.store.schema import BigId, Json, Text, UtcDateTime, metadata

audit_events = sa.Table(
    "audit_events",
    metadata,
    sa.Column("seq", BigId, primary_key=True),
    sa.Column("id", Text, nullable=False, unique=True),
    sa.Column("timestamp", UtcDateTime, nullable=False, index=True),
    sa.Column("duration_ms", sa.BigInteger, nullable=False),
    sa.Column("request_id", Text, nullable=False),
    sa.Column("session_id", Text, nullable=False),
    sa.Column("user_id", Text, nullable=False),
    sa.Column("user_email", Text),
    sa.Column("persona", Text),
    sa.Column("tool_name", Text, nullable=False),
    sa.Column("toolkit_kind", Text),
    sa.Column("connection", Text),
    sa.Column("purpose", Text),
    sa.Column("parameters", Json),
    sa.Column("success", sa.Boolean, nullable=False),
    sa.Column("error_code", Text),
    sa.Column("error_message", Text),
    sa.Column("response_chars", sa.BigInteger, nullable=False),
    sa.Column("request_chars", sa.BigInteger, nullable=False),
    sa.Column("content_blocks", sa.Integer, nullable=False),
    sa.Column("transport", Text, nullable=False),
    sa.Column("source", Text, nullable=False),
    sa.Column("enrichment_applied", sa.Boolean, nullable=False),
    sa.Column("enrichment_tokens_full", sa.Integer, nullable=False),
    sa.Column("enrichment_tokens_dedup", sa.Integer, nullable=False),
    sa.Column("enrichment_mode", Text),
    sa.Column("enrichment_match_kind", Text),
    sa.Column("authorized", sa.Boolean, nullable=False),
    sa.Column("event_kind", Text, nullable=False),
    sa.Column("knowledge_served", Json),
    sa.Column("findings", Json),
    sa.Index(None, "session_id", "timestamp"),
    sa.Index(None, "user_id", "timestamp"),
    # Background readers keep a cursor on `seq`, so a number must never be used twice.
    sqlite_autoincrement=True,
)

# Which calls delivered a fact, whether it was a memory or an insight at the time.
audit_served_facts = sa.Table(
    "audit_served_facts",
    metadata,
    sa.Column("fact_id", Text, primary_key=True),
    sa.Column("event_id", Text, sa.ForeignKey("audit_events.id", ondelete="CASCADE"), primary_key=True, index=True),
)

# Sums of audit rows over whole hours and whole days. They can be rebuilt from the rows.
audit_rollups = sa.Table(
    "audit_rollups",
    metadata,
    sa.Column("id", BigId, primary_key=True),
    sa.Column("span", Text, nullable=False),
    sa.Column("timestamp", UtcDateTime, nullable=False),
    sa.Column("user_id", Text, nullable=False),
    sa.Column("user_email", Text),
    sa.Column("persona", Text),
    sa.Column("tool_name", Text, nullable=False),
    sa.Column("toolkit_kind", Text),
    sa.Column("connection", Text),
    sa.Column("source", Text, nullable=False),
    sa.Column("event_kind", Text, nullable=False),
    sa.Column("success", sa.Boolean, nullable=False),
    sa.Column("calls", sa.BigInteger, nullable=False),
    sa.Column("enriched", sa.BigInteger, nullable=False),
    sa.Column("duration_ms", sa.BigInteger, nullable=False),
    sa.Index(None, "span", "timestamp"),
)
