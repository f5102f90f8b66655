"""Loads the current version of a Delta table."""

import os
from pathlib import Path
from urllib.parse import unquote

from tacit.connectors.embedded.formats.columns import column_names, copy_typed
from tacit.connectors.embedded.formats.job import LoadJob
from tacit.connectors.embedded.source import UnreadableFile, stays_inside
from tacit.textfile import path_text


def load_delta(job: LoadJob) -> None:
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    source = job.source
    # The reader follows links, and the paths in the log, wherever they lead.
    for folder, folders, files in os.walk(source.path):
        paths = (Path(folder, name) for name in (*folders, *files))
        if not all(stays_inside(path, source.root) for path in paths if path.is_symlink()):
            raise UnreadableFile("it links to a place outside the data folder. Copy the files into the folder.")
    try:
        table = DeltaTable(source.path.as_uri())
        for written in table.get_add_actions().column("path").to_pylist():
            if ":/" in written or not (source.path / unquote(written)).resolve().is_relative_to(source.path.resolve()):
                raise UnreadableFile("its log names a file outside the table's folder. Export it as Parquet.")
        fields = table.schema().fields
        job.db.register("delta_rows", job.db.from_arrow(table.scan()))
        try:
            copy_typed(job.db, "delta_rows", job.target)
        finally:
            job.db.unregister("delta_rows")
    except (DeltaError, ValueError, RuntimeError) as error:
        cause = str(error).split("\n")[0].replace(path_text(source.root) + "/", "")[:300].rstrip(".")
        raise UnreadableFile(f"it can't be read as a Delta table ({cause}). Export it as Parquet.") from error
    job.facts.comment = table.metadata().description or None
    for name, column in zip(column_names([column.name for column in fields]), fields, strict=True):
        if comment := column.metadata.get("comment"):
            job.facts.column_comments[name] = str(comment)
