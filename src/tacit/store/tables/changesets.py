"""Changesets, and what each placed where."""

import sqlalchemy as sa

from tacit.store.schema import BigId, Json, Text, UtcDateTime, metadata

changesets = sa.Table(
    "changesets",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("number", sa.BigInteger, nullable=False, unique=True),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("target_urn", Text, nullable=False),
    sa.Column("change_type", Text, nullable=False),
    sa.Column("previous_value", Json, nullable=False),
    sa.Column("new_value", Json, nullable=False),
    # How each applied or retired fact stood before, for rollback.
    sa.Column("applied", Json, nullable=False),
    sa.Column("retired", Json, nullable=False),
    sa.Column("page_id", Text),
    sa.Column("page_version", sa.Integer),
    # A digest of the request, by which a retry finds the changeset that it already made.
    sa.Column("request", Text, nullable=False),
    sa.Column("approved_by", Text, nullable=False),
    sa.Column("applied_by", Text, nullable=False),
    sa.Column("self_applied", sa.Boolean, nullable=False),
    sa.Column("override", Json),
    sa.Column("rolled_back_by", Text),
    sa.Column("rolled_back_at", UtcDateTime),
    sa.Index(None, "target_urn"),
    sa.Index(None, "request"),
    sa.Index(None, "page_id"),
)

placements = sa.Table(
    "placements",
    metadata,
    sa.Column("id", BigId, primary_key=True),
    sa.Column("changeset_id", Text, sa.ForeignKey("changesets.id"), nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    # A URN, or a page's reference.
    sa.Column("target", Text, nullable=False),
    # The part of the target that it changes, such as one column's description or one tag.
    sa.Column("part", Text, nullable=False),
    sa.Column("kind", Text, nullable=False),
    sa.Column("value", Json, nullable=False),
    sa.Column("active", sa.Boolean, nullable=False),
    # Why the engine refuses a saved query now. It is not served until it runs again.
    sa.Column("problem", Text),
    sa.Index(None, "target"),
    sa.Index(None, "changeset_id"),
)

placement_facts = sa.Table(
    "placement_facts",
    metadata,
    sa.Column("placement_id", sa.BigInteger, sa.ForeignKey("placements.id"), primary_key=True),
    sa.Column("fact_id", Text, sa.ForeignKey("facts.id"), primary_key=True),
    # What the fact said when it was placed. Once it says something else, the placed wording is out of date.
    sa.Column("content", Text, nullable=False),
    sa.Index(None, "fact_id"),
)
