"""Access tokens from an OAuth 2 client-credentials grant."""

import threading
import time

import httpx2

from tacit.config.toolkits import OAuthClient
from tacit.errors import Unavailable

_USUAL_LIFETIME_SECONDS = 300


class AccessTokens:
    """Keeps one token, and fetches the next shortly before it expires. Safe to share between threads."""

    def __init__(self, config: OAuthClient) -> None:
        self._config = config
        self._lock = threading.Lock()
        self._expires = 0.0
        self.latest = ""

    def get(self, timeout: float) -> str:
        """Raises `httpx2.HTTPError` if the token endpoint can't be reached."""
        with self._lock:
            if time.monotonic() >= self._expires:
                self.latest, lifetime = self._fetch(timeout)
                self._expires = time.monotonic() + 0.9 * lifetime
            return self.latest

    def expire(self) -> None:
        """Call this when the token was refused."""
        self._expires = 0

    def _fetch(self, timeout: float) -> tuple[str, float]:
        config = self._config
        url, client_id = config.oauth2_token_url or "", config.oauth2_client_id or ""
        secret = config.oauth2_client_secret.get_secret_value() if config.oauth2_client_secret else ""
        form = {"grant_type": "client_credentials"}
        if config.oauth2_scopes:
            form["scope"] = " ".join(config.oauth2_scopes)
        with httpx2.Client(timeout=timeout) as client:
            response = client.post(url, data=form, auth=(client_id, secret))
            if response.status_code in (400, 401):
                # Providers take the client's secret either in the header or in the form.
                response = client.post(url, data={**form, "client_id": client_id, "client_secret": secret})
        try:
            grant = response.json()
            return str(grant["access_token"]), float(grant.get("expires_in") or _USUAL_LIFETIME_SECONDS)
        except (ValueError, KeyError, TypeError):
            raise Unavailable(
                f"The token endpoint gave no access token (HTTP {response.status_code}).",
                hint="Check oauth2_token_url, oauth2_client_id, oauth2_client_secret and oauth2_scopes.",
            ) from None
