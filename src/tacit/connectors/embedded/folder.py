"""Finds the schemas and tables of a data folder, and notices when they change."""

import os
import re
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

from tacit.references import TableName, plain_name, table_file_stem

LOOSE_FILES_SCHEMA = "main"

_PARQUET_PART = re.compile(r"(?:part[-_.].*|data_\d+|[\d_]+_\d+|[0-9a-f-]{32,}(?:-\d+)?)\.parquet", re.IGNORECASE)
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX", "_temporary", "_delta_log")
# A folder's time stamp is coarse: a listing made this soon after a change may have missed the next one.
_SETTLED_NS = 2_000_000_000


class UnreadableFile(Exception):
    """A table's file can't be read. The message gives the cause and the remedy."""


@dataclass(frozen=True)
class TableSource:
    """The files that make one table."""

    name: TableName
    root: Path
    path: Path
    files: tuple[Path, ...]

    @property
    def label(self) -> str:
        return as_text(self.path.relative_to(self.root).as_posix())

    @property
    def is_parquet(self) -> bool:
        return _is_parquet(self.files[0])

    def version(self) -> str:
        """Changes whenever a file does."""
        digest = blake2b(digest_size=8)
        for file in self.files:
            try:
                stat = file.stat()
                digest.update(os.fsencode(f"{file}|{stat.st_size}|{stat.st_mtime_ns}|{stat.st_ctime_ns}"))
            except OSError:
                digest.update(b"gone")
        return digest.hexdigest()

    def check_inside(self) -> None:
        """A link may have been pointed elsewhere since the folder was listed."""
        if not all(_stays_inside(file, self.root) for file in self.files):
            raise UnreadableFile("it links to a place outside the data folder. Copy the file into the folder.")


Listing = dict[str, dict[str, TableSource]]


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        # These characters would split a qualified name or a URN.
        self.catalog = (
            re.sub(r'[.,()"]+', "_", _fold(Path(os.path.normpath(root.absolute())).name)).strip("_ ") or "data"
        )
        self._last: tuple[dict[Path, int | None], Listing] | None = None

    def listing(self) -> Listing:
        """Tables by schema and name, as they are now."""
        last = self._last
        if last and all(_changed_at(folder) == stamp for folder, stamp in last[0].items()):
            return last[1]
        started = time.time_ns()
        scan = _Scan(self.root, self.catalog)
        listing = scan.schemas()
        settled = all(stamp is not None and abs(started - stamp) > _SETTLED_NS for stamp in scan.stamps.values())
        self._last = (scan.stamps, listing) if settled else None
        return listing


class _Scan:
    def __init__(self, root: Path, catalog: str) -> None:
        self._root = root
        self._catalog = catalog
        self.stamps: dict[Path, int | None] = {}

    def schemas(self) -> Listing:
        files, folders = self._entries(self._root)
        found = {LOOSE_FILES_SCHEMA: [(file.name, file, [file]) for file in files]}
        for folder in folders:
            inside = list(self._files_under(folder))
            if _is_dataset(folder, inside):
                found[LOOSE_FILES_SCHEMA].append((folder.name, folder, inside))
            else:
                schema = plain_name(as_text(folder.name))
                schema += "_files" if schema == "information_schema" else ""
                found.setdefault(schema, []).extend(_tables_in(folder, inside))
        return {schema: self._named(schema, tables) for schema, tables in sorted(found.items()) if tables}

    def _named(self, schema: str, tables: list[tuple[str, Path, list[Path]]]) -> dict[str, TableSource]:
        """Where names collide, a file that is called just that keeps the name and the others are numbered."""
        stems = [(as_text(table_file_stem(title) or title), path, files) for title, path, files in tables]
        wanted = {plain_name(stem) for stem, _, _ in stems}
        named: dict[str, TableSource] = {}
        for stem, path, files in sorted(stems, key=lambda table: (plain_name(table[0]) != table[0], table[1])):
            name = base = plain_name(stem)
            number = 1
            while name in named or (number > 1 and name in wanted):
                number += 1
                name = f"{base}_{number}"
            named[name] = TableSource(TableName(self._catalog, schema, name), self._root, path, tuple(files))
        return dict(sorted(named.items()))

    def _files_under(self, folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
        real = folder.resolve()
        if real in above or real == self._root:
            return
        files, folders = self._entries(folder)
        yield from files
        for child in folders:
            yield from self._files_under(child, above | {real})

    def _entries(self, folder: Path) -> tuple[list[Path], list[Path]]:
        self.stamps[folder] = _changed_at(folder)
        files, folders = [], []
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    path = folder / entry.name
                    if entry.name.startswith(_HIDDEN_PREFIXES):
                        continue
                    if entry.is_symlink() and not _stays_inside(path, self._root):
                        continue
                    if entry.is_dir():
                        folders.append(path)
                    elif table_file_stem(entry.name) and entry.is_file():
                        files.append(path)
        except OSError:
            return [], []
        return sorted(files), sorted(folders)


def _tables_in(folder: Path, files: list[Path], prefix: str = "") -> Iterator[tuple[str, Path, list[Path]]]:
    """A folder of Parquet files is one table. Any other folder lends its name to the tables in it."""
    children: dict[Path, list[Path]] = {}
    for file in files:
        children.setdefault(folder / file.parts[len(folder.parts)], []).append(file)
    for child, inside in children.items():
        if inside == [child] or all(map(_is_parquet, inside)):
            yield prefix + child.name, child, inside
        else:
            yield from _tables_in(child, inside, f"{prefix}{child.name}_")


def _is_dataset(folder: Path, files: list[Path]) -> bool:
    """Whether a top-level folder, which is normally a schema, plainly holds the parts of a single table."""
    if not files or not all(map(_is_parquet, files)):
        return False
    children = {file.parts[len(folder.parts)] for file in files}
    return _is_parquet(folder) or all("=" in name or _PARQUET_PART.fullmatch(name) for name in children)


def _is_parquet(path: Path) -> bool:
    return path.name.lower().endswith(".parquet")


def _stays_inside(path: Path, root: Path) -> bool:
    real = Path(os.path.realpath(path))
    return real.is_relative_to(root) and real.exists() and not any(p[0] == "." for p in real.parts[len(root.parts) :])


def _changed_at(folder: Path) -> int | None:
    try:
        stat = folder.stat()
    except OSError:
        return None
    return max(stat.st_mtime_ns, stat.st_ctime_ns)


def as_text(path: Path | str) -> str:
    """A path as UTF-8 text, whatever the locale."""
    return os.fsencode(path).decode(errors="replace")


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", as_text(name)).lower()
