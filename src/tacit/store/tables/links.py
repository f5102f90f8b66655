"""Links between passages and tables."""

import sqlalchemy as sa

from tacit.store.schema import BigId, Text, UtcDateTime, metadata

# `page` is the page's reference, and `passage` a digest of the passage's text.
inferred_links = sa.Table(
    "inferred_links",
    metadata,
    sa.Column("page", Text, primary_key=True),
    sa.Column("passage", Text, primary_key=True),
    sa.Column("urn", Text, primary_key=True),
    sa.Column("strength", sa.Float, nullable=False),
    sa.Index(None, "urn", "strength"),
    # The index then holds every column.
    sqlite_with_rowid=False,
)

link_decisions = sa.Table(
    "link_decisions",
    metadata,
    sa.Column("page", Text, primary_key=True),
    sa.Column("passage", Text, primary_key=True),
    sa.Column("urn", Text, primary_key=True, index=True),
    sa.Column("confirmed", sa.Boolean, nullable=False),
    sa.Column("decided_by", Text, nullable=False),
    sa.Column("decided_at", UtcDateTime, nullable=False),
)

# The pages and tables whose links are up to date. A changed document gets a new id, and so drops out.
linked_documents = sa.Table(
    "linked_documents",
    metadata,
    sa.Column("document_id", BigId, sa.ForeignKey("index_documents.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("model", Text, nullable=False),
    # How many pages there were then, since the rarity of words was taken from them.
    sa.Column("page_count", sa.Integer, nullable=False),
)
