import json

import pytest

from tests.pages.support import CLERK, STOCK, WAGES, create, depot

READER = {"reader": {"tools": {"allow": ["fetch"]}}}
LONG = "".join(f'Line {n} of the "long" page.\n' for n in range(6_000))


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    server = serve_for_module({"fetch": {"max_chars": 4_000}}, data=depot(folder), personas=CLERK | READER)
    create(server, "stock-count", f"Count {STOCK}. Then [[recount]].", title="Counting Stock", summary="Monthly")
    create(server, "recount", "Ask for [[sign-off]].")
    create(server, "sign-off", "Two signatures. Back to [[stock-count]].")
    create(server, "hub", " ".join(f"[[spoke-{n}]]" for n in range(6)))
    for n in range(6):
        create(server, f"spoke-{n}", "word " * 200)
    create(server, "long", LONG)
    term = {"name": "Shrinkage", "definition": "Stock that was counted once and is gone.", "termSource": "INTERNAL"}
    entry = {"entityType": "glossaryTerm", "entityUrn": "urn:li:glossaryTerm:ops.Shrinkage", "changeType": "UPSERT"}
    (folder / "terms.json").write_text(
        json.dumps([entry | {"aspectName": "glossaryTermInfo", "aspect": {"json": term}}])
    )
    assert server.cli("import", "catalog", folder / "terms.json").exit_code == 0
    return server


def titles(documents):
    return [document["title"] for document in documents]


def test_a_page_comes_with_its_label_and_references(server):
    result = server.ok("fetch", reference="mcp:knowledge_page:stock-count")
    document = result["document"]
    assert result.keys() == {"found", "reference", "document"}
    assert (document["source"], document["origin"], document["summary"]) == ("knowledge_pages", "authored", "Monthly")
    assert [reference["type"] for reference in document["references"]] == ["datahub", "knowledge_page"]
    assert server.ok("fetch", reference=document["references"][1]["reference"])["document"]["slug"] == "recount"


def test_depth_says_what_lies_beyond_until_the_closure_is_complete(server):
    near = server.ok("fetch", reference="stock-count", depth=1)
    assert (titles(near["linked"]), titles(near["beyond"])) == (["Recount"], ["Sign Off"])
    assert (near["complete"], near["stopped_by"]) == (False, ["depth"])
    whole = server.ok("fetch", user="reader", reference="stock-count", depth=2)
    assert (titles(whole["linked"]), whole["complete"], "beyond" in whole) == (["Recount", "Sign Off"], True, False)


def test_pages_past_the_budget_are_named_not_cut(server):
    result = server.ok("fetch", reference="hub", depth=2)
    assert (result["complete"], result["stopped_by"]) == (False, ["budget"])
    assert titles(result["linked"] + result["beyond"]) == [f"Spoke {n}" for n in range(6)]
    assert all(document["body"] == "word " * 200 for document in result["linked"])


def test_several_references_give_each_page_once_and_name_the_missing(server):
    result = server.ok("fetch", references=["recount", "mcp:knowledge_page:recount", "sign-off", "absent"], depth=3)
    assert titles(result["documents"] + result["linked"]) == ["Recount", "Sign Off", "Counting Stock"]
    assert [missing["reference"] for missing in result["missing"]] == ["absent"]


def test_a_long_page_is_read_to_its_end_by_following_next(server):
    body, arguments = "", {"reference": "long"}
    while arguments:
        reply = server.client().call("fetch", arguments)
        assert len(reply.text) <= 60_000
        body += reply.first["document"]["body"]
        arguments = reply.first["document"].get("next", {}).get("arguments")
    assert body == LONG


@pytest.mark.parametrize(
    ("written", "title"),
    [
        ("Counting Stock", "Counting Stock"),
        ("[[counting stock|how]]", "Counting Stock"),
        ("guides/stock-count.md#when", "Counting Stock"),
        ("kp:stock-count", "Counting Stock"),
        ("knowledge_page:Stock_Count", "Counting Stock"),
        ("`mcp:knowledge_page:stock-count`.", "Counting Stock"),
        ("stock", "depot.main.stock"),
        ('"depot"."main"."STOCK"', "depot.main.stock"),
        (f"mcp:dataset:{STOCK}", "depot.main.stock"),
        ("urn:li:glossaryTerm:shrinkage", "Shrinkage"),
        ("shrinkage", "Shrinkage"),
        ("mcp:connection:local", "local"),
    ],
)
def test_a_near_miss_is_resolved_and_says_so(server, written, title):
    result = server.ok("fetch", reference=written)
    assert result["document"]["title"] == title
    assert result["document"]["reference"] in result["resolved"][0]


@pytest.mark.parametrize(
    ("written", "nearest"), [("stock-cuont", "Counting Stock"), (STOCK.replace("stock", "stok"), "depot.main.stock")]
)
def test_a_misspelling_is_not_found_and_names_the_nearest(server, written, nearest):
    result = server.ok("fetch", reference=written)
    assert not result["found"]
    assert nearest in titles(result["nearest"])


def test_a_table_comes_with_its_columns_and_leads_to_the_pages_that_cite_it(server):
    result = server.ok("fetch", reference=STOCK, depth=1)
    assert [column["name"] for column in result["document"]["content"]["columns"]] == ["bin", "grams", "aisle"]
    assert titles(result["linked"]) == ["Counting Stock"]


def test_a_barred_table_is_as_absent_as_an_invented_one(server):
    barred, invented = (
        server.ok("fetch", user="clerk", reference=urn) for urn in (WAGES, WAGES.replace("wages", "wagez"))
    )
    assert not barred["found"]
    assert barred | {"reference": ""} == invented | {"reference": ""}


def test_a_call_and_a_memory_open_only_to_their_owner(server):
    call = server.ok("trino_query", user="analyst", sql="SELECT 7 AS lucky")["call_reference"]["reference"]
    memory = server.ok("memory_capture", user="analyst", type="personal_preference", content="I like weights in kilos.")
    for reference, text in ((call, "lucky"), (f"mcp:memory:{memory['id']}", "kilos"), (memory["id"], "kilos")):
        assert text in json.dumps(server.ok("fetch", user="analyst", reference=reference)["document"])
        assert not server.ok("fetch", user="colleague", reference=reference)["found"]


def test_the_audit_row_names_every_page_served(server):
    result = server.ok("fetch", user="steward", reference="recount", depth=1)
    events = server.client().http.get("/api/v1/admin/audit/events?user_id=apikey:steward").json()["data"]
    assert events[0]["knowledge_served"] == [result["document"]["reference"], result["linked"][0]["reference"]]


def test_no_reference_and_too_many_are_errors(server):
    assert server.fails("fetch")["code"] == "missing_required_parameter"
    assert "at most 20" in server.fails("fetch", references=[f"page-{n}" for n in range(21)])["message"]


def test_deep_fetch_can_be_switched_off(serve):
    server = serve({"fetch": {"deep": False}})
    create(server, "first", "[[second]]")
    create(server, "second")
    result = server.ok("fetch", reference="first", depth=2)
    assert ("linked" in result, titles(result["beyond"])) == (False, ["Second"])
