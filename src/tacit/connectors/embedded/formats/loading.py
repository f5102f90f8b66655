"""Hands a file to the reader for its kind, and explains what goes wrong."""

import errno
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from tacit.archives import BadArchive
from tacit.config.embedded import FileSection
from tacit.connectors.embedded.formats import csv_file, duckdb_file, json_file, parquet, sqlite_file, workbook
from tacit.connectors.embedded.formats.csv_records import CsvFile
from tacit.connectors.embedded.formats.delta import load_delta
from tacit.connectors.embedded.formats.job import LoadJob
from tacit.connectors.embedded.session import as_query_error
from tacit.connectors.embedded.source import FileKind, TemporaryFailure, UnreadableFile
from tacit.textfile import path_text

_LOADERS = {
    "csv": csv_file.load_csv,
    "parquet": parquet.load_parquet,
    "json": json_file.load_json,
    "workbook": workbook.load_sheet,
    "sqlite": sqlite_file.load_sqlite,
    "duckdb": duckdb_file.load_duckdb,
    "delta": load_delta,
}
_LISTERS = {
    "csv": csv_file.zipped_titles,
    "workbook": workbook.sheet_titles,
    "sqlite": sqlite_file.table_titles,
    "duckdb": duckdb_file.table_titles,
}


def load(job: LoadJob) -> None:
    _LOADERS[job.source.kind](job)


def member_titles(file: Path, kind: FileKind) -> dict[tuple[str, ...], str]:
    with explained(file.parent):
        return _LISTERS[kind](file)


def column_titles(file: Path, kind: FileKind | None) -> list[str]:
    with explained(file.parent):
        if kind == "parquet":
            return parquet.column_titles(file)
        return (
            csv_file.layout_of(CsvFile.detect(file, (), FileSection()), FileSection()).header if kind == "csv" else []
        )


@contextmanager
def explained(data: Path, cache: Path | None = None) -> Iterator[None]:
    """Turns a library's error into an `UnreadableFile`, which names no path outside the folder `data`."""
    no_room = "there is no room for its copy in the home folder. Free some disk space, and try again."
    try:
        yield
    except BadArchive as error:
        raise UnreadableFile(str(error)) from error
    except duckdb.Error as error:
        refusal = as_query_error(error)
        if cache and isinstance(error, duckdb.IOException | duckdb.TransactionException | duckdb.FatalException):
            if "space" in str(error) or "quota" in str(error):
                raise TemporaryFailure(no_room) from error
            if path_text(cache) in str(error):
                raise TemporaryFailure("its copy can't be written. Check the home folder, and try again.") from error
        detail = refusal.message.replace(duckdb_file.SCHEME, "").replace(path_text(data) + "/", "").rstrip(".")
        raise UnreadableFile(f"{detail}. {refusal.hint or 'Export the file again.'}") from error
    except (EOFError, zlib.error, zipfile.BadZipFile, sqlite3.Error) as error:
        raise UnreadableFile(f"it is damaged or cut short ({str(error).rstrip('.')}). Export it again.") from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise TemporaryFailure(no_room) from error
        if error.errno is None:
            raise UnreadableFile(f"{error}. Export it again.") from error
        raise TemporaryFailure(f"{error.strerror}. Check the file, and that the home folder can be written.") from error
