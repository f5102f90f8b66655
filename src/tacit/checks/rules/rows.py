"""The rules on which rows count: `always`, `snapshot` and `latest`."""

from collections.abc import Iterator

from sqlglot import exp

from tacit.catalog.model.definitions import SqlDefinition
from tacit.catalog.model.units import is_conversion
from tacit.checks.rules.breach import Breach
from tacit.checks.rules.scans import (
    Scan,
    comparison_around,
    ignores_repeats,
    is_in_ratio,
    operand_holding,
)
from tacit.references import quote_identifier
from tacit.sql.aggregates import is_additive
from tacit.sql.arithmetic import constant_of
from tacit.sql.columns import Relation, branches, group_keys, row_filters, unwrap
from tacit.sql.fragments import columns_in, conditions_in
from tacit.sql.periods import Period, calendar_part, period_of, start_of

_GRAINS = ("", "SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "QUARTER", "YEAR")


def always(scan: Scan, rule: SqlDefinition) -> Iterator[Breach]:
    """A query that selects, groups or filters by a condition's column has met it, or is about the other rows."""
    if rule.column and not scan.uses(rule.column):
        return
    lacking = [
        written
        for part, written in conditions_in(rule.sql)
        if (names := columns_in(written)) and not any(_minds(scan, name, part) for name in names)
    ]
    if lacking:
        message = f"{scan.table.short_name} must be filtered on {' AND '.join(lacking)}, and this query is not."
        yield Breach(scan, message, conditions=lacking)


def _minds(scan: Scan, column: str, condition: exp.Expr) -> bool:
    if scan.is_starred(column):
        return True
    joins = scan.partners(column)
    # A join to a table that is itself narrowed may be how the rows are left out.
    if any(other.column is None or _is_narrowed(scan, other.column.path) for _, other in joins):
        return True
    uses = [node for node in scan.uses(column) if not any(node is own.node for own, _ in joins)]
    # A flag's total counts the rows that have it.
    is_flag = isinstance(condition, exp.NEQ) and constant_of(condition.expression) in (None, 1)
    if isinstance(condition, exp.GT | exp.GTE | exp.LT | exp.LTE | exp.NEQ) and not is_flag:
        uses = [node for node in uses if not _is_only_totalled(node)]
    return bool(uses)


def _is_only_totalled(node: exp.Column) -> bool:
    """To add up an amount is not to mind which values it has."""
    is_tested = comparison_around(node) or (isinstance(node.parent, exp.Nullif | exp.Case) and node.arg_key == "this")
    return not is_tested and node.find_ancestor(exp.Sum, exp.Avg) is not None


def _is_narrowed(scan: Scan, path: tuple[Relation, ...]) -> bool:
    scans = scan.scans
    joined = {id(side.node) for side, _ in scans.joins}
    nodes = (node for (relation, _), found in scans.mentions.items() if relation is path[-1] for node in found)
    return any(id(node) not in joined and node.find_ancestor(exp.Where, exp.Join) for node in nodes)


def snapshot(scan: Scan, rule: SqlDefinition) -> Iterator[Breach]:
    column, name = rule.column, scan.table.short_name
    if _divides_by_snapshots(scan, rule):
        return
    start = f"{name} holds a full snapshot for each {column}"
    if not scan.involves(column):
        if any(_counts_repeats(scan, step) for step in scan.next_steps()):
            quoted = quote_identifier(column.lower())
            newest = f"{quoted} = (SELECT max({quoted}) FROM {rule.table})"
            yield Breach(scan, f"{start}, and this query mixes them all: take one, such as the latest.", [newest])
    elif not _takes_one_snapshot(scan, rule) and (total := _adds_snapshots(scan, rule, scan.next_steps())):
        shown = scan.scans.context.show(total)
        yield Breach(scan, f"{start}, and {shown} adds several of them up: take one, or average their totals.")


def _divides_by_snapshots(scan: Scan, rule: SqlDefinition) -> bool:
    """Their number may be worked out anywhere: beside the total, in a subquery, or by another scan of the table."""
    context = scan.scans.context
    divisors = (context.feeding(division.expression)[0] for division in context.tracer.nodes(exp.Div))
    return any(known.table is scan.table and known.name == rule.column.lower() for each in divisors for known in each)


def _takes_one_snapshot(scan: Scan, rule: SqlDefinition) -> bool:
    uses, context = scan.uses(rule.column), scan.scans.context
    if scan.partners(rule.column) or any(_picks(scan, node, rule) for node in uses):
        return True
    asked = Period()
    for select in context.tracer.nodes(exp.Select):
        for condition in row_filters(select):
            context.tracer.spend()
            asked &= period_of(
                condition, lambda node: scan.is_column(node, rule.column), context.today, context.tracer.computed
            )
    grain = rule.grain or "DAY"
    return _fits("DAY", rule) and asked.is_bounded and start_of(asked.last, grain) <= asked.first


def _picks(scan: Scan, node: exp.Column, rule: SqlDefinition) -> bool:
    """Whether this use of the column singles out a snapshot, or ranks the rows by it."""
    if isinstance(node.find_ancestor(exp.Window, exp.ArgMax, exp.ArgMin, exp.Select), exp.Window | exp.AggFunc):
        return True
    order = node.find_ancestor(exp.Order, exp.Select)
    if isinstance(order, exp.Order) and order.parent and id(order.parent) in scan.scans.readers:
        return bool(order.parent.args.get("limit"))
    test = comparison_around(node)
    if test is None or isinstance(test.find_ancestor(exp.Not, exp.Or, exp.Select), exp.Not | exp.Or):
        return False
    if isinstance(test, exp.GTE):
        return any(isinstance(inner.expressions[0].unalias(), exp.Max) for inner in branches(test.expression))
    is_equality = isinstance(test, exp.EQ) or (isinstance(test, exp.In) and len(test.expressions) <= 1)
    return is_equality and _fits(calendar_part(operand_holding(test, node))[1], rule)


def _fits(grain: str, rule: SqlDefinition) -> bool:
    """Whether a stretch of this length holds at most one snapshot. A form that can't be judged is trusted."""
    return grain not in _GRAINS or _GRAINS.index(grain) <= _GRAINS.index(rule.grain or "DAY")


def _adds_snapshots(
    scan: Scan, rule: SqlDefinition, steps: list[exp.Select], *, totals: bool = False
) -> exp.Expr | None:
    """The aggregate that does. With `totals` the rows are one total for each snapshot, and may well be counted."""
    for select in steps:
        aggregates = scan.scans.aggregates(select)
        if _groups_by_snapshot(scan, select, rule):
            found = _adds_snapshots(scan, rule, scan.next_steps(select), totals=True) if aggregates else None
        else:
            sums = (each for each in aggregates if is_additive(each) and (isinstance(each, exp.Sum) or not totals))
            found = next((each for each in sums if not (is_in_ratio(each) or _is_averaged(each))), None)
        if found:
            return found
    return None


def _is_averaged(total: exp.Expr) -> bool:
    """`/ 3` takes the mean of three snapshots, where `/ 100` converts a unit."""
    division = total.find_ancestor(exp.Div, exp.Select)
    divisor = constant_of(division.expression) if isinstance(division, exp.Div) else None
    return divisor is not None and divisor > 1 and not is_conversion(divisor)


def _groups_by_snapshot(scan: Scan, select: exp.Select, rule: SqlDefinition) -> bool:
    tracer = scan.scans.tracer
    for key in map(tracer.computed, group_keys(select)):
        is_from_column = any(scan.is_column(node, rule.column) for node in key.find_all(exp.Column))
        if is_from_column and _fits(calendar_part(key)[1], rule):
            return True
    return False


def latest(scan: Scan, rule: SqlDefinition) -> Iterator[Breach]:
    if scan.involves(rule.column) or any(scan.uses(name) for name in rule.markers):
        return
    same = {*map(str.lower, rule.key), *rule.stable}
    sees_changes = any(name not in same and scan.involves(name) for name in scan.mentioned_columns())
    if sees_changes or any(_counts_repeats(scan, step, rule.key) for step in scan.next_steps()):
        message = (
            f"{scan.table.short_name} keeps old versions, and this query reads them all: "
            f"take the row with the highest {rule.column} for each {', '.join(rule.key)}."
        )
        yield Breach(scan, message, latest=rule)


def _counts_repeats(scan: Scan, select: exp.Select, key: tuple[str, ...] = ()) -> bool:
    """Whether the query's result changes when a row is there twice."""
    if not scan.collapses(select):
        return id(select) in scan.scans.results
    aggregates = [each for each in scan.scans.aggregates(select) if not ignores_repeats(each)]
    grouped = [unwrap(each) for each in group_keys(select)]
    if key and all(any(scan.is_column(node, name) for node in grouped) for name in key):
        # It asks how many versions each key has.
        return not all(isinstance(each, exp.Count) for each in aggregates)
    return bool(aggregates)
