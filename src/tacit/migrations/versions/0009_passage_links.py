"""Links between passages and tables, and each session's last question."""

import sqlalchemy as sa
from alembic import op

from tacit.store.schema import BigId, Text, UtcDateTime

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "inferred_links",
        sa.Column("page", Text(), nullable=False),
        sa.Column("passage", Text(), nullable=False),
        sa.Column("urn", Text(), nullable=False),
        sa.Column("strength", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("page", "passage", "urn", name="pk_inferred_links"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_inferred_links_urn_strength", "inferred_links", ["urn", "strength"])
    op.create_table(
        "link_decisions",
        sa.Column("page", Text(), nullable=False),
        sa.Column("passage", Text(), nullable=False),
        sa.Column("urn", Text(), nullable=False),
        sa.Column("confirmed", sa.Boolean(), nullable=False),
        sa.Column("decided_by", Text(), nullable=False),
        sa.Column("decided_at", UtcDateTime(), nullable=False),
        sa.PrimaryKeyConstraint("page", "passage", "urn", name="pk_link_decisions"),
    )
    op.create_index("ix_link_decisions_urn", "link_decisions", ["urn"])
    op.create_table(
        "linked_documents",
        sa.Column("document_id", BigId, nullable=False),
        sa.Column("model", Text(), nullable=False),
        sa.Column("page_count", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["document_id"], ["index_documents.id"], name="fk_linked_documents_document_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("document_id", name="pk_linked_documents"),
    )
    op.create_table(
        "last_questions",
        sa.Column("handle", Text(), nullable=False),
        sa.Column("question", Text(), nullable=False),
        sa.Column("asked_at", UtcDateTime(), nullable=False),
        sa.PrimaryKeyConstraint("handle", name="pk_last_questions"),
    )
