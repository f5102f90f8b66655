"""Checks on facts and pages, and what each last found."""

import sqlalchemy as sa

from tacit.store.schema import Json, Text, UtcDateTime, metadata

claims = sa.Table(
    "claims",
    metadata,
    sa.Column("reference", Text, primary_key=True),
    sa.Column("specification", Json, nullable=False),
    sa.Column("author", Text, nullable=False),
    sa.Column("verdict", Text, nullable=False),
    # The last conclusive answer, which a run that cannot reach the source leaves alone.
    sa.Column("refuted", sa.Boolean, nullable=False),
    sa.Column("observed", Json),
    sa.Column("reason", Text, nullable=False),
    # When the recorded run began, so that a slow run never overwrites a later one.
    sa.Column("checked_at", UtcDateTime, nullable=False),
    sa.Column("held_at", UtcDateTime),
    sa.Index(None, "checked_at"),
)

# The tables that a check reads, by their own short name.
claim_tables = sa.Table(
    "claim_tables",
    metadata,
    sa.Column("reference", Text, sa.ForeignKey("claims.reference"), primary_key=True),
    sa.Column("table_name", Text, primary_key=True),
    sa.Index(None, "table_name"),
)
