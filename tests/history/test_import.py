import gzip
import json

import pytest

from tacit.history.importer import ImportOutcome
from tests.catalog.metadata import conditions
from tests.history.ferry import SAILINGS, TICKETS, import_file, import_log, reads, write_ferry
from tests.support.server import run_tacit

ONE = "SELECT channel, count(*)\nFROM ferry.sales.tickets WHERE channel <> 'a;b' GROUP BY 1"
TWO = "SELECT sum(fare) AS café FROM tickets"


def event(sql, state="FINISHED", **more):
    context = {"user": "ines", "catalog": "ferry", "schema": "sales"}
    return {
        "metadata": {"query": sql, "queryState": state, **more},
        "context": context,
        "createTime": "2031-05-01T10:00:00Z",
    }


def manifest(*nodes):
    header = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "adapter_type": "duckdb"}
    return json.dumps({"metadata": header, "nodes": {f"node.{n}": node for n, node in enumerate(nodes)}})


def lines(*items):
    return "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items)


FILES = {
    "plain.sql": f"-- it's old; keep\n{ONE};\n\n/* ; */ {TWO};\n-- the end",
    "writes.sql": f"CREATE TABLE a AS {ONE};\nINSERT INTO b {TWO};\nDROP TABLE a; SHOW TABLES;",
    "log.jsonl": lines({"query": ONE, "user": "a", "time": "yesterday"}, {"Query": TWO, "user": None}),
    "list.json": json.dumps([{"query": ONE}, {"sql": TWO}], indent=1),
    "log.csv": f'user,query\na,"{ONE}"\n\nb,{TWO}\n',
    "titled.csv": f'Exported queries\n\nQUERY_TEXT;User Name\n"{ONE}";a\n{TWO};b\n',
    "events.log": lines(
        event(ONE, "QUEUED"), event(ONE, preparedQuery=None), {"eventPayload": event("EXECUTE s", preparedQuery=TWO)}
    )
    + "2031-05-01 INFO "
    + lines(event("SELECT max(fare) FROM tickets", "FAILED")),
    "manifest.json": manifest(
        {"resource_type": "model", "compiled_code": ONE},
        {"resource_type": "model", "compiled_sql": 'select fare::int from "ferry"."sales"."tickets"'},
        {"resource_type": "test", "compiled_code": "SELECT fare FROM tickets WHERE fare IS NULL"},
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_its_two_queries(server, tmp_path, name):
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        (tmp_path / name).write_bytes(FILES[name].replace("\n", "\r\n").encode(encoding))
        report = import_file(server, tmp_path / name)
        assert (report.counts[ImportOutcome.LEARNED], report.counts[ImportOutcome.UNPARSED], report.bad_files) == (
            2,
            0,
            [],
        )
        assert reads(server, TICKETS) == 2


def test_what_cannot_be_parsed_is_counted_and_placed_and_the_rest_is_kept(server, tmp_path):
    (tmp_path / "a.sql").write_text(f"SELECT 'oops FROM tickets;\n{ONE};\nSELEC 1;\n")
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(f'{{"query": \n{lines({"query": TWO}, [1])}'.encode()))
    (tmp_path / "c.csv").write_text("query\nSELECT fare, trip FROM tickets\n")
    (tmp_path / "d.csv").write_text("name,age\nx,1\n")
    (tmp_path / "manifest.json").write_text(manifest({"resource_type": "model", "raw_code": "{{ ref('x') }}"}))
    report = import_file(server, tmp_path)
    assert report.counts[ImportOutcome.LEARNED] == reads(server, TICKETS) == 2
    places = ["a.sql, line 1", "a.sql, line 4", "b.jsonl.gz, line 1", "b.jsonl.gz, line 3", "c.csv, line 2"]
    assert report.unparsed_at == [f"{tmp_path}/{place}" for place in places]
    assert ["column named `query`" in report.bad_files[0].message, "dbt compile" in report.bad_files[1].hint] == [1, 1]


def test_another_dialect_and_another_name_for_the_catalog(server):
    sql = "SELECT fare::text FROM prod.sales.tickets WHERE channel ILIKE $1"
    assert import_log(server, [sql], dialect="postgres").unknown_table == "prod.sales.tickets"
    assert reads(server, TICKETS) == 0
    import_log(server, [sql], dialect="postgres", catalog="ferry")
    assert reads(server, TICKETS) == 1


def test_one_dashboard_is_one_query_whoever_runs_it_and_however_often(server):
    dashboard = "/* run {n} */ SELECT count(*) FROM tickets WHERE fare > {n} AND trip IN ({trips})"
    runs = [(dashboard.format(n=n, trips="1, " * (n % 3) + "2"), f"viewer{n % 7}") for n in range(300)]
    retyped = [(f"select {name}.harbour from sailings {name}", "ines") for name in "abc"]
    import_log(server, [*runs, *retyped, ("SELECT harbour AS port FROM sailings", "omar")])
    assert (reads(server, TICKETS), reads(server, SAILINGS)) == (1, 2)


def test_joins_are_learned_through_ctes_and_counted_with_their_tables(server):
    sql = "WITH t AS (SELECT trip AS x FROM tickets) SELECT count(*) FROM t JOIN sailings s ON s.trip_no = t.x"
    import_log(server, [sql])
    assert conditions(server, "ferry.sales.tickets")["tickets.trip = sailings.trip_no"] == ("observed", "many_to_one")
    assert server.app.history.history.use(server.caller(), [TICKETS])[TICKETS].read_with == {SAILINGS: 1}


def test_the_command_needs_no_server_and_a_second_run_adds_nothing(tmp_path, server):
    (tmp_path / "old.sql").write_text(f"{ONE};\n{TWO};\nnonsense;\n")
    (tmp_path / "quiet.yaml").write_text("memory: {embedding: {provider: none}}")
    flags = "--data", write_ferry(tmp_path), "--home", tmp_path / "home", "--config", tmp_path / "quiet.yaml"
    alone = run_tacit("import", "queries", tmp_path / "old.sql", *flags)
    assert alone.returncode == 0, alone.stderr
    assert "Imported 2 queries" in alone.stdout and "1 could not be parsed" in alone.stdout
    assert "2 distinct and new" in server.cli("import", "queries", tmp_path / "old.sql", "--replace").output
    assert "0 distinct and new" in server.cli("import", "queries", tmp_path / "old.sql").output
    assert reads(server, TICKETS) == 2
