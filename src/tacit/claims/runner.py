"""Making a check's call as a given user."""

from contextlib import suppress
from dataclasses import dataclass, replace

from tacit.access.caller import Caller
from tacit.claims.check import Check
from tacit.claims.judge import judge_reply, judge_rows
from tacit.claims.model import CheckOutcome, Verdict
from tacit.config.pages import ClaimsSection
from tacit.errors import Cancelled, InvalidArguments, TacitError, Unauthorized
from tacit.query.apis.calls import ApiCall
from tacit.query.services import QueryServices
from tacit.sql.statement import Effect, parse

_MAX_REASON_CHARACTERS = 400


@dataclass(frozen=True)
class Runner:
    _settings: ClaimsSection
    _query: QueryServices

    def run(self, author: Caller, check: Check) -> CheckOutcome:
        """Whatever keeps the call from giving an answer leaves the claim unverified, never refuted."""
        check = self.with_tool(author, check)
        try:
            if not author.allows_tool(check.call.tool):
                raise Unauthorized(f"Its author may not call {check.call.tool}.")
            return self._query_rows(author, check, check.sql) if check.sql else self._get(author, check)
        except Cancelled:
            raise
        except TacitError as error:
            return CheckOutcome(Verdict.UNVERIFIED, reason=error.message[:_MAX_REASON_CHARACTERS])

    def open_to(self, caller: Caller, check: Check) -> bool:
        """Whether the caller could make the check's call themselves."""
        if not caller.allows_tool(self.with_tool(caller, check).call.tool):
            return False
        try:
            if check.sql:
                prepared = self._query.sql.authorize(caller, check.sql, connection=check.connection)
                readable = self._query.access.readable(caller, prepared.connection.name, prepared.tables)
                return readable.issuperset(prepared.tables) and not self._query.masker.may_mask(caller, prepared)
            self._query.apis.authorize(caller, self._api_call(check))
        except TacitError:
            return False
        return True

    def with_tool(self, caller: Caller, check: Check) -> Check:
        """The check, naming the tool of the engine that would run it."""
        if check.sql and self._query.connections.has_postgres:
            with suppress(TacitError):
                connection = self._query.sql.prepare(caller, check.sql, check.connection).connection
                return replace(check, query_tool=connection.tool("query"))
        return check

    def _query_rows(self, author: Caller, check: Check, sql: str) -> CheckOutcome:
        outcome = self._query.sql.run(
            author,
            sql,
            connection=check.connection,
            limit=self._settings.max_rows,
            timeout_seconds=int(self._settings.timeout.total_seconds()),
        )
        if outcome.masked:
            return CheckOutcome(Verdict.UNVERIFIED, reason=f"{next(iter(outcome.masked))} is masked for its author.")
        result = outcome.result
        names = [column.name for column in result.columns]
        if len(set(names)) < len(names):
            names = [f"{name}_{position}" for position, name in enumerate(names)]
        rows = [dict(zip(names, row, strict=True)) for row in result.rows]
        return judge_rows(check.expect, rows, complete=not result.truncated)

    def _get(self, author: Caller, check: Check) -> CheckOutcome:
        reply = self._query.apis.invoke(author, self._api_call(check), read_only=True)
        if not reply.ok:
            return CheckOutcome(Verdict.UNVERIFIED, reason=f"The API answered with status {reply.status}.")
        return judge_reply(check.expect, reply.body, complete=reply.next_page is None)

    def _api_call(self, check: Check) -> ApiCall:
        return ApiCall(**check.call.arguments, timeout_seconds=self._settings.timeout.total_seconds())


def tables_read(check: Check) -> set[str]:
    """The short names of the tables that a check reads. Raises for SQL that is not one read."""
    if not check.sql:
        return set()
    statement = parse(check.sql)
    if statement.effect in (Effect.WRITE, Effect.SESSION):
        raise InvalidArguments(f"A check must only read; this one is {statement.verb}.", hint="Give one SELECT.")
    return {name.table for name in statement.table_names("any", "any")}
