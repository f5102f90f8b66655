"""Cuts SQL text exactly where Postgres does, with `standard_conforming_strings` on."""

import re
from typing import cast

from tacit.sql.tokens import Token, TokenKind

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_ESCAPED = r"'(?:[^'\\]++|\\.|'')*+'"
# A string goes on after a line break, and keeps its way of escaping.
_LINE_BREAK = r"(?:[ \t\f\v]|--[^\r\n]*+)*+[\r\n](?:[ \t\r\n\f\v]|--[^\r\n]*+)*+"
_TOKEN = re.compile(
    rf"""(?P<comment>--[^\r\n]*|/\*)
    |(?P<string>[eE]{_ESCAPED}(?:{_LINE_BREAK}{_ESCAPED})*+|'[^']*+(?:''[^']*+)*+'
        |(?P<tag>\$(?:[{_LETTER}][{_LETTER}0-9]*+)?\$).*?(?P=tag))
    |(?P<quoted>"[^"]*+(?:""[^"]*+)*+")
    |(?P<unclosed>(?:[eE]?'|"|\$(?:[{_LETTER}][{_LETTER}0-9]*+)?\$).*)
    |(?P<word>[{_LETTER}][{_LETTER}0-9$]*+)
    |(?P<number>(?:[0-9](?:_?[0-9])*+(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][+-]?[0-9]+)?)
    |(?P<symbol>\$[0-9]+|[^ \t\r\n\f\v])""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


def tokenize(sql: str, most: int | None = None) -> list[Token]:
    """The tokens of `sql`, comments included."""
    tokens: list[Token] = []
    position = 0
    while len(tokens) != most and (match := _TOKEN.search(sql, position)):
        kind, position = cast(TokenKind, match.lastgroup), match.end()
        if match[0] == "/*":
            kind, position = _block_comment(sql, match.start())
        tokens.append(Token(kind, sql[match.start() : position], match.start(), position))
    return tokens


def _block_comment(sql: str, start: int) -> tuple[TokenKind, int]:
    depth = 0
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return "comment", mark.end()
    return "unclosed", len(sql)
