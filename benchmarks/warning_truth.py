"""What is really wrong with the recorded statements, worked out without Tacit's checks."""

import csv
import json
import math

import duckdb
import sqlglot
from sqlglot import exp

_MOST_VALUES = 25


class Truth:
    def __init__(self, recorded):
        types = json.loads((recorded / "column_types.json").read_text())
        self._duckdb = duckdb.connect()
        self._values = {}
        for path in sorted((recorded / "memory").glob("*/*.csv")):
            schema, table = path.parent.name, path.stem
            self._duckdb.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}; USE {schema}")
            self._duckdb.execute(f"CREATE TABLE {table} AS FROM read_csv(?, columns=?)", [str(path), types[table]])
            with path.open(newline="") as file:
                rows = list(csv.DictReader(file))
            for column, type_ in types[table].items():
                values = {row[column] for row in rows}
                if type_ == "VARCHAR" and len(values) <= _MOST_VALUES:
                    self._values.setdefault(column, set()).update(values)
        self._deprecated = {
            proposal["entityUrn"].split(",")[1].rpartition(".")[2]
            for proposal in json.loads((recorded / "datahub_mcps.json").read_text())
            if proposal["aspectName"] == "deprecation" and proposal["aspect"]["json"]["deprecated"]
        }

    def exact_rows(self, sql):
        """The rows with every division done in floating point, which DuckDB does unless told otherwise."""
        try:
            return self._duckdb.execute(sqlglot.transpile(sql, read="trino", write="duckdb")[0]).fetchall()
        except (duckdb.Error, sqlglot.errors.SqlglotError):
            return None

    def is_exact_among_ties(self, sql, rows):
        """Whether, under ORDER BY with LIMIT, each row is an exact one that may stand in its place."""
        tree = _tree(sql)
        if not isinstance(tree, exp.Select) or not (tree.args.get("order") and tree.args.get("limit")):
            return False
        width, count = len(tree.expressions), len(self.exact_rows(sql))
        keys = [ordered.this for ordered in tree.args["order"].expressions]
        keys = [tree.expressions[int(key.name) - 1].unalias() if key.is_int else key for key in keys]
        tree.set("limit", None)
        ranked = self.exact_rows(tree.select(*(key.copy() for key in keys)).sql("trino")) or []
        unused = list(ranked)
        for row, place in zip(rows, ranked, strict=False):
            tied = (other for other in unused if other[width:] == place[width:] and agree([row], [other[:width]]))
            if (match := next(tied, None)) is None:
                return False
            unused.remove(match)
        return len(rows) == count == len(ranked) - len(unused)

    def lost_digits(self, record):
        """Whether it divides or averages, and a number in its result is not the exact one."""
        tree = _tree(record["sql"])
        exact = self.exact_rows(record["sql"]) if tree and tree.find(exp.Div, exp.Avg) else None
        return exact is not None and not agree(record["rows"], exact)

    def filters_on_wrong_case(self, sql):
        tree = _tree(sql)
        for comparison in tree.find_all(exp.EQ, exp.NEQ, exp.In) if tree else ():
            values = self._values.get(comparison.this.name.lower()) if isinstance(comparison.this, exp.Column) else None
            literals = [
                each.name for each in comparison.expressions or [comparison.expression] if each and each.is_string
            ]
            if values and any(text not in values and text.lower() in map(str.lower, values) for text in literals):
                return True
        return False

    def reads_deprecated(self, sql):
        tree = _tree(sql)
        return bool(tree) and any(table.name.lower() in self._deprecated for table in tree.find_all(exp.Table))


def agree(rows, others):
    """Whether two results hold the same numbers, row for row in any order. Other cells are not compared."""
    unmatched = [_numbers(row) for row in others]
    for row in map(_numbers, rows):
        near = (
            other
            for other in unmatched
            if len(other) == len(row) and all(math.isclose(a, b, abs_tol=1e-6) for a, b in zip(row, other, strict=True))
        )
        match = next(near, None)
        if match is None:
            return False
        unmatched.remove(match)
    return not unmatched


def _numbers(row):
    numbers = []
    for cell in row:
        try:
            numbers.append(float(cell))
        except (TypeError, ValueError):
            numbers.append(0.0)
    return numbers


def _tree(sql):
    try:
        return sqlglot.parse_one(sql, "trino")
    except sqlglot.errors.SqlglotError:
        return None
