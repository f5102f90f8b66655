"""How often the embedded engine gives Trino's answer to the statements that agents really sent, and each task's.

python -m benchmarks.sql_fidelity RECORDED
"""

import argparse
import math
import re
import tempfile
from collections import Counter
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlglot import exp

from benchmarks.recorded import json_lines, load_into_trino
from benchmarks.support import deployment, service, trino_toolkit
from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.engine import EmbeddedEngine
from tacit.connectors.engine import QueryError, QueryRequest, QueryResult
from tacit.references import TableName
from tacit.sql.statement import Statement, parse
from tests.support.services import Trino

ENGINES = {"local": "the embedded engine", "warehouse": "Trino"}
ROW_LIMIT = 100_000
DECIMAL_TOLERANCE = 0.05


def comparable(value: Any, type_: str) -> Any:
    if value is None:
        return None
    if isinstance(value, list):
        return sorted(map(str, value))
    if type_.startswith(("DATE", "TIMESTAMP")):
        return datetime.fromisoformat(value.removesuffix(" UTC")).replace(tzinfo=None)
    return float(Decimal(value)) if type_.startswith("DECIMAL") else value


def same_value(ours: Any, theirs: Any, type_: str) -> bool:
    if isinstance(ours, int | float) and isinstance(theirs, int | float):
        return math.isclose(
            ours, theirs, rel_tol=1e-9, abs_tol=DECIMAL_TOLERANCE + 1e-6 if type_ == "DECIMAL" else 1e-9
        )
    return bool(ours == theirs)


def same_rows(result: QueryResult, record: dict[str, Any]) -> bool:
    """As multisets."""
    types = [type_ for _, type_ in record["columns"]]
    if len(types) != len(result.columns) or len(result.rows) != len(record["rows"]):
        return False
    ours = [[comparable(v, c.type.upper()) for v, c in zip(row, result.columns, strict=True)] for row in result.rows]
    for recorded in record["rows"]:
        theirs = [comparable(value, type_) for value, type_ in zip(recorded, types, strict=True)]
        twin = next((row for row in ours if all(map(same_value, row, theirs, types))), None)
        if twin is None:
            return False
        ours.remove(twin)
    return True


def has_unordered_limit(statement: Statement) -> bool:
    tree = statement.tree
    return tree is not None and any(
        limit.parent and not limit.parent.args.get("order") for limit in tree.find_all(exp.Limit)
    )


def rounds_midway(statement: Statement) -> bool:
    """Whether Trino rounds a decimal quotient and then computes with it, as in `SUM(cents / 100.0)`."""
    for quotient in statement.tree.find_all(exp.Div) if statement.tree else ():
        literals = [literal.name for literal in quotient.find_all(exp.Literal) if literal.is_number]
        casts = [cast.to for cast in quotient.find_all(exp.Cast)]
        is_double = any("e" in text.lower() for text in literals) or any(to.is_type("double") for to in casts)
        is_decimal = any("." in text for text in literals) or any(to.is_type("decimal") for to in casts)
        user = quotient.find_ancestor(exp.AggFunc, exp.Binary, exp.Cast, exp.CTE, exp.From, exp.Join)
        if is_decimal and not is_double and user is not None:
            return True
    return False


def is_about_metadata(statement: Statement, stored: set[TableName]) -> bool:
    """SHOW, DESCRIBE and information_schema, unless about a catalog or schema that was not recorded."""
    scope = statement.listing.scope if statement.listing else ()
    if "information_schema" in statement.identifiers:
        return True
    return statement.verb != "SELECT" and any(name[: len(scope)] == scope for name in stored)


def outcome_of(statement: Statement, result: QueryResult, record: dict[str, Any]) -> str:
    if len(result.rows) == len(record["rows"]) if has_unordered_limit(statement) else same_rows(result, record):
        return "same"
    return "skipped, rounded midway" if rounds_midway(statement) else "different"


def compare_statements(recorded: Path, engine: EmbeddedEngine) -> None:
    catalog = engine.default_catalog
    stored = {table.name for schema in engine.schemas(catalog) for table in engine.tables(catalog, schema)}
    counts: Counter[str] = Counter()
    for record in (record for record in json_lines(recorded / "sql.jsonl") if "error" not in record):
        statement = parse(record["sql"])
        tables, is_metadata = set(statement.table_names(None, None)), is_about_metadata(statement, stored)
        if not is_metadata and not (tables and tables <= stored):
            counts["about no recorded table"] += 1
            continue
        try:
            result = engine.execute(QueryRequest(statement.text, ROW_LIMIT))
        except QueryError as error:
            counts["metadata failed" if is_metadata else "different"] += 1
            print(f"Failed: {record['sql']}\n  {error}")
            continue
        columns = [[column.name, re.sub(r"\([\d,]+\)", "", column.type).upper()] for column in result.columns]
        counts["same column names and types" if columns == record["columns"] else "other column names or types"] += 1
        counts[outcome := "metadata ran" if is_metadata else outcome_of(statement, result, record)] += 1
        if outcome == "different":
            print(f"Different: {record['sql']}\n  embedded {result.rows[:3]}\n  Trino    {record['rows'][:3]}")
    for outcome, count in sorted(counts.items()):
        print(f"{outcome:28} {count:5}")
    compared = counts["same"] + counts["different"]
    print(f"Same values: {counts['same']} of {compared} ({counts['same'] / compared:.2%})")


def is_right(task: dict[str, Any], rows: list[list[Any]], other_engines: list[list[Any]]) -> bool:
    """A task with no graded value must give equal rows on both engines."""
    grading = task["grading"]
    if grading["kind"] == "numeric":
        return len(rows) == 1 and abs(float(rows[0][0]) - grading["value"]) <= grading.get("abs_tolerance", 0) + 1e-9
    return bool(rows) and sorted(rows) == sorted(other_engines)


def grade_tasks(recorded: Path) -> None:
    tasks = [task for task in json_lines(recorded / "tasks.jsonl") if "expected_sql" in task]
    with service(Trino) as url:
        load_into_trino(recorded, url)
        config = trino_toolkit(url, crawl={"enabled": False}) | {"data": str(recorded.resolve() / "memory")}
        with deployment(config=config) as deployed, deployed.serving() as server:
            client, right = server.client(), Counter[str]()
            for task in tasks:
                replies = [client.call("trino_query", sql=task["expected_sql"], connection=name) for name in ENGINES]
                ours, theirs = ([list(row.values()) for row in reply.structured["rows"]] for reply in replies)
                right["local"] += is_right(task, ours, theirs)
                right["warehouse"] += is_right(task, theirs, ours)
    for name, engine in ENGINES.items():
        print(f"Tasks right through MCP on {engine}: {right[name]} of {len(tasks)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recorded", type=Path)
    recorded = parser.parse_args().recorded
    with (
        tempfile.TemporaryDirectory() as cache,
        closing(EmbeddedEngine(recorded / "memory", Path(cache), EmbeddedSection())) as engine,
    ):
        compare_statements(recorded, engine)
    grade_tasks(recorded)


if __name__ == "__main__":
    main()
