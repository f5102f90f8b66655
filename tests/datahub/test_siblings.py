"""What DataHub's own ingestion writes: one table under several URNs, and its details in entities of their own."""

import json
import random
from contextlib import closing

import pytest

from tests.catalog.metadata import described, field, found, load, mcp, schema, tags, urn, write_mill, write_table
from tests.datahub.standin import TOKEN, StandIn

SACKS, WAGES, GROWERS = urn("sacks"), urn("mill.office.wages"), urn("growers")
DBT_SACKS, DBT_WAGES = urn("mill.stock.sacks", "dbt"), urn("mill.office.wages", "dbt")
HIVE_GROWERS, DBT_GROWERS = urn("stock.growers", "hive"), urn("farm.stock.growers", "dbt")
HIVE_WAGES, HIVE_BONUSES = urn("office.wages", "hive"), urn("office.bonuses", "hive")
DBT_ELSEWHERE, S3_SCANS = urn("other.shop.tills", "dbt"), urn("west.scans.example/dockets", "s3")
COLUMN = f"urn:li:schemaField:({DBT_SACKS},grain)"
PAY_CHECK, PAY_COLUMN = "urn:li:assertion:pay", f"urn:li:schemaField:({DBT_WAGES},band)"


def siblings(entity, *others, primary):
    return mcp(entity, "siblings", siblings=others, primary=primary)


def lineage(entity, *upstreams):
    return mcp(entity, "upstreamLineage", upstreams=[{"dataset": each} for each in upstreams])


def assertion(name, outcome):
    detail = {"dataset": DBT_SACKS, "nativeType": name, "fields": [f"urn:li:schemaField:({DBT_SACKS},grams)"]}
    yield mcp(f"urn:li:assertion:{name}", "assertionInfo", type="DATASET", datasetAssertion=detail)
    yield mcp(f"urn:li:assertion:{name}", "assertionRunEvent", result={"type": outcome})


SAMPLED = {"partitionSpec": {"type": "QUERY", "partition": "SAMPLE"}, "rowCount": 9000}
METADATA = [
    # A dbt model: only lineage ties it to its table.
    lineage(SACKS, DBT_SACKS),
    described(DBT_SACKS, "Flour as it leaves the stones.", customProperties={"dbt_unique_id": "m", "tier": "gold"}),
    schema(DBT_SACKS, field("grams", description="Without the sacking.")),
    mcp(DBT_SACKS, "ownership", owners=[{"owner": "urn:li:corpuser:miller"}]),
    mcp(DBT_SACKS, "subTypes", typeNames=["Model"]),
    mcp(DBT_SACKS, "viewProperties", viewLogic="SELECT * FROM {{ ref('wages') }}"),
    lineage(DBT_SACKS, DBT_GROWERS, DBT_WAGES),
    mcp("urn:li:structuredProperty:security", "propertyDefinition", displayName="Security"),
    mcp(
        COLUMN,
        "structuredProperties",
        properties=[{"propertyUrn": "urn:li:structuredProperty:security", "values": [{"string": "pii"}]}],
    ),
    *assertion("not_null", "FAILURE"),
    *assertion("positive", "SUCCESS"),
    # Trino and dbt each name the Hive table, and not each other.
    siblings(GROWERS, HIVE_GROWERS, primary=False),
    mcp(HIVE_GROWERS, "globalTags", tags("rural")),
    mcp(HIVE_GROWERS, "documentation", documentations=[{"documentation": "Kept since the enclosures."}]),
    siblings(DBT_GROWERS, HIVE_GROWERS, primary=True),
    described(DBT_GROWERS, "Farms that bring us grain."),
    # A dbt source, of a table that DataHub has no entity for.
    mcp(DBT_WAGES, "subTypes", typeNames=["Source"]),
    lineage(DBT_WAGES, WAGES),
    described(DBT_WAGES, "Secret pay packets."),
    schema(DBT_WAGES, field("pence", description="Secret sum.")),
    mcp(PAY_CHECK, "assertionInfo", description="Secret limit.", customAssertion={"entity": DBT_WAGES}),
    mcp(PAY_COLUMN, "documentation", documentations=[{"documentation": "Secret band."}]),
    described(DBT_ELSEWHERE, "In another warehouse."),
    mcp(urn("heavy"), "viewProperties", viewLogic="SELECT * FROM stock.sacks"),
    mcp(urn("heavy"), "datasetProfile", fieldProfiles=[{"fieldPath": "id", "uniqueCount": 90}], **SAMPLED),
    schema(urn("heavy"), "id"),
    mcp(urn("paid"), "viewProperties", viewLogic="SELECT * FROM office.wages"),
    described(S3_SCANS, "Scanned dockets."),
    mcp(S3_SCANS, "dataPlatformInstance", instance="urn:li:dataPlatformInstance:(urn:li:dataPlatform:s3,west)"),
]
CLERK = {"schemas": {"deny": ["mill.office"]}, "objects": {"deny": ["scans.example/"]}}


@pytest.fixture(scope="module")
def hub():
    with closing(StandIn()) as started:
        yield started


@pytest.fixture(scope="module", params=["imported", "synced"])
def server(request, serve_for_module, tmp_path_factory, hub):
    config = {"knowledge": {"catalog_index": {"enabled": False}}, "datahub_sync": {"write_wait": "20s"}}
    config["toolkits"] = {"datahub": {"enabled": True, "instances": {"hub": {"url": hub.url, "token": TOKEN}}}}
    server = serve_for_module(config, data=write_mill(tmp_path_factory.mktemp("data")), personas={"clerk": CLERK})
    for item in METADATA:
        hub.store(item["entityUrn"], item["aspectName"], json.loads(json.dumps(item["aspect"]["json"])))
    if request.param == "synced":
        assert not server.app.datahub.sync.run().skipped
    else:
        assert not load(server, *METADATA).problems
    return server


def entity(server, name, user="admin"):
    return server.ok("datahub_get_entity", urn=name, user=user)


def test_what_any_sibling_says_reaches_the_tables_queries(server):
    sacks = json.dumps(server.ok("trino_query", sql="SELECT sum(grams) FROM stock.sacks"))
    growers = json.dumps(server.ok("trino_query", sql="SELECT count(*) FROM stock.growers"))

    assert all(text in sacks for text in ("leaves the stones", "Without the sacking", "miller", "gold"))
    assert all(text in growers for text in ("bring us grain", "since the enclosures", "rural"))
    assert "dbt_unique_id" not in sacks
    assert entity(server, WAGES)["description"] == "Secret pay packets."


def test_siblings_are_one_search_hit_one_entity_and_one_step_of_lineage(server):
    assert [hit for hit in found(server, "farms that bring grain") if "growers" in hit] == [GROWERS]
    assert {entity(server, name)["urn"] for name in (HIVE_GROWERS, DBT_GROWERS, "growers")} == {GROWERS}
    above = server.ok("datahub_get_lineage", urn=SACKS, direction="upstream", depth=3)
    assert {node["urn"] for node in above["nodes"]} == {GROWERS, WAGES}


def test_a_barred_table_shows_through_no_sibling_nor_a_namesake_that_nothing_pairs_it_with(server):
    load(server, *(described(name, "Secret pay, as Hive has it.") for name in (HIVE_WAGES, HIVE_BONUSES)))
    calls = [
        ("search", {"intent": "pay packets and bonuses, as Hive has them"}),
        ("datahub_browse", {"what": "datasets"}),
    ]
    calls += [("datahub_get_entity", {"urn": name}) for name in (PAY_CHECK, PAY_COLUMN)]
    for name in (DBT_WAGES, HIVE_WAGES, HIVE_BONUSES):
        calls += [("datahub_get_schema", {"urn": name}), ("datahub_get_entity", {"urn": name})]
        calls.append(("fetch", {"reference": name}))

    for tool, arguments in calls[:3] + calls[4:7]:
        assert "Secret" in server.client().call(tool, arguments).text
    for tool, arguments in calls:
        assert "Secret" not in server.client("clerk").call(tool, arguments).text
    open_to_clerk = [entity(server, name, "clerk") for name in (SACKS, urn("paid"))]
    assert "wages" not in json.dumps(
        [open_to_clerk, server.ok("datahub_get_lineage", urn=SACKS, direction="both", user="clerk")]
    )


def test_a_columns_structured_property_marks_it_personal(server):
    grain = server.app.catalog.catalog.table(server.caller(), SACKS).column("grain")
    assert (grain.properties, grain.is_pii, grain.values) == ({"security": "pii"}, True, None)


def test_a_failing_assertion_a_views_sql_and_a_sampled_row_count_are_shown(server):
    assert [each["title"] for each in entity(server, SACKS)["incidents"]] == ["Failing check: not_null on grams"]
    heavy = entity(server, urn("heavy"), "clerk")
    assert (heavy["view_definition"], heavy["row_count"]) == ("SELECT * FROM stock.sacks", 9000)
    assert server.app.catalog.catalog.table(server.caller(), urn("heavy")).column("id").unique is None


def test_an_s3_datasets_platform_instance_is_no_part_of_its_bucket(server):
    assert entity(server, S3_SCANS)["s3_location"] == "s3://scans.example/dockets"
    assert "Scanned" not in server.client("clerk").call("datahub_get_entity", urn=S3_SCANS).text


def test_a_promotion_is_written_to_the_primary_sibling_and_a_tag_is_taken_off_whichever_has_it(server, hub):
    changes = [
        {"change_type": "update_description", "target": "", "detail": "Tenants count as growers."},
        {"change_type": "remove_tag", "target": "", "detail": "rural"},
    ]
    applied = server.ok("apply_knowledge", user="steward", action="apply", entity_urn=GROWERS, changes=changes)

    written = hub.aspects_of(DBT_GROWERS)["editableDatasetProperties"][0]["description"]
    assert written.startswith("Farms that bring us grain.") and "Tenants count" in written
    assert (list(hub.aspects_of(GROWERS)), hub.aspects_of(HIVE_GROWERS)["globalTags"][0]) == (["siblings"], tags())
    server.ok("apply_knowledge", user="steward", action="rollback", changeset_id=applied["changeset_id"])
    assert hub.aspects_of(DBT_GROWERS)["editableDatasetProperties"][0] == {}
    assert hub.aspects_of(HIVE_GROWERS)["globalTags"][0] == tags("rural")


def test_a_sync_leaves_out_the_dbt_models_of_other_warehouses(server):
    model = server.app.catalog.catalog.table(server.caller(), DBT_ELSEWHERE)
    assert (model is None) == ("datahub:hub" in server.app.catalog.catalog.table(server.caller(), SACKS).sources)


def test_patches_pair_and_part_siblings_and_set_a_products_assets(server):
    def patch(name, aspect, op, path, value=None):
        return mcp(name, aspect, [{"op": op, "path": path, "value": value}], change="PATCH")

    own, glue, product = urn("deliveries"), urn("carts.deliveries", "glue"), "urn:li:dataProduct:flour"
    paired = load(
        server,
        described(glue, "By cart."),
        patch(own, "siblings", "add", f"/siblings/{glue}", glue),
        patch(own, "siblings", "add", "/primary", True),
        patch(product, "dataProductProperties", "add", "/assets", [{"destinationUrn": each} for each in (own, SACKS)]),
        patch(product, "dataProductProperties", "remove", f"/assets/{SACKS}"),
    )
    assert (paired.problems, entity(server, own)["description"], entity(server, product)["assets"]) == (
        [],
        "By cart.",
        [own],
    )

    load(server, patch(own, "siblings", "remove", f"/siblings/{glue}"))
    assert ("description" in entity(server, own), entity(server, glue)["description"]) == (False, "By cart.")


def test_two_tables_that_can_each_be_queried_stay_two_and_share_notes_only_if_namesakes(server):
    beneath, copy, view = urn("store.bins", "hive"), urn("lake.store.bins"), urn("mill.store.full_bins")
    named = (siblings(each, beneath, primary=True) for each in (urn("mill.store.bins"), copy, view))
    load(server, described(beneath, "Oak bins."), *named)

    shown = [entity(server, each) for each in (urn("mill.store.bins"), copy, view)]
    assert [each.get("description") for each in shown] == ["Oak bins.", "Oak bins.", None]
    assert len({each["urn"] for each in shown}) == 3


def test_the_order_in_which_siblings_and_their_live_table_arrive_does_not_matter(serve, tmp_path):
    server = serve(data=write_mill(tmp_path))
    for seed in range(4):
        name = f"stock.silo_{seed}"
        own, hive, model = urn(f"mill.{name}"), urn(name, "hive"), urn(f"farm.{name}", "dbt")
        steps = [siblings(hive, own, primary=False), lineage(hive, model), described(model, f"Silo {seed}."), None]
        random.Random(seed).shuffle(steps)
        for step in steps:
            if step:
                load(server, step)
            else:
                write_table(tmp_path / "mill", name, "id", [[1]])
                server.app.catalog.index_data_folder()
        table = server.app.catalog.catalog.table(server.caller(), model)
        assert (table.urn, table.live, table.description, table.upstreams) == (own, True, f"Silo {seed}.", ())
        assert load(server, *filter(None, steps)).tables == 1

    load(server, mcp(model, "status", removed=True))
    assert server.app.catalog.catalog.table(server.caller(), own).description == ""
