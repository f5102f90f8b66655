"""Executable definitions, kept by the page, fact or metric that owns them."""

import sqlalchemy as sa

from tacit.store.schema import Json, Text, metadata

definitions = sa.Table(
    "definitions",
    metadata,
    sa.Column("reference", Text, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    # The only user who may see it, until the fact that owns it is applied.
    sa.Column("private_to", Text),
    sa.Column("table_urn", Text, nullable=False, index=True),
    sa.Column("table_dropped", sa.Boolean, nullable=False),
    sa.Column("definition", Json, nullable=False),
    # Empty for a unit or a rule.
    sa.Column("term_key", Text, nullable=False, server_default="", index=True),
    # Whether something else already defined its term when it was shared.
    sa.Column("is_rival", sa.Boolean, nullable=False, server_default=sa.false()),
)
