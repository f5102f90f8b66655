"""Background work, claimed from the database so that it survives a restart and runs once among replicas."""

import logging
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from tacit.cancellation import Cancellation
from tacit.clock import now
from tacit.errors import Cancelled, TacitError, Unavailable
from tacit.store.engine import Store, StoreUnavailable
from tacit.store.tables.system import jobs

log = logging.getLogger(__name__)

_WORKERS = 4
_POLL_SECONDS = 1.0
_LEASE = timedelta(seconds=20)
_LONGEST_BACKOFF_SECONDS = 300


@dataclass(frozen=True)
class Job:
    kind: str
    key: str
    payload: dict[str, Any]
    failures: int
    # Cancelled when the process stops. Long work calls `stopping.check()`, and resumes on the next start.
    stopping: Cancellation


Handler = Callable[[Job], object]


class Jobs:
    """A handler may run more than once for one request, so it must be safe to repeat.

    One that raises is retried with a growing delay. A process runs one job of a kind at a time.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._handlers: dict[str, Handler] = {}
        self._intervals: dict[str, timedelta] = {}
        self._subscribers: dict[str, list[str]] = defaultdict(list)
        self._owner = uuid.uuid4().hex
        self._running: dict[str, int] = {}
        self._claiming = threading.Lock()
        self._wake = threading.Semaphore(0)
        self._stopping = Cancellation()
        self._threads: list[threading.Thread] = []
        self._renewer: threading.Thread | None = None

    def handle(self, kind: str, handler: Handler) -> None:
        self._handlers[kind] = handler

    def every(self, kind: str, interval: timedelta, handler: Handler) -> None:
        """Runs on the first start of a server, then each `interval`. `enqueue(kind)` brings the next run forward."""
        self.handle(kind, handler)
        self._intervals[kind] = interval

    def subscribe(self, event: str, name: str, handler: Handler) -> None:
        kind = f"{event}:{name}"
        self.handle(kind, handler)
        self._subscribers[event].append(kind)

    def publish(self, event: str, key: str = "", payload: Mapping[str, Any] | None = None, delay: float = 0) -> None:
        """Queues a job for each subscriber, in the ambient transaction."""
        with self._store.write():
            for kind in self._subscribers[event]:
                self.enqueue(kind, key, payload, delay)

    def enqueue(self, kind: str, key: str = "", payload: Mapping[str, Any] | None = None, delay: float = 0) -> None:
        """Joins the ambient transaction. A waiting job of the same kind and key takes the new payload instead."""
        insert = self._store.upsert(jobs)
        sooner = sa.case((jobs.c.run_at < insert.excluded.run_at, jobs.c.run_at), else_=insert.excluded.run_at)
        changes = {"payload": insert.excluded.payload, "requests": jobs.c.requests + 1, "run_at": sooner}
        with self._store.write() as db:
            db.execute(
                insert.on_conflict_do_update(index_elements=["kind", "key"], set_=changes),
                _new_row(kind, key, payload, delay),
            )
            if not delay:
                self._store.after_commit(self._wake.release)

    def pending(self, kind: str) -> int:
        """Jobs of this kind that are waiting or running, not counting the next run of a schedule."""
        count = sa.select(sa.func.count()).select_from(jobs).where(jobs.c.kind == kind)
        if kind in self._intervals:
            count = count.where(jobs.c.run_at <= now())
        with self._store.read() as db:
            return db.scalar(count) or 0

    def failing(self) -> list[tuple[str, str, str]]:
        """The kind, key and last error of each job that is waiting to be retried."""
        failed = sa.select(jobs.c.kind, jobs.c.key, jobs.c.last_error).where(jobs.c.failures > 0)
        with self._store.read() as db:
            return [(row.kind, row.key, row.last_error) for row in db.execute(failed.order_by(jobs.c.id))]

    def drain(self, *prefixes: str, hurry: bool = False, timeout: float | None = None) -> None:
        """Works in this thread until no job is due or running anywhere, of kinds with these prefixes if any are given.

        `hurry` first makes delayed and failed jobs due, though not the next run of a schedule.
        """
        kinds = [kind for kind in self._handlers if kind.startswith(prefixes or "")]
        deadline = None if timeout is None else time.monotonic() + timeout
        if hurry:
            waiting = sa.or_(jobs.c.kind.not_in(self._intervals), jobs.c.key != "", jobs.c.failures > 0)
            with self._store.write() as db:
                db.execute(jobs.update().where(jobs.c.kind.in_(kinds), waiting).values(run_at=now()))
        while not self._stopping.cancelled:
            if deadline is not None and time.monotonic() > deadline:
                raise Unavailable("Background work is still running.", hint="Try again later.")
            if self._run_one(kinds):
                continue
            unfinished = sa.select(jobs.c.id).where(jobs.c.kind.in_(kinds), jobs.c.run_at <= now()).limit(1)
            with self._store.read() as db:
                if db.scalar(unfinished) is None:
                    return
            time.sleep(0.02)

    def start(self) -> None:
        with self._store.write() as db:
            for kind, interval in sorted(self._intervals.items()):
                db.execute(self._store.upsert(jobs).on_conflict_do_nothing(), _new_row(kind, "", None, 0))
                # The interval may have been shortened since the last run was planned.
                latest = now() + interval
                too_late = sa.and_(jobs.c.kind == kind, jobs.c.key == "", jobs.c.run_at > latest)
                db.execute(jobs.update().where(too_late).values(run_at=latest))
        self._threads = [threading.Thread(target=self._work, name="tacit-jobs", daemon=True) for _ in range(_WORKERS)]
        for thread in self._threads:
            thread.start()

    def stop(self, timeout: float = 5) -> None:
        """A job that outlasts `timeout` is taken up again once its lease has lapsed."""
        self._stopping.cancel()
        self._wake.release(_WORKERS)
        deadline = time.monotonic() + timeout
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _work(self) -> None:
        while not self._stopping.cancelled:
            try:
                if self._run_one(list(self._handlers)):
                    continue
            except StoreUnavailable as error:
                log.warning("Background work is paused: %s", error.message)
            except Exception:
                log.exception("Background work could not be claimed")
            self._wake.acquire(timeout=_POLL_SECONDS * _WORKERS)

    def _run_one(self, kinds: list[str]) -> bool:
        row = self._claim(kinds)
        if row is None:
            return False
        try:
            self._handlers[row.kind](Job(row.kind, row.key, row.payload, row.failures, self._stopping))
        except Cancelled:
            self._release(row.id)
        except Exception as error:
            expected = isinstance(error, TacitError)
            log.warning("Job %s failed and will be retried: %s", row.kind, error, exc_info=not expected)
            backoff = timedelta(seconds=min(2 ** min(row.failures, 10), _LONGEST_BACKOFF_SECONDS))
            reason = str(error) if expected else type(error).__name__
            self._release(row.id, failures=row.failures + 1, last_error=reason, run_at=now() + backoff)
        else:
            self._finish(row)
        finally:
            del self._running[row.kind]
        return True

    def _claim(self, kinds: list[str]) -> sa.Row[Any] | None:
        with self._claiming:
            moment = now()
            free = sa.and_(jobs.c.run_at <= moment, sa.or_(jobs.c.leased_by.is_(None), jobs.c.leased_until < moment))
            idle_kinds = [kind for kind in kinds if kind not in self._running]
            oldest = sa.select(jobs.c.id).where(free, jobs.c.kind.in_(idle_kinds)).order_by(jobs.c.run_at).limit(1)
            with self._store.read() as db:
                job_id = db.scalar(oldest)
            if job_id is None:
                return None
            lease = jobs.update().where(jobs.c.id == job_id, free)
            with self._store.write() as db:
                row = db.execute(
                    lease.values(leased_by=self._owner, leased_until=now() + _LEASE).returning(jobs)
                ).first()
            if row is None:
                self._wake.release()
                return None
            self._running[row.kind] = row.id
            if self._renewer is None:
                self._renewer = threading.Thread(target=self._renew_leases, name="tacit-leases", daemon=True)
                self._renewer.start()
            return row

    def _finish(self, row: sa.Row[Any]) -> None:
        not_asked_again = sa.and_(jobs.c.id == row.id, jobs.c.requests == row.requests)
        with self._store.write() as db:
            if row.kind in self._intervals and not row.key:
                db.execute(jobs.update().where(not_asked_again).values(run_at=now() + self._intervals[row.kind]))
            else:
                db.execute(jobs.delete().where(not_asked_again))
            self._release(row.id, failures=0, last_error=None)

    def _release(self, job_id: int, **changes: Any) -> None:
        ours = sa.and_(jobs.c.id == job_id, jobs.c.leased_by == self._owner)
        with self._store.write() as db:
            db.execute(jobs.update().where(ours).values(leased_by=None, leased_until=None, **changes))

    def _renew_leases(self) -> None:
        while not self._stopping.wait(_LEASE.total_seconds() / 4):
            if running := list(self._running.values()):
                ours = sa.and_(jobs.c.id.in_(running), jobs.c.leased_by == self._owner)
                try:
                    with self._store.write() as db:
                        db.execute(jobs.update().where(ours).values(leased_until=now() + _LEASE))
                except StoreUnavailable as error:
                    log.warning("Leases on running jobs were not renewed: %s", error.message)


def _new_row(kind: str, key: str, payload: Mapping[str, Any] | None, delay: float) -> dict[str, Any]:
    run_at = now() + timedelta(seconds=delay)
    return {"kind": kind, "key": key, "payload": dict(payload or {}), "run_at": run_at, "requests": 0, "failures": 0}
