import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tacit.errors import Unavailable
from tacit.store.jobs import Jobs
from tacit.store.vault import Vault
from tests.support.services import wait_until


def test_an_inner_write_is_undone_with_the_outer_one(core):
    store = core.store
    before = store.generation("things")
    with pytest.raises(RuntimeError), store.write():
        store.set_value("kept", 1)
        store.bump("things")
        assert store.generation("things") != store.generation("things")
        raise RuntimeError
    assert (store.value("kept"), store.generation("things")) == (None, before)


def test_a_lock_makes_read_then_write_safe(core):
    def add_one(_):
        with core.store.write():
            core.store.lock("counter")
            core.store.set_value("counter", (core.store.value("counter") or 0) + 1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_one, range(60)))
    assert core.store.value("counter") == 60


def test_any_text_can_be_stored(core):
    core.store.set_value("nul \0 and half \ud800", {"z": "含 \0", "a": 1})
    assert list(core.store.value("nul \0 and half \ud800").items()) == [("z", "含 \0"), ("a", 1)]


def test_each_job_runs_once_among_replicas(core):
    ran, replicas = [], [Jobs(core.store) for _ in range(3)]
    for replica in replicas:
        replica.handle("work", lambda job: ran.append(job.key))
    for key in [*range(30), *range(30)]:
        replicas[0].enqueue("work", str(key))
    with ThreadPoolExecutor() as pool:
        list(pool.map(Jobs.drain, replicas))
    assert sorted(ran) == sorted(map(str, range(30)))


def test_a_request_made_during_a_run_is_not_lost(core):
    seen = []

    def work(job):
        seen.append(job.payload["n"])
        if len(seen) == 1:
            core.jobs.enqueue("work", payload={"n": 2})

    core.jobs.handle("work", work)
    core.jobs.enqueue("work", payload={"n": 1})
    core.jobs.drain()
    assert seen == [1, 2]


def test_a_failed_job_says_why_and_is_retried(core):
    def work(job):
        if not job.failures:
            raise Unavailable("The source is down.")

    core.jobs.subscribe("thing.changed", "listener", work)
    core.jobs.publish("thing.changed", "a")
    core.jobs.drain()
    assert core.jobs.failing() == [("thing.changed:listener", "a", "The source is down.")]
    core.jobs.drain(hurry=True)
    assert core.jobs.pending("thing.changed:listener") == 0


def test_a_stuck_job_holds_up_neither_schedules_nor_other_kinds(core):
    release, ticks = threading.Event(), []
    core.jobs.handle("stuck", lambda job: release.wait())
    core.jobs.every("tick", timedelta(hours=1), ticks.append)
    for key in "abcdef":
        core.jobs.enqueue("stuck", key)
    core.jobs.start()
    wait_until(lambda: ticks, "the first run")
    core.jobs.enqueue("tick")
    assert wait_until(lambda: len(ticks) == 2, "the run brought forward")
    release.set()


def test_a_sealed_secret_opens_only_with_its_key(tmp_path):
    sealed = Vault(tmp_path, None).seal("hunter2")
    assert "hunter2" not in sealed
    assert Vault(tmp_path, (tmp_path / "secret.key").read_text()).open(sealed) == "hunter2"
    assert (tmp_path / "secret.key").stat().st_mode & 0o077 == 0
    with pytest.raises(Unavailable, match=r"secrets\.key"):
        Vault(tmp_path, "another").open(sealed)
