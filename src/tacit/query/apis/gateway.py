"""APIs on behalf of a caller: what they may see of them, and the calls they may make."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tacit.access.caller import Caller
from tacit.cancellation import Cancellation
from tacit.errors import TacitError
from tacit.index.documents import Source
from tacit.index.index import Index
from tacit.query.apis.arrangement import arranged
from tacit.query.apis.calls import ApiCall, ApiReply
from tacit.query.apis.catalogs import ApiCatalogs
from tacit.query.apis.openapi import Operation
from tacit.query.apis.references import operation_reference, parse_api_reference
from tacit.query.apis.view import ApiView
from tacit.query.connection import Connection
from tacit.query.connections import Connections

if TYPE_CHECKING:
    from tacit.query.apis.invocation import Invocation


@dataclass(frozen=True)
class Gateway:
    _connections: Connections
    _catalogs: ApiCatalogs
    _index: Index

    def view(self, caller: Caller, connection: Connection) -> ApiView:
        return ApiView(caller, connection, self._catalogs.api(connection.catalog_id))

    def find(self, view: ApiView, text: str, *, spec: str | None, limit: int, ranking: str) -> list[Operation]:
        """The operations that fit a question, best first."""
        wanted = {view.reference(each): each for each in view.operations(spec)}
        others = {view.reference(each) for each in view.api.operations.values()} - wanted.keys()
        matches = self._index.find(
            view.caller,
            text,
            Source.ENDPOINTS,
            limit=limit,
            barred=others,
            connection=view.connection.name,
            ranking=ranking,
        )
        found = arranged(text, [match.document for match in matches])
        return [wanted[reference] for reference in found if reference in wanted][:limit]

    def authorize(self, caller: Caller, call: ApiCall) -> tuple[str, ...]:
        """The references of a read that the caller may make; raises for any other call. Nothing is sent."""
        return self._invocation(caller, call, read_only=True).references

    def invoke(
        self, caller: Caller, call: ApiCall, *, read_only: bool = True, cancellation: Cancellation | None = None
    ) -> ApiReply:
        """A write needs both `read_only=False` and a connection that is not read-only."""
        invocation = self._invocation(caller, call, read_only)
        return invocation.send(self._connections.http(invocation.connection), cancellation)

    def barred_references(self, caller: Caller) -> set[str]:
        """References of the APIs and operations that the caller may not know of."""
        rules, barred = caller.rules.requests, set()
        for connection in self._connections.all("api"):
            allowed = caller.allows_connection(connection.name)
            if not allowed:
                barred.add(connection.reference)
            if not allowed or rules.allow or rules.deny:
                view = self.view(caller, connection)
                hidden = (key for key, each in view.api.operations.items() if not (allowed and view.shows(each)))
                barred.update(operation_reference(connection.name, key) for key in hidden)
        return barred

    def resolve_reference(self, caller: Caller, text: str) -> str | None:
        """The reference of an API or operation, given as a reference, a name, an operation id or `GET /path`."""
        found = self._lookup(caller, text)
        if found is None:
            return None
        view, operation = found
        return view.reference(operation) if operation else view.connection.reference

    def describe(self, caller: Caller, reference: str) -> dict[str, Any] | None:
        """The `document` that `fetch` gives for an API or an operation."""
        found = self._lookup(caller, reference) if parse_api_reference(reference) else None
        if found is None:
            return None
        view, operation = found
        connection = view.connection
        if operation:
            reference, title = view.reference(operation), f"{operation.method} {operation.path}"
            content = {"connection": connection.name, **view.schema_of(operation)}
        else:
            reference, title = connection.reference, connection.name
            content = {"connection": connection.name, "description": connection.description, "specs": view.specs()}
        source = Source.ENDPOINTS.value if operation else "connections"
        return {"reference": reference, "source": source, "title": title, "content": content}

    def _lookup(self, caller: Caller, text: str) -> tuple[ApiView, Operation | None] | None:
        name, key = parse_api_reference(text) or (None, text.strip())
        found: list[tuple[ApiView, Operation | None]] = []
        for connection in self._connections.visible(caller, "api"):
            if name not in (None, connection.name):
                continue
            view = self.view(caller, connection)
            if key is None or (name is None and key == connection.name):
                return view, None
            try:
                found.append((view, view.operation(key, None)))
            except TacitError:
                continue
        return found[0] if len(found) == 1 else None

    def _invocation(self, caller: Caller, call: ApiCall, read_only: bool) -> "Invocation":
        from tacit.query.apis.invocation import Invocation

        connection = self._connections.resolve(caller, "api", call.connection)
        return Invocation(self.view(caller, connection), call, read_only)
