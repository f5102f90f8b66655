"""Compares one result of a statement with a term's definition."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from sqlglot import exp

from tacit.catalog.model.definitions import SqlDefinition
from tacit.checks.context import CheckContext
from tacit.sql.arithmetic import constant_of
from tacit.sql.columns import Output, branches, conjuncts, row_filters, unwrap
from tacit.sql.fragments import conditions_in, parse_fragment
from tacit.sql.periods import Period, calendar_part, end_of, period_of, start_of
from tacit.text.terms import term_words


@dataclass(frozen=True)
class _Result:
    """An output with everything that decides which rows and columns go into it."""

    context: CheckContext
    definition: SqlDefinition
    name: str
    expressions: list[exp.Expr]
    conditions: list[exp.Expr]
    is_asked: bool
    """Whether the question names the term, where the result's own name does not."""

    def tests_of(self, column: str) -> list[exp.Expr]:
        columns = (node for condition in self.conditions for node in condition.find_all(exp.Column))
        return list({id(node): node.parent for node in columns if node.parent and self.names(node, column)}.values())

    def names(self, node: exp.Expr, column: str) -> bool:
        known = self.context.column(node)
        return known is not None and known.name == column and self.definition.urn in known.table.urns

    def uses(self, column: str, nodes: list[exp.Expr]) -> bool:
        fed = (known for node in nodes for known in self.context.feeding(node)[0])
        return any(known.name == column and self.definition.urn in known.table.urns for known in fed)


def left_out(context: CheckContext, output: Output, definition: SqlDefinition, *, is_asked: bool) -> list[str] | None:
    """The parts of the definition that the output lacks; None if it is not computed from the definition's table."""
    columns, expressions = context.feeding(output.expression)
    if not columns and not any(expression.find(exp.AggFunc) for expression in expressions):
        return None
    selects = _selects_behind(context, output.expression)
    read = [context.tables.get(source.table or ()) for select in selects for source in context.tracer.sources(select)]
    if definition.kind == "measure" and columns:
        read = [known.table for known in columns]
    if not any(table and definition.urn in table.urns for table in read):
        return None
    groups = [key for select in selects for key in _breakdown(select)]
    conditions = [condition for select in selects for condition in row_filters(select)] + expressions + groups
    result = _Result(
        context, definition, context.question if is_asked else output.name, expressions, conditions, is_asked
    )
    formula = parse_fragment(definition.sql)
    missing, required = [], [definition.filter] if definition.filter else []
    if definition.kind == "measure":
        for column in formula.find_all(exp.Column):
            # A column that the formula only tests may as well be tested in WHERE.
            name = column.name.lower()
            if name in definition.columns and not result.uses(name, conditions if _is_tested(column) else expressions):
                missing.append(column.name)
    elif definition.kind == "period" and _takes_calendar_period(result, formula):
        missing.append(definition.sql)
    elif isinstance(unwrap(formula), exp.Predicate | exp.Connector | exp.Not | exp.Column):
        required.append(definition.sql)
    elif not is_asked and _is_plain_calendar(output.expression) and not _is_plain_calendar(formula):
        missing.append(definition.sql)
    parts = (part for condition in required for part in conditions_in(condition))
    return list(dict.fromkeys([*missing, *(written for part, written in parts if not _is_applied(result, part))]))


def _is_tested(column: exp.Column) -> bool:
    """Also a flag on its own, as in `CASE WHEN is_paid`."""
    node: exp.Expr = column
    while (parent := node.parent) is not None:
        is_condition = isinstance(parent, exp.If | exp.Case) and node.arg_key == "this"
        if is_condition or isinstance(parent, exp.Predicate | exp.Where | exp.CountIf):
            return True
        node = parent
    return False


def _takes_calendar_period(result: _Result, formula: exp.Expr) -> bool:
    """Whether a period that comes round again, such as a fiscal year or a season, is taken for the calendar's own."""
    context = result.context
    if _is_plain_calendar(formula) or period_of(formula, lambda _: True, context.today).is_bounded:
        return False
    grain = calendar_part(formula)[1] or ("MONTH" if formula.find(exp.TimestampTrunc, exp.DateTrunc) else "YEAR")
    asked = Period()
    for part in (part for condition in result.conditions for part in conjuncts(condition)):
        if any(result.uses(name, [part]) for name in result.definition.columns):
            period = period_of(part, lambda _: True, context.today, context.tracer.computed)
            if not period.is_bounded:
                return False
            asked &= period
    if asked.first == Period().first or asked.last == Period().last:
        return False
    return (asked.first, asked.last) == (start_of(asked.first, grain), end_of(asked.first, grain))


def _selects_behind(context: CheckContext, expression: exp.Expr) -> list[exp.Select]:
    """Its own query, and every query that feeds it, filters it or reads from it."""
    tracer = context.tracer
    own, outermost = tracer.select_of(expression), branches(tracer.tree)
    selects = [own] if own and any(own is each for each in outermost) else [*outermost, *filter(None, [own])]
    found: dict[int, exp.Select] = {}
    for select in selects:
        tracer.spend()
        if id(select) not in found:
            found[id(select)] = select
            selects += [inner for source in tracer.sources(select) for inner in branches(source.query)]
            selects += [inner for node in (expression, *row_filters(select)) for inner in node.find_all(exp.Select)]
    return list(found.values())


def _breakdown(select: exp.Select) -> list[exp.Expr]:
    """What a grouped query splits its result by, which shows the part that a filter would have kept."""
    grouped = select.args.get("group")
    return [item for item in select.expressions if grouped and not item.find(exp.AggFunc)]


def _is_plain_calendar(expression: exp.Expr) -> bool:
    subject, grain, _ = calendar_part(expression)
    return bool(grain) and isinstance(subject, exp.Column)


def _is_applied(result: _Result, required: exp.Expr) -> bool:
    """Only a plain difference counts: a condition that is written another way is taken on trust."""
    # Columns in a subquery belong to other tables.
    names = [name for node in required.find_all(exp.Column) if (name := node.name.lower()) in result.definition.columns]
    used = all(result.uses(name, result.conditions) for name in names)
    if required.find(exp.Select):
        read = {ref.parts[-1] for ref in result.context.statement.tables}
        return used and any(table.name.lower() in read for table in required.find_all(exp.Table))
    if len(set(names)) != 1:
        return used
    tests = result.tests_of(names[0])
    # A question may ask for all that a term does not cover, and the query then draws the same line.
    if result.is_asked and _constants([required]) and _constants([required]) == _constants(tests):
        return True
    wanted = period_of(required, lambda _: True, result.context.today)
    if wanted.is_bounded:
        return _is_within(result, wanted, names[0] if used else None)
    if not used or not _admits_same_values(result, required, tests):
        return False
    return not _draws_another_line(result, required, tests)


def _constants(tests: list[exp.Expr]) -> set[str]:
    return {node.name.lower() for test in tests for node in test.find_all(exp.Literal)}


def _is_within(result: _Result, wanted: Period, column: str | None) -> bool:
    """With no `column`, another date may stand in: a fiscal year holds for any date."""
    context, asked = result.context, Period()
    is_subject = partial(result.names, column=column) if column else lambda _: True
    for condition in result.conditions:
        asked &= period_of(condition, is_subject, context.today, context.tracer.computed)
    if not asked.is_bounded or asked.has_unknown_end or any(each.find(exp.If) for each in result.expressions):
        return column is not None or asked.is_bounded or any(_tests_dates(result, each) for each in result.expressions)
    # A part of the period, such as one of its quarters, is within it.
    return wanted.first <= asked.first and asked.last <= wanted.last


def _tests_dates(result: _Result, expression: exp.Expr) -> bool:
    tests = expression.find_all(exp.Predicate)
    return any(period_of(test, lambda _: True, result.context.today).is_bounded for test in tests)


def _admits_same_values(result: _Result, required: exp.Expr, tests: list[exp.Expr]) -> bool:
    listed = set() if isinstance(required, exp.NEQ) else _listed(required)
    if not listed:
        return True
    if len(tests) == 1 and (excluded := _excluded(tests[0])):
        known = result.context.column(tests[0].this)
        stored = known.column.values.values if known and known.column.values else ()
        return all(isinstance(each, str) for each in listed) and {each.lower() for each in stored} <= excluded | listed
    positive = (test for test in tests if not isinstance(test, exp.NEQ) and not test.find_ancestor(exp.Not))
    given = list(filter(None, map(_listed, positive)))
    admitted = set[object]().union(*given)
    # `patron_supporters` is named for the part of the segment that it takes.
    is_named_part = admitted < listed and all({*term_words(str(v))} <= {*term_words(result.name)} for v in admitted)
    return not given or listed == admitted or listed in given or is_named_part


def _excluded(test: exp.Expr) -> set[object]:
    """The values that a whole query leaves out with `<>` or `NOT IN`."""
    whole = test.parent if isinstance(test, exp.In) and isinstance(test.parent, exp.Not) else test
    return _listed(test) if isinstance(whole, exp.NEQ | exp.Not) and _always_applies(whole) else set()


def _draws_another_line(result: _Result, required: exp.Expr, tests: list[exp.Expr]) -> bool:
    """Whether the one test of the column is a looser threshold, or a stricter one that the question did not ask for."""
    tests = [test for test in tests if not isinstance(test, exp.AggFunc)]
    if len(tests) != 1 or not (result.is_asked or _always_applies(tests[0])):
        return False
    number = result.context.arithmetic.number(tests[0].this) if isinstance(tests[0], exp.Binary) else None
    step = int(number is not None and number.kind == "integer")
    wanted, given = _threshold(required, step), _threshold(tests[0], step)
    if not (wanted and given and wanted[0] == given[0]):
        return False
    is_unasked = result.is_asked and not any(word.isdigit() and len(word) != 4 for word in term_words(result.name))
    return given[1] < wanted[1] or (is_unasked and given[1] > wanted[1])


def _threshold(test: exp.Expr, step: int) -> tuple[int, Fraction] | None:
    """As a sign and a least value, for `sign * column >= least`."""
    if not isinstance(test, exp.GT | exp.GTE | exp.LT | exp.LTE) or (limit := constant_of(test.expression)) is None:
        return None
    sign = 1 if isinstance(test, exp.GT | exp.GTE) else -1
    least = sign * limit + step * isinstance(test, exp.GT | exp.LT)
    return (sign, least) if isinstance(test.this, exp.Column) else None


def _always_applies(test: exp.Expr) -> bool:
    parent = test.parent
    while isinstance(parent, exp.And | exp.Paren):
        parent = parent.parent
    return isinstance(parent, exp.Where)


def _listed(condition: exp.Expr) -> set[object]:
    """The values that `=`, `<>` or `IN` holds a column against. Letter case is another check's business."""
    if not isinstance(condition, exp.EQ | exp.NEQ | exp.In) or not isinstance(condition.this, exp.Column):
        return set()
    options = condition.expressions or [condition.expression]
    if not all(isinstance(option, exp.Literal) for option in options):
        return set()
    return {option.name.lower() if option.is_string else constant_of(option) for option in options}
