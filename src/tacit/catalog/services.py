"""Assembles the catalog."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tacit.catalog.catalog import Catalog, UnknownTables
from tacit.catalog.crawler import Crawler
from tacit.catalog.entities import Entities
from tacit.catalog.importer import Importer
from tacit.catalog.indexer import RELABEL, Indexer
from tacit.catalog.inheritance import Inheritor
from tacit.catalog.learning import Learner
from tacit.catalog.naming import Naming
from tacit.catalog.overlay import Overlay
from tacit.catalog.profiler import Profiler
from tacit.catalog.progress import Progress
from tacit.catalog.reader import Reader
from tacit.catalog.sensitivity import Sensitivity
from tacit.catalog.snapshot import Snapshots
from tacit.catalog.upkeep import Upkeep
from tacit.catalog.visibility import Visibility
from tacit.catalog.writer import CatalogWriter

if TYPE_CHECKING:
    from tacit.core import Core
    from tacit.index.services import Index
    from tacit.query.connections import Connections
    from tacit.query.services import QueryServices

_MAX_EMBEDDED_AT_START = 300


@dataclass(frozen=True)
class CatalogServices:
    catalog: Catalog
    writer: CatalogWriter
    importer: Importer
    naming: Naming
    overlay: Overlay
    connections: Connections
    _upkeep: Upkeep
    _index: Index

    def index_data_folder(self) -> None:
        """Returns once a `--data` folder is searchable. A small one then has its values and embeddings too."""
        if self._upkeep.start() and self._index.embedding_status().pending <= _MAX_EMBEDDED_AT_START:
            self._index.embed_pending()


def build_catalog(core: Core, index: Index, query: QueryServices, placements: Overlay) -> CatalogServices:
    settings, store, jobs = core.settings, core.store, core.jobs
    lineage = settings.semantic.lineage
    naming, progress = Naming(settings, query.connections), Progress(store)
    snapshots, visibility = Snapshots(store, naming), Visibility(query.access)
    sensitivity = Sensitivity(settings.catalog.values.sensitive_tags)
    reader = Reader(visibility, placements, Inheritor(lineage), sensitivity)
    entities = Entities(reader, visibility, placements)
    hops = lineage.max_hops if lineage.enabled else 0
    indexer = Indexer(store, jobs, index, snapshots, reader, entities, sensitivity, hops)
    crawler = Crawler(store, snapshots, indexer, progress)
    profiler = Profiler(store, settings.catalog.values, snapshots, reader, sensitivity, indexer)
    upkeep = Upkeep(store, jobs, settings.catalog, query.connections, naming, crawler, profiler, progress)
    writer = CatalogWriter(store, indexer, progress)

    upkeep.register()
    jobs.handle(RELABEL, indexer.relabel)
    core.audit.follow("catalog", Learner(store, jobs, snapshots).learn)
    unknown = UnknownTables(jobs, progress)
    catalog = Catalog(settings, store, snapshots, reader, visibility, entities, indexer, progress, unknown)
    return CatalogServices(
        catalog, writer, Importer(jobs, naming, writer), naming, placements, query.connections, upkeep, index
    )
