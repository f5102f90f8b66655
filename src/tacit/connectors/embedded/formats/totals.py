"""Finds the rows of totals and subtotals in a CSV file or a sheet.

A row is a total if its numbers are the sums of the rows that it closes, and its other cells look like a label. DuckDB
keeps running sums and passes on the rows that might be labels, so the work in Python does not grow with the file.
"""

import re
from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations

from tacit.connectors.embedded.formats.cell_format import MISSING
from tacit.connectors.embedded.formats.column_formats import Conventions, choose_formats
from tacit.connectors.embedded.formats.job import LoadJob, some_of
from tacit.connectors.embedded.formats.layout import SAMPLE_ROWS, cell_kind, column_kind
from tacit.sql.quoting import literal

# Evidence of a label, never proof of a total. A file in another language shows its own word by arithmetic.
_TOTAL_WORDS = (
    r"(?:sub|grand)?tota+l(?:s|e|es|t|en|i)?|totaux|sum|suma|[a-zäö]*summ[ae]|[a-z]*ergebnis|(?:ins)?gesamt[a-z]*|overall|all"
    r"|som|somme|soma|somma|i alt|yhteensä|razem|ogółem|celkem|spolu|ukupno|skupaj|összesen|kokku|kopā|iš viso|toplam"
    r"|jumlah|tổng|итого?|всего|разом|всього|усього|общо|укупно|σύνολο|סה.כ|(?:ال)?مجموع|(?:ال)?[إا]جمالي|कुल"
)
_TOTAL_SIGNS = "合計|合计|小計|小计|総計|总计|總計|集計|汇总|합계|소계|총계|รวม|∑"
# Of the scripts that put spaces between words. The class of all letters would take longer to compile than a small
# file takes to load.
_LETTERS = "a-z\u00df-\u1fff"
_MAX_SUMMED_COLUMNS = 12
# Numbers are added as whole millionths, which loses nothing however many there are.
_SCALE = 10**6
_MILLIONTHS = f"CASE WHEN abs({{0}}) < 1e22 THEN CAST(round({{0}} * {_SCALE}) AS HUGEINT) END"
# How far back, in rows that might be labels, a subtotal's first row is looked for.
_MAX_STARTS = 40
# With this many digits right, a sum is no coincidence.
_TELLING_DIGITS = 5
# Rows of one look are data once this many more of them have failed to add up than have.
_MAX_MISSES = 20

Numbers = Sequence[int | None]
# What sets a row apart: its oddities, and whether it has a word for a total.
_Look = tuple[tuple[bool, ...], bool]


@dataclass(frozen=True)
class Totals:
    """`rows` are numbered from 1."""

    rows: frozenset[int] = frozenset()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Row:
    number: int
    # Its place in the order in which the rows are walked.
    place: int
    label: str
    has_total_word: bool
    # For each column, whether it is unlike the other rows: empty, or text among numbers, or a group's name and more.
    oddities: tuple[bool, ...]
    values: Numbers
    previous: Numbers
    # Of all the rows above.
    sums: Sequence[int]
    is_last: bool

    @property
    def is_labelled(self) -> bool:
        return self.has_total_word or any(self.oddities)

    @property
    def look(self) -> _Look:
        return self.oddities, self.has_total_word

    @property
    def sums_with_it(self) -> list[int]:
        return [total + (value or 0) for total, value in zip(self.sums, self.values, strict=True)]


@dataclass(frozen=True)
class _Mark:
    """A place between two rows, with the count and the sums of the rows of data before it."""

    count: int
    sums: Sequence[int]
    is_after_total: bool = False


@dataclass
class _Found:
    totals: list[_Row] = field(default_factory=list)
    # Rows that are kept though they are labelled as totals, or though they add up.
    labelled: list[_Row] = field(default_factory=list)
    adding_up: list[_Row] = field(default_factory=list)


def find_totals(job: LoadJob, cells: str, sample: list[list[str]], conventions: Conventions) -> Totals:
    if job.options.totals == "keep" or len(sample) < 2:
        return Totals()
    scan = _Scan(job, cells, sample, conventions)
    if not scan.summed:
        return Totals()
    rows = scan.rows()
    if learned := _own_total_words(rows):
        scan.words += "|" + "|".join(map(re.escape, learned))
        rows = scan.rows()
    found = _totals_among(rows)
    if len(sample) == SAMPLE_ROWS:
        found = _totals_among(scan.rows(passing_over=_ordinary_looks(rows, found)))
    dropped = [*found.totals, *(found.labelled + found.adding_up if job.options.totals == "drop" else ())]
    notes = [f"Left out as totals of other rows: {_listed(dropped)}."] if dropped else []
    if found.labelled and job.options.totals != "drop":
        notes.append(f"Kept, though labelled as totals, since they don't add up: {_listed(found.labelled)}.")
    if found.adding_up and job.options.totals != "drop":
        notes.append(f"Kept, though it equals the total of the other rows: {_listed(found.adding_up)}.")
    return Totals(frozenset(row.number for row in dropped), tuple(notes))


class _Scan:
    """The query that gives each row's numbers and running sums."""

    def __init__(self, job: LoadJob, cells: str, sample: list[list[str]], conventions: Conventions) -> None:
        self._job, self._cells = job, cells
        self._columns = [list(column) for column in zip(*sample, strict=True)]
        # The last row of a short file may be the total, and half of the sample.
        self._kinds = [column_kind(column[:-1] if any(column[:-1]) else column) for column in self._columns]
        numbers = [[cell for cell in dict.fromkeys(column) if cell_kind(cell) == "number"] for column in self._columns]
        formats = choose_formats([values[:100] for values in numbers], conventions)
        counted = [index for index, kind in enumerate(self._kinds) if kind == "number"]
        self.summed = {index: formats[index].proves == "comma" for index in counted[-_MAX_SUMMED_COLUMNS:]}
        self.words = _TOTAL_WORDS

    def rows(self, passing_over: Collection[_Look] | None = None) -> list[_Row]:
        """The first rows. With looks to pass over, the whole file's first and last rows and its other labelled ones."""
        first_only = passing_over is None
        ordinary = "".join(
            f" AND NOT (oddities = {list(odd)} AND has_word = {word})" for odd, word in passing_over or ()
        )
        texts = [index for index in range(len(self._columns)) if index not in self.summed][:_MAX_SUMMED_COLUMNS]
        numbers = "".join(f", {_number_sql(f'c{i}', has_comma)} AS d{i}" for i, has_comma in self.summed.items())
        scaled = "".join(f", {_MILLIONTHS.format(f'd{i}')} AS v{i}" for i in self.summed)
        words = [f"c{i}" for i in texts] + [f"CASE WHEN v{i} IS NULL THEN c{i} END" for i in self.summed]
        pattern = literal(rf"(?:^|[^{_LETTERS}])(?:{self.words})(?:[^{_LETTERS}]|$)|{_TOTAL_SIGNS.lower()}")
        oddities = ", ".join(f"coalesce({self._oddity(index)}, false)" for index in (*texts, *self.summed))
        # Lists of numbers are slow to build, so that waits until the few rows are chosen.
        values, previous, sums, windows = (
            ", ".join(map(template.format, self.summed))
            for template in (
                "v{0}",
                "CASE WHEN n = 1 THEN v{0} ELSE p{0} END",
                "coalesce(s{0}, 0) - coalesce(v{0}, 0)",
                "lag(v{0}) OVER () AS p{0}, sum(v{0}) OVER (ROWS UNBOUNDED PRECEDING) AS s{0}",
            )
        )
        source = f"(FROM {self._cells} LIMIT {SAMPLE_ROWS})" if first_only else self._cells
        found = self._job.db.execute(
            f"""SELECT n, label, has_word, oddities, [{values}], [{previous}], [{sums}], is_last FROM (
                SELECT row_number() OVER () AS n, concat_ws(' ', {", ".join(words)}) AS label,
                    regexp_matches(lower(label), {pattern}) AS has_word, [{oddities}] AS oddities,
                    {values}, {windows}, lead(false, 1, true) OVER () AS is_last
                FROM (SELECT *{scaled} FROM (SELECT *{numbers} FROM {source}))
            ) WHERE {first_only} OR n <= 2 OR is_last OR ((has_word OR list_contains(oddities, true)){ordinary})"""
        ).fetchall()
        return [_Row(n, n, label, has_word, tuple(odd), *rest) for n, label, has_word, odd, *rest in found]

    def _oddity(self, index: int) -> str:
        cell, column = f"c{index}", self._columns[index]
        # A blank says little in a column that is often blank.
        is_blank = f"{cell} IS NULL OR {cell} IN ('-', '\u2013', '\u2014')"
        blank = is_blank if 2 * column.count("") <= len(column) else "false"
        if index in self.summed:
            missing = ", ".join(map(literal, sorted(MISSING)))
            return f"{blank} OR (v{index} IS NULL AND lower({cell}) NOT IN ({missing}))"
        if self._kinds[index] == "date":
            return f"{blank} OR NOT regexp_matches({cell}, '^\\d')"
        above = f"lag({cell}) OVER ()"
        return f"{blank} OR starts_with({cell}, {above} || ' ') OR ends_with({cell}, ' ' || {above})"


def _number_sql(cell: str, has_decimal_comma: bool) -> str:
    """A cell's number, whatever currency or unit stands beside it."""
    digits = f"regexp_replace({cell}, '[^\\d{',' if has_decimal_comma else '.'}]', '', 'g')"
    sign = f"CASE WHEN regexp_matches({cell}, '[-(\u2212]') THEN -1 ELSE 1 END"
    symbol = "[^A-Za-z\\d\u0370-\u1fff\u3000-\ud7ff]"
    before, after = f"(?:[A-Z]{{3}}|kr|[A-Z]{{1,2}}\\$) ?|{symbol}{{0,4}}", f"[A-Z]{{3}}|kr|zł|{symbol}{{0,3}}"
    shape = f"(?:{before})[-(]?\\.?\\d[\\d.,'' \u00a0\u202f]*(?:{after})"
    unsigned = f"TRY_CAST(replace({digits}, ',', '.') AS DOUBLE)"
    loose = f"CASE WHEN regexp_full_match({cell}, '{shape}') THEN {sign} * {unsigned} END"
    return loose if has_decimal_comma else f"coalesce(TRY_CAST({cell} AS DOUBLE), {loose})"


def _own_total_words(rows: list[_Row]) -> list[str]:
    """Words of the labels of two or more rows that each add up the rows since the last one, and of no other row."""
    start, links = _Mark(0, [0] * len(rows[0].values)), []
    for row in rows:
        count = row.number - 1 - start.count
        if count > 1 and not row.is_labelled and _is_exact(row, _between(start, row.sums)):
            links.append(row)
            start = _Mark(row.number, row.sums_with_it)
    if len(links) < 2:
        return []
    words = [set(re.findall(r"[^\W\d]+", row.label.lower())) for row in rows]
    shared = set.intersection(*(words[row.number - 1] for row in links))
    # The grand total may have the word too.
    return sorted(word for word in shared if sum(word in each for each in words[:-1]) <= len(links))


def _totals_among(rows: list[_Row]) -> _Found:
    found = _closing_rows(rows)
    if found.totals and not _is_labelled_total(rows[0]):
        return found
    # A pivot table puts each total above its rows.
    above = _closing_rows(_upside_down(rows))
    return above if len(above.totals) > len(found.totals) else found


def _ordinary_looks(rows: list[_Row], found: _Found) -> set[_Look]:
    """Those that many of the first rows have without being totals. Where there are totals, headings still matter."""
    looks = Counter(row.look for row in rows if row.is_labelled and (any(row.values) or not found.totals))
    return {look for look, count in looks.items() if count > _MAX_MISSES} - {row.look for row in found.totals}


def _closing_rows(rows: list[_Row]) -> _Found:
    """Rows that look alike are totals together or not at all: among many rows, a few add up by chance."""
    found = _walk(rows, set())
    looks = Counter(row.look for row in rows if row.is_labelled and any(row.values))
    closing = Counter(row.look for row in found.totals if row.is_labelled)
    by_chance = {look for look, count in closing.items() if 2 * count <= looks[look]}
    return _walk(rows, by_chance) if by_chance else found


def _walk(rows: list[_Row], by_chance: set[_Look]) -> _Found:
    found = _Found()
    top = _Mark(0, [0] * len(rows[0].values))
    left_out = top.sums
    # Where a group may start: at a row that may be a heading, and, for a total of subtotals, after an earlier total.
    recent: deque[_Mark] = deque(maxlen=_MAX_STARTS)
    open_groups = [top]
    misses: Counter[_Look] = Counter()
    for row in rows:
        if misses[row.look] > _MAX_MISSES and not row.is_last:
            continue
        here = _Mark(row.place - 1 - len(found.totals), [a - b for a, b in zip(row.sums, left_out, strict=True)])
        start = None
        if any(row.values) and row.is_labelled and (row.look not in by_chance or row.is_last):
            starts = [top] if row.look in by_chance else [*reversed(open_groups[-_MAX_STARTS:]), top, *reversed(recent)]
            start = next((mark for mark in starts if _closes(row, here, mark)), None)
            misses[row.look] += -1 if start else 1
        elif row.is_last and here.count > 1 and _is_exact(row, here.sums):
            if _telling_digits(row.values) >= _TELLING_DIGITS:
                start = top
            else:
                found.adding_up.append(row)
        if not start and found.totals and found.totals[-1].place == row.place - 1 and row.is_last:
            start = top if found.totals[-1].has_total_word and _is_average(row, here) else None
        if start:
            found.totals.append(row)
            left_out = [total + (value or 0) for total, value in zip(left_out, row.values, strict=True)]
            after = replace(here, is_after_total=True)
            open_groups = [*(mark for mark in open_groups[-_MAX_STARTS:] if mark.count <= start.count), after]
            continue
        if _is_labelled_total(row) and any(value is not None for value in row.values):
            found.labelled.append(row)
        recent.append(here)
    # A name that many rows bear, such as a firm's, is not worth a note.
    names = Counter(row.label for row in found.labelled)
    found.labelled = [row for row in found.labelled if row.is_last or any(row.oddities) or names[row.label] == 1]
    return found


def _is_labelled_total(row: _Row) -> bool:
    return row.has_total_word and (row.is_last or row.place == 1 or any(row.oddities))


def _closes(row: _Row, here: _Mark, start: _Mark) -> bool:
    """Whether the row holds the sums of the rows from `start` on, and beside them only what a total's row may."""
    count = here.count - start.count
    # That one row equals another says little, unless that row is plainly a group of one.
    may_repeat = row.has_total_word and (start.is_after_total or any(row.oddities) or (row.is_last and not start.count))
    if count < (1 if may_repeat else 2):
        return False
    sums = _between(start, here.sums)
    stated = [
        (value, total, above) for value, total, above in zip(row.values, sums, row.previous, strict=True) if value
    ]
    matched = [value for value, total, _ in stated if _is_sum(value, total, count)]
    if not matched:
        return False
    others = [(value, total, above) for value, total, above in stated if not _is_sum(value, total, count)]
    if count == 1:
        return not others
    if row.has_total_word and count > 2 and _telling_digits(matched) >= _TELLING_DIGITS:
        return True
    return not others or ((row.has_total_word or row.is_last) and all(_is_derived(*o, count, matched) for o in others))


def _is_average(row: _Row, here: _Mark) -> bool:
    pairs = [(value, total) for value, total in zip(row.values, here.sums, strict=True) if value]
    is_near = (abs(value - total / here.count) <= min(_last_place(value), abs(value) / 100) for value, total in pairs)
    return bool(pairs) and here.count > 1 and all(is_near)


def _between(start: _Mark, sums: Sequence[int]) -> list[int]:
    return [total - before for total, before in zip(sums, start.sums, strict=True)]


def _is_exact(row: _Row, sums: Sequence[int]) -> bool:
    return any(row.values) and all(
        abs((value or 0) - total) <= 2 for value, total in zip(row.values, sums, strict=True)
    )


def _is_sum(value: int, total: int, count: int) -> bool:
    """Each of the rows may have been rounded after the total was taken."""
    return abs(value - total) <= max(count, min((count + 1) * _last_place(total) // 2, abs(value) // 500))


def _is_derived(value: int, total: int, above: int | None, count: int, sums: list[int]) -> bool:
    """Whether a number is the group's own, such as its year, or the next index, or a count, an average or a ratio."""
    if above is not None and value - above in (0, _SCALE):
        return True
    ratios = (factor * _SCALE * a / b for a, b in permutations(sums, 2) for factor in (1, 100))
    near = min(_last_place(value), abs(value) / 20)
    is_count = count > 2 and value == count * _SCALE
    return is_count or any(abs(value - other) <= near for other in (total / count, *ratios))


def _last_place(value: int) -> int:
    return next(place for place in (_SCALE, 100_000, 10_000, 1000, 100, 10, 1) if value % place == 0)


def _telling_digits(values: Numbers) -> int:
    """Digits that are not noughts at the end. A column that repeats another's digits adds none."""
    return sum(map(len, {str(abs(value)).rstrip("0") for value in values if value}))


def _upside_down(rows: list[_Row]) -> list[_Row]:
    count, whole = rows[-1].number, rows[-1].sums_with_it
    return [
        replace(
            row,
            place=count + 1 - row.number,
            sums=[total - above for total, above in zip(whole, row.sums_with_it, strict=True)],
            is_last=row.number == 1,
        )
        for row in reversed(rows)
    ]


def _listed(rows: list[_Row]) -> str:
    labels = list(dict.fromkeys(repr(row.label[:60]) if row.label else "no label" for row in rows))
    return f"{len(rows):,} row{'' if len(rows) == 1 else 's'} ({some_of(labels)})"
