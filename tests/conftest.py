import gc
import os
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, settings

from tacit.cli.main import NEW_OBJECTS_PER_COLLECTION
from tacit.config import load_settings
from tacit.core import build_core
from tests.support import services
from tests.support.server import QUIET, Server, merged, postgres_database, team_config, write_sqlite_database
from tests.support.sizes import examples
from tests.support.warehouse import Warehouse

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
gc.set_threshold(NEW_OBJECTS_PER_COLLECTION)

settings.register_profile(
    "seeded",
    max_examples=examples(100),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")

STORES = os.environ.get("TACIT_TEST_STORES", "sqlite,postgres").split(",")
# Their files take longest, so they go first and no process is left to finish one alone.
SLOW_FOLDERS = ("evals", "team", "portal", "server")


def missing(what):
    """Skips for want of something that `make services` installs. CI allows no skip."""
    pytest.skip(f"{what} is not installed; run `make services`")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since a process spends part of its time waiting for its servers."""
    return (os.cpu_count() or 1) + 1


def _is_needless_repeat(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return item.get_closest_marker("one_store") and parameters.get("postgres_or_none", STORES[0]) != STORES[0]


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not _is_needless_repeat(item)]
    items.sort(key=lambda item: item.path.parent.name not in SLOW_FOLDERS)


def pytest_collection_finish():
    # Modules and tests live as long as the process, so the garbage collector need not walk them again.
    gc.freeze()


def pytest_sessionfinish():
    # Collecting what the servers left takes longer than xdist gives a process to end before it interrupts it.
    gc.freeze()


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


class _CompiledStatements(dict):
    """SQLAlchemy's cache of compiled statements, for all engines. Its keys begin with the engine's own dialect."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


@pytest.fixture(scope="session", autouse=True)
def _compile_statements_once():
    options = {"compiled_cache": _CompiledStatements()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sa, "create_engine", partial(sa.create_engine, execution_options=options))
        yield


@pytest.fixture(scope="session", autouse=True)
def _allow_for_a_busy_machine():
    """Past these few seconds a server gives a partial answer, which no test expects."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tacit.catalog.ingest.jobs._SAMPLING_SECONDS_AT_START", 60)
        patch.setattr("tacit.query.directory._LISTING_SECONDS", 60)
        yield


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


def _new_store(stack, postgres_url, home):
    """Its config. It is a copy of an empty store, since migrating costs as much as the rest of a server's start."""
    if postgres_url:
        return {"database": {"dsn": stack.enter_context(postgres_database(postgres_url))}}
    write_sqlite_database(home)
    return {}


def _servers(postgres_url, tmp_path_factory):
    with ExitStack() as stack:

        def serve(config=None, *, data=None, profile=None, personas=None, auth=True, beside=None):
            """Starts a server with no embedder, search gate, rate limit or tag proposals, unless `config` has them.

            With `auth` its users are admin, steward, analyst and colleague, and one for each of `personas`
            (rules laid over "allow everything"). `beside` is another server whose store and home it shares.
            """
            folder, full = tmp_path_factory.mktemp("server"), merged(QUIET, team_config(personas) if auth else {})
            if beside:
                full |= {key: beside.config[key] for key in ("home", "database", "data") if key in beside.config}
            else:
                full |= _new_store(stack, postgres_url, folder / "home")
            full |= {key: str(value) for key, value in (("data", data), ("profile", profile)) if value}
            server = Server(folder, merged(full, config or {}))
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
        dsn = _new_store(stack, postgres_or_none, tmp_path / "home").get("database", {}).get("dsn")
        flags = {"home": tmp_path / "home", "database.dsn": dsn, "memory.embedding.provider": "none"}
        built = build_core(load_settings(flags=flags, environment={}))
        stack.callback(built.store.close)
        stack.callback(built.jobs.stop)
        yield built
