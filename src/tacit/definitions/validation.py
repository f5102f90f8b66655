"""Completes a definition's table name, and tries its SQL before it is saved."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import SqlDefinition
from tacit.connectors.engine import QueryError
from tacit.definitions.observed import with_observations
from tacit.errors import InvalidArguments, NotFound, Unavailable
from tacit.query.names import name_parts
from tacit.references import TableName, quote_identifier
from tacit.sql.fragments import columns_in, is_aggregate
from tacit.sql.literals import typed_value
from tacit.text.nearest import nearest

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog
    from tacit.catalog.model.types import Table
    from tacit.query.services import QueryServices

_TIMEOUT_SECONDS = 10
NO_SUCH_TABLE = ("TABLE_NOT_FOUND", "SCHEMA_NOT_FOUND", "CATALOG_NOT_FOUND")
ENGINE_BUSY = ("EXCEEDED_TIME_LIMIT", "QUERY_QUEUE_FULL", "SERVER_STARTING_UP", "SERVER_SHUTTING_DOWN")


@dataclass(frozen=True)
class Validator:
    _query: QueryServices
    _catalog: Catalog

    def validate(self, caller: Caller, given: SqlDefinition) -> SqlDefinition:
        """With no engine to ask, the catalog's columns decide and the result is not marked `validated`."""
        definition, table, target = self._completed(caller, given)
        _require_sense(definition, table)
        try:
            self._run(caller, definition, probe(definition))
        except QueryError as error:
            only_catalogued = error.name in NO_SUCH_TABLE and any(each and not each.live for each in (table, target))
            if not only_catalogued and error.name not in ENGINE_BUSY:
                if error.name == "COLUMN_NOT_FOUND":
                    _require_columns(definition, table, target)
                raise _refusal(definition, error.message) from error
        except (Unavailable, NotFound):
            _require_columns(definition, table, target)
        else:
            definition = replace(definition, validated=True)
            # What masked columns seem to hold says nothing about the table.
            if table and not any(column.masked for column in table.columns):
                return with_observations(definition, table, lambda sql: self._run(caller, definition, sql)[0])
        return definition

    def complete(self, definition: SqlDefinition) -> SqlDefinition:
        """Fill in the URN and columns of one that comes from a tool which has run it already, such as dbt."""
        return definition if definition.urn else self._completed(Caller.system(), definition)[0]

    def _run(self, caller: Caller, definition: SqlDefinition, sql: str) -> Sequence[Sequence[Any]]:
        connection = definition.connection or None
        return self._query.sql.run(caller, sql, connection=connection, timeout_seconds=_TIMEOUT_SECONDS).result.rows

    def _completed(self, caller: Caller, given: SqlDefinition) -> tuple[SqlDefinition, Table | None, Table | None]:
        """With the catalog's entries for its table and for the table that it joins."""
        name, urn, table = self._resolved(caller, given, given.table)
        connection = given.connection or (table.location.connection if table and table.location and table.live else "")
        fragments = [fragment for fragment in (given.sql, given.filter) if fragment]
        columns = [*(name for sql in fragments for name in columns_in(sql)), *given.key, given.column]
        needed = tuple(dict.fromkeys(column.lower() for column in columns if column))
        definition = replace(given, table=name.sql, urn=urn, connection=connection, columns=needed)
        if not given.target:
            return definition, table, None
        name, urn, target = self._resolved(caller, given, given.target)
        return replace(definition, target=name.sql, target_urn=urn), table, target

    def _resolved(self, caller: Caller, given: SqlDefinition, written: str) -> tuple[TableName, str, Table | None]:
        resolution = self._catalog.resolve(caller, written, connection=given.connection or None)
        table = resolution.table
        if table and table.location:
            place = table.location
            return place.name, table.urn, table
        name = _full_name(given, table.name if table else written, resolution.candidates)
        return name, table.urn if table else self._catalog.urn_of(name, connection=given.connection or None), table


def _full_name(definition: SqlDefinition, written: str, candidates: tuple[Table, ...]) -> TableName:
    parts = name_parts(written)
    if len(parts) == 3 and "/" not in written:
        return TableName(*parts)
    if candidates:
        raise _refusal(definition, f"{written} may mean {' or '.join(table.name for table in candidates[:5])}.")
    raise _refusal(definition, f"no table is known as {written}; write its name as catalog.schema.table.")


def probe(definition: SqlDefinition) -> str:
    """A statement that the engine must analyse whole, that names every table involved, and that reads no row."""
    if definition.kind == "joins":
        on = f"a.{_listed([definition.column])} = b.{_listed([definition.target_column])}"
        return f"SELECT 1 FROM {definition.table} a JOIN {definition.target} b ON {on} LIMIT 0"
    selected = definition.sql if definition.is_term else _listed([*definition.key, definition.column]) or "1"
    conditions = [definition.filter, definition.sql if definition.kind in ("segment", "always") else ""]
    where = " AND ".join(f"({condition})" for condition in conditions if condition) or "TRUE"
    return f"SELECT {selected} FROM {definition.table} WHERE {where} LIMIT 0"


def _listed(columns: Iterable[str]) -> str:
    return ", ".join(quote_identifier(column.lower()) for column in columns if column)


def _require_sense(definition: SqlDefinition, table: Table | None) -> None:
    """Mistakes that the engine would let pass."""
    if definition.sql and is_aggregate(definition.sql) != (definition.kind == "measure"):
        remedy = "an aggregate, such as SUM(amount)" if definition.kind == "measure" else "a condition on one row"
        raise _refusal(definition, f"{'a ' if definition.is_term else ''}{definition.kind} must be {remedy}.")
    if definition.kind == "always" and not columns_in(definition.sql):
        raise _refusal(definition, "its condition tests no column of the table.")
    if definition.column.lower() in map(str.lower, definition.key):
        raise _refusal(definition, f"{definition.column} orders the versions of a key, so it can't be part of the key.")
    column = table.column(definition.column) if table and definition.values else None
    for value in definition.values:
        if column and typed_value(value, column.type) is None:
            raise _refusal(definition, f"{value!r} is no value of {column.name}, whose type is {column.type}.")


def _require_columns(definition: SqlDefinition, own: Table | None, target: Table | None) -> None:
    """Only a crawl or a schema lists every column; notes on a few of them prove nothing about the rest."""
    for table, column in [*((own, column) for column in definition.columns), (target, definition.target_column)]:
        names = [each.name for each in table.columns if each.type] if table else []
        if table and names and not table.column(column):
            near = nearest(column, names, 1)
            others = f"Did you mean {near[0]}?" if near else f"It has {', '.join(names[:30])}."
            raise _refusal(definition, f"{table.name} has no column {column}. {others}")


def _refusal(definition: SqlDefinition, cause: str) -> InvalidArguments:
    subject = f"{definition.kind} rule on {definition.table}" if definition.is_rule else ""
    subject = subject or f'definition of "{definition.term}"'
    return InvalidArguments(f"The {subject} is not valid: {cause}", hint="Correct it and save again.")
