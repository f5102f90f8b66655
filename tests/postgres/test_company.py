"""The demo's company gives the same on Postgres as on a folder."""

import json
from decimal import Decimal

import pytest

from tacit.evals.worlds.company import generate_company
from tacit.evals.worlds.company_traps import TRAPS
from tests.enrichment.ferries import succeeds


@pytest.fixture(scope="module")
def company():
    return generate_company()


@pytest.fixture(scope="module")
def servers(serve_for_module, tmp_path_factory, company, warehouse):
    def furnished(server):
        succeeds(server.cli("import", "catalog", files.catalog))
        succeeds(server.cli("import", "pages", files.pages))
        server.settle()
        return server

    files = company.write(tmp_path_factory.mktemp("company"))
    on_folder = furnished(serve_for_module(data=files.data))
    for file in (files.catalog, *files.pages.rglob("*.md")):
        file.write_text(file.read_text().replace("dataPlatform:trino", "dataPlatform:postgres"))
    return on_folder, furnished(serve_for_module({"db": warehouse.load(files.data, integers="integer")}))


def outcome(result):
    def plain(value):
        return round(Decimal(str(value)), 4) if str(value).replace(".", "", 1).isdigit() else value

    rows = [[plain(value) for value in row.values()] for row in result["rows"]]
    return sorted(rows, key=str), sorted(warning["code"] for warning in result.get("warnings", ()))


def test_answers_and_warnings_are_the_same(servers, company):
    on_folder, on_postgres = servers
    statements = {sql for task in company.tasks for sql in (task.expected_sql, task.naive_sql) if sql}
    warned = 0
    for sql in sorted(statements):
        theirs, ours = on_folder.ok("trino_query", sql=sql), on_postgres.ok("sql_query", sql=sql)
        assert outcome(ours) == outcome(theirs), sql
        for one, other in zip(theirs.get("warnings", ()), ours.get("warnings", ()), strict=True):
            warned += 1
            if "corrected_sql" in one:
                corrected = on_postgres.ok("sql_query", sql=other["corrected_sql"])
                assert outcome(corrected) == outcome(on_folder.ok("trino_query", sql=one["corrected_sql"])), sql
    print(len(statements), "statements,", warned, "warnings")
    assert warned > 10


@pytest.mark.parametrize("trap", TRAPS, ids=lambda trap: trap.name)
def test_a_naive_query_comes_back_with_the_fact_that_corrects_it(servers, company, trap):
    for task in company.tasks_of(trap):
        assert trap.fact.found_in(json.dumps(servers[1].ok("sql_query", sql=task.naive_sql))), task.naive_sql
