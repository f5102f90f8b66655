"""HTTP to a Trino coordinator, over connections that are kept open.

A query takes seven or more requests. Through `requests` they cost twice what they do here, which was a tenth of a
short query's time.
"""

import base64
import gzip
import ssl
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection
from http.cookies import CookieError, SimpleCookie
from pathlib import Path
from urllib.parse import SplitResult, urljoin, urlsplit

import requests
from requests.utils import get_auth_from_url, select_proxy
from urllib3.util import wait_for_read

from tacit.config.toolkits import TrinoInstance
from tacit.errors import Unavailable

_CONNECT_SECONDS = 5
_REDIRECTS = (301, 302, 307, 308)
_MOST_REDIRECTS = 5


@dataclass(frozen=True)
class Response:
    status: int
    headers: HTTPMessage
    body: bytes


class TrinoHttp:
    """It follows the environment's proxy and CA settings, redirects, and the cookies by which a gateway routes."""

    def __init__(self, config: TrinoInstance, address: str) -> None:
        self._config = config
        with requests.Session() as session:
            found = session.merge_environment_settings(address, {}, None, None, None)
        self._trusted = config.ca_file or (found["verify"] if isinstance(found["verify"], str) else None)
        proxy = select_proxy(address, dict(found["proxies"]))
        self._proxy = urlsplit(proxy if "://" in proxy else f"http://{proxy}") if proxy else None
        user, password = get_auth_from_url(self._proxy.geturl() if self._proxy else "")
        self._proxy_sign_in = {"Proxy-Authorization": _basic(user, password)} if user else {}
        self._sign_in = _sign_in(config)
        self._idle: dict[tuple[str, str], list[HTTPConnection]] = defaultdict(list)
        self._cookies: dict[str, dict[str, str]] = {}

    def send(self, method: str, url: str, headers: dict[str, str], body: bytes | None, wait: float) -> Response:
        """Raises `OSError` when there is no whole reply."""
        target, sign_in = urlsplit(url), self._sign_in
        for _ in range(_MOST_REDIRECTS):
            response = self._send(method, target, {"Accept-Encoding": "gzip", **sign_in, **headers}, body, wait)
            if response.status not in _REDIRECTS or "Location" not in response.headers:
                break
            before, target = target, urlsplit(urljoin(target.geturl(), response.headers["Location"]))
            if target[:2] != before[:2] and (target.scheme, target.hostname) != ("https", before.hostname):
                sign_in = {}
        return response

    def close(self) -> None:
        for idle in list(self._idle.values()):
            while idle:
                idle.pop().close()

    def _send(
        self, method: str, url: SplitResult, headers: dict[str, str], body: bytes | None, wait: float
    ) -> Response:
        if cookies := self._cookies.get(url.netloc):
            headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in cookies.items())
        path = url._replace(scheme="", netloc="").geturl()
        if self._proxy and url.scheme == "http":
            path, headers = url.geturl(), headers | self._proxy_sign_in
        connection = self._kept(url) or self._connect(url, min(wait, _CONNECT_SECONDS))
        try:
            connection.sock.settimeout(wait)
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            content = reply.read()
            if content and reply.headers.get("Content-Encoding") == "gzip":
                content = gzip.decompress(content)
        except BaseException as error:
            connection.close()
            if isinstance(error, HTTPException | EOFError | ValueError | zlib.error):
                # Not chained: the text of a refused header may be a secret.
                raise ConnectionError("the exchange broke off") from None
            raise
        if connection.sock:
            self._idle[url[:2]].append(connection)
        for line in reply.headers.get_all("Set-Cookie", ()):
            with suppress(CookieError):
                # The first pair is the cookie, and the rest are its attributes.
                sent = {name: each.coded_value for name, each in SimpleCookie(line.partition(";")[0]).items()}
                self._cookies[url.netloc] = self._cookies.get(url.netloc, {}) | sent
        return Response(reply.status, reply.headers, content)

    def _kept(self, url: SplitResult) -> HTTPConnection | None:
        with suppress(IndexError):
            while True:
                connection = self._idle[url[:2]].pop()
                # An idle connection has something to read only when the server has hung up.
                if not wait_for_read(connection.sock, timeout=0):
                    return connection
                connection.close()
        return None

    def _connect(self, url: SplitResult, wait: float) -> HTTPConnection:
        proxy = self._proxy
        if proxy and proxy.scheme != "http":
            raise Unavailable(
                f"Trino can't be reached through a {proxy.scheme} proxy.",
                hint="Use an http:// proxy, or add Trino's host to NO_PROXY.",
            )
        host = f"{proxy.hostname}:{proxy.port or 80}" if proxy else url.netloc
        connection: HTTPConnection
        if url.scheme == "https":
            connection = HTTPSConnection(host, timeout=wait, context=self._tls)
            if proxy:
                connection.set_tunnel(url.netloc, headers=self._proxy_sign_in)
        else:
            connection = HTTPConnection(host, timeout=wait)
        try:
            connection.connect()
        except BaseException:
            connection.close()
            raise
        return connection

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        config, trusted = self._config, Path(self._trusted or requests.utils.DEFAULT_CA_BUNDLE_PATH)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if config.ssl_verify:
                context.load_verify_locations(*((None, trusted) if trusted.is_dir() else (trusted, None)))
            else:
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            if config.client_cert_file:
                context.load_cert_chain(config.client_cert_file, config.client_key_file)
        except OSError as error:
            raise Unavailable(
                f"A certificate or key for Trino can't be read: {error.strerror}.",
                hint="Check ca_file and the client_ files.",
            ) from None
        return context


def _sign_in(config: TrinoInstance) -> dict[str, str]:
    if config.jwt:
        return {"Authorization": f"Bearer {config.jwt.get_secret_value().strip()}"}
    return {"Authorization": _basic(config.user, config.password.get_secret_value())} if config.password else {}


def _basic(user: str, password: str) -> str:
    # In Latin-1, as Trino's own client sends them.
    return "Basic " + base64.b64encode(f"{user}:{password}".encode("latin-1", "replace")).decode()
