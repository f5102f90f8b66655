"""Turns a Trino query into one that DuckDB answers alike.

Only SQL written from a checked syntax tree reaches DuckDB, and in it every table is one of the folder's.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import duckdb
import sqlglot
from duckdb.sqltypes import DuckDBPyType
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError, UnsupportedError

from tacit.connectors.embedded.expressions import Rewriter
from tacit.connectors.embedded.fragments import Binder, duckdb_sql, fragment
from tacit.connectors.embedded.session import Deadline
from tacit.connectors.embedded.values import transport_type
from tacit.connectors.engine import QueryError
from tacit.sql.tables import names_a_cte

_UNNAMED = "unnamed\u2063"
_UNSUPPORTED: dict[type[exp.Expr], str] = {
    exp.MatchRecognize: "MATCH_RECOGNIZE",
    exp.Version: "Reading an earlier version of a table",
    exp.JSONTable: "JSON_TABLE",
    exp.Placeholder: "A parameter",
    exp.Parameter: "A parameter",
    exp.Pivot: "PIVOT",
    exp.Summarize: "SUMMARIZE",
    exp.Describe: "DESCRIBE within a query",
}

# Gives the DuckDB SQL for the table with these name parts.
Locator = Callable[[tuple[str, ...]], str]


@dataclass(frozen=True)
class Plan:
    """A bound query. `sql` gives each column in the form that `encode_column` takes."""

    sql: str
    names: list[str]
    types: list[DuckDBPyType]
    zones: list[str | None]


def unsupported(what: str) -> QueryError:
    return QueryError(
        f"{what} is not supported on a data folder.", name="NOT_SUPPORTED", hint="Rewrite the query without it."
    )


def syntax_error(sql: str) -> QueryError:
    message = "The statement is not Trino SQL that the engine for a data folder can read."
    try:
        sqlglot.parse(sql, "trino", max_nodes=20 * len(sql) + 200)
    except ParseError as error:
        if error.errors and (first := error.errors[0]).get("highlight"):
            column = max(1, first["col"] - len(first["highlight"]) + 1)
            message = f"line {first['line']}:{column}: mismatched input '{first['highlight'][:80]}'"
    except (SqlglotError, RecursionError, ValueError, TypeError, AttributeError, LookupError):
        pass
    return QueryError(message, name="SYNTAX_ERROR")


def translate(
    original: exp.Expr,
    locate: Locator,
    session: dict[type[exp.Expr], str | None],
    cursor: duckdb.DuckDBPyConnection,
    deadline: Deadline,
) -> Plan:
    """`session` gives the values of `current_catalog` and the like."""
    if not isinstance(original, exp.Query | exp.Values):
        raise QueryError("The statement is not a query.", name="SYNTAX_ERROR")
    try:
        root = exp.Paren(this=original.copy())
        _inline_functions(root)
        _check(root)
        _bind_names(root, locate, session)
        rewriter = Rewriter(Binder(cursor, deadline))
        rewriter.rewrite(root)
        query = root.this
        zones = {item.output_name: rewriter.temporal.zone_of(item) for item in _projections(query)}
        sql = duckdb_sql(query)
    except UnsupportedError as error:
        raise QueryError(f"Not supported on a data folder: {error}", name="NOT_SUPPORTED") from error
    except RecursionError as error:
        raise QueryError("The statement is too deeply nested.", name="QUERY_TEXT_TOO_LARGE") from error
    relation = cursor.sql(f"FROM ({sql})" if len(cursor.extract_statements(sql)) != 1 else sql)
    names, types = relation.columns, relation.types
    columns = ", ".join(f"CAST(#{index} AS {transport_type(type_)})" for index, type_ in enumerate(types, 1))
    unnamed = isinstance(query, exp.Values)
    return Plan(
        f"SELECT {columns} FROM ({sql})",
        [f"_col{index}" if unnamed or name.startswith(_UNNAMED) else name for index, name in enumerate(names)],
        types,
        [zone.name if (zone := zones.get(name)) and zone.is_string else None for name in names],
    )


def _projections(query: exp.Expr) -> list[exp.Expr]:
    """The expressions that may be among the result's columns, those of the outermost query last."""
    return [item for select in reversed(list(query.find_all(exp.Select))) for item in select.expressions]


def _inline_functions(root: exp.Expr) -> None:
    """Puts the body of each `WITH FUNCTION f(x) ... RETURN body` in place of its calls."""
    for clause in list(root.find_all(exp.With)):
        for function in clause.args.get("udfs") or []:
            returns = function.find(exp.ReturnsProperty)
            if not isinstance(function.expression, exp.Return) or returns is None:
                raise unsupported("A function with a BEGIN block")
            name, parameters = function.this.this.name.lower(), function.this.expressions
            calls = [call for call in root.find_all(exp.Anonymous) if call.name.lower() == name]
            for call in reversed(calls):
                if len(call.expressions) == len(parameters):
                    call.replace(_applied(function.expression.this, parameters, call.expressions, returns.this))
        clause.set("udfs", None)
        if not clause.expressions:
            clause.pop()


def _applied(body: exp.Expr, parameters: list[exp.Expr], arguments: list[exp.Expr], returns: exp.Expr) -> exp.Expr:
    values = {
        parameter.name.lower(): exp.Cast(this=argument.copy(), to=parameter.args["kind"].copy())
        for parameter, argument in zip(parameters, arguments, strict=True)
    }
    result = exp.Cast(this=body.copy(), to=returns.copy())
    uses = [column for column in result.find_all(exp.Column) if column.name.lower() in values]
    if len(uses) * sum(len(list(value.walk())) for value in values.values()) > 20_000:
        raise RecursionError
    for column in uses:
        column.replace(values[column.name.lower()].copy())
    return result


def _check(root: exp.Expr) -> None:
    for node in root.walk():
        if what := _UNSUPPORTED.get(type(node)):
            raise unsupported(what)
        # The parser turns some strings, such as a unit of time, into bare words, which are written out unquoted.
        if isinstance(node, exp.Var) and not re.fullmatch(r"\w+(?: (?:TO )?\w+)?", node.name, re.IGNORECASE):
            raise QueryError(f"'{node.name.lower()[:80]}' is not a valid field", name="INVALID_FUNCTION_ARGUMENT")
        is_function = isinstance(node, exp.Table) and not isinstance(node.this, exp.Identifier) and not _sequence(node)
        if is_function or (isinstance(node, exp.Lateral) and not isinstance(node.this, exp.Subquery | exp.Unnest)):
            raise QueryError(
                "Table functions are not available on a data folder, and SQL can reach no file or network.",
                name="PERMISSION_DENIED",
                hint="Query the folder's tables by name; SHOW TABLES lists them.",
            )


def _sequence(table: exp.Table) -> exp.GenerateSeries | None:
    call = table.this
    if isinstance(call, exp.Anonymous) and call.name.upper() == "TABLE" and len(call.expressions) == 1:
        return call.expressions[0] if isinstance(call.expressions[0], exp.GenerateSeries) else None
    return None


def _bind_names(root: exp.Expr, locate: Locator, session: dict[type[exp.Expr], str | None]) -> None:
    nodes = list(root.walk())
    tables = [node for node in nodes if isinstance(node, exp.Table) and not names_a_cte(node)]
    qualified = {(table.db.lower(), table.name.lower()) for table in tables}
    for number, node in enumerate(nodes):
        if (
            isinstance(node, exp.Column)
            and node.db
            and {(node.db.lower(), node.table.lower()), ("", node.table.lower())} & qualified
        ):
            node.set("db", None)
            node.set("catalog", None)
        elif isinstance(node, exp.Select):
            node.set("expressions", [_named(item, f"{number}_{index}") for index, item in enumerate(node.expressions)])
        elif type(node) in session:
            node.replace(exp.cast(exp.convert(session[type(node)]), "varchar"))
    for table in tables:
        if series := _sequence(table):
            bounds = [series.args.get(key) for key in ("start", "end", "step")]
            values = [bound.expression if isinstance(bound, exp.Kwarg) else bound for bound in bounds if bound]
            if not all(value.is_number for value in values):
                raise unsupported("A sequence whose bounds are not numbers")
            rows = f"generate_series({', '.join(map(duckdb_sql, values))}) t(sequential_number)"
            table.set("this", fragment("(FROM {0})", rows))
            continue
        if not table.alias:
            table.set("alias", exp.TableAlias(this=table.this.copy()))
        table.set("this", exp.Var(this=locate(tuple(part.name.lower() for part in table.parts))))
        table.set("db", None)
        table.set("catalog", None)


def _named(item: exp.Expr, place: str) -> exp.Expr:
    """Trino names a column as it is written, and any other expression by its position."""
    if isinstance(item, exp.Alias) or item.is_star:
        return item
    inner = item.unnest() if isinstance(item, exp.Paren) else item
    name = inner.name if isinstance(inner, exp.Column | exp.Dot) else _UNNAMED + place
    return exp.Alias(this=item, alias=exp.to_identifier(name, quoted=True))
