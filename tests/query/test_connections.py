import json

import pytest

from tacit.config import load_settings
from tacit.config.toolkits import Crawl, DataHubInstance
from tacit.errors import ConfigError
from tacit.query.connection import Connection
from tacit.query.probe import probe
from tacit.store.tables.connections import connection_instances
from tests.support.loopback import loopback
from tests.support.server import ADMIN

INSTANCE = f"{ADMIN}/connection-instances/api/crm"


@pytest.fixture(scope="module")
def upstream():
    with loopback(lambda request: (200, {"signed": request.headers["Authorization"] == "Bearer tok-123"})) as mock:
        yield mock


@pytest.fixture(scope="module")
def server(serve_for_module, upstream):
    instances = {"fixed": {"base_url": upstream.url}}
    return serve_for_module({"toolkits": {"api": {"enabled": True, "instances": instances}}})


def put(server, url=INSTANCE, **config):
    return server.client().http.put(url, json={"config": config, "description": "Contacts"})


def test_a_stored_connection_reaches_every_replica_and_keeps_its_secret(server, serve_for_module, upstream):
    replica, http = serve_for_module(beside=server), server.client().http
    config = {"base_url": upstream.url, "auth_mode": "bearer", "credential": "tok-123"}
    assert replica.fails("api_invoke_endpoint", connection="crm", path="/")
    shown = put(server, **config).json()["config"]
    assert shown == config | {"credential": "[REDACTED]"}
    assert put(server, **shown, timeout="5s").status_code == 200
    assert replica.ok("api_invoke_endpoint", connection="crm", path="/")["body"] == {"signed": True}
    assert put(server, **shown | {"base_url": upstream.url + "/elsewhere"}).status_code == 400

    with server.app.core.store.read() as db:
        stored = str(db.execute(connection_instances.select()).all())
    pages = [http.get(f"{ADMIN}/{path}").text for path in ("connections", "connection-instances", "audit/events")]
    assert all("crm" in text and "tok-123" not in text for text in (stored, *pages))
    assert "connection.put" in pages[2]

    other_key = serve_for_module({"secrets": {"key": "another-key-that-is-long-enough-to-use"}}, beside=server)
    assert "another key" in other_key.fails("api_invoke_endpoint", connection="crm", path="/")["message"]

    assert http.delete(INSTANCE).status_code == 204
    assert http.get(INSTANCE).status_code == http.delete(INSTANCE).status_code == 404
    assert replica.fails("api_invoke_endpoint", connection="crm", path="/")


@pytest.mark.parametrize(
    ("path", "config", "status", "words"),
    [
        ("api/fixed", {"base_url": "http://127.0.0.1"}, 409, "config"),
        ("api/x", {"base_url": "http://127.0.0.1", "credentail": "tok-123"}, 400, "Did you mean credential"),
        ("api/x", {"base_url": "http://me:tok-123@127.0.0.1"}, 400, "without a user"),
        ("api/x", {"base_url": "http://127.0.0.1", "auth_mode": "basic"}, 400, "username and password"),
        ("api/x", {"base_url": "http://127.0.0.1", "spec": "notes.yaml"}, 400, "only in the config file"),
        ("api/a,b", {"base_url": "http://127.0.0.1"}, 400, "name"),
        ("trino/x", {"host": "127.0.0.1"}, 400, "config.user"),
        ("ftp/x", {}, 400, "trino, s3"),
    ],
)
def test_a_faulty_instance_is_refused_with_its_cause(server, path, config, status, words):
    reply = put(server, f"{ADMIN}/connection-instances/{path}", **config)
    assert reply.status_code == status and words in reply.json()["detail"] and "tok-123" not in reply.text


def test_the_listing_names_each_connections_tools_for_administrators_only(server):
    (fixed,) = server.client().http.get(f"{ADMIN}/connections").json()["connections"]
    assert (fixed["kind"], fixed["connection"], len(fixed["tools"])) == ("api", "fixed", 4)
    assert server.client("analyst").http.get(f"{ADMIN}/connections").status_code == 401


def test_with_no_connection_of_a_kind_the_error_says_how_to_add_one(server):
    assert "--data" in server.fails("trino_query", sql="SELECT 1")["hint"]


@pytest.mark.parametrize(
    ("status", "body", "remedy"), [(200, {"noCode": "true"}, ""), (401, {}, "token"), (404, {}, "url")]
)
def test_a_datahub_probe_says_what_to_mend(status, body, remedy):

    with loopback(lambda request: (status, body)) as mock:
        config = DataHubInstance(url=f"{mock.url}/api/graphql", token="t-1")
        result = probe(None, Connection("datahub", "hub", "hub", "config", config))
    assert (mock.requests[0].path, mock.requests[0].headers["Authorization"]) == ("/config", "Bearer t-1")
    assert result.ok == (not remedy) and remedy in result.remedy


def settings_of(tmp_path, toolkits):
    (tmp_path / "c.yaml").write_text(json.dumps({"toolkits": toolkits}))
    return load_settings(tmp_path / "c.yaml", environment={})


def test_shared_config_yields_to_an_instance_and_several_need_a_default(tmp_path):
    trino = {"enabled": True, "config": {"host": "h", "user": "u"}, "instances": {"a": {}, "b": {"user": "v"}}}
    with pytest.raises(ConfigError, match="set default to one of: a, b"):
        settings_of(tmp_path, {"trino": trino})
    instances = settings_of(tmp_path, {"trino": trino | {"default": "a"}}).toolkits.trino.instances
    assert [(each.user, each.read_only) for each in instances.values()] == [("u", True), ("v", True)]


@pytest.mark.parametrize(
    ("name", "covered"),
    [
        ("lake", True),
        ("lake.sales", True),
        ("lake.sales.a", True),
        ("lake.sales.tmp_a", False),
        ("lake.raw", False),
        ("other", False),
        ("system", False),
    ],
)
def test_crawl_patterns_apply_at_each_level(name, covered):
    crawl = Crawl(include=["LAKE", "s*"], exclude=["lake.raw", "*.*.tmp_*"])
    assert crawl.covers(*name.split(".")) == covered
