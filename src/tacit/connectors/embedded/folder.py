"""The schemas and tables of a data folder, kept current as its files change."""

import os
import re
import time
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tacit.connectors.embedded.scan import LOOSE_FILES_SCHEMA as LOOSE_FILES_SCHEMA
from tacit.connectors.embedded.scan import FolderScan
from tacit.connectors.embedded.source import Stamp, TableSource, stamp_of
from tacit.textfile import path_text

# A folder's time stamp is coarse: a listing made this soon after a change may have missed the next one.
_SETTLED_NS = 2_000_000_000

Listing = dict[str, dict[str, TableSource]]


@dataclass(frozen=True)
class FolderContents:
    """What a scan found. `stamps` are those of every folder, and of every file that was opened to find its tables."""

    root: Path
    tables: Listing
    # The files that are in no table, each with the reason.
    skipped: dict[Path, str]
    stamps: dict[Path, Stamp]
    started_ns: int

    @property
    def sources(self) -> list[TableSource]:
        return [source for tables in self.tables.values() for source in tables.values()]

    @cached_property
    def default_schema(self) -> str:
        # A stray JSON file or workbook beside a folder of CSV files doesn't change what short names mean.
        plain = {source.name.schema for source in self.sources if source.kind in ("csv", "parquet")}
        schemas = plain or self.tables.keys()
        return next(iter(schemas)) if len(schemas) == 1 else LOOSE_FILES_SCHEMA

    def is_current(self, paths: Iterable[Path]) -> bool:
        return all(self._is_current(path) for path in paths if path in self.stamps)

    def _is_current(self, path: Path) -> bool:
        stamp = self.stamps[path]
        is_settled = stamp is None or abs(self.started_ns - max(stamp[1:])) > _SETTLED_NS
        return stamp_of(path) == stamp and (is_settled or not path.is_dir())


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        name = unicodedata.normalize("NFC", path_text(Path(os.path.normpath(root.absolute())).name)).lower()
        # These characters would split a qualified name or a URN.
        self.catalog = re.sub(r'[.,()"]+', "_", name).strip("_ ") or "data"
        self._last: FolderContents | None = None

    def listing(self) -> Listing:
        """Tables by schema and name, as they are now. A table's `files` are all that hold its data."""
        return self.contents().tables

    def contents(self) -> FolderContents:
        last = self._last
        if last is None or not last.is_current(last.stamps):
            started = time.time_ns()
            scan = FolderScan(self.root, self.catalog)
            last = self._last = FolderContents(self.root, scan.tables(), scan.skipped, scan.stamps, started)
        return last

    def contents_for(self, names: Iterable[Sequence[str]]) -> FolderContents:
        """Contents that are current for the tables of these name parts, at a cost that no other file adds to."""
        last = self._last
        if last and stamp_of(self.root) == last.stamps[self.root] and all(_holds(last, parts) for parts in names):
            return last
        return self.contents()


def _holds(contents: FolderContents, parts: Sequence[str]) -> bool:
    schema, table = ["", contents.default_schema, *parts][-2:]
    source = contents.tables.get(schema, {}).get(table)
    if source is None or not source.path.exists():
        return False
    if source.files == (source.path,) or source.member:
        return contents.is_current(source.files)
    folders = {folder for file in source.files for folder in file.parents if folder.is_relative_to(source.path)}
    return contents.is_current(folders or [source.path.parent])
