"""Assembles DataHub sync and write-back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tacit.datahub import writeback as writing
from tacit.datahub.server import Servers
from tacit.datahub.sync import Sync
from tacit.datahub.writeback import WriteBack

if TYPE_CHECKING:
    from tacit.catalog.services import CatalogServices
    from tacit.core import Core
    from tacit.query.services import QueryServices
    from tacit.store.jobs import Job

SYNC_JOB = "datahub.sync"


@dataclass(frozen=True)
class DataHubServices:
    sync: Sync
    writeback: WriteBack


def build_datahub(core: Core, query: QueryServices, catalog: CatalogServices) -> DataHubServices:
    settings, jobs = core.settings, core.jobs
    servers = Servers(settings, query.connections)
    wait = settings.datahub_sync.write_wait.total_seconds()
    writeback = WriteBack(core.store, jobs, servers, catalog.catalog, catalog.overlay, wait)
    sync = Sync(settings, core.store, servers, catalog.naming, catalog.writer, writeback)

    def sync_soon(job: Job) -> None:
        if job.key.startswith(("datahub/", "trino/")):
            jobs.enqueue(SYNC_JOB)

    jobs.handle(writing.JOB, writeback.land)
    jobs.subscribe("table.unknown", "datahub", sync.fetch_table)
    if settings.knowledge.catalog_index.enabled:
        jobs.every(SYNC_JOB, settings.knowledge.catalog_index.sync_interval, sync.scheduled)
        jobs.subscribe("connection.changed", "datahub", sync_soon)
    return DataHubServices(sync, writeback)
