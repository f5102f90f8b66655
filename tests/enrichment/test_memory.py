"""Memories and insights on results: whose, labelled how, and within what room."""

import json

import pytest

from tests.enrichment import ferries
from tests.enrichment.ferries import CROSSINGS, PORTS, urn

NO_MEMORY = {"reader": {"tools": {"allow": ["trino_*", "search", "fetch"]}}}


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    return ferries.start(serve_for_module, tmp_path_factory.mktemp("data"), personas=NO_MEMORY)


def teach(server, content, table, user="analyst", type="business_knowledge", **more):
    return server.ok("memory_capture", type=type, content=content, entity_urns=[urn(table)], user=user, **more)["id"]


def apply(server, fact_id, table, detail):
    change = {"change_type": "update_description", "target": "", "detail": detail}
    apply = {"action": "apply", "entity_urn": urn(table), "changes": [change], "insight_ids": [fact_id]}
    return server.ok("apply_knowledge", apply, user="steward")


def seen_by(server, user, table):
    return server.ok("trino_query", sql=f"SELECT count(*) FROM {table}", user=user)


def item(result, fact_id):
    return next((each for each in result.get("memory_context", ()) if each["id"] == fact_id), None)


def test_a_fact_reaches_others_only_once_it_is_applied(server):
    text = "A hub means a port with at least four berths."
    fact_id = teach(server, text, PORTS)

    assert item(seen_by(server, "analyst", PORTS), fact_id)["status"] == "pending"
    assert "hub" not in json.dumps(seen_by(server, "colleague", PORTS))

    apply(server, fact_id, PORTS, text)

    shared = item(seen_by(server, "colleague", PORTS), fact_id)
    assert (shared["summary"], shared["source"], shared["status"]) == (text, "insights", "applied")
    assert shared["reference"] == f"mcp:insight:{fact_id}"
    assert "memory_context" not in seen_by(server, "reader", PORTS)


def test_a_definition_rides_on_a_statement_that_names_its_term_wherever_it_was_filed(server):
    fact_id = teach(server, "A gale day means a day with wind above 34 knots.", "ferries.main.weather")

    result = server.ok("trino_query", sql=f"SELECT count(*) AS gale_days FROM {CROSSINGS}", user="analyst")

    assert item(result, fact_id)


def test_a_refuted_claim_gives_way_to_the_call_for_the_current_value(server):
    table, sql = "ferries.main.weather", "SELECT max(wind) FROM ferries.main.weather"
    fact_id = teach(server, "The strongest wind on record is 47 knots.", table, check={"sql": sql, "expect": 47})

    withheld = item(seen_by(server, "analyst", table), fact_id)

    assert withheld["check"]["current_value"]["arguments"]["sql"] == sql
    assert "47 knots" not in json.dumps(withheld)


def test_long_and_many_memories_are_cut_and_say_how_to_get_the_rest(server):
    table = "ferries.main.crossings_old"
    for topic in ("lifejackets", "timetables", "bicycles", "livestock", "engines", "paintwork", "moorings"):
        teach(server, f"Looked into {topic}. " + f"{topic}é " * 60, table, user="colleague", type="episodic_event")

    result = seen_by(server, "colleague", table)

    assert len(result["memory_context"]) == 5
    assert all(each["truncated"] and len(each["summary"].encode()) <= 280 for each in result["memory_context"])
    assert result["memory_context_note"].startswith("2 more")
    assert "memory_context" not in seen_by(server, "analyst", table)
