"""The descriptions of one catalog, as one API."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from urllib.parse import unquote

from tacit.query.apis.openapi import PLACEHOLDER, Operation, Spec


class Api:
    def __init__(self, specs: Sequence[Spec]) -> None:
        self.specs = {spec.name: spec for spec in specs}
        # An operation's key is its id, or `spec/id` where an earlier description has taken the id.
        self.operations: dict[str, Operation] = {}
        for spec in specs:
            for operation in spec.operations:
                taken = operation.id in self.operations
                self.operations[f"{spec.name}/{operation.id}" if taken else operation.id] = operation

    def key_of(self, operation: Operation) -> str:
        first = self.operations.get(operation.id)
        return operation.id if first and first.spec == operation.spec else f"{operation.spec}/{operation.id}"

    def within(self, spec: str | None) -> list[Operation]:
        return [operation for operation in self.operations.values() if spec in (None, operation.spec)]

    def at(self, method: str, path: str, spec: str | None) -> Iterator[tuple[Operation, dict[str, str]]]:
        """The operations whose templates fit a path, the best first, each with the values in the path."""
        for pattern, operation in self._patterns:
            fits = operation.method == method and spec in (None, operation.spec)
            if fits and (match := pattern.fullmatch(path.rstrip("/"))):
                names = PLACEHOLDER.findall(operation.path)
                yield operation, {name: unquote(value) for name, value in zip(names, match.groups(), strict=True)}

    @cached_property
    def with_own_servers(self) -> list[Operation]:
        return [operation for operation in self.operations.values() if operation.servers]

    @cached_property
    def _patterns(self) -> list[tuple[re.Pattern[str], Operation]]:
        """Most specific first, so that `/users/me` and `/users/{id}:close` win over `/users/{id}`."""
        ordered = sorted(self.operations.values(), key=lambda each: -len(PLACEHOLDER.sub("", each.path)))
        return [
            (re.compile("([^/]+)".join(map(re.escape, PLACEHOLDER.split(each.path.rstrip("/"))[::2]))), each)
            for each in ordered
        ]
