"""Trino's dates and times on DuckDB.

A Trino timestamp carries its own time zone; DuckDB's is a bare instant. So a value stays an instant, its zone is
followed through the statement, and whatever reads a clock or a calendar is given the local time in that zone.
"""

import re
from itertools import count, dropwhile

from sqlglot import exp

from tacit.connectors.embedded.translation.fragments import Binder, duckdb_sql, fragment, scalar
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
_CLOCK_UNITS = ("HOUR", "MINUTE", "SECOND", "MILLISECOND")
_OFFSET_AT_END = r":\d\d(?:\.\d+)? ?([-+]\d\d):?(\d\d)?$"
_KEEPS_ZONE = (exp.Paren, exp.Alias, exp.Min, exp.Max, exp.AnyValue, exp.Coalesce, exp.Window, exp.Filter, exp.Lag)


class Temporal:
    def __init__(self, binder: Binder) -> None:
        self._binder = binder
        self._zones_by_alias: dict[str, exp.Expr] = {}
        self._numbers = count()

    def zone_of(self, node: exp.Expr) -> exp.Expr | None:
        if isinstance(node, _KEEPS_ZONE):
            zone = self.zone_of(node.this)
            if zone is None or zone.is_string or isinstance(node, exp.Paren | exp.Alias | exp.Coalesce):
                return zone
            # A zone that differs from row to row can be followed only to the row that was picked.
            return (
                fragment(f"arg_{node.key}({{0}}, {{1}})", zone, node.this)
                if isinstance(node, exp.Min | exp.Max)
                else None
            )
        if isinstance(node, exp.Column):
            zone = self._zones_by_alias.get(node.name.lower())
            return zone if zone and _is_instant(self._binder.type_of(node) or "TIMESTAMPTZ") else None
        return node.meta.get("zone")

    def translate(self, node: exp.Expr) -> exp.Expr | None:
        match node:
            case exp.Alias() if zone := self.zone_of(node):
                self._pass_on(node, zone)
            case exp.AtTimeZone():
                kept = _is_instant(self._binder.type_of(node.this))
                return fragment(
                    "{0}" if kept else "CAST({0} AS TIMESTAMPTZ)",
                    node.this,
                    zone=node.args["zone"],
                    digits=node.this.meta.get("digits"),
                )
            case exp.Timestamp() if zone := node.args.get("zone"):
                return _instant(fragment("CAST({0} AS TIMESTAMP)", node.this), zone)
            case exp.CurrentTimestamp():
                return fragment("date_trunc('millisecond', now())")
            case exp.Localtimestamp():
                return fragment("CAST(date_trunc('millisecond', now()) AS TIMESTAMP)")
            case exp.Extract() if node.name.upper().startswith("TIMEZONE_"):
                return self.function(node.name.lower(), [node.expression])
            case exp.Day() | exp.Hour() if self._binder.type_of(node.this) == "INTERVAL":
                whole = "// 86400000" if isinstance(node, exp.Day) else "// 3600000 % 24"
                return fragment("(epoch_ms({0}) {1})", node.this, whole, type="BIGINT")
            case exp.Extract():
                field = _FIELDS.get(node.name.upper(), node.name)
                return fragment("date_part({0}, {1})", literal(field), self.local(node.expression), type="BIGINT")
            case exp.DateDiff():
                return self._difference(_unit(node), node.expression, node.this)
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

    def function(self, name: str, arguments: list[exp.Expr]) -> exp.Expr | None:
        """A call of a function on dates and times that the parser has left as it was written."""
        match name, arguments:
            case "date_format" | "format_datetime" | "date_parse" | "parse_datetime", [_, pattern] if (
                not pattern.is_string
            ):
                raise QueryError(f"The format of {name} must be a literal on a data folder.", name="NOT_SUPPORTED")
            case "date_format" | "format_datetime", [value, pattern]:
                return self._formatted(value, pattern.name, joda=name == "format_datetime")
            case "date_parse" | "parse_datetime", [value, pattern]:
                return _parsed(value, pattern.name, joda=name == "parse_datetime")
            case "to_iso8601", [value] if (type_ := self._binder.type_of(value)) != "DATE":
                return self.as_text(value, type_, iso=True)
            case "to_iso8601", [value]:
                return fragment("CAST({0} AS VARCHAR)", value)
            case "from_iso8601_timestamp" | "from_iso8601_timestamp_nanos", [value]:
                return instant_in_text(value, "CAST")
            case "from_unixtime", [seconds, *zone] if len(zone) < 2:
                return fragment("to_timestamp(round(CAST({0} AS DOUBLE), 3))", seconds, zone=next(iter(zone), None))
            case "from_unixtime", [seconds, hours, minutes] if hours.is_int and minutes.is_int:
                total = 60 * hours.to_py() + minutes.to_py()
                offset = f"{'-' if total < 0 else '+'}{abs(total) // 60:02}:{abs(total) % 60:02}"
                return self.function(name, [seconds, exp.Literal.string(offset)])
            case "yow", [value]:
                return fragment("isoyear({0})", self.local(value))
            case "timezone_hour" | "timezone_minute", [value]:
                return fragment("({0} {1} 60)", self._offset_minutes(value), "//" if name == "timezone_hour" else "%")
        return None

    def _pass_on(self, alias: exp.Alias, zone: exp.Expr) -> None:
        """A zone that is computed within a subquery gets out in a column of its own, where one can be added."""
        name, select = alias.alias.lower(), alias.parent
        if zone.is_string or not isinstance(select, exp.Select) or select.parent is select.root():
            self._zones_by_alias[name] = zone
        elif _takes_another_column(select):
            hidden = exp.to_identifier(f"zone${next(self._numbers)}", quoted=True)
            select.append("expressions", exp.Alias(this=zone.copy(), alias=hidden))
            self._zones_by_alias[name] = exp.Column(this=hidden.copy())
        else:
            self._zones_by_alias.pop(name, None)

    def _formatted(self, value: exp.Expr, pattern: str, *, joda: bool) -> exp.Expr:
        marks = {"Z": "\ue000", "ZZ": "\ue001"}
        text = strftime_pattern(pattern, joda=joda, own=marks)
        result = fragment("strftime({0}, {1})", self.local(value), literal(text))
        for mark, separator in zip(marks.values(), ("", ":"), strict=True):
            if mark in text:
                result = fragment("replace({0}, '{1}', {2})", result, mark, self._offset_text(value, separator))
        return result

    def _offset_minutes(self, node: exp.Expr) -> exp.Expr:
        return fragment("((epoch_ms({0}) - epoch_ms({1})) // 60000)", self.local(node), node)

    def _offset_text(self, node: exp.Expr, separator: str) -> exp.Expr:
        sign = "CASE WHEN {0} < 0 THEN '-' ELSE '+' END"
        return scalar(
            f"printf('%s%02d{separator}%02d', {sign}, abs({{0}}) // 60, abs({{0}}) % 60)", self._offset_minutes(node)
        )

    def _difference(self, unit: str, start: exp.Expr, end: exp.Expr) -> exp.Expr:
        """Trino counts whole units, where DuckDB's date_diff counts boundaries; and days by the first value's clock."""
        zone = self.zone_of(start)
        if zone or self.zone_of(end):
            is_elapsed = unit.strip("'").upper() in _CLOCK_UNITS
            clock = _zone_sql(zone) if zone and not is_elapsed else "'UTC'"
            start, end = (fragment("timezone({0}, CAST({1} AS TIMESTAMPTZ))", clock, each) for each in (start, end))
        return fragment("date_sub({0}, {1}, {2})", unit, start, end)

    def local(self, node: exp.Expr) -> exp.Expr:
        """The time that a clock in the value's own zone shows."""
        zone = self.zone_of(node)
        return fragment("timezone({0}, {1})", _zone_sql(zone), node) if zone else node

    def as_text(self, node: exp.Expr, type_: str, *, iso: bool = False) -> exp.Expr:
        pattern = literal(f"%Y-%m-%d{'T' if iso else ' '}%H:%M:%S.%n")
        text = fragment("strftime({0}, {1})", self.local(node), pattern)
        digits = 9 if type_.endswith("_NS") else node.meta.get("digits")
        if digits is None:
            # The type does not say whether it has three digits or six.
            text = fragment(r"regexp_replace({0}, '(000)?000$', '')", text)
        else:
            text = fragment("({0})[:{1}]", text, -1 - (9 - digits if digits else 10))
        if not _is_instant(type_):
            return text
        if iso:
            return fragment("({0} || replace({1}, '+00:00', 'Z'))", text, self._offset_text(node, ":"))
        return fragment("({0} || ' ' || {1})", text, self.zone_of(node) or exp.Literal.string("UTC"))

    def _add(self, moment: exp.Expr, operator: str, interval: exp.Expr) -> exp.Expr:
        unit = next((node.text("unit") for node in interval.find_all(exp.Interval)), "")
        # An interval of days is so many times 24 hours, also across a change of the clocks.
        is_elapsed = unit.upper().startswith("DAY") and self.zone_of(moment)
        return self._shift(moment, operator, interval, "HOUR" if is_elapsed else unit)

    def _shift(self, moment: exp.Expr, operator: str, step: exp.Expr, unit: str) -> exp.Expr:
        if unit.upper().rstrip("S") in _CLOCK_UNITS:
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
    digits = len(moment.partition(".")[2][:9])
    if not zoned:
        return fragment(
            "CAST({0} AS TIMESTAMP{1})", literal(moment), precision, type=f"TIMESTAMP{precision}", digits=digits
        )
    zone = "UTC" if match[4] in (None, "Z") else match[4]
    moment += zone if zone[0] in "+-" else f" {zone}"
    return fragment(
        "CAST({0} AS TIMESTAMPTZ{1})", literal(moment), precision, zone=exp.Literal.string(zone), digits=digits
    )


def instant_in_text(text: exp.Expr, cast: str) -> exp.Expr:
    """A time whose zone is the offset at the end of its text, or else UTC."""
    tidy = r"regexp_replace(regexp_replace({1}, ' ([-+]\d)', '\1'), '([ T]\d+:\d\d)([-+Z])', '\1:00\2')"
    return fragment(f"{{0}}({tidy} AS TIMESTAMPTZ)", cast, text, zone=_zone_in_text(text))


def _zone_in_text(text: exp.Expr) -> exp.Expr:
    if text.is_string:
        found = re.search(_OFFSET_AT_END, text.name)
        offset = f"{found[1]}:{found[2] or '00'}" if found else "+00:00"
        return exp.Literal.string("UTC" if offset[1:] == "00:00" else offset)
    offset_sql = r"left(regexp_replace(regexp_extract({0}, {1}), {1}, '\1:\200'), 6)"
    return fragment(f"coalesce(nullif(nullif({offset_sql}, ''), '+00:00'), 'UTC')", text, literal(_OFFSET_AT_END))


def _parsed(text: exp.Expr, pattern: str, *, joda: bool) -> exp.Expr:
    fields = strftime_pattern(pattern, joda=joda)
    if re.search("%[YyG]", fields):
        moment = fragment("strptime({0}, {1})", text, literal(fields))
    else:
        moment = fragment("strptime('1970|' || {0}, {1})", text, literal(f"%Y|{fields}"))
    zone = _zone_in_text(text) if fields.endswith("%z") else None
    return fragment("CAST({0} AS TIMESTAMPTZ)", moment, zone=zone) if joda else moment


def _takes_another_column(select: exp.Select) -> bool:
    """Whether a subquery's further column would change no result."""
    holder = select.parent
    is_table = isinstance(holder, exp.CTE) or (holder is not None and isinstance(holder.parent, exp.From | exp.Join))
    has_star = any(item.is_star for other in select.root().find_all(exp.Select) for item in other.expressions)
    is_grouped = select.args.get("group") or select.args.get("distinct")
    return is_table and not (has_star or is_grouped or (holder and holder.alias_column_names))


def _is_instant(type_: str) -> bool:
    return type_.startswith(("TIMESTAMP WITH", "TIMESTAMPTZ"))


def _instant(local: exp.Expr, zone: exp.Expr) -> exp.Expr:
    return fragment("timezone({0}, {1})", _zone_sql(zone), local, zone=zone)


def _zone_sql(zone: exp.Expr) -> str:
    if zone.is_string:
        return literal(re.sub("^(?=[-+])", "GMT", zone.name))
    return rf"regexp_replace({duckdb_sql(zone)}, '^([-+])', 'GMT\1')"


def _unit(node: exp.Expr) -> str:
    return literal(node.text("unit"))


def _span(text: str, first: str) -> exp.Expr:
    """`'1-2' YEAR TO MONTH`, `'1 02:03' DAY TO MINUTE` and the like."""
    units = ["YEAR", "MONTH"] if first == "YEAR" else ["DAY", "HOUR", "MINUTE", "SECOND"]
    counts = re.findall(r"\d+(?:\.\d+)?", text)
    sign = "-" if text.lstrip().startswith("-") else ""
    parts = zip(counts, dropwhile(first.__ne__, units), strict=False)
    words = " ".join(f"{sign}{amount} {unit}" for amount, unit in parts)
    return exp.Interval(this=exp.Literal.string(words))
