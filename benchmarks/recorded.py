"""Loads the recorded tables into Trino."""

import csv
import json

from tacit.sql.quoting import literal
from tests.support.services import trino_rows

_ROWS_PER_INSERT = 500


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


def load_into_trino(recorded, url):
    """Each `memory/<schema>/<table>.csv` becomes that table, unless it is there already."""
    all_types = json.loads((recorded / "column_types.json").read_text())
    for path in sorted((recorded / "memory").glob("*/*.csv")):
        schema, table = path.parent.name, path.stem
        trino_rows(url, f"CREATE SCHEMA IF NOT EXISTS memory.{schema}")
        if [table] in trino_rows(url, f"SHOW TABLES FROM memory.{schema}"):
            continue
        types = all_types[table]
        trino_rows(url, f"CREATE TABLE memory.{schema}.{table} ({', '.join(f'{c} {t}' for c, t in types.items())})")
        with path.open(newline="") as file:
            rows = [", ".join(_value(row[c], t) for c, t in types.items()) for row in csv.DictReader(file)]
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            values = ", ".join(f"({row})" for row in rows[start : start + _ROWS_PER_INSERT])
            trino_rows(url, f"INSERT INTO memory.{schema}.{table} VALUES {values}")


def _value(text, type_):
    return f"CAST({literal(text) if text else 'NULL'} AS {type_})"
