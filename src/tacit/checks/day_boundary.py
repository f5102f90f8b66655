"""`BETWEEN` or `<=` with a date cuts off the last day of a timestamp column."""

import re
from collections.abc import Iterator
from datetime import date, time, timedelta

from sqlglot import exp

from tacit.checks.context import CheckContext, Issue, KnownColumn
from tacit.sql.columns import picked_from, unwrap
from tacit.sql.periods import end_of, moment_of, parse_moment
from tacit.sql.spans import Edit

_DAY = re.compile(r"\d{4}-\d\d?-\d\d?")
_NOW = (exp.CurrentDate, exp.CurrentTimestamp)


def day_boundary(context: CheckContext) -> Iterator[Issue]:
    tracer = context.tracer
    bounds: list[tuple[exp.Expr, exp.Expr, exp.Expr]] = [
        *((node, node.this, node.args["high"]) for node in tracer.nodes(exp.Between)),
        *((node, node.this, node.expression) for node in tracer.nodes(exp.LTE)),
        *((node, node.expression, node.this) for node in tracer.nodes(exp.GTE)),
    ]
    for comparison, subject, bound in bounds:
        day = _last_day_meant(tracer.computed(bound))
        known = context.column(_as_stored(tracer.computed(subject))) if day else None
        if day and known and _has_times(known):
            message = (
                f"{known.label} is a timestamp, so this bound stops at the first instant of {day} "
                f"and leaves out the rest of that day."
            )
            # A bound that is named elsewhere, as in a CTE of parameters, is not to be replaced by its value.
            edits = None if bound.find(exp.Column) else _half_open(context, comparison, subject, day)
            yield Issue(message, known.table.urn, edits)


def _as_stored(subject: exp.Expr) -> exp.Expr:
    """Without the conversions that leave a timestamp its time of day."""
    node = picked_from(subject)
    keeps_time = isinstance(node, exp.Cast) and node.to.this in (exp.DType.TIMESTAMP, exp.DType.TIMESTAMPTZ)
    return _as_stored(node.this) if keeps_time or isinstance(node, exp.AtTimeZone) else node


def _last_day_meant(bound: exp.Expr) -> date | None:
    node = unwrap(bound)
    while isinstance(node, exp.Cast | exp.Date | exp.FromISO8601Date) and node.this:
        node = node.this
    moment = moment_of(node, date.min)
    if moment is None or moment.time() != time() or moment.date() == date.max or node.find(*_NOW):
        return None
    # A day is added to a bound to take in the whole of the day before.
    if isinstance(node, exp.Add):
        return None
    # A written midnight, or a computed day, may be meant as the next period's start, but hardly a month's last day.
    is_bare = node.is_string and _DAY.fullmatch(node.name)
    return moment.date() if is_bare or moment.date() == end_of(moment.date(), "MONTH") else None


def _has_times(known: KnownColumn) -> bool:
    if not known.column.type.lower().startswith(("timestamp", "datetime")):
        return False
    span = known.column.range
    # Dates that are stored as timestamps are all at midnight, and lose nothing.
    ends = [parse_moment(end) for end in (span.low, span.high) if ":" in end] if span else []
    return not ends or any(end is None or end.time() != time() for end in ends)


def _half_open(context: CheckContext, comparison: exp.Expr, subject: exp.Expr, day: date) -> list[Edit] | None:
    column = context.spans.text(subject)
    is_one_day = isinstance(comparison, exp.Between) and comparison.args["low"] == comparison.args["high"]
    # A bound on the first of a month may be meant as the start of the next period.
    if column is None or (day.day == 1 and not is_one_day):
        return None
    before_next = f"{column} < DATE '{day + timedelta(days=1)}'"
    if not isinstance(comparison, exp.Between):
        return context.spans.replace(comparison, before_next)
    low = context.spans.text(comparison.args["low"])
    return context.spans.replace(comparison, f"({column} >= {low} AND {before_next})") if low else None
