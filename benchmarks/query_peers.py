"""`trino_query`, with auth, context, checks and its audit row, beside servers that only run the query.

python -m benchmarks.query_peers RECORDED PEERS [ROUNDS]

PEERS is a folder with a virtual environment for each peer, named as in PEERS below, with that package installed.
"""

import asyncio
import os
import random
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import mcp

from benchmarks.recorded import load_into_trino
from benchmarks.support import DEFAULT_EMBEDDER, deployment, service, trino_toolkit
from tests.support import services
from tests.support.server import key_of

WARM_UP = 15
STATEMENTS = {
    "small": "SELECT c.region, sum(o.amount) AS total FROM memory.bench.orders o "
    "JOIN memory.bench.customers c ON c.customer_id = o.customer_id GROUP BY 1 ORDER BY 1",
    "1,000 rows": "SELECT * FROM memory.bench.orders LIMIT 1000",
}
# Each peer's package, tool, argument and settings.
PEERS = {
    "trino-mcp": ("execute_query_read_only", "query", {"AUTH_METHOD": "NONE"}),
    "akko-mcp-trino": (
        "execute_query",
        "sql",
        {
            "MCP_TRANSPORT": "stdio",
            "TRINO_IDENTITY_MODE": "service",
            "MCP_AUTH_ENABLED": "false",
            "MCP_AUTH_REQUIRED": "false",
            "TRINO_MAX_ROWS": "1000",
        },
    ),
}


async def compare(servers, rounds):
    times = defaultdict(list)
    async with AsyncExitStack() as stack:
        clients = {
            name: await stack.enter_async_context(mcp.Client(command, mode="legacy"))
            for name, (command, _, _) in servers.items()
        }
        calls, chance = [(size, name) for size in STATEMENTS for name in servers], random.Random(1)
        for round_ in range(WARM_UP + rounds):
            for size, name in chance.sample(calls, len(calls)):
                _, tool, argument = servers[name]
                # A new text each time, so that nothing is answered from a cache of statements.
                sql = f"{STATEMENTS[size]} /* {round_} */"
                started = time.perf_counter()
                result = await clients[name].call_tool(tool, {argument: sql})
                times[size, name].append(time.perf_counter() - started)
                assert not result.is_error, result.content
                if name == "tacit":
                    assert "semantic_context" in result.structured_content
                    assert len(result.structured_content["rows"]) in (4, 1000)
    return {key: median(values[WARM_UP:]) * 1000 for key, values in times.items()}


def main(recorded, peers, rounds=100):
    with service(services.Trino) as trino:
        load_into_trino(recorded, trino)
        # The limit is raised so that Tacit, like the peers, sends all 1,000 rows.
        config = trino_toolkit(trino, crawl={"include": ["memory.bench"]}) | DEFAULT_EMBEDDER
        with deployment("postgres", config | {"server": {"max_result_chars": 400_000}}) as site:
            site.tacit("import", "catalog", recorded / "datahub_mcps.json")
            site.tacit("import", "pages", recorded / "pages.jsonl")
            ours = ["-m", "tacit", "serve", "--transport", "stdio", "--config", str(site.config_file)]
            key = {"TACIT_API_KEY": key_of("analyst")}
            servers = {
                "tacit": (
                    mcp.StdioServerParameters(command=sys.executable, args=ours, env=dict(os.environ) | key),
                    "trino_query",
                    "sql",
                )
            }
            shared = {"TRINO_HOST": "127.0.0.1", "TRINO_PORT": str(urlsplit(trino).port), "TRINO_USER": "peer"}
            shared |= {
                "HOME": str(site.folder),
                "DO_NOT_TRACK": "1",
                "AWS_EC2_METADATA_DISABLED": "true",
                "FASTMCP_CHECK_FOR_UPDATES": "off",
            }
            for name, (tool, argument, settings) in PEERS.items():
                command = mcp.StdioServerParameters(command=str(peers / name / "bin" / name), env=shared | settings)
                servers[name] = (command, tool, argument)
            medians = asyncio.run(compare(servers, int(rounds)))
    for size in STATEMENTS:
        listed = ", ".join(f"{name} {medians[size, name]:.1f} ms" for name in servers)
        fastest = min(medians[size, name] for name in PEERS)
        print(f"{size}: {listed}; {medians[size, 'tacit'] / fastest:.2f} of the fastest peer")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), *sys.argv[3:])
