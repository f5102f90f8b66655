"""The trino_* tools, which behave alike on Trino and on a data folder."""

import json

import pytest

from tests.support.server import ADMIN

SLOW = "SELECT sum(a * b % 7 + c) FROM " + ", ".join(f"UNNEST(sequence(1, 10000)) t{n}({n})" for n in "abc")
SECRETS = ("fraud", "payroll", "wages", "hush-hush", "suspect")


def rows(server, sql, **more):
    return server.ok("trino_query", sql=sql, **more)["rows"]


def last_audit_row(server):
    return server.client().http.get(f"{ADMIN}/audit/events", params={"per_page": 1}).json()["data"][0]


def follow(server, error, **more):
    return server.ok(error["retry"]["tool"], error["retry"]["arguments"], **more)


def test_a_result_has_typed_columns_and_rows_as_objects(warehouse):
    result = warehouse.ok("trino_query", sql=f"SELECT count(*) AS n, min(sent_on) FROM {warehouse.post}.parcels")
    assert result["columns"] == [{"name": "n", "type": "BIGINT"}, {"name": "_col1", "type": "DATE"}]
    assert (result["rows"], result["row_count"]) == ([{"n": 20, "_col1": "2025-03-01"}], 1)


def test_a_closing_semicolon_runs_and_a_second_statement_does_not(warehouse):
    assert rows(warehouse, "SELECT ';' AS s;") == [{"s": ";"}]
    assert "two statements" in warehouse.fails("trino_query", sql="SELECT 1; SELECT 2")["message"]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT replace(state, 'drop', '') AS \"update\" FROM {}.parcels",
        "SHOW CREATE TABLE {}.parcels",
        "TABLE {}.depots",
        "VALUES 1",
        "SHOW STATS FOR {}.depots",
    ],
)
def test_reads_of_every_shape_run(warehouse, sql):
    assert rows(warehouse, sql.format(warehouse.post))


@pytest.mark.parametrize("tool", ["trino_query", "trino_execute", "trino_explain"])
@pytest.mark.parametrize("opening", ["EXPLAIN ANALYZE DELETE", "/* SELECT */ DELETE"])
def test_a_write_is_refused_and_audited_however_it_opens(warehouse, tool, opening):
    error = warehouse.fails(tool, sql=f"{opening} FROM {warehouse.post}.depots")
    assert "DELETE is a write" in error["message"]
    row = last_audit_row(warehouse)
    assert (row["tool_name"], row["success"], row["error_message"]) == (tool, False, error["message"])
    assert len(rows(warehouse, f"TABLE {warehouse.post}.depots")) == 3


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT * FROM TABLE(pg.system.query(query => 'DELETE FROM t'))", "another system"),
        ("CALL system.flush()", "CALL is a write"),
        ("EXECUTE IMMEDIATE 'DROP TABLE t'", "session of its own"),
        ('SELECT query FROM SYSTEM."runtime".queries', "system.runtime is barred"),
        ("SELECT ??? FROM system.runtime.queries", "system.runtime is barred"),
    ],
)
def test_indirect_writes_and_other_peoples_queries_are_refused(warehouse, sql, words):
    assert words in warehouse.fails("trino_query", sql=sql)["message"]


def test_the_row_limit_holds_for_any_statement_and_marks_only_a_real_cut(warehouse):
    sql = f"/* q */ WITH a AS (SELECT 1 x LIMIT 1) SELECT * FROM a, {warehouse.post}.parcels"
    cut, whole = (warehouse.ok("trino_query", sql=sql, limit=limit) for limit in (10, 20))
    assert (len(cut["rows"]), cut["stats"]["truncated"], "OFFSET 10" in cut["note"]) == (10, True, True)
    assert (len(whole["rows"]), whole["stats"]["truncated"], "note" in whole) == (20, False, False)


def test_a_timeout_is_an_error_that_the_audit_row_names(warehouse):
    error = warehouse.fails("trino_query", sql=SLOW, timeout_seconds=1)
    assert "time" in error["message"] and "timeout_seconds" in error["hint"]
    assert last_audit_row(warehouse)["error_message"] == error["message"]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("BIGINT '9007199254740993'", "9007199254740993"),
        ("BIGINT '-9007199254740991'", -9007199254740991),
        ("ARRAY[BIGINT '9007199254740993', NULL]", ["9007199254740993", None]),
        ("MAP(ARRAY['k'], ARRAY[BIGINT '9007199254740993'])", {"k": "9007199254740993"}),
        ("CAST(ROW(9007199254740993, 'x') AS ROW(id BIGINT, tag VARCHAR))", {"id": "9007199254740993", "tag": "x"}),
        ("DECIMAL '98765432109876543210.10'", "98765432109876543210.10"),
        ("nan()", "NaN"),
        ("ARRAY[-infinity()]", ["-Infinity"]),
        ("CAST(NULL AS double)", None),
        ("DATE '2025-09-01'", "2025-09-01"),
        ("TIMESTAMP '2025-03-30 01:30:00.123456789 Asia/Kathmandu'", "2025-03-30 01:30:00.123456789 Asia/Kathmandu"),
    ],
)
def test_values_arrive_exactly_as_strict_json(warehouse, expression, value):
    reply = warehouse.client().call("trino_query", sql=f"SELECT {expression} AS v")
    assert json.loads(reply.texts[0], parse_constant=pytest.fail)["rows"] == reply.structured["rows"] == [{"v": value}]


def test_binary_states_its_encoding(warehouse):
    result = warehouse.ok("trino_query", sql="SELECT X'FF00' AS b")
    assert (result["columns"][0]["encoding"], result["rows"]) == ("base64", [{"b": "/wA="}])


def test_columns_that_share_a_name_are_all_kept(warehouse):
    assert rows(warehouse, "SELECT 1 a, 2 a, 3 a_2") == [{"a": 1, "a_3": 2, "a_2": 3}]


def test_a_lone_json_cell_is_unwrapped_unless_told_not_to(warehouse):
    sql = """SELECT '{"id":9007199254740993,"p":0.10000000000000000001}' AS j"""
    assert rows(warehouse, sql) == [{"j": {"id": "9007199254740993", "p": "0.10000000000000000001"}}]
    assert rows(warehouse, sql, unwrap_json=False)[0]["j"].startswith('{"id"')


@pytest.mark.parametrize(("form", "line"), [("csv", '"a|b,c",'), ("markdown", "| a\\|b,c | NULL |")])
def test_csv_and_markdown_keep_cells_apart(warehouse, form, line):
    reply = warehouse.client().call("trino_query", sql="SELECT 'a|b,c' AS t, NULL AS n", format=form)
    assert line in reply.texts[0].splitlines()


def test_many_rows_and_huge_cells_are_cut_with_a_way_to_continue(warehouse):
    many = warehouse.client().call("trino_query", sql="SELECT n, lpad('', 99, 'x') FROM UNNEST(sequence(1, 900)) t(n)")
    shown = len(many.first["rows"])
    assert len(many.text) <= 60_000 and 300 < shown < 900 and many.first["stats"]["truncated"]
    assert f"{shown} of 900" in many.first["note"] and many.first["row_count"] == shown
    huge = warehouse.client().call("trino_query", sql="SELECT lpad('', 1000000, 'x') || lpad('', 9, 'y') AS v")
    assert len(huge.text) <= 60_000 and "1,000,009" in huge.text and "substr" in huge.text


def test_describe_pages_through_a_wide_table(warehouse):
    seen, offset = [], 0
    while offset is not None:
        reply = warehouse.client().call("trino_describe_table", table=f"{warehouse.post}.wide", offset=offset)
        assert len(reply.text) <= 60_000 and reply.structured["column_count"] == 900
        seen += [column["name"] for column in reply.structured["columns"]]
        offset = reply.structured.get("next_offset")
        assert offset is None or f"offset={offset}" in reply.text
    assert len(set(seen)) == len(seen) == 900 > len(reply.structured["columns"])


def test_describe_shows_values_ranges_joins_and_a_sample_in_both_forms(warehouse):
    reply = warehouse.client().call("trino_describe_table", table=f"{warehouse.post}.parcels", include_sample=True)
    columns = {column["name"]: column for column in reply.structured["columns"]}
    assert sorted(columns["state"]["values"]["items"]) == ["lost", "sent"] and columns["state"]["values"]["complete"]
    assert (columns["sent_on"]["range"]["low"], columns["sent_on"]["type"]) == ("2025-03-01", "date")
    assert reply.structured["joins"][0]["on"] == "parcels.depot_id = depots.depot_id"
    assert len(reply.structured["sample"]) == 5
    assert all(part in reply.texts[0] for part in ('"lost"', "2025-03-20", "depots.depot_id", "Sample"))


@pytest.mark.parametrize("kind", ["logical", "distributed", "io", "validate"])
def test_explain_gives_each_kind_of_plan(warehouse, kind):
    result = warehouse.ok("trino_explain", sql=f"SELECT * FROM {warehouse.post}.depots;", type=kind)
    assert result["type"] == kind and {"validate": "valid", "io": "depots"}.get(kind, "town") in result["plan"]


def test_explain_does_not_run_an_analyze_and_offers_the_bare_query(warehouse):
    assert follow(warehouse, warehouse.fails("trino_explain", sql="EXPLAIN ANALYZE SELECT 1"))["plan"]


def test_browse_walks_catalogs_schemas_and_tables(warehouse, names):
    assert "memory" in warehouse.ok("trino_browse")["items"]
    assert names.post in warehouse.ok("trino_browse", catalog="memory")["items"]
    result = warehouse.ok("trino_browse", catalog="memory", schema=names.post, pattern="%_ots")
    assert (result["level"], result["items"], result["count"]) == ("tables", ["depots"], 1)


def test_browse_reads_misplaced_names(warehouse, names):
    for arguments in ({"catalog": names.post}, {"schema": names.post}, {"path": warehouse.post}):
        assert "parcels" in warehouse.ok("trino_browse", arguments)["items"]
    assert "connection" in warehouse.ok("trino_browse", catalog="local")["resolved"][0]
    assert f"{warehouse.payroll}.wages" in warehouse.ok("trino_browse", pattern="wage")["items"]
    for arguments in ({"catalog": "x", "schema": names.post}, {"connection": names.post + "_db"}):
        assert "parcels" in follow(warehouse, warehouse.fails("trino_browse", arguments))["items"]


def test_a_short_name_that_can_mean_one_table_is_resolved(warehouse, names):
    for sql in (f"SELECT pay FROM {names.payroll}.wages", "SELECT pay FROM wages"):
        assert rows(warehouse, sql) == [{"pay": 9}]
    assert warehouse.ok("trino_describe_table", table="WAGES")["schema"] == names.payroll
    assert rows(warehouse, "SELECT pay FROM wages", catalog="memory", schema=names.payroll) == [{"pay": 9}]
    assert "resolved" not in warehouse.ok("trino_query", sql="SELECT pay FROM wages", schema=names.payroll)


@pytest.mark.parametrize("name", ["memory.{}.depot", "nowhere.{}.depots"])
def test_a_wrong_table_name_is_an_error_that_carries_the_corrected_call(warehouse, names, name):
    # A shared Trino may hold other runs' depots, so the schema must be right for there to be one correction.
    name = name.format(names.post)
    error = warehouse.fails("trino_query", sql=f"SELECT town FROM {name} d WHERE d.depot_id = 1", limit=3)
    assert error["retry"]["arguments"]["limit"] == 3
    assert follow(warehouse, error)["rows"] == [{"town": "Rye"}]
    assert follow(warehouse, warehouse.fails("trino_describe_table", table=name))["table"] == "depots"


def test_an_unknown_column_brings_the_tables_columns_and_the_likeliest_call(warehouse):
    error = warehouse.fails("trino_query", sql=f"SELECT max(p.sent_date) AS d FROM {warehouse.post}.parcels p")
    assert "state varchar, sent_on date" in error["columns"][f"{warehouse.post}.parcels"]
    assert follow(warehouse, error)["rows"] == [{"d": "2025-03-20"}]


@pytest.mark.parametrize(
    ("written", "first_candidate", "is_certain"),
    [
        ("parcelid", "parcel_id", True),
        ("parcle_id", "parcel_id", True),
        ("fees", "fee", True),
        ("depot_name", "depot_id", False),
        ("estate", "state", False),
        ("lost_on", "sent_on", False),
        ("depository_id", "depot_id", False),
    ],
)
def test_a_column_is_corrected_only_when_it_can_mean_one_thing(warehouse, written, first_candidate, is_certain):
    error = warehouse.fails("trino_query", sql=f"SELECT {written} FROM {warehouse.post}.parcels")
    assert (error["candidates"][0], "retry" in error) == (first_candidate, is_certain)
    assert not is_certain or list(follow(warehouse, error)["rows"][0]) == [first_candidate]


def test_a_table_that_is_merely_alike_is_a_candidate_and_no_corrected_call(warehouse):
    name = f"{warehouse.post}.parcels_lost"
    for tool, arguments in (("trino_query", {"sql": f"TABLE {name}"}), ("trino_describe_table", {"table": name})):
        error = warehouse.fails(tool, arguments)
        assert error["candidates"][0] == f"{warehouse.post}.parcels" and "retry" not in error


def test_names_that_are_alike_or_ambiguous_are_left_to_the_caller(serve, tmp_path):
    for schema in ("north", "south"):
        (tmp_path / "rail" / schema).mkdir(parents=True)
        (tmp_path / "rail" / schema / "trips.csv").write_text("arr_delay,dep_delay,country,q1_fare\n1,2,x,3\n")
    server = serve(data=tmp_path / "rail")
    for written, first in (("departure_delay", "dep_delay"), ("county", "country"), ("q2_fare", "q1_fare")):
        error = server.fails("trino_query", sql=f"SELECT {written} FROM rail.north.trips")
        assert error["candidates"][0] == first and "retry" not in error
    error = server.fails("trino_query", sql="TABLE rail.west.trips")
    assert error["candidates"] == ["rail.north.trips", "rail.south.trips"] and "retry" not in error
    assert server.fails("trino_query", sql="TABLE south.trip")["retry"]["arguments"]["sql"] == "TABLE rail.south.trips"


def test_connection_names_are_forgiven_or_corrected(warehouse):
    assert "local" in warehouse.ok("trino_query", sql="SELECT 1", connection="Local-Trino")["resolved"][0]
    assert follow(warehouse, warehouse.fails("trino_query", sql="SELECT 1 a", connection="prod"))["rows"] == [{"a": 1}]
    for more in ({}, {"connection": "local"}):
        error = warehouse.fails("trino_query", sql="SELECT 1", user="outsider", **more)
        assert error["code"] == "unauthorized" and "retry" not in error


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM {post}.fraud_cases",
        'SELECT * FROM {post}."FRAUD_cases$partitions"',
        "SELECT (SELECT max(pay) FROM {payroll}.wages)",
        "WITH wages AS (SELECT * FROM wages) SELECT * FROM wages",
        "SELECT * FROM TABLE(exclude_columns(input => TABLE({payroll}.wages), columns => DESCRIPTOR(pay)))",
        "DESCRIBE {post}.fraud_cases",
        "SHOW STATS FOR (SELECT * FROM {payroll}.wages)",
        "SHOW TABLES FROM {payroll}",
        "EXPLAIN SELECT * FROM {payroll}.wages",
        "EXPLAIN SHOW CATALOGS",
        "EXPLAIN TABLE memory.information_schema.columns",
        "SHOW STATS FOR memory.information_schema.tables",
        "SELECT * FROM system.jdbc.tables",
    ],
)
def test_a_barred_table_cannot_be_reached(warehouse, sql):
    sql = sql.format(post=warehouse.post, payroll=warehouse.payroll)
    error = warehouse.fails("trino_query", sql=sql, user="clerk")
    assert error["code"] == "unauthorized"
    assert not [word for word in SECRETS if word in json.dumps(error) and word not in sql.lower()]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SHOW CATALOGS", "memory"),
        ("SHOW SCHEMAS FROM memory", "post_"),
        ("SHOW TABLES FROM {post}", "parcels"),
        ("SELECT * FROM memory.information_schema.schemata", "post_"),
        ("SELECT tables.table_name FROM memory.information_schema.tables", "parcels"),
        ("SELECT c.column_name FROM memory.information_schema.columns c WHERE table_name <> 'wide'", "town"),
    ],
)
def test_listings_leave_out_what_is_barred(warehouse, sql, expected):
    text = json.dumps(rows(warehouse, sql.format(post=warehouse.post), user="clerk"))
    assert expected in text and not [word for word in (*SECRETS, "tpch") if word in text]


def test_a_failing_condition_cannot_quote_a_barred_name(warehouse):
    condition = "CAST(IF(table_name LIKE 'f%', table_name) AS int) = 1"
    sql = f"SELECT count(*) n FROM memory.information_schema.tables WHERE {condition}"
    assert rows(warehouse, sql, user="clerk") == [{"n": 0}]


def test_a_barred_name_and_a_missing_one_get_the_same_error(warehouse):
    for tool, key, form in (("trino_query", "sql", "TABLE {}"), ("trino_describe_table", "table", "{}")):
        barred, missing = (
            json.dumps(warehouse.fails(tool, {key: form.format(f"{warehouse.post}.{name}")}, user="clerk")).replace(
                name, ""
            )
            for name in ("fraud_cases", "no_such_thing")
        )
        assert barred == missing


def test_browsing_and_hints_show_only_what_the_persona_allows(warehouse, names):
    calls = [
        ("trino_browse", {"catalog": "memory"}),
        ("trino_browse", {"catalog": "memory", "schema": names.post}),
        ("trino_browse", {"pattern": "%"}),
        ("trino_browse", {"catalog": "memory", "schema": "pay"}),
        ("trino_describe_table", {"table": "wage"}),
        ("trino_query", {"sql": "TABLE raud_cases"}),
    ]
    text = " ".join(warehouse.client("clerk").call(tool, arguments).text for tool, arguments in calls)
    assert "parcels" in text and not [word for word in SECRETS if word in text]
    assert len(rows(warehouse, "SELECT * FROM depots", user="clerk")) == 3
