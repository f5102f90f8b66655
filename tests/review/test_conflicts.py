"""Conflicts are shown before a decision, and a decision does only what its reviewer saw."""

import json
import re

import pytest

from tests.memory.gym import INSIGHTS, MEMBERS, VISITS
from tests.portal.support import Visitor, words
from tests.support.server import PORTAL_API

PAGES = f"{PORTAL_API}/knowledge-pages"
VIP = "We call someone a VIP once they've spent more than $1,000 with us."
VIP_BAR = "Sorry, I got that wrong, the VIP bar is actually $1,500."
PILOT = "The pilot club is {}."


@pytest.fixture
def write_page(gym):
    slugs = []

    def write(slug, body):
        page = {"slug": slug, "title": slug.title(), "body": body, "force_new": True}
        slugs.append(slug)
        return gym.http.post(PAGES, json=page).raise_for_status().json()

    yield write
    for slug in slugs:
        gym.http.delete(f"{PAGES}/{slug}")


def nearest(reply):
    return [each["text"] for each in reply["nearest"]]


def state_in(page, action):
    return re.search(rf'name="action" value="{action}">.*?name="state" value="([^"]*)"', page.text, re.DOTALL)[1]


@pytest.mark.parametrize("settled_by", ["colleague", "steward"])
def test_an_unmarked_correction_is_shown_the_old_fact_and_one_call_settles_it(gym, settled_by):
    old, _ = gym.share(VIP)
    captured = gym.capture(VIP_BAR, user="colleague")
    (listed,) = gym.review("bulk_review", itemize=True)["insights"]
    assert nearest(captured) == nearest(listed) == [VIP]
    assert "$1,000 with us" in words(Visitor(gym.server, "steward").get("/review")).partition("Taught by")[0]
    assert VIP in gym.server.cli("review", "list").output

    settle = (captured if settled_by == "colleague" else listed)["nearest"][0]["settle"]
    gym.ok(settle["tool"], settle["arguments"], user=settled_by)
    assert gym.sees("$1,000", "Who is a VIP?", user="admin")
    assert gym.review("apply", captured["id"])["insights_retired"] == [old]
    assert gym.sees("$1,500", "Who is a VIP?") and not gym.sees("$1,000", "Who is a VIP?")


def test_pages_and_the_catalog_are_neighbours_too(gym, write_page):
    write_page("takings", "Clubs open at six.\n\nTakings exclude tax. They are counted nightly.")
    for text, expected in (
        ("Takings include tax.", "Takings exclude tax."),
        ("Fees are in pounds.", "Fees are in pence."),
    ):
        captured = gym.capture(text, VISITS)
        assert nearest(captured)[0] == nearest(gym.insight(captured["id"]))[0] == expected
    assert "nearest" not in gym.capture("Lockers are emptied every Sunday.")


def test_an_agent_is_shown_no_one_elses_unreviewed_or_barred_knowledge(gym):
    gym.teach(PILOT.format("Hull"), user="colleague")
    gym.share("The pilot club pays the top `salary`.")
    captured = gym.capture(PILOT.format("York"), user="clerk")
    gym.manage("forget", "clerk", id=captured["id"])
    assert "Hull" not in json.dumps(captured) and "salary" not in json.dumps(captured)


def test_two_definitions_of_one_term_are_not_applied_together(gym):
    ids = [gym.teach(PILOT.format(town), user=user) for town, user in (("Hull", "analyst"), ("Ely", "colleague"))]
    assert [each["defines_term"] for each in gym.insight(ids[0])["nearest"]] == [True]
    assert "The pilot club is Ely." in json.dumps(gym.refused("apply", *ids))

    steward, chosen = Visitor(gym.server, "steward"), [f"{id_}:1" for id_ in ids]
    assert "Conflict: several of these define" in words(steward.post("/review", action="preview", fact=chosen))
    assert "Applied 0 facts" in words(steward.post("/review", action="apply", fact=chosen))
    assert [gym.insight(id_)["status"] for id_ in ids] == ["pending", "pending"]


def test_facts_previewed_together_are_applied_together_to_one_table(gym):
    steward = Visitor(gym.server, "steward")
    chosen = [f"{gym.teach(text, VISITS)}:1" for text in ("Never count staff.", "Always skip test cards.")]
    previewed = re.findall(r'name="fact" value="([^"]*)"', steward.post("/review", action="preview", fact=chosen).text)
    gym.describe(MEMBERS, "One row per member.")
    assert "Applied 2 facts" in words(steward.post("/review", action="apply", fact=previewed))


def test_an_apply_is_refused_with_a_new_preview_once_a_rival_was_applied(gym):
    id_, steward = gym.teach(PILOT.format("Hull")), Visitor(gym.server, "steward")
    previewed, listed, screen = gym.review("preview", id_)["state"], gym.insight(id_)["state"], steward.get("/review")
    rival = gym.teach(PILOT.format("Ely"), user="colleague")
    gym.review("apply", rival, user="admin")

    refused = steward.post(f"/review/{id_}", action="apply", revision="1", state=state_in(screen, "apply"))
    assert refused.status_code == 409 and "Ely. Retired when this is applied" in words(refused)
    assert gym.server.cli("review", "apply", id_, "--state", previewed).exit_code == 1
    assert gym.http.put(f"{INSIGHTS}/{id_}/status", json={"status": "approved", "state": listed}).status_code == 409
    for state in (listed, previewed):
        preview = gym.refused("apply", id_, state=state)["preview"]
        assert preview["retires"] == [{"id": rival, "insight_text": PILOT.format("Ely")}]
    assert gym.insight(rival)["status"] == "applied"

    applied = gym.review("apply", id_, state=preview["state"])
    assert applied["insights_retired"] == [rival]


def test_an_apply_is_refused_once_the_text_that_it_would_replace_has_changed(gym):
    id_ = gym.teach("Never count staff.", VISITS)
    state = gym.review("preview", id_, replace=True)["state"]
    gym.describe(VISITS, "In pence.", target="column:fee")
    assert gym.review("preview", id_, replace=True)["state"] == state
    gym.describe(VISITS, "Kept for two years.")
    assert (
        "Kept for two years." in gym.refused("apply", id_, replace=True, state=state)["preview"]["changes"][0]["before"]
    )


def test_a_second_definition_of_a_term_is_a_visible_conflict_and_the_first_still_warns(gym, write_page):
    def defining(column):
        return f"---\ndefinitions:\n- {{term: net sales, table: visits, measure: 'sum({column})'}}\n---\nOur sales."

    def warned(column):
        return "warnings" in gym.ok("trino_query", sql=f"SELECT sum({column}) AS net_sales FROM gym.main.visits")

    first = write_page("z-first", defining("fee"))
    assert first["id"] in write_page("a-second", defining("minutes"))["flags"][0]
    assert "flags" not in write_page("agreeing", defining(" FEE "))
    fact = gym.capture(
        "Net sales means all the member ids.", definition={"table": "visits", "measure": "sum(member_id)"}
    )
    assert fact["nearest"][0]["defines_term"] and gym.review("apply", fact["id"])["also_defined_by"]
    gym.http.delete(f"{PAGES}/agreeing")
    gym.http.put(f"{PAGES}/z-first", json={"title": "First", "body": defining("fee + 0")}).raise_for_status()
    assert [warned(column) for column in ("fee", "minutes", "member_id")] == [False, True, True]
    assert len(gym.review("bulk_review")["term_conflicts"]) == 2

    gym.review("retract", fact["id"])
    gym.http.delete(f"{PAGES}/z-first")
    write_page("a-third", defining("fee"))
    assert [warned(column) for column in ("fee", "minutes")] == [True, False]
