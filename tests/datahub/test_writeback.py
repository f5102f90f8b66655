import json

import pytest
from datahub.metadata import schema_classes as models

from tests.datahub.conftest import STAMP, tags

FACT = "Ticket amounts are kept in farthings."


def described(world, urn):
    return world.aspects(urn)["editableDatasetProperties"]["description"]


def column_notes(world, urn):
    fields = world.aspects(urn)["editableSchemaMetadata"]["editableSchemaFieldInfo"]
    return {field["fieldPath"]: field.get("description") for field in fields}


def tag_names(world, urn):
    return [tag["tag"].removeprefix("urn:li:tag:") for tag in world.aspects(urn)["globalTags"]["tags"]]


def taught(world, urn, content):
    captured = world.server.ok(
        "memory_capture", user="analyst", type="schema_entity", content=content, entity_urns=[urn]
    )
    return captured["id"]


def test_a_taught_fact_reaches_datahub_and_rollback_leaves_the_aspects_as_they_began(world):
    urn = world.table("taught", models.EditableDatasetPropertiesClass(description="The owner's words."))
    before = world.aspects(urn)
    applied = world.apply(urn, ("update_description", "", FACT), insight_ids=[taught(world, urn, FACT)])
    assert applied["datahub"] == {"state": "landed"}
    assert described(world, urn).startswith("The owner's words.\n\n**Added through Tacit")
    assert FACT in described(world, urn)

    assert world.sync().changed == 0
    assert world.entity(urn)["description"] == f"The owner's words.\n\n{FACT}"
    assert world.roll_back(applied)["datahub"] == {"state": "landed"}
    assert world.aspects(urn) == before


def test_every_kind_of_change_lands_and_is_taken_off_again(world):
    urn = world.table("everything", tags("First", "Stale", "Last"))
    term = world.put(
        f"urn:li:glossaryTerm:{world.catalog}", models.GlossaryTermInfoClass("Sold.", "INTERNAL", name="Fare")
    )
    world.sync()
    before = world.aspects(urn)
    applied = world.apply(
        urn,
        ("update_description", "", "Refunds are left out."),
        ("update_description", "column:amount", "Farthings."),
        ("add_tag", "column:deck", "Layout"),
        ("add_glossary_term", "column:amount", "Fare"),
        ("add_glossary_term", "", "Fare"),
        ("remove_tag", "", "Stale"),
        ("add_documentation", "https://wiki.example/fares", "Fare rules"),
        ("set_deprecation", "", "Being replaced."),
        ("flag_quality_issue", "", "March is missing."),
    )
    assert applied["datahub"] == {"state": "landed"}
    written = world.aspects(urn)
    assert tag_names(world, urn) == ["First", "Last", "QualityIssue"]
    assert written["glossaryTerms"]["terms"] == [{"urn": term}]
    assert written["institutionalMemory"]["elements"][0]["url"] == "https://wiki.example/fares"
    assert written["deprecation"]["deprecated"] is True
    assert all(word in json.dumps(written["editableSchemaMetadata"]) for word in ("Farthings.", "Layout", term))
    assert world.sync().changed == 0
    world.roll_back(applied)
    assert world.aspects(urn) == before
    world.sync()
    assert "March is missing." not in json.dumps(world.entity(urn))


def test_saved_queries_properties_and_incidents_are_written(world):
    urn = world.table("queried")
    info = models.IncidentInfoClass(
        "FRESHNESS", [urn], models.IncidentStatusClass("ACTIVE", STAMP), STAMP, title="Late"
    )
    incident = world.put(f"urn:li:incident:{world.catalog}", info)
    world.sync()
    applied = world.apply(
        urn,
        ("add_curated_query", "", "Tickets sold", "SELECT count(*) FROM ferry.tickets"),
        ("set_custom_property", "refresh", "hourly"),
        ("resolve_incident", incident, "Caught up."),
    )
    assert applied["datahub"] == {"state": "landed"}
    (query,) = world.server.ok("datahub_get_queries", urn=urn)["queries"]
    assert world.aspects(query["urn"])["querySubjects"] == {"subjects": [{"entity": urn}]}
    assert world.aspects(urn)["datasetProperties"]["customProperties"] == {"refresh": "hourly"}
    assert world.aspects(incident)["incidentInfo"]["status"]["state"] == "RESOLVED"


def test_a_rollback_resolves_an_incident_and_soft_deletes_a_query_without_the_right_to_delete(world):
    urn = world.table("withdrawn")
    changes = ("add_curated_query", "", "Tickets sold", "SELECT 1"), ("raise_incident", "Late", "March is missing.")
    applied = world.apply(urn, *changes)
    (query,), (incident,) = world.server.ok("datahub_get_queries", urn=urn)["queries"], world.entity(urn)["incidents"]

    assert world.roll_back(applied)["datahub"] == {"state": "landed"}
    left = world.aspects(query["urn"]) | world.aspects(incident["urn"])
    assert (left["status"], left["incidentInfo"]["status"]["state"]) == ({"removed": True}, "RESOLVED")
    assert not any(text in json.dumps(left) for text in ("SELECT", "Tickets sold", "March"))
    world.sync()
    assert "incidents" not in world.entity(urn) and not world.server.ok("datahub_get_queries", urn=urn)["queries"]


def test_the_ingested_description_stays_visible_and_follows_ingestion(world):
    urn = world.table("ingested")
    applied = world.apply(urn, ("update_description", "", "Sundays are free."))
    assert described(world, urn).startswith("One row for each crossing sold.\n\n")
    world.put(urn, models.DatasetPropertiesClass(description="One row for each passenger."))
    world.sync()
    assert described(world, urn).startswith("One row for each passenger.\n\n")
    assert world.entity(urn)["description"] == "One row for each passenger.\n\nSundays are free."
    world.roll_back(applied)
    assert "editableDatasetProperties" not in world.aspects(urn)


def test_describing_one_column_and_later_another_keeps_both(world):
    urn = world.table("columns")
    world.apply(urn, ("update_description", "column:amount", "Before tax."))
    world.apply(urn, ("update_description", "column:deck", "Where the seat is."))
    notes = column_notes(world, urn)
    assert "Before tax." in notes["amount"]
    assert "Where the seat is." in notes["deck"]


def test_a_misspelt_column_is_refused_and_nothing_is_written(world):
    urn = world.table("misspelt")
    before, insight = world.aspects(urn), taught(world, urn, "The amount is before harbour dues.")
    change = {"change_type": "update_description", "target": "column:amout", "detail": "Before harbour dues."}
    error = world.server.fails(
        "apply_knowledge", user="steward", action="apply", entity_urn=urn, changes=[change], insight_ids=[insight]
    )
    assert "amount" in json.dumps(error)
    assert world.aspects(urn) == before
    pending = world.server.ok("apply_knowledge", user="steward", action="bulk_review", itemize=True)
    assert insight in json.dumps(pending["insights"])


@pytest.mark.parametrize("text", ["Größe in m², 含税", '“Quoted” — and 🚢, with a \\u00e4 and a "quote".'])
def test_any_text_is_read_back_unchanged(world, text):
    urn = world.table(f"text_{len(text)}")
    world.apply(urn, ("update_description", "", text))
    assert f"\n\n{text}\n\n" in described(world, urn)


def test_edits_made_in_datahub_meanwhile_are_kept(world):
    urn = world.table("edited", tags("Theirs"), models.EditableDatasetPropertiesClass(description="Old words."))
    first = world.apply(urn, ("add_tag", "", "Disputed"))
    world.put(urn, tags("Theirs", "Newer"))
    second = world.apply(
        urn, ("add_tag", "", "Ours"), ("add_tag", "", "Newer"), ("update_description", "", "Ours too.")
    )
    assert tag_names(world, urn) == ["Theirs", "Newer", "Ours"]
    rewritten = described(world, urn).replace("Old words.", "New words.") + "\n\nA postscript."
    world.put(urn, models.EditableDatasetPropertiesClass(description=rewritten))
    world.roll_back(second)
    world.roll_back(first)
    assert tag_names(world, urn) == ["Theirs", "Newer"]
    assert described(world, urn) == "New words.\n\nA postscript."


def test_a_retracted_fact_leaves_datahub(world):
    urn = world.table("retracted")
    insight = taught(world, urn, "Dogs travel free on the upper deck.")
    world.apply(urn, ("update_description", "", "Dogs travel free on the upper deck."), insight_ids=[insight])
    world.server.ok("apply_knowledge", user="steward", action="retract", insight_ids=[insight])
    world.server.settle()
    assert "Dogs" not in json.dumps(world.aspects(urn))


def test_a_table_that_datahub_lacks_is_not_invented_there_but_is_written_once_it_appears(world):
    applied = world.apply(world.urn(), ("add_tag", "", "Local"))
    assert applied.get("datahub", {}).get("state", "not_needed") == "not_needed"
    assert world.aspects(world.urn()) == {}
    assert tag_names(world, world.table()) == ["Local"]


def test_a_structured_property_is_written_in_the_type_of_its_definition(world):
    name = f"retention_{world.catalog}"
    definition = models.StructuredPropertyDefinitionClass(
        name, "urn:li:dataType:datahub.number", ["urn:li:entityType:datahub.dataset"]
    )
    defined = world.put(f"urn:li:structuredProperty:{name}", definition)
    urn = world.table("structured")
    world.apply(urn, ("set_structured_property", name, "90"))
    assigned = world.aspects(urn)["structuredProperties"]["properties"]
    assert [(one["propertyUrn"], one["values"]) for one in assigned] == [(defined, [{"double": 90.0}])]


def test_a_glossary_term_takes_a_fact_after_its_own_definition(world):
    info = models.GlossaryTermInfoClass("A return crossing.", "INTERNAL", name="Round trip")
    urn = world.put(f"urn:li:glossaryTerm:round_trip_{world.catalog}", info)
    world.sync()
    before = world.aspects(urn)
    applied = world.apply(urn, ("update_description", "", "It counts as two tickets."))
    assert world.aspects(urn)["glossaryTermInfo"]["definition"].startswith("A return crossing.\n\n**Added")
    world.roll_back(applied)
    assert world.aspects(urn) == before
