"""Lists the tables in a file that may hold several: a workbook, a zip file or a database."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from tacit.connectors.embedded.source import FileKind, Stamp, UnreadableFile

WRITE_AHEAD_LOGS: dict[FileKind, tuple[str, ...]] = {"sqlite": ("-wal",), "duckdb": (".wal",)}

_WHY_NONE: dict[FileKind, str] = {"workbook": "its sheets are empty", "csv": "it holds no CSV file"}


@dataclass(frozen=True)
class FileMembers:
    """`titles` gives, for each member, the title that its table is named from."""

    titles: dict[tuple[str, ...], str]
    why_none: str = ""
    problem: str | None = None


def database_kind(file: Path) -> FileKind | None:
    """By its first bytes, since `.db` is used for anything. A file with a more telling name is taken at its word."""
    try:
        with file.open("rb") as opened:
            head = opened.read(16)
    except OSError:
        head = b""
    if head == b"SQLite format 3\0":
        return "sqlite"
    if head[8:12] == b"DUCK" or file.suffix.lower() == ".duckdb":
        return "duckdb"
    return "sqlite" if file.suffix.lower().startswith(".sqlite") else None


@lru_cache(maxsize=16_384)
def members_of(file: Path, kind: FileKind, stamps: tuple[Stamp, ...]) -> FileMembers:
    """A file is opened again only when `stamps` have changed."""
    from tacit.connectors.embedded.formats.loading import member_titles

    try:
        return FileMembers(member_titles(file, kind), _WHY_NONE.get(kind, "it has no tables"))
    except UnreadableFile as error:
        return FileMembers({}, problem=str(error))
