"""The result of a query, and how to get what was left out of it."""

import contextlib
from collections.abc import Callable
from typing import Any

from tacit.query.statements import SqlOutcome
from tacit.query.values import json_document, row_objects
from tacit.tools.base import Pageable

Data = dict[str, Any]


def rows_result(outcome: SqlOutcome, unwrap_json: bool) -> tuple[Data, Pageable]:
    result = outcome.result
    named, rows = row_objects(result)
    columns = [{"name": column.name, "type": _upper(column.type)} for column in named]
    for column in columns:
        if "VARBINARY" in column["type"]:
            column["encoding"] = "base64"
    if unwrap_json and len(rows) == len(columns) == 1:
        _unwrap(columns[0], rows[0])
    changed = {"update_type": result.update_type, "update_count": result.update_count}

    def first(count: int) -> Data:
        truncated = result.truncated or count < len(rows)
        stats = {"row_count": count, "truncated": truncated, "limit_applied": outcome.limit}
        data = {"columns": columns, "rows": rows[:count], "row_count": count}
        data["stats"] = stats | {"duration_ms": outcome.duration_ms}
        data |= {key: value for key, value in changed.items() if value is not None}
        data |= masked_columns(outcome)
        return data | {"note": _rest(outcome, count)} if truncated else data

    return first(len(rows)), Pageable(len(rows), first)


def masked_columns(outcome: SqlOutcome) -> Data:
    if not outcome.masked:
        return {}
    note = "Values in these columns were replaced before the query ran, so filters and totals on them are not real."
    return {"masked_columns": dict(outcome.masked), "masking_note": note}


def _rest(outcome: SqlOutcome, shown: int) -> str:
    fetched, more = len(outcome.result.rows), outcome.result.truncated
    how = f"Aggregate, select less, or add ORDER BY and OFFSET {shown} for the next rows."
    if shown == outcome.limit:
        return f"Cut at the limit of {shown:,} rows; there are more. {how}"
    total = f"more than {fetched:,}" if more else f"{fetched:,}"
    return f"Cut to fit the size limit: {shown:,} of {total} rows. {how}"


def _upper(type_text: str) -> str:
    """Field names in quotes keep their case."""
    cased: tuple[Callable[[str], str], ...] = (str.upper, str)
    return '"'.join(cased[number % 2](piece) for number, piece in enumerate(type_text.split('"')))


def _unwrap(column: dict[str, str], row: Data) -> None:
    value = row[column["name"]]
    if column["type"].startswith(("VARCHAR", "JSON")) and isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with contextlib.suppress(ValueError):
            row[column["name"]], column["type"] = json_document(value), "JSON"
