"""Loads a table from a sheet of an Excel or ODS workbook, by the same layout rules as a CSV file."""

import json
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tacit.archives import open_zip
from tacit.connectors.embedded.formats.columns import check_width
from tacit.connectors.embedded.formats.grid import Grid, csv_cells, load_grid, write_rows
from tacit.connectors.embedded.formats.job import LoadJob
from tacit.connectors.embedded.formats.layout import PADDING, Record, find_layout
from tacit.connectors.embedded.session import POLL_SECONDS, QueryDeadline
from tacit.connectors.embedded.source import UnreadableFile

_READER = Path(__file__).with_name("workbook_reader.py")
# The reader holds a sheet as a full grid: two cells far apart can ask for more memory than there is.
_BASE_MEMORY_BYTES = 400_000_000
_MEMORY_PER_BYTE = 20
_FORMULA = re.compile(rb'<c\b(?![^>]*t="str")[^>]*><f\b(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v>([^<]*)</v>)?')


def sheet_titles(path: Path) -> dict[tuple[str, ...], str]:
    """The sheets that are not empty."""
    return {(name,): name for name in _run_reader(path, QueryDeadline())}


def load_sheet(job: LoadJob) -> None:
    rows_file, tidy = job.scratch / "sheet.jsonl", job.scratch / "tidy.csv"
    sheet = _run_reader(job.source.path, job.stop, *job.source.member, str(rows_file))
    check_width(sheet["width"])

    def records() -> Iterator[Record]:
        with rows_file.open(encoding="utf-8") as file:
            for line, cells in map(json.loads, file):
                if any(trimmed := [cell.strip(PADDING) for cell in cells]):
                    yield Record(line, trimmed)

    layout = find_layout(records, job.options.header_line)
    write_rows(tidy, layout.rows(), job.stop)
    if sheet["hidden"]:
        layout.notes.append("The sheet is hidden in the workbook.")
    if sheet["merged"]:
        layout.notes.append("A label in cells that are merged downwards is repeated in each of their rows.")
    if _lacks_results(job.source.path):
        layout.notes.append("The workbook's formulas were saved without results, so they read as empty or 0.")
    numbers = [index for index, line in enumerate(sheet["last_number_lines"]) if line > layout.header_line]
    load_grid(job, Grid(csv_cells([tidy], sheet["width"]), layout.header, layout.units, "", numbers), layout.notes)


def _run_reader(path: Path, stop: QueryDeadline, *arguments: str) -> Any:
    """The reader has a process of its own, since running out of memory would end ours."""
    memory = _BASE_MEMORY_BYTES + _MEMORY_PER_BYTE * _unpacked_bytes(path)
    request = json.dumps([memory, str(path), *arguments])
    command = [sys.executable, "-P", str(_READER), request]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as reader:
        try:
            output = None
            while output is None:
                stop.check()
                with suppress(subprocess.TimeoutExpired):
                    output, _ = reader.communicate(timeout=10 * POLL_SECONDS)
        finally:
            reader.kill()
    reply = json.loads(output or "{}")
    if not reply or reply.get("error", "").startswith("Cell limit"):
        raise UnreadableFile(
            "a sheet needs too much memory, or is damaged. Delete stray cells far from the data, or save it as CSV."
        )
    if "errno" in reply:
        raise OSError(reply["errno"], reply["error"])
    if "error" in reply:
        raise UnreadableFile(f"it can't be read as a workbook ({reply['error']}). Save it again, without a password.")
    return reply["result"]


def _unpacked_bytes(path: Path) -> int:
    size = path.stat().st_size
    if not zipfile.is_zipfile(path):
        return size
    with open_zip(path, size) as archive:
        # The reader would go on past a size that is declared too small. That shows here as a wrong checksum.
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"bad checksum of {damaged}")
        return sum(member.file_size for member in archive.infolist())


def _lacks_results(path: Path) -> bool:
    """Programs that write workbooks don't compute formulas. They leave the results out, or write 0 for all."""
    if not zipfile.is_zipfile(path):
        return False
    results: set[bytes] = set()
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)):
            with archive.open(name) as sheet:
                while chunk := sheet.read(1 << 20):
                    found = _FORMULA.findall(chunk, 0, chunk.rfind(b"</c>") + 4) if b"<f" in chunk else []
                    results |= {result if result in (b"", b"0") else b"other" for result in found}
    return b"" in results or results == {b"0"}
