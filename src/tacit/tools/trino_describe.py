"""Describes a table: its live columns, with the values, ranges and joins that the catalog has gathered."""

from datetime import datetime
from typing import Any

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.types import Column, Table
from tacit.clock import rfc3339
from tacit.connectors.engine import ColumnInfo, TableInfo
from tacit.errors import BackendError, NotFound, ToolCall
from tacit.query.corrections import suggest_tables
from tacit.query.masking import WITHHELD_CAUSE
from tacit.query.names import NameFinder
from tacit.references import TableName
from tacit.tools.base import Call

_MAX_JOINS = 10


def find_table(call: Call, finder: NameFinder, parts: tuple[str, ...], kept: dict[str, Any]) -> TableInfo:
    """`kept` are the call's other arguments, for a corrected call."""
    directory = finder.directory
    full = (directory.default_catalog, directory.default_schema)[: max(0, 3 - len(parts))] + parts
    name = TableName(*map(str, full)) if len(full) == 3 and all(full) else None
    info = directory.table(name) if name else None
    if info is None:
        match = finder.match(parts)
        info = directory.table(match.completion) if match.completion else None
        if info is None:
            error = finder.not_found(NotFound, f"Table '{'.'.join(parts)[:200]}'")
            suggest_tables(
                error, [directory.dialect.quote_name(each) for each in match.candidates], directory.connection
            )
            if match.correction:
                error.retry = ToolCall(directory.connection.tool("describe_table"), match.correction._asdict() | kept)
            raise error
    if info.name != parts:
        call.note_resolved(f"read table {'.'.join(parts)} as {info.name}")
    if info.problem:
        cause = WITHHELD_CAUSE if call.caller.has_masks else info.problem
        raise BackendError(f"Table '{info.name}' can't be read: {cause}")
    return info


def columns_of(caller: Caller, info: TableInfo, known: Table | None) -> list[dict[str, Any]]:
    gathered = {column.name.lower(): column for column in known.columns} if known else {}
    return [_column(caller, column, gathered.get(column.name.lower())) for column in info.columns]


def joins_of(caller: Caller, catalog: Catalog, known: Table) -> list[dict[str, str]]:
    return [
        {
            "table": join.right if join.left_urn in known.urns else join.left,
            "on": join.condition,
            **({"cardinality": join.cardinality} if join.cardinality != "unknown" else {}),
            "source": join.source,
            **_age(join.observed_at),
        }
        for join in catalog.joins(caller, [known.urn])[:_MAX_JOINS]
    ]


def _column(caller: Caller, live: ColumnInfo, gathered: Column | None) -> dict[str, Any]:
    shown: dict[str, Any] = {"name": live.name, "type": live.type}
    if not live.nullable:
        shown["nullable"] = False
    may_be_private = _is_private(gathered) if gathered else caller.has_masks
    if comment := live.own_comment if may_be_private else live.comment:
        shown["comment"] = comment
    if gathered and gathered.masked:
        shown["masked"] = True
    if gathered and (values := gathered.values):
        shown["values"] = {"items": list(values.values), "complete": values.complete, **_age(values.observed_at)}
    if gathered and (span := gathered.range):
        shown["range"] = {"low": span.low, "high": span.high, "complete": span.complete, **_age(span.observed_at)}
    return shown


def _is_private(column: Column) -> bool:
    return column.masked or bool(column.personal) or column.is_pii or column.is_sensitive


def _age(moment: datetime | None) -> dict[str, str]:
    return {"observed_at": rfc3339(moment)} if moment else {}
