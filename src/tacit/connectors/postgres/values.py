"""Postgres's values and types, in the forms that `QueryResult` promises."""

import base64
import math

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.pq.abc import PGresult

from tacit.connectors.engine import ResultColumn

_TYPES = psycopg.postgres.types
_LOADED_BY_PSYCOPG = ("int2", "int4", "int8", "oid", "bool")
_TYPE_NAMES = {
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "oid": "bigint",
    "bool": "boolean",
    "float4": "real",
    "float8": "double",
    "bytea": "varbinary",
    "jsonb": "json",
    "numeric": "decimal",
    **dict.fromkeys(("text", "bpchar", "name", '"char"'), "varchar"),
    "timestamp": "timestamp(6)",
    "timestamptz": "timestamp(6) with time zone",
    "time": "time(6)",
    "timetz": "time(6) with time zone",
}
_MAX_DECIMAL_DIGITS = 38


class _FloatLoader(Loader):
    def load(self, data: Buffer) -> float | str:
        value = float(bytes(data))
        return value if math.isfinite(value) else bytes(data).decode()


class _BinaryLoader(Loader):
    def load(self, data: Buffer) -> str:
        return base64.b64encode(bytes.fromhex(bytes(data[2:]).decode())).decode()


def exact_adapters() -> AdaptersMap:
    """Most values stay as the server prints them: Python's types would round some, and can't hold `infinity`."""
    adapters = AdaptersMap(psycopg.adapters)
    text = adapters.get_loader(_TYPES["text"].oid, psycopg.pq.Format.TEXT)
    assert text
    special = {"float4": _FloatLoader, "float8": _FloatLoader, "bytea": _BinaryLoader}
    for info in _TYPES:
        if info.name not in _LOADED_BY_PSYCOPG:
            adapters.register_loader(info.oid, special.get(info.name, text))
    return adapters


def result_columns(result: PGresult) -> list[ResultColumn]:
    return [
        ResultColumn((result.fname(place) or b"").decode(), _type_name(result.ftype(place), result.fmod(place)))
        for place in range(result.nfields)
    ]


def _type_name(oid: int, modifier: int) -> str:
    """An enum, or any other type that is not built in, comes as text."""
    if (info := _TYPES.get(oid)) is None:
        return "varchar"
    name = _TYPE_NAMES.get(info.name, info.name)
    if name == "decimal" and modifier >= 0:
        precision, scale = info.get_precision(modifier) or 0, info.get_scale(modifier) or 0
        if 0 <= scale <= precision <= _MAX_DECIMAL_DIGITS:
            name = f"decimal({precision},{scale})"
    return f"array({name})" if oid == info.array_oid else name
