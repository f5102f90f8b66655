"""Servers in their own processes, when things go wrong around them."""

import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psutil
import pytest

from tests.conftest import missing
from tests.support import services
from tests.support.deployment import Deployment
from tests.support.forks import Forked
from tests.support.server import ADMIN, PORTAL_API
from tests.support.shop import SLOW_SQL, write_shop
from tests.team.workload import Workload


@pytest.fixture
def deployment(tmp_path):
    return Deployment(tmp_path, {"data": str(write_shop(tmp_path))}, Forked)


def integrity(deployment):
    with closing(sqlite3.connect(deployment.folder / "home/tacit.db")) as database:
        return database.execute("PRAGMA integrity_check").fetchall()


def test_killing_processes_that_share_sqlite_loses_nothing(deployment):
    with ExitStack() as stack:
        servers = [stack.enter_context(deployment.serving()) for _ in range(3)]
        disasters = {120: servers[0].process.kill, 240: servers[1].process.kill}
        workload = Workload([s.url for s in servers], "SELECT count(*) FROM shop.sales.orders", 360, disasters)
        workload.run()
        assert workload.faults(servers[2].client().http) == []
    assert workload.changesets
    assert set(workload.lost) == {"no reply"}
    assert integrity(deployment) == [("ok",)]


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_disk_that_takes_no_more_gives_a_clear_error_and_no_damage(deployment):
    with deployment.serving() as server:
        client, process = server.client("analyst"), psutil.Process(server.process.pid)
        kept = client.call("memory_capture", type="business_knowledge", content="A season is thirteen weeks.").first
        unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (4096, unlimited[1]))
        refused = client.call("memory_capture", type="business_knowledge", content="A fortnight is fourteen days.")
        assert "disk may be full" in refused.error["message"]
        assert client.call("trino_query", sql="SELECT 1").is_error
        process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
        assert not client.call("trino_query", sql="SELECT 1").is_error
        insights = server.client().http.get(f"{ADMIN}/knowledge/insights").json()["data"]
        assert [insight["id"] for insight in insights] == [kept["id"]]
    assert integrity(deployment) == [("ok",)]


def test_a_stopping_server_fails_readiness_and_answers_the_calls_it_took(tmp_path):
    config = {"data": str(write_shop(tmp_path)), "server": {"shutdown": {"pre_shutdown_delay": "2s"}}}
    with Deployment(tmp_path, config).serving() as server:
        client = server.client()
        client.call("platform_info")
        with ThreadPoolExecutor() as pool:
            running = pool.submit(client.call, "trino_query", sql=SLOW_SQL, timeout_seconds=3)
            server.process.send_signal(signal.SIGTERM)
            services.wait_until(lambda: client.http.get("/readyz").status_code == 503, "the drain", seconds=10)
            assert running.result().error["code"] == "tool_error"
        assert server.process.wait(60) == 0


def test_a_search_after_a_restart_of_postgres_works_and_is_audited(tmp_path):
    if not services.Postgres.program.exists():
        missing("Postgres")
    with (
        services.Postgres() as postgres,
        Deployment(tmp_path, {"database": {"dsn": postgres.wait().url}}, Forked).serving() as server,
    ):
        client = server.client()
        client.http.post(f"{PORTAL_API}/knowledge-pages", json={"title": "Seasons", "body": "A season is 13 weeks."})
        before = client.call("search", intent="season")
        postgres.restart()
        after = client.call("search", intent="season")
        assert "13 weeks" in before.text
        assert after.texts == before.texts
        assert client.http.get(f"{ADMIN}/audit/stats", params={"tool_name": "search"}).json()["success"] == 2
