"""Keys, personas and people that are managed at run time, and their sessions."""

import sqlalchemy as sa

from tacit.store.schema import Json, Text, UtcDateTime, metadata

api_keys = sa.Table(
    "api_keys",
    metadata,
    # A revoked key keeps its name: the name is its user's id, and a new holder must not inherit their memory.
    sa.Column("name", Text, primary_key=True),
    sa.Column("digest", Text, nullable=False, unique=True),
    sa.Column("email", Text, nullable=False),
    sa.Column("description", Text, nullable=False),
    sa.Column("roles", Json, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("expires_at", UtcDateTime),
    sa.Column("revoked_at", UtcDateTime),
)

personas = sa.Table(
    "personas",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("definition", Json, nullable=False),
)

# The roles of each OIDC user's latest token, for work done on their behalf while they are away.
oidc_users = sa.Table(
    "oidc_users",
    metadata,
    sa.Column("user_id", Text, primary_key=True),
    sa.Column("email", Text, nullable=False),
    sa.Column("roles", Json, nullable=False),
    sa.Column("seen_at", UtcDateTime, nullable=False),
    sa.Column("email_verified", sa.Boolean),
    sa.Column("user_name", Text),
)

session_handles = sa.Table(
    "session_handles",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("user_id", Text, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("used_at", UtcDateTime, nullable=False),
    sa.Index(None, "user_id", "used_at"),
)

# When each user last searched, or queried after searching.
search_gates = sa.Table(
    "search_gates",
    metadata,
    sa.Column("user_id", Text, primary_key=True),
    sa.Column("active_at", UtcDateTime, nullable=False),
)
