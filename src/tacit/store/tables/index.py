"""The search index: portable rows, and what each store derives from them to find candidates."""

from typing import Any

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
"""Tables that `create_derived` makes. They are not in `metadata`, and are not backed up."""

_SQLITE = (
    """CREATE VIRTUAL TABLE IF NOT EXISTS index_words USING fts5(tokens, content='index_documents',
       content_rowid='id', detail=none, columnsize=0, tokenize="ascii tokenchars '_'")""",
    """CREATE TRIGGER IF NOT EXISTS index_words_added AFTER INSERT ON index_documents BEGIN
       INSERT INTO index_words (rowid, tokens) VALUES (new.id, new.tokens); END""",
    """CREATE TRIGGER IF NOT EXISTS index_words_removed AFTER DELETE ON index_documents BEGIN
       INSERT INTO index_words (index_words, rowid, tokens) VALUES ('delete', old.id, old.tokens); END""",
)

_POSTGRES = (
    "CREATE EXTENSION IF NOT EXISTS vector",
    """CREATE TABLE IF NOT EXISTS index_words (
       document_id bigint PRIMARY KEY REFERENCES index_documents ON DELETE CASCADE, words tsvector NOT NULL)""",
    "CREATE INDEX IF NOT EXISTS index_words_gin ON index_words USING gin (words) WITH (gin_pending_list_limit = 256)",
    """CREATE OR REPLACE FUNCTION index_words_added() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
       INSERT INTO index_words VALUES (new.id, array_to_tsvector(string_to_array(new.tokens, ' ')));
       RETURN NULL; END $$""",
    """CREATE OR REPLACE TRIGGER index_words_added AFTER INSERT ON index_documents
       FOR EACH ROW EXECUTE FUNCTION index_words_added()""",
    """CREATE TABLE IF NOT EXISTS index_points (
       chunk_id bigint PRIMARY KEY REFERENCES index_chunks ON DELETE CASCADE,
       document_id bigint NOT NULL, space text NOT NULL, embedding vector NOT NULL)""",
    "ALTER TABLE index_points ALTER embedding SET STORAGE MAIN",
    "CREATE INDEX IF NOT EXISTS index_points_documents ON index_points (space, document_id)",
)


def create_derived(connection: sa.Connection) -> None:
    """Full text and vector search for this dialect. The migration calls it once the tables above exist."""
    for statement in _POSTGRES if connection.dialect.name == "postgresql" else _SQLITE:
        connection.exec_driver_sql(statement)


@sa.event.listens_for(index_chunks, "after_create")
def _after_create(_table: sa.Table, connection: sa.Connection, **_options: Any) -> None:
    create_derived(connection)
