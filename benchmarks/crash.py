"""Mixed calls on two replicas, with a `kill -9` of one and a restart of Postgres on the way.

python -m benchmarks.crash [CALLS]
"""

import sys
import tempfile
from contextlib import ExitStack

import psutil

from benchmarks.support import DEFAULT_EMBEDDER, service, trino_toolkit
from tests.support import services
from tests.support.deployment import Deployment
from tests.team.workload import Workload


def main(calls=20_000):
    with ExitStack() as stack:
        trino = trino_toolkit(stack.enter_context(service(services.Trino)), crawl={"include": ["tpch.tiny"]})
        postgres = stack.enter_context(services.Postgres(durable=True)).wait()
        config = trino | DEFAULT_EMBEDDER | {"database": {"dsn": postgres.url}}
        deployment = Deployment(stack.enter_context(tempfile.TemporaryDirectory()), config)
        survivor, victim = (stack.enter_context(deployment.serving()) for _ in range(2))
        megabytes = []

        def kill_and_replace():
            victim.process.kill()
            victim.process.wait()
            stack.enter_context(deployment.serving(port=victim.port))

        def weigh():
            megabytes.append(psutil.Process(survivor.process.pid).memory_info().rss >> 20)

        disasters = dict.fromkeys(range(calls // 5 - 1, calls, calls // 5), weigh)
        disasters |= {calls // 3: kill_and_replace, calls * 2 // 3: postgres.restart}
        workload = Workload([survivor.url, victim.url], "SELECT name FROM tpch.tiny.region", calls, disasters)
        workload.run()
        faults = workload.faults(survivor.client().http)
    print(f"{len(workload.answered):,} of {calls:,} calls answered; other tries: {dict(workload.lost)}")
    print(f"{len(workload.captured):,} captures, {len(workload.changesets):,} changesets")
    print(f"Memory of the surviving replica after each fifth, MB: {megabytes}")
    print(f"{len(faults)} faults", *faults[:20], sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
