"""Writes the audit log. A row is committed before its call is answered."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.audit.event import AuditEvent
from tacit.audit.redaction import redact
from tacit.config.server import AuditSection
from tacit.references import parse_mcp_reference
from tacit.store.batching import Batcher
from tacit.store.engine import Store, StoreUnavailable
from tacit.store.jobs import Job, Jobs
from tacit.store.tables.audit import audit_events, audit_served_facts

log = logging.getLogger(__name__)

STATEMENT_TOOLS = ("trino_query", "trino_execute", "sql_query")
_STATEMENTS_RAN = "audit.statements"
_FOLLOW_DELAY_SECONDS = 2.0
_FOLLOW_BATCH = 200
_INSERT = audit_events.insert().inline()


class AuditLog:
    def __init__(self, section: AuditSection, store: Store, jobs: Jobs) -> None:
        self._section = section
        self._store = store
        self._jobs = jobs
        self._group_commit = Batcher(self._commit)
        self._followers_due = 0.0

    def parameters(self, arguments: Mapping[str, Any], private: Sequence[str] = ()) -> dict[str, Any] | None:
        """The arguments as they may be stored."""
        if not arguments or not self._section.log_parameters:
            return None
        return redact(arguments, self._section.redact_keys, private)

    def record(self, *events: AuditEvent) -> None:
        """Returns once the rows are committed. Rows that arrive during a commit share the next one."""
        self._group_commit.submit(events)

    def complete(self, *events: AuditEvent) -> None:
        """Fills in the outcome of rows that were recorded before their calls ran."""
        with self._store.write() as db:
            for event in events:
                db.execute(audit_events.update().where(audit_events.c.id == event.id), vars(event))
            if served := _served_facts(events):
                db.execute(audit_served_facts.insert(), served)

    def record_action(
        self, caller: Caller, action: str, parameters: Mapping[str, Any] | None = None, *, source: str = "admin"
    ) -> None:
        """A change made outside a tool call, such as `persona.create`. Joins the ambient transaction."""
        event = AuditEvent(
            tool_name=action,
            user_id=caller.user_id,
            user_email=caller.email,
            persona=caller.persona,
            parameters=self.parameters(parameters or {}),
            success=True,
            source=source,
            event_kind="admin_action",
        )
        with self._store.write() as db:
            db.execute(_INSERT, vars(event))

    def get(self, caller: Caller, event_id: str) -> AuditEvent | None:
        """A call's text is its caller's and the administrators' alone."""
        with self._store.read() as db:
            row = db.execute(audit_events.select().where(audit_events.c.id == event_id)).first()
        return AuditEvent.from_row(row) if row and (caller.is_admin or row.user_id == caller.user_id) else None

    def served_to(self, fact_id: str, limit: int = 1000, offset: int = 0) -> list[AuditEvent]:
        """The calls whose `knowledge_served` names this memory or insight, newest first."""
        served = (
            audit_events.select()
            .join(audit_served_facts, audit_served_facts.c.event_id == audit_events.c.id)
            .where(audit_served_facts.c.fact_id == fact_id)
            .order_by(audit_events.c.seq.desc())
        )
        with self._store.read() as db:
            return [AuditEvent.from_row(row) for row in db.execute(served.limit(limit).offset(offset))]

    def statements_before(self, event: AuditEvent, limit: int = 5) -> list[AuditEvent]:
        """The same session's earlier statements, latest first."""
        earlier = audit_events.select().where(
            audit_events.c.session_id == event.session_id,
            audit_events.c.user_id == event.user_id,
            audit_events.c.timestamp < event.timestamp,
            audit_events.c.tool_name.in_(STATEMENT_TOOLS),
        )
        with self._store.read() as db:
            rows = db.execute(earlier.order_by(audit_events.c.timestamp.desc()).limit(limit))
            return [AuditEvent.from_row(row) for row in rows]

    def question_before(self, event: AuditEvent) -> str:
        """What the same session last searched for."""
        searches = sa.select(audit_events.c.parameters).where(
            audit_events.c.session_id == event.session_id,
            audit_events.c.user_id == event.user_id,
            audit_events.c.timestamp < event.timestamp,
            audit_events.c.tool_name == "search",
        )
        with self._store.read() as db:
            arguments = db.scalar(searches.order_by(audit_events.c.timestamp.desc()).limit(1)) or {}
        return str(arguments.get("intent") or "")

    def follow(self, name: str, handler: Callable[[AuditEvent], object]) -> None:
        """Hands each statement's row, failed or not, to `handler` in the background, in order.

        It is for learning: after a crash a row may come twice, and one whose commit was overtaken may be missed.
        """
        cursor_name = f"audit.follower.{name}"

        def read_on(job: Job) -> None:
            self._followers_due = 0.0
            while rows := self._statements_after(self._store.value(cursor_name) or 0):
                job.stopping.check()
                for row in rows:
                    try:
                        handler(AuditEvent.from_row(row))
                    except StoreUnavailable:
                        raise
                    except Exception:
                        log.exception("%s could not learn from call %s", name, row.id)
                self._store.set_value(cursor_name, rows[-1].seq)

        self._jobs.subscribe(_STATEMENTS_RAN, name, read_on)

    def _statements_after(self, seq: int) -> Sequence[sa.Row[Any]]:
        later = audit_events.select().where(audit_events.c.seq > seq, audit_events.c.tool_name.in_(STATEMENT_TOOLS))
        with self._store.read() as db:
            return db.execute(later.order_by(audit_events.c.seq).limit(_FOLLOW_BATCH)).all()

    def _commit(self, groups: Sequence[Sequence[AuditEvent]]) -> None:
        events = [event for group in groups for event in group]
        rows, served = [vars(event) for event in events], _served_facts(events)
        # One delayed job covers every statement until it is due, so most calls queue nothing.
        wakes = time.monotonic() >= self._followers_due and any(event.tool_name in STATEMENT_TOOLS for event in events)
        if not (served or wakes):
            self._store.write_alone(_INSERT, rows)
            return
        with self._store.write() as db:
            db.execute(_INSERT, rows)
            if served:
                db.execute(audit_served_facts.insert(), served)
            if wakes:
                self._followers_due = time.monotonic() + _FOLLOW_DELAY_SECONDS
                self._jobs.publish(_STATEMENTS_RAN, delay=_FOLLOW_DELAY_SECONDS)


def _served_facts(events: Sequence[AuditEvent]) -> list[dict[str, str]]:
    served = {
        (reference.id, event.id)
        for event in events
        for reference in map(parse_mcp_reference, event.knowledge_served or ())
        if reference and reference.type in ("insight", "memory")
    }
    return [{"fact_id": fact, "event_id": event} for fact, event in served]
