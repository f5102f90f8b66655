"""Rewrites the expressions of a Trino query that DuckDB would read differently."""

import re
from collections.abc import Iterator

from duckdb.sqltypes import DuckDBPyType
from sqlglot import exp

from tacit.connectors.embedded.translation import arithmetic
from tacit.connectors.embedded.translation.fragments import (
    FLOATS,
    INTEGER_DIGITS,
    Binder,
    bound_once,
    duckdb_sql,
    fragment,
    scalar,
)
from tacit.connectors.embedded.translation.functions import (
    AGGREGATES,
    PREFIX,
    SAME_IN_DUCKDB,
    TEMPLATES,
    WHITESPACE,
    at_most,
)
from tacit.connectors.embedded.translation.json_functions import JSON_TEMPLATES, json_call
from tacit.connectors.embedded.translation.temporal import Temporal, instant_in_text, timestamp_literal
from tacit.connectors.embedded.values import members, trino_type
from tacit.connectors.engine import QueryError
from tacit.sql.quoting import literal

_Type = exp.DataType.Type
_CLAUSE_ORDER = {"with_": 0, "from_": 1, "joins": 2}


class Rewriter:
    def __init__(self, binder: Binder) -> None:
        self._binder = binder
        self.temporal = Temporal(binder)

    def rewrite(self, tree: exp.Expr) -> None:
        for node in list(_sources_first(tree)):
            if (replacement := self._translate(node)) is not None:
                node.replace(replacement)

    def _translate(self, node: exp.Expr) -> exp.Expr | None:
        match node:
            case exp.Column() | exp.Identifier() | exp.Literal():
                return None
            case exp.Div():
                return arithmetic.divide(node, self._binder)
            case exp.Mul():
                return arithmetic.multiply(node, self._binder)
            case exp.Floor() | exp.Ceil():
                return fragment("{0}", node.this) if self._binder.type_of(node.this) in INTEGER_DIGITS else None
            case exp.Cast():
                return self._cast(node)
            case exp.Unnest():
                return self._unnest(node)
            case exp.Anonymous() if not _is_aggregate(node):
                return self._named_function(node)
            case exp.Avg() | exp.Sum() | exp.Anonymous() | exp.Window() | exp.Filter():
                is_wrapped = isinstance(node.parent, exp.Window | exp.Filter) and node.arg_key == "this"
                return None if is_wrapped else arithmetic.aggregate(node, self._binder)
        return self.temporal.translate(node) or self._function(node)

    def _cast(self, node: exp.Cast) -> exp.Expr | None:
        value, target = node.this, node.to
        cast = "TRY_CAST" if isinstance(node, exp.TryCast) else "CAST"
        if target.is_type(_Type.DECIMAL) and not target.expressions:
            if value.is_string and (number := re.fullmatch(r"\s*[-+]?(\d*)\.?(\d*)\s*", value.name)):
                precision = max(1, len(number[1].lstrip("0") + number[2]))
                return fragment("{0}({1} AS DECIMAL({2},{3}))", cast, value, precision, len(number[2]))
            return fragment("{0}({1} AS DECIMAL(38,0))", cast, value)
        if target.is_type(_Type.TIMESTAMP, _Type.TIMESTAMPTZ) and value.is_string and cast == "CAST":
            return timestamp_literal(value.name, zoned=target.is_type(_Type.TIMESTAMPTZ))
        if target.is_type(_Type.TIMESTAMPTZ) and self._binder.type_of(value) == "VARCHAR":
            return instant_in_text(value, cast)
        if target.is_type(_Type.TIMESTAMPTZ):
            node.meta["zone"] = self.temporal.zone_of(value)
        elif target.is_type(_Type.DATE, _Type.TIME, _Type.TIMESTAMP):
            node.set("this", self.temporal.local(value))
        elif target.is_type(*exp.DataType.INTEGER_TYPES):
            type_ = self._binder.type_of(value)
            if type_ in FLOATS:
                # DuckDB rounds a half to the even neighbour, Trino away from zero.
                node.set("this", fragment("round({0})", value))
            elif type_ == "VARCHAR":
                # DuckDB would round '1.5', which Trino refuses.
                whole = "CASE WHEN regexp_full_match({0}, '\\s*[-+]?\\d+\\s*') THEN {0} ELSE {0} || ' (not whole)' END"
                node.set("this", fragment(whole, value))
        elif target.is_type(_Type.JSON) and self._binder.type_of(value) == "VARCHAR":
            return fragment("to_json({0})", value)
        elif target.is_type(_Type.VARCHAR):
            type_ = self._binder.type_of(value)
            text = fragment("CAST({0} AS VARCHAR)", value, type="VARCHAR")
            if type_.startswith("TIMESTAMP"):
                text = self.temporal.as_text(value, type_)
            elif type_ == "JSON":
                text = fragment("({0} ->> '$')", value)
            return fragment("left({0}, {1})", text, target.expressions[0]) if target.expressions else text
        return None

    def _unnest(self, node: exp.Unnest) -> exp.Expr | None:
        """Trino gives a column for each array, two for a map, and one for each field of a row."""
        lists = []
        for value in node.expressions:
            type_ = self._binder.type_of(value)
            parsed = DuckDBPyType(type_) if type_ else None
            if parsed and parsed.id == "map":
                lists += [fragment("map_keys({0})", value), fragment("map_values({0})", value)]
            elif parsed and parsed.id == "list" and (row := members(parsed)[0][1]).id in ("struct", "tuple"):
                fields = range(1, len(members(row)) + 1)
                template = "list_transform({0}, lambda row_: struct_extract_at(row_, {1}))"
                lists += [fragment(template, value, field) for field in fields]
            else:
                lists.append(value)
        alias, ordinality = node.args.get("alias"), node.args.get("offset")
        if len(lists) == len(node.expressions) == 1 and lists[0] is node.expressions[0]:
            return None
        columns = [f"unnest({{{index}}})" for index in range(len(lists))]
        if ordinality:
            longest = ", ".join(f"len({{{index}}})" for index in range(len(lists)))
            columns.append(f"unnest(generate_series(1, greatest({longest})))")
            if alias and isinstance(ordinality, exp.Expr):
                alias.append("columns", ordinality)
        return exp.Subquery(this=fragment(f"SELECT {', '.join(columns)}", *lists), alias=alias)

    def _sequence(self, start: exp.Expr, stop: exp.Expr, step: exp.Expr | None = None) -> exp.Expr:
        type_ = self._binder.type_of(start)
        is_date = type_ == "DATE"
        unit = "INTERVAL 1 DAY" if is_date else "1"
        step = step or fragment("CASE WHEN {0} <= {1} THEN {2} ELSE -{2} END", start, stop, unit)
        is_time = type_.startswith(("DATE", "TIME")) or isinstance(step, exp.Interval)
        steps = '"/"(epoch({1}) - epoch({0}), epoch({2}))' if is_time else '"/"(CAST({1} AS DOUBLE) - {0}, {2})'
        series = fragment(
            "generate_series({0}, " + at_most("{1}", f"floor({steps}) + 1", "sequence") + ", {2})", start, stop, step
        )
        if is_time and re.search("MONTH|YEAR", duckdb_sql(step), re.IGNORECASE):
            # Each step is taken from the start: after 31 January and 29 February comes 31 March.
            series = bound_once("list_transform({0}, lambda _, place_: {1} + (place_ - 1) * {2})", series, start, step)
            series = bound_once(
                "list_filter({0}, lambda each_: each_ BETWEEN least({1}, {2}) AND greatest({1}, {2}))",
                series,
                start,
                stop,
            )
        return fragment("CAST({0} AS DATE[])", series) if is_date else series

    def _named_function(self, node: exp.Anonymous) -> exp.Expr | None:
        name, arguments = node.name.lower().removeprefix(PREFIX), node.expressions
        if name in SAME_IN_DUCKDB:
            return None
        if template := TEMPLATES.get((name, len(arguments))):
            is_url = name.startswith("url_extract")
            return scalar(f"CASE WHEN NOT contains({{0}}, ' ') THEN {template} END" if is_url else template, *arguments)
        if (name, len(arguments)) in JSON_TEMPLATES:
            return json_call(name, arguments)
        if name == "sequence" and len(arguments) in (2, 3):
            return self._sequence(*arguments)
        if translated := self.temporal.function(name, arguments):
            return translated
        raise QueryError(
            f"Function '{name}' not registered",
            name="FUNCTION_NOT_FOUND",
            hint="Check its name and arguments. The engine for a data folder lacks some of Trino's rarer functions.",
        )

    def _function(self, node: exp.Expr) -> exp.Expr | None:
        match node:
            case exp.Typeof():
                type_ = self._binder.type_of(node.this)
                return exp.Literal.string(trino_type(DuckDBPyType(type_))) if type_ else None
            case exp.CurrentTimezone():
                return exp.Literal.string("UTC")
            case exp.ArraySize():
                is_map = self._binder.type_of(node.this).startswith("MAP(")
                return fragment("CAST(cardinality({0}) AS BIGINT)", node.this) if is_map else None
            case exp.GenerateSeries():
                return self._sequence(node.args["start"], node.args["end"], node.args.get("step"))
            case exp.Pad():
                node.set(
                    "expression", fragment(f"CAST({at_most('{0}', '{0}', 'padding')} AS INTEGER)", node.expression)
                )
            case exp.Greatest() | exp.Least():
                places = [f"{{{index}}}" for index in range(1 + len(node.expressions))]
                known, chosen = " AND ".join(f"{place} IS NOT NULL" for place in places), ", ".join(places)
                return scalar(f"CASE WHEN {known} THEN {node.key}({chosen}) END", node.this, *node.expressions)
            case exp.ArraySort() if node.expression:
                raise QueryError("array_sort with a lambda is not supported on a data folder.", name="NOT_SUPPORTED")
            case exp.Trim() if not node.expression:
                node.set("expression", exp.Literal.string(WHITESPACE))
            case exp.Replace() if node.expression.is_string and not node.expression.name:
                between = (
                    "CASE WHEN {0} = '' THEN {1} ELSE {1} || array_to_string(string_split({0}, ''), {1}) || {1} END"
                )
                return scalar(between, node.this, node.args.get("replacement") or exp.Literal.string(""))
            case exp.DPipe() if not (node.left.is_string or node.right.is_string) or node.find(exp.Array):
                sides = [node.left, node.right]
                are_lists = [self._binder.type_of(side).endswith("[]") for side in sides]
                if len(set(are_lists)) == 2 and self._binder.type_of(sides[are_lists[0]]) not in ("", '"NULL"'):
                    return fragment("({0} || [{1}])" if are_lists[0] else "([{0}] || {1})", *sides)
            case exp.Round() if (digits := node.args.get("decimals")) and self._binder.type_of(node.this) == "DOUBLE":
                # Trino scales the number first, so 2.675, which is a little less in binary, still rounds up.
                fits = "{1} BETWEEN 0 AND 15 AND abs({0}) < 1e15"
                scaled = '"/"(round({0} * pow(10, {1})), pow(10, {1}))'
                return scalar(
                    f"CASE WHEN {fits} THEN {scaled} ELSE round({{0}}, {{1}}) END",
                    node.this,
                    digits,
                )
            case exp.Length() if self._binder.type_of(node.this) == "BLOB":
                return fragment("octet_length({0})", node.this)
            case exp.Reverse() if self._binder.type_of(node.this).endswith("[]"):
                return fragment("list_reverse({0})", node.this)
            case exp.Substring() if start := node.args.get("start"):
                arguments = [node.this, start, *filter(None, [node.args.get("length")])]
                return scalar(TEMPLATES["substr", len(arguments)], *arguments)
            case exp.RegexpReplace() if (text := node.args.get("replacement")) and not text.is_string:
                if isinstance(text, exp.Lambda):
                    raise QueryError(
                        "regexp_replace with a lambda is not supported on a data folder.", name="NOT_SUPPORTED"
                    )
                groups = fragment(r"regexp_replace({0}, '\$(\d)', '\\\1', 'g')", text)
                return fragment("regexp_replace({0}, {1}, {2}, 'g')", node.this, node.expression, groups)
            case exp.RegexpReplace() if text := node.args.get("replacement"):
                replacement = re.sub(
                    r"\\(.)|\$(\d)", lambda m: f"\\{m[2]}" if m[2] else m[1].replace("\\", "\\\\"), text.name
                )
                return fragment("regexp_replace({0}, {1}, {2}, 'g')", node.this, node.expression, literal(replacement))
            case exp.Struct() if not node.find(exp.PropertyEQ):
                return fragment(
                    f"row({', '.join(f'{{{i}}}' for i in range(len(node.expressions)))})", *node.expressions
                )
            case exp.Reduce() if finish := node.args.get("finish"):
                node.set("finish", None)
                return fragment("list_transform([{0}], {1})[1]", node, duckdb_sql(finish))
        return None


def _is_aggregate(call: exp.Anonymous) -> bool:
    signature = (call.name.lower().removeprefix(PREFIX), len(call.expressions))
    return signature in AGGREGATES or signature == ("skewness", 1)


def _sources_first(tree: exp.Expr) -> Iterator[exp.Expr]:
    """Children before parents, and a query's WITH and FROM before the expressions that rest on them."""
    stack = [(tree, False)]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            yield node
            continue
        stack.append((node, True))
        children = sorted(node.iter_expressions(), key=lambda child: _CLAUSE_ORDER.get(child.arg_key or "", 3))
        stack.extend((child, False) for child in reversed(children))
