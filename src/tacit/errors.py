"""Errors that reach a user. Tools, routes and commands all render these."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar


@dataclass(frozen=True)
class ToolCall:
    """A call that an agent can make as it stands."""

    tool: str
    arguments: Mapping[str, Any]

    def to_json(self) -> dict[str, Any]:
        return {"tool": self.tool, "arguments": dict(self.arguments)}


class TacitError(Exception):
    """`message` names the cause, `hint` the remedy, and `retry` is the corrected call where one is certain.

    `details` are further keys of the error object, such as the nearest names.
    """

    code: ClassVar[str] = "tool_error"
    category: ClassVar[str] = "tool_error"
    http_status: ClassVar[int] = 400

    def __init__(
        self,
        message: str,
        *,
        hint: str | None = None,
        retry: ToolCall | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.retry = retry
        self.details = dict(details or {})

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message


class InvalidArguments(TacitError):
    code = "invalid_arguments"
    category = "client_input"


class MissingArgument(InvalidArguments):
    code = "missing_required_parameter"


class NotFound(TacitError):
    """Also raised for what exists but is hidden from the caller, in the same words."""

    code = category = "not_found"
    http_status = 404


class Conflict(TacitError):
    """The request is well formed, but the current state does not allow it."""

    http_status = 409


class Unprocessable(TacitError):
    """The request is well formed, but can never be carried out."""

    http_status = 422


class BackendError(TacitError):
    """Trino, S3, DataHub or an API refused the request or failed on it."""

    http_status = 502


class Unavailable(TacitError):
    """Something needed is switched off or cannot be reached now."""

    code = category = "feature_unavailable"
    http_status = 503


class Cancelled(TacitError):
    """The caller gave up on the call."""


class InternalError(TacitError):
    code = "internal_error"
    category = "internal"
    http_status = 500


class ConfigError(TacitError):
    """The configuration or the flags cannot be used."""


class Refusal(TacitError):
    """A call turned away by a rule. Its audit row carries no session handle."""

    http_status = 403


class Unauthenticated(Refusal):
    code = "unauthenticated"
    category = "authentication_failed"
    http_status = 401


class Unauthorized(Refusal):
    code = "unauthorized"
    category = "authorization_denied"


class SessionRequired(Refusal):
    code = category = "session_required"


class SessionExpired(SessionRequired):
    code = "session_expired"


class SearchRequired(Refusal):
    code = category = "search_required"


class PurposeRequired(TacitError):
    code = category = "purpose_required"


class RateLimited(Refusal):
    code = category = "rate_limited"
    http_status = 429
