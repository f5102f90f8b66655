"""The catalog, and the search index."""

import sqlalchemy as sa
from alembic import op

from tacit.store.schema import BigId, Json, Text, UtcDateTime

revision = "0002"
down_revision = "0001"

# Full-text and vector search differ by store. Both are derived from the rows below, and can be rebuilt.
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


def upgrade() -> None:
    op.create_table(
        "catalog_entries",
        sa.Column("urn", Text(), nullable=False),
        sa.Column("id", sa.BigInteger(), nullable=False),
        sa.Column("kind", Text(), nullable=False),
        sa.Column("name", Text(), nullable=False),
        sa.Column("short_name", Text(), nullable=False),
        sa.Column("family", Text(), nullable=False),
        sa.Column("is_live", sa.Boolean(), nullable=False),
        sa.Column("is_described", sa.Boolean(), nullable=False),
        sa.Column("alias_of", Text(), nullable=True),
        sa.Column("candidates", Json(), nullable=True),
        sa.PrimaryKeyConstraint("urn", name="pk_catalog_entries"),
        sa.UniqueConstraint("id", name="uq_catalog_entries_id"),
    )
    op.create_index("ix_catalog_entries_alias_of", "catalog_entries", ["alias_of"])
    op.create_index("ix_catalog_entries_family", "catalog_entries", ["family"])
    op.create_index("ix_catalog_entries_kind_name", "catalog_entries", ["kind", "name"])
    op.create_index("ix_catalog_entries_short_name", "catalog_entries", ["short_name"])
    op.create_table(
        "catalog_keys",
        sa.Column("entry_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("column_name", Text(), nullable=False),
        sa.Column("key_name", Text(), nullable=False),
        sa.Column("catalog_name", Text(), nullable=False),
        sa.Column("schema_name", Text(), nullable=False),
        sa.Column("ownership", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("entry_id", "column_name", "key_name", name="pk_catalog_keys"),
    )
    op.create_index(
        "ix_catalog_keys_key_name_catalog_name_schema_name_ownership",
        "catalog_keys",
        ["key_name", "catalog_name", "schema_name", "ownership"],
    )
    op.create_table(
        "catalog_links",
        sa.Column("urn", Text(), nullable=False),
        sa.Column("relation", Text(), nullable=False),
        sa.Column("target", Text(), nullable=False),
        sa.PrimaryKeyConstraint("urn", "relation", "target", name="pk_catalog_links"),
    )
    op.create_index("ix_catalog_links_target_relation", "catalog_links", ["target", "relation"])
    op.create_table(
        "catalog_live_tables",
        sa.Column("connection", Text(), nullable=False),
        sa.Column("catalog_name", Text(), nullable=False),
        sa.Column("schema_name", Text(), nullable=False),
        sa.Column("table_name", Text(), nullable=False),
        sa.Column("urn", Text(), nullable=False),
        sa.Column("digest", Text(), nullable=False),
        sa.Column("profiled_at", UtcDateTime(), nullable=True),
        sa.Column("queried", sa.Boolean(), nullable=False),
        sa.Column("facet", Text(), nullable=False),
        sa.Column("profile", Text(), nullable=True),
        sa.PrimaryKeyConstraint(
            "connection", "catalog_name", "schema_name", "table_name", name="pk_catalog_live_tables"
        ),
    )
    op.create_index("ix_catalog_live_tables_urn", "catalog_live_tables", ["urn"])
    op.create_table(
        "catalog_observed_joins",
        sa.Column("digest", Text(), nullable=False),
        sa.Column("left_urn", Text(), nullable=False),
        sa.Column("right_urn", Text(), nullable=False),
        sa.Column("pairs", Json(), nullable=False),
        sa.Column("observed_at", UtcDateTime(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_catalog_observed_joins"),
    )
    op.create_index("ix_catalog_observed_joins_left_urn", "catalog_observed_joins", ["left_urn"])
    op.create_index("ix_catalog_observed_joins_right_urn", "catalog_observed_joins", ["right_urn"])
    op.create_table(
        "catalog_records",
        sa.Column("source", Text(), nullable=False),
        sa.Column("source_urn", Text(), nullable=False),
        sa.Column("urn", Text(), nullable=False),
        sa.Column("digest", Text(), nullable=False),
        sa.Column("run", Text(), nullable=True),
        sa.Column("is_removed", sa.Boolean(), nullable=False),
        sa.Column("is_pending", sa.Boolean(), nullable=False),
        sa.Column("facets", Text(), nullable=False),
        sa.PrimaryKeyConstraint("source", "source_urn", name="pk_catalog_records"),
    )
    op.create_index("ix_catalog_records_urn", "catalog_records", ["urn"])
    op.create_table(
        "catalog_sources",
        sa.Column("source", Text(), nullable=False),
        sa.Column("running", sa.Boolean(), nullable=False),
        sa.Column("finished_at", UtcDateTime(), nullable=True),
        sa.Column("error", Text(), nullable=True),
        sa.Column("catalogs", Json(), nullable=True),
        sa.PrimaryKeyConstraint("source", name="pk_catalog_sources"),
    )
    op.create_table(
        "catalog_words",
        sa.Column("entry_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("kind", Text(), nullable=False),
        sa.Column("word", Text(), nullable=False),
        sa.PrimaryKeyConstraint("entry_id", "kind", "word", name="pk_catalog_words"),
    )
    op.create_index("ix_catalog_words_word", "catalog_words", ["word"])
    op.create_table(
        "datahub_footprints",
        sa.Column("connection", Text(), nullable=False),
        sa.Column("subject", Text(), nullable=False),
        sa.Column("urn", Text(), nullable=False),
        sa.Column("aspect", Text(), nullable=False),
        sa.Column("footprint", Json(), nullable=False),
        sa.PrimaryKeyConstraint("connection", "subject", "urn", "aspect", name="pk_datahub_footprints"),
    )
    op.create_index("ix_datahub_footprints_urn", "datahub_footprints", ["urn"])
    op.create_table(
        "datahub_writebacks",
        sa.Column("changeset_id", Text(), nullable=False),
        sa.Column("subject", Text(), nullable=False),
        sa.Column("request", sa.Integer(), nullable=False),
        sa.Column("state", Text(), nullable=False),
        sa.Column("reason", Text(), nullable=False),
        sa.PrimaryKeyConstraint("changeset_id", "subject", name="pk_datahub_writebacks"),
    )
    op.create_index("ix_datahub_writebacks_state", "datahub_writebacks", ["state"])
    op.create_index("ix_datahub_writebacks_subject", "datahub_writebacks", ["subject"])
    op.create_table(
        "definitions",
        sa.Column("reference", Text(), nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("private_to", Text(), nullable=True),
        sa.Column("table_urn", Text(), nullable=False),
        sa.Column("table_dropped", sa.Boolean(), nullable=False),
        sa.Column("definition", Json(), nullable=False),
        sa.PrimaryKeyConstraint("reference", "position", name="pk_definitions"),
    )
    op.create_index("ix_definitions_table_urn", "definitions", ["table_urn"])
    op.create_table(
        "index_documents",
        sa.Column("id", BigId, autoincrement=False, nullable=False),
        sa.Column("source", Text(), nullable=False),
        sa.Column("reference", Text(), nullable=False),
        sa.Column("digest", Text(), nullable=False),
        sa.Column("owner", Text(), nullable=True),
        sa.Column("connection", Text(), nullable=True),
        sa.Column("family", Text(), nullable=True),
        sa.Column("length", sa.Integer(), nullable=False),
        sa.Column("names", Json(), nullable=False),
        sa.Column("content", Json(), nullable=False),
        sa.Column("tokens", Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_index_documents"),
        sa.UniqueConstraint("source", "reference", name="uq_index_documents_source_reference"),
    )
    op.create_index("ix_index_documents_source_id", "index_documents", ["source", "id"])
    op.create_table(
        "index_vectors",
        sa.Column("digest", Text(), nullable=False),
        sa.Column("model", Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", "model", name="pk_index_vectors"),
    )
    op.create_table(
        "index_chunks",
        sa.Column("id", BigId, autoincrement=False, nullable=False),
        sa.Column("document_id", BigId, nullable=False),
        sa.Column("source", Text(), nullable=False),
        sa.Column("model", Text(), nullable=False),
        sa.Column("digest", Text(), nullable=False),
        sa.Column("text", Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["document_id"], ["index_documents.id"], name="fk_index_chunks_document_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_index_chunks"),
    )
    op.create_index("ix_index_chunks_digest", "index_chunks", ["digest"])
    op.create_index("ix_index_chunks_document_id", "index_chunks", ["document_id"])
    op.create_index("ix_index_chunks_model_source_id", "index_chunks", ["model", "source", "id"])
    op.create_table(
        "index_entities",
        sa.Column("document_id", BigId, nullable=False),
        sa.Column("urn", Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["document_id"], ["index_documents.id"], name="fk_index_entities_document_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("document_id", "urn", name="pk_index_entities"),
    )
    op.create_index("ix_index_entities_urn", "index_entities", ["urn"])
    for statement in _POSTGRES if op.get_bind().dialect.name == "postgresql" else _SQLITE:
        op.get_bind().exec_driver_sql(statement)
