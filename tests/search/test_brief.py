"""What one search returns for the generated company, by words alone."""

import json

import pytest

from tacit.evals.worlds.company import generate_company
from tacit.evals.worlds.company_traps import TRAPS
from tests.search.briefs import hits, texts, urn

INVOICES, CAFES, BLENDS = (f"juniper.sales.{name}" for name in ("invoices", "cafes", "blends"))
COMPANY = generate_company()


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    files = COMPANY.write(tmp_path_factory.mktemp("company"))
    server = serve_for_module(data=files.data, personas={"outsider": {"tables": {"deny": [CAFES]}}})
    assert server.cli("import", "catalog", files.catalog).exit_code == 0
    assert server.cli("import", "pages", files.pages).exit_code == 0
    server.settle()
    return server


@pytest.mark.parametrize("trap", TRAPS, ids=lambda trap: trap.name)
def test_each_traps_fact_arrives_with_the_question_as_asked(server, trap):
    for task in COMPANY.tasks_of(trap):
        reply = server.client().call("search", {"intent": task.prompt})
        assert trap.fact.found_in(reply.text), task.prompt
        assert len(reply.text) < 8000


def test_a_hit_has_the_keys_that_clients_read(server):
    result = server.ok("search", intent="net sales")
    page = hits(result, "knowledge_pages")[0]
    assert page["text"].startswith("Net sales\nHow finance turns invoices")
    assert (page["source"], page["reference"]) == ("knowledge_pages", f"mcp:knowledge_page:{page['ref']}")
    assert 0 < page["score"] <= 1
    assert result["count"] == sum(each["shown"] for each in result["coverage"])
    assert (result["ranking"], "notice" in result) == ("lexical", False)
    for hit in (page, hits(result, "catalog")[0]):
        assert server.ok("fetch", reference=hit["reference"])["found"]


def test_a_definition_runs_as_it_is_given(server):
    (definition,) = hits(server.ok("search", intent="net sales"), "knowledge_pages")[0]["definitions"]
    assert float(server.ok("trino_query", sql=definition["sql"])["rows"][0]["net_sales"]) > 0


def test_a_table_comes_with_types_values_dates_and_joins(server):
    invoices = texts(server.ok("search", intent="settled invoices by cafe"), "catalog")[INVOICES]
    for part in ("issued_on date [202", "'settled'", "Values as of 2", "invoices.cafe_id = cafes.cafe_id"):
        assert part in invoices


def test_a_rule_brings_the_table_it_cites(server):
    assert "juniper.ops.shipments" in texts(server.ok("search", intent="promise to replace late parcels"), "catalog")


def test_a_table_brings_the_rule_that_cites_it(server):
    assert "48 hours" in texts(server.ok("search", intent="shipments"), "knowledge_pages")["Delivery promise"]


def test_a_table_asked_for_alone_brings_all_its_rules(server):
    assert {"Net sales", "Our fiscal year"} <= texts(server.ok("search", intent=INVOICES), "knowledge_pages").keys()


def test_two_tables_bring_the_one_between_them(server):
    assert {CAFES, BLENDS, INVOICES} <= texts(server.ok("search", intent="blends per cafe"), "catalog").keys()


def test_a_table_asked_for_by_name_is_first_and_if_deprecated_brings_its_replacement(server):
    tables = texts(server.ok("search", intent="invoices_v1"), "catalog")
    assert list(tables)[:2] == [f"{INVOICES}_v1", INVOICES]
    assert "DEPRECATED" in tables[f"{INVOICES}_v1"]


def test_the_page_that_answers_comes_first_and_the_map_names_every_table(server):
    result = server.ok("search", intent="how is each batch tasted by the roasters before packing", limit=2)
    assert next(iter(texts(result, "knowledge_pages"))) == "Cupping routine"
    named = {
        f"{line.partition(': ')[0]}.{name}"
        for line in result["more"]["tables"]
        for name in line.partition(": ")[2].split(", ")
    }
    assert len(named | texts(result, "catalog").keys()) == 6


def test_a_term_that_nothing_defines_is_named_and_a_defined_one_is_not(server):
    result = server.ok("search", intent="What were net sales to flagship cafes in fiscal 2025?")
    assert result["undefined_terms"] == ["flagship cafes"]
    assert "do not invent" in result["notice"]
    assert "undefined_terms" not in server.ok("search", intent="What were net sales to core cafes in fiscal 2025?")


def test_the_audit_row_names_what_was_served(server):
    result = server.ok("search", user="colleague", intent="core cafes")
    rows = server.client().http.get("/api/v1/admin/audit/events", params={"user_id": "apikey:colleague"}).text
    assert hits(result, "knowledge_pages")[0]["reference"] in rows


def test_a_barred_table_and_what_is_filed_on_it_never_show(server):
    for arguments in (
        {"intent": "invoices of contract plan cafe sites"},
        {"sources": ["catalog"]},
        {"entity_urns": [urn(INVOICES)]},
    ):
        result = json.dumps(server.ok("search", arguments, user="outsider"))
        assert INVOICES in result
        assert not any(secret in result for secret in (CAFES, "cafes.cafe_id", "Start here"))


@pytest.mark.parametrize("name", [urn(INVOICES), "invoices"])
def test_an_entity_brings_its_rules_and_its_lineage(server, name):
    result = server.ok("search", entity_urns=[name])
    assert result["ranking"] == "entity"
    assert next(iter(texts(result, "catalog"))) == INVOICES
    assert "juniper.sales.sales_by_day" in texts(result, "catalog")
    assert {"Net sales", "Our fiscal year"} <= texts(result, "knowledge_pages").keys()


def test_context_tips_the_ranking(server):
    def first(context):
        result = server.ok("search", intent="finance", context=context, sources=["knowledge_pages"])
        return next(iter(texts(result, "knowledge_pages")))

    assert (first("bank receipts and corrections"), first("void or settled figure")) == ("Month-end close", "Net sales")


def test_limit_and_sources_bound_the_result(server):
    assert server.ok("search", intent="net sales by cafe", limit=2)["count"] == 2
    result = server.ok("search", query="net sales", sources="tables, assets, gossip")
    assert [group["source"] for group in result["groups"]] == ["catalog"]
    assert {"source": "assets", "matched": 0, "shown": 0} in result["coverage"]
    assert result["unknown_sources"] == ["gossip"]


@pytest.mark.parametrize(
    ("source", "total"), [("knowledge_pages", 8), ("catalog", 6), ("connections", 2), ("assets", 0)]
)
def test_a_source_can_be_listed_a_page_at_a_time(server, source, total):
    pages = [server.ok("search", sources=[source], limit=5, offset=offset) for offset in (0, 5)]
    assert len({item["reference"] for page in pages for item in page["items"]}) == pages[0]["total"] == total
    assert [page.get("next_offset") for page in pages] == [5 if total > 5 else None, None]


@pytest.mark.parametrize("arguments", [{"sources": ["catalog", "memory"]}, {"intent": "invoices", "offset": 10}])
def test_a_refused_call_carries_one_that_works(server, arguments):
    retry = server.fails("search", arguments)["retry"]
    assert server.ok(retry["tool"], retry["arguments"])["count"]


@pytest.mark.parametrize("arguments", [{}, {"intent": "  "}, {"intent": "x" * 4001}, {"intent": "x", "limit": -1}])
def test_bad_arguments_are_the_clients_error(server, arguments):
    assert server.fails("search", arguments)["category"] == "client_input"


@pytest.mark.parametrize(
    "intent",
    [
        "?!",
        "the of",
        "ghosts",
        "'\"`“",
        " ".join(f"z{a}{b}x" for a in "bcdfghjklmnpqrtvw" for b in "abcdefghijklmnopqrstuvwxyz"),
    ],
)
def test_a_search_that_finds_nothing_says_so(server, intent):
    result = server.ok("search", intent=intent)
    assert (result["groups"], result["count"], bool(result["notice"])) == ([], 0, True)
