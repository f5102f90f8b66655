"""The SQL and the wording of a definition."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from sqlglot import exp

from tacit.errors import InvalidArguments
from tacit.sql.columns import conjuncts
from tacit.sql.literals import is_temporal, typed_literal
from tacit.sql.quoting import splice
from tacit.sql.spans import Spans
from tacit.sql.statement import Effect, parse
from tacit.sql.tokens import tokenize

T = TypeVar("T")


@lru_cache(maxsize=1024)
def parse_fragment(sql: str) -> exp.Expr:
    """One expression, such as `SUM(a - b)` or `state = 'paid'`. The tree is shared: do not change it."""
    statement = parse(f"SELECT {sql}")
    tree = statement.tree
    # A comment or a terminator would swallow what follows once the fragment stands in a statement.
    if (
        statement.effect is not Effect.READ
        or not isinstance(tree, exp.Select)
        or [key for key, value in tree.args.items() if value] != ["expressions"]
        or len(tree.expressions) != 1
        or isinstance(tree.expressions[0], exp.Alias | exp.Star)
        or any(token.kind == "comment" or token.text == ";" for token in tokenize(sql))
    ):
        raise InvalidArguments(
            f"{sql[:200]!r} is not one SQL expression.",
            hint="Give the expression alone, with no SELECT, alias or comment: SUM(amount), or status = 'paid'.",
        )
    fragment: exp.Expr = tree.expressions[0]
    return fragment


@lru_cache(maxsize=1024)
def conditions_in(sql: str) -> tuple[tuple[exp.Expr, str], ...]:
    """The parts of a condition that are joined by AND, each with its text as written."""
    spans = Spans(f"SELECT {sql}")
    return tuple((part, spans.text(part) or part.sql("trino")) for part in conjuncts(parse_fragment(sql)))


def is_aggregate(sql: str) -> bool:
    return any(isinstance(node, exp.AggFunc) for node in _own_nodes(sql))


def columns_in(sql: str) -> list[str]:
    """The columns of the definition's own table that a fragment needs."""
    return [node.name.lower() for node in _own_nodes(sql) if isinstance(node, exp.Column)]


def qualify_columns(sql: str, alias: str) -> str:
    """The fragment with this alias before each column of its own table. None of them may have one already."""
    starts = [node.this.meta["start"] for node in _own_nodes(sql) if isinstance(node, exp.Column)]
    return splice(f"SELECT {sql}", [(start, start, f"{alias}.") for start in starts]).removeprefix("SELECT ")


def split_at_columns(sql: str, read: Callable[[exp.Column], T]) -> list[str | T]:
    """The fragment's text in pieces, with what `read` makes of each column of its own table in that column's place."""
    text, position = f"SELECT {sql}", len("SELECT ")
    columns = [node for node in _own_nodes(sql) if isinstance(node, exp.Column)]
    pieces: list[str | T] = []
    for column in sorted(columns, key=lambda node: node.this.meta["start"]):
        pieces += [text[position : column.parts[0].meta["start"]], read(column)]
        position = column.this.meta["end"] + 1
    return [*pieces, text[position:]]


def replace_columns(sql: str, write: Callable[[exp.Column], str]) -> str:
    return "".join(split_at_columns(sql, write))


def column_named(sql: str) -> str:
    """The column, in lower case, if the text is no more than a column's name; otherwise empty."""
    tokens = tokenize(sql, 2)
    return (tokens[0].name or "") if len(tokens) == 1 else ""


def as_operand(sql: str) -> str:
    """The fragment, in parentheses if it needs them to stand inside another."""
    needs_them = isinstance(parse_fragment(sql), exp.Binary | exp.Predicate | exp.Not | exp.Neg | exp.AtTimeZone)
    return f"({sql})" if needs_them else sql


def with_typed_dates(sql: str, type_of: Callable[[exp.Column], str]) -> str:
    """The condition with `DATE '2025-01-31'` for each `'2025-01-31'` that a date column is compared with."""
    edits = []
    for column in (node for node in _own_nodes(sql) if isinstance(node, exp.Column)):
        test = column.parent
        if isinstance(test, exp.Predicate) and not isinstance(test, exp.Like) and is_temporal(type_ := type_of(column)):
            texts = [each for each in test.iter_expressions() if each.is_string]
            edits += [(each.meta["start"], each.meta["end"] + 1, typed_literal(each.name, type_)) for each in texts]
    return splice(f"SELECT {sql}", edits).removeprefix("SELECT ")


def without_comments(sql: str) -> str:
    comments = [(token.start, token.end, " ") for token in tokenize(sql) if token.kind == "comment"]
    return splice(sql, comments).strip()


def _own_nodes(sql: str) -> list[exp.Expr]:
    return list(parse_fragment(sql).walk(prune=lambda node: isinstance(node, exp.Subquery | exp.Select | exp.Lambda)))
