"""The semantic layers imported from dbt and OSI."""

import sqlalchemy as sa

from tacit.store.schema import Text, metadata

semantic_layers = sa.Table(
    "semantic_layers",
    metadata,
    sa.Column("source", Text, primary_key=True),
    # A `SemanticLayer` as JSON.
    sa.Column("layer", Text, nullable=False),
)
