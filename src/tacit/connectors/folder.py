"""A `--data` folder, read as one bucket of its own name. It shows no dotfile and follows no link out of itself."""

import copy
import mimetypes
import os
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from tacit.connectors.embedded.folder import LOOSE_FILES_SCHEMA, DataFolder
from tacit.connectors.objects import Bucket, ObjectInfo, ObjectPage
from tacit.errors import BackendError, NotFound
from tacit.references import TableName

# A dotfile, or a name that is not valid text.
_UNLISTED = re.compile(r"^\.|[\ud800-\udfff]")
_CONTENT_TYPES = {".md": "text/markdown", ".parquet": "application/vnd.apache.parquet", ".yaml": "application/yaml"}


class FolderStore:
    def __init__(self, folder: Path, bucket: str) -> None:
        self._data = DataFolder(folder)
        self._root = self._data.root
        self._bucket = bucket
        self._shows: Callable[[Path], bool] = lambda path: True

    def within(self, allows: Callable[[tuple[str, ...]], bool]) -> "FolderStore":
        """The folder as if it lacked the files of barred tables. `allows` judges a catalog, a schema or a table.

        Any other file may be a copy of a table, so it shows only in a schema where nothing is barred.
        """
        catalog, verdicts, closed = self._data.catalog, dict[str, bool](), set[str]()
        for source in (source for tables in self._data.listing().values() for source in tables.values()):
            allowed = allows(source.name)
            for file in source.files:
                for path in (file, file.resolve()):
                    verdicts[str(path).casefold()] = allowed and verdicts.get(str(path).casefold(), True)
                    closed.update([] if allowed else [self._top_of(path)])

        def shows(path: Path) -> bool:
            if (verdict := verdicts.get(str(path).casefold())) is not None:
                return verdict
            return self._top_of(path) not in closed and allows((catalog, self._top_of(path)))

        narrowed = copy.copy(self)
        narrowed._shows = shows
        narrowed._bucket = self._bucket if allows((catalog,)) else ""
        return narrowed

    def showing(self, allows: Callable[[str, str], bool]) -> "FolderStore":
        """The folder without the files whose bucket and key `allows` refuses, and without links to them."""
        narrowed = copy.copy(self)
        narrowed._shows = lambda path: (
            self._shows(path) and allows(self._bucket, path.relative_to(self._root).as_posix())
        )
        return narrowed

    def table_names(self) -> list[TableName]:
        return [source.name for tables in self._data.listing().values() for source in tables.values()]

    def buckets(self) -> list[Bucket]:
        return [Bucket(self._bucket)] if self._bucket and self._root.is_dir() else []

    def page(self, bucket: str, *, prefix: str, delimiter: str, max_keys: int, after: str) -> ObjectPage:
        self._check_bucket(bucket)
        entries = list(islice(self._entries(prefix, delimiter, after), max_keys + 1))
        shown = entries[:max_keys]
        objects = [entry for entry in shown if isinstance(entry, ObjectInfo)]
        return ObjectPage(objects, [entry for entry in shown if isinstance(entry, str)], len(entries) > max_keys)

    def head(self, bucket: str, key: str) -> ObjectInfo:
        return _info(key, self._file(bucket, key))

    def read(self, bucket: str, key: str, *, offset: int, max_bytes: int) -> tuple[ObjectInfo, bytes]:
        path = self._file(bucket, key)
        try:
            info = _info(key, path)
            with path.open("rb") as file:
                file.seek(min(offset, info.size))
                return info, file.read(max_bytes)
        except OSError as error:
            raise BackendError(f"Cannot read {key!r}: {error.strerror}.") from None

    def close(self) -> None:
        """Nothing is held open."""

    def _top_of(self, path: Path) -> str:
        parts = path.parts[len(self._root.parts) :]
        return parts[0].casefold() if len(parts) > 1 else LOOSE_FILES_SCHEMA

    def _check_bucket(self, bucket: str) -> None:
        if bucket != self._bucket:
            raise NotFound(f"Bucket {bucket!r} does not exist.")

    def _file(self, bucket: str, key: str) -> Path:
        self._check_bucket(bucket)
        is_plain = all(part and not part.startswith(".") for part in key.replace(os.sep, "/").split("/"))
        path = self._inside(self._root / key) if is_plain else None
        if path is None or not (path.is_file() and self._shows(path) and self._shows(self._root / key)):
            raise NotFound(f"Bucket {bucket!r} has no object {key!r}.")
        return path

    def _inside(self, path: Path) -> Path | None:
        """Where `path` really is, if that is in the folder and not hidden."""
        try:
            real = path.resolve(strict=True)
            hidden = any(part.startswith(".") for part in real.relative_to(self._root).parts)
        except (OSError, ValueError, RuntimeError):
            return None
        return None if hidden else real

    def _entries(self, prefix: str, delimiter: str, after: str) -> Iterator[ObjectInfo | str]:
        last_folder = None
        for key, path in self._walk(self._root, "", prefix, after, frozenset([self._root])):
            head, found, _ = key[len(prefix) :].partition(delimiter) if delimiter else ("", "", "")
            if not found:
                yield _info(key, path)
            elif (folder := prefix + head + delimiter) != last_folder:
                last_folder = folder
                yield folder

    def _walk(
        self, folder: Path, base: str, prefix: str, after: str, above: frozenset[Path]
    ) -> Iterator[tuple[str, Path]]:
        """Files in key order, entering only the folders that can hold a wanted key."""
        try:
            with os.scandir(folder) as found:
                entries = {
                    base + e.name + ("/" if e.is_dir() else ""): e for e in found if not _UNLISTED.search(e.name)
                }
        except OSError:
            return
        for key, entry in sorted(entries.items()):
            is_folder = key.endswith("/")
            if not (key.startswith(prefix) or (is_folder and prefix.startswith(key))):
                continue
            if key <= after and not (is_folder and after.startswith(key)):
                continue
            path = self._inside(Path(entry.path)) if entry.is_symlink() else Path(entry.path)
            if path is None or path in above:
                continue
            if is_folder:
                yield from self._walk(path, key, prefix, after, above | {path})
            elif entry.is_file() and self._shows(path) and self._shows(self._root / key):
                yield key, path


def _info(key: str, path: Path) -> ObjectInfo:
    status = path.stat()
    return ObjectInfo(
        key,
        status.st_size,
        last_modified=datetime.fromtimestamp(status.st_mtime, UTC),
        content_type=_CONTENT_TYPES.get(path.suffix.lower()) or mimetypes.guess_type(path.name)[0],
    )
