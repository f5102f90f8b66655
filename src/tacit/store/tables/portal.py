"""Who is signed in to the portal."""

import sqlalchemy as sa

from tacit.store.schema import Text, UtcDateTime, metadata

# The browser's cookie both finds a row and decrypts its proof, so the table alone signs no one in.
portal_sessions = sa.Table(
    "portal_sessions",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    sa.Column("sealed_proof", Text, nullable=False),
    sa.Column("expires_at", UtcDateTime, nullable=False),
)
