"""A result is named for a defined term and leaves out part of its definition."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from sqlglot import exp

from tacit.catalog.model.definitions import SqlDefinition, StoredDefinition
from tacit.catalog.model.units import unit_claimed_by
from tacit.checks.context import CheckContext, Issue
from tacit.sql.arithmetic import constant_of
from tacit.sql.columns import Output, branches, row_filters, unwrap
from tacit.sql.fragments import conditions_in, parse_fragment
from tacit.sql.periods import Period, calendar_part, period_of
from tacit.text.terms import term_words
from tacit.text.words import MONTHS

# Words that leave a term's meaning alone. Any other, such as `gross` or `refunded`, names something else.
_NEUTRAL = (
    frozenset(
        term_words(
            """total sum overall all net our company the of in for by to is n num number count cnt amount value figure
        daily weekly monthly quarterly yearly annual day week month quarter year ytd mtd qtd fy q h last this current
        prior previous"""
        )
    )
    | MONTHS
)
_NEGATING = frozenset(
    term_words("non not other excluding excl ex without except outside before after since until pre post vs versus")
)


@dataclass(frozen=True)
class _Result:
    """An output with everything that decides which rows and columns go into it."""

    reading: CheckContext
    definition: SqlDefinition
    name: str
    expressions: list[exp.Expr]
    conditions: list[exp.Expr]

    def names(self, node: exp.Expr, column: str) -> bool:
        known = self.reading.column(node)
        return known is not None and known.name == column and self.definition.urn in known.table.urns

    def uses(self, column: str, nodes: list[exp.Expr]) -> bool:
        fed = (known for node in nodes for known in self.reading.feeding(node)[0])
        return any(known.name == column and self.definition.urn in known.table.urns for known in fed)


def definition_mismatch(reading: CheckContext) -> Iterator[Issue]:
    definitions = [each for each in reading.definitions if each.definition.is_term and not each.missing]
    for output in reading.tracer.outputs() if definitions else ():
        named = _named_by(reading, output.name, definitions)
        gaps = [(stored, _left_out(reading, output, stored.definition)) for stored in named]
        # While an author's correction awaits review a term has two definitions, and following either is right.
        followed = {term_words(stored.definition.term) for stored, missing in gaps if missing == []}
        for stored, missing in gaps:
            definition = stored.definition
            if missing and term_words(definition.term) not in followed:
                message = f'{output.name} is named for "{definition.term}" but leaves out {" and ".join(missing)}.'
                details = {"definition": definition.statement} if definition.validated else {}
                yield Issue(message, stored.reference, details=details)


def _named_by(reading: CheckContext, name: str, definitions: list[StoredDefinition]) -> list[StoredDefinition]:
    words = term_words(name)
    matches = [
        (stored, set(term))
        for stored in definitions
        for term in map(term_words, (stored.definition.term, *stored.definition.synonyms))
        if term and set(term) <= set(words)
    ]
    if not matches or _NEGATING.intersection(words):
        return []
    # "net sales" is not also "sales".
    matches = [(stored, term) for stored, term in matches if not any(term < other for _, other in matches)]
    literals = (node.name for node in reading.tracer.nodes(exp.Literal)[:200] if node.is_string)
    explained = _NEUTRAL.union(*(term for _, term in matches), *map(term_words, literals))
    unexplained = [word for word in words if not (word in explained or word.isdigit() or unit_claimed_by(word))]
    # What is counted within a segment or a period may be called anything; a qualified measure is another measure.
    kept = [stored for stored, _ in matches if stored.definition.kind != "measure" or not unexplained]
    return [
        stored for stored in {id(stored): stored for stored in kept}.values() if not _varies(reading, stored, words)
    ]


def _varies(reading: CheckContext, stored: StoredDefinition, words: tuple[str, ...]) -> bool:
    """Whether the name states a value of a column that the definition fixes, as `refunded_revenue` does."""
    definition = stored.definition
    own = set(term_words(f"{definition.term} {definition.sql} {definition.filter}"))
    columns = [
        column
        for table in reading.tables.values()
        if definition.urn in table.urns
        for name in definition.columns
        if (column := table.column(name))
    ]
    values = (value for column in columns if column.values for value in column.values.values)
    return any(word in words and word not in own for value in values for word in term_words(value))


def _left_out(reading: CheckContext, output: Output, definition: SqlDefinition) -> list[str] | None:
    """The parts of the definition that the output lacks; None if it is not computed from the definition's table."""
    columns, expressions = reading.feeding(output.expression)
    if not columns and not any(expression.find(exp.AggFunc) for expression in expressions):
        return None
    selects = _selects_behind(reading, output.expression)
    read = [reading.tables.get(source.table or ()) for select in selects for source in reading.tracer.sources(select)]
    if definition.kind == "measure" and columns:
        read = [known.table for known in columns]
    if not any(table and definition.urn in table.urns for table in read):
        return None
    groups = [key for select in selects for key in _breakdown(select)]
    conditions = [condition for select in selects for condition in row_filters(select)] + expressions + groups
    result = _Result(reading, definition, output.name, expressions, conditions)
    formula = parse_fragment(definition.sql)
    missing, required = [], [definition.filter] if definition.filter else []
    if definition.kind == "measure":
        for column in formula.find_all(exp.Column):
            # A column that the formula only tests may as well be tested in WHERE.
            tested = column.find_ancestor(exp.Predicate) is not None
            name = column.name.lower()
            if name in definition.columns and not result.uses(name, conditions if tested else expressions):
                missing.append(column.name)
    elif isinstance(unwrap(formula), exp.Predicate | exp.Connector | exp.Not | exp.Column):
        required.append(definition.sql)
    elif _is_plain_calendar(output.expression) and not _is_plain_calendar(formula):
        missing.append(definition.sql)
    parts = (part for condition in required for part in conditions_in(condition))
    return list(dict.fromkeys([*missing, *(written for part, written in parts if not _is_applied(result, part))]))


def _selects_behind(reading: CheckContext, expression: exp.Expr) -> list[exp.Select]:
    """Its own query, and every query that feeds it, filters it or reads from it."""
    tracer = reading.tracer
    selects = [*branches(tracer.tree), *filter(None, [tracer.select_of(expression)])]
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
    if len(set(names)) != 1 or required.find(exp.Select):
        return used
    wanted = period_of(required, lambda _: True, result.reading.today)
    if wanted.is_bounded:
        return _is_within(result, wanted, names[0] if used else None)
    columns = (node for condition in result.conditions for node in condition.find_all(exp.Column))
    tests = list({id(node): node.parent for node in columns if node.parent and result.names(node, names[0])}.values())
    return used and _admits_same_values(result, required, tests) and not _is_looser(result, required, tests)


def _is_within(result: _Result, wanted: Period, column: str | None) -> bool:
    """With no `column`, another date may stand in: a fiscal year holds for any date."""
    reading, asked = result.reading, Period()
    is_subject = partial(result.names, column=column) if column else lambda _: True
    for condition in result.conditions:
        asked &= period_of(condition, is_subject, reading.today, reading.tracer.computed)
    if not asked.is_bounded or asked.has_unknown_end or any(each.find(exp.If) for each in result.expressions):
        return column is not None or asked.is_bounded or any(_tests_dates(result, each) for each in result.expressions)
    # A part of the period, such as one of its quarters, is within it.
    return wanted.first <= asked.first and asked.last <= wanted.last


def _tests_dates(result: _Result, expression: exp.Expr) -> bool:
    tests = expression.find_all(exp.Predicate)
    return any(period_of(test, lambda _: True, result.reading.today).is_bounded for test in tests)


def _admits_same_values(result: _Result, required: exp.Expr, tests: list[exp.Expr]) -> bool:
    listed = set() if isinstance(required, exp.NEQ) else _listed(required)
    if not listed:
        return True
    if len(tests) == 1 and (excluded := _excluded(tests[0])):
        known = result.reading.column(tests[0].this)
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


def _is_looser(result: _Result, required: exp.Expr, tests: list[exp.Expr]) -> bool:
    """Whether the one test of the column is a threshold that lets more through than the definition's does."""
    if len(tests) != 1 or not _always_applies(tests[0]):
        return False
    number = result.reading.arithmetic.number(tests[0].this) if isinstance(tests[0], exp.Binary) else None
    step = int(number is not None and number.kind == "integer")
    wanted, given = _threshold(required, step), _threshold(tests[0], step)
    return bool(wanted and given and wanted[0] == given[0] and given[1] < wanted[1])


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
