from tests.history.ferry import TICKETS, import_log, varied

REAL = "channel <> 'drill'"


def warnings(server, sql):
    return server.ok("trino_query", sql=sql)["warnings"]


def test_the_warning_gives_its_evidence_and_a_reviewed_rule_takes_its_place(server, tmp_path):
    import_log(server, [*varied(REAL), "SELECT count(*) FROM tickets WHERE rating > 1"])
    sql = "SELECT count(*) FROM ferry.sales.tickets"
    [warning] = warnings(server, sql)
    evidence = "3 of 4 past queries on tickets leave out the rows where channel = 'drill'."
    assert (warning["code"], warning["evidence"]) == ("broken_habit", TICKETS)
    assert warning["message"].startswith(evidence) and "unreviewed" in warning["message"]
    assert warning["corrected_sql"] == f"{sql} WHERE {REAL}"
    assert evidence in server.ok("fetch", reference=TICKETS)["document"]["content"]["unreviewed_habits"]

    rule = "{table: ferry.sales.tickets, always: \"channel IN ('web', 'pier')\"}"
    (tmp_path / "drills.md").write_text(f"---\ndefinitions: [{rule}]\n---\n# Drills\nDrills are not sales.\n")
    assert server.cli("import", "pages", tmp_path).exit_code == 0
    assert [each["code"] for each in warnings(server, sql)] == ["broken_rule"]
