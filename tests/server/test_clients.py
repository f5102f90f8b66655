"""The installed command, as outside clients meet it."""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.catalog.metadata import load, mcp, urn, write_table
from tests.conftest import missing
from tests.evals.providers import KEY, Provider, Say
from tests.support import services
from tests.support.deployment import Deployment
from tests.support.forks import Forked
from tests.support.server import run_tacit
from tests.support.shop import write_shop

pytestmark = pytest.mark.one_store

CLIENTS = services.ROOT / "clients/node_modules/.bin"
NO_MODEL = {"TACIT_EMBEDDING_PROVIDER": "none"}
SCENARIOS = ["server-initialize", "ping", "tools-list", "resources-list", "prompts-list", "dns-rebinding-protection"]


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("laptop")
    config = {"auth": {"api_keys": {"enabled": False}}, "data": str(write_shop(folder))}
    with Deployment(folder, config, Forked).serving() as server:
        yield server


@pytest.fixture
def outside_client(tmp_path):
    if not (CLIENTS / "claude").exists():
        missing("Node, with the outside MCP clients,")
    environment = {"HOME": str(tmp_path), "PATH": f"{services.ROOT}/node/bin:{CLIENTS}:{os.environ['PATH']}"}
    environment |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1", **NO_MODEL}

    def run(*words, **variables):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(words, cwd=tmp_path, env=environment | variables, **options)

    return run


def connect_line(*flags):
    return shlex.split(re.search(r"claude mcp add .*", run_tacit("connect", *flags).stdout)[0])


def stdio_session(home, data, environment):
    """Every line of standard output, for a handshake, a search and a query."""
    command = [sys.executable, "-m", "tacit", "serve", "--transport", "stdio", "--home", home, "--data", data]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "search", "arguments": {"intent": "paid orders"}}},
        {"id": 3, "method": "tools/call", "params": {"name": "trino_query", "arguments": {"sql": "SELECT 7 AS n"}}},
    ]
    lines = []
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as server:
        for message in messages:
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
            server.stdin.flush()
            if "id" in message:
                lines.append(server.stdout.readline())
        lines += server.communicate()[0].splitlines()
    assert server.returncode == 0
    return [json.loads(line) for line in lines]


def test_stdio_servers_starting_together_on_a_new_home_print_only_json_rpc(tmp_path):
    data = write_shop(tmp_path)
    # One of them loads the default model, or finds that it cannot.
    environments = [{"TACIT_LOG_LEVEL": "debug"}, NO_MODEL, NO_MODEL]
    with ThreadPoolExecutor() as pool:
        sessions = list(pool.map(lambda environment: stdio_session(tmp_path / "home", data, environment), environments))
    for replies in sessions:
        assert [reply["id"] for reply in replies] == [1, 2, 3]
        assert "shop.sales.orders" in replies[1]["result"]["content"][0]["text"]
        assert replies[2]["result"]["structuredContent"]["rows"] == [{"n": 7}]


def test_the_call_command_prints_the_text_and_exits_by_the_outcome(laptop):
    done = run_tacit("call", "trino_query", '{"sql": "SELECT 7 AS n"}', "--url", laptop.url)
    assert (done.returncode, json.loads(done.stdout.splitlines()[0])["rows"]) == (0, [{"n": 7}])
    failed = run_tacit("call", "trino_query", "--url", f"{laptop.url}/mcp")
    assert (failed.returncode, "missing_required_parameter" in failed.stdout) == (1, True)
    unreachable = run_tacit("call", "search", "--url", f"http://127.0.0.1:{services.free_port()}")
    assert (unreachable.returncode, "Traceback" in unreachable.stderr) == (1, False)
    assert "tacit serve" in unreachable.stderr


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_generic_conformance_scenarios_pass(laptop, outside_client, scenario):
    done = outside_client("conformance", "server", "--url", f"{laptop.url}/mcp", "--scenario", scenario)
    assert done.returncode == 0, done.stdout
    assert re.search(r"Passed: [1-9]\d*/\d+, 0 failed", done.stdout), done.stdout


def test_claude_code_connects_by_the_printed_lines(laptop, outside_client, tmp_path):
    data = write_shop(tmp_path / "my files")
    outside_client(*connect_line("--url", laptop.url, "--name", "over-http"))
    outside_client(*connect_line("--data", data, "--home", tmp_path / "home", "--name", "over-stdio"))
    listed = outside_client("claude", "mcp", "list").stdout
    assert re.findall(r"(over-\w+):.*Connected", listed) == ["over-http", "over-stdio"], listed


def test_a_wide_result_reaches_claude_codes_model_with_its_rows_warning_and_rule(serve, outside_client, tmp_path):
    rule = "Gauge readings before 1990 are in inches and must be converted."
    header = " ".join(f"gauge_{number}" for number in range(40))
    write_table(tmp_path / "weir", "river.levels", header, [[row * 7919 + n for n in range(40)] for row in range(1000)])
    server, levels = serve(data=tmp_path / "weir", auth=False), urn("weir.river.levels")
    load(server, mcp(levels, "deprecation", deprecated=True, note="No longer fed."))
    server.ok("memory_capture", type="business_knowledge", content=rule, entity_urns=[levels])
    servers = json.dumps({"mcpServers": {"tacit": {"type": "http", "url": f"{server.url}/mcp"}}})

    with closing(Provider()) as provider:
        formats = ({"sql": "SELECT * FROM river.levels", "format": each} for each in ("json", "csv"))
        provider.script = [*(Say(calls=[("mcp__tacit__trino_query", each)]) for each in formats), Say("Done.")]
        options = "--mcp-config", servers, "--strict-mcp-config", "--tools", "", "--allowedTools", "mcp__tacit"
        model = {"ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": KEY}
        done = outside_client("claude", "--print", "Show the levels.", "--model", "stand-in", *options, **model)
        assert done.returncode == 0, done.stdout + done.stderr
        results = provider.results()

    assert len(results) == 2
    for result in results:
        assert len(result) > 40_000
        assert all(text in result for text in ("7919", "deprecated_table", rule)), result[:500]


def test_a_command_given_only_the_home_finds_its_data_folder(tmp_path):
    # The page's short table name also shows that an import reads a folder that no server has seen.
    page = tmp_path / "rows.md"
    page.write_text("---\ndefinitions: [{term: order count, table: orders, measure: count(*)}]\n---\nAll rows.")
    places = "--home", tmp_path / "home", "--data", write_shop(tmp_path)
    assert "1 created" in run_tacit("import", "pages", page, *places, env=NO_MODEL).stdout
    assert "2 tables" in run_tacit("doctor", "--home", tmp_path / "home", env=NO_MODEL).stdout


def test_a_command_without_its_data_folder_says_which_it_may_have_meant(tmp_path):
    data, environment = write_shop(tmp_path), NO_MODEL | {"XDG_DATA_HOME": str(tmp_path), "HOME": str(tmp_path)}
    (data / "Price list.xlsx").touch()
    doctor = run_tacit("doctor", "--data", data, env=environment)
    assert "Price list.xlsx: it can't be read as a workbook" in doctor.stdout and "did you mean" not in doctor.stderr
    assert f"did you mean --data {data}?" in run_tacit("connect", env=environment).stderr
