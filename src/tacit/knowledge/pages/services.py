"""Assembles the page services."""

from dataclasses import dataclass

from tacit.catalog.definitions import Definitions
from tacit.catalog.services import CatalogServices
from tacit.core import Core
from tacit.index.services import Index
from tacit.knowledge.pages.declarations import Declarations
from tacit.knowledge.pages.derived import Derived
from tacit.knowledge.pages.duplicates import Duplicates
from tacit.knowledge.pages.editor import Editor
from tacit.knowledge.pages.graph import Graph
from tacit.knowledge.pages.labels import Labels
from tacit.knowledge.pages.maps import Maps
from tacit.knowledge.pages.pages import Pages
from tacit.knowledge.pages.records import Records
from tacit.knowledge.pages.suggestions import Suggestions
from tacit.knowledge.pages.transfer import Transfer
from tacit.knowledge.pages.upkeep import Upkeep
from tacit.knowledge.pages.visibility import Visibility
from tacit.knowledge.placements import Placements
from tacit.memory.claims.services import Claims
from tacit.query.services import QueryServices


@dataclass(frozen=True)
class PageServices:
    pages: Pages
    editor: Editor
    graph: Graph
    suggestions: Suggestions
    maps: Maps
    transfer: Transfer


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
    records = Records(store)
    visibility = Visibility(store, tables, query)
    pages = Pages(store, records, visibility, index, tables, claims, placements)
    derived = Derived(store, index, tables, placements)
    declarations = Declarations(store, core.jobs, records, claims, definitions)
    duplicates = Duplicates(settings, index, tables, pages)
    editor = Editor(store, settings, core.audit, records, pages, derived, declarations, duplicates)
    Upkeep(store, tables, records, pages, derived, editor).follow(core.jobs)
    labels = Labels(store, visibility, claims, placements)
    graph = Graph(store, visibility, labels, tables, query)
    suggestions = Suggestions(store, settings, pages, labels, graph)
    transfer = Transfer(store, records, pages, editor, declarations)
    return PageServices(pages, editor, graph, suggestions, Maps(pages, graph, suggestions), transfer)
