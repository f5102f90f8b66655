"""The catalog's part of a brief."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.definitions import Definitions
from tacit.catalog.model import Join, Table
from tacit.index.documents import Source
from tacit.index.words import words
from tacit.query.connections import Connections
from tacit.search.hits import Hit, Inquiry, Need
from tacit.search.table_choice import TableChoice, TablePick
from tacit.search.table_text import describe, heading, join_line, vocabulary

_MAX_NEIGHBOURS = 6
_MAX_JOINS_OF_A_PAIR = 2


@dataclass(frozen=True)
class FoundTables:
    hits: list[Hit] = field(default_factory=list)
    matched: int = 0
    lead_urns: Sequence[str] = ()
    """Every URN under which a rule may cite the tables that the question is about."""
    lead_words: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()
    """The question's words that the tables account for."""
    notice: str = ""


class Tables:
    def __init__(self, catalog: Catalog, definitions: Definitions, connections: Connections) -> None:
        self._catalog = catalog
        self._definitions = definitions
        self._connections = connections

    def find(self, inquiry: Inquiry, choice: TableChoice, given: Sequence[str], limit: int) -> FoundTables:
        """`given` are the URNs of tables that the caller asked for; they bring their lineage neighbours."""
        caller = inquiry.caller
        picks = [TablePick(urn, 1.0, Need.ESSENTIAL) for urn in given]
        picks += choice.picks(self._catalog.joins(caller, choice.leads) if choice.leads else ())
        near = [node.urn for urn in given for node in self._catalog.lineage(caller, urn, direction="both").nodes]
        picks += [TablePick(urn, 0.5, Need.POSSIBLE) for urn in near[:_MAX_NEIGHBOURS]]
        picks.sort(key=lambda pick: pick.need)
        chosen = self._read(caller, picks[: limit + len(given)])
        chosen = {urn: entry for urn, entry in chosen.items() if not _is_retired_guess(*entry)}
        replacements = [
            TablePick(table.deprecation.replacement_urn, pick.score, pick.need)
            for table, pick in chosen.values()
            if table.deprecation and table.deprecation.replacement_urn and pick.need < Need.POSSIBLE
        ]
        chosen = _current_first(chosen, self._read(caller, replacements))
        joins = self._catalog.joins(caller, list(chosen)) if len(chosen) > 1 else []
        units = self._units(caller, [urn for table, _ in chosen.values() for urn in table.urns])
        hits = [_hit(table, pick, inquiry, joins, units) for table, pick in chosen.values()]
        default = self._connections.default("trino")
        for hit, (table, _) in zip(hits, chosen.values(), strict=True):
            if table.live and table.location and not (default and default.name == table.location.connection):
                hit.keys["connection"] = table.location.connection
        leads = [table for table, pick in chosen.values() if pick.need < Need.BROUGHT]
        return FoundTables(
            hits,
            len({pick.urn for pick in picks}),
            [urn for table in leads for urn in table.urns],
            frozenset(word for table in leads for word in words(table.short_name)),
            frozenset().union(*(vocabulary(table, inquiry.question.words) for table, _ in chosen.values())),
            self._catalog.status(caller).notice,
        )

    def resolve(self, caller: Caller, names: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
        """The URNs of the tables among these names, the names that are not tables, and how near misses were read."""
        urns, others, notes = [], [], []
        for name in names:
            resolution = self._catalog.resolve(caller, name)
            tables = [resolution.table] if resolution.table else list(resolution.candidates)
            urns += [table.urn for table in tables]
            others += [] if tables else [name]
            notes += [resolution.note] if resolution.note else []
        return urns, others, notes

    def browse(self, caller: Caller, offset: int, limit: int) -> tuple[list[Hit], int]:
        page = self._catalog.browse(caller, limit=limit, offset=offset)
        hits = [
            Hit(Source.CATALOG, table.urn, table.urn, 0, Need.POSSIBLE, heading(table), served=table.knowledge)
            for table in page.tables
        ]
        return hits, page.total

    def _read(self, caller: Caller, picks: Sequence[TablePick]) -> dict[str, tuple[Table, TablePick]]:
        """By each table's own URN, under the first pick that stands for it."""
        tables = self._catalog.tables(caller, [pick.urn for pick in picks]) if picks else {}
        chosen: dict[str, tuple[Table, TablePick]] = {}
        for pick in picks:
            if table := tables.get(pick.urn):
                chosen.setdefault(table.urn, (table, pick))
        return chosen

    def _units(self, caller: Caller, urns: Sequence[str]) -> dict[tuple[str, str], tuple[str, str]]:
        """The unit, and the reference that declares it, by table and column."""
        return {
            (each.definition.urn, each.definition.column.lower()): (each.definition.unit, each.reference)
            for each in (self._definitions.on_tables(caller, urns) if urns else ())
            if each.definition.kind == "unit"
        }


def _is_retired_guess(table: Table, pick: TablePick) -> bool:
    return pick.need == Need.POSSIBLE and bool(table.deprecation and table.deprecation.replacement_urn)


def _current_first(
    chosen: Mapping[str, tuple[Table, TablePick]], replacements: Mapping[str, tuple[Table, TablePick]]
) -> dict[str, tuple[Table, TablePick]]:
    """A deprecated table's replacement takes its place, and it follows."""
    ordered: dict[str, tuple[Table, TablePick]] = {}
    for urn, (table, pick) in chosen.items():
        replacement = table.deprecation.replacement_urn if table.deprecation else None
        if replacement and replacement in replacements:
            ordered.setdefault(replacement, replacements[replacement])
        ordered.setdefault(urn, (table, pick))
    return {**ordered, **{urn: entry for urn, entry in replacements.items() if urn not in ordered}}


def _hit(
    table: Table,
    pick: TablePick,
    inquiry: Inquiry,
    joins: Sequence[Join],
    units: Mapping[tuple[str, str], tuple[str, str]],
) -> Hit:
    declared = {column: unit for (urn, column), unit in units.items() if urn in table.urns}
    own_units = {
        key.removeprefix("unit.").lower(): unit for key, unit in table.properties.items() if key.startswith("unit.")
    } | {column: unit for column, (unit, _) in declared.items()}
    by_other: dict[str, list[str]] = {}
    for join in joins:
        if join.left_urn == table.urn:
            by_other.setdefault(join.right_urn, []).append(join_line(join))
    asked = frozenset(inquiry.question.words)
    in_full = pick.need < Need.POSSIBLE and not (table.deprecation and table.deprecation.replacement_urn)
    return Hit(
        Source.CATALOG,
        table.urn,
        table.urn,
        pick.score,
        pick.need,
        describe(table, asked, own_units, full=False),
        describe(table, asked, own_units, full=True) if in_full else "",
        joins=[(other, line) for other, lines in by_other.items() for line in lines[:_MAX_JOINS_OF_A_PAIR]],
        served=[*table.knowledge, *(reference for _, reference in declared.values())],
    )
