"""Signing in to Trino and asking it as the caller, against a stand-in: the test Trino has no authentication."""

import base64
import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tacit.config.toolkits import TrinoInstance
from tacit.connectors.engine import QueryRequest
from tacit.connectors.trino import TrinoEngine
from tacit.errors import Unavailable
from tacit.references import TableName
from tests.support.loopback import loopback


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
