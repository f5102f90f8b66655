"""Imports generated query logs of two sizes, and compares the time and memory that they take.

python -m benchmarks.history_import [SMALL LARGE]

At each size a third of the queries are written anew, and the rest are runs of dashboards, which cost far less.
"""

import json
import random
import sys

from benchmarks.support import DEFAULT_EMBEDDER, STORES, deployment, measured_command
from tests.catalog.metadata import field, schema

SIZES = tuple(map(int, sys.argv[1:3])) or (10_000, 100_000)
TABLES = 50
COLUMNS = [
    f"{thing}_{measure}" for thing in ("gross", "net", "late", "open") for measure in ("amount", "units", "days")
]


def generated(count):
    for number in range(count):
        chance = random.Random(number if number % 3 == 0 else f"dashboard {number % (count // 300)}")
        table, (grouped, totalled, tested) = chance.randrange(TABLES), chance.sample(COLUMNS, 3)
        join = f" JOIN big.main.t{chance.randrange(TABLES)} b ON b.id = a.parent_id" * chance.randrange(2)
        habit = " AND a.state <> 'test'" * (chance.random() < 0.9)
        sql = (
            f"SELECT a.{grouped}, {chance.choice(['sum', 'avg', 'max'])}(a.{totalled}) FROM big.main.t{table} a{join} "
            f"WHERE a.{tested} > {number}{habit} GROUP BY 1"
        )
        yield json.dumps({"query": sql, "user": f"user{chance.randrange(200)}"}) + "\n"


def main():
    columns = [field("state"), *(field(name, "bigint") for name in ("id", "parent_id", *COLUMNS))]
    for store in STORES:
        seconds = []
        for size in SIZES:
            with deployment(store, DEFAULT_EMBEDDER) as home:
                catalog, log = home.folder / "catalog.json", home.folder / "log.jsonl"
                catalog.write_text(json.dumps([schema(f"big.main.t{n}", *columns) for n in range(TABLES)]))
                with log.open("w") as file:
                    file.writelines(generated(size))
                home.tacit("import", "catalog", catalog)
                _, cpu, megabytes = measured_command(home, "import", "queries", log)
            seconds.append(cpu)
            print(f"{store}, {size:,} queries: {cpu:.1f} s of CPU, {megabytes:.0f} MB at most", flush=True)
        print(f"{store}: {SIZES[1] / SIZES[0]:.0f} times the queries took {seconds[1] / seconds[0]:.1f} times the CPU")


if __name__ == "__main__":
    main()
