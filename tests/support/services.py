"""Postgres, Trino and MinIO on loopback, from the folder that `make services` fills.

`python -m tests.support.services COMMAND...` runs a command with those that are installed.
A service whose variable is already set is used as it is.
"""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg
import requests
import trino

ROOT = Path(os.environ.get("TACIT_SERVICES") or f"/var/tmp/tacit-services-{os.getuid()}")
MINIO_KEY, MINIO_SECRET = "tacit-test", "tacit-test-secret"
PLAIN_ROLE = "tacit_plain"

# Postgres and PgBouncer refuse to run as root.
_NOT_ROOT = {"user": "nobody"} if os.getuid() == 0 else {}
_PGBOUNCER_CONFIG = """\
[databases]
* = host=127.0.0.1 port={postgres_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
server_round_robin = 1
max_client_conn = 400
"""
_TRINO_CONFIG = """\
coordinator=true
node-scheduler.include-coordinator=true
http-server.http.port={port}
discovery.uri=http://127.0.0.1:{port}
node.environment=test
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
plugin.dir=plugin
http-server.log.enabled=false
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=120):
    """Polls until `condition` returns something true; an exception counts as not yet."""
    deadline = time.monotonic() + seconds
    while True:
        problem = None
        try:
            if result := condition():
                return result
        except Exception as error:
            problem = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}") from problem
        time.sleep(0.05)


class _Service:
    variable = ""
    program = Path()
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="tacit-service-"))
        self._process = None

    def __enter__(self):
        try:
            self.prepare()
            self.launch()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def prepare(self):
        pass

    def wait(self):
        wait_until(lambda: self._process.poll() is not None or self.answers(), type(self).__name__)
        if self._process.poll() is not None:
            raise RuntimeError((self.folder / "log").read_text()[-3000:])
        return self

    def stop(self):
        if self._process:
            self._process.send_signal(self.stop_signal)
            self._process.wait()
            self._process = None

    def _spawn(self, command, **options):
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **options)


class Postgres(_Service):
    variable = "TACIT_TEST_POSTGRES"
    program = ROOT / "postgres/bin/postgres"
    stop_signal = signal.SIGINT

    def __init__(self, durable=False):
        super().__init__()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._durable = durable

    def prepare(self):
        shutil.chown(self.folder, _NOT_ROOT.get("user", getpass.getuser()))
        command = [self.program.with_name("initdb"), "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run([*command, "--locale=C.UTF-8"], cwd=self.folder, check=True, capture_output=True, **_NOT_ROOT)

    def launch(self):
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=400"]
        if not self._durable:
            settings += ["fsync=off", "full_page_writes=off"]
        options = [part for setting in settings for part in ("-c", setting)]
        self._spawn([self.program, "-D", "data", "-p", str(self.port), *options], **_NOT_ROOT)

    def restart(self):
        self.stop()
        self.launch()
        self.wait()

    def answers(self):
        with psycopg.connect(self.url):
            return True


class PooledUrl(str):
    """Postgres through PgBouncer, as a role that is no superuser. `direct` is the administrator's own address."""

    direct = ""


class PgBouncer(_Service):
    """In transaction mode, giving each transaction to the next of its sessions."""

    program = Path(shutil.which("pgbouncer") or "/usr/sbin/pgbouncer")

    def __init__(self, postgres_url):
        super().__init__()
        self.url = PooledUrl(f"postgresql://{PLAIN_ROLE}@127.0.0.1:{self.port}/postgres")
        self.url.direct = postgres_url

    def prepare(self):
        with psycopg.connect(self.url.direct, autocommit=True) as connection:
            with suppress(psycopg.errors.DuplicateObject, psycopg.errors.UniqueViolation):
                connection.execute(f"CREATE ROLE {PLAIN_ROLE} LOGIN")
            config = _PGBOUNCER_CONFIG.format(port=self.port, postgres_port=connection.info.port)
        (self.folder / "pgbouncer.ini").write_text(config)
        (self.folder / "users").write_text(f'"{PLAIN_ROLE}" ""\n')
        shutil.chown(self.folder, _NOT_ROOT.get("user", getpass.getuser()))

    def launch(self):
        self._spawn([self.program, "pgbouncer.ini"], **_NOT_ROOT)

    def answers(self):
        with psycopg.connect(self.url):
            return True


class Trino(_Service):
    variable = "TACIT_TEST_TRINO"
    program = ROOT / "trino/bin/java"

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def prepare(self):
        (self.folder / "etc/catalog").mkdir(parents=True)
        (self.folder / "plugin").mkdir()
        (self.folder / "etc/config.properties").write_text(_TRINO_CONFIG.format(port=self.port))
        for connector in ("memory", "tpch", "blackhole"):
            (self.folder / "plugin" / connector).symlink_to(ROOT / "trino/opt/trino-server/plugin" / connector)
            (self.folder / f"etc/catalog/{connector}.properties").write_text(f"connector.name={connector}\n")

    def launch(self):
        java = ["-Xmx2G", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true"]
        # With the first compiler alone the code cache shrinks to 48 MB, which a few hundred queries fill.
        java.append("-XX:ReservedCodeCacheSize=256m")
        server = ["-Dconfig=etc/config.properties", "-cp", f"{ROOT}/trino/opt/trino-server/lib/*"]
        self._spawn([self.program, *java, *server, "io.trino.server.TrinoServer"])

    def answers(self):
        # Trino reports itself ready before it can run a query.
        return trino_rows(self.url, "SELECT count(*) FROM tpch.tiny.region")


class Minio(_Service):
    variable = "TACIT_TEST_MINIO"
    program = ROOT / "minio/bin/minio"

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def launch(self):
        environment = {"MINIO_ROOT_USER": MINIO_KEY, "MINIO_ROOT_PASSWORD": MINIO_SECRET, "HOME": str(self.folder)}
        environment |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "PATH": os.environ["PATH"]}
        self._spawn([self.program, "server", "data", "--address", f"127.0.0.1:{self.port}"], env=environment)

    def answers(self):
        return requests.get(f"{self.url}/minio/health/cluster", timeout=5).ok


def trino_rows(url, sql):
    with trino.dbapi.connect(url, user="test", max_attempts=1) as connection:
        return connection.cursor().execute(sql).fetchall()


@contextmanager
def running(*kinds):
    """Starts those of `kinds` that are installed and not given, and sets their variables meanwhile."""
    with ExitStack() as stack:
        wanted = [kind for kind in kinds if kind.program.exists() and not os.environ.get(kind.variable)]
        for service in [stack.enter_context(kind()) for kind in wanted]:
            os.environ[service.variable] = service.wait().url
            stack.callback(os.environ.pop, service.variable)
        yield


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with running(Postgres, Trino, Minio):
        sys.exit(subprocess.call(sys.argv[1:]))
