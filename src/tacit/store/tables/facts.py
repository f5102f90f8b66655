"""Facts, their revisions and their history."""

import sqlalchemy as sa

from tacit.store.schema import BigId, Json, Text, UtcDateTime, metadata

facts = sa.Table(
    "facts",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("author_id", Text, nullable=False),
    sa.Column("author_email", Text, nullable=False),
    sa.Column("persona", Text, nullable=False),
    sa.Column("session_id", Text, nullable=False),
    sa.Column("sink_class", Text, nullable=False),
    sa.Column("dimension", Text, nullable=False),
    sa.Column("category", Text, nullable=False),
    sa.Column("confidence", Text, nullable=False),
    sa.Column("source", Text, nullable=False),
    sa.Column("status", Text, nullable=False),
    sa.Column("latest_revision", sa.Integer, nullable=False),
    sa.Column("shared_revision", sa.Integer),
    # The term that a live definition holds: among its author's unapplied facts, or among the applied ones.
    sa.Column("own_slot", Text),
    sa.Column("shared_slot", Text, unique=True),
    sa.Column("related_columns", Json, nullable=False),
    sa.Column("calls", Json, nullable=False),
    sa.Column("metadata", Json, nullable=False),
    sa.Column("corrects", Text),
    sa.Column("superseded_by", Text),
    sa.Column("stale_reason", Text),
    sa.Column("reviewed_by", Text),
    sa.Column("reviewer_email", Text),
    sa.Column("reviewed_at", UtcDateTime),
    sa.Column("review_notes", Text),
    sa.Column("applied_by", Text),
    sa.Column("applied_at", UtcDateTime),
    sa.Column("self_applied", sa.Boolean, nullable=False),
    sa.Column("changeset_id", Text),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("updated_at", UtcDateTime, nullable=False),
    sa.UniqueConstraint("author_id", "own_slot"),
    sa.Index(None, "author_id", "created_at"),
    sa.Index(None, "status", "created_at"),
    sa.Index(None, "superseded_by"),
)

fact_revisions = sa.Table(
    "fact_revisions",
    metadata,
    sa.Column("fact_id", Text, sa.ForeignKey("facts.id"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("content", Text, nullable=False),
    sa.Column("fingerprint", Text, nullable=False),
    sa.Column("kind", Text, nullable=False),
    sa.Column("term", Text, nullable=False),
    sa.Column("term_key", Text, nullable=False),
    sa.Column("scope", Text, nullable=False),
    sa.Column("links", Json, nullable=False),
    sa.Column("named_columns", Json, nullable=False),
    sa.Column("created_by", Text, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("certainty", sa.Integer, nullable=False, server_default="0"),
    sa.Column("stated", Json, nullable=False, server_default="{}"),
    sa.Column("unconfirmed", Json, nullable=False, server_default="{}"),
    sa.Column("unfiled", Json, nullable=False, server_default="[]"),
    sa.Index(None, "term_key"),
    sa.Index(None, "fingerprint"),
)

# Each revision's links again, to find facts by entity.
fact_links = sa.Table(
    "fact_links",
    metadata,
    sa.Column("urn", Text, primary_key=True),
    sa.Column("fact_id", Text, sa.ForeignKey("facts.id"), primary_key=True),
    sa.Column("revision", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("origin", Text, nullable=False),
)

fact_events = sa.Table(
    "fact_events",
    metadata,
    sa.Column("id", BigId, primary_key=True),
    sa.Column("fact_id", Text, sa.ForeignKey("facts.id"), nullable=False),
    sa.Column("at", UtcDateTime, nullable=False),
    sa.Column("actor", Text, nullable=False),
    sa.Column("name", Text, nullable=False),
    sa.Column("detail", Json, nullable=False),
    sa.Index(None, "fact_id"),
)
