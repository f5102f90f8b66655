"""The queue through its three ways in: the tool, the admin API and the terminal."""

import pytest

from tacit.errors import Conflict
from tests.memory.gym import CHANGESETS, DAILY, INSIGHTS, MEMBERS, VISITS, VISITS_NOTE
from tests.support.server import ADMIN

LEEDS = "The pilot club is Leeds."
REFUNDS = "Walk-outs are refunded by hand."


def test_the_queue_is_counted_paged_and_read_by_entity(gym):
    first, second = gym.teach(LEEDS, VISITS), gym.teach(REFUNDS, VISITS, category="data_quality")
    queue = gym.review("bulk_review", itemize=True, limit=1)
    assert (queue["total_pending"], queue["by_category"]) == (2, {"business_context": 1, "data_quality": 1})
    assert ([insight["id"] for insight in queue["insights"]], queue["next_offset"]) == ([first], 1)
    assert gym.ok("platform_info")["features"]["knowledge_apply"]["review_queue"] == {"pending": 2}

    on_visits = gym.review("review", entity_urn="visits")
    assert (on_visits["current_metadata"]["description"], len(on_visits["insights"])) == (VISITS_NOTE, 2)
    approved = gym.review("approve", second, "missing")
    assert (approved["updated"], approved["total"], len(approved["errors"])) == (1, 2, 1)
    (proposed,) = gym.review("synthesize", entity_urn=VISITS)["proposed_changes"]
    assert (proposed["suggested_value"], proposed["source_insight_ids"]) == (REFUNDS, [second])
    assert gym.refused("review")["retry"]["arguments"]["action"] == "bulk_review"


def test_a_reviewer_refiles_and_the_links_say_who_made_them(gym):
    id_ = gym.teach(REFUNDS, DAILY)
    gym.review("refile", id_, entity_urns=[VISITS, "members"])
    assert {link["urn"]: link["origin"] for link in gym.insight(id_)["links"]} == {
        VISITS: "lineage",
        MEMBERS: "reviewer",
    }
    assert gym.review("review", entity_urn=DAILY)["insights"] == []


def test_without_a_place_a_fact_goes_where_it_fits(gym):
    column = gym.review("apply", gym.teach("visits.fee is what was paid at the door"))
    assert column["resulting_state"]["column:fee"] == "visits.fee is what was paid at the door"
    assert gym.review("apply", gym.teach(LEEDS, VISITS))["slug"] == "pilot-club"
    assert gym.review("apply", gym.teach("Correction: the pilot club is York."))["action"] == "updated"
    assert gym.page("pilot-club")["body"] == "Correction: the pilot club is York."


def test_what_was_edited_after_its_reviewer_read_it_is_not_applied(gym):
    review, steward, id_ = gym.server.app.review, gym.server.caller("steward"), gym.teach(LEEDS)
    proposal = review.proposals.propose(steward, id_)
    gym.manage("update", id=id_, content="The pilot club is Hull.")
    with pytest.raises(Conflict, match="edited after you read it"):
        review.promoter.apply(steward, proposal)


def test_insight_routes_filter_edit_and_hold_the_states(gym):
    id_, http = gym.teach(LEEDS, MEMBERS), gym.http
    gym.teach(REFUNDS, VISITS, user="colleague")

    def listed(**filters):
        return [
            insight["insight_text"]
            for insight in http.get(INSIGHTS, params={"status": "pending", **filters}).json()["data"]
        ]

    assert listed(order="oldest", since="nonsense") == [LEEDS, REFUNDS]
    assert listed(captured_by="analyst@apikey.local") == listed(entity_urn=MEMBERS) == [LEEDS]
    assert listed(until="2001-01-01T00:00:00Z") == []
    assert http.get(f"{INSIGHTS}/stats").json()["by_status"]["pending"] == 2

    def put(path, **body):
        return http.put(f"{INSIGHTS}/{path}", json=body).status_code

    assert put(id_, insight_text="The pilot club is Hull.", entity_urns=[VISITS]) == 200
    assert (put(id_, colour="red"), put(f"{id_}/status", status="applied"), put("none/status", status="approved")) == (
        400,
        400,
        404,
    )
    assert [put(f"{id_}/status", status="approved", review_notes="Agreed.") for _ in range(2)] == [200, 409]
    changeset = gym.describe(VISITS, "The pilot club is Hull.", id_)
    assert (put(id_, confidence="low"), put(f"{id_}/status", status="rejected")) == (409, 409)
    insight = gym.insight(id_)
    assert (insight["status"], insight["changeset_ref"], insight["reviewed_by"]) == (
        "applied",
        changeset,
        "apikey:admin",
    )
    events = http.get(f"{INSIGHTS}/{id_}/history").json()["events"]
    assert [event["event"] for event in events] == ["captured", "edited", "approved", "applied"]
    assert http.get(f"{ADMIN}/audit/events", params={"tool_name": "insight.approve"}).json()["total"] == 1
    assert gym.server.client("steward").http.get(INSIGHTS).status_code == 401


def test_changeset_routes_keep_before_and_after_and_roll_back_once(gym):
    id_, changeset_id = gym.share(REFUNDS)
    (changeset,) = gym.http.get(CHANGESETS, params={"entity_urn": VISITS, "rolled_back": "false"}).json()["data"]
    assert changeset == gym.http.get(f"{CHANGESETS}/{changeset_id}").json()
    assert (changeset["change_type"], changeset["source_insight_ids"]) == ("update_description", [id_])
    assert changeset["previous_value"]["description"] == VISITS_NOTE
    assert changeset["new_value"]["change_0"]["detail"] == REFUNDS
    assert [gym.http.post(f"{CHANGESETS}/{changeset_id}/rollback").status_code for _ in range(2)] == [200, 409]
    assert gym.review("list_changesets", entity_urn=VISITS)["changesets"][0]["rolled_back"]


def test_the_audit_says_who_was_given_a_fact_before_it_was_retracted(gym):
    id_, _ = gym.share(REFUNDS)
    gym.ok("trino_query", sql="TABLE gym.main.visits", user="colleague")
    gym.ok("search", intent="walk-outs refunded", user="colleague")
    assert gym.http.post(f"{INSIGHTS}/{id_}/retract").json()["removed_from"] == [VISITS]
    gym.ok("trino_query", sql="TABLE gym.main.visits", user="admin")
    served = gym.http.get(f"{INSIGHTS}/{id_}/served").json()
    assert [call["tool_name"] for call in served["data"]] == ["search", "trino_query"]
    assert [(user["user_id"], user["calls"]) for user in served["users"]] == [("apikey:colleague", 2)]


def test_review_from_a_terminal(gym):
    def review(*words):
        result = gym.server.cli("review", *words)
        assert result.exit_code == 0, result.output
        return result.output

    id_, unwanted = gym.teach(f"{REFUNDS} \x1b[2K[bold]", VISITS), gym.teach(LEEDS)
    assert REFUNDS in review() and "[bold]" in review("list") and "\x1b" not in review("show", id_[:8])
    review("reject", unwanted, "--notes", "No.")
    review("approve", id_)
    assert f"+ {REFUNDS}" in review("apply", id_, "--preview")
    assert not gym.sees(REFUNDS, "refunds")
    review("apply", id_)
    assert gym.sees(REFUNDS, "refunds")
    review("rollback", review("changesets").split()[0][:10])
    assert not gym.sees(REFUNDS, "refunds")
    review("apply", id_, "--page", "refunds")
    review("retract", id_)
    assert "Nothing to review" in review("list")
