"""Scores passages for a question and for the tables in play. Search and context both pick from here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from operator import add, itemgetter
from typing import NamedTuple

import numpy as np

from tacit.access.caller import Caller
from tacit.connectors.embedders import Vectors
from tacit.index import tuning
from tacit.index.question import Question
from tacit.index.ranking import Ranking, closeness, fused
from tacit.index.reader import IndexReader
from tacit.pages.model import Page
from tacit.pages.pages import Pages
from tacit.pages.records import GENERATION as PAGES_GENERATION
from tacit.retrieval.links import Links, PassageLink
from tacit.retrieval.page_words import PageWords, page_words
from tacit.store.cache import CachedByKey
from tacit.store.engine import Store
from tacit.text.output import clean
from tacit.text.passages import Passage

_CITING_PAGES = 8
_CACHED_TABLES = 5000
_COMPARED = 120
_LEAST_KEPT = 0.1
_GAP = "[…]"


class Pick(NamedTuple):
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
class ScoredPage:
    page: Page
    words: PageWords
    scores: Sequence[float]
    vectors: Sequence[Vectors | None]

    def pick(self, place: int, score: float) -> Pick:
        return Pick(self.page, place, self.words.passages[place], self.words.ids[place], score)


_Entry = tuple[float, ScoredPage, int]
"""A passage's score, page and place."""


class Picker:
    """Reads every page as the caller, so that withheld and barred text is never picked."""

    def __init__(self, store: Store, reader: IndexReader, pages: Pages, links: Links) -> None:
        self._reader = reader
        self._pages = pages
        self.links = links
        self._citing = CachedByKey(store, PAGES_GENERATION, self._read_citing, _CACHED_TABLES)

    def answering(self, caller: Caller, asked: Sequence[Asked]) -> list[ScoredPage]:
        """The pages that were found, scored by the questions alone."""
        references = [found.document.reference for each in asked for found in each.ranking.candidates]
        return self._scored(caller, asked, references)

    def with_links(
        self, caller: Caller, asked: Sequence[Asked], found: Sequence[ScoredPage], gains: Mapping[str, float]
    ) -> list[ScoredPage]:
        """Adds what is linked to the entities in `gains`. Each passage gains by its best link times that weight."""
        links = [link for own in self.links.of_tables(gains).values() for link in own]
        links.sort(key=lambda link: -gains[link.urn] * link.strength)
        by_page: dict[str, list[PassageLink]] = defaultdict(list)
        for link in links:
            by_page[link.page].append(link)
        have = {each.page.reference for each in found}
        linked = [page for page, own in by_page.items() if own[0].strength and page not in have]
        wanted = linked[: max(tuning.READ_PAGES - len(found), tuning.READ_PAGES // 4)]
        wanted += [page for own in self._citing.get_many(gains).values() for page in own]
        pages = [*found, *self._scored(caller, asked, [page for page in wanted if page not in have])]
        return [_linked(each, by_page.get(each.page.reference, ()), gains) for each in pages]

    def best(self, pages: Sequence[ScoredPage], count: int) -> list[Pick]:
        """Best first, once those that are much like two better ones from other pages have lost by it."""
        entries = ((score, each, place) for each in pages for place, score in enumerate(each.scores) if score > 0)
        leading = nlargest(_COMPARED, entries, key=itemgetter(0))
        losses = self._losses(leading)
        scores = [max(score - loss, score * _LEAST_KEPT) for (score, _, _), loss in zip(leading, losses, strict=True)]
        order = sorted(range(len(leading)), key=lambda at: -scores[at])[:count]
        return [leading[at][1].pick(leading[at][2], scores[at]) for at in order]

    def passages_of(self, caller: Caller, references: Iterable[str]) -> list[Pick]:
        """Every passage of these pages, in order and unscored."""
        pages = self._scored(caller, (), references)
        return [each.pick(place, 0.0) for each in pages for place in range(len(each.scores))]

    def _losses(self, entries: Sequence[_Entry]) -> list[float]:
        vectors = {at: own for at, (_, each, place) in enumerate(entries) if (own := each.vectors[place]) is not None}
        losses = np.zeros(len(entries))
        if len(vectors) > 2:
            matrix, pages = np.array(list(vectors.values())), np.array([id(entries[at][1]) for at in vectors])
            cosines = np.tril(matrix @ matrix.T) * (pages[:, np.newaxis] != pages)
            second = (np.partition(cosines, -2)[:, -2] - self._reader.floor) / (1 - self._reader.floor)
            losses[list(vectors)] = tuning.CROWDING_LOSS * np.maximum(second - tuning.ALIKE, 0)
        return list(losses.tolist())

    def _scored(self, caller: Caller, asked: Sequence[Asked], references: Iterable[str]) -> list[ScoredPage]:
        pages = self._pages.get_many(caller, dict.fromkeys(references))
        parsed = {reference: page_words(page) for reference, page in pages.items()}
        vectors = self._reader.vectors([digest for each in parsed.values() for digest in each.digests]) if asked else {}
        scores = {reference: [0.0] * len(words.passages) for reference, words in parsed.items()}
        for each in asked:
            close, vector = {}, each.question.vector
            if vectors and vector is not None:
                cosines = (np.array(list(vectors.values())) @ vector).tolist()
                close = {d: closeness(cosine, self._reader.floor) for d, cosine in zip(vectors, cosines, strict=True)}
            found = {candidate.document.reference: candidate for candidate in each.ranking.candidates}
            for reference, words in parsed.items():
                candidate, own = found.get(reference), scores[reference]
                bonus = tuning.NAME_BONUS * candidate.name_share if candidate else 0.0
                # A page that the index found by other text than the caller may read still has its notice to show.
                least = candidate.score() if candidate and pages[reference].withheld else 0.0
                for place, wording in enumerate(words.wording(each.question, each.ranking.weights)):
                    score = fused(close.get(words.digests[place]), wording, tuning.PASSAGE_WORDS) + bonus
                    own[place] += each.gain * max(score, least)
        return [
            ScoredPage(pages[reference], words, words.drawn(scores[reference]), list(map(vectors.get, words.digests)))
            for reference, words in parsed.items()
        ]

    def _read_citing(self, urns: list[str]) -> dict[str, list[str]]:
        system, citing = Caller.system(), {urn: list[str]() for urn in urns}
        for urn in self._pages.cited(urns):
            citing[urn] = [page.reference for page in self._pages.citing(system, [urn], limit=_CITING_PAGES)]
        return citing


def _linked(scored: ScoredPage, links: Sequence[PassageLink], gains: Mapping[str, float]) -> ScoredPage:
    """A page that cites an entity links all its passages to it, and the one that fits best most strongly."""
    cited = [urn for urn in scored.page.entity_urns if urn in gains]
    if not (links or cited):
        return scored
    places, added = {id_: place for place, id_ in enumerate(scored.words.ids)}, [0.0] * len(scored.scores)
    by_entity: dict[str, dict[int, float]] = {urn: {} for urn in cited}
    for link in links:
        if link.passage in places:
            by_entity.setdefault(link.urn, {})[places[link.passage]] = link.strength
    for urn, own in by_entity.items():
        strengths = scored.words.drawn([own.get(place, 0.0) for place in range(len(added))])
        kept = [place for place in range(len(added)) if own.get(place) != 0]
        best = max(kept, key=lambda place: scored.scores[place] + strengths[place], default=None)
        for place in kept:
            least = 0.0 if urn not in cited else tuning.CITED_LINK if place == best else tuning.CITED_PAGE_LINK
            added[place] = max(added[place], gains[urn] * max(strengths[place], least))
    return ScoredPage(scored.page, scored.words, list(map(add, scored.scores, added)), scored.vectors)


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
