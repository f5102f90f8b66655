"""A stand-in for Ollama and OpenAI-compatible endpoints, whose vectors know a few synonyms."""

import json
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SAME_MEANING = {"automobile": "car", "vehicle": "car", "wages": "salary", "pay": "salary"}


def embed(text, width):
    vector = [0.0] * width
    for word in re.findall(r"[a-z]{3,}", text.lower()):
        vector[zlib.crc32(SAME_MEANING.get(word, word).encode()) % width] += 1
    return vector


class EmbeddingServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.texts = []
        self.authorizations = set()
        self.status = 200
        self.reply = None
        self.paths = {"/api/embed", "/api/embeddings", "/v1/embeddings"}
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that gave up has closed its end."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.answering.wait()
        status = server.status if self.path in server.paths else 404
        texts = body.get("input") or [body["prompt"]]
        if status == 200:
            server.texts += texts
        server.authorizations.add(self.headers["Authorization"])
        vectors = [embed(text, 96 if body["model"] == "wide" else 64) for text in texts]
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        reply = server.reply or json.dumps({"embeddings": vectors, "embedding": vectors[0], "data": data[::-1]})
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *arguments):
        pass
