import pytest

from tests.catalog.metadata import described, found, load, table_of, urn, write_mill


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    server = serve_for_module(data=write_mill(tmp_path_factory.mktemp("data")))
    load(server, described("sacks", "One row for each sack."))
    return server


def promote(server, table, *changes):
    return server.ok("apply_knowledge", action="apply", entity_urn=urn(table), changes=list(changes))["changeset_id"]


def test_promoted_text_and_queries_are_shown_and_searchable_until_rolled_back(server):
    query = {
        "change_type": "add_curated_query",
        "detail": "Tare by cereal",
        "query_sql": "SELECT 1 FROM mill.stock.sacks",
    }
    changeset = promote(server, "sacks", {"change_type": "update_description", "detail": "Includes the twine."}, query)
    load(server, described("sacks", "A row for each sack."))

    assert table_of(server, "sacks").description == "A row for each sack.\n\nIncludes the twine."
    assert urn("sacks") in found(server, "twine")
    [saved] = server.ok("datahub_get_queries", urn="sacks")["queries"]
    assert saved["urn"] in found(server, "tare by cereal")
    assert server.ok("datahub_get_entity", urn=saved["urn"])["statement"] == query["query_sql"]

    server.ok("apply_knowledge", action="rollback", changeset_id=changeset)

    assert table_of(server, "sacks").description == "A row for each sack."
    assert found(server, "twine") == found(server, "tare") == []


def test_a_promoted_tag_takes_a_columns_values_away_at_once(server):
    assert urn("growers") in found(server, "wold")

    promote(server, "growers", {"change_type": "add_tag", "target": "column:district", "detail": "PII"})

    assert table_of(server, "growers").column("district").values is None
    assert found(server, "wold") == []
    assert [tag["name"] for tag in server.ok("datahub_browse", what="tags")["tags"]] == ["PII"]
