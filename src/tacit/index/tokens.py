"""The tokens under which a document is filed in the store's full-text index.

A token is a word marked with its source and with how the document uses it, so the lists of documents by token are
all that ranking needs, and both stores give the same lists.
"""

import hashlib
import re
from collections import Counter
from enum import StrEnum
from functools import cache, lru_cache
from math import isqrt

from tacit.index.documents import Document, Source
from tacit.text.passages import prose
from tacit.text.words import STOP_WORDS, all_words, fragments, name_key, words

MAX_NAME_WORDS = 6
# Postgres holds at most a megabyte of tokens for one row.
_MAX_BYTES = 800_000
_COLUMN_NAME = re.compile(r"^([\w.]+)(?::|$)", re.MULTILINE)
_TABLE_AFFIXES = frozenset(["dim", "fct", "fact", "tbl", "tb", "vw", "v", "stg"])
_LONGEST_PREFIX = 2
_WORD_OR_BREAK = re.compile(r"[a-z]+|[^a-z -]+")
_VOWELS = frozenset("aeiou")
_ABBREVIATION_LENGTHS = range(3, 7)
# Initials are filed for a document's names and for this much of its text.
_OPENING_CHARACTERS = 200
# A long page is shown by the passage, so its length counts against it less and less beyond this many words.
_PASSAGE_WORDS = 100


class Use(StrEnum):
    ANYWHERE = "a"
    REPEATED = "r"
    TITLE = "t"
    FRAGMENT = "f"
    """Part of a table's run-together or shortened name."""
    HINT = "h"
    """The same, of a column's name."""


def uses_in(source: str) -> tuple[Use, ...]:
    return tuple(Use) if source == Source.CATALOG else (Use.ANYWHERE, Use.REPEATED, Use.TITLE)


def token(source: str, use: Use, word: str) -> str:
    return f"{_mark(source)}{use}_{word}"


@cache
def _mark(source: str) -> str:
    return hashlib.blake2b(source.encode(), digest_size=2).hexdigest()


def names(document: Document) -> list[str]:
    """The keys of what it answers to exactly."""
    keys = [*map(name_key, (*document.terms, document.title))]
    if document.source == Source.CATALOG:
        keys.append(" ".join(title_words(document)))
    return list(dict.fromkeys(key for key in keys if key and key.count(" ") < MAX_NAME_WORDS))


def family(document: Document) -> str | None:
    """A table's catalog and schema."""
    return document.title.rpartition(".")[0] or None if document.source == Source.CATALOG else None


def title_words(document: Document) -> tuple[str, ...]:
    """The words of its title; for a table, of its own name."""
    return _own_words(document.title, document.source == Source.CATALOG)


@lru_cache(maxsize=16_384)
def _own_words(title: str, is_table: bool) -> tuple[str, ...]:
    if not is_table:
        return tuple(words(title))
    own = words(title.rpartition(".")[2])
    bare = own[1:] if own and own[0].isascii() and len(own[0]) <= _LONGEST_PREFIX else own
    return tuple([word for word in bare if word not in _TABLE_AFFIXES and not word.isdigit()] or own)


def initials_key(letters: str) -> str:
    """No word has an underscore, so initials never pass for one."""
    return f"i_{letters.lower()}"


def is_initials_key(word: str) -> bool:
    return word.startswith(initials_key(""))


def initials(text: str) -> set[str]:
    """The keys of each run of two or three words, by which FY finds "fiscal year"."""
    letters = "".join(" " if word in STOP_WORDS else word[0] for word in _WORD_OR_BREAK.findall(text.lower()))
    runs = (letters[start : start + length] for length in (2, 3) for start in range(len(letters) - length + 1))
    return {initials_key(run) for run in runs if run.isalpha()}


def column_names(table: Document) -> frozenset[str]:
    return _column_names(table.text)


@lru_cache(maxsize=4096)
def _column_names(text: str) -> frozenset[str]:
    return frozenset(_COLUMN_NAME.findall(text))


def short_names(document: Document) -> set[str]:
    """The parts of a table's and its columns' names that may be abbreviations."""
    parts = words(" ".join([document.title, *_COLUMN_NAME.findall(document.text)]))
    return {part for part in parts if part.isascii() and part.isalpha() and len(part) in _ABBREVIATION_LENGTHS}


def abbreviates(short: str, word: str) -> bool:
    """As "insp" does inspection, and "wksp" workshop."""
    if len(short) > len(word) - 2 or short[0] != word[0]:
        return False
    rest = iter(word)
    return word.startswith(short) or (_VOWELS.isdisjoint(short[1:]) and all(letter in rest for letter in short))


def file_tokens(document: Document) -> tuple[str, int]:
    """Its tokens with spaces between them, and its length in words."""
    is_table = document.source == Source.CATALOG
    # A table's catalog and schema say less about it than its own name.
    qualifier, _, title = document.title.rpartition(".") if is_table else ("", "", document.title)
    terms = [term.rpartition(".")[2] for term in document.terms] if is_table else document.terms
    heading = dict.fromkeys(all_words(" ".join((title, *terms))))
    counts = Counter(all_words(f"{qualifier}\n{prose(document.text)}"))
    columns = " ".join(_COLUMN_NAME.findall(document.text)) if is_table else ""
    opening = "" if is_table else "\n".join([title, *terms, document.text[:_OPENING_CHARACTERS]])
    uses = {
        Use.TITLE: list(heading),
        Use.FRAGMENT: sorted(fragments(title) - heading.keys()) if is_table else [],
        Use.HINT: sorted(fragments(columns) - counts.keys() - heading.keys()),
        Use.ANYWHERE: [*heading, *(word for word in counts if word not in heading), *sorted(initials(opening))],
        Use.REPEATED: [word for word, count in counts.items() if count > 1],
    }
    text = " ".join(token(document.source, use, word) for use, used in uses.items() for word in used)
    if len(encoded := text.encode(errors="ignore")) > _MAX_BYTES:
        text = encoded[:_MAX_BYTES].rpartition(b" ")[0].decode()
    length = counts.total() + len(heading)
    return text, min(length, isqrt(length * _PASSAGE_WORDS)) if document.source == Source.PAGES else length
