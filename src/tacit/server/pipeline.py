"""The way of every tool call, from a known identity to an audited reply."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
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
from tacit.tools.base import Arguments, Call, Result
from tacit.tools.toolbox import Tool, Toolbox

log = logging.getLogger(__name__)

_BACKEND_KINDS = ("trino", "s3", "datahub", "api")
_MAX_PURPOSE_CHARS = 1000
_MAX_ERROR_CHARS = 2000
# Room kept for `resolved` and the call's reference.
_RESERVED_CHARS = 500
# A query opens with a few quick exchanges, which gathering its context would hold up. Then the wait begins.
_ENGINE_HEAD_START_SECONDS = 0.015


@dataclass
class CallState:
    """One call's state. Each step fills in its part."""

    request: ToolRequest
    event: AuditEvent
    tool: Tool | None
    arguments: dict[str, Any]
    sent_handle: str | None
    call: Call = field(init=False)
    valid: Arguments = field(init=False)
    result: Result = field(init=False)
    reply: Reply = field(init=False)
    enrichment: Enrichment = field(default_factory=Enrichment)
    blocks: list[dict[str, Any]] = field(default_factory=list)
    gathering: tuple[Subject, Future[Enrichment]] | None = None
    recorded: bool = False

    @property
    def known_tool(self) -> Tool:
        assert self.tool is not None
        return self.tool


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        toolbox: Toolbox,
        families: Sequence[object],
        personas: Personas,
        sessions: Sessions,
        enricher: Enricher,
        audit: AuditLog,
    ) -> None:
        self._settings = settings
        self._store = store
        self._toolbox = toolbox
        self._families = {type(family): family for family in families}
        self._personas = personas
        self._sessions = sessions
        self._enricher = enricher
        self._audit = audit
        self._budget = settings.server.max_result_chars
        limits = settings.rate_limit
        limited = settings.auth.active if limits.enabled is None else limits.enabled
        self._limiter = RateLimiter(limits.requests_per_minute, limits.burst) if limited else None
        self._gatherers = ThreadPoolExecutor(8, thread_name_prefix="tacit-context")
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
        passage = self._begin(request)
        try:
            self._store.pin_generations(request.arrived)
            for step in self._steps:
                step(passage)
        except TacitError as error:
            self._fail(passage, error)
        except Exception:
            log.exception("Call %s to %s failed", passage.event.id, passage.event.tool_name)
            hint = f"An administrator can find the cause in the log, under {passage.event.id}."
            self._fail(passage, InternalError("Tacit failed on this call.", hint=hint))
        finally:
            self._store.unpin_generations()
        passage.event.duration_ms = round((time.perf_counter() - started) * 1000)
        event, texts = passage.event, passage.reply.texts
        event.connection = passage.call.connection if hasattr(passage, "call") else None
        event.response_chars, event.content_blocks = sum(map(len, texts)), len(texts)
        return passage

    def answer(self, passages: Sequence[CallState]) -> list[Reply]:
        """Commits the audit rows of calls that have run, and only then gives their replies."""
        failure = self._audited(self._audit.record, [passage.event for passage in passages if not passage.recorded])
        self._audited(self._audit.complete, [passage.event for passage in passages if passage.recorded])
        return [
            error_reply(_unaudited(failure, passage), self._budget)
            if failure and not passage.recorded
            else self._deliver(passage)
            for passage in passages
        ]

    def caller(self, identity: Identity) -> Caller:
        return self._personas.caller(identity)

    def _begin(self, request: ToolRequest) -> CallState:
        arguments = dict(request.arguments)
        handle, purpose = arguments.pop("session_id", None), arguments.pop("purpose", None)
        tool = self._toolbox.tools.get(request.tool)
        kind = tool.spec.kind if tool else None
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

    def _authorize(self, passage: CallState) -> None:
        request = passage.request
        caller = self._personas.caller(request.identity)
        if request.profile:
            caller = caller.as_profile(min(request.profile, caller.profile))
        passage.event.persona = caller.persona
        budget = self._budget - _RESERVED_CHARS
        passage.call = Call(passage.event.id, caller, "", budget, request.cancellation, request.progress)
        if passage.tool and not caller.allows_tool(request.tool):
            raise Unauthorized(
                f"{request.tool} is not allowed for the persona {caller.persona!r} under profile {caller.profile}.",
                hint="Use the tools that are listed, or ask an administrator.",
            )

    def _rate_limit(self, passage: CallState) -> None:
        name = passage.request.tool
        if self._limiter is None or name == "platform_info" or matches(self._settings.rate_limit.exempt_tools, name):
            return
        if wait := math.ceil(self._limiter.take(passage.event.user_id)):
            raise RateLimited(
                f"RATE_LIMITED: more than {self._settings.rate_limit.requests_per_minute} calls a minute.",
                hint=f"Wait {wait} s, then call again.",
                details={"retry_after_seconds": wait},
            )

    def _session(self, passage: CallState) -> None:
        request = passage.request
        if not (self._settings.sessions.handles.enabled and request.from_agent) or request.tool == "platform_info":
            passage.sent_handle = None
            return
        handle = self._sessions.resolve(passage.event.user_id, passage.sent_handle)
        passage.call.session_id = passage.event.session_id = handle
        wanted = self._settings.purpose.require and passage.tool and passage.tool.takes_purpose
        if wanted and passage.sent_handle and not passage.event.purpose:
            raise PurposeRequired("PURPOSE_REQUIRED: say why you make this call.", hint="Add a short `purpose`.")

    def _gate(self, passage: CallState) -> None:
        name, workflow, user_id = passage.request.tool, self._settings.workflow, passage.event.user_id
        if passage.tool is None or not (workflow.require_search and passage.request.from_agent):
            return
        if matches(workflow.discovery_tools, name):
            self._sessions.open_gate(user_id)
        elif matches(workflow.query_tools, name):
            if self._sessions.gate_is_open(user_id):
                self._sessions.open_gate(user_id)
            elif ways_in := self._discovery_tools(passage.call.caller):
                raise SearchRequired(
                    "SEARCH_REQUIRED: search before your first query, to learn the rules that govern this data.",
                    hint=f"Call {ways_in[0]}, best with the user's question, then send the query again.",
                    retry=_search_for(passage) if "search" in ways_in else None,
                )

    def _validate(self, passage: CallState) -> None:
        if passage.tool is None:
            raise unknown_tool(passage.request.tool, passage.arguments, self._toolbox.visible(passage.call.caller))
        passage.valid = read_arguments(passage.tool, passage.arguments, passage.call.resolved)

    def _run(self, passage: CallState) -> None:
        tool, call = passage.known_tool, passage.call
        call.cancellation.check()
        if tool.spec.kind != "search":
            # It may take long or change things, and what follows must see the store as it is then.
            self._store.unpin_generations()
        if tool.spec.writes_backend and tool.spec.writes_backend(passage.valid):
            passage.event.error_message = "The call was started; its outcome was not recorded."
            self._audit.record(passage.event)
            passage.recorded, passage.event.error_message = True, None

        has_run = threading.Event()

        def gather(subject: Subject) -> Enrichment:
            has_run.wait(_ENGINE_HEAD_START_SECONDS)
            return self._context_of(passage, subject)

        def announce(subject: Subject) -> None:
            if call.caller.sees_catalog:
                passage.gathering = subject, self._gatherers.submit(gather, subject)

        call.announce = announce
        try:
            passage.result = getattr(self._families[tool.family], tool.spec.method)(call, passage.valid)
        finally:
            has_run.set()

    def _enrich(self, passage: CallState) -> None:
        subject = passage.result.subject
        if subject is not None:
            gathering = passage.gathering
            ready = gathering and gathering[0] == subject and not gathering[1].cancel()
            passage.enrichment = gathering[1].result() if gathering and ready else self._context_of(passage, subject)
            passage.blocks += passage.enrichment.blocks
        if passage.blocks and self._has_yet_to_search(passage):
            passage.blocks.append({"discovery_note": "Call search with the question to get the rules for this data."})
        if passage.known_tool.spec.kind in _BACKEND_KINDS:
            call_id = passage.event.id
            passage.blocks.append({"call_reference": {"call_id": call_id, "reference": mcp_reference("call", call_id)}})

    def _fit_to_budget(self, passage: CallState) -> None:
        passage.reply = success_reply(passage.result, passage.call.resolved, passage.blocks, self._budget)
        event, enrichment = passage.event, passage.enrichment
        event.success = True
        event.knowledge_served = list(dict.fromkeys([*passage.result.served, *enrichment.served])) or None
        event.findings = [*passage.result.findings, *enrichment.findings] or None
        event.enrichment_applied = enrichment.applied
        event.enrichment_mode, event.enrichment_match_kind = enrichment.mode, enrichment.match_kind
        event.enrichment_tokens_full, event.enrichment_tokens_dedup = enrichment.tokens_full, enrichment.tokens_dedup

    def _fail(self, passage: CallState, error: TacitError) -> None:
        event = passage.event
        passage.reply = error_reply(error, self._budget)
        event.error_code, event.error_message = error.code, error.message[:_MAX_ERROR_CHARS]
        if isinstance(error, Refusal):
            event.session_id = ""
            event.authorized = not isinstance(error, Unauthorized)

    def _audited(self, write: Callable[..., None], events: Sequence[AuditEvent]) -> Exception | None:
        try:
            if events:
                write(*events)
        except Exception as error:
            ids = ", ".join(event.id for event in events)
            log.error("Call %s could not be audited: %s", ids, error, exc_info=not isinstance(error, TacitError))
            return error
        return None

    def _deliver(self, passage: CallState) -> Reply:
        if passage.event.success:
            self._mark_delivered(passage.enrichment)
        for observe in self.observers:
            observe(passage.event)
        return passage.reply

    def _context_of(self, passage: CallState, subject: Subject) -> Enrichment:
        try:
            return self._enricher.enrich(
                passage.call.caller, subject, handle=passage.sent_handle, budget=self._budget // 3
            )
        except Exception:
            log.exception("Context for call %s could not be gathered", passage.event.id)
            return Enrichment(blocks=[{"context_note": "Context could not be gathered; rules may apply to this data."}])

    def _mark_delivered(self, enrichment: Enrichment) -> None:
        try:
            self._enricher.mark_delivered(enrichment)
        except TacitError as error:
            log.warning("Context will be sent again, since its delivery was not noted: %s", error)

    def _discovery_tools(self, caller: Caller) -> list[str]:
        patterns = self._settings.workflow.discovery_tools
        return [name for name in self._toolbox.tools if matches(patterns, name) and caller.allows_tool(name)]

    def _has_yet_to_search(self, passage: CallState) -> bool:
        gated = self._settings.workflow.require_search and passage.request.from_agent
        return gated and passage.call.caller.sees_pages and not self._sessions.gate_is_open(passage.event.user_id)


def _private_names(tool: Tool | None, arguments: Mapping[str, Any]) -> list[str]:
    """Private text stays private under a wrong name too, and in a call to a tool that does not exist."""
    if tool is None:
        return list(arguments)
    if not tool.spec.private:
        return []
    return [name for name in arguments if argument_named(tool, name) in (None, *tool.spec.private)]


def _search_for(passage: CallState) -> ToolCall:
    tool = passage.known_tool
    sql = next((str(value) for name, value in passage.arguments.items() if argument_named(tool, name) == "sql"), "")
    try:
        names = sorted(parse(sql).identifiers)
    except TacitError:
        names = []
    intent = " ".join([passage.event.purpose or "", *names]).strip()[:500]
    return ToolCall("search", {"intent": intent or "tables and business rules"})


def _unaudited(error: Exception, passage: CallState) -> Unavailable:
    cause = error if isinstance(error, TacitError) else Unavailable("See the server's log.")
    changed = passage.event.success and not passage.known_tool.spec.read_only
    caution = " The change itself may have been stored; check before you repeat it." * changed
    return Unavailable(
        f"The call could not be audited, so its result is withheld. {cause.message}{caution}", hint=cause.hint
    )
