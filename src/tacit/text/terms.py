"""Words of a capture: sentences, tokens, and the keys under which terms and texts are compared."""

import hashlib
import re
import unicodedata

MAX_TERM_WORDS = 7
MAX_TERM_LENGTH = 120


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


MONTHS = word_set(
    "january february march april may june july august september october november december jan feb mar apr jun jul "
    "aug sep sept oct nov dec"
)
WEEKDAYS = word_set("monday tuesday wednesday thursday friday saturday sunday")
COMPASS = word_set("north south east west northeast northwest southeast southwest")
NUMBER_WORDS = word_set(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred"
)
_ARITHMETIC = word_set("plus minus less times divided multiplied per + - * /")
_ARTICLES = frozenset({"a", "an", "the"})
# Words that can come or go without changing what a sentence claims.
_FILLER = _ARTICLES | word_set(
    "is are be been being it its this that these those of in on at for to as by we our us i my any each every all "
    "who whose which where when has have had now just simply also please remember note reminder again still "
    "definition defined mean means refer refers s"
)

_QUOTES = str.maketrans(dict.fromkeys("‘’‚‹›", "'") | dict.fromkeys("“”„«»「」", '"'))
_SENTENCE_END = re.compile(r"(?<!\bi\.e)(?<!\be\.g)(?<!\bvs)(?<!\bincl)(?<!\bexcl)(?<!\bapprox)[.!?;](?=['\")]?\s)|\n+")
_WORD = re.compile(r"[^\W_]+")
_TOKEN = re.compile(r"(?:(?<!\S)-)?\d+(?:[.,:/-]\d+)*|[^\W\d_][^\W_]*|[<>!]=?|(?<=\s)[-+*/](?=\s)|[%$€£¥]")


def plain(text: str) -> str:
    """The text with straight quotes, and without contractions or Markdown's bold and bullets."""
    text = re.sub(r"\*\*(\S[^*\n]*)\*\*", r"\1", text.translate(_QUOTES))
    text = re.sub(r"\b(is|are|was|does|do|has|have)n't\b", r"\1 not", re.sub(r"(?i)\b(we|i)'ve\b", r"\1 have", text))
    return re.sub(r"[^\S\n]+", " ", re.sub(r"(?m)^ *(?:[-*•>]|#+) ", "", text)).strip()


def sentences(text: str) -> list[str]:
    parts = (part.strip().rstrip(".") for part in _SENTENCE_END.split(text))
    return [part for part in parts if part]


def fold(text: str) -> str:
    """Lower case, without accents."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in decomposed if not unicodedata.combining(letter))


def singular(word: str) -> str:
    if len(word) <= 3 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "tuses", "nuses", "xes", "ches", "shes")) else word[:-1]


def stems(text: str) -> list[str]:
    """Its words, folded and singular. Identifiers fall apart at their underscores."""
    return [singular(word) for word in _WORD.findall(fold(text))]


def term_key(term: str) -> str:
    """One key for `Run-Rate`, `the run rates` and `run_rate`."""
    words = stems(term.replace("'s ", " "))
    return "".join(words[1:] if len(words) > 1 and words[0] in _ARTICLES else words)[:MAX_TERM_LENGTH]


def keys_in(text: str) -> set[str]:
    """The key of every run of words that could be a term."""
    words = stems(text.replace("'s ", " "))
    keys = {
        "".join(words[start:end])
        for start in range(len(words))
        for end in range(start + 1, min(start + MAX_TERM_WORDS, len(words)) + 1)
    }
    # Scripts without spaces hold their terms inside a "word".
    for word in words:
        if unicodedata.east_asian_width(word[-1]) == "W":
            keys.update(word[at : at + size] for at in range(len(word)) for size in range(2, 9))
    return keys


def content_words(text: str) -> list[str]:
    """The words, figures and operators that carry its meaning, in order."""
    return [singular(token) for token in _TOKEN.findall(fold(text)) if token not in _FILLER]


def fingerprint(text: str) -> str:
    """Equal for texts that differ only in case, spacing, punctuation and filler."""
    words = content_words(plain(text)) or [text]
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:32]


def value_class(word: str) -> str:
    """What sort of value a word is, so that `March` and `April` count as rivals; else the word."""
    if word.lstrip("-")[:1].isdigit() or word in NUMBER_WORDS:
        return "<number>"
    if word in MONTHS or re.fullmatch(r"[qh][1-4]", word):
        return "<period>"
    if word in WEEKDAYS:
        return "<weekday>"
    return "<direction>" if word in COMPASS else word


def is_arithmetic(word: str) -> bool:
    return word in _ARITHMETIC or f"{word}s" in _ARITHMETIC


def overlap(one: set[str], other: set[str]) -> float:
    """Shared words as a part of all words, from 0 to 1."""
    return len(one & other) / len(one | other) if one and other else 0.0
