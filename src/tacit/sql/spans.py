"""Finds where a node of the tree stands in the text, so that a correction changes nothing else.

Writing the tree out again would not do: it turns `DECIMAL '1.50'` into a cast that drops the scale.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import ParseError

from tacit.sql.parser import TooComplex, nodes_of, parse_tree
from tacit.sql.tokens import Token, keyword_at, tokenize

# Keywords and parentheses carry no position, so a node may reach this many tokens beyond those that do.
_REACH = sorted(product(range(8), range(14)), key=sum)
_MAX_PARSED_CHARS = 10_000


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass
class Spans:
    _sql: str
    _parsed_chars: int = field(default=0, init=False)

    def of(self, node: exp.Expr) -> tuple[int, int] | None:
        """The stretch of text that parses to exactly this node; None if it can't be told."""
        if self._parsed_chars >= _MAX_PARSED_CHARS and not isinstance(node, exp.Literal | exp.Column):
            return None
        placed = [part.meta for part in nodes_of(node) if "start" in part.meta]
        if not placed:
            return None
        start, end = min(meta["start"] for meta in placed), max(meta["end"] for meta in placed) + 1
        if isinstance(node, exp.Literal | exp.Column):
            return start, end
        tokens = self.tokens
        first, after = (bisect_left(tokens, position, key=lambda token: token.start) for position in (start, end))
        for before, beyond in _REACH:
            if before <= first and after + beyond <= len(tokens) and self._parsed_chars < _MAX_PARSED_CHARS:
                stretch = tokens[first - before : after + beyond]
                # sqlglot reads `OVER` alone as it reads `OVER ()`.
                is_whole = keyword_at(tokens, after + beyond) != "("
                if stretch and is_whole and _is_balanced(stretch) and self._parses_to(node, stretch):
                    return stretch[0].start, stretch[-1].end
        return None

    def text(self, node: exp.Expr) -> str | None:
        span = self.of(node)
        return self._sql[span[0] : span[1]] if span else None

    def replace(self, node: exp.Expr, text: str) -> list[Edit] | None:
        span = self.of(node)
        return [Edit(*span, text)] if span else None

    def wrap(self, node: exp.Expr, before: str, after: str) -> list[Edit] | None:
        """Two insertions, which other edits inside the node can't collide with."""
        span = self.of(node)
        return [Edit(span[0], span[0], before), Edit(span[1], span[1], after)] if span else None

    @cached_property
    def tokens(self) -> list[Token]:
        return [token for token in tokenize(self._sql) if token.kind != "comment"]

    def _parses_to(self, node: exp.Expr, stretch: list[Token]) -> bool:
        text = self._sql[stretch[0].start : stretch[-1].end]
        self._parsed_chars += len(text)
        try:
            return self._parsed_chars < _MAX_PARSED_CHARS and parse_tree(text, stretch) == node
        except TooComplex:
            self._parsed_chars = _MAX_PARSED_CHARS
            return False
        except ParseError:
            return False


def _is_balanced(tokens: list[Token]) -> bool:
    depth = 0
    for token in tokens:
        depth += {"(": 1, ")": -1}.get(token.keyword, 0)
        if depth < 0:
            return False
    return depth == 0
