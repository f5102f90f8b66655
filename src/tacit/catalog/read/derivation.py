"""Reads a table's deprecation, replacement and sources from its notes and tags, where no source states them as data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from tacit.catalog.model import mentions as prose
from tacit.catalog.model.locator import UrnLocator
from tacit.catalog.model.types import Deprecation, Table
from tacit.catalog.model.urns import canonical_urn
from tacit.store.rows import KEYS, select_by
from tacit.store.tables.catalog import entries

Candidates = list[tuple[prose.Mention, str]]

_KNOWN = sa.select(entries.c.urn).where(entries.c.urn.in_(KEYS))
_DEPRECATED_TAG = re.compile(r"(?:.*[:=.] ?|is[_ -])?deprecated", re.IGNORECASE)


@dataclass(frozen=True)
class _Reading:
    deprecation: Deprecation | None
    replacements: Candidates
    stated_sources: Candidates
    named_sources: Candidates


def read_prose(db: sa.Connection, locator: UrnLocator, tables: Sequence[Table]) -> list[Table]:
    readings = [_read(table, locator) for table in tables]
    wanted = {urn for r in readings for _, urn in r.replacements + r.stated_sources + r.named_sources}
    known = {row.urn for row in select_by(db, _KNOWN, wanted)}
    return [_apply(reading, table, known, locator) for reading, table in zip(readings, tables, strict=True)]


def with_tagged_deprecation(table: Table) -> Table:
    """Teams that don't use the catalog's own field may say it with a tag, which a promotion can take off again."""
    if table.deprecation is None and any(_DEPRECATED_TAG.fullmatch(tag.name) for tag in table.tags):
        return replace(table, deprecation=Deprecation())
    return table


def _read(table: Table, locator: UrnLocator) -> _Reading:
    def candidates(mentions: list[prose.Mention]) -> Candidates:
        return [(mention, urn) for mention in mentions for urn in locator.beside(table, mention.name)]

    deprecation = table.deprecation or (Deprecation() if prose.says_deprecated(table.description) else None)
    replacements = []
    if deprecation and not deprecation.replacement_urn:
        cited = prose.DATASET_URN.finditer(deprecation.note)
        replacements = [(prose.Mention(match[0], *match.span()), canonical_urn(match[0])) for match in cited]
        replacements += candidates(prose.replacement_mentions(deprecation.note, table.description))
    stated, named = ([], []) if table.upstreams or not table.description else prose.source_mentions(table.description)
    return _Reading(deprecation, replacements, candidates(stated), candidates(named))


def _apply(reading: _Reading, table: Table, known: set[str], locator: UrnLocator) -> Table:
    def found(candidates: Candidates) -> tuple[str, ...]:
        urns = prose.longest(candidate for candidate in candidates if candidate[1] in known)
        return tuple(urn for urn in dict.fromkeys(urns) if urn != table.urn)

    deprecation = reading.deprecation
    if deprecation:
        urn = deprecation.replacement_urn or next(iter(found(reading.replacements)), None)
        deprecation = replace(deprecation, replacement_urn=urn, replacement=locator.name_of(urn) if urn else None)
    derived_from = table.upstreams or found(reading.stated_sources) or found(reading.named_sources)
    if (deprecation, derived_from) == (table.deprecation, table.derived_from):
        return table
    return replace(table, deprecation=deprecation, derived_from=derived_from)
