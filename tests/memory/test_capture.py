import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import sqlalchemy as sa
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tacit.memory.capture import Capture
from tests.memory.gym import DAILY, MEMBERS, PAYROLL, VISITS, urn
from tests.support.server import ADMIN
from tests.support.sizes import examples

LEEDS = "The pilot club is Leeds."
YORK = "Correction: the pilot club is now York."


def test_a_repeat_merges_and_a_contradiction_supersedes_with_its_history(gym):
    first = gym.capture("fiscal year starts in July")
    again = gym.capture("fiscal year starts in July")
    assert (again["id"], again["merged"], gym.remembered()) == (first["id"], True, ["fiscal year starts in July"])

    changed = gym.capture("fiscal year starts in October")
    assert changed["superseded_ids"] == [first["id"]]
    assert gym.remembered() == ["fiscal year starts in October"]
    assert [old["content"] for old in gym.manage("history", id=changed["id"])["replaced"]] == [
        "fiscal year starts in July"
    ]
    assert gym.insight(first["id"])["status"] == "superseded"
    assert "starts in July" in json.dumps(gym.ok("search", intent="fiscal year", status="superseded", user="analyst"))
    assert not gym.sees("starts in July", "When does the fiscal year start?", user="analyst")


def test_a_correction_supersedes_whatever_tables_it_is_filed_on(gym):
    old = gym.teach(LEEDS, DAILY)
    assert gym.capture(YORK, MEMBERS)["superseded"] == old


def test_a_repeat_on_another_table_keeps_the_id_and_both_tables(gym):
    id_ = gym.teach(LEEDS, MEMBERS)
    assert gym.teach("the pilot  club is Leeds", VISITS) == id_
    assert set(gym.manage("history", id=id_)["entity_urns"]) == {MEMBERS, VISITS}


@pytest.mark.parametrize(
    ("form", "one", "other"),
    [
        ("Count a visit only when its length is {} 30.", "≥", "≤"),
        ("Refund the fee when {} of the machines are broken.", "any", "all"),
        ("Leave out money owed {} us.", "to", "by"),
        ("Leave out {} staff from headcounts.", "IT", "US"),
        ("Only take guarantors rated {} or better.", "AA+", "AA"),
    ],
)
def test_texts_that_differ_in_one_word_or_symbol_are_never_merged(gym, form, one, other):
    gym.teach(form.format(one))
    assert "merged" not in gym.capture(form.format(other))
    assert gym.remembered() == [form.format(other), form.format(one)]


@pytest.mark.parametrize("second_author", ["analyst", "colleague"])
def test_one_owner_of_two_tables_is_two_facts_before_and_after_review(gym, second_author):
    texts = [f"Finance is the owner of the {table} table." for table in ("visits", "members")]
    ids = [gym.teach(texts[0]), gym.teach(texts[1], user=second_author)]
    for id_ in ids:
        gym.review("apply", id_)
    assert [gym.insight(id_)["status"] for id_ in ids] == ["applied", "applied"]


def test_a_bare_value_given_for_another_table_is_kept_beside_the_first(gym):
    first = gym.teach("The refresh time is 02:00.", VISITS)
    assert gym.capture("The refresh time is 04:00.", MEMBERS)["kept_beside"] == [first]


FACTS = (
    "The pilot club is Leeds.",
    "A long visit means one of ≥ 60 minutes.",
    "Finance is the owner of all AA+ accounts.",
    "Never count any visit of < 5 minutes, or with a fee of -1.",
    "Fees owed to us are due in 30 days.",
    "There are 4 members today.",
)
TOKEN = re.compile(r"[^\W\d]+|\S")
SWAPS = ("any", "all", "by", "to", "IT", "US", "not", "the", "York", "3", "7", "≤", ">", "+", "-", "%", "")


@settings(max_examples=examples(60))
@given(old=st.sampled_from(FACTS), position=st.integers(0, 40), swap=st.sampled_from(SWAPS), marked=st.booleans())
def test_after_one_changed_token_the_new_text_is_live_and_the_old_goes_only_on_a_signal(
    shared_gym, old, position, swap, marked
):
    tokens = list(TOKEN.finditer(old.removesuffix(".")))
    token = tokens[position % len(tokens)]
    new = (old[: token.start()] + swap + old[token.end() :]).strip()
    assume(new.lower().split() != old.lower().split())
    memory, analyst = shared_gym.server.app.memory, shared_gym.server.caller("analyst")
    category = "correction" if marked else "business_context"
    first = memory.capturer.capture(analyst, Capture("business_knowledge", old)).fact
    second = memory.capturer.capture(analyst, Capture("business_knowledge", new, category)).fact
    live = [each.fact for each in memory.mine.browse(analyst)[0]]
    for fact in live:
        memory.mine.forget(analyst, fact.id)

    assert new in [fact.latest.content for fact in live]
    if old not in [fact.latest.content for fact in live]:
        assert second.latest.term_key == first.latest.term_key != ""
        assert marked or (old in FACTS[:2] and second.latest.kind == "definition")


@pytest.mark.parametrize(
    ("content", "more"),
    [
        ("The pilot club is reviewed every quarter.", {}),
        ("The control club is York, unlike the pilot club.", {}),
        ("Computed visits for the pilot club: 930.", {"type": "episodic_event"}),
        ("Computed: the pilot club is 930 visits.", {"term": "pilot club", "category": "correction"}),
    ],
)
def test_other_facts_and_results_leave_a_definition_alone(gym, content, more):
    gym.teach(LEEDS, MEMBERS)
    assert "superseded" not in gym.capture(content, MEMBERS, **more)
    assert gym.remembered() == [content, LEEDS]


def test_a_bare_figure_replaces_a_rule_only_when_it_names_it(gym):
    rule = gym.teach("Margin is fees minus rent.")
    assert gym.capture("Margin is 40%.")["kept_beside"] == [rule]
    assert gym.capture("Margin is 45%.", supersedes=rule)["superseded_ids"] == [rule]


def test_a_restatement_that_drops_a_denial_is_not_lost(gym):
    gym.teach(f"{LEEDS} Do not count its staff.")
    gym.teach(f"{LEEDS} Count its staff.")
    assert gym.remembered() == [f"{LEEDS} Count its staff."]


def test_in_doubt_both_are_kept_and_the_reply_carries_the_call_that_settles_it(gym):
    old = gym.teach(LEEDS)
    doubtful = gym.capture("The pilot club is our most profitable site.")
    assert doubtful["kept_beside"] == [old]
    assert len(gym.remembered()) == 2

    gym.ok(doubtful["settle"]["tool"], doubtful["settle"]["arguments"], user="analyst")
    assert [record["term"] for record in gym.manage("list")["records"]] == ["pilot club"]
    assert gym.capture(YORK)["superseded"] == doubtful["id"]


def test_a_capture_may_name_its_term_and_what_it_supersedes(gym):
    first = gym.teach("Look at Leeds before anywhere else.", term="pilot club")
    second = gym.capture("Look at York first.", supersedes=f"mcp:insight:{first}")
    assert (second["superseded"], second["term"]) == (first, "pilot club")
    stale = gym.fails("memory_capture", type="business_knowledge", content=LEEDS, supersedes=first, user="analyst")
    assert second["id"] in stale["hint"]
    foreign = gym.fails("memory_capture", type="business_knowledge", content=LEEDS, supersedes=second["id"])
    assert foreign["code"] == "not_found"


def test_two_tables_each_have_their_own_status(gym):
    members = gym.teach("status means whether the membership is in use", MEMBERS)
    visits = gym.capture("status means how the visit ended", VISITS)
    assert "superseded" not in visits
    assert gym.capture("Correction: members.status means whether fees are paid up")["superseded_ids"] == [members]
    unclear = gym.capture("Correction: status means something else again")
    assert "superseded" not in unclear
    assert len(unclear["kept_beside"]) == 2


def test_each_author_has_their_own_definition(gym):
    gym.teach(LEEDS)
    assert "superseded" not in gym.capture("The pilot club is Hull.", user="colleague")
    assert (gym.remembered(), gym.remembered("colleague")) == ([LEEDS], ["The pilot club is Hull."])


def test_concurrent_writers_leave_one_live_definition(gym):
    memory, analyst = gym.server.app.memory, gym.server.caller("analyst")
    captures = [Capture("business_knowledge", f"The loyalty threshold is {n} visits.") for n in range(10, 22)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda capture: memory.capturer.capture(analyst, capture), captures))
    (live,), _ = memory.mine.browse(analyst)
    assert len(gym.manage("history", id=live.fact.id)["replaced"]) == len(captures) - 1
    with pytest.raises(sa.exc.IntegrityError):
        memory.records.insert(replace(live.fact, id="another"))


@pytest.mark.parametrize(
    ("content", "tables", "own", "inferred"),
    [
        ("Staff accounts distort everything.", ["members"], [MEMBERS], []),
        ("Never add up gym.main.payroll twice.", [], [], [PAYROLL]),
        ("Always cap `minutes` at 240 when averaging.", [PAYROLL], [PAYROLL], [VISITS]),
        ("Only 'silver' gets the off-peak price.", [], [], [MEMBERS]),
        ("Always join on member_id and check status.", [], [], []),
        ("A ghost is a visit whose status never changes.", [], [], [VISITS]),
        ("Bank holidays are left out here.", [DAILY], [DAILY], [VISITS]),
    ],
)
def test_a_capture_is_filed_on_what_it_names_and_inferred_links_are_kept_apart(gym, content, tables, own, inferred):
    reply = gym.capture(content, *tables)
    assert (reply.get("entity_urns", []), reply.get("inferred_urns", [])) == (own, inferred)
    assert gym.insight(reply["id"])["entity_urns"] == own + inferred


def test_an_unknown_urn_never_loses_the_capture(gym):
    reply = gym.capture(LEEDS, urn("membres"))
    assert "gym.main.members" in reply["message"]
    assert gym.sees(LEEDS, "How busy is the pilot club?", user="analyst")


def test_a_private_memory_reaches_no_one_else_and_stays_out_of_the_audit(gym):
    secret = "I like totals rounded to whole pounds."
    id_ = gym.teach(secret, VISITS, type="personal_preference", metadata={"why": "whole pounds are tidy"})
    gym.manage("update", id=id_, content=f"{secret} Always.")
    assert gym.sees(secret, "totals rounded", user="analyst")
    assert not gym.sees(secret, "totals rounded", user="admin")
    assert not gym.ok("fetch", reference=f"mcp:memory:{id_}")["found"]
    assert gym.fails("memory_manage", command="forget", id=id_)["code"] == "not_found"
    assert gym.refused("apply", id_)["code"] == "not_found"
    assert gym.review("bulk_review")["total_pending"] == 0
    assert "whole pounds" not in gym.http.get(f"{ADMIN}/audit/events", params={"per_page": 200}).text


def test_an_observation_comes_with_its_age_and_a_convention_plainly(gym):
    observed, convention = gym.teach("There are four members.", MEMBERS), gym.teach(LEEDS, MEMBERS)
    items = {
        item["id"]: item
        for item in gym.ok("trino_query", sql="TABLE gym.main.members", user="analyst")["memory_context"]
    }
    assert items[observed]["observation"]["age_days"] == 0
    assert "gym.main.members" in items[observed]["observation"]["retake"]
    assert "observation" not in items[convention]


def test_an_executable_definition_is_validated_and_follows_its_fact(gym):
    long_visit = {"table": "gym.main.visits", "segment": "minutes >= 60"}
    content = "A long visit is any visit of an hour or more."
    broken = long_visit | {"segment": "minuts >= 60"}
    assert "minuts" in gym.fails("memory_capture", type="schema_entity", content=content, definition=broken)["message"]

    id_ = gym.teach(content, definition=long_visit)
    assert gym.sees("minutes >= 60", "How many long visits?", user="analyst")
    assert not gym.sees("minutes >= 60", "How many long visits?")
    gym.review("apply", id_)
    assert gym.sees("minutes >= 60", "How many long visits?")
    correction = gym.review("apply", gym.teach("Correction: a long visit is any visit over 90 minutes."))
    assert not gym.sees("minutes >= 60", "How many long visits?")
    gym.review("rollback", changeset_id=correction["changeset_id"])
    assert gym.sees("minutes >= 60", "How many long visits?")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"content": "Too short"}, "10 to 4,000"),
        ({"content": "word " * 900}, "10 to 4,000"),
        ({"term": "?!"}, "term"),
        ({"entity_urns": ["x" * 700]}, "600"),
        ({"metadata": {"blob": "x" * 40_000}}, "metadata"),
        ({"check": {"sql": "DELETE FROM gym.main.visits", "expect": 1}}, "read"),
    ],
)
def test_bad_input_is_refused_with_its_cause(gym, arguments, named):
    error = gym.fails("memory_capture", {"type": "business_knowledge", "content": LEEDS} | arguments, user="analyst")
    assert named in error["message"]
    assert gym.remembered() == []


def test_any_script_and_any_character_is_kept(gym):
    gym.teach("Größe in m², 含税 🏋️ '; DROP TABLE facts; -- \0 end")
    assert gym.remembered() == ["Größe in m², 含税 🏋️ '; DROP TABLE facts; -- \ufffd end"]
