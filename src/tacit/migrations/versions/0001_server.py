"""Jobs, access, connections and the audit log."""

import sqlalchemy as sa
from alembic import op

from tacit.store.schema import BigId, Json, Text, UtcDateTime

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "api_catalogs",
        sa.Column("id", Text(), nullable=False),
        sa.Column("name", Text(), nullable=False),
        sa.Column("display_name", Text(), nullable=False),
        sa.Column("description", Text(), nullable=False),
        sa.Column("created_at", UtcDateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_api_catalogs"),
    )
    op.create_table(
        "api_keys",
        sa.Column("name", Text(), nullable=False),
        sa.Column("digest", Text(), nullable=False),
        sa.Column("email", Text(), nullable=False),
        sa.Column("description", Text(), nullable=False),
        sa.Column("roles", Json(), nullable=False),
        sa.Column("created_at", UtcDateTime(), nullable=False),
        sa.Column("expires_at", UtcDateTime(), nullable=True),
        sa.Column("revoked_at", UtcDateTime(), nullable=True),
        sa.PrimaryKeyConstraint("name", name="pk_api_keys"),
        sa.UniqueConstraint("digest", name="uq_api_keys_digest"),
    )
    op.create_table(
        "audit_events",
        sa.Column("seq", BigId, nullable=False),
        sa.Column("id", Text(), nullable=False),
        sa.Column("timestamp", UtcDateTime(), nullable=False),
        sa.Column("duration_ms", sa.BigInteger(), nullable=False),
        sa.Column("request_id", Text(), nullable=False),
        sa.Column("session_id", Text(), nullable=False),
        sa.Column("user_id", Text(), nullable=False),
        sa.Column("user_email", Text(), nullable=True),
        sa.Column("persona", Text(), nullable=True),
        sa.Column("tool_name", Text(), nullable=False),
        sa.Column("toolkit_kind", Text(), nullable=True),
        sa.Column("connection", Text(), nullable=True),
        sa.Column("purpose", Text(), nullable=True),
        sa.Column("parameters", Json(), nullable=True),
        sa.Column("success", sa.Boolean(), nullable=False),
        sa.Column("error_code", Text(), nullable=True),
        sa.Column("error_message", Text(), nullable=True),
        sa.Column("response_chars", sa.BigInteger(), nullable=False),
        sa.Column("request_chars", sa.BigInteger(), nullable=False),
        sa.Column("content_blocks", sa.Integer(), nullable=False),
        sa.Column("transport", Text(), nullable=False),
        sa.Column("source", Text(), nullable=False),
        sa.Column("enrichment_applied", sa.Boolean(), nullable=False),
        sa.Column("enrichment_tokens_full", sa.Integer(), nullable=False),
        sa.Column("enrichment_tokens_dedup", sa.Integer(), nullable=False),
        sa.Column("enrichment_mode", Text(), nullable=True),
        sa.Column("enrichment_match_kind", Text(), nullable=True),
        sa.Column("authorized", sa.Boolean(), nullable=False),
        sa.Column("event_kind", Text(), nullable=False),
        sa.Column("knowledge_served", Json(), nullable=True),
        sa.Column("findings", Json(), nullable=True),
        sa.PrimaryKeyConstraint("seq", name="pk_audit_events"),
        sa.UniqueConstraint("id", name="uq_audit_events_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_audit_events_session_id_timestamp", "audit_events", ["session_id", "timestamp"])
    op.create_index("ix_audit_events_timestamp", "audit_events", ["timestamp"])
    op.create_index("ix_audit_events_user_id_timestamp", "audit_events", ["user_id", "timestamp"])
    op.create_table(
        "audit_rollups",
        sa.Column("id", BigId, nullable=False),
        sa.Column("span", Text(), nullable=False),
        sa.Column("timestamp", UtcDateTime(), nullable=False),
        sa.Column("user_id", Text(), nullable=False),
        sa.Column("user_email", Text(), nullable=True),
        sa.Column("persona", Text(), nullable=True),
        sa.Column("tool_name", Text(), nullable=False),
        sa.Column("toolkit_kind", Text(), nullable=True),
        sa.Column("connection", Text(), nullable=True),
        sa.Column("source", Text(), nullable=False),
        sa.Column("event_kind", Text(), nullable=False),
        sa.Column("success", sa.Boolean(), nullable=False),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.Column("enriched", sa.BigInteger(), nullable=False),
        sa.Column("duration_ms", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_audit_rollups"),
    )
    op.create_index("ix_audit_rollups_span_timestamp", "audit_rollups", ["span", "timestamp"])
    op.create_table(
        "connection_instances",
        sa.Column("kind", Text(), nullable=False),
        sa.Column("name", Text(), nullable=False),
        sa.Column("description", Text(), nullable=False),
        sa.Column("config", Json(), nullable=False),
        sa.Column("sealed_secrets", Text(), nullable=True),
        sa.Column("updated_by", Text(), nullable=False),
        sa.Column("updated_at", UtcDateTime(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "name", name="pk_connection_instances"),
    )
    op.create_table(
        "deliveries",
        sa.Column("handle", Text(), nullable=False),
        sa.Column("item", Text(), nullable=False),
        sa.Column("digest", Text(), nullable=False),
        sa.Column("delivered_at", UtcDateTime(), nullable=False),
        sa.PrimaryKeyConstraint("handle", "item", name="pk_deliveries"),
    )
    op.create_index("ix_deliveries_delivered_at", "deliveries", ["delivered_at"])
    op.create_table(
        "generations",
        sa.Column("name", Text(), nullable=False),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_generations"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", BigId, nullable=False),
        sa.Column("kind", Text(), nullable=False),
        sa.Column("key", Text(), nullable=False),
        sa.Column("payload", Json(), nullable=False),
        sa.Column("run_at", UtcDateTime(), nullable=False),
        sa.Column("requests", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("last_error", Text(), nullable=True),
        sa.Column("leased_by", Text(), nullable=True),
        sa.Column("leased_until", UtcDateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sa.UniqueConstraint("kind", "key", name="uq_jobs_kind_key"),
    )
    op.create_index("ix_jobs_run_at", "jobs", ["run_at"])
    op.create_table(
        "oidc_users",
        sa.Column("user_id", Text(), nullable=False),
        sa.Column("email", Text(), nullable=False),
        sa.Column("roles", Json(), nullable=False),
        sa.Column("seen_at", UtcDateTime(), nullable=False),
        sa.PrimaryKeyConstraint("user_id", name="pk_oidc_users"),
    )
    op.create_table(
        "personas",
        sa.Column("name", Text(), nullable=False),
        sa.Column("definition", Json(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_personas"),
    )
    op.create_table(
        "portal_sessions",
        sa.Column("digest", Text(), nullable=False),
        sa.Column("sealed_proof", Text(), nullable=False),
        sa.Column("expires_at", UtcDateTime(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_portal_sessions"),
    )
    op.create_table(
        "search_gates",
        sa.Column("user_id", Text(), nullable=False),
        sa.Column("active_at", UtcDateTime(), nullable=False),
        sa.PrimaryKeyConstraint("user_id", name="pk_search_gates"),
    )
    op.create_table(
        "session_handles",
        sa.Column("id", Text(), nullable=False),
        sa.Column("user_id", Text(), nullable=False),
        sa.Column("created_at", UtcDateTime(), nullable=False),
        sa.Column("used_at", UtcDateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_session_handles"),
    )
    op.create_index("ix_session_handles_user_id_used_at", "session_handles", ["user_id", "used_at"])
    op.create_table(
        "system_values",
        sa.Column("name", Text(), nullable=False),
        sa.Column("value", Json(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_system_values"),
    )
    op.create_table(
        "api_specs",
        sa.Column("catalog_id", Text(), nullable=False),
        sa.Column("name", Text(), nullable=False),
        sa.Column("content", Text(), nullable=False),
        sa.Column("digest", Text(), nullable=False),
        sa.Column("updated_by", Text(), nullable=False),
        sa.Column("updated_at", UtcDateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["catalog_id"], ["api_catalogs.id"], name="fk_api_specs_catalog_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("catalog_id", "name", name="pk_api_specs"),
    )
    op.create_table(
        "audit_served_facts",
        sa.Column("fact_id", Text(), nullable=False),
        sa.Column("event_id", Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["event_id"], ["audit_events.id"], name="fk_audit_served_facts_event_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("fact_id", "event_id", name="pk_audit_served_facts"),
    )
    op.create_index("ix_audit_served_facts_event_id", "audit_served_facts", ["event_id"])
