import json
import re
import shutil

import pytest

from tacit.errors import Conflict, InvalidArguments
from tacit.evals.worlds.company_traps import FISCAL_CALENDAR
from tests.evals.support import evaluate, recording, resume, tacit

SEARCH = {"tool": "search", "args": {"intent": "net sales"}}


def answering(tasks, answer):
    return recording({"task": task.id, "reply": f"FINAL ANSWER: {answer(task)}"} for task in tasks)


def test_the_truths_computed_from_the_rows_are_what_the_queries_give(server, company):
    server.ok("search", intent="invoices")
    for task in (task for task in company.tasks if task.grading.kind == "numeric"):
        for sql, value in ((task.expected_sql, task.grading.value), (task.naive_sql, task.naive_answer)):
            if sql:
                (given,) = server.ok("trino_query", sql=sql)["rows"][0].values()
                assert float(given) == pytest.approx(float(value), abs=1e-6), sql


def test_a_right_agent_scores_everything_and_a_deliberately_wrong_one_nothing(ask, company):
    def right(task):
        return task.grading.value or next(iter(task.grading.aliases), task.expected_sql)

    def wrong(task):
        return task.naive_answer or next(iter(task.grading.wrong_aliases), "SELECT 0")

    tasks = [task for task in company.tasks if task.suite != "traps" or task.id.endswith(("count", "2025"))]
    assert ask(*answering(tasks, right), out="right").scores == {"live": 1}
    failed = ask(*answering(tasks, wrong), "--threshold", 0.01, out="wrong")
    assert (failed.scores, failed.exit_code) == ({"live": 0}, 1)
    assert {attempt.reason for attempt in failed.attempts if attempt.suite == "traps"} == {"the naive answer"}


def test_calls_errors_and_sizes_are_those_of_the_audit_log_and_the_handle_stays_unseen(ask, server):
    calls = [
        {"tool": "trino_query", "args": {"sql": "SELECT 1"}},
        SEARCH,
        {"tool": "platform_info", "args": {}},
        {"tool": "trino_query", "args": {"sql": "SELECT nonsense FROM juniper.sales.cafes", "session_id": "dps_old"}},
        {"tool": "trino_query", "args": {"sql": "SELECT SUM(gross) FROM juniper.sales.invoices"}},
        SEARCH,
    ]
    run = ask(*recording([{"task": "net-2025", "calls": calls}]), "--budget", 5, user="colleague")
    (attempt,), (transcript,) = run.attempts, run.transcripts
    assert "SEARCH_REQUIRED" in transcript["calls"][0]["result"]
    assert (attempt.calls, attempt.errors, attempt.searches, attempt.out_of_calls) == (5, 2, 1, True)
    assert attempt.context_tokens > 0
    assert attempt.characters == pytest.approx(sum(len(call["result"]) for call in transcript["calls"]), abs=10)
    assert not re.search(r"dps_\w{32}", json.dumps(transcript))
    assert (attempt.possible, run.scores) == (0, {"live": None})


def test_a_naive_query_that_fails_is_named_in_the_report(ask, tmp_path):
    task = {"id": "typo", "prompt": "Sales?", "needs": "cents", "grading": {"kind": "abstain"}}
    (tmp_path / "typo.jsonl").write_text(json.dumps(task | {"naive_sql": "SELECT gros FROM juniper.sales.invoices"}))
    assert "'gros' cannot be resolved" in ask("--tasks", "typo.jsonl").output


@pytest.mark.parametrize("fault", ["dropped", "miscounted"])
def test_an_audit_row_that_is_missing_or_wrong_fails_the_run(ask, server, monkeypatch, fault):
    audit = server.app.core.audit
    record = audit.record

    def faulty(event):
        if event.tool_name == "trino_query":
            if fault == "dropped":
                return
            event.response_chars += 1
        record(event)

    monkeypatch.setattr(audit, "record", faulty)
    run = ask("--only", "unit")
    assert (run.exit_code, run.attempts) == (3, [])
    assert "The audit log has" in run.output and "trino_query" in run.output


def test_an_agent_cannot_change_what_a_running_server_knows(ask, server):
    capture = {
        "tool": "memory_capture",
        "args": {"type": "business_knowledge", "content": "Every cafe is a core cafe."},
    }
    run = ask(*recording([{"task": "net-2025", "calls": [capture]}]), user="admin")
    assert run.transcripts[0]["calls"][0]["failed"]
    assert server.ok("memory_manage", command="list")["total"] == 0


def test_a_run_replays_from_its_own_transcripts_and_is_never_compared_across_agents(ask):
    first = ask("--only", "unit", "-k", 2, out="first")
    again = ask("--agent", "replay", "--recording", first.folder / "transcripts.jsonl", out="again")
    assert [(one.task, one.calls, one.missing) for one in again.attempts] == [
        (one.task, 2, ()) for one in first.attempts if one.repeat == 0
    ]
    assert first.summary["conditions"][0]["pass_k"] == 1
    with pytest.raises(InvalidArguments, match="different agents"):
        tacit("eval", "compare", first.folder, again.folder)


def test_a_killed_run_resumes_without_repeating_attempts_unless_its_tasks_changed(ask, server):
    run = ask("--only", "unit")
    saved = run.folder / "attempts.jsonl"
    first, second, _ = saved.read_text().splitlines(keepends=True)
    saved.write_text(first + second[:20])
    resumed = resume(run, server)
    assert (resumed.exit_code, len(saved.read_text().splitlines()), resumed.scores) == (0, 3, {"live": 1})

    manifest = run.folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"task_hash": "other"}))
    with pytest.raises(Conflict, match="task hash"):
        resume(run, server)


def test_the_report_is_rebuilt_from_the_saved_run_alone_and_keeps_text_as_text(ask, server, tmp_path):
    run = ask(*recording([{"task": "net-2025", "reply": "FINAL ANSWER: <script>alert(1)</script>"}]))
    page = (run.folder / "report.html").read_text()
    moved = tmp_path / "tacit-eval" / "moved"
    moved.mkdir(parents=True)
    for name in ("manifest.json", "attempts.jsonl"):
        shutil.copy(run.folder / name, moved)
    assert tacit("eval", "report").exit_code == 0
    assert (moved / "report.html").read_text() == page
    assert "<svg" in page and "&lt;script&gt;" in page
    assert not re.search(r"<script|<link|src=|url\(", page)
    assert not any(server.key("analyst") in path.read_text() for path in run.folder.iterdir())


def test_a_key_that_cannot_read_the_audit_log_is_told_so(server):
    run = evaluate("--tasks", server.tasks, "--url", server.url, "--key", server.key("analyst"))
    assert run.exit_code == 3 and "--admin-key" in run.output


def test_delivery_falls_when_a_fact_is_deleted_and_the_threshold_catches_it(ask, server):
    words = "--only", f"{FISCAL_CALENDAR.name},unit", "--threshold", 0.9
    before = ask(*words, out="before")
    server.client().http.delete("/api/v1/portal/knowledge-pages/fiscal-year").raise_for_status()
    after = ask(*words, out="after")
    assert (before.scores, before.exit_code) == ({"live": 1}, 0)
    assert (after.cells("by_trap", FISCAL_CALENDAR.name), after.cells("by_trap", "unit")) == ({"live": 0}, {"live": 1})
    assert after.exit_code == 1 and f"not delivered: {FISCAL_CALENDAR.name}" in after.output
    assert "accuracy" not in (after.output + (after.folder / "report.html").read_text()).lower()
    assert "-50" in tacit("eval", "compare", before.folder, after.folder).output
