"""The one place where services are made and given their collaborators."""

import logging
import threading
from dataclasses import dataclass, field

from tacit.access.sessions import Sessions
from tacit.audit.jobs import schedule_audit_jobs
from tacit.audit.queries import AuditQueries
from tacit.catalog.access import build_access
from tacit.catalog.ingest.indexer import PERSONAL_DATA_FOUND
from tacit.catalog.services import CatalogServices, build_catalog
from tacit.claims.claims import Claims, build_claims
from tacit.config import Settings
from tacit.core import Core, build_core
from tacit.curation.services import build_curation
from tacit.datahub.services import DataHubServices, build_datahub
from tacit.definitions.registry import Definitions, build_definitions
from tacit.enrichment.enricher import Enricher, build_enricher
from tacit.exchange.services import ExchangeServices, build_exchange
from tacit.exports.exporter import Exporter, build_exporter
from tacit.fetch.fetcher import Fetcher, build_fetcher
from tacit.history.services import HistoryServices, build_history
from tacit.index.index import Index, build_index
from tacit.memory.services import MemoryServices, build_memory
from tacit.metrics.service import MetricService, build_metrics
from tacit.pages.owners import DefinitionOwners
from tacit.pages.services import PageServices, build_pages
from tacit.placements.placements import Placements
from tacit.query.services import QueryServices, build_query
from tacit.retrieval.services import RetrievalServices, build_retrieval
from tacit.review.personal_data import TagProposer
from tacit.review.services import ReviewServices, build_review
from tacit.search.gaps import Gaps
from tacit.search.search import Search
from tacit.search.services import build_search
from tacit.server.pipeline import Pipeline
from tacit.tools.toolbox import Toolbox, ToolServices

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class App:
    """Commands, routes and the portal take the services that they need from here."""

    core: Core
    index: Index
    query: QueryServices
    claims: Claims
    catalog: CatalogServices
    datahub: DataHubServices
    definitions: Definitions
    history: HistoryServices
    memory: MemoryServices
    pages: PageServices
    review: ReviewServices
    exchange: ExchangeServices
    retrieval: RetrievalServices
    metrics: MetricService
    exporter: Exporter
    search: Search
    fetcher: Fetcher
    gaps: Gaps
    enricher: Enricher
    toolbox: Toolbox
    pipeline: Pipeline
    # Set once a data folder is indexed.
    ready: threading.Event = field(default_factory=threading.Event)

    def start(self) -> None:
        """Begins the background work of a server. A command that only uses the store does not call this."""
        self.core.jobs.start()
        threading.Thread(target=self._index_data_folder, name="tacit-start", daemon=True).start()

    def close(self) -> None:
        self.core.jobs.stop()
        self.query.close()
        self.core.store.close()

    def _index_data_folder(self) -> None:
        try:
            self.catalog.index_data_folder()
        except Exception:
            log.exception("The data folder could not be indexed; background work will try again")
        self.ready.set()


def build_app(settings: Settings) -> App:
    core = build_core(settings)
    index = build_index(core)
    query = build_query(core, index)
    claims = build_claims(core, query)
    access = build_access(core, query)
    placements = Placements(core.store, claims, access)
    catalog = build_catalog(core, index, query, access, placements)
    datahub = build_datahub(core, query, catalog)
    definitions = build_definitions(core, query, catalog)
    history = build_history(core, index, catalog)
    memory = build_memory(core, index, query, catalog, claims, definitions)
    pages = build_pages(core, index, query, catalog, claims, definitions, placements)
    definitions.hidden_owners = DefinitionOwners(access, claims, pages.pages, memory.facts).hidden
    review = build_review(core, index, catalog, datahub, claims, definitions, memory, pages, placements)
    if settings.memory.enabled and settings.catalog.values.propose_tags:
        proposer = TagProposer(core.store, catalog.catalog, memory)
        core.jobs.subscribe(PERSONAL_DATA_FOUND, "tags", proposer.propose)
    retrieval = build_retrieval(core, index, pages.pages)
    metrics = build_metrics(core, query, catalog.catalog, definitions)
    search = build_search(
        core, index, query, catalog, definitions, history.history, memory, pages, retrieval.picker, metrics
    )
    fetcher = build_fetcher(
        core, query, catalog, definitions, history.history, memory, pages, review, retrieval.linked, metrics
    )
    enricher = build_enricher(core, index, query, catalog, definitions, history.history, memory, retrieval.picker)
    curation = build_curation(
        core, query, catalog.catalog, definitions, history.history, memory, pages.pages, retrieval.picker.links
    )

    sessions = Sessions(settings.sessions, core.store)
    core.jobs.every("sessions.cleanup", settings.sessions.cleanup_interval, sessions.delete_lapsed)
    schedule_audit_jobs(settings.audit, core.store, core.jobs)

    toolbox, exporter = Toolbox(settings), build_exporter(core, query)
    tools = toolbox.bind(
        ToolServices(
            settings,
            sessions,
            query,
            catalog,
            search,
            fetcher,
            memory,
            pages,
            review,
            curation,
            metrics,
            exporter,
            enricher,
        )
    )
    pipeline = Pipeline(settings, core.store, tools, core.personas, sessions, enricher, core.audit)
    return App(
        core=core,
        index=index,
        query=query,
        claims=claims,
        catalog=catalog,
        datahub=datahub,
        definitions=definitions,
        history=history,
        memory=memory,
        pages=pages,
        review=review,
        exchange=build_exchange(core, catalog, claims, definitions, memory, pages, review, placements),
        retrieval=retrieval,
        metrics=metrics,
        exporter=exporter,
        search=search,
        fetcher=fetcher,
        gaps=Gaps(AuditQueries(core.store), catalog.catalog, search),
        enricher=enricher,
        toolbox=toolbox,
        pipeline=pipeline,
    )
