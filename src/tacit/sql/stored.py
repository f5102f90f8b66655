"""Reads SQL that is stored with knowledge. It may be Trino's or Postgres's, so it is read as both."""

from contextlib import suppress
from typing import NamedTuple

from tacit.errors import InvalidArguments
from tacit.sql.dialect import POSTGRES, TRINO

# Postgres comes first because its strings may hold what Trino would take for their end.
DIALECTS = (POSTGRES, TRINO)


class TablesRead(NamedTuple):
    """Names as they are written, in lower case. Unless `is_complete`, they are a guess."""

    names: list[tuple[str, ...]]
    is_complete: bool


def tables_read(sql: str) -> TablesRead:
    """The tables that any engine would read."""
    readings = []
    for dialect in DIALECTS:
        with suppress(InvalidArguments):
            readings.append(dialect.parse(sql))
    traced = [statement for statement in readings if statement.fully_traced]
    is_complete = len(traced) == len(DIALECTS) or (bool(traced) and is_quoted_alike(sql))
    names = (ref.parts for statement in (traced if is_complete else readings) for ref in statement.tables)
    return TablesRead(list(dict.fromkeys(names)), is_complete)


def is_quoted_alike(sql: str) -> bool:
    """Whether all engines agree on where its strings, quoted names and comments end."""
    first, *others = (
        [(token.kind, token.end) for token in dialect.tokenize(sql) if token.kind not in ("word", "number", "symbol")]
        for dialect in DIALECTS
    )
    return all(other == first for other in others)
