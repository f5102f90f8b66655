"""Assembles the page services."""

from dataclasses import dataclass

from tacit.catalog.services import CatalogServices
from tacit.claims.claims import Claims
from tacit.core import Core
from tacit.definitions.registry import Definitions
from tacit.index.index import Index
from tacit.pages.declarations import Declarations
from tacit.pages.deleted import DeletedPages
from tacit.pages.derived import PageIndexer
from tacit.pages.duplicates import DuplicateGuard
from tacit.pages.editor import PageEditor
from tacit.pages.graph import Graph
from tacit.pages.jobs import PageJobs
from tacit.pages.labels import PageLabels
from tacit.pages.maps import Maps
from tacit.pages.pages import Pages
from tacit.pages.records import PageRecords
from tacit.pages.suggestions import Suggestions
from tacit.pages.transfer import PageTransfer
from tacit.pages.visibility import PageVisibility
from tacit.placements.placements import Placements
from tacit.query.services import QueryServices


@dataclass(frozen=True)
class PageServices:
    pages: Pages
    editor: PageEditor
    deleted: DeletedPages
    graph: Graph
    suggestions: Suggestions
    maps: Maps
    transfer: PageTransfer
    records: PageRecords


def build_pages(
    core: Core,
    index: Index,
    query: QueryServices,
    catalog: CatalogServices,
    claims: Claims,
    definitions: Definitions,
    placements: Placements,
) -> PageServices:
    store, settings, tables = core.store, core.settings.knowledge.pages, catalog.catalog
    records = PageRecords(store)
    visibility = PageVisibility(store, tables.access)
    pages = Pages(store, records, visibility, index, tables, claims, placements, definitions)
    derived = PageIndexer(store, index, tables, placements)
    declarations = Declarations(store, core.jobs, records, claims, definitions)
    duplicates = DuplicateGuard(settings, index, tables, pages)
    editor = PageEditor(store, settings, core.audit, records, pages, derived, declarations, duplicates, core.jobs)
    PageJobs(store, tables, records, pages, derived, editor).follow(core.jobs)
    labels = PageLabels(store, tables.access, claims, placements)
    graph = Graph(store, visibility, labels, tables, query)
    suggestions = Suggestions(store, settings, pages, labels, graph)
    transfer = PageTransfer(store, records, pages, editor, declarations)
    deleted = DeletedPages(store, core.audit, records, pages, editor)
    return PageServices(pages, editor, deleted, graph, suggestions, Maps(pages, graph, suggestions), transfer, records)
