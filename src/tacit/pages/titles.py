"""A page title for a fact that has no term."""

import re
from itertools import pairwise

from tacit.text.sentences import clauses
from tacit.text.terms import plain, value_class
from tacit.text.words import STOP_WORDS

_MOST_WORDS = 8
_MOST_CHARACTERS = 100
_LABEL = re.compile(r"^\w+(?: \w+)?: ")


def title_of(text: str) -> str:
    """Its opening words, without figures: a title must not repeat a value that may be corrected or withheld.

    "Always wait 48 hours before chasing a payment" gives "Always wait before chasing a payment".
    """
    opening = _LABEL.sub("", next(iter(clauses(plain(text))), ""))
    words = _without_figures(opening.split())
    first_phrase = _without_figures(re.split(r",\s| \(| [-–—] ", opening)[0].split())
    words = (first_phrase if len(first_phrase) > 2 else words)[:_MOST_WORDS]
    title = " ".join(_trimmed(words)).strip(",:")[:_MOST_CHARACTERS] or "Reviewed knowledge"
    return title[0].upper() + title[1:]


def _without_figures(words: list[str]) -> list[str]:
    """Each figure goes with what leads up to it and the unit after it, as in "within 48 hours"."""
    kept: list[str] = []
    for before, word in pairwise(["", *words]):
        if _is_figure(word):
            kept = _trimmed(kept)
        elif not (kept and _is_figure(before)) or word.lower() in STOP_WORDS:
            kept.append(word)
    return kept


def _is_figure(word: str) -> bool:
    return bool(re.match(r"\W*\d", word)) or value_class(word.lower().strip(",:")) == "<number>"


def _trimmed(words: list[str]) -> list[str]:
    while words and (words[-1].lower() in STOP_WORDS or not any(map(str.isalnum, words[-1]))):
        words = words[:-1]
    return words
