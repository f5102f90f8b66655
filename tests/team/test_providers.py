"""Tokens of the shapes that the common identity providers document."""

import httpx2
import pytest

from tacit.access.oidc import OidcProvider
from tacit.config.access import OidcSection
from tacit.errors import Unauthenticated
from tests.team.provider import AUDIENCE, Provider

TENANT = "11111111-2222-3333-4444-555555555555"
V1 = {"iss": f"https://sts.windows.net/{TENANT}/", "aud": f"api://{AUDIENCE}", "email": None, "upn": "ada@example.com"}
COGNITO = {"aud": None, "token_use": "access", "client_id": AUDIENCE}


@pytest.fixture(scope="module")
def provider():
    with Provider(f"/{TENANT}/v2.0") as running:
        yield running


@pytest.fixture(scope="module")
def server(serve_for_module, provider):
    return serve_for_module({"auth": {"oidc": provider.config | {"role_claim_path": "groups"}}})


def identify(provider, claims, **config):
    return OidcProvider(OidcSection(**provider.config | config)).identify(provider.token(**claims))


def test_entras_v1_tokens_and_cognitos_access_tokens_pass(provider):
    assert identify(provider, V1).email == "ada@example.com"
    assert identify(provider, COGNITO, audience=["another-client", AUDIENCE]).roles == ("analyst",)


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        (V1 | {"iss": V1["iss"].replace("1111", "9999")}, "issued by 'https://sts.windows.net/9999"),
        (V1 | {"aud": "api://another"}, "its audience is 'api://another'"),
        (COGNITO | {"client_id": "another"}, "for the client 'another'"),
        (COGNITO | {"aud": "another"}, "its audience is 'another'"),
        (COGNITO | {"token_use": None}, "no audience"),
        ({"aud": "account", "azp": AUDIENCE}, "Audience mapper"),
    ],
)
def test_a_token_for_another_tenant_or_audience_is_refused_with_the_reason(provider, claims, reason):
    with pytest.raises(Unauthenticated, match=reason):
        identify(provider, claims)


@pytest.mark.parametrize(
    ("path", "claims"),
    [
        ("roles", {"roles": {"analyst": {"7": "example.com"}, "admin": False}}),
        ("roles", {"roles": [{"name": "analyst"}]}),
        ("realm_access", {"realm_access": {"roles": ["analyst"]}}),
        ("resource_access.tacit.web.roles", {"resource_access": {"tacit.web": {"roles": ["analyst"]}}}),
        ("https://example.com/roles", {"https://example.com/roles": ["analyst"]}),
    ],
)
def test_roles_are_read_in_each_shape(provider, path, claims):
    assert identify(provider, claims, role_claim_path=path).roles == ("analyst",)


@pytest.mark.parametrize(
    ("claims", "exit_code", "words"),
    [
        ({"groups": ["analyst"]}, 0, "persona: analyst"),
        ({"groups": ["guest"]}, 1, "pick a persona: admin, analyst, steward"),
        ({"realm_access": {"roles": ["analyst"]}}, 1, "lists in: roles, realm_access.roles"),
        ({"_claim_names": {"groups": "src1"}}, 1, "groups overage"),
        ({"exp": 1}, 1, "expired"),
    ],
)
def test_doctor_explains_a_token_without_showing_or_storing_it(server, provider, claims, exit_code, words):
    token = provider.token(sub="only-examined", **claims)
    result = server.cli("doctor", "--token", token)
    assert (result.exit_code, words in result.output, token in result.output) == (exit_code, True, False)
    assert server.app.core.identities.caller_for("only-examined") is None


def test_the_issuer_is_published_as_the_provider_spells_it(serve):
    with Provider("/") as provider:
        server = serve({"auth": {"oidc": provider.config | {"issuer": provider.issuer.rstrip("/")}}})
        metadata = httpx2.get(f"{server.url}/.well-known/oauth-protected-resource", verify=False).json()
    assert metadata["authorization_servers"] == [provider.issuer]
