"""Ranking on a wiki that was not written for Tacit, with the default model. A change that makes it worse fails here."""

from pathlib import Path

import pytest

from benchmarks.search_plain import PlainSearch
from benchmarks.search_quality import default_embedder
from benchmarks.search_sets import WORLDS, lacking, lacking_in_search, lacking_text, read_set
from tacit.errors import Unavailable
from tests.support.server import QUIET, Server, merged


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return read_set(WORLDS / "merchant", tmp_path_factory.mktemp("world"))


@pytest.fixture(scope="module")
def server(world, tmp_path_factory):
    try:
        default_embedder()(["probe"])
    except Unavailable as error:
        pytest.skip(error.message)
    config = {"data": str(world.data), "memory": {"embedding": {"provider": "onnx"}}}
    server = Server(Path(tmp_path_factory.mktemp("server")), merged(QUIET, config))
    assert server.cli("import", "pages", *world.pages).exit_code == 0
    server.settle()
    yield server
    server.close()


def conversation(server, *calls):
    session = {"session_id": server.ok("platform_info")["session_id"]}
    return "".join(server.client().call(tool, arguments | session).text for tool, arguments in calls)


def test_more_searches_are_whole_than_by_the_plain_method(server, world):
    plain = PlainSearch(server.app.core.store, default_embedder())
    ours = [
        lacking_in_search(each, server.client().call("search", intent=each["question"])) for each in world.questions
    ]
    theirs = [lacking(each, *plain.search(each["question"])) for each in world.questions]
    assert ours.count([]) >= 20 > theirs.count([])


def test_rules_ride_on_naive_queries_and_more_of_them_after_a_search(server, world):
    alone = after = 0
    for trap in (each for each in world.questions if each.get("naive")):
        search, query = ("search", {"intent": trap["question"]}), ("trino_query", {"sql": trap["naive"]})
        alone += not lacking_text(trap, conversation(server, query))
        after += not lacking_text(trap, conversation(server, search, query))
    assert alone >= 14
    assert after >= 23
