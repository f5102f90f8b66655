"""Sign-ins. They are kept in the store, so every replica honours one and signing out ends it everywhere."""

import hashlib
import json
import secrets
from dataclasses import asdict, dataclass

import sqlalchemy as sa

from tacit.access.caller import Identity, TokenClaims
from tacit.access.identities import Identities
from tacit.access.personas import Personas
from tacit.clock import now
from tacit.config import Settings
from tacit.errors import Unauthenticated
from tacit.store.engine import Store
from tacit.store.tables.portal import portal_sessions
from tacit.store.vault import Vault


def derived(secret: str, purpose: str) -> str:
    """A value that only the holder of the secret can make, and that does not give the secret away."""
    return hashlib.sha256(f"{purpose} {secret}".encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class PortalSessions:
    _settings: Settings
    _store: Store
    _identities: Identities
    _personas: Personas

    def begin(self, proof: str | Identity) -> str:
        """Returns the cookie's value. The proof is a credential, or the identity that the OIDC provider gave."""
        token = secrets.token_urlsafe(32)
        row = {
            "digest": derived(token, "row"),
            "sealed_proof": self._vault(token).seal(json.dumps(proof if isinstance(proof, str) else asdict(proof))),
            "expires_at": now() + self._settings.portal.session_ttl,
        }
        with self._store.write() as db:
            db.execute(portal_sessions.delete().where(portal_sessions.c.expires_at <= now()))
            db.execute(portal_sessions.insert(), row)
        return token

    def identity(self, token: str) -> Identity:
        """The proof is tried again each time, so a revoked or rotated key ends its sign-ins."""
        live = (portal_sessions.c.digest == derived(token, "row"), portal_sessions.c.expires_at > now())
        with self._store.read() as db:
            sealed = db.scalar(sa.select(portal_sessions.c.sealed_proof).where(*live))
        if sealed is None:
            raise Unauthenticated("You are not signed in.")
        proof = json.loads(self._vault(token).open(sealed))
        if isinstance(proof, str):
            return self._identities.authenticate(proof)
        claims = TokenClaims(**proof.get("claims") or {})
        identity = Identity(proof["user_id"], proof["email"], tuple(proof["roles"]), claims)
        today = self._identities.caller_for(identity.user_id) if self._settings.auth.oidc.enabled else None
        if today is None or today.persona != self._personas.caller(identity).persona:
            raise Unauthenticated("Your roles have changed since you signed in.")
        return identity

    def end(self, token: str) -> None:
        with self._store.write() as db:
            db.execute(portal_sessions.delete().where(portal_sessions.c.digest == derived(token, "row")))

    def _vault(self, token: str) -> Vault:
        return Vault(self._settings.home, token)
