"""Rules and tables that a question needs though it barely names them, by words alone."""

import json

import pytest

from tests.search.briefs import hits, texts, urn

TABLES = {
    "artists": "artist_id,name",
    "albums": "album_id,artist_id,title",
    "tracks": "track_id,album_id,genre_id,seconds",
    "genres": "genre_id,label",
    "invoice_lines": "line_id,invoice_id,track_id,price",
    "invoices": "invoice_id,customer_id,billed_on,spent",
    "customers": "customer_id,country",
    "wksp_jobs": "job_id,days_late",
}
FACTS = {
    "What share of jobs were on time?": "On time means finishing no more than 2 days late.",
    "Sales in FY19": "Our fiscal year starts on 1 July.",
    "Sales in FY2019": "Our fiscal year starts on 1 July.",
    "How many VIPs do we have?": "We call a customer a VIP once they've spent more than $1,000 with us.",
}
LINEAGE = {"stg_shops": "raw_shops", "outlets": "stg_shops", "stg_takings": "raw_takings", "takings": "stg_takings"}


def proposal(name, aspect_name, aspect):
    return {
        "entityType": "dataset",
        "entityUrn": urn(name),
        "changeType": "UPSERT",
        "aspectName": aspect_name,
        "aspect": {"json": aspect},
    }


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recall") / "music"
    folder.mkdir()
    for name, header in (TABLES | dict.fromkeys({*LINEAGE, *LINEAGE.values()}, "code,note")).items():
        rows = (",".join([str(number), *"1" * header.count(",")]) for number in (1, 2, 3))
        (folder / f"{name}.csv").write_text("\n".join([header, *rows]))
    stamp = {"time": 0, "actor": "urn:li:corpuser:test"}
    proposals = [
        proposal(
            f"music.main.{name}",
            "upstreamLineage",
            {"upstreams": [{"dataset": urn(f"music.main.{source}"), "type": "TRANSFORMED", "auditStamp": stamp}]},
        )
        for name, source in LINEAGE.items()
    ]
    proposals.append(proposal("music.archive.posters", "datasetProperties", {"description": "Tour posters."}))
    (folder.parent / "catalog.json").write_text(json.dumps(proposals))
    server = serve_for_module(data=folder)
    assert server.cli("import", "catalog", folder.parent / "catalog.json").exit_code == 0
    for content in set(FACTS.values()):
        server.ok("memory_capture", user="analyst", type="business_knowledge", content=content)
    server.settle()
    return server


def tables(result):
    return [name.rpartition(".")[2] for name in texts(result, "catalog")]


@pytest.mark.parametrize("intent", FACTS)
def test_a_taught_rule_arrives(server, intent):
    assert hits(server.ok("search", user="analyst", intent=intent), "insights")[0]["text"] == FACTS[intent]


def test_a_rule_that_is_filed_on_nothing_brings_the_tables_that_its_words_find(server):
    assert {"customers", "invoices"} <= set(tables(server.ok("search", user="analyst", intent="How many VIPs?")))
    assert server.ok("search", user="colleague", intent="How many VIPs?")["undefined_terms"] == ["VIP"]


def test_joins_lead_on_to_tables_that_the_question_does_not_name(server):
    found = tables(server.ok("search", intent="Which artists earn us the most?"))
    assert {"artists", "albums", "tracks", "invoice_lines"} <= set(found)


def test_marts_go_before_their_sources(server):
    assert set(tables(server.ok("search", intent="takings by shop"))[:2]) == {"takings", "outlets"}
    assert tables(server.ok("search", intent="raw_shops"))[0] == "raw_shops"


def test_a_word_finds_its_abbreviation(server):
    assert tables(server.ok("search", intent="How busy is the workshop?"))[0] == "wksp_jobs"


def test_an_entry_that_only_the_catalog_has_says_that_it_cannot_be_queried(server):
    result = server.ok("search", intent="tour posters by artist")
    shown = texts(result, "catalog")
    assert [name for name in shown if "Not queryable" in shown[name]] == ["music.archive.posters"]
    assert "can't be queried" in result["notice"]


def test_a_fact_that_was_applied_to_a_page_arrives_once(server):
    content = "A deep cut means a track that was never a single."
    fact = server.ok("memory_capture", user="analyst", type="business_knowledge", content=content)
    page = {"slug": "jargon", "title": "Jargon", "body": content}
    server.ok(
        "apply_knowledge", user="steward", action="apply", sink="knowledge_page", page=page, insight_ids=[fact["id"]]
    )
    assert server.client("colleague").call("search", intent="deep cut tracks").text.count("never a single") == 1
