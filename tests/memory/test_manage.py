from tests.memory.gym import MEMBERS, VISITS, Gym

LEEDS = "The pilot club is Leeds."


def test_without_a_command_it_explains_each(gym):
    assert {"list", "update", "forget", "consolidate"} <= gym.ok("memory_manage")["commands"].keys()


def test_the_list_is_the_callers_own_and_can_be_filtered_and_paged(gym):
    gym.teach(LEEDS, MEMBERS)
    gym.teach("Show times on a 24 hour clock.", type="personal_preference")
    gym.teach("Walk-outs still pay.", VISITS, category="data_quality")
    assert gym.remembered("colleague") == []
    assert gym.remembered(filter_dimension="preference") == ["Show times on a 24 hour clock."]
    assert gym.remembered(filter_category="data_quality") == ["Walk-outs still pay."]
    assert gym.remembered(filter_entity_urn="members") == [LEEDS]
    page = gym.manage("list", limit=1, offset=1)
    assert (page["total"], page["next_offset"], page["records"][0]["status"]) == (3, 2, "active")


def test_an_argument_that_a_command_would_ignore_is_refused(gym):
    error = gym.fails("memory_manage", command="forget", id="a", content="new words here")
    assert error["retry"]["arguments"] == {"command": "forget", "id": "a"}
    assert gym.fails("memory_manage", command="forget")["code"] == "missing_required_parameter"


def test_a_forgotten_fact_leaves_search_and_the_queue(gym):
    gym.manage("forget", id=gym.teach(LEEDS, MEMBERS))
    assert not gym.sees(LEEDS, "pilot club", MEMBERS, user="analyst")
    assert gym.review("bulk_review")["total_pending"] == 0
    assert LEEDS in gym.remembered(filter_status="archived")


def test_editing_an_approved_fact_needs_a_new_approval(gym):
    id_ = gym.teach(LEEDS)
    gym.review("approve", id_)
    gym.manage("update", id=id_, confidence="high")
    assert gym.insight(id_)["status"] == "approved"
    gym.manage("update", id=id_, content="The pilot club is Hull.")
    assert (gym.insight(id_)["status"], gym.insight(id_).get("reviewed_by")) == ("pending", None)


def test_editing_an_applied_fact_changes_nothing_for_others_until_it_is_applied(gym):
    id_, _ = gym.share(LEEDS)
    gym.manage("update", id=id_, content="The pilot club is Hull.")
    assert gym.sees("Leeds.", "pilot club") and not gym.sees("Hull", "pilot club")
    assert all(text in gym.seen("pilot club", user="analyst")[0] for text in ("Leeds.", "Hull", "conflict"))
    assert gym.insight(id_)["applied_text"] == LEEDS

    applied = gym.review("apply", id_)
    assert gym.sees("Hull", "pilot club") and not gym.sees(LEEDS, "pilot club")
    gym.review("rollback", changeset_id=applied["changeset_id"])
    gym.review("reject", id_)
    assert gym.sees(LEEDS, "pilot club") and not gym.sees("Hull", "pilot club", user="analyst")
    assert gym.insight(id_)["status"] == "applied"


def test_an_author_cannot_take_back_what_others_rely_on(gym):
    id_, _ = gym.share(LEEDS)
    assert (
        gym.fails("memory_manage", command="forget", id=id_, user="analyst")["retry"]["arguments"]["action"]
        == "retract"
    )


def test_likely_duplicates_are_listed_and_consolidated(gym):
    older = gym.teach("Always leave staff accounts out of visit totals.")
    newer = gym.teach("Always leave staff accounts out of the weekly visit totals.")
    gym.teach("The pilot club for the trial is the Leeds club.")
    gym.teach("The control club for the trial is the Leeds club.")
    (pair,) = gym.manage("review_duplicates")["pairs"]
    assert (pair["older"]["id"], pair["newer"]["id"]) == (older, newer)
    assert gym.manage("consolidate", id=newer, duplicate_id=older)["superseded"] == older
    assert gym.manage("review_duplicates")["total"] == 0


def test_a_failed_query_and_its_fix_become_a_private_correction_until_submitted(gym):
    for _ in range(2):
        gym.fails("trino_query", sql="SELECT sum(price) FROM gym.main.visits WHERE minutes > 10", user="analyst")
        gym.ok("trino_query", sql="SELECT sum(fee) FROM gym.main.visits WHERE minutes > 10", user="analyst")
    gym.fails("trino_query", sql="SELECT nothing FROM gym.main.payroll", user="analyst")
    gym.ok("trino_query", sql="SELECT plan, count(*) FROM gym.main.members GROUP BY 1", user="analyst")
    gym.server.settle()

    (learned,) = gym.manage("list")["records"]
    assert "write `fee`, not `price`" in learned["content"]
    assert (learned["category"], learned["entity_urns"]) == ("correction", [VISITS])
    assert gym.review("bulk_review")["total_pending"] == 0
    gym.manage("submit", id=learned["id"])
    assert [insight["id"] for insight in gym.review("bulk_review", itemize=True)["insights"]] == [learned["id"]]


def test_a_fact_that_names_a_dropped_column_is_flagged_until_it_is_back(serve, tmp_path):
    gym = Gym(serve, tmp_path)
    id_, _ = gym.share("Cap `minutes` at 240 when averaging.")
    gym.teach("Walk-outs still pay their fee.", VISITS)
    gym.write("visits", "visit_id,member_id,fee,status\n1,1,450,done\n")
    gym.recrawl()
    assert [(r["id"], r["status"]) for r in gym.manage("review_stale")["records"]] == [(id_, "stale")]
    assert "gym.main.visits.minutes" in gym.entity(VISITS)["description"]
    assert gym.review("bulk_review")["stale_insights"][0]["id"] == id_

    gym.write("visits", "visit_id,member_id,fee,minutes,status\n1,1,450,60,done\n")
    gym.recrawl()
    assert gym.manage("review_stale")["total"] == 0

    (gym.data / "visits.csv").unlink()
    gym.recrawl()
    assert gym.manage("review_stale")["total"] == 2
