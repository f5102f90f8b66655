"""Warnings on real Trino: how many mistakes they catch, how many are true, and what they cost.

    python -m benchmarks.warning_quality RECORDED [recall] [cost] [limits]

Sampled warnings that `warning_labels.json` has no verdict on are printed for labelling.
"""

import gc
import hashlib
import json
import random
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from benchmarks.recorded import json_lines, load_into_trino
from benchmarks.support import deployment, seconds, service, trino_toolkit
from benchmarks.warning_truth import Truth, agree
from tacit.app import build_app
from tacit.config import load_settings
from tacit.enrichment.subject import StatementSubject
from tests.support.services import Trino, wait_until

LABELS = Path(__file__).with_name("warning_labels.json")
SEED = 5
SAMPLE_PER_CODE = 20
TIMED_STATEMENTS = 250


def share(part, whole):
    return f"{part} of {whole} ({part / max(whole, 1):.1%})"


@contextmanager
def enrichment_on(site):
    """What the server would put on a statement's result, from the same store and code, without running it."""
    with closing(build_app(load_settings(site.config_file, environment={}))) as app:

        def enrich(sql):
            caller = app.core.personas.local
            blocks = app.enricher.enrich(
                caller, StatementSubject(app.query.sql.prepare(caller, sql, "warehouse"))
            ).blocks
            return {key: value for block in blocks for key, value in block.items()}

        yield enrich


def measure_recall(recorded, client, enrich):
    truth = Truth(recorded)
    expected = sorted(
        {task["expected_sql"] for task in json_lines(recorded / "tasks.jsonl") if task.get("expected_sql")}
    )
    replies = [client.call("trino_query", sql=sql) for sql in expected]
    clean = sum(not reply.is_error and "warnings" not in reply.structured for reply in replies)
    print(f"Right answers that ran with no warning: {share(clean, len(expected))}")

    records = {record["sql"]: record for record in json_lines(recorded / "sql.jsonl") if "rows" in record}
    warned = {sql: enrich(sql).get("warnings", []) for sql in records}
    print(f"Recorded statements that Trino answered: {len(records)}")

    def caught(code, is_wrong):
        wrong = [sql for sql in warned if is_wrong(sql)]
        found = {sql: warning for sql in wrong for warning in warned[sql] if warning["code"] == code}
        print(f"{code}: {share(len(found), len(wrong))}")
        for sql in wrong:
            if sql not in found:
                print(f"  missed: {' '.join(sql.split())}")
        return found

    lossy = caught("precision_loss", lambda sql: truth.lost_digits(records[sql]))
    caught("unknown_value", truth.filters_on_wrong_case)
    caught("deprecated_table", truth.reads_deprecated)
    judge_sample(warned)
    run_corrections(client, truth, lossy)


def run_corrections(client, truth, lossy):
    corrections = [warning.get("corrected_sql", sql) for sql, warning in lossy.items()]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda sql: client.call("trino_query", sql=sql), corrections))
    exact = tied = 0
    for sql, corrected, reply in zip(lossy, corrections, replies, strict=True):
        rows = [] if reply.is_error else [row.values() for row in reply.structured["rows"]]
        if not reply.is_error and agree(rows, truth.exact_rows(sql)):
            exact += 1
        elif not reply.is_error and truth.is_exact_among_ties(sql, rows):
            tied += 1
        else:
            print(f"  not exact: {reply.error.get('message', '')} {' '.join(corrected.split())}")
    print(f"The corrected SQL gives the exact value: {share(exact + tied, len(lossy))}")
    print(f"  of which as another choice among exact rows that tie at a LIMIT: {tied}")


def judge_sample(warned):
    labels = json.loads(LABELS.read_text())
    by_code = defaultdict(dict)
    for sql, warnings in warned.items():
        for warning in warnings:
            key = hashlib.sha256(f"{warning['code']}\n{warning['message']}\n{sql}".encode()).hexdigest()[:16]
            by_code[warning["code"]][key] = (sql, warning)
    verdicts = []
    for code, warnings in sorted(by_code.items()):
        drawn = random.Random(SEED).sample(list(warnings), min(SAMPLE_PER_CODE, len(warnings)))
        for key in drawn:
            if key not in labels:
                sql, warning = warnings[key]
                print(f"  unlabelled {key}: {warning['message']}\n    {' '.join(sql.split())}")
        verdicts += [labels.get(key) is True for key in drawn]
        print(f"{code} fired {len(warnings)} times; true: {share(sum(verdicts[-len(drawn) :]), len(drawn))}")
    print(f"Sampled warnings that are true (model-labelled): {share(sum(verdicts), len(verdicts))}")


def measure_cost(recorded, plain, enriched):
    """Each statement is sent once to each server, in alternating order, so no cache has seen it."""
    statements = [record["sql"] for record in json_lines(recorded / "sql.jsonl") if "rows" in record]
    times = {plain: [], enriched: []}
    for number, sql in enumerate(random.Random(SEED).sample(statements, TIMED_STATEMENTS)):
        for client in (plain, enriched)[:: 1 if number % 2 else -1]:
            times[client].append(seconds(partial(client.call, "trino_query", sql=sql)))
    without, with_all = (1000 * statistics.median(times[client]) for client in (plain, enriched))
    print(f"Median trino_query: {without:.1f} ms on a0, {with_all:.1f} ms on a3 ({with_all / without - 1:+.1%})")


def measure_limits(table, column, client, enrich):
    sent = {
        "1 MB": f"SELECT count(*) FROM {table} WHERE {column} IN ({', '.join(['123456789'] * 95_000)})",
        "5,000 parentheses deep": f"SELECT {'(' * 5000}1{')' * 5000} FROM {table}",
        "2,000 subqueries deep": f"{'SELECT * FROM (' * 2000}SELECT * FROM {table}{')' * 2000}",
    }
    for name, sql in sent.items():
        started = time.perf_counter()
        reply = client.call("trino_query", sql=sql)
        print(f"{name}: {'refused' if reply.is_error else 'answered'} in {time.perf_counter() - started:.2f} s")
    # Trino itself takes long over these, or never ends, so Tacit's share is timed alone, as a warm server spends it.
    enrich(f"SELECT sum({column}) / 3 FROM {table}")
    gc.freeze()
    for name, sql in heavy_statements(table, column).items():
        started = time.thread_time()
        note = enrich(sql).get("context_note", "")
        extent = "checked in part" if "The statement could not" in note else "checked"
        print(f"{name}: {extent} in {time.thread_time() - started:.2f} s of CPU")


def heavy_statements(table, column):
    """The costliest shapes that are accepted. Most are as large as the parser takes."""

    def repeated(text, count, between=", "):
        return between.join(text.format(n=n, next=n + 1) for n in range(count))

    first = f"WITH t0(x) AS (SELECT {column} FROM {table})"
    doubling = repeated("t{next} AS (SELECT a.x + b.x AS x FROM t{n} a, t{n} b)", 40)
    chain = repeated("t{next} AS (SELECT * FROM t{n})", 1000)
    joins = repeated(f"JOIN {table} t{{next}} USING ({column})", 1200, " ")
    return {
        "190,000 characters": f"SELECT count(*) FROM {table} WHERE {column} IN ({repeated('{n}', 28_000)})",
        "79,000 words and symbols": f"SELECT {repeated('1', 39_500, '+')} FROM {table}",
        "1,000 divisions": f"SELECT {repeated(f'sum({column}) / {{next}}.0', 1000)} FROM {table}",
        "1,200 joins": f"SELECT sum({column}) FROM {table} t0 {joins}",
        "1,000 chained CTEs": f"{first}, {chain} SELECT sum(x) AS usd FROM t1000",
        "40 CTEs that each double": f"{first}, {doubling} SELECT x / 3 FROM t40",
        "30 subqueries deep": f"{'SELECT * FROM (' * 30}SELECT sum({column}) / 3 AS x FROM {table}{')' * 30}",
        "30 arrays deep around a list": f"SELECT {'ARRAY[' * 30}{repeated('{n}', 3000)}{']' * 30} FROM {table}",
    }


def has_values(client, table, column):
    return "column_values" in client.call("trino_query", sql=f"SELECT max({column}) FROM {table}").structured


def main(recorded, parts):
    schema = next((recorded / "memory").iterdir()).name
    columns = json.loads((recorded / "column_types.json").read_text())
    with service(Trino) as url:
        load_into_trino(recorded, url)
        toolkit = trino_toolkit(url, catalog="memory", schema=schema, crawl={"include": [f"memory.{schema}"]})
        with deployment(config=toolkit) as site:
            site.tacit("import", "catalog", recorded / "datahub_mcps.json")
            site.tacit("import", "pages", recorded / "pages.jsonl")
            with site.serving() as server, enrichment_on(site) as enrich:
                client = server.client("analyst")
                for table, types in columns.items():
                    dated = next(name for name, type_ in types.items() if type_ in ("DATE", "TIMESTAMP"))
                    wait_until(partial(has_values, client, table, dated), "column values")
                if "recall" in parts:
                    measure_recall(recorded, client, enrich)
                if "cost" in parts:
                    with site.serving("--profile", "a0") as plain:
                        measure_cost(recorded, plain.client("analyst"), client)
                if "limits" in parts:
                    table, types = next(iter(columns.items()))
                    measure_limits(table, next(iter(types)), client, enrich)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:] or ["recall", "cost", "limits"])
