"""One ranking for both stores: words, vectors and exact names, fused into a score that means the same everywhere."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from tacit.index.backend import Ids, Mask
from tacit.index.documents import Document, Source
from tacit.index.question import Question
from tacit.index.source_cache import SourceCache, Strengths
from tacit.index.tokens import title_words

_WORDS_SHARE = 0.5
# A model makes little of bare identifiers or of a language it lacks, which is no reason to doubt the words.
_LEAST_MEANING = 0.6
_NAME_BONUS = 0.15
_VARIANT_TRUST = 0.9
# A word that no document uses cannot tell them apart, but it does show that none of them is the whole answer.
_UNKNOWN_WORD_SHARE = 0.25
_BACKGROUND_SHARE = 0.3
_MAX_NAMED = 20
_CROWD = 25
_NAMESAKES = 4
_FAMILIES = 6
_FAMILY_MEMBERS = 10


@dataclass(frozen=True, slots=True)
class Candidate:
    document: Document
    score: float
    closeness: float | None
    """Its cosine, scaled so that unrelated text gives 0 whatever the model. None without embeddings."""
    similarity: float | None
    title_share: float
    """How much of its title is in the question, from 0 to 1."""
    strengths: Mapping[str, float]
    """How strongly it uses each of the question's words that it has."""
    named_by: tuple[str, ...]
    """The words with which the question calls it by name, if it does."""


@dataclass(frozen=True, slots=True)
class Ranking:
    candidates: list[Candidate] = field(default_factory=list)
    weights: Mapping[str, float] = field(default_factory=dict)
    """Each word's share of the question, by its rarity in this source."""
    known_words: frozenset[str] = frozenset()
    """The question's words that some visible document uses."""

    @property
    def best(self) -> float:
        return self.candidates[0].score if self.candidates else 0.0


@dataclass(frozen=True, slots=True)
class Scored:
    """A candidate before its document is read."""

    place: int
    score: float
    closeness: float | None
    similarity: float | None


class Scorer:
    """Scores one question against the visible documents of one shelf. What is hidden affects no word's weight."""

    def __init__(
        self, shelf: SourceCache, visible: Mask, question: Question, postings: Mapping[str, tuple[Ids, Strengths]]
    ) -> None:
        self._shelf = shelf
        self._visible = visible
        self._words = question.words
        self._background = question.background
        self._shares: dict[str, float] = {}
        self._matrix = _strength_matrix(question, postings, len(visible))
        if not visible.all():
            self._matrix *= visible
        using = np.array([np.count_nonzero(row) for row in self._matrix], dtype=np.float32)
        rarity = np.log1p((np.count_nonzero(visible) - using + 1) / (using + 0.5))
        rarity[using == 0] *= _UNKNOWN_WORD_SHARE
        rarity[[word in question.background for word in self._words]] *= _BACKGROUND_SHARE
        weights = (rarity / max(float(rarity.sum()), 1e-9)).astype(np.float32)
        self.weights = dict(zip(self._words, weights.tolist(), strict=True))
        self.known_words = frozenset(word for word, count in zip(self._words, using, strict=True) if count)
        self._wording = np.einsum("i,ij->j", weights, self._matrix)
        self._bonus = np.zeros(len(visible), dtype=np.float32)
        self._names = sorted(
            ((question.phrases[key], places) for key, places in shelf.named(question.phrases).items()),
            key=lambda name: len(name[0]),
        )
        for used, places in self._names:
            share = sum(self.weights[word] for word in set(used))
            self._bonus[places] = np.maximum(self._bonus[places], _NAME_BONUS * min(1, share) ** 0.5)
        self._bonus *= visible
        # What the question calls by name is a candidate however little of the rest it covers.
        self._named = _top(self._bonus, _MAX_NAMED) if self._names and shelf.source != Source.CATALOG else shelf.ids[:0]

    def by_words(self, count: int) -> Ids:
        """The places of the best matches, and for tables of the best others in their schemas."""
        scores = _WORDS_SHARE * self._wording + self._bonus
        if self._shelf.source != Source.CATALOG:
            return np.union1d(_top(scores, count), self._named)
        # A warehouse may have a table of one name in each of a hundred schemas. They must not crowd out the rest.
        top, seen = _top(scores, count * _CROWD), Counter[int]()
        kept = []
        for name in self._shelf.first_names[top].tolist():
            seen[name] += 1
            kept.append(seen[name] <= _NAMESAKES)
        best = top[np.array(kept, dtype=bool)][:count]
        chosen = [best]
        # Namesakes lead to schemas that are much alike, so the first table of each name has its turn before them.
        firsts = np.sort(np.unique(self._shelf.first_names[best], return_index=True)[1])
        for family in self._first_families(best) | self._first_families(best[firsts]):
            members = np.flatnonzero((self._shelf.families == family) & self._visible)
            chosen.append(members[_top(scores[members] + 1, _FAMILY_MEMBERS)])
        return np.unique(np.concatenate(chosen))

    def fuse(self, places: Ids, cosines: Mapping[int, float], floor: float) -> list[Scored]:
        """`cosines` are by document id. A document that has none is judged by its words alone."""
        near = self._shelf.places(np.fromiter(cosines, dtype=np.int64))
        places = np.union1d(places, near[self._visible[near]])
        scored = []
        for place, id_, wording, bonus in zip(
            places.tolist(),
            self._shelf.ids[places].tolist(),
            self._wording[places].tolist(),
            self._bonus[places].tolist(),
            strict=True,
        ):
            cosine = cosines.get(id_)
            closeness = None if cosine is None else max(0.0, (cosine - floor) / (1 - floor))
            meaning = wording if closeness is None else max(closeness, _LEAST_MEANING * wording)
            score = _WORDS_SHARE * wording + (1 - _WORDS_SHARE) * meaning
            scored.append(Scored(place, round(min(1.0, score + bonus), 4), closeness, cosine))
        return sorted(scored, key=lambda each: -each.score)

    def explain(self, scored: list[Scored], limit: int, read: Callable[[Ids], Mapping[int, Document]]) -> Ranking:
        """The first `limit`, and any beyond them that the question names or that share a schema with the best."""
        always = set(self._named.tolist())
        if self._shelf.source == Source.CATALOG:
            families = self._shelf.families[[each.place for each in scored]].tolist()
            best = set(families[:limit])
            always = {each.place for each, family in zip(scored, families, strict=True) if family in best}
        scored = [*scored[:limit], *(each for each in scored[limit:] if each.place in always)]
        places = np.array([each.place for each in scored], dtype=np.int64)
        ids = self._shelf.ids[places]
        documents, wanted = read(ids), set(places.tolist())
        named = {place: used for used, found in self._names for place in wanted.intersection(found.tolist())}
        candidates = [
            Candidate(
                documents[id_],
                each.score,
                each.closeness,
                each.similarity,
                self._title_share(documents[id_]),
                {word: strength for word, strength in zip(self._words, column, strict=True) if strength},
                named.get(each.place, ()),
            )
            for each, id_, column in zip(scored, ids.tolist(), self._matrix[:, places].T.tolist(), strict=True)
            if id_ in documents
        ]
        return Ranking(candidates, self.weights, self.known_words)

    def _first_families(self, places: Ids) -> set[int]:
        return set(list(dict.fromkeys(self._shelf.families[places].tolist()))[:_FAMILIES])

    def _title_share(self, document: Document) -> float:
        own = title_words(document)
        if document.source != Source.CATALOG:
            return sum(word in self.weights for word in own) / max(1, len(own))
        return sum(map(self._share_of_word, own)) / max(1, len(own))

    def _share_of_word(self, word: str) -> float:
        """A table's name may run words together, or carry a prefix."""
        if word in self.weights:
            return _BACKGROUND_SHARE if word in self._background else 1.0
        if word not in self._shares:
            inside = sum(len(each) for each in self._words if len(each) > 3 and each in word)
            self._shares[word] = min(1.0, inside / len(word))
        return self._shares[word]


def _strength_matrix(question: Question, postings: Mapping[str, tuple[Ids, Strengths]], size: int) -> Strengths:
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
            row[places] = np.maximum(row[places], _VARIANT_TRUST * strengths)
    return matrix


def _top(scores: Strengths, count: int) -> Ids:
    """The places of the highest scores above zero, best first; of equals, the oldest."""
    cut = np.partition(scores, -count)[-count] if len(scores) > count else 0
    places = np.flatnonzero(scores >= max(cut, 1e-6))
    return places[np.argsort(-scores[places], kind="stable")[:count]]
