"""Corrects a statement that failed on a name, or says what might.

An agent follows `retry` without thinking, so an error carries one only when the name can mean one thing. Otherwise it
lists `candidates`.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tacit.connectors.engine import ColumnInfo, QueryError
from tacit.errors import TacitError, ToolCall
from tacit.query.connection import Connection
from tacit.query.guard import HiddenOrMissing, is_missing_name
from tacit.query.names import NameFinder, TableMatch, respellings
from tacit.query.prepared import PreparedStatement
from tacit.query.statements import SqlOutcome
from tacit.references import TableName
from tacit.sql.dialect import Dialect
from tacit.sql.quoting import splice
from tacit.sql.statement import Effect, Listing
from tacit.sql.tokens import Token, keyword_at
from tacit.text.nearest import nearest

_MAX_TABLES = 6
_MAX_COLUMNS = 120
_MAX_COLUMN_CANDIDATES = 3
_UNKNOWN_COLUMN = re.compile(r"Column '(.+)' cannot be resolved")
_TIME_SUFFIX = re.compile(r"(^|_)(date|day|time|timestamp|ts|at|on)$")


@dataclass
class Corrector:
    """Serves one call. After `run`, `prepared` is the statement that ran and `notes` say how its names were read."""

    prepared: PreparedStatement
    # Called only after a failure.
    _finder: Callable[[], NameFinder]
    # Gives the failed call again, with other SQL.
    _resend: Callable[[str], ToolCall]
    notes: list[str] = field(default_factory=list)

    def run(self, execute: Callable[[PreparedStatement], SqlOutcome]) -> SqlOutcome:
        """Executes the statement; once more, with its short names written out, if those were all that was wrong."""
        try:
            try:
                return execute(self.prepared)
            except TacitError as error:
                if not is_missing_name(error):
                    raise
                listing = self.prepared.statement.listing
                sql = self._complete_listing(listing, error) if listing else self._complete_tables(error)
            self.prepared = self.prepared.with_sql(sql)
            return execute(self.prepared)
        except QueryError as error:
            if error.name == "COLUMN_NOT_FOUND":
                self._explain_unknown_column(error)
            elif error.name == "EXCEEDED_TIME_LIMIT":
                error.hint = "Filter or aggregate more, or raise timeout_seconds."
            error.hint = error.hint or self.prepared.dialect.hint_for(error.message)
            raise

    def _complete_tables(self, error: TacitError) -> str:
        """A read whose short names can each mean one table, with those written out. Otherwise raises."""
        statement, quote = self.prepared.statement, self.prepared.dialect.quote_name
        matches = dict(self._missing_tables())
        unsettled = {parts: match for parts, match in matches.items() if not match.completion}
        meant = {parts: name for parts, match in matches.items() if (name := match.completion or match.correction)}
        edits = [(ref.start, ref.end, quote(meant[ref.parts])) for ref in statement.tables if ref.parts in meant]
        sql, is_write = splice(statement.text, edits), statement.effect is Effect.WRITE
        if matches and not unsettled and not is_write:
            self.notes += [f"read table {'.'.join(parts)} as {name}" for parts, name in meant.items()]
            return sql
        if isinstance(error, HiddenOrMissing) and unsettled:
            error = HiddenOrMissing(f"Table '{'.'.join(next(iter(unsettled)))}'")
        close = [*(name for match in unsettled.values() for name in match.candidates), *meant.values()]
        suggest_tables(error, [quote(name) for name in dict.fromkeys(close)], self.prepared.connection)
        # A guess at a write's target is shown, never offered ready to run.
        if matches and len(meant) == len(matches) and not (is_write and unsettled):
            error.retry = self._resend(sql)
        raise error

    def _missing_tables(self) -> Iterator[tuple[tuple[str, ...], TableMatch]]:
        finder = self._finder()
        for ref in list({ref.parts: ref for ref in self.prepared.statement.tables}.values())[: 2 * _MAX_TABLES]:
            name = self.prepared.full_name(ref)
            if name and finder.directory.table(name):
                continue
            if ref.parts[:-1] == ("information_schema",) and not name:
                catalogs = dict.fromkeys(table.catalog for table in finder.all_tables)
                views = [TableName(catalog, *ref.parts) for catalog in catalogs]
                yield ref.parts, TableMatch(completion=views[0] if len(views) == 1 else None, candidates=views)
            else:
                yield ref.parts, finder.match(ref.parts)

    def _complete_listing(self, listing: Listing, error: TacitError) -> str:
        """A listing gives names and no answer, so the nearest one is always offered."""
        finder, depth = self._finder(), listing.depth or 2
        scopes = list(dict.fromkeys(table[:depth] for table in finder.all_tables))
        fitting = [scope for scope in scopes if scope[depth - len(listing.scope) :] == listing.scope]
        close = fitting or [scope[:depth] for scope in finder.nearest_schemas(listing.scope)] or scopes
        if not close:
            raise error
        names = [self.prepared.dialect.quote_name(scope) for scope in close]
        sql = splice(self.prepared.statement.text, [listing.edit(names[0])])
        if len(fitting) == 1 and len(listing.scope) < depth:
            self.notes.append(f"listed {names[0]}")
            return sql
        error.hint, error.retry = f"Did you mean {', '.join(names[:_MAX_TABLES])}?", self._resend(sql)
        raise error

    def _explain_unknown_column(self, error: QueryError) -> None:
        """Adds the columns of the statement's tables to the error, and what the unknown one may have meant."""
        statement, dialect, directory = self.prepared.statement, self.prepared.dialect, self._finder().directory
        tables = {name: info.columns for name in self.prepared.tables[:_MAX_TABLES] if (info := directory.table(name))}
        written = match[1] if (match := _UNKNOWN_COLUMN.search(error.message)) else ""
        wrong = written.rpartition(".")[2].strip('"').lower()
        columns = {column.name.lower(): column for each in tables.values() for column in each}
        if tables:
            error.details["columns"] = {str(name): _listed(dialect, each, wrong) for name, each in tables.items()}
        tokens = [token for token in dialect.tokenize(statement.text) if token.kind != "comment"]
        if wrong in columns:
            owners = ", ".join(str(name) for name, each in tables.items() if any(c.name.lower() == wrong for c in each))
            error.hint = f"{wrong} is a column of {owners}; check its qualifier, and that the subquery selects it."
        elif any(keyword_at(tokens, n - 1) == "AS" and token.name == wrong for n, token in enumerate(tokens)):
            remedy = "repeat its expression, or use its position"
            error.hint = f"{wrong} is an alias. {dialect.title} takes one only in ORDER BY: {remedy}."
        elif close := _column_candidates(wrong, columns):
            error.hint = f"Did you mean {', '.join(f'{name} ({columns[name].type})' for name in close)}?"
            error.details["candidates"] = close
            meant = _columns_meant(wrong, columns)
            edits = list(_replacements(dialect, tokens, wrong, columns[meant[0]])) if len(meant) == 1 else []
            if edits and statement.effect is not Effect.WRITE:
                error.retry = self._resend(splice(statement.text, edits))
        elif any(token.kind == "quoted" and token.name == wrong for token in tokens):
            error.hint = "Double quotes name a column. Text goes in single quotes."


def suggest_tables(error: TacitError, names: Sequence[str], connection: Connection) -> None:
    if names:
        error.details["candidates"] = shown = list(names[:_MAX_TABLES])
        error.hint = f"Did you mean {', '.join(shown)}?"
    else:
        error.hint = f"{connection.tool('browse')} lists the tables."


def _columns_meant(wrong: str, columns: Mapping[str, ColumnInfo]) -> list[str]:
    """Other spellings of the name, or else the same moment under another suffix: `placed_ts` for `placed_date`."""
    stem = _TIME_SUFFIX.sub("", wrong)
    moments = [name for name in _time_columns(wrong, columns) if stem and _TIME_SUFFIX.sub("", name) == stem]
    return respellings(wrong, columns) or moments


def _column_candidates(wrong: str, columns: Mapping[str, ColumnInfo]) -> list[str]:
    def shared_words(name: str) -> int:
        """A word and its abbreviation count as one: `dep_delay` shares two with `departure_delay`."""
        pairs = (sorted((ours, theirs), key=len) for ours in wrong.split("_") for theirs in name.split("_"))
        return sum(len(short) > 2 and long.startswith(short) for short, long in pairs)

    close = sorted(nearest(wrong, columns, 10), key=lambda name: -shared_words(name))
    times = _time_columns(wrong, columns)
    ranked = [*_columns_meant(wrong, columns), *(name for name in close if name in times), *times, *close]
    return list(dict.fromkeys(ranked))[:_MAX_COLUMN_CANDIDATES]


def _time_columns(wrong: str, columns: Mapping[str, ColumnInfo]) -> list[str]:
    """The dates and times among the columns, if `wrong` is named like one."""
    if not _TIME_SUFFIX.search(wrong):
        return []
    return [name for name, column in columns.items() if column.type.startswith(("date", "time"))]


def _replacements(
    dialect: Dialect, tokens: list[Token], wrong: str, column: ColumnInfo
) -> Iterator[tuple[int, int, str]]:
    # Compared as a timestamp, `<= DATE '2025-01-31'` would leave out that last day.
    as_date = column.type.startswith("timestamp") and re.search(r"(^|_)(date|day)$", wrong)
    for index, token in enumerate(tokens):
        if token.name == wrong and keyword_at(tokens, index + 1) not in ("(", "."):
            first = index
            while keyword_at(tokens, first - 1) == ".":
                first -= 2
            name = "".join(each.text for each in tokens[first:index]) + dialect.quote_identifier(column.name)
            yield tokens[first].start, token.end, f"date({name})" if as_date else name


def _listed(dialect: Dialect, columns: tuple[ColumnInfo, ...], wrong: str) -> str:
    shown, more = columns, ""
    if len(columns) > _MAX_COLUMNS:
        close = nearest(wrong, (column.name for column in columns), _MAX_COLUMNS // 4)
        shown = tuple(sorted(columns, key=lambda column: column.name not in close)[: _MAX_COLUMNS // 2])
        more = f", and {len(columns) - len(shown)} more (describe the table to see them)"
    return ", ".join(f"{dialect.quote_identifier(column.name)} {column.type}" for column in shown) + more
