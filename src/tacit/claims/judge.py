"""Comparing what a check's call returned with what the claim expects."""

import json
from decimal import Decimal, InvalidOperation
from typing import Any

from tacit.claims.check import Expectation
from tacit.claims.model import CheckOutcome, Verdict

_FLOAT_NOISE = Decimal("1e-12")
_MAX_OBSERVED_CHARACTERS = 500
_ABSENT = object()


def judge_rows(expect: Expectation, rows: list[dict[str, Any]], *, complete: bool) -> CheckOutcome:
    """A pointer into rows reads like `/0/total`; with one row, `/total` will do."""
    if expect.row_count is not None:
        return _judge_count(expect, len(rows), complete=complete)
    if not rows:
        return CheckOutcome(Verdict.REFUTED)
    if expect.pointer:
        found = _follow(rows, expect.pointer)
        if found is _ABSENT and len(rows) == 1:
            found = _follow(rows[0], expect.pointer)
        if found is _ABSENT and not complete:
            return _unverified(f"the pointer reaches past the {len(rows)} rows that a check reads")
        return _judge_value(expect, found)
    claimed = expect.value if isinstance(expect.value, list) else [expect.value]
    named = [key for row in claimed if isinstance(row, dict) for key in row]
    holds_objects = any(isinstance(cell, dict) for cell in rows[0].values())
    if named and not holds_objects and (absent := [key for key in named if key not in rows[0]]):
        return _unverified(f"the statement gives no column {absent[0]!r}, only {', '.join(rows[0])}")
    if isinstance(expect.value, dict) and len(rows) == 1:
        return _judge_value(expect, rows[0])
    cells = [next(iter(row.values())) if len(row) == 1 else list(row.values()) for row in rows]
    if not isinstance(expect.value, list):
        if len(rows[0]) > 1:
            return _unverified("the statement gives several columns: select one, or add a pointer")
        return _judge_value(expect, cells[0] if len(cells) == 1 else cells)
    if not complete:
        return _unverified(f"the statement gives more than the {len(rows)} rows that a check reads")
    # A list may be written as the rows themselves, as objects or as lists.
    as_cells = cells[0] if len(cells) == 1 and isinstance(cells[0], list) else cells
    readings = (as_cells, rows, [list(row.values()) for row in rows])
    matching = (each for each in readings if _matches(expect.value, each, expect.tolerance))
    return _judge_value(expect, next(matching, rows if named else as_cells))


def judge_reply(expect: Expectation, body: Any, *, complete: bool) -> CheckOutcome:
    """`complete` is false if the reply is one page of several."""
    found = _follow(body, expect.pointer or "")
    if expect.row_count is not None:
        items = _only(found, list)
        if items is _ABSENT:
            return _unverified("the reply holds no single list to count: add a pointer to one")
        return _judge_count(expect, len(items), complete=complete)
    if not expect.pointer and not isinstance(expect.value, dict | list):
        found = _only(found, str | int | float)
        if found is _ABSENT:
            return _unverified("the reply holds no single value: add a pointer to one")
    return _judge_value(expect, found)


def _only(found: Any, kind: Any) -> Any:
    """`found` if it is of that kind, or else its one member that is."""
    if isinstance(found, kind):
        return found
    members = found.values() if isinstance(found, dict) else ()
    fitting = [member for member in members if isinstance(member, kind)]
    return fitting[0] if len(fitting) == 1 else _ABSENT


def _follow(document: Any, pointer: str) -> Any:
    for token in pointer.split("/")[1:]:
        key = token.replace("~1", "/").replace("~0", "~")
        if isinstance(document, dict) and key in document:
            document = document[key]
        elif isinstance(document, list) and key.isdecimal() and int(key) < len(document):
            document = document[int(key)]
        else:
            return _ABSENT
    return document


def _judge_count(expect: Expectation, count: int, *, complete: bool) -> CheckOutcome:
    holds = _matches(expect.row_count, count, expect.tolerance)
    if complete:
        return CheckOutcome(Verdict.HOLDS if holds else Verdict.REFUTED, count)
    # At least one more item exists, which settles a claim of this many or fewer.
    least = count + 1
    if least > expect.claimed and not _matches(expect.row_count, least, expect.tolerance):
        return CheckOutcome(Verdict.REFUTED, f"more than {count}")
    return _unverified(f"only the first {count} items were returned: check a total instead")


def _judge_value(expect: Expectation, found: Any) -> CheckOutcome:
    if found is _ABSENT:
        return CheckOutcome(Verdict.REFUTED)
    holds = _matches(expect.value, found, expect.tolerance)
    text = json.dumps(found, ensure_ascii=False, default=str)
    short = len(text) <= _MAX_OBSERVED_CHARACTERS
    observed = json.loads(text) if short else text[:_MAX_OBSERVED_CHARACTERS] + "…"
    return CheckOutcome(Verdict.HOLDS if holds else Verdict.REFUTED, observed)


def _matches(claimed: Any, observed: Any, tolerance: float | str | None) -> bool:
    if isinstance(claimed, list) and isinstance(observed, list):
        return len(claimed) == len(observed) and all(
            _matches(a, b, tolerance) for a, b in zip(claimed, observed, strict=True)
        )
    if isinstance(claimed, dict) and isinstance(observed, dict):
        return all(_matches(value, observed.get(key), tolerance) for key, value in claimed.items())
    if isinstance(claimed, bool) or isinstance(observed, bool):
        return str(claimed).lower() == str(observed).lower()
    left, right = _number(claimed), _number(observed)
    if left is None or right is None:
        return bool(claimed == observed)
    if isinstance(tolerance, str):
        allowed = abs(left) * Decimal(tolerance.removesuffix("%")) / 100
    else:
        allowed = Decimal(str(tolerance or 0))
    if isinstance(claimed, float) or isinstance(observed, float):
        allowed += abs(left) * _FLOAT_NOISE
    return abs(left - right) <= allowed


def _number(value: Any) -> Decimal | None:
    """Decimals and large integers arrive as text, so text may be a number too."""
    if not isinstance(value, str | int | float | Decimal):
        return None
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 1000 else None


def _unverified(reason: str) -> CheckOutcome:
    return CheckOutcome(Verdict.UNVERIFIED, reason=reason)
