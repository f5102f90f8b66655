"""The portal in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from tests.conftest import missing
from tests.portal.support import ORDERS, teach, write_page
from tests.support.services import ROOT
from tests.support.shop import write_shop
from tests.team.provider import Provider
from tests.team.test_leaks import proposal

AXE = ROOT / "clients/node_modules/axe-core/axe.min.js"
RULES_OF_STYLE = ["color-contrast", "link-in-text-block", "scrollable-region-focusable", "button-name", "link-name"]
SCRIPT = "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"
TERM = "urn:li:glossaryTerm:order"
SECTIONS = ["review", "changesets", "pages", "graph", "catalog", "playground", "activity", "activity/gaps", "memory"]
FORMS_AND_LISTS = ["catalog/edit?urn=orders&part=rule", "memory/new", "activity/sessions"]
RUNS = ["playground?text=orders", "playground?text=SELECT * FROM shop.sales.orders WHERE state = 'Paid'"]


@pytest.fixture(scope="module")
def postgres_or_none():
    """The other modules drive the same screens on both stores."""


@pytest.fixture
def shop(serve, tmp_path):
    return serve(data=write_shop(tmp_path))


def press(page, key, notice):
    page.wait_for_load_state()
    page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text(notice)
    page.wait_for_load_state()


def told(server, user="colleague"):
    return json.dumps(server.ok("trino_query", user=user, sql="SELECT count(*) FROM shop.sales.orders"))


def test_a_captured_fact_is_applied_reaches_a_second_user_and_is_rolled_back(shop, visit):
    fact = "Never count the staff's orders in a report."
    teach(shop, fact, entity_urns=[ORDERS])
    assert fact not in told(shop)

    page = visit(shop)
    expect(page.locator("#detail ins", has_text=fact).first).to_be_visible()
    press(page, "a", "Applied 1 fact")
    assert fact in told(shop)

    page.get_by_role("link", name="Changesets").click()
    page.locator("tbody a").first.click()
    expect(page.get_by_role("cell", name="colleague")).to_be_visible()
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("status")).to_contain_text("1 fact back in review")
    assert fact not in told(shop)


def test_the_queue_is_worked_by_keyboard_alone_and_in_bulk(shop, visit):
    for fact in (
        "Gift orders ship free.",
        "Void orders keep their number.",
        "Late orders wait a day.",
        "Tips go untaxed.",
    ):
        teach(shop, fact, entity_urns=[ORDERS])
    page = visit(shop, "steward")
    statement = page.locator(".statement")

    page.keyboard.press("e")
    page.keyboard.press("Control+a")
    page.keyboard.type("Gift orders ship free in December.")
    # Neither may pass over the edit: the question is asked, and answered with no.
    page.keyboard.press("Escape")
    page.keyboard.type("aje")
    press(page, "Control+Enter", "Saved")
    page.keyboard.press("j")
    expect(statement).to_contain_text("Void orders")
    page.keyboard.type("rNot so")
    press(page, "Enter", "Rejected 1 fact")

    expect(statement).to_contain_text("Late orders")
    page.keyboard.type("xkx")
    expect(page.locator("#selected")).to_have_text("2 selected")
    page.keyboard.press("A")
    expect(page.get_by_role("heading", name="Apply these facts?")).to_be_visible()
    press(page, "a", "Applied 2 facts")
    context = told(shop)
    assert [word for word in ("December", "Late", "Void", "Tips") if word in context] == ["December", "Late"]


def test_two_people_who_edit_one_sentence_lose_nothing(shop, visit):
    write_page(shop, "refunds", "Refunds take ten days.\n\nAsk finance.")
    first, second = visit(shop), visit(shop, "steward")
    for page in (first, second):
        page.goto("/portal/pages/refunds/edit")
    first.get_by_label("Title").fill("Refund rules")
    first.locator("#body").fill("Refunds take five days.\n\nAsk finance.")
    press(first, "Control+Enter", "Saved")

    second.locator("#body").fill("Refunds take two days.\n\nAsk treasury.")
    second.get_by_role("button", name="Save").click()
    expect(second.get_by_role("alert")).to_contain_text("Nothing is lost")
    merged = second.locator("#body").input_value()
    assert all(part in merged for part in ("five days", "two days", "Ask treasury"))
    second.get_by_role("button", name="Save").click()
    expect(second.get_by_role("alert")).to_contain_text("conflict marks")

    second.locator("#body").fill("Refunds take two to five days.\n\nAsk treasury.")
    press(second, "Control+Enter", "Saved")
    expect(second.get_by_role("heading", level=1)).to_have_text("Refund rules")
    second.get_by_role("link", name="History").click()
    expect(second.locator("del mark", has_text="ten")).to_be_visible()


def test_the_editor_completes_links_previews_them_and_keeps_its_draft(shop, visit):
    write_page(shop, "refunds", "Refunds take ten days.")
    page = visit(shop)
    page.goto("/portal/editor?title=Returns")
    page.locator("#body").press_sequentially("See [[refu")
    expect(page.get_by_role("option")).to_have_text(["Refunds"])
    page.keyboard.press("Enter")
    page.keyboard.type(" and [[orders")
    page.get_by_role("option", name="shop.sales.orders").click()
    expect(page.locator("#preview a")).to_have_text(["Refunds", "shop.sales.orders"])

    page.reload()
    expect(page.locator("#body")).to_have_value("See [[refunds]] and [[shop.sales.orders]]")
    page.get_by_role("button", name="Save").click()
    page.locator(".prose").get_by_role("link", name="Refunds").click()
    expect(page.locator("section", has_text="Backlinks").get_by_role("link")).to_have_text("Returns")
    page.goto("/portal/editor?title=Returns")
    expect(page.locator("#body")).to_have_value("")


def test_a_form_is_not_sent_twice(shop, visit):
    page = visit(shop)
    page.goto("/portal/playground")
    page.get_by_label("A question, or SQL").fill("SELECT count(*) AS n FROM shop.sales.orders")
    sent = page.evaluate("""() => {
        const form = document.querySelector("#playground");
        return [1, 2].map(() => form.dispatchEvent(new SubmitEvent("submit", { bubbles: true, cancelable: true })));
    }""")
    assert sent == [True, False]


def test_the_graph_tells_pages_tables_terms_orphans_and_broken_links_apart(shop, visit):
    write_page(shop, "start", "Read [[refunds]] and [[nowhere]].")
    write_page(shop, "refunds", f"They are in {ORDERS}.", terms=["refund window"])
    page = visit(shop)
    page.goto("/portal/graph")
    graph = page.locator("#graph[data-drawn]")
    nodes = graph.evaluate("graph => graph._cyreg.cy.nodes().map(n => ({...n.data(), at: n.renderedPosition()}))")
    assert {node["label"]: node["kind"] for node in nodes} == {
        "Start": "orphan",
        "Refunds": "page",
        "nowhere": "broken",
        "sales.orders": "table",
        "refund window": "term",
    }
    graph.click(position=next(node["at"] for node in nodes if node["label"] == "Refunds"))
    page.get_by_role("link", name="Centre here").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Around Refunds")


def test_signing_in_by_key_or_provider_leads_to_the_screen_that_was_asked_for(serve, visit):
    with Provider() as provider:
        server = serve({"auth": {"oidc": provider.config}})
        page = visit(server, None)
        page.goto("/portal/memory")
        for key in ("wrong", server.key("analyst")):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator("main")).to_contain_text("not recognised" if key == "wrong" else "My memory")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("API key")).to_be_visible()

        page.goto("/portal/catalog")
        page.get_by_role("link", name="your organisation").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Catalog")
        expect(page.locator(".who")).to_have_text("user-1@example.com analyst")


@pytest.fixture(scope="module")
def scripted(serve_for_module, tmp_path_factory):
    """A server with script in everything that people write, and the address of each screen that shows it."""
    folder = tmp_path_factory.mktemp("scripted")
    server = serve_for_module(data=write_shop(folder))
    described = {"editableSchemaFieldInfo": [{"fieldPath": "cents", "description": SCRIPT}]}
    term = proposal(TERM, "glossaryTermInfo", {"name": "order", "definition": SCRIPT, "termSource": "INTERNAL"})
    (folder / "catalog.json").write_text(json.dumps([proposal(ORDERS, "editableSchemaMetadata", described), term]))
    server.app.catalog.importer.run(folder / "catalog.json")
    wide_table = "\n".join("|".join([cell] * 12) for cell in ("Heading", "---", "Cell"))
    write_page(
        server, "trap", f"{SCRIPT}\n\n[a](javascript:alert(1)) [[gone]]\n\n{wide_table}", title=SCRIPT, tags=["<b>"]
    )
    for slug, sql in (("takings", "sum(cents)"), ("tills", "max(cents)")):
        front = f"---\ndefinitions: [{{term: takings, table: orders, measure: '{sql}'}}]\n---\n"
        write_page(server, slug, f"{front}Our money.", title=f"{slug} {SCRIPT}")
    paid = {"table": "orders", "always": "state = 'paid'"}
    memory = teach(server, "I like paid orders.", "admin", "personal_preference", definition=paid)
    server.ok("memory_manage", command="update", id=memory, content=f"I like {SCRIPT}")
    fact = teach(server, f"Orders hold {SCRIPT}", entity_urns=[ORDERS])
    changeset = server.ok("apply_knowledge", action="apply", insight_ids=[fact])["changeset_id"]
    check = {"sql": "SELECT count(*) FROM shop.sales.orders", "expect": 9}
    teach(server, f"There are 9 orders, says {SCRIPT}", entity_urns=[ORDERS], check=check)
    handle = server.ok("platform_info")["session_id"]
    server.ok("trino_query", sql=f"SELECT * FROM shop.sales.orders WHERE state = 'Paid' -- {SCRIPT}", session_id=handle)
    server.ok("search", intent='what is "zebra quota"')
    paths = ["pages", "pages/trap", "pages/trap/history", "pages/trap/edit", "graph", "memory", "review"]
    paths += ["review/conflicts"]
    paths += [f"changesets/{changeset}", "catalog/table?urn=orders", "activity/calls", f"activity/sessions/{handle}"]
    return server, [*paths, f"catalog/entry?urn={TERM}", f"catalog/fact?reference=mcp:insight:{fact}"]


def test_script_in_a_page_a_memory_a_column_description_and_a_statement_stays_text(scripted, visit):
    server, paths = scripted
    # Without the policy, escaping alone is under test.
    page = visit(server, bypass_csp=True)
    for path in paths:
        page.goto(f"/portal/{path}")
        expect(page.locator("main")).to_contain_text(SCRIPT)
        assert page.locator("main :is(script, img, [href^=javascript])").count() == 0, path
        assert page.title() != "ran"


def serious_faults(page):
    """In the light and wide, then in the dark and narrow, where only colour and layout differ."""
    page.wait_for_load_state()
    page.evaluate(AXE.read_text() if AXE.exists() else missing("axe-core"))
    found = []
    for scheme, width, options in (("light", 1280, {}), ("dark", 380, {"runOnly": RULES_OF_STYLE})):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        options |= {"resultTypes": ["violations"]}
        found += page.evaluate("options => axe.run(options).then(result => result.violations)", options)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url
    serious = (fault for fault in found if fault["impact"] in ("serious", "critical"))
    return [(page.url, fault["id"], [node["html"][:150] for node in fault["nodes"]]) for fault in serious]


@pytest.mark.timeout(600)
def test_no_screen_has_a_serious_accessibility_fault_or_scrolls_sideways(scripted, visit):
    server, paths = scripted
    page, faults = visit(server), []
    for path in dict.fromkeys([*SECTIONS, *paths, "sign-in", "pages/gone", "nowhere", *FORMS_AND_LISTS, *RUNS]):
        page.goto(f"/portal/{path}")
        if "text=" in path:
            page.get_by_role("button", name="Run").click()
            expect(page.locator("#a2")).to_be_visible()
        faults += serious_faults(page)
    for key, title in (("A", "Apply these facts?"), ("R", "Reject these facts?")):
        page.goto("/portal/review")
        page.locator("#select-all").check()
        page.keyboard.press(key)
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        faults += serious_faults(page)

    write_page(server, "brief", "Soon gone.")
    page.goto("/portal/pages/brief/edit")
    page.get_by_role("button", name="Delete page").click()
    expect(page.get_by_role("button", name="Restore it")).to_be_visible()
    faults += serious_faults(page)

    page.goto(f"data:text/html,<a href='{server.url}/portal/sign-in?token={server.key()}'>Tacit</a>")
    page.get_by_role("link").click()
    expect(page.get_by_role("button", name="Continue as admin")).to_be_visible()
    assert faults + serious_faults(page) == []


def test_on_a_new_laptop_the_printed_link_opens_screens_that_say_what_to_do(serve, visit):
    page = visit(serve(auth=False))
    assert "token" not in page.url
    expect(page.locator("main pre")).to_contain_text(["tacit serve --data", "tacit connect", "tacit import pages"])
    assert serious_faults(page) == []
    for path in SECTIONS:
        page.goto(f"/portal/{path}")
        expect(page.locator(".empty p")).to_be_visible()
    assert serious_faults(page) == []
