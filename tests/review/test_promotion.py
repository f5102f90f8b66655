import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tacit.placements.placements import Placements
from tests.memory.gym import CHANGESETS, MEMBERS, PAYROLL, VISITS, VISITS_NOTE, Gym, described
from tests.support.server import PORTAL_API

LEEDS = "The pilot club is Leeds."
YORK = "Correction: the pilot club is now York."
REFUNDS = "Walk-outs are refunded by hand."
QUESTION = "How many visits did the pilot club have?"


def to_page(gym, slug, body, *ids, **more):
    page = {"slug": slug, "title": slug.title(), "body": body, "force_new": True} | more.pop("page", {})
    return gym.review("apply", *ids, sink="knowledge_page", page=page, **more)


def write_page(gym, slug, body):
    page = {"slug": slug, "title": slug.title(), "summary": "House rules.", "body": body, "force_new": True}
    return gym.http.post(f"{PORTAL_API}/knowledge-pages", json=page).raise_for_status().json()


def column_notes(gym):
    fields = gym.ok("datahub_get_schema", urn=VISITS)["fields"]
    return {field["field_path"]: field["description"] for field in fields if field.get("description")}


def test_a_fact_reaches_others_only_between_apply_and_rollback(gym):
    id_ = gym.teach(LEEDS, VISITS)
    assert gym.sees(LEEDS, QUESTION, user="analyst")
    assert not gym.sees(LEEDS, QUESTION) and not gym.sees(LEEDS, QUESTION, user="admin")
    gym.review("approve", id_)
    assert not gym.sees(LEEDS, QUESTION)
    assert not gym.ok("fetch", reference=f"mcp:insight:{id_}", user="colleague")["found"]

    applied = to_page(gym, "pilot", LEEDS, id_, page={"summary": LEEDS})
    by_text, by_entity, _, with_rows = gym.seen(QUESTION)
    assert all(LEEDS in result for result in (by_text, by_entity, with_rows))
    listed = gym.http.get(f"{PORTAL_API}/knowledge-pages/{applied['page_id']}").json()
    assert (applied["action"], listed["summary"], listed["body"]) == ("created", LEEDS, LEEDS)
    assert "business_knowledge" in listed["tags"]

    undone = gym.review("rollback", changeset_id=applied["changeset_id"])
    assert undone["insights_returned_to_review"] == [id_]
    assert not gym.sees(LEEDS, QUESTION) and gym.page("pilot") is None
    assert gym.insight(id_)["status"] == "pending"


def test_a_rejected_insight_is_absent_by_text_by_entity_and_from_context(gym):
    gym.review("reject", gym.teach(LEEDS, VISITS), review_notes="Not agreed.")
    assert not gym.sees(LEEDS, QUESTION, user="analyst")


def test_promotion_adds_to_a_description_unless_told_to_replace(gym):
    gym.share(LEEDS)
    gym.describe(VISITS, f"{VISITS_NOTE} {LEEDS} {REFUNDS}", gym.teach(REFUNDS, VISITS))
    added = f"{VISITS_NOTE}\n\n{LEEDS}\n\n{REFUNDS}"
    assert gym.entity(VISITS)["description"] == added

    replaced = gym.describe(VISITS, "Größe in m², 含税", replace=True)
    assert gym.entity(VISITS)["description"] == "Größe in m², 含税"
    gym.review("rollback", changeset_id=replaced)
    assert gym.entity(VISITS)["description"] == added


def test_describing_one_column_keeps_another_columns_note(gym):
    gym.describe(VISITS, "In pence.", target="column:fee")
    gym.describe(VISITS, "Door to door.", target="column:MINUTES")
    assert column_notes(gym) == {"fee": "In pence.", "minutes": "Door to door."}


def test_a_misspelt_column_is_an_error_and_nothing_is_applied(gym):
    id_ = gym.teach("The minutes column is door to door.", VISITS)
    changes = [described("Also this."), described("Door to door.", "column:minuts")]
    assert "column:minutes" in gym.refused("apply", id_, entity_urn=VISITS, changes=changes)["hint"]
    assert (gym.insight(id_)["status"], gym.entity(VISITS)["description"]) == ("pending", VISITS_NOTE)


def test_every_kind_of_catalog_change_shows_at_once_and_rolls_back_exactly(gym):
    before = gym.entity(VISITS)
    sql = "SELECT member_id, count(*) FROM gym.main.visits GROUP BY 1"
    changes = [
        *({"change_type": "add_tag", "detail": tag} for tag in ("daily", "urn:li:tag:audited")),
        {"change_type": "remove_tag", "detail": "core"},
        {"change_type": "add_glossary_term", "detail": "Footfall"},
        {"change_type": "flag_quality_issue", "detail": "May is missing."},
        {"change_type": "add_documentation", "target": "https://wiki.example/visits", "detail": "Guide"},
        {"change_type": "set_deprecation", "target": "members", "detail": "Frozen in June."},
        {"change_type": "set_custom_property", "target": "grain", "detail": "check-in"},
        {"change_type": "add_curated_query", "detail": "Who are our keenest regulars?", "query_sql": sql},
    ]
    applied = gym.review("apply", entity_urn="visits", changes=changes)
    after = gym.entity(VISITS)
    assert {tag["name"] for tag in after["tags"]} == {"daily", "audited", "QualityIssue"}
    assert (after["deprecation"]["note"], after["properties"]["grain"]) == ("Frozen in June.", "check-in")
    assert "Footfall" in json.dumps(after) and "wiki.example" in json.dumps(applied["resulting_state"])
    assert gym.ok("datahub_get_queries", urn=VISITS)["queries"][0]["urn"] in applied["created_ids"]
    assert sql in gym.seen("keenest regulars")[0]

    gym.review("rollback", changeset_id=applied["changeset_id"])
    assert gym.entity(VISITS) | {"call_reference": None} == before | {"call_reference": None}
    assert not gym.sees(sql, "keenest regulars")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"change_type": "add_tags", "detail": "x"}, "add_tag"),
        ({"change_type": "remove_tag", "detail": "absent"}, "core"),
        ({"change_type": "add_documentation", "target": "javascript:alert(1)"}, "http"),
        ({"change_type": "add_curated_query", "detail": "Wipe", "query_sql": "DELETE FROM visits"}, "only read"),
        ({"change_type": "update_description"}, "detail"),
        ({"change_type": "add_context_document", "target": "Guide", "detail": "Read me."}, "knowledge_page"),
    ],
)
def test_a_change_that_cannot_be_made_says_why(gym, change, named):
    assert named in json.dumps(gym.refused("apply", entity_urn=VISITS, changes=[change]))


def test_a_preview_is_the_exact_change_and_changes_nothing(gym):
    id_ = gym.teach(REFUNDS, VISITS)
    (change,) = gym.review("preview", id_)["changes"]
    assert (change["before"], gym.entity(VISITS)["description"]) == (VISITS_NOTE, VISITS_NOTE)
    assert gym.insight(id_)["status"] == "pending"
    gym.review("apply", id_)
    assert gym.entity(VISITS)["description"] == change["after"]

    assert gym.review("preview", gym.teach(LEEDS))["target_urn"] == "kp:pilot-club"
    assert gym.page("pilot-club") is None


def test_a_conflicting_capture_waits_for_review_then_retires_the_old_text_everywhere(gym):
    old, _ = gym.share(LEEDS)
    gym.share(REFUNDS)
    write_page(gym, "clubs", "Clubs open at six.")
    to_page(gym, "clubs", f"## Pilot\n\n{LEEDS}", old)

    new = gym.capture(YORK, MEMBERS, user="colleague")
    assert new["conflicts_with"] == [old]
    assert not gym.sees(YORK, QUESTION, user="analyst")
    hits = [hit for group in gym.ok("search", intent=QUESTION, user="colleague")["groups"] for hit in group["hits"]]
    assert {hit["ref"] for hit in hits if "conflict" in hit} == {old, new["id"]}
    assert gym.insight(new["id"])["conflicts"][0]["insight_text"] == LEEDS

    corrected = gym.describe(MEMBERS, YORK, new["id"])
    assert gym.entity(VISITS)["description"] == f"{VISITS_NOTE}\n\n{YORK}\n\n{REFUNDS}"
    assert gym.page("clubs")["body"] == f"Clubs open at six.\n\n{YORK}"
    assert not gym.sees(LEEDS, QUESTION, user="analyst")
    provenance = gym.ok("fetch", reference=f"mcp:insight:{new['id']}", user="analyst")["document"]["provenance"]
    assert provenance["replaced"] == [f"mcp:insight:{old}"]
    assert (provenance["taught_by"], provenance["approved_by"]) == ("colleague@apikey.local", "steward@apikey.local")

    assert gym.review("rollback", changeset_id=corrected)["insights_restored"] == [old]
    assert gym.entity(VISITS)["description"] == f"{VISITS_NOTE}\n\n{LEEDS}\n\n{REFUNDS}"
    assert LEEDS in gym.page("clubs")["body"]


def test_an_apply_that_leaves_a_doubt_standing_says_how_to_settle_it(gym):
    old, _ = gym.share("The export refreshes at 2am.")
    applied = gym.review("apply", gym.teach("The export refreshes at 4am.", VISITS))
    assert applied["kept_beside"] == [old]
    gym.ok(applied["settle"]["tool"], applied["settle"]["arguments"], user="steward")
    assert gym.entity(VISITS)["description"] == f"{VISITS_NOTE}\n\nThe export refreshes at 4am."


def test_a_reviewer_may_keep_both(gym):
    gym.share(LEEDS)
    remark = gym.teach("The pilot club is our most profitable site.", VISITS, user="colleague")
    gym.review("apply", remark, keep_both=True)
    assert gym.sees(LEEDS, QUESTION) and gym.sees("most profitable", QUESTION, user="analyst")


def test_concurrent_applies_leave_one_shared_definition(gym):
    review, steward = gym.server.app.review, gym.server.caller("steward")
    ids = [
        gym.teach(f"The pilot club is {town}.", user=user)
        for user, town in (("analyst", "Hull"), ("colleague", "Bath"), ("admin", "Ely"))
    ]
    proposals = [review.proposals.propose(steward, id_, entity=VISITS) for id_ in ids]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda proposal: review.promoter.apply(steward, proposal), proposals))
    assert sorted(gym.insight(id_)["status"] for id_ in ids) == ["applied", "superseded", "superseded"]
    assert gym.entity(VISITS)["description"].count("pilot club") == 1


def test_a_page_is_added_to_by_section_or_replaced_and_each_rolls_back(gym):
    own = "## Refunds\n\nAsk at the desk.\n\n## Hours\n\nSix to ten."
    write_page(gym, "rules", own)
    id_ = gym.teach(REFUNDS)
    misnamed = {"slug": "rules", "body": REFUNDS, "section": "## Refund"}
    assert "## Refunds" in gym.refused("apply", id_, page=misnamed)["message"]

    for page, replace, expected in (
        ({"section": "Refunds"}, False, own.replace("desk.", f"desk.\n\n{REFUNDS}")),
        ({"section": "Refunds"}, True, own.replace("Ask at the desk.", REFUNDS)),
        ({}, True, REFUNDS),
    ):
        applied = to_page(gym, "rules", REFUNDS, id_, page=page, replace=replace)
        assert gym.page("rules")["body"] == expected
        gym.review("rollback", changeset_id=applied["changeset_id"])
        assert gym.page("rules")["body"] == own


def test_a_retry_finds_the_changeset_that_it_already_made(gym):
    id_, changeset = gym.share(LEEDS)
    assert gym.describe(VISITS, LEEDS, id_) == changeset
    assert gym.entity(VISITS)["description"].count(LEEDS) == 1
    other = gym.teach(REFUNDS)
    assert (
        to_page(gym, "again", REFUNDS, other)["changeset_id"] == to_page(gym, "again", REFUNDS, other)["changeset_id"]
    )


def test_a_crash_midway_leaves_nothing_behind(gym, monkeypatch):
    id_, changesets = gym.teach(LEEDS, VISITS), gym.http.get(CHANGESETS).json()["total"]
    with monkeypatch.context() as broken:
        broken.setattr(Placements, "add", lambda *_: 1 / 0)
        assert gym.refused("apply", id_)["code"] == "internal_error"
    assert (gym.insight(id_)["status"], gym.page("pilot-club")) == ("pending", None)
    assert gym.http.get(CHANGESETS).json()["total"] == changesets
    gym.review("apply", id_)
    assert gym.sees(LEEDS, QUESTION)


def test_rollback_names_the_later_change_in_its_way_and_retract_still_works(gym):
    first, earlier = gym.share(LEEDS)
    _, later = gym.share(REFUNDS)
    refusal = gym.refused("rollback", changeset_id=earlier)
    assert later in refusal["message"]
    to_page(gym, "pilots", LEEDS, first)

    gym.ok("apply_knowledge", refusal["retry"]["arguments"], user="steward")
    assert gym.entity(VISITS)["description"] == f"{VISITS_NOTE}\n\n{REFUNDS}"
    assert not gym.sees(LEEDS, QUESTION) and not gym.sees(LEEDS, QUESTION, user="analyst")
    assert gym.page("pilots") is None
    assert not gym.ok("fetch", reference=f"mcp:insight:{first}", user="colleague")["found"]


def test_retracting_one_of_two_facts_in_one_wording_keeps_the_other(gym):
    pilot, refunds = gym.teach(LEEDS), gym.teach(REFUNDS)
    gym.describe(VISITS, "Leeds is the pilot club, and walk-outs are refunded by hand.", pilot, refunds)
    gym.review("retract", pilot)
    assert gym.entity(VISITS)["description"] == f"{VISITS_NOTE}\n\n{REFUNDS}"


def test_rollback_does_not_undo_a_later_edit_of_the_page(gym):
    applied = to_page(gym, "edited", LEEDS, gym.teach(LEEDS))
    address = f"{PORTAL_API}/knowledge-pages/edited"
    gym.http.put(address, json={"title": "Edited", "body": "My own words."}).raise_for_status()
    assert "version 2" in gym.refused("rollback", changeset_id=applied["changeset_id"])["message"]
    gym.http.delete(address)


def test_no_one_approves_or_applies_their_own_capture(gym):
    id_ = gym.teach(LEEDS, user="steward")
    assert gym.review("approve", id_)["updated"] == 0
    assert gym.refused("apply", id_)["code"] == "unauthorized"
    assert gym.refused("apply", id_, user="analyst")["code"] == "unauthorized"
    assert "self_applied" not in gym.review("apply", id_, user="admin")


def test_a_persona_learns_nothing_of_facts_on_a_barred_table(gym):
    secret = "Trainer pay is banded by salary in gym.main.payroll."
    id_ = gym.teach(secret, VISITS)
    assert gym.review("bulk_review", user="clerk")["total_pending"] == 0
    assert gym.refused("apply", id_, user="clerk")["code"] == "not_found"
    gym.describe(VISITS, secret, id_)
    assert gym.sees(secret, "trainer pay") and not gym.sees("Trainer pay", "trainer pay", user="clerk")
    assert (
        gym.review("list_changesets", entity_urn=VISITS, user="clerk", limit=1)["total"]
        < gym.review("list_changesets", entity_urn=VISITS)["total"]
    )
    assert PAYROLL not in json.dumps(gym.capture("Never average `salary` by club.", user="clerk"))
    gym.manage("forget", "clerk", id=gym.manage("list", "clerk")["records"][0]["id"])


def test_a_facts_history_leaves_out_wordings_that_were_on_a_barred_table(gym):
    barred, open_ = "Trainer pay is banded in gym.main.payroll.", "Trainers log their own visits too."
    id_ = gym.teach(barred)
    gym.manage("update", id=id_, content=open_, entity_urns=[VISITS])

    def wordings(user):
        history = gym.server.app.review.provenance.history(gym.server.caller(user), id_)
        return [revision.content for revision in history.revisions]

    assert (wordings("steward"), wordings("clerk")) == ([barred, open_], [open_])


def test_on_a_laptop_one_applies_ones_own_with_confirmation_and_it_is_labelled(serve, tmp_path):
    gym = Gym(serve, tmp_path, {"knowledge": {"apply": {"require_confirmation": True}}}, auth=False)
    id_ = gym.teach(LEEDS)
    assert gym.review("apply", id_)["confirmation_required"]
    assert gym.review("apply", id_, confirm=True)["self_applied"]
    assert gym.ok("fetch", reference=f"mcp:insight:{id_}")["document"]["content"]["self_applied"]

    gym.review("apply", entity_urn=MEMBERS, changes=[{"change_type": "add_tag", "detail": "core"}], confirm=True)
    untagged = gym.review("bulk_untag", tag_urn="urn:li:tag:core", confirm=True)
    assert set(untagged["affected_urns_sample"]) == {MEMBERS, VISITS}
    assert "tags" not in gym.entity(VISITS)
    assert gym.http.post(f"{CHANGESETS}/{untagged['changeset_id']}/rollback").status_code == 422


def test_a_page_made_of_one_sentence_gives_it_once(gym):
    fact = gym.capture("A quiet hour is one with fewer than five visits.")["id"]
    gym.server.ok("apply_knowledge", action="apply", insight_ids=[fact], user="steward")
    (group,) = gym.server.ok("search", intent="quiet hour", sources=["knowledge_pages"])["groups"]
    assert group["hits"][0]["text"] == "Quiet hour\nA quiet hour is one with fewer than five visits."
