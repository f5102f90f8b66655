import html
import json
import re
from collections import Counter

import pytest

from tests.portal.support import ORDERS, Visitor, edit, field, teach, words, write_page
from tests.support.server import ADMIN
from tests.support.shop import write_shop


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    sql_only = {"tools": {"allow": ["trino_query"]}}
    return serve_for_module(data=write_shop(tmp_path_factory.mktemp("screens")), personas={"sql": sql_only})


@pytest.fixture(scope="module")
def admin(server):
    return Visitor(server)


def decide(visitor, fact, action, **form):
    revision = field(visitor.get(f"/review/{fact}"), "revision")
    return visitor.post(f"/review/{fact}", action=action, revision=revision, **form)


def drawn(reply):
    return json.loads(re.search(r"data-drawing='([^']*)'", reply.text)[1])["nodes"]


def status(server, fact):
    return server.app.memory.records.get(fact).status


def test_a_fact_is_shown_with_its_evidence_and_the_definition_that_it_would_retire(server, admin):
    decide(admin, teach(server, "A big order means one above 10 dollars."), "apply")
    call = server.ok("trino_query", user="colleague", sql="SELECT max(cents) FROM shop.sales.orders")
    rival = teach(
        server, "A big order means one above 12 dollars.", "colleague", sources=[call["call_reference"]["call_id"]]
    )
    shown = words(admin.get(f"/review/{rival}"))
    assert "above 10 dollars. Retired when this is applied" in shown and "SELECT max(cents)" in shown
    reviewed = words(Visitor(server, "steward").get(f"/review/{rival}"))
    assert "only its author and administrators may read" in reviewed and "sql: SELECT max(cents)" in reviewed


def test_a_fact_that_changed_after_it_was_read_is_not_decided(server, admin):
    fact = teach(server, "Rush orders cost double.", entity_urns=[ORDERS])
    read = field(admin.get(f"/review/{fact}"), "revision")
    Visitor(server, "analyst").post("/memory", id=fact, action="correct", content="Rush orders cost nothing.")
    for action in ("apply", "approve"):
        assert admin.post(f"/review/{fact}", action=action, revision=read).status_code == 409
        assert admin.post("/review", action=action, fact=f"{fact}:{read}").status_code == 409
    assert status(server, fact) == "pending"


def test_in_bulk_ones_own_fact_is_left_and_the_rest_are_decided(server, admin):
    facts = [teach(server, "Mondays are slow for us.", "admin"), teach(server, "Fridays are busy for us.")]
    chosen = [f"{fact}:1" for fact in facts]
    assert "Select 1 to 50" in words(admin.post("/review", action="approve", fact=[*chosen, *map(str, range(49))]))
    reply = admin.post("/review", action="approve", fact=chosen)
    assert "Approved 1 fact. Left as they were: 1." in words(reply)
    assert [status(server, fact) for fact in facts] == ["pending", "approved"]


def test_a_fact_is_refiled_put_on_a_chosen_page_and_retracted(server, admin):
    fact = teach(server, "Bonuses are paid each spring.", entity_urns=[ORDERS])
    assert field(decide(admin, fact, "refile", entities="salaries"), "entities") == "shop.staff.salaries"
    assert "Bonuses are paid" in words(admin.get(f"/review/{fact}", slug="pay")).partition("applying it changes")[2]
    assert admin.get("/pages/pay").status_code == 404
    decide(admin, fact, "apply", slug="pay")
    assert "Bonuses are paid" in words(Visitor(server, "colleague").get("/pages/pay"))
    decide(admin, fact, "retract")
    assert "Bonuses are paid" not in words(admin.get("/pages/pay"))


def test_a_column_that_is_edited_twice_through_review_reads_as_typed(server, admin):
    analyst, place = Visitor(server, "analyst"), {"urn": ORDERS, "column": "state"}
    for text in ("Where the order stands.", "Paid or void."):
        edit(analyst, "description", description=text, **place)
        decide(admin, re.findall(r'name="fact" value="(\w+):', admin.get("/review").text)[-1], "apply")
        assert field(admin.get("/catalog/edit", **place), "description") == text


def test_a_failing_claim_is_applied_only_with_a_reason(server, admin):
    fact = teach(server, "We have had 8 orders.", check={"sql": "SELECT count(*) FROM shop.sales.orders", "expect": 8})
    assert "it claims 8, and 3 was observed" in words(decide(admin, fact, "apply"))
    decide(admin, fact, "apply", override="The load is late.")
    assert status(server, fact) == "applied"


def test_edits_to_different_parts_of_a_page_are_merged_and_a_version_can_be_restored(server, admin):
    write_page(server, "hours", "We open at nine.\n\nWe close at five.", terms=["opening hours"])
    form = {"title": "Hours", "base_version": 1, "declarations": field(admin.get("/pages/hours/edit"), "declarations")}
    admin.post("/pages/hours/edit", body="We open at ten.\r\n\r\nWe close at five.", **form)
    shown = words(admin.post("/pages/hours/edit", body="We open at nine.\r\n\r\nWe close at six.", **form))
    assert all(part in shown for part in ("was merged", "at ten", "at six", "opening hours"))
    assert "front matter terms: - opening hours" in words(admin.get("/pages/hours/history"))
    assert "We open at nine. We close at five." in words(admin.post("/pages/hours/restore", version=1))


@pytest.mark.parametrize(
    ("path", "form", "cause"),
    [
        ("/editor", {"title": ""}, "needs a title"),
        ("/editor", {"declarations": "terms: [open"}, "not valid YAML"),
        ("/editor", {"declarations": "just words"}, "not YAML"),
        ("/editor", {"declarations": "definitions: [{term: x, table: orders, measure: sum(nope)}]"}, "nope"),
        ("/pages/deleted-meanwhile/edit", {}, "Save again to create it anew"),
    ],
)
def test_a_refused_page_comes_back_with_its_text(admin, path, form, cause):
    reply = admin.post(path, **{"title": "Draft", "body": "\nAn hour's <work>.", **form})
    assert cause in words(reply) and field(reply, "body") == "\nAn hour's <work>."


def test_links_in_a_page_lead_to_screens_and_images_are_not_fetched(server, admin):
    write_page(server, "target", "# Target\n\n## Fine print\n\nText.")
    links = (
        f"[[target#Fine print|a]] [b](target.md) [c]({ORDERS}) [[absent]] `[[code]]` ![d](https://example.com/d.png)"
    )
    rendered = admin.post("/editor/preview", body=links).text
    assert [href.partition("?")[0] for href in re.findall(r'href="([^"]*)"', rendered)] == [
        "/portal/pages/target#section-fine-print",
        "/portal/pages/target",
        "/portal/catalog/table",
        "/portal/pages/absent",
        "https://example.com/d.png",
    ]
    assert "<img" not in rendered and rendered.count('class="broken"') == 1
    assert '<h2 id="section-fine-print">' in admin.get("/pages/target").text


def test_the_playground_shows_what_an_agent_gets_under_each_profile(server, admin):
    write_page(server, "states", f"In {ORDERS}, the state void means a cancelled order.")
    server.settle()
    sql = "SELECT count(*) FROM shop.sales.orders WHERE state = 'Void'"
    reply = admin.post("/playground", tool="trino_query", text=sql)
    columns = [html.unescape(column) for column in re.split(r'id="a\d"', reply.text)[1:]]
    assert ["unknown_value" in column for column in columns] == [False, True, True, True]
    assert ["cancelled order" in column for column in columns] == [False, False, True, True]
    warnings = server.ok("trino_query", sql=sql)["warnings"]
    assert json.dumps(warnings, separators=(",", ":"), ensure_ascii=False) in columns[3]
    assert "failed" in words(admin.post("/playground", tool="trino_query", text="DROP TABLE shop.sales.orders"))


def test_the_playground_neither_joins_an_agents_session_nor_opens_its_gate(serve, tmp_path):
    server = serve({"workflow": {"require_search": True}}, data=write_shop(tmp_path))
    handle = server.ok("platform_info")["session_id"]
    Visitor(server).post("/playground", tool="search", text="anything").raise_for_status()
    assert server.client().http.get(f"{ADMIN}/audit/stats", params={"session_id": handle}).json()["total"] == 0
    assert server.client().call("trino_query", sql="SELECT 1").error["code"] == "search_required"


def test_a_session_shows_the_knowledge_served_at_each_call(server, admin):
    write_page(server, "wages", "In shop.staff.salaries, a wage is for a year.")
    handle = server.ok("platform_info", user="colleague")["session_id"]
    server.ok("trino_query", user="colleague", sql="SELECT avg(wage) FROM shop.staff.salaries", session_id=handle)
    assert re.search(r"SELECT avg\(wage\).* Served.*Wages", words(admin.get(f"/activity/sessions/{handle}")))
    assert re.search(rf"/activity/sessions/{handle}.*SELECT avg", admin.get("/activity", period="day").text)


def test_a_gap_is_one_click_from_the_page_that_fills_it(server, admin):
    server.ok("search", user="analyst", intent='How many "dormant accounts" are there?')
    link = re.search(r'href="/portal(/editor\?[^"]*term=dormant[^"]*)"', admin.get("/activity/gaps").text)[1]
    form = admin.get(html.unescape(link))
    filled = {name: field(form, name) for name in ("title", "declarations")}
    admin.post("/editor", body="Dormant accounts are those with no order for a year.", **filled)
    assert "term=dormant" not in admin.get("/activity/gaps").text


def test_a_memory_is_corrected_and_forgotten_by_its_owner_alone(server, admin):
    memory, owner = (
        teach(server, "I like tables sorted by name.", type="personal_preference"),
        Visitor(server, "analyst"),
    )
    assert admin.post("/memory", id=memory, action="forget").status_code == 404
    assert field(owner.post("/memory", id=memory, action="correct", content="short"), "content") == "short"
    assert "by date" in words(owner.post("/memory", id=memory, action="correct", content="I like tables by date."))
    assert "by date" not in words(owner.post("/memory", id=memory, action="forget"))
    assert "by date" in words(owner.get("/memory", tab="archived"))


def test_a_persona_gets_only_the_sections_of_its_tools(server):
    visitor = Visitor(server, "sql")
    sections = ("review", "changesets", "pages", "graph", "catalog", "playground", "activity", "memory")
    assert [name for name in sections if visitor.get(f"/{name}").status_code == 200] == ["playground", "activity"]


def test_many_pages_are_drawn_as_groups_that_open_with_their_faults(serve, tmp_path):
    # Every page links to the home page, and to the hub of its team.
    teams = ["a"] * 70 + ["b"] * 30
    rows = [{"slug": f"p{n}", "title": f"P{n}", "body": f"[[home]] [[{team}]]"} for n, team in enumerate(teams)]
    rows += [{"slug": hub, "title": hub.upper(), "body": "A hub."} for hub in ("home", "a", "b")]
    rows[69]["body"] += " [[unwritten]]"
    rows.append({"slug": "stray", "title": "Stray", "body": "[[nowhere]]"})
    (tmp_path / "pages.jsonl").write_text("\n".join(map(json.dumps, rows)))
    server = serve()
    assert server.cli("import", "pages", tmp_path / "pages.jsonl").exit_code == 0
    visitor = Visitor(server)
    groups = {node["label"]: node for node in drawn(visitor.get("/graph"))}
    sizes = {label: node["pages"] for label, node in groups.items()}
    assert sizes == {"HOME": 1, "A": 71, "B": 31, "Apart from the rest": 1}

    opened = visitor.http.get(groups["A"]["href"])
    assert Counter(node["kind"] for node in drawn(opened)) == {"page": 1, "orphan": 49, "broken": 1}
    assert "unwritten from P69" in words(opened) and "nowhere" not in words(opened)
    assert "Only 50 of the nearest" in words(visitor.get("/graph", around="a"))
    assert "No page is named like" in words(visitor.get("/graph", around="zzzzzz"))
