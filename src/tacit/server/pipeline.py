"""The steps of every tool call, from a known identity to an audited reply."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tacit.access.caller import Caller, Identity, matches
from tacit.access.personas import Personas
from tacit.access.sessions import Sessions
from tacit.audit.event import AuditEvent
from tacit.audit.log import AuditLog
from tacit.config import Settings
from tacit.enrichment.enricher import Enricher
from tacit.enrichment.subject import Enrichment, Subject
from tacit.errors import (
    InternalError,
    PurposeRequired,
    RateLimited,
    Refusal,
    SearchRequired,
    TacitError,
    ToolCall,
    Unauthorized,
    Unavailable,
)
from tacit.references import mcp_reference
from tacit.server.arguments import argument_named, read_arguments, unknown_tool
from tacit.server.rate_limit import RateLimiter
from tacit.server.reply import Reply, error_reply, success_reply
from tacit.server.request import ToolRequest
from tacit.sql.statement import parse
from tacit.store.engine import Store
from tacit.tools.base import Arguments, Call, Result, Tool, ToolSchema

log = logging.getLogger(__name__)

_SQL_KINDS = ("trino", "postgres")
_BACKEND_KINDS = (*_SQL_KINDS, "s3", "datahub", "api")
_MAX_PURPOSE_CHARS = 1000
_MAX_ERROR_CHARS = 2000
# Room kept for `resolved` and the call's reference.
_RESERVED_CHARS = 500


@dataclass
class CallState:
    """One call's state. Each step fills in its part."""

    request: ToolRequest
    event: AuditEvent
    tool: ToolSchema | None
    arguments: dict[str, Any]
    sent_handle: str | None
    call: Call = field(init=False)
    valid: Arguments = field(init=False)
    result: Result = field(init=False)
    reply: Reply = field(init=False)
    enrichment: Enrichment = field(default_factory=Enrichment)
    blocks: list[dict[str, Any]] = field(default_factory=list)
    recorded: bool = False

    @property
    def known_tool(self) -> ToolSchema:
        assert self.tool is not None
        return self.tool


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        tools: Mapping[str, Tool],
        personas: Personas,
        sessions: Sessions,
        enricher: Enricher,
        audit: AuditLog,
    ) -> None:
        self._settings = settings
        self._store = store
        self._tools = tools
        self._personas = personas
        self._sessions = sessions
        self._enricher = enricher
        self._audit = audit
        self._budget = settings.server.max_result_chars
        limits = settings.rate_limit
        limited = settings.auth.active if limits.enabled is None else limits.enabled
        self._limiter = RateLimiter(limits.requests_per_minute, limits.burst) if limited else None
        self._steps: Sequence[Callable[[CallState], None]] = (
            self._authorize,
            self._rate_limit,
            self._session,
            self._gate,
            self._validate,
            self._run,
            self._enrich,
            self._fit_to_budget,
        )
        self.observers: list[Callable[[AuditEvent], None]] = []

    def call(self, request: ToolRequest) -> Reply:
        """Never raises: a failure is an error reply, and has its audit row too."""
        return self.answer([self.run(request)])[0]

    def run(self, request: ToolRequest) -> CallState:
        """Every step up to the audit."""
        started = time.perf_counter()
        state = self._begin(request)
        try:
            self._store.pin_generations(request.arrived)
            for step in self._steps:
                step(state)
        except TacitError as error:
            self._fail(state, error)
        except Exception:
            log.exception("Call %s to %s failed", state.event.id, state.event.tool_name)
            hint = f"An administrator can find the cause in the log, under {state.event.id}."
            self._fail(state, InternalError("Tacit failed on this call.", hint=hint))
        finally:
            self._store.unpin_generations()
        state.event.duration_ms = round((time.perf_counter() - started) * 1000)
        event, texts = state.event, state.reply.texts
        event.connection = state.call.connection if hasattr(state, "call") else None
        event.response_chars, event.content_blocks = sum(map(len, texts)), len(texts)
        return state

    def answer(self, states: Sequence[CallState]) -> list[Reply]:
        """Commits the audit rows of calls that have run, and only then gives their replies."""
        failure = self._try_audit(self._audit.record, [state.event for state in states if not state.recorded])
        self._try_audit(self._audit.complete, [state.event for state in states if state.recorded])
        return [
            error_reply(_audit_failure(failure, state), self._budget)
            if failure and not state.recorded
            else self._deliver(state)
            for state in states
        ]

    def caller(self, identity: Identity) -> Caller:
        return self._personas.caller(identity)

    def _begin(self, request: ToolRequest) -> CallState:
        arguments = dict(request.arguments)
        handle, purpose = arguments.pop("session_id", None), arguments.pop("purpose", None)
        tool = self._tools[request.tool].schema if request.tool in self._tools else None
        kind = tool.kind if tool else None
        event = AuditEvent(
            tool_name=request.tool[:200],
            user_id=request.identity.user_id,
            user_email=request.identity.email,
            request_id=request.request_id[:200],
            toolkit_kind=kind,
            purpose=str(purpose or "").strip()[:_MAX_PURPOSE_CHARS] or None,
            parameters=self._audit.parameters(arguments, _private_names(tool, arguments)),
            request_chars=request.size,
            transport=request.transport,
            source=request.source,
            event_kind="apigateway_invoke" if kind == "api" else "mcp_tool_call",
        )
        return CallState(request, event, tool, arguments, str(handle) if handle else None)

    def _authorize(self, state: CallState) -> None:
        request = state.request
        caller = self._personas.caller(request.identity)
        if request.profile:
            caller = caller.as_profile(min(request.profile, caller.profile))
        state.event.persona = caller.persona
        budget = self._budget - _RESERVED_CHARS
        state.call = Call(state.event.id, caller, "", budget, request.cancellation, request.progress)
        if state.tool and not caller.allows_tool(request.tool):
            raise Unauthorized(
                f"{request.tool} is not allowed for the persona {caller.persona!r} under profile {caller.profile}.",
                hint="Use the tools that are listed, or ask an administrator.",
            )

    def _rate_limit(self, state: CallState) -> None:
        name = state.request.tool
        if self._limiter is None or name == "platform_info" or matches(self._settings.rate_limit.exempt_tools, name):
            return
        if wait := math.ceil(self._limiter.take(state.event.user_id)):
            raise RateLimited(
                f"RATE_LIMITED: more than {self._settings.rate_limit.requests_per_minute} calls a minute.",
                hint=f"Wait {wait} s, then call again.",
                details={"retry_after_seconds": wait},
            )

    def _session(self, state: CallState) -> None:
        request = state.request
        if not (self._settings.sessions.handles.enabled and request.from_agent) or request.tool == "platform_info":
            state.sent_handle = None
            return
        handle = self._sessions.resolve(state.event.user_id, state.sent_handle)
        state.call.session_id = state.event.session_id = handle
        wanted = self._settings.purpose.require and state.tool and state.tool.takes_purpose
        if wanted and state.sent_handle and not state.event.purpose:
            raise PurposeRequired("PURPOSE_REQUIRED: say why you make this call.", hint="Add a short `purpose`.")

    def _gate(self, state: CallState) -> None:
        name, workflow, user_id = state.request.tool, self._settings.workflow, state.event.user_id
        if state.tool is None or not (workflow.require_search and state.request.from_agent):
            return
        if matches(workflow.discovery_tools, name):
            self._sessions.open_gate(user_id)
        elif matches(workflow.query_tools, name):
            if self._sessions.gate_is_open(user_id):
                self._sessions.open_gate(user_id)
            elif discovery := self._discovery_tools(state.call.caller):
                raise SearchRequired(
                    "SEARCH_REQUIRED: search before your first query, to learn the rules that govern this data.",
                    hint=f"Call {discovery[0]}, best with the user's question, then send the query again.",
                    retry=_search_for(state) if "search" in discovery else None,
                )

    def _validate(self, state: CallState) -> None:
        if state.tool is None:
            visible = [tool.schema for name, tool in self._tools.items() if state.call.caller.allows_tool(name)]
            raise unknown_tool(state.request.tool, state.arguments, visible)
        state.valid = read_arguments(state.tool, state.arguments, state.call.resolved)

    def _run(self, state: CallState) -> None:
        tool, call = state.known_tool, state.call
        call.cancellation.check()
        if tool.kind != "search" and not (tool.kind in _SQL_KINDS and tool.read_only):
            # It may change things. A query reads the store only before the engine starts.
            self._store.unpin_generations()
        if tool.writes_backend and tool.writes_backend(state.valid):
            state.event.error_message = "The call was started; its outcome was not recorded."
            self._audit.record(state.event)
            state.recorded, state.event.error_message = True, None
        state.result = self._tools[tool.name].handler(call, state.valid)

    def _enrich(self, state: CallState) -> None:
        if state.known_tool.kind != "search":
            # The tool may have taken long, and its context must be as the store is now.
            self._store.unpin_generations()
        if state.result.subject is not None:
            state.enrichment = self._context_of(state, state.result.subject)
            state.blocks += state.enrichment.blocks
        if state.blocks and self._has_yet_to_search(state):
            state.blocks.append({"discovery_note": "Call search with the question to get the rules for this data."})
        if state.known_tool.kind in _BACKEND_KINDS:
            call_id = state.event.id
            state.blocks.append({"call_reference": {"call_id": call_id, "reference": mcp_reference("call", call_id)}})

    def _fit_to_budget(self, state: CallState) -> None:
        state.reply = success_reply(state.result, state.call.resolved, state.blocks, self._budget)
        event, enrichment = state.event, state.enrichment
        event.success = True
        event.knowledge_served = list(dict.fromkeys([*state.result.served, *enrichment.served])) or None
        event.findings = [*state.result.findings, *enrichment.findings] or None
        event.enrichment_applied = enrichment.applied
        event.enrichment_mode, event.enrichment_match_kind = enrichment.mode, enrichment.match_kind
        event.enrichment_tokens_full, event.enrichment_tokens_dedup = enrichment.tokens_full, enrichment.tokens_dedup

    def _fail(self, state: CallState, error: TacitError) -> None:
        event = state.event
        state.reply = error_reply(error, self._budget)
        event.error_code, event.error_message = error.code, error.message[:_MAX_ERROR_CHARS]
        if isinstance(error, Refusal):
            event.session_id = ""
            event.authorized = not isinstance(error, Unauthorized)

    def _try_audit(self, write: Callable[..., None], events: Sequence[AuditEvent]) -> Exception | None:
        try:
            if events:
                write(*events)
        except Exception as error:
            ids = ", ".join(event.id for event in events)
            log.error("Call %s could not be audited: %s", ids, error, exc_info=not isinstance(error, TacitError))
            return error
        return None

    def _deliver(self, state: CallState) -> Reply:
        if state.event.success:
            self._mark_delivered(state.enrichment)
        for observe in self.observers:
            observe(state.event)
        return state.reply

    def _context_of(self, state: CallState, subject: Subject) -> Enrichment:
        try:
            return self._enricher.enrich(
                state.call.caller,
                subject,
                session=state.call.session_id,
                handle=state.sent_handle,
                budget=self._budget // 3,
            )
        except Exception:
            log.exception("Context for call %s could not be gathered", state.event.id)
            return Enrichment(blocks=[{"context_note": "Context could not be gathered; rules may apply to this data."}])

    def _mark_delivered(self, enrichment: Enrichment) -> None:
        try:
            self._enricher.mark_delivered(enrichment)
        except TacitError as error:
            log.warning("Context will be sent again, since its delivery was not noted: %s", error)

    def _discovery_tools(self, caller: Caller) -> list[str]:
        patterns = self._settings.workflow.discovery_tools
        return [name for name in self._tools if matches(patterns, name) and caller.allows_tool(name)]

    def _has_yet_to_search(self, state: CallState) -> bool:
        gated = self._settings.workflow.require_search and state.request.from_agent
        return gated and state.call.caller.sees_pages and not self._sessions.gate_is_open(state.event.user_id)


def _private_names(tool: ToolSchema | None, arguments: Mapping[str, Any]) -> list[str]:
    """Private text stays private under a wrong name too, and in a call to a tool that does not exist."""
    if tool is None:
        return list(arguments)
    if not tool.private:
        return []
    return [name for name in arguments if argument_named(tool, name) in (None, *tool.private)]


def _search_for(state: CallState) -> ToolCall:
    tool = state.known_tool
    sql = next((str(value) for name, value in state.arguments.items() if argument_named(tool, name) == "sql"), "")
    try:
        names = sorted(parse(sql).identifiers)
    except TacitError:
        names = []
    intent = " ".join([state.event.purpose or "", *names]).strip()[:500]
    return ToolCall("search", {"intent": intent or "tables and business rules"})


def _audit_failure(error: Exception, state: CallState) -> Unavailable:
    cause = error if isinstance(error, TacitError) else Unavailable("See the server's log.")
    changed = state.event.success and not state.known_tool.read_only
    caution = " The change itself may have been stored; check before you repeat it." if changed else ""
    return Unavailable(
        f"The call could not be audited, so its result is withheld. {cause.message}{caution}", hint=cause.hint
    )
