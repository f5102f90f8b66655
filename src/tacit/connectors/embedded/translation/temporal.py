"""Trino's dates and times on DuckDB.

A Trino timestamp carries its own time zone; DuckDB's is a bare instant. So a value stays an instant, its zone is
followed through the statement, and whatever reads a clock or a calendar is given the local time in that zone.
"""

import re
from itertools import dropwhile

from sqlglot import exp

from tacit.connectors.embedded.translation.fragments import Binder, duckdb_sql, fragment
from tacit.connectors.embedded.translation.functions import strftime_pattern
from tacit.connectors.engine import QueryError
from tacit.sql.quoting import literal

_TIMESTAMP_TEXT = re.compile(
    r"\s*(\d{4}-\d\d?-\d\d?)(?:[ T](\d\d?:\d\d)(:\d\d(?:\.\d+)?)?)? ?([-+]\d\d:\d\d|[A-Za-z].*?)?\s*"
)
_FIELDS = {
    "DOW": "isodow",
    "DAY_OF_WEEK": "isodow",
    "DAYOFWEEK": "isodow",
    "DAY_OF_MONTH": "day",
    "DAY_OF_YEAR": "doy",
    "YOW": "isoyear",
    "YEAR_OF_WEEK": "isoyear",
}
_CLOCK_READERS = (
    *(exp.Year, exp.Quarter, exp.Month, exp.Week, exp.WeekOfYear, exp.YearOfWeek, exp.Day, exp.DayOfMonth),
    *(exp.DayOfYear, exp.DayOfWeek, exp.DayOfWeekIso, exp.Hour, exp.Minute, exp.Second, exp.Date, exp.LastDay),
    exp.TimeToStr,
)
_KEEPS_ZONE = (exp.Paren, exp.Alias, exp.Min, exp.Max, exp.AnyValue, exp.Coalesce, exp.Window, exp.Filter, exp.Lag)


class Temporal:
    def __init__(self, binder: Binder) -> None:
        self._binder = binder
        self._zones_by_alias: dict[str, exp.Expr] = {}

    def zone_of(self, node: exp.Expr) -> exp.Expr | None:
        while isinstance(node, _KEEPS_ZONE):
            node = node.this
        if isinstance(node, exp.Column):
            zone = self._zones_by_alias.get(node.name.lower())
            return zone if zone and _is_instant(self._binder.type_of(node) or "TIMESTAMPTZ") else None
        return node.meta.get("zone")

    def translate(self, node: exp.Expr) -> exp.Expr | None:
        match node:
            case exp.Alias() if zone := self.zone_of(node):
                self._zones_by_alias[node.alias.lower()] = zone
            case exp.AtTimeZone():
                kept = _is_instant(self._binder.type_of(node.this))
                return fragment("{0}" if kept else "CAST({0} AS TIMESTAMPTZ)", node.this, zone=node.args["zone"])
            case exp.Timestamp() if zone := node.args.get("zone"):
                return _instant(fragment("CAST({0} AS TIMESTAMP)", node.this), zone)
            case exp.UnixToTime() if not node.args.get("scale"):
                return fragment("to_timestamp({0})", node.this, zone=node.args.get("zone"))
            case exp.CurrentTimestamp():
                return fragment("date_trunc('millisecond', now())")
            case exp.Localtimestamp():
                return fragment("CAST(date_trunc('millisecond', now()) AS TIMESTAMP)")
            case exp.Extract():
                field = _FIELDS.get(node.name.upper(), node.name)
                return fragment("date_part({0}, {1})", literal(field), self.local(node.expression), type="BIGINT")
            case exp.DateDiff():
                # Trino counts whole units; DuckDB's date_diff counts the boundaries crossed.
                return fragment(
                    "date_sub({0}, {1}, {2})", _unit(node), self.local(node.expression), self.local(node.this)
                )
            case exp.TimestampTrunc() | exp.DateTrunc():
                return self._like(node.this, fragment("date_trunc({0}, {1})", _unit(node), self.local(node.this)))
            case exp.DateAdd():
                step = fragment("{0} * CAST({1} AS INTERVAL)", node.expression, literal(f"1 {node.text('unit')}"))
                return self._shift(node.this, "+", step, node.text("unit"))
            case exp.Add() if node.left.find(exp.Interval) and self._binder.type_of(node.left) == "INTERVAL":
                return self._add(node.right, "+", node.left)
            case exp.Add() | exp.Sub() if (
                node.right.find(exp.Interval) and self._binder.type_of(node.right) == "INTERVAL"
            ):
                operator = "+" if isinstance(node, exp.Add) else "-"
                return self._add(node.left, operator, node.right)
            case exp.Sub() if self._binder.type_of(node.right) == "DATE" == self._binder.type_of(node.left):
                return fragment("to_days({0} - {1})", node.left, node.right, type="INTERVAL")
            case exp.Interval() if isinstance(node.unit, exp.IntervalSpan):
                return _span(node.name, node.unit.text("this").upper())
            case _ if isinstance(node, _CLOCK_READERS) and self.zone_of(node.this):
                node.set("this", self.local(node.this))
        return None

    def formatted(self, function: str, value: exp.Expr, pattern: exp.Expr) -> exp.Expr:
        """`date_format`, `format_datetime` or `parse_datetime`."""
        if not pattern.is_string:
            raise QueryError(f"The format of {function} must be a literal on a data folder.", name="NOT_SUPPORTED")
        text = literal(strftime_pattern(pattern.name, joda=function != "date_format"))
        if function == "parse_datetime":
            return fragment("CAST(strptime({0}, {1}) AS TIMESTAMPTZ)", value, text)
        return fragment("strftime({0}, {1})", self.local(value), text)

    def local(self, node: exp.Expr) -> exp.Expr:
        """The time that a clock in the value's own zone shows."""
        zone = self.zone_of(node)
        return fragment("timezone({0}, {1})", _zone_sql(zone), node) if zone else node

    def as_text(self, node: exp.Expr, type_: str, *, iso: bool = False) -> exp.Expr:
        pattern = f"%Y-%m-%d{'T' if iso else ' '}%H:%M:%S.{'%n' if type_.endswith('_NS') else '%g'}"
        if not _is_instant(type_):
            return fragment("strftime({0}, {1})", node, literal(pattern))
        if iso:
            return fragment("strftime({0}, {1})", node, literal(pattern + "Z"))
        zone = self.zone_of(node) or exp.Literal.string("UTC")
        return fragment("(strftime({0}, {1}) || ' ' || {2})", self.local(node), literal(pattern), zone)

    def _add(self, moment: exp.Expr, operator: str, interval: exp.Expr) -> exp.Expr:
        unit = next((node.text("unit") for node in interval.find_all(exp.Interval)), "")
        # An interval of days is so many times 24 hours, also across a change of the clocks.
        is_elapsed = unit.upper().startswith("DAY") and self.zone_of(moment)
        return self._shift(moment, operator, interval, "HOUR" if is_elapsed else unit)

    def _shift(self, moment: exp.Expr, operator: str, step: exp.Expr, unit: str) -> exp.Expr:
        if unit.upper().rstrip("S") in ("HOUR", "MINUTE", "SECOND", "MILLISECOND"):
            return fragment("({0} {1} {2})", moment, operator, step, zone=self.zone_of(moment))
        return self._like(moment, fragment("({0} {1} {2})", self.local(moment), operator, step))

    def _like(self, original: exp.Expr, result: exp.Expr) -> exp.Expr:
        """A result of the same type and zone as `original`: DuckDB makes a timestamp of a date."""
        if zone := self.zone_of(original):
            return _instant(result, zone)
        if self._binder.type_of(original) == "DATE":
            return fragment("CAST({0} AS DATE)", result, type="DATE")
        return result


def timestamp_literal(text: str, *, zoned: bool) -> exp.Expr | None:
    match = _TIMESTAMP_TEXT.fullmatch(text)
    if match is None:
        return None
    moment = f"{match[1]} {match[2] or '00:00'}{match[3] or ':00'}"
    precision = "_NS" if re.search(r"\.\d{7}", moment) else ""
    if not zoned:
        return fragment("CAST({0} AS TIMESTAMP{1})", literal(moment), precision, type=f"TIMESTAMP{precision}")
    zone = "UTC" if match[4] in (None, "Z") else match[4]
    moment += zone if zone[0] in "+-" else f" {zone}"
    return fragment("CAST({0} AS TIMESTAMPTZ{1})", literal(moment), precision, zone=exp.Literal.string(zone))


def _is_instant(type_: str) -> bool:
    return type_.startswith(("TIMESTAMP WITH", "TIMESTAMPTZ"))


def _instant(local: exp.Expr, zone: exp.Expr) -> exp.Expr:
    return fragment("timezone({0}, {1})", _zone_sql(zone), local, zone=zone)


def _zone_sql(zone: exp.Expr) -> str:
    return literal(f"GMT{zone.name}") if zone.is_string and zone.name.startswith(("+", "-")) else duckdb_sql(zone)


def _unit(node: exp.Expr) -> str:
    return literal(node.text("unit"))


def _span(text: str, first: str) -> exp.Expr:
    """`'1-2' YEAR TO MONTH`, `'1 02:03' DAY TO MINUTE` and the like."""
    units = ["YEAR", "MONTH"] if first == "YEAR" else ["DAY", "HOUR", "MINUTE", "SECOND"]
    counts = re.findall(r"\d+(?:\.\d+)?", text)
    sign = "-" if text.lstrip().startswith("-") else ""
    parts = zip(counts, dropwhile(first.__ne__, units), strict=False)
    words = " ".join(f"{sign}{count} {unit}" for count, unit in parts)
    return exp.Interval(this=exp.Literal.string(words))
