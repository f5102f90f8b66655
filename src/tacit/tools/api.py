"""The api_* tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from tacit.enrichment.subject import OperationSubject
from tacit.errors import NotFound
from tacit.query.apis.calls import ApiCall, ApiReply
from tacit.text.nearest import nearest
from tacit.text.output import json_size, without_empty
from tacit.tools.base import Call, Pageable, Result, tool
from tacit.tools.connection import ConnectionArguments, connect, corrected

if TYPE_CHECKING:
    from tacit.query.apis.view import ApiView
    from tacit.query.services import QueryServices

_MAX_LISTED = 500
_ALIASES = {"api": "connection", **dict.fromkeys(("operation", "endpoint", "id", "reference"), "operation_id")}


class ListArguments(ConnectionArguments):
    query: str = Field("", max_length=2000)
    spec: str = ""
    limit: int = Field(50, ge=1)
    offset: int = Field(0, ge=0, le=10**6)
    ranking: Literal["lexical", "semantic", "hybrid"] = "hybrid"


class SchemaArguments(ConnectionArguments):
    operation_id: str = Field(max_length=2000)
    spec: str = ""


class InvokeArguments(ConnectionArguments):
    operation_id: str = Field("", max_length=2000)
    spec: str = ""
    method: str = ""
    path: str = Field("", max_length=4000)
    path_params: dict[str, Any] = Field({}, max_length=50)
    query_params: dict[str, Any] = Field({}, max_length=200)
    headers: dict[str, Any] = Field({}, max_length=50)
    cookies: dict[str, Any] = Field({}, max_length=50)
    body: Any = None
    timeout_seconds: int | None = Field(None, ge=1, le=600)


@dataclass(frozen=True)
class ApiTools:
    _query: "QueryServices"

    @tool("api_list_specs", "api", "List an API's OpenAPI descriptions.", aliases=_ALIASES)
    def list_specs(self, call: Call, args: ConnectionArguments) -> Result:
        with self._viewing(call, "api_list_specs", args) as view:
            specs = view.specs()
        return Result({"specs": specs} | _undescribed(view), subject=OperationSubject((view.connection.reference,)))

    @tool(
        "api_list_endpoints",
        "api",
        "List an API's operations, or find them by a question.",
        aliases={"api": "connection", **dict.fromkeys(("q", "search", "intent", "filter"), "query")},
    )
    def list_endpoints(self, call: Call, args: ListArguments) -> Result:
        if args.limit > _MAX_LISTED:
            call.note_resolved(f"limit lowered to {_MAX_LISTED}")
        end = args.offset + min(args.limit, _MAX_LISTED)
        with self._viewing(call, "api_list_endpoints", args) as view:
            if args.query.strip():
                found = self._query.apis.find(view, args.query, spec=args.spec, limit=end, ranking=args.ranking)
            else:
                found = view.operations(args.spec)
        listed = [view.summary_of(each) for each in found[args.offset : end]]

        def first(count: int) -> dict[str, Any]:
            data = {"operations": listed[:count]} | _undescribed(view)
            if (reached := args.offset + count) < len(found):
                data["note"] = f"{len(found) - reached:,} more: give a query, or call again with offset={reached}."
            return data

        subject = OperationSubject((view.connection.reference,))
        return Result(first(len(listed)), subject=subject, pageable=Pageable(len(listed), first))

    @tool("api_get_endpoint_schema", "api", "An operation's parameters, body and replies.", aliases=_ALIASES)
    def get_endpoint_schema(self, call: Call, args: SchemaArguments) -> Result:
        with self._viewing(call, "api_get_endpoint_schema", args) as view:
            operation = view.operation(args.operation_id, args.spec)
        if operation.id != args.operation_id:
            call.note_resolved(f"read operation_id {args.operation_id!r} as {operation.id!r}")
        references = (view.connection.reference, view.reference(operation))
        return Result(view.schema_of(operation) | {"reference": references[1]}, subject=OperationSubject(references))

    @tool(
        "api_invoke_endpoint",
        "api",
        "Call an API by operation_id, or by method and path. A paged reply gives the next call.",
        read_only=False,
        destructive=True,
        aliases={
            **_ALIASES,
            **dict.fromkeys(("params", "parameters", "query", "query_parameters"), "query_params"),
            **dict.fromkeys(("json", "data", "request_body"), "body"),
            "cookie_params": "cookies",
            "path_parameters": "path_params",
            "timeout": "timeout_seconds",
            "url": "path",
        },
        private=("headers", "cookies"),
        writes_backend=lambda args: args.method.strip().upper() not in ("GET", "HEAD"),
    )
    def invoke_endpoint(self, call: Call, args: InvokeArguments) -> Result:
        with self._viewing(call, "api_invoke_endpoint", args) as view:
            request = replace(ApiCall(**dict(args)), connection=view.connection.name)
            reply = self._query.apis.invoke(call.caller, request, read_only=False, cancellation=call.cancellation)
        call.resolved += reply.notes
        data = _reply(reply, view)
        if json_size(data) > call.budget:
            data["body_truncated"] = True
        asked = " ".join([reply.resolved_path, *map(str, args.query_params.values())])
        return Result(data, subject=OperationSubject(reply.references, asked), pageable=_shorter(data, reply))

    @contextmanager
    def _viewing(self, call: Call, name: str, args: ConnectionArguments) -> Iterator["ApiView"]:
        """A missing operation or spec inside the block gains the corrected call."""
        view = self._query.apis.view(call.caller, connect(self._query, call, name, args))
        try:
            yield view
        except NotFound as error:
            if close := error.details.pop("nearest", None):
                # A guess at a write is shown, never offered ready to run.
                reads = name != "api_invoke_endpoint" or view.api.operations[close[0]].method == "GET"
                error.retry = corrected(name, args, operation_id=close[0]) if reads else None
            elif error.details.pop("specs", None):
                error.retry = corrected(name, args, spec=None)
            raise


def _undescribed(view: "ApiView") -> dict[str, Any]:
    return {} if view.api.specs else {"note": "This API has no OpenAPI description. Call it by method and path."}


def _reply(reply: ApiReply, view: "ApiView") -> dict[str, Any]:
    data: dict[str, Any] = {"status": reply.status, "resolved_path": reply.resolved_path}
    if reply.headers:
        data["headers"] = reply.headers
    if reply.body is not None:
        data["body"] = reply.body
    if page := reply.next_page:
        known = {"next_cursor": page.cursor, "next_url": page.url, "next_call": page.call.as_tool_call().to_json()}
        data["pagination"] = {"has_more": True} | without_empty(known)
    if reply.status >= 400:
        data["error"] = f"The API answered HTTP {reply.status}."
    if hint := _hint(reply, view):
        data["hint"] = hint
    return data | {"duration_ms": reply.duration_ms}


def _hint(reply: ApiReply, view: "ApiView") -> str:
    if reply.status == 401:
        return "The API did not accept this connection's credentials; an administrator must correct them."
    if reply.status in (429, 503) and "retry-after" in reply.headers:
        return f"The API is busy. Retry-After: {reply.headers['retry-after']}."
    if reply.status in (404, 405) and len(reply.references) == 1:
        paths = {each.path: each for each in reversed(view.operations(None))}
        close = [f"{paths[path].id} ({paths[path].method} {path})" for path in nearest(reply.resolved_path, paths)]
        return f"No operation is described at this path. The nearest are {', '.join(close)}." if close else ""
    return ""


def _shorter(data: dict[str, Any], reply: ApiReply) -> Pageable | None:
    """Cuts the body's longest list. The API's next page would then skip what was cut, so it goes too."""
    from tacit.query.apis.paging import page_items

    body = reply.body
    items = page_items(body)
    if not items:
        return None

    def first(count: int) -> dict[str, Any]:
        kept = items[:count]
        short = (
            {key: kept if value is items else value for key, value in body.items()} if isinstance(body, dict) else kept
        )
        if count == len(items):
            return data
        hint = (
            f"The reply is cut to {count:,} of {len(items):,} items. Call again for a smaller page, or with a filter."
        )
        paging = {"pagination": {"has_more": True}} if "pagination" in data else {}
        return data | {"body": short, "body_truncated": True, "hint": hint} | paging

    return Pageable(len(items), first)
