"""Connections that were added through the admin API or an import."""

import sqlalchemy as sa

from tacit.store.schema import Json, Text, UtcDateTime, metadata

connection_instances = sa.Table(
    "connection_instances",
    metadata,
    sa.Column("kind", Text, primary_key=True),
    sa.Column("name", Text, primary_key=True),
    sa.Column("description", Text, nullable=False),
    # Its settings, with each secret replaced by a mark.
    sa.Column("config", Json, nullable=False),
    # The secrets, as one JSON object sealed by the vault.
    sa.Column("sealed_secrets", Text),
    sa.Column("updated_by", Text, nullable=False),
    sa.Column("updated_at", UtcDateTime, nullable=False),
)
