"""How often a question, sent as it stands, finds the API operations that answer it.

python -m benchmarks.api_search FOLDER   (FOLDER/api holds openapi.json and tasks.jsonl)
"""

import json
import statistics
import sys
from pathlib import Path

from benchmarks.support import DEFAULT_EMBEDDER, STORES, deployment

FIRST = 5


def by_search(client, question):
    reply = client.call("search", intent=question)
    hits = [hit for group in reply.structured["groups"] for hit in group["hits"]]
    return [hit.get("operation_id") for hit in hits], len(reply.text)


def by_listing(client, question):
    reply = client.call("api_list_endpoints", query=question, limit=FIRST)
    return [operation["operation_id"] for operation in reply.structured["operations"]], len(reply.text)


def report(label, client, tasks, ask):
    answers = [ask(client, task["prompt"]) for task in tasks]
    missed = [
        (task, found[:FIRST])
        for task, (found, _) in zip(tasks, answers, strict=True)
        if not set(task["gold_operations"]) <= set(found[:FIRST])
    ]
    hits, size = len(tasks) - len(missed), statistics.median(size for _, size in answers)
    print(f"{label}: {hits} of {len(tasks)} ({hits / len(tasks):.1%}); median {size:,.0f} characters")
    for task, found in missed:
        print(f"    {task['id']}: wanted {task['gold_operations']}, got {found}")


def main(folder):
    lines = (folder / "api/tasks.jsonl").read_text().splitlines()
    tasks = [task for task in map(json.loads, lines) if task.get("gold_operations")]
    print(f"Tasks whose operations are all in the first {FIRST}")
    for store in STORES:
        with deployment(store, DEFAULT_EMBEDDER) as tacit:
            # Nothing is sent to the base URL: only the description is searched.
            tacit.tacit("import", "api", "business", folder / "api/openapi.json", "--base-url", "http://127.0.0.1:9")
            with tacit.serving() as server:
                client = server.client()
                ranking = client.call("search", intent=tasks[0]["prompt"]).structured["ranking"]
                report(f"{store}, {ranking}, search", client, tasks, by_search)
                report(f"{store}, {ranking}, api_list_endpoints", client, tasks, by_listing)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
