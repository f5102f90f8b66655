"""Links that are inferred between passages and tables, and what rides on a query by them."""

import json

import pytest
import sqlalchemy as sa

from tacit.index import writer
from tacit.store.tables.links import linked_documents
from tests.portal.support import Visitor
from tests.search.briefs import hits, texts, urn
from tests.support.server import PORTAL_API

LINKS = f"{PORTAL_API}/passage-links"
RENTALS, BIKES, WAGES = "cycles.hire.rentals", "cycles.hire.bikes", "cycles.staff.wages"
TABLES = {
    "hire/rentals": "rental_id,bike_id,tariff,started_on\n1,1,day,2025-01-04\n2,2,courtesy,2025-02-01\n"
    + "".join(f"{n},1,day,2025-04-01\n" for n in range(4, 30)),
    "hire/bikes": "bike_id,frame_size\n1,52\n2,56\n",
    "staff/wages": "mechanic,hourly_pay\nann,14\n",
}
COURTESY = "A courtesy rental is a loan during a repair, and is never counted."
SEASON = "Our trading year opens on 1 March."
PAGES = {
    "Front desk": f"Smile, and check the helmet.\n\n{COURTESY}\n\nLock the gate at six.",
    "Payday": "A mechanic's hourly pay is reviewed in spring.",
    "Dates to know": SEASON,
}
COUNT = f"SELECT count(*) FROM {RENTALS}"


def add_pages(server, pages):
    for title, body in pages.items():
        page = {"slug": title.lower().replace(" ", "-"), "title": title, "body": body, "force_new": True}
        server.client().http.post(f"{PORTAL_API}/knowledge-pages", json=page).raise_for_status()
    server.settle()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links") / "cycles"
    for name, rows in TABLES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.csv").write_text(rows)
    return folder


@pytest.fixture(scope="module")
def server(serve_for_module, folder):
    server = serve_for_module(data=folder, personas={"outsider": {"schemas": {"deny": ["cycles.staff"]}}})
    add_pages(server, PAGES)
    return server


def riding(server, sql=COUNT, **more):
    return "\n".join(page["passage"] for page in server.ok("trino_query", sql=sql, **more).get("knowledge_pages", ()))


def linked(server, table, user="admin"):
    return server.ok("fetch", reference=table, user=user)["document"].get("linked_passages", [])


def new_session(server):
    return {"session_id": server.ok("platform_info")["session_id"]}


def test_a_passage_is_linked_to_the_table_and_column_whose_words_it_uses(server):
    (link,) = linked(server, RENTALS)
    assert (link["passage"], link["title"], link["column"], link["link"]) == (
        COURTESY,
        "Front desk",
        "tariff",
        "inferred",
    )
    assert COURTESY in riding(server, **new_session(server))


def test_the_last_question_ranks_what_rides_and_a_handle_repeats_nothing(server):
    server.ok("search", user="analyst", intent="rentals in the last trading year")
    assert SEASON in riding(server, user="analyst")
    assert SEASON not in riding(server, user="colleague")

    session = new_session(server)
    assert COURTESY in json.dumps(server.ok("search", intent="courtesy rentals", **session))
    assert COURTESY not in riding(server, **session)
    assert COURTESY in riding(server)


def test_a_link_hides_no_page_and_reveals_no_barred_table(server):
    assert [link["title"] for link in linked(server, WAGES)] == ["Payday"]
    result = server.ok("search", user="outsider", intent="a mechanic's hourly pay")
    assert "Payday" in texts(result, "knowledge_pages")
    assert "wages" not in json.dumps(result)
    assert server.client("outsider").http.get(LINKS, params={"table": WAGES}).status_code == 404


def test_a_steward_dismisses_a_link_and_confirms_it_and_an_analyst_may_not(server):
    (link,) = linked(server, RENTALS)
    decision = {"table": RENTALS, "page": link["reference"], "passage_id": link["passage_id"], "link": "dismissed"}
    assert server.client("analyst").http.put(LINKS, json=decision).status_code == 403
    assert server.client("steward").http.put(LINKS, json=decision | {"passage_id": "0"}).status_code == 404

    server.client("steward").http.put(LINKS, json=decision).raise_for_status()
    assert linked(server, RENTALS) == []
    assert COURTESY not in riding(server, **new_session(server))

    steward, fields = (
        Visitor(server, "steward"),
        {"urn": urn(RENTALS), "page": "front-desk", "passage": link["passage_id"]},
    )
    assert "dismissed" in steward.get("/catalog/table", urn=urn(RENTALS)).text
    steward.post("/catalog/table", link="confirmed", **fields)
    assert [each["link"] for each in linked(server, RENTALS)] == ["confirmed"]
    steward.post("/catalog/table", link="inferred", **fields)
    assert linked(server, RENTALS) == [link]


def test_links_follow_a_page_that_is_edited_and_deleted_and_other_pages_are_left_alone(server):
    def linked_ids():
        with server.app.core.store.read() as db:
            return set(db.scalars(sa.select(linked_documents.c.document_id)))

    before = linked_ids()
    add_pages(server, {"Fitting": "The frame size of a bike is in centimetres."})
    assert [link["title"] for link in linked(server, BIKES)] == ["Fitting"]
    assert before < linked_ids()

    http, page = server.client().http, f"{PORTAL_API}/knowledge-pages/fitting"
    http.put(page, json={"title": "Fitting", "body": "A bike's frame size is in inches."}).raise_for_status()
    server.settle()
    assert [link["passage"] for link in linked(server, BIKES)] == ["A bike's frame size is in inches."]
    http.delete(page).raise_for_status()
    assert linked(server, BIKES) == []


def test_a_table_that_arrives_after_its_page_is_linked(serve, tmp_path):
    (tmp_path / "cycles").mkdir()
    (tmp_path / "cycles/bikes.csv").write_text(TABLES["hire/bikes"])
    server = serve(data=tmp_path / "cycles")
    add_pages(server, PAGES)
    (tmp_path / "cycles/rentals.csv").write_text(TABLES["hire/rentals"])
    server.restart()
    server.settle()
    assert [link["passage"] for link in linked(server, "rentals")] == [COURTESY]


def test_an_index_of_an_older_format_is_filed_again_and_answers_meanwhile(serve, folder, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(writer, "_FORMAT", 2)
        older.setattr("tacit.index.tokens.initials", lambda text: set())
        server = serve(data=folder)
        add_pages(server, PAGES)
        server.app.core.jobs.stop()
    assert "Dates to know" in texts(server.ok("search", intent="trading year"), "knowledge_pages")
    assert hits(server.ok("search", intent="TY25"), "knowledge_pages") == []
    server.restart()
    server.settle()
    assert "Dates to know" in texts(server.ok("search", intent="TY25"), "knowledge_pages")
