"""What routes share: who is calling, and paging. A route raises `TacitError`, which becomes problem+json."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Depends, Request, Security
from fastapi.security import APIKeyHeader, HTTPBearer

from tacit.access.caller import Caller
from tacit.server.authentication import Authenticator, credential_of

_LARGEST_NUMBER = 10**9

# These two put the credentials in the OpenAPI description; `credential_of` reads them.
_Bearer = Annotated[object, Security(HTTPBearer(auto_error=False))]
_Key = Annotated[object, Security(APIKeyHeader(name="X-API-Key", auto_error=False))]


def _caller(request: Request, *, admin: bool) -> Caller:
    authenticator: Authenticator = request.app.state.authenticator
    client = request.client.host if request.client else ""
    return authenticator.caller(credential_of(request.headers), request.url.path, client, admin=admin)


def signed_in(request: Request, _bearer: _Bearer, _key: _Key) -> Caller:
    return _caller(request, admin=False)


def admin(request: Request, _bearer: _Bearer, _key: _Key) -> Caller:
    return _caller(request, admin=True)


SignedIn = Annotated[Caller, Depends(signed_in)]
Admin = Annotated[Caller, Depends(admin)]


def number(text: str | None, default: int, *, lowest: int = 0) -> int:
    """A query parameter's number. One that cannot be read, or is too low, counts as not given."""
    with suppress(ValueError):
        if text and (value := int(text)) >= lowest:
            return min(value, _LARGEST_NUMBER)
    return default


def moment(text: str | None) -> datetime | None:
    """A query parameter's RFC 3339 time. One that cannot be read counts as not given."""
    with suppress(ValueError, OverflowError):
        # An unescaped + in a query string arrives as a space.
        head, separator, tail = (text or "").partition("T")
        value = datetime.fromisoformat(head + separator + tail.replace(" ", "+"))
        value = value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        return value if 1000 < value.year < 9000 else None
    return None


def flag(text: str | None) -> bool | None:
    return {"true": True, "1": True, "false": False, "0": False}.get((text or "").lower())


@dataclass(frozen=True)
class Paging:
    page: int
    per_page: int

    @classmethod
    def read(cls, page: str | None, per_page: str | None, *, default: int, most: int) -> "Paging":
        return cls(number(page, 1, lowest=1), min(number(per_page, default, lowest=1), most))

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.per_page

    def reply(self, data: Sequence[Any], total: int) -> dict[str, Any]:
        return {"data": list(data), "total": total, "page": self.page, "per_page": self.per_page}
