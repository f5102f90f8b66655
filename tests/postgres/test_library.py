"""The sql_* tools, and all that rests on them, on a real Postgres."""

import json
import threading

import pytest
import typer

from tacit.cancellation import Cancellation
from tacit.catalog.model.definitions import SqlDefinition
from tacit.catalog.model.types import Column, Table
from tacit.cli.main import build_cli
from tacit.connectors.engine import QueryError
from tacit.definitions.observed import with_observations
from tacit.evals.toolbox import AgentTools
from tacit.sql.postgres_tokens import tokenize
from tests.support.server import ADMIN, postgres_database, run_tacit
from tests.support.services import wait_until


def rows(server, sql, user="admin", **more):
    return [list(row.values()) for row in server.ok("sql_query", sql=sql, user=user, **more)["rows"]]


def running(warehouse, marker):
    sql = f"SELECT pid FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'SELECT%{marker}%'"
    return warehouse.run("postgres", f"{sql} AND pid <> pg_backend_pid()")


def test_values_are_exact(server):
    cases = {
        "12345678901234567890.123456789012345678901": "12345678901234567890.123456789012345678901",
        "1.50::numeric(5,2)": "1.50",
        "9007199254740993": "9007199254740993",
        "ARRAY[[1, NULL], [0, 9007199254740993]]": [[1, None], [0, "9007199254740993"]],
        "ARRAY[1.10, 'NaN']::numeric[]": ["1.10", "NaN"],
        "ARRAY[0.1, 'Infinity']::float8[]": [0.1, "Infinity"],
        """'{"a": 0.10000000000000000001}'::jsonb""": '{"a": 0.10000000000000000001}',
        "daterange('2024-01-01', '2024-02-01')": "[2024-01-01,2024-02-01)",
        "timestamptz '2025-03-30 01:30:00.123456+02' AT TIME ZONE 'UTC'": "2025-03-29 23:30:00.123456",
        "'infinity'::timestamptz": "infinity",
        "interval '1 month 2 days'": "1 mon 2 days",
        "'\\x00ff'::bytea": "AP8=",
        "'100% :a ? $1 é'": "100% :a ? $1 é",
        "$q$a;'b$q$ || E'\\';'": "a;'b';",
        "'due'::date_kind": "due",
    }
    assert rows(server, f"SELECT {', '.join(cases)}") == [list(cases.values())]


def test_a_result_is_cut_at_its_limit_and_an_empty_one_has_columns(server):
    cut = server.ok("sql_query", sql="SELECT generate_series(1, 2000000000) AS n", limit=3)
    assert (cut["rows"], cut["stats"]["truncated"]) == ([{"n": 1}, {"n": 2}, {"n": 3}], True)
    assert not server.ok("sql_query", sql="SELECT generate_series(1, 3)", limit=3)["stats"]["truncated"]
    assert server.ok("sql_query", sql="SELECT 1 AS n WHERE false")["columns"] == [{"name": "n", "type": "INTEGER"}]


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("DELETE FROM loans", "is a write"),
        ("SELECT 1; DELETE FROM loans", "two statements"),
        ("SELECT E'\\''; DELETE FROM loans --'", "two statements"),
        ("WITH gone AS (DELETE FROM loans RETURNING *) SELECT * FROM gone", "is a write"),
        ("EXPLAIN (ANALYZE) UPDATE loans SET fine = 0", "is a write"),
        ("SELECT * INTO copied FROM loans", "is a write"),
        ("SELECT * FROM loans FOR UPDATE", "is a write"),
        ("COPY loans TO STDOUT", "is a write"),
        ("DO $$ BEGIN NULL; END $$", "is a write"),
        ("SET transaction_read_only = off", "not available"),
        ("SELECT set_config('work_mem', '1MB', false)", "changes the session"),
        ("SELECT pg_catalog.\"pg_read_file\" /* a /* b */ c */ ('PG_VERSION')", "pg_read_file"),
        ("SELECT ('PG_VERSION'::text).pg_read_file", "pg_read_file"),
        ("SELECT U&\"pg\\005fread_file\"('PG_VERSION')", "not taken"),
        ("SELECT pg_cancel_backend(0)", "pg_cancel_backend"),
        ("SELECT pg_advisory_lock(1)", "pg_advisory_lock"),
        ("SELECT dblink_get_connections()", "another server"),
        ("SELECT query_to_xml('SELECT 1', true, true, '')", "given as text"),
        ("SELECT rolname FROM pg_authid", "passwords"),
        ("SELECT query FROM pg_stat_activity", "other people's queries"),
        ("SELECT waive()", "read-only transaction"),
    ],
)
def test_only_reads_run(server, warehouse, sql, cause):
    assert cause in server.fails("sql_query", sql=sql)["message"]
    assert warehouse.run("Library", "SELECT count(*), max(fine) FROM loans") == [(3000, 6)]


@pytest.mark.parametrize(
    "string", ["'a\\'", "E'a\\\\'", "e'a'\n -- '\n'\\';'", "$$'$$", "$a$ $$ $b$ $a$", "/* /* ' */ */ 'a'", "'a''--'"]
)
def test_text_is_cut_where_postgres_cuts_it(server, string):
    sql = f"SELECT {string} AS a$b$, 2 AS z"
    assert [token.text for token in tokenize(sql)][-5:] == ["a$b$", ",", "2", "AS", "z"]
    assert [column["name"] for column in server.ok("sql_query", sql=sql)["columns"]] == ["a$b$", "z"]


def test_a_timeout_and_a_cancellation_stop_the_query_in_the_server(server, warehouse):
    assert "time limit" in server.fails("sql_query", sql="SELECT pg_sleep(601)", timeout_seconds=1)["message"]
    assert not running(warehouse, "601")

    cancellation = Cancellation()
    watcher = threading.Thread(
        target=lambda: wait_until(lambda: running(warehouse, "602"), "the query") and cancellation.cancel()
    )
    watcher.start()
    with pytest.raises(QueryError, match="cancelled"):
        server.app.query.sql.run(server.caller(), "SELECT pg_sleep(602)", cancellation=cancellation)
    watcher.join()
    wait_until(lambda: not running(warehouse, "602"), "the query to stop", seconds=20)


def test_a_dropped_connection_is_reopened(server, warehouse):
    rows(server, "SELECT 1")
    ended = "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE application_name = 'tacit'"
    assert warehouse.run("postgres", ended)
    assert rows(server, "SELECT 2") == [[2]]


@pytest.mark.parametrize("user", ["admin", "barred", "masked"])
def test_mixed_case_names_work(server, user):
    exact = 'SELECT "Shelves"."ShelfId", "Order" FROM "Back Office"."Shelves" ORDER BY "Order"'
    assert rows(server, exact, user) == [[1, "first"], [2, "second"]]
    loose = server.ok("sql_query", sql='SELECT max(shelfid) AS n FROM library."back office".shelves', user=user)
    assert (loose["rows"], '"Shelves"' in str(loose["resolved"])) == ([{"n": 2}], True)
    assert rows(server, 'SELECT (SELECT a FROM twins) AS x, (SELECT a FROM "Twins") AS y', user) == [[1, 2]]
    described = server.ok("sql_describe_table", table="Shelves", include_sample=True, user=user)
    assert [column["name"] for column in described["columns"]] == ["ShelfId", "Order", "Keeper"]
    assert described["sample"][0]["Keeper"] == (None if user == "masked" else "wombat")


@pytest.mark.parametrize("user", ["barred", "masked"])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM pg_stats WHERE tablename = 'wages'",
        "SELECT * FROM pay_2024",
        "SELECT top_band()",
        "SELECT * FROM top_band()",
        'WITH "Wages" AS (SELECT 1) SELECT * FROM wages',
        "SELECT w.* FROM members, LATERAL (SELECT * FROM wages) w",
        "SELECT to_json(w) FROM wages w",
    ],
)
def test_no_other_way_leads_to_closed_values(server, warehouse, user, sql):
    warehouse.run("Library", "INSERT INTO wages VALUES ('zircon', 2024); ANALYZE wages")
    assert "zircon" in server.client().call("sql_query", sql=sql).text
    assert "zircon" not in server.client(user).call("sql_query", sql=sql).text


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT relname FROM pg_class WHERE relkind = 'p'",
        "SELECT attname FROM pg_catalog.pg_attribute WHERE attname LIKE 'pay%'",
        "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public'",
        "SELECT (NULL::wages).*",
        "SELECT {oid}::regclass",
    ],
)
def test_system_catalogs_show_no_barred_table(server, warehouse, sql):
    [(oid,)] = warehouse.run("Library", "SELECT 'wages'::regclass::oid")

    def shows(user):
        reply = server.client(user).call("sql_query", sql=sql.format(oid=oid)).structured
        return any(word in json.dumps(reply.get("rows")) for word in ("wages", "payband"))

    assert (shows("admin"), shows("barred")) == (True, False)


@pytest.mark.parametrize(
    "segment",
    [
        r"town <> E'\'' AND town IN (SELECT payband FROM wages) AND town <> E'\''",
        "town <> $a$'$a$ AND town IN (SELECT payband FROM wages) AND town <> $a$'$a$",
        "town IN (SELECT payband FROM ONLY wages)",
    ],
)
def test_stored_sql_cannot_hide_a_barred_table_behind_the_syntax_of_postgres(server, segment):
    access, sql = server.app.catalog.catalog.access, f"SELECT 1 FROM members WHERE {segment}"
    assert server.ok("sql_query", sql=sql)["rows"] == []
    assert not access.allows_sql(server.caller("barred"), sql)
    assert access.allows_sql(server.caller("barred"), sql.replace("wages", "loans"))


def test_a_barred_persona_still_has_ordinary_postgres(server):
    sql = """SELECT DISTINCT ON (town) town, tag, n::text, extract(year FROM now()) > 0 AS late
        FROM members m, LATERAL unnest(m.tags) AS tag, generate_series(1, 1) n WHERE town ILIKE 'T%0' ORDER BY town"""
    assert rows(server, sql, "barred") == rows(server, sql, "masked") == [["town0", "a", "1", True]]
    listed = rows(server, "SELECT table_name FROM information_schema.tables ORDER BY 1", "barred")
    assert listed == [["Shelves"], ["Twins"], ["loans"], ["members"], ["twins"]]


def test_the_crawl_reads_comments_keys_and_the_planners_values(server):
    described = server.ok("sql_describe_table", table="loans")
    columns = {column["name"]: column for column in described["columns"]}
    assert columns["branch"]["comment"] == "Where it was lent."
    # No row that was sampled is at the harbour.
    assert columns["branch"]["values"]["items"] == ["harbour", "hill"]
    assert columns["state"]["values"]["items"] == ["due", "overdue", "returned"]
    assert columns["lent_on"]["range"]["high"] == "2024-10-27"
    assert [(join["table"], join["source"]) for join in described["joins"]] == [("library.public.members", "declared")]
    members = server.ok("sql_describe_table", table="members")["columns"]
    assert members[2]["values"]["items"] == ["u0", "u1"]
    assert server.ok("sql_browse", schema="public")["items"] == ["loans", "members", "twins", "wages"]
    hit = server.ok("search", intent="people who hold a card")["groups"][0]["hits"][0]
    assert (hit["tool"], hit["dialect"]) == ("sql_query", "postgres")
    assert hit["reference"] == "urn:li:dataset:(urn:li:dataPlatform:postgres,library.public.members,PROD)"


def test_errors_lead_to_the_right_call(server):
    assert server.fails("sql_query", sql="SELECT * FROM member")["retry"]["tool"] == "sql_query"
    assert "branch" in server.fails("sql_query", sql="SELECT brnach FROM loans")["retry"]["arguments"]["sql"]
    assert server.fails("trino_query", sql="SELECT 1")["retry"] == {
        "tool": "sql_query",
        "arguments": {"sql": "SELECT 1"},
    }
    assert "Scan" in server.ok("sql_explain", sql="SELECT * FROM loans")["plan"]
    assert server.ok("sql_explain", sql="SELECT pg_sleep(600) FROM loans", type="validate")["plan"] == "valid"
    events = server.client().http.get(f"{ADMIN}/audit/events", params={"tool_name": "sql_explain"}).json()["data"]
    assert {event["connection"] for event in events} == {"db"}


@pytest.mark.parametrize(
    ("expression", "truncates"),
    [
        ("sum(fine) / count(*)", True),
        ("sum(fine) / 100", True),
        ("sum(deposit) / 7", False),
        ("avg(fine) / 7", False),
        ("sum(fine) / 7.0", False),
        ("sum(fine)::numeric / count(*)", False),
    ],
)
def test_warnings_follow_the_arithmetic_of_postgres(server, expression, truncates):
    result = server.ok("sql_query", sql=f"SELECT {expression} AS x FROM loans")
    assert isinstance(result["rows"][0]["x"], int) == truncates
    assert [warning["code"] for warning in result.get("warnings", ())] == ["precision_loss"] * truncates
    for warning in result.get("warnings", ()):
        assert float(rows(server, warning["corrected_sql"])[0][0]) > result["rows"][0]["x"]


def test_claims_rules_and_lint(server, warehouse, tmp_path):
    check = {"sql": "SELECT count(*)::int AS n FROM members", "expect": 20}
    properties = {"check": check, "definitions": [{"table": "library.public.members", "always": "town <> 'town9'"}]}
    page = {"slug": "size", "title": "Size", "body": "We have 20 members.", "properties": properties}
    server.client().http.post("/api/v1/portal/knowledge-pages", json=page).raise_for_status()
    server.settle()
    assert "holds" in json.dumps(server.ok("fetch", reference="size"))
    (tmp_path / "a.sql").write_text("SELECT $$;$$;\nSELECT count(*) FROM members;")
    assert "a.sql:2: broken_rule" in server.cli("lint", tmp_path / "a.sql").output
    warehouse.run("Library", "INSERT INTO members VALUES (21, 'town1', 'u1')")
    server.cli("check")
    server.settle()
    assert "sql_query" in json.dumps(server.ok("fetch", reference="size", user="analyst"))


def test_a_rule_on_versions_learns_what_never_changes_and_what_marks_the_current_row(server, warehouse):
    names = ("card", "step", "town", "is_current", "ended")
    rows = "(1, 1, 'a', false, 5), (1, 2, 'a', true, NULL), (2, 1, 'b', true, NULL)"
    source = f"(VALUES {rows}) cards ({', '.join(names)})"
    rule = SqlDefinition("", "latest", source, column="step", key=("card",), columns=("card", "step"))
    table = Table("", "cards", columns=tuple(map(Column, names)))

    observed = with_observations(rule, table, lambda sql: warehouse.run("Library", sql)[0])

    assert (observed.stable, observed.markers) == (("town",), ("is_current", "ended"))


def test_pg_stat_statements_is_imported_without_tacits_own_queries(server, warehouse):
    warehouse.run("Library", "SELECT pg_stat_statements_reset()")
    rows(server, "SELECT max(deposit) FROM loans")
    warehouse.run(
        "Library",
        "SELECT town, sum(fine)::numeric FROM loans JOIN members ON borrower = member_id "
        "WHERE lent_on > DATE '2024-01-01' - interval '1 day' AND branch = 'hill' GROUP BY 1 LIMIT 5",
    )
    output = server.cli("import", "queries", "pg_stat_statements").output
    assert "Imported 1 query" in output
    assert "could not be parsed" not in output


def test_doctor_warns_of_a_role_that_can_do_more_than_read(server, warehouse, tmp_path):
    def doctor(user):
        address = warehouse.address("Library", user)
        flags = ["--home", tmp_path, "--db", address]
        return run_tacit("doctor", *flags, env={"TACIT_EMBEDDING_PROVIDER": "none"}).stdout

    assert "warn  postgres db" in (output := server.cli("doctor").output)
    assert "is a superuser" in output
    warehouse.run("Library", "DROP ROLE IF EXISTS reader; CREATE ROLE reader LOGIN; GRANT SELECT ON loans TO reader")
    assert "ok    postgres db" in doctor("reader:hunter2")
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    warehouse.run("Library", "GRANT UPDATE ON loans TO reader")
    assert "may write to 1 table" in server.cli("doctor", "--db", warehouse.address("Library", "reader")).output


@pytest.mark.parametrize(
    "address", ["u:hunter2@127.0.0.1/d", "u@127.0.0.1/d?password=hunter2", "u:a/hunter2@127.0.0.1/d"]
)
def test_connect_never_prints_the_password(serve, address):
    result = serve(auth=False).cli("connect", "--db", f"postgresql://{address}")
    assert "hunter2" not in result.output + str(result.exception)
    assert "--db postgresql://u@127.0.0.1/d" in result.output or "percent-encoded" in str(result.exception)


def test_an_evaluation_runs_a_statement_on_the_engine_that_has_its_tables(serve, server, tmp_path):
    (tmp_path / "desk").mkdir()
    (tmp_path / "desk/members.csv").write_text("n\n1\n")
    tools = AgentTools(serve({"db": server.config["db"]}, data=tmp_path / "desk").client(), budget=3)
    for table, count in (("members", 1), ("loans", 3000)):
        assert tools.query({"sql": f"SELECT count(*) AS n FROM {table}"}).structured["rows"] == [{"n": count}]


def test_a_store_is_not_served(serve, warehouse):
    with postgres_database(warehouse.url) as dsn:
        server = serve({"db": dsn, "database": {"dsn": dsn}})
        assert "own store" in server.fails("sql_query", sql="SELECT * FROM audit_events")["message"]
        server.restart({"toolkits": {"postgres": {"config": {"allow_tacit_store": True}}}})
        assert server.ok("sql_query", sql="SELECT * FROM audit_events")["rows"]
        server.app.core.jobs.stop()


def test_an_export_streams_every_row_under_the_same_rules(server):
    sql = "SELECT l.*, tags, now() AS at, 1.5::numeric(3,1) AS d FROM loans l JOIN members ON borrower = member_id"
    for kind in ("csv", "parquet", "xlsx"):
        assert server.ok("trino_export", sql=sql, format=kind)["row_count"] == 3000
    assert "can't be told" in server.fails("trino_export", sql="SELECT top_band()", user="barred")["message"]


def test_every_command_that_takes_a_folder_takes_a_database():
    commands = [typer.main.get_command(build_cli([]))]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert ("--db" in flags) == ("--data" in flags), command.name
    assert len(commands) > 20
