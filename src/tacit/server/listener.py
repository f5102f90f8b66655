"""Binds the port and runs the HTTP server, draining it on a signal."""

import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from tacit.config import Settings
from tacit.config.server import LOOPBACK, split_address
from tacit.errors import ConfigError
from tacit.server.http_guard import is_loopback

_DELAY_BEHIND_A_BALANCER_SECONDS = 2.0


@dataclass(frozen=True)
class Port:
    socket: socket.socket
    host: str
    url: str


def bind(settings: Settings) -> Port:
    host, port = split_address(settings.server.address)
    host = host or ("0.0.0.0" if settings.auth.active else LOOPBACK)
    if not settings.auth.active and not is_loopback(host):
        raise ConfigError(
            f"Without auth, Tacit listens on loopback only, and {host} is not.",
            hint="Configure auth.api_keys or auth.oidc (`tacit init` writes an example), or leave --host out.",
        )
    try:
        listening = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise ConfigError(f"Cannot listen on {host}:{port}: {cause}.", hint="Choose another with --port.") from error
    return Port(listening, host, local_url(settings, host, listening.getsockname()[1]))


def local_url(settings: Settings, host: str, port: int) -> str:
    reachable = LOOPBACK if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"{'https' if settings.server.tls.enabled else 'http'}://{reachable}:{port}"


class Listener(uvicorn.Server):
    def __init__(self, asgi: ASGIApp, settings: Settings, port: Port, on_drain: Callable[[], object]) -> None:
        tls, shutdown = settings.server.tls, settings.server.shutdown
        super().__init__(
            uvicorn.Config(
                asgi,
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                ws="none",
                timeout_keep_alive=75,
                timeout_graceful_shutdown=round(shutdown.grace_period.total_seconds()),
                ssl_certfile=tls.cert_file if tls.enabled else None,
                ssl_keyfile=tls.key_file if tls.enabled else None,
            )
        )
        self._port = port
        self._on_drain = on_drain
        self._draining = False
        self._delay = 0.0 if is_loopback(port.host) else _DELAY_BEHIND_A_BALANCER_SECONDS
        if shutdown.pre_shutdown_delay is not None:
            self._delay = shutdown.pre_shutdown_delay.total_seconds()

    def listen(self) -> None:
        self.run(sockets=[self._port.socket])

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """The first signal fails `/readyz`, closes the port after the delay and lets calls end. A second is final."""
        if self._draining:
            self.should_exit = self.force_exit = True
            return
        self._draining = True
        self._on_drain()
        threading.Timer(self._delay, setattr, (self, "should_exit", True)).start()
