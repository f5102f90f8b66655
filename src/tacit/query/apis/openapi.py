"""Reads an OpenAPI 3.0 or 3.1 description, in JSON or YAML."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from tacit.errors import InvalidArguments
from tacit.query.apis.schemas import Schema, as_dict, as_list, expand, follow
from tacit.text.yaml_text import read_yaml_document

MAX_SPEC_BYTES = 32 * 2**20
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "PROPFIND", "MKCOL", "MOVE", "COPY")
PLACEHOLDER = re.compile(r"\{([^{}/]+)\}")

_LOCATIONS = ("path", "query", "header", "cookie")


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    location: str
    required: bool
    description: str
    schema: Schema
    style: str = "form"
    explode: bool = True


@dataclass(frozen=True, slots=True)
class Body:
    content_type: str
    schema: Schema
    required: bool = False
    description: str = ""


@dataclass(frozen=True, slots=True)
class ApiServer:
    """An entry of `servers`. Its host is only ever compared, never called."""

    host: str = ""
    path: str = ""


@dataclass(frozen=True)
class Operation:
    """Its schemas are expanded when first asked for: a description may hold thousands."""

    id: str
    spec: str
    method: str
    path: str
    # Its own or its path's, which stand in place of the description's.
    servers: tuple[ApiServer, ...]
    _node: Mapping[str, Any] = field(repr=False, compare=False)
    _shared_parameters: list[Any] = field(repr=False, compare=False)
    _document: Mapping[str, Any] = field(repr=False, compare=False)

    @property
    def summary(self) -> str:
        return " ".join(_text(self._node.get("summary")).split()) or self.description.partition("\n")[0][:200]

    @property
    def description(self) -> str:
        return _text(self._node.get("description"))

    @property
    def tags(self) -> list[str]:
        return [str(tag) for tag in as_list(self._node.get("tags"))]

    @property
    def deprecated(self) -> bool:
        return self._node.get("deprecated") is True

    def parameter_nodes(self) -> list[dict[str, Any]]:
        """As written, with references followed. One that is in another file is empty."""
        entries = [*self._shared_parameters, *as_list(self._node.get("parameters"))]
        return [follow(self._document, entry) for entry in entries]

    @cached_property
    def parameters(self) -> list[Parameter]:
        found = {("path", name): Parameter(name, "path", True, "", {}) for name in PLACEHOLDER.findall(self.path)}
        for node in self.parameter_nodes():
            name, location = _text(node.get("name")), _text(node.get("in")).lower()
            if name and (location in ("query", "header", "cookie") or (location, name) in found):
                style = _text(node.get("style")) or "form"
                found[location, name] = Parameter(
                    name,
                    location,
                    location == "path" or node.get("required") is True,
                    _text(node.get("description")),
                    expand(self._document, node.get("schema") or _media(node)[1].get("schema")),
                    "json" if "content" in node else style,
                    node.get("explode", style == "form") is True,
                )
        return list(found.values())

    @cached_property
    def body(self) -> Body | None:
        return self._body(self._node["requestBody"]) if "requestBody" in self._node else None

    def responses(self) -> dict[str, Body]:
        return {status: self._body(node) for status, node in as_dict(self._node.get("responses")).items()}

    def reply_schema(self, max_depth: int) -> Schema:
        """The schema of its first successful reply."""
        responses = as_dict(self._node.get("responses"))
        status = min((status for status in responses if status.startswith("2")), default="default")
        return expand(self._document, _media(follow(self._document, responses.get(status)))[1].get("schema"), max_depth)

    def _body(self, entry: Any) -> Body:
        node = follow(self._document, entry)
        content_type, media = _media(node)
        schema = expand(self._document, media.get("schema"))
        return Body(content_type, schema, node.get("required") is True, _text(node.get("description")))


@dataclass(frozen=True, slots=True)
class Spec:
    name: str
    title: str
    description: str
    server: ApiServer
    # Where it says that an API key goes: `header`, `query` or `cookie`, and the name.
    key_place: tuple[str, str] | None
    operations: list[Operation]


def parse_document(text: str, label: str) -> dict[str, Any]:
    """The description as plain JSON values. `label` names it in errors."""
    if len(text) > MAX_SPEC_BYTES:
        raise InvalidArguments(f"{label} is larger than the limit of {MAX_SPEC_BYTES:,} bytes.", hint="Split it.")
    document = read_yaml_document(text, label)
    if isinstance(document, dict) and "swagger" in document:
        raise InvalidArguments(f"{label} is Swagger 2.", hint="Convert it to OpenAPI 3.0 or 3.1.")
    if not isinstance(document, dict) or not str(document.get("openapi")).startswith("3"):
        raise InvalidArguments(
            f"{label} is not an OpenAPI description.", hint="It must have `openapi: 3.0.x` or `3.1.x` at the top."
        )
    operations = list(_operations("", document))
    for operation in operations:
        for node in operation.parameter_nodes():
            if "name" in node and _text(node.get("in")).lower() not in _LOCATIONS:
                raise InvalidArguments(
                    f"{label}: the parameter {node['name']!r} of {operation.id} is `in` {node.get('in')!r}.",
                    hint=f"Use one of {', '.join(_LOCATIONS)}.",
                )
    if not operations:
        raise InvalidArguments(
            f"{label} describes no operations.",
            hint="List them under `paths`. A `$ref` to another file is not followed: bundle the files into one.",
        )
    return document


def read_spec(name: str, document: Mapping[str, Any]) -> Spec:
    info = as_dict(document.get("info"))
    schemes = as_dict(as_dict(document.get("components")).get("securitySchemes")).values()
    keys = [scheme for entry in schemes if (scheme := follow(document, entry)).get("type") == "apiKey"]
    place = next(((_text(key.get("in")), _text(key["name"])) for key in keys if key.get("name")), None)
    title, description = _text(info.get("title")), _text(info.get("description"))
    server = next(iter(_servers(document)), ApiServer())
    return Spec(name, title, description, server, place, list(_operations(name, document)))


def _operations(spec: str, document: Mapping[str, Any]) -> Iterator[Operation]:
    taken: set[str] = set()
    for path, entry in as_dict(document.get("paths")).items():
        item = follow(document, entry) if path.startswith("/") else {}
        for method in METHODS:
            if isinstance(node := item.get(method.lower()), dict):
                derived = "_".join(re.findall(r"[^\W_]+", f"{method.lower()} {path.replace('{', ' by ')}"))
                name = _text(node.get("operationId")) or derived
                while name in taken:
                    name = derived if derived not in taken else f"{name}_"
                taken.add(name)
                servers = _servers(node) or _servers(item)
                yield Operation(name, spec, method, path, servers, node, as_list(item.get("parameters")), document)


def _servers(node: Mapping[str, Any]) -> tuple[ApiServer, ...]:
    return tuple(_server(as_dict(entry)) for entry in as_list(node.get("servers")))


def _server(node: Mapping[str, Any]) -> ApiServer:
    variables = as_dict(node.get("variables"))
    url = PLACEHOLDER.sub(lambda m: _text(as_dict(variables.get(m[1])).get("default")), _text(node.get("url")))
    try:
        parts = urlsplit(url)
    except ValueError:
        return ApiServer()
    path = parts.path.rstrip("/")
    return ApiServer(parts.netloc.lower(), path if re.fullmatch(r"(/[\w~-][\w.~-]*)*", path, re.ASCII) else "")


def _media(node: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    content = as_dict(node.get("content"))
    content_type = min(content, key=lambda name: ("json" not in name, "urlencoded" not in name), default="")
    return content_type, as_dict(content.get(content_type))


def _text(value: Any) -> str:
    return str(value).strip() if isinstance(value, str | int | float) else ""
