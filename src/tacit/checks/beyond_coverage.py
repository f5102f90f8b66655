"""A date filter reaches past the last data of a derived or stale table, while its source goes on."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial, reduce

from sqlglot import exp

from tacit.catalog.model.types import Column, Table, ValueRange
from tacit.checks.context import CheckContext, Issue, KnownColumn
from tacit.sql.columns import row_filters
from tacit.sql.periods import Period, end_of, parse_moment, period_of

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_DATE = rf"\d{{4}}-\d\d(?:-\d\d)?|\d\d? {_MONTH} \d{{4}}|{_MONTH} (?:\d\d?, )?\d{{4}}"
_CUTOFF = re.compile(
    r"\b(?:(?:refresh|updat|load|populat|backfill|cover|current|complete|data|rows|runs|only)\w*[^.;]{0,30}? "
    r"(?:through|thru|until|up to)"
    r"|(?:no (?:new )?(?:rows|data)|not (?:been )?(?:refreshed|updated))[^.;]{0,30}? (?:after|since|beyond|past)"
    r"|(?:last (?:refreshed|updated|loaded)|frozen|stopped(?: \w+ing)?|stale|cut-?off(?: date)?)"
    r"(?: on| at| as of| since| after| is|:)?"
    rf") \W{{0,2}}({_DATE})",
    re.IGNORECASE,
)
_YEAR_MONTH = re.compile(r"\d{4}-(?:0[1-9]|1[0-2])")
# Dates that say when a row was written, or look ahead, tell nothing of how far a table's events go.
_BOOKKEEPING = re.compile(r"load|ingest|etl|sync|updated|modified|refresh|due|expir|valid|birth|^_")


def beyond_coverage(context: CheckContext) -> Iterator[Issue]:
    for table in {table.urn: table for table in context.tables.values()}.values():
        stated = stated_cutoff(table.description)
        sources = [context.related[urn] for urn in table.derived_from if urn in context.related]
        if not stated and not sources:
            continue
        for known, asked in _periods_asked(context, table):
            last = _last_day(table, known.column, stated)
            if last is None or asked.last <= last or (asked.last == date.max and asked.has_unknown_end):
                continue
            ends = [(end, source) for source in sources if (end := _end_of_source(source, known.column))]
            source_end, source = max(ends, key=lambda pair: pair[0], default=(None, next(iter(sources), None)))
            if (source_end or (date.max if stated else last)) <= last:
                continue
            reach = "has no end" if asked.last == date.max else f"reaches {asked.last}"
            message = f"{table.name} has data only through {last}, but the filter on {known.column.name} {reach}"
            details = {"covers_through": last.isoformat()}
            if source:
                message += f"; its source {source.name} goes on" + (f" to {source_end}" if source_end else "")
                details["source"] = source.name
            yield Issue(message + ".", table.urn, details=details)
            break


def stated_cutoff(description: str) -> date | None:
    """The last day with data, where a description says that there is one."""
    match = _CUTOFF.search(description[:4000])
    if not match:
        return None
    text = match[1].lower()
    if not text[:4].isdigit():
        *day, year = re.findall(r"\d+", text)
        month = next(number for number, name in enumerate(_MONTHS, 1) if name in text)
        text = "-".join([year, str(month), *day])
    moment = parse_moment(text)
    return moment and end_of(moment.date(), "DAY" if text.count("-") == 2 else "MONTH")


def _periods_asked(context: CheckContext, table: Table) -> Iterator[tuple[KnownColumn, Period]]:
    """For each date column of each read of the table: the days its filters admit, then each CASE or FILTER's."""
    tracer = context.tracer
    dated = {
        id(node): known
        for node in tracer.nodes(exp.Column)
        if (known := context.column(node)) and known.table.urn == table.urn and _is_dated(known.column)
    }
    filters = [condition for select in tracer.nodes(exp.Select) for condition in row_filters(select)]
    choices = [node.this for node in tracer.nodes(exp.If, exp.CountIf)]
    choices += [node.expression.this for node in tracer.nodes(exp.Filter)]

    def is_subject(wanted: KnownColumn, node: exp.Expr) -> bool:
        tracer.spend()
        known = dated.get(id(node))
        return known is not None and known.name == wanted.name and known.path[-1] is wanted.path[-1]

    for known in {(known.path[-1], known.name): known for known in dated.values()}.values():
        days = partial(period_of, is_subject=partial(is_subject, known), today=context.today, follow=tracer.computed)
        tracer.spend(len(filters) + len(choices))
        admitted = reduce(Period.__and__, map(days, filters), Period())
        if admitted.is_bounded:
            yield known, admitted
        for chosen in map(days, choices):
            if chosen.is_bounded:
                yield known, chosen & admitted


def _is_dated(column: Column) -> bool:
    return _span_of(column) is not None or column.type.lower().startswith(("date", "timestamp"))


def _span_of(column: Column) -> ValueRange | None:
    """Months that are kept as text, such as `2024-06`, have a list of values and no range."""
    listed = column.values
    if column.range or not (listed and listed.values and all(map(_YEAR_MONTH.fullmatch, listed.values))):
        return column.range
    return ValueRange(min(listed.values), max(listed.values), listed.complete, listed.observed_at, "scan")


def _last_day(table: Table, column: Column, stated: date | None) -> date | None:
    if stated and _BOOKKEEPING.search(column.name.lower()):
        return None
    span = _span_of(column)
    low, high = (parse_moment(span.low), parse_moment(span.high)) if span else (None, None)
    if not (span and low and high):
        return stated
    # A rollup's last row stands for its whole month or week.
    names = f"{table.short_name} {column.name}".lower()
    grain = next((grain for grain in ("YEAR", "QUARTER", "MONTH") if grain.lower() in names), "MONTH")
    observed = high.date()
    if low.day == high.day == 1 and (grain.lower() in names or (low != high and not re.search("da(y|ily)", names))):
        observed = end_of(observed, grain)
    elif "week" in names:
        observed += timedelta(days=6)
    if stated:
        # Rows after the stated day mean that the description is out of date, not the table.
        return observed if high.date() > stated else stated
    return observed if span.complete else None


def _end_of_source(source: Table, like: Column) -> date | None:
    dated = [column for column in source.columns if column.range]
    same = [column for column in dated if column.name.lower() == like.name.lower()]
    events = same or [column for column in dated if not _BOOKKEEPING.search(column.name.lower())]
    ends = [moment.date() for column in events if column.range and (moment := parse_moment(column.range.high))]
    # With several dates, such as ordered and delivered, the rollup may follow the one that ends first.
    return min(ends, default=None)
