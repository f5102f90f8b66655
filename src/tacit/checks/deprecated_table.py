"""A deprecated table is read."""

import re
from collections.abc import Iterator

from tacit.catalog.model.types import Deprecation, Table
from tacit.checks.context import CheckContext, Issue
from tacit.text.output import clean, first_sentence

_OPENING = re.compile(r"^\W*deprecated\b[.:;,!\] -]*", re.IGNORECASE)
_TAG = re.compile(r"(?:.*[:=.] ?|is[_ -])?deprecated", re.IGNORECASE)


def deprecated_table(reading: CheckContext) -> Iterator[Issue]:
    for table in {table.urn: table for table in reading.tables.values()}.values():
        deprecation = deprecation_of(table)
        if deprecation is None:
            continue
        if deprecation.replacement:
            message = f"{table.name} is deprecated: use {deprecation.replacement} instead."
            yield Issue(message, table.urn, details={"replacement": deprecation.replacement})
        elif note := first_sentence(clean(_OPENING.sub("", deprecation.note or table.description))):
            yield Issue(f"{table.name} is deprecated: {note}", table.urn)
        else:
            yield Issue(f"{table.name} is deprecated, and the catalog names no replacement.", table.urn)


def deprecation_of(table: Table) -> Deprecation | None:
    """Teams that don't use the catalog's own field may say it with a tag."""
    if table.deprecation is None and any(_TAG.fullmatch(tag.name) for tag in table.tags):
        return Deprecation()
    return table.deprecation
