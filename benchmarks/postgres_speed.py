"""`sql_query`, with auth, context, checks and its audit row, beside a bare psycopg call behind the SDK's server.

python -m benchmarks.postgres_speed [ROUNDS]

The two take turns, over stdio, on the demo's company in a Postgres of its own.
"""

import asyncio
import os
import sys
import time
from contextlib import AsyncExitStack
from statistics import median

import mcp

from benchmarks.support import deployment
from tacit.evals.worlds.company import generate_company
from tacit.evals.worlds.company_rows import INVOICES
from tests.support.server import key_of
from tests.support.warehouse import Warehouse

WARM_UP = 15
SQL = f"SELECT * FROM {INVOICES} LIMIT 1000"
BARE = """
import sys, psycopg
from psycopg.rows import dict_row
from typing import Any
from benchmarks.echo_server import server

connection = psycopg.connect(sys.argv[1], autocommit=True, row_factory=dict_row)

@server.tool()
def sql_query(sql: str) -> dict[str, Any]:
    return {"rows": connection.execute(sql).fetchall()}

server.run()
"""


async def compare(commands, rounds):
    seconds = {name: [] for name in commands}
    async with AsyncExitStack() as stack:
        clients = {name: await stack.enter_async_context(mcp.Client(each)) for name, each in commands.items()}
        for turn in range(WARM_UP + rounds):
            for name in sorted(clients, reverse=bool(turn % 2)):
                started = time.perf_counter()
                result = await clients[name].call_tool("sql_query", {"sql": SQL})
                seconds[name].append(time.perf_counter() - started)
                assert len(result.structured_content["rows"]) == 1000, result.structured_content.keys()
                if turn == WARM_UP:
                    print(f"{name} gives: {', '.join(result.structured_content)}")
    return {name: median(each[WARM_UP:]) for name, each in seconds.items()}


def main(rounds=100):
    with Warehouse() as warehouse, deployment(config={"server": {"max_result_chars": 500_000}}) as site:
        files = generate_company().write(site.folder)
        address = warehouse.wait().load(files.data)
        for file in (files.catalog, *files.pages.rglob("*.md")):
            file.write_text(file.read_text().replace("dataPlatform:trino", "dataPlatform:postgres"))
        site.tacit("import", "catalog", files.catalog, "--db", address)
        site.tacit("import", "pages", files.pages)
        serve = ["-m", "tacit", "serve", "--transport", "stdio", "--config", str(site.config_file), "--db", address]
        environment = {**os.environ, "TACIT_API_KEY": key_of("analyst"), "TACIT_LOG_LEVEL": "warning"}
        commands = {
            name: mcp.StdioServerParameters(command=sys.executable, args=args, env=environment)
            for name, args in (("Tacit", serve), ("bare", ["-c", BARE, address]))
        }
        medians = asyncio.run(compare(commands, rounds))
    for name, each in medians.items():
        print(f"{name}: {1000 * each:.1f} ms, {each / medians['bare']:.2f} times the bare call")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
