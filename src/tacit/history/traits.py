"""What a query does with each of its tables, in a form that can be counted across queries."""

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

from sqlglot import exp

from tacit.catalog.model.keys import looks_like_key, type_family
from tacit.history.joins import ColumnPair
from tacit.history.reading import QueryReading, SourceColumn
from tacit.references import quote_identifier
from tacit.sql.aggregates import is_additive
from tacit.sql.arithmetic import constant_of
from tacit.sql.columns import Tracer, conjuncts, group_keys, joins_of, row_filters, unwrap, value_operands
from tacit.sql.literals import ORDERINGS, PLACEHOLDER_DATE, constant_text

_MAX_VALUES = 12
_MAX_CONDITION_CHARS = 200
_TOTALS = (exp.Sum, exp.Avg)
_OPPOSITE = {"TRUE": "FALSE", "FALSE": "TRUE"}


class TraitKind(StrEnum):
    """These values are stored."""

    PEEK = "peek"
    """It only looks at the table: it lists whole rows, or has no filter, join or total."""
    USES = "uses"
    EXCLUDES = "excludes"
    """It leaves out the rows with one value."""
    KEEPS_NULL = "keeps_null"
    """Its exclusion on this column is written so that rows with NULL stay."""
    ONLY = "only"
    """It keeps the rows with these values."""
    IS_NULL = "is_null"
    CONDITION = "condition"
    """Any other condition on one column, as SQL."""
    GUARDS = "guards"
    """It bounds a number or date, or leaves out one value of it, as one does with a placeholder. The detail is SQL."""
    LISTS = "lists"
    """It tests the column for these values, in a filter or anywhere else."""
    ADDS = "adds"
    """It sums or counts rows."""
    TOTALS = "totals"
    """It sums or averages the column."""
    SCALES = "scales"
    """It multiplies that total by a constant."""
    NULLS_OUT = "nulls_out"
    JOINS = "joins"
    """The detail is the other table's URN and column."""
    LATEST = "latest"
    """It takes each key's row with the greatest value of the column. The detail is the key."""
    ONE_DATE = "one_date"
    """It fixes the column to one date."""
    LAST_DATE = "last_date"
    """That date is the column's greatest."""
    BY_DATE = "by_date"
    """It groups by the date."""


class Trait(NamedTuple):
    kind: str
    column: str = ""
    detail: tuple[str, ...] = ()


_LOOKUPS = (TraitKind.USES, TraitKind.ONLY, TraitKind.LISTS)
_Found = Iterator[tuple[SourceColumn, TraitKind, tuple[str, ...]]]


def traits_of(reading: QueryReading, joined: list[ColumnPair]) -> dict[str, frozenset[Trait]]:
    """By the URN of each table that it reads."""
    found: dict[str, set[Trait]] = defaultdict(set)
    for source, kind, detail in chain(
        _filters(reading), _lists(reading), _measures(reading), _latest_rows(reading), _joins(joined)
    ):
        found[source.table.urn].add(Trait(kind, source.name, detail))
    tracer = reading.tracer
    looks_up = all(trait.kind in _LOOKUPS for traits in found.values() for trait in traits)
    lists_rows = looks_up and tracer.tree.is_star and len(tracer.nodes(exp.Select)) == 1
    if lists_rows or not tracer.nodes(exp.Where, exp.Join, exp.Count, exp.CountIf, exp.Window, exp.Group, *_TOTALS):
        return {urn: frozenset({Trait(TraitKind.PEEK)}) for urn in reading.urns}
    adds = [Trait(TraitKind.ADDS)] if any(map(is_additive, tracer.instances(exp.AggFunc))) else []
    return {urn: frozenset(found[urn]).union(adds) for urn in reading.urns}


def scalings(tracer: Tracer, node: exp.Expr, factor: Fraction = Fraction(1), totalled: bool = False) -> list[Fraction]:
    """What each sum or average of a column is multiplied by. Arithmetic with other columns gives none."""
    while (parent := node.parent) is not None and not isinstance(parent, exp.Select):
        tracer.spend()
        if isinstance(parent, exp.Mul | exp.Div):
            constant = constant_of(parent.expression if node is parent.this else parent.this)
            if not constant or (isinstance(parent, exp.Div) and node is not parent.this):
                return []
            factor = factor * constant if isinstance(parent, exp.Mul) else factor / constant
        elif not isinstance(node, exp.If) and not any(each is node for each in value_operands(parent) or ()):
            return []
        if isinstance(parent, exp.Alias) and (uses := tracer.uses(node)):
            return [each for use in uses for each in scalings(tracer, use, factor, totalled)]
        node, totalled = parent, totalled or isinstance(parent, _TOTALS)
    return [factor] if totalled else []


def _joins(joined: list[ColumnPair]) -> _Found:
    for pair in joined:
        for one, other in (pair, pair[::-1]):
            # A join is a habit of the column that refers, not of the key that it refers to.
            if one.name != other.name and not one.column.unique and one.name != "id":
                yield one, TraitKind.JOINS, (other.table.urn, other.name)


def _measures(reading: QueryReading) -> _Found:
    for column in reading.tracer.nodes(exp.Column):
        if not (source := reading.column(column)):
            continue
        parent = column.parent
        if isinstance(parent, exp.Nullif) and (value := _constant(parent.expression)):
            yield source, TraitKind.NULLS_OUT, (value,)
        yield source, TraitKind.USES, ()
        is_grouped = any(key is column for key in group_keys(column.parent_select or exp.Select()))
        if is_grouped and type_family(source.column.type) == "time":
            yield source, TraitKind.BY_DATE, ()
        for factor in scalings(reading.tracer, column):
            yield source, TraitKind.TOTALS, ()
            if factor != 1:
                yield source, TraitKind.SCALES, (str(factor),)


def _filters(reading: QueryReading) -> _Found:
    for select in reading.tracer.nodes(exp.Select):
        optional = {join.this.alias_or_name.lower() for join in joins_of(select) if join.side}
        for part in (part for clause in row_filters(select) for part in conjuncts(clause)):
            if part.find(exp.Select, exp.AggFunc, exp.Placeholder, exp.Parameter):
                continue
            sources = [reading.column(column) for column in part.find_all(exp.Column)]
            if len({source and (source.path, source.name) for source in sources}) != 1 or not (source := sources[0]):
                continue
            for kind, detail in _condition(part, source):
                # After an outer join, IS NULL looks for rows that have no match.
                is_anti_join = (
                    kind is TraitKind.IS_NULL and source.path[0].alias in optional and source.column.unique is not False
                )
                if not (is_anti_join and part.find_ancestor(exp.Where, exp.Join) is select.args.get("where")):
                    yield source, kind, detail
            if _may_guard(part, source):
                yield source, TraitKind.GUARDS, (_unqualified(part, source.name),)


def _may_guard(test: exp.Expr, source: SourceColumn) -> bool:
    is_comparison = type(test) in (*ORDERINGS, exp.NEQ) and isinstance(test.this, exp.Column)
    if not is_comparison or not _constant(test.expression) or looks_like_key(source.column):
        return False
    return test.expression.is_number or bool(PLACEHOLDER_DATE.fullmatch(constant_text(test.expression) or ""))


def _lists(reading: QueryReading) -> _Found:
    for test in reading.tracer.nodes(exp.In, exp.EQ, exp.NEQ):
        values = _value_test(test)[1]
        if values and (source := reading.column(test.this)) and type_family(source.column.type) != "time":
            yield source, TraitKind.LISTS, values


def _condition(part: exp.Expr, source: SourceColumn) -> Iterator[tuple[TraitKind, tuple[str, ...]]]:
    if _is_null_test(part):
        yield TraitKind.IS_NULL, ()
        return
    tested, keeps_null = part, False
    if isinstance(part, exp.Or):
        rest = [side for side in map(unwrap, (part.left, part.right)) if not _is_null_test(side)]
        tested, keeps_null = (rest[0], True) if len(rest) == 1 else (part, False)
    is_dated = type_family(source.column.type) == "time" or any(
        cast.to.is_type(*exp.DataType.TEMPORAL_TYPES) for cast in part.find_all(exp.Cast)
    )
    keeps, values = _value_test(tested)
    if values and not keeps:
        yield from ((TraitKind.EXCLUDES, (value,)) for value in values)
        if keeps_null or tested.find(exp.Coalesce, exp.NullSafeNEQ, exp.Is):
            yield TraitKind.KEEPS_NULL, ()
    elif is_dated:
        # A period belongs to the question, but the last possible day marks a row as current.
        if len(values) == 1 and "'9999-" in values[0]:
            yield TraitKind.ONLY, values
        elif len(values) == 1:
            yield TraitKind.ONE_DATE, ()
    elif values and not keeps_null:
        yield TraitKind.ONLY, values
    elif len(sql := _unqualified(part, source.name)) <= _MAX_CONDITION_CHARS:
        yield TraitKind.CONDITION, (sql,)


def _value_test(test: exp.Expr) -> tuple[bool, tuple[str, ...]]:
    """Whether it keeps or leaves out the values, and which. A flag always leaves out its other value."""
    keeps, test = True, unwrap(test)
    while isinstance(test, exp.Not):
        keeps, test = not keeps, unwrap(test.this)
    subject: exp.Expr = test
    operands: list[exp.Expr] = [exp.true()]
    if isinstance(test, exp.In):
        subject, operands = test.this, test.expressions
    elif isinstance(test, exp.EQ | exp.NEQ | exp.NullSafeEQ | exp.NullSafeNEQ | exp.Is):
        subject, other = (test.right, test.left) if _constant(test.left) else (test.left, test.right)
        keeps, operands = (
            keeps != (isinstance(test, exp.NEQ | exp.NullSafeNEQ) or bool(test.args.get("negate"))),
            [other],
        )
    values = sorted({_constant(operand) for operand in operands})
    subject = unwrap(subject)
    is_column = isinstance(subject.this if isinstance(subject, exp.Coalesce) else subject, exp.Column)
    if not (is_column and all(values) and len(values) <= _MAX_VALUES):
        return keeps, ()
    if keeps and len(values) == 1 and values[0] in _OPPOSITE:
        return False, (_OPPOSITE[values[0]],)
    return keeps, tuple(values)


def _is_null_test(test: exp.Expr) -> bool:
    is_null = isinstance(test, exp.Is) and isinstance(test.expression, exp.Null) and not test.args.get("negate")
    return is_null and isinstance(unwrap(test.this), exp.Column)


def _constant(node: exp.Expr) -> str:
    """A literal as SQL; empty for anything else."""
    node = unwrap(node)
    if isinstance(node, exp.Cast) and node.this.is_string and node.to.is_type(*exp.DataType.TEMPORAL_TYPES):
        return f"{'DATE' if node.to.is_type('date') else 'TIMESTAMP'} {node.this.sql('trino')}"
    is_literal = isinstance(node.this if isinstance(node, exp.Neg) else node, exp.Literal | exp.Boolean)
    return sql if is_literal and len(sql := node.sql("trino", comments=False)) <= _MAX_CONDITION_CHARS else ""


def _unqualified(condition: exp.Expr, name: str) -> str:
    def plain(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Cast) and (date := _constant(node)):
            return exp.var(date)
        return exp.var(quote_identifier(name)) if isinstance(node, exp.Column) else node

    return condition.transform(plain).sql("trino", comments=False)


def _latest_rows(reading: QueryReading) -> _Found:
    tracer = reading.tracer
    for window in tracer.nodes(exp.Window):
        order = window.args.get("order")
        ranks_by_recency = (
            isinstance(window.this, exp.RowNumber | exp.Rank) and order and order.expressions[0].args.get("desc")
        )
        if order and ranks_by_recency and any(map(_is_first, [window, *tracer.uses(window)])):
            yield from _latest(reading, order.expressions[0].this, window.args.get("partition_by") or [])
    for pick in tracer.nodes(exp.ArgMax):
        yield from _latest(reading, pick.expression, group_keys(pick.parent_select or exp.Select()))
    for greatest in tracer.nodes(exp.Max):
        select, by = tracer.select_of(greatest), reading.column(greatest.this)
        if not (select and by):
            continue
        tests = [use.parent for use in [select.parent, *tracer.uses(greatest)] if use]
        sides = [reading.column(side) for test in tests for side in _equated(test)]
        if not any(side and (side.table.urn, side.name) == (by.table.urn, by.name) for side in sides):
            continue
        if keys := group_keys(select) or _correlated_keys(reading, select):
            yield from _latest(reading, greatest.this, keys)
        else:
            yield by, TraitKind.ONE_DATE, ()
            yield by, TraitKind.LAST_DATE, ()


def _equated(test: exp.Expr | None) -> list[exp.Expr]:
    """Also the members of a row, as in `(id, version) IN (SELECT ...)`."""
    if isinstance(test, exp.In):
        return test.this.expressions if isinstance(test.this, exp.Tuple) else [test.this]
    return [test.left, test.right] if isinstance(test, exp.EQ) else []


def _latest(reading: QueryReading, by: exp.Expr, keys: list[exp.Expr]) -> _Found:
    source, columns = reading.column(by), [reading.column(key) for key in keys]
    names = [column.name for column in columns if column and source and column.path == source.path]
    if source and names and len(names) == len(keys):
        yield source, TraitKind.LATEST, tuple(sorted(names))


def _is_first(rank: exp.Expr) -> bool:
    return isinstance(rank.parent, exp.EQ | exp.LTE) and constant_of(rank.parent.expression) == 1


def _correlated_keys(reading: QueryReading, select: exp.Select) -> list[exp.Expr]:
    """The subquery's own columns that it equates with the outer query's."""
    keys = []
    for part in (part for clause in row_filters(select) for part in conjuncts(clause) if isinstance(part, exp.EQ)):
        sources = [(side, source) for side in (part.left, part.right) if (source := reading.column(side))]
        own = [side for side, source in sources if source.path[0].select is select]
        if (len(sources), len(own)) == (2, 1):
            keys += own
    return keys
