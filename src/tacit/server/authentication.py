"""Who an HTTP request comes from."""

from dataclasses import dataclass, field

from starlette.datastructures import Headers

from tacit.access.caller import Caller, Identity
from tacit.access.identities import Identities
from tacit.access.personas import Personas
from tacit.audit.event import AuditEvent
from tacit.audit.log import AuditLog
from tacit.errors import TacitError, Unauthenticated, Unauthorized
from tacit.server.rate_limit import RateLimiter


def credential_of(headers: Headers) -> str | None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return headers.get("x-api-key") or (token.strip() if scheme.lower() == "bearer" else None) or None


@dataclass(frozen=True)
class Authenticator:
    """Failures are audited, up to a rate that keeps a flood of them from filling the store."""

    _identities: Identities
    _personas: Personas
    _audit: AuditLog
    _failures: RateLimiter = field(default_factory=lambda: RateLimiter(per_minute=600, burst=600), init=False)

    def identity(self, credential: str | None, path: str, client: str) -> Identity:
        try:
            return self._identities.authenticate(credential)
        except Unauthenticated as error:
            self.record_failure(error, path, client)
            raise

    def caller(self, credential: str | None, path: str, client: str, *, admin: bool = False) -> Caller:
        identity = self.identity(credential, path, client)
        try:
            caller = self._personas.caller(identity)
            if admin and not caller.is_admin:
                raise Unauthorized("The admin API is for the admin persona.", hint="Use an administrator's credential.")
        except Unauthorized as error:
            self.record_failure(error, path, client, identity)
            if admin:
                raise Unauthenticated(error.message, hint=error.hint) from None
            raise
        return caller

    def record_failure(self, error: TacitError, path: str, client: str, identity: Identity | None = None) -> None:
        if self._failures.take("all"):
            return
        event = AuditEvent(
            tool_name="auth.failed",
            user_id=identity.user_id if identity else "",
            user_email=identity.email if identity else None,
            parameters={"path": path[:200], "client": client},
            error_code=error.code,
            error_message=error.message,
            source="rest",
            authorized=False,
            event_kind="auth_failure",
        )
        self._audit.record(event)
