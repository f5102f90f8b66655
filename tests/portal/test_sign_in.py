from datetime import timedelta

import pytest

from tacit.clock import now
from tests.portal.support import Visitor, words, write_page
from tests.support.server import ADMIN
from tests.team.provider import Provider


@pytest.fixture(scope="module")
def provider():
    with Provider() as running:
        yield running


@pytest.fixture(scope="module")
def server(serve_for_module, provider):
    return serve_for_module({"auth": {"oidc": provider.config, "allow_anonymous": True}})


def test_a_laptop_needs_the_printed_token(serve):
    server = serve(auth=False)
    assert Visitor(server, None).get("").status_code == 401
    assert Visitor(server, key="guess").get("/pages").status_code == 401
    assert Visitor(server).get("").url.path == "/portal/start"
    assert server.client().http.get("/portal/pages").status_code == 200


def test_the_portal_can_be_switched_off(serve):
    assert Visitor(serve({"portal": {"enabled": False}}), None).get("/sign-in").status_code == 404


def test_an_empty_or_wrong_key_is_refused_and_audited(server):
    visitor = Visitor(server, None)
    assert [visitor.post("/sign-in", key=key).status_code for key in ("", "wrong-key")] == [401, 401]
    rows = server.client().http.get(f"{ADMIN}/audit/events", params={"tool_name": "auth.failed"})
    assert "/portal/sign-in" in rows.text and "wrong-key" not in rows.text


def test_the_cookie_is_hidden_from_scripts_and_holds_no_key(server):
    reply = Visitor(server, None).get("/sign-in", token=server.key())
    cookie = reply.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Path=/portal" in cookie and server.key() not in cookie
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert reply.headers["cache-control"] == "no-store"


def test_a_sign_in_holds_on_another_replica_until_it_is_ended(serve):
    first = serve()
    second = serve(beside=first)
    visitor, copy = Visitor(first), Visitor(second, None)
    (token,) = visitor.http.cookies.values()
    copy.http.cookies.set(f"tacit_session_{second.url.rpartition(':')[2]}", token)
    assert copy.get("/pages").status_code == 200
    visitor.post("/sign-out")
    assert copy.get("/pages").status_code == 401


def test_a_sign_in_lapses(server, monkeypatch):
    visitor = Visitor(server)
    monkeypatch.setattr("tacit.portal.sessions.now", lambda: now() + timedelta(hours=13))
    assert visitor.get("/pages").status_code == 401


def test_rotating_a_key_ends_its_sign_ins(server):
    keys = server.app.core.identities.keys
    visitor = Visitor(server, key=keys.create("temp", ["analyst"], lifetime=None)[1])
    assert visitor.get("/pages").status_code == 200
    keys.revoke("temp")
    keys.create("temp", ["analyst"], lifetime=None)
    assert visitor.get("/pages").status_code == 401


def test_a_provider_sign_in_ends_when_its_roles_change(server, provider):
    visitor = Visitor(server, None)
    assert "user-1@example.com" in words(visitor.get("/sign-in/provider"))
    server.app.core.identities.authenticate(provider.token(roles=["steward"]))
    assert visitor.get("/pages").status_code == 401


def test_a_provider_reply_for_another_browser_is_refused(server):
    starter = Visitor(server, None).http
    to_provider = starter.get("/portal/sign-in/provider", follow_redirects=False).headers["location"]
    back = starter.get(to_provider, follow_redirects=False).headers["location"]
    assert Visitor(server, None).http.get(back).status_code == 401
    assert starter.get(back).status_code == 200


@pytest.mark.parametrize("then", ["//example.com", "https://example.com/portal/x", "/portal/\\example.com", "/mcp"])
def test_signing_in_never_leads_out_of_the_portal(server, then):
    form = {"key": server.key(), "then": then}
    reply = Visitor(server, None).http.post("/portal/sign-in", data=form, follow_redirects=False)
    assert reply.headers["location"] == "/portal"


def test_another_site_can_neither_send_a_form_nor_sign_someone_in(server):
    write_page(server, "kept", "Still here.")
    visitor, elsewhere = Visitor(server), {"Sec-Fetch-Site": "same-site"}
    assert visitor.post("/pages/kept/delete", csrf=Visitor(server).csrf).status_code == 403
    assert visitor.http.post("/portal/pages/kept/delete").status_code == 403
    visitor.http.headers.update(elsewhere)
    assert visitor.post("/pages/kept/delete").status_code == 403
    assert "Still here." in words(visitor.get("/pages/kept"))

    stranger = Visitor(server, None)
    stranger.http.headers.update(elsewhere)
    stranger.get("/sign-in", token=server.key())
    assert stranger.get("/pages").status_code == 401
