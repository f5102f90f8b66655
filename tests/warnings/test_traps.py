"""The demo company's traps, met by an agent that never searches."""

import pytest

from tacit.evals.worlds.company import generate_company
from tacit.evals.worlds.company_traps import TRAPS
from tests.enrichment.ferries import succeeds


@pytest.fixture(scope="module")
def company():
    return generate_company()


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory, company):
    files = company.write(tmp_path_factory.mktemp("company"))
    server = serve_for_module(data=files.data)
    succeeds(server.cli("import", "catalog", files.catalog))
    succeeds(server.cli("import", "pages", files.pages))
    server.settle()
    return server


@pytest.mark.parametrize("trap", TRAPS, ids=lambda trap: trap.name)
def test_a_naive_query_comes_back_with_the_fact_that_corrects_it(server, company, trap):
    tasks = company.tasks_of(trap)
    replies = {task.naive_sql: server.client("analyst").call("trino_query", sql=task.naive_sql) for task in tasks}

    assert replies
    assert [sql for sql, reply in replies.items() if not trap.fact.found_in(reply.text)] == []


def test_no_right_answer_gets_a_warning(server, company):
    results = {
        task.expected_sql: server.ok("trino_query", sql=task.expected_sql)
        for task in company.tasks
        if task.expected_sql
    }

    assert results
    assert {sql: result["warnings"] for sql, result in results.items() if "warnings" in result} == {}
