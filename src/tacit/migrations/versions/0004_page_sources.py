"""The file that each page was imported from."""

import sqlalchemy as sa
from alembic import op

from tacit.store.schema import Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "page_sources",
        sa.Column("page_id", Text(), nullable=False),
        sa.Column("path", Text(), nullable=False),
        sa.Column("export_id", Text(), nullable=False),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="fk_page_sources_page_id"),
        sa.PrimaryKeyConstraint("page_id", name="pk_page_sources"),
    )
    op.create_index("ix_page_sources_path", "page_sources", ["path"])
    op.create_index("ix_page_sources_export_id", "page_sources", ["export_id"])
