"""Assembles search."""

from dataclasses import dataclass

from tacit.catalog.services import CatalogServices
from tacit.core import Core
from tacit.definitions.registry import Definitions
from tacit.index.index import Index
from tacit.memory.services import MemoryServices
from tacit.pages.services import PageServices
from tacit.query.services import QueryServices
from tacit.search.deadline import Sources
from tacit.search.knowledge import Knowledge
from tacit.search.search import Search
from tacit.search.tables import Tables


@dataclass(frozen=True)
class SearchServices:
    search: Search


def build_search(
    core: Core,
    index: Index,
    query: QueryServices,
    catalog: CatalogServices,
    definitions: Definitions,
    memory: MemoryServices,
    pages: PageServices,
) -> SearchServices:

    settings = core.settings.search
    knowledge = Knowledge(index.reader, catalog.catalog, definitions, memory.facts, pages.pages, settings.passages)
    sources = Sources(core.store, core.settings.knowledge.search_provider_timeout.total_seconds())
    tables = Tables(catalog.catalog, definitions, query.connections)
    return SearchServices(
        Search(index, tables, knowledge, query.connections, catalog.catalog.access.barred, sources, settings.budget)
    )
