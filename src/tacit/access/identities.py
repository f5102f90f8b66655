"""Turns a credential into an identity, and a user id into a caller with their current persona."""

import secrets
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING

from tacit.access.caller import LOCAL_IDENTITY, Caller, Identity, TokenClaims
from tacit.access.keys import USER_PREFIX, ApiKeys
from tacit.access.personas import Personas
from tacit.clock import now
from tacit.config.access import AuthSection
from tacit.errors import Unauthenticated, Unauthorized
from tacit.store.engine import Store
from tacit.store.tables.access import oidc_users
from tacit.store.vault import Vault

if TYPE_CHECKING:
    from tacit.access.oidc import OidcProvider

ANONYMOUS = Identity("anonymous", "anonymous@localhost", ("anonymous",))
_HOW = "Send an API key or a token as `Authorization: Bearer <credential>`."


class Identities:
    def __init__(self, auth: AuthSection, store: Store, vault: Vault, personas: Personas) -> None:
        self._auth = auth
        self._store = store
        self._vault = vault
        self._personas = personas
        self.keys = ApiKeys(auth.api_keys, store)

    @cached_property
    def local_token(self) -> str:
        """Opens the admin API and the portal when no auth is configured. The server prints it."""
        return self._vault.derive("local token")

    @cached_property
    def oidc(self) -> "OidcProvider":
        from tacit.access.oidc import OidcProvider

        return OidcProvider(self._auth.oidc)

    def known_at_once(self, credential: str | None) -> Identity | None:
        """The identity, if it can be found without I/O."""
        if credential and self._auth.api_keys.active and (key := self.keys.configured(credential)):
            return key.identity
        return None

    def authenticate(self, credential: str | None) -> Identity:
        identity = self.verify(credential)
        return self.remember(identity) if identity.claims else identity

    def verify(self, credential: str | None) -> Identity:
        """As `authenticate`, but nothing is stored."""
        if not self._auth.active:
            if credential and secrets.compare_digest(credential.encode(errors="replace"), self.local_token.encode()):
                return LOCAL_IDENTITY
            raise Unauthenticated("This needs the token that the server printed when it started.", hint=_HOW)
        if not credential:
            if self._auth.allow_anonymous:
                return ANONYMOUS
            raise Unauthenticated("No credential was sent.", hint=_HOW)
        if self._auth.api_keys.active and (key := self.keys.find(credential)):
            if key.expired:
                raise Unauthenticated("The API key has expired.", hint="Ask an administrator for a new one.")
            return key.identity
        if self._auth.oidc.enabled and credential.count(".") == 2:
            return self.oidc.identify(credential)
        if self._auth.oidc.enabled:
            raise Unauthenticated(
                "The credential is not recognised: it is no API key, and not a signed JWT.",
                hint="Check it. A provider may give an opaque token unless it is asked for an audience.",
            )
        raise Unauthenticated("The credential is not recognised.", hint="Check it, or ask for a new API key.")

    def remember(self, identity: Identity) -> Identity:
        """Keeps an OIDC user's latest roles and claims."""
        if self._stored(identity.user_id) != identity:
            values = {"email": identity.email, "roles": list(identity.roles), "seen_at": now()}
            values |= asdict(identity.claims or TokenClaims())
            insert = self._store.upsert(oidc_users).values(user_id=identity.user_id, **values)
            with self._store.write() as db:
                db.execute(insert.on_conflict_do_update(index_elements=["user_id"], set_=values))
        return identity

    def caller_for(self, user_id: str) -> Caller | None:
        """The user under their current persona, or None if they no longer have access."""
        identity: Identity | None
        if user_id == Caller.system().user_id:
            return Caller.system()
        if user_id == LOCAL_IDENTITY.user_id:
            identity = LOCAL_IDENTITY
        elif user_id == ANONYMOUS.user_id:
            identity = ANONYMOUS if self._auth.allow_anonymous else None
        elif user_id.startswith(USER_PREFIX):
            key = self.keys.named(user_id.removeprefix(USER_PREFIX))
            identity = key.identity if key and not key.expired else None
        else:
            identity = self._stored(user_id)
        try:
            return self._personas.caller(identity) if identity else None
        except Unauthorized:
            return None

    def _stored(self, user_id: str) -> Identity | None:
        with self._store.read() as db:
            row = db.execute(oidc_users.select().where(oidc_users.c.user_id == user_id)).first()
        if row is None:
            return None
        return Identity(row.user_id, row.email, tuple(row.roles), TokenClaims(bool(row.email_verified), row.user_name))
