"""The HTTP side of an OIDC provider."""

from collections.abc import Mapping
from typing import Any

import requests

from tacit.errors import Unauthenticated, Unavailable

_TIMEOUT_SECONDS = 10


def fetch_document(url: str) -> dict[str, Any]:
    try:
        response = requests.get(url, timeout=_TIMEOUT_SECONDS)
        response.raise_for_status()
        return dict(response.json())
    except (requests.RequestException, ValueError, TypeError) as error:
        raise _unreachable(url, error) from error


def exchange_code(url: str, form: Mapping[str, str], credentials: tuple[str, str] | None) -> dict[str, Any]:
    try:
        response = requests.post(url, data=form, auth=credentials, timeout=_TIMEOUT_SECONDS, allow_redirects=False)
        answer = dict(response.json())
    except (requests.RequestException, ValueError, TypeError) as error:
        raise _unreachable(url, error) from error
    if not response.ok:
        reason = str(answer.get("error", response.status_code))[:100]
        raise Unauthenticated(f"The identity provider refused the sign-in ({reason}).", hint="Sign in again.")
    return answer


def _unreachable(url: str, error: Exception) -> Unavailable:
    return Unavailable(
        f"The identity provider gave no usable answer at {url} ({type(error).__name__}).",
        hint="Try again; if it lasts, check auth.oidc.issuer.",
    )
