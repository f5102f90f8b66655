"""Trino's arithmetic on DuckDB, which would turn a quotient or an average of decimals into a double."""

from decimal import Context, Decimal, Inexact

from sqlglot import exp

from tacit.connectors.embedded.translation.fragments import FLOATS, INTEGER_DIGITS, Binder, decimal_size, fragment
from tacit.connectors.embedded.translation.functions import AGGREGATES, PREFIX

# Trino rounds a quotient to the larger scale of its operands, so that 1999 / 100.0 is 20.0. We keep the digits.
QUOTIENT_SCALE = 12


def divide(node: exp.Div, binder: Binder) -> exp.Expr | None:
    left, right = binder.type_of(node.left), binder.type_of(node.right)
    if left in FLOATS or right in FLOATS:
        # The operator is integer division here, which would refuse a zero where Trino gives infinity.
        return fragment('"/"({0}, {1})', node.left, node.right)
    dividend, divisor = decimal_size(left), decimal_size(right)
    if dividend is None or divisor is None or (left in INTEGER_DIGITS and right in INTEGER_DIGITS):
        return None
    if (reciprocal := _reciprocal(node.right)) is not None:
        scale = dividend[1] + len(reciprocal.partition(".")[2])
        if scale <= 2 * QUOTIENT_SCALE:
            type_ = f"DECIMAL(38,{max(scale, divisor[1])})"
            template = "CAST(CAST({0} AS DECIMAL(38,{1})) * {2} AS {3})"
            return fragment(template, node.left, dividend[1], reciprocal, type_, type=type_)
    return _quotient(node.left, dividend, node.right, divisor)


def _reciprocal(node: exp.Expr) -> str | None:
    """1/100 is 0.01 exactly, and multiplying by it adds only the digits that are needed."""
    if not node.is_number or not node.to_py():
        return None
    try:
        return f"{Context(prec=12, traps=[Inexact]).divide(1, Decimal(node.to_py())).normalize():f}"
    except Inexact:
        return None


def _quotient(left: exp.Expr, dividend: tuple[int, int], right: exp.Expr, divisor: tuple[int, int]) -> exp.Expr:
    scale = max(QUOTIENT_SCALE, dividend[1], divisor[1])
    # DuckDB wants room for the largest quotient that the types allow; a dividend that lacks it fails loudly.
    whole_digits = min(dividend[0] - dividend[1], 38 - scale - divisor[1])
    if whole_digits < min(dividend[0] - dividend[1], 12):
        return fragment('"/"(CAST({0} AS DOUBLE), CAST({1} AS DOUBLE))', left, right, type="DOUBLE")
    precision = max(1, whole_digits + dividend[1])
    template = "decimal_division(CAST({0} AS DECIMAL({1},{2})), CAST({3} AS DECIMAL(38,{4})), {5})"
    return fragment(template, left, precision, dividend[1], right, divisor[1], scale)


def multiply(node: exp.Mul, binder: Binder) -> exp.Expr | None:
    """DuckDB keeps the product of two short decimals to 18 digits, and overflows where Trino widens."""
    types = binder.type_of(node.left), binder.type_of(node.right)
    left, right = map(decimal_size, types)
    if left is None or right is None or all(type_ in INTEGER_DIGITS for type_ in types) or left[0] + right[0] <= 18:
        return None
    # A product of quotients would otherwise use up all 38 digits on its fraction.
    scale = max(left[1], right[1]) if min(left[1], right[1]) >= QUOTIENT_SCALE else left[1] + right[1]
    type_ = f"DECIMAL({min(38, left[0] + right[0])},{min(38, scale)})"
    return fragment(
        "CAST(CAST({0} AS DECIMAL(38,{1})) * {2} AS {3})", node.left, left[1], node.right, type_, type=type_
    )


def aggregate(call: exp.Expr, binder: Binder) -> exp.Expr | None:
    """`call` is an aggregate with its FILTER and OVER clauses, if it has any."""
    function = _function_of(call)
    if isinstance(function, exp.Anonymous):
        return _named_aggregate(call, function)
    if not isinstance(function, exp.Avg | exp.Sum):
        return None
    argument = function.this.expressions[0] if isinstance(function.this, exp.Distinct) else function.this
    type_ = binder.type_of(argument)
    if isinstance(function, exp.Sum):
        # Compensated summation: a column of prices adds up to 181024.65, not 181024.65000000002.
        return _as("fsum({0})", call, function.this) if type_ == "DOUBLE" else None
    size = decimal_size(type_)
    if size is None or type_ in INTEGER_DIGITS:
        return None
    count = fragment("nullif({0}, 0)", _as("count({0})", call, function.this))
    return _quotient(_as("sum({0})", call, function.this), (38, size[1]), count, (19, 0))


def _named_aggregate(call: exp.Expr, function: exp.Anonymous) -> exp.Expr | None:
    name, arguments = function.name.lower().removeprefix(PREFIX), function.expressions
    if name == "skewness" and len(arguments) == 1:
        # DuckDB's is that of a sample, Trino's that of a population.
        skewness, count = _as("skewness({0})", call, *arguments), _as("count({0})", call, *arguments)
        return fragment("({0} * ({1} - 2) / sqrt({1} * ({1} - 1)))", skewness, count)
    if (name, len(arguments)) not in AGGREGATES:
        return None
    template, finish = AGGREGATES[name, len(arguments)]
    if name == "approx_percentile" and isinstance(arguments[1], exp.Array):
        each = [_as(template, call, arguments[0], share) for share in arguments[1].expressions]
        return fragment("{0}", exp.Array(expressions=each))
    return fragment(finish, _as(template, call, *arguments))


def _function_of(call: exp.Expr) -> exp.Expr:
    while isinstance(call, exp.Window | exp.Filter):
        call = call.this
    return call


def _as(template: str, call: exp.Expr, *arguments: exp.Expr) -> exp.Expr:
    """Another aggregate under the same FILTER and OVER."""
    holder = exp.Paren(this=call.copy())
    _function_of(holder.this).replace(fragment(template, *arguments))
    return fragment("{0}", holder.this)
