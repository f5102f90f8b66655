"""The catalog's blocks on `trino_*` results: in full, and as they stand in for context that was sent before."""

from collections.abc import Iterator, Sequence

from tacit.catalog.model.definitions import StoredDefinition, rules_among
from tacit.catalog.model.types import Column, Table
from tacit.catalog.model.units import units_to_show
from tacit.enrichment import shapes
from tacit.enrichment.focus import Focus
from tacit.enrichment.pieces import Piece, Rank
from tacit.text.output import clean

_MAX_UNITS = 30
_SENT_BEFORE = "Context for these tables was sent earlier in this session and has not changed."


def table_pieces(focus: Focus) -> Iterator[Piece]:
    for position, table in enumerate(focus.tables):
        identity = f"table:{table.urn}"
        if position == 0:
            context = shapes.semantic_context(table)
            yield Piece("semantic_context", context, Rank.TABLE, identity=identity, served=table.knowledge)
        else:
            brief = shapes.additional_table(table)
            yield Piece("additional_tables", brief, Rank.TABLE, listed=True, identity=identity, served=table.knowledge)


def column_pieces(focus: Focus, *, filtering: bool) -> Iterator[Piece]:
    """The first table's columns go by their own names, and other tables' as `table.column`."""
    sources: dict[str, None] = {}
    documented = False
    for position, table in enumerate(focus.tables):
        for column, rank in _columns_to_send(focus, table, filtering, first=position == 0):
            if context := shapes.column_context(column):
                documented = True
                name = focus.label(table, column) if position else column.name
                yield Piece("column_context", context, rank, name, identity=f"column:{table.urn}:{column.name}")
                if column.inherited_from:
                    sources[column.inherited_from.source_dataset] = None
    if sources:
        yield Piece("inheritance_sources", list(sources), Rank.EXTRA, identity="inheritance")
    if not documented:
        first = focus.tables[0]
        note = f"No column of {first.short_name} has notes in the catalog."
        yield Piece("column_context_note", note, Rank.EXTRA, identity=f"undocumented:{first.urn}")


def value_pieces(focus: Focus) -> Iterator[Piece]:
    for table in focus.tables:
        for column in focus.named_columns(table):
            if values := shapes.column_values(column):
                identity = f"values:{table.urn}:{column.name}"
                yield Piece("column_values", values, Rank.COLUMN, focus.label(table, column), identity=identity)


def unit_pieces(focus: Focus, definitions: Sequence[StoredDefinition]) -> Iterator[Piece]:
    """Units that a name does not give away: of every column in use, and of any other in a minor unit."""
    pieces = []
    for table in focus.tables:
        units, named = units_to_show(table, definitions), {column.name for column in focus.named_columns(table)}
        for column in sorted(table.columns, key=lambda column: column.name not in named) if units else ():
            stated = units.get(column.name.lower())
            in_use = focus.every_column or column.name in named
            if stated and (in_use or stated.unit.is_minor):
                served = [stated.evidence] if stated.evidence != table.urn else []
                pieces.append(
                    Piece("units", stated.unit.name, Rank.ESSENTIAL, focus.label(table, column), served=served)
                )
    return iter(pieces[:_MAX_UNITS])


def table_rule_pieces(focus: Focus, definitions: Sequence[StoredDefinition]) -> Iterator[Piece]:
    """Each table's rules. One on a single column's values goes only with a statement that uses the column."""
    for table in focus.tables:
        named = {column.name.lower() for column in focus.named_columns(table)}
        for stored in rules_among(definitions, table.urns):
            rule = stored.definition
            if rule.kind not in ("missing", "codes") or focus.every_column or rule.column.lower() in named:
                line = f"{table.short_name}: {clean(rule.summary_after(table.description))}"
                identity = f"rule:{table.urn}:{rule.instruction}"
                yield Piece("rules", line, Rank.TABLE, listed=True, identity=identity, served=[stored.reference])


def stand_in_pieces(focus: Focus, mode: str, *, warned: bool) -> Iterator[Piece]:
    """What replaces the tables' context on a repeat. `warned` says that warnings already tell of deprecations."""
    names = [table.name for table in focus.tables]
    if mode == "reference":
        yield Piece("metadata_reference", {"tables": names, "note": _SENT_BEFORE}, Rank.ESSENTIAL)
    elif mode == "summary":
        yield Piece("compact_context", shapes.compact_context(focus.tables[0]), Rank.ESSENTIAL)
        for table in focus.tables[1:]:
            brief = {"table": table.name, **shapes.compact_context(table)}
            yield Piece("additional_tables", brief, Rank.TABLE, listed=True)
        yield Piece("tables", names, Rank.ESSENTIAL)
        yield Piece("note", _SENT_BEFORE, Rank.ESSENTIAL)
    for table in focus.tables if mode != "summary" and not warned else ():
        if deprecation := shapes.deprecation(table):
            yield Piece("deprecations", deprecation, Rank.ESSENTIAL, table.name)


def _columns_to_send(focus: Focus, table: Table, filtering: bool, *, first: bool) -> Iterator[tuple[Column, Rank]]:
    named = {column.name for column in focus.named_columns(table)}
    documented = [column for column in table.columns if column.description or column.terms or column.tags]
    chosen: list[Column] = []
    others: list[Column] = []
    for column in documented:
        critical = column.is_pii or column.is_sensitive or shapes.critical_tags(column.tags)
        (chosen if column.name in named or critical else others).append(column)
    yield from ((column, Rank.COLUMN) for column in sorted(chosen, key=lambda column: column.name not in named))
    if not filtering or focus.every_column or (first and not chosen):
        yield from ((column, Rank.EXTRA) for column in others)
