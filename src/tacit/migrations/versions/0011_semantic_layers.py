"""The semantic layers imported from dbt and OSI."""

import sqlalchemy as sa
from alembic import op

from tacit.store.schema import Text

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "semantic_layers",
        sa.Column("source", Text(), nullable=False),
        sa.Column("layer", Text(), nullable=False),
        sa.PrimaryKeyConstraint("source", name="pk_semantic_layers"),
    )
