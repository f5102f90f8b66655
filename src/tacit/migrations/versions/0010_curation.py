"""What curation has handed out, and where each of its drafts came from."""

import sqlalchemy as sa
from alembic import op

from tacit.store.schema import Json, Text, UtcDateTime

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "curation_sources",
        sa.Column("id", Text(), nullable=False),
        sa.Column("owner", Text(), nullable=False),
        sa.Column("batch", Text(), nullable=False),
        sa.Column("read_at", UtcDateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_curation_sources"),
    )
    op.create_index("ix_curation_sources_batch", "curation_sources", ["batch"])
    op.create_table(
        "draft_evidence",
        sa.Column("fact_id", Text(), nullable=False),
        sa.Column("kind", Text(), nullable=False),
        sa.Column("owner", Text(), nullable=False),
        sa.Column("text", Text(), nullable=False),
        sa.Column("effect", Text(), nullable=False),
        sa.Column("measured", Json(), nullable=False),
        sa.Column("changed_to", Text(), nullable=True),
        sa.Column("changed_at", UtcDateTime(), nullable=True),
        sa.PrimaryKeyConstraint("fact_id", name="pk_draft_evidence"),
    )
    op.create_index("ix_draft_evidence_owner", "draft_evidence", ["owner"])
