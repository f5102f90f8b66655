import pytest

from tests.catalog.metadata import described, found, load, made_from, mcp, table_of, urn, write_mill


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    server = serve_for_module(data=write_mill(tmp_path_factory.mktemp("data")))
    load(
        server,
        described("north.mill.stock.sacks", "Hessian, from the one instance."),
        made_from("attic.a.totals", "north.mill.stock.sacks"),
        described("north.mill.stock.growers", "North."),
        described("south.mill.stock.growers", "South."),
        described("Mill.Stock.Deliveries", "Mixed case."),
        described("MILL.STOCK.DELIVERIES", "Upper case."),
        described(urn("mill.office.wages", env="DEV"), "Only a trial."),
        described("attic.a.stones", "One."),
        described("attic.b.stones", "Another."),
        described("attic.a.old_stones", "DEPRECATED. Do not use totals; replaced by the stones table."),
        described("attic.a.wear", "Wear by week, derived from old stones. Compare with totals."),
        described("attic.a.tally", "A pre-aggregated tally. For detail see attic.b.stones."),
        mcp("attic.a.totals", "deprecation", deprecated=True, note="Superseded by `mill`.`stock`.`growers`."),
    )
    return server


def test_a_lone_entry_under_a_platform_instance_describes_the_live_table(server):
    sacks = table_of(server, "sacks")

    assert (sacks.description, sacks.source_urn) == ("Hessian, from the one instance.", urn("north.mill.stock.sacks"))
    assert table_of(server, "north.mill.stock.sacks").urn == urn("sacks")
    assert found(server, "hessian")[0] in sacks.urns
    assert [node["name"] for node in server.ok("datahub_get_lineage", urn="sacks")["nodes"]] == ["attic.a.totals"]


@pytest.mark.parametrize(
    ("name", "candidates"),
    [
        ("mill.stock.growers", {urn("north.mill.stock.growers"): "North.", urn("south.mill.stock.growers"): "South."}),
        (
            "mill.stock.deliveries",
            {urn("MILL.STOCK.DELIVERIES"): "Upper case.", urn("Mill.Stock.Deliveries"): "Mixed case."},
        ),
        ("mill.office.wages", {urn("mill.office.wages", env="DEV"): "Only a trial."}),
    ],
)
def test_candidates_are_reported_and_none_is_used(server, name, candidates):
    entity = server.ok("datahub_get_entity", urn=name)

    assert entity["candidates"] == list(candidates)
    assert "description" not in entity
    assert {each: server.ok("datahub_get_entity", urn=each)["description"] for each in candidates} == candidates


def test_a_short_name_of_two_tables_is_an_error_that_lists_both(server):
    error = server.fails("datahub_get_schema", urn="stones")

    assert error["candidates"] == [urn("attic.a.stones"), urn("attic.b.stones")]
    assert server.ok("datahub_get_entity", urn="B.Stones")["description"] == "Another."


def test_a_connection_names_its_platform_instance_environment_and_catalog(serve, tmp_path):
    naming = {"platform": "hive", "platform_instance": "North", "env": "QA", "catalog_mapping": {"mill": "granary"}}
    server = serve({"toolkits": {"trino": {"config": naming}}}, data=write_mill(tmp_path))
    ours = urn("North.granary.stock.sacks", "hive", "QA")
    load(
        server,
        described(ours, "Ours."),
        described("sacks", "Not ours."),
        described(urn("North.granary.stock.bins", "hive", "QA"), "Bins."),
    )

    entity = server.ok("datahub_get_entity", urn="mill.stock.sacks")

    assert (entity["urn"], entity["description"], entity["query_table"]) == (ours, "Ours.", "mill.stock.sacks")
    assert server.ok("trino_query", sql="SELECT 1 FROM mill.stock.sacks")["semantic_context"]["description"] == "Ours."
    assert server.ok("datahub_get_schema", urn="bins")["name"] == "mill.stock.bins"


def test_replacements_and_sources_are_read_from_prose(server):
    assert table_of(server, "attic.a.old_stones").deprecation.replacement == "attic.a.stones"
    assert table_of(server, "attic.a.totals").deprecation.replacement == "mill.stock.growers"
    assert table_of(server, "attic.a.wear").derived_from == (urn("attic.a.old_stones"),)
    assert table_of(server, "attic.a.tally").derived_from == (urn("attic.b.stones"),)
    assert table_of(server, "attic.a.stones").derived_from == ()


def test_tables_are_found_by_mention_column_and_value(server):
    catalog, caller = server.app.catalog.catalog, server.caller()

    mentioned = catalog.mentioned_in(caller, "Old stones, sacks.grams and stones. See attic.a.wear, or one grower.")

    assert [table.short_name for table in mentioned] == ["old_stones", "sacks", "wear"]
    assert [t.short_name for t in catalog.mentioned_in(caller, "one grower", inflected=True)] == ["growers"]
    assert [t.short_name for t in catalog.with_columns(caller, ["Grower_ID"])["grower_id"]] == ["wages", "sacks"]
    assert [t.short_name for t in catalog.with_values(caller, ["spelt", "oats"])["spelt"]] == ["sacks"]
