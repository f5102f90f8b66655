"""Assembles search."""

from tacit.catalog.services import CatalogServices
from tacit.core import Core
from tacit.definitions.registry import Definitions
from tacit.history.history import History
from tacit.index.index import Index
from tacit.memory.services import MemoryServices
from tacit.metrics.service import MetricService
from tacit.pages.services import PageServices
from tacit.query.services import QueryServices
from tacit.retrieval.picker import Picker
from tacit.search.deadline import Sources
from tacit.search.knowledge import Knowledge
from tacit.search.search import Search
from tacit.search.tables import Tables


def build_search(
    core: Core,
    index: Index,
    query: QueryServices,
    catalog: CatalogServices,
    definitions: Definitions,
    history: History,
    memory: MemoryServices,
    pages: PageServices,
    picker: Picker,
    metrics: MetricService,
) -> Search:
    settings = core.settings.search
    knowledge = Knowledge(
        index.reader, catalog.catalog, definitions, history, memory.facts, pages.pages, metrics, settings.passages
    )
    sources = Sources(core.store, core.settings.knowledge.search_provider_timeout.total_seconds())
    tables = Tables(catalog.catalog, definitions, history, query.connections)
    barred = catalog.catalog.access.barred
    return Search(index, picker, tables, knowledge, query.connections, barred, sources, settings.budget)
