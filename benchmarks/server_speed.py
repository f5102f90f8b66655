"""The server beside a bare SDK server, on Postgres and Trino: launch, throughput, and search under load.

python -m benchmarks.server_speed [launch] [throughput] [isolation]
"""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from statistics import median

import aiohttp
import mcp

from benchmarks.support import DEFAULT_EMBEDDER, deployment, seconds, service, trino_toolkit
from tacit.evals.worlds.company import generate_company
from tests.support import services
from tests.support.server import ADMIN, PORTAL_API
from tests.team.workload import result_of, tool_request

ECHO = ["-m", "benchmarks.echo_server"]
CLIENTS = 16
SLOW_QUERIES = 32
# It keeps Trino waiting on a buffer rather than computing, as a warehouse on other machines would leave this one idle.
SLOW_SQL = "SELECT count(*) FROM blackhole.default.slow"


def launch():
    async def first_listing(arguments):
        started = time.perf_counter()
        command = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with mcp.Client(command, mode="legacy") as client:
            await client.list_tools()
            return time.perf_counter() - started

    with deployment("postgres", {"auth": {"api_keys": {"enabled": False}}}) as site:
        ours = ["-m", "tacit", "serve", "--transport", "stdio", "--config", str(site.config_file)]
        rounds = [[asyncio.run(first_listing(arguments)) for arguments in (ours, ECHO)] for _ in range(7)]
    tacit, bare = map(median, zip(*rounds, strict=True))
    print(f"Launch to tools/list on stdio: {tacit:.2f} s against {bare:.2f} s bare, {tacit / bare:.2f} times")


async def _call(session, url, tool, arguments):
    body, headers = tool_request(tool, arguments, "analyst")
    async with session.post(f"{url}/mcp", json=body, headers=headers) as response:
        return result_of(await response.text())


async def _calls_per_second(url, tool, arguments, each=100):
    async def client():
        async with aiohttp.ClientSession() as session:
            for _ in range(each):
                assert not (await _call(session, url, tool, arguments)).get("isError")

    started = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return CLIENTS * each / (time.perf_counter() - started)


@contextmanager
def echo_server():
    port = services.free_port()
    with subprocess.Popen([sys.executable, *ECHO, str(port)]) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            services.wait_until(lambda: asyncio.run(_calls_per_second(url, "echo", {"text": "up"}, 1)), "the echo")
            yield url
        finally:
            process.terminate()


def throughput():
    with deployment("postgres") as site, site.serving() as server, echo_server() as echo:
        http = server.client().http
        page = {"slug": "seasons", "title": "Seasons", "body": "A season is thirteen weeks. " * 40}
        http.post(f"{PORTAL_API}/knowledge-pages", json=page).raise_for_status()
        fetch = {"reference": "mcp:knowledge_page:seasons"}
        assert server.client("analyst").call("fetch", fetch).structured["found"]
        sides = [(server.url, "fetch", fetch), (echo, "echo", {"text": page["body"]})]
        rounds = [[asyncio.run(_calls_per_second(*side)) for side in sides] for _ in range(5)]
        rows = http.get(f"{ADMIN}/audit/stats", params={"tool_name": "fetch"}).json()["success"]
    tacit, bare = map(median, zip(*rounds, strict=True))
    print(
        f"fetch from {CLIENTS} clients: {tacit:.0f} calls/s against {bare:.0f} for echo, "
        f"{tacit / bare:.2f} of it; {rows:,} audit rows"
    )


def isolation():
    with service(services.Trino) as trino:
        delay = "split_count = 1, pages_per_split = 1, rows_per_page = 1, page_processing_delay = '20s'"
        services.trino_rows(trino, f"CREATE TABLE IF NOT EXISTS blackhole.default.slow (n bigint) WITH ({delay})")
        config = trino_toolkit(trino, crawl={"include": ["tpch.tiny"]}) | DEFAULT_EMBEDDER
        with deployment("postgres", config) as site:
            company = generate_company()
            files = company.write(site.folder)
            site.tacit("import", "catalog", files.catalog)
            site.tacit("import", "pages", files.pages)
            with site.serving() as server:
                idle, busy = asyncio.run(_search_idle_then_busy(server, trino, [task.prompt for task in company.tasks]))
    print(
        f"Median search: {busy * 1000:.1f} ms beside {SLOW_QUERIES} slow queries, "
        f"{idle * 1000:.1f} ms idle, {busy / idle:.2f} times"
    )


async def _search_idle_then_busy(server, trino, questions):
    client = server.client("colleague")

    def searches(round_):
        # Each text is new, so that no cache of embeddings answers it.
        intents = [f"{questions[n % len(questions)]} ({round_}{n})" for n in range(120)]
        return median(seconds(lambda intent=intent: client.call("search", intent=intent)) for intent in intents)

    def running():
        listing = f"SELECT count(*) FROM system.runtime.queries WHERE state = 'RUNNING' AND query = '{SLOW_SQL}'"
        return services.trino_rows(trino, listing)[0][0]

    searches("warm")
    idle = searches("idle")
    async with aiohttp.ClientSession() as session:
        slow = asyncio.gather(
            *(_call(session, server.url, "trino_query", {"sql": SLOW_SQL}) for _ in range(SLOW_QUERIES))
        )
        await asyncio.to_thread(services.wait_until, lambda: running() == SLOW_QUERIES, "the slow queries")
        busy = await asyncio.to_thread(searches, "busy")
        assert running() == SLOW_QUERIES
        await slow
    return idle, busy


if __name__ == "__main__":
    for measure in (launch, throughput, isolation):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            measure()
