"""What curation has handed out, and where each of its drafts came from."""

import sqlalchemy as sa

from tacit.store.schema import Json, Text, UtcDateTime, metadata

# A passage, a habit, an observation, or one version of a whole page.
sources = sa.Table(
    "curation_sources",
    metadata,
    sa.Column("id", Text, primary_key=True),
    # The reference of its page, or the URN of its table.
    sa.Column("owner", Text, nullable=False),
    # The last batch that held it.
    sa.Column("batch", Text, nullable=False, index=True),
    sa.Column("read_at", UtcDateTime),
)

evidence = sa.Table(
    "draft_evidence",
    metadata,
    sa.Column("fact_id", Text, primary_key=True),
    sa.Column("kind", Text, nullable=False),
    sa.Column("owner", Text, nullable=False, index=True),
    sa.Column("text", Text, nullable=False),
    sa.Column("effect", Text, nullable=False),
    # The definitions whose effect that is.
    sa.Column("measured", Json, nullable=False),
    # What the passage says since it changed; empty if it is gone.
    sa.Column("changed_to", Text),
    sa.Column("changed_at", UtcDateTime),
)
