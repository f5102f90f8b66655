"""Assembles review and promotion."""

from dataclasses import dataclass

from tacit.catalog.services import CatalogServices
from tacit.claims.claims import Claims
from tacit.core import Core
from tacit.datahub.services import DataHubServices
from tacit.memory.services import MemoryServices
from tacit.pages.pages import Pages
from tacit.pages.services import PageServices
from tacit.placements.placements import Placements
from tacit.review.changesets import ChangesetRecords, Changesets
from tacit.review.decisions import Decisions
from tacit.review.insights import Insights
from tacit.review.jobs import ReviewJobs
from tacit.review.promotion import Promoter
from tacit.review.proposals import Proposals
from tacit.review.provenance import Provenance
from tacit.review.publisher import Publisher
from tacit.review.reversal import Reversal
from tacit.review.reviewers import Reviewers
from tacit.review.targets import Targets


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
    places = Targets(tables, writeback, pages, placements)
    records = ChangesetRecords(core.store)
    publisher = Publisher(memory)
    insights = Insights(memory, reviewers, claims, tables, core.audit)
    changesets = Changesets(records, memory.records, memory.sight, tables, pages.pages, writeback)
    reversal = Reversal(
        memory.ledger, reviewers, publisher, changesets, records, placements, places, tables, pages, writeback
    )
    ReviewJobs(memory, records, places, claims, tables).follow(
        core.jobs, flag_stale=core.settings.memory.staleness.enabled
    )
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
