"""How a data folder's costs grow, and how quickly hostile files are refused: `python -m benchmarks.files [ROWS]`.

Times are CPU seconds, those of child processes included, so a busy machine disturbs them little.
"""

import gzip
import json
import os
import random
import re
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import ExitStack, closing
from pathlib import Path

from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.engine import EmbeddedEngine
from tests.embedded.conftest import Folder
from tests.embedded.writers import xlsx
from tests.support.server import QUIET, Server

HEADER = ["id", "place", "day", "units", "price"]
QUERIES = 60
# Background work would count as the queries' own.
UNSAMPLED = {"catalog": {"values": {"enabled": False}, "crawl": {"folder_interval": "1h"}}}


def cpu_seconds(work):
    before = sum(os.times()[2:4]) + time.process_time()
    work()
    return sum(os.times()[2:4]) + time.process_time() - before


def write_table(path, count):
    rng = random.Random(1)
    rows = [
        [n, f"Place {rng.randrange(900)}", f"2025-03-{n % 28 + 1:02}", rng.randrange(99), rng.randrange(10**6) / 100]
        for n in range(count)
    ]
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(f"CREATE TABLE t ({', '.join(HEADER)})")
            db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", rows)
    elif path.suffix == ".xlsx":
        path.write_bytes(xlsx({"Sheet1": [HEADER, *rows]}))
    elif path.suffix == ".csv":
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in [HEADER, *rows]))
    else:
        path.write_text("".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in rows))


def first_query_seconds(name, count):
    with tempfile.TemporaryDirectory() as base, closing(Folder(Path(base))) as folder:
        write_table(folder.path / name, count)
        rows = []
        seconds = cpu_seconds(lambda: rows.extend(folder.rows("SELECT count(*) FROM t")))
        assert rows == [[count]]
        return seconds


def loading(count):
    first_query_seconds("t.csv", 10)
    print(f"| First query, CPU s | {count:,} rows | {10 * count:,} rows | Ratio |\n|---|---|---|---|")
    for name in ("t.csv", "t.xlsx", "t.jsonl", "t.sqlite"):
        small, large = (first_query_seconds(name, rows) for rows in (count, 10 * count))
        print(f"| {name[2:]} | {small:.2f} | {large:.2f} | {large / small:.1f} |")


def unrelated_files(sizes=(60, 600)):
    """Queries go through MCP, to the two servers in turn."""
    with ExitStack() as stack:
        clients = []
        for size in sizes:
            base = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for number in range(size):
                (base / f"shop/s{number % (size // 10)}").mkdir(parents=True, exist_ok=True)
                (base / f"shop/s{number % (size // 10)}/t{number}.csv").write_text(f"id,name\n{number},a\n")
            warm = EmbeddedEngine(base / "shop", base / "home/cache/embedded", EmbeddedSection())
            with closing(warm):
                warm.file_reports()
            server = stack.enter_context(closing(Server(base, QUIET | UNSAMPLED | {"data": str(base / "shop")})))
            server.settle()
            clients.append(server.client())
        print(f"\n| One query, CPU ms | {sizes[0]} files | {sizes[1]} files | Ratio |\n|---|---|---|---|")
        for label, table in (
            ("The same table", lambda *_: 0),
            ("Another table each time", lambda n, size: n * size // QUERIES),
        ):
            totals = [0.0, 0.0]
            for turn in range(QUERIES):
                for index, (size, client) in enumerate(zip(sizes, clients, strict=True)):
                    number = table(turn, size)
                    sql = f"SELECT count(*) + {turn} FROM s{number % (size // 10)}.t{number}"
                    started = time.process_time()
                    assert '"row_count":1' in client.call("trino_query", sql=sql).text
                    totals[index] += (time.process_time() - started) * 1000 / QUERIES
            print(f"| {label} | {totals[0]:.1f} | {totals[1]:.1f} | {totals[1] / totals[0]:.1f} |")


def write_bomb(path, member):
    """Unpacks to 200 MB."""
    with ExitStack() as stack:
        if member:
            file = stack.enter_context(zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED)).open(member, "w")
        else:
            file = gzip.open(path, "wb")  # noqa: SIM115
        stack.enter_context(file).writelines([b"0,0\n" * 250_000] * 200)


def refusals():
    cases = {
        "t.csv.zip": lambda path: write_bomb(path, "t.csv"),
        "t.csv.gz": lambda path: write_bomb(path, None),
        "t.xlsx": lambda path: write_bomb(path, "xl/sharedStrings.xml"),
        "t.xlsm": lambda path: path.write_bytes(xlsx({"S": [["a"]]}, lambda sheet: sheet.write(10**6, 90, 1))),
        "t.json": lambda path: path.write_text("[" * 50_000_000),
        "t.jsonl": lambda path: path.write_text('{"a":' * 5_000_000),
    }
    print("\n| Refused, in a new process | CPU s | Peak MB |\n|---|---|---|")
    for name, write in cases.items():
        with tempfile.TemporaryDirectory() as base:
            Path(base, "shop").mkdir()
            write(Path(base, "shop", name))
            figures = subprocess.check_output([sys.executable, "-m", "benchmarks.files", "refuse", base], text=True)
            print(f"| {name[2:]} | {figures.strip()} |")


def refuse(base):
    """Prints what one refusal costs. A process inherits ru_maxrss from its parent, so Linux's own figure is read."""
    with closing(Folder(base)) as folder:
        seconds = cpu_seconds(lambda: folder.error("SELECT * FROM t"))
    own = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    print(f"{seconds:.2f} | {max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1024:.0f}")


if __name__ == "__main__" and sys.argv[1:2] == ["refuse"]:
    refuse(Path(sys.argv[2]))
elif __name__ == "__main__":
    refusals()
    loading(int(sys.argv[1]) if len(sys.argv) > 1 else 5000)
    unrelated_files()
