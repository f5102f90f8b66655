"""Turns an engine's rows into JSON that every client reads back exactly."""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import repeat
from typing import Any, cast

from tacit.connectors.engine import QueryResult, ResultColumn

# JavaScript reads a JSON number as a double, which rounds integers beyond this.
MAX_SAFE_INTEGER = 2**53 - 1

Encoder = Callable[[Any], Any]

_NAMED_FIELD = re.compile(r'("(?:[^"]|"")*"|\w+) +(.+)', re.DOTALL)
_TWO_WORD_TYPE = re.compile(r"(time|timestamp) with|interval (day|year) |double precision$")


def row_objects(result: QueryResult) -> tuple[list[ResultColumn], list[dict[str, Any]]]:
    """The columns, renamed where two share a name, and each row as an object keyed by them."""
    columns = _distinct(result.columns)
    names = [column.name for column in columns]
    rows: list[dict[str, Any]] = list(map(dict, map(zip, repeat(names), result.rows)))
    for column in columns:
        if encode := _encoder(column.type):
            name = column.name
            for row in rows:
                if (value := row[name]) is not None:
                    row[name] = encode(value)
    return columns, rows


def json_document(text: str) -> Any:
    """`text` parsed as strict JSON with its numbers kept exact; raises `ValueError` if it is not JSON."""
    try:
        return json.loads(text, parse_int=_exact_integer, parse_float=_exact_fraction, parse_constant=str)
    except RecursionError as error:
        raise ValueError("nested too deeply") from error


def _exact_integer(digits: str) -> int | str:
    return digits if len(digits) > 20 else cast(int | str, _safe_integers(int(digits)))


def _exact_fraction(digits: str) -> float | str:
    value = float(digits)
    significant = digits.lower().partition("e")[0].replace(".", "").lstrip("-").strip("0")
    survives = len(significant) <= 15 or repr(value) == digits
    return value if survives and abs(value) != float("inf") else digits


def _safe_integers(value: Any) -> Any:
    """The type of a Postgres array does not say how many dimensions it has."""
    if type(value) is list:
        return [each and _safe_integers(each) for each in value]
    return value if -MAX_SAFE_INTEGER <= value <= MAX_SAFE_INTEGER else str(value)


def _distinct(columns: list[ResultColumn]) -> list[ResultColumn]:
    given = {column.name for column in columns}
    if len(given) == len(columns):
        return columns
    renamed: dict[str, ResultColumn] = {}
    for column in columns:
        name, number = column.name, 1
        while name in renamed or (number > 1 and name in given):
            number += 1
            name = f"{column.name}_{number}"
        renamed[name] = ResultColumn(name, column.type)
    return list(renamed.values())


@lru_cache(maxsize=512)
def _encoder(type_text: str) -> Encoder | None:
    """What a value of this type needs done to it, if anything."""
    base, _, rest = type_text.partition("(")
    if base == "bigint":
        return _safe_integers
    if base == "row":
        return _row_encoder(_arguments(rest[:-1]))
    if base in ("array", "map") and (inner := _encoder(_arguments(rest[:-1])[-1])):
        each = _nullable(inner)
        if base == "array":
            return lambda values: [each(value) for value in values]
        return lambda entries: {key: each(value) for key, value in entries.items()}
    return None


def _row_encoder(fields: list[str]) -> Encoder:
    names, encoders = [], []
    for field in fields:
        named = None if _TWO_WORD_TYPE.match(field) else _NAMED_FIELD.fullmatch(field)
        if named:
            names.append(named[1][1:-1].replace('""', '"') if named[1].startswith('"') else named[1])
        encoders.append(_nullable(_encoder(named[2] if named else field)))

    def encode(values: list[Any]) -> Any:
        encoded = [each(value) for each, value in zip(encoders, values, strict=True)]
        return dict(zip(names, encoded, strict=True)) if len(set(names)) == len(fields) else encoded

    return encode


def _nullable(encode: Encoder | None) -> Encoder:
    return lambda value: value if value is None or encode is None else encode(value)


def _arguments(text: str) -> list[str]:
    """`a, map(b, c)` as `a` and `map(b, c)`."""
    parts, depth, quoted, start = [], 0, False, 0
    for position, character in enumerate(text):
        quoted ^= character == '"'
        if not quoted:
            depth += (character == "(") - (character == ")")
            if character == "," and depth == 0:
                parts.append(text[start:position].strip())
                start = position + 1
    return [*parts, text[start:].strip()]
