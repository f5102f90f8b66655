"""Compares business terms and the texts of facts.

Use `same_term` to compare two terms, and `term_keys` to look one up. `term_key` and `fingerprint` are kept in the
store, so they have a fold and a singular of their own, which cannot change without a migration.
"""

import hashlib
import re
import unicodedata
from functools import lru_cache
from itertools import product

from tacit.text.words import MONTHS, identifier_words, plural, singular

MAX_TERM_WORDS = 7
MAX_TERM_LENGTH = 120


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


WEEKDAYS = word_set("monday tuesday wednesday thursday friday saturday sunday")
COMPASS = word_set("north south east west northeast northwest southeast southwest")
NUMBER_WORDS = word_set(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred"
)
_ARTICLES = frozenset({"a", "an", "the"})
# Words that can come or go without changing what a sentence claims.
_FILLER = _ARTICLES | word_set(
    "is are be been being it its this that these those of in on at for to as by we our us i my any each every all "
    "who whose which where when has have had now just simply also please remember note reminder again still "
    "definition defined mean means refer refers s"
)

_QUOTES = str.maketrans(dict.fromkeys("‘’‚‹›", "'") | dict.fromkeys("“”„«»「」", '"'))
# The last letter of `GMS` is no plural ending, as that of `IDs` is.
_ACRONYM = re.compile(r"\b[A-Z]{2}S\b")
_WORD = re.compile(r"[^\W_]+")
_TOKEN = re.compile(r"(?:(?<!\S)-)?\d+(?:[.,:/-]\d+)*|[^\W\d_][^\W_]*|[<>!]=?|(?<=\s)[-+*/](?=\s)|[%$€£¥]")


def plain(text: str) -> str:
    """The text with straight quotes, and without contractions or Markdown's bold and bullets."""
    text = re.sub(r"\*\*(\S[^*\n]*)\*\*", r"\1", text.translate(_QUOTES))
    text = re.sub(r"\b(is|are|was|does|do|has|have)n't\b", r"\1 not", re.sub(r"(?i)\b(we|i)'ve\b", r"\1 have", text))
    return re.sub(r"[^\S\n]+", " ", re.sub(r"(?m)^ *(?:[-*•>]|#+) ", "", text)).strip()


def _stored_fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in decomposed if not unicodedata.combining(letter))


def _stored_singular(word: str) -> str:
    if len(word) <= 3 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "tuses", "nuses", "xes", "ches", "shes")) else word[:-1]


def stems(text: str) -> list[str]:
    """Its words, folded and singular. Identifiers fall apart at their underscores."""
    return [_stored_singular(word) for word in _WORD.findall(_stored_fold(text))]


def term_key(term: str) -> str:
    """The key under which a term is stored: the same for `Run-Rate`, `the run rates` and `run_rate`."""
    return "".join(map(_stored_singular, _term_parts(term)))[:MAX_TERM_LENGTH]


@lru_cache(maxsize=4096)
def term_keys(term: str) -> frozenset[str]:
    """Every key under which the term may be stored, singular or plural: `activeid` and `activeids`."""
    parts, acronyms = _term_parts(term), {word.lower() for word in _ACRONYM.findall(term)}
    forms = [
        {_stored_singular(word)} if word in acronyms or at < len(parts) - MAX_TERM_WORDS else _stored_forms(word)
        for at, word in enumerate(parts)
    ]
    return frozenset("".join(words)[:MAX_TERM_LENGTH] for words in product(*forms))


def same_term(one: str, other: str) -> bool:
    """Whatever their case, accents, separators, leading article and number. An empty term equals none."""
    return bool(key := term_key(one)) and key in term_keys(other) and term_key(other) in term_keys(one)


@lru_cache(maxsize=4096)
def term_words(text: str) -> tuple[str, ...]:
    """The folded, singular words, for finding a term inside a longer text: `key_accounts` gives key, account."""
    return tuple(map(singular, identifier_words(text)))


def _term_parts(term: str) -> list[str]:
    words = _WORD.findall(_stored_fold(term.replace("'s ", " ")))
    return words[1:] if len(words) > 1 and _stored_singular(words[0]) in _ARTICLES else words


def _stored_forms(word: str) -> set[str]:
    """More than one only where the stored singular is wrong: `ids`, `buses`, `ties`, `movies`, `caches`."""
    candidates = {singular(word), word.removesuffix("s"), word.removesuffix("es")}
    singulars = {each for each in candidates if len(each) > 1 and plural(each) == word}
    is_plural = singular(word) != word
    return {_stored_singular(form) for form in (word, *(singulars if is_plural else [plural(word)]))}


def keys_in(text: str) -> set[str]:
    """The key of every run of words that could be a term."""
    written = _WORD.findall(_stored_fold(text.replace("'s ", " ")))
    words = [_stored_singular(word) for word in written]
    keys = {
        "".join(words[start:end]) + last
        for end, word in enumerate(written)
        for last in _stored_forms(word)
        for start in range(max(0, end + 1 - MAX_TERM_WORDS), end + 1)
    }
    # Scripts without spaces hold their terms inside a "word".
    for word in words:
        if unicodedata.east_asian_width(word[-1]) == "W":
            keys.update(word[at : at + size] for at in range(len(word)) for size in range(2, 9))
    return keys


def content_words(text: str) -> list[str]:
    """The words, figures and operators that carry its meaning, in order."""
    return [_stored_singular(token) for token in _TOKEN.findall(_stored_fold(text)) if token not in _FILLER]


def fingerprint(text: str) -> str:
    """Equal for texts that differ only in case, spacing, punctuation and filler."""
    words = content_words(plain(text)) or [text]
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:32]


def same_text(one: str, other: str) -> bool:
    """Whether they differ only in case, spacing and a final stop."""
    ours, theirs = (text.strip().removesuffix(".").removesuffix("。").lower().split() for text in (one, other))
    return ours == theirs


def mentions(text: str, term: str) -> bool:
    return not term_keys(term).isdisjoint(keys_in(text))


def value_class(word: str) -> str:
    """What sort of value a word is, so that `March` and `April` count as rivals; else the word."""
    if word.lstrip("-")[:1].isdigit() or word in NUMBER_WORDS:
        return "<number>"
    if word in MONTHS or re.fullmatch(r"[qh][1-4]", word):
        return "<period>"
    if word in WEEKDAYS:
        return "<weekday>"
    return "<direction>" if word in COMPASS else word


def overlap(one: set[str], other: set[str]) -> float:
    """Shared words as a part of all words, from 0 to 1."""
    return len(one & other) / len(one | other) if one and other else 0.0
