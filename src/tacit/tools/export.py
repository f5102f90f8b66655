"""The trino_export tool."""

import unicodedata
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from tacit.enrichment.subject import StatementSubject
from tacit.errors import InvalidArguments
from tacit.text.output import without_empty
from tacit.tools.base import Call, Result, tool
from tacit.tools.connection import SQL_ALIASES, ConnectionArguments, corrected, prepare

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog
    from tacit.enrichment.enricher import Enricher
    from tacit.exports.exporter import Exporter
    from tacit.query.services import QueryServices

_FORMATS = {"csv": "csv", "parquet": "parquet", "xlsx": "xlsx", "excel": "xlsx"}
_MAX_STEM_BYTES = 120


class ExportArguments(ConnectionArguments):
    sql: str
    format: Literal["csv", "parquet", "xlsx", "excel"] | None = None
    name: str = Field("", max_length=1000, description="Of the file.")


@dataclass(frozen=True)
class ExportTools:
    _exporter: "Exporter"
    _query: "QueryServices"
    _catalog: "Catalog"
    _enricher: "Enricher"

    @tool(
        "trino_export",
        "trino",
        "Save a query's whole result as a file (CSV by default) for the user. Gives its place, not its rows.",
        read_only=False,
        aliases={**SQL_ALIASES, **dict.fromkeys(("file", "filename", "file_name"), "name")},
        writes_backend=lambda args: True,
    )
    def export(self, call: Call, args: ExportArguments) -> Result:
        from tacit.catalog.live_names import LiveNames
        from tacit.query.corrections import Corrector
        from tacit.query.names import NameFinder
        from tacit.tools.trino_rows import masked_columns

        stem, kind = _file_name(call, args)
        prepared = prepare(self._query, call, "trino_export", args, args.sql)
        corrector = Corrector(
            prepared,
            lambda: NameFinder(self._query.directory(call.caller, prepared.connection), LiveNames(self._catalog)),
            lambda sql: corrected("trino_export", args, sql=sql),
        )
        with self._exporter.preparing(f"{stem}.{kind}") as file:
            outcome = corrector.run(
                lambda each: self._query.sql.stream(
                    call.caller, each, file.write, cancellation=call.cancellation, trace_id=call.id
                )
            )
            call.cancellation.check()
            subject, masked = StatementSubject(outcome.prepared), masked_columns(outcome)
            place = self._exporter.publish(file, self._about(call, subject) | masked)
        call.resolved += corrector.notes
        return Result(
            {"format": kind, **place, "columns": [each.name for each in file.columns], **masked}, subject=subject
        )

    def _about(self, call: Call, subject: StatementSubject) -> dict[str, Any]:
        context = self._enricher.enrich(call.caller, subject, handle=None, budget=call.budget)
        return without_empty(
            sql=subject.prepared.statement.text,
            connection=subject.prepared.connection.name,
            exported_by=call.caller.email,
            call_id=call.id,
            knowledge=list(context.served),
            warnings=[each for block in context.blocks for each in block.get("warnings", ())],
        )


def _file_name(call: Call, args: ExportArguments) -> tuple[str, str]:
    """A stem of letters, digits, `_` and `-`, which can't lead out of a folder; and the format."""
    written, _, extension = args.name.strip().rpartition(".")
    if (implied := _FORMATS.get(extension.lower())) is None or not written:
        written, implied = args.name.strip(), None
    kind = _FORMATS[args.format] if args.format else implied or "csv"
    if implied not in (None, kind):
        raise InvalidArguments(
            f"The name ends in .{extension}, but the format is {kind}.",
            retry=corrected("trino_export", args, name=written),
        )
    pieces = "".join(
        char if char in "-_" or unicodedata.category(char)[0] in "LMN" else " " for char in written
    ).split()
    stem = "_".join(pieces).encode()[:_MAX_STEM_BYTES].decode(errors="ignore").lstrip("-") or "export"
    if written and stem != written:
        call.note_resolved(f"named the file {stem}.{kind}")
    return stem, kind
