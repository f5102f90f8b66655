"""One ranking for both stores: words, vectors and exact names, fused into a score that means the same everywhere."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from tacit.index import tuning
from tacit.index.backend import Ids, Mask
from tacit.index.documents import Document, Source
from tacit.index.question import Question
from tacit.index.source_cache import SourceCache, Strengths
from tacit.index.tokens import title_words

_MAX_NAMED = 20
_CROWD = 25
_NAMESAKES = 4
_FAMILIES = 6
_FAMILY_MEMBERS = 10


@dataclass(frozen=True, slots=True)
class Candidate:
    document: Document
    wording: float
    """The share of the question's words that it uses, by rarity and strength, from 0 to 1."""
    closeness: float | None
    """Its cosine, scaled so that unrelated text gives 0 whatever the model. None without embeddings."""
    similarity: float | None
    title_share: float
    """How much of its title is in the question, from 0 to 1."""
    name_share: float
    """How much of the question is its name or a term that it defines, from 0 to 1."""

    def score(self, words_weight: float = tuning.PASSAGE_WORDS) -> float:
        return fused(self.closeness, self.wording, words_weight) + tuning.NAME_BONUS * self.name_share


@dataclass(frozen=True, slots=True)
class Ranking:
    candidates: list[Candidate] = field(default_factory=list)
    weights: Mapping[str, float] = field(default_factory=dict)
    """Each word's share of the question, by its rarity in this source."""
    known_words: frozenset[str] = frozenset()
    """The question's words that some visible document uses."""
    total: int = 0
    """How many documents are visible."""


def fused(closeness: float | None, wording: float, words_weight: float) -> float:
    """A model makes little of bare identifiers or of a language it lacks, which is no reason to doubt the words."""
    return max(closeness or 0.0, tuning.WORDS_FOR_MEANING * wording) + words_weight * wording


def closeness(cosine: float, floor: float) -> float:
    return max(0.0, (cosine - floor) / (1 - floor))


def rarity(using: Strengths, total: int) -> Strengths:
    """The inverse document frequency of words that `using` of `total` documents have."""
    return np.asarray(np.log1p((total - using + 1) / (using + 0.5)), dtype=np.float32)


class Scorer:
    """Scores one question against the visible documents of one source. What is hidden affects no word's weight."""

    def __init__(
        self, cache: SourceCache, visible: Mask, question: Question, postings: Mapping[str, tuple[Ids, Strengths]]
    ) -> None:
        self._cache = cache
        self._visible = visible
        self._words = question.words
        self._background = question.background
        self._shares: dict[str, float] = {}
        self._matrix = strength_matrix(question, postings, len(visible))
        if not visible.all():
            self._matrix *= visible
        using = np.array([np.count_nonzero(row) for row in self._matrix], dtype=np.float32)
        weights = rarity(using, int(np.count_nonzero(visible)))
        weights[using == 0] *= tuning.UNKNOWN_WORD_SHARE
        weights[[word in question.background for word in self._words]] *= tuning.CONTEXT_WORD_SHARE
        weights /= max(float(weights.sum()), 1e-9)
        self.weights = dict(zip(self._words, weights.tolist(), strict=True))
        self.known_words = frozenset(word for word, count in zip(self._words, using, strict=True) if count)
        self._wording = np.einsum("i,ij->j", weights, self._matrix)
        self._name_share = np.zeros(len(visible), dtype=np.float32)
        names = cache.named(question.phrases)
        for key, places in names.items():
            share = sum(self.weights[word] for word in set(question.phrases[key]))
            self._name_share[places] = np.maximum(self._name_share[places], min(1, share) ** 0.5)
        self._name_share *= visible
        # What the question calls by name is a candidate however little of the rest it covers.
        self._named = top(self._name_share, _MAX_NAMED) if names and cache.source != Source.CATALOG else cache.ids[:0]

    def by_words(self, count: int) -> Ids:
        """The places of the best matches, and for tables of the best others in their schemas."""
        scores = self._wording + tuning.NAME_BONUS * self._name_share
        if self._cache.source != Source.CATALOG:
            return np.union1d(top(scores, count), self._named)
        # A warehouse may have a table of one name in each of a hundred schemas. They must not crowd out the rest.
        leading, seen = top(scores, count * _CROWD), Counter[int]()
        kept = []
        for name in self._cache.first_names[leading].tolist():
            seen[name] += 1
            kept.append(seen[name] <= _NAMESAKES)
        best = leading[np.array(kept, dtype=bool)][:count]
        chosen = [best]
        # In a small catalog whole schemas fit, so a join can lead to a table that matches no word.
        most = count if np.count_nonzero(self._visible) <= count else _FAMILY_MEMBERS
        # Namesakes lead to schemas that are much alike, so the first table of each name has its turn before them.
        firsts = np.sort(np.unique(self._cache.first_names[best], return_index=True)[1])
        for family in self._first_families(best) | self._first_families(best[firsts]):
            members = np.flatnonzero((self._cache.families == family) & self._visible)
            chosen.append(members[top(scores[members] + 1, most)])
        return np.unique(np.concatenate(chosen))

    def ranking(
        self,
        places: Ids,
        cosines: Mapping[int, float],
        floor: float,
        limit: int,
        read: Callable[[Ids], Mapping[int, Document]],
    ) -> Ranking:
        """The best `limit` of these and of the nearest, and any others that the question names.

        `cosines` are by document id. A document that has none is judged by its words alone.
        """
        near = self._cache.places(np.fromiter(cosines, dtype=np.int64))
        places = np.union1d(places, near[self._visible[near]])
        ids = dict(zip(places.tolist(), self._cache.ids[places].tolist(), strict=True))
        wording = dict(zip(ids, self._wording[places].tolist(), strict=True))
        shares = dict(zip(ids, self._name_share[places].tolist(), strict=True))
        close = {place: closeness(cosines[id_], floor) for place, id_ in ids.items() if id_ in cosines}

        def score(place: int) -> float:
            own = fused(close.get(place), wording[place], tuning.PASSAGE_WORDS)
            return own + tuning.NAME_BONUS * float(shares[place])

        best = sorted(ids, key=score, reverse=True)
        kept = [*best[:limit], *set(self._named.tolist()).intersection(best[limit:])]
        documents = read(self._cache.ids[np.array(kept, dtype=np.int64)])
        candidates = [
            Candidate(
                document,
                wording[place],
                close.get(place),
                cosines.get(ids[place]),
                self._title_share(document),
                shares[place],
            )
            for place in kept
            if (document := documents.get(ids[place]))
        ]
        return Ranking(candidates, self.weights, self.known_words, int(np.count_nonzero(self._visible)))

    def _first_families(self, places: Ids) -> set[int]:
        return set(list(dict.fromkeys(self._cache.families[places].tolist()))[:_FAMILIES])

    def _title_share(self, document: Document) -> float:
        own = title_words(document)
        if document.source != Source.CATALOG:
            return sum(word in self.weights for word in own) / max(1, len(own))
        return sum(map(self._share_of_word, own)) / max(1, len(own))

    def _share_of_word(self, word: str) -> float:
        """A table's name may run words together, or carry a prefix."""
        if word in self.weights:
            return tuning.CONTEXT_WORD_SHARE if word in self._background else 1.0
        if word not in self._shares:
            inside = sum(len(each) for each in self._words if len(each) > 3 and each in word)
            self._shares[word] = min(1.0, inside / len(word))
        return self._shares[word]


def strength_matrix(question: Question, postings: Mapping[str, tuple[Ids, Strengths]], size: int) -> Strengths:
    """A row for each word of the question, a column for each document."""
    matrix = np.zeros((len(question.words), size), dtype=np.float32)
    for row, word in zip(matrix, question.words, strict=True):
        row[postings[word][0]] = postings[word][1]
    for variant in question.variants:
        places, strengths = postings[variant.words[0]]
        for word in variant.words[1:]:
            places, ours, theirs = np.intersect1d(places, postings[word][0], assume_unique=True, return_indices=True)
            strengths = np.minimum(strengths[ours], postings[word][1][theirs])
        for word in variant.stands_for if len(places) else ():
            row = matrix[question.words.index(word)]
            row[places] = np.maximum(row[places], tuning.VARIANT_STRENGTH * strengths)
    return matrix


def top(scores: Strengths, count: int) -> Ids:
    """The places of the highest scores above zero, best first; of equals, the oldest."""
    cut = np.partition(scores, -count)[-count] if len(scores) > count else 0
    places = np.flatnonzero(scores >= max(cut, 1e-6))
    return places[np.argsort(-scores[places], kind="stable")[:count]]
