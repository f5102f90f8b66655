"""The catalog. `records`, `live` and `joins` hold what sources said; `entries` and the rest are derived from them."""

import sqlalchemy as sa

from tacit.store.schema import Json, Text, UtcDateTime, metadata

# What one import or sync says about one entity, by aspect. Sources never share a row.
records = sa.Table(
    "catalog_records",
    metadata,
    sa.Column("source", Text, primary_key=True),
    sa.Column("source_urn", Text, primary_key=True),
    sa.Column("urn", Text, nullable=False, index=True),
    sa.Column("digest", Text, nullable=False),
    sa.Column("run", Text),
    sa.Column("is_removed", sa.Boolean, nullable=False),
    # Written by an import that has not yet brought the derived tables up to date with it.
    sa.Column("is_pending", sa.Boolean, nullable=False),
    sa.Column("facets", Text, nullable=False),
)

# A table that a crawl found, and what sampling it showed.
live = sa.Table(
    "catalog_live_tables",
    metadata,
    sa.Column("connection", Text, primary_key=True),
    sa.Column("catalog_name", Text, primary_key=True),
    sa.Column("schema_name", Text, primary_key=True),
    sa.Column("table_name", Text, primary_key=True),
    sa.Column("urn", Text, nullable=False, index=True),
    sa.Column("digest", Text, nullable=False),
    sa.Column("profiled_at", UtcDateTime),
    sa.Column("queried", sa.Boolean, nullable=False),
    sa.Column("facet", Text, nullable=False),
    sa.Column("profile", Text),
)

# Equalities that statements joined on. The smaller URN is on the left.
observed_joins = sa.Table(
    "catalog_observed_joins",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    sa.Column("left_urn", Text, nullable=False, index=True),
    sa.Column("right_urn", Text, nullable=False, index=True),
    sa.Column("pairs", Json, nullable=False),
    sa.Column("observed_at", UtcDateTime, nullable=False),
)

# The progress of each crawl, sync and import.
sources = sa.Table(
    "catalog_sources",
    metadata,
    sa.Column("source", Text, primary_key=True),
    sa.Column("running", sa.Boolean, nullable=False),
    sa.Column("finished_at", UtcDateTime),
    sa.Column("error", Text),
    sa.Column("catalogs", Json),
)

entries = sa.Table(
    "catalog_entries",
    metadata,
    sa.Column("urn", Text, primary_key=True),
    # A hash of the URN, which keeps the large tables below small.
    sa.Column("id", sa.BigInteger, nullable=False, unique=True),
    sa.Column("kind", Text, nullable=False),
    sa.Column("name", Text, nullable=False),
    sa.Column("short_name", Text, nullable=False, index=True),
    # Equal for datasets that differ only in platform instance or environment.
    sa.Column("family", Text, nullable=False, index=True),
    sa.Column("is_live", sa.Boolean, nullable=False),
    sa.Column("is_described", sa.Boolean, nullable=False),
    # The table that this entry is another name of, and that shows its metadata as its own.
    sa.Column("alias_of", Text, index=True),
    sa.Column("candidates", Json),
    # Siblings whose metadata it shows, though they are tables or aliases of their own.
    sa.Column("borrows", Json),
    sa.Index(None, "kind", "name"),
)

# The records of `urn` say that `sibling` is the same table.
siblings = sa.Table(
    "catalog_siblings",
    metadata,
    sa.Column("urn", Text, primary_key=True),
    sa.Column("sibling", Text, primary_key=True, index=True),
)

# One entity's mention of another: its upstream, tag, term, domain, owner, asset, subject or foreign key.
links = sa.Table(
    "catalog_links",
    metadata,
    sa.Column("urn", Text, primary_key=True),
    sa.Column("relation", Text, primary_key=True),
    sa.Column("target", Text, primary_key=True),
    sa.Index(None, "target", "relation"),
)

# Column names, column values and synonyms, in lower case, for finding an entry by one of them.
words = sa.Table(
    "catalog_words",
    metadata,
    sa.Column("entry_id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("kind", Text, primary_key=True),
    sa.Column("word", Text, primary_key=True, index=True),
)

# Columns that look like keys. A join is inferred where one table owns a key that another holds.
keys = sa.Table(
    "catalog_keys",
    metadata,
    sa.Column("entry_id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("column_name", Text, primary_key=True),
    sa.Column("key_name", Text, primary_key=True),
    sa.Column("catalog_name", Text, nullable=False),
    sa.Column("schema_name", Text, nullable=False),
    sa.Column("ownership", sa.Integer, nullable=False),
    sa.Index(None, "key_name", "catalog_name", "schema_name", "ownership"),
)
