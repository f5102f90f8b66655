"""The catalog's part of a brief."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import log1p

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.definitions import StoredDefinition, rules_among
from tacit.catalog.model.progress import CRAWL_PREFIX
from tacit.catalog.model.status import IndexingStatus
from tacit.catalog.model.types import Join, Table
from tacit.catalog.model.units import units_to_show
from tacit.definitions.registry import Definitions
from tacit.history.history import History
from tacit.index import tuning
from tacit.index.documents import Source
from tacit.index.ranking import Ranking
from tacit.query.connections import Connections
from tacit.search.hits import ASKED_FOR, Hit, SearchContext, chance
from tacit.search.table_choice import TableChoice
from tacit.search.table_text import BRIEF, FULL, OUTLINE, describe, heading, join_line, name_words, query_name
from tacit.text.output import clean

_Chosen = dict[str, tuple[Table, float]]

_MAX_NEIGHBOURS = 6
_NEIGHBOUR_CHANCE = 0.2
_LONG_QUESTION = 60
_NAMING_TABLES = 3
_MAX_HABITS = 3
_MAX_JOINS_OF_A_PAIR = 2
# Up to this many tables, a brief's map has room for all their names.
_FEW = 60
_NOT_QUERYABLE = "Not queryable"
_CATALOG_ONLY = "Not queryable: a catalog entry only, with no live table, so it can't be queried."


@dataclass(frozen=True)
class FoundTables:
    hits: list[Hit] = field(default_factory=list)
    scores: Mapping[str, float] = field(default_factory=dict)
    """The likeliest tables by URN, best first."""
    names: Sequence[str] = ()
    """Of every table worth naming, best first."""
    words: frozenset[str] = frozenset()
    """The words that name the best tables and their columns."""
    given: Sequence[str] = ()
    """Every URN under which a rule may cite the tables that were asked for."""
    not_tables: Sequence[str] = ()
    """Those of the entities asked for that are something else, or unknown."""
    resolved: Sequence[str] = ()
    notice: str = ""
    is_unsure: bool = False


class Tables:
    def __init__(self, catalog: Catalog, definitions: Definitions, history: History, connections: Connections) -> None:
        self._catalog = catalog
        self._definitions = definitions
        self._history = history
        self._connections = connections

    def find(
        self, context: SearchContext, ranking: Ranking, gains: Mapping[str, float], entities: Sequence[str], limit: int
    ) -> FoundTables:
        """Tables among the `entities` asked for come first, and bring their lineage neighbours."""
        caller, most = context.caller, max(limit, tuning.USUAL_TABLES)
        resolutions = {name: self._catalog.resolve(caller, name) for name in entities}
        given = [table for each in resolutions.values() for table in ([each.table] if each.table else each.candidates)]
        near = [node.urn for each in given for node in self._catalog.lineage(caller, each.urn, direction="both").nodes]
        # A link to a barred table must sway nothing.
        visible = {urn: gain for urn, gain in gains.items() if urn not in context.scope.barred_urns}
        picks = TableChoice(self._catalog, self._history, caller).picks(
            context.question.text, ranking.candidates, visible, most
        )
        length = log1p(min(len(context.question.text.split()), _LONG_QUESTION))
        values = {
            pick.urn: chance(tuning.TABLE_ODDS, place, share=pick.score / picks[0].score, question_length=length)
            for place, pick in enumerate(picks[:most])
        }
        values |= {urn: max(_NEIGHBOUR_CHANCE, values.get(urn, 0.0)) for urn in near[:_MAX_NEIGHBOURS]}
        values |= {table.urn: ASKED_FOR for table in given}
        named = {*(pick.urn for pick in picks if pick.is_spelled_out), *(table.urn for table in given)}
        chosen = dict(
            islice(self._with_replacements(caller, self._read(caller, values), named).items(), max(most, len(given)))
        )
        status = self._catalog.status(caller)
        titles = {each.document.reference: each.document.title for each in ranking.candidates}
        names = [*(query_name(table) for table, _ in chosen.values())]
        names += [titles[pick.urn] for pick in picks if pick.urn in titles and pick.urn not in chosen]
        if len(names) < ranking.total <= _FEW:
            names += map(query_name, self._catalog.browse(caller, limit=_FEW).tables)
        hits = self._hits(context, chosen, status) if chosen else []
        catalog_only = any(hit.text.endswith(_NOT_QUERYABLE) for hit in hits)
        leads = [table for table, _ in islice(chosen.values(), _NAMING_TABLES)]
        return FoundTables(
            hits=hits,
            scores={pick.urn: pick.score for pick in picks[:most]},
            names=list(dict.fromkeys(names)),
            words=frozenset(word for table in leads for word in name_words(table)),
            given=[urn for table in given for urn in table.urns],
            not_tables=[name for name, each in resolutions.items() if not (each.table or each.candidates)],
            is_unsure=bool(picks) and not given and max(pick.own_score for pick in picks) < tuning.SURE_TABLE,
            resolved=[each.note for each in resolutions.values() if each.note],
            notice=f"{status.notice} {_CATALOG_ONLY if catalog_only else ''}".strip(),
        )

    def notice(self, caller: Caller) -> str:
        """Says so while the catalog is still being indexed."""
        return self._catalog.status(caller).notice

    def browse(self, caller: Caller, offset: int, limit: int) -> tuple[list[Hit], int]:
        page = self._catalog.browse(caller, limit=limit, offset=offset)
        hits = [
            Hit(Source.CATALOG, table.urn, table.urn, 0, heading(table), served=table.knowledge)
            for table in page.tables
        ]
        return hits, page.total

    def _hits(self, context: SearchContext, chosen: _Chosen, status: IndexingStatus) -> list[Hit]:
        joins = self._catalog.joins(context.caller, chosen, among=True) if len(chosen) > 1 else []
        definitions = self._definitions.on_tables(
            context.caller, [u for table, _ in chosen.values() for u in table.urns]
        )
        default = self._connections.default("trino")
        crawled = {each.source.removeprefix(CRAWL_PREFIX): bool(each.finished_at) for each in status.sources}
        hits: list[Hit] = []
        best = min(1.0, max(value for _, value in chosen.values()))
        for table, value in chosen.values():
            is_lead = value >= tuning.LIKELY * best
            hit = _hit(table, value, is_lead, context, joins, definitions)
            habits = self._history.habits(context.caller, [table])
            strong = [each.summary for each in habits if each.is_strong and not each.is_settled_by(definitions)]
            if line := " ".join(strong[:_MAX_HABITS]):
                hit.fuller += (unreviewed := f"\nUnreviewed: {clean(line)}")
                hit.text += unreviewed if is_lead else ""
            connection = table.location.connection if table.location else None
            if table.live and not (default and default.name == connection):
                hit.keys["connection"] = connection
            if connection and (own := self._connections.get_sql(connection)) and own.kind != "trino":
                hit.keys |= {"tool": own.tool("query"), "dialect": own.kind}
            # Where a connection is not crawled, a table that the catalog alone knows may well be there.
            if not (table.live or table.storage) and (connection is None or crawled.get(connection)):
                hit.text, hit.fuller = (f"{text}\n{_NOT_QUERYABLE}" for text in (hit.text, hit.fuller))
            hits.append(hit)
        return hits

    def _with_replacements(self, caller: Caller, chosen: _Chosen, named: Collection[str]) -> _Chosen:
        """A deprecated table's replacement goes before it, unless it was asked for by name."""
        ordered: _Chosen = {}
        for urn, (table, value) in chosen.items():
            successor = table.deprecation.replacement_urn if table.deprecation else None
            current = self._read(caller, {successor: value}) if successor else {}
            if urn in named:
                ordered.setdefault(urn, (table, value))
            ordered |= {key: entry for key, entry in current.items() if key not in ordered}
            ordered.setdefault(urn, (table, value))
        return ordered

    def _read(self, caller: Caller, values: Mapping[str, float]) -> _Chosen:
        """By each table's own URN, the most valuable first."""
        tables = self._catalog.tables(caller, values) if values else {}
        chosen: _Chosen = {}
        for urn in sorted(tables, key=lambda urn: -values[urn]):
            chosen.setdefault(tables[urn].urn, (tables[urn], values[urn]))
        return chosen


def _hit(
    table: Table,
    value: float,
    is_lead: bool,
    context: SearchContext,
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
    asked = frozenset(context.question.words)
    is_replaced = table.deprecation and table.deprecation.replacement_urn
    least, most = (BRIEF, FULL) if is_lead and not is_replaced else (OUTLINE, BRIEF)
    return Hit(
        Source.CATALOG,
        table.urn,
        table.urn,
        value,
        describe(table, asked, own_units, summaries, least),
        describe(table, asked, own_units, summaries, most),
        joins=[(other, line) for other, lines in by_other.items() for line in lines[:_MAX_JOINS_OF_A_PAIR]],
        served=[
            *table.knowledge,
            *(each.evidence for each in units.values() if each.evidence != table.urn),
            *(each.reference for each in rules),
        ],
    )
