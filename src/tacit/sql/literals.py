"""A value that was written down as text, read as a value of a column's type."""

import operator
import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any

from sqlglot import exp

from tacit.sql.quoting import literal

Value = Decimal | datetime | str

ORDERINGS: dict[type, Callable[[Any, Any], bool]] = {
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
}
COMPARISONS = ORDERINGS | {exp.EQ: operator.eq, exp.NEQ: operator.ne, exp.NullSafeNEQ: operator.ne}
PLACEHOLDER_DATE = re.compile(
    r"(0\d{3}|1[0-8]\d\d|190[01]|19(69|70)|20[4-9]\d|2[1-9]\d\d|[3-9]\d{3})-(01-01|12-3[01]).*"
)
"""The first or last day of a year that is customary for "long ago" or "never"."""

_NUMERIC = re.compile(r"(tiny|small|big)?int(eger)?\b|decimal|numeric|double|real|float|number|long", re.IGNORECASE)
_TEMPORAL = re.compile(r"date|timestamp", re.IGNORECASE)


def is_temporal(column_type: str) -> bool:
    return bool(_TEMPORAL.match(column_type))


def constant_text(node: exp.Expr) -> str | None:
    """The text of a literal, such as `-1`, `'open'` or `DATE '2024-01-01'`."""
    while isinstance(node, exp.Paren | exp.Cast | exp.Date) and node.this:
        node = node.this
    if isinstance(node, exp.Neg):
        return f"-{node.this.name}" if isinstance(node.this, exp.Literal) else None
    if isinstance(node, exp.Boolean):
        return "true" if node.this else "false"
    return node.name if isinstance(node, exp.Literal) else None


def typed_value(text: str, column_type: str) -> Value | None:
    """Equal for every spelling of one value, such as `0` and `0.00`. None if the type has no such value."""
    try:
        if _NUMERIC.match(column_type):
            return number if (number := Decimal(text)).is_finite() and abs(number.adjusted()) < 40 else None
        if is_temporal(column_type):
            moment = datetime.fromisoformat(text.removesuffix(" UTC"))
            return moment.replace(tzinfo=moment.tzinfo or UTC)
    except (InvalidOperation, ValueError):
        return None
    if column_type.lower() == "boolean":
        return text.lower() if text.lower() in ("true", "false") else None
    return text


def typed_literal(text: str, column_type: str) -> str:
    """SQL for the value, to be compared with a column of that type."""
    value = typed_value(text, column_type)
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime):
        clock = value.time().isoformat()
        return f"DATE '{value.date()}'" if column_type.lower() == "date" else f"TIMESTAMP '{value.date()} {clock}'"
    return value if value and column_type.lower() == "boolean" else literal(text)
