"""Mends a statement that failed on a name, or says what would."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tacit.connectors.engine import ColumnInfo
from tacit.errors import TacitError, ToolCall
from tacit.query.guard import HiddenOrMissing
from tacit.references import TableName, quote_identifier
from tacit.sql.quoting import splice
from tacit.sql.statement import Effect, Listing, Statement
from tacit.sql.tokens import Token, keyword_at, tokenize
from tacit.text.nearest import nearest
from tacit.tools.trino_names import NameFinder

# Gives the failed call again, with other SQL.
Resend = Callable[[str], ToolCall]

_MAX_TABLES = 6
_MAX_COLUMNS = 120
_HINTS = (
    (
        r"Cannot (apply operator|check if).*\b(date|timestamp)\b.*varchar",
        "Write a date as DATE '2025-01-31', not as text.",
    ),
    (r"(?i)mismatched input 'ilike'", "Trino has no ILIKE: write lower(x) LIKE '%text%'."),
    (r"mismatched input ':'", "Trino has no :: operator: write CAST(x AS type)."),
    (r"backquoted identifiers", "Quote names with double quotes."),
)
_UNKNOWN_COLUMN = re.compile(r"Column '(.+)' cannot be resolved")


@dataclass(frozen=True, slots=True)
class Mended:
    sql: str
    notes: list[str]


def mend_names(finder: NameFinder, statement: Statement, error: TacitError, resend: Resend) -> Mended:
    """A read whose short names can each mean one table, with those written out. Otherwise raises a helpful error."""
    if statement.listing:
        return _mend_listing(finder, statement, statement.listing, error, resend)
    directory = finder.directory
    certain: dict[tuple[str, ...], TableName] = {}
    doubtful: dict[tuple[str, ...], list[TableName]] = {}
    for ref in list({ref.parts: ref for ref in statement.tables}.values())[: 2 * _MAX_TABLES]:
        name = ref.complete(directory.default_catalog, directory.default_schema)
        if name and directory.table(name):
            continue
        if ref.parts[:-1] == ("information_schema",) and not name:
            catalogs = dict.fromkeys(table.catalog for table in finder.all_tables)
            views = [TableName(catalog, *ref.parts) for catalog in catalogs]
            sure, close = views[0] if len(views) == 1 else None, views
        else:
            guess = finder.guess(ref.parts)
            sure, close = guess.certain, list(guess.nearest)
        if sure:
            certain[ref.parts] = sure
        else:
            doubtful[ref.parts] = close
    best = certain | {parts: close[0] for parts, close in doubtful.items() if close}
    sql = splice(statement.text, [(r.start, r.end, best[r.parts].sql) for r in statement.tables if r.parts in best])
    if certain and not doubtful and statement.effect is not Effect.WRITE:
        return Mended(sql, [f"read table {'.'.join(parts)} as {name}" for parts, name in certain.items()])
    if isinstance(error, HiddenOrMissing) and doubtful:
        error = HiddenOrMissing(f"Table '{'.'.join(next(iter(doubtful)))}'")
    suggestions = list(
        dict.fromkeys([*(n.sql for close in doubtful.values() for n in close), *map(str, certain.values())])
    )
    error.hint = (
        f"Did you mean {', '.join(suggestions[:_MAX_TABLES])}?" if suggestions else "trino_browse lists the tables."
    )
    # A guess at a write's target is shown, never offered ready to run.
    if best and all(doubtful.values()) and (statement.effect is not Effect.WRITE or not doubtful):
        error.retry = resend(sql)
    raise error


def _mend_listing(
    finder: NameFinder, statement: Statement, listing: Listing, error: TacitError, resend: Resend
) -> Mended:
    depth = 1 if listing.level == "schemas" else 2
    scopes = list(dict.fromkeys(table[:depth] for table in finder.all_tables))
    fitting = [scope for scope in scopes if scope[depth - len(listing.scope) :] == listing.scope]
    close = fitting or [scope[:depth] for scope in finder.nearest_schemas(listing.scope)] or scopes
    if not close:
        raise error
    names = [".".join(map(quote_identifier, scope)) for scope in close]
    sql = splice(statement.text, [(listing.start, listing.end, " FROM " * (not listing.scope) + names[0])])
    if len(fitting) == 1 and len(listing.scope) < depth:
        return Mended(sql, [f"listed {names[0]}"])
    error.hint, error.retry = f"Did you mean {', '.join(names[:_MAX_TABLES])}?", resend(sql)
    raise error


def explain_unknown_column(finder: NameFinder, statement: Statement, error: TacitError, resend: Resend) -> None:
    """Adds to the error the columns of the statement's tables, and the call with the likeliest one."""
    directory = finder.directory
    names = statement.table_names(directory.default_catalog, directory.default_schema)[:_MAX_TABLES]
    tables = {name: info.columns for name in names if (info := directory.table(name))}
    written = match[1] if (match := _UNKNOWN_COLUMN.search(error.message)) else ""
    wrong = written.rpartition(".")[2].strip('"').lower()
    known = [column.name for columns in tables.values() for column in columns]
    error.details["columns"] = {str(name): _listed(columns, wrong) for name, columns in tables.items()}
    tokens = [token for token in tokenize(statement.text) if token.kind != "comment"]
    if wrong in known:
        owners = [str(name) for name, columns in tables.items() if any(each.name == wrong for each in columns)]
        error.hint = (
            f"{wrong} is a column of {', '.join(owners)}; check its qualifier, and that the subquery selects it."
        )
    elif any(keyword_at(tokens, n - 1) == "AS" and token.name == wrong for n, token in enumerate(tokens)):
        error.hint = (
            f"{wrong} is an alias. Trino takes one only in ORDER BY: repeat its expression, or use its position."
        )
    elif close := _likeliest(wrong, tables):
        error.hint = f"Did you mean {', '.join(f'{column.name} ({column.type})' for column in close)}?"
        edits = list(_replacements(tokens, wrong, close[0]))
        if edits and statement.effect is not Effect.WRITE:
            error.retry = resend(splice(statement.text, edits))
    elif any(token.kind == "quoted" and token.name == wrong for token in tokens):
        error.hint = "Double quotes name a column. Text goes in single quotes."
    if not tables:
        del error.details["columns"]


def _likeliest(wrong: str, tables: dict[TableName, tuple[ColumnInfo, ...]]) -> list[ColumnInfo]:
    columns = {column.name: column for each in tables.values() for column in each}
    close = nearest(wrong, columns, 5)
    # `placed_date` is more likely `placed_ts` than `placed_id`.
    if re.search(r"(^|_)(date|day|time|timestamp|ts|at|on)$", wrong):
        times = [name for name, column in columns.items() if column.type.startswith(("date", "time"))]
        close = list(dict.fromkeys([*(name for name in close if name in times), *times, *close]))
    return [columns[name] for name in close[:3]]


def _replacements(tokens: list[Token], wrong: str, column: ColumnInfo) -> Iterator[tuple[int, int, str]]:
    # Compared as a timestamp, `<= DATE '2025-01-31'` would leave out that last day.
    as_date = column.type.startswith("timestamp") and re.search(r"(^|_)(date|day)$", wrong)
    for index, token in enumerate(tokens):
        if token.name == wrong and keyword_at(tokens, index + 1) not in ("(", "."):
            first = index
            while keyword_at(tokens, first - 1) == ".":
                first -= 2
            name = "".join(each.text for each in tokens[first:index]) + quote_identifier(column.name)
            yield tokens[first].start, token.end, f"date({name})" if as_date else name


def hint_for(error: TacitError) -> str | None:
    """The remedy for a habit from another dialect."""
    return error.hint or next((hint for pattern, hint in _HINTS if re.search(pattern, error.message)), None)


def _listed(columns: tuple[ColumnInfo, ...], wrong: str) -> str:
    shown = columns
    if len(columns) > _MAX_COLUMNS:
        close = nearest(wrong, (column.name for column in columns), _MAX_COLUMNS // 4)
        shown = tuple(sorted(columns, key=lambda column: column.name not in close)[: _MAX_COLUMNS // 2])
    more = [f"and {len(columns) - len(shown)} more (see trino_describe_table)"] * (len(shown) < len(columns))
    return ", ".join([*(f"{quote_identifier(column.name)} {column.type}" for column in shown), *more])
