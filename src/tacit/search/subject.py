"""The schema that a question is most likely about, and which pages speak of it."""

import re
from functools import cached_property, lru_cache

from tacit.index.documents import Document
from tacit.index.question import Question
from tacit.index.ranking import Ranking
from tacit.index.tokens import family, title_words
from tacit.text.words import identifiers, words

_LIKELIEST = 2
_LONGEST_PROSE = 20_000
_NAMES_IN_PASSING = 2
_ACRONYM = re.compile(r"(?<![A-Z]{2} )\b[A-Z]{2,6}\b(?! [A-Z]{2})")
_COLUMN_NAME = re.compile(r"^\w+", re.MULTILINE)


class LikelySchema:
    """It tells the rules on these tables from pages that only share a word with the question."""

    def __init__(self, question: Question, catalog: Ranking) -> None:
        self._phrases = question.phrases
        self.acronyms = set(words(" ".join(_ACRONYM.findall(question.text))))
        likeliest = {family(each.document) for each in catalog.candidates[:_LIKELIEST]}
        tables = [each for each in catalog.candidates if family(each.document) in likeliest]
        self._tables = [each.document for each in tables]
        names = {own[0] for table in self._tables if len(own := title_words(table)) == 1}
        names.update(words(" ".join(filter(None, likeliest))))
        self.terms = {word for word in question.words if word.isalpha() and len(word) > 1} - question.background - names
        """The question's words that a rule might define."""
        self.words = {word for each in tables for word in each.strengths}
        """The question's words that its tables use."""

    def is_a_table(self, phrase: tuple[str, ...]) -> bool:
        return any(phrase == title_words(table) for table in self._tables)

    def is_asked(self, phrase: tuple[str, ...]) -> bool:
        return " ".join(phrase) in self._phrases

    def is_spoken_of(self, page: Document) -> bool:
        """By a link, by an identifier such as `paid_on`, or by the plain names of several tables."""
        if not self._tables:
            return False
        if any(table.reference in page.entity_urns for table in self._tables):
            return True
        plain, compound = _vocabulary(page.text)
        named = sum(plain.issuperset(title_words(table)) for table in self._tables)
        return named >= _NAMES_IN_PASSING or not compound.isdisjoint(self._identifiers)

    @cached_property
    def _identifiers(self) -> frozenset[str]:
        return frozenset[str]().union(*(identifiers_of(table.title, table.text) for table in self._tables))


@lru_cache(maxsize=4096)
def identifiers_of(name: str, text: str) -> frozenset[str]:
    """A table's name and those of its columns, if they have several parts."""
    return frozenset(identifiers(" ".join([name.rpartition(".")[2], *_COLUMN_NAME.findall(text)])))


@lru_cache(maxsize=512)
def _vocabulary(text: str) -> tuple[frozenset[str], frozenset[str]]:
    return frozenset(words(text[:_LONGEST_PROSE])), frozenset(identifiers(text[:_LONGEST_PROSE]))
