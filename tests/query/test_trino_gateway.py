"""Trino as firms run it: behind a gateway, with roles and session settings, and with tokens that expire."""

import itertools
import time
import uuid

import httpx2
import pytest
from pydantic import ValidationError

from tacit.config.toolkits import TrinoInstance
from tacit.connectors.engine import QueryRequest
from tacit.connectors.trino import TrinoEngine
from tacit.errors import Unavailable
from tests.query.test_trino_identity import page, select_one
from tests.support.loopback import loopback
from tests.support.server import ADMIN

TRANSACTION = "X-Trino-Transaction-Id"


@pytest.fixture
def engine_on():
    engines = []

    def connect(port, **keys):
        engines.append(TrinoEngine(TrinoInstance(host="127.0.0.1", port=port, user="svc", **keys)))
        return engines[-1]

    yield connect
    for engine in engines:
        engine.close()


def test_retry_after_is_obeyed_and_one_past_the_time_limit_fails_at_once():
    free_from = time.monotonic() + 0.9
    with loopback(lambda _: page(["x"]) if time.monotonic() > free_from else (429, b"", {"Retry-After": "1"})) as trino:
        assert select_one(trino.port) == [["x"]]
    assert len(trino.requests) <= 2
    with loopback(lambda _: (503, b"", {"Retry-After": "3600"})) as trino, pytest.raises(Unavailable, match="503"):
        select_one(trino.port)
    assert len(trino.requests) == 1


def test_a_running_query_survives_an_outage():
    # None drops the connection.
    outage = iter([(502, b""), None, None, (200, b""), (504, b"")])

    def answer(request):
        if request.method == "POST":
            return 200, {"stats": {}, "nextUri": f"{trino.url}/next"}
        return next(outage, page(["x"]))

    with loopback(answer) as trino:
        assert select_one(trino.port) == [["x"]]
    assert [request.method for request in trino.requests] == ["POST"] + 6 * ["GET"]


def gateway_to(trino, routes):
    """Each new statement goes to the next of `routes`. One real Trino plays every cluster: a transaction that was
    opened on another reaches it under an id that it does not know.
    """
    opened_on = []

    def answer(request):
        cluster = next(routes)
        headers = {name: value for name, value in request.headers.items() if name.startswith("X-Trino")}
        if headers[TRANSACTION] == "NONE":
            opened_on.append(cluster)
        elif cluster != opened_on[-1] and request.body != b"ROLLBACK":
            headers[TRANSACTION] = str(uuid.uuid4())
        url = f"http://127.0.0.1:{trino.instance['port']}{request.path}"
        return 200, httpx2.post(url, content=request.body, headers=headers, trust_env=False).content

    return loopback(answer)


@pytest.mark.parametrize("routes", [lambda: itertools.cycle("abc"), lambda: itertools.chain("a", "b" * 99)])
def test_a_read_only_transaction_works_through_a_gateway_with_several_clusters(trino, engine_on, routes):
    with gateway_to(trino, routes()) as gateway:
        engine = engine_on(gateway.port)
        assert engine.execute(QueryRequest("SELECT 7", enforce_read_only=True)).rows == [[7]]
        engine.close()
    assert all(request.headers[TRANSACTION] != "NONE" for request in gateway.requests if request.body == b"SELECT 7")


def test_session_properties_reach_a_real_trino(trino, engine_on):
    properties = {"query_max_run_time": "7m", "redistribute_writes": False}
    engine = engine_on(trino.instance["port"], session_properties=properties)
    settings = {row[0]: row[1] for row in engine.execute(QueryRequest("SHOW SESSION")).rows}
    assert (settings["query_max_run_time"], settings["redistribute_writes"]) == ("7m", "false")


def test_roles_tags_and_headers_are_sent_and_a_redirect_leaves_the_headers_behind(engine_on):
    keys = {"roles": {"hive": "analyst"}, "client_tags": ["bi"], "static_headers": {"X-Trino-Routing-Group": "adhoc"}}
    with (
        loopback(lambda request: page(["x"])) as trino,
        loopback(lambda request: (307, b"", {"Location": f"{trino.url}/v1/statement"})) as gateway,
    ):
        engine_on(gateway.port, **keys).execute(QueryRequest("SELECT 1", trace_id="c1"))
    sent = [gateway.requests[0].headers[f"X-Trino-{name}"] for name in ("Role", "Client-Tags", "Routing-Group")]
    assert sent == ["hive=ROLE%7Banalyst%7D", "bi,audit:c1", "adhoc"]
    assert "X-Trino-Routing-Group" not in trino.requests[0].headers


def test_a_token_file_is_read_anew(engine_on, tmp_path):
    with loopback(lambda request: page([request.headers["Authorization"]])) as trino:
        engine = engine_on(trino.port, jwt_file=tmp_path / "token")
        with pytest.raises(Unavailable, match="jwt_file"):
            engine.execute(QueryRequest("SELECT 1"))
        for token in ("first", "second"):
            (tmp_path / "token").write_text(f"{token}\n")
            assert engine.execute(QueryRequest("SELECT 1")).rows == [[f"Bearer {token}"]]


def test_an_oauth_token_is_kept_until_trino_refuses_it(engine_on):
    issued, live = itertools.count(1), ["Bearer t1"]
    with (
        loopback(lambda request: (200, {"access_token": f"t{next(issued)}", "expires_in": 3600})) as provider,
        loopback(lambda request: page(live) if request.headers["Authorization"] in live else (401, b"")) as trino,
    ):
        engine = engine_on(trino.port, oauth2_token_url=provider.url, oauth2_client_id="c", oauth2_client_secret="s")
        for live[0] in ("Bearer t1", "Bearer t1", "Bearer t2"):
            assert engine.execute(QueryRequest("SELECT 1")).rows == [live]
    assert len(provider.requests) == 2


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"static_headers": {"x-trino-user": "root"}}, "sets x-trino-user itself"),
        ({"static_headers": {"X-Team": "a\nb"}}, "one line"),
        ({"session_properties": {"a=1,b": "2"}}, "without spaces"),
        ({"jwt": "a", "jwt_file": "b"}, "not both"),
        ({"oauth2_client_id": "c"}, "together"),
    ],
)
def test_settings_that_cannot_work_are_refused(keys, words):
    with pytest.raises(ValidationError, match=words):
        TrinoInstance(host="127.0.0.1", user="svc", **keys)


def test_a_stored_connection_can_neither_name_nor_inherit_a_token_file(serve, tmp_path):
    (tmp_path / "token").write_text("only-for-the-config")
    server = serve({"toolkits": {"trino": {"config": {"jwt_file": str(tmp_path / "token")}}}})
    with loopback(lambda request: page([request.headers["Authorization"]])) as trino:
        config = {"host": "127.0.0.1", "port": trino.port, "user": "svc", "crawl": {"enabled": False}}
        put, path = server.client().http.put, f"{ADMIN}/connection-instances/trino/w"
        assert "only in the config file" in put(path, json={"config": config | {"jwt_file": "token"}}).text
        put(path, json={"config": config}).raise_for_status()
        assert server.ok("trino_query", sql="SELECT 1", connection="w")["rows"] == [{"a": None}]
