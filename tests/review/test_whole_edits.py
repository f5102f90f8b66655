"""An edit changes a fact whole: nothing that was written for the old text vouches for the new one."""

import json

import pytest

from tests.memory.gym import INSIGHTS, MEMBERS, VISITS, described, urn
from tests.portal.support import Visitor, field, words

LONG = "A long visit means one of {} minutes or more."
COUNT = "SELECT count(*) FROM gym.main.members"


def segment(minutes):
    return {"table": "gym.main.visits", "segment": f"minutes >= {minutes}"}


def by_author(gym, id_, **edit):
    gym.manage("update", id=id_, **edit)


def by_reviewer(gym, id_, **edit):
    gym.review("edit", id_, edit=edit)


def by_route(gym, id_, content="", **edit):
    gym.http.put(f"{INSIGHTS}/{id_}", json={"insight_text": content, **edit}).raise_for_status()


def by_command(gym, id_, content="", keep=(), **edit):
    flags = [f"--keep={part}" for part in keep] + [f"--{name}={json.dumps(value)}" for name, value in edit.items()]
    result = gym.server.cli("review", "edit", id_, "--text", content, *flags)
    assert result.exit_code == 0, result.output


def in_portal(gym, id_, **edit):
    steward = Visitor(gym.server, "steward")
    revision = field(steward.get(f"/review/{id_}"), "revision")
    form = {name: json.dumps(value) if isinstance(value, dict) else value for name, value in edit.items()}
    assert "Saved." in words(steward.post(f"/review/{id_}", action="edit", revision=revision, **form))


@pytest.mark.parametrize("edit", [by_author, by_reviewer, by_route, by_command, in_portal])
def test_sql_written_for_an_old_text_is_withheld_until_it_is_edited_too(gym, edit):
    id_ = gym.teach(LONG.format(30), definition=segment(30))
    edit(gym, id_, content=LONG.format(50))
    assert gym.insight(id_)["unconfirmed"]["definition"]["segment"] == "minutes >= 30"
    assert gym.review("apply", id_)["unconfirmed"] == ["definition"]
    for user in ("colleague", "analyst"):
        given = json.dumps([gym.seen("long visits", user=user), gym.ok("fetch", reference=f"mcp:insight:{id_}")])
        assert "50 minutes" in given and "minutes >= 30" not in given

    edit(gym, id_, definition=segment(50))
    assert not gym.sees("minutes >= 50", "long visits")
    gym.review("apply", id_)
    assert gym.sees("minutes >= 50", "long visits")


def test_a_part_can_be_kept_or_dropped(gym):
    id_ = gym.teach(LONG.format(30), definition=segment(30), check={"sql": COUNT, "expect": 4})
    reworded = gym.manage("update", id=id_, content="A long visit means half an hour.", keep=["definition"])
    assert list(reworded["unconfirmed"]) == ["check"]
    assert gym.sees("minutes >= 30", "long visits", user="analyst")
    assert "unconfirmed" not in gym.manage("update", id=id_, drop=["check"])
    assert "no stated query" in gym.refused("edit", id_, edit={"keep": ["query"]})["message"]
    assert "colour" in gym.refused("edit", id_, edit={"colour": "red"})["message"]


def test_each_side_of_a_pending_edit_has_its_own_sql_and_a_rollback_restores_the_old(gym):
    id_ = gym.teach(LONG.format(30), definition=segment(30))
    gym.review("apply", id_)
    gym.manage("update", id=id_, definition=segment(31))
    assert gym.sees("minutes >= 30", "long visits") and not gym.sees("minutes >= 31", "long visits")
    changeset = gym.review("apply", id_)["changeset_id"]
    assert gym.sees("minutes >= 31", "long visits") and not gym.sees("minutes >= 30", "long visits")
    gym.review("rollback", changeset_id=changeset)
    assert gym.sees("minutes >= 30", "long visits") and not gym.sees("minutes >= 31", "long visits")


@pytest.mark.parametrize("suggested", ["Refunds are paid within 48 hours.", "Refund window: 48 hours."])
def test_a_suggested_description_never_outlives_the_text_that_it_was_written_for(gym, suggested):
    actions = [described(suggested, "column:fee")]
    id_ = gym.teach("Refunds are paid within 48 hours.", VISITS, suggested_actions=actions)
    gym.manage("update", id=id_, content="Refunds are paid within 72 hours.")
    assert gym.review("apply", id_)["resulting_state"]["column:fee"] == "Refunds are paid within 72 hours."
    assert not gym.sees("48 hours", "refunds")


def test_a_check_never_vouches_for_other_words(gym):
    id_ = gym.teach("There are 4 members.", MEMBERS, check={"sql": COUNT, "expect": 4})
    gym.review("edit", id_, edit={"content": "There are 99 members."})
    assert "check" not in gym.insight(id_)
    gym.review("edit", id_, edit={"check": {"sql": COUNT, "expect": 99}})
    assert gym.insight(id_)["check"]["status"] == "refuted"


def test_a_reviewer_is_shown_no_check_that_they_could_not_run(gym):
    id_ = gym.teach("We employ one person.", check={"sql": "SELECT count(*) FROM gym.main.payroll", "expect": 1})
    clerk = Visitor(gym.server, "clerk")
    assert "We employ" in (screen := clerk.get(f"/review/{id_}").text) and "payroll" not in screen
    edited = gym.review("edit", id_, edit={"content": "We employ two people."}, user="clerk")
    assert "payroll" not in json.dumps(edited) and "payroll" in json.dumps(gym.insight(id_))


def test_a_failing_applied_figure_is_mended_with_its_check_and_others_wait_for_review(gym):
    id_ = gym.teach("There are 77 members.", MEMBERS, check={"sql": COUNT, "expect": 77})
    gym.review("apply", id_, override="Trust me.")
    gym.manage("update", id=id_, content="There are 4 members.", check={"sql": COUNT, "expect": 4})
    assert gym.insight(id_)["check"]["status"] == "holds"
    assert gym.sees("Withheld", "How many members?", MEMBERS) and not gym.sees("77 m", "How many members?", MEMBERS)
    gym.review("apply", id_)
    assert gym.sees("There are 4 members.", "How many members?", MEMBERS)
    assert gym.ok("fetch", reference=f"mcp:insight:{id_}")["document"]["content"]["check"]["status"] == "holds"


@pytest.mark.parametrize("how", ["update", "supersedes"])
@pytest.mark.parametrize("term", ["", "Sloppy Dave"])
def test_nothing_of_an_earlier_private_wording_is_published(gym, how, term):
    private = {"type": "personal_preference"}
    suggested = [described("Sloppy Dave enters these twice.")]
    remark = "Sloppy Dave is the reason for double entries, so count distinct visit ids."
    id_ = gym.teach(remark, term=term, suggested_actions=suggested, **private)
    clean = "Always count distinct visit ids, as some are entered twice."
    if how == "update":
        gym.manage("update", id=id_, content=clean)
    else:
        id_ = gym.teach(clean, supersedes=id_, **private)
    gym.manage("submit", id=id_)
    reviewed = [gym.insight(id_), gym.http.get(f"{INSIGHTS}/{id_}/history").json(), gym.review("apply", id_)]
    fetched = gym.ok("fetch", reference=f"mcp:insight:{id_}", user="colleague")
    shown = json.dumps([reviewed, fetched, gym.seen("distinct visit ids")])
    assert clean in shown and "dave" not in shown.lower()


def test_a_misspelt_table_is_refused_and_a_removed_one_stays_removed(gym):
    id_ = gym.teach("Never add up gym.main.visits twice.", MEMBERS)
    for name in ("membrs", urn("membrs")):
        assert "gym.main.members" in gym.review("refile", id_, entity_urns=[name])["errors"][0]
    gym.review("refile", id_, entity_urns=["members"])
    gym.manage("update", id=id_, content="Never ever add up gym.main.visits twice.")
    assert gym.insight(id_)["entity_urns"] == [MEMBERS]
    gym.manage("update", id=id_, entity_urns=["visits"])
    assert gym.insight(id_)["entity_urns"] == [VISITS]


def test_an_author_is_told_why_their_edit_was_rejected(gym):
    id_, _ = gym.share("Walk-outs are refunded by hand.")
    gym.manage("update", id=id_, content="Walk-outs are never refunded.")
    gym.review("reject", id_, review_notes="The desk still refunds them.")
    fetched = gym.ok("fetch", reference=f"mcp:insight:{id_}", user="analyst")["document"]["provenance"]
    for shown in (gym.manage("list")["records"][0], fetched):
        assert "The desk still refunds them." in shown["review_notes"]
    assert "The desk still refunds them." in words(Visitor(gym.server, "analyst").get("/memory"))
    assert not gym.sees("desk still", "walk-outs")


def test_a_fact_without_a_term_gets_a_title_that_follows_its_text(gym):
    id_ = gym.teach("Always wait 48 hours before chasing a payment.")
    slug = gym.review("apply", id_)["slug"]
    assert gym.page(slug)["title"] == "Always wait before chasing a payment"
    gym.manage("update", id=id_, content="Never chase a payment by phone, only by letter.")
    gym.review("apply", id_)
    assert gym.page(slug)["title"] == "Never chase a payment by phone"
