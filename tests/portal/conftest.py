"""Chromium. Any script error or breach of the content security policy fails a test."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import missing
from tests.portal.support import CHROMIUM_FLAGS

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or missing("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def visit(browser):
    contexts, faults = [], []

    def visit(server, user="admin", **options):
        contexts.append(browser.new_context(base_url=server.url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("dialog", lambda dialog: dialog.dismiss() if "not saved" in dialog.message else dialog.accept())
        if user:
            page.goto(f"/portal/sign-in?token={server.key(user)}")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
