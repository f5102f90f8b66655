"""What benchmarks share: a server in its own process, the services, and the recorded tables on Trino."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import yaml

from tacit.client import Client
from tests.support import services
from tests.support.server import QUIET, key_of, merged, postgres_database, run_tacit, team_config

STORES = os.environ.get("TACIT_TEST_STORES", "sqlite,postgres").split(",")
DEFAULT_EMBEDDER = {"memory": {"embedding": {"provider": "onnx"}}}


@contextmanager
def service(kind):
    """The URL of `services.Postgres`, `Trino` or `Minio`: the one given in the environment, or a new one."""
    with services.running(kind):
        yield os.environ.get(kind.variable) or sys.exit(f"{kind.__name__} is not installed; run `make services`.")


def trino_toolkit(url, name="warehouse", **keys):
    instance = {"host": "127.0.0.1", "port": urlsplit(url).port, "user": "tacit", **keys}
    return {"toolkits": {"trino": {"enabled": True, "instances": {name: instance}}}}


class Deployment:
    """A config and a home. Its users are those of the tests: admin, steward, analyst and colleague."""

    def __init__(self, folder, config):
        self.folder = Path(folder)
        self.config = merged(merged(QUIET, team_config()) | {"home": str(self.folder / "home")}, config)
        self.config_file = self.folder / "tacit.yaml"
        self.config_file.write_text(yaml.safe_dump(self.config))

    def tacit(self, *words):
        done = run_tacit(*words, "--config", self.config_file)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        return done.stdout

    @contextmanager
    def serving(self, *flags, port=None):
        server = RunningServer(self.config_file, flags, port or services.free_port())
        try:
            yield server.wait()
        finally:
            server.stop()


class RunningServer:
    def __init__(self, config_file, flags, port):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "-m", "tacit", "serve", "--config", config_file, "--port", str(port), *flags]
        self._log = config_file.with_name(f"serve-{port}.log")
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        self._clients = ExitStack()

    def wait(self):
        def up_or_gone():
            return self.process.poll() is not None or httpx2.get(f"{self.url}/readyz", verify=False).is_success

        services.wait_until(up_or_gone, "the server", seconds=600)
        if self.process.poll() is not None:
            raise RuntimeError(self._log.read_text())
        return self

    def client(self, user="admin", mode="auto"):
        return self._clients.enter_context(Client(self.url, key_of(user), mode=mode))

    def stop(self):
        try:
            self._clients.close()
        finally:
            self.process.terminate()
            self.process.wait()


@contextmanager
def deployment(store="sqlite", config=None):
    """A fresh home on either store, with no embedder, search gate or rate limit unless `config` has them."""
    with ExitStack() as stack:
        base = {}
        if store == "postgres":
            url = stack.enter_context(service(services.Postgres))
            base = {"database": {"dsn": stack.enter_context(postgres_database(url, migrated=False))}}
        yield Deployment(stack.enter_context(tempfile.TemporaryDirectory()), merged(base, config or {}))


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
