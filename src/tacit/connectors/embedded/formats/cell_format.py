"""How the text cells of a column become values.

A format is SQL that gives a cell's value, or NULL if the cell does not fit. The loader runs it on every cell, and
comes back with the cells that don't fit, so a sample can never cause a misread.
"""

import re
from dataclasses import dataclass, replace

from tacit.sql.quoting import literal

CELL = "\ue000"
# In a column of numbers or dates these mean no value. In a column of text they are text.
MISSING = frozenset(
    {"n/a", "na", "nan", "nat", "<na>", "null", "none", "nil", "-", "--", "\u2013", "\u2014", "\\n", "?", "#n/a", "#na"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)


@dataclass(frozen=True)
class ColumnFormat:
    sql: str
    note: str | None = None
    # What the column proves about the file's conventions: a date order or a decimal mark.
    proves: str | None = None
    # Set if the cells can be read in two ways: a value that shows it, and the remedy.
    doubt: tuple[str, str] | None = None
    takes_anything: bool = False
    missing: frozenset[str] = MISSING

    @property
    def has_value_sql(self) -> str:
        return f"lower({CELL}) NOT IN ({', '.join(map(literal, sorted(self.missing)))})" if self.missing else "true"

    def noting(self, note: str | None) -> "ColumnFormat":
        return replace(self, note=" ".join(filter(None, (self.note, note))) or None)


@dataclass(frozen=True)
class ColumnHints:
    """What is known of a column from outside its cells. A `set_` value is the user's word for this file."""

    name: str = ""
    date_order: str | None = None
    decimal_mark: str | None = None
    set_date_order: str | None = None
    set_decimal_mark: str | None = None
    set_first_year: int | None = None


# Spreadsheets keep leading zeros by writing ="007". An accent stored apart from its letter would match no query.
TEXT = ColumnFormat(
    f"""nfc_normalize(CASE WHEN {CELL} LIKE '="%"' THEN {CELL}[3:-2] ELSE {CELL} END)""", takes_anything=True
)
VERBATIM = ColumnFormat(CELL, takes_anything=True)
NOTHING = ColumnFormat("CAST(NULL AS VARCHAR)", missing=frozenset())


def kept_as_text(example: str) -> ColumnFormat:
    return TEXT.noting(f"Kept as text because of values such as {example[:40]!r}.")


def all_match(pattern: str, values: list[str]) -> bool:
    return all(map(re.compile(pattern, re.ASCII).fullmatch, values))


def when(pattern: str, value: str) -> str:
    return f"CASE WHEN regexp_full_match({CELL}, {literal(pattern)}) THEN {value} END"
