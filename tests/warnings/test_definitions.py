"""Terms given as SQL: checked when saved, delivered ready to run, and flagged when they break."""

import json

import pytest

from tacit.catalog.model.definitions import parse_definitions
from tacit.errors import InvalidArguments
from tests.enrichment import ferries
from tests.enrichment.ferries import CROSSINGS, PORTS, aspect, codes, succeeds, urn


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    return ferries.start(serve_for_module, tmp_path_factory.mktemp("data"))


def page(title, *definitions):
    return f"---\n{json.dumps({'title': title, 'definitions': list(definitions)})}\n---\nAbout {title}.\n"


def capture(content, definition):
    return {"type": "business_knowledge", "content": content, "definition": definition}


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ({"table": "ports", "measure": "SUM(births)"}, "Did you mean berths?"),
        ({"table": "ports", "measure": "berths"}, "must be an aggregate"),
        ({"table": "ports", "segment": "SUM(berths) > 1"}, "a condition on one row"),
        ({"table": "ports", "segment": "no_such_function(coast)"}, "no_such_function"),
        ({"table": "harbours", "segment": "berths > 1"}, "catalog.schema.table"),
        ({"table": "ferries.main.harbours", "segment": "berths > 1"}, "does not exist"),
        ({"table": "ports", "segment": "1 = 1; DROP TABLE ports"}, "statement"),
        ({"table": "ports", "measure": "SUM(berths) FROM crossings --"}, "not one SQL expression"),
        ({"table": "ports", "column": "depth", "unit": "metres"}, "no column depth"),
        ({"table": "ports", "measure": "SUM(berths)", "where": "true"}, "no key where"),
    ],
)
def test_a_wrong_definition_is_refused_with_its_cause(server, definition, cause):
    with pytest.raises(InvalidArguments) as refusal:
        server.app.definitions.validate(server.caller(), parse_definitions(definition, term="capacity"))

    assert cause in refusal.value.message


def test_a_captured_definition_checks_its_authors_queries_and_others_once_applied(server):
    text = "A big port means a port with three or more berths."
    definition = {"table": "ports", "segment": "berths >= 3"}
    fact_id = server.ok("memory_capture", capture(text, definition), user="analyst")["id"]

    def warned(user):
        return server.ok("trino_query", sql="SELECT count(*) AS big_ports FROM ports", user=user).get("warnings")

    assert warned("analyst")[0]["definition"] == f"SELECT * FROM {PORTS} WHERE berths >= 3"
    assert not warned("colleague")

    promoted = {"slug": "big-ports", "title": "Big ports", "body": text}
    server.ok(
        "apply_knowledge", action="apply", sink="knowledge_page", page=promoted, insight_ids=[fact_id], user="steward"
    )

    (warning,) = warned("colleague")
    assert server.ok("fetch", reference=warning["evidence"], user="colleague")["found"]


def test_a_unit_can_be_declared_on_a_page(server):
    succeeds(ferries.import_pages(server, wind=page("Wind", {"table": "weather", "column": "wind", "unit": "ms"})))

    result = server.ok("trino_query", sql="SELECT sum(wind) AS seconds FROM weather")

    assert result["units"] == {"weather.wind": "milliseconds"}
    assert result["warnings"][0]["evidence"].startswith("mcp:knowledge_page:")


def test_a_definition_is_flagged_while_a_column_that_it_needs_is_gone(server):
    def tides(header):
        (server.settings.data / "main" / "tides.csv").write_text(f"{header}\n1,2\n")
        server.app.catalog.index_data_folder()
        return server.ok("trino_query", sql="SELECT sum(high) AS swing FROM tides")

    tides("high,low")
    succeeds(
        ferries.import_pages(server, swing=page("Swing", {"term": "swing", "table": "tides", "sql": "SUM(high - low)"}))
    )

    broken = tides("high,lowest")
    assert "the column low" in broken["definitions"][0]["broken"]
    assert codes(broken) == []
    assert codes(tides("high,low")) == ["definition_mismatch"]


def test_a_formula_in_a_description_is_checked_too(server):
    text = "Rules: kept money = fare - rebate, SAILED crossings only (cancelled ones are refunded)."
    ferries.import_catalog(server, [aspect(urn(CROSSINGS), "datasetProperties", description=text, customProperties={})])

    wrong = server.ok("trino_query", sql="SELECT sum(fare) AS kept_money FROM crossings")
    right = server.ok(
        "trino_query", sql="SELECT sum(fare - rebate) AS kept_money FROM crossings WHERE outcome = 'sailed'"
    )

    assert wrong["warnings"][0]["message"].endswith("leaves out rebate and outcome = 'sailed'.")
    assert codes(right) == []


def test_a_formula_in_prose_is_no_rival_to_a_terms_definition(server):
    defined = {"term": "haul", "synonyms": ["yield"], "table": "ports", "measure": "SUM(berths)"}
    prose = f"On `{CROSSINGS}`: haul = fare - rebate. Yield = fare + rebate."
    succeeds(ferries.import_pages(server, haul=page("Haul", defined), rival=prose))

    for sql in ("sum(fare - rebate) AS haul", "sum(fare + rebate) AS yield"):
        [warning] = server.ok("trino_query", sql=f"SELECT {sql} FROM crossings")["warnings"]
        assert f"its definition, which is on {PORTS}" in warning["message"]
