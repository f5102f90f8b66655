"""Verifies an OIDC provider's tokens, and signs people in to the portal through it."""

import base64
import hashlib
import logging
import re
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

import jwt

from tacit.access import token_faults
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
_ENTRA_V2 = re.compile(r"https?://[^/]+/([0-9a-f-]{36})/v2\.0")
_NAME_CLAIMS = ("email", "preferred_username", "upn", "username")
_RESERVED_USER_IDS = ("local", "system", "anonymous")


class OidcProvider:
    def __init__(self, section: OidcSection) -> None:
        self._section = section
        self._lock = threading.Lock()
        self._discovered: dict[str, Any] | None = None
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = self._tried_at = float("-inf")

    def identify(self, token: str) -> Identity:
        return self._identity(self._claims(token, self._section.audiences))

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
        claims = self._claims(str(tokens.get("id_token", "")), [client_id])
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
        if fuller.user_id != identity.user_id or not fuller.roles:
            return identity
        return replace(identity, roles=fuller.roles, why_no_roles="")

    def check(self) -> None:
        """Raises unless the provider's keys can be read."""
        self._signing_keys(None)

    def published_issuer(self) -> str:
        """Clients compare issuers to the letter, and the provider may end its own with a slash."""
        try:
            return self._endpoint("issuer")
        except Unavailable:
            return self._section.issuer

    def _claims(self, token: str, audiences: list[str]) -> dict[str, Any]:
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") not in _ALGORITHMS:
                raise jwt.InvalidAlgorithmError("its algorithm is not a public-key one")
            claims = self._signed_claims(token, header)
            # A token that is refused for its signature is best explained by its issuer or audience.
            self._check_addressing(claims or jwt.decode(token, options={"verify_signature": False}), audiences)
            if claims is None:
                raise jwt.InvalidSignatureError("no key of the provider signed it")
            return claims
        except jwt.PyJWTError as error:
            raise Unauthenticated(f"The token is not valid: {str(error)[:500]}.", hint="Sign in again.") from None

    def _signed_claims(self, token: str, header: dict[str, Any]) -> dict[str, Any] | None:
        for key in self._signing_keys(header.get("kid")):
            with suppress(jwt.InvalidSignatureError, jwt.InvalidKeyError, TypeError):
                return jwt.decode(
                    token,
                    key.key,
                    algorithms=[header["alg"]],
                    leeway=_CLOCK_SKEW_SECONDS,
                    options={"require": ["exp", "iss", "sub"], "verify_aud": False},
                )
        return None

    def _check_addressing(self, claims: dict[str, Any], audiences: list[str]) -> None:
        issuer = self._endpoint("issuer")
        # Unless an application asks otherwise, Entra ID gives it v1 access tokens, also from the v2 endpoint.
        if (tenant := _ENTRA_V2.fullmatch(issuer)) and claims.get("iss") == f"https://sts.windows.net/{tenant[1]}/":
            audiences = [*audiences, *(f"api://{each}" for each in audiences if "://" not in each)]
        elif claims.get("iss") != issuer:
            raise jwt.InvalidIssuerError(token_faults.wrong_issuer(claims, issuer))
        # Cognito's access tokens name their client in place of an audience.
        given = claims.get("aud") or (claims.get("client_id") if claims.get("token_use") == "access" else None)
        if not any(each in audiences for each in (given if isinstance(given, list) else [given])):
            raise jwt.InvalidAudienceError(token_faults.wrong_audience(claims, audiences))

    def _identity(self, claims: dict[str, Any]) -> Identity:
        subject = str(claims["sub"])
        collides = subject in ("", *_RESERVED_USER_IDS) or subject.startswith(("apikey:", "oidc:"))
        listed = _roles(_claim_at(claims, self._section.role_claim_path))
        roles = tuple(role for role in listed if role.startswith(self._section.role_prefix))
        return Identity(
            f"oidc:{subject}" if collides else subject,
            str(next(filter(None, map(claims.get, _NAME_CLAIMS)), subject)),
            roles,
            self._token_claims(claims),
            "" if roles else token_faults.no_roles(claims, self._section, listed),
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


def _claim_at(claims: Any, path: str) -> Any:
    """Any name on the path may have dots of its own, as namespaced claims and client ids do."""
    if not isinstance(claims, dict):
        return None
    inner = (_claim_at(value, path[len(name) + 1 :]) for name, value in claims.items() if path.startswith(f"{name}."))
    return next((found for found in (claims.get(path), *inner) if found is not None), None)


def _roles(claim: Any) -> list[str]:
    """Roles come as a list, as words, as an object's keys, or in an object's `roles`."""
    if isinstance(claim, dict):
        held = [role for role, value in claim.items() if value is True or isinstance(value, dict | list)]
        return _roles(claim["roles"]) if "roles" in claim else held
    if isinstance(claim, list):
        names = (each.get("name") or each.get("value") if isinstance(each, dict) else each for each in claim)
        return [name for name in names if isinstance(name, str)]
    return claim.split() if isinstance(claim, str) else []
