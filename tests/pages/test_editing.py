from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.pages.support import PAGES, STOCK, create, depot, get, put, slugs


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    return serve_for_module(data=depot(tmp_path_factory.mktemp("data")))


def test_a_page_is_created_read_replaced_and_deleted(server):
    page = create(server, "returns", "Größe in m², 含税\n", summary="How returns work", tags=["Ops"])
    assert page["id"].startswith("kp_")
    assert (page["body"], page["origin"], page["current_version"]) == ("Größe in m², 含税\n", "authored", 1)
    assert get(server, "returns", user="analyst") == get(server, page["id"]) == page
    assert slugs(get(server, tag="ops", q="RETURNS work")["pages"]) == ["returns"]

    assert put(server, "returns", title="Returns", body="Within a fortnight.", change_summary="Shorter").is_success
    history = get(server, "returns/versions")["versions"]
    assert [(v["version"], v["body"]) for v in history] == [(2, "Within a fortnight."), (1, page["body"])]
    assert history[0]["change_summary"] == "Shorter"
    assert [hit["page"]["id"] for hit in get(server, "search", q="fortnight")] == [page["id"]]

    assert server.client().http.delete(f"{PAGES}/returns").status_code == 204
    assert server.client().http.get(f"{PAGES}/{page['id']}").status_code == 404
    assert get(server, "search", q="fortnight") == []
    assert create(server, "returns")["id"] != page["id"]


def test_saving_the_same_text_adds_no_version(server):
    page = create(server, "steady", "Text")
    assert put(server, "steady", **page).json()["current_version"] == 1


def test_only_writers_write(server):
    create(server, "guarded", "Text")
    http = server.client("analyst").http
    replies = [
        http.post(PAGES, json={"title": "Mine"}),
        put(server, "guarded", user="analyst", title="Mine"),
        http.put(f"{PAGES}/guarded/refs", json={"refs": []}),
        http.get(f"{PAGES}/guarded?own=true"),
        http.delete(f"{PAGES}/guarded"),
    ]
    assert {reply.status_code for reply in replies} == {403}


def test_a_taken_slug_is_refused_and_a_missing_one_comes_from_the_title(server):
    create(server, "pallets")
    assert server.client().http.post(PAGES, json={"slug": "pallets", "title": "Other"}).status_code == 409
    assert create(server, "", title="Pallets")["slug"] == "pallets-2"


def test_a_near_duplicate_is_blocked_until_forced(server):
    text = "Cold goods are loaded last, and the driver signs the temperature log before leaving the yard."
    first = create(server, "cold-goods", text)
    again = {"title": "Cold Goods", "slug": "cold-loading", "body": text + " Always."}
    reply = server.client().http.post(PAGES, json=again)
    assert (reply.status_code, reply.json()["duplicate_blocked"]) == (409, True)
    assert reply.json()["candidates"][0]["id"] == first["id"]
    assert server.client().http.post(PAGES, json=again | {"force_new": True}).status_code == 201


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"title": " "}, "needs a title"),
        ({"title": "x" * 201}, "limit is 200"),
        ({"body": "é" * 524_289}, "limit is 1,048,576"),
        ({"tags": [str(n) for n in range(21)]}, "limit is 20"),
        ({"boddy": "text"}, "boddy"),
        ({"check": {"sql": "DELETE FROM stock", "expect": 1}}, "must only read"),
        ({"definitions": [{"term": "mass", "table": "stock", "measure": "SUM(gramz)"}]}, "gramz"),
    ],
)
def test_a_bad_page_is_refused_with_its_cause(server, fields, cause):
    reply = server.client().http.post(PAGES, json={"title": "Bad", "slug": "bad"} | fields)
    assert reply.status_code == 400
    assert cause in reply.json()["detail"]


def test_editors_who_start_from_one_version_lose_nothing(server):
    lines = [f"rule {n}" for n in range(6)]
    create(server, "shared", "\n".join(lines))

    def edit(n):
        body = "\n".join([*lines[:n], f"rule {n} edited", *lines[n + 1 :]])
        return put(server, "shared", title="Shared", body=body, base_version=1).status_code

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(edit, range(6))) == {200}
    page = get(server, "shared")
    assert (page["body"].split("\n"), page["current_version"]) == ([f"{line} edited" for line in lines], 7)


def test_a_true_conflict_saves_nothing_and_returns_both_sides(server):
    create(server, "disputed", "Due in 30 days.")
    put(server, "disputed", title="Disputed", body="Due in 45 days.", base_version=1)
    reply = put(server, "disputed", title="Disputed", body="Due in 60 days.", base_version=1)
    assert (reply.status_code, reply.json()["current_version"]) == (409, 2)
    assert "45 days" in reply.json()["merged_body"]
    assert "60 days" in reply.json()["merged_body"]
    assert get(server, "disputed")["body"] == "Due in 45 days."


def test_a_section_edit_never_appends_a_twin_heading(server):
    page = create(server, "credits", "## Credits\n\nold\n\n## Fees\n\nkept", summary="Kept")
    refused = put(server, "credits", section="## Credit", body="new")
    assert refused.status_code == 400
    assert "'## Credits', '## Fees'" in refused.json()["detail"]
    assert get(server, "credits") == page

    saved = put(server, "credits", section="## Credits", body="new").json()
    assert (saved["body"], saved["summary"]) == ("## Credits\n\nnew\n\n## Fees\n\nkept", "Kept")


def test_front_matter_declares_terms_definitions_and_units(server):
    matter = "definitions:\n  - {term: held mass, table: stock, measure: SUM(grams)}\nunits:\n  stock.grams: grams"
    assert create(server, "mass", f"---\nterms: [load]\n{matter}\n---\n\nWhat we hold.")["body"] == "What we hold."
    put(server, "mass", title="Mass", body="What the bins hold.")
    document = server.ok("fetch", reference="mass")["document"]
    assert document["terms"] == ["load", "held mass"]
    assert document["entity_urns"] == [STOCK]
    assert server.ok("trino_query", sql=document["definitions"][0]["sql"])["rows"] == [{"held_mass": 750}]
    assert server.ok("fetch", reference="held mass")["document"]["slug"] == "mass"

    put(server, "mass", title="Mass", definitions=None, units=None)
    assert "definitions" not in server.ok("fetch", reference="mass")["document"]
    assert not server.ok("fetch", reference="held mass")["found"]


def test_a_placed_fact_is_read_with_the_page_and_never_becomes_its_own_text(server):
    create(server, "tare", "Scales are zeroed daily.")
    fact = "Crate weights include a tare of forty grams."
    insight = server.ok("memory_capture", user="analyst", type="business_knowledge", content=fact)["id"]
    page = {"slug": "tare", "title": "Tare", "body": fact}
    applied = server.ok("apply_knowledge", action="apply", sink="knowledge_page", page=page, insight_ids=[insight])
    read = get(server, "tare")
    assert read["body"].startswith(f"Scales are zeroed daily.\n\n{fact}")
    assert slugs(get(server, q="crate")["pages"]) == ["tare"]
    assert get(server, "tare/lineage")["insights"]

    assert (
        put(server, "tare", **read | {"body": read["body"].replace("daily", "weekly")}).json()["body"].count(fact) == 1
    )
    server.ok("apply_knowledge", action="retract", insight_ids=[insight])
    assert get(server, "tare")["body"] == "Scales are zeroed weekly."
    assert applied["page_id"] == read["id"]


def test_another_process_sees_an_edit_on_its_next_call(serve):
    first = serve()
    second = serve(beside=first)
    create(first, "hours", "Open at eight.")
    assert second.ok("fetch", reference="hours")["document"]["body"] == "Open at eight."
    put(first, "hours", title="Hours", body="Open at nine.")
    assert second.ok("fetch", reference="hours")["document"]["body"] == "Open at nine."
