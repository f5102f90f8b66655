"""How the time and memory of `tacit sync` grow with the catalog, and what a hanging DataHub costs a call.

    python -m benchmarks.datahub_sync [--tables 10000 100000] [--store sqlite]

DataHub and the embedder are the tests' stand-ins, in this process; the figures are those of Tacit's own process.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.support import deployment, seconds
from tests.datahub.standin import TOKEN, StandIn
from tests.index.embedding_server import EmbeddingServer

SYLLABLES = ["ba", "cor", "del", "fi", "gan", "hu", "kel", "lo", "mir", "nu", "pas", "ri", "sol", "tev", "ur", "vo"]
WORDS = [a + b + c for a in SYLLABLES for b in SYLLABLES for c in SYLLABLES]
CALLS = 150


def table_urn(number):
    return f"urn:li:dataset:(urn:li:dataPlatform:trino,lake.s{number // 200}.t{number},PROD)"


class GeneratedHub(StandIn):
    """Tables of twelve described columns, with a tag, an owner and, for every third, an upstream."""

    def __init__(self, tables):
        super().__init__()
        self._tables = tables

    def listed(self, types, groups):
        return [table_urn(number) for number in range(self._tables)] if "dataPlatform:trino" in str(groups) else []

    def aspects_of(self, urn, lag=0):
        number = int(urn.split(",")[1].rpartition(".t")[2])
        draw = random.Random(number)

        def words(count, separator=" "):
            return separator.join(draw.choices(WORDS, k=count))

        fields = [{"fieldPath": words(2, "_"), "nativeDataType": "varchar", "description": words(5)} for _ in range(12)]
        aspects = {
            "datasetProperties": {"description": words(20)},
            "schemaMetadata": {"fields": fields},
            "globalTags": {"tags": [{"tag": f"urn:li:tag:{draw.choice(SYLLABLES)}"}]},
            "ownership": {"owners": [{"owner": f"urn:li:corpuser:{draw.choice(SYLLABLES)}"}]},
        }
        if number and number % 3 == 0:
            aspects["upstreamLineage"] = {"upstreams": [{"dataset": table_urn(draw.randrange(number))}]}
        return {name: (value, "1") for name, value in aspects.items()}


def toolkit(hub):
    return {"toolkits": {"datahub": {"enabled": True, "instances": {"hub": {"url": hub.url, "token": TOKEN}}}}}


def timed_sync(deployed):
    """Seconds on the clock, seconds of processor time, and the peak of resident memory in MB."""
    command = [sys.executable, "-m", "tacit", "sync", "--config", deployed.config_file]
    started = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The sync failed.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes


def measure_sync(tables, store):
    with closing(GeneratedHub(tables)) as hub, EmbeddingServer() as embedder:
        config = toolkit(hub) | {"memory": {"embedding": {"provider": "ollama", "ollama": {"url": embedder.url}}}}
        with deployment(store, config) as deployed:
            figures = []
            for label in ("first", "second"):
                embedder.texts.clear()
                figures.append(timed_sync(deployed))
                line = "{:.1f} s, {:.1f} s of processor time, {:.0f} MB".format(*figures[-1])
                print(f"{tables:,} tables, {label} sync: {line}, {len(embedder.texts):,} texts embedded", flush=True)
    return figures[0]


def measure_hang(store):
    """Two servers, of which one waits on a hanging DataHub, are called in turn."""
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(GeneratedHub(200)) as well,
        closing(GeneratedHub(200)) as stuck,
    ):
        data = Path(folder, "lake")
        (data / "s0").mkdir(parents=True)
        (data / "s0/t1.csv").write_text("n\n1\n")
        note = well.aspects_of(table_urn(1))["datasetProperties"][0]["description"]
        with (
            deployment(store, toolkit(well) | {"data": str(data)}) as first,
            deployment(store, toolkit(stuck) | {"data": str(data)}) as second,
        ):
            first.tacit("sync")
            second.tacit("sync")
            stuck.fail_with("hang")
            with first.serving() as one, second.serving() as other:
                assert stuck.hanging.wait(60)
                clients = [one.client(), other.client()]
                for tool, arguments in (("trino_query", {"sql": "TABLE s0.t1"}), ("search", {"intent": note})):
                    assert all(note[:40] in client.call(tool, arguments).text for client in clients)
                    pairs = [[time_call(client, tool, arguments) for client in clients] for _ in range(CALLS)]
                    answering, hanging = map(statistics.median, zip(*pairs, strict=True))
                    print(
                        f"{tool}: median with DataHub hanging is {hanging / answering:.2f} times that with it answering"
                    )
                stuck.recover()


def time_call(client, tool, arguments):
    return seconds(lambda: client.call(tool, arguments))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, nargs=2, default=(10_000, 100_000))
    parser.add_argument("--store", choices=("sqlite", "postgres"), default="sqlite")
    options = parser.parse_args()
    small, large = (measure_sync(tables, options.store) for tables in options.tables)
    growth = (after / before for before, after in zip(small, large, strict=True))
    print("Growth: time {:.1f} times, processor time {:.1f} times, memory {:.2f} times".format(*growth))
    measure_hang(options.store)


if __name__ == "__main__":
    main()
