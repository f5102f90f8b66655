"""Signed-in HTTP to a Trino coordinator, on urllib3. A query takes seven or more requests, so each must be cheap."""

import base64
import os
import ssl
from functools import cached_property
from http.client import HTTPResponse
from http.cookiejar import CookieJar
from pathlib import Path
from typing import cast
from urllib.parse import urljoin, urlsplit
from urllib.request import Request

import httpx2
import requests.utils
import urllib3
from urllib3 import BaseHTTPResponse

from tacit.config.toolkits import TrinoInstance
from tacit.connectors.oauth import AccessTokens
from tacit.errors import Unavailable

_CONNECT_SECONDS = 5
_MAX_REDIRECTS = 5
_MAX_IDLE_CONNECTIONS = 64


class TrinoHttp:
    """Follows the environment's proxy and CA settings, redirects, and the cookies by which a gateway routes."""

    def __init__(self, config: TrinoInstance, address: str) -> None:
        self._config = config
        self._address = address
        self._cookies = CookieJar()
        self._tokens = AccessTokens(config) if config.oauth2_token_url else None

    def send(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, timeout: float
    ) -> BaseHTTPResponse:
        """Raises `OSError` when there is no whole reply."""
        response = self._follow_redirects(method, url, headers, body, timeout)
        if response.status == 401 and self._tokens:
            self._tokens.expire()
            return self._follow_redirects(method, url, headers, body, timeout)
        return response

    def close(self) -> None:
        if "_pool" in vars(self):
            self._pool.clear()

    def _follow_redirects(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, timeout: float
    ) -> BaseHTTPResponse:
        # Not left to urllib3, which would carry one host's cookies to the next.
        credentials = self._credentials(timeout)
        for _ in range(_MAX_REDIRECTS):
            response = self._request(method, url, {"Accept-Encoding": "gzip", **headers, **credentials}, body, timeout)
            if not (location := response.get_redirect_location()):
                break
            before, after = urlsplit(url), urlsplit(url := urljoin(url, location))
            if after[:2] != before[:2] and (after.scheme, after.hostname) != ("https", before.hostname):
                credentials = {}
        return response

    def _request(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, timeout: float
    ) -> BaseHTTPResponse:
        limits = urllib3.Timeout(connect=min(timeout, _CONNECT_SECONDS), read=timeout)
        try:
            for_cookies = Request(url)
            self._cookies.add_cookie_header(for_cookies)
            headers = headers | dict(for_cookies.header_items())
            response = self._pool.urlopen(
                method, url, redirect=False, body=body, headers=headers, timeout=limits, retries=False
            )
        # None is chained: the text of a refused header may be a secret.
        except urllib3.exceptions.SSLError:
            raise ssl.SSLError from None
        except (urllib3.exceptions.HTTPError, ValueError):
            raise ConnectionError from None
        self._cookies.extract_cookies(cast(HTTPResponse, response), for_cookies)
        return response

    def _credentials(self, timeout: float) -> dict[str, str]:
        config = self._config
        headers = {name: value.get_secret_value() for name, value in config.static_headers.items()}
        if config.password:
            headers["Authorization"] = _basic(config.user, config.password.get_secret_value())
        elif token := self._token(timeout):
            headers["Authorization"] = f"Bearer {token.strip()}"
        return headers

    def _token(self, timeout: float) -> str | None:
        config = self._config
        if config.jwt_file:
            try:
                return config.jwt_file.read_text(encoding="utf-8-sig", errors="replace")
            except OSError as error:
                raise Unavailable(f"Trino's token can't be read: {error.strerror}.", hint="Check jwt_file.") from None
        if self._tokens:
            try:
                return self._tokens.get(timeout)
            except httpx2.HTTPError:
                raise Unavailable("Trino's token endpoint can't be reached.", hint="Check oauth2_token_url.") from None
        return config.jwt.get_secret_value() if config.jwt else None

    @cached_property
    def _pool(self) -> urllib3.PoolManager:
        """Made on first use, so that a fault in the settings is reported by the call that meets it."""
        config = self._config
        verify = ssl.CERT_REQUIRED if config.ssl_verify else ssl.CERT_NONE
        options = {"maxsize": _MAX_IDLE_CONNECTIONS, "ssl_context": _tls_context(config), "cert_reqs": verify}
        # These read the environment as Trino's own client does, address ranges in NO_PROXY included.
        proxy = requests.utils.select_proxy(self._address, requests.utils.get_environ_proxies(self._address))
        if not proxy:
            return urllib3.PoolManager(10, None, **options)
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        if (scheme := urlsplit(proxy).scheme) not in ("http", "https"):
            raise Unavailable(
                f"Trino can't be reached through a {scheme} proxy.",
                hint="Use an http:// proxy, or add Trino's host to NO_PROXY.",
            )
        user, password = requests.utils.get_auth_from_url(proxy)
        sign_in = {"Proxy-Authorization": _basic(user, password)} if user else None
        return urllib3.proxy_from_url(proxy, proxy_headers=sign_in, **options)


def _tls_context(config: TrinoInstance) -> ssl.SSLContext:
    from_environment = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    trusted = Path(config.ca_file or from_environment or requests.utils.DEFAULT_CA_BUNDLE_PATH)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if config.ssl_verify:
            context.load_verify_locations(*((None, trusted) if trusted.is_dir() else (trusted, None)))
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            # urllib3 would otherwise warn of the operator's own choice on every request.
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        if config.client_cert_file:
            context.load_cert_chain(config.client_cert_file, config.client_key_file)
    except OSError as error:
        raise Unavailable(
            f"A certificate or key for Trino can't be read: {error.strerror}.",
            hint="Check ca_file and the client_ files.",
        ) from None
    return context


def _basic(user: str, password: str) -> str:
    # In Latin-1, as Trino's own client sends them.
    return "Basic " + base64.b64encode(f"{user}:{password}".encode("latin-1", "replace")).decode()
