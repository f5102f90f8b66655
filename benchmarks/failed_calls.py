"""Replays calls that another server refused, and counts those that now succeed or carry a corrected call that does.

python -m benchmarks.failed_calls RECORDED_FOLDER [--verbose]
"""

import json
import re
import sys
from pathlib import Path

from benchmarks.recorded import json_lines, load_into_trino
from benchmarks.support import STORES, deployment, service, trino_toolkit
from tests.support import services

# Ids of pages, memories and calls that existed only in the recorded runs.
RECORDED_ID = re.compile(r"kp[-_]|mcp:(knowledge_page|memory|insight|call)|\b[0-9a-f]{32}\b")
SQL_TOOLS = ("trino_query", "trino_execute", "trino_explain")


def is_counted(row, tools):
    arguments = json.dumps(row["args"])
    is_sql_error = row["tool"] in SQL_TOOLS and row["reference_error"].startswith("Query failed")
    return row["tool"] in tools and not (row["tool"].startswith("s3_") or is_sql_error or RECORDED_ID.search(arguments))


def words(arguments):
    values = " ".join(str(value) for name, value in arguments.items() if name not in ("limit", "format"))
    return set(re.findall(r"[a-z0-9]+", values.lower()))


def outcome(client, row):
    """`succeeds`, `corrected`, or why it does not count."""
    reply = client.call(row["tool"], row["args"])
    if not reply.is_error:
        return "succeeds" if reply.structured.get("found") is not False else f"not found: {reply.text[:200]}"
    retry = reply.error.get("retry")
    if retry is None:
        return f"no corrected call: {reply.text[:200]}"
    second = client.call(retry["tool"], retry["arguments"])
    if second.is_error or second.structured.get("found") is False:
        return f"the corrected call fails: {json.dumps(retry)[:200]}"
    # The subject is kept if the new call repeats a word of the old one, or the old one named nothing.
    asked = words(row["args"])
    return (
        "corrected" if not asked or asked & words(retry["arguments"]) else f"another subject: {json.dumps(retry)[:200]}"
    )


def measure(store, recorded, trino_url, verbose):
    schema = next(path.name for path in (recorded / "memory").iterdir())
    config = trino_toolkit(trino_url, "e2e", catalog="memory", schema=schema, crawl={"include": [f"memory.{schema}"]})
    with deployment(store, config) as home:
        home.tacit("import", "catalog", recorded / "datahub_mcps.json")
        home.tacit("import", "catalog", recorded / "lake" / "datahub_mcps.json")
        home.tacit("import", "pages", recorded / "pages.jsonl")
        home.tacit("import", "pages", recorded / "wiki" / "pages.jsonl")
        with home.serving() as server:
            client = server.client()
            services.wait_until(
                lambda: "notice" not in client.call("datahub_browse", {"limit": 1}).structured, "the crawl"
            )
            tools = {tool["name"] for tool in client.list_tools()}
            rows = [row for row in json_lines(recorded / "failed_calls.jsonl") if is_counted(row, tools)]
            outcomes = [(row, outcome(client, row)) for row in rows]

    total = sum(row["times"] for row in rows)
    print(f"{store}: {len(rows)} rows, made {total} times")
    for label, kinds in (
        ("succeed at once", ["succeeds"]),
        ("succeed, or carry a call that does", ["succeeds", "corrected"]),
    ):
        passed = [row for row, kind in outcomes if kind in kinds]
        times = sum(row["times"] for row in passed)
        print(f"  {label}: {len(passed) / len(rows):.1%} by row, {times / total:.1%} by times")
    for row, kind in outcomes if verbose else ():
        if kind not in ("succeeds", "corrected"):
            print(f"  {row['times']}x {row['tool']} {json.dumps(row['args'])[:200]}\n      {kind}")


def main():
    recorded = Path(sys.argv[1]).resolve()
    with service(services.Trino) as url:
        load_into_trino(recorded, url)
        for store in STORES:
            measure(store, recorded, url, "--verbose" in sys.argv)


if __name__ == "__main__":
    main()
