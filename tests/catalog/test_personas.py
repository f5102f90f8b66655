import json

import pytest

from tests.catalog.metadata import (
    conditions,
    described,
    edited,
    field,
    field_urn,
    load,
    made_from,
    mcp,
    schema,
    table_of,
    tags,
    urn,
    write_mill,
)

WAGES = "mill.office.wages"
PERSONAS = {
    "yard": {"schemas": {"deny": ["mill.office"]}, "objects": {"deny": ["archive/wages/"]}},
    "outsider": {"connections": {"allow": ["other"]}},
}


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    server = serve_for_module(data=write_mill(tmp_path_factory.mktemp("data")), personas=PERSONAS)
    key = {"sourceFields": [field_urn("growers", "id")], "foreignFields": [field_urn(WAGES, "grower_id")]}
    load(
        server,
        described("growers", f"Growers. Their pay is in {WAGES}."),
        schema("growers", "id", "district", foreignKeys=[key]),
        made_from("growers", WAGES, columns=[("district", WAGES, "band")]),
        made_from(WAGES, "mill.stock.beyond"),
        edited(WAGES, field("band", description="Wages band", tagged="pii")),
        mcp(WAGES, "globalTags", tags("wages_only", "core")),
        mcp("sacks", "globalTags", tags("core")),
        mcp("sacks", "deprecation", deprecated=True, note=f"Use {WAGES} instead.", replacement=urn(WAGES)),
        described(urn(WAGES, env="DEV"), "A copy."),
        described(urn("archive/wages", "s3"), "Pay slips."),
        mcp(
            "urn:li:query:pay",
            "queryProperties",
            name="Pay",
            statement={"value": "SELECT * FROM growers, office.wages"},
        ),
        mcp("urn:li:query:pay", "querySubjects", subjects=[{"entity": urn("growers")}]),
        mcp("urn:li:glossaryTerm:pay", "glossaryTermInfo", name="Pay", definition=f"The sum of {WAGES}.pence."),
        mcp(
            "urn:li:dataProduct:p",
            "dataProductProperties",
            name="All",
            assets=[{"destinationUrn": urn(t)} for t in (WAGES, "sacks")],
        ),
    )
    return server


CALLS = [
    ("datahub_get_entity", {"urn": "growers"}),
    ("datahub_get_entity", {"urn": "sacks"}),
    ("datahub_get_entity", {"urn": "wage"}),
    ("datahub_get_schema", {"urn": "growers"}),
    ("datahub_get_lineage", {"urn": "growers", "direction": "both", "depth": 3}),
    ("datahub_get_lineage", {"urn": "growers", "level": "column"}),
    ("datahub_get_queries", {"urn": "growers"}),
    ("datahub_get_glossary_term", {"urn": "pay"}),
    ("datahub_get_data_product", {"urn": "all"}),
    ("datahub_browse", {"what": "tags"}),
    ("datahub_browse", {"what": "datasets"}),
    ("search", {"intent": "pay of growers"}),
    ("trino_query", {"sql": "SELECT * FROM mill.stock.sacks LIMIT 1"}),
    ("trino_describe_table", {"catalog": "mill", "schema": "stock", "table": "growers"}),
]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    CALLS,
    ids=lambda value: " ".join(map(str, value.values())) if isinstance(value, dict) else value,
)
def test_a_barred_table_shows_to_others_but_never_to_the_persona(server, tool, arguments):
    def shown(user):
        reply = server.client(user).call(tool, arguments)
        return (reply.text + json.dumps(reply.structured)).lower()

    assert "wages" in shown("analyst")
    assert "wages" not in shown("yard")


def test_a_barred_table_is_not_found_in_the_same_words_as_a_missing_one(server):
    barred = server.fails("datahub_get_entity", urn=urn(WAGES), user="yard")
    missing = server.fails("datahub_get_entity", urn=urn("mill.office.wagez"), user="yard")

    assert json.dumps(barred) == json.dumps(missing).replace("wagez", "wages")


def test_counts_joins_and_lineage_stop_at_the_bar(server):
    assert server.ok("datahub_browse", what="tags", filter="core", user="yard")["tags"][0]["entity_count"] == 1
    assert server.app.catalog.catalog.browse(server.caller("yard")).total == 3
    assert list(conditions(server, "growers", "yard")) == ["sacks.grower_id = growers.id"]
    assert server.ok("datahub_get_lineage", urn="growers", direction="upstream", depth=3, user="yard")["nodes"] == []


def test_a_tag_inherited_from_a_barred_table_is_hidden_and_still_withholds_values(server):
    district = table_of(server, "growers", "yard").column("district")

    assert (district.tags, district.description, district.values) == ((), "", None)
    assert table_of(server, "growers").column("district").is_pii


def test_a_persona_without_the_connection_sees_none_of_its_tables(server):
    catalog = server.app.catalog.catalog

    assert catalog.browse(server.caller("outsider"), within="mill").total == 0
    assert catalog.access.barred(server.caller("analyst")) == frozenset()
    assert catalog.access.barred_among(server.caller("yard"), [urn("mill.office.new"), urn("sacks")]) == {
        urn("mill.office.new")
    }
