"""Formats for columns of dates and times."""

import re
import time
from dataclasses import replace

from tacit.clock import now
from tacit.connectors.embedded.formats.cell_format import CELL, ColumnFormat, ColumnHints, all_match, when
from tacit.sql.quoting import literal

_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?"
_CLOCK_FORMATS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p")
_NAMED_MONTH_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y")
_ORDERS = {"day_first": "dmy", "month_first": "mdy", "year_first": "ymd"}
_NAMES_A_BIRTH = re.compile(r"birth|born|\bdob\b|geburt|naissance|nacimiento|nascita|geboorte")
# A two-digit year is taken to lie no further ahead than this.
_YEARS_AHEAD = 20
_REMEDY = (
    "is an ambiguous date: it may be day first or month first. Set embedded.date_order to day_first or month_first "
    "in a --config file, or set it for this file under embedded.files"
)


def iso_time_format(values: list[str]) -> ColumnFormat | None:
    """Forms that DuckDB's own casts read."""
    day = r"\d{4}[-/]\d\d?[-/]\d\d?"
    micros = r"\d\d?:\d\d(?::\d\d(?:\.\d{1,6}0*)?)?"
    zone = r"(?:Z| UTC| ?[-+]\d\d(?::?\d\d)?)"
    zoned = f"regexp_replace({CELL}, '(:\\d\\d)? ?(Z|UTC|[-+]\\d\\d:?\\d*)$', '\\1\\2')"
    zoned = f"replace(regexp_replace({zoned}, '([ T]\\d+:\\d\\d)([-+ZU])', '\\1:00\\2'), 'UTC', 'Z')"
    for type_, pattern, text in (
        ("DATE", day, CELL),
        ("TIMESTAMP", f"{day}(?:[ T]{micros})?", CELL),
        ("TIMESTAMP_NS", f"{day}(?:[ T]{_CLOCK})?", CELL),
        ("TIMESTAMPTZ", f"{day}[ T]{micros}{zone}", zoned),
        ("TIMESTAMPTZ_NS", f"{day}[ T]{_CLOCK}{zone}", zoned),
    ):
        if values and all_match(pattern, values):
            is_shifted = text == zoned and not all_match(r".*(?:Z|UTC|\+00(?::?00)?)", values)
            note = "Times are converted to UTC from the offsets in the file." if is_shifted else None
            return ColumnFormat(when(pattern, f"TRY_CAST({text} AS {type_})"), note)
    return None


def date_format(values: list[str], hints: ColumnHints) -> ColumnFormat | None:
    clock = rf"(?: {_CLOCK}(?i: [ap]m)?)?"
    named = rf"(?:\d\d?[- ][A-Za-z]{{3,9}}[- ]|[A-Za-z]{{3,9}} \d\d?,? )\d{{4}}{clock}"
    for pattern, formats in (
        (named, _NAMED_MONTH_FORMATS),
        (rf"\d\d?[- ][A-Za-z]{{3}}[- ]\d\d{clock}", ("%d-%b-%y", "%d %b %y")),
        (rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{clock}", ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d")),
    ):
        if all_match(pattern, values):
            return _formatted(values, pattern, formats, hints)
    short = [("/", r"\d\d?/\d\d?/\d\d", "%y"), (".", r"\d\d\.\d\d\.\d\d", "%y")]
    # With points and short numbers they may be versions, and with hyphens codes, unless the user says otherwise.
    short += [("-", r"\d\d?-\d\d?-\d\d", "%y")] if hints.set_date_order else []
    for separator, day, year in (
        ("/", r"\d\d?/\d\d?/\d{4}", "%Y"),
        ("-", r"\d\d?-\d\d?-\d{4}", "%Y"),
        (".", r"\d\d?\.\d\d?\.(?:19|2\d)\d\d", "%Y"),
        *short,
    ):
        if all_match(day + clock, values):
            formats_by_order = {
                order: separator.join(year if field == "y" else f"%{field}" for field in fields)
                for order, fields in _ORDERS.items()
                if order == hints.set_date_order or not hints.set_date_order
                # Dates with points are never written month first.
                if separator != "." or order != "month_first" or hints.set_date_order
            }
            return _in_order(values, day + clock, formats_by_order, hints)
    return None


def _in_order(values: list[str], pattern: str, days: dict[str, str], hints: ColumnHints) -> ColumnFormat | None:
    """Chooses among day, month and year first."""
    fitting = {order: found for order, day in days.items() if (found := _formatted(values, pattern, (day,), hints))}
    if hints.set_date_order:
        return fitting.get(hints.set_date_order)
    if year_first := fitting.pop("year_first", None):
        years = [int(re.split(r"\D", value)[0]) for value in values]
        if not fitting or _are_likelier(years, [int(re.split(r"\D", value)[2]) for value in values]):
            return year_first.noting("Dates are read year first.")
    if len(fitting) < 2:
        order, only = next(iter(fitting.items()), ("", None))
        # Points prove nothing about the file's dates with slashes.
        proven = only and replace(only, proves=order if len(days) == len(_ORDERS) else None)
        return proven and proven.noting(f"Dates are read {order.replace('_', ' ')}." if year_first else None)
    day_first, month_first = fitting["day_first"], fitting["month_first"]
    pairs = {tuple(map(int, re.findall(r"\d+", value)[:2])): value for value in values}
    example = next((value for (first, second), value in pairs.items() if first != second), None)
    if example is None:
        return replace(day_first, sql=f"CASE WHEN {day_first.sql} = {month_first.sql} THEN {day_first.sql} END")
    if hints.date_order:
        return fitting[hints.date_order].noting(f"Dates are read {hints.date_order.replace('_', ' ')}.")
    for place, (order, monthly) in enumerate(fitting.items()):
        if len(pairs) > 2 and all(pair[place] == 1 for pair in pairs):
            firsts = replace(monthly, sql=f"CASE WHEN day({monthly.sql}) = 1 THEN {monthly.sql} END")
            return firsts.noting(f"Dates are read {order.replace('_', ' ')}, as the first days of months.")
    return ColumnFormat(f"CASE WHEN {month_first.sql} IS NOT NULL THEN {day_first.sql} END", doubt=(example, _REMEDY))


def _are_likelier(years: list[int], others: list[int]) -> bool:
    """Two-digit years are likelier than others if they lie both closer together and closer to now."""
    this_year = now().year % 100
    distance, other_distance = (sum(abs(year - this_year) for year in each) for each in (years, others))
    return max(years) - min(years) < max(others) - min(others) and distance < other_distance


def _formatted(values: list[str], pattern: str, days: tuple[str, ...], hints: ColumnHints) -> ColumnFormat | None:
    has_clock = any(":" in value for value in values)
    formats = [*(f"{day} {clock}" for day in days for clock in _CLOCK_FORMATS if has_clock), *days]
    used: list[str] = []
    for value in values:
        format_ = next((candidate for candidate in used + formats if _parses(value, candidate)), None)
        if format_ is None:
            return None
        used += [] if format_ in used else [format_]
    parsed = f"try_strptime({CELL}, [{', '.join(map(literal, used))}])"
    note = None
    if "%y" in days[0]:
        first = hints.set_first_year or now().year - 99 + (0 if _NAMES_A_BIRTH.search(hints.name) else _YEARS_AHEAD)
        parsed = f"({parsed} + to_years(CAST(100 * ceil(({first} - year({parsed})) * 0.01) AS INTEGER)))"
        note = None if hints.set_first_year else f"Two-digit years are read as {first} to {first + 99}."
    return ColumnFormat(when(pattern, parsed if has_clock else f"CAST({parsed} AS DATE)"), note)


def _parses(value: str, format_: str) -> bool:
    try:
        time.strptime(value, format_)
    except ValueError:
        return False
    return True
