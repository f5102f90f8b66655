"""The queue of writes to DataHub, and the patches already applied there."""

import sqlalchemy as sa

from tacit.store.schema import Json, Text, metadata

# One row for each entity that a changeset touched. `request` grows with its rollback.
writebacks = sa.Table(
    "datahub_writebacks",
    metadata,
    sa.Column("changeset_id", Text, primary_key=True),
    sa.Column("subject", Text, primary_key=True, index=True),
    sa.Column("request", sa.Integer, nullable=False),
    sa.Column("state", Text, nullable=False, index=True),
    sa.Column("reason", Text, nullable=False),
)

# Our part of one aspect in DataHub, and what stood there before. `subject` is the catalog entry it was made for.
footprints = sa.Table(
    "datahub_footprints",
    metadata,
    sa.Column("connection", Text, primary_key=True),
    sa.Column("subject", Text, primary_key=True),
    sa.Column("urn", Text, primary_key=True, index=True),
    sa.Column("aspect", Text, primary_key=True),
    sa.Column("footprint", Json, nullable=False),
)
