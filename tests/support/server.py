"""A real server on loopback, in this process."""

import os
import subprocess
import tempfile
import threading
import uuid
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import psycopg
import yaml

from tacit.client import Client
from tacit.config import load_settings
from tacit.migrations.runner import migrate
from tacit.store.engine import Store
from tests.support.forks import Forked
from tests.support.services import PLAIN_ROLE, PooledUrl, wait_until

ADMIN = "/api/v1/admin"
PORTAL_API = "/api/v1/portal"

EVERYTHING = {"tools": {"allow": ["*"]}, "connections": {"allow": ["*"]}}
# Each persona's role is its name.
PERSONAS = {
    "admin": EVERYTHING,
    "steward": EVERYTHING,
    "analyst": {"tools": {"allow": ["*"], "deny": ["apply_knowledge"]}, "connections": {"allow": ["*"]}},
}
USERS = {"admin": "admin", "steward": "steward", "analyst": "analyst", "colleague": "analyst"}
QUIET = {
    "memory": {"embedding": {"provider": "none"}},
    "catalog": {"values": {"propose_tags": False}},
    "workflow": {"require_search": False},
    "rate_limit": {"enabled": False},
    "server": {"address": "127.0.0.1:0"},
}


def merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def key_of(user):
    return f"key-of-{user}"


def team_config(personas=None):
    """Auth for USERS, and for one more user per extra persona, of that name."""
    users = USERS | {name: name for name in personas or {}}
    return {
        "auth": {"api_keys": {"keys": [{"key": key_of(u), "name": u, "roles": [role]} for u, role in users.items()]}},
        "personas": {
            name: merged(EVERYTHING, rules) | {"roles": [name]} for name, rules in (PERSONAS | (personas or {})).items()
        },
    }


def _direct(postgres_url):
    return postgres_url.direct if isinstance(postgres_url, PooledUrl) else postgres_url


def _create_database(postgres_url, template="template1"):
    """Behind the pooler it is as an administrator would prepare it on a managed Postgres."""
    name, is_pooled = f"tacit_{uuid.uuid4().hex}", isinstance(postgres_url, PooledUrl)
    with psycopg.connect(_direct(postgres_url), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template} OWNER {PLAIN_ROLE if is_pooled else 'DEFAULT'}")
    if is_pooled:
        with psycopg.connect(_dsn(postgres_url.direct, name), autocommit=True) as connection:
            connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    return name


def _dsn(postgres_url, database):
    return f"{postgres_url.rpartition('/')[0]}/{database}"


@cache
def _migrated_template(postgres_url):
    name = _create_database(postgres_url)
    # A pooler would keep its sessions open, and a database that is in use can't be copied.
    user = f"?user={PLAIN_ROLE}" if isinstance(postgres_url, PooledUrl) else ""
    store = Store.open(None, _dsn(_direct(postgres_url), name) + user)
    migrate(store)
    store.close()
    return name


@contextmanager
def postgres_database(postgres_url, migrated=True):
    """The DSN of a new database, which is dropped afterwards."""
    name = _create_database(postgres_url, _migrated_template(postgres_url) if migrated else "template1")
    try:
        yield _dsn(postgres_url, name)
    finally:
        with psycopg.connect(_direct(postgres_url), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@cache
def _migrated_file():
    with tempfile.TemporaryDirectory() as home:
        store = Store.open(Path(home))
        migrate(store)
        store.close()
        return Path(home, "tacit.db").read_bytes()


def write_sqlite_database(home):
    home.mkdir(mode=0o700)
    (home / "tacit.db").write_bytes(_migrated_file())


def run_tacit(*words, env=None):
    """The `tacit` command in a process of its own. The result has `returncode`, `stdout` and `stderr`."""
    environment = os.environ | {"COLUMNS": "200", "NO_COLOR": "1"} | (env or {})
    with tempfile.TemporaryDirectory() as folder:
        output, errors = Path(folder, "output"), Path(folder, "errors")
        process = Forked(list(map(str, words)), environment, output, errors)
        try:
            return subprocess.CompletedProcess(words, process.wait(120), output.read_text(), errors.read_text())
        finally:
            process.kill()


class Server:
    """`url`, `app` (the services), `settings`, and clients for its users."""

    def __init__(self, folder, config):
        folder.mkdir(parents=True, exist_ok=True)
        self.config_file = folder / "tacit.yaml"
        self.config = merged({"home": str(folder / "home")}, config)
        self._clients = {}
        self._start()

    def _start(self):
        from tacit.app import build_app
        from tacit.server.listener import Listener, bind
        from tacit.web import Web

        self.config_file.write_text(yaml.safe_dump(self.config))
        self.settings = load_settings(self.config_file, environment={})
        port = bind(self.settings)
        self.url = port.url
        self.app = build_app(self.settings)
        self.web = Web(self.app, port.host)
        self.app.start()
        self._listener = Listener(self.web.asgi, self.settings, port, self.web.draining.set)
        self._thread = threading.Thread(target=self._listener.listen, daemon=True)
        self._thread.start()
        wait_until(lambda: self._listener.started and self.app.ready.is_set(), "the server")

    def key(self, user="admin"):
        return key_of(user) if self.settings.auth.active else self.app.core.identities.local_token

    def client(self, user="admin", mode="auto"):
        """An MCP client; its `.http` reaches the HTTP API as the same user."""
        if (user, mode) not in self._clients:
            self._clients[user, mode] = Client(self.url, self.key(user), mode=mode)
        return self._clients[user, mode]

    def caller(self, user="admin"):
        """For tests that use a service directly."""
        return self.app.core.identities.caller_for(f"apikey:{user}" if self.settings.auth.active else "local")

    def ok(self, tool, arguments=None, /, user="admin", **more):
        """The structured result of a call that must succeed."""
        reply = self.client(user).call(tool, arguments, **more)
        assert not reply.is_error, reply.text
        return reply.structured

    def fails(self, tool, arguments=None, /, user="admin", **more):
        """The error object of a call that must fail."""
        reply = self.client(user).call(tool, arguments, **more)
        assert reply.is_error, reply.text
        return reply.error

    def cli(self, *words):
        """Runs a command on this server's store, in this process. The result has `exit_code` and `output`."""
        from typer.testing import CliRunner

        from tacit.cli.main import build_cli

        words = [*map(str, words), "--config", str(self.config_file)]
        return CliRunner().invoke(build_cli(words), words)

    def settle(self):
        """Returns when background work is done, delayed and failed jobs included."""
        self.app.core.jobs.drain(hurry=True, timeout=90)

    def restart(self, changes=None):
        """On the same port and store. Clients stay open."""
        self._halt()
        self.config = merged(merged(self.config, {"server": {"address": self.url.partition("//")[2]}}), changes or {})
        self._start()

    def close(self):
        with ExitStack() as stack:
            stack.callback(self._halt)
            for client in self._clients.values():
                stack.callback(client.close)

    def _halt(self):
        self._listener.should_exit = True
        self._thread.join()
        self.app.close()
