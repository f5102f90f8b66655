from tests.history.ferry import CREW, SAILINGS, examples, hits, import_log, varied

ROTA = "SELECT grade AS rota FROM ferry.sales.sailings JOIN ferry.staff.crew ON skipper = crew_id"


def test_a_past_query_leads_to_its_tables_and_is_the_example(server):
    assert hits(server.ok("search", intent="the rota"), "catalog") == []
    import_log(server, [ROTA, "SELECT count(*) FROM tickets"])

    result = server.ok("search", intent="the rota")

    assert {hit["reference"] for hit in hits(result, "catalog")[:2]} == {SAILINGS, CREW}
    [example] = hits(result, "past_queries")
    assert example["text"] == f"A past query, unreviewed:\n{ROTA}"
    assert server.ok("fetch", reference=example["reference"])["document"]["content"] == ROTA
    assert server.ok("search", intent="the rota", user="clerk")["groups"] == []
    assert "skipper" not in server.client("clerk").call("fetch", {"reference": example["reference"]}).text


def test_a_table_comes_with_its_strong_habits_unless_their_column_is_masked(server):
    import_log(server, varied("channel <> 'drill'"))

    [table, *_] = hits(server.ok("search", intent="tickets"), "catalog")

    assert "\nUnreviewed: 3 of 3 past queries on tickets leave out the rows where channel = 'drill'." in table["text"]
    assert "drill" not in str(server.ok("search", intent="tickets", user="agent"))
    assert examples(server, "drill", "agent") == []
