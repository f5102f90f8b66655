"""Pieces of DuckDB SQL that stand in a Trino syntax tree, and the types that DuckDB gives to expressions."""

import re
from typing import Any

import duckdb
from sqlglot import ErrorLevel, exp
from sqlglot.generators.duckdb import DuckDBGenerator

from tacit.connectors.embedded.session import QueryDeadline, quote
from tacit.connectors.engine import QueryError

# A translation may repeat an argument, so nesting could otherwise make it grow without bound.
_MAX_CHARS = 2_000_000
_MAX_REPEATED_CHARS = 200

INTEGER_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 19, "HUGEINT": 19}
FLOATS = ("DOUBLE", "FLOAT")


def duckdb_sql(node: exp.Expr) -> str:
    generator = DuckDBGenerator(dialect="duckdb", identify=True, comments=False, unsupported_level=ErrorLevel.RAISE)
    return generator.generate(node)


def fragment(template: str, *arguments: exp.Expr | str | int, **facts: Any) -> exp.Expr:
    """`template` with `{0}`, `{1}` and so on filled in. `facts` may give its `type` and its time `zone`."""
    nodes = [argument for argument in arguments if isinstance(argument, exp.Expr)]
    text = template.format(*(_operand(a) if isinstance(a, exp.Expr) else a for a in arguments))
    if len(text) > _MAX_CHARS:
        raise QueryError("The statement is too deeply nested.", name="QUERY_TEXT_TOO_LARGE", hint="Split it with WITH.")
    node = exp.Var(this=text)
    node.meta.update(facts, columns={column for source in nodes for column in _columns(source)})
    return node


def scalar(template: str, *arguments: exp.Expr) -> exp.Expr:
    """As `fragment`, but a long argument is computed once, so that nested calls don't multiply in length."""
    texts = [_operand(argument) for argument in arguments]
    if not any(len(text) > _MAX_REPEATED_CHARS and template.count(f"{{{n}}}") > 1 for n, text in enumerate(texts)):
        return fragment(template, *arguments)
    return bound_once(template, *arguments)


def bound_once(template: str, *arguments: exp.Expr) -> exp.Expr:
    """Computes each argument before the template, whose lambdas could not hold a subquery or an aggregate."""
    bound = [n for n, argument in enumerate(arguments) if not isinstance(argument, exp.Lambda | exp.Literal | exp.Null)]
    fields = ", ".join(f"a{n} := {{{n}}}" for n in bound)
    body = template.format(
        *(f"(struct_extract(given_, 'a{n}'))" if n in bound else f"{{{n}}}" for n in range(len(arguments)))
    )
    return fragment(f"list_transform([struct_pack({fields})], lambda given_: {body})[1]", *arguments)


def _operand(node: exp.Expr) -> str:
    text = duckdb_sql(node)
    return f"({text})" if isinstance(node, exp.Binary | exp.Unary | exp.Predicate | exp.Interval) else text


def _columns(node: exp.Expr) -> set[str]:
    found: set[str] = set()
    for part in node.walk(prune=lambda inner: isinstance(inner, exp.Query)):
        if isinstance(part, exp.Column) and not part.is_star:
            found.add(".".join(quote(name.name) for name in part.parts))
        elif isinstance(part, exp.Var):
            found |= part.meta.get("columns", set())
    return found


def decimal_size(type_: str) -> tuple[int, int] | None:
    """The precision and scale of an exact number's type."""
    if match := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", type_):
        return int(match[1]), int(match[2])
    return (INTEGER_DIGITS[type_], 0) if type_ in INTEGER_DIGITS else None


class Binder:
    """Asks DuckDB for the type of an expression where it stands. Nothing is run."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection, deadline: QueryDeadline) -> None:
        self._cursor = cursor
        self._deadline = deadline
        self._answers: dict[str, str] = {}
        self._clauses: dict[int, tuple[exp.Expr, str]] = {}

    def type_of(self, node: exp.Expr) -> str:
        """DuckDB's name for the type, or "" where it can't be told, as inside a lambda."""
        inner = node.unnest() if isinstance(node, exp.Paren) else node
        if known := inner.meta.get("type") or _literal_type(inner):
            return str(known)
        node.meta["type"] = type_ = self._bind(node, "") or self._bind(node, ", ".join(sorted(_columns(node))))
        return type_

    def _bind(self, node: exp.Expr, grouping: str) -> str:
        self._deadline.check()
        probe = self._in_scope(node, duckdb_sql(node), grouping)
        if probe not in self._answers:
            try:
                self._answers[probe] = str(self._cursor.sql(probe).types[0])
            except duckdb.Error:
                self._answers[probe] = ""
        return self._answers[probe]

    def _in_scope(self, node: exp.Expr, text: str, grouping: str) -> str:
        """A query for `text` within everything that `node` can see: its FROM, outer queries and WITH clauses."""
        probe = ""
        while (parent := node.parent) is not None:
            if isinstance(parent, exp.Select) and (source := self._sources(parent, node, nested=bool(probe))):
                windows = ", ".join(map(duckdb_sql, parent.args.get("windows") or ()))
                tail = f" GROUP BY {grouping}" if grouping and not probe else ""
                tail += f" WINDOW {windows}" if windows else ""
                probe = f"SELECT {f'({probe})' if probe else text} {source}{tail}"
            elif isinstance(parent, exp.Select | exp.Values):
                probe = probe or f"SELECT {text}"
            clause = parent if isinstance(parent, exp.With) else parent.args.get("with_")
            if isinstance(clause, exp.With) and clause is not node:
                visible = clause.expressions[: node.index] if clause is parent else clause.expressions
                texts = [self._clause(cte) for cte in visible]
                if clause is parent and clause.recursive and isinstance(node.this, exp.Union):
                    texts.append(f"{duckdb_sql(node.args['alias'])} AS ({duckdb_sql(node.this.this)})")
                if texts:
                    keyword = "WITH RECURSIVE" if clause.recursive else "WITH"
                    probe = f"{keyword} {', '.join(texts)} FROM ({probe or f'SELECT {text}'})"
            node = parent
        return probe or f"SELECT {text}"

    def _sources(self, select: exp.Select, child: exp.Expr, *, nested: bool) -> str:
        if child.arg_key in ("with_", "from_") or not select.args.get("from_"):
            return ""
        joins = select.args.get("joins") or []
        if child.arg_key != "joins":
            return " ".join(map(self._clause, [select.args["from_"], *joins]))
        earlier = " ".join(map(self._clause, [select.args["from_"], *joins[: child.index]]))
        # A condition sees the table that it joins; that table's own query sees only those before it.
        return earlier if nested or not child.args.get("on") else f"{earlier}, {duckdb_sql(child.this)}"

    def _clause(self, node: exp.Expr) -> str:
        """The text of a part that is already translated."""
        if id(node) not in self._clauses:
            self._clauses[id(node)] = (node, duckdb_sql(node))
        return self._clauses[id(node)][1]


def _literal_type(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Interval):
        return "INTERVAL"
    if not isinstance(node, exp.Literal):
        return None
    if node.is_string:
        return "VARCHAR"
    if "e" in node.name.lower():
        return "DOUBLE"
    whole, point, fraction = node.name.partition(".")
    if point and len(whole + fraction) <= 38:
        return f"DECIMAL({len(whole + fraction)},{len(fraction)})"
    return "INTEGER" if len(node.name) < 10 else None
