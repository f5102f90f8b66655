import json

import pytest
from datahub.metadata import schema_classes as models

from tests.datahub.conftest import STAMP, schema, tags


def found(world, intent):
    return json.dumps(world.server.ok("search", intent=intent))


def field_urn(urn, column):
    return f"urn:li:schemaField:({urn},{column})"


def test_everything_that_datahub_says_of_a_table_arrives(world):
    name = world.catalog
    owner = world.put(f"urn:li:corpuser:{name}", models.CorpUserInfoClass(True, displayName="Harbour Office"))
    world.put(f"urn:li:tag:{name}", models.TagPropertiesClass("Audited"))
    term = world.put(
        f"urn:li:glossaryTerm:{name}", models.GlossaryTermInfoClass("A sold crossing.", "INTERNAL", name="Fare")
    )
    domain = world.put(f"urn:li:domain:{name}", models.DomainPropertiesClass("Shipping"))
    source, urn = world.put(world.urn("tills"), schema({"paid": "As the till recorded it."})), world.urn("fares")
    asset = models.DataProductAssociationClass(urn)
    product = world.put(f"urn:li:dataProduct:{name}", models.DataProductPropertiesClass(name="Takings", assets=[asset]))
    statement = models.QueryStatementClass("SELECT count(*) FROM ferry.fares")
    for kind in ("MANUAL", "SYSTEM"):
        properties = models.QueryPropertiesClass(statement, kind, STAMP, STAMP, name=f"{kind} count")
        world.put(f"urn:li:query:{name}{kind}", properties, models.QuerySubjectsClass([models.QuerySubjectClass(urn)]))
    status = models.IncidentStatusClass("ACTIVE", STAMP)
    world.put(f"urn:li:incident:{name}", models.IncidentInfoClass("FRESHNESS", [urn], status, STAMP, title="Late load"))
    copied = models.FineGrainedLineageClass("FIELD_SET", "FIELD", [field_urn(source, "paid")], [field_urn(urn, "fare")])
    nested = "[version=2.0].[type=struct].route.[type=string].origin"
    world.put(
        urn,
        models.DatasetPropertiesClass(description="Ingested."),
        models.EditableDatasetPropertiesClass(description="Edited by the owner."),
        schema({"id": None, "fare": None, nested: "Port of departure."}, primaryKeys=["id"]),
        models.OwnershipClass([models.OwnerClass(owner, "TECHNICAL_OWNER")]),
        tags(name),
        models.GlossaryTermsClass([models.GlossaryTermAssociationClass(term)], STAMP),
        models.DomainsClass([domain]),
        models.DeprecationClass(True, "Use tickets.", STAMP.actor),
        models.UpstreamLineageClass([models.UpstreamClass(source, "TRANSFORMED")], [copied]),
        models.DatasetProfileClass(STAMP.time, rowCount=41),
    )
    world.sync()

    entity = world.entity(urn)
    assert entity["description"] == "Edited by the owner."
    assert [tag["name"] for tag in entity["tags"]] == ["Audited"]
    assert entity["deprecation"]["note"] == "Use tickets."
    assert all(word in json.dumps(entity) for word in ("Harbour Office", "Fare", "Shipping", "Late load"))
    assert set(world.notes(urn).values()) == {None, "As the till recorded it.", "Port of departure."}
    assert world.server.ok("datahub_get_schema", urn=urn)["primary_keys"] == ["id"]
    assert source in json.dumps(world.server.ok("datahub_get_lineage", urn=urn, direction="upstream")["nodes"])
    assert [query["name"] for query in world.server.ok("datahub_get_queries", urn=urn)["queries"]] == ["MANUAL count"]
    assert urn in json.dumps(world.server.ok("datahub_get_data_product", urn=product)["assets"])
    assert world.server.app.catalog.catalog.table(world.server.caller(), urn).row_count == 41


@pytest.mark.parametrize("has_schema", [True, False])
def test_an_edited_column_note_wins_and_is_searchable(world, has_schema):
    note = f"farthings, before {'duty' if has_schema else 'levy'}"
    edited = models.EditableSchemaMetadataClass(
        editableSchemaFieldInfo=[models.EditableSchemaFieldInfoClass("amount", note)]
    )
    urn = world.put(world.urn(f"edited_{has_schema:d}"), edited, *[schema({"amount": "amt"})] * has_schema)
    world.sync()
    assert world.notes(urn) == {"amount": note}
    assert urn in found(world, note)


def test_only_trino_and_s3_datasets_are_synced(world):
    described = models.DatasetPropertiesClass(description="Sailings.")
    in_s3 = world.put(f"urn:li:dataset:(urn:li:dataPlatform:s3,{world.catalog}/Sailings,PROD)", described)
    elsewhere = world.put(f"urn:li:dataset:(urn:li:dataPlatform:kafka,{world.catalog}_topic,PROD)", described)
    world.sync()
    assert world.entity(in_s3)["description"] == "Sailings."
    assert world.server.fails("datahub_get_entity", urn=elsewhere)["code"] == "not_found"


def test_a_soft_deleted_table_leaves_and_an_unchanged_one_is_not_written_again(world):
    urn = world.table("scrapped")
    assert world.sync().changed == 0
    world.put(urn, models.StatusClass(removed=True))
    assert world.sync().removed == 1
    assert world.server.fails("datahub_get_entity", urn=urn)["code"] == "not_found"


def test_a_urn_is_one_lookup_and_an_invented_one_is_not_found(world):
    urn = world.table("berths")
    assert urn in json.dumps(world.server.ok("search", entity_urns=urn))
    invented = world.urn("never_made")
    assert world.graph.get_entity_raw(invented)["urn"] == invented
    assert world.server.fails("datahub_get_entity", urn=invented)["code"] == "not_found"


def test_a_queried_table_that_no_sync_has_seen_is_fetched_in_the_background(world):
    world.sync()
    world.add_file("cabins")
    urn = world.put(world.urn("cabins"), models.DatasetPropertiesClass(description="Berths below deck."))
    world.server.ok("trino_query", sql="SELECT * FROM ferry.cabins")
    world.server.settle()
    assert world.entity(urn)["description"] == "Berths below deck."


def test_names_follow_the_configured_platform_mapping_and_letter_case(faulty):
    world = faulty()
    mapping = {"platform": "postgres", "catalog_mapping": {world.catalog: "Harbour"}}
    world.server.restart({"semantic": {"urn_mapping": mapping}})
    urn = "urn:li:dataset:(urn:li:dataPlatform:postgres,Harbour.Ferry.Tickets,PROD)"
    world.put(urn, models.DatasetPropertiesClass(description="Known by another name."))
    world.sync()
    assert "Known by another name." in json.dumps(world.server.ok("trino_query", sql="SELECT * FROM ferry.tickets"))
    world.apply(f"{world.catalog}.ferry.tickets", ("add_tag", "", "Mapped"))
    assert world.aspects(urn)["globalTags"] == {"tags": [{"tag": "urn:li:tag:Mapped"}]}


def test_two_candidates_are_reported_and_neither_is_used(faulty):
    world = faulty()
    urns = [
        world.put(world.urn(env=env), models.DatasetPropertiesClass(description=f"The {env} copy."))
        for env in ("DEV", "QA")
    ]
    world.sync()
    reply = json.dumps(world.server.ok("trino_query", sql="SELECT * FROM ferry.tickets"))
    assert all(urn in reply for urn in urns)
    assert "copy." not in reply


@pytest.mark.parametrize("fault", ["BAD_REQUEST", "SERVER_ERROR"])
def test_a_kind_that_datahub_cannot_list_is_named_and_keeps_what_it_had(faulty, fault):
    world = faulty()
    check = world.put("urn:li:assertion:fresh", models.AssertionRunSummaryClass(assertionStatus="FAILING"))
    terms = models.DataContractPropertiesClass(world.urn(), freshness=[models.FreshnessContractClass(check)])
    world.put("urn:li:dataContract:tickets", terms)
    world.table()
    world.hub.unknown_types = {"DATA_CONTRACT": fault, "STRUCTURED_PROPERTY": fault}
    world.put(world.urn(), models.DatasetPropertiesClass(description="Newly described."))
    assert set(world.sync().skipped) == {"dataContract", "structuredProperty"}
    context = world.server.ok("trino_query", sql="TABLE ferry.tickets")["semantic_context"]
    assert (context["description"], context["data_contract"]["status"]) == ("Newly described.", "FAILING")
