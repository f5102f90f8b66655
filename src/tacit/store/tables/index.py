"""The search index: portable rows, and what each store derives from them to find candidates."""

import sqlalchemy as sa

from tacit.store.schema import BigId, Json, Text, metadata

# A changed document gets a new id, and ids are never used again, so whatever is cached by id stays true.
index_documents = sa.Table(
    "index_documents",
    metadata,
    sa.Column("id", BigId, primary_key=True, autoincrement=False),
    sa.Column("source", Text, nullable=False),
    sa.Column("reference", Text, nullable=False),
    sa.Column("digest", Text, nullable=False),
    sa.Column("owner", Text),
    sa.Column("connection", Text),
    # Documents that belong together, such as the tables of a schema.
    sa.Column("family", Text),
    sa.Column("length", sa.Integer, nullable=False),
    sa.Column("names", Json, nullable=False),
    sa.Column("content", Json, nullable=False),
    sa.Column("tokens", Text, nullable=False),
    sa.UniqueConstraint("source", "reference"),
    sa.Index(None, "source", "id"),
)

index_entities = sa.Table(
    "index_entities",
    metadata,
    sa.Column("document_id", BigId, sa.ForeignKey("index_documents.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("urn", Text, primary_key=True, index=True),
)

index_chunks = sa.Table(
    "index_chunks",
    metadata,
    sa.Column("id", BigId, primary_key=True, autoincrement=False),
    sa.Column(
        "document_id", BigId, sa.ForeignKey("index_documents.id", ondelete="CASCADE"), nullable=False, index=True
    ),
    sa.Column("source", Text, nullable=False),
    # The model whose vector it is searched by; empty until it has one.
    sa.Column("model", Text, nullable=False),
    sa.Column("digest", Text, nullable=False, index=True),
    sa.Column("text", Text, nullable=False),
    sa.Index(None, "model", "source", "id"),
)

# By the digest of the text, so that the same text is embedded once. Little-endian float32, of length one.
index_vectors = sa.Table(
    "index_vectors",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    sa.Column("model", Text, primary_key=True),
    sa.Column("vector", sa.LargeBinary, nullable=False),
)

DERIVED_TABLE_PREFIXES = ("index_words", "index_points")
"""Tables for full-text and vector search, which differ by store. They are not in `metadata`, and are not backed up."""
