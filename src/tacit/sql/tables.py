"""Finds the tables that a statement names."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from sqlglot import exp

from tacit.references import TableName
from tacit.sql.tokens import Token, dotted_name, keyword_at

# These are reserved words, so none can be an alias.
_ENDS_FROM = frozenset({"WHERE", "GROUP", "HAVING", "ORDER", "UNION", "INTERSECT", "EXCEPT", "SELECT", "VALUES"})
_CALLS_WITH_FROM = frozenset({"EXTRACT", "SUBSTRING", "TRIM", "OVERLAY"})
_VERBS_ON_TABLE = frozenset({"CREATE", "REPLACE", "DROP", "ALTER", "TRUNCATE"})


@dataclass(frozen=True, slots=True)
class TableRef:
    """A table as the statement names it: one to three parts in lower case, and where they are in the text."""

    parts: tuple[str, ...]
    start: int
    end: int
    has_alias: bool = False

    def complete(self, catalog: str | None, schema: str | None) -> TableName | None:
        """The full name under these defaults, or None if they don't supply what is missing."""
        full = (catalog, schema)[: max(0, 3 - len(self.parts))] + self.parts
        if len(full) != 3 or not (full[0] and full[1] and full[2]):
            return None
        return TableName(full[0], full[1], full[2])

    def __str__(self) -> str:
        return ".".join(self.parts)


def tables_among(nodes: list[exp.Expr]) -> tuple[list[TableRef], bool]:
    """The stored tables of a statement's nodes, in the order written, and whether it has no other kind of source."""
    found, understood = [], True
    places: dict[int, dict[str, int]] = {}
    defined = {node.alias.lower() for node in nodes if isinstance(node, exp.CTE)}
    for table in [node for node in nodes if isinstance(node, exp.Table)]:
        if isinstance(table.this, exp.JSONTable) or isinstance(table.parent, exp.UserDefinedFunction):
            continue
        parts = [table.args[key] for key in ("catalog", "db", "this") if table.args.get(key)]
        if not parts or not all(isinstance(part, exp.Identifier) and "start" in part.meta for part in parts):
            # Table functions are judged on tokens, so that they are also seen in a statement that does not parse.
            understood &= isinstance(table.this, exp.Anonymous) and table.this.name.upper() == "TABLE"
        elif table.name.lower() not in defined or not cte_named_by(table, places):
            names = tuple(part.name.lower() for part in parts)
            found.append(TableRef(names, parts[0].meta["start"], parts[-1].meta["end"] + 1, bool(table.alias)))
    return sorted(found, key=lambda ref: ref.start), understood


def has_every_table(nodes: list[exp.Expr], tokens: list[Token]) -> bool:
    """Whether the parser saw a table wherever Trino reads one.

    They differ on words that Trino does not reserve: to sqlglot, `FROM a limit, b` ends in a LIMIT clause.
    """
    parsed = {
        part.meta.get("start") for node in nodes if isinstance(node, exp.Table) for part in node.iter_expressions()
    }
    for position in _relation_positions(tokens):
        parts, after = dotted_name(tokens, position)
        following = keyword_at(tokens, after), keyword_at(tokens, after + 1)
        is_call_or_window = following[0] == "(" or following == ("AS", "(")
        if parts and not is_call_or_window and tokens[position].start not in parsed:
            return False
    return True


def _relation_positions(tokens: list[Token]) -> Iterator[int]:
    """Where a table's name may start, going by reserved words and punctuation alone."""
    outer: list[tuple[bool, str]] = []
    in_from, call, is_next, previous = False, "", False, ""
    for position, token in enumerate(tokens):
        word, is_here, is_next = token.keyword, is_next, False
        if word in ("(", "["):
            outer.append((in_from, call))
            in_from, call, is_next = is_here, previous, is_here
        elif word in (")", "]") and outer:
            in_from, call = outer.pop()
        elif (word in _ENDS_FROM and previous != ".") or (word == "WITH" and is_here):
            in_from = False
        elif word == "FROM":
            is_comparison = previous == "DISTINCT" and keyword_at(tokens, position - 2) in ("IS", "NOT")
            if not is_comparison and call not in _CALLS_WITH_FROM:
                in_from = is_next = True
        elif word in ("JOIN", "TABLE", ","):
            is_next = in_from if word == "," else previous not in _VERBS_ON_TABLE
        elif is_here:
            yield position
        previous = word


def cte_named_by(table: exp.Table, places: dict[int, dict[str, int]] | None = None) -> exp.CTE | None:
    """The CTE in scope that has this name. One defined later, or in another subquery, is not in scope.

    Pass one `places` for all the tables of a tree, so that each clause's names are read once.
    """
    if table.args.get("db"):
        return None
    name, places = table.name.lower(), {} if places is None else places
    node: exp.Expr = table
    while (parent := node.parent) is not None:
        clause = parent if isinstance(parent, exp.With) else parent.args.get("with_")
        if isinstance(clause, exp.With) and clause is not node:
            if id(clause) not in places:
                ctes = [each for each in reversed(clause.expressions) if isinstance(each, exp.CTE)]
                places[id(clause)] = {each.alias.lower(): each.index or 0 for each in ctes}
            place = places[id(clause)].get(name)
            if place is not None and (
                clause is not parent
                or place < (node.index or 0)
                or (place == node.index and clause.recursive and _in_recursive_step(table, node))
            ):
                return cast(exp.CTE, clause.expressions[place])
        node = parent
    return None


def _in_recursive_step(table: exp.Table, cte: exp.Expr) -> bool:
    # Outside the UNION's second branch, an engine may take the CTE's own name for a stored table.
    node: exp.Expr | None = table
    while node is not None and node.parent is not cte.this:
        node = node.parent
    return isinstance(cte.this, exp.Union) and node is cte.this.expression


def tables_in_tokens(tokens: list[Token]) -> list[TableRef]:
    """A guess at the tables of a statement that does not parse: good for context, never for permission."""
    defined = {
        tokens[index - 2].name
        for index, token in enumerate(tokens)
        if token.text == "(" and index > 1 and tokens[index - 1].keyword == "AS"
    }
    found = []
    for index, token in enumerate(tokens):
        if token.keyword in ("FROM", "JOIN", "TABLE", "INTO") and keyword_at(tokens, index - 1) != ".":
            parts, after = dotted_name(tokens, index + 1)
            is_name = len(parts) > 1 or (len(parts) == 1 and parts[0] not in defined)
            if is_name and len(parts) <= 3 and keyword_at(tokens, after) != "(":
                found.append(TableRef(parts, tokens[index + 1].start, tokens[after - 1].end))
    return found


def table_functions(tokens: list[Token]) -> list[str]:
    """The names of the functions called as `TABLE(f(...))`."""
    found = []
    for index, token in enumerate(tokens):
        if token.keyword == "TABLE" and keyword_at(tokens, index + 1) == "(":
            parts, after = dotted_name(tokens, index + 2)
            if parts and keyword_at(tokens, after) == "(":
                found.append(".".join(parts))
    return found
