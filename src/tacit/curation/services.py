"""Assembles curation."""

from dataclasses import dataclass

from tacit.catalog.catalog import Catalog
from tacit.core import Core
from tacit.curation.batches import Batches
from tacit.curation.curator import Curator
from tacit.curation.drafts import Drafts
from tacit.curation.effects import Effects
from tacit.curation.jobs import HabitDrafter, SourceWatcher
from tacit.curation.progress import CurationProgress
from tacit.curation.rejections import rejected_habit_rules
from tacit.curation.sources import CurationSources
from tacit.definitions.registry import Definitions
from tacit.history.history import History
from tacit.history.records import HABITS_CHANGED
from tacit.memory.records import GENERATION as FACTS_GENERATION
from tacit.memory.services import MemoryServices
from tacit.pages.model import PAGE_CHANGED
from tacit.pages.pages import Pages
from tacit.query.services import QueryServices
from tacit.retrieval.links import Links
from tacit.review.evidence import EvidenceRecords
from tacit.store.cache import Cached


@dataclass(frozen=True)
class CurationServices:
    curator: Curator
    batches: Batches
    progress: CurationProgress


def build_curation(
    core: Core,
    query: QueryServices,
    catalog: Catalog,
    definitions: Definitions,
    history: History,
    memory: MemoryServices,
    pages: Pages,
    links: Links,
) -> CurationServices:
    progress, evidence = CurationProgress(core.store), EvidenceRecords(core.store, pages)
    sources = CurationSources(catalog, definitions, history, pages, links)
    drafts = Drafts(catalog, definitions, history, memory.capturer, Effects(query, catalog), evidence)
    history.rejected_rules = Cached(core.store, FACTS_GENERATION, rejected_habit_rules).get
    core.jobs.subscribe(PAGE_CHANGED, "curation", SourceWatcher(memory, pages, evidence).page_changed)
    if core.settings.memory.enabled:
        drafter = HabitDrafter(catalog, history, definitions, drafts, progress)
        core.jobs.subscribe(HABITS_CHANGED, "curation", drafter.draft)
    batches = Batches(catalog, definitions, sources, progress)
    return CurationServices(Curator(sources, progress, drafts, pages), batches, progress)
