"""Datasets that are one table under several URNs."""

import sqlalchemy as sa
from alembic import op

from tacit.store.schema import Json, Text

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "catalog_siblings",
        sa.Column("urn", Text(), nullable=False),
        sa.Column("sibling", Text(), nullable=False),
        sa.PrimaryKeyConstraint("urn", "sibling", name="pk_catalog_siblings"),
    )
    op.create_index("ix_catalog_siblings_sibling", "catalog_siblings", ["sibling"])
    op.add_column("catalog_entries", sa.Column("borrows", Json()))
