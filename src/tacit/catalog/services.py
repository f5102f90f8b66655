"""Assembles the catalog."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tacit.catalog.access import Access
from tacit.catalog.catalog import Catalog, UnknownTables
from tacit.catalog.ingest.crawler import Crawler
from tacit.catalog.ingest.importer import Importer
from tacit.catalog.ingest.indexer import MASKS_CHANGED, RELABEL, Indexer
from tacit.catalog.ingest.jobs import CatalogJobs
from tacit.catalog.ingest.matching import LiveMatcher
from tacit.catalog.ingest.profiler import Profiler
from tacit.catalog.ingest.usage import UsageRecorder
from tacit.catalog.ingest.writer import CatalogWriter
from tacit.catalog.masking import CatalogColumnPolicy
from tacit.catalog.model.naming import Naming
from tacit.catalog.model.overlay import Overlay
from tacit.catalog.model.progress import IngestProgress
from tacit.catalog.model.sensitivity import Sensitivity
from tacit.catalog.read.entities import Entities
from tacit.catalog.read.inheritance import Inheritor
from tacit.catalog.read.masks import MaskFinder
from tacit.catalog.read.reader import CatalogReader

if TYPE_CHECKING:
    from tacit.core import Core
    from tacit.index.index import Index
    from tacit.query.connections import Connections
    from tacit.query.services import QueryServices

_MAX_EMBEDDED_AT_START = 300


@dataclass(frozen=True)
class CatalogServices:
    catalog: Catalog
    writer: CatalogWriter
    importer: Importer
    matcher: LiveMatcher
    usage: UsageRecorder
    naming: Naming
    overlay: Overlay
    connections: Connections
    _catalog_jobs: CatalogJobs
    _index: Index

    def index_data_folder(self) -> None:
        """Returns once a `--data` folder is searchable. A small one then has its values and embeddings too."""
        if self._catalog_jobs.start() and self._index.embedding_status().pending <= _MAX_EMBEDDED_AT_START:
            self._index.embed_pending()


def build_catalog(
    core: Core, index: Index, query: QueryServices, access: Access, placements: Overlay
) -> CatalogServices:
    settings, store, jobs = core.settings, core.store, core.jobs
    lineage = settings.semantic.lineage
    naming, snapshots, visibility = access.naming, access.snapshots, access.visibility
    progress = IngestProgress(store)
    sensitivity = Sensitivity(settings.catalog.values.sensitive_tags)
    inheritor = Inheritor(lineage)
    masks = MaskFinder(inheritor, sensitivity, core.personas.linked_tables)
    reader = CatalogReader(visibility, placements, inheritor, sensitivity, masks)
    entities = Entities(reader, visibility, placements)
    hops = lineage.max_hops if lineage.enabled else 0
    indexer = Indexer(store, jobs, index, snapshots, reader, entities, sensitivity, hops)
    crawler = Crawler(store, snapshots, indexer, progress)
    profiler = Profiler(store, settings.catalog.values, snapshots, reader, sensitivity, indexer)
    catalog_jobs = CatalogJobs(
        store,
        jobs,
        settings.catalog,
        query.connections,
        naming,
        crawler,
        profiler,
        progress,
        lambda: indexer.follow_masks(core.personas.all_masks()),
    )
    writer = CatalogWriter(store, indexer, progress)

    catalog_jobs.register()
    jobs.handle(RELABEL, indexer.relabel)
    jobs.subscribe(MASKS_CHANGED, "catalog", indexer.remask)
    unknown = UnknownTables(jobs, progress)
    catalog = Catalog(access, settings, store, reader, entities, indexer, progress, unknown)
    query.masker.policy = CatalogColumnPolicy(store, jobs, catalog, reader, profiler)
    return CatalogServices(
        catalog,
        writer,
        Importer(jobs, naming, writer),
        LiveMatcher(store, naming, query.connections, progress),
        UsageRecorder(store, jobs),
        naming,
        placements,
        query.connections,
        catalog_jobs,
        index,
    )
