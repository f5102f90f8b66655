"""A small HTTP server on loopback that answers with a function, and remembers what it was asked."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, list[str]]
    headers: Message
    body: bytes


@contextmanager
def loopback(answer, tls=None):
    """`answer(request)` gives a status, a body (bytes or JSON values) and, if it likes, headers."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            path, _, query = self.path.partition("?")
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(request := Request(self.command, path, parse_qs(query), self.headers, body))
            status, reply, headers = (*answer(request), {})[:3]
            content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        try:
            yield SimpleNamespace(url=url, port=server.server_port, requests=requests)
        finally:
            server.shutdown()
