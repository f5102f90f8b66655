"""The tokens under which a document is filed in the store's full-text index.

A token is a word marked with its source and with how the document uses it, so the lists of documents by token are
all that ranking needs, and both stores give the same lists.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Set
from enum import StrEnum
from functools import cache, lru_cache
from math import isqrt

from tacit.index.documents import Document, Source
from tacit.text.passages import prose
from tacit.text.words import all_words, fragments, name_key, words

MAX_NAME_WORDS = 6
# Postgres holds at most a megabyte of tokens for one row.
_MAX_BYTES = 800_000
_COLUMN_NAME = re.compile(r"^([\w.]+)(?::|$)", re.MULTILINE)
_TABLE_AFFIXES = frozenset(["dim", "fct", "fact", "tbl", "tb", "vw", "v", "stg"])
_LONGEST_PREFIX = 2
# A heading, a row's first cell, a list item's label, bold text, or a quoted phrase.
_SET_APART = re.compile(
    r"""^ {0,3}#{1,6}[ \t]+(.{1,200})|^\|([^|\n]{1,200})\||^[ \t]*[-*] ([\w -]{1,60}):|\*\*([^*]{1,400})\*\*"""
    r"""|(?<!\w)["“'‘]([\w -]{2,60})["”'’](?!\w)""",
    re.MULTILINE,
)
_DEFINED_AS = re.compile(r"[=:—–,]|\s(?:is|are|means)\s")
_MAX_TOPIC_WORDS = 4
# A long page is shown by the passage, so its length counts against it less and less beyond this many words.
_PASSAGE_WORDS = 100


class Use(StrEnum):
    ANYWHERE = "a"
    REPEATED = "r"
    TITLE = "t"
    FRAGMENT = "f"
    """Part of a table's run-together or shortened name."""
    HINT = "h"
    """The same, of a column's name; or part of a page's topic."""


def uses_in(source: str) -> tuple[Use, ...]:
    if source == Source.CATALOG:
        return tuple(Use)
    return (Use.ANYWHERE, Use.REPEATED, Use.TITLE, *((Use.HINT,) if source == Source.PAGES else ()))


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


@lru_cache(maxsize=1024)
def topics(markdown: str) -> tuple[tuple[str, ...], ...]:
    """The words of each short phrase that a page sets apart. Of "**Margin (GM) = ...**" they are margin, and gm."""
    openings = (_DEFINED_AS.split(match[match.lastindex or 0], 1)[0] for match in _SET_APART.finditer(markdown))
    phrases = (tuple(words(phrase)) for opening in openings for phrase in opening.split("("))
    return tuple(dict.fromkeys(phrase for phrase in phrases if 0 < len(phrase) <= _MAX_TOPIC_WORDS))


def file_tokens(document: Document) -> tuple[str, int]:
    """Its tokens with spaces between them, and its length in words."""
    is_table = document.source == Source.CATALOG
    # A table's catalog and schema say less about it than its own name.
    qualifier, _, title = document.title.rpartition(".") if is_table else ("", "", document.title)
    terms = [term.rpartition(".")[2] for term in document.terms] if is_table else document.terms
    heading = dict.fromkeys(all_words(" ".join((title, *terms))))
    counts = Counter(all_words(f"{qualifier}\n{prose(document.text)}"))
    uses = {
        Use.TITLE: list(heading),
        Use.FRAGMENT: sorted(fragments(title) - heading.keys()) if is_table else [],
        Use.HINT: sorted(_hints(document, counts.keys()) - heading.keys()),
        Use.ANYWHERE: [*heading, *(word for word in counts if word not in heading)],
        Use.REPEATED: [word for word, count in counts.items() if count > 1],
    }
    text = " ".join(token(document.source, use, word) for use, used in uses.items() for word in used)
    if len(encoded := text.encode(errors="ignore")) > _MAX_BYTES:
        text = encoded[:_MAX_BYTES].rpartition(b" ")[0].decode()
    length = counts.total() + len(heading)
    return text, min(length, isqrt(length * _PASSAGE_WORDS)) if document.source == Source.PAGES else length


def _hints(document: Document, used: Set[str]) -> set[str]:
    if document.source == Source.CATALOG:
        return fragments(" ".join(_COLUMN_NAME.findall(document.text))) - used
    return {word for topic in topics(document.text) for word in topic} if document.source == Source.PAGES else set()
