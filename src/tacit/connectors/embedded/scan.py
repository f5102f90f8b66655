"""Walks a data folder, and decides which table each file belongs to and what it is called."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tacit.connectors.embedded.members import WRITE_AHEAD_LOGS, FileMembers, database_kind, members_of
from tacit.connectors.embedded.parts import folder_parts, numbered_parts, plain_kind
from tacit.connectors.embedded.source import FileKind, Stamp, TableSource, stamp_of, stays_inside
from tacit.references import TableName, plain_name, table_file_stem
from tacit.textfile import path_text

LOOSE_FILES_SCHEMA = "main"

_HIDDEN_PREFIXES = (".", "~$", "__MACOSX", "_temporary")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DATABASES = (".sqlite", ".sqlite3", ".db", ".db3", ".duckdb", ".ddb")
# A folder that holds one of these is in that table format. Its Parquet files include rows that were deleted.
_OTHER_FORMATS = {
    "Iceberg": "metadata/*.metadata.json*",
    "Hudi": ".hoodie",
    "Paimon": "snapshot/snapshot-*",
    "Lance": "_versions/*.manifest",
    "DuckLake": "ducklake-*.parquet",
}
_OTHER_FORMATS_SIGNS = ("metadata", ".hoodie", "snapshot", "_versions", "ducklake-")
_OWN_STORE = "tacit.db"


@dataclass(frozen=True)
class _Found:
    """A table before it is named. `title` is what it would like to be called."""

    title: str
    kind: FileKind
    path: Path
    files: tuple[Path, ...]
    member: tuple[str, ...] = ()
    problem: str | None = None


class FolderScan:
    def __init__(self, root: Path, catalog: str) -> None:
        self._root = root
        self._catalog = catalog
        # Folders in a table format, which the walk treats as it does files.
        self._whole: dict[Path, _Found] = {}
        self.stamps: dict[Path, Stamp] = {}
        self.skipped: dict[Path, str] = {}

    def tables(self) -> dict[str, dict[str, TableSource]]:
        found: dict[str, list[_Found]] = {}
        loose, folders = _split(self._root, list(self._walk(self._root)))
        databases = [file for file in loose if _is_database(file) and file not in self._whole]
        found[LOOSE_FILES_SCHEMA] = list(self._in_files([file for file in loose if file not in databases], ""))
        for file in databases:
            found.setdefault(_schema_name(file.stem), []).extend(self._in_container(file, "", is_schema=True))
        for folder, inside in folders.items():
            if parts := folder_parts(folder, inside, self._whole, is_top=True):
                found[LOOSE_FILES_SCHEMA].extend(self._in_parted(folder, inside, parts, ""))
            else:
                found.setdefault(_schema_name(folder.name), []).extend(self._in_folder(folder, inside, ""))
        for table in (table for tables in found.values() for table in tables):
            for file in table.files:
                self.skipped.pop(file, None)
        return {schema: self._named(schema, tables) for schema, tables in sorted(found.items()) if tables}

    def _in_folder(self, folder: Path, files: list[Path], prefix: str) -> Iterator[_Found]:
        """A folder of parts is one table. Any other folder lends its name to the tables in it."""
        loose, folders = _split(folder, files)
        yield from self._in_files(loose, prefix)
        for child, inside in folders.items():
            yield from self._in_parted(child, inside, folder_parts(child, inside, self._whole, is_top=False), prefix)

    def _in_parted(self, folder: Path, files: list[Path], parts: list[Path], prefix: str) -> Iterator[_Found]:
        if parts and (kind := plain_kind(parts[0])):
            yield _Found(prefix + (table_file_stem(folder.name) or folder.name), kind, folder, tuple(parts))
        yield from self._in_folder(folder, sorted({*files} - {*parts}), f"{prefix}{folder.name}_")

    def _in_files(self, files: list[Path], prefix: str) -> Iterator[_Found]:
        grouped: set[Path] = set()
        for stem, kind, parts in numbered_parts([file for file in files if file not in self._whole]):
            grouped.update(parts)
            yield _Found(prefix + stem, kind, parts[0], tuple(parts))
        for file in (file for file in files if file not in grouped):
            if whole := self._whole.get(file):
                yield replace(whole, title=prefix + whole.title)
            elif own_kind := plain_kind(file):
                yield _Found(prefix + (table_file_stem(file.name) or ""), own_kind, file, (file,))
            else:
                yield from self._in_container(file, prefix, is_schema=False)

    def _in_container(self, file: Path, prefix: str, *, is_schema: bool) -> Iterator[_Found]:
        """The tables of a workbook, a zip file or a database."""
        kind: FileKind | None = "workbook" if file.suffix.lower() in _WORKBOOKS else "csv"
        self.stamps[file] = stamp_of(file)
        kind = database_kind(file) if _is_database(file) else kind
        if kind is None:
            self.skipped[file] = "it is neither a SQLite nor a DuckDB database"
            return
        files = (file, *(file.with_name(file.name + log) for log in WRITE_AHEAD_LOGS.get(kind, ())))
        self.stamps |= {log: stamp_of(log) for log in files[1:]}
        if all(stays_inside(log, self._root) for log in files[1:]):
            members = members_of(file, kind, tuple(self.stamps[each] for each in files))
        else:
            members = FileMembers({}, problem="its write-ahead log links to a place outside the data folder.")
        stem = table_file_stem(file.name) or file.stem
        if members.problem:
            yield _Found(prefix + stem, kind, file, files, problem=members.problem)
        elif not members.titles:
            self.skipped[file] = members.why_none
        for member, title in members.titles.items():
            is_only = len(members.titles) == 1 and not _is_database(file)
            whole_title = title if is_schema else prefix + (stem if is_only else f"{stem}_{title}")
            yield _Found(whole_title, kind, file, files, member)

    def _named(self, schema: str, tables: list[_Found]) -> dict[str, TableSource]:
        """Of those that want one name, a CSV or Parquet file has it first, and one that is called just that."""

        def priority(table: _Found) -> tuple[bool, bool, Path]:
            is_plain = table.kind in ("csv", "parquet") and not table.member
            return not is_plain, plain_name(path_text(table.title)) != table.title, table.path

        wanted = {plain_name(path_text(table.title)) for table in tables}
        named: dict[str, TableSource] = {}
        siblings: dict[Path, dict[tuple[str, ...], TableName]] = {}
        for table in sorted(tables, key=priority):
            short = base = plain_name(path_text(table.title))
            number = 1
            while short in named or (number > 1 and short in wanted):
                number += 1
                short = f"{base}_{number}"
            name, beside = TableName(self._catalog, schema, short), siblings.setdefault(table.path, {})
            beside[table.member] = name
            named[short] = TableSource(
                name, self._root, table.path, table.kind, table.files, table.member, table.problem, beside
            )
        return dict(sorted(named.items()))

    def _walk(self, folder: Path, above: frozenset[Path] = frozenset(), *, is_raw: bool = False) -> Iterator[Path]:
        """The files that may hold tables. With `is_raw`, every file."""
        real = folder.resolve()
        if real in above:
            return
        self.stamps[folder] = stamp_of(folder)
        try:
            with os.scandir(folder) as listed:
                entries = {entry.name: entry for entry in listed}
        except OSError as error:
            self.skipped[folder] = f"the folder can't be read: {error.strerror}"
            return
        if not is_raw and (table_format := _table_format(folder, list(entries))):
            self._whole[folder] = _in_format(folder, table_format, tuple(self._walk(folder, above, is_raw=True)))
            yield folder
            return
        for name, entry in sorted(entries.items()):
            path = folder / name
            if reason := self._why_skipped(path, entry, is_home=_OWN_STORE in entries):
                self.skipped[path] = reason
            elif entry.is_dir():
                yield from self._walk(path, above | {real}, is_raw=is_raw)
            elif entry.is_file() and (is_raw or plain_kind(path) or _is_container(path)):
                yield path
            else:
                self.skipped[path] = "it is not of a kind that holds tables"

    def _why_skipped(self, path: Path, entry: os.DirEntry[str], *, is_home: bool) -> str | None:
        if entry.name.startswith(_HIDDEN_PREFIXES):
            return "it is hidden or temporary"
        if entry.is_symlink() and not (stays_inside(path, self._root) and path.exists()):
            return "it links to a place that is missing, hidden or outside the data folder"
        # The store holds private memories, and the cache a copy of every table.
        if entry.name == _OWN_STORE or (is_home and entry.name == "cache"):
            return "it is Tacit's own"
        return None


def _split(folder: Path, files: list[Path]) -> tuple[list[Path], dict[Path, list[Path]]]:
    """The files that lie directly in the folder, and the others by subfolder."""
    depth = len(folder.parts)
    loose: list[Path] = []
    folders: dict[Path, list[Path]] = {}
    for file in files:
        if len(file.parts) <= depth + 1:
            loose.append(file)
        else:
            folders.setdefault(folder / file.parts[depth], []).append(file)
    return loose, folders


def _table_format(folder: Path, names: list[str]) -> str | None:
    if "_delta_log" in names:
        return "Delta"
    if not any(name.startswith(_OTHER_FORMATS_SIGNS) for name in names):
        return None
    return next((name for name, sign in _OTHER_FORMATS.items() if any(folder.glob(sign))), None)


def _in_format(folder: Path, table_format: str, files: tuple[Path, ...]) -> _Found:
    if table_format == "Delta":
        return _Found(folder.name.removesuffix(".delta"), "delta", folder, files)
    problem = f"it is a table in the {table_format} format, which is not read. Export it as Parquet, or use Trino."
    return _Found(folder.name, "parquet", folder, files, problem=problem)


def _is_database(path: Path) -> bool:
    return path.suffix.lower() in _DATABASES


def _is_container(path: Path) -> bool:
    return path.suffix.lower() in (*_WORKBOOKS, *_DATABASES, ".zip")


def _schema_name(title: str) -> str:
    name = plain_name(path_text(title))
    return f"{name}_files" if name == "information_schema" else name
