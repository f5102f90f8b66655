import pytest

from tests.pages.support import CLERK, PAGES, STOCK, WAGES, create, depot, get, put, slugs


@pytest.fixture(scope="module")
def wiki(serve_for_module, tmp_path_factory):
    server = serve_for_module(data=depot(tmp_path_factory.mktemp("data")), personas=CLERK)
    create(server, "intake", f"See [[Bin Labels]], [pay](pay-bands.md), [[Nowhere]] and {STOCK}. `[[in code]]`")
    create(server, "bin-labels", "Back to mcp:knowledge_page:intake. The night shift rota and pay bands apply.")
    create(server, "pay-bands", "Read `depot.main.wages` with care. See [[night shift]].")
    create(server, "night-shift", "Starts late.")
    create(server, "night-shift-rota", "Posted weekly.")
    return server


def test_references_of_every_form_become_edges(wiki):
    refs = get(wiki, "intake/refs")["refs"]
    assert [(ref["label"], ref["type"], ref["exists"], ref["source"]) for ref in refs] == [
        ("Bin Labels", "knowledge_page", True, "inline"),
        ("Pay Bands", "knowledge_page", True, "inline"),
        ("[[Nowhere]]", "knowledge_page", False, "inline"),
        ("depot.main.stock", "datahub", True, "inline"),
    ]
    assert refs[0]["urn"] == f"mcp:knowledge_page:{get(wiki, 'bin-labels')['id']}"


def test_backlinks_broken_links_and_orphans_are_listed(wiki):
    assert slugs(get(wiki, "night-shift/backlinks")["pages"]) == ["pay-bands"]
    assert slugs(get(wiki, "backlinks", urn=WAGES)["pages"]) == ["pay-bands"]
    assert [(link["page"]["slug"], link["written"]) for link in get(wiki, "broken-links")["links"]] == [
        ("intake", "[[Nowhere]]")
    ]
    assert slugs(get(wiki, "orphans")["pages"]) == ["night-shift-rota"]


def test_the_longest_title_in_unlinked_text_is_suggested(wiki):
    edges = get(wiki, "suggested-edges")["edges"]
    assert [(edge["page"]["slug"], edge["mentions"]["slug"]) for edge in edges] == [
        ("bin-labels", "night-shift-rota"),
        ("bin-labels", "pay-bands"),
    ]


def test_the_graph_is_drawn_around_a_page_and_as_a_whole(wiki):
    near = get(wiki, "night-shift/graph")
    assert [node["label"] for node in near["nodes"]] == ["Night Shift", "Pay Bands", "depot.main.wages"]
    whole = get(wiki, "graph")
    assert (whole["total_pages"], whole["truncated"]) == (5, False)
    assert {edge[end] for edge in whole["edges"] for end in ("source", "target")} == {n["id"] for n in whole["nodes"]}
    assert sum(edge["ref_source"] == "suggested" for edge in whole["edges"]) == 2
    assert get(wiki, "graph", limit=2)["truncated"]


def test_a_page_on_a_barred_table_is_nowhere_to_be_seen(wiki):
    hidden = get(wiki, "pay-bands")
    clerk = wiki.client("clerk")
    for path in ("", "/refs", "/versions", "/backlinks", "/graph", "/lineage"):
        assert clerk.http.get(f"{PAGES}/pay-bands{path}").status_code == 404
    paths = ["", "/graph", "/orphans", "/suggested-edges", "/broken-links", "/search?q=care", "/intake/refs"]
    texts = [clerk.http.get(PAGES + path).text for path in [*paths, "/night-shift/backlinks", "/intake/graph?depth=3"]]
    texts += [clerk.call("fetch", reference=key, depth=3).text for key in ("intake", "bin-labels", "pay-band")]
    texts.append(clerk.call("search", intent="read with care").text)
    for text in texts:
        assert not any(secret in text for secret in (hidden["id"], "Pay Bands", "wages"))
    assert get(wiki, user="clerk")["total"] == 4
    assert slugs(get(wiki, "orphans", user="clerk")["pages"]) == ["night-shift", "night-shift-rota"]


def test_links_mend_when_a_target_arrives_survive_its_renaming_and_break_when_it_goes(serve):
    server = serve()

    def exists():
        return [ref["exists"] for ref in get(server, "early/refs")["refs"]]

    create(server, "early", "See [[late]].")
    assert exists() == [False]
    create(server, "late")
    assert exists() == [True]
    put(server, "late", slug="renamed", title="Renamed")
    assert exists() == [True]
    server.client().http.delete(f"{PAGES}/renamed")
    assert exists() == [False]

    attached = server.client().http.put(f"{PAGES}/early/refs", json={"refs": ["urn:li:tag:Audited"]}).json()["refs"]
    assert [ref["source"] for ref in attached] == ["inline", "manual"]
    assert server.client().http.put(f"{PAGES}/early/refs", json={"refs": ["mcp:memory:1"]}).status_code == 400


def test_suggestions_can_be_switched_off(serve):
    server = serve({"knowledge": {"pages": {"suggested_edges": False}}})
    create(server, "night-shift")
    create(server, "rota", "The night shift starts late.")
    assert get(server, "suggested-edges")["edges"] == []


def test_a_page_follows_its_tables_as_they_arrive_change_and_go(serve, tmp_path):
    data = depot(tmp_path)
    server = serve(data=data)
    create(server, "trucks", "Each row of depot.main.trucks has its axles.")
    create(server, "plates", "Plates are in depot.main.trucks.")

    def after(change):
        change()
        server.app.catalog.index_data_folder()
        server.settle()
        return [server.ok("fetch", reference=slug)["document"].get("flags") for slug in ("trucks", "plates")]

    trucks = data / "trucks.csv"
    assert get(server, "trucks/refs")["refs"] == []
    assert after(lambda: trucks.write_text("plate,axles\na,2\n")) == [None, None]
    assert [ref["label"] for ref in get(server, "trucks/refs")["refs"]] == ["depot.main.trucks"]

    column = ["Names the column axles of depot.main.trucks, which was dropped."]
    assert after(lambda: trucks.write_text("plate,seats\nab,2\n")) == [column, None]
    assert slugs(get(server, "needing-review")["pages"]) == ["trucks"]
    assert after(lambda: trucks.write_text("plate,axles\nabc,2\n")) == [None, None]

    table = ["Names the table depot.main.trucks, which was dropped."]
    assert after(trucks.unlink) == [table, table]
    assert put(server, "trucks", title="Trucks", body="Once in depot.main.trucks.").json()["flags"] == table
    assert "flags" not in put(server, "plates", title="Plates", body="Ask the yard.").json()
