"""A synchronous client for a running server: its MCP tools and its HTTP API."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self
from urllib.parse import urlsplit

import httpx2
import mcp
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from tacit.errors import InvalidArguments, TacitError, Unauthenticated, Unavailable

_TIMEOUT = httpx2.Timeout(660, connect=10)


@dataclass(frozen=True)
class ToolReply:
    texts: list[str]
    structured: dict[str, Any]
    is_error: bool

    @property
    def text(self) -> str:
        return "\n".join(self.texts)

    @property
    def first(self) -> Any:
        """The tool's own block, parsed as JSON."""
        return json.loads(self.texts[0])

    @property
    def error(self) -> dict[str, Any]:
        """`code`, `message`, `hint` and `retry`; empty when the call succeeded."""
        return dict(self.structured.get("error", {})) if self.is_error else {}


class Client:
    """`url` is the server's, with or without `/mcp`. `mode="legacy"` speaks the protocol versions with a handshake."""

    def __init__(self, url: str, key: str | None = None, *, mode: str = "auto") -> None:
        if not url.startswith(("http://", "https://")):
            raise InvalidArguments(f"{url!r} is not a URL.", hint="Write it as http://127.0.0.1:8080/mcp.")
        self.base_url = url.rstrip("/").removesuffix("/mcp")
        self._mode = mode
        self._options: dict[str, Any] = {
            "headers": {"Authorization": f"Bearer {key}"} if key else {},
            "timeout": _TIMEOUT,
            # A proxy from the environment cannot reach this machine's loopback.
            "trust_env": urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"),
            # Loading the trust store is slow, and plain HTTP never consults it.
            "verify": url.startswith("https://"),
        }
        self._open = ExitStack()
        self._refused = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    @cached_property
    def http(self) -> httpx2.Client:
        """The HTTP API, with the key attached: `client.http.get("/api/v1/admin/audit/stats")`."""
        return self._open.enter_context(httpx2.Client(base_url=self.base_url, **self._options))

    @property
    def instructions(self) -> str:
        with self._translated_errors():
            return self._connection[1].instructions or ""

    def list_tools(self) -> list[dict[str, Any]]:
        """As on the wire: `name`, `description`, `inputSchema`, `annotations`."""
        with self._translated_errors():
            portal, session = self._connection
            tools = portal.call(session.list_tools).tools
        return [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]

    def call(self, tool: str, arguments: Mapping[str, Any] | None = None, /, **more: Any) -> ToolReply:
        """A tool's error is a reply. Failing to reach the server, or to be let in, raises."""
        with self._translated_errors():
            portal, session = self._connection
            result = portal.call(partial(session.call_tool, tool, {**(arguments or {}), **more}))
        texts = [block.text for block in result.content if block.type == "text"]
        return ToolReply(texts, result.structured_content or {}, result.is_error)

    @cached_property
    def _connection(self) -> tuple[BlockingPortal, mcp.Client]:
        async def note_refusal(response: httpx2.Response) -> None:
            self._refused = response.status_code == httpx2.codes.UNAUTHORIZED

        with ExitStack() as stack:
            portal = stack.enter_context(start_blocking_portal())
            http = httpx2.AsyncClient(event_hooks={"response": [note_refusal]}, **self._options)
            stack.enter_context(portal.wrap_async_context_manager(http))
            transport = streamable_http_client(
                f"{self.base_url}/mcp", http_client=http, keep_open_on_network_error=True
            )
            client = mcp.Client(transport, mode=self._mode, validate_tool_results=False, cache=None)
            session = stack.enter_context(portal.wrap_async_context_manager(client))
            self._open.enter_context(stack.pop_all())
        return portal, session

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except (MCPError, httpx2.HTTPError, ExceptionGroup) as error:
            raise self._explain(error) from error

    def _explain(self, error: Exception) -> TacitError:
        if self._refused:
            return Unauthenticated(
                f"{self.base_url} did not accept the credential.", hint="Pass a valid key with --key."
            )
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        return Unavailable(
            f"No MCP answer from {self.base_url}: {str(error).rstrip('.') or type(error).__name__}.",
            hint="Check the URL, and that `tacit serve` is running.",
        )
