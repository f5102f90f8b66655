"""A value in a minor unit is returned unscaled under a name that claims a larger one."""

from collections.abc import Iterator

from sqlglot import exp

from tacit.catalog.model.units import ColumnUnit, Unit, unit_claimed_by
from tacit.checks.context import CheckContext, Issue, KnownColumn
from tacit.references import quote_identifier
from tacit.sql.arithmetic import constant_of, rounded_to
from tacit.sql.columns import branches, unwrap, value_operands
from tacit.sql.spans import Edit
from tacit.text.words import identifier_words

Measured = tuple[KnownColumn, ColumnUnit]


def unit(reading: CheckContext) -> Iterator[Issue]:
    for name, expression in reading.tracer.outputs():
        claimed = unit_claimed_by(name)
        measured = _unscaled(reading, expression) if claimed else None
        if not claimed or not measured:
            continue
        known, (stored, evidence) = measured
        # A column that is selected under its own name claims nothing new.
        if stored.family == claimed.family and stored.size < claimed.size and name != known.name:
            if _names_a_selection(reading, name, claimed):
                continue
            factor = int(claimed.size / stored.size)
            message = f"{name} is in {stored.name}, not {claimed.name}: divide {known.label} by {factor}."
            yield Issue(message, evidence, _divided(reading, name, expression, factor))


def _names_a_selection(reading: CheckContext, name: str, claimed: Unit) -> bool:
    """`eur_orders_total`, beside `currency = 'EUR'`, says which rows it sums, not in what unit."""
    literals = reading.tracer.nodes(exp.Literal)
    reading.tracer.spend(len(literals) / 10)
    code = claimed.name.lower()
    return code in identifier_words(name)[:-1] and any(each.name.lower() == code for each in literals)


def _unscaled(reading: CheckContext, node: exp.Expr) -> Measured | None:
    """The column whose unit the expression still has, if no constant has changed it."""
    reading.tracer.spend()
    if isinstance(node, exp.Column):
        found: list[Measured | None] = []
        for origin in reading.tracer.origins(node):
            known = reading.known(origin)
            stated = reading.unit_of(known) if known else None
            computed = _unscaled(reading, origin.expression) if origin.expression else None
            found.append((known, stated) if known and stated else computed)
    elif isinstance(node, exp.Mul | exp.Div):
        if _keeps_unit(reading, node.expression):
            return _unscaled(reading, node.this)
        swapped = isinstance(node, exp.Mul) and _keeps_unit(reading, node.this)
        return _unscaled(reading, node.expression) if swapped else None
    else:
        operands = value_operands(node) or ()
        found = [_unscaled(reading, each) for each in operands if constant_of(each) != 0 and each != exp.Null()]
    units = {measured[1].unit.size if measured else None for measured in found}
    return found[0] if len(units) == 1 else None


def _keeps_unit(reading: CheckContext, factor: exp.Expr) -> bool:
    """One, a count or a whole quantity does. A rate may have the conversion built in."""
    if (constant := constant_of(factor)) is not None:
        return constant == 1
    node = unwrap(factor)
    while isinstance(node, exp.Cast | exp.Nullif | exp.Filter | exp.Sum | exp.Paren):
        node = node.this
    if isinstance(node, exp.Count | exp.CountIf):
        return True
    known, number = reading.column(node), reading.arithmetic.number(node)
    return bool(known and number and number.kind == "integer" and not reading.unit_of(known))


def _divided(reading: CheckContext, name: str, expression: exp.Expr, factor: int) -> list[Edit] | None:
    select = expression.parent_select
    # Other clauses, and outer queries, may compare the value in its present unit.
    if not any(select is branch for branch in branches(reading.tracer.tree)) or (
        select and select.args.get("distinct")
    ):
        return None
    alias = "" if isinstance(expression.parent, exp.Alias) else f" AS {quote_identifier(name)}"
    # The decimals asked for are those of the larger unit.
    while isinstance(expression, exp.Round | exp.Cast) and (rounded_to(expression) or 0) >= 2:
        expression = expression.this
    before, after = ("(", ")") if isinstance(expression, exp.Add | exp.Sub) else ("", "")
    return reading.spans.wrap(expression, before, f"{after} / {factor}e0{alias}")
