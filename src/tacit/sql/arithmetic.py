"""The numeric type that an engine gives an expression, and how many decimals its exact value has."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Literal, NamedTuple

from sqlglot import exp

from tacit.sql.columns import Origin, Tracer, unwrap, value_operands

ENDLESS = 99
"""The decimals of a quotient that does not terminate."""

_DECIMAL = re.compile(r"(?:decimal|numeric)(?:\(\s*\d+\s*(?:,\s*(\d+)\s*)?\))?")
_PLAIN_NUMBER = re.compile(r"\d{1,38}(?:\.\d{0,38})?(?:[eE][-+]?\d{1,2})?")
_INTEGERS = frozenset({"tinyint", "smallint", "int", "integer", "bigint", "long"})
_COUNTS = (
    *(exp.Count, exp.CountIf, exp.ApproxDistinct, exp.DateDiff, exp.Length, exp.ArraySize),
    *(exp.Year, exp.Quarter, exp.Month, exp.Day, exp.Extract, exp.RowNumber),
)


class Number(NamedTuple):
    kind: Literal["integer", "decimal", "double"]
    scale: int = 0
    """The decimals that Trino keeps."""
    decimals: int = 0
    """The decimals that the exact value can have."""
    is_bigint: bool = False


INTEGER = Number("integer")
BIGINT = Number("integer", is_bigint=True)
DOUBLE = Number("double", decimals=ENDLESS)


def number_of_type(type_name: str) -> Number | None:
    name = type_name.strip().lower()
    if match := _DECIMAL.fullmatch(name):
        return Number("decimal", int(match[1] or 0), int(match[1] or 0))
    if name in _INTEGERS:
        return BIGINT if name in ("bigint", "long") else INTEGER
    return DOUBLE if name in ("double", "double precision", "real", "float") else None


def constant_of(expression: exp.Expr, depth: int = 8) -> Fraction | None:
    """The value of a number, or of a few steps of arithmetic on numbers."""
    node = unwrap(expression)
    if isinstance(node, exp.Literal):
        return Fraction(Decimal(node.name)) if _PLAIN_NUMBER.fullmatch(node.name) else None
    if not depth or not isinstance(node, exp.Cast | exp.Neg | exp.Add | exp.Sub | exp.Mul | exp.Div):
        return None
    if isinstance(node, exp.Cast | exp.Neg):
        value = constant_of(node.this, depth - 1)
        return -value if value and isinstance(node, exp.Neg) else value
    if (right := constant_of(node.expression, depth - 1)) is None or (
        left := constant_of(node.this, depth - 1)
    ) is None:
        return None
    if isinstance(node, exp.Div):
        return left / right if right else None
    return left * right if isinstance(node, exp.Mul) else left + right if isinstance(node, exp.Add) else left - right


def decimals_of(value: Fraction) -> int:
    return next((places for places in range(39) if 10**places % value.denominator == 0), ENDLESS)


@dataclass
class Arithmetic:
    """`type_of` gives the type name of a stored column. No decimal quotient has a scale below `least_scale`."""

    tracer: Tracer
    type_of: Callable[[Origin], str]
    least_scale: int = 0
    has_decimal_sums: bool = False
    _known: dict[int, Number | None] = field(default_factory=dict, init=False)

    def number(self, node: exp.Expr) -> Number | None:
        """None for what is not a number, or can't be told."""
        if id(node) not in self._known:
            self.tracer.spend()
            self._known[id(node)] = None
            self._known[id(node)] = self._infer(node)
        return self._known[id(node)]

    def _infer(self, node: exp.Expr) -> Number | None:
        if isinstance(node, exp.Literal):
            return None if node.is_string else _literal(node.name)
        if isinstance(node, exp.Column):
            origins = self.tracer.origins(node)
            return _widest(
                [self.number(o.expression) if o.expression else number_of_type(self.type_of(o)) for o in origins]
            )
        if self.has_decimal_sums and isinstance(node, exp.Extract):
            return Number("decimal")
        if isinstance(node, _COUNTS):
            return BIGINT if isinstance(node, exp.Count | exp.RowNumber) else INTEGER
        if isinstance(node, exp.Cast):
            return self._cast(node)
        if isinstance(node, exp.Mul | exp.Div | exp.Mod):
            return self._product(node)
        operands = [operand for operand in value_operands(node) or () if not isinstance(operand, exp.Null)]
        number = _widest([self.number(operand) for operand in operands])
        if number and self.has_decimal_sums and number.kind == "integer":
            if isinstance(node, exp.Sum):
                return Number("decimal") if number.is_bigint else BIGINT
            if isinstance(node, exp.Round | exp.Floor | exp.Ceil):
                return DOUBLE
        if number and isinstance(node, exp.Avg):
            return number._replace(decimals=ENDLESS) if number.kind == "decimal" else DOUBLE
        if number and isinstance(node, exp.Round | exp.Floor | exp.Ceil):
            return number._replace(decimals=min(number.decimals, max(0, rounded_to(node) or 0)))
        return number

    def _cast(self, node: exp.Cast) -> Number | None:
        target = _number_cast_to(node)
        if target is None or target.kind != "decimal":
            return target
        if node.this.is_string:
            written = _literal(node.this.name)
            # `DECIMAL '1.50'` parses as a cast, and takes its scale from the text.
            return target if node.to.expressions else written and written._replace(kind="decimal")
        source = self.number(node.this)
        return target._replace(decimals=min(source.decimals, target.scale)) if source else target

    def _product(self, node: exp.Binary) -> Number | None:
        left, right = self.number(node.this), self.number(node.expression)
        widest = _widest([left, right])
        if not (left and right and widest) or widest.kind == "double" or isinstance(node, exp.Mod):
            return widest
        if isinstance(node, exp.Mul):
            return widest._replace(
                scale=left.scale + right.scale, decimals=min(ENDLESS, left.decimals + right.decimals)
            )
        if widest.kind == "decimal":
            widest = widest._replace(scale=max(widest.scale, self.least_scale))
        if (quotient := constant_of(node)) is not None:
            return widest._replace(decimals=decimals_of(quotient))
        divisor = constant_of(node.expression)
        return widest._replace(decimals=min(ENDLESS, left.decimals + decimals_of(1 / divisor)) if divisor else ENDLESS)


def rounded_to(node: exp.Expr) -> int | None:
    """The decimals that a ROUND, or a cast to an exact type, asks for."""
    if isinstance(node, exp.Round):
        places = constant_of(node.args["decimals"]) if node.args.get("decimals") else 0
        return None if places is None else int(places)
    if isinstance(node, exp.Cast) and (target := _number_cast_to(node)) and target.kind != "double":
        return target.scale
    return None


def _number_cast_to(cast: exp.Cast) -> Number | None:
    sizes = ",".join(size.name for size in cast.to.expressions)
    return number_of_type(f"{cast.to.this.name}({sizes})" if sizes else cast.to.this.name)


def _literal(text: str) -> Number | None:
    if "e" in text.lower():
        return DOUBLE
    whole, point, fraction = text.partition(".")
    if not (whole + fraction).lstrip("-").isdigit():
        return None
    return Number("decimal", len(fraction), len(fraction.rstrip("0"))) if point else INTEGER


def _widest(numbers: list[Number | None]) -> Number | None:
    known = [number for number in numbers if number]
    if any(number.kind == "double" for number in known):
        return DOUBLE
    if not known or len(known) < len(numbers):
        return None
    kind: Literal["integer", "decimal"] = "decimal" if any(n.kind == "decimal" for n in known) else "integer"
    scale, decimals = max(number.scale for number in known), max(number.decimals for number in known)
    return Number(kind, scale, decimals, any(number.is_bigint for number in known))
