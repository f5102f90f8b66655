"""What an OIDC user's latest token said of their name in other systems."""

import sqlalchemy as sa
from alembic import op

from tacit.store.schema import Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("oidc_users", sa.Column("email_verified", sa.Boolean()))
    op.add_column("oidc_users", sa.Column("user_name", Text()))
