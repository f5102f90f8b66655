"""Picks the passage of a page that matters most to a statement."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from tacit.catalog.model.units import term_words
from tacit.enrichment.focus import Focus
from tacit.text.output import clean
from tacit.text.passages import blocks

PASSAGE_CHARS = 600

_MAX_PAGE_CHARS = 40_000
_NEAR_BEST = 0.6
# The share of a passage's words that must be new for it to be added.
_NEW_WORDS = 0.7
_NEW_WORDS_OF_OWN_RULE = 0.3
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
    opening: str
    rule_words: int


@dataclass(frozen=True, slots=True, eq=False)
class PageText:
    """A page's summary, then each paragraph, list item and table of its body, as plain text."""

    passages: tuple[Passage, ...]
    vocabulary: frozenset[str]
    title_words: frozenset[str]


class Cues(NamedTuple):
    """What to look for in a page, for one statement."""

    tables: frozenset[str] = frozenset()
    used_columns: frozenset[str] = frozenset()
    other_columns: frozenset[str] = frozenset()
    values: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()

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


@lru_cache(maxsize=512)
def page_text(title: str, summary: str, body: str) -> PageText:
    items = [item for block in blocks(body[:_MAX_PAGE_CHARS], PASSAGE_CHARS) for item in _LIST_ITEM.split(block.text)]
    plain = (_MARKUP.sub("", _LINK.sub(lambda link: link[1] or link[2] or "", item)) for item in [summary, *items])
    texts = (clean(" ".join(text.split()), PASSAGE_CHARS) for text in plain)
    # A short line that ends in a colon only introduces what follows.
    passages = tuple(_passage(text) for text in texts if text and (len(text) > 200 or not text.endswith(":")))
    vocabulary = frozenset[str]().union(*(passage.names | passage.words for passage in passages))
    return PageText(passages, vocabulary, frozenset(word for word in term_words(title) if len(word) > 3))


def key_passage(page: PageText, cues: Cues) -> tuple[float, str]:
    """How much the page bears on the statement, and its best passages that fit the room, in page order."""
    # Statements that differ only in words that the page lacks share one answer.
    return _key_passage(page, Cues(*(cue & page.vocabulary for cue in cues)))


@lru_cache(maxsize=2048)
def _key_passage(page: PageText, cues: Cues) -> tuple[float, str]:
    passages = page.passages
    if any(passage.opening in cues.tables for passage in passages):
        # In a guide with an entry for each table, the entries of other tables are beside the point.
        own = cues.tables | cues.used_columns
        passages = tuple(
            each for each in passages if each.opening in own or ("_" not in each.opening and each.names & own)
        )
    if not passages:
        return 0, ""
    # A page's own rule is usually stated early, and in the words of its title.
    standing = [
        min(3, each.rule_words) + min(2, len(each.words & page.title_words)) + max(0.0, 1.5 - position / 2)
        for position, each in enumerate(passages)
    ]
    bearing = [_bearing(each, cues) for each in passages]
    ranked = sorted(range(len(passages)), key=lambda position: -standing[position] - bearing[position])
    floor = _NEAR_BEST * (standing[ranked[0]] + bearing[ranked[0]])
    wanted = [position for position in ranked if standing[position] + bearing[position] >= floor]
    own_rule = standing.index(max(standing))
    if passages[own_rule].rule_words and passages[own_rule].words & page.title_words:
        wanted.insert(1, own_rule)
    chosen: dict[int, str] = {}
    room, said = PASSAGE_CHARS, set[str]()
    for position in wanted:
        text, words = passages[position].text, passages[position].words
        new_share = _NEW_WORDS_OF_OWN_RULE if position == own_rule else _NEW_WORDS
        if not chosen or (len(text) < room and len(words - said) > new_share * len(words)):
            chosen[position] = text
            room -= len(text) + 1
            said |= words
    return max(bearing) + min(3, passages[ranked[0]].rule_words), " ".join(chosen[each] for each in sorted(chosen))


def _bearing(passage: Passage, cues: Cues) -> float:
    return (
        2 * min(2, len(passage.names & cues.used_columns))
        + min(2, len(passage.names & cues.values))
        + min(2, len(passage.words & cues.words))
        + 0.5 * min(2, len(passage.names & cues.other_columns))
        + (2 if passage.opening in cues.tables else 0.5 * bool(passage.names & cues.tables))
    )


def _passage(text: str) -> Passage:
    names, rule_words = re.findall(r"\w+", text.lower()), set(_RULE_WORDS.findall(text.lower()))
    return Passage(text, frozenset(names), frozenset(term_words(text)), "".join(names[:1]), len(rule_words))
