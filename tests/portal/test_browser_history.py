"""Back, reload and a second tab lose no one's text, and leave no key behind."""

import pytest
from playwright.sync_api import expect

from tests.portal.support import ORDERS, Visitor, teach, words, write_page
from tests.support.shop import write_shop


@pytest.fixture(scope="module")
def postgres_or_none():
    """What is tested here happens in the browser."""


@pytest.fixture(scope="module")
def shop(serve_for_module, tmp_path_factory):
    return serve_for_module(data=write_shop(tmp_path_factory.mktemp("history")))


def click(page, name, then, role="status"):
    page.get_by_role("button", name=name, exact=True).click()
    expect(page.get_by_role(role)).to_contain_text(then)
    page.wait_for_load_state()


def save_elsewhere(shop, slug, version, body, **more):
    form = {"title": slug.capitalize(), "base_version": version, "body": body, **more}
    Visitor(shop, "steward").post(f"/pages/{slug}/edit", **form).raise_for_status()


def test_going_back_to_a_saved_form_does_not_erase_what_a_colleague_added(shop, visit):
    write_page(shop, "hours", "We open at nine.")
    page = visit(shop)
    page.goto("/portal/pages/hours/edit")
    page.locator("#body").fill("We open at ten.")
    click(page, "Save", "Saved")
    save_elsewhere(shop, "hours", 2, "We open at ten.\n\nSundays are closed.")
    page.go_back()
    expect(page.locator("#body")).to_have_value("We open at ten.\n\nSundays are closed.")

    # A draft that outlives a reload still starts from the version that it was typed over.
    page.locator("#body").fill("We open at eight.\n\nSundays are closed.")
    save_elsewhere(shop, "hours", 3, "We open at ten.\n\nSundays are closed.\n\nSo is May Day.")
    page.reload()
    click(page, "Save", "merged")
    expect(page.locator("article p")).to_have_text(["We open at eight.", "Sundays are closed.", "So is May Day."])


def test_a_link_from_another_site_leaves_no_key_in_the_history(shop, visit):
    page, key = visit(shop, None), shop.key()
    page.goto(f"data:text/html,<a href='{shop.url}/portal/sign-in?token={key}'>Tacit</a>")
    page.get_by_role("link").click()
    page.get_by_role("button", name="Continue as admin").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    for _ in range(2):
        page.go_back()
        expect(page.get_by_label("API key")).to_have_value("")
        assert page.url.startswith(shop.url) and key not in page.url + page.content()
        expect(page.get_by_role("button", name="Continue")).to_have_count(0)
    page.goto(f"/portal/sign-in?token={key}x")
    expect(page).to_have_url(f"{shop.url}/portal/sign-in")


def test_every_clashing_field_shows_both_texts_and_a_stale_restore_is_refused(shop, visit):
    write_page(shop, "fees", "Fees are low.", summary="About fees.")
    page = visit(shop)
    page.goto("/portal/pages/fees/edit")
    save_elsewhere(shop, "fees", 1, "Fees are high.", summary="Their summary.")
    page.locator("#body").fill("Fees are fair.")
    page.get_by_label("Summary").fill("My summary.")
    click(page, "Save", "body and summary", "alert")
    page.reload()
    expect(page.get_by_label("Summary")).to_have_value(
        "<<<<<<< saved\nTheir summary.\n=======\nMy summary.\n>>>>>>> yours"
    )
    page.get_by_label("Summary").fill("Our summary.")
    page.locator("#body").fill("Fees are high.\n=======\nFees are fair.")
    click(page, "Save", "conflict marks", "alert")
    page.locator("#body").fill("Fees are high but fair.")
    click(page, "Save", "Saved")

    page.goto("/portal/pages/fees/history")
    save_elsewhere(shop, "fees", 3, "Fees are high but fair.\n\nAsk finance.")
    click(page, "Restore version 1", "Nothing was restored", "alert")
    expect(page.locator("ins", has_text="Ask finance.")).to_be_visible()
    click(page, "Restore version 1", "Restored version 1")


def test_a_deleted_page_names_its_backlinks_keeps_its_history_and_comes_back(shop, visit):
    write_page(shop, "tolls", "Tolls are paid in cash.")
    write_page(shop, "roads", "See [[tolls]].")
    page = visit(shop)
    page.goto("/portal/pages/tolls/edit")
    click(page, "Delete page", "Page deleted")
    expect(page.locator("main")).to_contain_text("Linked from Roads")
    assert "paid in cash" in words(Visitor(shop).get("/pages/tolls/history"))
    assert Visitor(shop, "analyst").get("/pages/tolls/history").status_code == 404
    click(page, "Restore it", "Page restored")
    expect(page.locator("article")).to_have_text("Tolls are paid in cash.")
    expect(page.locator("section", has_text="Backlinks").get_by_role("link")).to_have_text("Roads")


def test_a_table_named_in_full_is_a_link_and_a_stale_offer_is_never_picked(shop, visit):
    page = visit(shop)
    page.goto("/portal/editor?title=Money")
    page.locator("#body").press_sequentially("[[shop.sales.orders]] and [[shop.s")
    expect(page.get_by_role("option").first).to_be_visible()
    expect(page.get_by_role("option", name="shop.sales.orders")).to_be_visible()
    page.route("**/editor/links*", lambda route: route.abort())
    page.keyboard.type("taff\n")
    expect(page.locator("#body")).to_have_value("[[shop.sales.orders]] and [[shop.staff.salaries]]")
    click(page, "Save", "Page created")
    expect(page.locator("article a[href*=catalog]")).to_have_text(["shop.sales.orders", "shop.staff.salaries"])
    expect(page.locator("main")).not_to_contain_text("broken")
    assert "Money" not in [label.title for label, _ in shop.app.pages.graph.broken(shop.caller())[0]]


def test_back_shows_a_run_again_and_cancel_keeps_the_selection(shop, visit):
    for fact in ("Gift orders ship free.", "Late orders wait a day."):
        teach(shop, fact, entity_urns=[ORDERS])
    page = visit(shop)
    page.get_by_label("Select: Gift").check()
    page.get_by_role("button", name="Apply…").click()
    page.get_by_role("link", name="Cancel").click()
    expect(page.locator("#selected")).to_have_text("1 selected")
    page.get_by_role("button", name="Apply…").click()
    page.wait_for_url("**/several*")
    click(page, "Apply", "Applied 1 fact")
    page.go_back()
    expect(page.locator("main")).to_contain_text("Already decided")

    page.goto("/portal/playground?text=orders")
    page.get_by_role("button", name="Run").click()
    page.locator("#a2").get_by_role("link", name="shop.sales.orders").first.click()
    page.wait_for_url("**/catalog/table*")
    page.go_back()
    expect(page.locator("#a2")).to_contain_text("shop.sales.orders")
    expect(page.get_by_label("A question, or SQL")).to_have_value("orders")


def test_a_facts_edit_outlives_the_sign_in_and_a_typed_destination_is_previewed(shop, visit):
    fact = teach(shop, "Tips go untaxed.", entity_urns=[ORDERS])
    page = visit(shop)
    page.goto(f"/portal/review/{fact}")
    page.keyboard.press("e")
    page.get_by_role("textbox", name="Wording").fill("Tips in cash go untaxed.")
    page.context.clear_cookies()
    click(page, "Save wording", "nothing was saved", "alert")
    page.get_by_label("API key").fill(shop.key())
    page.keyboard.press("Enter")
    expect(page.get_by_role("textbox", name="Wording")).to_have_value("Tips in cash go untaxed.")
    click(page, "Save wording", "Saved")

    page.keyboard.press("w")
    page.get_by_label("Or on this page").fill("tips")
    click(page, "Approve and apply", "Read the new preview", "alert")
    click(page, "Approve and apply", "Applied 1 fact")
    assert "Tips in cash" in words(Visitor(shop).get("/pages/tips"))
