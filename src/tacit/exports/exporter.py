"""Runs a caller's query into a file, which appears whole or not at all."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tacit.clock import now, rfc3339
from tacit.config.exports import ExportsSection
from tacit.connectors.engine import QueryResult, ResultColumn
from tacit.errors import Unavailable, Unprocessable
from tacit.exports.destinations import BucketDestination, Destination, FolderDestination
from tacit.exports.formats import WRITERS
from tacit.query.values import row_objects

if TYPE_CHECKING:
    from tacit.core import Core
    from tacit.query.services import QueryServices

_UNFINISHED = ".unfinished-"
# An unfinished export this old was left by a server that was killed.
_ABANDONED_AFTER = timedelta(days=1)


@dataclass
class ExportFile:
    """A file in a working folder of its own."""

    path: Path
    _max_bytes: int
    columns: list[ResultColumn] = field(default_factory=list)
    row_count: int = 0

    def write(self, results: Iterator[QueryResult]) -> None:
        first = next(results)
        self.columns = row_objects(QueryResult(first.columns, []))[0]
        write = WRITERS[self.path.suffix.removeprefix(".")]
        write(self.columns, map(self._rows, chain([first], results)), self.path)
        self._check_size([self.path])

    def _rows(self, result: QueryResult) -> list[list[Any]]:
        self._check_size(list(self.path.parent.iterdir()))
        self.row_count += len(result.rows)
        return [list(row.values()) for row in row_objects(result)[1]]

    def _check_size(self, files: list[Path]) -> None:
        if sum(each.stat().st_size for each in files) > self._max_bytes:
            raise Unprocessable(
                f"The export passed the limit of {self._max_bytes:,} bytes within {self.row_count:,} rows.",
                hint="Select fewer rows or columns, or have exports.max_bytes raised.",
            )


@dataclass(frozen=True)
class Exporter:
    _settings: ExportsSection
    _folder: Path
    _destination: Destination

    @contextmanager
    def preparing(self, file_name: str) -> Iterator[ExportFile]:
        """Whatever is not published by the end is deleted."""
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=self._folder) as working:
                yield ExportFile(Path(working, file_name), self._settings.max_bytes)
        except OSError as error:
            raise Unavailable(
                f"The export could not be written to {self._folder}: {error.strerror}.",
                hint="Make room there, or set exports.folder.",
            ) from error

    def publish(self, file: ExportFile, about: Mapping[str, Any]) -> dict[str, Any]:
        """Where the file is, and its size. `about` is recorded beside it."""
        size = {"row_count": file.row_count, "size_bytes": file.path.stat().st_size}
        columns = [{"name": column.name, "type": column.type} for column in file.columns]
        record = {"exported_at": rfc3339(now()), **about, **size, "columns": columns}
        place = self._destination.publish(file.path, json.dumps(record, indent=2).encode())
        age = self._settings.max_age
        return size | place | ({"deleted_after": rfc3339(now() + age)} if age else {})

    def delete_old(self) -> None:
        for working in self._folder.glob(f"{_UNFINISHED}*"):
            if working.stat().st_mtime < (now() - _ABANDONED_AFTER).timestamp():
                shutil.rmtree(working, ignore_errors=True)
        if self._settings.max_age:
            self._destination.delete_before(now() - self._settings.max_age)


def build_exporter(core: Core, query: QueryServices) -> Exporter:
    settings = core.settings.exports
    folder = (settings.folder or core.settings.home / "exports").absolute()
    destination = BucketDestination(settings, query.connections) if settings.bucket else FolderDestination(folder)
    exporter = Exporter(settings, folder, destination)
    core.jobs.every("exports.cleanup", timedelta(hours=1), lambda job: exporter.delete_old())
    return exporter
