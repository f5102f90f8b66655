"""A question as ranking reads it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from tacit.connectors.embedders import Vectors
from tacit.index.tokens import MAX_NAME_WORDS, initials_key
from tacit.text.words import identifiers, joined_pairs, words

MAX_WORDS = 96

ACRONYM = re.compile(r"\b[A-Z]{2,6}(?=s?\b|\d)")


@dataclass(frozen=True, slots=True)
class Variant:
    """Other words that stand for some of the question's own."""

    words: tuple[str, ...]
    stands_for: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    words: tuple[str, ...]
    """Each once, in order."""
    phrases: Mapping[str, tuple[str, ...]]
    """The name keys that it may be using, each with the words that it takes up."""
    variants: tuple[Variant, ...] = ()
    vector: Vectors | None = None
    background: frozenset[str] = frozenset()
    """The words that come only from its context, and count for less."""

    @classmethod
    def read(cls, text: str, context: str = "") -> "Question":
        ordered = words(text)
        own = [*ordered, *identifiers(text)]
        unique = tuple(dict.fromkeys([*own, *words(context)]))[:MAX_WORDS]
        runs = (
            tuple(ordered[start : start + length])
            for length in range(1, MAX_NAME_WORDS + 1)
            for start in range(len(ordered) - length + 1)
        )
        kept = set(unique)
        phrases = {" ".join(run): run for run in runs if kept.issuperset(run)}
        pairs = {joined: parts for joined, parts in joined_pairs(text) if kept.issuperset(parts)}
        acronyms = {initials_key(each): tuple(words(each)) for each in ACRONYM.findall(text)}
        others = pairs | {key: used for key, used in acronyms.items() if used and kept.issuperset(used)}
        variants = tuple(Variant((key,), used) for key, used in others.items())
        return cls(text, unique, pairs | phrases, variants, background=frozenset(kept.difference(own)))

    def with_vector(self, vector: Vectors | None) -> "Question":
        return replace(self, vector=vector)

    def with_synonyms(self, groups: Iterable[list[str]]) -> "Question":
        """Each group holds name keys that mean the same."""
        phrases, variants = dict(self.phrases), list(self.variants)
        for group in groups:
            used = max((self.phrases[key] for key in group if key in self.phrases), key=len, default=())
            for key in group if used else ():
                if key not in phrases:
                    phrases[key] = used
                    variants.append(Variant(tuple(key.split()), used))
        return replace(self, phrases=phrases, variants=tuple(variants))

    def with_abbreviations(self, abbreviations_of: Callable[[str], Iterable[str]]) -> "Question":
        short = (Variant((each,), (word,)) for word in self.words for each in abbreviations_of(word))
        return replace(self, variants=(*self.variants, *short))

    @property
    def lookups(self) -> list[str]:
        """Every word under which a match may be filed."""
        return [*self.words, *(word for variant in self.variants for word in variant.words)]
