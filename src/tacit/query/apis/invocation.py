"""One call to an API: matched to its operation, allowed, checked, sent and read."""

import re
import time
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, quote

from tacit.access.caller import matches
from tacit.cancellation import Cancellation
from tacit.connectors.http import SAFE_METHODS, HttpApi, HttpRequest, HttpResponse, KeyPlace, check_path, own_cookies
from tacit.errors import BackendError, InvalidArguments, MissingArgument, Unauthorized
from tacit.query.apis import arguments
from tacit.query.apis.calls import ApiCall, ApiReply
from tacit.query.apis.openapi import METHODS, PLACEHOLDER, Operation
from tacit.query.apis.paging import next_page
from tacit.query.apis.view import ApiView
from tacit.query.guard import WriteRefused
from tacit.query.values import json_document

_SHOWN_HEADER = re.compile(r"content-type|location|retry-after|etag|link|deprecation|sunset|x-total.*|.*ratelimit.*")
_NEVER_FROM_THE_CALLER = ("accept", "content-type", "authorization")


class BodyNotInlineable(BackendError):
    code = "upstream_body_not_inlineable"


class Invocation:
    """Making one raises unless the call may be sent as it stands."""

    def __init__(self, view: ApiView, call: ApiCall, read_only: bool) -> None:
        self.connection = view.connection
        self._view = view
        self._notes: list[str] = []
        self._operation, call = self._matched(replace(call, connection=view.connection.name))
        operation = self._operation
        self._method = operation.method if operation else str(call.method)
        if self._method not in SAFE_METHODS and (read_only or self.connection.config.read_only):
            where = f"the connection {self.connection.name!r}" if self.connection.config.read_only else "this call"
            raise WriteRefused(f"{self._method} is a write, and {where} is read-only.")
        if call.cookies and not operation:
            raise InvalidArguments("Only an operation's declared cookies can be sent.", hint="Leave cookies out.")
        if operation:
            call = arguments.checked(call, operation, self._notes)
            self._path = self._prefix(operation) + arguments.filled_path(operation.path, call.path_params)
        else:
            self._path = arguments.filled_path(str(call.path), call.path_params)
        self._call = call
        self._permit(self._path)
        self.references = (self.connection.reference, *([view.reference(operation)] if operation else []))

    def send(self, http: HttpApi, cancellation: Cancellation | None) -> ApiReply:
        started = time.monotonic()
        response = http.send(self._request(), self._permit, cancellation)
        duration_ms = round(1000 * (time.monotonic() - started))
        body = _decoded(response)
        following = None
        if 200 <= response.status < 300:
            following = next_page(
                self._call, self._operation, response.headers, body, lambda url: self._linked(http, url, response.path)
            )
        headers = {name: value for name, value in response.headers.items() if _SHOWN_HEADER.fullmatch(name)}
        return ApiReply(
            self.connection.name,
            response.status,
            response.path,
            headers,
            body,
            duration_ms,
            self.references,
            following,
            tuple(self._notes),
        )

    def _matched(self, call: ApiCall) -> tuple[Operation | None, ApiCall]:
        """The operation, if one is described, and the call in terms of it."""
        method = (call.method or "").strip().upper()
        if method and method not in METHODS:
            raise InvalidArguments(f"{method[:20]!r} is not a method here.", hint=f"Use one of {', '.join(METHODS)}.")
        if not call.operation_id and not call.path:
            raise MissingArgument("Give operation_id, or method and path.", hint="api_list_endpoints finds them.")
        named = self._view.operation(call.operation_id, call.spec) if call.operation_id else None
        if named and call.operation_id != named.id:
            self._notes.append(f"Read operation_id {call.operation_id!r} as {named.id!r}.")
        method = method or (named.method if named else "GET")
        operation = named
        if call.path:
            operation, call = self._by_path(replace(call, method=method))
        if named and (operation is not named or method != named.method):
            raise InvalidArguments(
                f"{named.id} is {named.method} {named.path}, which the method and path given are not.",
                hint="Give operation_id alone.",
            )
        if operation is None:
            return None, call
        spec = operation.spec if len(self._view.api.specs) > 1 else None
        return operation, replace(call, operation_id=operation.id, spec=spec, method=None, path=None)

    def _by_path(self, call: ApiCall) -> tuple[Operation | None, ApiCall]:
        path, _, query = str(call.path).strip().partition("?")
        base_url = self.connection.config.base_url.rstrip("/")
        if path.startswith(base_url + "/"):
            path = path.removeprefix(base_url)
        elif re.match(r"[\w-]+(/|$)", path):
            path = "/" + path
        check_path(path)
        call = replace(call, path=path, query_params=_query_values(parse_qsl(query, True)) | dict(call.query_params))
        spec = self._view.spec_named(call.spec)
        method, view = str(call.method), self._view
        found = view.operation_at(method, path, spec)
        if found is None and "" in view.readings(path):
            # The path is as the description writes it, without its server's prefix.
            found = next(view.api.at(method, path, spec), None)
        if found:
            operation, values = found
            if not view.shows(operation):
                raise self._barred(method, path)
            given = {name: value for name, value in values.items() if not PLACEHOLDER.fullmatch(value)}
            return operation, replace(call, path_params={**call.path_params, **given})
        if unused := call.path_params.keys() - set(PLACEHOLDER.findall(path)):
            raise InvalidArguments(f"The path has no place for path_params.{min(unused)}.")
        return None, replace(call, path=quote(path, safe="/{}%:@!$&'()*+,;=~"))

    def _prefix(self, operation: Operation) -> str:
        prefix = self._view.prefix_of(operation)
        if prefix is None:
            server = operation.servers[0]
            raise InvalidArguments(
                f"{operation.id} is served at {server.host + server.path or '/'}, outside this connection's base URL.",
                hint="An administrator can add a connection with that base_url.",
            )
        return prefix

    def _permit(self, path: str) -> None:
        caller, method = self._view.caller, self._method
        plain = check_path(path)
        served = self._view.operation_at(method, plain, None)
        for form in self._view.readings(plain).values():
            # Many servers ignore a path's letter case and last slash, so a denial covers those spellings too.
            bare = form.rstrip("/").lower()
            found = served or next(self._view.api.at(method, form, None), None)
            allowed = self._view.shows(found[0]) if found else caller.allows_request(method, form)
            denials = [pattern.lower() for pattern in caller.rules.requests.deny]
            if not allowed or any(matches(denials, f"{method.lower()} {each}") for each in (bare, bare + "/")):
                raise self._barred(method, path)

    def _barred(self, method: str, path: str) -> Unauthorized:
        return Unauthorized(f"Your persona may not call {method} {path[:200]} on {self.connection.name!r}.")

    def _request(self) -> HttpRequest:
        call, operation, config = self._call, self._operation, self.connection.config
        headers, content = arguments.header_values(call.headers), None
        spec = self._view.api.specs[operation.spec] if operation else next(iter(self._view.api.specs.values()), None)
        key = KeyPlace(*spec.key_place) if spec and spec.key_place else None
        supplied = {*headers, *_NEVER_FROM_THE_CALLER, *map(str.lower, config.static_headers)}
        if config.auth_mode == "api_key":
            supplied.add((config.api_key_header or (key or KeyPlace()).name).lower())
        for each in operation.parameters if operation else []:
            if each.location == "header" and each.required and each.name.lower() not in supplied:
                raise MissingArgument(f"The call needs headers.{each.name}.", hint=each.description or None)
        cookies = arguments.cookie_values(call.cookies)
        known = cookies.keys() | own_cookies(config, key).keys()
        for each in operation.parameters if operation else []:
            if each.location == "cookie" and each.required and each.name not in known:
                raise MissingArgument(f"The call needs cookies.{each.name}.", hint=each.description or None)
        if call.body is not None:
            declared = operation.body if operation else None
            content, headers["content-type"] = arguments.encoded_body(call.body, declared, headers.get("content-type"))
        headers.setdefault("accept", "application/json, */*;q=0.5")
        timeout = call.timeout_seconds or config.timeout.total_seconds()
        query = arguments.query_pairs(call.query_params, operation)
        return HttpRequest(self._method, self._path, timeout, query, headers, content, key, cookies)

    def _linked(self, http: HttpApi, url: str, current_path: str) -> ApiCall | None:
        target = http.locate(url, current_path)
        if target is None:
            return None
        path, query = target[0], _query_values(target[1])
        if path == self._path:
            return replace(self._call, query_params=query)
        return ApiCall(self.connection.name, method=self._method, path=path, query_params=query, body=self._call.body)


def _query_values(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    grouped: dict[str, list[str]] = {}
    for name, value in pairs:
        grouped.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in grouped.items()}


def _decoded(response: HttpResponse) -> Any:
    content_type = response.headers.get("content-type", "")
    charset = re.search(r'charset="?([\w-]+)', content_type)
    try:
        text = response.content.decode(charset[1] if charset else "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        text = response.content.decode(errors="replace") if re.match(r"text/|.*json", content_type) else "\0"
    if "\0" in text:
        raise BodyNotInlineable(
            f"The API answered HTTP {response.status} with {len(response.content):,} bytes of "
            f"{content_type or 'binary data'}, which can't be shown as text."
        )
    try:
        return json_document(text) if "json" in content_type or text.lstrip()[:1] in ("{", "[") else text or None
    except ValueError:
        return text or None
