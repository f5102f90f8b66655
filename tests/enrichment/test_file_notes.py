"""Files and notes as people name and write them, with no catalog and no links."""

import pytest

from tests.support.server import PORTAL_API

NOTES = {
    "money": "Money\n=====\n\nCharge in Wash Orders is in pence.",
    "shifts": "The hours column of the rota leaves out breaks.",
    "chat": "Wash orders are busy in May, and the rota has long hours.\n\nWe charge for parking.",
}


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files") / "laundry"
    folder.mkdir()
    (folder / "Wash Orders.csv").write_text("Charge\n1250\n")
    (folder / "rota.csv").write_text("hours\n8\n")
    server = serve_for_module(data=folder)
    for slug, body in NOTES.items():
        page = {"slug": slug, "title": slug.title(), "body": body, "force_new": True}
        server.client().http.post(f"{PORTAL_API}/knowledge-pages", json=page).raise_for_status()
    server.settle()
    return server


@pytest.mark.parametrize(
    ("sql", "passage"),
    [
        ("SELECT sum(charge) FROM wash_orders", "Charge in Wash Orders is in pence."),
        ("SELECT sum(hours) FROM rota", NOTES["shifts"]),
    ],
)
def test_a_note_rides_when_it_names_a_column_beside_its_table(server, sql, passage):
    assert server.ok("trino_query", sql=sql)["knowledge_pages"][0]["passage"] == passage


def test_an_underlined_title_is_not_repeated_in_a_hit(server):
    (group,) = server.ok("search", intent="charge in pence", sources=["knowledge_pages"])["groups"]
    assert group["hits"][0]["text"] == "Money\nCharge in Wash Orders is in pence."


@pytest.mark.parametrize("name", ["Wash Orders.csv", "main/Wash Orders.CSV"])
def test_a_table_is_described_by_the_name_of_its_file(server, name):
    assert server.ok("trino_describe_table", table=name)["table"] == "wash_orders"
