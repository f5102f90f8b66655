"""Decides whether a statement may run, and in what form."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from tacit.access.caller import Caller
from tacit.connectors.engine import ALL_ROWS, Engine, QueryError, QueryRequest, QueryResult
from tacit.errors import TacitError, Unauthorized
from tacit.query.access import persona_allows
from tacit.query.connection import Connection
from tacit.query.prepared import PreparedStatement
from tacit.references import TableName
from tacit.sql.quoting import splice
from tacit.sql.spans import Edit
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


def check(caller: Caller, prepared: PreparedStatement, *, may_write: bool) -> None:
    """Raises unless the caller may run the statement."""
    connection, statement = prepared.connection, prepared.statement
    if statement.effect is Effect.SESSION:
        raise TacitError(
            f"{statement.verb} is not available: each call runs in a session of its own.",
            hint="Send the query itself, with full table names.",
        )
    if not may_write and (statement.effect is Effect.WRITE or statement.pass_through):
        raise _write_refused(connection, statement)
    if statement.refusal:
        raise WriteRefused(f"{statement.refusal}, which a read-only connection does not allow.")
    if statement.reads_system_catalog and caller.is_confined:
        raise Unauthorized(
            "Some tables or columns are closed to you, so the system catalogs and their functions are too.",
            hint=f"Use information_schema.tables and information_schema.columns, or {connection.tool('browse')}.",
        )
    if not connection.config.allow_system_runtime and (statement.session_view or _may_read_runtime(prepared)):
        raise Unauthorized(
            f"{statement.session_view or 'system.runtime'} is barred: it shows other people's queries.",
            hint="An administrator can open it with the connection's allow_system_runtime.",
        )
    if caller.bound_to_tables:
        _check_tables(caller, prepared)


def _write_refused(connection: Connection, statement: Statement) -> WriteRefused:
    what = f"{statement.verb} is a write"
    if statement.effect is not Effect.WRITE:
        what = f"The table function {statement.pass_through[0]} hands its text to another system, which may write"
    if connection.config.read_only:
        return WriteRefused(f"{what}, and the connection {connection.name!r} is read-only.")
    return WriteRefused(f"{what}, and this call is read-only.", hint="Writes go through trino_execute.")


def _may_read_runtime(prepared: PreparedStatement) -> bool:
    if prepared.statement.fully_traced:
        return any(name[:2] == ("system", "runtime") for name in prepared.tables)
    return {"system", "runtime"} <= prepared.statement.identifiers | {prepared.default_catalog, prepared.default_schema}


def _check_tables(caller: Caller, prepared: PreparedStatement) -> None:
    statement, schemas = prepared.statement, {name.schema for name in prepared.tables}
    if statement.explained and (statement.listing or "information_schema" in schemas):
        # Its plan, or its statistics, would hold the names that the listing leaves out.
        raise Unauthorized("Your persona may run a listing of names, but not explain or measure it.")
    if not statement.fully_traced:
        raise Unauthorized(
            "Your persona may use only some tables, and the tables of this statement can't be told for certain.",
            hint="Check its syntax, or write it in plainer SQL.",
        )
    for ref in statement.tables:
        name = prepared.full_name(ref)
        if name is None or not may_name(caller, name):
            raise HiddenOrMissing
        if name.schema == "information_schema" and statement.tree is None and "stats" in statement.identifiers:
            raise HiddenOrMissing
    if statement.listing and not may_list(caller, _listed_scope(prepared)):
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


def _listed_scope(prepared: PreparedStatement) -> tuple[str | None, ...]:
    assert prepared.statement.listing
    return prepared.statement.listing.complete(prepared.default_catalog, prepared.default_schema)


def run_restricted(
    caller: Caller,
    prepared: PreparedStatement,
    request: QueryRequest,
    masks: list[Edit],
    send: Callable[[QueryRequest], QueryResult],
) -> QueryResult:
    """Runs a checked statement for a persona with barred tables, so that no listing shows those.

    `masks` are the edits that mask columns. They name their tables in full already.
    """
    statement = prepared.statement
    try:
        if statement.listing is None or statement.listing.is_definition:
            replaced = {edit.end for edit in masks}
            rest = [ref for ref in statement.tables if ref.end not in replaced]
            edits = [*masks, *((ref.start, ref.end, _source_for(caller, prepared, ref, request)) for ref in rest)]
            return send(replace(request, sql=splice(statement.text, edits)))
        result = send(replace(request, max_rows=ALL_ROWS))
    except QueryError as error:
        raise (HiddenOrMissing() if is_missing_name(error) else error) from None
    scope = _listed_scope(prepared)
    if statement.listing.level != "tables":
        rows = [row for row in result.rows if may_list(caller, (*scope, row[0]))]
    else:
        rows = [row for row in result.rows if may_name(caller, TableName(str(scope[0]), str(scope[1]), row[0]))]
    return replace(result, rows=rows[: request.max_rows], truncated=len(rows) > request.max_rows)


def _source_for(caller: Caller, prepared: PreparedStatement, ref: TableRef, request: QueryRequest) -> str:
    """What the engine reads in place of a table: its full name, as checked, or a subquery of its visible rows."""
    name, statement, dialect = prepared.full_name(ref), prepared.statement, prepared.dialect
    assert name
    if name.schema != "information_schema" or statement.tree is None:
        return prepared.full_sql(ref)
    condition = _visible_rows(caller, prepared.engine, name, request)
    # Trino leaves this column out of `*`.
    wants_comment = name.table == "columns" and "comment" in statement.identifiers
    is_trino = prepared.connection.kind == "trino" and not prepared.connection.is_embedded
    columns = "*, comment" if wants_comment and is_trino else "*"
    # The LIMIT keeps the caller's own conditions off barred rows, whose names an error could otherwise quote.
    rows = f"(SELECT {columns} FROM {dialect.quote_name(name)} WHERE {condition} LIMIT {ALL_ROWS})"
    return rows if ref.has_alias else f"{rows} AS {dialect.quote_identifier(name.table)}"


def _visible_rows(caller: Caller, engine: Engine, view: TableName, request: QueryRequest) -> str:
    """A condition on a view of `information_schema`."""
    literal = engine.dialect.quote_text
    if view.table == "schemata":
        schemas = [*engine.schemas(view.catalog, user=request.user), "information_schema"]
        return f"schema_name IN ({', '.join(literal(s) for s in schemas if may_list(caller, (view.catalog, s)))})"
    listing = engine.dialect.list_tables(view.catalog)
    everything = replace(
        request, sql=listing, max_rows=ALL_ROWS, max_bytes=None, on_progress=None, own_limit=None, confined=False
    )
    visible = defaultdict(list)
    for schema, table in engine.execute(everything).rows:
        if may_name(caller, TableName(view.catalog, schema.lower(), table.lower())):
            visible[schema].append(literal(table))
    conditions = [f"(table_schema = {literal(s)} AND table_name IN ({', '.join(t)}))" for s, t in visible.items()]
    return " OR ".join(conditions) or "FALSE"
