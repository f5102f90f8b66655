"""An MCP server on loopback, through which an agent outside this process reaches an attempt's toolbox."""

import secrets
import threading
from collections.abc import Callable
from typing import Any

import anyio.to_thread
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server

from tacit.evals.servers import LOOPBACK, listening_socket
from tacit.evals.toolbox import ToolOutcome


class Relay:
    """The path holds a secret, because calls go on under the harness's key."""

    def __init__(
        self,
        tools: Callable[[], list[types.Tool]],
        call: Callable[[str, dict[str, Any]], ToolOutcome],
        instructions: str,
        port: int = 0,
    ) -> None:
        async def list_tools(context: object, request: object) -> types.ListToolsResult:
            return types.ListToolsResult(tools=await anyio.to_thread.run_sync(tools))

        async def call_tool(context: object, request: types.CallToolRequestParams) -> types.CallToolResult:
            outcome = await anyio.to_thread.run_sync(call, request.name, request.arguments or {})
            return types.CallToolResult(
                content=[types.TextContent(type="text", text=block) for block in outcome.blocks],
                structured_content=outcome.structured or None,
                is_error=outcome.failed,
            )

        listener = listening_socket(port)
        path = f"/{secrets.token_hex(12)}/mcp"
        self.url = f"http://{LOOPBACK}:{listener.getsockname()[1]}{path}"
        server = Server("tacit", instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool)
        app = server.streamable_http_app(streamable_http_path=path, stateless_http=True, json_response=True)
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=2))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
