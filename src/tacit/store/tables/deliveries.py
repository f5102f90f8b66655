"""What context was sent, and what was last asked, under which session handle."""

import sqlalchemy as sa

from tacit.store.schema import Text, UtcDateTime, metadata

deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("handle", Text, primary_key=True),
    sa.Column("item", Text, primary_key=True),
    sa.Column("digest", Text, nullable=False),
    sa.Column("delivered_at", UtcDateTime, nullable=False, index=True),
)

last_questions = sa.Table(
    "last_questions",
    metadata,
    sa.Column("handle", Text, primary_key=True),
    sa.Column("question", Text, nullable=False),
    sa.Column("asked_at", UtcDateTime, nullable=False),
)
