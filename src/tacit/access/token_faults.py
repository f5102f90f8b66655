"""Says why a token is refused or carries no roles, for the ways in which providers commonly differ."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tacit.config.access import OidcSection
from tacit.text.output import clip

Claims = Mapping[str, Any]

_NOT_ROLES = ("aud", "amr", "allowed-origins")


def wrong_issuer(claims: Claims, issuer: str) -> str:
    return f"it was issued by {_shown(claims.get('iss'))}, and auth.oidc.issuer is {issuer!r}"


def wrong_audience(claims: Claims, audiences: Sequence[str]) -> str:
    expected, given = " or ".join(map(repr, audiences)), claims.get("aud")
    if claims.get("token_use") == "access" and not given:
        return f"it is for the client {_shown(claims.get('client_id'))}, not {expected}; add that to auth.oidc.audience"
    if not given or given in ("account", ["account"]):
        has = "the audience 'account', which is Keycloak's own" if given else "no audience"
        return f"it has {has}; have the provider add {expected} (in Keycloak, with an Audience mapper)"
    return f"its audience is {_shown(given)}, not {expected}; ask for a token for Tacit, or set auth.oidc.audience"


def no_roles(claims: Claims, section: OidcSection, listed: Sequence[str]) -> str:
    """`listed` are the roles at the configured path, before the prefix is applied."""
    path, elsewhere = section.role_claim_path, claims.get("_claim_names")
    if listed:
        return f"None of the token's roles starts with {section.role_prefix!r} (auth.oidc.role_prefix)."
    if (isinstance(elsewhere, dict) and path in elsewhere) or (path == "groups" and claims.get("hasgroups")):
        return (
            f"The provider left {path!r} out of the token, since the user has too many (a groups overage). "
            "Use app roles, or emit only the groups that are assigned to the application."
        )
    others = ", ".join(list(_lists(claims))[:6])
    return f"The token has no roles in {path!r} (auth.oidc.role_claim_path)." + (
        f" It has lists in: {clip(others, 300)}." if others else ""
    )


def _lists(claims: Claims, prefix: str = "") -> Iterator[str]:
    for name, value in claims.items():
        if isinstance(value, dict):
            yield from _lists(value, f"{prefix}{name}.")
        elif isinstance(value, list) and value and name not in _NOT_ROLES:
            yield prefix + name


def _shown(value: object) -> str:
    return clip(repr(value), 200)
