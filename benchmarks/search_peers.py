"""Wren, another MCP server that searches notes, set up over the same pages with the same embedding model."""

import json
import os
import shutil
from contextlib import contextmanager

import mcp
from anyio.from_thread import start_blocking_portal
from huggingface_hub import hf_hub_download

from benchmarks.peers import Wren, write
from tests.support.services import free_port

ONNX_MODEL, ORIGINAL_MODEL = "Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
MODEL_FILES = ("onnx/model.onnx", "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")


@contextmanager
def stdio_tool(command, tool, environment=None, folder=None, refusal=None):
    """A function that calls one tool of a server that is started for the purpose.

    `refusal` is what stands in a failure that the server sends as a result.
    """
    server = mcp.StdioServerParameters(
        command=str(command[0]), args=list(map(str, command[1:])), env=environment or dict(os.environ), cwd=folder
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(mcp.Client(server, mode="legacy")) as client,
    ):

        def call(arguments):
            result = portal.call(client.call_tool, tool, arguments)
            assert result.content and not result.is_error, result.content
            assert not refusal or refusal not in result.content[0].text, result.content
            return result.structured_content

        yield call


def wren(folder, pages):
    """What is installed and indexed in `folder` is used again."""
    home = folder / "wren-home"
    peer = Wren(folder, home)
    peer.environment["WREN_EMBEDDING_MODEL"] = ONNX_MODEL
    cache = home / ".cache/huggingface/hub" / f"models--{ONNX_MODEL.replace('/', '--')}"
    if not (home / "indexed").exists():
        write(cache / "refs/main", "0" * 40)
        for model, names in (
            (ONNX_MODEL, MODEL_FILES),
            (ORIGINAL_MODEL, ("1_Pooling/config.json", "sentence_bert_config.json")),
        ):
            for name in names:
                _copy(hf_hub_download(model, name), cache / "snapshots" / ("0" * 40) / name)
        for page in pages:
            text = json.dumps(f"{page['title']}\n{page['summary']}\n{page['body']}")
            note = f'---\nnl: {text}\nsql: "-- {page["slug"]}"\n---\n'
            write(peer.project / f"knowledge/sql/{page['slug']}.md", note)
        # It will not start without a model and a connection, though `--no-connect` never uses them.
        model = {"table_reference": {"table": "t"}, "columns": [{"name": "c", "type": "INTEGER"}]}
        peer.set_up({"t": model}, {"port": free_port(), "catalog": "none", "schema": "none", "user": "none"})
        peer.run("memory", "index", "--no-seed")
        write(home / "indexed", "")
    command = [peer.program, "serve", "mcp", "--no-connect", "--quiet"]
    return stdio_tool(command, "recall_queries", peer.environment, peer.project)


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
