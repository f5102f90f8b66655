"""Small helpers for batched statements."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa

T = TypeVar("T")

BATCH = 500
KEYS = sa.bindparam("keys", expanding=True)
"""Stands for the list in `column IN (…)`, in a statement for `select_by`."""


def batches(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def select_by(db: sa.Connection, statement: sa.Executable, keys: Iterable[Any], **more: Any) -> list[sa.Row[Any]]:
    return [row for batch in batches(keys, 2000) for row in db.execute(statement, {"keys": batch, **more})]
