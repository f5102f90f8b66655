"""Decides whether a statement may run, and in what form."""

from collections import defaultdict
from dataclasses import replace

from tacit.access.caller import Caller
from tacit.connectors.engine import ALL_ROWS, Engine, QueryError, QueryRequest, QueryResult
from tacit.errors import TacitError, Unauthorized
from tacit.query.access import engine_user, persona_allows
from tacit.query.connection import Connection
from tacit.references import TableName, quote_identifier
from tacit.sql.quoting import literal, splice
from tacit.sql.statement import Effect, Statement
from tacit.sql.tables import TableRef

MISSING_NAME_ERRORS = frozenset(
    {"TABLE_NOT_FOUND", "SCHEMA_NOT_FOUND", "CATALOG_NOT_FOUND", "MISSING_CATALOG_NAME", "MISSING_SCHEMA_NAME"}
)
_LISTS_TABLES = ("tables", "columns", "views", "table_privileges")


class WriteRefused(TacitError):
    """The statement would, or could, change something."""


class HiddenOrMissing(Unauthorized):
    """A persona with barred tables gets these same words for a name that is barred and one that does not exist."""

    def __init__(self, what: str = "A table, schema or catalog that this names") -> None:
        super().__init__(f"{what} does not exist, or your persona may not use it.")


def is_missing_name(error: TacitError) -> bool:
    return isinstance(error, HiddenOrMissing) or (isinstance(error, QueryError) and error.name in MISSING_NAME_ERRORS)


def check(caller: Caller, connection: Connection, engine: Engine, statement: Statement, *, may_write: bool) -> None:
    """Raises unless the caller may run the statement here."""
    if statement.effect is Effect.SESSION:
        raise TacitError(
            f"{statement.verb} is not available: each call runs in a session of its own.",
            hint="Send the query itself, with full table names.",
        )
    if not may_write and (statement.effect is Effect.WRITE or statement.pass_through):
        raise _write_refused(connection, statement)
    if not connection.config.allow_system_runtime and _may_read_runtime(engine, statement):
        raise Unauthorized(
            "system.runtime is barred: it shows other people's queries.",
            hint="An administrator can open it with the connection's allow_system_runtime.",
        )
    if caller.bound_to_tables:
        _check_bounds(caller, engine, statement)


def _write_refused(connection: Connection, statement: Statement) -> WriteRefused:
    what = f"{statement.verb} is a write"
    if statement.effect is not Effect.WRITE:
        what = f"The table function {statement.pass_through[0]} hands its text to another system, which may write"
    if connection.config.read_only:
        return WriteRefused(f"{what}, and the connection {connection.name!r} is read-only.")
    return WriteRefused(f"{what}, and this call is read-only.", hint="Writes go through trino_execute.")


def _may_read_runtime(engine: Engine, statement: Statement) -> bool:
    catalog, schema = engine.default_catalog, engine.default_schema
    if statement.fully_traced:
        return any(name[:2] == ("system", "runtime") for name in statement.table_names(catalog, schema))
    return {"system", "runtime"} <= statement.identifiers | {catalog, schema}


def _check_bounds(caller: Caller, engine: Engine, statement: Statement) -> None:
    schemas = {name.schema for name in statement.table_names(engine.default_catalog, engine.default_schema)}
    if statement.explained and (statement.listing or "information_schema" in schemas):
        # Its plan, or its statistics, would hold the names that the listing leaves out.
        raise Unauthorized("Your persona may run a listing of names, but not explain or measure it.")
    if not statement.fully_traced:
        raise Unauthorized(
            "Your persona may use only some tables, and the tables of this statement can't be told for certain.",
            hint="Check its syntax, or write it in plainer SQL.",
        )
    for ref in statement.tables:
        name = ref.complete(engine.default_catalog, engine.default_schema)
        if name is None or not may_name(caller, name):
            raise HiddenOrMissing
        if name.schema == "information_schema" and statement.tree is None and "stats" in statement.identifiers:
            raise HiddenOrMissing
    if statement.listing and not may_list(caller, _scope(engine, statement)):
        raise HiddenOrMissing


def may_name(caller: Caller, name: TableName) -> bool:
    """The `system` catalog lists the names in every other one, so a persona with barred tables can't use it."""
    if not caller.bound_to_tables:
        return True
    if name.schema == "information_schema":
        return may_list(caller, (name.catalog,)) and name.table in (*_LISTS_TABLES, "schemata")
    return name.catalog != "system" and persona_allows(caller, name)


def may_list(caller: Caller, scope: tuple[str | None, ...]) -> bool:
    """Whether the caller may know of this catalog, or this schema of a catalog."""
    if not caller.bound_to_tables or not scope:
        return True
    catalog, schema = (*scope, "information_schema")[:2]
    if catalog is None or schema is None or catalog == "system":
        return False
    return caller.allows_catalog(catalog) if schema == "information_schema" else caller.allows_schema(catalog, schema)


def _scope(engine: Engine, statement: Statement) -> tuple[str | None, ...]:
    assert statement.listing
    given, depth = statement.listing.scope, ("catalogs", "schemas", "tables").index(statement.listing.level)
    return (engine.default_catalog, engine.default_schema)[: depth - len(given)] + given


def run_within_bounds(
    caller: Caller, connection: Connection, engine: Engine, statement: Statement, request: QueryRequest
) -> QueryResult:
    """Runs a checked statement for a persona with barred tables, so that no listing shows those."""
    try:
        if statement.listing is None or statement.listing.is_definition:
            # With every name in full, the engine reads just the tables that were checked.
            edits = [_bounded(caller, connection, engine, statement, ref, request) for ref in statement.tables]
            return engine.execute(replace(request, sql=splice(statement.text, edits)))
        result = engine.execute(replace(request, max_rows=ALL_ROWS))
    except QueryError as error:
        raise (HiddenOrMissing() if is_missing_name(error) else error) from None
    scope = _scope(engine, statement)
    if statement.listing.level != "tables":
        rows = [row for row in result.rows if may_list(caller, (*scope, row[0]))]
    else:
        rows = [row for row in result.rows if may_name(caller, TableName(str(scope[0]), str(scope[1]), row[0]))]
    return replace(result, rows=rows[: request.max_rows], truncated=len(rows) > request.max_rows)


def _bounded(
    caller: Caller, connection: Connection, engine: Engine, statement: Statement, ref: TableRef, request: QueryRequest
) -> tuple[int, int, str]:
    name = ref.complete(engine.default_catalog, engine.default_schema)
    assert name
    if name.schema != "information_schema" or statement.tree is None:
        return ref.start, ref.end, name.sql
    condition = _visible_rows(caller, engine, name, replace(request, user=engine_user(caller, connection)))
    hidden = not connection.is_embedded and name.table == "columns" and "comment" in statement.identifiers
    # The LIMIT keeps the caller's own conditions off barred rows, whose names an error could otherwise quote.
    rows = f"(SELECT *{', comment' * hidden} FROM {name.sql} WHERE {condition} LIMIT {ALL_ROWS})"
    return ref.start, ref.end, rows if ref.has_alias else f"{rows} AS {quote_identifier(name.table)}"


def _visible_rows(caller: Caller, engine: Engine, view: TableName, request: QueryRequest) -> str:
    if view.table == "schemata":
        schemas = [*engine.schemas(view.catalog, user=request.user), "information_schema"]
        return f"schema_name IN ({', '.join(literal(s) for s in schemas if may_list(caller, (view.catalog, s)))})"
    listing = f"SELECT table_schema, table_name FROM {view._replace(table='tables').sql}"
    everything = replace(request, sql=listing, max_rows=ALL_ROWS, max_bytes=None, on_progress=None)
    visible = defaultdict(list)
    for schema, table in engine.execute(everything).rows:
        if may_name(caller, TableName(view.catalog, schema, table)):
            visible[schema].append(literal(table))
    conditions = [f"(table_schema = {literal(s)} AND table_name IN ({', '.join(t)}))" for s, t in visible.items()]
    return " OR ".join(conditions) or "FALSE"
