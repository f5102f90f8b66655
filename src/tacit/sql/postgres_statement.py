"""Reads one Postgres statement: what it does, and to which tables."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

from sqlglot import exp
from sqlglot.errors import ParseError

from tacit.errors import InvalidArguments
from tacit.sql.parser import PostgresTreeParser, TooComplex, nodes_of, parse_tree
from tacit.sql.postgres_functions import SECRET_VIEWS, SESSION_VIEWS, called_names, describes_objects, why_unsafe
from tacit.sql.postgres_tokens import tokenize
from tacit.sql.quoting import splice
from tacit.sql.statement import QUERY_VERBS, WRITE_NODES, Effect, Statement, bounded, cut_statement
from tacit.sql.tables import has_every_table, tables_among, tables_in_tokens
from tacit.sql.tokens import Token, after_group, keyword_at

_CHANGES_ROWS = frozenset({"INSERT", "UPDATE", "DELETE", "MERGE"})
_WRITE_VERBS = _CHANGES_ROWS | frozenset(
    {"TRUNCATE", "CREATE", "ALTER", "DROP", "COMMENT", "REFRESH", "ANALYZE", "ANALYSE", "GRANT", "REVOKE", "CALL", "DO"}
    | {"COPY", "VACUUM", "CLUSTER", "REINDEX", "LOCK", "NOTIFY", "LOAD", "CHECKPOINT", "IMPORT", "REASSIGN", "SECURITY"}
)
_SESSION_VERBS = frozenset(
    {"SET", "RESET", "DISCARD", "PREPARE", "EXECUTE", "DEALLOCATE", "DECLARE", "FETCH", "MOVE", "CLOSE", "LISTEN"}
    | {"UNLISTEN", "BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "SAVEPOINT", "RELEASE"}
)
_MAX_NAME_BYTES = 63
_OBJECT_TYPE = re.compile(r"_?reg(class|type|proc|procedure|namespace|role|oper|operator)")


def _parse(sql: str) -> Statement:
    text, bare, tokens = cut_statement(sql, tokenize)
    _check_spelling(text, tokens)
    statement = _classify(bare, tokens)
    identifiers = frozenset(name for token in tokens if (name := token.name))
    called = frozenset(called_names(tokens, {ref.end for ref in statement.tables} if statement.tree else ()))
    refusals = [f"The function {name} {cause}" for name in sorted(called) if (cause := why_unsafe(name))]
    refusals += [f"{name} shows passwords or the server's files" for name in sorted(identifiers & SECRET_VIEWS)]
    return replace(
        statement,
        text=text,
        identifiers=identifiers,
        called=called,
        refusal=next(iter(refusals), ""),
        session_view=min(identifiers & SESSION_VIEWS, default=""),
        reads_system_catalog=any(part.startswith("pg_") for ref in statement.tables for part in ref.parts[-2:])
        or any(map(describes_objects, called))
        or any(map(_OBJECT_TYPE.fullmatch, identifiers)),
    )


parse = bounded(_parse)


def folded(name: exp.Identifier) -> str:
    """The name that Postgres looks for: it lowers only ASCII letters, and only outside quotes."""
    return name.name if name.quoted else name.name.encode().lower().decode()


def _check_spelling(text: str, tokens: list[Token]) -> None:
    if "\0" in text:
        raise InvalidArguments("The SQL holds a NUL character, which Postgres can't take.", hint="Remove it.")
    if any(token.text == ";" for token in tokens):
        raise InvalidArguments("The SQL holds several statements; a call runs one.")
    if any(t.kind == "quoted" and text[max(0, t.start - 2) : t.start].upper() == "U&" for t in tokens):
        raise InvalidArguments('Names written as U&"..." are not taken.', hint="Write the characters themselves.")


def _classify(sql: str, tokens: list[Token]) -> Statement:
    verb = keyword_at(tokens, 0)
    if verb == "EXPLAIN":
        return replace(_classify(sql, tokens[_after_explain(tokens) :]), explained=True)
    if verb == "SHOW":
        return Statement(sql, Effect.READ, verb)
    if verb in _SESSION_VERBS:
        return Statement(sql, Effect.SESSION, verb)
    if verb not in QUERY_VERBS and verb not in _WRITE_VERBS:
        raise InvalidArguments(
            f"A Postgres query can't start with {tokens[0].text[:40] if tokens else 'nothing'}.",
            hint="Send a SELECT. sql_browse lists tables, and sql_describe_table their columns.",
        )
    tree = _tree(sql, tokens)
    nodes = nodes_of(tree) if tree else []
    if tree is None or any(isinstance(node, exp.Command) for node in nodes):
        write = verb if verb in _WRITE_VERBS else _write_in_cte(tokens)
        return Statement(sql, Effect.WRITE if write else Effect.UNKNOWN, write or verb, tuple(tables_in_tokens(tokens)))
    # A function in FROM is judged as any other call is.
    tables, understood = tables_among([n for n in nodes if not (isinstance(n, exp.Table) and _is_call(n))])
    change = next((node for node in nodes if isinstance(node, (*WRITE_NODES, exp.Lock))), None)
    if verb in _WRITE_VERBS or change is not None:
        verb = verb if change is None or verb in _WRITE_VERBS else change.key.upper()
        return Statement(sql, Effect.WRITE, verb, tuple(tables), tree=tree)
    traced = (
        understood
        and has_every_table(nodes, [token for token in tokens if token.keyword not in ("LATERAL", "ONLY")])
        and _names_are_plain(nodes)
    )
    return Statement(sql, Effect.READ, "SELECT", tuple(tables), traced, tree)


def _after_explain(tokens: list[Token]) -> int:
    position = 1
    if keyword_at(tokens, 1) == "(" and keyword_at(tokens, 2) not in QUERY_VERBS:
        position = after_group(tokens, 1)
    while keyword_at(tokens, position) in ("EXPLAIN", "ANALYZE", "ANALYSE", "VERBOSE"):
        position += 1
    return position


def _write_in_cte(tokens: list[Token]) -> str:
    writes = (b.keyword for a, b in pairwise(tokens) if a.keyword in ("(", ")") and b.keyword in _CHANGES_ROWS)
    return next(writes, "")


def _tree(sql: str, tokens: list[Token]) -> exp.Expr | None:
    if any(token.kind == "unclosed" or token.keyword in ("{", "`", "\\") for token in tokens):
        return None
    # sqlglot is shown only plain strings, so that it can't end one elsewhere than Postgres does.
    special = [(t.start, t.end, _plain(t.text)) for t in tokens if t.kind == "string" and t.text[0] != "'"]
    text = " " * tokens[0].start + splice(sql, special)[tokens[0].start : tokens[-1].end]
    try:
        return parse_tree(text, tokens, PostgresTreeParser)
    except (ParseError, TooComplex):
        return None


def _plain(string: str) -> str:
    """A stand-in of the same length for an `E'...'` or a `$$...$$`."""
    return " " + string[1:] if re.fullmatch(r"[eE]'[^'\\]*'", string) else " NULL"[-len(string) :].ljust(len(string))


def _is_call(table: exp.Table) -> bool:
    return isinstance(table.this, exp.Func)


def _names_are_plain(nodes: list[exp.Expr]) -> bool:
    """Whether each table is the one that its lower-case name says, and no table is used as a type."""
    ctes = [node.args["alias"].this for node in nodes if isinstance(node, exp.CTE)]
    tables = [node for node in nodes if isinstance(node, exp.Table) and not _is_call(node)]
    spellings = defaultdict(set)
    for name in (*ctes, *(table.this for table in tables if not table.db)):
        if isinstance(name, exp.Identifier):
            spellings[name.name.lower()].add(folded(name))
    return (
        all(isinstance(name, exp.Identifier) and len(spellings[name.name.lower()]) == 1 for name in ctes)
        # Postgres cuts a longer name short, which makes it another's.
        and all(len(name.name.encode()) <= _MAX_NAME_BYTES for name in ctes)
        and all(len(part.name.encode()) <= _MAX_NAME_BYTES for table in tables for part in table.parts)
        and not any(isinstance(node, exp.DataType) and node.this is exp.DataType.Type.USERDEFINED for node in nodes)
    )
