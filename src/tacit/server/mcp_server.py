"""The async MCP server. It hands each call to a worker thread of that tool's backend."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import mcp_types as types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from tacit import __version__
from tacit.access.caller import LOCAL_IDENTITY, Caller, Identity, local_caller
from tacit.cancellation import Cancellation
from tacit.config import Settings
from tacit.errors import TacitError, Unauthorized
from tacit.server.lane import Lane
from tacit.server.reply import Reply, error_reply
from tacit.server.request import ToolRequest
from tacit.tools.base import ToolSchema
from tacit.tools.instructions import instructions_for
from tacit.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from tacit.server.pipeline import CallState, Pipeline

Context = ServerRequestContext[Any, Any]

_HANDSHAKE_METHODS = ("initialize", "server/discover")
# Each backend has its own workers, so a slow warehouse cannot starve search. The rest share the last pool.
_WORKERS = {"trino": 64, "postgres": 32, "s3": 16, "api": 16, "memory": 8, "knowledge": 8, "store": 16}
# These mostly answer from what is cached.
_SHORT_TOOLS = ("fetch", "list_connections")

_attached: ContextVar[dict[str, Any]] = ContextVar("attached")


class McpEdge:
    """`pipeline` and `stdio_identity` may block while the services start; listing tools need not wait for them."""

    def __init__(
        self,
        settings: Settings,
        toolbox: Toolbox,
        pipeline: Callable[[], "Pipeline"],
        stdio_identity: Callable[[], Identity] = lambda: LOCAL_IDENTITY,
    ) -> None:
        self._settings = settings
        self._toolbox = toolbox
        self._pipeline = pipeline
        self._stdio_identity = stdio_identity
        self._pools = {kind: ThreadPoolExecutor(size, f"tacit-{kind}") for kind, size in _WORKERS.items()}
        self._lane: Lane[CallState, Reply] = Lane(self._pools["store"], self._answer)
        self._running: dict[tuple[str, object], list[Cancellation]] = defaultdict(list)
        self.server: Server[Any] = Server(
            settings.server.name,
            version=settings.server.version or __version__,
            instructions=instructions_for(local_caller(settings), settings),
            # No argument is mirrored in a header, so the SDK need not list the tools on every call to find out.
            get_tool_input_schema=lambda name: None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=_no_resources,
            on_list_prompts=self._list_prompts,
            on_get_prompt=self._get_prompt,
        )
        self.server.add_notification_handler("notifications/cancelled", types.CancelledNotificationParams, self._cancel)
        if not settings.observability.otlp_endpoint:
            self.server.middleware.clear()
        self.server.middleware.append(_attach_structured_result)
        if settings.auth.active:
            self.server.middleware.append(self._instruct_by_persona)

    def close(self) -> None:
        """Cancels what still runs, and waits for its audit rows."""
        for cancellation in [each for running in self._running.values() for each in running]:
            cancellation.cancel()
        for pool in self._pools.values():
            pool.shutdown()

    async def _list_tools(self, context: Context, _params: object) -> types.ListToolsResult:
        caller = await self._caller(context)
        tools = self._toolbox.visible(caller) if caller else []
        return types.ListToolsResult(tools=[_listing(tool, self._settings.server.max_result_chars) for tool in tools])

    async def _list_prompts(self, context: Context, _params: object) -> types.ListPromptsResult:
        caller = await self._caller(context)
        prompts = self._toolbox.prompts(caller) if caller else []
        return types.ListPromptsResult(prompts=[types.Prompt(name=p.name, description=p.description) for p in prompts])

    async def _get_prompt(self, context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        caller = await self._caller(context)
        for prompt in self._toolbox.prompts(caller) if caller else ():
            if prompt.name == params.name:
                message = types.PromptMessage(role="user", content=types.TextContent(text=prompt.text))
                return types.GetPromptResult(description=prompt.description, messages=[message])
        raise MCPError(types.INVALID_PARAMS, f"There is no prompt {params.name[:80]!r}. prompts/list gives yours.")

    async def _instruct_by_persona(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """An agent must not be told to use tools that its persona lacks."""
        result = await call_next(ctx)
        if ctx.method in _HANDSHAKE_METHODS and isinstance(result, dict) and (caller := await self._caller(ctx)):
            return result | {"instructions": instructions_for(caller, self._settings)}
        return result

    async def _caller(self, context: Context) -> Caller | None:
        """None for someone who has no persona."""
        if not self._settings.auth.active:
            return local_caller(self._settings)
        try:
            return await asyncio.to_thread(lambda: self._pipeline().caller(self._identity(context)))
        except Unauthorized:
            return None
        except TacitError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        loop, cancellation, arrived = asyncio.get_running_loop(), Cancellation(), time.perf_counter()

        def progress(done: float, total: float | None, message: str) -> None:
            if context.meta and context.meta.get("progress_token") is not None and not cancellation.cancelled:
                asyncio.run_coroutine_threadsafe(context.session.report_progress(done, total, message), loop)

        def run() -> "CallState":
            pipeline = self._pipeline()
            request = ToolRequest(
                self._identity(context),
                params.name,
                params.arguments or {},
                transport="stdio" if context.request is None else "http",
                request_id=str(context.request_id),
                arrived=arrived,
                cancellation=cancellation,
                progress=progress,
            )
            return pipeline.run(request)

        key = _request_key(context, context.request_id)
        self._running[key].append(cancellation)
        try:
            # Shielded, so that a call cancelled while it is queued still gets its audit row.
            reply = await asyncio.shield(self._start(params.name, run))
        except TacitError as error:
            reply = error_reply(error, self._settings.server.max_result_chars)
        except asyncio.CancelledError:
            _cancel_in_background(cancellation)
            raise
        finally:
            self._running[key].remove(cancellation)
            if not self._running[key]:
                del self._running[key]
        _attached.get()["structuredContent"] = reply.structured
        return types.CallToolResult(
            content=[types.TextContent(text=text) for text in reply.texts], is_error=reply.is_error
        )

    def _start(self, name: str, run: Callable[[], "CallState"]) -> asyncio.Future[Reply]:
        if name in _SHORT_TOOLS:
            return self._lane.submit(run)
        tool = self._toolbox.schemas.get(name)
        pool = self._pools.get(tool.kind if tool else "store", self._pools["store"])
        return asyncio.get_running_loop().run_in_executor(pool, lambda: self._answer([run()])[0])

    def _answer(self, states: Sequence["CallState"]) -> list[Reply]:
        return self._pipeline().answer(states)

    async def _cancel(self, context: Context, params: types.CancelledNotificationParams) -> None:
        """Over stateless HTTP the SDK cannot tie this notice to its call. The user and the request id can."""
        running = self._running.get(_request_key(context, params.request_id), [])
        # Two clients of one user may be using the same id, and then neither is stopped.
        if len(running) == 1:
            _cancel_in_background(running[0])

    def _identity(self, context: Context) -> Identity:
        identity: Identity = self._stdio_identity() if context.request is None else context.request.scope["identity"]
        return identity


async def _attach_structured_result(ctx: Context, call_next: CallNext) -> HandlerResult:
    """Adds the structured result after the SDK has checked the rest, since that check copies it twice.

    For 1,000 rows the copies take about 4 ms, which would put `benchmarks.query_peers` over a tenth behind.
    """
    attached: dict[str, Any] = {}
    _attached.set(attached)
    result = await call_next(ctx)
    return result | attached if isinstance(result, dict) else result


def _request_key(context: Context, request_id: object) -> tuple[str, object]:
    return "" if context.request is None else context.request.scope["identity"].user_id, request_id


def _cancel_in_background(cancellation: Cancellation) -> None:
    # Cancelling calls the engine, which must not hold up the event loop.
    threading.Thread(target=cancellation.cancel, name="tacit-cancel").start()


def _listing(tool: ToolSchema, max_result_chars: int) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only, destructive_hint=None if tool.read_only else tool.destructive
    )
    # Without this, Claude Code puts a long result in a file and shows the model its first lines: no rules, no warnings.
    # The margin is for what it adds between the blocks of a result.
    limits = {"anthropic/maxResultSizeChars": max_result_chars + max_result_chars // 10}
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.listed_input, annotations=hints, _meta=limits
    )


async def _no_resources(_context: Context, _params: object) -> types.ListResourcesResult:
    return types.ListResourcesResult(resources=[])
