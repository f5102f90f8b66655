"""Verifies an OIDC provider's tokens, and signs people in to the portal through it."""

import base64
import hashlib
import logging
import threading
import time
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

import jwt

from tacit.access.caller import Identity, TokenClaims
from tacit.config.access import OidcSection
from tacit.connectors.oidc import exchange_code, fetch_document
from tacit.errors import Unauthenticated, Unavailable

log = logging.getLogger(__name__)

_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_CLOCK_SKEW_SECONDS = 30
_KEYS_LIFETIME_SECONDS = 600
# A token with an unknown key id asks for the keys again, but junk tokens must not flood the provider.
_REFETCH_SECONDS = 1
_RESERVED_USER_IDS = ("local", "system", "anonymous")


class OidcProvider:
    def __init__(self, section: OidcSection) -> None:
        self._section = section
        self._lock = threading.Lock()
        self._discovered: dict[str, Any] | None = None
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = self._tried_at = float("-inf")

    def identify(self, token: str) -> Identity:
        return self._identity(self._claims(token, self._section.audience or self._section.client_id))

    def authorization_url(self, redirect_uri: str, state: str, nonce: str, verifier: str) -> str:
        """Where the browser goes to sign in: the code flow, with PKCE."""
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        query = {
            "response_type": "code",
            "client_id": self._section.client_id,
            "redirect_uri": redirect_uri,
            "scope": " ".join(dict.fromkeys(["openid", *self._section.scopes])),
            "state": state,
            "nonce": nonce,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
        }
        endpoint = self._endpoint("authorization_endpoint")
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"

    def sign_in(self, code: str, redirect_uri: str, nonce: str, verifier: str) -> Identity:
        client_id, secret = self._section.client_id, self._section.client_secret
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": redirect_uri}
        form |= {"client_id": client_id, "code_verifier": verifier}
        credentials = (quote(client_id, safe=""), quote(secret.get_secret_value(), safe="")) if secret else None
        tokens = exchange_code(self._endpoint("token_endpoint"), form, credentials)
        claims = self._claims(str(tokens.get("id_token", "")), client_id)
        if claims.get("nonce") != nonce:
            raise Unauthenticated("The sign-in does not belong to this browser.", hint="Sign in again.")
        identity = self._identity(claims)
        if identity.roles:
            return identity
        # Some providers put roles in the access token alone.
        try:
            fuller = self.identify(str(tokens.get("access_token", "")))
        except Unauthenticated:
            return identity
        return replace(identity, roles=fuller.roles if fuller.user_id == identity.user_id else ())

    def check(self) -> None:
        """Raises unless the provider's keys can be read."""
        self._signing_keys(None)

    def _claims(self, token: str, audience: str) -> dict[str, Any]:
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") not in _ALGORITHMS:
                raise jwt.InvalidAlgorithmError("its algorithm is not a public-key one")
            for key in self._signing_keys(header.get("kid")):
                try:
                    return jwt.decode(
                        token,
                        key.key,
                        algorithms=[header["alg"]],
                        audience=audience,
                        issuer=self._endpoint("issuer"),
                        leeway=_CLOCK_SKEW_SECONDS,
                        options={"require": ["exp", "iss", "aud", "sub"]},
                    )
                except (jwt.InvalidSignatureError, jwt.InvalidKeyError, TypeError):
                    continue
            raise jwt.InvalidSignatureError("no key of the provider signed it")
        except jwt.PyJWTError as error:
            raise Unauthenticated(f"The token is not valid: {str(error)[:200]}.", hint="Sign in again.") from None

    def _identity(self, claims: dict[str, Any]) -> Identity:
        subject = str(claims["sub"])
        collides = subject in ("", *_RESERVED_USER_IDS) or subject.startswith(("apikey:", "oidc:"))
        roles = _claim_at(claims, self._section.role_claim_path)
        listed = roles.split() if isinstance(roles, str) else roles if isinstance(roles, list) else []
        return Identity(
            f"oidc:{subject}" if collides else subject,
            str(claims.get("email") or claims.get("preferred_username") or subject),
            tuple(role for role in listed if isinstance(role, str) and role.startswith(self._section.role_prefix)),
            self._token_claims(claims),
        )

    def _token_claims(self, claims: dict[str, Any]) -> TokenClaims:
        # Some providers send the flag as text.
        verified = bool(claims.get("email")) and str(claims.get("email_verified")).lower() == "true"
        path = self._section.user_claim
        name = _claim_at(claims, path) if path and (path != "email" or verified) else None
        return TokenClaims(verified, name if isinstance(name, str) else None)

    def _endpoint(self, name: str) -> str:
        issuer = self._section.issuer.rstrip("/")
        if self._discovered is None:
            document = fetch_document(f"{issuer}/.well-known/openid-configuration")
            if str(document.get("issuer")).rstrip("/") != issuer:
                raise Unavailable(
                    f"The identity provider calls itself {document.get('issuer')!r}.",
                    hint="Set auth.oidc.issuer to exactly that.",
                )
            self._discovered = document
        if not self._discovered.get(name):
            raise Unavailable(f"The identity provider publishes no {name}.", hint="Check auth.oidc.issuer.")
        return str(self._discovered[name])

    def _signing_keys(self, key_id: str | None) -> list[jwt.PyJWK]:
        def matching() -> list[jwt.PyJWK]:
            return [key for key in self._keys if key_id in (None, key.key_id) and key.public_key_use != "enc"]

        known = matching()
        if known and time.monotonic() - self._fetched_at < _KEYS_LIFETIME_SECONDS:
            return known
        # With a usable key in hand, no one waits for another thread's refresh.
        if self._lock.acquire(blocking=not known):
            try:
                self._refresh_keys()
            finally:
                self._lock.release()
        return matching()

    def _refresh_keys(self) -> None:
        if self._keys and time.monotonic() - self._tried_at < _REFETCH_SECONDS:
            return
        try:
            self._keys = jwt.PyJWKSet.from_dict(fetch_document(self._endpoint("jwks_uri"))).keys
            self._fetched_at = time.monotonic()
        except (Unavailable, jwt.PyJWTError) as error:
            if not self._keys:
                raise Unavailable(f"The identity provider's keys cannot be read: {error}") from error
            log.warning("Keeping the identity provider's earlier keys: %s", error)
        finally:
            self._tried_at = time.monotonic()


def _claim_at(claims: dict[str, Any], path: str) -> Any:
    # The path may be one claim with dots in its name, as namespaced claims are.
    if (found := claims.get(path)) is None:
        found = claims
        for part in path.split("."):
            found = found.get(part) if isinstance(found, dict) else None
    return found
