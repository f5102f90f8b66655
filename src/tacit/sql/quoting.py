"""Builds and edits SQL text. Names are quoted by `references.quote_identifier`."""

from collections.abc import Iterable


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def postgres_literal(text: str) -> str:
    """Means the same whatever `standard_conforming_strings` is."""
    return "E" + literal(text.replace("\\", "\\\\")) if "\\" in text else literal(text)


def splice(sql: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """`sql` with each `(start, end, text)` put in place of that span. The rest stays as its author wrote it."""
    pieces, position = [], 0
    for start, end, text in sorted(edits):
        pieces += [sql[position:start], text]
        position = end
    return "".join(pieces) + sql[position:]
