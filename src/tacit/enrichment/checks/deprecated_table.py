"""A deprecated table is read."""

import re
from collections.abc import Iterator

from tacit.catalog.model import Deprecation, Table, is_marked
from tacit.enrichment.checks.reading import Mistake, Reading
from tacit.enrichment.text import clean, first_sentence

_SAYS_SO = re.compile(r"\W*deprecated\b", re.IGNORECASE)


def deprecated_table(reading: Reading) -> Iterator[Mistake]:
    for table in {table.urn: table for table in reading.tables.values()}.values():
        deprecation = deprecation_of(table)
        if deprecation is None:
            continue
        if deprecation.replacement:
            message = f"{table.name} is deprecated: use {deprecation.replacement} instead."
            yield Mistake(message, table.urn, details={"replacement": deprecation.replacement})
        elif note := first_sentence(clean(_SAYS_SO.sub("", deprecation.note, count=1).lstrip(".:;,!-] "))):
            yield Mistake(f"{table.name} is deprecated: {note}", table.urn)
        else:
            yield Mistake(f"{table.name} is deprecated, and the catalog names no replacement.", table.urn)


def deprecation_of(table: Table) -> Deprecation | None:
    """Teams that don't use the catalog's own field say it with a tag, or with a description's first word."""
    if table.deprecation is None and (_SAYS_SO.match(table.description) or is_marked(table.tags, ["deprecated"])):
        return Deprecation(note=table.description)
    return table.deprecation
