"""Replays recorded captures through MCP, and follows each fact from teaching to rollback.

python -m benchmarks.lifecycle RECORDED [--embeddings] [--rounds N]

The recorded rows are independent runs, so each round has a fresh store: in round k one user sends each protocol's
kth teaching (cycling), then its kth correction if it has any, then all rows of its other stages.
Exits with 1 if a target is missed.
"""

import argparse
import json
import sys
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.recorded import json_lines
from benchmarks.support import DEFAULT_EMBEDDER, STORES, deployment
from tests.support.server import ADMIN, Server

INSIGHTS = f"{ADMIN}/knowledge/insights"
LIVE = ("pending", "approved", "applied")

LINKED = "Teaching linked to its protocol's table"
TABLES = "Tables per teaching"
CORRECTED = "Correction leaves one live definition, the new one"
ONE_GO = "All teachings in one go leave one live definition per term"
RETIRED = "Definitions retired by another term or a computed result"
RECALLED = "Author's search returns the live text"
BEFORE, AFTER, UNDONE = (f"Another user's search: {when}" for when in ("before apply", "after apply", "after rollback"))
LESSONS = "Curriculum lessons still delivered at the end"
TARGETS = {
    LINKED: lambda mean: mean >= 0.98,
    TABLES: lambda mean: mean <= 1.8,
    **dict.fromkeys((CORRECTED, ONE_GO, RECALLED, AFTER, LESSONS), lambda mean: mean == 1),
    **dict.fromkeys((RETIRED, BEFORE, UNDONE), lambda mean: mean == 0),
}


class Team:
    """An author, a reviewer and a third user on one server."""

    def __init__(self, server):
        self.author, self.reviewer, self.other = (server.client(user) for user in ("analyst", "admin", "colleague"))

    def capture(self, arguments):
        return ok(self.author.call("memory_capture", arguments))["id"]

    def insight(self, id_):
        return self.reviewer.http.get(f"{INSIGHTS}/{id_}").raise_for_status().json()

    def live(self, ids):
        return {id_ for id_ in set(ids) if self.insight(id_)["status"] in LIVE}

    def promote(self, script, insight_id, text):
        """As the recorded harness does: approve over HTTP, then apply to the script's sink."""
        self.reviewer.http.put(f"{INSIGHTS}/{insight_id}/status", json={"status": "approved"}).raise_for_status()
        arguments = {"action": "apply", "sink": script["sink"], "insight_ids": [insight_id]}
        if script["sink"] == "datahub":
            change = {"change_type": "update_description", "detail": text}
            arguments |= {"entity_urn": script["entity_urn"], "changes": [change]}
        else:
            arguments["page"] = script["page"]
        return ok(self.reviewer.call("apply_knowledge", arguments))["changeset_id"]


def ok(reply):
    if reply.is_error:
        sys.exit(reply.text)
    return reply.structured


def holds(reply, text):
    return json.dumps(text, ensure_ascii=False)[1:-1] in json.dumps(ok(reply), ensure_ascii=False)


def finds(client, question, text):
    return holds(client.call("search", intent=question), text)


@contextmanager
def fresh_team(recorded, store, config, *, documented=True):
    """The server runs in this process, which saves starting Python for each of the many stores."""
    config = {"data": str(recorded / "memory"), **config}
    with deployment(store, config) as place, closing(Server(place.folder, place.config)) as server:
        imports = [("catalog", f"datahub_mcps{'' if documented else '_empty'}.json")]
        for kind, name in imports + [("pages", "pages.jsonl")] * documented:
            if (done := server.cli("import", kind, recorded / name)).exit_code:
                sys.exit(done.output)
        yield Team(server)


def play_round(team, k, protocols, captures, note):
    live = {}
    for name, protocol in protocols.items():
        stages = captures[name]
        taught = live[name] = team.capture(stages["teach"][k % len(stages["teach"])])
        urns = team.insight(taught)["entity_urns"]
        note(LINKED, protocol["entity_urn"] in urns, name)
        note(TABLES, len(urns))
        if updates := stages.get("update"):
            live[name] = team.capture(updates[k % len(updates)])
            note(CORRECTED, live[name] != taught and team.live([taught, live[name]]) == {live[name]}, name)
        for stage, sent in stages.items():
            for arguments in sent if stage not in ("teach", "update") else ():
                team.capture(arguments)
    insights = {id_: team.insight(id_) for id_ in live.values()}
    for name, id_ in live.items():
        note(RETIRED, insights[id_]["status"] not in LIVE, name)
    for name, protocol in protocols.items():
        text, question = insights[live[name]]["insight_text"], protocol["recall"]["prompt"]
        note(RECALLED, finds(team.author, question, text), name)
        note(BEFORE, finds(team.other, question, text), name)
        changeset = team.promote(protocol, live[name], text)
        note(AFTER, finds(team.other, question, text), name)
        ok(team.reviewer.call("apply_knowledge", action="rollback", changeset_id=changeset))
        note(UNDONE, finds(team.other, question, text), name)


def teach_in_one_go(team, captures, note):
    ids = {name: [team.capture(arguments) for arguments in stages["teach"]] for name, stages in captures.items()}
    for name, taught in ids.items():
        note(ONE_GO, len(team.live(taught)) == 1, name)


def teach_curriculum(team, lessons, note):
    """A lesson counts if another user finds it by its title, and reads it where it was promoted."""
    for lesson in lessons:
        taught = {"type": "business_knowledge", "content": lesson["fact"], "entity_urns": [lesson["entity_urn"]]}
        team.promote(lesson, team.capture(taught), lesson["fact"])
    for lesson in lessons:
        if lesson["sink"] == "datahub":
            table = lesson["entity_urn"].split(",")[1]
            in_place = holds(team.other.call("trino_query", sql=f"SELECT count(*) FROM {table}"), lesson["fact"])
        else:
            page = team.other.call("fetch", reference=f"mcp:knowledge_page:{lesson['page']['slug']}")
            in_place = holds(page, lesson["page"]["body"])
        note(LESSONS, in_place and finds(team.other, lesson["title"], lesson["fact"]), lesson["id"])


def measure(recorded, store, config, rounds):
    protocols = {protocol["id"]: protocol for protocol in json_lines(recorded / "protocols.jsonl")}
    captures = {name: defaultdict(list) for name in protocols}
    for row in json_lines(recorded / "captures.jsonl"):
        captures[row["protocol"]][row["stage"]].append(row["args"])
    results = defaultdict(list)

    def note(measure, value, subject=""):
        results[measure].append(value)
        if subject and not TARGETS[measure](value):
            print(f"  missed: {measure}: {subject}", file=sys.stderr)

    for k in range(rounds):
        with fresh_team(recorded, store, config) as team:
            play_round(team, k, protocols, captures, note)
    with fresh_team(recorded, store, config) as team:
        teach_in_one_go(team, captures, note)
    with fresh_team(recorded, store, config, documented=False) as team:
        teach_curriculum(team, json_lines(recorded / "curriculum.jsonl"), note)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recorded", type=Path)
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--embeddings", action="store_true", help="use the default model, not word search alone")
    options = parser.parse_args()
    met = True
    for store in STORES:
        config = DEFAULT_EMBEDDER if options.embeddings else {}
        print(store)
        for name, values in measure(options.recorded.resolve(), store, config, options.rounds).items():
            mean = sum(values) / len(values)
            met &= TARGETS[name](mean)
            figure = f"{mean:.2f}" if name == TABLES else f"{sum(values)} of {len(values)} ({mean:.1%})"
            print(f"  {name:<62}{figure}{'' if TARGETS[name](mean) else '  MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
