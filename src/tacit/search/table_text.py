"""A table in as few characters as a query can be written from."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from tacit.catalog.model.types import Column, Join, Table
from tacit.references import quote_identifier
from tacit.text.output import clean, clean_whole, clip
from tacit.text.sentences import sentences as split_sentences
from tacit.text.words import all_words, words


class Detail(NamedTuple):
    """How much of a table is told: characters of description and of notes, columns, and values for each."""

    description: int
    notes: int
    columns: int
    values: int


OUTLINE, BRIEF, FULL = Detail(300, 160, 30, 0), Detail(300, 160, 30, 6), Detail(1200, 900, 80, 24)

_NOTE_CHARACTERS = 320
_VALUE_CHARACTERS = 60
_REPEATED_TYPE = 7
_RULE_CHARACTERS = 500
_MAX_RULES = 10
# Notes that change how a value must be read, whatever was asked.
_CAVEAT = re.compile(
    r"\b(cents?|pence|minor units?|micros|thousands|millions|basis points|percent\w*|(milli)?seconds|minutes|epoch"
    r"|grams|kilo\w+|utc|time ?zone|divide|multiply|exclud\w+|gross|net of|deprecated|refreshed|stale"
    r"|do not|never|must|only)\b",
    re.IGNORECASE,
)
_UNQUOTED_TYPE = re.compile(r"(tiny|small|big)?int(eger)?\b|decimal|numeric|double|real|float|bool", re.IGNORECASE)
_FILLER = frozenset(words("unique identifier id name table record assigned associated primary key column value"))


def query_name(table: Table) -> str:
    at = table.location
    return at.name.sql if at else table.name


def heading(table: Table, longest: int = BRIEF.description) -> str:
    """Its name, any warning, and its description."""
    lines = [query_name(table)]
    if deprecation := table.deprecation:
        note = clip(deprecation.note, _NOTE_CHARACTERS)
        unnamed = deprecation.replacement and deprecation.replacement not in note
        lines.append(f"DEPRECATED. {note}{f' Use {deprecation.replacement}.' if unnamed else ''}".replace("  ", " "))
    lines += [f"Open incident: {clip(incident.title, _NOTE_CHARACTERS)}" for incident in table.incidents[:2]]
    if table.description:
        lines.append(_description(table.description.strip(), longest, bool(table.knowledge)))
    if table.storage:
        lines.append(f"Stored at s3://{table.storage.bucket}/{table.storage.prefix}")
    return clean_whole("\n".join(lines))


def describe(
    table: Table, asked: Collection[str], units: Mapping[str, str], rules: Sequence[str], detail: Detail
) -> str:
    """`asked` are the question's words: the columns, notes and values that have them are the last to be cut."""
    lines = [heading(table, detail.description)]
    lines += [f"Rule: {clean(rule, _RULE_CHARACTERS)}" for rule in rules[:_MAX_RULES]]
    if len(rules) > _MAX_RULES:
        lines.append(f"{len(rules) - _MAX_RULES} more rules (fetch the table for them)")
    columns = _chosen_columns(table, asked, detail.columns)
    notes = _chosen_notes(table, columns, asked, detail.notes, detail is FULL)
    unsaid = _unsaid_types(columns, detail)
    parts = [
        _column(column, unsaid, units.get(column.name.lower(), ""), notes.get(column.name, ""), asked, detail.values)
        for column in columns
    ]
    if unsaid and detail is not OUTLINE:
        parts[-1] += f" (the rest are {clip(unsaid[0], _VALUE_CHARACTERS)})"
    if rest := len(table.columns) - len(columns):
        parts.append(f"and {rest} more" + ("" if detail is OUTLINE else " (describe the table to list them)"))
    if parts:
        lines.append(f"Columns: {'; '.join(parts)}")
    if detail is OUTLINE:
        return "\n".join(lines)
    if table.observations:
        lines.append(f"Observed, unreviewed: {table.observed}")
    seen = [each.observed_at for column in columns for each in (column.values, column.range) if each]
    if oldest := min(filter(None, seen), default=None):
        lines.append(f"Values as of {oldest:%Y-%m-%d %H:%M}Z")
    return "\n".join(lines)


def name_words(table: Table) -> frozenset[str]:
    return _words_of(" ".join([table.short_name, *(column.name for column in table.columns)]))


def join_line(join: Join) -> str:
    return join.condition + (" (many to many)" if join.cardinality == "many_to_many" else "")


@lru_cache(maxsize=1024)
def _description(text: str, longest: int, has_facts: bool) -> str:
    """What is cut is neither the opening, nor a caveat, nor the promoted facts, which come last."""
    longest = max(longest, FULL.description) if has_facts else longest
    if len(text) <= longest:
        return text
    sentences = [clip(sentence, longest) for sentence in split_sentences(text)]
    later = range(len(sentences) - 1, 0, -1) if has_facts else range(1, len(sentences))
    kept, room = {0}, longest - len(sentences[0])
    for place in sorted(later, key=lambda place: not (has_facts or _CAVEAT.search(sentences[place]))):
        if len(sentences[place]) <= room:
            kept.add(place)
            room -= len(sentences[place])
    return " ".join(
        sentence if place in kept else "…" for place, sentence in enumerate(sentences) if kept & {place, place - 1}
    )


@lru_cache(maxsize=8192)
def _words_of(text: str) -> frozenset[str]:
    return frozenset(all_words(text))


def _unsaid_types(columns: Sequence[Column], detail: Detail) -> list[str]:
    """A wide table names its commonest type once, and in outline gives no type at all."""
    types = Counter(column.type for column in columns)
    if detail is OUTLINE and len(columns) > _REPEATED_TYPE:
        return list(types)
    return [type_ for type_, count in types.most_common(1) if type_ and count >= _REPEATED_TYPE]


def _chosen_columns(table: Table, asked: Collection[str], most: int) -> list[Column]:
    if len(table.columns) <= most:
        return list(table.columns)
    keys = {*table.primary_key, *(name for key in table.foreign_keys for name in key.columns)}

    def worth(column: Column) -> tuple[int, bool, int]:
        in_name, in_note = (_words_of(text).intersection(asked) for text in (column.name, column.description))
        return len(in_name), column.name in keys or bool(column.range), len(in_note)

    kept = {column.name for column in sorted(table.columns, key=worth, reverse=True)[:most]}
    return [column for column in table.columns if column.name in kept]


def _chosen_notes(table: Table, columns: list[Column], asked: Collection[str], room: int, full: bool) -> dict[str, str]:
    """Caveats first, then notes on what was asked. One that only repeats the column's name is left out."""
    obvious = _FILLER | _words_of(table.short_name)
    ranked = []
    for column in columns:
        if not column.description:
            continue
        note, name_words = _note(column.description), _words_of(column.name)
        news = _words_of(note) - obvious - name_words
        caveat, wanted = _is_caveat(note), len(news.intersection(asked)) + len(name_words.intersection(asked))
        if caveat or (full and news and (wanted or len(news) > 2)):
            ranked.append(((caveat, wanted), column.name, note))
    notes = {}
    for _, name, note in sorted(ranked, key=lambda entry: entry[0], reverse=True):
        if len(note) <= room:
            notes[name], room = note, room - len(note)
    return notes


@lru_cache(maxsize=16_384)
def _note(description: str) -> str:
    return clip(clean(" ".join(description.split())), _NOTE_CHARACTERS)


@lru_cache(maxsize=16_384)
def _is_caveat(note: str) -> bool:
    return _CAVEAT.search(note) is not None


def _column(
    column: Column, unsaid_types: Collection[str], unit: str, note: str, asked: Collection[str], most_values: int
) -> str:
    name = ".".join(map(quote_identifier, column.name.lower().split(".") if column.nested else [column.name.lower()]))
    parts = [
        column.name if name == column.name.lower() else name,
        clip("" if column.type in unsaid_types else column.type, _VALUE_CHARACTERS * 2),
    ]
    if unit:
        parts.append(f"in {unit}")
    if note:
        parts.append(f"({note})")
    if column.values and (values := column.values.values):
        shown = values
        if len(values) > most_values:
            wanted = [value for value in values if not _words_of(value).isdisjoint(asked)][: BRIEF.values]
            shown = (*wanted, *(value for value in values if value not in wanted))[: max(most_values, len(wanted))]
        listed = ",".join(_literal(value, column.type) for value in shown)
        rest = f",+{len(values) - len(shown)} more" if len(shown) < len(values) else ""
        parts.append(listed and f"[{listed}{rest}{'' if column.values.complete else ', maybe others'}]")
    elif most_values and (span := column.range):
        parts.append(f"[{span.low[:10]} to {span.high[:10]}{'' if span.complete else ', maybe wider'}]")
    return " ".join(filter(None, parts))


def _literal(value: str, type_: str) -> str:
    """As a query must spell it."""
    return value if _UNQUOTED_TYPE.match(type_) else "'" + clip(value, _VALUE_CHARACTERS).replace("'", "''") + "'"
