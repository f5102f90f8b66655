"""Splits a measure such as `sum(a) / count(*)` into its aggregates, which can then be computed apart."""

from dataclasses import dataclass
from functools import lru_cache

from sqlglot import exp

from tacit.errors import InvalidArguments
from tacit.sql.fragments import parse_fragment
from tacit.sql.quoting import splice
from tacit.sql.tokens import Token, after_group, keyword_at, tokenize


@dataclass(frozen=True)
class Aggregate:
    """`call` has `{}` where its one `argument` goes: `count(DISTINCT {})`.

    Engines write percentiles differently, so with a `percentile` it is `continuous`, `discrete` or `approximate`.
    """

    call: str
    argument: str
    percentile: float | None = None


def part_name(position: int) -> str:
    return f"aggregate_{position}"


@lru_cache(maxsize=1024)
def split_aggregates(sql: str) -> tuple[str, tuple[Aggregate, ...]]:
    """The measure with `part_name(n)` in place of its nth aggregate, and those aggregates."""
    tokens, position = tokenize(sql), 0
    edits: list[tuple[int, int, str]] = []
    found: list[Aggregate] = []
    while position < len(tokens):
        if tokens[position].keyword == "(" and keyword_at(tokens, position + 1) in ("SELECT", "WITH"):
            position = after_group(tokens, position)
        elif read := _aggregate_at(sql, tokens, position):
            aggregate, after = read
            edits.append((tokens[position].start, tokens[after - 1].end, part_name(len(found))))
            found.append(aggregate)
            position = after
        else:
            position += 1
    return splice(sql, edits), tuple(found)


def _aggregate_at(sql: str, tokens: list[Token], position: int) -> tuple[Aggregate, int] | None:
    """The aggregate that starts here, and the position after it. A window function is none."""
    if tokens[position].kind != "word" or keyword_at(tokens, position + 1) != "(":
        return None
    name, after = tokens[position].text.lower(), after_group(tokens, position + 1)
    if not _is_aggregate_call(_text(sql, tokens[position:after])):
        return None
    distinct = "DISTINCT " if keyword_at(tokens, position + 2) == "DISTINCT" else ""
    arguments = _arguments(sql, tokens[position + 2 + bool(distinct) : after - 1])
    call, percentile = "continuous", 0.5 if name == "median" else None
    if name in ("percentile_cont", "percentile_disc") and keyword_at(tokens, after) == "WITHIN":
        call, percentile = "continuous" if name.endswith("cont") else "discrete", _fraction(arguments[0])
        start, after = after + len(("WITHIN", "GROUP", "(", "ORDER", "BY")), after_group(tokens, after + 2)
        arguments = [_text(sql, tokens[start : after - 1])]
    argument, placed = _packed(arguments)
    if keyword_at(tokens, after) == "FILTER":
        start, after = after + len(("FILTER", "(", "WHERE")), after_group(tokens, after + 1)
        argument = f"CASE WHEN {_text(sql, tokens[start : after - 1])} THEN {argument} END"
    if keyword_at(tokens, after) == "OVER":
        return None
    return Aggregate(f"{name}({distinct}{placed})" if percentile is None else call, argument, percentile), after


def _is_aggregate_call(text: str) -> bool:
    try:
        return isinstance(parse_fragment(text), exp.AggFunc)
    except InvalidArguments:
        return False


def _packed(arguments: list[str]) -> tuple[str, str]:
    """The arguments as one value, and the list that gets them back from it. Later constants stay in the list."""
    if arguments in ([], ["*"]):
        return "1", "{}"
    varying = [each for at, each in enumerate(arguments) if not at or parse_fragment(each).find(exp.Column)]
    if len(varying) == 1:
        return arguments[0], ", ".join(["{}", *arguments[1:]])
    placed = (f"{{}}[{varying.index(each) + 1}]" if each in varying else each for each in arguments)
    return f"ROW({', '.join(varying)})", ", ".join(placed)


def _arguments(sql: str, tokens: list[Token]) -> list[str]:
    arguments, depth, start = [], 0, 0
    for position, token in enumerate(tokens):
        depth += (token.keyword in ("(", "[")) - (token.keyword in (")", "]"))
        if token.keyword == "," and not depth:
            arguments.append(_text(sql, tokens[start:position]))
            start = position + 1
    return [*arguments, _text(sql, tokens[start:])] if tokens else []


def _fraction(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InvalidArguments(f"A percentile is a number such as 0.9, not {text[:80]}.") from None


def _text(sql: str, tokens: list[Token]) -> str:
    return sql[tokens[0].start : tokens[-1].end] if tokens else ""


def is_additive(aggregate: exp.Expr) -> bool:
    """Whether a repeated row adds to it."""
    return isinstance(aggregate, exp.Sum | exp.Count | exp.CountIf) and not isinstance(aggregate.this, exp.Distinct)
