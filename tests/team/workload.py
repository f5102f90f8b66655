"""Mixed calls against several servers while they are being killed, and the check of what survived."""

import json
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import requests

from tests.support.server import ADMIN, PORTAL_API, key_of

PROTOCOL = "2026-07-28"
_AUTHORS = ("analyst", "colleague")


def tool_request(tool, arguments, user):
    """The body and headers of one call, for load that a full client would slow down."""
    meta = {"io.modelcontextprotocol/protocolVersion": PROTOCOL, "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    headers = {"MCP-Protocol-Version": PROTOCOL, "Mcp-Method": "tools/call", "Mcp-Name": tool}
    headers |= {"Accept": "application/json, text/event-stream", "Authorization": f"Bearer {key_of(user)}"}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, headers


def result_of(text):
    """The result in a JSON or an event-stream reply."""
    return json.loads(text.rpartition("\ndata: ")[2])["result"]


@dataclass
class Workload:
    """`disasters` maps a call's number to what happens, beside the other calls, when it is reached."""

    urls: list
    sql: str
    calls: int
    disasters: dict
    answered: list = field(default_factory=list)
    captured: list = field(default_factory=list)
    changesets: list = field(default_factory=list)
    lost: Counter = field(default_factory=Counter)

    def __post_init__(self):
        self._unapplied = []
        self._local = threading.local()

    def run(self, clients=8):
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(self._one, range(self.calls)))

    def _one(self, number):
        self.disasters.get(number, lambda: None)()
        chance = random.Random(number)
        user, tool, arguments = self._choose(chance, number)
        # Like a load balancer, it tries another server when one is gone. Each try is a call of its own.
        for attempt, url in enumerate(chance.sample(self.urls, len(self.urls))):
            tag = f"call {number}.{attempt}"
            if (result := self._send(url, user, tool, arguments | {"purpose": tag})) is not None:
                self._note(tag, tool, result)
                return

    def _choose(self, chance, number):
        author, roll = chance.choice(_AUTHORS), chance.random()
        if roll < 0.06:
            content = f"The term measure{number} means the count of paid orders times {number}."
            return (
                author,
                "memory_capture",
                {"type": "business_knowledge", "content": content, "term": f"measure{number}"},
            )
        if roll < 0.12 and (insight := self._take_unapplied()):
            page = {
                "slug": f"page-{insight}",
                "title": f"Measure {insight}",
                "body": f"Agreed in call {number}.",
                "force_new": True,
            }
            return (
                "steward",
                "apply_knowledge",
                {"action": "apply", "sink": "knowledge_page", "page": page, "insight_ids": [insight]},
            )
        if roll < 0.35:
            return author, "search", {"intent": f"what is measure{chance.randrange(number + 1)}"}
        if roll < 0.55:
            return author, "trino_query", {"sql": self.sql}
        return author, "fetch", {"reference": f"mcp:insight:{chance.choice(self.captured or ['none'])}"}

    def _take_unapplied(self):
        try:
            return self._unapplied.pop()
        except IndexError:
            return None

    def _send(self, url, user, tool, arguments):
        session = vars(self._local).setdefault("session", requests.Session())
        session.trust_env = False
        body, headers = tool_request(tool, arguments, user)
        try:
            response = session.post(f"{url}/mcp", json=body, headers=headers, timeout=120)
        except requests.RequestException:
            self.lost["no reply"] += 1
            return None
        return result_of(response.text)

    def _note(self, tag, tool, result):
        data = result["structuredContent"]
        if result.get("isError"):
            self.lost[data["error"]["code"]] += 1
            return
        self.answered.append(tag)
        if tool == "memory_capture":
            self.captured.append(data["id"])
            self._unapplied.append(data["id"])
        elif tool == "apply_knowledge":
            self.changesets.append(data["changeset_id"])

    def faults(self, http):
        """Every broken promise, read through the HTTP API."""
        purposes = Counter(
            json.loads(line).get("purpose") for line in http.get(f"{ADMIN}/audit/export").text.splitlines()
        )
        insights, changesets = (_listed(http, f"{ADMIN}/knowledge/{kind}") for kind in ("insights", "changesets"))
        faults = [f"{tag} has {purposes[tag]} audit rows" for tag in self.answered if purposes[tag] != 1]
        faults += [f"capture {id_} is lost" for id_ in self.captured if id_ not in insights]
        faults += [f"changeset {id_} is lost" for id_ in self.changesets if id_ not in changesets]
        faults += [f"a call ended in {code}" for code in self.lost if code == "internal_error"]
        applied = {
            id_: insight.get("changeset_ref") for id_, insight in insights.items() if insight["status"] == "applied"
        }
        placed = {id_: changeset["id"] for changeset in changesets.values() for id_ in changeset["source_insight_ids"]}
        faults += [f"insight {id_} and its changeset disagree" for id_, _ in applied.items() ^ placed.items()]
        for id_ in insights:
            page = http.get(f"{PORTAL_API}/knowledge-pages/page-{id_}")
            if (page.is_success, "Agreed in call" in page.text) != (id_ in placed, id_ in placed):
                faults.append(f"the page of insight {id_} is half applied")
        return faults


def _listed(http, path):
    found, page = {}, 1
    while data := http.get(path, params={"page": page, "per_page": 100}).json()["data"]:
        found |= {item["id"]: item for item in data}
        page += 1
    return found
