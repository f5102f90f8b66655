"""Completes a definition's table name, and tries its SQL before it is saved."""

from __future__ import annotations

from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import SqlDefinition
from tacit.connectors.engine import QueryError
from tacit.errors import InvalidArguments, NotFound, Unavailable
from tacit.references import TableName, parse_dataset_urn, quote_identifier
from tacit.sql.fragments import columns_in, is_aggregate
from tacit.sql.tokens import dotted_name, tokenize

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog
    from tacit.catalog.model.types import Table
    from tacit.query.services import QueryServices

_TIMEOUT_SECONDS = 10
_NO_SUCH_TABLE = ("TABLE_NOT_FOUND", "SCHEMA_NOT_FOUND", "CATALOG_NOT_FOUND")
_ENGINE_BUSY = ("EXCEEDED_TIME_LIMIT", "QUERY_QUEUE_FULL", "SERVER_STARTING_UP", "SERVER_SHUTTING_DOWN")


class Validator:
    def __init__(self, query: QueryServices, catalog: Catalog) -> None:
        self._query = query
        self._catalog = catalog

    def validate(self, caller: Caller, given: SqlDefinition) -> SqlDefinition:
        """With no engine to ask, the catalog's columns decide and the result is not marked `validated`."""
        definition, table = self._completed(caller, given)
        if definition.kind != "unit" and is_aggregate(definition.sql) != (definition.kind == "measure"):
            remedy = "an aggregate, such as SUM(amount)" if definition.kind == "measure" else "a condition on one row"
            raise _refusal(definition, f"a {definition.kind} must be {remedy}.")
        try:
            self._query.sql.run(
                caller, _probe(definition), connection=definition.connection or None, timeout_seconds=_TIMEOUT_SECONDS
            )
        except QueryError as error:
            only_catalogued = error.name in _NO_SUCH_TABLE and table is not None and not table.live
            if not only_catalogued and error.name not in _ENGINE_BUSY:
                _require_columns(definition, table if error.name == "COLUMN_NOT_FOUND" else None)
                raise _refusal(definition, error.message) from error
        except (Unavailable, NotFound):
            _require_columns(definition, table)
        else:
            return replace(definition, validated=True)
        return definition

    def complete(self, definition: SqlDefinition) -> SqlDefinition:
        """Fill in the URN and columns of one that comes from a tool which has run it already, such as dbt."""
        return definition if definition.urn else self._completed(Caller.system(), definition)[0]

    def _completed(self, caller: Caller, given: SqlDefinition) -> tuple[SqlDefinition, Table | None]:
        resolution = self._catalog.resolve(caller, given.table, connection=given.connection or None)
        table = resolution.table
        if table and table.location:
            place = table.location
            name, urn = TableName(place.catalog, place.schema, place.table), table.urn
            connection = given.connection or (place.connection if table.live else "")
        else:
            name, connection = (
                _full_name(given, table.name if table else given.table, resolution.candidates),
                given.connection,
            )
            urn = table.urn if table else self._catalog.urn_of(name, connection=connection or None)
        fragments = [fragment for fragment in (given.sql, given.filter) if fragment]
        columns = [given.column.lower()] if given.column else [name for sql in fragments for name in columns_in(sql)]
        return replace(
            given, table=name.sql, urn=urn, connection=connection, columns=tuple(dict.fromkeys(columns))
        ), table


def _full_name(definition: SqlDefinition, written: str, candidates: tuple[Table, ...]) -> TableName:
    dataset = parse_dataset_urn(written)
    tokens = tokenize(dataset.name if dataset else written)
    parts, after = dotted_name(tokens, 0)
    if len(parts) == 3 and after == len(tokens):
        return TableName(*parts)
    if candidates:
        raise _refusal(definition, f"{written} may mean {' or '.join(table.name for table in candidates[:5])}.")
    raise _refusal(definition, f"no table is known as {written}; write its name as catalog.schema.table.")


def _probe(definition: SqlDefinition) -> str:
    """A statement that the engine must analyse whole, and that reads no row."""
    selected = quote_identifier(definition.column.lower()) if definition.kind == "unit" else definition.sql
    conditions = [definition.filter, definition.sql if definition.kind == "segment" else ""]
    where = " AND ".join(f"({condition})" for condition in conditions if condition) or "TRUE"
    return f"SELECT {selected} FROM {definition.table} WHERE {where} LIMIT 0"


def _require_columns(definition: SqlDefinition, table: Table | None) -> None:
    """Only a crawl or a schema lists every column; notes on a few of them prove nothing about the rest."""
    names = [column.name for column in table.columns if column.type] if table else []
    for column in definition.columns if table and names else ():
        if table and not table.column(column):
            nearest = get_close_matches(column, names, n=1)
            others = f"Did you mean {nearest[0]}?" if nearest else f"It has {', '.join(names[:30])}."
            raise _refusal(definition, f"{table.name} has no column {column}. {others}")


def _refusal(definition: SqlDefinition, cause: str) -> InvalidArguments:
    return InvalidArguments(
        f'The definition of "{definition.term}" is not valid: {cause}', hint="Correct it and save again."
    )
