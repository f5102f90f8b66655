"""How the gateway treats the API behind it: its address, its secrets and its bad days."""

import base64
from types import SimpleNamespace

import pytest

from tests.support.loopback import loopback

SECRET = "s3cr/et+value"
MODES = {
    "plain": {"read_only": False, "max_response_bytes": 5000},
    "header": {"auth_mode": "api_key", "credential": SECRET},
    "param": {"auth_mode": "api_key", "credential": SECRET, "api_key_param": "key"},
    "bearer": {"auth_mode": "bearer", "credential": SECRET},
    "basic": {"auth_mode": "basic", "username": "me", "password": SECRET},
}


@pytest.fixture(scope="module")
def world(serve_for_module):
    """`replies` are served in turn; with none left the API echoes the request."""
    replies, tokens = [], []

    def answer(request):
        if request.path == "/token":
            tokens.append(f"issued-token-{len(tokens)}")
            return 200, {"access_token": tokens[-1], "expires_in": 600}
        return replies.pop(0) if replies else (200, {"headers": dict(request.headers), "query": request.query})

    with loopback(answer) as api, loopback(lambda request: (200, {})) as bystander:
        oauth = {"oauth2_token_url": f"{api.url}/token", "oauth2_client_id": "me", "oauth2_client_secret": SECRET}
        instances = MODES | {"oauth": {"auth_mode": "oauth2_client_credentials", **oauth}}
        toolkit = {"enabled": True, "config": {"base_url": f"{api.url}/api"}, "instances": instances}
        server = serve_for_module({"toolkits": {"api": toolkit}}, personas={"guest": {"requests": {"deny": ["* /a*"]}}})
        yield SimpleNamespace(server=server, api=api, bystander=bystander, replies=replies, tokens=tokens)


def call(world, *replies, connection="plain", user="admin", **arguments):
    world.replies[:] = replies
    world.api.requests.clear()
    return world.server.client(user).call("api_invoke_endpoint", {"connection": connection, "path": "/x", **arguments})


@pytest.mark.parametrize(
    ("connection", "sent"),
    [
        ("header", SECRET),
        ("param", SECRET),
        ("bearer", f"Bearer {SECRET}"),
        ("basic", base64.b64encode(f"me:{SECRET}".encode()).decode()),
        ("oauth", "issued-token-"),
    ],
)
def test_each_kind_of_credential_is_sent_and_never_shown(world, connection, sent):
    reply, request = call(world, connection=connection), world.api.requests[-1]
    assert sent in f"{request.headers} {request.query}"
    assert "[REDACTED]" in reply.text and sent not in reply.text and SECRET not in reply.text


def test_an_oauth_token_is_kept_until_it_is_refused(world):
    call(world, connection="oauth")
    issued = len(world.tokens)
    call(world, connection="oauth")
    assert len(world.tokens) == issued
    assert call(world, (401, {}), connection="oauth").first["status"] == 200
    assert len(world.tokens) == issued + 1


@pytest.mark.parametrize(
    "arguments",
    [
        {"path": "{bystander}/x"},
        {"path": "//{host}/x"},
        {"path": "@{host}/x"},
        {"path": "/../token"},
        {"path": "/%252e%252e/token"},
        {"path": "/a/..;/..;/token"},
        {"path": "/a\\..\\token"},
        {"path": "/{{id}}/token", "path_params": {"id": ".."}},
        {"headers": {"Host": "127.0.0.1"}},
        {"headers": {"X-HTTP-Method-Override": "DELETE"}},
        {"headers": {"X-Api-Key": "mine"}},
        {"headers": {"X-Note": "a\r\nHost: 127.0.0.1"}},
        {"query_params": {"_method": "DELETE"}},
    ],
)
def test_no_argument_moves_a_request_or_changes_its_method(world, arguments):
    path = arguments.get("path", "/x").format(bystander=world.bystander.url, host=world.bystander.url[7:])
    reply = call(world, connection="header", **arguments | {"path": path})
    assert reply.error["code"] == "invalid_arguments"
    assert world.api.requests == world.bystander.requests == []


def test_a_redirect_is_followed_only_below_the_base_url_and_within_the_persona(world):
    assert call(world, (302, {}, {"Location": "/api/y?a=1"})).first["resolved_path"] == "/y"
    for target in (f"{world.bystander.url}/api/y", "/token", "/api-other/y", "/api/../token"):
        assert "never followed" in call(world, (302, {}, {"Location": target})).error["message"]
        assert len(world.api.requests) == 1 and not world.bystander.requests
    assert call(world, (302, {}, {"Location": "/api/admin"}), user="guest").error["code"] == "unauthorized"


def test_a_next_link_becomes_a_call_unless_it_leads_elsewhere(world):
    link = {"Link": f'<{world.api.url}/api/x?page=2&key=s3cr%2Fet%2Bvalue>; rel="next"'}
    reply = call(world, (200, [1], link), connection="param")
    assert reply.first["pagination"]["next_call"]["arguments"]["query_params"] == {"page": "2"}
    assert "s3cr" not in reply.text
    assert "pagination" not in call(world, (200, {"next": f"{world.bystander.url}/api/x"})).first


def test_only_safe_methods_are_retried_and_retry_after_is_honoured(world):
    busy = (429, {}, {"Retry-After": "0"})
    assert (call(world, busy, busy).first["status"], len(world.api.requests)) == (200, 3)
    assert (call(world, busy, method="POST").first["status"], len(world.api.requests)) == (429, 1)
    reply = call(world, (503, {}, {"Retry-After": "3600"}))
    assert "3600" in reply.first["hint"] and len(world.api.requests) == 1


def test_no_cookie_passes_from_one_call_to_the_next(world):
    call(world, (200, {}, {"Set-Cookie": "who=admin"}))
    assert "who=admin" not in call(world).text


def test_huge_and_binary_replies_are_errors_with_their_own_codes(world):
    assert call(world, (200, b"x" * 5001)).error["code"] == "upstream_body_too_large"
    assert call(world, (200, b"\x89\0", {"Content-Type": "image/png"})).error["code"] == "upstream_body_not_inlineable"
    assert call(world, (200, b"caf\xe9", {"Content-Type": "text/plain; charset=latin-1"})).first["body"] == "café"
