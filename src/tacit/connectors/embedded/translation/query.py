"""Turns a Trino query into one that DuckDB answers alike.

Only SQL written from a checked syntax tree reaches DuckDB, and in it every table is one of the folder's.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import duckdb
from duckdb.sqltypes import DuckDBPyType
from sqlglot import exp
from sqlglot.errors import ParseError, UnsupportedError

from tacit.connectors.embedded.session import QueryDeadline
from tacit.connectors.embedded.translation.expressions import Rewriter
from tacit.connectors.embedded.translation.fragments import Binder, duckdb_sql, fragment
from tacit.connectors.embedded.translation.functions import PREFIX, with_own_calls
from tacit.connectors.embedded.values import transport_type
from tacit.connectors.engine import QueryError
from tacit.sql.parser import TooComplex, parse_tree
from tacit.sql.statement import Statement, parse
from tacit.sql.tables import cte_named_by
from tacit.sql.tokens import tokenize

_UNNAMED = "expression$"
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
class TranslationPlan:
    """A bound `query`. `sql` runs it, and gives each column in the form that `encode_column` takes."""

    query: str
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
    hint = None
    try:
        parse_tree(sql, tokenize(sql))
    except ParseError as error:
        if error.errors and (first := error.errors[0]).get("highlight"):
            column = max(1, first["col"] - len(first["highlight"]) + 1)
            message = f"line {first['line']}:{column}: mismatched input '{first['highlight'][:80]}'"
            if name := re.match(r"\.?(\d+_\w*)", first["highlight"] + first["end_context"]):
                hint = f'A name that starts with a digit needs double quotes: "{name[1]}".'
    except TooComplex:
        message = "The statement is too long or too deeply nested for the engine of a data folder."
        return QueryError(message, name="QUERY_TEXT_TOO_LARGE", hint="Shorten it, or flatten it with WITH.")
    return QueryError(message, name="SYNTAX_ERROR", hint=hint)


def translate(
    statement: Statement,
    locate: Locator,
    session: dict[type[exp.Expr], str | None],
    cursor: duckdb.DuckDBPyConnection,
    deadline: QueryDeadline,
) -> TranslationPlan:
    """`session` gives the values of `current_catalog` and the like."""
    original = parse(with_own_calls(statement.text, statement.identifiers)).tree
    if original is None:
        raise unsupported("A clause within a function's arguments, such as RETURNING,")
    if not isinstance(original, exp.Query | exp.Values):
        raise syntax_error(statement.text)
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
    relation = cursor.sql(sql)
    names, types = relation.columns, relation.types
    columns = ", ".join(f"CAST(#{index} AS {transport_type(type_)})" for index, type_ in enumerate(types, 1))
    unnamed = isinstance(query, exp.Values)
    return TranslationPlan(
        sql,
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
        if isinstance(node, exp.LimitOptions) and node.args.get("with_ties"):
            raise unsupported("WITH TIES")
        # The parser turns some strings, such as a unit of time, into bare words, which are written out unquoted.
        if isinstance(node, exp.Var) and not re.fullmatch(r"\w+(?: (?:TO )?\w+)?", node.name, re.IGNORECASE):
            raise QueryError(f"'{node.name.lower()[:80]}' is not a valid field", name="INVALID_FUNCTION_ARGUMENT")
        is_function = (
            isinstance(node, exp.Table) and not isinstance(node.this, exp.Identifier | exp.Dot) and not _sequence(node)
        )
        if is_function or (isinstance(node, exp.Lateral) and not isinstance(node.this, exp.Subquery | exp.Unnest)):
            raise QueryError(
                "Table functions are not available on a data folder, and SQL can reach no file or network.",
                name="PERMISSION_DENIED",
                hint="Query the folder's tables by name; SHOW TABLES lists them.",
            )


def _sequence(table: exp.Table) -> list[exp.Expr]:
    """The arguments of `TABLE(sequence(...))`."""
    call = table.this
    if isinstance(call, exp.Anonymous) and call.name.upper() == "TABLE" and len(call.expressions) == 1:
        (inner,) = call.expressions
        return inner.expressions if inner.name.lower() == f"{PREFIX}sequence" else []
    return []


def _numbers(arguments: list[exp.Expr]) -> exp.Expr:
    bounds = {"start": "0", "stop": "0", "step": "1"}
    for name, argument in zip(list(bounds), arguments, strict=False):
        is_named = isinstance(argument, exp.Kwarg)
        value = argument.expression if is_named else argument
        if not value.is_int:
            raise unsupported("A sequence whose bounds are not whole numbers")
        bounds[argument.this.name.lower() if is_named else name] = duckdb_sql(value)
    return fragment("(FROM generate_series({0}, {1}, {2}) t(sequential_number))", *bounds.values())


def _bind_names(root: exp.Expr, locate: Locator, session: dict[type[exp.Expr], str | None]) -> None:
    nodes = list(root.walk())
    tables = _rename_ctes(nodes)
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
        elif isinstance(node, exp.Values) and node.expressions and not node.alias_column_names:
            _name_columns(node, number)
        elif type(node) in session:
            node.replace(exp.cast(exp.convert(session[type(node)]), "varchar"))
    for table in tables:
        if arguments := _sequence(table):
            table.set("this", _numbers(arguments))
            continue
        if isinstance(table.this, exp.Dot):
            raise QueryError("Too many dots in table name", name="SYNTAX_ERROR")
        if not table.alias:
            table.set("alias", exp.TableAlias(this=table.this.copy()))
        table.set("this", exp.Var(this=locate(tuple(part.name.lower() for part in table.parts))))
        table.set("db", None)
        table.set("catalog", None)


def _rename_ctes(nodes: list[exp.Expr]) -> list[exp.Table]:
    """Returns the other tables. DuckDB would take a name that it matches to no CTE for a file or a system view."""
    names = {id(node): f"with${number}" for number, node in enumerate(nodes) if isinstance(node, exp.CTE)}
    tables = [(node, cte_named_by(node)) for node in nodes if isinstance(node, exp.Table)]
    for table, cte in tables:
        if cte:
            if not table.alias:
                table.set("alias", exp.TableAlias(this=table.this.copy()))
            table.set("this", exp.to_identifier(names[id(cte)]))
    for node in nodes:
        if id(node) in names:
            node.args["alias"].set("this", exp.to_identifier(names[id(node)]))
    return [table for table, cte in tables if cte is None]


def _name_columns(values: exp.Values, number: int) -> None:
    if isinstance(values.parent, exp.From | exp.Join):
        names = [exp.to_identifier(f"{_UNNAMED}{number}_{i}") for i in range(len(values.expressions[0].expressions))]
        values.set("alias", exp.TableAlias(this=exp.to_identifier(values.alias or f"values_{number}"), columns=names))


def _named(item: exp.Expr, place: str) -> exp.Expr:
    """Trino names a column as it is written, and any other expression by its position."""
    if isinstance(item, exp.Alias) or item.is_star:
        return item
    inner = item.unnest() if isinstance(item, exp.Paren) else item
    name = inner.name if isinstance(inner, exp.Column | exp.Dot) else _UNNAMED + place
    return exp.Alias(this=item, alias=exp.to_identifier(name, quoted=True))
