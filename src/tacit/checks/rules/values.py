"""The rules on what a column's values mean: `missing`, `codes` and `joins`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal

from sqlglot import exp

from tacit.catalog.model.definitions import SqlDefinition, shown_value
from tacit.checks.context import KnownColumn
from tacit.checks.rules.breach import Breach
from tacit.checks.rules.scans import JoinSide, Scan, comparison_around, is_in_ratio, operand_holding
from tacit.references import quote_identifier
from tacit.sql.columns import group_keys, unwrap
from tacit.sql.literals import ORDERINGS, Value, constant_text, is_temporal, typed_literal, typed_value
from tacit.sql.periods import period_of
from tacit.sql.spans import Edit
from tacit.text.words import squash


def missing(scan: Scan, rule: SqlDefinition) -> Iterator[Breach]:
    column = scan.table.column(rule.column)
    uses = scan.uses(rule.column)
    if column is None or not uses:
        return
    placeholders = [value for text in rule.values if (value := typed_value(text, column.type)) is not None]
    admitted = {id(node): _admits(scan, node, placeholders, column.type) for node in uses}
    if False in admitted.values() or any(_is_group_key(scan, node) for node in uses):
        return
    misled = [node for node in uses if admitted[id(node)] or _distorts(scan, node, placeholders)]
    if not misled:
        return
    context = scan.scans.context
    shown = " or ".join(map(shown_value, rule.values[:5]))
    message = f"{scan.table.short_name}.{column.name} holds {shown} where it has no value, and this query takes that"
    after = "".join(f", {typed_literal(text, column.type)})" for text in rule.values)
    wraps = [context.spans.wrap(node, "NULLIF(" * len(rule.values), after) for node in misled]
    # A share's denominator would have to lose the same rows.
    certain = all(wraps) and not any(is_in_ratio(node) for node in misled)
    edits = [edit for wrap in wraps for edit in wrap or ()] if certain else []
    yield Breach(scan, f"{message} for a real one.", edits=edits)


def _admits(scan: Scan, node: exp.Column, placeholders: list[Value], column_type: str) -> bool | None:
    """True if a test here misjudges a placeholder. False if it names one, leaves them out, or can't be judged."""
    if isinstance(node.parent, exp.Nullif | exp.Case) and node.arg_key == "this":
        return False
    if (test := comparison_around(node)) is None:
        return None
    if isinstance(test, exp.Is):
        # Beside a sum, IS NOT NULL only looks like the remedy; on its own it misses the placeholders.
        return True
    others = [constant_text(each) for each in test.iter_expressions() if each is not operand_holding(test, node)]
    bounds = [typed_value(text, column_type) for text in others if text is not None]
    if any(bound in placeholders for bound in bounds) and not isinstance(test, exp.GTE | exp.LTE | exp.Between):
        return False
    if others == [None] and isinstance(test, exp.EQ) and scan.partners(node.name):
        return None
    return any(_passes(scan, test, node, value, bounds) for value in placeholders)


def _passes(scan: Scan, test: exp.Expr, node: exp.Column, value: Value, bounds: list[Value | None]) -> bool:
    """Whether a range lets the placeholder through with real values. One that hugs it is about the placeholder."""
    choice = test.find_ancestor(exp.Not, exp.If, exp.Select)
    if isinstance(choice, exp.Not) or (isinstance(choice, exp.If) and isinstance(choice.args["true"], exp.Null)):
        return False
    if isinstance(value, datetime):
        today = scan.scans.context.today
        period = period_of(test, lambda subject: subject is node, today)
        # A date in the far future stands for "still open", and is meant to pass.
        is_inside = period.is_bounded and period.first <= value.date() <= min(period.last, today)
        return is_inside and period.last.year > value.year + 1
    if not isinstance(value, Decimal) or unwrap(test.this) is not node or not bounds or None in bounds:
        return False
    if isinstance(test, exp.Between) and len(bounds) == 2:
        return ORDERINGS[exp.GTE](value, bounds[0]) and ORDERINGS[exp.LTE](value, bounds[1])
    if type(test) not in ORDERINGS or not isinstance(bound := bounds[0], Decimal):
        return False
    if isinstance(test, exp.LT | exp.LTE):
        hugs = value <= 0 and bound <= int(isinstance(test, exp.LT))
    else:
        hugs = value > 0 and 10 * bound >= 9 * value
    return ORDERINGS[type(test)](value, bound) and not hugs


def _is_group_key(scan: Scan, node: exp.Column) -> bool:
    select = scan.scans.tracer.select_of(node)
    return select is not None and any(unwrap(key) is node for key in group_keys(select))


def _distorts(scan: Scan, node: exp.Column, placeholders: list[Value]) -> bool:
    """Whether the value goes into an aggregate, here or under another name, that a placeholder would change."""
    if comparison_around(node):
        return False
    today = datetime.combine(scan.scans.context.today, datetime.min.time(), UTC)
    aggregate = node.find_ancestor(exp.AggFunc, exp.Select)
    if isinstance(aggregate, exp.AggFunc):
        if unwrap(aggregate.this) is not node:
            return not isinstance(aggregate, exp.ArgMax | exp.ArgMin | exp.Lag | exp.Lead)
        if isinstance(aggregate, exp.Sum):
            return any(value != 0 for value in placeholders) or (is_in_ratio(aggregate) and not _is_per_day(scan, node))
        if isinstance(aggregate, exp.Max):
            return not all(_is_lowest(value, today) for value in placeholders)
        if isinstance(aggregate, exp.Min):
            return not all(_is_highest(value, today) for value in placeholders)
        return not isinstance(aggregate, exp.AnyValue | exp.ArgMax | exp.ArgMin | exp.ArrayAgg | exp.Lag | exp.Lead)
    named = node.find_ancestor(exp.Alias, exp.Select)
    later = scan.scans.tracer.uses(named.this) if isinstance(named, exp.Alias) else []
    return any(use.find_ancestor(exp.AggFunc) for use in later) and not any(map(comparison_around, later))


def _is_per_day(scan: Scan, node: exp.Column) -> bool:
    """Whether its total is divided by a number of dates, to which a row with a zero adds nothing."""
    division = node.find_ancestor(exp.Div)
    divisor = scan.scans.context.feeding(division.expression)[0] if division else []
    return bool(divisor) and all(is_temporal(known.column.type) for known in divisor)


def _is_lowest(value: Value, today: datetime) -> bool:
    return value < today if isinstance(value, datetime) else isinstance(value, Decimal) and value <= 0


def _is_highest(value: Value, today: datetime) -> bool:
    return value > today if isinstance(value, datetime) else isinstance(value, Decimal) and set(str(value)) == {"9"}


def codes(scan: Scan, rule: SqlDefinition) -> Iterator[Breach]:
    column = scan.table.column(rule.column)
    if column is None:
        return
    label = f"{scan.table.short_name}.{column.name}"
    meanings = dict(zip(rule.values, rule.meanings, strict=True))
    known = {typed_value(code, column.type): code for code in rule.values}
    stored = column.values.values if column.values else ()
    tested = []
    for option in _compared_values(scan, rule.column):
        text = constant_text(option) or ""
        if (value := typed_value(text, column.type)) is not None and value in known:
            tested.append(known[value])
        elif text in stored:
            continue
        elif meant := [code for code, meaning in meanings.items() if squash(meaning) == squash(text)]:
            fix = typed_literal(meant[0], column.type)
            edits = scan.scans.context.spans.replace(option, fix) if len(meant) == 1 else None
            message = f"{label} holds codes: {shown_value(text)} is stored as {' or '.join(map(shown_value, meant))}."
            yield Breach(scan, message, edits=edits or ())
        elif rule.exhaustive and not stored:
            yield Breach(
                scan, f"{shown_value(text)} is none of the codes of {scan.table.short_name}.{rule.instruction}."
            )
    for meaning in dict.fromkeys(meanings[code] for code in tested):
        if left := [code for code in meanings if squash(meanings[code]) == squash(meaning) and code not in tested]:
            others = " and ".join(map(shown_value, left))
            yield Breach(scan, f'In {label}, "{meaning}" is also stored as {others}, which this query leaves out.')


def _compared_values(scan: Scan, column: str) -> Iterator[exp.Expr]:
    """The constants that the bare column is tested against for equality."""
    for node in scan.uses(column):
        test = node.parent
        options: list[exp.Expr] = []
        if isinstance(test, exp.EQ | exp.NEQ | exp.In):
            options = list(test.iter_expressions())
        elif isinstance(test, exp.Case) and node is test.this:
            options = [branch.this for branch in test.args["ifs"]]
        yield from (option for option in options if constant_text(option) is not None)


def joins(scan: Scan, rule: SqlDefinition) -> Iterator[Breach]:
    context = scan.scans.context
    rules = [each.definition for each in context.definitions if each.definition.kind == "joins"]
    matched = [
        (own, other)
        for own, other in scan.scans.joins
        if own.column and other.column and own.column.path[-1] is scan.relation
        if rule.target_urn in other.column.table.urns and other.column.path[-1] is not scan.relation
    ]
    right = {other.column.path for own, other in matched if other.column and _is_known_join(own, other, rules)}
    for own, other in matched:
        if own.column is None or other.column is None or other.column.path in right:
            continue
        # A table may refer to another in several roles, but not by its own key.
        by_own_key = other.column.name == rule.target_column.lower() and own.column.column.unique
        if own.column.name == rule.column.lower():
            wrong, name = other, rule.target_column
        elif by_own_key and own.column.table is not other.column.table:
            wrong, name = own, rule.column
        else:
            continue
        message = (
            f"{scan.table.short_name}.{rule.column} joins {other.column.table.short_name}.{rule.target_column}; "
            f"this query matches {own.column.label} with {other.column.label}."
        )
        yield Breach(scan, message, edits=_renamed(scan, wrong, name) or ())


def _is_known_join(own: JoinSide, other: JoinSide, rules: list[SqlDefinition]) -> bool:
    def states(rule: SqlDefinition, one: KnownColumn | None, two: KnownColumn | None) -> bool:
        if one is None or two is None or rule.urn not in one.table.urns or rule.target_urn not in two.table.urns:
            return False
        return (rule.column.lower(), rule.target_column.lower()) == (one.name, two.name)

    return any(states(rule, own.column, other.column) or states(rule, other.column, own.column) for rule in rules)


def _renamed(scan: Scan, side: JoinSide, name: str) -> list[Edit] | None:
    """Only where the column is read straight from its table: a subquery may not hand on the other."""
    if side.node is None or side.column is None or len(side.column.path) != 1 or side.column.path[0].renamed:
        return None
    alias = quote_identifier(side.column.path[0].alias)
    return scan.scans.context.spans.replace(side.node, f"{alias}.{quote_identifier(name.lower())}")
