"""Schedules the catalog's background work: crawling connections and sampling their tables."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from datetime import datetime
from typing import TYPE_CHECKING

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.cancellation import Cancellation
from tacit.catalog.ingest.crawler import Crawler
from tacit.catalog.ingest.profiler import Profiler
from tacit.catalog.model.facets import digest_of
from tacit.catalog.model.naming import Naming, UrnScheme
from tacit.catalog.model.progress import CRAWL_PREFIX, IngestProgress
from tacit.clock import now
from tacit.config.catalog import CatalogSection
from tacit.connectors.engine import Engine
from tacit.references import TableName
from tacit.store.engine import Store
from tacit.store.jobs import Job, Jobs
from tacit.store.tables.catalog import live

if TYPE_CHECKING:
    from tacit.query.connections import Connections

WATCH = "catalog.watch"
CRAWL = "catalog.crawl"
CRAWL_TABLE = "catalog.table"
SAMPLE = "catalog.sample"

_SAMPLING_SECONDS_AT_START = 5


class CatalogJobs:
    def __init__(
        self,
        store: Store,
        jobs: Jobs,
        settings: CatalogSection,
        connections: Connections,
        naming: Naming,
        crawler: Crawler,
        profiler: Profiler,
        progress: IngestProgress,
        follow_masks: Callable[[], None],
    ) -> None:
        self._store = store
        self._jobs = jobs
        self._settings = settings
        self._connections = connections
        self._naming = naming
        self._crawler = crawler
        self._profiler = profiler
        self._progress = progress
        self._follow_masks = follow_masks
        self._reading_folder = threading.Lock()

    def register(self) -> None:
        self._jobs.every(WATCH, self._settings.crawl.folder_interval, self._watch)
        self._jobs.handle(CRAWL, self._crawl)
        self._jobs.handle(CRAWL_TABLE, self._crawl_table)
        self._jobs.handle(SAMPLE, self._sample)
        self._jobs.subscribe("table.unknown", "crawl", self._crawl_table)
        self._jobs.subscribe("connection.changed", "crawl", lambda _: self._jobs.enqueue(WATCH))

    def start(self) -> bool:
        """Reads a `--data` folder now and says whether there is one. Others are crawled in the background."""
        self._follow_masks()
        self._read_folder(Cancellation(), _SAMPLING_SECONDS_AT_START)
        self._jobs.enqueue(WATCH)
        return self._folder is not None

    @property
    def _folder(self) -> str | None:
        return next((each.name for each in self._connections.all("trino") if each.is_embedded), None)

    def _watch(self, job: Job) -> None:
        self._follow_masks()
        schemes = self._schemes()
        for source in self._progress.all():
            if source.startswith(CRAWL_PREFIX) and source.removeprefix(CRAWL_PREFIX) not in schemes:
                self._crawler.forget(source.removeprefix(CRAWL_PREFIX))
        for name, scheme in schemes.items():
            if name != self._folder:
                self._plan_crawl(name, scheme)
        self._read_folder(job.stopping, self._settings.values.budget.total_seconds())

    def _schemes(self) -> dict[str, UrnScheme]:
        schemes = self._naming.schemes() if self._settings.crawl.enabled else []
        return {scheme.connection: scheme for scheme in schemes if scheme.connection and scheme.config.crawl.enabled}

    def _engine(self, name: str) -> Engine:
        return self._connections.engine(self._connections.resolve_sql(Caller.system(), name))

    def _plan_crawl(self, name: str, scheme: UrnScheme) -> None:
        """A crawl is due when its interval has passed, or the settings that decide what it finds have changed."""
        settings = digest_of(repr(scheme), repr(self._settings.values))
        planned = self._store.value(f"{CRAWL}.{name}")
        is_current = planned and planned["settings"] == settings and CRAWL_PREFIX + name in self._progress.all()
        if is_current and now() < datetime.fromisoformat(planned["at"]) + self._settings.crawl.interval:
            return
        with self._store.write():
            self._store.set_value(f"{CRAWL}.{name}", {"settings": settings, "at": now().isoformat()})
            self._progress.started(CRAWL_PREFIX + name)
            self._jobs.enqueue(CRAWL, name)

    def _read_folder(self, stopping: Cancellation, sampling_seconds: float) -> None:
        if (name := self._folder) and (scheme := self._schemes().get(name)):
            with self._reading_folder:
                engine = self._engine(name)
                self._crawler.crawl(name, scheme, engine, stopping)
                self._profiler.run(
                    name, scheme, engine, stopping, seconds=sampling_seconds, only_queried=False, is_local=True
                )

    def _crawl(self, job: Job) -> None:
        if scheme := self._schemes().get(job.key):
            self._crawler.crawl(job.key, scheme, self._engine(job.key), job.stopping)
            self._jobs.enqueue(SAMPLE, job.key, {"connection": job.key})

    def _crawl_table(self, job: Job) -> None:
        connection = job.payload["connection"]
        if scheme := self._schemes().get(connection):
            name = TableName(job.payload["catalog"], job.payload["schema"], job.payload["table"])
            self._crawler.crawl_table(connection, scheme, self._engine(connection), name)
            with self._store.write() as db:
                mark_queried(db, self._jobs, connection, [scheme.urn(name)])

    def _sample(self, job: Job) -> None:
        connection = job.payload["connection"]
        if scheme := self._schemes().get(connection):
            seconds, only_queried = self._settings.values.budget.total_seconds(), job.payload.get("queried", False)
            engine = self._engine(connection)
            self._profiler.run(
                connection,
                scheme,
                engine,
                job.stopping,
                seconds=seconds,
                only_queried=only_queried,
                is_local=connection == self._folder,
            )


def recrawl_table(jobs: Jobs, connection: str, urn: str, name: TableName) -> None:
    jobs.enqueue(CRAWL_TABLE, f"{connection}/{urn}", {"connection": connection, **name._asdict()})


def mark_queried(db: sa.Connection, jobs: Jobs, connection: str, urns: Collection[str]) -> None:
    """Tables that people use are sampled first, without waiting for the next crawl."""
    db.execute(live.update().where(live.c.connection == connection, live.c.urn.in_(urns)).values(queried=True))
    jobs.enqueue(SAMPLE, f"queried:{connection}", {"connection": connection, "queried": True})
