"""What metric_query and trino_export cost: python -m benchmarks.metrics compile | export [FORMAT...]"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import yaml

from tacit.access.caller import local_caller
from tacit.app import build_app
from tacit.config import load_settings
from tacit.metrics import flow
from tacit.metrics.request import MetricRequest
from tests.metrics.ferries import write_folder
from tests.support.server import QUIET, Server

METRICS, PER_PAGE, ROUNDS = 200, 10, 30
# One export in a process of its own, which then prints its peak memory.
EXPORT = "from benchmarks.metrics import export_once; import sys; export_once(*sys.argv[1:])"


def cpu_ms(work, *arguments, **more):
    started = time.process_time()
    work(*arguments, **more)
    return 1000 * (time.process_time() - started)


def compile_time(folder):
    """Each round asks for other metrics. A search is a whole call, with no embedder."""
    server = Server(folder, QUIET | {"data": str(write_folder(folder))})
    (pages := folder / "pages").mkdir()
    for first in range(0, METRICS, PER_PAGE):
        definitions = [
            {"term": f"takings {n}", "table": "bookings", "measure": f"sum(fare * {n})", "filter": f"rating <> {n}"}
            for n in range(first, first + PER_PAGE)
        ]
        definitions += [{"table": "bookings", "column": "booked_by", "joins": "passengers.passenger_id"}] * (not first)
        (pages / f"{first}.md").write_text(f"---\n{yaml.safe_dump({'definitions': definitions})}---\n# Set {first}\n")
    server.cli("import", "pages", pages)
    server.settle()
    times, caller = {"search": [], "compile": [], "compile, structure not seen before": []}, server.caller()
    for n in range(ROUNDS + 1):
        request = MetricRequest([f"takings {n}"], ["home", "booked_at:month"], [f"fare > {n}"])
        other = MetricRequest([f"takings {n + 100}"], ["home", "booked_at:month"], [f"fare > {n}"])
        times["search"].append(cpu_ms(server.ok, "search", intent=f"takings {n + 50} by month"))
        times["compile"].append(cpu_ms(server.app.metrics.compile, caller, request))
        flow._compile.cache_clear()
        times["compile, structure not seen before"].append(cpu_ms(server.app.metrics.compile, caller, other))
    server.close()
    search = statistics.median(times["search"][1:])
    for name, each in times.items():
        median = statistics.median(each[1:])
        print(f"{name}: {median:.1f} ms of CPU, {median / search:.2f} times a search (the first: {each[0]:.0f} ms)")


def export_once(folder, kind, rows):
    flags = {"home": Path(folder, "home"), "data": Path(folder, "data"), "memory.embedding.provider": "none"}
    # A busy machine must not end a measure of memory.
    flags["toolkits.trino.config.timeout"] = "1h"
    app = build_app(settings := load_settings(flags=flags, environment={}))
    prepared = app.query.sql.prepare(caller := local_caller(settings), f"SELECT * FROM sales WHERE id < {rows}")
    with app.exporter.preparing(f"sales.{kind}") as file:
        app.query.sql.stream(caller, prepared, file.write)
        assert file.row_count == int(rows)
    app.close()
    # The kernel's figure for this program alone: `ru_maxrss` would include the parent's, from before the exec.
    print(next(line.split()[1] for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line))


def export_memory(folder, kinds):
    (folder / "data").mkdir()
    columns = "range AS id, md5(range::varchar) AS code, DATE '2024-01-01' + (range % 366)::int AS sold_on"
    duckdb.sql(f"COPY (SELECT {columns} FROM range(1000000)) TO '{folder}/data/sales.parquet'")

    def peak(kind, rows):
        command = [sys.executable, "-c", EXPORT, str(folder), kind, str(rows)]
        return int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()[-1]) / 1024

    # The first run loads the file, which is no part of an export.
    peak("csv", 1)
    for kind in kinds:
        small, large = peak(kind, 100_000), peak(kind, 1_000_000)
        print(f"{kind}: {small:.0f} MB for 100,000 rows, {large:.0f} MB for 1,000,000: {large / small:.2f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:2] == ["compile"]:
            compile_time(Path(scratch))
        else:
            export_memory(Path(scratch), sys.argv[2:] or ["csv", "parquet", "xlsx"])
