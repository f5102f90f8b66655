"""Rewrites the expressions of a Trino query that DuckDB would read differently."""

import re
from collections.abc import Iterator

from sqlglot import exp

from tacit.connectors.embedded import arithmetic
from tacit.connectors.embedded.fragments import FLOATS, Binder, duckdb_sql, fragment
from tacit.connectors.embedded.functions import AGGREGATES, SAME_IN_DUCKDB, TEMPLATES
from tacit.connectors.embedded.temporal import Temporal, timestamp_literal
from tacit.connectors.embedded.values import trino_type_named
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
                return arithmetic.round_number(node, self._binder)
            case exp.Avg() | exp.CountIf() | exp.Window() | exp.Filter():
                is_wrapped = isinstance(node.parent, exp.Window | exp.Filter) and node.arg_key == "this"
                return None if is_wrapped else arithmetic.aggregate(node, self._binder)
            case exp.Cast():
                return self._cast(node)
            case exp.Anonymous():
                return self._named_function(node)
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
        if target.is_type(_Type.DATE, _Type.TIME, _Type.TIMESTAMP):
            node.set("this", self.temporal.local(value))
        elif target.is_type(*exp.DataType.INTEGER_TYPES) and self._binder.type_of(value) in FLOATS:
            # DuckDB rounds a half to the even neighbour, Trino away from zero.
            return fragment("{0}(round({1}) AS {2})", cast, value, duckdb_sql(target))
        elif target.is_type(_Type.VARCHAR):
            type_ = self._binder.type_of(value)
            text = fragment("CAST({0} AS VARCHAR)", value, type="VARCHAR")
            if type_.startswith("TIMESTAMP"):
                text = self.temporal.as_text(value, type_)
            elif type_ == "JSON":
                text = fragment("({0} ->> '$')", value)
            return fragment("left({0}, {1})", text, target.expressions[0]) if target.expressions else text
        return None

    def _named_function(self, node: exp.Anonymous) -> exp.Expr | None:
        name, arguments = node.name.lower(), node.expressions
        if name in SAME_IN_DUCKDB:
            return None
        if template := (TEMPLATES | AGGREGATES).get((name, len(arguments))):
            return fragment(template, *arguments)
        if name == "to_iso8601" and len(arguments) == 1:
            type_ = self._binder.type_of(arguments[0])
            if type_ == "DATE":
                return fragment("CAST({0} AS VARCHAR)", arguments[0])
            return self.temporal.as_text(arguments[0], type_, iso=True)
        raise QueryError(
            f"Function '{name}' not registered",
            name="FUNCTION_NOT_FOUND",
            hint="Check its name and arguments. The engine for a data folder lacks some of Trino's rarer functions.",
        )

    def _function(self, node: exp.Expr) -> exp.Expr | None:
        match node:
            case exp.Typeof():
                type_ = self._binder.type_of(node.this)
                return exp.Literal.string(trino_type_named(type_)) if type_ else None
            case exp.CurrentTimezone():
                return exp.Literal.string("UTC")
            case exp.ArraySize():
                is_map = self._binder.type_of(node.this).startswith("MAP(")
                return fragment("CAST(cardinality({0}) AS BIGINT)", node.this) if is_map else None
            case exp.Greatest() | exp.Least():
                return fragment("{0}", node)
            case exp.SplitPart():
                return fragment(
                    "string_split({0}, {1})[{2}]", node.this, node.args["delimiter"], node.args["part_index"]
                )
            case exp.RegexpExtract():
                group = node.args.get("group") or exp.Literal.number(0)
                return fragment("regexp_extract_all({0}, {1}, {2})[1]", node.this, node.expression, group)
            case exp.RegexpReplace() if (text := node.args.get("replacement")) and text.is_string:
                replacement = re.sub(
                    r"\\(.)|\$(\d)", lambda m: f"\\{m[2]}" if m[2] else m[1].replace("\\", "\\\\"), text.name
                )
                return fragment("regexp_replace({0}, {1}, {2}, 'g')", node.this, node.expression, literal(replacement))
            case exp.ArraySlice():
                template = "list_slice(list_slice({0}, {1}, -1), 1, {2})"
                return fragment(template, node.this, node.args["start"], node.args["end"])
            case exp.ApproxDistinct():
                # Exact, since DuckDB's estimate can be a tenth off even for a few dozen values.
                return exp.Count(this=exp.Distinct(expressions=[node.this]))
            case exp.Reduce() if finish := node.args.get("finish"):
                node.set("finish", None)
                return fragment("list_transform([{0}], {1})[1]", node, duckdb_sql(finish))
        return None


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
