"""Reads one Trino statement: what it does, and to which tables."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache
from typing import Literal

from sqlglot import exp
from sqlglot.errors import ParseError

from tacit.errors import InvalidArguments
from tacit.references import TableName
from tacit.sql.parser import TooComplex, nodes_of, parse_tree
from tacit.sql.quoting import splice
from tacit.sql.tables import TableRef, has_every_table, table_functions, tables_among, tables_in_tokens
from tacit.sql.tokens import Token, after_group, dotted_name, keyword_at, tokenize

MAX_SQL_CHARS = 200_000
MAX_TOKENS = 80_000
MAX_NESTING = 100
_MAX_CACHED_CHARS = 10_000
_SHORTEN = "Shorten it, for instance by joining to a table in place of a long list."

QUERY_VERBS = frozenset({"SELECT", "WITH", "VALUES", "TABLE", "("})
_WRITE_VERBS = frozenset(
    {"INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "CREATE", "ALTER", "DROP", "COMMENT", "REFRESH", "ANALYZE"}
    | {"GRANT", "REVOKE", "DENY", "CALL", "SET"}
)
_SESSION_VERBS = frozenset({"USE", "RESET", "PREPARE", "EXECUTE", "DEALLOCATE", "START", "COMMIT", "ROLLBACK"})
WRITE_NODES = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Create, exp.Drop, exp.Alter, exp.Into, exp.Copy)
_SEQUENCE = frozenset({"sequence", "system.builtin.sequence"})
_BUILT_IN_FUNCTIONS = _SEQUENCE | {"exclude_columns", "system.builtin.exclude_columns"}

# sqlglot logs the text of what it can't parse, and a call's text does not belong in the log.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


class Effect(Enum):
    READ = "read"
    WRITE = "write"
    # Changes or uses the state of a session: USE, SET SESSION, PREPARE, COMMIT.
    SESSION = "session"
    # The parser can't follow it; only the engine can tell.
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Listing:
    """What a SHOW statement lists, and the catalog or schema it names, if any."""

    level: Literal["catalogs", "schemas", "tables"]
    scope: tuple[str, ...] = ()
    # Where the scope is written, or would be.
    start: int = 0
    end: int = 0
    # SHOW CREATE SCHEMA: it names a schema as SHOW TABLES does, but its rows are not names.
    is_definition: bool = False

    @property
    def depth(self) -> int:
        """How many parts its scope has in full."""
        return ("catalogs", "schemas", "tables").index(self.level)

    def complete(self, catalog: str | None, schema: str | None) -> tuple[str | None, ...]:
        """Its full scope under these defaults."""
        return (catalog, schema)[: self.depth - len(self.scope)] + self.scope

    def edit(self, scope_sql: str) -> tuple[int, int, str]:
        """For `splice`: lists this scope instead."""
        return self.start, self.end, scope_sql if self.scope else f" FROM {scope_sql}"


@dataclass(frozen=True, slots=True)
class Statement:
    """`text` is what to send: the statement without its terminator. Spans point into it."""

    text: str
    effect: Effect
    # The word that decides the effect. For `EXPLAIN ANALYZE DELETE` it is DELETE.
    verb: str
    tables: tuple[TableRef, ...] = ()
    # `tables` and `listing` hold everything that it can read or change.
    fully_traced: bool = False
    # The parsed query, also under EXPLAIN or SHOW STATS. It is cached and shared: copy it before changing it.
    tree: exp.Expr | None = None
    listing: Listing | None = None
    # Table functions that hand text to another database, which may do anything with it.
    pass_through: tuple[str, ...] = ()
    explained: bool = False
    # Every word and quoted name in it, in lower case.
    identifiers: frozenset[str] = frozenset()
    # The names that may be functions', where a database can have functions of its own.
    called: frozenset[str] = frozenset()
    # Why no caller may run it, although it changes no table.
    refusal: str = ""
    # A view that it names which shows other people's queries.
    session_view: str = ""
    # It can tell of any table, or of its values, without naming that table as one that it reads.
    reads_system_catalog: bool = False

    @property
    def catalogs(self) -> set[str]:
        """The catalogs that it names outright."""
        named = {ref.parts[0] for ref in self.tables if len(ref.parts) == 3}
        if self.listing and self.listing.scope and len(self.listing.scope) == self.listing.depth:
            named.add(self.listing.scope[0])
        return named

    @property
    def own_limit(self) -> int | None:
        """The most rows that it can return, if it is a query that ends in `LIMIT n`."""
        is_query = self.verb == "SELECT" and not self.explained and isinstance(self.tree, exp.Select)
        limit = self.tree.args.get("limit") if self.tree and is_query else None
        count = limit.expression if isinstance(limit, exp.Limit) else None
        return int(count.name) if isinstance(count, exp.Literal) and count.is_int else None

    def table_names(self, catalog: str | None, schema: str | None) -> list[TableName]:
        """Its distinct tables in the order written, with short names completed from these defaults."""
        completed = (ref.complete(catalog, schema) for ref in self.tables)
        return list(dict.fromkeys(name for name in completed if name is not None))


def bounded(read: Callable[[str], Statement]) -> Callable[[str], Statement]:
    """A dialect's parser with the limit on length, and a cache.

    A gap in the parser is no error: the result is then `UNKNOWN` or not `fully_traced`. It raises `InvalidArguments`
    for no statement, several, or one past the limits on length and nesting.
    """
    cached = lru_cache(maxsize=256)(read)

    def parse(sql: str) -> Statement:
        if len(sql) > MAX_SQL_CHARS:
            raise InvalidArguments(
                f"The statement has {len(sql):,} characters; the limit is {MAX_SQL_CHARS:,}.", hint=_SHORTEN
            )
        return cached(sql) if len(sql) <= _MAX_CACHED_CHARS else read(sql)

    return parse


def cut_statement(sql: str, cut: Callable[[str, int], list[Token]]) -> tuple[str, str, list[Token]]:
    """The one statement's text, that text with blanks for its comments, and its other tokens."""
    everything = cut(sql, MAX_TOKENS + 1)
    if len(everything) > MAX_TOKENS:
        raise InvalidArguments(f"The statement has more than {MAX_TOKENS:,} words and symbols.", hint=_SHORTEN)
    tokens = _only_statement([token for token in everything if token.kind != "comment"])
    _check_nesting(tokens)
    comments = [token for token in everything if token.kind == "comment" and token.end <= tokens[-1].start]
    text = splice(sql, [(t.start, t.end, " ") for t in everything if t.text == ";" and t.end <= tokens[0].start])
    text = text[: tokens[-1].end]
    return text, splice(text, [(token.start, token.end, " " * len(token.text)) for token in comments]), tokens


def _parse(sql: str) -> Statement:
    text, bare, tokens = cut_statement(sql, tokenize)
    _check_bodies(tokens)
    statement = _classify(bare, tokens)
    functions = table_functions(tokens)
    return replace(
        statement,
        text=text,
        fully_traced=statement.fully_traced and all(name in _SEQUENCE for name in functions),
        pass_through=tuple(name for name in functions if name not in _BUILT_IN_FUNCTIONS),
        identifiers=frozenset(name for token in tokens if (name := token.name)),
    )


parse = bounded(_parse)


def _only_statement(tokens: list[Token]) -> list[Token]:
    statements: list[list[Token]] = [[]]
    # The body of an inline function (BEGIN ... END) has semicolons of its own, and ends before its query starts.
    has_routines = any(token.keyword == "FUNCTION" for token in tokens[:5])
    in_routine = False
    for index, token in enumerate(tokens):
        keyword = token.keyword
        if has_routines and keyword in ("BEGIN", "END"):
            closes = keyword == "END" and keyword_at(tokens, index - 1) == ";"
            continues = keyword_at(tokens, index + 1) in ("IF", "CASE", "LOOP", "WHILE", "REPEAT")
            nested = keyword_at(tokens, index + 1) == ";" and index + 2 < len(tokens)
            in_routine = keyword == "BEGIN" or (in_routine and (not closes or continues or nested))
        if keyword == ";" and not in_routine:
            statements.append([])
        else:
            statements[-1].append(token)
    statements = [statement for statement in statements if statement]
    if not statements:
        raise InvalidArguments("The SQL is empty.", hint="Send one statement, such as a SELECT.")
    if len(statements) > 1:
        count = "two" if len(statements) == 2 else str(len(statements))
        raise InvalidArguments(
            f"The SQL holds {count} statements; a call runs one.", hint="Send each statement in a call of its own."
        )
    return statements[0]


def _check_nesting(tokens: list[Token]) -> None:
    depth = 0
    for token in tokens:
        if token.kind == "symbol":
            depth += (token.text in "([") - (token.text in ")]")
            if depth > MAX_NESTING:
                raise InvalidArguments(
                    f"The statement nests more than {MAX_NESTING} levels deep.",
                    hint="Flatten it, for instance with WITH.",
                )


def _check_bodies(tokens: list[Token]) -> None:
    # Anywhere else, a Trino that predates function bodies could read `$$` as two anchors of a row pattern.
    if any(token.kind == "body" and keyword_at(tokens, index - 1) != "AS" for index, token in enumerate(tokens)):
        raise InvalidArguments(
            "In Trino, $$ encloses only the body of a function, after AS.", hint="Write text in single quotes."
        )


def _classify(sql: str, tokens: list[Token]) -> Statement:
    verb = keyword_at(tokens, 0)
    if verb == "EXPLAIN":
        return _explain(sql, tokens)
    if verb in ("SHOW", "DESCRIBE", "DESC"):
        return _show(sql, tokens)
    if verb in _SESSION_VERBS or (verb == "SET" and keyword_at(tokens, 1) in ("SESSION", "TIME", "PATH", "ROLE")):
        return Statement(sql, Effect.SESSION, verb)
    # A CTE may be called `session` too.
    if (verb, keyword_at(tokens, 1)) == ("WITH", "SESSION") and keyword_at(tokens, 2) not in ("AS", "("):
        return Statement(sql, Effect.SESSION, "WITH SESSION")
    tree = _tree(sql, tokens) if verb in QUERY_VERBS or verb in _WRITE_VERBS else None
    nodes = nodes_of(tree) if tree else []
    if tree is None or any(isinstance(node, exp.Command) for node in nodes):
        effect = Effect.WRITE if verb in _WRITE_VERBS else Effect.UNKNOWN
        return Statement(sql, effect, verb, tuple(tables_in_tokens(tokens)))
    tables, understood = tables_among(nodes)
    understood = understood and has_every_table(nodes, tokens)
    write = next((node for node in nodes if isinstance(node, WRITE_NODES)), None)
    if verb in _WRITE_VERBS or write is not None:
        verb = verb if write is None or verb in _WRITE_VERBS else write.key.upper()
        return Statement(sql, Effect.WRITE, verb, tuple(tables), understood and _changes_tables_only(tree), tree)
    return Statement(sql, Effect.READ, "SELECT", tuple(tables), understood, tree)


def _changes_tables_only(tree: exp.Expr) -> bool:
    if isinstance(tree, exp.Create | exp.Drop):
        return tree.kind in ("TABLE", "VIEW")
    return isinstance(tree, exp.Insert | exp.Update | exp.Delete | exp.Merge | exp.TruncateTable)


def _tree(sql: str, tokens: list[Token]) -> exp.Expr | None:
    # Blanks in place of what comes before the tokens keep the tree's positions true.
    text = " " * tokens[0].start + sql[tokens[0].start : tokens[-1].end]
    # sqlglot would cut these where Trino does not.
    if ("{#" in text and any(t.keyword == "{" for t in tokens)) or any(t.kind == "body" for t in tokens):
        return None
    try:
        return parse_tree(text, tokens)
    except (ParseError, TooComplex):
        return None


def _explain(sql: str, tokens: list[Token]) -> Statement:
    position = 1
    while True:
        if keyword_at(tokens, position) in ("EXPLAIN", "ANALYZE", "VERBOSE"):
            position += 1
        elif keyword_at(tokens, position) == "(" and keyword_at(tokens, position + 1) in ("TYPE", "FORMAT"):
            position = after_group(tokens, position)
        else:
            return replace(_classify(sql, tokens[position:]), explained=True)


def _show(sql: str, tokens: list[Token]) -> Statement:
    words = [keyword_at(tokens, position) for position in range(4)]
    read = Statement(sql, Effect.READ, words[0])
    match words:
        case ["SHOW", "CATALOGS", *_]:
            return replace(read, listing=Listing("catalogs"), fully_traced=True)
        case ["SHOW", "SCHEMAS" | "TABLES" as level, preposition, _]:
            return _listing(read, "schemas" if level == "SCHEMAS" else "tables", tokens, preposition in ("FROM", "IN"))
        case ["SHOW", "CREATE", "SCHEMA", _]:
            return _listing(read, "tables", tokens, scoped=True)
        case ["SHOW", "FUNCTIONS", "" | "LIKE", _]:
            return replace(read, fully_traced=True)
        case ["SHOW", "STATS", "FOR", "("] if keyword_at(tokens, 4) in QUERY_VERBS:
            return replace(_classify(sql, tokens[3:]), explained=True)
        case ["SHOW", "CREATE", "MATERIALIZED", "VIEW"]:
            position = 4
        case ["SHOW", "COLUMNS", "FROM" | "IN", _] | ["SHOW", "STATS", "FOR", _]:
            position = 3
        case ["SHOW", "CREATE", "TABLE" | "VIEW", _]:
            position = 3
        case ["DESCRIBE" | "DESC", *_]:
            position = 1
        case _:
            return replace(read, effect=Effect.UNKNOWN)
    parts, after = dotted_name(tokens, position)
    if not 1 <= len(parts) <= 3 or (after < len(tokens) and tokens[after].keyword != "LIKE"):
        return replace(read, effect=Effect.UNKNOWN)
    return replace(read, tables=(TableRef(parts, tokens[position].start, tokens[after - 1].end),), fully_traced=True)


def _listing(read: Statement, level: Literal["schemas", "tables"], tokens: list[Token], scoped: bool) -> Statement:
    parts, after = dotted_name(tokens, 3) if scoped else ((), 2)
    understood = len(parts) <= (1 if level == "schemas" else 2) and (bool(parts) or not scoped)
    if not understood or (after < len(tokens) and tokens[after].keyword != "LIKE"):
        return replace(read, effect=Effect.UNKNOWN)
    end = tokens[after - 1].end
    listing = Listing(level, parts, tokens[3].start if parts else end, end, tokens[1].keyword == "CREATE")
    return replace(read, listing=listing, fully_traced=True)
