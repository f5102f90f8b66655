"""Past queries."""

import sqlalchemy as sa
from alembic import op

from tacit.store.schema import Json, Text, UtcDateTime

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "history_queries",
        sa.Column("id", Text(), nullable=False),
        sa.Column("connection", Text(), nullable=True),
        sa.Column("urns", Json(), nullable=False),
        sa.Column("statement", Text(), nullable=True),
        sa.Column("ran_at", UtcDateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_history_queries"),
    )
    op.create_table(
        "history_reads",
        sa.Column("urn", Text(), nullable=False),
        sa.Column("query_id", Text(), nullable=False),
        sa.Column("author", Text(), nullable=False),
        sa.Column("is_imported", sa.Boolean(), nullable=False),
        sa.Column("spelling", Text(), nullable=False),
        sa.Column("traits", Json(), nullable=False),
        sa.Column("recorded_at", UtcDateTime(), nullable=False),
        sa.PrimaryKeyConstraint("urn", "query_id", "author", "is_imported", name="pk_history_reads"),
    )
    op.create_index("ix_history_reads_query_id", "history_reads", ["query_id"])
    op.create_table(
        "history_tables",
        sa.Column("urn", Text(), nullable=False),
        sa.Column("reads", sa.Integer(), nullable=False),
        sa.Column("read_with", Json(), nullable=False),
        sa.Column("habits", Json(), nullable=False),
        sa.PrimaryKeyConstraint("urn", name="pk_history_tables"),
    )
