"""The files that make one table of a data folder."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import Literal

from tacit.references import TableName
from tacit.textfile import path_text

FileKind = Literal["csv", "parquet", "json", "workbook", "sqlite", "duckdb", "delta"]

Stamp = tuple[int, int, int] | None


class UnreadableFile(Exception):
    """A table's file can't be read. The message gives the cause and the remedy."""


class TemporaryFailure(UnreadableFile):
    """The file is not at fault, so the next query tries again."""


class ChangedWhileRead(TemporaryFailure):
    def __init__(self) -> None:
        super().__init__("it was being written while it was read. Try again.")


@dataclass(frozen=True)
class TableSource:
    """`path` is the table's file, its folder, or the first of its parts."""

    name: TableName
    root: Path
    path: Path
    kind: FileKind
    # Every file that holds some of its data, a database's write-ahead log included, even while there is none.
    files: tuple[Path, ...]
    # Within a file that holds several tables: the sheet, the zipped file, or the database's schema and table.
    member: tuple[str, ...] = ()
    # Why it can't be read, where listing the folder already showed that.
    problem: str | None = None
    # The names of all the tables of the same file, by member.
    siblings: Mapping[tuple[str, ...], TableName] = field(default_factory=dict, compare=False, repr=False)

    @property
    def file_name(self) -> str:
        return relative_name(self.path, self.root)

    @property
    def label(self) -> str:
        return f"{self.file_name} ({'.'.join(self.member)})" if len(self.siblings) > 1 else self.file_name

    def sibling(self, member: tuple[str, ...]) -> TableName | None:
        """Databases compare names without regard to case."""
        wanted = [part.lower() for part in member]
        return next((name for key, name in self.siblings.items() if [part.lower() for part in key] == wanted), None)

    def version(self) -> str:
        """Changes whenever a file does."""
        state = [(str(file), stamp_of(file)) for file in self.files], self.member, self.problem
        return blake2b(ascii(state).encode(), digest_size=8).hexdigest()

    def check_inside(self) -> None:
        """A link may have been pointed elsewhere since the folder was listed."""
        if not all(stays_inside(file, self.root) for file in self.files):
            raise UnreadableFile("it links to a place outside the data folder. Copy the file into the folder.")


def stamp_of(path: Path) -> Stamp:
    """A file's or folder's size and times of change, or None if it is gone."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def stays_inside(path: Path, root: Path) -> bool:
    real = Path(os.path.realpath(path))
    return real.is_relative_to(root) and not any(part[0] == "." for part in real.parts[len(root.parts) :])


def relative_name(path: Path, root: Path) -> str:
    return path_text(path.relative_to(root).as_posix())
