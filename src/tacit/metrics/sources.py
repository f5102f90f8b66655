"""The rows behind the measures of one request that share a table and filters, and so are read together."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from tacit.catalog.model.semantics import SemiAdditive
from tacit.errors import InvalidArguments
from tacit.metrics.attributes import Attribute, Expression, Resolver, attributes_in
from tacit.metrics.flow import TIME_COLUMN
from tacit.metrics.request import DATE_GRAINS, Grouping
from tacit.metrics.rows import RowQuery, SnapshotChoice
from tacit.sql.columns import unwrap
from tacit.sql.dialect import Dialect
from tacit.sql.fragments import column_named, conditions_in


@dataclass
class MeasureSource:
    """`name` is its stand-in in the manifest. `columns` are what it selects, by their real names."""

    name: str
    resolver: Resolver
    filters: tuple[str, ...]
    semi_additive: SemiAdditive | None
    spans_snapshots: bool
    """Whether its measures use the date of a snapshot themselves, as an average over the days does."""
    columns: dict[str, Expression] = field(default_factory=dict)
    dimensions: list[str] = field(default_factory=list)
    entities: list[str] = field(default_factory=list)
    uses_calendar: bool = False
    time: Attribute | None = None
    _groupings: list[Expression] = field(default_factory=list)
    _conditions: list[Expression] = field(default_factory=list)
    _exempt: list[Attribute] = field(default_factory=list)

    def __post_init__(self) -> None:
        for text in self.filters:
            for _, sql in conditions_in(text):
                self.restrict(self.resolver.defined(sql), is_defined=True)

    @property
    def snapshot_column(self) -> Attribute | None:
        """The date of which only one value may count in a period."""
        if self.semi_additive:
            return self.resolver.attribute([self.semi_additive.dimension])
        rules = [] if self.spans_snapshots else self.resolver.base.rules_of("snapshot")
        return self.resolver.find([rules[0].definition.column.lower()], columns_first=True) if rules else None

    def group(self, grouping: Grouping) -> Expression:
        attribute = self.resolver.attribute(grouping.parts)
        if grouping.grain and not attribute.is_time and attribute.type and "char" not in attribute.type:
            raise InvalidArguments(
                f"{grouping.name} is of the type {attribute.type}, so it has no {grouping.grain}.",
                hint="Group by it as it is.",
            )
        self._groupings.append(_truncated(attribute, grouping.grain or attribute.grain))
        return self._groupings[-1]

    def restrict(self, condition: Expression, *, is_defined: bool = False) -> None:
        """A definition that picks values of a column is about those rows, even if a rule usually leaves them out."""
        self._conditions.append(condition)
        attributes = attributes_in(condition)
        if is_defined and len(attributes) == 1 and _picks_values(condition):
            self._exempt += attributes

    def query(self, dialect: Dialect) -> tuple[str, RowQuery]:
        rows, choice = RowQuery(dialect, self.resolver.base, self._exempt), self._snapshot_choice()
        columns = self.columns | ({TIME_COLUMN: _truncated(self.time, "day")} if self.time else {})
        sql = rows.select(columns, self._conditions, choice)
        if choice and not self.semi_additive:
            rows.applied.append((self.resolver.base, self.resolver.base.rules_of("snapshot")[0]))
        return sql, rows

    def days(self, dialect: Dialect) -> str:
        """The dates of its table's rows, whatever the request's filters."""
        assert self.time
        return RowQuery(dialect, self.resolver.base, self._exempt).select({TIME_COLUMN: _truncated(self.time, "day")})

    def _snapshot_choice(self) -> SnapshotChoice | None:
        if (column := self.snapshot_column) is None:
            return None

        def about_the_date(expressions: Sequence[Expression]) -> list[Expression]:
            return [each for each in expressions if any(_follows(one, column) for one in attributes_in(each))]

        periods = about_the_date(self._groupings)
        if given := self.semi_additive:
            per = [self.resolver.attribute([name]) for name in given.per]
            return SnapshotChoice(column, given.choice, self._conditions, periods, per)
        return SnapshotChoice(column, "max", about_the_date(self._conditions), periods)


def _truncated(attribute: Attribute, grain: str) -> Expression:
    """Whole days and longer are dates, so that a date and a timestamp of two tables can meet."""
    if grain not in DATE_GRAINS:
        moment = (attribute,) if attribute.type.startswith("timestamp") else ("CAST(", attribute, " AS timestamp)")
        return (f"date_trunc('{grain}', ", *moment, ")") if grain else (attribute,)
    day = (attribute,) if attribute.type == "date" else ("CAST(", attribute, " AS date)")
    return day if grain == "day" else (f"CAST(date_trunc('{grain}', ", *day, ") AS date)")


def _follows(attribute: Attribute, date: Attribute) -> bool:
    """Whether it is that date, or comes from a table joined by it, such as a calendar."""
    if attribute.route:
        return column_named(date.sql) in map(column_named, attribute.route[0].keys)
    return attribute.has_columns_of(date)


def _picks_values(condition: Expression) -> bool:
    shape = "".join(piece if isinstance(piece, str) else "tested" for piece in condition)
    return isinstance(unwrap(conditions_in(shape)[0][0]), exp.EQ | exp.In | exp.Column)
