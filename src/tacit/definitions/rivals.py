"""One term has one live definition. Of those that pages, facts and dbt give it, the first stays live.

A later one that differs is stored as a rival: it is shown as a conflict, and no query is checked against it. It becomes
live if the first is removed.
"""

from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa

from tacit.catalog.model.definitions import SqlDefinition
from tacit.store.tables.definitions import definitions as table
from tacit.text.terms import same_term, term_keys


def are_rivals(one: SqlDefinition, other: SqlDefinition) -> bool:
    """A segment or a period is a condition on its own table's rows, so each table may have its own."""
    if not (one.is_term and other.is_term and same_term(one.term, other.term)):
        return False
    if one.urn != other.urn:
        return "measure" in (one.kind, other.kind)
    return _spelling(one) != _spelling(other)


def is_taken(db: sa.Connection, reference: str, definition: SqlDefinition) -> bool:
    """Whether another owner's live definition of its term differs from it."""
    rows = _shared(db, term_keys(definition.term)) if definition.is_term else []
    holders = (
        SqlDefinition.from_stored(row.definition) for row in rows if not row.is_rival and row.reference != reference
    )
    return any(are_rivals(definition, holder) for holder in holders)


def free_to_go_live(db: sa.Connection, terms: Iterable[str]) -> list[sa.Row[Any]]:
    """For each of these terms, the first rival whose live definition is gone."""
    free = []
    for term in terms:
        rivals = (row for row in _shared(db, term_keys(term)) if row.is_rival)
        free += [row for row in rivals if not is_taken(db, row.reference, SqlDefinition.from_stored(row.definition))][
            :1
        ]
    return free


def mark(db: sa.Connection, reference: str, term: str, *, is_rival: bool) -> None:
    this = (table.c.reference == reference, table.c.term_key.in_(term_keys(term)))
    db.execute(table.update().where(*this).values(is_rival=is_rival))


def _shared(db: sa.Connection, keys: Collection[str]) -> list[sa.Row[Any]]:
    shared = table.select().where(table.c.term_key.in_(keys), table.c.private_to.is_(None))
    return list(db.execute(shared.order_by(table.c.reference, table.c.position)))


def _spelling(definition: SqlDefinition) -> list[str]:
    """Its SQL, whatever the spacing and the case outside quotes."""
    pieces = f"{definition.sql};{definition.filter}".split("'")
    return [piece if quoted % 2 else "".join(piece.lower().split()) for quoted, piece in enumerate(pieces)]
