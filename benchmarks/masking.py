"""What masking adds to a query's time.

    python -m benchmarks.masking [--rounds 40] [--rows 1000000] [--engine folder|trino]

Two personas, one masked and one not, send the same statements to one server in turn. A statement is either sent again
and again, or new each time, so that no cache of parsed statements helps. The figure is the ratio of the median times:
CPU time on a folder, where the engine runs in this process, and elapsed time on Trino.
"""

import argparse
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import duckdb

from benchmarks.support import service, trino_toolkit
from tests.support import services
from tests.support.server import QUIET, Server, merged, team_config

PEOPLE = (
    "SELECT n AS id, 'p' || CAST(n AS varchar) AS handle, n * 7 AS pin, 'r' || CAST(n % 9 AS varchar) AS region, "
    "n % 90 AS age, n % 1000 AS score, n % 5 AS tier FROM {numbers}"
)
ORDERS = "SELECT n AS order_id, n % 9973 AS id, n % 500 AS cents, n % 7 AS channel FROM {numbers}"
STATEMENTS = {
    "total": "SELECT region, avg(score) FROM {schema}.people WHERE id > {n} GROUP BY 1",
    "join": "SELECT region, sum(cents) FROM {schema}.people JOIN {schema}.orders USING (id) WHERE id > {n} GROUP BY 1",
    "100 rows of *": "SELECT * FROM {schema}.people WHERE id > {n} LIMIT 100",
}


def on_folder(stack, home, rows):
    (home / "data/main").mkdir(parents=True)
    for name, query in (("people", PEOPLE), ("orders", ORDERS)):
        duckdb.sql(query.format(numbers=f"range({rows}) t(n)")).write_parquet(str(home / f"data/main/{name}.parquet"))
    return {"data": str(home / "data")}, "data.main"


def on_trino(stack, home, rows):
    url, schema = stack.enter_context(service(services.Trino)), f"memory.b{uuid.uuid4().hex}"
    numbers = f"(SELECT sequential_number AS n FROM TABLE(sequence(start => 0, stop => {rows - 1})))"
    services.trino_rows(url, f"CREATE SCHEMA {schema}")
    stack.callback(services.trino_rows, url, f"DROP SCHEMA {schema}")
    for name, query in (("people", PEOPLE), ("orders", ORDERS)):
        services.trino_rows(url, f"CREATE TABLE {schema}.{name} AS {query.format(numbers=numbers)}")
        stack.callback(services.trino_rows, url, f"DROP TABLE {schema}.{name}")
    return trino_toolkit(url, crawl={"include": [schema]}), schema


def medians(server, statement, schema, rounds, *, is_new):
    clock = time.process_time if server.settings.data else time.perf_counter
    times = {"clear": [], "masked": []}
    for turn in range(-3, rounds):
        for place, user in enumerate(sorted(times, reverse=bool(turn % 2))):
            sql = statement.format(schema=schema, n=2 * turn + place + 10 if is_new else 0)
            started = clock()
            server.ok("trino_query", sql=sql, user=user)
            times[user].append(clock() - started)
    return [median(each[3:]) for each in times.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--engine", choices=("folder", "trino"), default="folder")
    options = parser.parse_args()
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        config, schema = {"folder": on_folder, "trino": on_trino}[options.engine](stack, home, options.rows)
        personas = team_config({"clear": {}, "masked": {"columns": {"mask": ["handle", "pin"]}}})
        server = Server(home / "server", merged(merged(QUIET, personas), config))
        stack.callback(server.close)
        server.settle()
        for name, statement in STATEMENTS.items():
            for is_new in (False, True):
                clear, masked = medians(server, statement, schema, options.rounds, is_new=is_new)
                kind = "new" if is_new else "repeated"
                print(
                    f"{name:14} {kind:9} {1000 * clear:7.1f} ms, masked {1000 * masked:7.1f} ms: {masked / clear:.3f}"
                )


if __name__ == "__main__":
    main()
