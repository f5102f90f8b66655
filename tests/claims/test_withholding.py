import json
import re

import pytest

from tests.claims import worlds
from tests.claims.worlds import TRUE_COUNT
from tests.pages.support import PAGES, create, get, put
from tests.support.server import ADMIN
from tests.support.services import wait_until

CLAIM = f"The station has {TRUE_COUNT} lockers in service."
FIGURE = re.compile(rf"(?<![0-9a-f.]){TRUE_COUNT}(?![0-9a-f])")


@pytest.fixture(params=["embedded", "trino", "api"])
def world(request, serve, tmp_path):
    if request.param == "embedded":
        yield worlds.embedded(serve, tmp_path)
    elif request.param == "trino":
        with worlds.on_trino(serve, request.getfixturevalue("trino")) as found:
            yield found
    else:
        with worlds.behind_api(serve) as found:
            yield found


def capture(world, user="analyst", **more):
    arguments = {"type": "business_knowledge", "content": CLAIM, "check": world.check, "entity_urns": [world.entity]}
    return world.server.ok("memory_capture", arguments | more, user=user)


def to_page(insight):
    page = {"slug": f"{TRUE_COUNT}-lockers", "title": f"Our {TRUE_COUNT} lockers", "summary": CLAIM, "body": CLAIM}
    return {"action": "apply", "sink": "knowledge_page", "page": page, "insight_ids": [insight]}


def run_checks(server):
    server.app.claims.run(server.app.claims.references())


def test_a_stale_figure_is_in_no_result_until_it_holds_again(world):
    server = world.server
    insight = capture(world)["id"]
    promoted = server.ok("apply_knowledge", to_page(insight))["page_id"]
    authored = create(
        server, "locker-count", f"Lockers: {TRUE_COUNT}.", title=f"All {TRUE_COUNT} lockers", check=world.check
    )
    create(server, "station-guide", f"See [[locker-count]] and mcp:knowledge_page:{promoted}.")
    calls = [
        ("search", {"intent": "how many lockers does the station have"}),
        ("search", {"entity_urns": [world.entity]}),
        ("search", {"sources": ["knowledge_pages"]}),
        ("fetch", {"reference": f"mcp:insight:{insight}"}),
        ("fetch", {"reference": promoted}),
        ("fetch", {"reference": authored["id"]}),
        ("fetch", {"reference": "station-guide", "depth": 1}),
        ("fetch", {"reference": world.entity}),
    ]
    if "sql" in world.check:
        second = capture(world, content=f"Locker capacity across all banks is {TRUE_COUNT} doors.")["id"]
        change = {
            "change_type": "update_description",
            "detail": f"Locker capacity across all banks is {TRUE_COUNT} doors.",
        }
        server.ok("apply_knowledge", action="apply", entity_urn=world.entity, changes=[change], insight_ids=[second])
        table = dict(zip(("catalog", "schema", "table"), world.entity.split(",")[1].split("."), strict=True))
        calls += [("datahub_get_entity", {"urn": world.entity}), ("trino_describe_table", table)]
    calls.append(world.read)

    def holding(user, more=()):
        replies = [(tool, server.client(user).call(tool, arguments)) for tool, arguments in (*calls, *more)]
        assert not any(reply.is_error for _, reply in replies)
        return [
            (tool, reply.text) for tool, reply in replies if FIGURE.search(reply.text + json.dumps(reply.structured))
        ]

    assert len(holding("colleague")) == len(calls)
    assert server.ok("fetch", reference="locker-count")["document"]["check"].keys() == {"status", "last_held_at"}

    world.set_count(640)
    assert "0 hold" in server.cli("check").output
    assert holding("colleague") == []
    assert holding("analyst", [("memory_manage", {"command": "list"}), ("list_connections", {})]) == []
    assert not FIGURE.search(server.client("colleague").http.get(PAGES).text)
    remedy = server.ok("fetch", user="colleague", reference=authored["id"])["document"]["check"]["current_value"]
    assert "640" in server.client("colleague").call(remedy["tool"], remedy["arguments"]).texts[0]
    assert remedy["tool"] in server.ok("fetch", user="colleague", reference=promoted)["document"]["body"]
    queue = server.ok("apply_knowledge", action="bulk_review", itemize=True)
    assert insight in [waiting["id"] for waiting in queue["insights"]]
    assert authored["id"] in [page["id"] for page in get(server, "needing-review")["pages"]]

    world.set_count(TRUE_COUNT)
    assert "0 refuted" in server.cli("check", "--strict").output
    assert len(holding("colleague")) == len(calls)
    assert server.ok("apply_knowledge", action="bulk_review")["total_pending"] == 0


def test_a_wrong_figure_is_stopped_at_review_and_an_override_is_recorded(serve, tmp_path):
    world = worlds.embedded(serve, tmp_path)
    server = world.server
    insight = capture(world)["id"]
    world.set_count(640)

    (waiting,) = server.ok("apply_knowledge", action="bulk_review", itemize=True)["insights"]
    assert (waiting["check"]["claimed"], waiting["check"]["observed"]) == (TRUE_COUNT, 640)
    assert "640" in server.fails("apply_knowledge", to_page(insight))["message"]
    assert get(server)["total"] == 0

    applied = server.ok("apply_knowledge", to_page(insight), override="The west bank reopens tonight.")
    http = server.client().http
    assert "reopens tonight" in http.get(f"{ADMIN}/knowledge/changesets/{applied['changeset_id']}").text
    assert "reopens tonight" in http.get(f"{ADMIN}/audit/events", params={"tool_name": "knowledge.override"}).text


def test_a_check_that_cannot_run_neither_withholds_a_claim_nor_restores_one(serve):
    with worlds.behind_api(serve) as world:
        create(world.server, "lockers", CLAIM, check=world.check)

        def after(count):
            world.set_count(count)
            run_checks(world.server)
            document = world.server.ok("fetch", reference="lockers")["document"]
            return document["check"]["status"], document["body"] == CLAIM

        assert [after(count) for count in (None, 640, None, TRUE_COUNT)] == [
            ("unverified", True),
            ("refuted", False),
            ("unverified", False),
            ("holds", True),
        ]


def test_checks_run_on_a_schedule(serve):
    with worlds.behind_api(serve, {"claims": {"interval": "1s"}}) as world:
        create(world.server, "lockers", CLAIM, check=world.check)
        world.set_count(640)
        wait_until(lambda: get(world.server, "lockers")["standing"]["status"] == "refuted", "the scheduled check")


def test_a_changed_table_runs_its_checks_and_an_editor_can_mend_the_page(serve, tmp_path):
    world = worlds.embedded(serve, tmp_path)
    server = world.server
    create(server, "lockers", CLAIM, check=world.check)
    server.settle()
    world.set_count(64)
    server.app.catalog.index_data_folder()
    server.settle()
    withheld = get(server, "lockers")
    assert withheld["body"].startswith("Withheld")
    assert server.client("analyst").http.get(f"{PAGES}/lockers/versions").status_code == 403
    assert server.cli("check", "--strict").exit_code == 1

    put(server, "lockers", **withheld | {"tags": ["stale"]})
    own = get(server, "lockers", own="true")
    assert (own["own"]["body"], own["standing"]["observed"]) == (CLAIM, 64)
    mended = put(server, "lockers", title="Lockers", body="There are 64.", check=world.check | {"expect": 64}).json()
    assert (mended["body"], mended["standing"]["status"]) == ("There are 64.", "holds")


def test_a_check_runs_and_is_shown_only_within_each_persona(serve, tmp_path):
    personas = {"porter": {}, "reader": {"tools": {"allow": ["fetch", "apply_knowledge"]}}}
    world = worlds.embedded(serve, tmp_path, personas=personas)
    server = world.server
    create(server, "lockers", CLAIM, user="porter", check=world.check)
    world.set_count(640)
    run_checks(server)
    texts = [
        server.client("reader").call("fetch", reference="lockers").text,
        json.dumps(get(server, "lockers", user="reader", own=1)["standing"]),
    ]
    assert all("refuted" in text and "doors" not in text and '"observed"' not in text for text in texts)

    server.restart({"personas": {"porter": {"tables": {"deny": ["station.main.lockers"]}}}})
    world.set_count(TRUE_COUNT)
    run_checks(server)
    assert get(server, "lockers")["standing"]["status"] == "unverified"
    assert not server.ok("fetch", user="porter", reference="lockers")["found"]


def test_a_slow_check_is_cut_off_and_unverified(serve, tmp_path):
    server = worlds.embedded(serve, tmp_path, {"claims": {"timeout": "1s"}}).server
    numbers = ", ".join(f"UNNEST(sequence(1, 9999)) AS t{n}(x{n})" for n in range(3))
    page = create(server, "slow", CLAIM, check={"sql": f"SELECT max(x0 * x1 + x2) FROM {numbers}", "expect": 1})
    assert (page["standing"]["status"], page["body"]) == ("unverified", CLAIM)
    assert "time" in page["standing"]["reason"]


def test_with_withholding_off_a_refuted_claim_is_only_labelled(serve, tmp_path):
    world = worlds.embedded(serve, tmp_path, {"claims": {"withhold": False}})
    create(world.server, "lockers", CLAIM, check=world.check | {"expect": 1})
    document = world.server.ok("fetch", reference="lockers")["document"]
    assert (document["body"], document["check"]["status"]) == (CLAIM, "refuted")


def test_a_cited_call_is_offered_as_the_check(serve, tmp_path):
    world = worlds.embedded(serve, tmp_path)
    call = world.server.ok("trino_query", user="analyst", sql=world.check["sql"])["call_reference"]["call_id"]
    arguments = {"type": "business_knowledge", "content": CLAIM, "sources": [call]}
    assert world.check["sql"] in world.server.client("analyst").call("memory_capture", arguments).text
    assert world.check["sql"] not in world.server.client("colleague").call("memory_capture", arguments).text


def test_the_check_command_says_why_a_check_has_no_connection(serve, tmp_path):
    world = worlds.embedded(serve, tmp_path)
    create(world.server, "lockers", CLAIM, check=world.check | {"connection": "annex"})
    (line,) = [line for line in world.server.cli("check").output.splitlines() if line.startswith("unverified")]
    assert "annex" in line
