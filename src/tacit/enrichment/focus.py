"""Which tables a result is about, and which of their columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from tacit.catalog.model.types import Column, Table
from tacit.sql.columns import Tracer
from tacit.sql.statement import Statement
from tacit.text.terms import term_words

_MAX_NAMES = 100
_MAX_WORDING_CHARS = 1000


@dataclass(frozen=True)
class Focus:
    tables: Sequence[Table]
    identifiers: frozenset[str] = frozenset()
    """The lower-case words and names of the statement, if there is one."""
    wording: str = ""
    """What the call names things: a statement's aliases and text literals, or a request's path and values."""
    every_column: bool = True
    question: str = ""
    """What the conversation last searched for."""
    functions: Sequence[str] = ()
    """The names of the statement's functions: `year` asks about a calendar, and `avg` about missing values."""

    @classmethod
    def of_statement(cls, statement: Statement, tables: Sequence[Table], tracer: Tracer, question: str) -> "Focus":
        names = [node.alias for node in tracer.nodes(exp.Alias, exp.CTE)[:_MAX_NAMES]]
        names += [node.name[:80] for node in tracer.nodes(exp.Literal)[:_MAX_NAMES] if node.is_string]
        wording = " ; ".join(name for name in dict.fromkeys(names) if not name[:1].isdigit())[:_MAX_WORDING_CHARS]
        starred = any(not isinstance(star.parent, exp.Count) for star in tracer.nodes(exp.Star))
        every_column = starred or not tracer.nodes(exp.Select)
        functions = sorted({node.key for node in tracer.instances(exp.Func) if not isinstance(node, exp.Binary)})
        return cls(tables, statement.identifiers, wording, every_column, question, functions)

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
