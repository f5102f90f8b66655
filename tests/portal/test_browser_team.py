"""A team's steward in the browser, on each store: signed in by the provider, with DataHub behind the catalog."""

from playwright.sync_api import expect

from tests.datahub import conftest as datahub
from tests.portal.support import Visitor, field
from tests.team.provider import Provider

faulty = datahub.faulty


def test_a_column_is_corrected_in_place_reviewed_written_to_datahub_and_rolled_back(faulty, visit):
    with Provider() as provider:
        world = faulty({"auth": {"oidc": provider.config}})
        urn, server = world.table(), world.server
        before = world.aspects(urn)

        page = visit(server, None)
        page.goto("/portal/catalog/table?urn=tickets")
        page.get_by_role("link", name="your organisation").click()
        expect(page.locator(".who")).to_have_text("user-1@example.com analyst")
        page.get_by_role("link", name="Edit amount").click()
        page.get_by_role("textbox", name="Description").fill("The fare, in farthings.")
        page.get_by_role("button", name="Preview").click()
        expect(page.locator("del")).to_have_text("amt")
        page.wait_for_load_state()
        page.reload()
        expect(page.get_by_role("textbox", name="Description")).to_have_value("The fare, in farthings.")
        page.get_by_role("button", name="Preview").click()
        page.get_by_role("button", name="Send for review").click()
        expect(page.get_by_role("status")).to_contain_text("Sent for review")
    assert world.notes(urn)["amount"] == "amt"

    page = visit(server, "steward")
    page.get_by_role("button", name="Approve and apply").click()
    expect(page.get_by_role("status")).to_contain_text("Applied 1 fact")
    assert world.notes(urn)["amount"] == "The fare, in farthings."
    assert "The fare, in farthings." in str(world.aspects(urn)["editableSchemaMetadata"])

    page.get_by_role("link", name="Changesets").click()
    page.locator("tbody a").first.click()
    expect(page.locator("main")).to_contain_text("DataHub: landed")
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("status")).to_contain_text("Rolled back")
    expect(page.locator("a.thing", has_text="The fare, in farthings.")).to_be_visible()
    assert world.aspects(urn) == before
    assert field(Visitor(server).get("/catalog/edit", urn=urn, column="amount"), "description") == "amt"
