"""The text forms of the trino_* results. Each holds all that the structured result does."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from tacit.text.output import cell_text, compact_json

Data = dict[str, Any]

_ROW_KEYS = ("columns", "rows", "row_count")


def rows_as_csv(data: Data) -> str:
    names = [column["name"] for column in data["columns"]]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(names)
    writer.writerows(["" if row.get(name) is None else cell_text(row[name]) for name in names] for row in data["rows"])
    return "\n".join([text.getvalue(), *(f"# {line}" for line in _row_footer(data))])


def rows_as_markdown(data: Data) -> str:
    names = [column["name"] for column in data["columns"]]
    return "\n".join(
        [*_table(names, ([row.get(name) for name in names] for row in data["rows"])), "", *_row_footer(data)]
    )


def names_as_markdown(data: Data) -> str:
    scope = ".".join(data[key] for key in ("catalog", "schema") if key in data)
    title = data["level"].capitalize() + (f" in {scope}" if scope else "")
    title += f" like {data['pattern']}" if "pattern" in data else ""
    items = [f"- {_cell(name)}" for name in data["items"]]
    shown = ("level", "catalog", "schema", "pattern", "items", "count")
    return "\n".join([f"## {title} ({data['count']})", *items, *_rest(data, shown)])


def table_as_markdown(data: Data) -> str:
    notes = [_column_notes(column) for column in data["columns"]]
    header = ["column", "type", "notes"] if any(notes) else ["column", "type"]
    rows = (
        [column["name"], column["type"], note][: len(header)]
        for column, note in zip(data["columns"], notes, strict=True)
    )
    lines = [f"## {data['catalog']}.{data['schema']}.{data['table']} ({data['column_count']} columns)"]
    lines += _table(header, rows)
    if joins := data.get("joins"):
        lines += ["", "Joins:"]
        lines += [
            f"- {j['table']} ON {j['on']} ({', '.join(j[k] for k in j if k not in ('table', 'on'))})" for j in joins
        ]
    if sample := data.get("sample"):
        lines += ["", "Sample:", *_table(list(sample[0]), (list(row.values()) for row in sample))]
    shown = ("catalog", "schema", "table", "columns", "column_count", "joins", "sample")
    return "\n".join([*lines, *_rest(data, shown)])


def _column_notes(column: Data) -> str:
    notes = ["not null" if column.get("nullable") is False else "", column.get("comment", "")]
    if column.get("masked"):
        notes.append("masked")
    if values := column.get("values"):
        notes.append(f"values {compact_json(values['items'])} {_coverage(values)}")
    if span := column.get("range"):
        notes.append(f"from {span['low']} to {span['high']} {_coverage(span)}")
    return "; ".join(filter(None, notes))


def _coverage(observation: Data) -> str:
    age = f", as of {observation['observed_at']}" if "observed_at" in observation else ""
    return f"({'complete' if observation['complete'] else 'partial'}{age})"


def _row_footer(data: Data) -> list[str]:
    types = ", ".join(column["type"] for column in data["columns"])
    return [f"types: {types}", *_rest(data, _ROW_KEYS)]


def _rest(data: Data, shown: Sequence[str]) -> list[str]:
    return [f"{key}: {cell_text(value)}" for key, value in data.items() if key not in shown]


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    lines = ["| " + " | ".join(map(_cell, row)) + " |" for row in (header, *rows)]
    return [lines[0], "|" + "---|" * len(header), *lines[1:]]


def _cell(value: Any) -> str:
    text = "NULL" if value is None else cell_text(value)
    return text.replace("\\", "\\\\").replace("|", "\\|").replace("\r", "\\r").replace("\n", "\\n")
