"""Verified queries: taken from the call that a capture cites, and validated by the engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tacit.access.caller import Caller
from tacit.audit.log import STATEMENT_TOOLS, AuditLog
from tacit.connectors.engine import QueryError
from tacit.definitions.validation import ENGINE_BUSY, NO_SUCH_TABLE
from tacit.errors import InvalidArguments, NotFound, TacitError, Unavailable
from tacit.memory.stated import VerifiedQuery
from tacit.sql.quoting import splice
from tacit.sql.statement import Effect, parse
from tacit.text.output import clip

if TYPE_CHECKING:
    from tacit.audit.event import AuditEvent
    from tacit.catalog.catalog import Catalog
    from tacit.query.prepared import PreparedStatement
    from tacit.query.services import QueryServices

MAX_QUERY_CHARS = 20_000
_MAX_QUESTION_CHARS = 500
_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class QueryValidator:
    """Every method may wait for the engine, so none is for use inside a write."""

    _query: QueryServices
    _catalog: Catalog
    _audit: AuditLog

    def parse(self, caller: Caller, given: Mapping[str, Any]) -> VerifiedQuery:
        """From `{sql, question?, connection?}`."""
        is_text = all(isinstance(value, str) for value in given.values())
        if not is_text or not given.get("sql") or given.keys() - {"sql", "question", "connection"}:
            raise InvalidArguments("query must be {sql, question?, connection?}, each of them text.")
        if len(given["sql"]) > MAX_QUERY_CHARS or len(given.get("question", "")) > _MAX_QUESTION_CHARS:
            raise InvalidArguments(
                f"A query's sql takes up to {MAX_QUERY_CHARS:,} characters, and its question {_MAX_QUESTION_CHARS}."
            )
        sql, connection = given["sql"].strip(), given.get("connection", "")
        self.validate(caller, sql, connection)
        prepared = self._query.sql.authorize(caller, sql, connection or None)
        if not prepared.tables:
            raise InvalidArguments("The query reads no table.", hint="Give a SELECT on the warehouse.")
        urns = tuple(self._catalog.urn_of(name, connection=prepared.connection.name) for name in prepared.tables)
        return VerifiedQuery(sql, given.get("question", "").strip(), connection, urns)

    def cited(self, caller: Caller, call_ids: Sequence[str]) -> VerifiedQuery | None:
        """The last of these calls that was the caller's own query of a table. Raises if it no longer runs."""
        for call in (self._audit.get(caller, id_) for id_ in reversed(call_ids)):
            if call and call.user_id == caller.user_id and (prepared := self._query_in(caller, call)):
                sql, name = prepared.statement.text, prepared.connection.name
                given = {
                    "sql": sql,
                    "question": clip(call.purpose or self._audit.question_before(call), _MAX_QUESTION_CHARS),
                }
                if self._query.sql.prepare(caller, sql).connection.name != name:
                    given["connection"] = name
                with suppress(TacitError):
                    return self.parse(caller, given)
                # The call may have run only because its short table names were completed.
                return self.parse(caller, given | {"sql": self._with_full_names(caller, prepared)})
        return None

    def validate(self, caller: Caller, sql: str, connection: str = "") -> bool:
        """Raises `InvalidArguments` unless it is a read that runs. False if no engine can judge it now."""
        statement = parse(sql)
        if statement.effect in (Effect.WRITE, Effect.SESSION):
            raise InvalidArguments("A saved query must only read.", hint="Give a SELECT.")
        try:
            prepared = self._query.sql.prepare(caller, sql, connection or None)
            if statement.verb not in ("SHOW", "DESCRIBE"):
                prepared = prepared.with_sql(prepared.dialect.plans["validate"].format(prepared.statement.text))
            self._query.sql.execute(caller, prepared, timeout_seconds=_TIMEOUT_SECONDS)
        except QueryError as error:
            if error.name in ENGINE_BUSY or (error.name in NO_SUCH_TABLE and self._only_catalogued(caller, sql)):
                return False
            raise InvalidArguments(f"The query does not run: {error.message}", hint="Correct its SQL.") from error
        except (Unavailable, NotFound):
            return False
        return True

    def _only_catalogued(self, caller: Caller, sql: str) -> bool:
        """Whether it reads a table that the catalog describes and that no engine here has."""
        tables = [self._catalog.resolve(caller, str(name)).table for name in parse(sql).tables]
        return all(tables) and any(table and not table.live for table in tables)

    def _query_in(self, caller: Caller, call: AuditEvent) -> PreparedStatement | None:
        arguments = call.parameters or {}
        sql = arguments.get("sql") or arguments.get("query")
        if not call.success or call.tool_name not in STATEMENT_TOOLS or not isinstance(sql, str):
            return None
        catalog, schema = (str(arguments.get(name) or "").lower() for name in ("catalog", "schema"))
        prepared = self._query.sql.prepare(caller, sql, call.connection, catalog=catalog, schema=schema)
        statement = prepared.statement
        is_query = statement.tree is not None and statement.effect is Effect.READ and not statement.explained
        return prepared if is_query and statement.tables and statement.verb != "SHOW" else None

    def _with_full_names(self, caller: Caller, prepared: PreparedStatement) -> str:
        edits = []
        for name in prepared.statement.tables:
            table = self._catalog.resolve(caller, str(name), connection=prepared.connection.name).table
            if table and (place := table.location):
                edits.append(
                    (name.start, name.end, prepared.dialect.quote_name((place.catalog, place.schema, place.table)))
                )
        return splice(prepared.statement.text, edits)
