"""OpenAPI descriptions, grouped in catalogs that API connections name."""

import sqlalchemy as sa

from tacit.store.schema import Text, UtcDateTime, metadata

api_catalogs = sa.Table(
    "api_catalogs",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("name", Text, nullable=False),
    sa.Column("display_name", Text, nullable=False),
    sa.Column("description", Text, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
)

api_specs = sa.Table(
    "api_specs",
    metadata,
    sa.Column("catalog_id", Text, sa.ForeignKey("api_catalogs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("name", Text, primary_key=True),
    # As JSON, however it was written.
    sa.Column("content", Text, nullable=False),
    sa.Column("digest", Text, nullable=False),
    sa.Column("updated_by", Text, nullable=False),
    sa.Column("updated_at", UtcDateTime, nullable=False),
)
