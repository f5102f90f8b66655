import json

import pytest

from tests.memory.gym import CHANGESETS, FILES, MEMBERS, VISITS
from tests.support.server import ADMIN

TAKINGS = "SELECT sum(fee) FROM gym.main.visits"
QUESTION = "What are the takings so far?"


@pytest.fixture
def set_takings(gym):
    """Changes the data behind the claim, and runs one round of checks."""

    def change(extra_row):
        gym.write("visits", FILES["visits"] + extra_row)
        gym.recrawl()
        assert gym.server.cli("check").output

    yield change
    change("")


def test_a_refuted_fact_is_withheld_everywhere_and_comes_back_when_it_holds(gym, set_takings):
    claim = "Takings so far are 1200 pence."
    id_, _ = gym.share(claim, check={"sql": TAKINGS, "expect": 1200})
    page = {"slug": "takings", "title": "Takings: 1200", "summary": claim, "body": f"# Takings\n\n{claim}"}
    gym.review("apply", id_, page=page)
    assert gym.sees(claim, QUESTION) and gym.sees("last_held_at", QUESTION)

    set_takings("4,3,999,20,done\n")
    fetched = [gym.page("takings"), gym.ok("fetch", reference=f"mcp:insight:{id_}", user="analyst")]
    own = [gym.manage("list"), gym.manage("history", id=id_)]
    given = [*gym.seen(QUESTION), *gym.seen(QUESTION, user="analyst"), *map(json.dumps, fetched + own)]
    assert not [result for result in given if "1200 " in result or ": 1200" in result]
    assert all(TAKINGS in result for result in (given[0], given[2], *map(json.dumps, fetched)))
    (queued,) = gym.review("bulk_review", itemize=True)["insights"]
    assert (queued["id"], queued["check"]["claimed"], int(queued["check"]["observed"])) == (id_, 1200, 2199)

    set_takings("")
    assert gym.insight(id_)["status"] == "applied"
    assert claim in gym.entity(VISITS)["description"] and claim in gym.page("takings")["body"]


def test_rejecting_a_refuted_fact_retracts_it(gym, set_takings):
    id_, _ = gym.share("Takings so far are 1200 pence.", check={"sql": TAKINGS, "expect": 1200})
    set_takings("4,3,999,20,done\n")
    gym.review("reject", id_)
    assert gym.insight(id_)["status"] == "retracted"
    assert "Withheld" not in gym.entity(VISITS)["description"]


def test_a_wrong_figure_is_stopped_at_review_and_an_override_is_recorded(gym):
    claim = "There are 77 members."
    captured = gym.capture(claim, MEMBERS, check={"sql": "SELECT count(*) FROM gym.main.members", "expect": 77})
    assert (captured["check"]["status"], captured["check"]["observed"]) == ("refuted", 4)
    assert "claims 77, and 4 was observed" in gym.refused("apply", captured["id"])["message"]

    applied = gym.review("apply", captured["id"], override="The file is late.")
    gym.server.settle()
    override = gym.http.get(f"{CHANGESETS}/{applied['changeset_id']}").json()["override"]
    assert (override["reason"], override["by"]) == ("The file is late.", "steward@apikey.local")
    assert "The file is late." in gym.http.get(f"{ADMIN}/audit/events", params={"tool_name": "knowledge.override"}).text
    assert gym.insight(captured["id"])["status"] == "applied"
    assert not gym.sees(claim, "How many members?", MEMBERS)


def test_an_update_that_leaves_the_check_failing_says_so(gym):
    check = {"sql": "SELECT count(*) FROM gym.main.members", "expect": 77}
    id_ = gym.capture("There are 77 members.", check=check)["id"]
    assert "withheld" in gym.manage("update", id=id_, content="There are 4 members.")["message"]
    assert gym.manage("update", id=id_, check=check | {"expect": 4})["message"] == "Updated."


def test_a_check_that_cannot_run_is_reported_at_capture(gym):
    captured = gym.capture("There are 4 members.", check={"sql": "SELECT count(*) FROM gym.main.membrs", "expect": 4})
    assert "could not run" in captured["message"] and "membrs" in captured["message"]


def test_a_cited_call_is_offered_as_the_check(gym):
    call = gym.ok("trino_query", sql=TAKINGS, user="analyst")["call_reference"]["reference"]
    captured = gym.capture("Takings so far are 1200 pence.", sources=[call])
    assert captured["suggested_check"]["sql"] == TAKINGS
    gym.manage("update", id=captured["id"], check=captured["suggested_check"] | {"expect": 1200})
    insight = gym.insight(captured["id"])
    assert (insight["check"]["status"], insight["sources"]) == ("holds", [call])
