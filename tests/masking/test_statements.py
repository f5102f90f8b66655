"""Masked columns in SQL, on a data folder, on Trino and on Postgres."""

import json
import os
import re
import uuid

import duckdb
import pytest

from tests.masking.clinic import MARKED, MASKS, VERSIONS, for_postgres, statement, table_queries
from tests.support.server import ADMIN

STATEMENTS = int(os.environ.get("TACIT_TEST_MASKED_STATEMENTS", "20"))
PERSONAS = {
    "masked": {"columns": MASKS},
    "hashed": {"columns": MASKS | {"mask_with": "hash"}},
    "confined": {"columns": MASKS, "tables": {"deny": ["*.*.elsewhere"]}},
    "tpch": {"columns": {"mask": ["orderstatus"]}},
}


@pytest.fixture(scope="module")
def on_folder(serve_for_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("masking") / "clinic"
    for version in VERSIONS:
        (folder / version).mkdir(parents=True)
        for table, rows in table_queries(version).items():
            duckdb.sql(rows).write_parquet(str(folder / version / f"{table}.parquet"))
    server = serve_for_module(data=folder, personas=PERSONAS)
    server.schema = "clinic.{}".format
    return server


@pytest.fixture(scope="module")
def on_trino(serve_for_module, trino):
    schema = f"memory.m{uuid.uuid4().hex[:8]}_{{}}".format
    for version in VERSIONS:
        trino.rows(f"CREATE SCHEMA {schema(version)}")
        for table, rows in table_queries(version).items():
            trino.rows(f"CREATE TABLE {schema(version)}.{table} AS {rows}")
    crawl = {"include": [schema("*"), "tpch.tiny.orders"], "sample_values": False}
    toolkit = {"enabled": True, "instances": {"w": trino.instance | {"crawl": crawl, "read_only": False}}}
    server = serve_for_module({"toolkits": {"trino": toolkit}}, personas=PERSONAS)
    server.settle()
    server.schema = schema
    yield server
    for version in VERSIONS:
        for (table,) in trino.rows(f"SHOW TABLES FROM {schema(version)}"):
            trino.rows(f"DROP TABLE {schema(version)}.{table}")
        trino.rows(f"DROP SCHEMA {schema(version)}")


@pytest.fixture(scope="module")
def on_postgres(serve_for_module, warehouse):
    address = warehouse.create("clinic")
    for version in VERSIONS:
        tables = (f"CREATE TABLE {version}.{table} AS {rows}" for table, rows in table_queries(version).items())
        warehouse.run("clinic", "; ".join([f"CREATE SCHEMA {version}", *tables]))
    server = serve_for_module({"db": address}, personas=PERSONAS)
    server.settle()
    server.schema = "clinic.{}".format
    return server


@pytest.fixture(scope="module", params=["on_folder", "on_trino"])
def server(request, postgres_or_none):
    return request.getfixturevalue(request.param)


def ask(server, sql, user="masked", version="one", tool="trino_query"):
    if server.settings.has_postgres:
        tool, sql = "sql_query", for_postgres(sql)
    reply = server.client(user).call(tool, sql=sql.replace("@", server.schema(version)))
    assert user == "admin" or not MARKED.search(reply.text + json.dumps(reply.structured)), sql
    return reply


def rows(server, sql, user="masked", version="one"):
    reply = ask(server, sql, user, version)
    assert not reply.is_error, reply.text
    return [list(row.values()) for row in reply.structured["rows"]]


def answer(reply):
    """Where several rows fail, an engine may report any of them."""
    if reply.is_error:
        return reply.error["code"], re.sub(r"line \d+:\d+|ward\d|\d+", "", reply.error["message"])
    return reply.structured["columns"], reply.structured["rows"]


@pytest.mark.parametrize("engine", ["on_folder", "on_trino", "on_postgres"])
def test_a_masked_persona_gets_what_anyone_would_if_the_columns_were_null(request, postgres_or_none, engine):
    server = request.getfixturevalue(engine)
    failed = revealing = 0
    for seed in range(STATEMENTS):
        sql = statement(seed)
        blank = ask(server, sql, "admin", "nil")
        assert answer(ask(server, sql, "masked", "one")) == answer(blank), sql
        assert answer(ask(server, sql, ["masked", "confined"][seed % 2], "two")) == answer(blank), sql
        if seed % 2:
            clear = ask(server, sql, "admin")
            revealing += answer(clear) != answer(blank)
            failed += clear.is_error and bool(MARKED.search(clear.text))
            ask(server, sql, "hashed")
    # Without masks, these statements do show the values, also in errors.
    assert revealing > STATEMENTS / 4
    assert failed > 0
    for user in ("masked", "confined", "hashed"):
        events = server.client().http.get(
            f"{ADMIN}/audit/events", params={"user_id": f"apikey:{user}", "per_page": 200}
        )
        assert len(events.json()["data"]) >= 10
        assert not MARKED.search(events.text)


def test_the_result_names_the_masked_columns_that_it_may_have_used(server):
    patients = f"{server.schema('one')}.patients"
    assert ask(server, "SELECT upper(alias) FROM @.patients").structured["masked_columns"] == {
        f"{patients}.alias": "null"
    }
    assert len(ask(server, "SELECT * FROM @.patients", "hashed").structured["masked_columns"]) == 3
    assert "masked_columns" not in ask(server, "SELECT count(*), max(ward) FROM @.patients").structured
    described = server.ok("trino_describe_table", table=patients, include_sample=True, user="masked")
    assert [column["name"] for column in described["columns"] if column.get("masked")] == ["alias", "pin", "born"]
    assert {row["alias"] for row in described["sample"]} == {None}


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM @.patients TABLESAMPLE BERNOULLI (100)",
        "SELECT @.visits.fee, ward FROM @.visits JOIN @.patients ON @.visits.id = patients.id ORDER BY 1, 2",
        "SELECT table_name FROM information_schema.tables WHERE FALSE".replace("information", "CATALOG.information"),
        "DESCRIBE @.patients",
        "SHOW TABLES FROM @",
    ],
)
def test_what_uses_no_masked_column_is_unchanged(server, sql):
    sql = sql.replace("CATALOG", server.schema("one").partition(".")[0])
    assert rows(server, sql) == rows(server, sql, "confined") == rows(server, sql, "admin")


def test_tables_of_one_name_in_two_schemas_stay_apart(server):
    one, two = (f"{server.schema(version)}.patients" for version in ("one", "two"))
    sql = f"SELECT {one}.id, {two}.id, {two}.alias FROM {one} JOIN {two} ON {one}.id = {two}.id + 7"
    assert rows(server, sql) == [[8, 1, None]]


def test_a_hash_still_joins_and_counts(server):
    sql = "SELECT count(*), count(DISTINCT alias), count(DISTINCT pin) FROM @.patients JOIN @.visits ON alias = seen_as"
    assert rows(server, sql, "hashed") == rows(server, sql, "admin") == [[32, 4, 8]]
    assert rows(server, "SELECT count(*) FROM @.patients WHERE alias IS NULL", "hashed", "two") == [[2]]
    ((hashed, plain),) = rows(
        server, "SELECT pin, lower(to_hex(sha256(to_utf8('73105' || '0001')))) FROM @.patients WHERE id = 1", "hashed"
    )
    assert len(hashed) == 32
    assert hashed not in plain


def test_statistics_and_plans_show_no_value_and_no_key(server):
    for sql in ("SHOW STATS FOR @.patients", "SHOW STATS FOR (SELECT * FROM @.patients WHERE id > 0)"):
        assert [row[0] for row in rows(server, sql)] == ["id", "alias", "pin", "born", "ward", None]
        assert rows(server, sql, "hashed")
    for explain in ("EXPLAIN", "EXPLAIN ANALYZE", "EXPLAIN (TYPE DISTRIBUTED)"):
        assert rows(server, f"{explain} SELECT * FROM @.patients")
        assert "hashed" in ask(server, f"{explain} SELECT * FROM @.patients", "hashed").error["message"]
    assert rows(server, "EXPLAIN (TYPE VALIDATE) SELECT * FROM @.patients", "hashed") == [[True]]
    assert ask(server, "EXPLAIN (TYPE IO) SELECT id FROM @.patients").error["code"] == "unauthorized"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM TABLE(exclude_columns(input => TABLE(@.patients), columns => DESCRIPTOR(id)))",
        "SELECT * FROM (VALUES 1) limit, @.patients",
        "SELECT ??? FROM @.patients",
    ],
)
def test_a_statement_that_cannot_be_analysed_is_refused(server, sql):
    assert "can't be told for certain" in ask(server, sql).error["message"]


def test_a_wrong_name_is_still_corrected(server):
    assert "one.patients" in ask(server, "SELECT * FROM @.patient").error["hint"]
    assert "ward" in ask(server, "SELECT wart FROM @.patients").error["hint"]


def test_a_plan_does_not_list_the_values_of_a_partition_column(on_trino):
    sql = "EXPLAIN SELECT orderkey FROM tpch.tiny.orders"
    assert "[[F], [O], [P]]" in ask(on_trino, sql, "admin").text
    plan = rows(on_trino, sql, "tpch")[0][0]
    assert "TableScan" in plan
    assert "[F]" not in plan


def test_a_new_table_or_column_is_closed_until_it_is_known(on_trino, trino):
    schema = on_trino.schema("one")
    trino.rows(f"CREATE TABLE {schema}.fresh AS SELECT id FROM {schema}.patients")
    assert "not yet known" in ask(on_trino, "SELECT * FROM @.fresh").error["message"]
    on_trino.settle()
    assert len(rows(on_trino, "SELECT * FROM @.fresh")) == 8

    trino.rows(f"DROP TABLE {schema}.fresh")
    trino.rows(f"CREATE TABLE {schema}.fresh AS SELECT id, pin FROM {schema}.patients")
    assert rows(on_trino, "SELECT * FROM @.fresh WHERE id = 1") == [[1]]
    assert "not yet known" in ask(on_trino, "SELECT pin FROM @.fresh").error["message"]
    on_trino.settle()
    assert rows(on_trino, "SELECT * FROM @.fresh WHERE id = 1") == [[1, None]]
    assert ask(on_trino, "SELECT * FROM system.metadata.catalogs").error["code"] == "unauthorized"


def test_a_write_cannot_copy_or_probe_a_masked_column(on_trino):
    def write(sql):
        return ask(on_trino, sql, tool="trino_execute")

    for sql in (
        "CREATE TABLE @.copy AS SELECT alias AS a FROM @.patients",
        "CREATE VIEW @.copy AS TABLE @.patients",
        "DELETE FROM @.patients WHERE alias > 'w'",
        "ALTER TABLE @.patients RENAME COLUMN alias TO clear",
    ):
        assert write(sql).error["code"] == "unauthorized", sql
    assert not write("CREATE TABLE @.scratch AS SELECT 1 AS a").is_error
