"""Assembles the export and import of knowledge."""

from dataclasses import dataclass

from tacit.catalog.services import CatalogServices
from tacit.claims.claims import Claims
from tacit.core import Core
from tacit.definitions.registry import Definitions
from tacit.exchange.exporter import KnowledgeExporter
from tacit.exchange.importer import KnowledgeImporter
from tacit.exchange.reader import KnowledgeValidator
from tacit.memory.services import MemoryServices
from tacit.pages.services import PageServices
from tacit.placements.placements import Placements
from tacit.retrieval.links import Links
from tacit.review.changesets import ChangesetRecords
from tacit.review.services import ReviewServices


@dataclass(frozen=True)
class ExchangeServices:
    exporter: KnowledgeExporter
    validator: KnowledgeValidator
    importer: KnowledgeImporter


def build_exchange(
    core: Core,
    catalog: CatalogServices,
    claims: Claims,
    definitions: Definitions,
    memory: MemoryServices,
    pages: PageServices,
    review: ReviewServices,
    placements: Placements,
) -> ExchangeServices:
    changesets, links = ChangesetRecords(core.store), Links(core.store)
    exporter = KnowledgeExporter(core.store, memory.records, pages, placements, changesets, claims, definitions, links)
    validator = KnowledgeValidator(memory, catalog.catalog, claims, definitions, review.queries)
    importer = KnowledgeImporter(
        core, exporter, validator, memory, pages, review, placements, changesets, definitions, links
    )
    return ExchangeServices(exporter, validator, importer)
