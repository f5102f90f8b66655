"""Finds the terms that a question leans on and that nothing in its brief defines.

It reads English. In other languages it finds only quoted terms and acronyms.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby, pairwise

from tacit.index.question import INSTRUCTION_WORDS
from tacit.text.words import STOP_WORDS, fold, words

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
    important raw individual quick relevant absolute common final supported best frequently left case thousand million
    business company data database dataset warehouse catalog documentation knowledge official canonical
    authoritative policy rule convention calculation logic method process attribute source truth current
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
_BEFORE_A_PLACE = frozenset(["in", "from", "to", "at", "near", "(", "or"])
_BEFORE_A_VERB = frozenset(["who", "that", "have", "has", "had", "they", "we", ".", "?", "!"])
_DETERMINERS = frozenset(["the", "a", "an", "our", "each"])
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
        return self.text.removesuffix("s").isupper() and 1 < len(self.text) < 7

    @property
    def looks_like_a_verb(self) -> bool:
        return self.text.lower().endswith(("ed", "ing", "ly"))


class Known:
    """What a brief holds: the words of each table, its other texts, the names that the question uses.

    `anywhere` are the question's words that anything indexed has. `open_columns` name text columns whose values are
    not all known.
    """

    def __init__(
        self,
        tables: Sequence[set[str]],
        texts: Sequence[str],
        names: Sequence[tuple[str, ...]],
        anywhere: Collection[str],
        open_columns: Collection[str] = (),
    ) -> None:
        self.tables = frozenset().union(*tables)
        self.anywhere = anywhere
        self.open_columns = frozenset(open_columns) - _PLAIN_WORDS
        self._by_table = tables
        self._given = texts, names

    @cached_property
    def _texts(self) -> list[str]:
        texts, names = self._given
        return [*map(_words_of, texts), *map(_spaced, names)]

    def has_phrase(self, used: Sequence[str]) -> bool:
        """Word for word in a text, or all in one table, whose columns have no order."""
        phrase, telling = _spaced(used), set(used) - _PLAIN_WORDS
        return any(phrase in text for text in self._texts) or any(telling <= table for table in self._by_table)

    def has_together(self, used: Sequence[str]) -> bool:
        """In one text: a word here and a word there explains nothing."""
        return any(all(f" {word} " in text for word in used) for text in self._texts)


def undefined_terms(question: str, known: Known) -> list[str]:
    pieces = [
        _Piece(text := match["quoted"] or re.sub("['’]s$", "", match[0]), tuple(words(text)), bool(match["quoted"]))
        for match in _PIECE.finditer(question)
    ]
    marked, unmarked = list[str](), list[str]()
    for place, piece in enumerate(pieces):
        if piece.quoted and _is_quoted_term(piece, pieces[:place], known):
            marked.append(piece.text)
    worded = [piece for piece in pieces if piece.text[0].isalpha()]
    is_keywords = len(worded) > _MAX_TERM_WORDS and 5 * sum(not piece.words for piece in worded) < len(worded)
    place = 0
    for is_name, group in groupby(pieces, key=lambda piece: piece.is_name):
        run = list(group)
        if is_name and (term := _term_in(run, pieces[:place], known)):
            is_marked = all(piece.text.isupper() for piece in term) and not question.isupper()
            # In a row of keywords any two words may meet, so one of them must be new.
            if is_marked or not is_keywords or any(word not in known.anywhere for word in term[0].words):
                (marked if is_marked else unmarked).append(" ".join(piece.text for piece in term))
        place += len(run)
    if len(unmarked) > _MAX_UNMARKED or not _reads_as_english(pieces, known):
        unmarked = []
    return list({fold(term): term for term in (*marked, *unmarked)}.values())[:MAX_TERMS]


def _is_quoted_term(piece: _Piece, before: list[_Piece], known: Known) -> bool:
    """After a column's name, or "named", quotes hold a value to look for."""
    if not 0 < len(piece.words) <= _MAX_TERM_WORDS or any(map(str.isdigit, piece.text)):
        return False
    if known.has_phrase(piece.words):
        return False
    is_proper_name = piece.text.istitle() and piece.words[-1] not in known.tables | _PLAIN_WORDS
    return not before or not ((is_proper_name and not before[-1].words) or _introduces_a_value(before, known))


def _introduces_a_value(before: list[_Piece], known: Known) -> bool:
    last = before[-2] if before[-1].text.lower() in ("is", "of", "or", "and", ",") and len(before) > 1 else before[-1]
    if last.quoted or last.text.lower() in _BEFORE_A_VALUE:
        return True
    return bool(last.words) and known.tables.issuperset(last.words) and not last.is_plain


def _term_in(run: list[_Piece], before: list[_Piece], known: Known) -> list[_Piece]:
    """In a run of names, the first unexplained word, up to the noun that it qualifies."""
    # "The spring window" is a phrase, and must be found as one. A row of keywords is no phrase.
    is_phrase = len(run) > 1 and (run[0].text.isupper() or (bool(before) and before[-1].text.lower() in _DETERMINERS))
    unexplained = [_is_unexplained(run, place, known, is_phrase) for place in range(len(run))]
    if not any(unexplained):
        return []
    start = unexplained.index(True)
    end = min([*unexplained, False].index(False, start), start + _MAX_TERM_WORDS - 1)
    if is_phrase and len(run) == 2 and run[1].text.islower() and not run[0].is_plain:
        start = 0
    term = run[start : end + 1]
    while len(term) > 1 and term[-1].looks_like_a_verb and not known.tables.issuperset(term[-1].words):
        term.pop()
    if term[0].is_acronym and not all(piece.text.isupper() for piece in term):
        term = term[:1]
    return term if _is_used_as_a_term(term, [*before[-2:], *run[:start]], known) else []


def _is_unexplained(run: list[_Piece], place: int, known: Known, is_phrase: bool) -> bool:
    piece = run[place]
    is_qualifier = is_phrase and place == 0 and not known.tables.issuperset(run[1].words)
    if piece.is_plain or (known.tables.issuperset(piece.words) and not is_qualifier):
        return False
    pairs = [(*one.words, *other.words) for one, other in pairwise(run[max(0, place - 1) : place + 2])]
    return not any(map(known.has_phrase if is_phrase else known.has_together, pairs or [piece.words]))


def _is_used_as_a_term(term: list[_Piece], before: list[_Piece], known: Known) -> bool:
    """Rather than as a verb, as a column's value, or as the name of a person or place."""
    first, last = term[0], term[-1]
    previous = before[-1].text.lower() if before else ""
    if first.text.isupper():
        return len(term) > 1 or (first.is_acronym and previous not in _BEFORE_A_PLACE)
    if len(term) > 1 and known.open_columns.issuperset(last.words):
        return False
    after_a_noun = bool(before) and before[-1].is_name and not before[-1].is_plain
    if previous in _BEFORE_A_VERB or (after_a_noun and (previous.endswith("s") or first.looks_like_a_verb)):
        return False
    if first.text.istitle() and before:
        # Capitals make a term only with a noun that the tables know: "Gold Members".
        names_rows = len(term) > 1 and last.text.istitle() and known.tables.issuperset(last.words)
        return names_rows and _BEFORE_A_PLACE.isdisjoint(piece.text.lower() for piece in before[-2:])
    if len(term) > 1 or len(first.words) > 1:
        return True
    asked_for = not _BEFORE_A_TERM.isdisjoint(piece.text.lower() for piece in before[-2:])
    is_new_noun = previous in ("", "the", "is", "was", "total", "average") and first.words[0] not in known.anywhere
    return (asked_for or is_new_noun) and not first.looks_like_a_verb


def _reads_as_english(pieces: list[_Piece], known: Known) -> bool:
    """Or is so short that it is a bare term."""
    worded = [piece for piece in pieces if piece.text[0].isalpha() and not piece.quoted]
    familiar = sum(
        not piece.is_name or piece.is_plain or all(word in known.anywhere for word in piece.words) for piece in worded
    )
    return all(piece.text.isascii() for piece in worded) and (len(worded) <= 3 or 2 * familiar >= len(worded))


@lru_cache(maxsize=512)
def _words_of(text: str) -> str:
    return _spaced(words(text))


def _spaced(used: Sequence[str]) -> str:
    return f" {' '.join(used)} "
