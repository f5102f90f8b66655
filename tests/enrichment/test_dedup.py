"""Context is left out only under a handle that the call sent, for a while, and while it is unchanged."""

import json
from datetime import timedelta

import pytest

from tacit.clock import now
from tacit.enrichment.subject import StatementSubject
from tests.enrichment import ferries
from tests.enrichment.ferries import CROSSINGS, CROSSINGS_NOTE, OLD_CROSSINGS, PORTS, aspect, codes, urn
from tests.support.server import ADMIN

FARES = f"SELECT sum(fare) AS gbp FROM {CROSSINGS}"


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    return ferries.start(serve_for_module, tmp_path_factory.mktemp("data"))


@pytest.fixture
def handle(server):
    return server.ok("platform_info")["session_id"]


def query(server, sql, handle):
    return server.ok("trino_query", sql=sql, session_id=handle)


def test_a_repeat_gets_a_pointer_and_still_its_warnings_and_units(server, handle):
    first, repeat = query(server, FARES, handle), query(server, FARES, handle)

    assert first.keys() - repeat.keys() == {"semantic_context", "column_context", "knowledge_pages", "definitions"}
    assert repeat["metadata_reference"]["tables"] == [CROSSINGS]
    assert (repeat["warnings"], repeat["units"]) == (first["warnings"], first["units"])

    row = server.client().http.get(f"{ADMIN}/audit/events/{repeat['call_reference']['call_id']}").json()
    assert row["enrichment_mode"] == "reference"
    assert 0 < row["enrichment_tokens_dedup"] < row["enrichment_tokens_full"]
    assert "knowledge_served" not in row


def test_a_call_without_the_handle_may_be_a_new_conversation(server, handle):
    query(server, FARES, handle)

    assert "semantic_context" in server.ok("trino_query", sql=FARES)
    assert "semantic_context" in query(server, FARES, server.ok("platform_info")["session_id"])


def test_what_the_first_call_left_out_arrives_on_a_repeat(server, handle):
    query(server, FARES, handle)

    repeat = query(server, "SELECT fare AS financial_year FROM crossings WHERE outcome = 'sailed'", handle)

    assert "metadata_reference" in repeat
    assert list(repeat["column_context"]) == ["outcome"]
    assert ferries.slugs(repeat) == ["seasons"]


def test_one_new_table_brings_everything_again(server, handle):
    query(server, FARES, handle)

    joined = query(server, f"{FARES} JOIN {PORTS} USING (port_id)", handle)

    assert joined["semantic_context"]["description"] == CROSSINGS_NOTE


def test_a_deprecation_goes_every_time(server, handle):
    table = {"catalog": "ferries", "schema": "main", "table": "crossings_old"}
    query(server, f"SELECT * FROM {OLD_CROSSINGS}", handle)

    assert codes(query(server, f"SELECT * FROM {OLD_CROSSINGS}", handle)) == ["deprecated_table"]
    assert server.ok("trino_describe_table", table, session_id=handle)["deprecations"][OLD_CROSSINGS]["deprecated"]


def test_changed_context_is_sent_again_also_when_it_changes_back(server, handle):
    for note in ("Wind at noon.", "Wind at dawn.", "Wind at noon."):
        described = aspect(urn("ferries.main.weather"), "datasetProperties", description=note, customProperties={})
        ferries.import_catalog(server, [described])

        assert query(server, "SELECT wind FROM weather", handle)["semantic_context"]["description"] == note


def test_context_is_sent_again_after_five_minutes(server, handle, monkeypatch):
    query(server, FARES, handle)
    monkeypatch.setattr("tacit.enrichment.deliveries.now", lambda: now() + timedelta(minutes=5))

    assert "semantic_context" in query(server, FARES, handle)


def test_context_that_never_went_out_does_not_count_as_sent(server, handle):
    subject = StatementSubject(server.app.query.sql.prepare(server.caller(), FARES))
    server.app.enricher.enrich(server.caller(), subject, handle=handle)
    server.fails("trino_query", sql=f"SELECT nothing FROM {CROSSINGS}", session_id=handle)

    assert "semantic_context" in query(server, FARES, handle)


@pytest.mark.parametrize(
    ("dedup", "stand_ins"),
    [
        ({"mode": "summary"}, {"compact_context", "tables", "note"}),
        ({"mode": "none"}, set()),
        ({"enabled": False}, {"semantic_context"}),
    ],
)
def test_another_replica_knows_what_was_sent_and_follows_its_own_mode(
    server, serve_for_module, handle, dedup, stand_ins
):
    replica = serve_for_module({"enrichment": {"session_dedup": dedup, "warnings": False}}, beside=server)
    sql = f"SELECT * FROM {OLD_CROSSINGS}"
    query(server, sql, handle)

    repeat = query(replica, sql, handle)

    assert repeat.keys() & {"semantic_context", "metadata_reference", "compact_context", "tables", "note"} == stand_ins
    assert "warnings" not in repeat
    assert '"deprecated": true' in json.dumps(repeat)
