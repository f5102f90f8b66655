"""An HTTP API at one base URL. No request leaves that URL, and no reply shows the secrets that signed it."""

import base64
import json
import logging
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from http.cookiejar import CookieJar, DefaultCookiePolicy
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlencode, urljoin, urlsplit

import httpx2

from tacit.cancellation import Cancellation
from tacit.clock import now
from tacit.config.toolkits import ApiInstance
from tacit.connectors.oauth import AccessTokens
from tacit.errors import BackendError, InvalidArguments, Unavailable

SAFE_METHODS = frozenset({"GET", "HEAD", "PROPFIND"})
REDACTED = "[REDACTED]"

_ATTEMPTS = 3
_MAX_REDIRECTS = 5
BUSY_STATUSES = (429, 502, 503, 504)
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_SHORTEST_SECRET = 4
# What a cookie's value may hold as it is (RFC 6265), and the comma of a list.
_COOKIE_CHARACTERS = "!#$&'()*+,/:<=>?@[]^`{|}"
# Headers that carry identity, frame the message, or tell a proxy to use another host, path or method.
_RESERVED_HEADER = re.compile(
    r"host|authorization|cookie|connection|keep-alive|upgrade|te|trailer|expect|forwarded|via|destination"
    r"|content-length|transfer-encoding|accept-encoding|proxy-.*|x-forwarded-.*|x-original-.*|x-rewrite-.*|x-real-ip"
    r"|x-host|x-(http-)?(method|host)(-override)?"
)

# The client logs each URL, and a URL may carry the key.
logging.getLogger("httpx2").setLevel(logging.WARNING)


class BodyTooLarge(BackendError):
    code = "upstream_body_too_large"


@dataclass(frozen=True, slots=True)
class KeyPlace:
    """Where an API takes its key: a `header`, `query` parameter or `cookie` of this name."""

    location: str = "header"
    name: str = "X-API-Key"


@dataclass(frozen=True, slots=True)
class HttpRequest:
    method: str
    # Percent-encoded, and relative to the base URL.
    path: str
    timeout_seconds: float
    query: Sequence[tuple[str, str]] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    content: bytes | None = None
    declared_key: KeyPlace | None = None
    cookies: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class HttpResponse:
    status: int
    headers: dict[str, str]
    content: bytes
    # After redirects.
    path: str


def check_path(path: str) -> str:
    """The path as a server may come to read it; raises if any such reading could climb out of the base URL."""
    decoded = path
    for _ in range(4):
        decoded = unquote(decoded)
    segments = [segment.partition(";")[0].strip() for segment in decoded.split("/")]
    climbs = any(segment in (".", "..") for segment in segments) or "\\" in decoded or unquote(decoded) != decoded
    if not path.startswith("/") or "//" in path or climbs or not decoded.isprintable() or re.search("[?#]", path):
        raise InvalidArguments(
            f"The path {path[:200]!r} could lead outside this connection's base URL.",
            hint="Give a plain path such as /items/7: no host, no dot segments, no backslashes.",
        )
    return re.sub("/+", "/", "/".join(segments))


def parse_cookies(header: str) -> dict[str, str]:
    pairs = (part.strip().partition("=") for part in header.split(";"))
    return {name: value for name, _, value in pairs if name}


def own_cookies(config: ApiInstance, declared_key: KeyPlace | None) -> dict[str, str]:
    """The cookies that the connection sends with every request."""
    static = [value.get_secret_value() for name, value in config.static_headers.items() if name.lower() == "cookie"]
    cookies, key = parse_cookies(";".join(static)), _key_place(config, declared_key)
    if key and key.location == "cookie" and config.credential:
        cookies[key.name] = config.credential.get_secret_value().strip()
    return cookies


def _key_place(config: ApiInstance, declared: KeyPlace | None) -> KeyPlace | None:
    if config.auth_mode != "api_key":
        return None
    if config.api_key_param:
        return KeyPlace("query", config.api_key_param)
    return KeyPlace("header", config.api_key_header) if config.api_key_header else declared or KeyPlace()


class HttpApi:
    def __init__(self, config: ApiInstance) -> None:
        self._config = config
        self._base = config.base_url.rstrip("/")
        # One client serves every caller, so it must keep no cookies.
        self._client = httpx2.Client(cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])))
        self._tokens = AccessTokens(config)

    def close(self) -> None:
        self._client.close()

    def locate(self, url: str, current_path: str) -> tuple[str, list[tuple[str, str]]] | None:
        """The path and query of a link in a reply, or None if it leads off the base URL."""
        try:
            base, target = urlsplit(self._base), urlsplit(urljoin(self._base + current_path, url))
            origins = {(u.scheme, u.hostname, u.port or (443 if u.scheme == "https" else 80)) for u in (base, target)}
            path = target.path.removeprefix(base.path) or "/"
            check_path(path)
        except (ValueError, InvalidArguments):
            return None
        if len(origins) > 1 or target.username or not target.path.startswith(base.path):
            return None
        return path, [pair for pair in parse_qsl(target.query, keep_blank_values=True) if pair[1] != REDACTED]

    def send(
        self, request: HttpRequest, permit: Callable[[str], object], cancellation: Cancellation | None = None
    ) -> HttpResponse:
        """`permit` is given the path of each redirect, and raises to refuse it."""
        self._check_arguments(request)
        deadline = time.monotonic() + request.timeout_seconds
        path, query = request.path, request.query
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._with_retries(request, path, query, deadline, cancellation or Cancellation())
            location = response.headers.get("location")
            if response.status not in _REDIRECT_STATUSES or not location or request.method not in SAFE_METHODS:
                return response
            if (target := self.locate(location, path)) is None:
                raise BackendError(
                    f"The API redirected (HTTP {response.status}) to an address outside this connection's base URL, "
                    "which is never followed.",
                    hint="If the API has moved, an administrator must change base_url.",
                )
            path, query = target
            permit(path)
        raise BackendError(f"The API redirected more than {_MAX_REDIRECTS} times.")

    def _check_arguments(self, request: HttpRequest) -> None:
        check_path(request.path)
        key = _key_place(self._config, request.declared_key)
        ours = {name.lower() for name in self._config.static_headers} | ({key.name.lower()} if key else set())
        for name, value in request.headers.items():
            if name.lower() in ours or _RESERVED_HEADER.fullmatch(name.lower().replace("_", "-")):
                raise InvalidArguments(f"The header {name!r} is the gateway's to set.", hint="Leave it out.")
            if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", name) or not (value.isascii() and value.isprintable()):
                raise InvalidArguments(f"The header {name!r} must be one line of ASCII text.")
        if taken := request.cookies.keys() & own_cookies(self._config, request.declared_key).keys():
            raise InvalidArguments(f"The cookie {min(taken)!r} is the gateway's to set.", hint="Leave it out.")
        for name, _ in request.query:
            if name == "_method" or (key and key.location == "query" and name == key.name):
                raise InvalidArguments(f"The parameter {name!r} is the gateway's to set.", hint="Leave it out.")

    def _with_retries(
        self,
        request: HttpRequest,
        path: str,
        query: Sequence[tuple[str, str]],
        deadline: float,
        cancellation: Cancellation,
    ) -> HttpResponse:
        attempts = _ATTEMPTS if request.method in SAFE_METHODS else 1
        attempt = 0
        while True:
            attempt += 1
            cancellation.check()
            try:
                response = self._once(request, path, query, deadline, cancellation)
            except httpx2.TimeoutException:
                raise BackendError(f"The API did not answer within {request.timeout_seconds:g} s.") from None
            except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
                if attempt == 1 and attempts > 1:
                    continue
                raise Unavailable(
                    f"The request to {self._base} failed ({type(error).__name__}).",
                    hint="Check that the API is running, and base_url.",
                ) from None
            if response.status == 401 and self._tokens.latest:
                self._tokens.expire()
                if attempt == 1 and attempts > 1:
                    continue
            if response.status not in BUSY_STATUSES or attempt >= attempts:
                return response
            delay = retry_after(response.headers.get("retry-after"), default=0.2 * attempt)
            if time.monotonic() + delay >= deadline:
                return response
            cancellation.wait(delay)

    def _once(
        self,
        request: HttpRequest,
        path: str,
        query: Sequence[tuple[str, str]],
        deadline: float,
        cancellation: Cancellation,
    ) -> HttpResponse:
        headers, signed_query = self._credentials(request, deadline)
        url = (
            self._base + path + ("?" + urlencode(pairs, quote_via=quote) if (pairs := [*query, *signed_query]) else "")
        )
        timeout = max(deadline - time.monotonic(), 0.001)
        content = bytearray()
        with self._client.stream(
            request.method, url, headers={**request.headers, **headers}, content=request.content, timeout=timeout
        ) as response:
            for chunk in response.iter_bytes():
                content += chunk
                cancellation.check()
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout("the reply is still arriving")
                if len(content) > self._config.max_response_bytes:
                    raise BodyTooLarge(
                        f"The reply is larger than the limit of {self._config.max_response_bytes:,} bytes.",
                        hint="Ask for less: a smaller page, a filter or fewer fields.",
                    )
        shown = {name: self._scrub(value.encode()).decode() for name, value in response.headers.items()}
        return HttpResponse(response.status_code, shown, self._scrub(bytes(content)), path)

    def _credentials(self, request: HttpRequest, deadline: float) -> tuple[dict[str, str], list[tuple[str, str]]]:
        config = self._config
        headers = {name.lower(): value.get_secret_value() for name, value in config.static_headers.items()}
        cookies = {quote(name): quote(value, safe=_COOKIE_CHARACTERS) for name, value in request.cookies.items()}
        if cookies := cookies | own_cookies(config, request.declared_key):
            headers["cookie"] = "; ".join(f"{name}={value}" for name, value in cookies.items())
        credential = config.credential.get_secret_value().strip() if config.credential else ""
        if key := _key_place(config, request.declared_key):
            if key.location == "query":
                return headers, [(key.name, credential)]
            if key.location != "cookie":
                headers[key.name.lower()] = credential
        elif config.auth_mode == "basic":
            headers["authorization"] = f"Basic {self._basic()}"
        elif config.auth_mode != "none":
            time_left = max(deadline - time.monotonic(), 0.001)
            token = credential if config.auth_mode == "bearer" else self._tokens.get(time_left)
            headers["authorization"] = f"Bearer {token}"
        return headers, []

    def _basic(self) -> str:
        password = self._config.password
        pair = f"{self._config.username}:{password.get_secret_value()}" if password else ""
        return base64.b64encode(pair.encode()).decode()

    def _scrub(self, content: bytes) -> bytes:
        """An API may echo a secret: in an error, a debugging reply or a link to the next page."""
        config = self._config
        held = [config.credential, config.password, config.oauth2_client_secret]
        held += [value for name, value in config.static_headers.items() if re.search("(?i)auth|key|token|secret", name)]
        secrets = [self._basic(), self._tokens.latest, *(each.get_secret_value().strip() for each in held if each)]
        for secret in secrets:
            if len(secret) >= _SHORTEST_SECRET:
                escaped = json.dumps(secret)[1:-1]
                for form in (secret, escaped, escaped.replace("/", "\\/"), quote(secret, safe=""), quote_plus(secret)):
                    content = content.replace(form.encode(), REDACTED.encode())
        return content


def retry_after(value: str | None, default: float) -> float:
    """The seconds that a Retry-After header asks for."""
    if value is None:
        return default
    if re.fullmatch(r"\d+(\.\d+)?", value.strip()):
        return float(value)
    try:
        return max((parsedate_to_datetime(value) - now()).total_seconds(), 0)
    except (ValueError, TypeError):
        return default
