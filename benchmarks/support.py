"""What benchmarks share: the services, and a fresh deployment on either store."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from tests.support import services
from tests.support.deployment import Deployment
from tests.support.server import merged, postgres_database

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


def measured_command(home, *words):
    """Runs `tacit` on a deployment. Gives seconds on the clock, seconds of CPU, and peak megabytes."""
    command = [sys.executable, "-m", "tacit", *words, "--config", home.config_file]
    process, ended = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), []
    clock = seconds(lambda: ended.extend(os.wait4(process.pid, 0)))
    _, status, usage = ended
    if status:
        sys.exit(f"tacit {' '.join(map(str, words))} failed.")
    return clock, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
