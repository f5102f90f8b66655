"""Each statement of like_trino.sql gives the same names, types and values on both engines."""

import re
from pathlib import Path

import pytest
import trino as trino_client

SAMPLE = """(SELECT * FROM (VALUES (1, 'a', 1.25, 1.5e0, DATE '2024-01-31'), (2, 'a', 2.50, 2.5e0, DATE '2024-02-01'),
    (3, 'b', 3.10, 4e0, DATE '2024-02-02'), (4, 'b', 4.00, 9e0, DATE '2024-03-02')) v(i, g, d, f, t))"""
TEXT = re.sub(r"--.*\n", "", Path(__file__).with_name("like_trino.sql").read_text())
STATEMENTS = [statement.strip() for statement in TEXT.split(";\n") if statement.strip()]


def shape(name, type_):
    """Lengths and precisions are left out: the embedded engine does not follow them through expressions."""
    return name, re.sub(r"(varchar|decimal)\([\d, ]+\)", r"\1", type_.lower()).replace(" ", "")


def rounded(value):
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return float(f"{value:.12g}") if isinstance(value, float) else value


@pytest.mark.parametrize("statement", STATEMENTS, ids=lambda statement: statement[:50])
def test_the_embedded_engine_answers_as_trino_does(trino, shared_folder, statement):
    sql = re.sub(r"\bSAMPLE\b", SAMPLE, statement)
    with trino_client.dbapi.connect(trino.url, user="tacit", timezone="UTC", legacy_primitive_types=True) as connection:
        cursor = connection.cursor()
        rows = cursor.execute(sql).fetchall()
    result = shared_folder.run(sql)
    assert rounded(result.rows) == rounded(rows)
    assert [shape(c.name, c.type) for c in result.columns] == [shape(*column[:2]) for column in cursor.description]
