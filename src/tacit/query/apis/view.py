"""An API as one caller may see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import SplitResult, urlsplit

from tacit.access.caller import Caller
from tacit.errors import InvalidArguments, NotFound
from tacit.query.apis.api import Api
from tacit.query.apis.openapi import Body, Operation
from tacit.query.apis.references import operation_reference, parse_api_reference
from tacit.query.connection import Connection
from tacit.text.nearest import nearest, same_spelling
from tacit.text.output import without_empty
from tacit.text.words import squash


@dataclass(frozen=True)
class ApiView:
    caller: Caller
    connection: Connection
    api: Api

    def shows(self, operation: Operation) -> bool:
        return self.caller.allows_request(operation.method, operation.path)

    def reference(self, operation: Operation) -> str:
        return operation_reference(self.connection.name, self.api.key_of(operation))

    def prefix(self, spec: str) -> str:
        """What goes between the base URL and a description's paths: the rest of its server's path, if that fits."""
        return _below(self._base.path, self.api.specs[spec].server.path) or ""

    def prefix_of(self, operation: Operation) -> str | None:
        """As `prefix`, for one operation. None if its own servers all lie outside the base URL."""
        if not operation.servers:
            return self.prefix(operation.spec)
        main, base = self.api.specs[operation.spec].server, self._base
        for server in operation.servers:
            is_ours = server.host == base.netloc.lower()
            if server.host and main.host not in ("", server.host) and not is_ours:
                continue
            rest = _below(base.path, server.path)
            if rest is None and not is_ours and _below(base.path, main.path) is None:
                # The base URL, a proxy's perhaps, stands for the description's server.
                rest = _below(main.path, server.path)
            if rest is not None:
                return rest
        return None

    def readings(self, path: str) -> dict[str, str]:
        """A path as the descriptions would write it, by the prefix that was taken off."""
        return {each: path.removeprefix(each) for each in self._prefixes if path.startswith(each + "/")} or {"": path}

    def operation_at(self, method: str, path: str, spec: str | None) -> tuple[Operation, dict[str, str]] | None:
        """The operation that is served at a path, and the values in the path."""
        for prefix, rest in (self.readings(path) | {"": path}).items():
            for operation, values in self.api.at(method, rest, spec):
                if self.prefix_of(operation) == prefix:
                    return operation, values
        return None

    @cached_property
    def _base(self) -> SplitResult:
        return urlsplit(str(self.connection.config.base_url).rstrip("/"))

    @cached_property
    def _prefixes(self) -> list[str]:
        found = {*map(self.prefix, self.api.specs), *map(self.prefix_of, self.api.with_own_servers)}
        return sorted(filter(None, found))

    def specs(self) -> list[dict[str, Any]]:
        return [
            without_empty(name=name, title=spec.title, description=spec.description[:1000], base_path=self.prefix(name))
            | {"operation_count": count}
            for name, spec in self.api.specs.items()
            if (count := len(self.operations(name)))
        ]

    def operations(self, spec: str | None) -> list[Operation]:
        return [operation for operation in self.api.within(self.spec_named(spec)) if self.shows(operation)]

    def spec_named(self, spec: str | None) -> str | None:
        if not spec or spec in self.api.specs:
            return spec or None
        names = [each["name"] for each in self.specs()]
        raise NotFound(
            f"The API {self.connection.name!r} has no spec {spec[:80]!r}.",
            hint=f"Leave spec out, or use one of: {', '.join(names)}.",
            details={"specs": names},
        )

    def operation(self, wanted: str, spec: str | None) -> Operation:
        """By its id in any case, its reference, or `GET /path`. An error's `details` hold the nearest ids."""
        key = (parse_api_reference(wanted) or (None, None))[1] or wanted.strip()
        first = self.api.operations.get(key)
        if first and len(self.api.specs) == 1 and not self.spec_named(spec) and self.shows(first):
            return first
        visible = self.operations(spec)
        name = key if any(each.id == key for each in visible) else same_spelling(key, (each.id for each in visible))
        found = [
            each
            for each in visible
            if each.id == name or key == f"{each.spec}/{each.id}" or squash(key) == squash(each.method + each.path)
        ]
        if len(found) == 1 or (found and wanted.startswith("mcp:")):
            return found[0]
        if found:
            specs = list(dict.fromkeys(each.spec for each in found))
            raise InvalidArguments(f"Several operations are called {key!r}.", hint=f"Give spec: {', '.join(specs)}.")
        close = nearest(key, (each.id for each in visible))
        raise NotFound(
            f"The API {self.connection.name!r} has no operation {key[:120]!r}.",
            hint=f"The nearest are {', '.join(close)}." if close else "Find one with api_list_endpoints.",
            details={"nearest": close} if close else None,
        )

    def summary_of(self, operation: Operation) -> dict[str, Any]:
        return without_empty(
            operation_id=operation.id,
            method=operation.method,
            path=operation.path,
            summary=operation.summary,
            tags=operation.tags,
            deprecated=operation.deprecated,
            spec=operation.spec if len(self.api.specs) > 1 else None,
        )

    def schema_of(self, operation: Operation) -> dict[str, Any]:
        parameters = [
            without_empty(name=each.name, required=each.required, description=each.description, schema=each.schema)
            | {"in": each.location}
            for each in operation.parameters
        ]
        return self.summary_of(operation) | without_empty(
            description=operation.description if operation.description != operation.summary else None,
            parameters=parameters,
            request_body=_body(operation.body) if operation.body else None,
            responses={status: _body(body) for status, body in operation.responses().items()},
        )


def _below(base: str, path: str) -> str | None:
    return path.removeprefix(base) if f"{path}/".startswith(f"{base}/") else None


def _body(body: Body) -> dict[str, Any]:
    return without_empty(
        description=body.description, required=body.required, content_type=body.content_type, schema=body.schema
    )
