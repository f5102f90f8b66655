"""Converts JSON Lines to Parquet with DuckDB, in bounded memory."""

import re
from collections.abc import Sequence
from pathlib import Path

import duckdb
from sqlglot import exp

from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.session import as_query_error, connect, quote
from tacit.connectors.engine import ResultColumn
from tacit.sql.quoting import literal

_ROW_GROUP_ROWS = 20_000
_SCALAR = re.compile(r"boolean|(tiny|small|big)int|integer|real|double|date|uuid|decimal\(\d+, ?\d+\)")
_TIME = re.compile(r"(?P<kind>time|timestamp)(\((?P<digits>\d+)\))?(?P<zoned> with time zone)?")


def write_parquet(lines: Path, columns: Sequence[ResultColumn], target: Path) -> None:
    """Each line is a row, as an object keyed by its columns' positions. A type that Parquet lacks is kept as text."""
    fields = ", ".join(f"'{at}': 'VARCHAR'" for at in range(len(columns)))
    values = ", ".join(f"{_value(quote(str(at)), each.type)} AS {quote(each.name)}" for at, each in enumerate(columns))
    source = f"read_json({literal(str(lines))}, format = 'newline_delimited', columns = {{{fields}}})"
    options = f"FORMAT parquet, ROW_GROUP_SIZE {_ROW_GROUP_ROWS}"
    try:
        with connect(EmbeddedSection(threads=1), target.parent / "spill") as db:
            db.execute(f"COPY (SELECT {values} FROM {source}) TO {literal(str(target))} ({options})")
    except duckdb.Error as error:
        raise as_query_error(error) from error


def _value(text: str, trino_type: str) -> str:
    if trino_type == "varbinary":
        return f"from_base64({text})"
    if trino_type.startswith(("array", "map", "row")):
        return (
            f"CAST(CAST({text} AS JSON) AS {_nested_type(exp.DataType.build(trino_type, dialect='trino', udt=True))})"
        )
    if trino_type.endswith("zone"):
        # Trino puts a space before an offset, and DuckDB takes none.
        text = f"regexp_replace({text}, ' ([-+])', '\\1')" if trino_type.startswith("timestamp") else text
    return f"CAST({text} AS {_scalar_type(trino_type)})"


def _scalar_type(trino_type: str) -> str:
    time = _TIME.fullmatch(trino_type)
    if time is None:
        return trino_type if _SCALAR.fullmatch(trino_type) else "VARCHAR"
    if time["kind"] == "time":
        return "VARCHAR" if time["zoned"] else "TIME"
    return "TIMESTAMPTZ" if time["zoned"] else "TIMESTAMP_NS" if int(time["digits"] or 3) > 6 else "TIMESTAMP"


def _nested_type(type_: exp.DataType) -> str:
    members = type_.expressions
    if type_.is_type(exp.DataType.Type.ARRAY):
        return f"{_nested_type(members[0])}[]"
    if type_.is_type(exp.DataType.Type.MAP):
        return f"MAP({', '.join(map(_nested_type, members))})"
    if type_.is_type(exp.DataType.Type.STRUCT) and all(isinstance(each, exp.ColumnDef) for each in members):
        return f"STRUCT({', '.join(f'{quote(each.name)} {_nested_type(each.kind)}' for each in members)})"
    return _scalar_type(type_.sql("trino").lower())
