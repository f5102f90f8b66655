"""Logs and traces of a server in its own process."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.deployment import Deployment
from tests.support.server import ADMIN, key_of
from tests.support.services import wait_until


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.exports.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    """The audit rows, the log and the exported traces of a server that answered two calls and stopped."""
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        collector.exports = []
        threading.Thread(target=collector.serve_forever, args=(0.01,), daemon=True).start()
        endpoint = f"http://127.0.0.1:{collector.server_port}"
        section = {"log_format": "json", "log_level": "debug", "otlp_endpoint": endpoint}
        deployment = Deployment(tmp_path_factory.mktemp("observed"), {"observability": section})
        with deployment.serving() as server:
            server.client("analyst").call("search", intent="a private question")
            server.client("analyst").call("no_such\ntool")
            rows = server.client().http.get(f"{ADMIN}/audit/events").json()["data"]
        wait_until(lambda: collector.exports, "the traces", seconds=10)
        collector.shutdown()
    return rows, (deployment.folder / f"serve-{server.port}.log").read_text(), collector.exports


def test_every_line_of_the_log_is_json_and_each_call_names_its_audit_row(observed):
    rows, log, _ = observed
    calls = [line for line in map(json.loads, log.splitlines()) if line["logger"] == "tacit.calls"]
    assert {line["call_id"]: line["outcome"] for line in calls} == {r["id"]: r.get("error_code", "ok") for r in rows}
    assert len(calls) == 2


def test_a_call_is_a_span_that_is_sent_before_the_server_stops(observed):
    paths, bodies = zip(*observed[2], strict=True)
    names = [
        span.name
        for body in bodies
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]
    assert set(paths) == {"/v1/traces"}
    assert "tools/call search" in names


def test_neither_holds_a_key_or_what_was_asked(observed):
    _, log, exports = observed
    everything = log.encode() + b"".join(body for _, body in exports)
    assert key_of("analyst").encode() not in everything
    assert b"private question" not in everything
