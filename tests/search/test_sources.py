"""Memory, pages, endpoints and failures, each on a server of its own."""

import json
import socket
import threading

import pytest

from tests.catalog.metadata import mcp
from tests.index.embedding_server import EmbeddingServer
from tests.search.briefs import hits, texts, urn

FACT = "The 'harbour fee' is two percent of the tonnage charge."


@pytest.fixture
def port(tmp_path):
    (tmp_path / "port").mkdir()
    (tmp_path / "port/berths.csv").write_text("berth_id,quay,tonnage\n1,east,40\n2,west,55\n")
    return tmp_path / "port"


def add_pages(server, folder, *pages):
    (folder / "pages.jsonl").write_text("".join(json.dumps(page) + "\n" for page in pages))
    result = server.cli("import", "pages", folder / "pages.jsonl")
    assert result.exit_code == 0, result.output


def test_a_fact_reaches_its_author_then_everyone_once_applied(serve, port):
    server = serve(data=port)
    question = {"intent": "What is the harbour fee for the east quay?"}
    filed = [urn("port.main.berths")]
    fact = server.ok("memory_capture", user="analyst", type="business_knowledge", content=FACT, entity_urns=filed)
    (own,) = hits(server.ok("search", question, user="analyst"), "insights")
    assert (own["text"], own["ref"], own["status"]) == (FACT, fact["id"], "pending")
    assert hits(server.ok("search", question, user="colleague"), "insights") == []

    page = {"slug": "fees", "title": "Fees", "body": FACT}
    server.ok("apply_knowledge", action="apply", sink="knowledge_page", page=page, insight_ids=[fact["id"]])
    result = server.ok("search", question, user="colleague")
    assert (texts(result, "knowledge_pages")["Fees"], hits(result, "insights")) == (f"Fees\n{FACT}", [])
    assert "port.main.berths" in texts(result, "catalog")


def test_a_term_named_in_a_long_question_beats_facts_that_share_more_words(serve):
    server = serve()
    rest = "summed over all berths let by the day on the east quay, in euros, leaving out cancelled calls"
    for number in range(14):
        server.ok("memory_capture", type="business_knowledge", content=f"Audit {number} had dues {rest}.")
    server.ok("memory_capture", type="business_knowledge", content=FACT)
    assert hits(server.ok("search", intent=f"What is the harbour fee {rest}?"), "insights")[0]["text"] == FACT


def test_a_page_that_is_named_goes_before_the_rest_of_its_series(serve, tmp_path):
    server = serve()
    pages = [
        {"slug": name, "title": f"{name} lock", "body": "This lock lifts barges three metres in ten minutes."}
        for name in ("Ashby", "Brook", "Croft", "Dover")
    ]
    add_pages(server, tmp_path, *pages)
    result = server.ok("search", intent="In how many minutes does the Croft lock lift barges?")
    assert next(iter(texts(result, "knowledge_pages"))) == "Croft lock"


def test_every_page_whose_title_holds_the_whole_question_is_shown(serve, tmp_path):
    server = serve()
    titles = ["Night tariff", "Night tariff (outer basin)"]
    add_pages(server, tmp_path, *({"slug": f"p{n}", "title": t, "body": "From ten."} for n, t in enumerate(titles)))
    assert list(texts(server.ok("search", intent="night tariff"), "knowledge_pages")) == titles


def test_a_rejected_insight_is_found_only_by_its_status(serve):
    server = serve()
    fact = server.ok("memory_capture", user="analyst", type="business_knowledge", content=FACT)
    server.ok("apply_knowledge", action="reject", insight_ids=[fact["id"]])
    assert server.ok("search", user="analyst", intent="harbour fee")["count"] == 0
    assert hits(server.ok("search", user="analyst", intent="harbour fee", status="rejected"), "insights")


def test_a_glossary_term_is_a_definition_under_each_of_its_names_and_brings_its_tables(serve, port, tmp_path):
    term, stamp = "urn:li:glossaryTerm:displacement", {"time": 0, "actor": "urn:li:corpuser:steward"}
    info = {"name": "Displacement", "definition": "The weight of a laden hull.", "termSource": "INTERNAL"}
    aspects = [
        (term, "glossaryTerm", "glossaryTermInfo", info | {"customProperties": {"synonyms": "heft"}}),
        (urn("port.main.berths"), "dataset", "glossaryTerms", {"terms": [{"urn": term}], "auditStamp": stamp}),
    ]
    proposals = [
        {"entityUrn": entity, "entityType": kind, "changeType": "UPSERT", "aspectName": name, "aspect": {"json": value}}
        for entity, kind, name, value in aspects
    ]
    (tmp_path / "catalog.json").write_text(json.dumps(proposals))
    server = serve(data=port)
    assert server.cli("import", "catalog", tmp_path / "catalog.json").exit_code == 0
    server.settle()
    result = server.ok("search", intent="What is our heft?")
    assert "laden hull" in hits(result, "governance")[0]["text"]
    assert (list(texts(result, "catalog")), "undefined_terms" in result) == (["port.main.berths"], False)


def test_a_rule_in_any_script_is_found_and_brings_a_table_that_it_only_names(serve, port, tmp_path):
    server = serve(data=port)
    rules = {
        "停泊费": "停泊费按吨位计算，见 port.main.berths 表。",
        "Gebühren": "Die Gebühr richtet sich nach der Größe.",
    }
    add_pages(server, tmp_path, *({"slug": f"p{n}", "title": t, "body": rules[t]} for n, t in enumerate(rules)))
    assert list(texts(server.ok("search", intent="GEBUHR nach grosse"), "knowledge_pages")) == ["Gebühren"]
    result = server.ok("search", intent="上个月的停泊费怎么计算")
    assert (list(texts(result, "knowledge_pages")), list(texts(result, "catalog"))) == (
        ["停泊费"],
        ["port.main.berths"],
    )


def test_memory_is_no_source_below_its_profile(serve):
    server = serve()
    server.ok("memory_capture", type="personal_preference", content="I want tonnage in metric tons.")
    assert hits(server.ok("search", intent="tonnage"), "memory")
    server.restart({"profile": "a2"})
    assert server.ok("search", intent="tonnage")["count"] == server.ok("search", sources=["memory"])["total"] == 0


def test_a_capture_made_while_the_embedder_is_down_is_found_by_word_and_embedded_later(serve):
    with EmbeddingServer() as endpoint:
        endpoint.status = 503
        server = serve({"memory": {"embedding": {"provider": "ollama", "ollama": {"url": endpoint.url}}}})
        server.ok("memory_capture", type="personal_preference", content="Report salary per car.")
        result = server.ok("search", intent="salary")
        assert (result["count"], result["ranking"]) == (1, "lexical")
        assert "Word search only" in result["notice"] and "503" in result["notice"]

        endpoint.status = 200
        assert server.app.index.embed_pending().pending == 0
        result = server.ok("search", intent="wages automobile")
        assert (result["count"], result["ranking"]) == (1, "hybrid")


def test_a_source_that_hangs_or_fails_is_named_and_the_rest_answer(serve, port, tmp_path, monkeypatch):
    server = serve({"knowledge": {"search_provider_timeout": "3s"}}, data=port)
    add_pages(server, tmp_path, {"slug": "berths", "title": "Berths", "body": "A berth is let by the day."})
    server.settle()
    release = threading.Event()
    for trouble, said in ((lambda *_: 1 / 0, "failed"), (lambda *_: release.wait(), "did not answer in time")):
        monkeypatch.setattr(type(server.app.catalog.catalog), "references", trouble)
        result = server.ok("search", intent="berths")
        assert (result["missing_sources"], list(texts(result, "knowledge_pages"))) == (["catalog"], ["Berths"])
        assert f"catalog {said}" in result["notice"]
    release.set()
    monkeypatch.undo()
    assert "port.main.berths" in texts(server.ok("search", intent="berths"), "catalog")


def test_values_are_spelled_as_a_query_needs_them(serve, port):
    (port / "calls.csv").write_text("tugs,pilot\n" + "1,O'Hara\n2,Lind\n" * 30)
    server = serve(data=port)
    server.settle()
    calls = texts(server.ok("search", intent="calls"), "catalog")["port.main.calls"]
    assert "[1,2]" in calls
    assert "'O''Hara'" in calls


def test_a_search_runs_no_query(serve, port, monkeypatch):
    server = serve(data=port)
    server.settle()
    monkeypatch.delattr(type(server.app.query.connections), "engine")
    assert "quay varchar" in texts(server.ok("search", intent="berth tonnage"), "catalog")["port.main.berths"]


def test_a_long_page_gives_the_passage_that_answers_unless_passages_are_off(serve, tmp_path):
    filler = "\n\n".join(f"## Topic {n}\n\n" + "Crews report to the gatehouse on arrival. " * 8 for n in range(20))
    body = f"{filler}\n\n## Pilotage\n\nA pilot is compulsory for:\n\n- tankers\n- hulls over 90 metres\n\n{filler}"
    server = serve()
    add_pages(server, tmp_path, {"slug": "handbook", "title": "Handbook", "summary": "Port rules.", "body": body})
    text = texts(server.ok("search", intent="when is a pilot compulsory"), "knowledge_pages")["Handbook"]
    assert "## Pilotage\nA pilot is compulsory for:\n- tankers\n- hulls over 90 metres" in text
    assert "gatehouse" not in text
    server.restart({"search": {"passages": False}})
    assert texts(server.ok("search", intent="pilot"), "knowledge_pages") == {"Handbook": "Handbook\nPort rules."}


def test_a_page_whose_check_fails_is_withheld(serve, port, tmp_path):
    (tmp_path / "pages").mkdir()
    check = "check: {sql: 'SELECT max(tonnage) FROM port.main.berths', expect: 7777}"
    (tmp_path / "pages/largest.md").write_text(f"---\ntitle: Largest berth\n{check}\n---\nIt takes 7777 tons.\n")
    server = serve(data=port)
    server.cli("import", "pages", tmp_path / "pages")
    server.cli("check")
    reply = server.client("analyst").call("search", {"intent": "largest berth"})
    assert "Withheld" in reply.text
    assert "7777 tons" not in reply.text


def test_a_very_wide_table_keeps_the_columns_asked_about(serve, port):
    names = [f"sensor_{n}" for n in range(900)] + ["salinity"]
    (port / "buoys.csv").write_text(",".join(names) + "\n" + ",".join("1" * len(names)) + "\n")
    reply = serve(data=port).client().call("search", {"intent": "buoy salinity"})
    assert len(reply.text) < 8000
    assert all(part in texts(reply.structured, "catalog")["port.main.buoys"] for part in ("salinity", "821 more"))


def test_an_operation_can_be_called_from_its_hit_and_brings_its_lookup(serve, tmp_path):
    def reply(schema):
        return {"200": {"description": "ok", "content": {"application/json": {"schema": schema}}}}

    vessel = {"type": "object", "properties": {"id": {"type": "integer"}, "name": {"type": "string"}}}
    by_id = [{"name": "vessel_id", "in": "path", "required": True, "schema": {"type": "integer"}}]
    paths = {
        "/vessels": {"get": {"operationId": "listVessels", "responses": reply({"type": "array", "items": vessel})}},
        "/vessels/{vessel_id}/draught": {
            "get": {"operationId": "readDraught", "summary": "Depth below water", "parameters": by_id, "responses": {}}
        },
    }
    spec = tmp_path / "spec.json"
    spec.write_text(json.dumps({"openapi": "3.0.3", "info": {"title": "Fleet", "version": "1"}, "paths": paths}))
    server = serve()
    assert server.cli("import", "api", "fleet", spec, "--base-url", server.url).exit_code == 0
    found = hits(server.ok("search", intent="draught depth"), "endpoints")
    assert [(hit["connection"], hit["operation_id"]) for hit in found] == [
        ("fleet", "readDraught"),
        ("fleet", "listVessels"),
    ]
    assert "vessel_id" in found[0]["text"]


def test_a_saved_query_comes_with_its_statement_and_brings_its_table(serve, port, tmp_path):
    statement = "SELECT max(tonnage) FROM port.main.berths"
    server = serve(data=port)
    saved = [
        mcp("urn:li:query:q", "queryProperties", name="Roomiest mooring", statement={"value": statement}),
        mcp("urn:li:query:q", "querySubjects", subjects=[{"entity": urn("port.main.berths")}]),
    ]
    (tmp_path / "catalog.json").write_text(json.dumps(saved))
    assert server.cli("import", "catalog", tmp_path / "catalog.json").exit_code == 0
    server.settle()
    result = server.ok("search", intent="Which is the roomiest mooring?")
    assert statement in texts(result, "queries")["Roomiest mooring"]
    assert list(texts(result, "catalog")) == ["port.main.berths"]


def test_a_connection_that_is_not_indexed_yet_is_named_beside_the_tables_that_are(serve, port):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        instance = {"host": "127.0.0.1", "port": refusing.getsockname()[1], "user": "tacit"}
        server = serve({"toolkits": {"trino": {"enabled": True, "instances": {"offshore": instance}}}}, data=port)
        for arguments in ({"intent": "berths"}, {"sources": ["catalog"]}):
            result = server.ok("search", arguments)
            assert result["count"] == 1
            assert all(part in result["notice"] for part in ("Connection offshore", "tables may be missing"))
