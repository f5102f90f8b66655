"""Each statement of like_trino.sql gives the same names, types and values on both engines; so does functions.sql."""

import re
from pathlib import Path

import pytest
import trino as trino_client

from tacit.connectors.engine import QueryError
from tacit.store.rows import batches

SAMPLE = """(SELECT * FROM (VALUES (1, 'a', 1.25, 1.5e0, DATE '2024-01-31'), (2, 'a', 2.50, 2.5e0, DATE '2024-02-01'),
    (3, 'b', 3.10, 4e0, DATE '2024-02-02'), (4, 'b', 4.00, 9e0, DATE '2024-03-02')) v(i, g, d, f, t))"""
TEXT = re.sub(r"--.*\n", "", Path(__file__).with_name("like_trino.sql").read_text())
STATEMENTS = [statement.strip() for statement in TEXT.split(";\n") if statement.strip()]
SAME, REFUSED, DIFFERENT = (
    group.splitlines()[1:] for group in Path(__file__).with_name("functions.sql").read_text().split("\n\n")
)


def shape(name, type_):
    """Lengths and precisions are left out: the embedded engine does not follow them through expressions."""
    return name, re.sub(r"(varchar|decimal)\([\d, ]+\)", r"\1", type_.lower()).replace(" ", "")


def rounded(value):
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return float(f"{value:.12g}") if isinstance(value, float) else value


def ask(trino, sql):
    with trino_client.dbapi.connect(trino.url, user="tacit", timezone="UTC", legacy_primitive_types=True) as connection:
        cursor = connection.cursor()
        return cursor.execute(sql).fetchall(), cursor.description


@pytest.mark.parametrize("statement", STATEMENTS, ids=lambda statement: statement[:50])
def test_the_embedded_engine_answers_as_trino_does(trino, shared_folder, statement):
    sql = re.sub(r"\bSAMPLE\b", SAMPLE, statement)
    rows, description = ask(trino, sql)
    result = shared_folder.run(sql)
    assert rounded(result.rows) == rounded(rows)
    assert [shape(c.name, c.type) for c in result.columns] == [shape(*column[:2]) for column in description]


@pytest.mark.parametrize("calls", list(batches(SAME, 40)), ids=lambda calls: calls[0][:30])
def test_a_function_gives_trinos_value(trino, shared_folder, calls):
    sql = f"SELECT {', '.join(calls)}"
    ours, theirs = (
        dict(zip(calls, rounded(rows[0]), strict=True)) for rows in (shared_folder.rows(sql), ask(trino, sql)[0])
    )
    assert ours == theirs


def test_a_function_that_is_lacking_is_named(shared_folder):
    for call in REFUSED:
        assert call.partition("(")[0] in shared_folder.error(f"SELECT {call}").message.lower()


@pytest.mark.parametrize("call", DIFFERENT)
def test_a_function_that_differs_is_in_the_table_of_differences(trino, shared_folder, call):
    def outcome(run):
        try:
            return run(f"SELECT {call}")
        except (QueryError, trino_client.exceptions.TrinoQueryError):
            return "an error"

    assert outcome(shared_folder.rows) != outcome(lambda sql: ask(trino, sql)[0])
    page = (Path(__file__).parents[2] / "docs/files.md").read_text()
    assert f"`{call.removeprefix('try(').partition('(')[0]}" in page.partition("## SQL")[2]


def test_nested_calls_do_not_multiply_the_length_of_a_statement(shared_folder):
    nested = "greatest(1, length(substr('abc', " * 12 + "1" + ")))" * 12
    assert shared_folder.rows(f"SELECT {nested}") == [[1]]
