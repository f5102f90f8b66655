import uuid
from dataclasses import replace

import pytest

from tacit.catalog.ingest.jobs import WATCH
from tacit.connectors.trino import TrinoEngine
from tacit.store.tables.catalog import live
from tests.catalog.metadata import (
    conditions,
    edited,
    field,
    found,
    load,
    made_from,
    mcp,
    table_of,
    tags,
    urn,
    write_mill,
    write_table,
)


def look_again(server):
    server.app.core.jobs.enqueue(WATCH)
    server.settle()


def stored_samples(server):
    with server.app.core.store.read() as db:
        return " ".join(row.profile or "" for row in db.execute(live.select()))


def record(server, *events):
    seen = []
    for event in events:
        server.app.core.jobs.subscribe(event, "test", lambda job: seen.append((job.kind.split(":")[0], job.payload)))
    return seen


@pytest.fixture
def folder(tmp_path):
    return write_mill(tmp_path)


def test_a_small_folder_has_values_ranges_and_joins_once_it_is_ready(serve, folder):
    server = serve(data=folder)

    sacks = table_of(server, "sacks")

    assert (sacks.row_count, sacks.column("grain").values.values) == (60, ("Spelt", "rye", "wheat"))
    assert sacks.column("grain").values.complete
    assert sacks.column("grain").values.observed_at
    assert (sacks.column("milled_on").range.low, sacks.column("milled_on").range.high) == ("2031-03-01", "2031-03-28")
    assert sacks.column("grams").values is None
    assert (sacks.column("sack_id").number_range.high, sacks.column("sack_id").range) == ("59", None)
    assert (sacks.is_unique(["sack_id"]), sacks.is_unique(["grower_id"])) == (True, False)
    assert table_of(server, "growers").column("email").values is None
    assert conditions(server, "sacks") == {
        "sacks.grower_id = growers.id": ("inferred", "many_to_one"),
        "deliveries.sack_id = sacks.sack_id": ("inferred", "many_to_one"),
    }
    assert conditions(server, "growers")["wages.grower_id = growers.id"] == ("inferred", "one_to_one")
    assert urn("sacks") in found(server, "spelt")
    assert server.app.catalog.catalog.status(server.caller()).notice == ""


def test_changed_files_are_picked_up_and_unchanged_ones_left_alone(serve, folder):
    server = serve({"catalog": {"crawl": {"folder_interval": "1h"}}}, data=folder)
    server.settle()
    events = record(server, "table.changed", "table.dropped", "column.dropped")
    untouched = table_of(server, "growers").column("district").values.observed_at

    write_table(folder, "stock.sacks", "sack_id grain", [(1, "barley"), (2, "barley")])
    (folder / "stock" / "deliveries.csv").unlink()
    look_again(server)

    assert table_of(server, "sacks").column("grain").values.values == ("barley",)
    assert table_of(server, "deliveries") is None
    assert urn("deliveries") not in found(server, "deliveries docket")
    assert table_of(server, "growers").column("district").values.observed_at == untouched
    assert ("table.dropped", {"urn": urn("deliveries"), "name": "mill.stock.deliveries"}) in events
    assert {p["column"] for kind, p in events if kind == "column.dropped"} == {"grower_id", "grams", "milled_on"}
    assert [p["urn"] for kind, p in events if kind == "table.changed"] == [urn("sacks")]


def test_values_go_from_the_store_when_a_column_becomes_sensitive_and_are_not_sampled_again(serve, folder):
    server = serve({"catalog": {"values": {"max_age": "0s"}}}, data=folder)
    assert "wold" in stored_samples(server)
    secret = "urn:li:tag:6f1c"

    load(server, edited("growers", field("district", tagged="6f1c")), edited("sacks", field("grain", tagged="non_pii")))
    assert "wold" in stored_samples(server)
    load(server, mcp(secret, "tagProperties", name="PII"))

    assert "wold" not in stored_samples(server)
    assert urn("growers") not in found(server, "wold")
    look_again(server)
    assert "wold" not in stored_samples(server)
    assert table_of(server, "growers").column("blood_group").values
    assert table_of(server, "sacks").column("grain").values


def test_a_tag_upstream_or_on_the_whole_table_also_keeps_values_back(serve, folder):
    server = serve(data=folder)

    load(server, made_from("growers", "mill.raw.people"), mcp("mill.office.wages", "globalTags", tags("Confidential")))
    load(server, edited("mill.raw.people", field("blood_group", tagged="sensitive")))

    assert table_of(server, "growers").column("blood_group").values is None
    assert table_of(server, "growers").column("district").values
    assert "blood_group" not in stored_samples(server)
    assert "top" not in stored_samples(server)


def test_a_table_larger_than_the_limit_is_marked_incomplete(serve, folder):
    server = serve({"catalog": {"values": {"max_rows": 40}}}, data=folder)

    sacks = table_of(server, "sacks")

    assert not sacks.column("grain").values.complete
    assert not sacks.column("milled_on").range.complete
    assert sacks.is_unique(["sack_id"]) is None


@pytest.mark.parametrize("max_rows", [None, 5000])
def test_a_file_in_date_order_is_read_whole_or_sampled_across_its_length(serve, tmp_path, max_rows):
    rows = [(f"{2001 + n // 10_000}-06-01", "rye" if n < 100_001 else "oats") for n in range(110_000)]
    write_table(tmp_path / "mill", "stock.sacks", "milled_on grain", rows)
    server = serve({"catalog": {"values": {"max_rows": max_rows}}}, data=tmp_path / "mill")

    grain, milled_on = map(table_of(server, "sacks").column, ("grain", "milled_on"))

    assert (grain.values.values, grain.values.complete) == (("oats", "rye"), max_rows is None)
    assert (milled_on.range.low, milled_on.range.high) == ("2001-06-01", "2011-06-01")


def test_patterns_and_the_sampling_switch_remove_what_they_no_longer_cover(serve, folder):
    server = serve(data=folder)

    crawl = {"exclude": ["mill.office", "*.*.deliv*"], "sample_values": False}
    server.restart({"toolkits": {"trino": {"config": {"crawl": crawl}}}})

    assert [t.name for t in server.app.catalog.catalog.browse(server.caller()).tables] == [
        "mill.stock.growers",
        "mill.stock.sacks",
    ]
    assert stored_samples(server).strip() == ""


def test_a_join_that_succeeded_is_learned_but_one_between_two_unrelated_keys_is_not(serve, folder):
    server = serve(data=folder)

    for sql in (
        "SELECT 1 FROM mill.stock.deliveries d, mill.stock.growers g WHERE (carried = g.id AND g.id > 2)",
        "SELECT 1 FROM mill.stock.sacks s JOIN mill.stock.growers g ON s.sack_id = g.id",
    ):
        server.ok("trino_query", sql=sql)
    server.fails("trino_query", sql="SELECT oops FROM mill.stock.sacks s JOIN mill.stock.growers g ON s.grams = g.id")
    server.settle()

    observed = {text: how for text, how in conditions(server, "growers").items() if how[0] == "observed"}
    assert observed == {"deliveries.carried = growers.id": ("observed", "many_to_one")}


@pytest.fixture
def warehouse(trino):
    name = f"crawl_{uuid.uuid4().hex[:8]}"
    trino.rows(f"CREATE SCHEMA memory.{name}")
    trino.rows(
        f"CREATE TABLE memory.{name}.kilns AS SELECT * FROM (VALUES (1, 'gas', DATE '2031-01-05', 'x'), "
        f"(2, 'wood', DATE '2031-02-06', 'y'), (3, 'gas', NULL, 'x')) AS t(kiln_id, fuel, lit_on, \"odd \"\"name\")"
    )
    yield name
    for (table,) in trino.rows(f"SHOW TABLES FROM memory.{name}"):
        trino.rows(f"DROP TABLE memory.{name}.{table}")
    trino.rows(f"DROP SCHEMA memory.{name}")


def on_trino(trino, *include, **keys):
    instance = trino.instance | {"crawl": {"include": list(include)}} | keys
    return {"toolkits": {"trino": {"enabled": True, "instances": {"works": instance}}}}


def test_trino_is_crawled_in_the_background_and_follows_new_and_changed_tables(serve, trino, warehouse):
    few_rows = {"catalog": {"values": {"max_rows": 500}}}
    server = serve(on_trino(trino, f"memory.{warehouse}", "tpch.tiny.orders", read_only=False) | few_rows)
    server.settle()

    kilns = table_of(server, f"memory.{warehouse}.kilns")
    assert (kilns.column("fuel").values.values, kilns.column("fuel").values.complete) == (("gas", "wood"), True)
    assert (kilns.column("lit_on").range.high, kilns.column("kiln_id").unique) == ("2031-02-06", True)
    assert kilns.column('odd "name').values.values == ("x", "y")
    large = table_of(server, "tpch.tiny.orders")
    assert (large.row_count, large.column("orderdate").range.source) == (15_000, "statistics")
    assert not large.column("orderstatus").values.complete

    trino.rows(f"CREATE TABLE memory.{warehouse}.pots AS SELECT 1 AS kiln_id")
    server.ok("trino_query", sql=f"SELECT * FROM memory.{warehouse}.pots")
    server.ok("trino_execute", sql=f"INSERT INTO memory.{warehouse}.kilns VALUES (4, 'peat', NULL, 'x')")
    server.settle()

    assert table_of(server, f"memory.{warehouse}.pots").live
    assert "peat" in table_of(server, f"memory.{warehouse}.kilns").column("fuel").values.values


def test_where_queries_run_as_the_caller_nothing_is_sampled_and_names_follow_the_engine(serve, trino, warehouse):
    server = serve(on_trino(trino, f"memory.{warehouse}", impersonate=True))
    server.settle()
    kilns = f"memory.{warehouse}.kilns"

    assert table_of(server, kilns, "analyst").column("fuel").values is None
    assert stored_samples(server).strip() == ""
    # The shared Trino has no access rules, so a table that it stops listing stands in for one that it denies.
    trino.rows(f"DROP TABLE {kilns}")
    assert table_of(server, kilns, "colleague") is None
    assert urn(kilns) in server.app.catalog.catalog.access.barred(server.caller("colleague"))
    assert table_of(server, kilns, "analyst") is not None


def test_views_and_materialized_views_are_not_sampled(serve, trino, warehouse, monkeypatch):
    # No connector here has materialized views, so Trino's own answer to that one question is added to.
    trino.rows(f"CREATE TABLE memory.{warehouse}.summed AS SELECT 'gas' AS fuel")
    trino.rows(f"CREATE VIEW memory.{warehouse}.viewed AS SELECT 'gas' AS fuel")
    real = "SELECT name, catalog_name, schema_name FROM system.metadata.materialized_views"
    listed = f"({real} UNION ALL VALUES ('summed', 'memory', '{warehouse}'))"
    execute = TrinoEngine.execute
    monkeypatch.setattr(
        TrinoEngine,
        "execute",
        lambda engine, request: execute(
            engine, replace(request, sql=request.sql.replace("system.metadata.materialized_views", listed))
        ),
    )
    server = serve(on_trino(trino, f"memory.{warehouse}"))
    server.settle()
    for table in ("summed", "viewed"):
        name = {"connection": "works", "catalog": "memory", "schema": warehouse, "table": table}
        server.app.core.jobs.enqueue("catalog.table", table, name)
    server.settle()

    tables = [table_of(server, f"memory.{warehouse}.{name}") for name in ("kilns", "summed", "viewed")]
    trino.rows(f"DROP VIEW memory.{warehouse}.viewed")
    assert [table.column("fuel").values is not None for table in tables] == [True, False, False]
