"""`tacit serve`."""

import ctypes
import gc
import os
import platform
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tacit.cli.common import (
    ConfigOption,
    DataOption,
    DbOption,
    HomeOption,
    MaskOption,
    ProfileOption,
    errors,
    read_settings,
)
from tacit.errors import ConfigError

if TYPE_CHECKING:
    from tacit.access.caller import Identity
    from tacit.app import App
    from tacit.config import Settings
    from tacit.server.pipeline import Pipeline


_KEY_VARIABLE = "TACIT_API_KEY"
# How long a first call on stdio waits for a data folder's index. After that, results say that it is under way.
_INDEX_WAIT_SECONDS = 20

_M_ARENA_MAX = -8


def serve(
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
    profile: ProfileOption = None,
    mask: MaskOption = False,
    transport: Annotated[Literal["http", "stdio"] | None, typer.Option(help="Default: http.")] = None,
    host: Annotated[str | None, typer.Option(help="Default: 127.0.0.1. Any other needs auth.")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: 8080; 0 picks a free one.")] = None,
    address: Annotated[str | None, typer.Option(help="Host and port in one, as host:port.")] = None,
) -> None:
    """Serve MCP, with the HTTP API and the portal unless on stdio."""
    from tacit.config.server import split_address
    from tacit.server.logs import configure_observability

    flags = {"profile": profile, "server.transport": transport, "server.address": address}
    settings = read_settings(home, config, data, db, flags | {"masking.mask_sensitive": mask or None})
    if host is not None or port is not None:
        set_host, set_port = split_address(settings.server.address)
        address = f"{set_host if host is None else host}:{set_port if port is None else port}"
        settings = settings.model_copy(update={"server": settings.server.model_copy(update={"address": address})})
    configure_observability(settings)
    if settings.server.transport == "stdio":
        _serve_stdio(settings)
    else:
        _serve_http(settings)


def _start_app(settings: "Settings") -> "App":
    from tacit.app import build_app
    from tacit.config.home import remember_data_folder, remember_db
    from tacit.server.logs import log_call

    _share_one_heap()
    app = build_app(settings)
    remember_data_folder(settings)
    remember_db(settings)
    app.pipeline.observers.append(log_call)
    app.start()
    # What is loaded by now lives as long as the process, so the collector need not walk it again.
    gc.freeze()
    return app


def _share_one_heap() -> None:
    """glibc gives each thread a heap that keeps what it freed, which costs a large wiki's server about 70 MB."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _serve_http(settings: "Settings") -> None:
    from tacit.cli.connect import http_line
    from tacit.server.listener import Listener, bind
    from tacit.web import Web

    port = bind(settings)
    app = _start_app(settings)
    try:
        web = Web(app, port.host)
        url = settings.server.public_url or port.url
        lines = [f"Tacit is serving MCP at {url}/mcp (profile {settings.profile}, home {settings.home})"]
        lines.append(f"Add it to Claude Code: {http_line(url, '<key>' if settings.auth.api_keys.active else None)}")
        token = None if settings.auth.active else app.core.identities.local_token
        if settings.portal.enabled:
            lines.append(f"Portal: {url}/portal" + (f"/sign-in?token={token}" if token else ""))
        if token:
            lines.append(f"Admin token: {token}")
        _announce(settings, lines)
        Listener(web.asgi, settings, port, web.draining.set).listen()
    finally:
        app.close()


def _announce(settings: "Settings", lines: list[str]) -> None:
    import logging

    for line in lines:
        if settings.observability.log_format == "json":
            logging.getLogger("tacit").info("%s", line)
        else:
            errors.print(line)


def _serve_stdio(settings: "Settings") -> None:
    import anyio
    from mcp.server.stdio import stdio_server

    from tacit.access.caller import LOCAL_IDENTITY
    from tacit.server.mcp_server import McpEdge
    from tacit.tools.toolbox import Toolbox

    key = os.environ.get(_KEY_VARIABLE)
    if settings.auth.active and not key and not settings.auth.allow_anonymous:
        raise ConfigError(
            "This config has auth, so a stdio server must know whom it serves.",
            hint=f"Set {_KEY_VARIABLE} to your key.",
        )
    starting: Future[App] = Future()
    once = threading.Lock()

    def start() -> None:
        if not once.acquire(blocking=False):
            return
        try:
            app = _start_app(settings)
            app.ready.wait(_INDEX_WAIT_SECONDS)
            starting.set_result(app)
        except Exception as error:
            errors.print(f"Error: {error}")
            starting.set_exception(error)

    def pipeline() -> "Pipeline":
        start()
        return starting.result().pipeline

    def identity() -> "Identity":
        return starting.result().core.identities.authenticate(key) if settings.auth.active else LOCAL_IDENTITY

    edge = McpEdge(settings, Toolbox(settings), pipeline, identity)

    async def run() -> None:
        async with stdio_server() as (read, write):
            # The services load just after the client's opening requests, which they would otherwise slow down.
            later = threading.Timer(0.25, start)
            later.daemon = True
            later.start()
            await edge.server.run(read, write, edge.server.create_initialization_options())
            later.cancel()

    try:
        anyio.run(run)
    finally:
        edge.close()
        if starting.done() and not starting.exception():
            starting.result().close()
