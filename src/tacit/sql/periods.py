"""Works out which days a condition lets through."""

import re
from calendar import monthrange
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import reduce

from sqlglot import exp

from tacit.sql.columns import conjuncts, unwrap

_DAY = timedelta(days=1)
_MONTHS_IN = {"MONTH": 1, "QUARTER": 3, "YEAR": 12}
_DAYS_IN = {"DAY": 1, "WEEK": 7}
_FORMAT_GRAINS = {"%Y": "YEAR", "%Y-%m": "MONTH", "%Y-%m-%d": "DAY"}
_MOMENT = re.compile(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[ T](\d\d?):(\d\d)(?::(\d\d))?.*)?)?)?")
_MIRRORED: dict[type, type] = {exp.LT: exp.GT, exp.LTE: exp.GTE, exp.GT: exp.LT, exp.GTE: exp.LTE, exp.EQ: exp.EQ}
_NEGATED: dict[type, type] = {exp.LT: exp.GTE, exp.LTE: exp.GT, exp.GT: exp.LTE, exp.GTE: exp.LT}
_ENDS = (exp.LT, exp.LTE, exp.EQ, exp.Like)
_GRAINS_BY_LENGTH = {4: "YEAR", 7: "MONTH", 10: "DAY"}


@dataclass(frozen=True, slots=True)
class Period:
    """From `first` to `last`, both included, and only in the months from `first_month` to `last_month`."""

    first: date = date.min
    last: date = date.max
    first_month: int = 1
    last_month: int = 12
    has_unknown_end: bool = False
    """Whether it is also bounded from above by something that can't be worked out."""

    def __and__(self, other: "Period") -> "Period":
        first, last = max(self.first, other.first), min(self.last, other.last)
        months = max(self.first_month, other.first_month), min(self.last_month, other.last_month)
        unknown = self.has_unknown_end or other.has_unknown_end
        if first.year == last.year and months[0] <= months[1]:
            first = max(first, date(first.year, months[0], 1))
            return Period(first, min(last, end_of(date(first.year, months[1], 1), "MONTH")))
        return Period(first, last, *months, unknown)

    def __or__(self, other: "Period") -> "Period":
        months = min(self.first_month, other.first_month), max(self.last_month, other.last_month)
        unknown = self.has_unknown_end or other.has_unknown_end
        return Period(min(self.first, other.first), max(self.last, other.last), *months, unknown)

    @property
    def is_bounded(self) -> bool:
        return self.first != date.min or self.last != date.max


def period_of(
    condition: exp.Expr,
    is_subject: Callable[[exp.Expr], bool],
    today: date,
    follow: Callable[[exp.Expr], exp.Expr] = unwrap,
) -> Period:
    """The days of one date or timestamp column, recognised by `is_subject`, that can pass the condition.

    `follow` gives the expression that a name stands for.
    """

    def compared(operator: type, left: exp.Expr, right: exp.Expr) -> Period:
        subject, grain, numbered = calendar_part(follow(left))
        if not isinstance(subject, exp.Column) or not is_subject(subject):
            return Period()
        return _compared(operator, follow(right), grain, numbered, today) or Period(has_unknown_end=operator in _ENDS)

    period = Period()
    for part in conjuncts(condition):
        if isinstance(part, exp.Or):
            period &= reduce(Period.__or__, (period_of(each, is_subject, today, follow) for each in part.flatten()))
        elif isinstance(part, exp.Between):
            period &= compared(exp.GTE, part.this, part.args["low"])
            period &= compared(exp.LTE, part.this, part.args["high"])
        elif isinstance(part, exp.In):
            period &= reduce(Period.__or__, (compared(exp.EQ, part.this, each) for each in part.expressions or [part]))
        elif isinstance(part, exp.Like) and not part.args.get("negate"):
            period &= compared(exp.Like, part.this, part.expression)
        elif isinstance(part, exp.Not) and type(test := unwrap(part.this)) in _NEGATED:
            period &= compared(_NEGATED[type(test)], test.this, test.expression)
        elif type(part) in _MIRRORED:
            period &= compared(type(part), part.this, part.expression)
            period &= compared(_MIRRORED[type(part)], part.expression, part.this)
    return period


def calendar_part(expression: exp.Expr) -> tuple[exp.Expr, str, bool]:
    """What a date function is applied to, the grain it cuts to, and whether it gives a number such as a year."""
    node = unwrap(expression)
    if isinstance(node, exp.Year | exp.Quarter | exp.Month):
        return calendar_part(node.this)[0], node.key.upper(), True
    if isinstance(node, exp.Week | exp.WeekOfYear | exp.DayOfYear):
        return calendar_part(node.this)[0], "DAY_OF_YEAR" if isinstance(node, exp.DayOfYear) else "WEEK", True
    if isinstance(node, exp.Extract):
        return calendar_part(node.expression)[0], node.name.upper(), True
    if isinstance(node, exp.TimestampTrunc | exp.DateTrunc):
        return calendar_part(node.this)[0], node.text("unit").upper(), False
    if isinstance(node, exp.TimeToStr) and node.text("format") in _FORMAT_GRAINS:
        return calendar_part(node.this)[0], _FORMAT_GRAINS[node.text("format")], False
    if isinstance(node, exp.Date) or (isinstance(node, exp.Cast) and node.to.this is exp.DType.DATE):
        inner, grain, _ = calendar_part(node.this) if node.this else (node, "", False)
        return inner, grain or "DAY", False
    if isinstance(node, exp.Cast | exp.AtTimeZone):
        return calendar_part(node.this)
    if isinstance(node, exp.Substring) and node.text("start") == "1" and node.text("length") in ("4", "7", "10"):
        return calendar_part(node.this)[0], _GRAINS_BY_LENGTH[int(node.text("length"))], False
    return node, "", False


def moment_of(expression: exp.Expr, today: date) -> datetime | None:
    """The value of a constant date or timestamp expression."""
    node = unwrap(expression)
    try:
        if isinstance(node, exp.Literal):
            return parse_moment(node.name) if node.is_string else None
        if isinstance(node, exp.CurrentDate | exp.CurrentTimestamp):
            return _midnight(today)
        if isinstance(node, exp.Cast | exp.Date | exp.FromISO8601Date | exp.FromISO8601Timestamp) and node.this:
            return moment_of(node.this, today)
        if isinstance(node, exp.StrToTime) and node.text("format").startswith("%Y-%m"):
            return moment_of(node.this, today)
        if isinstance(node, exp.LastDay) and (moment := moment_of(node.this, today)):
            return _midnight(end_of(moment.date(), "MONTH"))
        if isinstance(node, exp.Add | exp.Sub) and isinstance(interval := node.expression, exp.Interval):
            count = int(interval.name) * (1 if isinstance(node, exp.Add) else -1)
            return _shifted(moment_of(node.this, today), count, interval.text("unit"))
        if isinstance(node, exp.DateAdd):
            return _shifted(moment_of(node.this, today), int(node.expression.sql()), node.text("unit"))
        if isinstance(node, exp.TimestampTrunc | exp.DateTrunc) and (moment := moment_of(node.this, today)):
            return _midnight(start_of(moment.date(), node.text("unit").upper()))
    except (ValueError, OverflowError):
        return None
    return None


def parse_moment(text: str) -> datetime | None:
    """An ISO date or time, of which the month and day may be left out. A zone is ignored."""
    match = _MOMENT.fullmatch(text.strip())
    if not match:
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
    try:
        return datetime.combine(date(year, month or 1, day or 1), time(hour, minute, second))
    except ValueError:
        return None


def start_of(day: date, grain: str) -> date:
    if grain in _MONTHS_IN:
        return date(day.year, day.month - (day.month - 1) % _MONTHS_IN[grain], 1)
    return day - day.weekday() * _DAY if grain == "WEEK" else day


def end_of(day: date, grain: str) -> date:
    if grain in _MONTHS_IN:
        month = start_of(day, grain).month + _MONTHS_IN[grain] - 1
        return date(day.year, month, monthrange(day.year, month)[1])
    return day + (6 - day.weekday()) * _DAY if grain == "WEEK" else day


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time())


def _shifted(moment: datetime | None, count: int, unit: str) -> datetime | None:
    unit = unit.upper().removesuffix("S")
    if moment and unit in _MONTHS_IN:
        year, month = divmod(moment.year * 12 + moment.month - 1 + count * _MONTHS_IN[unit], 12)
        return moment.replace(year=year, month=month + 1, day=min(moment.day, monthrange(year, month + 1)[1]))
    return moment + count * _DAYS_IN[unit] * _DAY if moment and unit in _DAYS_IN else None


def _compared(operator: type, right: exp.Expr, grain: str, numbered: bool, today: date) -> Period | None:
    """None if the other side can't be worked out."""
    try:
        if operator is exp.Like:
            prefix = right.name.removesuffix("%").removesuffix("-")
            moment = parse_moment(prefix)
            return _days(exp.EQ, moment, _GRAINS_BY_LENGTH[len(prefix)]) if moment else None
        if not numbered:
            moment = moment_of(right, today)
            return _days(operator, moment, grain) if moment else None
        number = int(right.name) if right.is_int else 0
        if grain == "YEAR":
            return _days(operator, _midnight(date(number, 1, 1)), grain)
        # The parts of a year are read as days of one that starts on a Monday.
        year = Period(date(2001, 1, 1), date(2001, 12, 31))
        start = _shifted(_midnight(year.first), number - 1, "DAY" if grain == "DAY_OF_YEAR" else grain)
        if start is None or start.year != year.first.year or grain == "DAY":
            return None
        days = _days(operator, start, grain) & year
        return Period(first_month=days.first.month, last_month=days.last.month)
    except (ValueError, OverflowError, KeyError):
        return None


def _days(operator: type, moment: datetime, grain: str) -> Period:
    day = moment.date()
    if operator is exp.EQ:
        return Period(day, end_of(day, grain))
    if operator is exp.LT:
        return Period(last=day - _DAY if moment.time() == time() else day)
    if operator is exp.LTE:
        return Period(last=end_of(day, grain))
    return Period(first=end_of(day, grain) + _DAY if operator is exp.GT else day)
