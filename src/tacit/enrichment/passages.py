"""Picks the passage of a page that matters most to a statement."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from tacit.catalog.definitions_sql import term_words
from tacit.enrichment.focus import Focus
from tacit.enrichment.text import clean
from tacit.index.chunks import blocks

PASSAGE_CHARS = 600

_MAX_PAGE_CHARS = 40_000
_LIST_ITEM = re.compile(r"\n(?= {0,3}(?:[-*+]|\d+[.)]) )")
_LINK = re.compile(r"\[([^\[\]]*)\]\((?:[^()\s]|\([^()\s]*\))*\)|\[\[(?:[^\[\]|]*\|)?([^\[\]|]*)\]\]")
_MARKUP = re.compile(r"\*\*|^ *(?:[-*+>]|\d+[.)]) +|^[ :|-]+$|```\w*", re.MULTILINE)
_RULE_WORDS = re.compile(
    r"=|\b(?:means?|defined|is an?y?|must|only|never|always|exclud\w+|starts?|begins?|minus|divide|counts? as|do not)\b"
)


@dataclass(frozen=True, slots=True)
class Passage:
    text: str
    names: frozenset[str]
    """Its words in lower case, with `order_ts` as one."""
    words: frozenset[str]
    rule_words: int


@dataclass(frozen=True, slots=True)
class Cues:
    """What to look for in a page, for one statement."""

    tables: frozenset[str]
    used_columns: frozenset[str]
    other_columns: frozenset[str]
    values: frozenset[str]
    words: frozenset[str]

    @classmethod
    def of(cls, focus: Focus) -> "Cues":
        used = [column for table in focus.tables for column in focus.named_columns(table)]
        names = frozenset(column.name.lower() for column in used)
        return cls(
            tables=frozenset(table.short_name.lower() for table in focus.tables),
            used_columns=names,
            other_columns=frozenset(c.name.lower() for table in focus.tables for c in table.columns) - names,
            values=frozenset(value.lower() for column in used if column.values for value in column.values.values),
            words=focus.words,
        )

    def score(self, passage: Passage) -> float:
        return (
            2 * min(2, len(passage.names & self.used_columns))
            + min(2, len(passage.names & self.values))
            + min(2, len(passage.words & self.words))
            + 0.5 * min(2, len(passage.names & self.other_columns))
            + 0.5 * bool(passage.names & self.tables)
            + min(3, passage.rule_words)
        )


@lru_cache(maxsize=512)
def passages_of(summary: str, body: str) -> tuple[Passage, ...]:
    """The summary, then each paragraph, list item and table of the body, as plain text."""
    items = [item for block in blocks(body[:_MAX_PAGE_CHARS], PASSAGE_CHARS) for item in _LIST_ITEM.split(block.text)]
    plain = (_MARKUP.sub("", _LINK.sub(lambda link: link[1] or link[2] or "", item)) for item in [summary, *items])
    texts = (clean(" ".join(text.split()), PASSAGE_CHARS) for text in plain)
    # A short line that ends in a colon only introduces what follows.
    return tuple(_passage(text) for text in texts if text and (len(text) > 200 or not text.endswith(":")))


def key_passage(title: str, passages: Iterable[Passage], cues: Cues) -> str:
    """The passages that state a rule on what the statement uses, best first until the room is spent, in page order."""
    subject = frozenset(word for word in term_words(title) if len(word) > 3)
    scored = [
        # A rule is usually stated early, and in the words of the title.
        (cues.score(passage) + min(2, len(passage.words & subject)) + max(0.0, 1.5 - position / 2), position, passage)
        for position, passage in enumerate(passages)
    ]
    scored.sort(key=lambda entry: (-entry[0], entry[1]))
    chosen: dict[int, str] = {}
    room, said = PASSAGE_CHARS, set[str]()
    for score, position, passage in scored:
        adds_little = len(passage.words - said) < len(passage.words) / 2
        if not chosen or (len(passage.text) < room and score >= 0.65 * scored[0][0] and not adds_little):
            chosen[position] = passage.text
            room -= len(passage.text) + 1
            said |= passage.words
    return " ".join(chosen[position] for position in sorted(chosen))


def _passage(text: str) -> Passage:
    lower = text.lower()
    names, rule_words = frozenset(re.findall(r"\w+", lower)), len(set(_RULE_WORDS.findall(lower)))
    return Passage(text, names, frozenset(term_words(text)), rule_words)
