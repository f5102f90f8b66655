"""How many naive queries, and how many right ones, draw a warning from past queries alone.

python -m benchmarks.habit_quality SET...

A set is a folder with `data/<catalog>/`, `history.jsonl` and `questions.jsonl`, whose questions have `right` and
`naive` SQL. Its wiki is not imported. The baseline is the same server before the history is.
"""

import json
import sys
from pathlib import Path

from benchmarks.support import deployment


def warned(client, queries):
    """The queries that drew a warning, each with the messages."""
    replies = {sql: client.call("trino_query", {"sql": sql}) for sql in queries}
    if failed := [reply.text for reply in replies.values() if reply.is_error]:
        sys.exit(failed[0])
    warnings = {sql: reply.structured.get("warnings") for sql, reply in replies.items()}
    return [(sql, [each["message"] for each in warnings[sql]]) for sql in queries if warnings[sql]]


def measure(folder):
    questions = [json.loads(line) for line in (folder / "questions.jsonl").read_text().splitlines()]
    right = [question["right"] for question in questions]
    naive = [question["naive"] for question in questions if question.get("naive") not in (None, question["right"])]
    [data] = (folder / "data").iterdir()
    with deployment(config={"data": str(data)}) as home, home.serving() as server:
        for label in ("without history", "with history"):
            if label == "with history":
                home.tacit("import", "queries", folder / "history.jsonl")
            caught, wronged = warned(server.client(), naive), warned(server.client(), right)
            share = f"{len(caught)} of {len(naive)} ({len(caught) / len(naive):.0%})"
            print(f"{folder.name}, {label}: {share} naive queries warned, {len(wronged)} of {len(right)} right ones")
            for sql, messages in wronged:
                print(f"  {sql}\n    {' '.join(messages)}")


if __name__ == "__main__":
    for path in sys.argv[1:] or sys.exit(__doc__):
        measure(Path(path).resolve())
