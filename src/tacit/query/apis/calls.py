"""A call to an API as its caller states it, and the reply."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from tacit.errors import ToolCall


@dataclass(frozen=True, slots=True)
class ApiCall:
    """The arguments of `api_invoke_endpoint`: an `operation_id`, or a `method` and a `path`."""

    connection: str | None = None
    operation_id: str | None = None
    spec: str | None = None
    method: str | None = None
    path: str | None = None
    path_params: Mapping[str, Any] = field(default_factory=dict)
    query_params: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, Any] = field(default_factory=dict)
    cookies: Mapping[str, Any] = field(default_factory=dict)
    body: Any = None
    timeout_seconds: float | None = None

    def as_tool_call(self) -> ToolCall:
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        kept = {key: value for key, value in given.items() if value or (key == "body" and value is not None)}
        return ToolCall("api_invoke_endpoint", kept)


@dataclass(frozen=True, slots=True)
class NextPage:
    call: ApiCall
    cursor: str | None = None
    url: str | None = None


@dataclass(frozen=True, slots=True)
class ApiReply:
    """What the API answered, whatever its status. `body` is parsed JSON, or text."""

    connection: str
    status: int
    resolved_path: str
    headers: dict[str, str]
    body: Any
    duration_ms: int
    # The API's reference, and the operation's if the call matched one.
    references: tuple[str, ...]
    next_page: NextPage | None = None
    # How near misses in the call were read.
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300
