"""Finds the terms that a question leans on and that nothing in its brief defines.

It reads English. In other languages it finds only quoted terms and acronyms.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from tacit.index.question import INSTRUCTION_WORDS
from tacit.index.words import STOP_WORDS, all_words, fold, words

MAX_TERMS = 3
_MAX_TERM_WORDS = 4
_MAX_UNMARKED = 5

_PIECE = re.compile(
    r"""(?<!\w)['"‘“«„`](?P<quoted>[^'"‘’“”«»`\n]{2,60})['"’”»“`](?!\w)|\w[\w.&/'’-]*\w|\w|[^\w\s]""", re.UNICODE
)

# Besides instructions, these words frame a question rather than name what it is about.
_FRAMING = """
    available break broken column correct define definition describe description detail divide end explain field filter
    format full information known lookup mean meaning minus place plus query question related schema search sql start
    write twelve twenty hundred second third fourth hold fall occur happen belong save given earlier
    business company data database dataset warehouse catalog documentation knowledge official canonical standard
    authoritative policy rule convention calculation logic method process report attribute source truth current
    january february march april may june july august september october november december tomorrow
    monday tuesday wednesday thursday friday saturday sunday daily annual calendar
    usd eur gbp dollar euro cent currency id utc ytd mtd yoy mom api csv json url etc
"""
# Everyday nouns that are not a term themselves, and may end one: "closing total", "peak month".
_PLAIN_NOUNS = """
    amount average avg category change count date day difference figure fraction group half hour item kind level median
    metric minute month name number percent percentage period proportion quarter range rate ratio record segment share
    size status sum time total trend type value week year
"""
_PLAIN_WORDS = frozenset(words(_PLAIN_NOUNS))
_ASKING_WORDS = INSTRUCTION_WORDS.union(words(_FRAMING)) - _PLAIN_WORDS
_BEFORE_A_VALUE = frozenset(
    ["named", "called", "titled", "like", "contains", "containing", "equals", "with", "to", "="]
)
_BEFORE_A_TERM = frozenset(["our", "define", "defines", "definition", "meaning"])


@dataclass(frozen=True, slots=True)
class _Piece:
    text: str
    words: tuple[str, ...]
    quoted: bool

    @property
    def is_name(self) -> bool:
        """Whether it can be part of a term."""
        if self.quoted or not self.words or not self.text.replace("-", "").isalpha():
            return False
        return self.text.lower() not in STOP_WORDS and not _ASKING_WORDS.issuperset(self.words)

    @property
    def is_plain(self) -> bool:
        return _PLAIN_WORDS.issuperset(self.words)

    @property
    def is_acronym(self) -> bool:
        return self.text.removesuffix("s").isupper() and 2 < len(self.text) < 7

    @property
    def looks_like_a_verb(self) -> bool:
        return self.text.lower().endswith(("ed", "ing", "ly"))


class Known:
    """What a brief holds: the words of its tables, each of its other texts, and the words of anything indexed."""

    def __init__(self, tables: Collection[str], texts: Sequence[str], anywhere: Collection[str]) -> None:
        self.tables = frozenset(tables)
        self.texts = [_words_of(text) for text in texts]
        self.anywhere = anywhere

    def explains(self, used: Collection[str]) -> bool:
        """The tables have all these words, or one text does: a word here and a word there defines nothing."""
        needed = set(used) - _PLAIN_WORDS
        return needed <= self.tables or any(text.issuperset(used) for text in self.texts)


def undefined_terms(question: str, known: Known) -> list[str]:
    pieces = [
        _Piece(text := match["quoted"] or re.sub("['’]s$", "", match[0]), tuple(words(text)), bool(match["quoted"]))
        for match in _PIECE.finditer(question)
    ]
    marked, unmarked = list[str](), list[str]()
    for place, piece in enumerate(pieces):
        if piece.quoted and _is_quoted_term(piece, pieces[:place], known):
            marked.append(piece.text)
    place = 0
    for is_name, group in groupby(pieces, key=lambda piece: piece.is_name):
        run = list(group)
        if is_name and (term := _term_in(run, pieces[:place], known)):
            is_marked = all(piece.text.isupper() for piece in term) and not question.isupper()
            (marked if is_marked else unmarked).append(" ".join(piece.text for piece in term))
        place += len(run)
    if len(unmarked) > _MAX_UNMARKED or not _reads_as_english(pieces, known):
        unmarked = []
    return list({fold(term): term for term in (*marked, *unmarked)}.values())[:MAX_TERMS]


def _is_quoted_term(piece: _Piece, before: list[_Piece], known: Known) -> bool:
    """After a column's name, or "named", quotes hold a value to look for."""
    if not 0 < len(piece.words) <= _MAX_TERM_WORDS or any(map(str.isdigit, piece.text)) or known.explains(piece.words):
        return False
    return not before or not _introduces_a_value(before, known)


def _introduces_a_value(before: list[_Piece], known: Known) -> bool:
    last = before[-2] if before[-1].text.lower() in ("is", "of", "or", "and", ",") and len(before) > 1 else before[-1]
    if last.quoted or last.text.lower() in _BEFORE_A_VALUE:
        return True
    return bool(last.words) and known.tables.issuperset(last.words) and not last.is_plain


def _term_in(run: list[_Piece], before: list[_Piece], known: Known) -> list[_Piece]:
    """In a run of names, the first unexplained word, up to the noun that it qualifies."""
    start = next((place for place in range(len(run)) if _is_unexplained(run, place, known)), None)
    if start is None:
        return []
    end = start + 1
    while end < len(run) and end - start < _MAX_TERM_WORDS - 1 and _is_unexplained(run, end, known):
        end += 1
    term, before = run[start : end + 1], [*before, *run[:start]]
    while len(term) > 1 and term[-1].looks_like_a_verb and not known.tables.issuperset(term[-1].words):
        term.pop()
    first, previous = term[0], before[-1].text.lower() if before else ""
    if first.is_acronym and not all(piece.text.isupper() for piece in term):
        return [] if previous == "(" else [first]
    if first.text.istitle() and before and previous not in ".?!":
        # A proper name is a value, unless it qualifies a noun that is also capitalised: "Gold Members".
        return term if len(term) > 1 and term[-1].text.istitle() and known.tables.issuperset(term[-1].words) else []
    if first.looks_like_a_verb and (len(term) == 1 or (before and before[-1].is_name and not before[-1].is_plain)):
        return []
    if len(term) > 1 or len(first.words) > 1 or first.is_acronym:
        return term
    asked_for = not _BEFORE_A_TERM.isdisjoint(piece.text.lower() for piece in before[-2:])
    is_noun = previous in ("", "the", "is", "was", "total", "average")
    return term if asked_for or (is_noun and first.words[0] not in known.anywhere) else []


def _is_unexplained(run: list[_Piece], place: int, known: Known) -> bool:
    piece = run[place]
    if piece.is_plain or known.tables.issuperset(piece.words):
        return False
    after, before = run[place + 1 : place + 2], run[max(0, place - 1) : place]
    pairs = [(*piece.words, *other.words) for other in (*after, *before)] or [piece.words]
    return not any(text.issuperset(pair) for text in known.texts for pair in pairs)


def _reads_as_english(pieces: list[_Piece], known: Known) -> bool:
    """Or is so short that it is a bare term."""
    worded = [piece for piece in pieces if piece.text[0].isalpha() and not piece.quoted]
    familiar = sum(
        not piece.is_name or piece.is_plain or all(word in known.anywhere for word in piece.words) for piece in worded
    )
    return all(piece.text.isascii() for piece in worded) and (len(worded) <= 3 or 2 * familiar >= len(worded))


@lru_cache(maxsize=512)
def _words_of(text: str) -> frozenset[str]:
    return frozenset(all_words(text))
