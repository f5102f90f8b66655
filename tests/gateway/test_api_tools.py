import json

import pytest

from tests.gateway.kennels import DOGS, KEY, SPEC, answer
from tests.support.loopback import loopback
from tests.support.server import ADMIN


@pytest.fixture(scope="module")
def upstream():
    with loopback(answer) as mock:
        yield mock


@pytest.fixture(scope="module")
def server(serve_for_module, upstream):
    shared = {"base_url": upstream.url, "auth_mode": "api_key", "credential": KEY, "openapi_spec": SPEC}
    toolkit = {"enabled": True, "config": shared, "instances": {"kennels": {}, "desk": {"read_only": False}}}
    walker = {"connections": {"allow": ["kennels"]}, "requests": {"allow": ["GET *"], "deny": ["* /staff/*"]}}
    return serve_for_module({"toolkits": {"api": toolkit}}, personas={"walker": walker})


def invoke(server, connection="kennels", **arguments):
    return server.ok("api_invoke_endpoint", connection=connection, **arguments)


def refusal(server, upstream, connection="kennels", **arguments):
    """The error of a call that must never be sent."""
    before = len(upstream.requests)
    error = server.fails("api_invoke_endpoint", connection=connection, **arguments)
    assert len(upstream.requests) == before
    return error


def test_specs_and_operations_are_listed_and_found(server):
    (spec,) = server.ok("api_list_specs", connection="kennels")["specs"]
    assert (spec["title"], spec["operation_count"], spec["base_path"]) == ("Kennels", 5, "/v2")
    page = server.ok("api_list_endpoints", connection="kennels", limit=2)
    assert [each["operation_id"] for each in page["operations"]] == ["listDogs", "admitDog"]
    assert "offset=2" in page["note"]
    found = server.ok("api_list_endpoints", connection="kennels", query="who had a rabies shot")["operations"]
    assert found[0]["operation_id"] == "listDogs"


def test_a_schema_has_its_references_resolved_and_its_cycle_ended(server):
    body = server.ok("api_get_endpoint_schema", connection="kennels", operation_id="admit_dog")["request_body"]
    fields = body["schema"]["properties"]
    assert list(fields) == ["id", "name", "owner_id", "microchip", "mother", "pedigree"]
    assert "Dog" in fields["mother"]["description"] and "$ref" not in json.dumps(body)


def test_search_shows_enough_to_call_an_operation_and_brings_its_lookup(server):
    groups = server.ok("search", intent="admit an animal", sources=["endpoints"])["groups"]
    hits = {hit["operation_id"]: hit for hit in groups[0]["hits"]}
    assert "name* string" in hits["admitDog"]["text"] and "listOwners" in hits
    document = server.ok("fetch", reference=hits["admitDog"]["reference"])["document"]
    assert document["content"]["method"] == "POST"


def test_an_operation_is_called_by_id_or_by_path(server, upstream):
    calls = [
        {"operation_id": "getDog", "path_params": {"dog_id": 2}},
        {"operation_id": "getDog", "query_params": {"dogId": "2"}},
        {"method": "get", "path": "/dogs/2"},
        {"path": f"{upstream.url}/v2/dogs/2"},
        {"path": "/dogs/{dog_id}", "path_params": {"dog_id": 2}},
    ]
    for call in calls:
        result = invoke(server, **call)
        assert (result["status"], result["resolved_path"], result["body"]) == (200, "/v2/dogs/2", DOGS[1])


def test_parameters_are_written_as_the_description_says(server, upstream):
    invoke(server, path="/dogs?vaccinated=no", query_params={"breeds": ["a b", "c&d"], "page_size": "2"})
    assert upstream.requests[-1].query == {"vaccinated": ["no"], "breeds": ["a b,c&d"], "page_size": ["2"]}


def test_each_reply_gives_the_next_pages_call(server):
    seen, arguments = [], {"connection": "kennels", "operation_id": "listDogs", "query_params": {"page_size": 3}}
    while arguments:
        result = server.ok("api_invoke_endpoint", arguments)
        seen += result["body"]["items"]
        arguments = result.get("pagination", {}).get("next_call", {}).get("arguments")
    assert seen == DOGS


def test_a_long_reply_is_cut_at_an_item_and_keeps_its_ids_exact(server):
    reply = server.client().call("api_invoke_endpoint", connection="kennels", operation_id="listOwners")
    assert len(reply.text) <= 60_000 and reply.first["body_truncated"]
    assert f"{len(reply.first['body'])} of 900" in reply.first["hint"]
    assert reply.first["body"][1]["id"] == str(2**53 + 1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"operation_id": "listDogs", "query_params": {"page_sise": 2}}, "page_size"),
        ({"operation_id": "getDog", "path_params": {"id": 2}}, "dog_id"),
        ({"operation_id": "listDog"}, "listDogs"),
        ({"operation_id": "listDogs", "spec": "v9"}, "kennels"),
        ({"operation_id": "admitDog", "connection": "desk", "body": {"name": "Rex", "micro_chip": "7"}}, "microchip"),
    ],
)
def test_a_misnamed_argument_is_an_error_with_the_corrected_call(server, upstream, arguments, words):
    error = refusal(server, upstream, **arguments)
    assert words in error["message"] + error["hint"]
    assert server.ok("api_invoke_endpoint", error["retry"]["arguments"])["status"] < 300


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"operation_id": "listDogs", "query_params": {"page_size": 101}}, "maximum of 100"),
        ({"operation_id": "listDogs", "query_params": {"vaccinated": "maybe"}}, "['yes', 'no']"),
        ({"operation_id": "listDogs", "body": {"a": 1}}, "takes no body"),
        ({"operation_id": "listDogs", "method": "POST"}, "is GET /dogs"),
        ({"operation_id": "getDog"}, "path_params.dog_id"),
        ({"operation_id": "admitDog", "connection": "desk", "body": {"owner_id": 1}}, "'name' is a required"),
        ({"operation_id": "admitDog", "body": {"name": "Rex"}}, "read-only"),
        ({"method": "DELETE", "path": "/anything"}, "read-only"),
    ],
)
def test_what_the_operation_or_connection_rejects_is_not_sent(server, upstream, arguments, words):
    assert words in refusal(server, upstream, **arguments)["message"]


def test_a_writable_connection_sends_a_body(server):
    body = {"name": "Größe", "owner_id": None, "mother": {"name": "Fly"}}
    for given in (body, json.dumps(body)):
        assert invoke(server, "desk", operation_id="admitDog", body=given)["body"] == body


def test_an_undescribed_path_is_sent_and_its_404_names_the_nearest_operation(server):
    result = invoke(server, path="/v2/dog")
    assert result["status"] == 404 and "listDogs" in result["hint"]


def test_a_persona_can_neither_call_nor_learn_of_a_barred_operation(server, upstream):
    for path in ("/staff/salaries", "/v2/Staff/salaries/", "/%73taff/salaries", "/staff;a/salaries"):
        assert refusal(server, upstream, path=path, user="walker")["code"] == "unauthorized"
    assert refusal(server, upstream, "desk", path="/dogs", user="walker")["code"] == "unauthorized"
    calls = [
        ("api_list_endpoints", {}),
        ("api_list_endpoints", {"query": "what the keepers earn"}),
        ("api_get_endpoint_schema", {"operation_id": "listSalary"}),
        ("search", {"intent": "what the keepers earn"}),
    ]
    text = " ".join(server.client("walker").call(tool, arguments).text for tool, arguments in calls)
    assert "listDogs" in text and "alaries" not in text and "admitDog" not in text
    assert not server.ok("fetch", reference="mcp:endpoint:(kennels,listSalaries)", user="walker")["found"]


def test_knowledge_filed_against_an_operation_rides_on_its_results(server):
    note = "Dogs that left today stay in this list until midnight."
    reference = server.ok("api_get_endpoint_schema", connection="kennels", operation_id="listDogs")["reference"]
    server.ok("memory_capture", type="business_knowledge", content=note, entity_urns=[reference], user="analyst")
    assert note in json.dumps(invoke(server, operation_id="listDogs", user="analyst"))
    assert note not in json.dumps(invoke(server, operation_id="listDogs", user="colleague"))


def test_the_admin_routes_add_replace_and_remove_an_api(serve, upstream):
    server = serve()
    http, catalog = server.client().http, f"{ADMIN}/api-catalogs/pets"
    fields = {"id": "pets", "name": "pets", "display_name": "Pets"}
    assert [http.post(f"{ADMIN}/api-catalogs", json=fields).status_code for _ in range(2)] == [201, 409]
    assert http.put(f"{catalog}/specs/main", json={"source_kind": "inline", "content": "a: ["}).status_code == 400
    assert http.put(f"{catalog}/specs/main", json={"source_kind": "inline", "content": SPEC}).status_code == 200
    (status,) = http.get(f"{catalog}/embedding-status").json()["specs"]
    assert (status["spec_name"], status["operation_count"], status["job_status"]) == ("main", 5, "disabled")
    assert "listOwners" not in json.dumps(server.ok("search", intent="people who left a pet"))

    config = {"base_url": upstream.url, "auth_mode": "api_key", "credential": KEY, "catalog_id": "pets"}
    http.put(f"{ADMIN}/connection-instances/api/vet", json={"config": config}).raise_for_status()
    assert "listOwners" in json.dumps(server.ok("search", intent="people who left a pet"))
    assert invoke(server, "vet", path="/dogs/1")["body"] == DOGS[0]

    http.put(f"{catalog}/specs/main", json={"content": SPEC.replace("listOwners", "listPeople")})
    found = json.dumps(server.ok("search", intent="people who left a pet"))
    assert "listPeople" in found and "listOwners" not in found

    assert http.delete(catalog).status_code == 409
    http.delete(f"{ADMIN}/connection-instances/api/vet")
    assert "listPeople" not in json.dumps(server.ok("search", intent="people who left a pet"))
    assert (http.delete(catalog).status_code, http.get(catalog).status_code) == (204, 404)


def test_an_import_is_idempotent_and_reaches_a_running_server(serve, upstream, tmp_path, monkeypatch):
    server, file = serve(), tmp_path / "api.yaml"
    file.write_text(SPEC, encoding="utf-16")
    monkeypatch.setenv("KENNEL_KEY", KEY)
    words = ("import", "api", "vet", file, "--base-url", upstream.url)
    assert "5 operations" in server.cli(*words, "--auth", "api_key", "--secret-env", "KENNEL_KEY").output
    assert server.cli(*words).exit_code == 0
    assert len(server.ok("api_list_endpoints")["operations"]) == 5
    assert invoke(server, "vet", path="/dogs/1")["body"] == DOGS[0]
    assert server.cli("import", "api", "other", file, "--base-url", "ftp://x").exit_code == 1
    assert [each["id"] for each in server.client().http.get(f"{ADMIN}/api-catalogs").json()] == ["vet"]
