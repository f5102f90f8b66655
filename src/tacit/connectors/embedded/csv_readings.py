"""Decides how to read each column of a CSV file, from some of its values.

A reading is SQL that gives a cell's value, or NULL if the cell does not fit. The loader runs it on every cell, and
comes back with the cells that don't fit, so a sample can never cause a misread.
"""

import re
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from decimal import Decimal

from tacit.sql.quoting import literal

CELL = "\ue000"
# In a column of numbers or dates these mean no value. In a column of text they are text.
MISSING: tuple[str, ...] = (
    "n/a",
    "na",
    "null",
    "none",
    "nil",
    "-",
    "--",
    "\u2013",
    "\u2014",
    "\\n",
    "?",
    "#n/a",
    "#na",
)
MISSING += ("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")

_SPACES = " \u00a0\u202f"
_AFFIX = re.compile(r"[A-Z]{0,2}\$|[€£¥₹%]|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|kr|zł)\b")
_NOT_FINITE = r"(?i:[-+]?(?:nan|inf|infinity))"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?"
_CLOCK_FORMATS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p")
_NAMED_MONTH_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y")


@dataclass(frozen=True)
class ColumnFormat:
    sql: str
    note: str | None = None
    # What the column proves about the file's habits: a date order or a decimal mark.
    proves: str | None = None
    # Set if the cells can be read in two ways: a value that shows it, and the remedy.
    doubt: tuple[str, str] | None = None


# Spreadsheets keep leading zeros by writing ="007". An accent stored apart from its letter would match no query.
TEXT = ColumnFormat(f"""nfc_normalize(CASE WHEN {CELL} LIKE '="%"' THEN {CELL}[3:-2] ELSE {CELL} END)""")
NOTHING = ColumnFormat("CAST(NULL AS VARCHAR)")


def choose_readings(
    columns: list[list[str]], delimiter: str, *, date_order: str, decimal_mark: str
) -> list[ColumnFormat]:
    """A column that could be read either way follows the settings, then the other columns, then the separator."""
    first = [_reading(values, ()) for values in columns]
    proven = {reading.proves for reading in first}
    habits = (
        _habit(("day_first", "month_first"), date_order, proven, "day_first" if delimiter == ";" else None),
        _habit(("point", "comma"), decimal_mark, proven, "point" if delimiter == "," else None),
    )
    # Where commas are not decimal marks by custom, `1.234` is what it seems.
    fallback = () if delimiter == ";" or "comma" in proven else ("point_if_written",)
    return [
        _reading(values, (*habits, *fallback)) if reading.doubt else reading
        for values, reading in zip(columns, first, strict=True)
    ]


def _habit(choices: tuple[str, str], setting: str, proven: set[str | None], usual: str | None) -> str | None:
    seen = [choice for choice in choices if choice in proven]
    if len(seen) == 1:
        return seen[0]
    return setting if setting in choices else None if seen else usual


def _reading(cells: list[str], habits: Collection[str | None]) -> ColumnFormat:
    values = [cell for cell in cells if cell.lower() not in MISSING]
    if not values:
        return TEXT if cells else NOTHING
    if reading := _typed(values, habits):
        return reading
    strays = [value for value in values[:50] + values[-50:] if not _typed([value], ())] if _is_mixed(values) else []
    if strays and 2 * len(set(strays)) < len(values) and not any(stray.isdigit() for stray in strays):
        return replace(TEXT, note=f"Kept as text because of values such as {strays[0][:40]!r}.")
    return TEXT


def _is_mixed(values: list[str]) -> bool:
    return 2 * sum(value[-1].isdigit() and not value[0].isalpha() for value in values) > len(values)


def _typed(values: list[str], habits: Collection[str | None]) -> ColumnFormat | None:
    return _simple(values) or _number(values, habits) or _date(values, habits)


def _all_match(pattern: str, values: list[str]) -> bool:
    return all(map(re.compile(pattern, re.ASCII).fullmatch, values))


def _when(pattern: str, value: str) -> str:
    return f"CASE WHEN regexp_full_match({CELL}, {literal(pattern)}) THEN {value} END"


def _simple(values: list[str]) -> ColumnFormat | None:
    """Forms that DuckDB's own casts read."""
    day = r"\d{4}[-/]\d\d?[-/]\d\d?"
    micros = r"\d\d?:\d\d(?::\d\d(?:\.\d{1,6}0*)?)?"
    zone = r"(?:Z| UTC| ?[-+]\d\d(?::?\d\d)?)"
    zoned = f"regexp_replace({CELL}, '(:\\d\\d)? ?(Z|UTC|[-+]\\d\\d:?\\d*)$', '\\1\\2')"
    zoned = f"replace(regexp_replace({zoned}, '([ T]\\d+:\\d\\d)([-+ZU])', '\\1:00\\2'), 'UTC', 'Z')"
    for type_, pattern, text in (
        ("BOOLEAN", "(?i:true|false)", CELL),
        ("DATE", day, CELL),
        ("TIMESTAMP", f"{day}(?:[ T]{micros})?", CELL),
        ("TIMESTAMP_NS", f"{day}(?:[ T]{_CLOCK})?", CELL),
        ("TIMESTAMPTZ", f"{day}[ T]{micros}{zone}", zoned),
        ("TIMESTAMPTZ_NS", f"{day}[ T]{_CLOCK}{zone}", zoned),
        ("TIME", r"(?:[01]?\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?", CELL),
    ):
        if _all_match(pattern, values):
            return ColumnFormat(_when(pattern, f"TRY_CAST({text} AS {type_})"))
    return None


def _number(values: list[str], habits: Collection[str | None]) -> ColumnFormat | None:
    affix = next((match[0] for value in values if (match := _AFFIX.search(value))), "")
    # These are telephone numbers, and a column of nothing but `nan` and `inf` is words.
    if any(re.fullmatch(r"\+[\d ]{8,}", value) for value in values) or _all_match(_NOT_FINITE, values):
        return None
    plain = r"-?(?:0|[1-9]\d*)"
    if _all_match(plain, values):
        return _sized(values, plain, CELL)
    point, comma = (_marked(values, mark, affix) for mark in ("point", "comma"))
    if point is None or comma is None:
        return point or comma
    example = next((value for value in values if "." in value or "," in value), None)
    if example is None:
        return replace(point, sql=_when("[^.,]*", point.sql), proves=None)
    if "comma" in habits:
        return replace(comma, note=_sentences(comma.note, "Read with a decimal comma."))
    if "point" in habits or ("point_if_written" in habits and "," not in example):
        return replace(point, note=_sentences(point.note, "Commas are read as thousands." if "," in example else None))
    remedy = (
        "may have a decimal mark or a thousands separator. "
        "Set embedded.decimal_mark to point or comma in a --config file"
    )
    return ColumnFormat(f"CASE WHEN {comma.sql} IS NOT NULL THEN {point.sql} END", doubt=(example, remedy))


def _marked(values: list[str], style: str, affix: str) -> ColumnFormat | None:
    """The reading under one decimal mark, if every value fits it."""
    mark, group = (".", ",") if style == "point" else (",", ".")
    plain = rf"-?(?:0|[1-9]\d*)(?:[{mark}]\d+)?"
    if _all_match(plain, values):
        reading = _sized([value.replace(mark, ".") for value in values], plain, f"replace({CELL}, ',', '.')")
        return reading and replace(reading, proves=style)
    thousands = rf"[1-9]\d{{0,2}}(?:[{group}{_SPACES}'’]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    whole = rf"(?:0|[1-9]\d*|{thousands}|{lakhs})"
    digits = rf"(?:{whole}(?:[{mark}]\d+)?|[{mark}]\d+|\d(?:[{mark}]\d+[eE][-+]?|[eE][-+]|e)\d{{1,3}})"
    unit = f"(?:[{_SPACES}]?{re.escape(affix)}[{_SPACES}]?)" if affix else "(?:)"
    body = f"{unit}?{digits}{unit}?" if affix != "%" else f"{digits}{unit}"
    pattern = rf"{unit}?[-+{chr(0x2212)}]?{body}|{unit}?\({body}\)|{body}-|{_NOT_FINITE}"
    if not _all_match(pattern, values):
        return None
    noise = (f"{re.escape(affix)}|" if affix else "") + f"[{group}{_SPACES}'\u2019)]"
    bare = f"replace(regexp_replace({CELL}, {literal(noise)}, '', 'g'), ',', '.')"
    text = f"regexp_replace(translate({bare}, '(\u2212', '--'), '^(.*)-$', '-\\1')"
    numbers = [re.sub(noise, "", value).replace(",", ".").strip("(\u2212-+") for value in values]
    if affix == "%":
        reading = ColumnFormat(
            _when(pattern, f"TRY_CAST({text} || 'e-2' AS DOUBLE)"), "Percentages, as fractions: 5% is 0.05."
        )
    else:
        reading = _sized(numbers, pattern, text)
        reading = reading and replace(reading, note=f"Written with {affix} in the file." if affix else None)
    return reading and replace(reading, proves=style)


def _sized(numbers: list[str], pattern: str, text: str) -> ColumnFormat | None:
    """The narrowest type that loses no digit of these numbers."""
    if _all_match(r"-?\d+", numbers):
        if (longest := max(map(len, numbers))) > 38:
            return None
        largest = max(abs(int(number)) for number in numbers) if longest > 9 else 0
        type_ = "INTEGER" if largest < 2**31 else "BIGINT" if largest < 2**63 else "DECIMAL(38,0)"
        fits = f"regexp_full_match({text}, '[-+]?\\d+')" if text != CELL else "true"
    elif all(map(_fits_double, numbers)):
        type_ = "DOUBLE"
        exact = f"TRY_CAST(CAST(TRY_CAST({text} AS DOUBLE) AS VARCHAR) AS DECIMAL(38,18))"
        fits = f"length({CELL}) <= 15 OR {text} ILIKE '%e%' OR {exact} = TRY_CAST({text} AS DECIMAL(38,18))"
    else:
        parts = [number.lstrip("-").partition(".") for number in numbers]
        scale = max(len(fraction) for _, _, fraction in parts)
        if not _all_match(r"-?[\d.]+", numbers) or scale + max(len(whole) for whole, _, _ in parts) > 38:
            return ColumnFormat(_when(pattern, f"TRY_CAST({text} AS DOUBLE)"), "Rounded to about 16 digits.")
        type_, fits = f"DECIMAL(38,{scale})", f"regexp_full_match({text}, '[-+]?\\d*(\\.\\d{{0,{scale}}})?')"
    return ColumnFormat(_when(pattern, f"CASE WHEN {fits} THEN TRY_CAST({text} AS {type_}) END"))


def _fits_double(number: str) -> bool:
    if len(number) <= 15 or "e" in number.lower():
        return True
    return abs(float(number)) < 1e19 and Decimal(repr(float(number))) == Decimal(number)


def _date(values: list[str], habits: Collection[str | None]) -> ColumnFormat | None:
    clock = rf"(?: {_CLOCK}(?i: [ap]m)?)?"
    named = rf"(?:\d\d?[- ][A-Za-z]{{3,9}}[- ]|[A-Za-z]{{3,9}} \d\d?,? )\d{{4}}{clock}"
    if _all_match(named, values):
        return _formatted(values, named, _NAMED_MONTH_FORMATS)
    for pattern, format_ in (
        (rf"\d\d?-[A-Za-z]{{3}}-\d\d{clock}", "%d-%b-%y"),
        (rf"\d{{4}}-\d\d?-\d\d?{clock}", "%Y-%m-%d"),
        (rf"\d{{4}}/\d\d?/\d\d?{clock}", "%Y/%m/%d"),
        # Dates with points are written day first everywhere. With short numbers they may be versions.
        (rf"(?:\d\d?\.\d\d?\.(?:19|2\d)\d\d){clock}", "%d.%m.%Y"),
        (rf"\d\d\.\d\d\.\d\d{clock}", "%d.%m.%y"),
    ):
        if _all_match(pattern, values):
            return _formatted(values, pattern, (format_,))
    for separator, digits, year in (("/", 4, "%Y"), ("-", 4, "%Y"), ("/", 2, "%y")):
        pattern = rf"\d\d?{separator}\d\d?{separator}\d{{{digits}}}{clock}"
        if _all_match(pattern, values):
            day_first = _formatted(values, pattern, (separator.join(("%d", "%m", year)),), "day_first")
            month_first = _formatted(values, pattern, (separator.join(("%m", "%d", year)),), "month_first")
            return _date_order(values, day_first, month_first, habits)
    return None


def _date_order(
    values: list[str], day_first: ColumnFormat | None, month_first: ColumnFormat | None, habits: Collection[str | None]
) -> ColumnFormat | None:
    if day_first is None or month_first is None:
        return day_first or month_first
    example = next((value for value in values if len({int(n) for n in re.findall(r"\d+", value)[:2]}) == 2), None)
    if example is None:
        return ColumnFormat(f"CASE WHEN {day_first.sql} = {month_first.sql} THEN {day_first.sql} END")
    if "day_first" in habits:
        return replace(day_first, note="Dates are read day first.")
    if "month_first" in habits:
        return replace(month_first, note="Dates are read month first.")
    remedy = (
        "is an ambiguous date: it may be day first or month first. "
        "Write dates as YYYY-MM-DD, or set embedded.date_order to day_first or month_first in a --config file"
    )
    return ColumnFormat(f"CASE WHEN {month_first.sql} IS NOT NULL THEN {day_first.sql} END", doubt=(example, remedy))


def _formatted(
    values: list[str], pattern: str, days: tuple[str, ...], proves: str | None = None
) -> ColumnFormat | None:
    has_clock = any(":" in value for value in values)
    formats = [*(f"{day} {clock}" for day in days for clock in _CLOCK_FORMATS if has_clock), *days]
    used: list[str] = []
    for value in values:
        format_ = next((candidate for candidate in used + formats if _parses(value, candidate)), None)
        if format_ is None:
            return None
        used += [] if format_ in used else [format_]
    parsed = f"try_strptime({CELL}, [{', '.join(map(literal, used))}])"
    return ColumnFormat(_when(pattern, parsed if has_clock else f"CAST({parsed} AS DATE)"), proves=proves)


def _parses(value: str, format_: str) -> bool:
    try:
        time.strptime(value, format_)
    except ValueError:
        return False
    return True


def _sentences(*notes: str | None) -> str | None:
    return " ".join(filter(None, notes)) or None
