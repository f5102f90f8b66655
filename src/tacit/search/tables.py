"""The catalog's part of a brief."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.definitions import StoredDefinition, rules_among
from tacit.catalog.model.types import Join, Table
from tacit.catalog.model.units import units_to_show
from tacit.definitions.registry import Definitions
from tacit.index.documents import Source
from tacit.query.connections import Connections
from tacit.search.hits import Hit, Priority, SearchContext
from tacit.search.join_graph import JoinGraph
from tacit.search.table_choice import TableChoice, TablePick
from tacit.search.table_text import describe, heading, join_line, open_columns, vocabulary
from tacit.text.words import all_words

_Chosen = dict[str, tuple[Table, TablePick]]

_MAX_NEIGHBOURS = 6
_MAX_JOINS_OF_A_PAIR = 2


@dataclass(frozen=True)
class FoundTables:
    hits: list[Hit] = field(default_factory=list)
    matched: int = 0
    lead_urns: Sequence[str] = ()
    """Every URN under which a rule may cite the tables that the question is about."""
    lead_words: frozenset[str] = frozenset()
    words: Sequence[set[str]] = ()
    """For each table, the question's words that it accounts for."""
    open_columns: frozenset[str] = frozenset()
    """Words that name columns which may hold any value."""
    not_tables: Sequence[str] = ()
    """Those of the entities asked for that are something else, or unknown."""
    resolved: Sequence[str] = ()
    notice: str = ""


class Tables:
    def __init__(self, catalog: Catalog, definitions: Definitions, connections: Connections) -> None:
        self._catalog = catalog
        self._definitions = definitions
        self._connections = connections

    def find(self, inquiry: SearchContext, choice: TableChoice, entities: Sequence[str], limit: int) -> FoundTables:
        """Tables among the `entities` asked for come first, and bring their lineage neighbours."""
        caller = inquiry.caller
        resolutions = {name: self._catalog.resolve(caller, name) for name in entities}
        given = [
            table.urn for each in resolutions.values() for table in ([each.table] if each.table else each.candidates)
        ]
        picks = [TablePick(urn, 1.0, Priority.ESSENTIAL, is_spelled_out=True) for urn in given]
        picks += choice.picks(JoinGraph(partial(self._catalog.joins, caller)))
        near = [node.urn for urn in given for node in self._catalog.lineage(caller, urn, direction="both").nodes]
        picks += [TablePick(urn, 0.5, Priority.POSSIBLE) for urn in near[:_MAX_NEIGHBOURS]]
        picks.sort(key=lambda pick: pick.need)
        chosen = self._with_replacements(caller, self._read(caller, picks[: limit + len(given)]))
        leads = [table for table, pick in chosen.values() if pick.need < Priority.BROUGHT]
        return FoundTables(
            hits=self._hits(inquiry, chosen) if chosen else [],
            matched=len({pick.urn for pick in picks}) if len(picks) > limit else 0,
            lead_urns=[urn for table in leads for urn in table.urns],
            lead_words=frozenset(word for table in leads for word in all_words(table.name)),
            words=[vocabulary(table, inquiry.question.words) for table, _ in chosen.values()],
            open_columns=frozenset(word for table in leads for word in open_columns(table)),
            not_tables=[name for name, each in resolutions.items() if not (each.table or each.candidates)],
            resolved=[each.note for each in resolutions.values() if each.note],
            notice=self.notice(caller),
        )

    def notice(self, caller: Caller) -> str:
        """Says so while the catalog is still being indexed."""
        return self._catalog.status(caller).notice

    def browse(self, caller: Caller, offset: int, limit: int) -> tuple[list[Hit], int]:
        page = self._catalog.browse(caller, limit=limit, offset=offset)
        hits = [
            Hit(Source.CATALOG, table.urn, table.urn, 0, Priority.POSSIBLE, heading(table), served=table.knowledge)
            for table in page.tables
        ]
        return hits, page.total

    def _hits(self, inquiry: SearchContext, chosen: _Chosen) -> list[Hit]:
        joins = self._catalog.joins(inquiry.caller, list(chosen)) if len(chosen) > 1 else []
        definitions = self._definitions.on_tables(
            inquiry.caller, [urn for table, _ in chosen.values() for urn in table.urns]
        )
        default = self._connections.default("trino")
        hits = [_hit(table, pick, inquiry, joins, definitions) for table, pick in chosen.values()]
        for hit, (table, _) in zip(hits, chosen.values(), strict=True):
            if table.live and table.location and not (default and default.name == table.location.connection):
                hit.keys["connection"] = table.location.connection
        return hits

    def _with_replacements(self, caller: Caller, chosen: _Chosen) -> _Chosen:
        """A deprecated table's replacement goes before it, unless it was asked for by name. A mere guess is dropped."""
        ordered: _Chosen = {}
        for urn, (table, pick) in chosen.items():
            successor = table.deprecation.replacement_urn if table.deprecation else None
            current = self._read(caller, [replace(pick, urn=successor)]) if successor else {}
            if pick.is_spelled_out:
                ordered.setdefault(urn, (table, pick))
            ordered |= {key: entry for key, entry in current.items() if key not in ordered}
            if not current or pick.need < Priority.POSSIBLE:
                ordered.setdefault(urn, (table, pick))
        return ordered

    def _read(self, caller: Caller, picks: Sequence[TablePick]) -> _Chosen:
        """By each table's own URN, under the first pick that stands for it."""
        tables = self._catalog.tables(caller, [pick.urn for pick in picks]) if picks else {}
        chosen: _Chosen = {}
        for pick in picks:
            if table := tables.get(pick.urn):
                chosen.setdefault(table.urn, (table, pick))
        return chosen


def _hit(
    table: Table,
    pick: TablePick,
    inquiry: SearchContext,
    joins: Sequence[Join],
    definitions: Sequence[StoredDefinition],
) -> Hit:
    units = units_to_show(table, definitions)
    own_units = {column: each.unit.name for column, each in units.items()}
    rules = rules_among(definitions, table.urns)
    summaries = [each.definition.summary_after(table.description) for each in rules]
    by_other: dict[str, list[str]] = {}
    for join in joins:
        if join.left_urn == table.urn:
            by_other.setdefault(join.right_urn, []).append(join_line(join))
    asked = frozenset(inquiry.question.words)
    in_full = pick.need < Priority.POSSIBLE and not (table.deprecation and table.deprecation.replacement_urn)
    return Hit(
        Source.CATALOG,
        table.urn,
        table.urn,
        pick.score,
        pick.need,
        describe(table, asked, own_units, summaries, full=False),
        describe(table, asked, own_units, summaries, full=True) if in_full else "",
        joins=[(other, line) for other, lines in by_other.items() for line in lines[:_MAX_JOINS_OF_A_PAIR]],
        served=[
            *table.knowledge,
            *(each.evidence for each in units.values() if each.evidence != table.urn),
            *(each.reference for each in rules),
        ],
    )
