"""Servers for the harness and the demo, reached as any user would: by the `tacit` command and over HTTP."""

import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2
import yaml

from tacit.client import Client
from tacit.errors import ConfigError, Unavailable

LOOPBACK = "127.0.0.1"
ADMIN_API = "/api/v1/admin"
SERVER_LOG = "server.log"

_START_SECONDS = 900
_STOP_SECONDS = 30
_UNDER_WAY = re.compile(r"\bstill (being|loading)\b")
# These would beat the configuration written here, and could send planted knowledge to a real store.
_OVERRULED = ("TACIT_HOME", "TACIT_DATA", "TACIT_CONFIG", "TACIT_PROFILE", "TACIT_ADDRESS", "TACIT_PUBLIC_URL")
_STORE_VARIABLE = "TACIT_DATABASE_DSN"
_EVERYTHING = {"allow": ["*"]}
_PERSONAS = {
    "admin": {"roles": ["admin"], "tools": _EVERYTHING, "connections": _EVERYTHING},
    "analyst": {
        "roles": ["analyst"],
        "tools": _EVERYTHING | {"deny": ["apply_knowledge"]},
        "connections": _EVERYTHING,
        "requests": {"allow": ["GET /*", "HEAD /*"]},
    },
}


@dataclass(frozen=True)
class User:
    name: str
    role: str = "analyst"
    key: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)

    @property
    def email(self) -> str:
        return f"{self.name}@apikey.local"


@dataclass
class Server:
    """`read_only` is set where the knowledge or the data is somebody's own, and keeps agents from changing it."""

    url: str
    admin: Client
    unused: Iterator[User]
    read_only: bool
    process: subprocess.Popen[bytes] | None = None

    def client(self, user: User) -> Client:
        return Client(self.url, user.key)

    def settle(self) -> None:
        """Wait until search stops saying that crawling, syncing or embedding is under way."""
        deadline = time.monotonic() + _START_SECONDS
        while _UNDER_WAY.search(notice := self.admin.call("search", intent="tables").structured.get("notice", "")):
            if time.monotonic() > deadline:
                raise Unavailable(f"The server is not ready after {_START_SECONDS} seconds: {notice}")
            time.sleep(0.5)

    def admin_get(self, path: str, **parameters: Any) -> dict[str, Any]:
        try:
            reply = self.admin.http.get(f"{ADMIN_API}/{path}", params=parameters)
        except httpx2.HTTPError as error:
            raise Unavailable(f"{self.url} did not answer for {path}: {error}.") from error
        if reply.status_code in (401, 403):
            hint = "Pass an administrator's key, or the token that the server printed, with --admin-key."
            raise ConfigError(f"{self.url} does not let this key read the audit log.", hint=hint)
        if not reply.is_success:
            raise Unavailable(f"{self.url} answered {reply.status_code} for {ADMIN_API}/{path}.")
        return dict(reply.json())


def listening_socket(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise ConfigError(f"Port {port} cannot be used: {cause}.", hint="Choose another with --port.") from error


@contextmanager
def sigterm_interrupts() -> Iterator[None]:
    """Makes SIGTERM act as Ctrl-C does, so that servers started meanwhile are stopped and not orphaned."""
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            undo.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        yield


def merged(base: Mapping[str, Any], dotted: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a configuration with some keys, such as `search.passages`, set."""
    result = dict(base)
    for key, value in dotted.items():
        section, _, rest = key.partition(".")
        result[section] = merged(result.get(section, {}), {rest: value}) if rest else value
    return result


def start_command(words: list[str], environment: Mapping[str, str], output: Path) -> subprocess.Popen[bytes]:
    """Start `tacit`, adding what it prints to `output`."""
    # -P keeps the working folder off the import path, where a `tacit` folder of the user's could shadow ours.
    command = [sys.executable, "-P", "-m", "tacit", *words]
    with output.open("ab") as log:
        return subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def _end_of(log: Path) -> str:
    return log.read_text(encoding="utf-8", errors="replace").strip()[-2000:]


class Site:
    """A home with its configuration. `folder` takes the configuration file and the server's log."""

    def __init__(self, folder: Path, settings: Mapping[str, Any], people: list[User], *, own_store: bool) -> None:
        """The first of `people` is the administrator. With `own_store` the store is the user's, not a scratch one."""
        self.folder = folder
        self.people = people
        self.config = folder / "tacit.yaml"
        self.log = folder / SERVER_LOG
        self._settings = settings
        left_out = _OVERRULED if own_store else (*_OVERRULED, _STORE_VARIABLE)
        self._environment = {name: value for name, value in os.environ.items() if name not in left_out}
        self._write_config([])

    def run(self, *arguments: str | Path) -> None:
        """Run a `tacit` command on this home."""
        output = self.folder / "command.log"
        output.write_bytes(b"")
        with self._running(output, *arguments) as process:
            if process.wait():
                raise Unavailable(f"`tacit {' '.join(map(str, arguments[:2]))}` failed: {_end_of(output)}")

    @contextmanager
    def serving(
        self, *, profile: str = "a3", strangers: int = 0, port: int = 0, read_only: bool = False
    ) -> Iterator[Server]:
        """`strangers` is how many users to provide who have never searched and remember nothing."""
        with listening_socket(port) as probe:
            port = probe.getsockname()[1]
        batch = secrets.token_hex(3)
        users = [User(f"eval-{batch}-{number}") for number in range(strangers)]
        self._write_config(users)
        command = "serve", "--profile", profile, "--host", LOOPBACK, "--port", str(port)
        url = f"http://{LOOPBACK}:{port}"
        with self._running(self.log, *command) as process, Client(url, self.people[0].key) as admin:
            self._await_ready(process, admin)
            yield Server(url, admin, iter(users), read_only, process)

    def last_words(self) -> str:
        return _end_of(self.log)

    @contextmanager
    def _running(self, output: Path, *arguments: str | Path) -> Iterator[subprocess.Popen[bytes]]:
        process = start_command([*map(str, arguments), "--config", str(self.config)], self._environment, output)
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _write_config(self, strangers: list[User]) -> None:
        keys = [{"name": user.name, "key": user.key, "roles": [user.role]} for user in (*self.people, *strangers)]
        ours = {
            "auth": {"api_keys": {"keys": keys}},
            "personas": _PERSONAS,
            "admin": {},
            "rate_limit": {"enabled": False},
            "sessions.handles.enabled": True,
            "purpose.require": False,
            "server.transport": "http",
            "server.tls": {},
            "server.public_url": "",
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config.touch(mode=0o600)
        self.config.write_text(yaml.safe_dump(merged(self._settings, ours), sort_keys=False), encoding="utf-8")

    def _await_ready(self, process: subprocess.Popen[bytes], client: Client) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx2.TransportError):
                if client.http.get("/readyz", timeout=5).is_success:
                    return
            time.sleep(0.05)
        raise Unavailable(f"The server did not start. Its log ends:\n{self.last_words()}")
