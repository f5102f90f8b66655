"""Which tables a result is about, and which of their columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from sqlglot import exp

from tacit.catalog.model.types import Column, Table
from tacit.catalog.model.units import term_words
from tacit.sql.columns import Tracer, row_filters
from tacit.sql.periods import calendar_part, period_of
from tacit.sql.statement import Statement

_MAX_NAMES = 100
_MAX_WORDING_CHARS = 1000
_QUARTER_DAYS = 80


@dataclass(frozen=True)
class Focus:
    tables: Sequence[Table]
    identifiers: frozenset[str] = frozenset()
    """The lower-case words and names of the statement, if there is one."""
    wording: str = ""
    """What the call names things: a statement's aliases and text literals, or a request's path and values."""
    every_column: bool = True
    spans_months: bool = False
    """Whether it filters or groups by a period long enough for a fiscal calendar to matter."""

    @classmethod
    def of_statement(cls, statement: Statement, tables: Sequence[Table], tracer: Tracer, today: date) -> "Focus":
        names = [node.alias for node in tracer.nodes(exp.Alias, exp.CTE)[:_MAX_NAMES]]
        names += [node.name[:80] for node in tracer.nodes(exp.Literal)[:_MAX_NAMES] if node.is_string]
        wording = " ; ".join(name for name in dict.fromkeys(names) if not name[:1].isdigit())[:_MAX_WORDING_CHARS]
        starred = any(not isinstance(star.parent, exp.Count) for star in tracer.nodes(exp.Star))
        fiscal = not {"fy", "fiscal"}.isdisjoint(term_words(wording))
        every_column = starred or not tracer.nodes(exp.Select)
        return cls(tables, statement.identifiers, wording, every_column, fiscal or _spans_months(tracer, today))

    @cached_property
    def words(self) -> frozenset[str]:
        """Its wording, in the form that terms are compared in."""
        return frozenset(term_words(self.wording[:_MAX_WORDING_CHARS]))

    @cached_property
    def urns(self) -> list[str]:
        return [urn for table in self.tables for urn in table.urns]

    def overlaps(self, vocabularies: Sequence[frozenset[str]]) -> list[float]:
        """How much of its wording each text has. A word that all of them share tells none apart."""
        shared = [self.words & vocabulary for vocabulary in vocabularies]
        spread = Counter(word for words in shared for word in words)
        return [sum(1 / spread[word] for word in words) for words in shared]

    def named_columns(self, table: Table) -> list[Column]:
        return self._named[table.urn]

    def label(self, table: Table, column: Column) -> str:
        shared = sum(other.short_name == table.short_name for other in self.tables) > 1
        return f"{table.name if shared else table.short_name}.{column.name}"

    @cached_property
    def _named(self) -> dict[str, list[Column]]:
        return {
            table.urn: [
                column for column in table.columns if column.name.lower().rpartition(".")[2] in self.identifiers
            ]
            for table in self.tables
        }


def _spans_months(tracer: Tracer, today: date) -> bool:
    selects = tracer.nodes(exp.Select)[:_MAX_NAMES]
    grouped = (item.unalias() for select in selects if select.args.get("group") for item in select.expressions)
    if any(calendar_part(item)[1] in ("YEAR", "QUARTER") for item in grouped):
        return True
    periods = (period_of(condition, lambda _: True, today) for select in selects for condition in row_filters(select))
    return any(period.is_bounded and (period.last - period.first).days >= _QUARTER_DAYS for period in periods)
