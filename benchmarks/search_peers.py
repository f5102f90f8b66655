"""Two other MCP servers that search notes, set up over the same pages with the same embedding model."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import mcp
from anyio.from_thread import start_blocking_portal
from huggingface_hub import hf_hub_download

from tests.support.services import free_port

ONNX_MODEL, ORIGINAL_MODEL = "Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
MODEL_FILES = ("onnx/model.onnx", "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
# It indexes a few pages a second. A smaller wiki can only make its searches quicker.
BASIC_MEMORY_PAGES = 500
OFFLINE = dict.fromkeys(("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK", "HF_HUB_OFFLINE"), "1")


@contextmanager
def stdio_tool(command, tool, environment=None, folder=None):
    """A function that calls one tool of a server that is started for the purpose."""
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
            return result.structured_content

        yield call


@contextmanager
def with_peers(folder, pages):
    """A search function for each peer. What is installed and indexed in `folder` is used again."""
    folder, pages = folder.resolve(), list(pages)
    with ExitStack() as stack:
        recall = stack.enter_context(wren(folder, pages))
        notes = stack.enter_context(basic_memory(folder, pages[:BASIC_MEMORY_PAGES]))
        yield {
            "wrenai 0.17.0": lambda question: recall({"question": question, "limit": 10}),
            f"basic-memory 0.24.1 (with {BASIC_MEMORY_PAGES:,} of the pages)": lambda question: notes(
                {"query": question, "search_type": "hybrid"}
            ),
        }


def wren(folder, pages):
    program = _installed(folder / "wren", "wren", "wrenai[trino,mcp,memory-onnx]==0.17.0", "tokenizers<1")
    home = folder / "wren-home"
    project, cache = home / "project", home / ".cache/huggingface/hub" / f"models--{ONNX_MODEL.replace('/', '--')}"
    environment = _environment(home) | {"WREN_EMBEDDING_MODEL": ONNX_MODEL}
    if not (home / "indexed").exists():
        _write(cache / "refs/main", "0" * 40)
        for model, names in (
            (ONNX_MODEL, MODEL_FILES),
            (ORIGINAL_MODEL, ("1_Pooling/config.json", "sentence_bert_config.json")),
        ):
            for name in names:
                _copy(hf_hub_download(model, name), cache / "snapshots" / ("0" * 40) / name)
        about = {"schema_version": 5, "name": "notes", "catalog": "wren", "schema": "public", "data_source": "trino"}
        _write(project / "wren_project.yml", json.dumps(about))
        table = {"name": "t", "table_reference": {"table": "t"}, "columns": [{"name": "c", "type": "INTEGER"}]}
        _write(project / "models/t/metadata.yml", json.dumps(table))
        for page in pages:
            text = json.dumps(f"{page['title']}\n{page['summary']}\n{page['body']}")
            _write(project / f"knowledge/sql/{page['slug']}.md", f'---\nnl: {text}\nsql: "-- {page["slug"]}"\n---\n')
        for words in (("context", "build"), ("memory", "index", "--no-seed")):
            subprocess.run([program, *words], env=environment, cwd=project, check=True, stdout=subprocess.DEVNULL)
        _write(home / "indexed", "")
    if not (profile := project / "profile.json").exists():
        # It will not start without one, though `--no-connect` never uses it.
        nowhere = {"host": "127.0.0.1", "port": free_port(), "catalog": "none", "schema": "none", "user": "none"}
        _write(profile, json.dumps({"datasource": "trino", **nowhere}))
        words = ("profile", "add", "none", "--from-file", profile, "--activate", "--no-validate")
        subprocess.run([program, *words], env=environment, cwd=project, check=True, stdout=subprocess.DEVNULL)
    return stdio_tool([program, "serve", "mcp", "--no-connect", "--quiet"], "recall_queries", environment, project)


def basic_memory(folder, pages):
    program = _installed(folder / "basic-memory", "basic-memory", "basic-memory==0.24.1")
    home = folder / "basic-memory-home"
    settings = {"HOME": home / "notes", "AUTO_UPDATE": "false", "NO_PROMOS": 1, "FORCE_LOCAL": "true"}
    settings |= {"EXPLICIT_ROUTING": "true", "SEMANTIC_EMBEDDING_MODEL": ORIGINAL_MODEL}
    environment = _environment(home) | {f"BASIC_MEMORY_{name}": str(value) for name, value in settings.items()}
    environment |= {"FASTEMBED_CACHE_PATH": str(home / "models"), "FASTMCP_CHECK_FOR_UPDATES": "off"}
    if not (home / "indexed").exists():
        for name in MODEL_FILES:
            _copy(hf_hub_download(ONNX_MODEL, name), home / "models/fast-all-MiniLM-L6-v2" / Path(name).name)
        for page in pages:
            front = f"---\ntitle: {page['title']}\npermalink: {page['slug']}\ntags: {page['tags']}\n---\n"
            _write(home / f"notes/{page['slug']}.md", f"{front}{page['summary']}\n\n{page['body']}\n")
        for part in ("--search", "--embeddings"):
            subprocess.run([program, "reindex", part], env=environment, check=True, stdout=subprocess.DEVNULL)
        _write(home / "indexed", "")
    return stdio_tool([program, "mcp"], "search_notes", environment)


def _installed(environment, program, *requirements):
    if not (environment / "bin" / program).exists():
        python = shutil.which("python3.12") or sys.exit("The peers need python3.12.")
        subprocess.run([python, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "-q", *requirements], check=True)
    return environment / "bin" / program


def _environment(home):
    return OFFLINE | {"HOME": str(home), "PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true"}


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
