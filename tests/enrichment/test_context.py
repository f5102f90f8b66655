"""What rides on the results of a server that only reads."""

import json

import pytest

from tacit.enrichment.subject import StatementSubject
from tests.enrichment import ferries
from tests.enrichment.ferries import (
    CROSSINGS,
    CROSSINGS_NOTE,
    FARE_NOTE,
    LAKE_URN,
    OLD_CROSSINGS,
    PORTS,
    codes,
    slugs,
    urn,
)
from tests.support.server import ADMIN

PERSONAS = {
    "no_search": {"tools": {"allow": ["trino_*", "memory_*"]}},
    "no_crossings": {"tables": {"deny": [CROSSINGS]}},
}
NAIVE = f"SELECT sum(fare) AS takings_gbp FROM {CROSSINGS}"


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    return ferries.start(serve_for_module, tmp_path_factory.mktemp("data"), personas=PERSONAS)


def query(server, sql, **more):
    return server.ok("trino_query", sql=sql, **more)


def test_a_result_carries_its_tables_context(server):
    result = query(server, f"SELECT sum(fare) FROM {CROSSINGS}")

    assert result["semantic_context"] == {
        "table": CROSSINGS,
        "urn": urn(CROSSINGS),
        "description": CROSSINGS_NOTE,
        "owners": [{"urn": "urn:li:corpGroup:harbour", "type": "group", "name": "harbour"}],
        "tags": ["finance", "quality_checked"],
        "domain": None,
        "quality_score": None,
        "deprecation": None,
        "custom_properties": {"team": "harbour"},
    }
    assert result["column_context"]["fare"]["description"] == FARE_NOTE
    assert result["units"] == {"crossings.fare": "pence", "crossings.rebate": "pence"}


@pytest.mark.parametrize(
    "sql",
    [
        'SELECT coast FROM "ferries"."main"."CROSSINGS" c, Main.Ports p WHERE c.port_id = p.port_id',
        "WITH ports_used AS (SELECT port_id FROM crossings) SELECT coast FROM ports_used JOIN ports USING (port_id)",
        "SELECT 1 FROM crossings WHERE port_id IN (SELECT port_id FROM ports WHERE coast = 'north')",
    ],
)
def test_every_table_that_is_read_gets_context(server, sql):
    result = query(server, sql)

    assert result["semantic_context"]["table"] == CROSSINGS
    assert [table["table"] for table in result["additional_tables"]] == [PORTS]
    assert result["column_context"]["ports.coast"]["description"] == "Which side of the island."
    assert "ports.berths" not in result["column_context"]


def test_only_columns_in_use_and_sensitive_ones_are_described(server):
    named = query(server, f"SELECT FARE FROM {CROSSINGS}")["column_context"]
    starred = query(server, f"SELECT * FROM {CROSSINGS} WHERE fare > 0")["column_context"]

    assert list(named) == ["fare", "passenger_email"]
    assert named["passenger_email"]["is_pii"]
    assert set(starred) == {"fare", "rebate", "outcome", "passenger_email"}


def test_columns_in_use_bring_their_values_unless_they_are_personal(server):
    sql = f"SELECT count(*) FROM {CROSSINGS} WHERE outcome <> '' AND passenger_email <> '' AND sailed_at IS NOT NULL"
    values = query(server, sql)["column_values"]

    assert set(values) == {"crossings.outcome", "crossings.sailed_at"}
    assert sorted(values["crossings.outcome"]["values"]) == ["cancelled", "sailed"]
    assert values["crossings.sailed_at"]["to"].startswith("2024-12-31")


def test_an_undocumented_table_says_so_and_a_statement_on_no_table_gets_nothing(server):
    assert "column_context_note" in query(server, "SELECT wind FROM weather")
    for sql in ("SELECT 1", "SELECT table_name FROM ferries.information_schema.tables"):
        assert set(query(server, sql)) == {"columns", "rows", "row_count", "stats", "call_reference"}


def test_either_form_of_a_result_alone_holds_the_rows_and_the_warning(server):
    reply = server.client().call("trino_query", sql=f"SELECT fare_gbp FROM {OLD_CROSSINGS}")
    from_text = {key: value for text in reply.texts for key, value in json.loads(text).items()}

    assert from_text == reply.structured
    assert from_text["rows"] == [{"fare_gbp": 12.5}]
    assert from_text["warnings"][0]["replacement"] == CROSSINGS
    assert "warnings" not in reply.first


def test_a_warning_opens_its_evidence_and_leaves_the_query_alone(server):
    result = query(server, NAIVE)

    assert result["rows"] == [{"takings_gbp": 6214}]
    assert codes(result) == ["definition_mismatch", "unit"]
    for warning in result["warnings"] + query(server, "SELECT count(*) / 3 FROM (VALUES 1)")["warnings"]:
        assert server.ok("fetch", reference=warning["evidence"])["found"]
    assert query(server, result["warnings"][0]["definition"])["rows"] == [{"takings": 38.99}]
    assert query(server, result["warnings"][1]["corrected_sql"])["rows"] == [{"takings_gbp": 62.14}]


def test_explain_warns_too(server):
    assert codes(server.ok("trino_explain", sql=f"SELECT 1 FROM {CROSSINGS} WHERE outcome = 'Sailed'")) == [
        "unknown_value"
    ]


def test_describe_brings_every_note_and_the_callers_own_proven_queries(server):
    query(server, f"SELECT max(berths) FROM {PORTS}", purpose="Largest port", user="analyst")
    table = {"catalog": "ferries", "schema": "main", "table": "ports"}

    own, other = (server.ok("trino_describe_table", table, user=user) for user in ("analyst", "colleague"))

    assert set(own["column_context"]) == {"coast", "berths"}
    assert [each["purpose"] for each in own["proven_queries"]] == ["Largest port"]
    assert "proven_queries" not in other


def test_a_page_rides_along_as_its_key_passage(server):
    result = query(server, f"SELECT sum(fare) FROM {CROSSINGS}")

    page = result["knowledge_pages"][0]
    assert (page["slug"], page["origin"]) == ("takings", "authored")
    assert "Takings means fare minus rebate, on crossings that sailed only." in page["passage"]
    assert result["definitions"][0]["term"] == "takings"


def test_pages_that_cite_nothing_ride_when_they_bear_on_the_statement(server):
    assert "seasons" in slugs(query(server, f"SELECT count(*) AS financial_year_total FROM {CROSSINGS}"))
    assert "seasons" in slugs(query(server, f"SELECT 1 FROM {CROSSINGS} WHERE year(sailed_at) = 2024"))
    assert "seasons" not in slugs(query(server, f"SELECT 1 FROM {CROSSINGS} WHERE sailed_at IS NULL"))
    assert slugs(query(server, f"SELECT count(*) FROM {PORTS} WHERE coast = 'south'")) == ["coasts"]


def test_a_page_that_cites_the_table_goes_before_one_that_only_shares_its_words(server):
    assert slugs(query(server, f"SELECT outcome, sum(fare) FROM {CROSSINGS} GROUP BY 1"))[0] == "takings"


@pytest.mark.parametrize(
    ("profile", "keys", "warned"),
    [
        ("a0", set(), []),
        ("a1", {"semantic_context"}, ["unit"]),
        ("a2", {"semantic_context", "knowledge_pages", "definitions"}, ["definition_mismatch", "unit"]),
    ],
)
def test_each_profile_adds_one_layer(server, profile, keys, warned):
    subject = StatementSubject(server.app.query.sql.prepare(server.caller(), NAIVE))
    enrichment = server.app.enricher.enrich(server.caller().as_profile(profile), subject)
    result = {key: value for block in enrichment.blocks for key, value in block.items()}

    assert keys == result.keys() & {"semantic_context", "knowledge_pages", "definitions"}
    assert codes(result) == warned


def test_a_persona_without_search_gets_no_pages(server):
    result = query(server, NAIVE, user="no_search")

    assert codes(result) == ["unit"]
    assert "minus rebate" not in json.dumps(result)


def test_a_barred_table_is_not_offered_as_a_replacement(server):
    result = query(server, f"SELECT * FROM {OLD_CROSSINGS}", user="no_crossings")

    assert codes(result) == ["deprecated_table"]
    assert f"{CROSSINGS}." not in json.dumps(result) and "replacement" not in result["warnings"][0]


def test_the_audit_row_names_what_was_served_and_which_warnings_fired(server):
    result = query(server, NAIVE)

    row = server.client().http.get(f"{ADMIN}/audit/events/{result['call_reference']['call_id']}").json()

    assert (row["enrichment_applied"], row["enrichment_mode"]) == (True, "full")
    assert row["knowledge_served"] == [f"mcp:knowledge_page:{page['id']}" for page in result["knowledge_pages"]]
    assert [each["subject"] for each in row["findings"]] == [urn(CROSSINGS), "definition_mismatch", "unit"]


def test_a_dataset_says_how_to_query_it(server):
    result = server.ok("datahub_get_entity", urn=urn(CROSSINGS))

    context = result["query_context"][urn(CROSSINGS)]
    assert (context["available"], context["query_table"], context["connection"]) == (True, CROSSINGS, "local")
    assert [column["name"] for column in context["schema_preview"]][:2] == ["crossing_id", "port_id"]
    assert slugs(result)[0] == "takings"


def test_a_dataset_in_storage_rides_on_its_objects(server):
    fetched = server.ok("s3_get_object", bucket="ferries", key="main/ports.csv")

    assert [each["urn"] for each in fetched["semantic_context"]["matching_datasets"]] == [LAKE_URN]


@pytest.mark.parametrize(
    ("service", "method", "kept"),
    [
        (lambda app: app.catalog.catalog, "named", "rows"),
        (lambda app: app.pages.pages, "get_many", "semantic_context"),
        (lambda app: app.memory.facts, "on_entities", "knowledge_pages"),
    ],
)
def test_a_failure_costs_its_own_part_of_the_context_and_says_so(server, monkeypatch, service, method, kept):
    def fail(*_, **__):
        raise RuntimeError("broken")

    monkeypatch.setattr(type(service(server.app)), method, fail)
    result = query(server, f"SELECT count(*) AS n FROM {CROSSINGS}")

    assert result["rows"] == [{"n": 4}]
    assert kept in result
    assert result["context_note"].startswith("Could not read")


def test_a_statement_too_large_to_follow_still_runs_and_warns_of_deprecation(server, monkeypatch):
    monkeypatch.setattr("tacit.sql.columns.MAX_NODES", 100)

    result = query(server, f"SELECT count(*) AS n FROM {OLD_CROSSINGS} WHERE crossing_id IN ({'1,' * 100}1)")

    assert result["rows"] == [{"n": 1}]
    assert codes(result) == ["deprecated_table"]
    assert "deprecations only" in result["context_note"]
