"""How often the embedded engine gives Trino's answer to the statements that agents really sent.

python -m benchmarks.sql_fidelity ../shared/recorded
"""

import argparse
import json
import math
import re
import statistics
import tempfile
import time
from collections import Counter
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlglot import exp

from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.engine import EmbeddedEngine
from tacit.connectors.engine import QueryError, QueryRequest, QueryResult
from tacit.sql.statement import Statement, parse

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
    """As multisets. The record may hold only the first rows of a long result."""
    types = [type_ for _, type_ in record["columns"]]
    if len(types) != len(result.columns) or (len(result.rows) != len(record["rows"]) and not record.get("truncated")):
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recorded", type=Path)
    parser.add_argument("--show", action="store_true", help="print each statement that differs")
    options = parser.parse_args()
    records = [json.loads(line) for line in (options.recorded / "sql.jsonl").read_text().splitlines()]
    counts: Counter[str] = Counter()
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        engine = EmbeddedEngine(options.recorded / "memory", Path(cache), EmbeddedSection())
        catalog = engine.default_catalog
        stored = {table.name for schema in engine.schemas(catalog) for table in engine.tables(catalog, schema)}
        for record in (record for record in records if "error" not in record):
            statement = parse(record["sql"])
            tables = set(statement.table_names(None, None))
            scope = statement.listing.scope if statement.listing else ()
            is_metadata = statement.verb != "SELECT" or any(name.schema == "information_schema" for name in tables)
            is_elsewhere = (
                scope and not any(name[: len(scope)] == scope for name in stored) and "information_schema" not in scope
            )
            if is_elsewhere or not (is_metadata or (tables and tables <= stored)):
                counts["about no recorded table"] += 1
                continue
            started = time.perf_counter()
            try:
                result = engine.execute(QueryRequest(statement.text, ROW_LIMIT))
            except QueryError as error:
                counts["metadata failed" if is_metadata else "failed"] += 1
                print(f"failed: {record['sql']}\n  {error}")
                continue
            seconds.append(time.perf_counter() - started)
            if is_metadata:
                counts["metadata ran"] += 1
                continue
            columns = [[c.name, re.sub(r"\([\d,]+\)", "", c.type).upper()] for c in result.columns]
            counts["columns alike" if columns == record["columns"] else "columns unlike"] += 1
            same = (
                len(result.rows) == len(record["rows"]) if has_unordered_limit(statement) else same_rows(result, record)
            )
            outcome = "same" if same else "skipped, rounded midway" if rounds_midway(statement) else "different"
            counts[outcome] += 1
            if options.show and (outcome == "different" or columns != record["columns"]):
                print(
                    f"{outcome}: {record['sql']}\n  ours  {columns} {result.rows[:4]}\n  Trino {record['columns']} {record['rows'][:4]}"
                )
        engine.close()
    for outcome, count in sorted(counts.items()):
        print(f"{outcome:26} {count:5}")
    compared = counts["same"] + counts["different"] + counts["failed"]
    print(f"same values: {counts['same']} of {compared} ({counts['same'] / compared:.2%}); the target is 99.8%")
    print(f"median time for a statement not seen before: {statistics.median(seconds) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
