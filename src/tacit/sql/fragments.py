"""The SQL and the wording of a definition."""

from functools import lru_cache

from sqlglot import exp

from tacit.errors import InvalidArguments
from tacit.sql.columns import conjuncts
from tacit.sql.quoting import splice
from tacit.sql.spans import Spans
from tacit.sql.statement import Effect, parse
from tacit.sql.tokens import tokenize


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


def _own_nodes(sql: str) -> list[exp.Expr]:
    return list(parse_fragment(sql).walk(prune=lambda node: isinstance(node, exp.Subquery | exp.Select | exp.Lambda)))
