"""Writes the query for the rows that measures are computed from: their table, its joins, and the rules of each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from tacit.catalog.model.definitions import StoredDefinition
from tacit.metrics.attributes import Attribute, Expression
from tacit.metrics.joins import Route, RuledTable
from tacit.sql.dialect import Dialect
from tacit.sql.fragments import as_operand, column_named, columns_in, conditions_in, replace_columns
from tacit.sql.literals import typed_literal, typed_value


@dataclass(frozen=True)
class SnapshotChoice:
    """Keeps only the `choice` (min or max) of `column` that meets the conditions, in each period and for each `per`."""

    column: Attribute
    choice: str
    conditions: Sequence[Expression]
    periods: Sequence[Expression]
    per: Sequence[Attribute] = ()


@dataclass
class RowQuery:
    """Every join is a left join to one row, so each row of `base` that its rules let through is there once.

    `exempt` are the attributes whose `always` conditions are left off. `applied` collects the rules that were used.
    """

    _dialect: Dialect
    _base: RuledTable
    _exempt: Sequence[Attribute] = ()
    applied: list[tuple[RuledTable, StoredDefinition]] = field(default_factory=list)
    _aliases: dict[Route, str] = field(default_factory=dict)
    _used: dict[Route, set[str]] = field(default_factory=lambda: defaultdict(set))

    @property
    def routes(self) -> list[Route]:
        """Those that were joined."""
        return [route for route in self._aliases if route]

    def select(
        self,
        columns: Mapping[str, Expression],
        conditions: Sequence[Expression] = (),
        snapshot: SnapshotChoice | None = None,
    ) -> str:
        self._alias(())
        listed = ", ".join(f"{self._text(value)} AS {name}" for name, value in columns.items())
        where = [self._text(each) for each in conditions]
        # Only now is it known which tables and columns are used.
        always = self._always(())
        tables = "".join([self._table(()), *map(self._join, self.routes)])
        if snapshot:
            column, per = self._text((snapshot.column,)), [self._text((each,)) for each in snapshot.per]
            groups = ", ".join([*per, *map(self._text, snapshot.periods)])
            chosen = f"SELECT {', '.join([*per, f'{snapshot.choice}({column})'])} FROM {tables}"
            chosen += _where([*always, *map(self._text, snapshot.conditions)])
            chosen += f" GROUP BY {groups}" if groups else ""
            where.append(f"({', '.join([*per, column])}) IN ({chosen})" if per else f"{column} IN ({chosen})")
        return f"SELECT {listed} FROM {tables}{_where([*always, *where])}"

    def repeats(self, keys: Sequence[str]) -> str:
        """A query that gives a row if these keys of the base would match a row of another table more than once."""
        columns = {f"key_{at}": (Attribute((), key),) for at, key in enumerate(keys)}
        newest = [(condition,) for condition in self._newest_snapshot((), keys)]
        present = " AND ".join(f"{name} IS NOT NULL" for name in columns)
        rows = self.select(columns, newest)
        grouped = f"FROM ({rows}) keyed WHERE {present} GROUP BY {', '.join(columns)}"
        return f"SELECT 1 AS repeated {grouped} HAVING count(*) > 1 LIMIT 1"

    def _text(self, expression: Expression) -> str:
        return "".join(piece if isinstance(piece, str) else self._attribute(piece) for piece in expression)

    def _attribute(self, attribute: Attribute) -> str:
        def write(column: exp.Column) -> str:
            names, table = [part.name.lower() for part in column.parts], self._end(attribute.route)
            name, *fields = names[1:] if len(names) > 1 and names[0] not in table.columns else names
            own = self._column(attribute.route, name, attribute.compared_with)
            return ".".join([own, *map(self._dialect.quote_identifier, fields)])

        return replace_columns(as_operand(attribute.sql), write)

    def _column(self, route: Route, name: str, compared_with: Sequence[str]) -> str:
        """A placeholder reads as NULL, except to a test that names it."""
        table, sql = self._end(route), self._raw(route, name)
        self._used[route].add(name)
        for stored in table.rules_of("missing"):
            if stored.definition.column.lower() == name and (column := table.columns.get(name)):
                values = stored.definition.values
                if {typed_value(each, column.type) for each in values}.isdisjoint(
                    typed_value(each, column.type) for each in compared_with
                ):
                    self.applied.append((table, stored))
                    listed = ", ".join(typed_literal(value, column.type) for value in values)
                    sql = f"CASE WHEN {sql} NOT IN ({listed}) THEN {sql} END"
        return sql

    def _raw(self, route: Route, name: str) -> str:
        table = self._end(route)
        spelled = table.columns[name].name if name in table.columns else name
        return f"{self._alias(route)}.{self._dialect.quote_identifier(spelled)}"

    def _alias(self, route: Route) -> str:
        if route not in self._aliases:
            if route:
                self._alias(route[:-1])
            name = self._end(route).name.table
            is_taken = self._dialect.quote_identifier(name) in self._aliases.values()
            self._aliases[route] = self._dialect.quote_identifier(f"{name}_{len(self._aliases)}" if is_taken else name)
        return self._aliases[route]

    def _end(self, route: Route) -> RuledTable:
        return route[-1].target if route else self._base

    def _table(self, route: Route) -> str:
        table, alias = self._end(route), self._alias(route)
        sql = self._dialect.quote_name(table.name)
        for stored in table.rules_of("latest")[:1]:
            self.applied.append((table, stored))
            ranked = f"SELECT *, row_number() OVER {stored.definition.version_order} AS version_rank FROM {sql}"
            sql = f"(SELECT * FROM ({ranked}) versions WHERE version_rank = 1)"
        return f"{sql} {alias}"

    def _join(self, route: Route) -> str:
        step = route[-1]
        pairs = zip(step.keys, step.target_keys, strict=True)
        on = [f"{self._key(route[:-1], own)} = {self._key(route, theirs)}" for own, theirs in pairs]
        on += [*self._always(route), *self._newest_snapshot(route, step.target_keys)]
        return f" LEFT JOIN {self._table(route)} ON {_all_of(on)}"

    def _key(self, route: Route, sql: str) -> str:
        return replace_columns(as_operand(sql), lambda column: self._raw(route, column.name.lower()))

    def _always(self, route: Route) -> list[str]:
        table, conditions = self._end(route), []
        exempt = {column_named(each.sql) for each in self._exempt if each.route == route}
        for stored in table.rules_of("always"):
            rule = stored.definition
            if not rule.column or rule.column.lower() in self._used[route]:
                kept = [
                    sql
                    for _, sql in conditions_in(rule.sql)
                    if not (names := {*columns_in(sql)}) or not names <= exempt
                ]
                conditions += [
                    replace_columns(sql, lambda column: self._raw(route, column.name.lower())) for sql in kept
                ]
                if kept:
                    self.applied.append((table, stored))
        return conditions

    def _newest_snapshot(self, route: Route, keys: Sequence[str]) -> list[str]:
        """A table of snapshots that is joined by other columns than their date is read as it last was."""
        table, conditions = self._end(route), []
        for stored in table.rules_of("snapshot"):
            if (name := stored.definition.column.lower()) not in map(column_named, keys):
                self.applied.append((table, stored))
                column = self._raw(route, name)
                everything = f"{self._dialect.quote_name(table.name)} {self._alias(route)}"
                conditions.append(f"{column} = (SELECT max({column}) FROM {everything})")
        return conditions


def _where(conditions: Sequence[str]) -> str:
    return f" WHERE {_all_of(conditions)}" if conditions else ""


def _all_of(conditions: Sequence[str]) -> str:
    return " AND ".join(f"({each})" if len(conditions) > 1 else each for each in conditions)
