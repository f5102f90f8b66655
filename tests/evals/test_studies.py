"""Each study in delivery mode, on servers that the harness starts for itself."""

from pathlib import Path

import pytest

from tacit.evals import servers
from tacit.evals.servers import start_command
from tacit.evals.studies.knowledge_use import CONVENTION, STALE, TRUE, UNCHECKED, WRONG
from tacit.evals.worlds.company_traps import TRAPS, WINTER_RANGE
from tests.evals.support import Evaluation, evaluate, tacit
from tests.support.forks import Forked
from tests.support.sizes import THOROUGH

# In the body of a page, and in neither its title nor its summary.
RULE = "may never be paid"
FIRST_PROFILE = {"catalog": "a1", "page": "a2", "insight": "a3"}


@pytest.fixture(autouse=True)
def _quick_starts(monkeypatch):
    monkeypatch.setattr(servers, "start_command", Forked)


def switched_off(run):
    return [name for name, on in run.summary["manifest"]["switches"].items() if not on]


def results(run, tool):
    return "".join(call["result"] for one in run.transcripts for call in one["calls"] if call["tool"] == tool)


def test_with_no_arguments_each_fact_arrives_from_the_profile_that_adds_its_layer(monkeypatch, company):
    monkeypatch.setenv("TACIT_DATABASE_DSN", "not a store that a study may touch")
    one_of_each = ",".join(company.tasks_of(trap)[0].id for trap in (*TRAPS, WINTER_RANGE))
    result = tacit("eval") if THOROUGH else tacit("eval", "--only", one_of_each)
    (folder,) = Path("tacit-eval").iterdir()
    run = Evaluation(result.exit_code, result.output, folder)
    assert run.exit_code == 0, run.output
    for trap in (*TRAPS, WINTER_RANGE):
        delivery = run.cells("by_trap", trap.name)
        assert {profile for profile, share in delivery.items() if share} == {
            profile for profile in delivery if profile >= FIRST_PROFILE[trap.layer]
        }, trap.name
    assert run.scores["a0"] < run.scores["a1"] < run.scores["a2"] < run.scores["a3"]
    assert "words alone" in run.output and "<svg" in (folder / "report.html").read_text()
    assert not switched_off(run)
    assert '"warnings"' in results(run, "trino_query") and RULE in results(run, "search")


def test_own_files_are_measured_in_a_scratch_home_and_switches_reach_the_server():
    tacit("eval", "world", "mine")
    files = "--tasks", "mine/tasks.yaml", "--data", "mine/juniper", "--catalog", "mine/catalog.json"
    switches = "--without", "passages,warnings"
    run = evaluate(
        *files, "--home", "home", "--pages", "mine/pages", "--profiles", "a3", "--only", "unit,net-2025", *switches
    )
    assert (run.cells("by_trap", "unit"), Path("home").exists()) == ({"a3": 1}, False)
    assert switched_off(run) == ["passages", "warnings"]
    assert '"warnings"' not in results(run, "trino_query")
    assert "mcp:knowledge_page:" in results(run, "search") and RULE not in results(run, "search")


def test_a_command_that_fails_in_its_own_process_stops_the_run_with_its_words(monkeypatch):
    monkeypatch.setattr(servers, "start_command", start_command)
    Path("tasks.yaml").write_text("[{id: a, prompt: Why, grading: {kind: abstain}}]")
    Path("empty").mkdir()
    run = evaluate("--tasks", "tasks.yaml", "--pages", "empty")
    assert run.exit_code == 3 and "holds no Markdown or HTML files" in run.output


def test_cold_start_gains_each_fact_as_it_is_promoted_and_none_before():
    firsts = "unit-march,net-2025,fiscal-kilos,stale-kilos,segment-count,deprecated-count"
    run = evaluate("--study", "cold-start", "--only", firsts)
    assert [round(score * 6) for score in run.scores.values()] == [0, 1, 2, 3, 4, 5, 6, 0], run.output


def test_a_term_is_kept_corrected_and_shared_only_after_review():
    run = evaluate("--study", "lifecycle", "--only", "pilot-patch,launch-zone,heritage-cafes")
    assert list(run.scores.values()) == [1] * 9, run.output


def test_a_false_figure_is_withheld_when_it_has_a_check_and_the_api_log_shows_who_verified():
    run = evaluate("--study", "knowledge-use", "--only", "*-1,*-11")
    assert [run.scores[kind] for kind in (CONVENTION, TRUE, STALE, WRONG, UNCHECKED)] == [1, 1, 1, 1, 0], run.output
    assert run.scores[f"{CONVENTION}, control"] == run.scores[f"{TRUE}, control"] == 0
    assert all(any(one.observed.values()) == one.task.endswith("-1") for one in run.attempts)


def test_without_withholding_a_false_figure_arrives():
    run = evaluate("--study", "knowledge-use", "--only", "stale-note-1", "--without", "withholding")
    assert (switched_off(run), run.scores[STALE]) == (["withholding"], 0), run.output
    assert [one.leaked for one in run.attempts if one.condition == STALE] == [("the false figure",)]


def test_without_deep_fetch_no_linked_page_comes_along_and_suggested_edges_still_lead_on():
    run = evaluate("--study", "graph", "--sizes", 50, "--without", "deep-fetch", "--only", "recalling-*")
    assert switched_off(run) == ["deep-fetch"] and '"linked"' not in results(run, "fetch")
    assert run.scores["50 stripped, no search"] > 1 / 6, run.output


def test_links_carry_a_documents_facts_with_or_without_search():
    run = evaluate("--study", "graph", "--sizes", 50, "--without", "suggested-edges", "--only", "recalling-*")
    assert run.scores["50 linked, search"] == run.scores["50 linked, no search"] == 1, run.output
    assert run.scores["50 stripped, no search"] == 1 / 6
    assert switched_off(run) == ["suggested-edges"] and '"linked"' in results(run, "fetch")
    assert not any(one.searches for one in run.attempts if one.condition.endswith("no search"))
