"""How the portal's screens grow with the wiki: `python -m benchmarks.portal [SMALL LARGE]`.

Server times are CPU seconds of this process, and the drawing time is Chromium's own count of its script time.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.pages import cpu_ms, generate
from tacit.pages.files import entries
from tests.portal.support import CHROMIUM_FLAGS, Visitor
from tests.support.server import QUIET, Server

SCREENS = {
    "Graph overview": "/graph",
    "Graph around a page": "/graph?around=page-1&depth=2",
    "One page": "/pages/page-1",
    "Link completion": "/editor/links?q=page-12",
}


def drawing(server):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        page = browser.new_page(base_url=server.url)
        page.goto(f"/portal/sign-in?token={server.key()}")
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto("/portal/graph", timeout=120_000)
        page.locator("#graph[data-drawn]").wait_for()
        metrics = {each["name"]: each["value"] for each in devtools.send("Performance.getMetrics")["metrics"]}
        return {"Drawing the overview in Chromium": metrics["ScriptDuration"] * 1000}


def measure(count):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "pages.jsonl")
        generate(source, count)
        server = Server(Path(folder), QUIET)
        try:
            server.app.pages.transfer.load(server.caller(), entries(source))
            server.settle()
            visitor = Visitor(server)

            def median_ms(path):
                return statistics.median(cpu_ms(lambda: visitor.get(path).raise_for_status()) for _ in range(5))

            # Loads the portal's code, which is no part of a screen's cost.
            visitor.get("/pages")
            first = {"Graph overview, the first time": cpu_ms(lambda: visitor.get("/graph").raise_for_status())}
            return first | {name: median_ms(path) for name, path in SCREENS.items()} | drawing(server)
        finally:
            server.close()


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:3]] or [500, 5_000]
    small, large = map(measure, sizes)
    print(f"| CPU ms | {sizes[0]:,} pages | {sizes[1]:,} pages | Ratio |\n|---|---|---|---|")
    for name in small:
        print(f"| {name} | {small[name]:,.0f} | {large[name]:,.0f} | {large[name] / small[name]:.1f} |")
