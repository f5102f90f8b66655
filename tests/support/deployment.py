"""Servers in processes of their own, started by the `tacit` command."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import yaml

from tacit.client import Client
from tacit.evals.servers import start_command
from tests.support import services
from tests.support.server import QUIET, key_of, merged, team_config


class Deployment:
    """A config and a home. Its users are those of the tests: admin, steward, analyst and colleague.

    `start=Forked` starts its servers sooner, though not as a user would.
    """

    def __init__(self, folder, config, start=start_command):
        self._start = start
        self.folder = Path(folder)
        self.config = merged(merged(QUIET, team_config()) | {"home": str(self.folder / "home")}, config)
        self.config_file = self.folder / "tacit.yaml"
        self.config_file.write_text(yaml.safe_dump(self.config))

    def tacit(self, *words):
        command = [sys.executable, "-m", "tacit", *map(str, words), "--config", self.config_file]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        return done.stdout

    @contextmanager
    def serving(self, *flags, port=None):
        server = RunningServer(self.config_file, flags, port or services.free_port(), self._start)
        try:
            yield server.wait()
        finally:
            server.stop()


class RunningServer:
    def __init__(self, config_file, flags, port, start):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        words = ["serve", "--config", config_file, "--port", port, *flags]
        self._log = config_file.with_name(f"serve-{port}.log")
        self.process = start(list(map(str, words)), os.environ, self._log)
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
