"""`trino_query`, with auth, context, checks and its audit row, beside servers that only run the query.

python -m benchmarks.query_peers RECORDED PEERS [ROUNDS]

PEERS is a folder in which three other servers are installed, or are found from an earlier run.
"""

import asyncio
import json
import os
import random
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import urlsplit

import mcp

from benchmarks.peers import Wren, environment_in, installed
from benchmarks.recorded import load_into_trino
from benchmarks.support import DEFAULT_EMBEDDER, deployment, service, trino_toolkit
from tests.support import services
from tests.support.server import key_of

WARM_UP = 15
STATEMENTS = {
    "small": "SELECT c.region, sum(o.amount) AS total FROM {0}orders o "
    "JOIN {0}customers c ON c.customer_id = o.customer_id GROUP BY 1 ORDER BY 1",
    "1,000 rows": "SELECT * FROM {0}orders LIMIT 1000",
}


class Server(NamedTuple):
    command: mcp.StdioServerParameters
    tool: str
    argument: str
    # What it wants before a table's name.
    prefix: str = "memory.bench."


def peer_servers(folder, home, port, recorded):
    trino = environment_in(home) | {"TRINO_HOST": "127.0.0.1", "TRINO_PORT": str(port), "TRINO_USER": "peer"}

    def command(name, version, settings):
        program = installed(folder / name, name, f"{name}=={version}")
        return mcp.StdioServerParameters(command=str(program), env=trino | settings)

    akko = {"MCP_TRANSPORT": "stdio", "TRINO_IDENTITY_MODE": "service", "TRINO_MAX_ROWS": "1000"}
    akko |= {"MCP_AUTH_ENABLED": "false", "MCP_AUTH_REQUIRED": "false"}
    return {
        "trino-mcp": Server(command("trino-mcp", "0.2.7", {"AUTH_METHOD": "NONE"}), "execute_query_read_only", "query"),
        "akko-mcp-trino": Server(command("akko-mcp-trino", "0.6.0", akko), "execute_query", "sql"),
        "wrenai": Server(wren_command(folder, home, port, recorded), "run_sql", "sql", prefix=""),
    }


def wren_command(folder, home, port, recorded):
    models = {
        table: {"table_reference": {"catalog": "memory", "schema": "bench", "table": table}, "columns": columns}
        for table, types in json.loads((recorded / "column_types.json").read_text()).items()
        for columns in [[{"name": name, "type": type_} for name, type_ in types.items()]]
    }
    wren = Wren(folder, home)
    wren.set_up(models, {"port": port, "catalog": "memory", "schema": "bench", "user": "peer"})
    words = ["serve", "mcp", "--quiet"]
    return mcp.StdioServerParameters(command=str(wren.program), args=words, env=wren.environment, cwd=wren.project)


async def compare(servers, rounds):
    times = defaultdict(list)
    async with AsyncExitStack() as stack:
        clients = {
            name: await stack.enter_async_context(mcp.Client(server.command, mode="legacy"))
            for name, server in servers.items()
        }
        calls, chance = [(size, name) for size in STATEMENTS for name in servers], random.Random(1)
        for round_ in range(WARM_UP + rounds):
            for size, name in chance.sample(calls, len(calls)):
                server = servers[name]
                # A new text each time, so that nothing is answered from a cache of statements.
                sql = f"{STATEMENTS[size].format(server.prefix)} /* {round_} */"
                started = time.perf_counter()
                result = await clients[name].call_tool(server.tool, {server.argument: sql})
                times[size, name].append(time.perf_counter() - started)
                assert not result.is_error, result.content
                assert size == "small" or len(result.content[0].text) > 40_000, result.content
                if name == "tacit":
                    assert "semantic_context" in result.structured_content
                    assert len(result.structured_content["rows"]) in (4, 1000)
    return {key: median(values[WARM_UP:]) * 1000 for key, values in times.items()}


def main(recorded, peers, rounds=250):
    with service(services.Trino) as trino:
        load_into_trino(recorded, trino)
        # The limit is raised so that Tacit, like the peers, sends all 1,000 rows.
        config = trino_toolkit(trino, crawl={"include": ["memory.bench"]}) | DEFAULT_EMBEDDER
        with deployment("postgres", config | {"server": {"max_result_chars": 400_000}}) as site:
            site.tacit("import", "catalog", recorded / "datahub_mcps.json")
            site.tacit("import", "pages", recorded / "pages.jsonl")
            ours = ["-m", "tacit", "serve", "--transport", "stdio", "--config", str(site.config_file)]
            environment = dict(os.environ) | {"TACIT_API_KEY": key_of("analyst")}
            command = mcp.StdioServerParameters(command=sys.executable, args=ours, env=environment)
            others = peer_servers(peers, site.folder / "peers", urlsplit(trino).port, recorded)
            servers = {"tacit": Server(command, "trino_query", "sql"), **others}
            medians = asyncio.run(compare(servers, int(rounds)))
    for size in STATEMENTS:
        listed = ", ".join(f"{name} {medians[size, name]:.1f} ms" for name in servers)
        fastest = min(medians[size, name] for name in others)
        print(f"{size}: {listed}; {medians[size, 'tacit'] / fastest:.2f} of the fastest peer")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), *sys.argv[3:])
