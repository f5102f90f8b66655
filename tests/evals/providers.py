"""Loopback stand-ins for the Anthropic and OpenAI APIs. They play a script, and refuse what the real ones refuse."""

import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "stand-in-key"
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 100


@dataclass
class Say:
    """A model's turn: text, and calls as (tool, arguments)."""

    text: str = ""
    calls: list = field(default_factory=list)
    is_cut: bool = False


class Provider:
    """Each step of `script` is a `Say` or an HTTP status to fail with. The last step repeats."""

    def __init__(self):
        self.script = []
        self.requests = []
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, body = provider._answer(self.path.partition("?")[0], self.headers, request)
                streamed = status == 200 and request.get("stream")
                content = (_events(body) if streamed else json.dumps(body)).encode()
                self.send_response(status)
                self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
                self.send_header("Content-Length", str(len(content)))
                self.send_header("retry-after-ms", "1")
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def results(self):
        """The tool results in the latest request, as text."""
        messages = self.requests[-1]["messages"]
        blocks = [block for one in messages if isinstance(one.get("content"), list) for block in one["content"]]
        found = [one["content"] for one in messages if one["role"] == "tool"]
        return found + [str(block["content"]) for block in blocks if block["type"] == "tool_result"]

    def _answer(self, path, headers, request):
        if path == "/v1/messages/count_tokens":
            # Rows of numbers come to about a token for every two characters.
            return 200, {"input_tokens": len(json.dumps(request["messages"])) // 2}
        dialect = {"/v1/messages": _anthropic, "/chat/completions": _openai}.get(path)
        if dialect is None:
            return _error(404, "no such route")
        sent = headers.get("x-api-key") or headers.get("Authorization", "").removeprefix("Bearer ")
        if sent != KEY:
            return _error(401, f"Incorrect API key provided: {sent}")
        self.requests.append(request)
        step = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        return _error(step, "try later") if isinstance(step, int) else dialect(request, step, len(self.requests))


def _error(status, message):
    kind = {429: "rate_limit_error", 529: "overloaded_error"}.get(status, "invalid_request_error")
    return status, {"type": "error", "error": {"type": kind, "message": message}}


def _anthropic(request, say, number):
    def ids(message, kind, key):
        blocks = message["content"] if isinstance(message["content"], list) else []
        return sorted(block[key] for block in blocks if block["type"] == kind)

    messages = request["messages"]
    for asked, answered in itertools.pairwise(messages):
        if ids(asked, "tool_use", "id") != ids(answered, "tool_result", "tool_use_id"):
            return _error(400, "each tool_use needs a tool_result in the next message")
    content = [{"type": "text", "text": say.text}] if say.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{number}_{place}", "name": tool, "input": arguments}
        for place, (tool, arguments) in enumerate(say.calls)
    ]
    return 200, {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": content,
        "stop_reason": "max_tokens" if say.is_cut else "tool_use" if say.calls else "end_turn",
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


def _events(message):
    """A message as the stream that Claude Code asks for."""
    events = [{"type": "message_start", "message": message | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events.append(
        {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    )
    events.append({"type": "message_stop"})
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _openai(request, say, number):
    asked = [call["id"] for message in request["messages"] for call in message.get("tool_calls", ())]
    if asked != [message["tool_call_id"] for message in request["messages"] if message["role"] == "tool"]:
        return _error(400, "each tool call needs a tool message")
    calls = [
        {
            "id": f"call_{number}_{place}",
            "type": "function",
            "function": {"name": tool, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)},
        }
        for place, (tool, arguments) in enumerate(say.calls)
    ]
    message = {"role": "assistant", "content": say.text or None} | ({"tool_calls": calls} if calls else {})
    reason = "length" if say.is_cut else "tool_calls" if calls else "stop"
    return 200, {
        "id": f"chat_{number}",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": 0},
    }
