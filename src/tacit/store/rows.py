"""Small helpers for batched statements."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa

T = TypeVar("T")

Row = sa.Row[*tuple[Any, ...]]

BATCH = 100
"""Entries that are written in one transaction. On SQLite every call's audit row waits for it."""

KEYS: sa.BindParameter[Any] = sa.bindparam("keys", expanding=True)
"""Stands for the list in `column IN (…)`, in a statement for `select_by`."""


def batches(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def select_by(db: sa.Connection, statement: sa.Executable, keys: Iterable[Any], **more: Any) -> list[Row]:
    return [row for batch in batches(keys, 2000) for row in db.execute(statement, {"keys": batch, **more})]


def pairs(rows: Iterable[Row]) -> dict[Any, Any]:
    return {row[0]: row[1] for row in rows}


def starting_with(column: sa.ColumnElement[str], prefix: str) -> sa.ColumnElement[bool]:
    """A range, which both stores answer from an index and with letter case kept."""
    return (column >= prefix) & (column < prefix + "\U0010ffff")
