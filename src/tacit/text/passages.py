"""Markdown cut into blocks that read on their own, and blocks packed into chunks for embedding."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# About 200 tokens, which small models read whole.
CHUNK_CHARACTERS = 900
MAX_CHUNKS = 256

_LONGEST_UNDERLINED_TITLE = 80
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(?:={3,}|-{3,})\s*")
_FENCE = re.compile(r"\s*(```|~~~)")
_LINK_TARGET = re.compile(r"(?<=\])\((?:[^()\s]|\([^()\s]{0,400}\)){1,400}\)")
_BARE_TARGET = re.compile(r"mcp:[a-z_]+:|urn:li:\w+:|https?://")
_BREAKS = ("\n- ", "\n* ", "\n|", ".\n", ". ", "。", "\n", "; ", ", ", " ")


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph, list, table or code block, and the heading it stands under."""

    heading: str
    text: str


def prose(markdown: str) -> str:
    """The text without link targets and reference prefixes, which would match every page that has a link."""
    return _BARE_TARGET.sub("", _LINK_TARGET.sub("", markdown))


def blocks(markdown: str, longest: int = CHUNK_CHARACTERS) -> list[Block]:
    """The blocks in order. One that is too long is cut at the strongest break that fits."""
    return [Block(heading, piece) for heading, text in _paragraphs(markdown) for piece in _pieces(text, longest)]


def chunks(title: str, text: str) -> list[str]:
    """The texts to embed. Each opens with the title, so that it says what it is about."""
    packed: list[str] = []
    heading = title
    for block in blocks(prose(text)):
        labelled = f"{block.heading}\n{block.text}" if block.heading not in ("", title) else block.text
        addition = block.text if block.heading == heading else labelled
        heading = block.heading
        if packed and len(packed[-1]) + len(addition) < CHUNK_CHARACTERS:
            packed[-1] += "\n" + addition
        else:
            packed.append(labelled)
    return [f"{title}\n{chunk}".strip() for chunk in packed[:MAX_CHUNKS] or [""]]


def _paragraphs(markdown: str) -> Iterator[tuple[str, str]]:
    heading, fenced = "", False
    lines: list[str] = []
    for line in [*markdown.splitlines(), None]:
        if line is not None and _FENCE.match(line):
            fenced = not fenced
        if line and not fenced and len(lines) == 1 and _UNDERLINE.fullmatch(line) and _may_be_title(lines[0]):
            line = f"# {lines.pop().strip()}"
        title = None if fenced or line is None else _HEADING.match(line)
        if line is not None and not title and (fenced or line.strip()):
            lines.append(line.rstrip())
            continue
        if lines:
            yield heading, "\n".join(lines)
            lines = []
        if title:
            heading = title[1].rstrip(" #")[:200]


def _may_be_title(line: str) -> bool:
    """A sentence above a rule of dashes is a heading to Markdown, but its writer meant it as text."""
    return line[0].isalnum() and len(line) <= _LONGEST_UNDERLINED_TITLE and not line.endswith((".", "。"))


def _pieces(text: str, longest: int) -> Iterator[str]:
    start = 0
    while len(text) - start > longest:
        cuts = (text.rfind(mark, start + longest // 3, start + longest) for mark in _BREAKS)
        cut = next((cut + 1 for cut in cuts if cut > 0), start + longest)
        yield text[start:cut].strip()
        start = cut
    if rest := text[start:].strip():
        yield rest
