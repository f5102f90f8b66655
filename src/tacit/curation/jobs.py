"""The curation that needs no agent: drafting strong habits, and noticing that a draft's passage has changed."""

import logging
from dataclasses import dataclass, replace
from difflib import get_close_matches

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.clock import now
from tacit.curation.drafts import Drafts
from tacit.curation.progress import CurationProgress
from tacit.curation.sources import habit_source
from tacit.definitions.registry import Definitions
from tacit.errors import InvalidArguments
from tacit.history.history import History
from tacit.memory.model import Status
from tacit.memory.services import MemoryServices
from tacit.pages.pages import Pages
from tacit.review.evidence import EvidenceRecords
from tacit.store.jobs import Job
from tacit.text.passages import passages

log = logging.getLogger(__name__)

# Each costs the warehouse a few queries, and a reviewer a minute. The agent is handed the rest.
MAX_HABIT_DRAFTS = 50


@dataclass(frozen=True)
class HabitDrafter:
    _catalog: Catalog
    _history: History
    _definitions: Definitions
    _drafts: Drafts
    _progress: CurationProgress

    def draft(self, job: Job) -> None:
        """Each habit is drafted once, so a rejected one does not come back."""
        system, read = Caller.system(), self._progress.read_ids()
        # A habit's values would reach every reviewer, also those for whom its column is masked.
        habits = self._history.all_habits(self._catalog.most_masked_caller())
        strong = [habit for habit in habits if habit.is_strong and habit.rule]
        for habit in strong[:MAX_HABIT_DRAFTS]:
            job.stopping.check()
            source = habit_source(habit)
            if source.id in read or habit.is_settled_by(self._definitions.on_tables(system, [habit.urn])):
                continue
            try:
                self._drafts.define(system, source, habit.summary, habit.rule or {})
            except InvalidArguments:
                log.info("A habit on %s does not hold as a rule, and is left to the curating agent", habit.table)
            else:
                self._progress.mark_read(source.id, source.owner)


@dataclass(frozen=True)
class SourceWatcher:
    _memory: MemoryServices
    _pages: Pages
    _evidence: EvidenceRecords

    def page_changed(self, job: Job) -> None:
        """An applied rule returns to the review queue, and stays in force until someone decides."""
        if not self._evidence.from_page(job.key):
            return
        system = Caller.system()
        with self._memory.ledger.transaction():
            page = self._pages.find(system, job.key)
            texts = [passage.text for passage in passages(page.own.body)] if page else []
            for evidence in self._evidence.from_page(job.key):
                fact = self._memory.records.get(evidence.fact_id)
                last_seen = evidence.text if evidence.changed_to is None else evidence.changed_to
                if fact is None or not fact.is_live or not last_seen or last_seen in texts:
                    continue
                nearest = "".join(get_close_matches(last_seen, texts, n=1, cutoff=0.5))
                self._evidence.put(replace(evidence, changed_to=nearest, changed_at=now()))
                self._memory.ledger.save(replace(fact, status=Status.PENDING), system, "source_changed")
