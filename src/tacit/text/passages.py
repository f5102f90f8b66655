"""Cuts Markdown into passages, the unit of retrieval, and into longer chunks for embedding whole documents."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tacit.text.sentences import sentences

# About 200 tokens, which small models read whole.
CHUNK_CHARACTERS = 900
MAX_CHUNKS = 256
PASSAGE_CHARACTERS = 350
# List items and table rows shorter than this, such as codes and their meanings, stay together.
_SHORT_ITEM = 60

_LONGEST_UNDERLINED_TITLE = 80
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(?:={3,}|-{3,})\s*")
_FENCE = re.compile(r"\s*(```|~~~)")
_LINK_TARGET = re.compile(r"(?<=\])\((?:[^()\s]|\([^()\s]{0,400}\)){1,400}\)")
_BARE_TARGET = re.compile(r"mcp:[a-z_]+:|urn:li:\w+:|https?://")
_ITEM = re.compile(r"\n(?=(?:[-*+]|\d+[.)]) |\|)")
_OPENS_LIST = re.compile(r"(?:[-*+]|\d+[.)]) |\|")
_TABLE_RULE = re.compile(r"[ |:-]*-[ |:-]*")
_HTML_TAG = re.compile(r"</?[a-z]+>")
_URN_LINK = re.compile(r"\[([^\[\]]{1,400})\]\(urn:(?:[^()\s]|\([^()\s]{0,400}\)){1,400}\)")
_BREAKS = ("\n- ", "\n* ", "\n|", ".\n", ". ", "。", "\n", "; ", ", ", " ")


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph, list, table or code block, and the heading it stands under."""

    heading: str
    text: str


@dataclass(frozen=True, slots=True)
class Passage:
    """A few sentences, a list item or a table row. `lead` introduces its list, or is its table's header."""

    heading: str
    lead: str
    text: str

    @property
    def id(self) -> str:
        """Stays the same while the page is edited elsewhere."""
        said = f"{self.heading}\n{self.lead}\n{self.text}"
        return hashlib.blake2b(said.encode(errors="replace"), digest_size=8).hexdigest()

    def under(self, title: str) -> str:
        """The text to embed, which opens with what it is about."""
        return prose("\n".join(dict.fromkeys(filter(None, (title, self.heading, self.lead, self.text)))))


def passages(markdown: str) -> list[Passage]:
    """In order, each once. Wrapped lines are joined, and a link to a URN becomes its label."""
    found: list[Passage] = []
    for heading, block in _paragraphs(_URN_LINK.sub(r"\1", markdown)):
        if _FENCE.match(block):
            found += [Passage(heading, "", piece) for piece in _pieces(block, CHUNK_CHARACTERS)]
            continue
        items = [" ".join(item.split()) for item in _ITEM.split(block)]
        if not _OPENS_LIST.match(items[0]):
            found += [Passage(heading, "", run) for run in _sentence_runs(items.pop(0))]
        introduces = found and found[-1].heading == heading and found[-1].text.endswith((":", "："))
        lead = sentences(found[-1].text)[-1] if introduces else ""
        if len(items) > 2 and _TABLE_RULE.fullmatch(items[1]):
            lead, items = items[0][:PASSAGE_CHARACTERS], items[2:]
        found += [Passage(heading, lead, run) for run in _item_runs(items)]
    return [passage for passage in dict.fromkeys(found) if any(map(str.isalnum, _HTML_TAG.sub("", passage.text)))]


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


def _sentence_runs(text: str) -> Iterator[str]:
    """Of about equal length, so that no last sentence is left without its context."""
    if len(text) <= PASSAGE_CHARACTERS:
        yield text
        return
    even, run = len(text) / -(-len(text) // PASSAGE_CHARACTERS), ""
    for sentence in (piece for each in sentences(text) for piece in _pieces(each, 2 * PASSAGE_CHARACTERS)):
        if run and (len(run) + len(sentence) > PASSAGE_CHARACTERS or len(run) + len(sentence) / 2 > even):
            yield run
            run = ""
        run = f"{run} {sentence}".lstrip()
    yield run


def _item_runs(items: list[str]) -> Iterator[str]:
    short = ""
    for item in items:
        if short and (len(item) >= _SHORT_ITEM or len(short) + len(item) > PASSAGE_CHARACTERS):
            yield short
            short = ""
        if len(item) < _SHORT_ITEM:
            short = f"{short}\n{item}".lstrip()
        else:
            yield from _sentence_runs(item)
    if short:
        yield short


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
