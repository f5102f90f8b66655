"""Reads a workbook, as a program of its own that imports nothing of Tacit's.

Its argument is a JSON list: a limit on memory, the workbook's path, and perhaps a sheet with a file to write it to.
It prints one JSON object.
"""

import json
import sys
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum


def sheet_names(workbook: CalamineWorkbook) -> list[str]:
    names = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    return names if len(names) == 1 else [name for name in names if workbook.get_sheet_by_name(name).start]


def write_sheet(workbook: CalamineWorkbook, name: str, path: str) -> dict[str, Any]:
    """Writes a line `[number, [cell, ...]]` for each row, with every cell as text."""
    sheet = workbook.get_sheet_by_name(name)
    left = sheet.start[1] if sheet.start else 0
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        if bottom > top and left <= column < left + sheet.width:
            merged.setdefault(top, []).append((column - left, bottom))
    repeated: dict[int, tuple[str, int]] = {}
    last_number_lines = [0] * sheet.width
    has_repeats = False
    with Path(path).open("w", encoding="utf-8") as file:
        for index, row in enumerate(sheet.iter_rows() if sheet.start else ()):
            # A repeated number would be counted several times.
            repeated |= {at: (label, end) for at, end in merged.get(index, ()) if isinstance(label := row[at], str)}
            if row.count("") == len(row):
                continue
            for at, value in enumerate(row):
                if type(value) in (int, float):
                    last_number_lines[at] = index + 1
                elif value == "" and at in repeated and index <= repeated[at][1]:
                    row[at], has_repeats = repeated[at][0], True
            file.write(json.dumps([index + 1, list(map(as_text, row))]) + "\n")
    is_hidden = any(s.name == name and s.visible != SheetVisibleEnum.Visible for s in workbook.sheets_metadata)
    return {"width": sheet.width, "hidden": is_hidden, "merged": has_repeats, "last_number_lines": last_number_lines}


def as_text(value: object) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e18 else repr(value)
    if isinstance(value, datetime):
        return value.isoformat(" ")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' if value < timedelta(0) else ''}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def main() -> None:
    memory_bytes, path, *sheet = json.loads(sys.argv[1])
    # Windows has no such limits, and macOS refuses this one.
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    reply: dict[str, Any]
    try:
        # Given a file, not a path, the reader goes by the content. Exports often have the wrong extension.
        with Path(path).open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        reply = {"result": write_sheet(workbook, *sheet) if sheet else sheet_names(workbook)}
    except CalamineError as error:
        reply = {"error": str(error)[:200].rstrip(".")}
    except OSError as error:
        reply = {"error": error.strerror or str(error), "errno": error.errno}
    print(json.dumps(reply))


if __name__ == "__main__":
    main()
