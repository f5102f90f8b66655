import json

import pytest

from tests.support.server import ADMIN
from tests.support.shop import write_shop

COUNT = "SELECT count(*) AS n FROM shop.sales.orders"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def server(serve_for_module, shop):
    personas = {"reader": {"tools": {"allow": ["platform_info", "trino_*"]}}}
    return serve_for_module({"audit": {"redact_keys": ["Pattern"]}}, data=shop, personas=personas)


def events(server, **filters):
    parameters = {"sort_order": "asc", "per_page": 200, **filters}
    return server.client().http.get(f"{ADMIN}/audit/events", params=parameters).json()["data"]


def test_rows_under_a_handle_equal_the_calls_made_with_it_less_refusals(server):
    handle = server.ok("platform_info", user="reader")["session_id"]
    done = server.ok("trino_query", user="reader", sql=COUNT, session_id=handle, purpose="count orders")
    server.fails("trino_query", user="reader", sql="SELECT nope", session_id=handle)
    server.fails("trino_query", user="reader", limt=5, session_id=handle)
    server.fails("trino_qeury", user="reader", sql=COUNT, session_id=handle)
    assert server.fails("search", user="reader", intent="x", session_id=handle)["code"] == "unauthorized"

    rows = events(server, session_id=handle)
    assert [row.get("error_code") for row in rows] == [None, "tool_error", "invalid_arguments", "not_found"]
    assert rows[0]["id"] == done["call_reference"]["call_id"]
    assert (rows[0]["purpose"], rows[0]["parameters"]) == ("count orders", {"sql": COUNT})
    assert (rows[0]["user_id"], rows[0]["user_email"]) == ("apikey:reader", "reader@apikey.local")
    (refused,) = events(server, user_id="apikey:reader", tool_name="search")
    assert (refused["session_id"], refused["authorized"]) == ("", False)
    stats = server.client().http.get(f"{ADMIN}/audit/stats", params={"session_id": handle}).json()
    assert stats == {"total": 4, "success": 1, "failures": 3}


def test_a_call_without_a_handle_joins_the_latest_and_a_foreign_handle_is_refused(server):
    first, second = (server.ok("platform_info", user="analyst")["session_id"] for _ in range(2))
    server.ok("trino_browse", user="analyst")
    server.ok("trino_browse", user="analyst", session_id=first)
    server.ok("trino_browse", user="analyst")
    assert [len(events(server, session_id=handle)) for handle in (first, second)] == [2, 1]
    error = server.fails("trino_browse", user="colleague", session_id=first)
    assert (error["code"], error["retry"]["tool"]) == ("session_expired", "platform_info")


def test_numbers_and_lists_sent_as_text_are_read_and_the_result_says_so(server):
    result = server.ok("trino_query", query="SELECT order_id FROM shop.sales.orders", limit="2", Format="JSON")
    assert result["row_count"] == 2
    assert result["resolved"] == [
        "read `query` as `sql`",
        "read `limit` as integer",
        "read `Format` as `format`",
        "read `format` as 'json'",
    ]
    for sources in ('["catalog"]', "catalog"):
        assert server.ok("search", intent="orders", sources=sources)["groups"][0]["source"] == "catalog"


def test_a_misspelt_argument_is_an_error_that_carries_the_corrected_call(server):
    reply = server.client().call("trino_query", sql=COUNT, limt=5)
    assert reply.is_error
    assert reply.text.startswith("trino_query does not take `limt`. (code: invalid_arguments) Hint: Did you mean")
    assert reply.error["retry"] == {"tool": "trino_query", "arguments": {"sql": COUNT, "limit": 5}}
    assert server.fails("trino_query")["code"] == "missing_required_parameter"


def test_a_tool_of_another_server_leads_to_ours(server):
    retry = server.fails("datahub_search", query="orders")["retry"]
    assert server.ok(retry["tool"], retry["arguments"])["count"] >= 1


def test_the_text_and_the_structured_result_hold_the_same(server):
    reply = server.client().call("trino_query", sql=COUNT)
    assert {key: value for text in reply.texts for key, value in json.loads(text).items()} == reply.structured


def test_the_audit_keeps_no_secret_and_no_private_memory(server):
    server.ok("memory_capture", type="personal_preference", content="I like my totals in zlotys.")
    server.fails("memory_capture", type="personal_preference", contnet="I like my totals in zlotys.")
    server.fails("memory_captrue", content="I like my totals in zlotys.")
    server.ok("trino_browse", catalog="shop", schema="sales", pattern="ord%")
    server.fails("api_invoke_endpoint", connection="x", method="GET", path="/", headers={"Authorization": "hunter2"})
    stored = json.dumps(events(server, user_id="apikey:admin"))
    assert [word for word in ("zlotys", "ord%", "hunter2") if word in stored] == []
    assert "[REDACTED]" in stored


def test_tool_schemas_are_plain_and_the_listing_is_small(server):
    client = server.client()
    tools = client.list_tools()

    def check(schema):
        assert "type" in schema
        assert not {"$ref", "$defs", "anyOf", "oneOf", "allOf"} & set(schema)
        if "array" in schema["type"]:
            assert schema["items"] == {} or check(schema["items"])
        return all(check(child) for child in schema.get("properties", {}).values())

    assert all(tool["inputSchema"]["type"] == "object" and check(tool["inputSchema"]) for tool in tools)
    assert all("readOnlyHint" in tool["annotations"] for tool in tools)
    assert len(client.instructions) < 1500
    assert len(json.dumps(tools, separators=(",", ":"))) + len(client.instructions) <= 24_000


def test_each_profile_adds_its_tools_and_refuses_the_rest(serve, shop):
    server = serve(data=shop, profile="a1", auth=False)
    assert {tool["name"].split("_")[0] for tool in server.client().list_tools()} == {"platform", "trino", "s3"}
    assert "search" not in server.client().instructions
    assert server.fails("search", intent="orders")["code"] == "unauthorized"
    server.restart({"profile": "a2"})
    names = {tool["name"] for tool in server.client().list_tools()}
    assert {"search", "fetch", "list_connections", "datahub_browse", "api_list_specs"} <= names
    assert not {"memory_capture", "apply_knowledge"} & names


def test_the_gate_opens_per_user_and_carries_the_search_to_make(serve, shop):
    personas = {"reader": {"tools": {"allow": ["trino_*"]}}}
    server = serve({"workflow": {"require_search": True}}, data=shop, personas=personas)
    error = server.fails("trino_query", user="analyst", sql=COUNT)
    assert error["message"].startswith("SEARCH_REQUIRED: ")
    assert "orders" in json.dumps(server.ok(error["retry"]["tool"], error["retry"]["arguments"], user="analyst"))
    replica = serve({"workflow": {"require_search": True}}, beside=server)
    assert replica.ok("trino_query", user="analyst", sql=COUNT)["rows"] == [{"n": 3}]
    assert replica.fails("trino_query", user="colleague", sql=COUNT)["code"] == "search_required"
    assert server.ok("trino_query", user="reader", sql=COUNT)["row_count"] == 1


def test_handles_purposes_and_rates_can_be_enforced(serve, shop):
    config = {
        "sessions": {"handles": {"require": True}},
        "purpose": {"require": True},
        "rate_limit": {"enabled": True, "requests_per_minute": 1, "burst": 3},
    }
    server = serve(config, data=shop)
    assert server.fails("trino_query", sql=COUNT)["code"] == "session_required"
    handle = server.ok("platform_info")["session_id"]
    assert server.fails("trino_query", sql=COUNT, session_id=handle)["code"] == "purpose_required"
    server.ok("trino_query", sql=COUNT, session_id=handle, purpose="count")
    error = server.fails("trino_query", sql=COUNT)
    assert (error["code"], error["retry_after_seconds"] > 0) == ("rate_limited", True)
    server.ok("platform_info")
    server.ok("platform_info", user="analyst")
    server.ok("trino_browse", user="analyst")


def test_an_answer_that_cannot_be_audited_is_withheld(serve, shop):
    server = serve(data=shop)
    with server.app.core.store.write() as db:
        db.exec_driver_sql("ALTER TABLE audit_events RENAME TO elsewhere")
    reply = server.client().call("trino_query", sql="SELECT 41 + 1 AS answer")
    assert reply.error["code"] == "feature_unavailable"
    assert "42" not in reply.text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_instructions_name_only_tools_that_the_persona_has(server, mode):
    assert "`search`" in server.client("analyst", mode).instructions
    assert "search" not in server.client("reader", mode).instructions
