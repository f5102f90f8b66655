"""Assembles review and promotion."""

from dataclasses import dataclass

from tacit.catalog.datahub.services import DataHubServices
from tacit.catalog.services import CatalogServices
from tacit.core import Core
from tacit.knowledge.changesets import ChangesetRecords, Changesets
from tacit.knowledge.decisions import Decisions
from tacit.knowledge.insights import Insights
from tacit.knowledge.pages.pages import Pages
from tacit.knowledge.pages.services import PageServices
from tacit.knowledge.placements import Placements
from tacit.knowledge.places import Places
from tacit.knowledge.promotion import Promoter
from tacit.knowledge.proposals import Proposals
from tacit.knowledge.provenance import Provenance
from tacit.knowledge.publisher import Publisher
from tacit.knowledge.reversal import Reversal
from tacit.knowledge.reviewers import Reviewers
from tacit.knowledge.upkeep import Upkeep
from tacit.memory.claims.services import Claims
from tacit.memory.services import MemoryServices


@dataclass(frozen=True)
class ReviewServices:
    """Methods that change something take `source`, which names the way in for the audit row."""

    insights: Insights
    decisions: Decisions
    proposals: Proposals
    promoter: Promoter
    changesets: Changesets
    reversal: Reversal
    provenance: Provenance
    pages: Pages
    needs_confirmation: bool


def build_review(
    core: Core,
    catalog: CatalogServices,
    datahub: DataHubServices,
    claims: Claims,
    memory: MemoryServices,
    pages: PageServices,
    placements: Placements,
) -> ReviewServices:
    settings, tables, writeback = core.settings.knowledge.apply, catalog.catalog, datahub.writeback
    reviewers = Reviewers(memory.records, memory.sight, core.audit, allow_self_review=settings.allow_self_review)
    places = Places(tables, writeback, pages, placements)
    records = ChangesetRecords(core.store)
    publisher = Publisher(memory)
    insights = Insights(memory, reviewers, claims, tables, core.audit)
    changesets = Changesets(records, memory.records, memory.sight, tables, pages.pages, writeback)
    reversal = Reversal(
        memory.ledger, reviewers, publisher, changesets, records, placements, places, tables, pages, writeback
    )
    Upkeep(memory, records, places, claims, tables).follow(core.jobs, flag_stale=core.settings.memory.staleness.enabled)
    return ReviewServices(
        insights=insights,
        decisions=Decisions(memory, reviewers, reversal, places, claims),
        proposals=Proposals(reviewers, insights, memory.conflicts, placements, places, tables, pages.pages),
        promoter=Promoter(
            memory.ledger, reviewers, publisher, records, placements, places, tables, pages, claims, writeback
        ),
        changesets=changesets,
        reversal=reversal,
        provenance=Provenance(memory, reviewers, places),
        pages=pages.pages,
        needs_confirmation=settings.require_confirmation,
    )
