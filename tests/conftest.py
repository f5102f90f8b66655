import os
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from hypothesis import HealthCheck, settings

from tacit.config import load_settings
from tacit.core import build_core
from tests.support import services
from tests.support.server import QUIET, Server, merged, postgres_database, team_config
from tests.support.warehouse import Warehouse

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

STORES = os.environ.get("TACIT_TEST_STORES", "sqlite,postgres").split(",")


def missing(what):
    """Skips for want of something that `make services` installs. CI allows no skip."""
    pytest.skip(f"{what} is not installed; run `make services`")


def pytest_terminal_summary(terminalreporter):
    reasons = {report.longrepr[2].removeprefix("Skipped: ") for report in terminalreporter.stats.get("skipped", [])}
    for reason in sorted(reasons):
        terminalreporter.write_line(f"Skipped: {reason}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TACIT_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report


def _service_url(kind):
    with services.running(kind):
        yield os.environ.get(kind.variable) or missing(kind.__name__)


@pytest.fixture(scope="session")
def postgres_url():
    yield from _service_url(services.Postgres)


@pytest.fixture(scope="session")
def pgbouncer_url(postgres_url):
    if not services.PgBouncer.program.exists():
        pytest.skip("PgBouncer is not installed; install your system's pgbouncer package")
    with services.PgBouncer(postgres_url) as pooler:
        yield pooler.wait().url


@pytest.fixture(scope="session")
def warehouse():
    if not Warehouse.program.exists():
        missing("Postgres")
    with Warehouse() as started:
        yield started.wait()


@pytest.fixture(scope="session")
def trino_url():
    yield from _service_url(services.Trino)


@pytest.fixture(scope="session")
def minio_url():
    yield from _service_url(services.Minio)


@pytest.fixture(scope="session")
def trino(trino_url):
    """`url`, `instance` (its keys under toolkits.trino.instances) and `rows(sql)`, which goes around Tacit."""
    instance = {"host": "127.0.0.1", "port": urlsplit(trino_url).port, "user": "tacit"}
    return SimpleNamespace(url=trino_url, instance=instance, rows=lambda sql: services.trino_rows(trino_url, sql))


@pytest.fixture(scope="session")
def minio(minio_url):
    """`url`, `instance` (its keys under toolkits.s3.instances) and `s3`, a boto3 client."""
    import boto3

    keys = {"aws_access_key_id": services.MINIO_KEY, "aws_secret_access_key": services.MINIO_SECRET}
    instance = {"endpoint": minio_url, "use_path_style": True}
    instance |= {"access_key_id": services.MINIO_KEY, "secret_access_key": services.MINIO_SECRET}
    s3 = boto3.client("s3", endpoint_url=minio_url, region_name="us-east-1", **keys)
    return SimpleNamespace(url=minio_url, instance=instance, s3=s3)


@pytest.fixture(scope="module", params=STORES)
def postgres_or_none(request):
    """Runs a test once on each store that TACIT_TEST_STORES names: sqlite, postgres or pgbouncer."""
    return None if request.param == "sqlite" else request.getfixturevalue(f"{request.param}_url")


def _new_database(stack, postgres_url):
    return {"database": {"dsn": stack.enter_context(postgres_database(postgres_url))}} if postgres_url else {}


def _servers(postgres_url, tmp_path_factory):
    with ExitStack() as stack:

        def serve(config=None, *, data=None, profile=None, personas=None, auth=True, beside=None):
            """Starts a server with no embedder, search gate, rate limit or tag proposals, unless `config` has them.

            With `auth` its users are admin, steward, analyst and colleague, and one for each of `personas`
            (rules laid over "allow everything"). `beside` is another server whose store and home it shares.
            """
            full = merged(QUIET, team_config(personas) if auth else {})
            if beside:
                full |= {key: beside.config[key] for key in ("home", "database", "data") if key in beside.config}
            else:
                full |= _new_database(stack, postgres_url)
            full |= {key: str(value) for key, value in (("data", data), ("profile", profile)) if value}
            server = Server(tmp_path_factory.mktemp("server"), merged(full, config or {}))
            stack.callback(server.close)
            return server

        yield serve


@pytest.fixture
def serve(postgres_or_none, tmp_path_factory):
    yield from _servers(postgres_or_none, tmp_path_factory)


@pytest.fixture(scope="module")
def serve_for_module(postgres_or_none, tmp_path_factory):
    """Like `serve`, for a module-scoped fixture."""
    yield from _servers(postgres_or_none, tmp_path_factory)


@pytest.fixture
def core(postgres_or_none, tmp_path):
    """The store, jobs and audit of a new home, with no server."""
    with ExitStack() as stack:
        dsn = _new_database(stack, postgres_or_none).get("database", {}).get("dsn")
        flags = {"home": tmp_path / "home", "database.dsn": dsn, "memory.embedding.provider": "none"}
        built = build_core(load_settings(flags=flags, environment={}))
        stack.callback(built.store.close)
        stack.callback(built.jobs.stop)
        yield built
