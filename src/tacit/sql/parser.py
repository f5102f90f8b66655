"""sqlglot's parsers, held to a budget of work."""

from collections.abc import Sequence

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.dialects.postgres import Postgres
from sqlglot.dialects.trino import Trino
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parser import Parser
from sqlglot.parsers.postgres import PostgresParser
from sqlglot.parsers.trino import TrinoParser
from sqlglot.tokenizer_core import TokenType

from tacit.sql.tokens import Token

MAX_PARSED_TOKENS = 12_000
"""A token counts again each time that the parser goes back over it."""

# A literal and its comma, in a list of literals, cost this many tokens of any other kind.
_LISTED_LITERAL = 0.4
_LITERALS = (TokenType.NUMBER, TokenType.STRING)


class TooComplex(Exception):
    """Following the statement would take more than its share of time."""


class _BudgetedParser(Parser):
    grammar: Dialect
    tokens_left: float

    def _retreat(self, index: int) -> None:
        # Some nestings, such as ARRAY[ARRAY[...]], are read again at every level, which takes exponential time.
        self.tokens_left -= abs(int(self._index) - index)
        if self.tokens_left < 0:
            raise TooComplex
        super()._retreat(index)

    def _parse_disjunction(self) -> exp.Expr | None:
        # A literal before a comma needs no descent through every level of precedence.
        if self._next.token_type is TokenType.COMMA and self._curr.token_type in _LITERALS:
            return self._parse_primary()
        return super()._parse_disjunction()


class _TrinoTreeParser(_BudgetedParser, TrinoParser):
    grammar = Trino()


class PostgresTreeParser(_BudgetedParser, PostgresParser):
    grammar = Postgres()


def parse_tree(text: str, tokens: Sequence[Token], kind: type[_BudgetedParser] = _TrinoTreeParser) -> exp.Expr:
    """One statement or expression, whose `tokens` these are. Raises `ParseError` or `TooComplex`."""
    parser = kind(dialect=kind.grammar)
    parser.tokens_left = MAX_PARSED_TOKENS - _cost(tokens)
    if parser.tokens_left < 0:
        raise TooComplex
    try:
        trees = parser.parse(kind.grammar.tokenize(text), text)
    except ParseError:
        raise
    except RecursionError:
        raise TooComplex from None
    except (SqlglotError, ValueError, TypeError, AttributeError, LookupError) as error:
        raise ParseError(type(error).__name__) from error
    if len(trees) != 1 or trees[0] is None:
        raise ParseError("not one statement")
    return trees[0]


def nodes_of(tree: exp.Expr) -> list[exp.Expr]:
    """Every node, each after its parent. Quicker than sqlglot's own walk."""
    nodes = [tree]
    for node in nodes:
        for value in node.args.values():
            if type(value) is list:
                nodes += [item for item in value if isinstance(item, exp.Expr)]
            elif isinstance(value, exp.Expr):
                nodes.append(value)
    return nodes


def _cost(tokens: Sequence[Token]) -> float:
    if len(tokens) < MAX_PARSED_TOKENS / 10:
        return len(tokens)
    triples = zip(tokens, tokens[1:], tokens[2:], strict=False)
    listed = sum(a.text == "," == c.text and b.kind in ("number", "string") for a, b, c in triples)
    return len(tokens) - listed * (2 - _LISTED_LITERAL)
