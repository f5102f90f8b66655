"""A deprecated table is read."""

import re
from collections.abc import Iterator

from tacit.checks.context import CheckContext, Issue
from tacit.text.output import clean, first_sentence

_OPENING = re.compile(r"^\W*deprecated\b[.:;,!\] -]*", re.IGNORECASE)


def deprecated_table(context: CheckContext) -> Iterator[Issue]:
    for table in {table.urn: table for table in context.tables.values()}.values():
        deprecation = table.deprecation
        if deprecation is None:
            continue
        if deprecation.replacement:
            message = f"{table.name} is deprecated: use {deprecation.replacement} instead."
            yield Issue(message, table.urn, details={"replacement": deprecation.replacement})
        elif note := first_sentence(clean(_OPENING.sub("", deprecation.note or table.description))):
            yield Issue(f"{table.name} is deprecated: {note}", table.urn)
        else:
            yield Issue(f"{table.name} is deprecated, and the catalog names no replacement.", table.urn)
