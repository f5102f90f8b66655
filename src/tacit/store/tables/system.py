"""Jobs, cache counters and small named values."""

import sqlalchemy as sa

from tacit.store.schema import BigId, Json, Text, UtcDateTime, metadata

generations = sa.Table(
    "generations",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("value", sa.BigInteger, nullable=False),
)

# Small named values: cursors of background readers, and sealed keys that replicas share.
system_values = sa.Table(
    "system_values",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("value", Json, nullable=False),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", BigId, primary_key=True),
    sa.Column("kind", Text, nullable=False),
    sa.Column("key", Text, nullable=False),
    sa.Column("payload", Json, nullable=False),
    sa.Column("run_at", UtcDateTime, nullable=False),
    # Rises when the job is asked for again, so that a request made during a run is not lost.
    sa.Column("requests", sa.Integer, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("last_error", Text),
    sa.Column("leased_by", Text),
    sa.Column("leased_until", UtcDateTime),
    sa.UniqueConstraint("kind", "key"),
    sa.Index(None, "run_at"),
)
