"""Past queries. A row of `queries` is one shape: queries that differ only in literals, aliases and layout."""

import sqlalchemy as sa

from tacit.store.schema import Json, Text, UtcDateTime, metadata

queries = sa.Table(
    "history_queries",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("connection", Text),
    sa.Column("urns", Json, nullable=False),
    # The run that may be shown as an example, if there is one.
    sa.Column("statement", Text),
    sa.Column("ran_at", UtcDateTime),
)

# What one author's runs of one shape all did with one table.
reads = sa.Table(
    "history_reads",
    metadata,
    sa.Column("urn", Text, primary_key=True),
    sa.Column("query_id", Text, primary_key=True, index=True),
    # A digest of the user's name.
    sa.Column("author", Text, primary_key=True),
    # Otherwise it comes from the audit log.
    sa.Column("is_imported", sa.Boolean, primary_key=True),
    # A digest of the text, which tells authors who wrote a query from those who ran the same dashboard.
    sa.Column("spelling", Text, nullable=False),
    sa.Column("traits", Json, nullable=False),
    sa.Column("recorded_at", UtcDateTime, nullable=False),
)

# Derived from `reads`.
summaries = sa.Table(
    "history_tables",
    metadata,
    sa.Column("urn", Text, primary_key=True),
    sa.Column("reads", sa.Integer, nullable=False),
    sa.Column("read_with", Json, nullable=False),
    sa.Column("habits", Json, nullable=False),
)
