"""The tools of one attempt: a handle that the agent never sees, a call budget, and a count of what happened."""

import json
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from mcp import types

from tacit.client import Client
from tacit.errors import TacitError, Unavailable
from tacit.evals.servers import Server

# Calls refused for these reasons are audited, but not under the handle.
_REFUSALS = (
    "unauthenticated",
    "unauthorized",
    "session_required",
    "session_expired",
    "search_required",
    "rate_limited",
)
_AUDIT_PAGE = 200
# It reads as well as writes, so it stays on offer, and the persona decides which methods it may use.
_API_TOOL = "api_invoke_endpoint"


class AuditMismatch(TacitError):
    """The audit log disagrees with the harness, so no figure read from it can be trusted."""


@dataclass(frozen=True)
class ToolOutcome:
    blocks: tuple[str, ...]
    structured: dict[str, Any] = field(default_factory=dict)
    failed: bool = False

    @classmethod
    def refusal(cls, reason: str) -> Self:
        return cls((reason,), failed=True)

    @property
    def text(self) -> str:
        return "\n".join(self.blocks)

    @property
    def error_code(self) -> str | None:
        return self.structured.get("error", {}).get("code") if self.failed else None

    @cached_property
    def words(self) -> str:
        """The text blocks without JSON's escapes, a line for each value, so that a phrase is found as it reads."""
        return "\n".join(line for block in self.blocks for line in _lines(_parsed(block)))


def _parsed(block: str) -> Any:
    try:
        return json.loads(block)
    except ValueError:
        return block


def _lines(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _lines(item, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        for item in value:
            yield from _lines(item, key)
    else:
        yield f"{key}: {value}" if key else str(value)


@dataclass(frozen=True)
class Exchange:
    """`sent` is false for a call that the harness answered itself."""

    tool: str
    arguments: dict[str, Any]
    outcome: ToolOutcome
    sent: bool

    @property
    def audited(self) -> bool:
        return self.sent and self.outcome.error_code not in _REFUSALS


@dataclass(frozen=True)
class Usage:
    calls: int
    searches: int
    errors: int
    characters: int
    context_tokens: int


class AgentTools:
    """Calls may come from several threads; they are made one at a time."""

    def __init__(self, client: Client, budget: int, hidden: Collection[str] = (), *, read_only: bool = False) -> None:
        info = client.call("platform_info")
        if not info.structured.get("session_id"):
            raise Unavailable(f"The server gave no session handle: {info.text[:300]}", hint="Enable sessions.handles.")
        self.handle: str = info.structured["session_id"]
        self.budget = budget
        self.exchanges: list[Exchange] = []
        self.out_of_calls = False
        self.failure: TacitError | None = None
        self._client = client
        self._lock = threading.Lock()
        self._about = {key: value for key, value in info.structured.items() if not key.startswith("session_")}
        listed = client.list_tools()
        writers = [tool["name"] for tool in listed if not tool.get("annotations", {}).get("readOnlyHint")]
        self._hidden = {*hidden, *(writers if read_only else ())} - {_API_TOOL}
        self.instructions = client.instructions
        self.tools = [_without_handle(tool) for tool in listed if tool["name"] not in self._hidden]

    def offers(self, tool: str) -> bool:
        return any(offered.name == tool for offered in self.tools)

    def call(self, tool: str, arguments: Mapping[str, Any]) -> ToolOutcome:
        arguments = {name: value for name, value in arguments.items() if name != "session_id"}
        with self._lock:
            if len(self.exchanges) >= self.budget:
                self.out_of_calls = True
                return ToolOutcome.refusal(f"You have made all {self.budget} calls. Give your answer now.")
            own = self._own_answer(tool)
            outcome = own or self._send(tool, arguments)
            self.exchanges.append(Exchange(tool, arguments, outcome, sent=own is None))
            return outcome

    def query(self, arguments: Mapping[str, Any]) -> ToolOutcome:
        """A task names no engine. Where the server has both, Postgres is tried if Trino can't run the statement."""
        if not self.offers("sql_query"):
            return self.call("trino_query", arguments)
        if "trino" not in self._about["toolkits"]:
            return self.call("sql_query", arguments)
        on_trino = self.call("trino_query", arguments)
        if not on_trino.failed:
            return on_trino
        on_postgres = self.call("sql_query", arguments)
        return on_trino if on_postgres.failed else on_postgres

    def audited_usage(self, server: Server) -> Usage:
        """What the audit log says of this attempt, once it is seen to agree with the calls that were made."""
        rows: list[dict[str, Any]] = []
        for page in range(1, self.budget // _AUDIT_PAGE + 2):
            listing = server.admin_get(
                "audit/events", session_id=self.handle, page=page, per_page=_AUDIT_PAGE, sort_order="asc"
            )
            rows += listing["data"]
        logged = Counter((row["tool_name"], row["success"], row["response_chars"]) for row in rows)
        made = Counter((one.tool[:200], not one.outcome.failed, _size(one)) for one in self.exchanges if one.audited)
        if logged != made:
            raise AuditMismatch(
                f"The audit log has {len(rows)} rows under {self.handle}, for {made.total()} calls. As (tool, success, "
                f"characters), it lacks {list(made - logged)} and adds {list(logged - made)}.",
                hint="The run is stopped, because its figures come from that log.",
            )
        others = [one for one in self.exchanges if not one.audited]
        return Usage(
            calls=len(rows) + len(others),
            searches=sum(row["tool_name"] == "search" for row in rows),
            errors=sum(not row["success"] for row in rows) + sum(one.outcome.failed for one in others),
            characters=sum(row["response_chars"] for row in rows) + sum(map(_size, others)),
            context_tokens=sum(row["enrichment_tokens_dedup"] or row["enrichment_tokens_full"] for row in rows),
        )

    def _own_answer(self, tool: str) -> ToolOutcome | None:
        if tool in self._hidden:
            return ToolOutcome.refusal(f"{tool} is not available for this task.")
        if tool == "platform_info":
            # Asking the server again would mint a second handle, and show it.
            return ToolOutcome((json.dumps(self._about, ensure_ascii=False, separators=(",", ":")),), self._about)
        return None

    def _send(self, tool: str, arguments: dict[str, Any]) -> ToolOutcome:
        try:
            reply = self._client.call(tool, arguments | {"session_id": self.handle})
        except TacitError as error:
            # Kept for the harness, since an agent in another process would carry on and be graded.
            self.failure = error
            return ToolOutcome.refusal("The server could not be reached.")
        outcome = ToolOutcome(tuple(reply.texts), reply.structured, reply.is_error)
        if outcome.error_code == "rate_limited":
            self.failure = Unavailable("The server's rate limit refused a call.")
        return outcome


def _size(exchange: Exchange) -> int:
    return sum(map(len, exchange.outcome.blocks))


def _without_handle(tool: dict[str, Any]) -> types.Tool:
    schema = tool["inputSchema"]
    properties = {name: value for name, value in schema.get("properties", {}).items() if name != "session_id"}
    shown = schema | {"properties": properties}
    return types.Tool(name=tool["name"], description=tool.get("description", ""), input_schema=shown)
