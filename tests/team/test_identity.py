import asyncio
import time

import httpx2
import jwt
import mcp
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from mcp.client.oauth import BrowserAuth, RegisteredClient, ServerSettings
from mcp.client.streamable_http import streamable_http_client

from tacit.client import Client
from tacit.store.tables.access import api_keys
from tests.support.server import ADMIN, PORTAL_API
from tests.support.services import wait_until
from tests.team.provider import CLIENT_ID, Provider


@pytest.fixture(scope="module")
def provider():
    with Provider() as running:
        yield running


@pytest.fixture(scope="module")
def server(serve_for_module, provider):
    mapping = {"role_mapping": {"oidc_to_persona": {"data-stewards": "steward"}}}
    return serve_for_module({"auth": {"oidc": provider.config}, "personas": mapping})


def status(server, credential):
    headers = {"Authorization": f"Bearer {credential}"}
    return httpx2.get(f"{server.url}{PORTAL_API}/knowledge-pages", headers=headers, verify=False).status_code


def call(server, credential, tool="platform_info"):
    with Client(server.url, credential) as client:
        return client.call(tool)


def test_a_pre_registered_client_finds_the_login_and_calls_a_tool(server, provider):
    endpoint = f"{server.url}/mcp"
    browsing = []

    async def sign_in_and_call():
        async with httpx2.AsyncClient(follow_redirects=True, verify=False) as browser:

            async def open_url(url):
                browsing.append(asyncio.create_task(browser.get(url)))

            registered = ServerSettings(client=RegisteredClient(issuer=provider.issuer, client_id=CLIENT_ID))
            auth = BrowserAuth("test", server_settings={endpoint: registered}, open_url=open_url)
            async with (
                httpx2.AsyncClient(auth=auth, verify=False) as http,
                mcp.Client(streamable_http_client(endpoint, http_client=http)) as client,
            ):
                return await client.call_tool("platform_info", {})

    assert asyncio.run(sign_in_and_call()).structured_content["persona"]["name"] == "analyst"
    assert len(browsing) == 1
    rows = server.client().http.get(f"{ADMIN}/audit/events", params={"user_id": "user-1"}).json()["data"]
    assert rows[0]["user_email"] == "user-1@example.com"


def test_only_a_live_token_of_our_issuer_and_audience_passes(server, provider):
    assert status(server, provider.token()) == 200
    claims = jwt.decode(provider.token(), options={"verify_signature": False})
    refused = [
        provider.token(exp=time.time() - 120),
        provider.token(exp=None),
        provider.token(aud="another-service"),
        provider.token(iss="https://elsewhere.example.com"),
        provider.token(key=rsa.generate_private_key(65537, 2048)),
        jwt.encode(claims, None, "none"),
        jwt.encode(claims, "a shared secret of thirty-two bytes or more", "HS256"),
        "a.b.c",
    ]
    assert [status(server, token) for token in refused] == [401] * len(refused)


def test_a_rotated_key_is_picked_up_and_the_old_one_dropped(server, provider):
    old = provider.token()
    assert status(server, old) == 200
    provider.rotate()
    wait_until(lambda: status(server, provider.token()) == 200, "the new key", seconds=20)
    assert status(server, old) == 401


def test_roles_pick_the_persona_and_no_match_means_no_access(server, provider):
    assert call(server, provider.token(roles=["analyst", "data-stewards"])).first["persona"]["name"] == "steward"
    assert call(server, provider.token(roles=["visitor"])).error["code"] == "unauthorized"
    assert server.app.core.identities.caller_for("user-1") is None


def test_a_token_cannot_take_the_id_of_a_key_or_of_the_local_administrator(server, provider):
    identities = server.app.core.identities
    subjects = ["local", "system", "apikey:admin"]
    assert [identities.authenticate(provider.token(sub=sub)).user_id for sub in subjects] == [
        f"oidc:{s}" for s in subjects
    ]


def test_a_stored_key_is_shown_once_kept_hashed_and_dies_on_every_replica(server, serve):
    http, replica = server.client().http, serve(beside=server)
    created = http.post(f"{ADMIN}/auth/keys", json={"name": "nightly", "roles": ["analyst"], "expires_in": "30d"})
    assert created.status_code == 201
    secret = created.json()["key"]
    assert status(replica, secret) == 200
    with server.app.core.store.read() as db:
        stored = repr(db.execute(api_keys.select()).all())
    assert secret not in stored + http.get(f"{ADMIN}/auth/keys").text + http.get(f"{ADMIN}/audit/export").text
    assert http.post(f"{ADMIN}/auth/keys", json={"name": "nightly", "roles": ["admin"]}).status_code == 409

    assert "Revoked" in server.cli("keys", "revoke", "nightly").output
    assert status(replica, secret) == 401
    stranger = {"name": "nightly", "roles": ["analyst"], "email": "other@example.com"}
    assert http.post(f"{ADMIN}/auth/keys", json=stranger).status_code == 409
    rotated = server.cli("keys", "create", "nightly", "--role", "analyst").stdout.strip()
    assert (status(replica, rotated), status(replica, secret)) == (200, 401)
    actions = http.get(f"{ADMIN}/audit/events", params={"search": "nightly", "event_kind": "admin_action"}).json()
    assert [row["tool_name"] for row in actions["data"]] == ["key.create", "key.revoke", "key.create"]


def test_an_expired_key_is_refused(server):
    secret = server.cli("keys", "create", "brief", "--role", "analyst", "--expires-in", "0s").stdout.strip()
    assert status(server, secret) == 401
    assert "expired" in server.cli("keys", "list").output


def test_a_changed_persona_applies_to_the_next_call_on_every_replica(server, serve):
    http, replica = server.client().http, serve(beside=server)
    persona = {"name": "intern", "roles": ["intern"], "allow_tools": ["platform_info", "list_*"]}
    assert [http.post(f"{ADMIN}/personas", json=persona).status_code for _ in range(2)] == [201, 409]
    secret = http.post(f"{ADMIN}/auth/keys", json={"name": "summer", "roles": ["intern"]}).json()["key"]
    assert not call(replica, secret, "list_connections").is_error

    changed = http.get(f"{ADMIN}/personas/intern").json() | {"deny_tools": ["list_c*"]}
    assert http.put(f"{ADMIN}/personas/intern", json=changed).status_code == 200
    assert call(replica, secret, "list_connections").error["code"] == "unauthorized"
    verdict = http.post(f"{ADMIN}/personas/intern/test-access", json={"tool_name": "list_connections"}).json()
    assert verdict == {"allowed": False, "matched_pattern": "list_c*", "source": "deny"}

    assert http.put(f"{ADMIN}/personas/intern", json={"deny_tables": ["salaries"]}).status_code == 400
    deleted = [http.delete(f"{ADMIN}/personas/{name}").status_code for name in ("admin", "analyst", "intern", "intern")]
    assert deleted == [409, 409, 200, 404]
    assert call(replica, secret).error["code"] == "unauthorized"
