"""Cuts SQL text exactly where Trino does.

The guard can't rest on sqlglot's tokenizer: it knows comment forms that Trino lacks, and gives up on some that it has.
A `body` is an inline function's source code, between `$$` and `$$`.
"""

import re
from itertools import islice
from typing import Literal, NamedTuple, cast

TokenKind = Literal["comment", "string", "body", "quoted", "word", "number", "unclosed", "symbol"]

_TOKEN = re.compile(
    r"""(?P<comment>--[^\r\n]*|/\*.*?\*/)
    |(?P<string>'[^']*+(?:''[^']*+)*+')
    |(?P<body>\$\$.*?\$\$)
    |(?P<quoted>"[^"]*+(?:""[^"]*+)*+")
    |(?P<word>[^\W\d]\w*)
    |(?P<number>(?:\d(?:_?\d)*+(?:\.(?:\d(?:_?\d)*+)?)?|\.\d(?:_?\d)*+)(?:[eE][+-]?\d+)?)
    |(?P<unclosed>(?:/\*|['"]).*)
    |(?P<symbol>\S)""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    kind: TokenKind
    text: str
    start: int
    end: int

    @property
    def keyword(self) -> str:
        """The token as grammar: a word in upper case, or a symbol. Empty for names in quotes and for literals."""
        return self.text.upper() if self.kind in ("word", "symbol") else ""

    @property
    def name(self) -> str | None:
        """The token as an identifier, in lower case, if it can be one."""
        if self.kind == "quoted":
            return self.text[1:-1].replace('""', '"').lower()
        return self.text.lower() if self.kind == "word" else None


def tokenize(sql: str, most: int | None = None) -> list[Token]:
    """The tokens of `sql`, comments included."""
    matches = islice(_TOKEN.finditer(sql), most)
    return [Token(cast(TokenKind, match.lastgroup), match[0], *match.span()) for match in matches]


def keyword_at(tokens: list[Token], position: int) -> str:
    return tokens[position].keyword if 0 <= position < len(tokens) else ""


def dotted_name(tokens: list[Token], position: int) -> tuple[tuple[str, ...], int]:
    """The parts of the name `a.b.c` that starts at `position` (none if no name does), and the position after it."""
    parts: list[str] = []
    while position < len(tokens) and (name := tokens[position].name) is not None:
        parts.append(name)
        position += 1
        if keyword_at(tokens, position) != "." or position + 1 == len(tokens) or tokens[position + 1].name is None:
            break
        position += 1
    return tuple(parts), position


def after_group(tokens: list[Token], position: int) -> int:
    """The position after the parenthesis that closes the one at `position`."""
    depth = 0
    for index in range(position, len(tokens)):
        depth += {"(": 1, ")": -1}.get(tokens[index].keyword, 0)
        if depth == 0:
            return index + 1
    return len(tokens)
