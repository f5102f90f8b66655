"""The unit of a column: declared, or read from what the catalog says about it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from tacit.catalog.model.definitions import StoredDefinition
from tacit.catalog.model.types import Column, Table
from tacit.text.sentences import clauses
from tacit.text.words import identifier_words


class Unit(NamedTuple):
    name: str
    family: str = ""
    size: Fraction = Fraction(1)
    """In the family's base unit."""
    is_multiple: bool = False
    """Whether it is a step such as "5 minutes", in which nobody reports."""

    @property
    def is_minor(self) -> bool:
        """Whether people usually report in a larger unit."""
        return self.size < 1


class ColumnUnit(NamedTuple):
    unit: Unit
    evidence: str
    """The reference of what states it."""


def _family(family: str, *units: tuple[str, Fraction | int, str]) -> dict[str, Unit]:
    return {word: Unit(name, family, Fraction(size)) for name, size, words in units for word in words.split("|")}


_CURRENCIES = "usd|eur|gbp|cad|aud|nzd|chf|sek|nok|dkk|pln|inr|brl|mxn|cny|sgd|hkd|zar"
_UNITS = {
    **_family(
        "money",
        ("cents", Fraction(1, 100), "cents|cent|eurocents|centavos|centimes"),
        ("pence", Fraction(1, 100), "pence|pennies"),
        ("paise", Fraction(1, 100), "paise"),
        ("minor units", Fraction(1, 100), "minor units|minor unit|minor currency units|smallest currency unit"),
        ("minor units", Fraction(1, 100), "currency's smallest unit|hundredths of a euro|hundredths of a dollar"),
        ("micros", Fraction(1, 10**6), "micros"),
        ("dollars", 1, "dollars|dollar"),
        ("euros", 1, "euros|euro"),
        *((code.upper(), 1, code) for code in _CURRENCIES.split("|")),
    ),
    **_family(
        "time",
        ("nanoseconds", Fraction(1, 10**9), "nanoseconds|nanos|ns"),
        ("microseconds", Fraction(1, 10**6), "microseconds|\u00b5s|\u03bcs"),
        ("milliseconds", Fraction(1, 1000), "milliseconds|millis|msec|ms"),
        ("seconds", 1, "seconds|secs|sec"),
        ("minutes", 60, "minutes|mins"),
        ("hours", 3600, "hours|hrs"),
    ),
    **_family("rate", ("basis points", Fraction(1, 100), "basis points|bps"), ("percent", 1, "percent|percentage|pct")),
    **_family("mass", ("grams", Fraction(1, 1000), "grams"), ("kilograms", 1, "kilograms|kilos|kg")),
    **_family(
        "length",
        ("metres", 1, "metres"),
        ("kilometres", 1000, "kilometres|kilometers|km"),
        ("miles", Fraction("1609.344"), "miles"),
    ),
}
# Too short or too ambiguous for prose, but plain as the last word of a name.
_SUFFIXES = {"s": _UNITS["seconds"], "h": _UNITS["hours"], "bp": _UNITS["bps"], "pounds": _UNITS["gbp"]}
_SUFFIXES["minor"] = _UNITS["minor units"]
_SYMBOLS = str.maketrans({"$": " usd ", "€": " eur ", "£": " gbp ", "%": " pct "})
# Words of a name that only look like a unit: `last_24_hours`, `after_hours`, `90th_pct`, `p90_pct`.
_NO_UNIT = re.compile(
    r"(?<!\bp )\b\d+ (?:sec|min|ms|h|k|mile|metre|gram)\w*"
    r"|\b(?:after|off|out of|peak) hours|(?:\bp \d+|\d th) pct|\bper\b.*"
)
_MEASURES = {
    "money": re.compile(
        r"\b(?:amount|amt|price|cost|(?:sub)?total|revenue|sale|fee|tax|discount|rebate|refund|balance|gross|net|spend"
        r"|paid|payment|charge|credit|debit|salary|wage|profit|income|fare|tip|value)(?:e?s)?\b"
    ),
    "time": re.compile(r"\b(?:duration|latency|elapsed|delay|wait)\b"),
    "rate": re.compile(r"\b(?:rate|spread|margin|yield|fee)\b"),
    "mass": re.compile(r"\b(?:weight|mass)\b"),
    "length": re.compile(r"\b(?:distance|length)\b"),
}
_UNITLESS = frozenset({"id", "key", "count", "qty", "quantity", "items", "units", "number", "no", "year"})
_MENTION = re.compile(rf"\b({'|'.join(sorted(_UNITS, key=len, reverse=True))})\b")
# "not cents", "converted from cents", "divide by 100 for USD", "per cent" and "every 24 hours" state no unit.
_DISOWNED = re.compile(
    r"\b(?:not|never|from|nearest|than|instead of|per|for|to|get|into|dollars and|formerly|was|were|every|\d+)"
    r"(?: (?:in|the|us|whole|stored|integer))* $"
)
_MULTIPLE = re.compile(r"(\d{1,12}(?:\.\d{1,12})?)[ -]+(\D.*)")
_NUMERIC = re.compile(r"int|long|decimal|numeric|double|real|float|number|^$", re.IGNORECASE)


@lru_cache(maxsize=4096)
def unit_claimed_by(name: str) -> Unit | None:
    """The unit that a column's or result's name promises. `usd_cents` promises cents."""
    phrase = " ".join(identifier_words(name[:200].translate(_SYMBOLS))).replace("minor units", "minor")
    words = _NO_UNIT.sub("", phrase).split()
    named = [_UNITS[word] for word in words if word in _UNITS]
    if len(words) > 1 and words[-1] in _SUFFIXES and not words[-2].isdigit():
        named.append(_SUFFIXES[words[-1]])
    return min(named, key=lambda unit: unit.size, default=None)


@lru_cache(maxsize=512)
def unit_named(text: str) -> Unit:
    """A declared unit. One that is not known here is shown as written, and never checked."""
    if (multiple := _MULTIPLE.fullmatch(text.strip().removeprefix("units of "))) and (count := Fraction(multiple[1])):
        step = _unit_in(multiple[2]) or _unit_in(f"{multiple[2]}s") or Unit(multiple[2], multiple[2])
        return Unit(f"units of {multiple[0]}", step.family, count * step.size, is_multiple=count != 1)
    return _unit_in(text) or Unit(text.strip())


def sizes_in(family: str) -> set[Fraction]:
    """Those of the family's units that have a name."""
    return {Fraction(1), *(unit.size for unit in _UNITS.values() if unit.family == family)}


def is_conversion(factor: Fraction) -> bool:
    """Whether it leads from one named unit to another, or is a power of ten."""
    families = {unit.family for unit in _UNITS.values()}
    ratios = {one / other for family in families for one in sizes_in(family) for other in sizes_in(family)}
    return any(is_near(factor, each) for each in ratios.union(Fraction(10) ** power for power in range(-9, 10)))


def is_near(size: Fraction, other: Fraction) -> bool:
    """A conversion may be written with a rounded factor."""
    return abs(size / other - 1) < Fraction(1, 100)


def with_units(table: Table) -> Table:
    """Sets each column's `unit`. A property beats prose, and prose beats a name."""
    properties = {key.lower(): value for key, value in table.properties.items()}
    properties |= {key.lower(): values[0] for key, values in table.structured_properties.items() if values}

    def with_unit(column: Column) -> Column:
        unit = None
        if _NUMERIC.search(column.type):
            if declared := column.properties.get("unit") or properties.get(f"unit.{column.name.lower()}"):
                unit = unit_named(declared)
            else:
                unit = _unit_described(column.name, column.description, table.description, properties.get("unit", ""))
        name = unit.name if unit else ""
        return column if column.unit == name else replace(column, unit=name)

    return replace(table, columns=tuple(map(with_unit, table.columns)))


def units_of(table: Table, definitions: Iterable[StoredDefinition] = ()) -> dict[str, ColumnUnit]:
    """By lower-case column name. A definition beats the catalog."""
    units = {each.name.lower(): ColumnUnit(unit_named(each.unit), table.urn) for each in table.columns if each.unit}
    for stored in definitions:
        if stored.definition.kind == "unit" and stored.definition.urn in table.urns:
            units[stored.definition.column.lower()] = ColumnUnit(unit_named(stored.definition.unit), stored.reference)
    return units


def units_to_show(table: Table, definitions: Iterable[StoredDefinition] = ()) -> dict[str, ColumnUnit]:
    """Those that the column's own name does not give away."""
    units = units_of(table, definitions)
    names = {column.name.lower(): column.name for column in table.columns} if units else {}
    return {key: each for key, each in units.items() if each.unit != unit_claimed_by(names.get(key, key))}


@lru_cache(maxsize=8192)
def _unit_described(name: str, description: str, table_description: str, table_unit: str) -> Unit | None:
    words, sentences = identifier_words(name), _unit_sentences(table_description)
    if _UNITLESS.intersection(words[-1:]) and "minor" not in words:
        return None
    if stated := _unit_in(description) or unit_claimed_by(name):
        return stated
    for sentence, unit in sentences:
        if re.search(rf"\b{re.escape(name.lower())}\b", sentence):
            return unit
    # A unit given for the table as a whole applies to the columns that are named like its kind of measure.
    general = [unit for sentence, unit in sentences if re.search(r"\b(amounts|values|monetary|money|all)\b", sentence)]
    for whole in [_unit_in(table_unit), *general]:
        if whole and _MEASURES[whole.family].search(" ".join(words)):
            return whole
    return None


@lru_cache(maxsize=512)
def _unit_sentences(description: str) -> tuple[tuple[str, Unit], ...]:
    parts = clauses(description[:4000].lower())
    return tuple((clause, unit) for clause in parts if (unit := _unit_in(clause)) and _has_one_family(clause))


def _has_one_family(clause: str) -> bool:
    """In "kilos and dollars by day" there is no telling which column is which."""
    return len({_UNITS[word].family for word in _MENTION.findall(clause)}) == 1


@lru_cache(maxsize=4096)
def _unit_in(prose: str) -> Unit | None:
    text = prose[:1000].lower()
    stated = [
        _UNITS[match[1]]
        for match in _MENTION.finditer(text)
        if not _DISOWNED.search(text, max(0, match.start() - 40), match.start())
    ]
    if stated and stated[0].family == "money":
        return min((unit for unit in stated if unit.family == "money"), key=lambda unit: unit.size)
    return stated[0] if stated else None
