"""Scores passages for a question and for the tables in play. Search and context both pick from here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from tacit.access.caller import Caller
from tacit.index import tuning
from tacit.index.question import Question
from tacit.index.ranking import Ranking, closeness, fused
from tacit.index.reader import IndexReader
from tacit.index.tokens import initials
from tacit.index.writer import text_digest
from tacit.pages.cache import GENERATION as PAGES_GENERATION
from tacit.pages.model import Page
from tacit.pages.pages import Pages
from tacit.retrieval.links import Links
from tacit.store.cache import CachedByKey
from tacit.store.engine import Store
from tacit.text.output import clean
from tacit.text.passages import Passage, passages, prose
from tacit.text.words import all_words

_CITING_PAGES = 8
_CACHED_TABLES = 5000
_SHORT_PAGE = 8_000
_USUAL_WORDS = 20
_GAP = "[…]"


@dataclass(frozen=True, slots=True)
class Pick:
    page: Page
    place: int
    """Among the page's passages."""
    passage: Passage
    id: str
    score: float

    @property
    def key(self) -> str:
        return f"{self.page.id}:{self.id}"


@dataclass(frozen=True)
class Asked:
    """A question, with the pages that the index found for it and the weights of its words among them."""

    question: Question = field(default_factory=lambda: Question.read(""))
    ranking: Ranking = field(default_factory=Ranking)
    gain: float = 1.0


@dataclass(frozen=True, slots=True)
class _PageText:
    passages: Sequence[Passage]
    ids: Sequence[str]
    digests: Sequence[str]
    strengths: Mapping[str, Mapping[int, float]]
    """For each word, how strongly the passage at each place uses it."""


class Picker:
    """Reads every page as the caller, so that withheld and barred text is never picked."""

    def __init__(self, store: Store, reader: IndexReader, pages: Pages, links: Links) -> None:
        self._reader = reader
        self._pages = pages
        self.links = links
        self._citing = CachedByKey(store, PAGES_GENERATION, self._read_citing, _CACHED_TABLES)

    def answering(self, caller: Caller, asked: Sequence[Asked]) -> list[Pick]:
        """The passages of the pages that were found, best first, by the questions alone."""
        references = [found.document.reference for each in asked for found in each.ranking.candidates]
        return _best_first(self._scored(caller, asked, references))

    def with_links(
        self, caller: Caller, asked: Sequence[Asked], picks: Sequence[Pick], gains: Mapping[str, float]
    ) -> list[Pick]:
        """Adds what is linked to the entities in `gains`. Each passage gains by its best link times that weight."""
        links = [link for own in self.links.of_tables(gains).values() for link in own]
        citing = self._citing.get_many(gains)
        wanted = [*(link.page for link in links if link.strength), *(page for own in citing.values() for page in own)]
        have = {pick.page.reference for pick in picks}
        picks = [*picks, *self._scored(caller, asked, [page for page in wanted if page not in have])]

        strengths: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
        for link in links:
            strengths[link.page, link.passage][link.urn] = link.strength
        best_of_page: dict[tuple[str, str], tuple[float, Pick]] = {}
        for pick in picks:
            for urn in filter(gains.__contains__, pick.page.entity_urns):
                own = strengths[pick.page.reference, pick.id]
                fit = pick.score + own.get(urn, 0.0)
                if own.get(urn) != 0:
                    own[urn] = max(own.get(urn, 0.0), tuning.CITED_PAGE_LINK)
                    if fit > best_of_page.get((pick.page.id, urn), (-1.0,))[0]:
                        best_of_page[pick.page.id, urn] = fit, pick
        for (_, urn), (_, pick) in best_of_page.items():
            own = strengths[pick.page.reference, pick.id]
            own[urn] = max(own[urn], tuning.CITED_LINK)

        def linked(pick: Pick) -> Pick:
            own = strengths.get((pick.page.reference, pick.id))
            return replace(pick, score=pick.score + max(gains[urn] * own[urn] for urn in own)) if own else pick

        return _best_first(map(linked, picks))

    def passages_of(self, caller: Caller, references: Iterable[str]) -> list[Pick]:
        """Every passage of these pages, in order and unscored."""
        return self._scored(caller, (), references)

    def _scored(self, caller: Caller, asked: Sequence[Asked], references: Iterable[str]) -> list[Pick]:
        pages = self._pages.get_many(caller, dict.fromkeys(references))
        texts = {reference: _page_text(page) for reference, page in pages.items()}
        by_meaning = any(each.question.vector is not None for each in asked)
        vectors = self._reader.vectors([d for text in texts.values() for d in text.digests]) if by_meaning else {}
        scores = {reference: [0.0] * len(text.passages) for reference, text in texts.items()}
        for each in asked:
            close, vector = {}, each.question.vector
            if vectors and vector is not None:
                cosines = (np.stack(list(vectors.values())) @ vector).tolist()
                close = {d: closeness(cosine, self._reader.floor) for d, cosine in zip(vectors, cosines, strict=True)}
            found = {candidate.document.reference: candidate for candidate in each.ranking.candidates}
            for reference, text in texts.items():
                candidate, own = found.get(reference), scores[reference]
                bonus = tuning.NAME_BONUS * candidate.name_share if candidate else 0.0
                # A page that the index found by other text than the caller may read still has its notice to show.
                least = candidate.score() if candidate and pages[reference].withheld else 0.0
                for place, wording in enumerate(_wording(text, each)):
                    score = fused(close.get(text.digests[place]), wording, tuning.PASSAGE_WORDS) + bonus
                    own[place] += each.gain * max(score, least)
        # A rule's exceptions seldom repeat the question's words, so each passage shares in its page's best score.
        for own in scores.values():
            best = max(own)
            share = tuning.PAGE_SHARE * min(1, best) ** 2 * min(1, tuning.PAGE_PASSAGES / len(own))
            is_short = len(own) <= tuning.PAGE_PASSAGES
            own[:] = [score + share * (best - score) if score or is_short else 0.0 for score in own]
        return [
            Pick(pages[reference], place, passage, text.ids[place], scores[reference][place])
            for reference, text in texts.items()
            for place, passage in enumerate(text.passages)
        ]

    def _read_citing(self, urns: list[str]) -> dict[str, list[str]]:
        system = Caller.system()
        return {
            urn: [page.reference for page in self._pages.citing(system, [urn], limit=_CITING_PAGES)] for urn in urns
        }


def excerpt(picks: Iterable[Pick], *, with_headings: bool = True) -> str:
    """Passages of one page in the page's order, under their headings and lead-ins, with a mark at each gap."""
    lines: list[str] = []
    last: Pick | None = None
    for pick in sorted(picks, key=lambda pick: pick.place):
        passage, before = pick.passage, last.passage if last else Passage(pick.page.title, "", "")
        if with_headings and passage.heading not in (before.heading, pick.page.title, ""):
            lines.append(f"## {passage.heading}")
        elif last and pick.place > last.place + 1:
            lines.append(_GAP)
        if passage.lead not in (before.lead, "") and not before.text.endswith(passage.lead):
            lines.append(passage.lead)
        lines.append(passage.text)
        last = pick
    return "\n".join(clean(line) for line in lines)


def _best_first(picks: Iterable[Pick]) -> list[Pick]:
    return sorted(picks, key=lambda pick: -pick.score)


def _wording(text: _PageText, asked: Asked) -> list[float]:
    """For each passage, the weighted share of the question's words that it uses."""
    strengths = {word: own for word in asked.ranking.weights if (own := text.strengths.get(word))}
    for variant in asked.question.variants:
        if variant.words[0] in text.strengths:
            uses = [text.strengths.get(word, {}) for word in variant.words]
            found = {place: tuning.VARIANT_STRENGTH * min(use.get(place, 0.0) for use in uses) for place in uses[0]}
            for word in variant.stands_for:
                own = strengths.get(word, {})
                strengths[word] = {**own, **{place: max(each, own.get(place, 0.0)) for place, each in found.items()}}
    wording = [0.0] * len(text.passages)
    for word, own in strengths.items():
        weight = asked.ranking.weights.get(word, 0.0)
        for place, strength in own.items():
            wording[place] += weight * strength
    return wording


def _page_text(page: Page) -> _PageText:
    text = page.body if page.withheld else page.text
    return (_of_short_pages if len(text) <= _SHORT_PAGE else _of_long_pages)(page.title, text, page.withheld)


def _parse(title: str, text: str, whole: bool) -> _PageText:
    """A notice stays `whole`. A page with nothing but a title has that as its passage."""
    own = [Passage("", "", text)] if whole else passages(text) or [Passage("", "", "")]
    strengths: dict[str, dict[int, float]] = defaultdict(dict)
    for place, passage in enumerate(own):
        counts = Counter(all_words(prose(passage.text)))
        dilution = 1 - tuning.LENGTH_WEIGHT + tuning.LENGTH_WEIGHT * counts.total() / _USUAL_WORDS
        counts.update(initials(passage.text))
        for word, count in counts.items():
            times = tuning.REPEATED_COUNT if count > 1 else 1
            strengths[word][place] = times / (times + dilution)
        above = f"{title}\n{passage.heading}\n{passage.lead}"
        for word in {*all_words(above), *initials(above)}:
            strength = strengths[word].get(place, 0.0)
            strengths[word][place] = strength + tuning.HEADING_STRENGTH * (1 - strength)
    digests = [text_digest(passage.under(title)) for passage in own]
    return _PageText(own, [passage.id for passage in own], digests, dict(strengths))


_of_short_pages = lru_cache(maxsize=1024)(_parse)
_of_long_pages = lru_cache(maxsize=32)(_parse)
