"""Formats for columns of numbers."""

import re
from dataclasses import replace
from decimal import Decimal

from tacit.connectors.embedded.formats.cell_format import CELL, TEXT, ColumnFormat, ColumnHints, all_match, when
from tacit.sql.quoting import literal

_SPACES = " \u00a0\u202f"
AFFIX = re.compile(r"[A-Z]{0,2}\$|[€£¥₹%]|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|kr|zł)\b")
_INFINITE = r"(?i:[-+]?(?:inf|infinity))"
_DASH = "[-\u2013\u2014]"
_WHOLE = r"-?(?:0|[1-9]\d*)"
_NAMES_A_CODE = re.compile(r"(?:^|[\W_])(?:code|id|sku|version|ver|release|section|clause|ref|wbs|key|no)\.?$")
_REMEDY = (
    "may have a decimal mark or a thousands separator. "
    "Set embedded.decimal_mark to point or comma in a --config file, or set it for this file under embedded.files"
)


def number_format(values: list[str], hints: ColumnHints) -> ColumnFormat | None:
    affix = next((match[0] for value in values if (match := AFFIX.search(value))), "")
    # These are telephone numbers, and a column of nothing but `inf` is words.
    if any(re.fullmatch(r"\+[\d ]{8,}", value) for value in values) or all_match(_INFINITE, values):
        return None
    if all_match(_WHOLE, values):
        return _sized(values, _WHOLE, CELL)
    if hints.set_decimal_mark:
        return _marked(values, hints.set_decimal_mark, affix, hints)
    point, comma = (_marked(values, mark, affix, hints) for mark in ("point", "comma"))
    if point is None or comma is None:
        return point or comma
    example = next((value for value in values if "." in value or "," in value), None)
    if example is None:
        return replace(point, sql=when("[^.,]*", point.sql), proves=None)
    if hints.decimal_mark == "comma":
        return comma.noting("Read with a decimal comma.")
    if hints.decimal_mark == "point" and "," in example:
        return point.noting("Commas are read as thousands.")
    if hints.decimal_mark and "," not in example:
        # Counts written with thousands separators have some values with a point, and small ones without.
        is_usual = hints.decimal_mark == "point" and all("." in value for value in values)
        return point.noting(
            None if is_usual else "Points are read as decimal points, though they could mark thousands."
        )
    return ColumnFormat(f"CASE WHEN {comma.sql} IS NOT NULL THEN {point.sql} END", doubt=(example, _REMEDY))


def exact_number_format(values: list[str]) -> ColumnFormat | None:
    """For numbers as a program writes them."""
    pattern = _WHOLE if all_match(_WHOLE, values) else r"-?(?:\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|inf)"
    return _sized(values, pattern, CELL)


def _marked(values: list[str], style: str, affix: str, hints: ColumnHints) -> ColumnFormat | None:
    """The format under one decimal mark, if every value fits it."""
    mark, group = (".", ",") if style == "point" else (",", ".")
    if all_match(rf"{_WHOLE}(?:[{mark}]\d+)?", values):
        return _plain(values, style, hints)
    thousands = rf"[1-9]\d{{0,2}}(?:[{group}{_SPACES}'’]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    whole = rf"(?:0|[1-9]\d*|{thousands}|{lakhs})"
    # Without a point or a sign in it, `1e5` is more likely a code, unless the column has fractions.
    bare_exponent = "|e" if any(mark in value or "e-" in value for value in values) else ""
    digits = rf"(?:{whole}(?:[{mark}]\d+)?|[{mark}]\d+|\d(?:[{mark}]\d+[eE][-+]?|[eE][-+]{bare_exponent})\d{{1,3}})"
    unit = f"(?:[{_SPACES}]*{re.escape(affix)}[{_SPACES}]*)" if affix else "(?:)"
    body = f"{unit}?{digits}{unit}?" if affix != "%" else f"{digits}{unit}"
    # The accounting format writes zero as `$ -`.
    zero = f"{unit}{_DASH}|{_DASH}{unit}" if affix else "0"
    pattern = rf"{unit}?[-+{chr(0x2212)}]?{body}|{unit}?\({body}\){unit}?|{body}-|{_INFINITE}|{zero}"
    if not all_match(pattern, values):
        return None
    noise = (f"{re.escape(affix)}|" if affix else "") + f"[{group}{_SPACES}'\u2019)]"
    bare = f"replace(regexp_replace({CELL}, {literal(noise)}, '', 'g'), ',', '.')"
    bare = f"regexp_replace({bare}, '^{_DASH}$', '0')" if affix else bare
    text = f"regexp_replace(translate({bare}, '(\u2212', '--'), '^(.*)-$', '-\\1')"
    numbers = [re.sub(noise, "", value).replace(",", ".").strip("(\u2212\u2013\u2014-+") or "0" for value in values]
    if affix == "%":
        percent = ColumnFormat(when(pattern, f"TRY_CAST({text} || 'e-2' AS DOUBLE)"), proves=style)
        return percent.noting("Percentages, as fractions: 5% is 0.05.")
    sized = _sized(numbers, pattern, text)
    return sized and replace(sized, proves=style).noting(f"Written with {affix} in the file." if affix else None)


def _plain(values: list[str], style: str, hints: ColumnHints) -> ColumnFormat | None:
    """Digits with at most a decimal mark. Codes such as 1.1 and 1.10 look the same, but lose by being numbers."""
    mark = "." if style == "point" else ","
    fractions = {value.partition(mark)[2] for value in values} - {""}
    ends_in_zero = any(len(fraction) > 1 and fraction.endswith("0") for fraction in fractions)
    # Programs write either a fixed number of decimals or as few as they can.
    is_uneven = ends_in_zero and len(set(map(len, fractions))) > 1
    if is_uneven and _NAMES_A_CODE.search(hints.name) and not hints.set_decimal_mark:
        return TEXT.noting("Kept as text: these look like codes, in which 1.1 and 1.10 differ.")
    fraction = r"\d+" if ends_in_zero else r"(?:\d|\d+[1-9])"
    pattern = rf"{_WHOLE}(?:[{mark}]{fraction})?"
    sized = _sized([value.replace(mark, ".") for value in values], pattern, f"replace({CELL}, ',', '.')")
    note = "Read as numbers, so 1.1 and 1.10 are the same." if is_uneven else None
    return sized and replace(sized, proves=style).noting(note)


def _sized(numbers: list[str], pattern: str, text: str) -> ColumnFormat | None:
    """The narrowest type that loses no digit of these numbers."""
    if all_match(r"-?\d+", numbers):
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
        if not all_match(r"-?[\d.]+", numbers) or scale + max(len(whole) for whole, _, _ in parts) > 38:
            return ColumnFormat(when(pattern, f"TRY_CAST({text} AS DOUBLE)"), "Rounded to about 16 digits.")
        type_, fits = f"DECIMAL(38,{scale})", f"regexp_full_match({text}, '[-+]?\\d*(\\.\\d{{0,{scale}}})?')"
    return ColumnFormat(when(pattern, f"CASE WHEN {fits} THEN TRY_CAST({text} AS {type_}) END"))


def _fits_double(number: str) -> bool:
    if len(number) <= 15 or "e" in number.lower():
        return True
    return abs(float(number)) < 1e19 and Decimal(repr(float(number))) == Decimal(number)
