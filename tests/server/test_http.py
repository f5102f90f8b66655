import asyncio
import logging
import threading

import httpx2
import mcp
import pytest

from tacit.client import Client
from tacit.connectors.embedded.engine import EmbeddedEngine
from tacit.errors import Unauthenticated
from tests.support.server import ADMIN, PORTAL_API, run_tacit
from tests.support.services import wait_until
from tests.support.shop import SLOW_SQL, write_shop

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
ACCEPT = {"Accept": "application/json, text/event-stream"}


@pytest.fixture(scope="module")
def laptop(serve_for_module, tmp_path_factory):
    config = {"server": {"public_url": "https://tacit.example.com", "max_request_bytes": 100_000}}
    return serve_for_module(config, data=write_shop(tmp_path_factory.mktemp("data")), auth=False)


def ping(server, path="/mcp", **headers):
    return httpx2.post(server.url + path, json=PING, headers=ACCEPT | headers, verify=False).status_code


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_both_protocol_generations_are_served_and_survive_a_restart(serve, mode):
    server = serve(auth=False)
    client = server.client(mode=mode)
    handle = client.call("platform_info").first["session_id"]
    server.restart()
    assert not client.call("list_connections", session_id=handle).is_error


def test_mcp_answers_at_both_paths_and_ignores_an_old_session(laptop):
    assert [ping(laptop, "/"), ping(laptop, "/mcp"), ping(laptop, **{"Mcp-Session-Id": "stale"})] == [200, 200, 200]


def test_only_known_hosts_and_origins_are_served(laptop, caplog):
    assert ping(laptop, Host="tacit.example.com") == 200
    with caplog.at_level(logging.WARNING):
        assert ping(laptop, Host="other.example.com") == 421
    assert "server.allowed_hosts" in caplog.text
    assert ping(laptop, Origin="https://other.example.com") == 403
    assert ping(laptop, Origin="null") == 403
    assert ping(laptop, Origin=laptop.url) == 200


def test_without_auth_forwarded_requests_are_refused_and_the_apis_need_the_token(laptop):
    assert ping(laptop, **{"X-Forwarded-For": "192.0.2.1"}) == 403
    for path in (f"{ADMIN}/audit/stats", f"{PORTAL_API}/knowledge-pages", "/metrics"):
        refused = httpx2.get(laptop.url + path, verify=False)
        assert (refused.status_code, refused.headers["content-type"]) == (401, "application/problem+json")
        assert laptop.client().http.get(path).status_code == 200


def test_without_auth_it_will_not_listen_beyond_loopback(tmp_path):
    done = run_tacit("serve", "--home", tmp_path, "--host", "192.0.2.1")
    assert done.returncode == 1
    assert "loopback only" in done.stderr


def test_an_oversized_body_is_refused_with_or_without_a_length(laptop):
    http = laptop.client().http
    for path in ("/mcp", f"{ADMIN}/personas"):
        headers = ACCEPT | {"Content-Type": "application/json"}
        assert http.post(path, content=b" " * 200_000, headers=headers).status_code == 413
        assert http.post(path, content=iter([b" " * 60_000] * 3), headers=headers).status_code == 413


def test_a_missing_or_wrong_key_is_401_and_is_audited(serve):
    server = serve()
    assert [ping(server), ping(server, Authorization="Bearer wrong")] == [401, 401]
    assert ping(server, **{"X-API-Key": server.key("analyst")}) == 200
    assert server.client("analyst").http.get(f"{ADMIN}/audit/stats").status_code == 401
    with Client(server.url, "wrong") as client, pytest.raises(Unauthenticated):
        client.call("platform_info")
    rows = server.client().http.get(f"{ADMIN}/audit/events", params={"event_kind": "auth_failure"})
    assert rows.json()["total"] >= 4
    assert "wrong" not in rows.text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_cancelling_a_call_stops_its_query_and_is_audited(laptop, mode, monkeypatch):
    handle = laptop.ok("platform_info")["session_id"]
    running, execute = threading.Event(), EmbeddedEngine.execute

    def watched(engine, request):
        if "9000" in request.sql:
            running.set()
        return execute(engine, request)

    monkeypatch.setattr(EmbeddedEngine, "execute", watched)

    async def give_up():
        async with mcp.Client(f"{laptop.url}/mcp", mode=mode) as client:
            call = asyncio.create_task(client.call_tool("trino_query", {"sql": SLOW_SQL, "session_id": handle}))
            assert await asyncio.to_thread(running.wait, 60)
            call.cancel()
            await asyncio.wait([call])
            await asyncio.sleep(0.1)

    def rows():
        return laptop.client().http.get(f"{ADMIN}/audit/events", params={"session_id": handle}).json()["data"]

    asyncio.run(give_up())
    (row,) = wait_until(rows, "the audit row", seconds=30)
    assert "cancel" in row["error_message"].lower()


def test_probes_and_metrics(laptop):
    http = laptop.client().http
    laptop.ok("trino_browse")
    laptop.fails("no such tool\n")
    assert [http.get("/healthz").status_code, http.get("/readyz").status_code] == [200, 200]
    metrics = http.get("/metrics").text
    assert 'tacit_tool_calls_total{outcome="ok",tool="trino_browse"}' in metrics
    assert 'tool="unknown"' in metrics
    assert "no such tool" not in metrics
