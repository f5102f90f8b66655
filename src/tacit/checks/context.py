"""A statement read against the catalog: all that a check is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

from sqlglot import exp

from tacit.catalog.model.definitions import StoredDefinition
from tacit.catalog.model.types import Column, Table
from tacit.catalog.model.units import ColumnUnit, units_of
from tacit.history.habits import Habit
from tacit.sql.arithmetic import Arithmetic
from tacit.sql.columns import NameParts, Origin, Relation, Tracer
from tacit.sql.dialect import TRINO, Dialect
from tacit.sql.spans import Edit, Spans
from tacit.sql.statement import Statement


@dataclass(frozen=True)
class Issue:
    """`edits` are given only where the correction is certain."""

    message: str
    evidence: str
    edits: Sequence[Edit] | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


class KnownColumn(NamedTuple):
    table: Table
    column: Column
    path: tuple[Relation, ...]

    @property
    def name(self) -> str:
        return self.column.name.lower()

    @property
    def label(self) -> str:
        return f"{self.table.short_name}.{self.column.name}"


def trace(tree: exp.Expr | None, tables: Mapping[NameParts, Table]) -> Tracer:
    return Tracer(tree or exp.Null(), _columns_by_name(tables))


def _columns_by_name(tables: Mapping[NameParts, Table]) -> dict[NameParts, dict[str, Column]]:
    return {
        name: {column.name.lower(): column for column in table.columns if not column.nested}
        for name, table in tables.items()
    }


@dataclass(frozen=True)
class CheckContext:
    statement: Statement
    tables: Mapping[NameParts, Table]
    """By the name that the statement uses."""
    tracer: Tracer
    today: date
    connection_reference: str
    dialect: Dialect = TRINO
    least_scale: int | None = 0
    """The fewest decimals that the engine gives a decimal quotient; None if it never rounds one."""
    related: Mapping[str, Table] = field(default_factory=dict)
    """The sources of those tables, by URN."""
    definitions: Sequence[StoredDefinition] = ()
    habits: Sequence[Habit] = ()
    question: str = ""
    """The conversation's last question. A term or a unit that it names counts as a result's name does."""

    @cached_property
    def spans(self) -> Spans:
        return Spans(self.statement.text)

    @cached_property
    def arithmetic(self) -> Arithmetic:
        def type_of(origin: Origin) -> str:
            return known.column.type if (known := self.known(origin)) else ""

        return Arithmetic(self.tracer, type_of, self.least_scale or 0, self.dialect.has_decimal_sums)

    @cached_property
    def units(self) -> dict[str, dict[str, ColumnUnit]]:
        """By table URN and column name."""
        return {table.urn: units_of(table, self.definitions) for table in self.tables.values()}

    @cached_property
    def _columns(self) -> dict[NameParts, dict[str, Column]]:
        return _columns_by_name(self.tables)

    def unit_of(self, known: KnownColumn) -> ColumnUnit | None:
        return self.units[known.table.urn].get(known.name)

    def known(self, origin: Origin) -> KnownColumn | None:
        written = origin.path[-1].table
        if written is None or origin.expression is not None:
            return None
        return KnownColumn(self.tables[written], self._columns[written][origin.name], origin.path)

    def columns(self, expression: exp.Expr) -> list[KnownColumn]:
        """The stored columns that the expression merely renames; empty unless every branch is one."""
        found = [self.known(origin) for origin in self.tracer.origins(expression)]
        return [known for known in found if known] if all(found) else []

    def column(self, expression: exp.Expr) -> KnownColumn | None:
        """The one stored column that the expression merely renames."""
        found = self.columns(expression)
        return found[0] if len({(known.table.urn, known.name) for known in found}) == 1 else None

    def feeding(self, expression: exp.Expr) -> tuple[list[KnownColumn], list[exp.Expr]]:
        """Every stored column that the expression is computed from, and the expressions on the way."""
        columns: list[KnownColumn] = []
        expressions, seen = [expression], {id(expression)}
        for current in expressions:
            for node in current.walk():
                self.tracer.spend()
                for origin in self.tracer.origins(node) if isinstance(node, exp.Column) else ():
                    if known := self.known(origin):
                        columns.append(known)
                    elif origin.expression is not None and id(origin.expression) not in seen:
                        seen.add(id(origin.expression))
                        expressions.append(origin.expression)
        return columns, expressions

    def show(self, node: exp.Expr) -> str:
        """The node as its author wrote it, short enough for a sentence."""
        text = " ".join((self.spans.text(node) or node.sql(self.dialect.name)).split())
        return text if len(text) <= 80 else text[:77] + "..."
