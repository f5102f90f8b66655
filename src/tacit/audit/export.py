"""Audit rows as JSON Lines and as CSV."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields

from tacit.audit.event import AuditEvent

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def json_lines(batches: Iterable[Sequence[AuditEvent]]) -> Iterator[str]:
    for batch in batches:
        yield "".join(json.dumps(event.to_json(), separators=(",", ":")) + "\n" for event in batch)


def csv_lines(batches: Iterable[Sequence[AuditEvent]]) -> Iterator[str]:
    columns = [column.name for column in fields(AuditEvent)]
    # The mark tells spreadsheets that the text is UTF-8.
    yield "\ufeff" + _rows([columns])
    for batch in batches:
        yield _rows([[_cell(shown.get(name)) for name in columns] for shown in map(AuditEvent.to_json, batch)])


def _rows(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and (value.startswith(_FORMULA_STARTS) or value.lstrip().startswith(_FORMULA_STARTS)):
        return f"'{value}"
    return value
