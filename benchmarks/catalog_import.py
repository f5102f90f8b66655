"""Imports generated metadata files of two sizes, and compares the time and memory that they take.

python -m benchmarks.catalog_import [SMALL LARGE]
"""

import json
import random
import sys

from benchmarks.support import STORES, deployment, measured_command
from tests.catalog.metadata import described, field, made_from, mcp, schema, tags

SIZES = tuple(map(int, sys.argv[1:3])) or (2_000, 20_000)
TABLES_PER_SCHEMA = 50
COLUMNS = 12


def generated(count):
    """Aspects come grouped by kind, which is the harder order: each table turns up four times, far apart."""
    chance = random.Random(1)
    words = ["".join(chance.choices("aeioubdfgklmnprstv", k=7)) for _ in range(3000)]

    def sentence(length):
        return " ".join(chance.choices(words, k=length))

    names = [f"big.s{n // TABLES_PER_SCHEMA}.{chance.choice(words)}_{n}" for n in range(count)]
    yield from (described(name, sentence(20)) for name in names)
    for number, name in enumerate(names):
        keys = [field("id", "bigint"), field(f"{names[number - 1].rpartition('.')[2]}_id", "bigint")]
        yield schema(name, *keys, *(field(word, description=sentence(6)) for word in chance.sample(words, COLUMNS - 2)))
    yield from (mcp(name, "globalTags", tags(chance.choice(words[:20]))) for name in names)
    yield from (made_from(names[n], names[n - 1]) for n in range(count) if n % 5)


def main():
    for store in STORES:
        first_runs = []
        for count in SIZES:
            with deployment(store) as home:
                path = home.folder / "metadata.json"
                with path.open("w") as file:
                    file.writelines(json.dumps(item) + "\n" for item in generated(count))
                runs = {label: measured_command(home, "import", "catalog", path) for label in ("first", "again")}
            first_runs.append(runs["first"])
            for label, (clock, cpu, megabytes) in runs.items():
                print(f"{store}, {count:,} tables, {label}: {clock:.1f} s, {cpu:.1f} s of CPU, {megabytes:.0f} MB")
        _, cpu, memory = (large / small for small, large in zip(*first_runs, strict=True))
        print(f"{store}: {SIZES[1] // SIZES[0]} times the tables: CPU {cpu:.1f} times, memory {memory:.2f} times")


if __name__ == "__main__":
    main()
