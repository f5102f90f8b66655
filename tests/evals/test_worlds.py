import itertools

import pytest

from tacit.evals.worlds.company import generate_company
from tacit.evals.worlds.company_traps import TRAPS, WINTER_RANGE
from tacit.evals.worlds.depots import StockApi, generate_depots
from tacit.evals.worlds.terms import generate_terms
from tacit.evals.worlds.wiki import generate_wiki


def contents(folder):
    return {path.relative_to(folder): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_a_seed_gives_the_same_files_and_another_seed_other_answers(tmp_path, company):
    company.write(tmp_path / "a")
    generate_company().write(tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert generate_company(2).tasks != company.tasks


@pytest.mark.parametrize("seed", range(5))
def test_every_naive_answer_is_wrong_and_every_correction_changes_the_answer(seed):
    company = generate_company(seed)
    for trap in (*TRAPS, WINTER_RANGE):
        assert company.tasks_of(trap)
        for task in company.tasks_of(trap):
            assert abs(float(task.naive_answer) - task.grading.value) > task.grading.abs_tolerance
    for term in generate_terms(company.rows, seed):
        assert term.first.task.grading.value != term.corrected.task.grading.value
        assert term.first.fact.found_in(term.first.restatement)
        assert not term.first.fact.found_in(term.corrected.statement)


@pytest.mark.parametrize("trap", TRAPS, ids=lambda trap: trap.name)
def test_a_fact_stands_in_its_own_layer_alone_and_no_question_gives_it_away(tmp_path, company, trap):
    files = company.write(tmp_path / "with")
    assert trap.fact.found_in(files.catalog.read_text()) == (trap.layer == "catalog")
    assert trap.fact.found_in(" ".join(contents(files.pages).values())) == (trap.layer == "page")
    company.write(tmp_path / "without", [other for other in TRAPS if other is not trap])
    assert not trap.fact.found_in(" ".join(contents(tmp_path / "without").values()))
    assert not any(trap.fact.found_in(f"{task.prompt} {task.naive_sql}") for task in company.tasks)


@pytest.mark.parametrize("cost", [1, 11])
def test_reading_a_balance_costs_one_request_for_each_page(cost):
    (depot,) = generate_depots([cost], seed=1)
    api, page, moved = StockApi([depot]), {"next_cursor": ""}, 0
    while "next_cursor" in page:
        _, page = api.answer(f"/depots/{depot.name}/ledger?cursor={page['next_cursor']}")
        moved += sum(movement["kilos"] for movement in page["movements"])
    assert page["balance_kilos"] == depot.opening + moved
    assert api.access_log == [(depot.name, number) for number in range(cost)]


def test_wikis_nest_by_size_and_state_each_fact_on_one_page():
    small, large, stripped = (
        generate_wiki(size, 1, linked=linked) for size, linked in ((50, True), (500, True), (500, False))
    )
    assert (large.pages[:50], large.tasks, stripped.tasks) == (small.pages, small.tasks, small.tasks)
    assert len({page.slug for page in large.pages}) == 500
    assert not any("mcp:" in page.body for page in stripped.pages)
    for fact in itertools.chain.from_iterable(task.needs for task in large.tasks):
        assert [page.slug for page in stripped.pages if fact.found_in(page.body)] == [fact.id]
