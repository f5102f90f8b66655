"""A value is returned in another unit than its name, or the question, claims."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from sqlglot import exp

from tacit.catalog.model.units import ColumnUnit, Unit, is_near, sizes_in, unit_claimed_by
from tacit.checks.context import CheckContext, Issue, KnownColumn
from tacit.references import quote_identifier
from tacit.sql.arithmetic import constant_of, rounded_to
from tacit.sql.columns import Output, branches, unwrap, value_operands
from tacit.sql.spans import Edit
from tacit.text.words import identifier_words


class _Measured(NamedTuple):
    """A column's value times a constant."""

    known: KnownColumn
    stated: ColumnUnit
    factor: Fraction = Fraction(1)

    @property
    def size(self) -> Fraction:
        return self.stated.unit.size / self.factor


def unit(context: CheckContext) -> Iterator[Issue]:
    asked = unit_claimed_by(context.question)
    steps = (name for units in context.units.values() for name, each in units.items() if each.unit.is_multiple)
    has_steps = not context.statement.identifiers.isdisjoint(steps)
    outputs = context.tracer.outputs(unnamed=bool(asked or has_steps))
    measured = [
        (output, value)
        for output in outputs
        if (asked or has_steps or unit_claimed_by(output.name)) and (value := _measured(context, output.expression))
    ]
    # The stored figure may stand beside the one that answers the question.
    answered = {value.known.label for _, value in measured if asked and is_near(value.size, asked.size)}
    for output, value in measured:
        stored, named = value.stated.unit, unit_claimed_by(output.name)
        # A column that is selected under its own name claims nothing new.
        if named and (output.name == value.known.name or _names_a_selection(context, output.name, named)):
            continue
        if value.known.label in answered and not named:
            continue
        claimed = named or asked
        subject = output.name or context.show(output.expression)
        if claimed and claimed.family == stored.family:
            if not is_near(value.size, claimed.size) and (value.factor == 1 or stored.is_multiple):
                yield _mismatch(context, output, subject, value, claimed)
        elif stored.is_multiple and output.expression.find(exp.AggFunc) and not _is_in_named_unit(value):
            message = f"{value.known.label} is in {stored.name}, and {subject} does not convert that."
            yield Issue(message, value.stated.evidence)


def _is_in_named_unit(value: _Measured) -> bool:
    return any(is_near(value.size, size) for size in sizes_in(value.stated.unit.family))


def _mismatch(context: CheckContext, output: Output, subject: str, value: _Measured, claimed: Unit) -> Issue:
    stored, label = value.stated.unit, value.known.label
    ratio = claimed.size / stored.size
    verb, operator, by = ("divide", "/", ratio) if ratio > 1 else ("multiply", "*", 1 / ratio)
    number = str(by) if by.denominator == 1 else f"{float(by):.10g}"
    if value.factor != 1:
        message = f"{subject} is not in {claimed.name}: {label} is in {stored.name}, so {verb} it by {number} in all."
        return Issue(message, value.stated.evidence)
    message = f"{subject} is in {stored.name}, not {claimed.name}: {verb} {label} by {number}."
    return Issue(message, value.stated.evidence, _converted(context, *output, f"{operator} {number}e0"))


def _names_a_selection(context: CheckContext, name: str, claimed: Unit) -> bool:
    """`eur_orders_total`, beside `currency = 'EUR'`, says which rows it sums, not in what unit."""
    literals = context.tracer.nodes(exp.Literal)
    context.tracer.spend(len(literals) / 10)
    code = claimed.name.lower()
    return code in identifier_words(name)[:-1] and any(each.name.lower() == code for each in literals)


def _measured(context: CheckContext, node: exp.Expr, within: tuple[int, ...] = ()) -> _Measured | None:
    """The column whose unit the expression has, apart from constant factors."""
    context.tracer.spend()
    if id(node) in within:  # A recursive CTE.
        return None
    within = (*within, id(node))
    if isinstance(node, exp.Column):
        found: list[_Measured | None] = []
        for origin in context.tracer.origins(node):
            known = context.known(origin)
            stated = context.unit_of(known) if known else None
            computed = _measured(context, origin.expression, within) if origin.expression else None
            found.append(_Measured(known, stated) if known and stated else computed)
    elif isinstance(node, exp.Mul | exp.Div):
        orders = [(node.this, node.expression), (node.expression, node.this)][: 1 + isinstance(node, exp.Mul)]
        for operand, other in orders:
            if factor := _factor(context, other):
                value = _measured(context, operand, within)
                return value and value._replace(
                    factor=value.factor * factor ** (-1 if isinstance(node, exp.Div) else 1)
                )
        return None
    else:
        operands = value_operands(node) or ()
        found = [_measured(context, each, within) for each in operands if constant_of(each) != 0 and each != exp.Null()]
    sizes = {value.size if value else None for value in found}
    return found[0] if len(sizes) == 1 else None


def _factor(context: CheckContext, operand: exp.Expr) -> Fraction | None:
    if (constant := constant_of(operand)) is not None:
        return abs(constant)
    return Fraction(1) if _keeps_unit(context, operand) else None


def _keeps_unit(context: CheckContext, factor: exp.Expr) -> bool:
    """A count or a whole quantity does. A rate may have the conversion built in."""
    node = unwrap(factor)
    while isinstance(node, exp.Cast | exp.Nullif | exp.Filter | exp.Sum | exp.Paren):
        node = node.this
    if isinstance(node, exp.Count | exp.CountIf):
        return True
    known, number = context.column(node), context.arithmetic.number(node)
    return bool(known and number and number.kind == "integer" and not context.unit_of(known))


def _converted(context: CheckContext, name: str, expression: exp.Expr, step: str) -> list[Edit] | None:
    select = expression.parent_select
    # Other clauses, and outer queries, may compare the value in its present unit.
    if not any(select is branch for branch in branches(context.tracer.tree)) or (
        select and select.args.get("distinct")
    ):
        return None
    alias = "" if isinstance(expression.parent, exp.Alias) or not name else f" AS {quote_identifier(name)}"
    # The decimals asked for are those of the larger unit.
    while isinstance(expression, exp.Round | exp.Cast) and (rounded_to(expression) or 0) >= 2:
        expression = expression.this
    before, after = ("(", ")") if isinstance(expression, exp.Add | exp.Sub) else ("", "")
    return context.spans.wrap(expression, before, f"{after} {step}{alias}")
