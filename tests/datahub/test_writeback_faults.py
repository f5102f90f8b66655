import json
from itertools import count

import pytest
from datahub.metadata import schema_classes as models

from tests.datahub.conftest import tags
from tests.datahub.test_writeback import described, tag_names
from tests.support.services import wait_until

NOTE = ("update_description", "", "Sundays are free.")


def on_first_write(world, act):
    seen = count()
    world.hub.fault = lambda method, path, body: act() if "ingestProposal" in path and not next(seen) else None


def wait_for_landing(world, urn):
    wait_until(lambda: world.server.settle() or world.state(urn) == "landed", "the write")


@pytest.mark.parametrize("checks_versions", [True, False])
def test_back_to_back_writes_on_a_lagging_datahub_lose_nothing(faulty, checks_versions):
    world = faulty()
    urn = world.table("tickets", tags("Original"))
    world.hub.store(urn, "globalTags", {"tags": [{"tag": "urn:li:tag:Original", "fromANewerServer": 1}]})
    before = world.aspects(urn)
    wait_until(lambda: world.hub.aspects_of(urn, lag=0.3) == world.hub.aspects_of(urn), "reads to catch up")
    world.hub.lag, world.hub.checks_versions = 0.3, checks_versions
    world.hub.writes.clear()
    first = world.apply(urn, ("add_tag", "", "A"), ("add_tag", "", "B"))
    second = world.apply(urn, ("add_tag", "", "C"))
    assert tag_names(world, urn) == ["Original", "A", "B", "C"]
    assert world.hub.writes == [(urn, "globalTags")] * 2
    world.roll_back(second)
    world.roll_back(first)
    assert world.aspects(urn) == before
    world.sync()
    assert [tag["name"] for tag in world.entity(urn)["tags"]] == ["Original"]


def test_an_edit_between_our_read_and_our_write_is_kept(faulty):
    world = faulty()
    urn = world.table("tickets", tags("Original"))
    on_first_write(world, lambda: world.hub.store(urn, "globalTags", {"tags": [{"tag": "urn:li:tag:Theirs"}]}))
    world.apply(urn, ("add_tag", "", "Ours"))
    assert tag_names(world, urn) == ["Theirs", "Ours"]


@pytest.mark.parametrize("fault", [401, 429, 500, "hang"])
def test_a_changeset_waits_while_datahub_is_down_and_lands_once(faulty, fault):
    world = faulty({"datahub_sync": {"write_wait": "100ms"}})
    urn = world.table()
    world.hub.writes.clear()
    world.hub.fail_with(fault)
    assert world.apply(urn, NOTE)["datahub"]["state"] == "waiting"
    assert world.state(urn) == "waiting"
    assert "Sundays are free." in world.entity(urn)["description"]
    world.hub.recover()
    wait_for_landing(world, urn)
    assert world.hub.writes == [(urn, "editableDatasetProperties")]


def test_a_write_whose_reply_is_lost_is_not_repeated_and_can_be_rolled_back(faulty):
    world = faulty()
    urn = world.table()
    before = world.aspects(urn)
    world.hub.writes.clear()
    on_first_write(world, lambda: "lose")
    applied = world.apply(urn, NOTE)
    world.server.restart()
    wait_for_landing(world, urn)
    assert len(world.hub.writes) == described(world, urn).count("Sundays") == 1
    world.roll_back(applied)
    assert world.aspects(urn) == before


def test_a_change_rolled_back_while_datahub_is_down_never_reaches_it(faulty):
    world = faulty()
    urn = world.table()
    world.hub.writes.clear()
    world.hub.fail_with(500)
    world.roll_back(world.apply(urn, NOTE))
    world.hub.recover()
    wait_for_landing(world, urn)
    assert world.hub.writes == []


def test_a_refused_aspect_is_reported_and_stops_no_other(faulty):
    world = faulty()
    urn = world.table()
    world.hub.fault = lambda method, path, body: 422 if "ingest" in path and "globalTags" in json.dumps(body) else None
    delivery = world.apply(urn, ("add_tag", "", "Unwanted"), NOTE)["datahub"]
    assert delivery["state"] == "refused"
    assert "globalTags" in delivery["reason"]
    assert "Sundays are free." in described(world, urn)


def test_a_table_whose_name_is_not_ascii_is_written_to(faulty):
    world = faulty()
    urn = world.urn("fähren")
    world.hub.store(urn, "datasetProperties", {"description": "Boats."})
    world.sync()
    world.apply(urn, NOTE)
    assert described(world, urn).startswith("Boats.")


def test_the_block_of_another_tacit_is_ordinary_text(faulty):
    world = faulty()
    theirs = "**Added through Tacit (0a0b0c)**\n\nTheir fact.\n\n*End of what was added through Tacit (0a0b0c)*"
    urn = world.table("tickets", models.EditableDatasetPropertiesClass(description=theirs))
    world.roll_back(world.apply(urn, NOTE))
    assert described(world, urn) == theirs


def test_write_back_can_be_switched_off(faulty):
    world = faulty({"datahub_sync": {"write_back": False}})
    urn = world.table()
    world.hub.requests.clear()
    assert "datahub" not in world.apply(urn, NOTE)
    assert world.hub.requests == []
