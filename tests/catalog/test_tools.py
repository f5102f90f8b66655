import pytest

from tests.catalog.metadata import described, field, found, load, made_from, mcp, schema, tags, urn, write_mill

TERM = "urn:li:glossaryTerm:Milling.Extraction"
PRODUCT = "urn:li:dataProduct:flour"
SCANS = urn("archive/scans/2031", "s3")


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    server = serve_for_module(data=write_mill(tmp_path_factory.mktemp("data")))
    definition = {"definition": "Flour out over grain in.", "customProperties": {"synonyms": "yield, outturn"}}
    load(
        server,
        described("sacks", "One row for each sack."),
        mcp("sacks", "globalTags", tags("9d2e", "core")),
        mcp("sacks", "glossaryTerms", terms=[{"urn": TERM}]),
        mcp("sacks", "domains", domains=["urn:li:domain:ops"]),
        mcp("sacks", "ownership", owners=[{"owner": "urn:li:corpuser:miller"}]),
        made_from("sacks", "growers", columns=[("grower_id", "growers", "id")]),
        made_from("deliveries", "sacks", columns=[("sack_id", "sacks", "sack_id")]),
        made_from("growers", "deliveries"),
        mcp("urn:li:tag:9d2e", "tagProperties", name="Certified"),
        mcp("urn:li:corpuser:miller", "corpUserInfo", displayName="The miller", email="miller@example.com"),
        mcp("urn:li:domain:ops", "domainProperties", name="Operations"),
        mcp(TERM, "glossaryTermInfo", name="Extraction rate", **definition),
        mcp(PRODUCT, "dataProductProperties", name="Flour", assets=[{"destinationUrn": urn("sacks")}]),
        mcp(
            "urn:li:query:q",
            "queryProperties",
            name="Heaviest load",
            statement={"value": "SELECT max(grams) FROM mill.stock.sacks"},
        ),
        mcp("urn:li:incident:open", "incidentInfo", title="Late", entities=[urn("sacks")], status={"state": "ACTIVE"}),
        mcp("urn:li:incident:done", "incidentInfo", title="Old", entities=[urn("sacks")], status={"state": "RESOLVED"}),
        described(SCANS, "Scanned dockets."),
        described("attic.hub.root", "Everything reads this."),
        *(made_from(f"attic.hub.child_{'x' * 40}_{number}", "attic.hub.root") for number in range(400)),
        schema(
            "attic.hub.wide", *(field(f"column_{number}", description="A long note. " * 8) for number in range(900))
        ),
    )
    return server


def every_page(server, tool, key, **arguments):
    pages, offset = [], 0
    while offset is not None:
        reply = server.client().call(tool, arguments | {"offset": offset})
        assert not reply.is_error, reply.text
        assert len(reply.text) <= 60_000
        pages.append(reply.structured)
        offset = reply.structured.get("next_offset")
    assert len(pages) > 1
    return pages, [item for page in pages for item in page[key]]


def test_an_entity_has_its_labels_by_name_and_says_how_to_query_it(server):
    sacks = server.ok("datahub_get_entity", urn=urn("sacks"))

    assert (sacks["type"], sacks["name"], sacks["query_table"]) == ("DATASET", "sacks", "mill.stock.sacks")
    assert [tag["name"] for tag in sacks["tags"]] == ["Certified", "core"]
    assert (sacks["glossary_terms"][0]["name"], sacks["domain"]["name"]) == ("Extraction rate", "Operations")
    assert (sacks["owners"][0]["email"], sacks["data_products"][0]["name"]) == ("miller@example.com", "Flour")
    assert [incident["title"] for incident in sacks["incidents"]] == ["Late"]
    assert sacks["query_context"][urn("sacks")]["available"]
    assert server.ok("datahub_get_entity", urn=SCANS)["s3_location"] == "s3://archive/scans/2031"


def test_an_s3_dataset_is_found_from_a_key_in_it_or_a_prefix_above_it(server):
    def datasets(key):
        return [table.urn for table in server.app.catalog.catalog.in_storage(server.caller(), "archive", key)]

    assert datasets("scans/2031/march/1.pdf") == datasets("scans/") == datasets("") == [SCANS]
    assert datasets("scans/20310/1.pdf") == []


@pytest.mark.parametrize(
    "typed",
    [
        "SACKS",
        '"stock"."sacks"',
        urn("mill.stock.sacks", "hive"),
        "urn:li:dataset:(urn:li:dataPlatform:trino,sacks,PROD)",
        "urn:li:dataset:(trino,mill.stock.sacks)",
        "schema://mill.stock/sacks",
    ],
)
def test_a_near_miss_is_resolved_and_the_result_says_how(server, typed):
    result = server.ok("datahub_get_schema", dataset=typed)

    assert result["name"] == "mill.stock.sacks"
    assert any("as mill.stock.sacks" in how for how in result["resolved"])


@pytest.mark.parametrize(
    "tool", ["datahub_get_entity", "datahub_get_schema", "datahub_get_lineage", "datahub_get_queries"]
)
def test_a_well_formed_urn_of_no_table_is_a_plain_not_found(server, tool):
    error = server.fails(tool, urn=urn("sacs"))

    assert (error["code"], error["nearest"][0]) == ("not_found", "mill.stock.sacks")


def test_a_urn_with_a_comma_in_its_name_is_one_lookup(server):
    load(server, described(urn("archive/a,b", "s3"), "Comma."))

    assert server.ok("datahub_get_entity", urn=[urn("archive/a,b", "s3")])["description"] == "Comma."


def test_lineage_goes_both_ways_and_ends_on_a_cycle(server):
    both = server.ok("datahub_get_lineage", urn="sacks", direction="BOTH")
    deep = server.ok("datahub_get_lineage", urn="sacks", depth=9)

    assert {(n["name"], n["direction"]) for n in both["nodes"]} == {
        ("mill.stock.growers", "upstream"),
        ("mill.stock.deliveries", "downstream"),
    }
    assert {"source": urn("growers"), "target": urn("sacks")} in both["edges"]
    assert (deep["depth"], [node["level"] for node in deep["nodes"]], len(deep["edges"])) == (5, [1, 2], 3)


def test_column_lineage_lists_both_sides_unless_one_is_asked_for(server):
    def columns(**more):
        mappings = server.ok("datahub_get_lineage", urn="sacks", level="column", **more)["mappings"]
        return [(mapping["upstream_column"], mapping["downstream_column"]) for mapping in mappings]

    assert columns() == [("id", "grower_id"), ("sack_id", "sack_id")]
    assert columns(direction="upstream") == [("id", "grower_id")]


def test_four_hundred_children_come_in_pages_within_the_budget(server):
    pages, nodes = every_page(server, "datahub_get_lineage", "nodes", urn="attic.hub.root")

    assert pages[0]["total"] == len({node["urn"] for node in nodes}) == sum(len(page["edges"]) for page in pages) == 400


def test_nine_hundred_columns_come_in_pages_within_the_budget(server):
    pages, fields = every_page(server, "datahub_get_schema", "fields", urn="attic.hub.wide")

    assert pages[0]["total"] == len({each["field_path"] for each in fields}) == 900


@pytest.mark.parametrize("typed", [TERM, "EXTRACTION RATE", "outturn", "urn:li:glossaryTerm:extraction"])
def test_a_glossary_term_answers_to_its_urn_name_and_synonyms(server, typed):
    term = server.ok("datahub_get_glossary_term", term=typed)

    assert (term["urn"], term["description"], term["datasets"]) == (TERM, "Flour out over grain in.", [urn("sacks")])


def test_terms_and_saved_queries_are_searchable(server):
    assert TERM in found(server, "what is our outturn")
    assert "urn:li:query:q" in found(server, "heaviest load")
    assert server.ok("datahub_get_queries", urn="sacks")["queries"][0]["name"] == "Heaviest load"
    assert server.ok("datahub_get_queries", urn="growers")["queries"] == []


def test_an_unknown_term_carries_the_search_to_make(server):
    error = server.fails("datahub_get_glossary_term", term="toll")

    assert (error["code"], error["retry"]) == ("not_found", {"tool": "search", "arguments": {"intent": "toll"}})


def test_a_page_reference_given_to_a_catalog_reader_is_fetched(server, tmp_path):
    (tmp_path / "tolls.md").write_text("# Tolls\n\nThe miller keeps a sixteenth.")
    server.cli("import", "pages", tmp_path)

    assert "sixteenth" in server.ok("datahub_get_glossary_term", urn="mcp:knowledge_page:tolls")["document"]["body"]
    assert server.fails("datahub_get_entity", urn="mcp:knowledge_page:none")["code"] == "not_found"


def test_browse_lists_each_kind(server):
    def names(key, **arguments):
        return [item["name"] for item in server.ok("datahub_browse", **arguments)[key]]

    assert names("tags", what="tags") == ["Certified", "core"]
    assert names("tags", what="tags", filter="CERT") == ["Certified"]
    assert names("domains", what="domains") == ["Operations"]
    assert names("glossary_terms", entity_type="GLOSSARY_TERM") == ["Extraction rate"]
    assert names("datasets", path="mill.office") == ["mill.office.wages"]
    assert names("data_products", what="data_products", filter="none") == []
    assert server.ok("datahub_get_data_product", urn="flour")["assets"] == [urn("sacks")]
    assert server.ok("datahub_browse", what="datasets")["next_offset"] == 100
    assert server.fails("datahub_browse", what="charts")["code"] == "invalid_arguments"
