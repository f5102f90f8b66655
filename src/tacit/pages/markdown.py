"""The parts of Markdown's structure that pages rely on: code, headings and names."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_SLUG = 120

_MAY_HOLD_CODE_BLOCK = re.compile(r"```|~~~|    |\t")
_TICKS_OR_BREAK = re.compile(r"`+|\n[ \t]*\n")
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Heading:
    """`start` and `end` are the lines of the heading itself, `end` exclusive."""

    text: str
    level: int
    start: int
    end: int


@cache
def _block_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable("inline")


def headings(body: str) -> list[Heading]:
    tokens = _block_parser().parse(body)
    return [
        Heading(tokens[at + 1].content, int(token.tag[1]), *token.map)
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]


def without_code(body: str) -> str:
    """The body with its code blocks and code spans taken out."""
    if _MAY_HOLD_CODE_BLOCK.search(body):
        lines = body.split("\n")
        for token in _block_parser().parse(body):
            if token.type in ("fence", "code_block") and token.map:
                start, end = token.map
                lines[start:end] = [""] * len(lines[start:end])
        body = "\n".join(lines)
    return _without_spans(body) if "`" in body else body


def _without_spans(text: str) -> str:
    """A span ends at the next run of as many backticks, within its paragraph."""
    marks = list(_TICKS_OR_BREAK.finditer(text))
    closers: dict[int, int] = {}
    following: dict[str, int] = {}
    for at in reversed(range(len(marks))):
        mark = marks[at].group()
        if mark[0] == "\n":
            following.clear()
            continue
        if mark in following:
            closers[at] = following[mark]
        following[mark] = at
    kept, position = [], 0
    for at, opener in enumerate(marks):
        if opener.start() >= position and at in closers:
            kept.append(text[position : opener.start()])
            position = marks[closers[at]].end()
    return " ".join([*kept, text[position:]])


def words(text: str) -> list[str]:
    """Lower-case words, with the accents of Latin letters folded."""
    if not text.isascii():
        bare = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
        text = unicodedata.normalize("NFC", bare)
    return _WORD.findall(text.casefold())


def slugify(text: str) -> str:
    """The form in which slugs, titles and file names are compared."""
    return "-".join(words(text))[:MAX_SLUG].rstrip("-")
