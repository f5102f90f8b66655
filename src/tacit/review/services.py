"""Assembles review and promotion."""

from dataclasses import dataclass

from tacit.catalog.services import CatalogServices
from tacit.claims.claims import Claims
from tacit.core import Core
from tacit.datahub.services import DataHubServices
from tacit.definitions.registry import Definitions
from tacit.index.index import Index
from tacit.memory.services import MemoryServices
from tacit.pages.pages import Pages
from tacit.pages.services import PageServices
from tacit.placements.placements import Placements
from tacit.review.changesets import ChangesetRecords, Changesets
from tacit.review.decisions import Decisions
from tacit.review.evidence import EvidenceRecords
from tacit.review.insights import Insights
from tacit.review.jobs import ReviewJobs
from tacit.review.neighbours import Neighbours
from tacit.review.promotion import Promoter
from tacit.review.proposals import Proposals
from tacit.review.provenance import Provenance
from tacit.review.publisher import Publisher
from tacit.review.reversal import Reversal
from tacit.review.reviewers import Reviewers
from tacit.review.saved_queries import SavedQueries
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
    reviewers: Reviewers
    neighbours: Neighbours
    queries: SavedQueries
    targets: Targets
    pages: Pages
    needs_confirmation: bool


def build_review(
    core: Core,
    index: Index,
    catalog: CatalogServices,
    datahub: DataHubServices,
    claims: Claims,
    definitions: Definitions,
    memory: MemoryServices,
    pages: PageServices,
    placements: Placements,
) -> ReviewServices:
    settings, tables, writeback = core.settings.knowledge.apply, catalog.catalog, datahub.writeback
    facts, ledger, visibility, conflicts = memory.records, memory.ledger, memory.visibility, memory.conflicts
    reviewers = Reviewers(facts, visibility, conflicts, core.audit, settings.allow_self_review)
    targets = Targets(tables, writeback, pages, placements)
    records = ChangesetRecords(core.store)
    publisher = Publisher(facts, ledger, conflicts, visibility)
    neighbours = Neighbours(memory, index, tables, pages.pages, definitions)
    queries = SavedQueries(memory.queries, placements, tables)
    evidence = EvidenceRecords(core.store, pages.pages)
    insights = Insights(facts, visibility, conflicts, reviewers, neighbours, claims, tables, core.audit, evidence)
    changesets = Changesets(records, facts, visibility, tables, pages.pages, writeback)
    reversal = Reversal(
        ledger, reviewers, publisher, changesets, records, placements, targets, tables, pages, writeback
    )
    jobs = ReviewJobs(facts, ledger, records, targets, claims, tables, queries, placements)
    jobs.follow(core.jobs, flag_stale=core.settings.memory.staleness.enabled)
    return ReviewServices(
        insights=insights,
        decisions=Decisions(ledger, memory.editor, reviewers, reversal, targets, claims),
        proposals=Proposals(reviewers, insights, conflicts, placements, targets, tables, pages.pages),
        promoter=Promoter(
            ledger,
            reviewers,
            publisher,
            records,
            placements,
            targets,
            tables,
            pages,
            claims,
            writeback,
            queries,
            neighbours,
        ),
        changesets=changesets,
        reversal=reversal,
        provenance=Provenance(memory.facts, facts, visibility, reviewers, targets),
        reviewers=reviewers,
        neighbours=neighbours,
        queries=queries,
        targets=targets,
        pages=pages.pages,
        needs_confirmation=settings.require_confirmation,
    )
