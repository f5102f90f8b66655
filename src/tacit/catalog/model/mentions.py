"""Finds names of tables in what people wrote."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from tacit.references import TABLE_FILE, plain_name, table_file_stem
from tacit.text.words import plural, singular

T = TypeVar("T")

DOTTED_NAME = re.compile(r"(?<![\w.])\w[\w-]*(?:\.\w[\w-]*){1,3}")
DATASET_URN = re.compile(r"urn:li:dataset:\(urn:li:dataPlatform:[^,()\s]+,[^\n]{1,600}?,[A-Za-z_]+\)")

_NAME = re.compile(r"\w[\w-]*(?:\.\w[\w-]*)*")
_PLAIN_WORDS = re.compile(r"[\w ]+")
_CLAUSE = r"[\s:]+((?:[^.;\n]|\.(?=\w)){1,200})"
_REPLACED = re.compile(
    r"(?<!not )(?<!n't )(?<!never )\b(?:use|query|see|prefer|replacement(?: is)?|successor(?: is)?|in favou?r of"
    r"|(?:replaced|superseded|succeeded) (?:by|with)|(?:moved?|migrated?|switch|renamed) to)" + _CLAUSE,
    re.IGNORECASE,
)
_DERIVED = re.compile(
    r"\b(?:(?:derived|aggregated|built|computed|calculated|generated|materiali[sz]ed|populated|sourced|copied|loaded"
    r"|rebuilt|refreshed|summari[sz]ed|extracted|rolled up)(?: \w+){0,2} from|(?:based|built) on"
    r"|(?:roll-?up|summary|aggregate|aggregation|copy|snapshot|extract|subset|cache|view) (?:of|over)"
    r"|aggregates|summari[sz]es|rolls up|source(?: tables?)?(?=:))" + _CLAUSE,
    re.IGNORECASE,
)
_DERIVED_HINT = re.compile(r"\b(?:derived|pre-?aggregated|pre-?computed|roll-?up|materiali[sz]ed)\b", re.IGNORECASE)
_DEPRECATED = re.compile(
    r"\W*(?:DEPRECATED\b|(?i:deprecated)\s*(?:[-:.,;!\])–—]|$|(?:since|as of|in favou?r|table|view)\b))"
)
_CALLS_ITSELF_DEPRECATED = re.compile(
    r"\bthis (?:table|view|dataset|model) (?:is|has been|was) (?:now )?deprecated\b", re.IGNORECASE
)
_MAX_CHARS = 5000
_BEFORE_A_FILE_NAME = re.compile(r'[\n`"“*\[|]|\]\(')
_FILE_NAME_CHARS, _FILE_NAME_WORDS = 120, 8


class Mention(NamedTuple):
    name: str
    start: int
    end: int


def says_deprecated(description: str) -> bool:
    return bool(_DEPRECATED.match(description) or _CALLS_ITSELF_DEPRECATED.search(description[:_MAX_CHARS]))


def replacement_mentions(note: str, description: str) -> list[Mention]:
    """What may be the table to use instead, likeliest first."""
    return [*_after(_REPLACED, note), *_dotted(note), *_after(_REPLACED, description)]


def source_mentions(description: str) -> tuple[list[Mention], list[Mention]]:
    """What a description says its table is made from, and what it merely names while calling itself derived."""
    return _after(_DERIVED, description), _dotted(description) if _DERIVED_HINT.search(description) else []


def mentions(text: str, *, inflected: bool, offset: int = 0) -> Iterator[Mention]:
    """Each word or dotted name, and runs of words as a table would spell them: `order items` as `order_items`."""
    words = list(_NAME.finditer(text))
    for first, word in enumerate(words):
        for length in (3, 2, 1):
            run = words[first : first + length]
            span = text[word.start() : run[-1].end()]
            if len(run) < length or (length > 1 and not _PLAIN_WORDS.fullmatch(span)):
                continue
            name = "_".join(span.lower().split())
            for form in (
                dict.fromkeys((name, plural(name), singular(name))) if inflected and "." not in name else (name,)
            ):
                yield Mention(form, offset + word.start(), offset + run[-1].end())


def file_mentions(text: str) -> list[str]:
    """Each name of a data file, in lower case. A name may hold spaces, so it comes with the words before it."""
    found = []
    for extension in TABLE_FILE.finditer(text):
        before = text[max(0, extension.start() - _FILE_NAME_CHARS) : extension.start()]
        words = unquote(_BEFORE_A_FILE_NAME.split(before)[-1]).split()[-_FILE_NAME_WORDS:]
        if words and not before[-1].isspace() and "://" not in words[-1]:
            found.append((" ".join(words) + extension[0]).lower())
    return list(dict.fromkeys(found))


def file_readings(mention: str) -> list[str]:
    """The files that one of `file_mentions` may name, the longest first."""
    words = mention.split(" ")
    return [" ".join(words[first:]) for first in range(len(words))]


def tables_of_file(path: str) -> list[str]:
    """What the table in a file may be called: with the file's folder as its schema, and without."""
    *folders, stem = re.split(r"[/\\]", table_file_stem(path) or "")
    names = [".".join(map(plain_name, (*schema, stem))) for schema in (folders[-1:], [])]
    return list(dict.fromkeys(names)) if stem else []


def longest(found: Iterable[tuple[Mention, T]]) -> list[T]:
    """Drops a match that lies inside the one before it: `old orders` does not also name `orders`."""
    kept: list[T] = []
    start = end = 0
    for mention, match in found:
        if not start <= mention.start < end:
            kept.append(match)
            start, end = mention.start, mention.end
    return kept


def unquoted(text: str) -> str:
    return text.replace('"', "").replace("`", "")


def _dotted(text: str) -> list[Mention]:
    return [Mention(match[0].lower(), *match.span()) for match in DOTTED_NAME.finditer(unquoted(text[:_MAX_CHARS]))]


def _after(cue: re.Pattern[str], text: str) -> list[Mention]:
    clauses = cue.finditer(unquoted(text[:_MAX_CHARS]))
    return [mention for clause in clauses for mention in mentions(clause[1], inflected=True, offset=clause.start(1))]
