"""What only a real Trino has: transactions, writes, users and a query log."""

import contextlib
import uuid
from concurrent.futures import CancelledError
from functools import partial

import pytest

from tacit.connectors.engine import QueryError, QueryRequest
from tacit.query.probe import probe
from tacit.references import TableName
from tests.query.conftest import trino_config
from tests.query.test_sql_tools import SLOW, last_audit_row, rows
from tests.support.server import merged
from tests.support.services import wait_until

pytestmark = pytest.mark.one_store


@pytest.fixture(scope="module")
def server(serve_for_module, trino_tables, names):
    config = trino_config(trino_tables, names, crawl={"enabled": False})
    local = config["toolkits"]["trino"]["instances"]["local"]
    others = {
        "writer": local | {"read_only": False},
        "personal": local | {"impersonate": True, "impersonate_as": "email_name", "allow_system_runtime": True},
        "typo": local | {"catalog": "memry"},
    }
    return serve_for_module(merged(config, {"toolkits": {"trino": {"default": "local", "instances": others}}}))


def engine_of(server, name="local"):
    connections = server.app.query.connections
    return connections.engine(connections.get("trino", name))


def states(trino, mark):
    log = f"SELECT state, error_code FROM system.runtime.queries WHERE query LIKE '%{mark}%' AND source = 'tacit'"
    return [tuple(row) for row in trino.rows(log)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM parcels MATCH_RECOGNIZE (ORDER BY sent_on MEASURES first(fee) AS f "
        "PATTERN (a {- b -} c{1,2}?) DEFINE b AS fee > prev(fee))",
        "WITH FUNCTION f(x bigint) RETURNS bigint BEGIN DECLARE y bigint DEFAULT 2; RETURN x * y; END "
        "SELECT f(fee) FROM parcels",
        "SELECT * FROM TABLE(exclude_columns(input => TABLE(depots), columns => DESCRIPTOR(town)))",
        "SHOW SESSION",
    ],
)
def test_reads_beyond_the_parser_still_run(server, sql):
    assert rows(server, sql)


def test_time_travel_is_left_for_trino_to_judge(server):
    error = server.fails("trino_query", sql="SELECT * FROM parcels FOR VERSION AS OF 3")
    assert "does not support versioned tables" in error["message"]


def test_the_read_only_transaction_stops_a_write_that_the_guard_missed(server):
    with pytest.raises(QueryError) as refusal:
        engine_of(server).execute(QueryRequest("INSERT INTO depots VALUES (9, 'x')", enforce_read_only=True))
    assert refusal.value.name == "READ_ONLY_VIOLATION"
    assert len(rows(server, "TABLE depots")) == 3


def test_only_trino_execute_on_a_writable_connection_writes(server):
    create = "CREATE VIEW v_towns AS SELECT town FROM depots"
    assert "trino_execute" in server.fails("trino_query", sql=create, connection="writer")["hint"]
    server.ok("trino_execute", sql=create, connection="writer")
    assert "SELECT town" in str(rows(server, "SHOW CREATE VIEW v_towns"))
    server.ok("trino_execute", sql="DROP VIEW v_towns", connection="writer")
    made = server.ok("trino_execute", sql="CREATE TABLE copied AS TABLE depots", connection="writer")
    assert made["update_count"] == 3
    assert "retry" not in server.fails("trino_execute", sql="DROP TABLE copie", connection="writer")
    server.ok("trino_execute", sql="DROP TABLE copied", connection="writer")


def test_a_timeout_and_a_row_limit_both_stop_the_query_in_trino(server, trino):
    late, long = uuid.uuid4().hex, uuid.uuid4().hex
    server.fails("trino_query", sql=f"/* {late} */ {SLOW}", timeout_seconds=1)
    assert "timed out" in last_audit_row(server)["error_message"]
    server.ok("trino_query", sql=f"/* {long} */ SELECT orderkey FROM tpch.sf1000.orders", limit=5)
    for mark in (late, long):
        wait_until(lambda mark=mark: states(trino, mark) == [("FAILED", "USER_CANCELED")], "the query to stop", 20)


def test_a_client_sees_progress_and_its_cancellation_reaches_trino(server, trino):
    mark, steps = uuid.uuid4().hex, []

    async def note(done, total, message):
        steps.append(message)

    portal, session = server.client()._connection
    running = portal.start_task_soon(
        partial(session.call_tool, "trino_query", {"sql": f"/* {mark} */ {SLOW}"}, progress_callback=note)
    )
    wait_until(lambda: steps, "progress", 20)
    running.cancel()
    with contextlib.suppress(CancelledError):
        running.result()
    wait_until(lambda: states(trino, mark) == [("FAILED", "USER_CANCELED")], "the query to stop", 20)
    wait_until(lambda: "cancelled" in last_audit_row(server)["error_message"], "the audit row", 20)


def test_queries_run_as_the_caller_only_where_that_is_set(server):
    sql = "SELECT current_user AS who"
    assert rows(server, sql, user="analyst") == [{"who": "tacit"}]
    assert rows(server, sql, user="analyst", connection="personal") == [{"who": "analyst"}]


def test_system_runtime_opens_by_setting(server):
    assert rows(server, "SELECT state FROM system.runtime.nodes", connection="personal") == [{"state": "active"}]


def test_the_crawlers_view_has_columns_and_statistics(server, names):
    engine = engine_of(server)
    depots = next(table for table in engine.tables("memory", names.post) if table.name.table == "depots")
    assert [(column.name, column.type) for column in depots.columns] == [("depot_id", "bigint"), ("town", "varchar")]
    statistics = engine.statistics(TableName("tpch", "tiny", "region"))
    assert (statistics.row_count, statistics.columns["regionkey"].high) == (5, "4")
    assert engine.table(TableName("nowhere", "a", "b")) is None
    with pytest.raises(QueryError):
        engine.tables("memory", "no_such_schema")


def test_a_probe_names_the_setting_to_mend(server):
    connections = server.app.query.connections
    assert probe(connections, connections.get("trino", "local")).ok
    failed = probe(connections, connections.get("trino", "typo"))
    assert (failed.ok, failed.remedy) == (False, "Set catalog to one of: memory.")


def test_a_data_folder_is_served_beside_a_configured_trino(serve, trino_tables, names, tmp_path):
    (tmp_path / "desk").mkdir()
    (tmp_path / "desk" / "notes.csv").write_text("n\n7\n")
    server = serve(trino_config(trino_tables, names, crawl={"enabled": False}), data=tmp_path / "desk")
    assert rows(server, "SELECT n FROM notes") == rows(server, "TABLE desk.main.notes") == [{"n": 7}]
    assert len(rows(server, f"TABLE memory.{names.post}.depots")) == 3


def test_a_date_mistaken_for_a_timestamp_column_is_corrected_without_losing_the_last_day(server):
    server.ok(
        "trino_execute", sql="CREATE VIEW scans AS SELECT TIMESTAMP '2025-01-31 09:00' seen_ts", connection="writer"
    )
    error = server.fails("trino_query", sql="SELECT count(*) n FROM scans s WHERE s.seen_date <= DATE '2025-01-31'")
    retried = server.ok("trino_query", error["retry"]["arguments"])
    server.ok("trino_execute", sql="DROP VIEW scans", connection="writer")
    assert retried["rows"] == [{"n": 1}]


@pytest.mark.parametrize(("condition", "hint"), [("sent_on = '2025-03-01'", "DATE '"), ("state ILIKE 's%'", "lower(")])
def test_habits_from_other_dialects_get_their_remedy(server, condition, hint):
    assert hint in server.fails("trino_query", sql=f"SELECT 1 FROM parcels WHERE {condition}")["hint"]


def test_the_default_schema_given_as_a_connection_is_listed(serve, trino_tables, names):
    server = serve(trino_config(trino_tables, names, crawl={"enabled": False}))
    assert "parcels" in server.ok("trino_browse", connection=names.post)["items"]


@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ("{} LIMIT 700", 700),
        ("{} ORDER BY 1 OFFSET 5 LIMIT 3", 3),
        ("({0} LIMIT 2) UNION ALL ({0} LIMIT 900)", 902),
        ("SELECT * FROM ({} LIMIT 2), UNNEST(sequence(1, 400))", 800),
        ("SELECT 1 FROM ({} LIMIT 900) ORDER BY 1 FETCH FIRST 1 ROW WITH TIES", 900),
        ("SHOW STATS FOR ({} LIMIT 1)", 2),
    ],
)
def test_a_query_with_a_limit_gives_all_its_rows_and_is_logged_as_finished(server, trino, shape, count):
    mark = uuid.uuid4().hex
    sql = shape.format(f"SELECT /* {mark} */ orderkey FROM tpch.tiny.orders")
    stats = server.ok("trino_query", sql=sql)["stats"]
    assert (stats["row_count"], stats["truncated"]) == (count, False)
    wait_until(lambda: states(trino, mark) == [("FINISHED", None)], "the query to finish", seconds=30)
