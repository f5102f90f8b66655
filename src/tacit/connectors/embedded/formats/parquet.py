"""Loads a table from one Parquet file or several."""

from functools import cache
from pathlib import Path

import duckdb

from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.formats.columns import column_names, copy_typed
from tacit.connectors.embedded.formats.job import LoadJob, path_sql
from tacit.connectors.embedded.session import connect, quote
from tacit.connectors.embedded.source import UnreadableFile, relative_name
from tacit.connectors.embedded.values import trino_type


def column_titles(file: Path) -> list[str]:
    with _inspector().cursor() as db:
        return db.sql(f"FROM {_scan([file])}").columns


def load_parquet(job: LoadJob) -> None:
    source = job.source
    partitions = {key for file in source.files for key in job.partitions(file)}
    # DuckDB takes partitions from the whole path, also from folders above the table's.
    above = {part.split("=")[0].lower() for part in source.path.parts if partitions and "=" in part}
    scan = _scan(list(source.files), hive=bool(partitions))
    if len(source.files) > 1:
        job.note_parts()
        _check_types(job, scan)
    copy_typed(job.db, scan, job.target, without=above - set(column_names(list(partitions))))


def _check_types(job: LoadJob, scan: str) -> None:
    """Where the parts disagree on a column's type, every value must survive the change to the common one."""
    whole = job.db.sql(f"FROM {scan}")
    common = {name.lower(): type_ for name, type_ in zip(whole.columns, whole.types, strict=True)}
    for file in job.source.files:
        job.stop.check()
        part = job.db.sql(f"FROM {_scan([file])}")
        if absent := sorted(common.keys() - {name.lower() for name in (*part.columns, *job.partitions(file))}):
            for name in column_names(absent):
                job.facts.column_notes[name] = "Some of the files lack this column; their rows have no value."
        for name, own in zip(part.columns, part.types, strict=True):
            type_, column = common[name.lower()], quote(name)
            if own == type_ or own.id == "null":
                continue
            survives = f"TRY_CAST(TRY_CAST({column} AS {type_}) AS {own}) IS NOT DISTINCT FROM {column}"
            if job.db.execute(f"FROM {_scan([file])} WHERE NOT ({survives}) LIMIT 1").fetchall():
                raise UnreadableFile(
                    f"column {name!r} is {trino_type(own)} in {relative_name(file, job.source.root)} and "
                    f"{trino_type(type_)} in another part, which would change a value. Export the parts with one type."
                )
            if type_.id == "varchar":
                job.facts.column_notes[column_names([name])[0]] = "Kept as text, which it is in some of the files."


def _scan(files: list[Path], *, hive: bool = False) -> str:
    return f"read_parquet([{', '.join(map(path_sql, files))}], union_by_name = true, hive_partitioning = {hive})"


@cache
def _inspector() -> duckdb.DuckDBPyConnection:
    return connect(EmbeddedSection(threads=1), None)
