import pytest

from tacit.catalog.read.masks import without_literals
from tacit.sql.stored import tables_read


@pytest.mark.parametrize(
    "sql",
    [
        r"SELECT E'\'', (SELECT 1 FROM wages), E'\''",
        "SELECT $a$'$a$, (SELECT 1 FROM wages), $a$'$a$",
        "SELECT 1 /* /* */ ' */ FROM wages -- '",
        "SELECT 1 FROM ONLY wages",
    ],
)
def test_a_table_that_only_postgres_would_read_is_found(sql):
    assert ("wages",) in tables_read(sql).names


def test_the_literals_of_either_engine_are_hidden():
    assert without_literals(r"SELECT E'\'', pin = 'x', $a$y$a$", {"pin"}) == "SELECT ?, pin = ?, ?"
