"""Starts `tacit` commands as forks of a process that has done their imports, which are most of what they cost."""

import multiprocessing
import os
import subprocess
import sys

from tacit.cli.main import main
from tacit.evals import servers

_CONTEXT = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
_CONTEXT.set_forkserver_preload([__name__, "tacit.app", "tacit.web", "tacit.server.listener", "alembic.command"])


class Forked:
    """Stands in for `start_command`, and for the part of its `Popen` that the harness uses."""

    def __init__(self, words, environment, output):
        output.touch()
        self._process = _CONTEXT.Process(target=_run, args=(words, dict(environment), output))
        self._process.start()
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("tacit", timeout)
        return self.poll()


def _run(words, environment, output):
    os.environ.clear()
    os.environ.update(environment)
    with output.open("ab") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    sys.argv[1:] = words
    servers.start_command = Forked
    main()
