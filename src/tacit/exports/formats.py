"""Writes batches of rows as CSV, Parquet or Excel, holding one batch at a time."""

import csv
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from tacit.connectors.engine import ResultColumn
from tacit.errors import Unprocessable
from tacit.text.output import cell_text, without_formula

Batches = Iterable[list[list[Any]]]
"""Of rows whose values are as `query.values.row_objects` gives them."""

Writer = Callable[[Sequence[ResultColumn], Batches, Path], None]
"""May keep working files beside its target."""

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CELL_CHARS = 1_048_575, 16_384, 32_767
_EXCEL_DIGITS = 15
_TEXT_WAS_CUT = -2
_NUMBERS = ("tinyint", "smallint", "integer", "bigint", "real", "double", "decimal")


def write_csv(columns: Sequence[ResultColumn], batches: Batches, target: Path) -> None:
    # A negative number starts as a formula does, and is none.
    others = [at for at, column in enumerate(columns) if not column.type.startswith(_NUMBERS)]
    with target.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(without_formula(column.name) for column in columns)
        for rows in batches:
            for row in rows:
                for at in others:
                    if row[at] is not None:
                        row[at] = without_formula(cell_text(row[at]))
            writer.writerows(rows)


def write_parquet(columns: Sequence[ResultColumn], batches: Batches, target: Path) -> None:
    from tacit.connectors import parquet_writer

    lines = target.with_name("rows.jsonl")
    with lines.open("w", encoding="utf-8") as file:
        for rows in batches:
            file.writelines(json.dumps(dict(enumerate(row)), separators=(",", ":")) + "\n" for row in rows)
    parquet_writer.write_parquet(lines, columns, target)


def write_excel(columns: Sequence[ResultColumn], batches: Batches, target: Path) -> None:
    from xlsxwriter import Workbook

    if len(columns) > EXCEL_COLUMNS:
        raise _too_much_for_excel(f"{EXCEL_COLUMNS:,} columns")
    options = {"constant_memory": True, "tmpdir": str(target.parent), "use_zip64": True}
    with Workbook(target, options) as book:
        sheet, bold, count = book.add_worksheet("Result"), book.add_format({"bold": True}), 0
        shown = {"date": "yyyy-mm-dd", "timestamp": "yyyy-mm-dd hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": form}) for kind, form in shown.items()}
        kinds = ["zoned" if column.type.endswith("zone") else column.type.partition("(")[0] for column in columns]
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 20)
        for at, column in enumerate(columns):
            _write_text(sheet, 0, at, column.name, bold)
        for rows in batches:
            if count + len(rows) > EXCEL_ROWS:
                raise _too_much_for_excel(f"{EXCEL_ROWS:,} rows")
            for row in rows:
                count += 1
                for at, value in enumerate(row):
                    if value is not None:
                        _write_cell(sheet, count, at, value, kinds[at], styles)


WRITERS: Mapping[str, Writer] = {"csv": write_csv, "parquet": write_parquet, "xlsx": write_excel}


def _write_cell(sheet: Any, row: int, column: int, value: Any, kind: str, styles: Mapping[str, Any]) -> None:
    """What Excel would round, or has no form for, is written as text."""
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif kind in _NUMBERS and _fits_excel(value):
        sheet.write_number(row, column, float(value))
    elif kind in styles and (moment := _moment(value)):
        sheet.write_datetime(row, column, moment, styles[kind])
    else:
        _write_text(sheet, row, column, cell_text(value))


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    # Excel counts an emoji as two characters, so only the writer can tell that it had to cut the text.
    if sheet.write_string(row, column, text, *style) == _TEXT_WAS_CUT:
        raise _too_much_for_excel(f"{EXCEL_CELL_CHARS:,} characters in a cell")


def _fits_excel(number: int | float | str) -> bool:
    if isinstance(number, float):
        return math.isfinite(number)
    if isinstance(number, int) and abs(number) < 10**_EXCEL_DIGITS:
        return True
    exact = Decimal(number)
    return exact.is_finite() and len("".join(map(str, exact.as_tuple().digits)).rstrip("0")) <= _EXCEL_DIGITS


def _moment(text: str) -> datetime | None:
    with suppress(ValueError):
        # Excel's calendar is wrong before March 1900.
        return moment if (moment := datetime.fromisoformat(text)).year > 1900 else None
    return None


def _too_much_for_excel(limit: str) -> Unprocessable:
    return Unprocessable(f"An Excel sheet holds at most {limit}.", hint="Export as csv or parquet, or select less.")
