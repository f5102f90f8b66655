"""Audit rows as JSON Lines and as CSV."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields

from tacit.audit.event import AuditEvent
from tacit.text.output import without_formula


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
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False)
    return without_formula(value) if isinstance(value, str) else value
