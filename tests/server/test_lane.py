import asyncio
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tacit.server.lane import Lane


def on_a_lane(scenario, finish=list):
    async def run():
        with ThreadPoolExecutor(8) as pool:
            return await asyncio.wait_for(scenario(Lane(pool, finish)), 60)

    return asyncio.run(run())


@pytest.mark.parametrize("seed", range(3))
def test_every_job_is_finished_once_and_gets_its_own_answer(seed):
    chance, finished = random.Random(seed), []

    def finish(results):
        finished.extend(results)
        return [-number for number in results]

    async def scenario(lane):
        answers = []
        for number in range(200):
            pause = chance.choice([0] * 60 + [0.001, 0.05])
            answers.append(lane.submit(lambda number=number, pause=pause: time.sleep(pause) or number))
            await asyncio.sleep(chance.choice([0, 0, 0.001]))
        return await asyncio.gather(*answers)

    assert on_a_lane(scenario, finish) == [-number for number in range(200)]
    assert sorted(finished) == list(range(200))


def test_a_stuck_job_holds_up_neither_those_before_it_nor_those_after():
    queued, released = threading.Event(), threading.Event()

    async def scenario(lane):
        before, stuck, after = (lane.submit(job) for job in (queued.wait, lambda: released.wait(60), lambda: "after"))
        queued.set()
        others = await asyncio.gather(before, after)
        assert not stuck.done()
        released.set()
        return [*others, await stuck]

    assert on_a_lane(scenario) == [True, "after", True]


def test_a_failure_reaches_only_its_own_caller():
    async def scenario(lane):
        return await asyncio.gather(lane.submit(lambda: 1 / 0), lane.submit(lambda: 2), return_exceptions=True)

    failed, answered = on_a_lane(scenario)
    assert (type(failed), answered) == (ZeroDivisionError, 2)
