"""A question as ranking reads it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from tacit.connectors.embedders import Vectors
from tacit.index.tokens import MAX_NAME_WORDS
from tacit.text.words import identifiers, joined_pairs, words

MAX_WORDS = 96

# Words that say what to do with the data. Documents seldom use them, which would make them look telling.
_INSTRUCTIONS = """
    above according across after against ago along alphabetical alphabetically already always among another answer
    approximately around ascending assume average based before being below between biggest calculate chronological
    combined compare compute considering contain corresponding count currently decimal descending determine different
    display distinct during earliest either else entire equal ever every exact exactly exceed exclude exist far fewer
    fewest find first following given go greater greatest higher highest identify include inclusive instead integer just
    know larger largest last later latest least less like list longer longest look lower lowest made make max maximum
    min minimum more most multiple nearest need never newest next none now null number off often oldest once only other
    otherwise out output over overall own past per percentage previous prior proportion provide rank rate ratio recent
    regardless respective result return round row same say see select shorter shortest since single smaller smallest
    sort specific still subtract sum table take through today together top total under unique until up use versus via vs
    want warehouse way well whether within without yesterday yet one two three four five six seven eight nine ten
"""
INSTRUCTION_WORDS = frozenset(words(_INSTRUCTIONS))
# A date says which rows are wanted. A page that gives the same one as an example is no nearer for it.
_DATE = re.compile(
    r"(?<![\w-])(?:(?:19|20)\d\d(?:-\d\d){0,2}"
    r"|january|february|march|april|may|june|july|august|september|october|november|december)\b",
    re.I,
)
_TIME_SPAN = re.compile(
    r"\b(?:(?:past|last|next|this|current|previous) (?:\w+ )?|(?:\d+|per|by|each) )(?:day|week|month|year)s?\b", re.I
)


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
    """Those of its words that count for less: instructions, dates, spans of time, and words only from its context."""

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
        variants = tuple(Variant((joined,), parts) for joined, parts in pairs.items())
        telling = {*words(_DATE.sub("", _TIME_SPAN.sub(_qualifier, text))), *identifiers(text)} - INSTRUCTION_WORDS
        return cls(text, unique, pairs | phrases, variants, background=frozenset(kept - telling))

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


def _qualifier(span: re.Match[str]) -> str:
    """Nothing of "last 7 days"; all of "last fiscal year", which names a kind of year."""
    parts = span[0].split()
    is_plain = len(parts) < 3 or parts[1].isdigit() or INSTRUCTION_WORDS.issuperset(words(parts[1]))
    return "" if is_plain else span[0]
