"""Makes a table of rows whose values have types of their own, as in JSON and SQLite, though columns have none."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from tacit.connectors.embedded.formats.cell_format import CELL, VERBATIM, ColumnFormat
from tacit.connectors.embedded.formats.columns import check_width, column_names, create_typed
from tacit.connectors.embedded.formats.dates import iso_time_format
from tacit.connectors.embedded.formats.grid import csv_cells
from tacit.connectors.embedded.formats.job import LoadJob
from tacit.connectors.embedded.formats.layout import SAMPLE_ROWS, column_kind
from tacit.connectors.embedded.formats.numbers import exact_number_format
from tacit.sql.quoting import literal

_TYPE_WORDS = {bool: "true or false", int: "numbers", float: "numbers", Decimal: "numbers", str: "text", bytes: "bytes"}
_MAX_FIELDS = 500


def _nested_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=float)


_AS_TEXT: dict[type, Callable[[Any], str]] = {dict: _nested_text, list: _nested_text, bytes: bytes.hex}
_AS_TEXT[bool] = json.dumps


@dataclass
class _Column:
    types: set[type] = field(default_factory=set)
    sample: list[str] = field(default_factory=list)


def load_rows(job: LoadJob, header: list[str], rows: Iterable[Sequence[Any]], empty_types: Sequence[str] = ()) -> None:
    """`header` may grow while `rows` are read. `empty_types` are the types of columns that have no value at all."""
    path = job.scratch / "rows.csv"
    columns: list[_Column] = []
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        for count, row in enumerate(rows):
            if len(row) > len(columns):
                check_width(len(row))
                columns += [_Column() for _ in row[len(columns) :]]
            # The first field keeps a row without values from being a blank line.
            file.write(",".join(["0", *map(_field, row, columns)]) + "\n")
            if count % 10_000 == 0:
                job.stop.check()
    columns += [_Column() for _ in header[len(columns) :]]
    names = column_names(header)
    options = "header = false, allow_quoted_nulls = false, null_padding = true, parallel = false, new_line = '\\n'"
    shifted = ", ".join(f"c{index + 1} AS c{index}" for index in range(len(names)))
    cells = f"(SELECT {shifted} FROM {csv_cells([path], len(names) + 1, options)})"
    fixed = {index: _fixed_format(job, cells, index, column) for index, column in enumerate(columns)}
    for index, type_ in enumerate(empty_types):
        fixed[index] = (
            fixed[index] if columns[index].types else ColumnFormat(f"CAST({CELL} AS {type_})", takes_anything=True)
        )
    as_text = {index for index, name in enumerate(names) if job.options.keeps_as_text(name)}

    def choose(values: list[list[str]]) -> list[ColumnFormat]:
        return [
            VERBATIM if index in as_text else fixed[index] or _sampled_format(columns[index], seen)
            for index, seen in enumerate(values)
        ]

    formats = create_typed(job, cells, names, [column.sample for column in columns], choose)
    job.facts.column_notes |= {name: chosen.note for name, chosen in zip(names, formats, strict=True) if chosen.note}


def _field(value: Any, column: _Column) -> str:
    if value is None:
        return ""
    type_ = type(value)
    text = value if type_ is str else _AS_TEXT.get(type_, str)(value)
    # Among numbers or dates, empty text means no value.
    if text or type_ is bytes:
        column.types.add(type_)
        if len(column.sample) < SAMPLE_ROWS:
            column.sample.append(text)
    return '"' + text.replace('"', '""') + '"'


def _fixed_format(job: LoadJob, cells: str, index: int, column: _Column) -> ColumnFormat | None:
    """None where the values must decide: among numbers, and in text, which may be dates."""
    words = {_TYPE_WORDS.get(type_, f"JSON {'objects' if type_ is dict else 'arrays'}") for type_ in column.types}
    if len(words) > 1:
        return ColumnFormat(CELL, f"Kept as text because it mixes {' and '.join(sorted(words))}.", takes_anything=True)
    if column.types == {bytes}:
        return ColumnFormat(f"unhex({CELL})", takes_anything=True)
    if column.types == {bool}:
        return ColumnFormat(f"CAST(nullif({CELL}, '') AS BOOLEAN)", takes_anything=True)
    if not column.types & {dict, list}:
        return None if column.types else VERBATIM
    nested = f"CAST(nullif(c{index}, '') AS JSON)"
    measures = f"json_group_structure({nested}), bool_or(regexp_matches(c{index}, '[ []-?\\d{{19}}'))"
    ((structure, has_long_number),) = job.db.execute(f"SELECT {measures} FROM {cells}").fetchall()
    typed = _with_trino_types(json.loads(structure), "DECIMAL(38,0)" if has_long_number else "BIGINT")
    if typed == "JSON" or structure.count(":") > _MAX_FIELDS:
        return ColumnFormat(f"CAST(nullif({CELL}, '') AS JSON)", takes_anything=True)
    return ColumnFormat(f"from_json(nullif({CELL}, ''), {literal(json.dumps(typed))})", takes_anything=True)


def _with_trino_types(structure: Any, whole: str) -> Any:
    """DuckDB's description of nested values, in which what can't be a row or an array stays JSON."""
    if isinstance(structure, list):
        return [_with_trino_types(structure[0], whole)]
    if not isinstance(structure, dict):
        return {"UBIGINT": whole, "HUGEINT": whole, "NULL": "VARCHAR"}.get(structure, structure)
    is_a_row = structure and "" not in structure and len({key.lower() for key in structure}) == len(structure)
    return {key: _with_trino_types(value, whole) for key, value in structure.items()} if is_a_row else "JSON"


def _sampled_format(column: _Column, values: list[str]) -> ColumnFormat:
    typed = iso_time_format(values) if column.types == {str} else exact_number_format(values)
    if typed:
        return replace(typed, missing=frozenset({""}))
    kind = column_kind(values)
    return VERBATIM.noting(f"The file has these {kind}s as text." if kind in ("number", "date") else None)
