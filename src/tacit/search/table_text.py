"""A table in as few characters as a query can be written from."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from tacit.catalog.model.keys import looks_like_key, type_family
from tacit.catalog.model.types import Column, Join, Table
from tacit.references import TableName, quote_identifier
from tacit.search.hits import clip
from tacit.text.output import clean, clean_whole
from tacit.text.words import all_words, words

_BRIEF = {"description": 300, "columns": 30, "values": 6, "notes": 160}
_FULL = {"description": 1200, "columns": 80, "values": 24, "notes": 900}
_NOTE_CHARACTERS = 320
_VALUE_CHARACTERS = 60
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
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n+")
_FILLER = frozenset(words("unique identifier id name table record assigned associated primary key column value"))


def query_name(table: Table) -> str:
    at = table.location
    return TableName(at.catalog, at.schema, at.table).sql if at else table.name


def heading(table: Table, longest: int = _BRIEF["description"]) -> str:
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
    table: Table, asked: Collection[str], units: Mapping[str, str], rules: Sequence[str] = (), *, full: bool
) -> str:
    """`asked` are the question's words: the columns, notes and values that have them are the last to be cut."""
    limits = _FULL if full else _BRIEF
    lines = [heading(table, limits["description"])]
    lines += [f"Rule: {clean(rule, _RULE_CHARACTERS)}" for rule in rules[:_MAX_RULES]]
    if len(rules) > _MAX_RULES:
        lines.append(f"{len(rules) - _MAX_RULES} more rules (fetch the table for them)")
    columns = _chosen_columns(table, asked, limits["columns"])
    notes = _chosen_notes(table, columns, asked, limits["notes"], full)
    parts = [
        _column(column, units.get(column.name.lower(), ""), notes.get(column.name, ""), asked, limits["values"])
        for column in columns
    ]
    if rest := len(table.columns) - len(columns):
        parts.append(f"and {rest} more (trino_describe_table lists them)")
    if parts:
        lines.append(f"Columns: {'; '.join(parts)}")
    if table.observations:
        lines.append(f"Observed, unreviewed: {table.observed}")
    seen = [each.observed_at for column in columns for each in (column.values, column.range) if each]
    if oldest := min(filter(None, seen), default=None):
        lines.append(f"Values as of {oldest:%Y-%m-%d %H:%M}Z")
    return "\n".join(lines)


def vocabulary(table: Table, asked: Collection[str]) -> set[str]:
    """Those of the question's words that the table accounts for."""
    texts = [table.name, table.description, *(label.name for label in table.tags)]
    for column in table.columns:
        texts += [column.name, column.description, *(column.values.values if column.values else ())]
    return set(asked).intersection(_words_of("\n".join(texts)))


def open_columns(table: Table) -> set[str]:
    """The words that name its text columns whose values are not all known."""
    names = [
        column.name
        for column in table.columns
        if type_family(column.type) == "text"
        and not (looks_like_key(column) or (column.values and column.values.complete))
    ]
    return set(_words_of(" ".join(names)) - _words_of(table.short_name))


def join_line(join: Join) -> str:
    return join.condition + (" (many to many)" if join.cardinality == "many_to_many" else "")


@lru_cache(maxsize=1024)
def _description(text: str, longest: int, has_facts: bool) -> str:
    """What is cut is neither the opening, nor a caveat, nor the promoted facts, which come last."""
    longest = max(longest, _FULL["description"]) if has_facts else longest
    if len(text) <= longest:
        return text
    sentences = [clip(sentence, longest) for sentence in _SENTENCE_END.split(text)]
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


def _column(column: Column, unit: str, note: str, asked: Collection[str], most_values: int) -> str:
    name = ".".join(map(quote_identifier, column.name.lower().split(".") if column.nested else [column.name.lower()]))
    parts = [column.name if name == column.name.lower() else name, clip(column.type, _VALUE_CHARACTERS * 2)]
    if unit:
        parts.append(f"in {unit}")
    if note:
        parts.append(f"({note})")
    if column.values and (values := column.values.values):
        shown = values
        if len(values) > most_values:
            shown = tuple(sorted(values, key=lambda value: _words_of(value).isdisjoint(asked))[:most_values])
        listed = ",".join(_literal(value, column.type) for value in shown)
        rest = f",+{len(values) - len(shown)} more" if len(shown) < len(values) else ""
        parts.append(f"[{listed}{rest}{'' if column.values.complete else ', maybe others'}]")
    elif span := column.range:
        parts.append(f"[{span.low[:10]} to {span.high[:10]}{'' if span.complete else ', maybe wider'}]")
    return " ".join(filter(None, parts))


def _literal(value: str, type_: str) -> str:
    """As a query must spell it."""
    return value if _UNQUOTED_TYPE.match(type_) else "'" + clip(value, _VALUE_CHARACTERS).replace("'", "''") + "'"
