"""Starts `tacit` commands as forks of a process that has done their imports, which are most of what they cost.

A fork runs no `atexit` handler and shows no fault in the order of imports, so some tests start a real process.
"""

import gc
import multiprocessing
import os
import subprocess
import sys

_CONTEXT = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
# Not `tacit.cli`, whose consoles read the environment when they are imported.
_CONTEXT.set_forkserver_preload(
    [
        "tacit.web",
        "tacit.client",
        "tacit.connectors.embedded.engine",
        "tacit.connectors.metadata_file",
        "tacit.evals.servers",
        "tacit.server.listener",
        "alembic.command",
        "rich.console",
        "sqlglot.dialects.duckdb",
        "sqlglot.dialects.trino",
        "typer",
    ]
)


class Forked:
    """Stands in for `start_command`, and for the part of its `Popen` that is used. `errors` defaults to `output`."""

    def __init__(self, words, environment, output, errors=None):
        output.touch()
        self._process = _CONTEXT.Process(target=_run, args=(words, dict(environment), output, errors or output))
        self._process.start()
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("tacit", timeout)
        return self.poll()


def _run(words, environment, output, errors):
    gc.freeze()
    os.environ.clear()
    os.environ.update(environment)
    for stream, path in ((1, output), (2, errors)):
        with path.open("ab") as file:
            os.dup2(file.fileno(), stream)
    sys.argv[1:] = words

    from tacit.cli.main import main
    from tacit.evals import servers

    servers.start_command = Forked
    main()
