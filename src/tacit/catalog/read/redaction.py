"""Takes every trace of barred tables out of a table that the caller may see."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from tacit.catalog.model.locator import UrnLocator
from tacit.catalog.model.mentions import DATASET_URN, DOTTED_NAME
from tacit.catalog.model.types import Table
from tacit.catalog.model.urns import canonical_urn
from tacit.sql.stored import tables_read

RESTRICTED = "[restricted]"


def linked_urns(table: Table, locator: UrnLocator) -> set[str]:
    """The tables that this one points to."""
    urns = {*table.upstreams, *table.derived_from, *map(canonical_urn, table.candidates)}
    urns.update(key.target_urn for key in table.foreign_keys)
    for query in table.saved_queries:
        urns.update(query.table_urns, locator.read_by(query.statement, table))
    if table.deprecation and table.deprecation.replacement_urn:
        urns.add(table.deprecation.replacement_urn)
    return urns | set(_view_sources(table, locator))


def without_opaque_view(table: Table) -> Table:
    """Drops a view's definition unless the parser can tell which tables it reads."""
    if not table.view_definition or tables_read(table.view_definition).is_complete:
        return table
    return replace(table, view_definition="")


def _view_sources(table: Table, locator: UrnLocator) -> list[str]:
    return locator.read_by(table.view_definition, table) if table.view_definition else []


def named_urns(table: Table, locator: UrnLocator) -> set[str]:
    """What the URNs and dotted names in its notes would be, if they were tables."""
    texts = [table.description, table.deprecation.note if table.deprecation else "", *table.properties.values()]
    texts += [c.description for c in table.columns] + [t.description for t in table.terms]
    texts += [step.transform for step in table.column_lineage] + [f"{i.title} {i.description}" for i in table.incidents]
    return urns_in("\n".join(texts), table, locator)


def urns_in(text: str, beside: Table, locator: UrnLocator) -> set[str]:
    dotted = {urn for name in DOTTED_NAME.findall(text) for urn in _readings(name, beside, locator)}
    return dotted | set(map(canonical_urn, DATASET_URN.findall(text)))


def redact(table: Table, locator: UrnLocator, hidden: Collection[str]) -> Table:
    if not hidden:
        return table
    deprecation = table.deprecation
    # These may be named by their last part alone, since that is how they were recognised.
    implied = [
        urn for urn in (*table.derived_from, deprecation and deprecation.replacement_urn) if urn and urn in hidden
    ]
    bare = {locator.name_of(urn).rpartition(".")[2] for urn in implied} - {table.short_name}
    if deprecation and deprecation.replacement_urn in hidden:
        deprecation = replace(deprecation, replacement_urn=None, replacement=None)
    table = replace(
        table,
        deprecation=deprecation,
        # A sibling's SQL may name the same tables in another way, so its lineage counts too.
        view_definition=""
        if any(urn in hidden for urn in (*table.upstreams, *_view_sources(table, locator)))
        else table.view_definition,
        upstreams=_without(table.upstreams, hidden),
        derived_from=_without(table.derived_from, hidden),
        candidates=_without(table.candidates, hidden),
        column_lineage=tuple(step for step in table.column_lineage if step.upstream_urn not in hidden),
        foreign_keys=tuple(key for key in table.foreign_keys if key.target_urn not in hidden),
        saved_queries=tuple(
            query
            for query in table.saved_queries
            if not any(urn in hidden for urn in (*query.table_urns, *locator.read_by(query.statement, table)))
        ),
    )
    return _rewrite(table, lambda text: scrub(text, table, locator, hidden, bare))


def scrub(text: str, beside: Table, locator: UrnLocator, hidden: Collection[str], bare: Iterable[str] = ()) -> str:
    def dotted(match: re.Match[str]) -> str:
        return RESTRICTED if any(urn in hidden for urn in _readings(match[0], beside, locator)) else match[0]

    text = DATASET_URN.sub(lambda match: RESTRICTED if canonical_urn(match[0]) in hidden else match[0], text)
    text = DOTTED_NAME.sub(dotted, text)
    for name in bare:
        text = re.sub(rf"(?<![\w.]){re.escape(name)}\b", RESTRICTED, text, flags=re.IGNORECASE)
    return text


def _readings(name: str, beside: Table, locator: UrnLocator) -> list[str]:
    """A dotted name is a table, or a table and one of its columns."""
    name = name.lower()
    return [*locator.beside(beside, name), *locator.beside(beside, name.rpartition(".")[0])]


def _without(urns: tuple[str, ...], hidden: Collection[str]) -> tuple[str, ...]:
    return tuple(urn for urn in urns if canonical_urn(urn) not in hidden)


def _rewrite(table: Table, change: Callable[[str], str]) -> Table:
    return replace(
        table,
        description=change(table.description),
        deprecation=table.deprecation and replace(table.deprecation, note=change(table.deprecation.note)),
        properties={key: change(value) for key, value in table.properties.items()},
        columns=tuple(replace(c, description=change(c.description)) if c.description else c for c in table.columns),
        column_lineage=tuple(replace(step, transform=change(step.transform)) for step in table.column_lineage),
        incidents=tuple(replace(i, title=change(i.title), description=change(i.description)) for i in table.incidents),
        terms=tuple(replace(term, description=change(term.description)) for term in table.terms),
    )
