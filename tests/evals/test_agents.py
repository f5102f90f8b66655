import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tacit.client import Client
from tacit.errors import ConfigError
from tests.evals.providers import INPUT_TOKENS, KEY, Provider, Say
from tests.evals.support import resume
from tests.support.server import run_tacit
from tests.support.services import wait_until

pytestmark = pytest.mark.one_store

SEARCH = ("search", {"intent": "How many core cafes do we have?"})
QUERY = ("trino_query", {"sql": "SELECT COUNT(*) AS n FROM juniper.sales.cafes WHERE plan = 'contract' AND sites >= 3"})
OVERLOADED = {"anthropic": 529, "openai": 503}

# Takes the flags that the harness passes, makes one call, and prints the events that Claude Code prints.
CLAUDE = """\
import json, sys
if "--version" in sys.argv:
    sys.exit(print("9.9.9 (Claude Code)"))
from tacit.client import Client
flags = dict(zip(sys.argv, sys.argv[1:]))
assert flags["--tools"] == "" and "FINAL ANSWER" in flags["--append-system-prompt"]
with Client(json.load(open(flags["--mcp-config"]))["mcpServers"]["tacit"]["url"]) as client:
    found = client.call("search", intent=sys.stdin.read()).structured["count"]
print(json.dumps({"type": "system", "subtype": "init", "mcp_servers": [{"name": "tacit", "status": "connected"}]}))
print(json.dumps({"type": "result", "result": f"FINAL ANSWER: ANSWER_HERE ({found} hits)", "total_cost_usd": 0.25}))
"""


@pytest.fixture(scope="module")
def answer(company):
    return int(next(task for task in company.tasks if task.id == "segment-count").grading.value)


@pytest.fixture
def provider():
    with closing(Provider()) as started:
        yield started


@pytest.fixture(params=["anthropic", "openai"])
def dialect(request, monkeypatch):
    monkeypatch.setenv(f"{request.param.upper()}_API_KEY", KEY)
    return request.param


@pytest.fixture
def run_attempts(ask, provider, dialect):
    def run(script, *words):
        provider.script = script
        model = "--agent", dialect, "--model", "stand-in", "--base-url", provider.url
        return ask(*model, "--only", "segment-count", *words)

    return run


def test_a_model_makes_parallel_calls_through_429_and_overload_and_is_graded(run_attempts, provider, dialect, answer):
    script = [429, Say("Looking.", [SEARCH, QUERY]), OVERLOADED[dialect], Say(f"FINAL ANSWER: {answer}")]
    run = run_attempts(script, "--input-price", 3, "--output-price", 15)
    (attempt,) = run.attempts
    assert (run.scores, attempt.calls, attempt.missing, attempt.input_tokens) == ({"live": 1}, 2, (), 2 * INPUT_TOKENS)
    assert attempt.cost == pytest.approx(0.009)
    found, counted = provider.results()
    assert "3 or more sites" in found and f'"n":{answer}' in counted
    tools = [tool.get("function", tool) for tool in provider.requests[0]["tools"]]
    assert not any("session_id" in tool.get("parameters", tool.get("input_schema"))["properties"] for tool in tools)
    assert run.summary["manifest"]["client"].startswith(dialect)
    assert run.transcripts[0]["remarks"] == ["Looking."]


def test_a_model_that_never_stops_is_cut_off_at_the_budget_and_graded_wrong(run_attempts, provider):
    run = run_attempts([Say(calls=[SEARCH, SEARCH])], "--budget", 3)
    (attempt,) = run.attempts
    assert (attempt.calls, attempt.out_of_calls, attempt.reason) == (3, True, "no FINAL ANSWER line")
    assert "Give your answer now" in provider.results()[3]


def test_an_attempt_lost_to_the_provider_is_not_graded_and_resuming_makes_it_again(
    run_attempts, provider, server, answer
):
    run = run_attempts([Say(f"FINAL ANSWER: {answer}"), 429], "-k", 2)
    assert (run.exit_code, run.scores, [one.lost for one in run.attempts]) == (3, {"live": 1}, [None, "provider"])
    provider.script, provider.requests = [Say("FINAL ANSWER: 0")], []
    resumed = resume(run, server)
    assert (resumed.exit_code, resumed.scores, len(provider.requests)) == (0, {"live": 0.5}, 1)
    assert resumed.summary["conditions"][0]["pass_k"] == 0


def test_a_reply_that_is_cut_at_its_token_limit_is_not_graded_and_its_calls_are_not_made(
    run_attempts, provider, answer
):
    run = run_attempts([Say(f"FINAL ANSWER: {answer}", [SEARCH], is_cut=True)])
    (attempt,) = run.attempts
    assert (run.scores, attempt.lost, len(provider.requests), attempt.input_tokens) == ({}, "provider", 1, INPUT_TOKENS)


def test_the_spending_cap_stops_a_run_midway_and_a_higher_one_lets_it_finish(run_attempts, provider, server, answer):
    prices = "--input-price", 1000, "--output-price", 0
    run = run_attempts([Say(calls=[SEARCH])], "--max-cost", 2, *prices)
    assert (run.exit_code, len(provider.requests), run.summary["cost"], run.scores) == (3, 2, 2, {})
    provider.script = [Say(f"FINAL ANSWER: {answer}")]
    assert resume(run, server).exit_code == 3
    resumed = resume(run, server, "--max-cost", 5)
    assert (resumed.exit_code, resumed.scores, resumed.summary["cost"]) == (0, {"live": 1}, 3)


def test_a_wrong_key_stops_the_run_and_is_not_shown(run_attempts, dialect, monkeypatch):
    monkeypatch.setenv(f"{dialect.upper()}_API_KEY", "mistyped-secret")
    run = run_attempts([Say("never reached")])
    assert run.exit_code == 3 and "refused the key" in run.output and "mistyped-secret" not in run.output


@pytest.mark.parametrize("dialect", ["openai"], indirect=True)
def test_arguments_that_are_not_json_go_back_to_the_model(run_attempts, provider, answer):
    run = run_attempts([Say(calls=[("search", '{"intent": ')]), Say(f"FINAL ANSWER: {answer}")])
    assert (run.scores, provider.results()) == ({"live": 1}, ["The arguments must be one JSON object."])


def test_claude_code_reaches_the_tools_through_a_relay_and_its_cost_counts(ask, answer, tmp_path, monkeypatch):
    words = "--agent", "claude-code", "--model", "any", "--only", "segment-count"
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ConfigError, match="no `claude` command"):
        ask(*words)
    script = tmp_path / "claude.py"
    script.write_text(CLAUDE.replace("ANSWER_HERE", str(answer)))
    Path("claude").write_text(f'#!/bin/sh\nexec "{sys.executable}" "{script}" "$@"\n')
    Path("claude").chmod(0o755)
    run = ask(*words)
    assert (run.scores, run.attempts[0].calls, run.summary["cost"]) == ({"live": 1}, 1, 0.25)
    assert run.summary["manifest"]["client"] == "claude-code 9.9.9"


def test_any_agent_can_sit_the_exam_through_tacit_call(ask, answer):
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(ask, "--agent", "external", "--only", "segment-count,unit-march")
        url = wait_until(lambda: Path("run/exam-url").read_text().strip(), "the exam")
        with Client(url) as client:
            try:
                assert client.call(*SEARCH).is_error
                first = json.loads(run_tacit("call", "exam_task", "--url", url).stdout)
                assert "March" in first["task"] and "unit-march" not in json.dumps(first)
            finally:
                client.call("exam_task")
                assert client.call("exam_answer", answer="FINAL ANSWER: 1").structured["more"]
                client.call("exam_task")
                client.call(*SEARCH)
                counted = client.call(*QUERY).structured["rows"][0]["n"]
                assert not client.call("exam_answer", answer=counted).structured["more"]
    run = running.result()
    assert [(one.task, one.earned, one.calls) for one in run.attempts] == [
        ("unit-march", 0, 0),
        ("segment-count", 1, 2),
    ]
