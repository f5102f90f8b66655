"""Signing in to Trino and asking it as the caller, against a stand-in: the test Trino has no authentication."""

import base64
import gzip
import ipaddress
import json
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tacit.client import Client
from tacit.config.toolkits import TrinoInstance
from tacit.connectors.engine import QueryRequest
from tacit.connectors.trino import TrinoEngine
from tacit.errors import Unavailable
from tacit.references import TableName
from tests.support.loopback import loopback
from tests.team.provider import Provider


def page(*rows):
    return 200, {"id": "q", "stats": {}, "columns": [{"name": "a", "type": "varchar"}], "data": list(rows)}


def select_one(port, **keys):
    engine = TrinoEngine(TrinoInstance(host="127.0.0.1", port=port, user="svc", **keys))
    try:
        return engine.execute(QueryRequest("SELECT 1")).rows
    finally:
        engine.close()


def self_signed(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={path.stem}")
    start = datetime.now(UTC) - timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, start + timedelta(days=2))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    path.write_bytes(certificate.public_bytes(pem) + key.private_bytes(pem, form, serialization.NoEncryption()))
    return path


@pytest.mark.parametrize(
    ("keys", "header"),
    [({"password": "pw-1"}, "Basic " + base64.b64encode(b"svc:pw-1").decode()), ({"jwt": "a.b.c\n"}, "Bearer a.b.c")],
)
def test_a_password_or_a_token_signs_each_request(keys, header):
    with loopback(lambda request: page(["x"]) if request.headers["Authorization"] == header else (401, b"")) as trino:
        assert select_one(trino.port, **keys) == [["x"]]
        with pytest.raises(Unavailable, match="credentials") as refusal:
            select_one(trino.port, password="wrong-pw")
    assert "wrong-pw" not in str(refusal.value)


def test_a_client_certificate_signs_in_and_the_servers_is_checked(tmp_path):
    theirs, ours = self_signed(tmp_path / "server.pem"), self_signed(tmp_path / "client.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(theirs)
    tls.load_verify_locations(ours)
    tls.verify_mode = ssl.CERT_REQUIRED
    with loopback(lambda request: page(["x"]), tls) as trino:
        assert select_one(trino.port, ssl=True, ca_file=theirs, client_cert_file=ours) == [["x"]]
        for keys in ({"ca_file": theirs}, {"client_cert_file": ours}, {"ca_file": tmp_path / "absent.pem"}):
            with pytest.raises(Unavailable):
                select_one(trino.port, ssl=True, **keys)


def test_a_busy_coordinator_is_asked_again_and_another_kind_of_server_is_named():
    replies = iter([(503, b""), page(["x"]), (200, b"<html>")])
    with loopback(lambda request: next(replies)) as trino:
        assert select_one(trino.port) == [["x"]]
        with pytest.raises(Unavailable, match="did not answer as Trino"):
            select_one(trino.port)


def test_a_gateways_redirect_is_followed_and_the_password_stays_behind():
    with (
        loopback(lambda request: page(["x"])) as trino,
        loopback(lambda request: (307, b"", {"Location": f"{trino.url}/v1/statement"})) as gateway,
    ):
        assert select_one(gateway.port, password="pw-1") == [["x"]]
    assert "Authorization" in gateway.requests[0].headers
    assert (trino.requests[0].body, trino.requests[0].headers["Authorization"]) == (b"SELECT 1", None)


def test_a_gateways_cookie_comes_back_and_a_compressed_page_is_read():
    def answer(request):
        if request.method == "POST":
            return 200, {"stats": {}, "nextUri": f"{trino.url}/next?a=1"}, {"Set-Cookie": "route=b2; Path=/; HttpOnly"}
        rows = [request.headers["Cookie"]], request.query["a"]
        return 200, gzip.compress(json.dumps(page(*rows)[1]).encode()), {"Content-Encoding": "gzip"}

    with loopback(answer) as trino:
        assert select_one(trino.port) == [["route=b2"], ["1"]]


def test_a_broken_reply_or_header_is_an_outage_that_shows_no_secret():
    with loopback(lambda request: (200, b"not gzip", {"Content-Encoding": "gzip"})) as trino:
        for token in ("a.b.c", "a.b\n.c"):
            with pytest.raises(Unavailable, match="can't be reached") as refusal:
                select_one(trino.port, jwt=token)
            assert "a.b" not in str(refusal.value)


def test_the_environments_proxy_is_used_unless_the_host_is_excepted(monkeypatch):
    with (
        loopback(lambda request: page(["direct"])) as trino,
        loopback(lambda request: (403, b"") if request.method == "CONNECT" else page(["proxied"])) as proxy,
    ):
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://me:pw@127.0.0.1:{proxy.port}")
        monkeypatch.setenv("no_proxy", "example.test")
        assert select_one(trino.port) == [["proxied"]]
        with pytest.raises(Unavailable):
            select_one(trino.port, ssl=True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert select_one(trino.port) == [["direct"]]
    asked = {(each.method, each.path, each.headers["Proxy-Authorization"]) for each in proxy.requests}
    sign_in = "Basic " + base64.b64encode(b"me:pw").decode()
    assert asked == {("POST", f"{trino.url}/v1/statement", sign_in), ("CONNECT", f"127.0.0.1:{trino.port}", sign_in)}


def test_a_query_that_outlives_its_connection_keeps_its_rows():
    def answer(request):
        if request.method == "GET":
            return page()
        engine.close()
        return 200, page(["x"])[1] | {"nextUri": f"{trino.url}/last"}

    with loopback(answer) as trino:
        engine = TrinoEngine(TrinoInstance(host="127.0.0.1", port=trino.port, user="svc"))
        assert engine.execute(QueryRequest("SELECT 'x' LIMIT 1", own_limit=1)).rows == [["x"]]
    assert trino.requests[-1].path == "/last"


def test_each_query_carries_its_audit_id_and_access_is_checked_once_per_user(serve):
    def answer(request):
        grants = {"analyst@apikey.local": page(["s", "open"]), "steward@apikey.local": (500, b"")}
        return grants[request.headers["X-Trino-User"]] if b"information_schema" in request.body else page(["x"])

    with loopback(answer) as trino:
        instance = {"host": "127.0.0.1", "port": trino.port, "user": "svc", "impersonate": True}
        toolkit = {"enabled": True, "instances": {"w": instance | {"crawl": {"enabled": False}}}}
        server = serve({"toolkits": {"trino": toolkit}})
        call_id = server.ok("trino_query", sql="SELECT 'x'", user="analyst")["call_reference"]["call_id"]
        assert trino.requests[0].headers["X-Trino-Trace-Token"] == call_id

        tables = [TableName("c", "s", "open"), TableName("c", "s", "closed")]
        readable = server.app.query.access.readable
        assert readable(server.caller("analyst"), "w", tables) == readable(server.caller("analyst"), "w", tables)
        assert readable(server.caller("analyst"), "w", tables) == {tables[0]}
        assert len(trino.requests) == 2
        assert readable(server.caller("steward"), "w", tables) == set()


def test_a_token_runs_only_under_a_name_that_its_provider_vouches_for(serve):
    with Provider() as provider, loopback(lambda request: page([request.headers["X-Trino-User"]])) as trino:
        base = {"host": "127.0.0.1", "port": trino.port, "user": "svc", "impersonate": True}
        ways = {
            "email": {},
            "short": {"impersonate_as": "email_name", "impersonate_domains": ["Example.com"]},
            "any_domain": {"impersonate_as": "email_name"},
            "claim": {"impersonate_as": "claim"},
        }
        instances = {name: base | keys | {"crawl": {"enabled": False}} for name, keys in ways.items()}
        server = serve(
            {
                "auth": {"oidc": provider.config | {"user_claim": "warehouse.login"}},
                "toolkits": {"trino": {"enabled": True, "default": "email", "instances": instances}},
            }
        )

        def names(credential):
            with Client(server.url, credential) as client:
                replies = [client.call("trino_query", sql="SELECT current_user", connection=way) for way in ways]
            assert all(reply.error["code"] == "unauthorized" for reply in replies if reply.is_error)
            return [None if reply.is_error else reply.structured["rows"][0]["a"] for reply in replies]

        def verified(email, **more):
            return provider.token(email=email, email_verified=True, **more)

        nobody = [None] * len(ways)
        assert names(provider.token(email="ann@example.com", email_verified=False)) == nobody
        assert names(provider.token(email="ann@example.com", email_verified="false")) == nobody
        assert names(provider.token(email="ann@example.com")) == nobody
        assert names(verified(None, preferred_username="ann@example.com")) == nobody
        assert names(verified("ann@other.example")) == ["ann@other.example", None, None, None]
        assert names(verified("ann@example.com@other.example"))[1] is None
        assert names(provider.token(warehouse={"login": " ann"})) == nobody
        assert names(server.key("analyst")) == ["analyst@apikey.local", None, "analyst", None]
        assert names(verified("ann@example.com", warehouse={"login": "a7"})) == ["ann@example.com", "ann", None, "a7"]

        # Work done while its user is away, such as a claim's check, runs under the same name.
        away = server.app.core.identities.caller_for("user-1")
        assert server.app.query.sql.run(away, "SELECT current_user", connection="claim").result.rows == [["a7"]]
