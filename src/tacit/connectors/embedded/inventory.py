"""Accounts for every file of a data folder."""

from dataclasses import dataclass

from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.cache import Copy
from tacit.connectors.embedded.folder import FolderContents
from tacit.connectors.embedded.formats.job import matches
from tacit.connectors.embedded.source import TableSource, relative_name
from tacit.text.words import counted


@dataclass(frozen=True)
class FileReport:
    """What became of one file or folder. `notes` say what was left out or assumed."""

    file: str
    outcome: str
    notes: tuple[str, ...] = ()
    failed: bool = False


def file_reports(contents: FolderContents, copies: list[Copy], settings: EmbeddedSection) -> list[FileReport]:
    """`copies` are those of the contents' sources, in their order."""
    sources = contents.sources
    reports = [_table_report(source, copy) for source, copy in zip(sources, copies, strict=True)]
    reports += [
        FileReport(relative_name(path, contents.root), f"not a table: {reason}")
        for path, reason in sorted(contents.skipped.items())
    ]
    unused = [pattern for pattern in settings.files if not any(matches(pattern, source) for source in sources)]
    remedy = "matches no file or table. Give a path within the data folder, or schema.table."
    return reports + [FileReport(f"embedded.files.{pattern}", remedy, failed=True) for pattern in unused]


def _table_report(source: TableSource, copy: Copy) -> FileReport:
    if copy.info.problem:
        return FileReport(source.label, copy.info.problem.removeprefix(f"Cannot read {source.label}: "), failed=True)
    rows = counted(copy.row_count, "row")
    return FileReport(source.label, f"table {source.name.sql}, {rows}", copy.notes)
