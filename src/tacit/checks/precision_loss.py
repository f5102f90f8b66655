"""Decimal or integer arithmetic drops digits.

Trino gives the average of decimals no more decimals than they have, and before release 477 a quotient too.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from tacit.checks.context import CheckContext, Issue, KnownColumn
from tacit.sql.arithmetic import ENDLESS, Number, constant_of, rounded_to
from tacit.sql.columns import unwrap
from tacit.sql.spans import Edit
from tacit.text.words import identifier_words

_ENOUGH_DECIMALS = 6
_MAX_EXACT_DECIMALS = 12
_FIXED_POINT = re.compile(r"%[,+\d]*\.(\d\d?)f")
_KEY_WORDS = frozenset({"id", "key", "no", "code", "year", "month", "date", "day", "epoch", "ts", "timestamp", "zip"})


class _Loss(NamedTuple):
    node: exp.Expr
    number: Number


def precision_loss(context: CheckContext) -> Iterator[Issue]:
    losses = list(_losses(context))
    visible = [
        loss for loss in losses if loss.number.kind == "integer" or _shows(context, loss.node, loss.number.scale)
    ]
    if not visible:
        return
    node, number = min(visible, key=lambda loss: loss.number.scale)
    each = " on every row" if isinstance(node, exp.Div) and _is_aggregated(node) else ""
    if number.kind == "integer":
        message = f"{context.show(node)} divides integers, which drops the fraction{each}."
    else:
        places = {0: "a whole number", 1: "1 decimal"}.get(number.scale, f"{number.scale} decimals")
        message = f"Trino rounds {context.show(node)} to {places}{each}, because it is DECIMAL arithmetic."
    columns = context.feeding(node)[0]
    evidence = columns[0].table.urn if columns else context.connection_reference
    yield Issue(message, evidence, _corrections(context, losses))


def _losses(context: CheckContext) -> Iterator[_Loss]:
    for node in [*context.tracer.nodes(exp.Div), *context.tracer.nodes(exp.Avg)]:
        number = context.arithmetic.number(node)
        if number is None or number.kind == "double" or number.decimals <= number.scale:
            continue
        if number.kind == "integer":
            if _divides_a_measure(context, node) and not _is_deliberate(context, node):
                yield _Loss(node, number)
        elif context.least_scale is not None and not _is_average_as_stored(context, node, number):
            yield _Loss(node, number)


def _is_average_as_stored(context: CheckContext, node: exp.Expr, number: Number) -> bool:
    """The average of a price in DECIMAL(10,2) is as precise as the prices are."""
    return isinstance(node, exp.Avg) and number.scale >= 2 and bool(context.columns(node.this))


def _divides_a_measure(context: CheckContext, node: exp.Expr) -> bool:
    columns, expressions = context.feeding(node.this)
    if any(expression.find(exp.Sum, exp.Count, exp.CountIf, exp.ApproxDistinct) for expression in expressions):
        return True
    if any(context.unit_of(known) for known in columns):
        return True
    aggregated = _is_aggregated(node) or any(expression.find(exp.Min, exp.Max) for expression in expressions)
    return aggregated and bool(columns) and all(map(_is_quantity, columns))


def _is_quantity(known: KnownColumn) -> bool:
    is_dated = known.column.type.lower().startswith(("date", "time"))
    return not is_dated and not _KEY_WORDS.intersection(identifier_words(known.column.name)[-1:])


def _is_deliberate(context: CheckContext, node: exp.Expr) -> bool:
    """Buckets, positions, and the whole part beside a remainder are what integer division is for."""
    parent = _consumer(node)
    if isinstance(parent, exp.Floor | exp.Mod | exp.Trunc) or isinstance(unwrap(node.this), exp.Mod):
        return True
    if isinstance(parent, exp.Alias) and _is_bucket(context, parent):
        return True
    if isinstance(parent, exp.Predicate) and any(each.find(exp.RowNumber) for each in context.feeding(parent)[1]):
        return True
    if isinstance(parent, exp.Mul) and node.expression in (parent.this, parent.expression):
        return True
    for remainder in context.tracer.nodes(exp.Mod):
        context.tracer.spend()
        if (remainder.this, remainder.expression) == (node.this, node.expression):
            return True
    return _splits_rows(context, node)


def _is_bucket(context: CheckContext, alias: exp.Alias) -> bool:
    """Whether outer queries only group by it."""
    uses = [] if alias.find(exp.AggFunc) else context.tracer.uses(alias.this)
    return bool(uses) and all(_splits_rows(context, use) for use in uses)


def _splits_rows(context: CheckContext, node: exp.Expr) -> bool:
    select = context.tracer.select_of(node)
    per_row = not _is_aggregated(node) and not node.find(exp.AggFunc)
    return bool(per_row and select and (select.args.get("group") or select.args.get("distinct")))


def _is_aggregated(node: exp.Expr) -> bool:
    return isinstance(node.find_ancestor(exp.AggFunc, exp.Select), exp.AggFunc)


def _consumer(node: exp.Expr) -> exp.Expr | None:
    parent = node.parent
    while isinstance(parent, exp.Paren):
        parent = parent.parent
    return parent


def _shows(context: CheckContext, node: exp.Expr, kept: float) -> bool:
    """Whether the dropped digits would have been in the result, after any scaling and rounding around them."""
    while (parent := node.parent) is not None:
        context.tracer.spend()
        if (places := _decimals_shown(parent)) is not None:
            return places > kept + 1e-9
        if isinstance(parent, exp.Alias) and (uses := context.tracer.uses(node)):
            return any(_shows(context, use, kept) for use in uses)
        if isinstance(parent, exp.Mul | exp.Div):
            factor = constant_of(parent.expression if parent.this is node else parent.this)
            if not factor or (isinstance(parent, exp.Div) and parent.this is not node):
                break
            kept += math.log10(abs(factor)) * (1 if isinstance(parent, exp.Div) else -1)
        elif not isinstance(parent, exp.Paren | exp.Cast | exp.Filter | exp.Window | exp.Coalesce):
            break
        node = parent
    return kept < _ENOUGH_DECIMALS


def _decimals_shown(node: exp.Expr) -> int | None:
    if isinstance(node, exp.Format) and len(node.expressions) == 1 and (match := _FIXED_POINT.search(node.name)):
        return int(match[1])
    return rounded_to(node)


def _corrections(context: CheckContext, losses: list[_Loss]) -> list[Edit] | None:
    """Stay in DECIMAL where more decimals on a divisor make every quotient exact; otherwise compute in DOUBLE."""
    exact = all(
        isinstance(node, exp.Div) and number.decimals <= _MAX_EXACT_DECIMALS and _is_plain(unwrap(node.expression))
        for node, number in losses
    )
    # An average of the now longer decimals would round in its turn.
    exact = exact and not any(
        (number := context.arithmetic.number(average.this)) and number.decimals not in (0, ENDLESS)
        for average in context.tracer.nodes(exp.Avg)
    )
    # Two losses may call for the same change, which is made once.
    changes: set[tuple[Edit, ...]] = set()
    for node, number in losses:
        if exact:
            divisor = unwrap(node.expression)
            whole, _, fraction = divisor.name.partition(".")
            found = context.spans.replace(divisor, f"{whole}.{fraction.ljust(number.decimals, '0')}")
        else:
            found = _to_double(context, node)
        if found is None:
            return None
        changes.add(tuple(found))
    return [edit for change in changes for edit in change]


def _to_double(context: CheckContext, node: exp.Expr) -> list[Edit] | None:
    operand = node.this.expressions[0] if isinstance(node.this, exp.Distinct) else node.this
    for candidate in (node.expression, operand):
        if candidate is not None and (literal := _factor_literal(candidate)):
            return context.spans.replace(literal, re.sub(r"\.0*$", "", literal.name) + "e0")
    if isinstance(operand, exp.Div):
        return _to_double(context, operand)
    return context.spans.wrap(operand, "CAST(", f" AS {context.dialect.fraction_type})")


def _factor_literal(expression: exp.Expr) -> exp.Expr | None:
    """A number whose type decides the type of the whole expression."""
    node = unwrap(expression)
    if isinstance(node, exp.Mul):
        return _factor_literal(node.expression) or _factor_literal(node.this)
    if isinstance(node, exp.Div):
        return _factor_literal(node.expression)
    return node if _is_plain(node) else None


def _is_plain(node: exp.Expr) -> bool:
    return (
        isinstance(node, exp.Literal) and not node.is_string and "start" in node.meta and "e" not in node.name.lower()
    )
