"""DuckDB's types and values as Trino names and encodes them."""

import base64
import json
import math
import re
import struct
from collections.abc import Callable
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from duckdb.sqltypes import DuckDBPyType

from tacit.connectors.embedded.session import quote
from tacit.references import quote_identifier

_NAMES = {
    "null": "unknown",
    "float": "real",
    "blob": "varbinary",
    # A sum of integers is a HUGEINT in DuckDB.
    "hugeint": "bigint",
    "uhugeint": "bigint",
    "ubigint": "bigint",
    "uinteger": "bigint",
    "usmallint": "integer",
    "utinyint": "smallint",
    "interval": "interval day to second",
    "time": "time(3)",
    "time_ns": "time(9)",
    "time with time zone": "time(3) with time zone",
    "timestamp": "timestamp(3)",
    "timestamp_s": "timestamp(3)",
    "timestamp_ms": "timestamp(3)",
    "timestamp_ns": "timestamp(9)",
    "timestamp with time zone": "timestamp(3) with time zone",
}
_SAME = frozenset({"boolean", "tinyint", "smallint", "integer", "bigint", "double", "varchar", "date", "uuid"})
_NATIVE = frozenset({"boolean", "tinyint", "smallint", "integer", "bigint", "double", "real", "varbinary", "unknown"})
_CLOCK = re.compile(r"(.*\d\d:\d\d:\d\d)(?:\.(\d+))?([-+]\d\d(?::\d\d)?)?")
_INTERVAL = re.compile(
    r"(?:(-?\d+) years? ?)?(?:(-?\d+) months? ?)?(?:(-?\d+) days? ?)?(?:(-?)(\d+):(\d\d):(\d\d(?:\.\d+)?))?"
)

Encoder = Callable[[Any], Any]


def members(type_: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    if type_.id not in ("list", "array", "map", "struct", "tuple"):
        return []
    return [(name, child) for name, child in type_.children if isinstance(child, DuckDBPyType)]


def trino_type(type_: DuckDBPyType) -> str:
    if fields := members(type_):
        if type_.id == "struct":
            return (
                f"row({', '.join(f'{quote_identifier(name)} {trino_type(child)}'.lstrip() for name, child in fields)})"
            )
        kind = {"map": "map", "tuple": "row"}.get(type_.id, "array")
        return f"{kind}({', '.join(trino_type(child) for _, child in fields)})"
    text = str(type_).lower()
    if type_.id == "decimal" or text == "json":
        return text
    if text == "timestamptz_ns":
        return "timestamp(9) with time zone"
    return type_.id if type_.id in _SAME else _NAMES.get(type_.id, "varchar")


def transport_type(type_: DuckDBPyType) -> str:
    """The type to fetch a value as. Python's own would lose nanoseconds, months and distant years; text does not."""
    if fields := members(type_):
        inner = [transport_type(child) for _, child in fields]
        if type_.id == "struct":
            return (
                f"STRUCT({', '.join(f'{quote(name)} {text}' for (name, _), text in zip(fields, inner, strict=True))})"
            )
        return f"{type_.id}({', '.join(inner)})" if type_.id in ("map", "tuple") else f"{inner[0]}[]"
    if type_.id == "null":
        return "INTEGER"
    return str(type_) if trino_type(type_) in _NATIVE or type_.id == "decimal" else "VARCHAR"


def encode_column(type_: DuckDBPyType, values: list[Any], zone: str | None) -> tuple[str, list[Any]]:
    """The column's Trino type and wire values. DuckDB has one type where Trino has several; the values tell which."""
    name = trino_type(type_)
    digits = 3
    if re.search(r"time(stamp)?\(3\)", name) and re.search(r":\d\d\.\d{4}", str(values)):
        name, digits = re.sub(r"(time(?:stamp)?)\(3\)", r"\1(6)", name), 6
    if type_.id == "interval" and any(value and re.search("year|month", value) for value in values):
        name = "interval year to month"
    encode = _encoder(type_, digits, zone)
    return name, values if encode is None else [None if value is None else encode(value) for value in values]


def _encoder(type_: DuckDBPyType, digits: int, zone: str | None) -> Encoder | None:
    if fields := members(type_):
        encoders = [_or_null(_encoder(child, digits, zone)) for _, child in fields]
        return _nested_encoder(type_.id, encoders, keys_are_nested=bool(members(fields[0][1])))
    name = trino_type(type_)
    if name.startswith("time"):
        return lambda text: _clock(text, 9 if "(9)" in name else digits, zone or "UTC")
    simple: dict[str, Encoder] = {
        "decimal": lambda number: f"{number:f}",
        "double": _double,
        "float": _real,
        "blob": lambda data: base64.b64encode(data).decode(),
        "interval": _interval,
    }
    return simple.get(type_.id)


def _or_null(encode: Encoder | None) -> Encoder:
    return lambda value: value if value is None or encode is None else encode(value)


def _nested_encoder(kind: str, encoders: list[Encoder], keys_are_nested: bool) -> Encoder:
    def row(value: Any) -> list[Any]:
        fields = value.values() if isinstance(value, dict) else value
        return [encode(field) for encode, field in zip(encoders, fields, strict=True)]

    def mapping(value: dict[Any, Any]) -> dict[str, Any]:
        # Where keys are lists or rows, DuckDB hands over two parallel lists.
        pairs = zip(value["key"], value["value"], strict=True) if keys_are_nested else value.items()
        encoded = ((encoders[0](key), encoders[1](item)) for key, item in pairs)
        return {key if isinstance(key, str) else json.dumps(key): item for key, item in encoded}

    if kind in ("list", "array"):
        return lambda value: [encoders[0](item) for item in value]
    return mapping if kind == "map" else row


def _double(number: float) -> float | str:
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def _real(number: float) -> float | str:
    """The shortest decimal that is this 32-bit number: 1.1, not 1.100000023841858."""
    for digits in range(1, 9):
        short = float(f"{number:.{digits}g}")
        if abs(short) < 3.4e38 and struct.unpack("f", struct.pack("f", short))[0] == number:
            return short
    return _double(number)


def _clock(text: str, digits: int, zone: str) -> str:
    match = _CLOCK.fullmatch(text)
    if match is None:
        return text
    moment, fraction, offset = match[1], (match[2] or "").ljust(digits, "0"), match[3]
    if offset is None:
        return f"{moment}.{fraction}"
    if " " not in moment:
        return f"{moment}.{fraction}{offset if ':' in offset else offset + ':00'}"
    if zone != "UTC":
        try:
            moment = datetime.fromisoformat(moment + offset).astimezone(_zone(zone)).isoformat(" ")[:19]
        except (ValueError, OverflowError, KeyError):
            zone = "UTC"
    return f"{moment}.{fraction} {zone}"


def _zone(name: str) -> tzinfo:
    if match := re.fullmatch(r"([-+])(\d\d):(\d\d)", name):
        return timezone(int(match[1] + "1") * timedelta(hours=int(match[2]), minutes=int(match[3])))
    return ZoneInfo(name)


def _interval(text: str) -> str:
    match = _INTERVAL.fullmatch(text)
    if match is None:
        return text
    years, months, days, sign, hours, minutes, seconds = (part or "0" for part in match.groups())
    if total := int(years) * 12 + int(months):
        return f"{'-' if total < 0 else ''}{abs(total) // 12}-{abs(total) % 12}"
    clock = round((int(hours) * 3600 + int(minutes) * 60 + float(seconds)) * 1000)
    total = int(days) * 86_400_000 + (-clock if sign == "-" else clock)
    whole_days, rest = divmod(abs(total), 86_400_000)
    time = f"{rest // 3_600_000:02}:{rest // 60_000 % 60:02}:{rest // 1000 % 60:02}.{rest % 1000:03}"
    return f"{'-' if total < 0 else ''}{whole_days} {time}"
