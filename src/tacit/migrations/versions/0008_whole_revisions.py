"""A fact's SQL, check and suggested changes move into its revisions. Broken queries and rivals are marked."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from tacit.store.schema import Json, Text
from tacit.text.terms import term_key

revision = "0008"
down_revision = "0007"

_PLAIN, _EXPLICIT = 1, 2

_facts = sa.table(
    "facts",
    sa.column("id", Text()),
    sa.column("latest_revision"),
    sa.column("shared_revision"),
    sa.column("definitions", Json()),
    sa.column("suggested_actions", Json()),
)
_revisions = sa.table(
    "fact_revisions",
    *(sa.column(name, Text()) for name in ("fact_id", "content", "kind", "term")),
    *(sa.column(name, sa.Integer()) for name in ("number", "certainty")),
    *(sa.column(name, Json()) for name in ("stated", "unconfirmed")),
)
_definitions = sa.table(
    "definitions",
    *(sa.column(name, Text()) for name in ("reference", "term_key")),
    sa.column("position"),
    sa.column("definition", Json()),
)
_claims = sa.table(
    "claims", sa.column("reference", Text()), sa.column("author", Text()), sa.column("specification", Json())
)


def upgrade() -> None:
    op.add_column("fact_revisions", sa.Column("certainty", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("fact_revisions", sa.Column("stated", Json(), nullable=False, server_default="{}"))
    op.add_column("fact_revisions", sa.Column("unconfirmed", Json(), nullable=False, server_default="{}"))
    op.add_column("fact_revisions", sa.Column("unfiled", Json(), nullable=False, server_default="[]"))
    op.add_column("placements", sa.Column("problem", Text(), nullable=True))
    op.add_column("definitions", sa.Column("is_rival", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("definitions", sa.Column("term_key", Text(), nullable=False, server_default=""))
    op.create_index(op.f("ix_definitions_term_key"), "definitions", ["term_key"])
    db = op.get_bind()
    for row in db.execute(_definitions.select()).all():
        if row.definition["kind"] != "unit":
            this = (_definitions.c.reference == row.reference, _definitions.c.position == row.position)
            db.execute(_definitions.update().where(*this).values(term_key=term_key(row.definition["term"])))
    checks = {
        row.reference: {"specification": row.specification, "author_id": row.author}
        for row in db.execute(_claims.select())
    }
    for fact in db.execute(_facts.select()).all():
        parts = {
            "definition": fact.definitions,
            "check": checks.get(f"mcp:insight:{fact.id}"),
            "suggested_actions": fact.suggested_actions,
        }
        _move(db, fact, {name: value for name, value in parts.items() if value})
    op.drop_column("facts", "definitions")
    op.drop_column("facts", "suggested_actions")


def _move(db: sa.Connection, fact: sa.Row[Any], parts: dict[str, Any]) -> None:
    own = _revisions.c.fact_id == fact.id
    rows = db.execute(_revisions.select().where(own)).all()
    texts = {row.number: row.content for row in rows}
    applied = texts.get(fact.shared_revision)
    for row in rows:
        defines = row.kind == "definition"
        # A term that no wording holds can only have been named by the author.
        named = defines and not any(row.term.casefold() in text.casefold() for text in texts.values())
        # The parts were written for the applied text, not for an edit that awaits review.
        is_edit = row.number == fact.latest_revision and applied not in (None, row.content)
        values = {
            "certainty": _EXPLICIT if named else _PLAIN if defines else 0,
            "stated": ({"term": row.term} if named else {}) | ({} if is_edit else parts),
            "unconfirmed": parts if is_edit else {},
        }
        db.execute(_revisions.update().where(own, _revisions.c.number == row.number).values(values))
