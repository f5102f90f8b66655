"""How many naive queries draw a warning once an agent has curated a set's wiki, and how many right ones do.

    python -m benchmarks.curation serve SET HOME [--port PORT] [--history]
    python -m benchmarks.curation score SET HOME [--verbose]

A set is a folder with `data/<catalog>/`, `wiki/` and `questions.jsonl`, whose questions have `right` and `naive` SQL.
`serve` imports it into HOME and serves it, with no key, until interrupted: give an agent the `curate` prompt there.
`score` applies every draft in HOME, and sends each query after a search for its question. The baseline is the same
home before that, as seen by someone who has no drafts.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.support import DEFAULT_EMBEDDER, deployment
from tacit.curation.guide import OPENING


def serve(folder, home, port, history):
    [data] = (folder / "data").iterdir()
    tacit, place = [sys.executable, "-m", "tacit"], ["--home", home, "--data", data]
    subprocess.run([*tacit, "import", "pages", folder / "wiki", *place], check=True)
    if history:
        subprocess.run([*tacit, "import", "queries", folder / "history.jsonl", *place], check=True)
    print(f"The prompt `curate` says:\n{OPENING}", flush=True)
    # In this process's place, so that ending it ends the server.
    os.execv(sys.executable, [*tacit, "serve", "--port", str(port), *place])


def warnings_after_search(client, question, sql):
    handle = client.call("platform_info").structured["session_id"]
    client.call("search", intent=question, session_id=handle)
    reply = client.call("trino_query", sql=sql, session_id=handle)
    if reply.is_error:
        sys.exit(reply.text)
    return [f"{each['code']}: {each['message']}" for each in reply.structured.get("warnings", ())]


def report(label, client, questions, verbose):
    traps = [each for each in questions if each.get("naive") not in (None, each["right"])]
    naive = [(each, warnings_after_search(client, each["question"], each["naive"])) for each in traps]
    right = [(each, warnings_after_search(client, each["question"], each["right"])) for each in questions]
    caught, wronged = (sum(bool(warnings) for _, warnings in results) for results in (naive, right))
    share = f"{caught} of {len(naive)} ({caught / len(naive):.0%})"
    print(f"{label}: {share} naive queries warned, {wronged} of {len(right)} right ones")
    for question, warnings in naive if verbose else ():
        print(
            f"  {'warned' if warnings else 'MISSED'} ({question['kind']}): {question['question']}",
            *warnings,
            sep="\n      ",
        )
    for question, warnings in right:
        if warnings:
            print(f"  right, but warned: {question['right']}", *warnings, sep="\n      ")


def score(folder, home, verbose):
    questions = [json.loads(line) for line in (folder / "questions.jsonl").read_text().splitlines()]
    [data] = (folder / "data").iterdir()
    with (
        deployment(config={"home": str(home), "data": str(data), **DEFAULT_EMBEDDER}) as site,
        site.serving() as server,
    ):
        calls = server.client().http.get("/api/v1/admin/audit/events", params={"user_id": "local"}).json()
        print(f"The curating agent's calls: {calls['total']}")
        report("Before applying", server.client("analyst"), questions, verbose=False)
        print(site.tacit("review", "apply", "--all").splitlines()[-1])
        report("After applying", server.client("analyst"), questions, verbose)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["serve", "score"])
    parser.add_argument("set", type=lambda path: Path(path).resolve())
    parser.add_argument("home", type=lambda path: Path(path).resolve())
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--history", action="store_true")
    parser.add_argument("--verbose", action="store_true")
    args = parser.parse_args()
    if args.action == "serve":
        serve(args.set, args.home, args.port, args.history)
    else:
        score(args.set, args.home, args.verbose)
