"""What the DataHub client returns and raises. Apart from it, because the SDK takes half a second to import."""

from dataclasses import dataclass
from typing import Any

from tacit.errors import BackendError, Conflict, Unavailable

# The version by which DataHub knows an aspect that does not exist.
ABSENT = "-1"


@dataclass(frozen=True, slots=True)
class Aspect:
    value: dict[str, Any]
    version: str | None = None


@dataclass(frozen=True, slots=True)
class ScrollPage:
    urns: list[str]
    cursor: str | None
    total: int


@dataclass(frozen=True, slots=True)
class SearchFilter:
    """The field has one of these values; with none, any value."""

    field: str
    values: tuple[str, ...] = ()


class DataHubDown(Unavailable):
    """The request may succeed later. `retry_after` is set where it is worth trying again at once."""

    def __init__(self, message: str, *, hint: str | None = None, retry_after: float | None = None) -> None:
        super().__init__(message, hint=hint)
        self.retry_after = retry_after


class Forbidden(DataHubDown):
    """The token is live, but its user lacks a privilege."""


class SearchFailed(DataHubDown):
    """DataHub answered, but its search index did not."""


class DataHubRefused(BackendError):
    """The same request will be refused again."""


class WriteConflict(Conflict):
    """The aspect is no longer the version that was read."""
