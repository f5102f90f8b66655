"""Chooses the format of each column of a CSV file or a sheet, from some of its values."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from tacit.config.embedded import EmbeddedSection, FileSection
from tacit.connectors.embedded.formats.cell_format import (
    CELL,
    MISSING,
    NOTHING,
    TEXT,
    ColumnFormat,
    ColumnHints,
    all_match,
    kept_as_text,
    when,
)
from tacit.connectors.embedded.formats.dates import date_format, iso_time_format
from tacit.connectors.embedded.formats.numbers import number_format

_BOOLEAN = "(?i:true|false)"
# Text so far, but a number may yet come, which would make them mean no value.
_ONLY_MARKERS = ColumnFormat(f"CASE WHEN NOT ({TEXT.has_value_sql}) THEN {CELL} END")
_TIME = r"(?:[01]?\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?"


@dataclass(frozen=True)
class Conventions:
    """What bears on all the columns of a file."""

    settings: EmbeddedSection
    options: FileSection
    delimiter: str
    names: list[str]
    # The columns in which a sheet has real numbers, which are written with a decimal point.
    number_columns: Collection[int]


def choose_formats(columns: list[list[str]], file: Conventions) -> list[ColumnFormat]:
    """A column that could be read either way follows the other columns, then the settings, then the separator."""
    options = file.options
    hints = [
        ColumnHints(
            name,
            set_date_order=options.date_order,
            set_decimal_mark="point" if index in file.number_columns else options.decimal_mark,
            set_first_year=options.two_digit_years_from,
        )
        for index, name in enumerate(file.names)
    ]
    first = [
        TEXT if options.keeps_as_text(own.name) else _format(values, own)
        for values, own in zip(columns, hints, strict=True)
    ]
    proven = {chosen.proves for index, chosen in enumerate(first) if index not in file.number_columns}
    is_european = file.delimiter == ";"
    order = _usual(("day_first", "month_first"), proven, file.settings.date_order, "day_first" if is_european else None)
    mark = _usual(("point", "comma"), proven, file.settings.decimal_mark, "point" if file.delimiter == "," else None)
    # Where commas are not decimal marks by custom, `1.234` is what it seems.
    mark = mark or (None if is_european or "comma" in proven else "point_if_written")
    return [
        _format(values, replace(own, date_order=order, decimal_mark=mark)) if chosen.doubt else chosen
        for values, own, chosen in zip(columns, hints, first, strict=True)
    ]


def _usual(choices: tuple[str, str], proven: set[str | None], setting: str, by_separator: str | None) -> str | None:
    seen = [choice for choice in choices if choice in proven]
    if len(seen) == 1:
        return seen[0]
    return setting if setting in choices else None if seen else by_separator


def _format(cells: list[str], hints: ColumnHints) -> ColumnFormat:
    values = [cell for cell in cells if cell.lower() not in MISSING]
    if not values:
        return _ONLY_MARKERS if cells else NOTHING
    if typed := _typed(values, hints):
        return typed
    if 2 * sum(value[-1].isdigit() and not value[0].isalpha() for value in values) <= len(values):
        return TEXT
    strays = [value for value in values[:50] + values[-50:] if not _typed([value], hints)]
    if foreign := [stray for stray in strays if stray[-1].isdigit() and not stray[-1].isascii()]:
        return kept_as_text(foreign[0])
    if any(stray.isdigit() for stray in strays) or 2 * len(set(strays)) > len(values):
        return TEXT
    return (
        kept_as_text(strays[0])
        if strays
        else TEXT.noting("Kept as text because its values are written in several ways.")
    )


def _typed(values: list[str], hints: ColumnHints) -> ColumnFormat | None:
    for type_, pattern in (("BOOLEAN", _BOOLEAN), ("TIME", _TIME)):
        if all_match(pattern, values):
            return ColumnFormat(when(pattern, f"TRY_CAST({CELL} AS {type_})"))
    return iso_time_format(values) or number_format(values, hints) or date_format(values, hints)
