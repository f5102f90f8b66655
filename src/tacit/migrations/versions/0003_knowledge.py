"""Pages, facts, claims and changesets."""

import sqlalchemy as sa
from alembic import op

from tacit.store.schema import BigId, Json, Text, UtcDateTime

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "changesets",
        sa.Column("id", Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("created_at", UtcDateTime(), nullable=False),
        sa.Column("target_urn", Text(), nullable=False),
        sa.Column("change_type", Text(), nullable=False),
        sa.Column("previous_value", Json(), nullable=False),
        sa.Column("new_value", Json(), nullable=False),
        sa.Column("applied", Json(), nullable=False),
        sa.Column("retired", Json(), nullable=False),
        sa.Column("page_id", Text(), nullable=True),
        sa.Column("page_version", sa.Integer(), nullable=True),
        sa.Column("request", Text(), nullable=False),
        sa.Column("approved_by", Text(), nullable=False),
        sa.Column("applied_by", Text(), nullable=False),
        sa.Column("self_applied", sa.Boolean(), nullable=False),
        sa.Column("override", Json(), nullable=True),
        sa.Column("rolled_back_by", Text(), nullable=True),
        sa.Column("rolled_back_at", UtcDateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_changesets"),
        sa.UniqueConstraint("number", name="uq_changesets_number"),
    )
    op.create_index("ix_changesets_page_id", "changesets", ["page_id"])
    op.create_index("ix_changesets_request", "changesets", ["request"])
    op.create_index("ix_changesets_target_urn", "changesets", ["target_urn"])
    op.create_table(
        "claims",
        sa.Column("reference", Text(), nullable=False),
        sa.Column("specification", Json(), nullable=False),
        sa.Column("author", Text(), nullable=False),
        sa.Column("verdict", Text(), nullable=False),
        sa.Column("refuted", sa.Boolean(), nullable=False),
        sa.Column("observed", Json(), nullable=True),
        sa.Column("reason", Text(), nullable=False),
        sa.Column("checked_at", UtcDateTime(), nullable=False),
        sa.Column("held_at", UtcDateTime(), nullable=True),
        sa.PrimaryKeyConstraint("reference", name="pk_claims"),
    )
    op.create_index("ix_claims_checked_at", "claims", ["checked_at"])
    op.create_table(
        "facts",
        sa.Column("id", Text(), nullable=False),
        sa.Column("author_id", Text(), nullable=False),
        sa.Column("author_email", Text(), nullable=False),
        sa.Column("persona", Text(), nullable=False),
        sa.Column("session_id", Text(), nullable=False),
        sa.Column("sink_class", Text(), nullable=False),
        sa.Column("dimension", Text(), nullable=False),
        sa.Column("category", Text(), nullable=False),
        sa.Column("confidence", Text(), nullable=False),
        sa.Column("source", Text(), nullable=False),
        sa.Column("status", Text(), nullable=False),
        sa.Column("latest_revision", sa.Integer(), nullable=False),
        sa.Column("shared_revision", sa.Integer(), nullable=True),
        sa.Column("own_slot", Text(), nullable=True),
        sa.Column("shared_slot", Text(), nullable=True),
        sa.Column("related_columns", Json(), nullable=False),
        sa.Column("suggested_actions", Json(), nullable=False),
        sa.Column("calls", Json(), nullable=False),
        sa.Column("metadata", Json(), nullable=False),
        sa.Column("definitions", Json(), nullable=False),
        sa.Column("corrects", Text(), nullable=True),
        sa.Column("superseded_by", Text(), nullable=True),
        sa.Column("stale_reason", Text(), nullable=True),
        sa.Column("reviewed_by", Text(), nullable=True),
        sa.Column("reviewer_email", Text(), nullable=True),
        sa.Column("reviewed_at", UtcDateTime(), nullable=True),
        sa.Column("review_notes", Text(), nullable=True),
        sa.Column("applied_by", Text(), nullable=True),
        sa.Column("applied_at", UtcDateTime(), nullable=True),
        sa.Column("self_applied", sa.Boolean(), nullable=False),
        sa.Column("changeset_id", Text(), nullable=True),
        sa.Column("created_at", UtcDateTime(), nullable=False),
        sa.Column("updated_at", UtcDateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_facts"),
        sa.UniqueConstraint("author_id", "own_slot", name="uq_facts_author_id_own_slot"),
        sa.UniqueConstraint("shared_slot", name="uq_facts_shared_slot"),
    )
    op.create_index("ix_facts_author_id_created_at", "facts", ["author_id", "created_at"])
    op.create_index("ix_facts_status_created_at", "facts", ["status", "created_at"])
    op.create_index("ix_facts_superseded_by", "facts", ["superseded_by"])
    op.create_table(
        "pages",
        sa.Column("id", Text(), nullable=False),
        sa.Column("slug", Text(), nullable=True),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("created_email", Text(), nullable=False),
        sa.Column("updated_by", Text(), nullable=False),
        sa.Column("updated_at", UtcDateTime(), nullable=False),
        sa.Column("deleted_at", UtcDateTime(), nullable=True),
        sa.Column("title", Text(), nullable=False),
        sa.Column("summary", Text(), nullable=False),
        sa.Column("tags", Json(), nullable=False),
        sa.Column("properties", Json(), nullable=False),
        sa.Column("attached_references", Json(), nullable=False),
        sa.Column("entity_urns", Json(), nullable=False),
        sa.Column("file", Text(), nullable=False),
        sa.Column("origin", Text(), nullable=False),
        sa.Column("created_by", Text(), nullable=False),
        sa.Column("created_at", UtcDateTime(), nullable=False),
        sa.Column("body", Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_pages"),
        sa.UniqueConstraint("slug", name="uq_pages_slug"),
    )
    op.create_index("ix_pages_deleted_at_updated_at_id", "pages", ["deleted_at", "updated_at", "id"])
    op.create_table(
        "claim_tables",
        sa.Column("reference", Text(), nullable=False),
        sa.Column("table_name", Text(), nullable=False),
        sa.ForeignKeyConstraint(["reference"], ["claims.reference"], name="fk_claim_tables_reference"),
        sa.PrimaryKeyConstraint("reference", "table_name", name="pk_claim_tables"),
    )
    op.create_index("ix_claim_tables_table_name", "claim_tables", ["table_name"])
    op.create_table(
        "fact_events",
        sa.Column("id", BigId, nullable=False),
        sa.Column("fact_id", Text(), nullable=False),
        sa.Column("at", UtcDateTime(), nullable=False),
        sa.Column("actor", Text(), nullable=False),
        sa.Column("name", Text(), nullable=False),
        sa.Column("detail", Json(), nullable=False),
        sa.ForeignKeyConstraint(["fact_id"], ["facts.id"], name="fk_fact_events_fact_id"),
        sa.PrimaryKeyConstraint("id", name="pk_fact_events"),
    )
    op.create_index("ix_fact_events_fact_id", "fact_events", ["fact_id"])
    op.create_table(
        "fact_links",
        sa.Column("urn", Text(), nullable=False),
        sa.Column("fact_id", Text(), nullable=False),
        sa.Column("revision", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("origin", Text(), nullable=False),
        sa.ForeignKeyConstraint(["fact_id"], ["facts.id"], name="fk_fact_links_fact_id"),
        sa.PrimaryKeyConstraint("urn", "fact_id", "revision", name="pk_fact_links"),
    )
    op.create_table(
        "fact_revisions",
        sa.Column("fact_id", Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("content", Text(), nullable=False),
        sa.Column("fingerprint", Text(), nullable=False),
        sa.Column("kind", Text(), nullable=False),
        sa.Column("term", Text(), nullable=False),
        sa.Column("term_key", Text(), nullable=False),
        sa.Column("scope", Text(), nullable=False),
        sa.Column("links", Json(), nullable=False),
        sa.Column("named_columns", Json(), nullable=False),
        sa.Column("created_by", Text(), nullable=False),
        sa.Column("created_at", UtcDateTime(), nullable=False),
        sa.ForeignKeyConstraint(["fact_id"], ["facts.id"], name="fk_fact_revisions_fact_id"),
        sa.PrimaryKeyConstraint("fact_id", "number", name="pk_fact_revisions"),
    )
    op.create_index("ix_fact_revisions_fingerprint", "fact_revisions", ["fingerprint"])
    op.create_index("ix_fact_revisions_term_key", "fact_revisions", ["term_key"])
    op.create_table(
        "page_flags",
        sa.Column("page_id", Text(), nullable=False),
        sa.Column("urn", Text(), nullable=False),
        sa.Column("column_name", Text(), nullable=False),
        sa.Column("table_name", Text(), nullable=False),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="fk_page_flags_page_id"),
        sa.PrimaryKeyConstraint("page_id", "urn", "column_name", name="pk_page_flags"),
    )
    op.create_index("ix_page_flags_urn", "page_flags", ["urn"])
    op.create_table(
        "page_links",
        sa.Column("page_id", Text(), nullable=False),
        sa.Column("target", Text(), nullable=False),
        sa.Column("folder", Text(), nullable=False),
        sa.Column("type", Text(), nullable=False),
        sa.Column("written", Text(), nullable=False),
        sa.Column("source", Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="fk_page_links_page_id"),
        sa.PrimaryKeyConstraint("page_id", "target", "folder", name="pk_page_links"),
    )
    op.create_index("ix_page_links_target", "page_links", ["target"])
    op.create_index("ix_page_links_type_target", "page_links", ["type", "target"])
    op.create_table(
        "page_mentions",
        sa.Column("page_id", Text(), nullable=False),
        sa.Column("name", Text(), nullable=False),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="fk_page_mentions_page_id"),
        sa.PrimaryKeyConstraint("page_id", "name", name="pk_page_mentions"),
    )
    op.create_index("ix_page_mentions_name", "page_mentions", ["name"])
    op.create_table(
        "page_names",
        sa.Column("page_id", Text(), nullable=False),
        sa.Column("name", Text(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("folder", Text(), nullable=False),
        sa.Column("is_title", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="fk_page_names_page_id"),
        sa.PrimaryKeyConstraint("page_id", "name", name="pk_page_names"),
    )
    op.create_index("ix_page_names_name", "page_names", ["name"])
    op.create_table(
        "page_tags",
        sa.Column("page_id", Text(), nullable=False),
        sa.Column("tag", Text(), nullable=False),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="fk_page_tags_page_id"),
        sa.PrimaryKeyConstraint("page_id", "tag", name="pk_page_tags"),
    )
    op.create_index("ix_page_tags_tag", "page_tags", ["tag"])
    op.create_table(
        "page_versions",
        sa.Column("page_id", Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("slug", Text(), nullable=False),
        sa.Column("change_summary", Text(), nullable=False),
        sa.Column("title", Text(), nullable=False),
        sa.Column("summary", Text(), nullable=False),
        sa.Column("tags", Json(), nullable=False),
        sa.Column("properties", Json(), nullable=False),
        sa.Column("attached_references", Json(), nullable=False),
        sa.Column("entity_urns", Json(), nullable=False),
        sa.Column("file", Text(), nullable=False),
        sa.Column("origin", Text(), nullable=False),
        sa.Column("created_by", Text(), nullable=False),
        sa.Column("created_at", UtcDateTime(), nullable=False),
        sa.Column("body", Text(), nullable=False),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="fk_page_versions_page_id"),
        sa.PrimaryKeyConstraint("page_id", "version", name="pk_page_versions"),
    )
    op.create_table(
        "placements",
        sa.Column("id", BigId, nullable=False),
        sa.Column("changeset_id", Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("target", Text(), nullable=False),
        sa.Column("part", Text(), nullable=False),
        sa.Column("kind", Text(), nullable=False),
        sa.Column("value", Json(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["changeset_id"], ["changesets.id"], name="fk_placements_changeset_id"),
        sa.PrimaryKeyConstraint("id", name="pk_placements"),
    )
    op.create_index("ix_placements_changeset_id", "placements", ["changeset_id"])
    op.create_index("ix_placements_target", "placements", ["target"])
    op.create_table(
        "placement_facts",
        sa.Column("placement_id", sa.BigInteger(), nullable=False),
        sa.Column("fact_id", Text(), nullable=False),
        sa.Column("content", Text(), nullable=False),
        sa.ForeignKeyConstraint(["fact_id"], ["facts.id"], name="fk_placement_facts_fact_id"),
        sa.ForeignKeyConstraint(["placement_id"], ["placements.id"], name="fk_placement_facts_placement_id"),
        sa.PrimaryKeyConstraint("placement_id", "fact_id", name="pk_placement_facts"),
    )
    op.create_index("ix_placement_facts_fact_id", "placement_facts", ["fact_id"])
