"""A page's passages with the words that each uses, parsed once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby

from tacit.index import tuning
from tacit.index.question import Question
from tacit.index.tokens import initials, is_initials_key
from tacit.index.writer import text_digest
from tacit.pages.model import Page
from tacit.store.rows import batches
from tacit.text.passages import Passage, passages, prose
from tacit.text.words import all_words

_SHORT_PAGE = 8_000
_USUAL_CHARACTERS = 190

_Uses = Mapping[str, Mapping[int, float]]
"""For each word, how strongly the passage at each place uses it."""


@dataclass(frozen=True)
class PageWords:
    title: str
    passages: Sequence[Passage]

    @cached_property
    def ids(self) -> list[str]:
        return [passage.id for passage in self.passages]

    @cached_property
    def digests(self) -> list[str]:
        return [text_digest(passage.under(self.title)) for passage in self.passages]

    def wording(self, question: Question, weights: Mapping[str, float]) -> list[float]:
        """For each passage, the weighted share of the question's words that it uses."""
        strengths = {word: own for word in weights if (own := self._words.get(word))}
        for variant in question.variants:
            known = self._initials if is_initials_key(variant.words[0]) else self._words
            if variant.words[0] in known:
                uses = [known.get(word, {}) for word in variant.words]
                found = {place: tuning.VARIANT_STRENGTH * min(use.get(place, 0.0) for use in uses) for place in uses[0]}
                for word in variant.stands_for:
                    own = strengths.get(word, {})
                    strengths[word] = {**own, **{at: max(each, own.get(at, 0.0)) for at, each in found.items()}}
        wording = [0.0] * len(self.passages)
        for word, own in strengths.items():
            weight = weights.get(word, 0.0)
            for place, strength in own.items():
                wording[place] += weight * strength
        return wording

    def drawn(self, scores: Sequence[float]) -> list[float]:
        """Each passage's score, drawn towards the best of its neighbours."""
        drawn = list(scores)
        for part in self._parts:
            best = min(max(scores[place] for place in part), tuning.GOOD_PASSAGE)
            for place in part:
                drawn[place] += tuning.NEIGHBOUR_SHARE * max(0.0, best - scores[place])
        return drawn

    @cached_property
    def _parts(self) -> list[list[int]]:
        """A short page is about one thing. Of a long one, only what stands under one heading is."""
        places = range(len(self.passages))
        is_short = len(places) <= 2 * tuning.NEIGHBOURS
        sections = groupby(places, lambda place: is_short or self.passages[place].heading)
        return [part for _, section in sections for part in batches(section, tuning.NEIGHBOURS)]

    @cached_property
    def _words(self) -> _Uses:
        return _by_word(word_strengths(self.title, passage) for passage in self.passages)

    @cached_property
    def _initials(self) -> _Uses:
        """Few questions have an acronym, and these take longer to find than the words."""
        return _by_word(word_strengths(self.title, passage, initials) for passage in self.passages)


def page_words(page: Page) -> PageWords:
    text = page.body if page.withheld else page.text
    return (_of_short_pages if len(text) <= _SHORT_PAGE else _of_long_pages)(page.title, text, page.withheld)


def word_strengths(title: str, passage: Passage, read: Callable[[str], Iterable[str]] = all_words) -> dict[str, float]:
    """How strongly the passage uses each of the words that `read` finds, from 0 to 1."""
    text = prose(passage.text)
    dilution = 1 - tuning.LENGTH_WEIGHT + tuning.LENGTH_WEIGHT * len(text) / _USUAL_CHARACTERS
    once, often = 1 / (1 + dilution), tuning.REPEATED_COUNT / (tuning.REPEATED_COUNT + dilution)
    strengths: dict[str, float] = {}
    for word in read(text):
        strengths[word] = often if word in strengths else once
    for word in dict.fromkeys(read(f"{title}\n{passage.heading}\n{passage.lead}")):
        strength = strengths.get(word, 0.0)
        strengths[word] = strength + tuning.HEADING_STRENGTH * (1 - strength)
    return strengths


def _by_word(passages: Iterable[Mapping[str, float]]) -> _Uses:
    uses: dict[str, dict[int, float]] = {}
    for place, strengths in enumerate(passages):
        for word, strength in strengths.items():
            uses.setdefault(word, {})[place] = strength
    return uses


def _parse(title: str, text: str, whole: bool) -> PageWords:
    """A notice stays `whole`. A page with nothing but a title has that as its passage."""
    return PageWords(title, [Passage("", "", text)] if whole else passages(text) or [Passage("", "", "")])


_of_short_pages = lru_cache(maxsize=2048)(_parse)
_of_long_pages = lru_cache(maxsize=32)(_parse)
