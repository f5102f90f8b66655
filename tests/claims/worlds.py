"""Sources whose state a test changes. Each has 731 lockers to begin with."""

import json
import threading
import uuid
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TRUE_COUNT = 731

DESCRIPTION = {
    "openapi": "3.0.3",
    "info": {"title": "Lockers", "version": "1"},
    "paths": {
        "/lockers": {
            "get": {
                "operationId": "listLockers",
                "summary": "List lockers",
                "responses": {"200": {"description": "ok"}},
            }
        }
    },
}


@dataclass
class World:
    server: object
    check: dict
    set_count: Callable
    # The tool and arguments of a call on the same source, which knowledge rides on.
    read: tuple
    entity: str


def _table(server, name, set_count):
    check = {"sql": f"SELECT sum(doors) FROM {name}", "expect": TRUE_COUNT}
    read = ("trino_query", {"sql": f"SELECT bank FROM {name}"})
    return World(server, check, set_count, read, f"urn:li:dataset:(urn:li:dataPlatform:trino,{name},PROD)")


def embedded(serve, folder, config=None, **options):
    data = folder / "station"
    data.mkdir()

    def set_count(count):
        (data / "lockers.csv").write_text(f"bank,doors\nwest,{count}\n")

    set_count(TRUE_COUNT)
    return _table(serve(config, data=data, **options), "station.main.lockers", set_count)


@contextmanager
def on_trino(serve, trino):
    schema = f"station_{uuid.uuid4().hex[:8].translate(str.maketrans('0123456789', 'ghijklmnop'))}"
    name = f"memory.{schema}.lockers"

    def set_count(count):
        trino.rows(f"DROP TABLE IF EXISTS {name}")
        trino.rows(f"CREATE TABLE {name} AS SELECT 'west' AS bank, {count} AS doors")

    trino.rows(f"CREATE SCHEMA memory.{schema}")
    try:
        set_count(TRUE_COUNT)
        instance = trino.instance | {"crawl": {"include": [f"memory.{schema}.*"]}}
        server = serve({"toolkits": {"trino": {"enabled": True, "instances": {"warehouse": instance}}}})
        server.settle()
        yield _table(server, name, set_count)
    finally:
        trino.rows(f"DROP TABLE IF EXISTS {name}")
        trino.rows(f"DROP SCHEMA memory.{schema}")


@contextmanager
def behind_api(serve, config=None):
    """A count of None makes the API fail."""
    state = {"count": TRUE_COUNT}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps({"total": state["count"], "items": []}).encode()
            self.send_response(500 if state["count"] is None else 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as api:
        threading.Thread(target=api.serve_forever, args=(0.02,), daemon=True).start()
        try:
            instance = {"base_url": f"http://127.0.0.1:{api.server_port}", "openapi_spec": json.dumps(DESCRIPTION)}
            server = serve(
                {"toolkits": {"api": {"enabled": True, "instances": {"station": instance}}}} | (config or {})
            )
            call = {"connection": "station", "operation_id": "listLockers"}
            check = call | {"expect": {"pointer": "/total", "value": TRUE_COUNT}}
            entity = "mcp:endpoint:(station,listLockers)"
            yield World(server, check, lambda count: state.update(count=count), ("api_invoke_endpoint", call), entity)
        finally:
            api.shutdown()
