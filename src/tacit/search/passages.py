"""The passages of a page that answer a question, word for word and in the page's order."""

import re
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from functools import lru_cache

from tacit.text.passages import Block, blocks, prose
from tacit.text.words import all_words, words

_LONGEST_BLOCK = 600
_SHORT_PAGE = 8_000
_HEADING_SHARE = 0.7
_NEAREST_BONUS = 0.25
_NEAR_BEST = 0.45
_COMMON_WORD_SHARE = 0.3
_GAP = "[…]"
_ENTRY_MARKS = ("- ", "* ", "|")
_ENTRY = re.compile(r"\n(?=\S)")


@dataclass(frozen=True, slots=True)
class _Passage:
    heading: str
    text: str
    words: frozenset[str]
    heading_words: frozenset[str]


def excerpt(title: str, body: str, weights: Mapping[str, float], room: int, nearest: Callable[[], str] = str) -> str:
    """A body that fits is given whole, since a rule's exceptions seldom repeat the question's words.

    `nearest` gives the chunk that is closest in meaning, and is called only if the body must be cut.
    """
    passages = (_of_short_pages if len(body) <= _SHORT_PAGE else _of_long_pages)(body)
    chosen = set(range(len(passages)))
    if sum(len(passage.text) for passage in passages) > room:
        chosen = _choose(passages, weights, room, nearest())
    lines, heading = list[str](), title
    for place, passage in enumerate(passages):
        if place not in chosen:
            if lines[-1:] != [_GAP]:
                lines.append(_GAP)
            continue
        if passage.heading not in (heading, title, ""):
            lines.append(f"## {passage.heading}")
        heading = passage.heading
        lines.append(passage.text)
    return "\n".join(lines) if chosen else ""


def statement(title: str, body: str, terms: Set[str]) -> str:
    """What a page says of these words. Of a list or a table, that is only the entries that have one."""
    entries = _ENTRY.split(excerpt(title, body, dict.fromkeys(terms, 1.0), _LONGEST_BLOCK))
    return "\n".join(each for each in entries if not (each.startswith(_ENTRY_MARKS) and terms.isdisjoint(words(each))))


def _choose(passages: tuple[_Passage, ...], weights: Mapping[str, float], room: int, nearest: str) -> set[int]:
    # A word that is all over the page does not say which passage answers.
    spread = {word: sum(word in passage.words for passage in passages) / len(passages) for word in weights}
    local = {word: weight * max(_COMMON_WORD_SHARE, 1 - spread[word]) for word, weight in weights.items()}
    scores = [
        sum(
            weight * ((word in passage.words) + _HEADING_SHARE * (word in passage.heading_words))
            for word, weight in local.items()
        )
        + (_NEAREST_BONUS if nearest and prose(passage.text)[:80] in nearest else 0)
        for passage in passages
    ]
    best = max(scores)
    answering = [place for place in sorted(range(len(scores)), key=lambda p: -scores[p]) if scores[place]]
    wanted = []
    for place in [place for place in answering if scores[place] >= _NEAR_BEST * best] or [0]:
        # A list is no use without the line that leads into it, nor that line without its list.
        wanted += [place, *(other for other in (place - 1, place + 1) if _continues(passages, min(place, other)))]
    # Exceptions to a rule tend to follow it, under the same heading.
    after = range(wanted[0] + 1, min(wanted[0] + 3, len(passages)))
    wanted[1:1] = [place for place in after if passages[place].heading == passages[wanted[0]].heading][:1]
    chosen: set[int] = set()
    for place in dict.fromkeys(wanted):
        if len(passages[place].text) <= room or not chosen:
            chosen.add(place)
            room -= len(passages[place].text)
    return chosen


def _continues(passages: tuple[_Passage, ...], place: int) -> bool:
    return 0 <= place < len(passages) - 1 and passages[place].text.endswith((":", "："))


def _passages(body: str) -> tuple[_Passage, ...]:
    return tuple(map(_passage, blocks(body, _LONGEST_BLOCK)))


def _passage(block: Block) -> _Passage:
    own, heading_words = all_words(prose(block.text)), all_words(block.heading)
    return _Passage(block.heading, block.text, frozenset(own), frozenset(heading_words))


_of_short_pages = lru_cache(maxsize=512)(_passages)
_of_long_pages = lru_cache(maxsize=8)(_passages)
