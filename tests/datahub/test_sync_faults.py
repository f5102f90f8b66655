import json
from contextlib import closing
from itertools import count

import pytest
import requests
from datahub.metadata import schema_classes as models

from tacit.config.toolkits import DataHubInstance
from tacit.connectors.datahub import DataHubClient
from tacit.errors import Conflict, Unavailable
from tests.support.services import wait_until

PAGED = {"datahub_sync": {"page_size": 3}}


def many_tables(world):
    described = models.DatasetPropertiesClass(description="A timetable.")
    return [world.put(world.urn(f"timetable_{number}"), described) for number in range(8)]


def known(world, urns):
    return set(world.server.app.catalog.catalog.tables(world.server.caller(), urns))


def fail_after(world, pages):
    seen = count()
    world.hub.fault = lambda method, path, body: 500 if "dataset/batchGet" in path and next(seen) >= pages else None


def failed_sync(world):
    with pytest.raises(Unavailable) as raised:
        world.sync()
    return str(raised.value)


def test_a_short_page_is_not_taken_for_the_last(faulty):
    world = faulty()
    urns = many_tables(world)
    world.hub.largest_page = 3
    assert "Read 8 dataset. 8 changed, 0 removed." in world.server.cli("sync").output
    assert known(world, urns) == set(urns)


@pytest.mark.parametrize("cursor_expires", [False, True])
def test_a_sync_that_fails_midway_deletes_nothing_and_resumes(faulty, cursor_expires):
    world = faulty(PAGED)
    urns = many_tables(world)
    world.sync()
    world.put(urns[0], models.StatusClass(removed=True))
    fail_after(world, pages=2)
    assert "HTTP 500" in failed_sync(world)
    assert known(world, urns) == set(urns)

    world.hub.recover()
    world.hub.requests.clear()
    if cursor_expires:
        world.hub.expire_cursors()
    assert world.sync().read["dataset"] == 7
    assert known(world, urns) == set(urns[1:])
    # The pages that are read, and one request to confirm the deletion.
    assert sum("dataset/batchGet" in path for path in world.hub.requests) == (4 if cursor_expires else 2)


def test_an_empty_search_index_deletes_nothing(faulty):
    world = faulty(PAGED)
    urns = many_tables(world)
    world.sync()
    world.hub.index_is_empty = True
    assert world.sync().removed == 0
    assert known(world, urns) == set(urns)


def test_a_rate_limit_is_waited_out(faulty):
    world = faulty()
    urns, seen = many_tables(world), count()
    world.hub.fault = lambda method, path, body: 429 if next(seen) % 3 else None
    world.sync()
    assert known(world, urns) == set(urns)


def test_errors_name_the_cause_and_never_the_token(faulty):
    world = faulty(token="a-wrong-secret")
    assert "did not accept the token" in failed_sync(world)
    assert len(world.hub.requests) == 1
    world.hub.fail_with(500)
    assert "a-wrong-secret" not in failed_sync(world)


def test_a_kind_that_the_server_lacks_is_named_and_stops_nothing(faulty):
    world = faulty()
    urns = many_tables(world)
    world.hub.fault = lambda method, path, body: 400 if "incident" in json.dumps(body).lower() else None
    assert "Left out every incident" in world.server.cli("sync").output
    assert known(world, urns) == set(urns)


def test_a_server_syncs_by_itself(faulty):
    world = faulty()
    urns = many_tables(world)
    world.server.restart({"knowledge": {"catalog_index": {"enabled": True}}})
    wait_until(lambda: known(world, urns) == set(urns), "the scheduled sync")


def test_while_datahub_hangs_queries_and_searches_still_carry_context(faulty):
    world = faulty()
    urn = world.table()
    world.hub.fail_with("hang")
    world.server.restart({"knowledge": {"catalog_index": {"enabled": True}}})
    assert world.hub.hanging.wait(20)
    asked = len(world.hub.requests)
    assert "crossing sold" in json.dumps(world.server.ok("trino_query", sql="SELECT sum(amount) FROM ferry.tickets"))
    assert urn in json.dumps(world.server.ok("search", intent="crossing sold"))
    assert len(world.hub.requests) == asked


def test_results_name_a_datahub_that_did_not_answer(faulty):
    world = faulty()
    urn = world.table()
    world.server.restart({"toolkits": {"datahub": {"instances": {"hub": {"timeout": "300ms"}}}}})
    world.hub.fail_with("hang")
    assert "did not answer" in failed_sync(world)
    searched = json.dumps(world.server.ok("search", intent="crossing sold"))
    assert urn in searched
    assert "DataHub" in searched
    assert "DataHub" in json.dumps(world.server.ok("trino_query", sql="SELECT * FROM ferry.tickets"))


def test_sync_without_a_datahub_says_what_to_set(serve):
    assert "toolkits.datahub" in str(serve().cli("sync").exception)


def test_a_second_sync_takes_over_from_one_under_way_and_nothing_is_lost(faulty):
    world = faulty(PAGED)
    urns, passes = many_tables(world), []

    def start_another(kind, done, total):
        if kind == "dataset":
            passes.append(world.sync())

    with pytest.raises(Conflict, match="taken over"):
        world.server.app.datahub.sync.run(on_progress=start_another)
    assert [done.read["dataset"] for done in passes] == [8]
    assert known(world, urns) == set(urns)


def test_an_entity_that_the_token_may_not_read_is_named_and_stops_nothing(faulty):
    world = faulty()
    urns = many_tables(world)
    world.hub.unreadable = {urns[2], urns[7]}
    assert "Left out 2 dataset that the token may not read" in world.server.cli("sync").output
    assert known(world, urns) == set(urns) - world.hub.unreadable
    world.hub.unreadable = set(urns)
    assert "may read none" in failed_sync(world)
    assert len(known(world, urns)) == 6


def test_every_request_goes_to_the_address_that_the_sdk_makes_of_a_cloud_url(monkeypatch):
    sent = []

    def record(_, request, **__):
        sent.append(request.url)
        raise requests.ConnectionError

    monkeypatch.setattr("requests.adapters.HTTPAdapter.send", record)
    with closing(DataHubClient(DataHubInstance(url="https://127.0.0.1/firm.acryl.io/api/gms"))) as client:
        for request in (lambda: client.scroll("tag", [], 1, None), lambda: client.aspects("tag", ["urn:li:tag:a"], [])):
            with pytest.raises(Unavailable):
                request()
    assert [url.startswith("https://127.0.0.1/firm.acryl.io/gms/") for url in sent] == [True, True]
