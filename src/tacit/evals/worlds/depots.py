"""Juniper's stock API. A depot's balance is on the last page of its ledger, so checking it costs a call a page."""

import json
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

CONNECTION = "stock"
OPERATION = "get_ledger"

_PAGE_SIZE = 4
_FIRST_SYLLABLES = ("Ash", "Bram", "Cold", "Dun", "Elm", "Fen", "Gar", "Hol")
_LAST_SYLLABLES = ("bury", "field", "ford", "gate", "wick")


@dataclass
class Depot:
    """`cursors` has one entry for each page of the ledger; the first is empty."""

    name: str
    cursors: list[str]
    movements: list[int]
    opening: int

    @property
    def balance(self) -> int:
        return self.opening + sum(self.movements)

    def ledger_call(self, page: int = 0) -> dict[str, Any]:
        call = {"connection": CONNECTION, "operation_id": OPERATION, "path_params": {"depot": self.name.lower()}}
        return call | ({"query_params": {"cursor": self.cursors[page]}} if self.cursors[page] else {})

    def page(self, number: int) -> dict[str, Any]:
        is_last = number == len(self.cursors) - 1
        kilos = self.movements[number * _PAGE_SIZE : None if is_last else (number + 1) * _PAGE_SIZE]
        page = {"depot": self.name, "movements": [{"kilos": amount} for amount in kilos]}
        return page | ({"balance_kilos": self.balance} if is_last else {"next_cursor": self.cursors[number + 1]})


def generate_depots(page_counts: list[int], seed: int) -> list[Depot]:
    """One depot for each count. Balances are thousands apart, so that a figure in a result names its depot."""
    chance = random.Random(seed)
    names = chance.sample([a + b for a in _FIRST_SYLLABLES for b in _LAST_SYLLABLES], len(page_counts))
    thousands = chance.sample(range(11, 99, 2), len(page_counts))
    depots = []
    for name, pages, thousand in zip(names, page_counts, thousands, strict=True):
        cursors = ["", *(f"c{chance.getrandbits(40):010x}" for _ in range(pages - 1))]
        movements = [chance.choice((-1, 1)) * chance.randint(20, 400) for _ in range(pages * _PAGE_SIZE - 1)]
        balance = thousand * 1000 + chance.randint(1, 999)
        depots.append(Depot(name, cursors, movements, balance - sum(movements)))
    return depots


def openapi() -> dict[str, Any]:
    def replying(description: str, **properties: Any) -> dict[str, Any]:
        schema = {"type": "object", "properties": properties}
        return {"200": {"description": description, "content": {"application/json": {"schema": schema}}}}

    text, whole = {"type": "string"}, {"type": "integer"}
    depots = {
        "operationId": "list_depots",
        "summary": "List the depots that store green coffee",
        "responses": replying("The depots.", depots={"type": "array", "items": text}),
    }
    ledger = {
        "operationId": OPERATION,
        "summary": "Read a depot's stock ledger, oldest movement first",
        "description": "Follow next_cursor. The last page gives the kilos of green coffee now in stock.",
        "parameters": [
            {"name": "depot", "in": "path", "required": True, "schema": text, "description": "The depot's name."},
            {"name": "cursor", "in": "query", "schema": text},
        ],
        "responses": replying(
            "One page of the ledger.",
            movements={"type": "array", "items": {"type": "object", "properties": {"kilos": whole}}},
            next_cursor=text,
            balance_kilos=whole,
        ),
    }
    return {
        "openapi": "3.0.3",
        "info": {"title": "Juniper stock", "version": "1"},
        "paths": {"/depots": {"get": depots}, "/depots/{depot}/ledger": {"get": ledger}},
    }


@dataclass
class StockApi:
    """`access_log` has the depot and the page number of every ledger page that was served."""

    depots: list[Depot]
    access_log: list[tuple[str, int]] = field(default_factory=list)

    def answer(self, target: str) -> tuple[int, dict[str, Any]]:
        address = urlsplit(target)
        if address.path == "/depots":
            return 200, {"depots": sorted(depot.name for depot in self.depots)}
        cursor = parse_qs(address.query).get("cursor", [""])[0]
        for depot in self.depots:
            if address.path.lower() == f"/depots/{depot.name.lower()}/ledger" and cursor in depot.cursors:
                number = depot.cursors.index(cursor)
                self.access_log.append((depot.name, number))
                return 200, depot.page(number)
        return 404, {"error": "No such depot or cursor."}

    @contextmanager
    def serving(self) -> Iterator[str]:
        """Serve on loopback, giving the base URL."""
        answer = self.answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                status, reply = answer(self.path)
                body = json.dumps(reply).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, format: str, *args: Any) -> None:
                """Requests go to the access log, not to the terminal."""

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()
