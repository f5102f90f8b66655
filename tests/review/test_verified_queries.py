"""A query that a capture cites, or that a reviewer saves, is shared only while the engine accepts it."""

import pytest

from tests.memory.gym import FILES, VISITS

KEENEST = "SELECT member_id, sum(minutes) FROM gym.main.visits GROUP BY 1"
QUESTION = "Who trains for longest?"


def cite(gym, sql, text="This is the verified query.", **more):
    call = gym.ok("trino_query", sql=sql, user="analyst", **more)["call_reference"]["reference"]
    return gym.capture(text, sources=[call])


def curated(sql):
    return [{"change_type": "add_curated_query", "detail": QUESTION, "query_sql": sql}]


@pytest.mark.parametrize(
    ("sql", "named"), [("SELECT nope FROM gym.main.visits", "nope"), ("SELECT 1 FROM gym.main.nowhere", "nowhere")]
)
def test_a_saved_query_that_does_not_run_is_refused(gym, sql, named):
    assert named in gym.refused("apply", entity_urn=VISITS, changes=curated(sql))["message"]


@pytest.mark.parametrize("place", [{}, {"page": {"slug": "keen", "title": "Keen", "body": "Use the saved query."}}])
def test_a_cited_query_reaches_everyones_search_with_its_question(gym, place):
    id_ = cite(gym, KEENEST, purpose=QUESTION)["id"]
    assert gym.insight(id_)["query"] == {"question": QUESTION, "sql": KEENEST}
    assert not gym.sees(KEENEST, QUESTION)
    changeset = gym.review("apply", id_, **place)["changeset_id"]
    found = gym.seen("longest training")[0]
    assert KEENEST in found and QUESTION in found
    gym.review("rollback", changeset_id=changeset)
    assert not gym.sees(KEENEST, QUESTION)


def test_without_a_purpose_the_question_is_the_last_search(gym):
    gym.ok("search", intent=QUESTION, user="analyst")
    assert cite(gym, "SELECT max(minutes) FROM visits")["query"]["question"] == QUESTION


def test_another_persons_call_is_not_carried(gym):
    call = gym.ok("trino_query", sql=KEENEST, user="colleague")["call_reference"]["reference"]
    assert "query" not in gym.capture("This is the verified query.", sources=[call], user="admin")


def test_an_edited_query_takes_the_old_ones_place(gym):
    id_, better = cite(gym, KEENEST, purpose=QUESTION)["id"], f"{KEENEST.replace('sum', 'avg')} ORDER BY 2"
    gym.review("apply", id_)
    broken = {"sql": "SELECT nope FROM gym.main.visits"}
    assert "nope" in gym.fails("memory_manage", command="update", id=id_, query=broken, user="analyst")["message"]
    gym.manage("update", id=id_, query={"question": QUESTION, "sql": better})
    assert not gym.sees(better, QUESTION)
    gym.review("apply", id_)
    assert gym.sees(better, QUESTION) and not gym.sees(KEENEST, QUESTION)


def test_queries_are_withdrawn_while_their_table_no_longer_fits_them(gym):
    other = "SELECT max(minutes) FROM gym.main.visits"
    id_, pending = cite(gym, KEENEST, purpose=QUESTION)["id"], cite(gym, KEENEST, "Use this for leagues.")["id"]
    gym.review("apply", id_)
    gym.review("apply", entity_urn=VISITS, changes=curated(other))
    try:
        gym.write("visits", FILES["visits"].replace("minutes", "duration"))
        gym.recrawl()
        assert not gym.sees(KEENEST, QUESTION) and not gym.sees(other, QUESTION)
        queue = gym.review("bulk_review")
        assert queue["stale_insights"][0]["id"] == id_ and "minutes" in queue["broken_queries"][0]["problem"]
        assert gym.refused("apply", pending)["retry"]["arguments"]["edit"] == {"drop": ["query"]}
    finally:
        gym.write("visits", FILES["visits"])
        gym.recrawl()
    assert gym.sees(KEENEST, QUESTION) and gym.sees(other, QUESTION)
    assert "stale" not in gym.insight(id_)
