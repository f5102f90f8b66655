"""Which candidates are worth an agent's reading: the best, and those that answer another part of the question."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tacit.index.documents import Document, Source
from tacit.index.ranking import Candidate, Ranking
from tacit.index.tokens import title_words, topics
from tacit.search.hits import Priority
from tacit.search.subject import LikelySchema

# Scores run from 0 to 1. Below this a document has a stray word or a vague likeness, no more.
_WEAKEST = 0.2
_WEAKEST_RUNNER_UP = 0.3
# A paraphrase shares no word, so its score is low, but it is at least this close in meaning.
_PARAPHRASE = 0.3
_OTHER_PART = 0.55
_NEW_COVERAGE = 0.17
_MOST_OF_TITLE = 0.6
_LEADING = 3
# A page that cites more tables than this is a tour, not a rule.
_FOCUSED = 3


class _Bar(NamedTuple):
    """The share that a hit needs of the best score in its source, and in any source."""

    of_source: float
    of_all: float


_PAGE_BAR = _Bar(0.88, 0.7)
# A fact or an operation is a few lines: it covers little of a long question, and costs little to show.
_BARS: Mapping[str, _Bar] = {
    Source.MEMORY: _Bar(0.6, 0.45),
    Source.INSIGHTS: _Bar(0.7, 0.45),
    Source.ENDPOINTS: _Bar(0.7, 0.6),
}


@dataclass(frozen=True, slots=True)
class Choice:
    document: Document
    score: float
    need: Priority
    words: Collection[str] = ()
    """The question's words that it uses."""
    defines: bool = False
    """Whether it is the place to look one of them up."""


class Coverage:
    """How well each word of the question is answered by what has been chosen so far."""

    def __init__(self, weights: Mapping[str, float], chosen: Iterable[Candidate] = ()) -> None:
        self._weights = weights
        self._best: dict[str, float] = {}
        self.total = 0.0
        for candidate in chosen:
            self.add(candidate)

    def gain(self, candidate: Candidate) -> float:
        best, weights = self._best, self._weights
        return sum(weights[word] * max(0.0, each - best.get(word, 0.0)) for word, each in candidate.strengths.items())

    def has(self, word: str) -> bool:
        return word in self._best

    def add(self, candidate: Candidate) -> None:
        self.total += self.gain(candidate)
        for word, strength in candidate.strengths.items():
            self._best[word] = max(strength, self._best.get(word, 0.0))


def choose(source: str, ranking: Ranking, subject: LikelySchema, best_overall: float, depth: float) -> list[Choice]:
    """`best_overall` is the best score in any source. A `depth` above 1 lets weaker hits in, for a higher limit."""
    chosen: list[Choice] = []
    coverage, titled = Coverage(ranking.weights), set[str]()
    # The question's words that a page might define, and that none chosen so far is about.
    open_words = set(subject.terms if source == Source.PAGES else ())
    bar = _BARS.get(source, _PAGE_BAR)
    ordered = sorted(ranking.candidates, key=lambda candidate: not _is_named(candidate))
    # Once the question has named one of a series, the others resemble it in all but the word that matters.
    named = ordered[0].named_by if ordered and _is_named(ordered[0]) and source == Source.PAGES else ()
    crux = max(named, key=ranking.weights.__getitem__, default=None)
    for candidate in ordered:
        score, title = candidate.score * depth, set(title_words(candidate.document))
        leads = score >= max(bar.of_source * ranking.best, bar.of_all * best_overall)
        leads = leads and (crux is None or crux in candidate.strengths or depth > 1)
        # "Night tariff (outer basin)" is a case of the night tariff, however its words are weighed.
        leads = leads or bool(ranking.weights and title.issuperset(named or ranking.weights))
        # The first rule may mention a second in passing, and so seem to cover it. Their titles tell them apart.
        other_topic = candidate.title_share >= _MOST_OF_TITLE and bool(title.intersection(candidate.strengths) - titled)
        adds = score >= _OTHER_PART * best_overall and (other_topic or coverage.gain(candidate) >= _NEW_COVERAGE)
        is_relevant = score >= _WEAKEST or (candidate.closeness or 0) >= _PARAPHRASE
        asked = open_words.intersection(candidate.strengths)
        defined = asked and asked & _defined_by(candidate.document, subject)
        # A word that neither the tables nor another rule has is explained by whichever page on those tables uses it.
        unexplained = sum(ranking.weights[word] for word in asked - subject.words if not coverage.has(word))
        explains = defined or (unexplained >= _NEW_COVERAGE and subject.is_spoken_of(candidate.document))
        if _is_named(candidate):
            need = Priority.ESSENTIAL
        elif explains or (is_relevant and (adds or (leads and len(chosen) < _LEADING))):
            need = Priority.ANSWERS if chosen else Priority.ESSENTIAL
        elif leads and score >= _WEAKEST_RUNNER_UP:
            need = Priority.POSSIBLE
        else:
            continue
        chosen.append(Choice(candidate.document, candidate.score, need, candidate.strengths, bool(explains)))
        coverage.add(candidate)
        titled |= title
        open_words -= defined
    return sorted(chosen, key=lambda choice: choice.need)


def _defined_by(page: Document, subject: LikelySchema) -> set[str]:
    """The words that a page is the place to look up, though it may cover little of the rest of the question.

    They are those of its title and topics. Unless it speaks of the question's tables, only whole phrases and acronyms
    count.
    """
    phrases = [phrase for phrase in (title_words(page), *topics(page.text)) if not subject.is_a_table(phrase)]
    used = {word for phrase in phrases for word in phrase}
    if subject.is_spoken_of(page):
        return used
    whole = [phrase for phrase in phrases if len(phrase) > 1 and subject.is_asked(phrase)]
    return (used & subject.acronyms).union(*whole)


def bring(
    choices: Sequence[Choice], filed: Sequence[Document], ranking: Ranking, most: int, least: float, *, asked: bool
) -> list[Choice]:
    """Adds what is `filed` on the question's tables: the nearest to the question, then the most focused.

    Unless those tables were `asked` for, rules on them that were chosen anyway count towards `most`.
    They score at least `least`, since they may share no word with the question.
    """
    scores = {each.document.reference: each.score for each in ranking.candidates}
    taken = {choice.document.reference for choice in choices}
    fresh = [document for document in filed if document.reference not in taken]
    fresh.sort(key=lambda document: (-scores.get(document.reference, 0.0), len(document.entity_urns)))
    present = sum(each.reference in taken and len(each.entity_urns) <= _FOCUSED for each in filed)
    room = most if asked else max(0, most - present)
    need = Priority.ANSWERS if asked else Priority.BROUGHT
    brought = [Choice(each, max(least, scores.get(each.reference, 0.0)), need) for each in fresh[:room]]
    return sorted([*choices, *brought], key=lambda choice: choice.need)


def _is_named(candidate: Candidate) -> bool:
    """A name of one word may be there by chance, so it counts only if the document declares it as a term."""
    document = candidate.document
    return bool(document.text) and len(candidate.named_by) > (0 if document.terms else 1)
