"""Loads a knowledge folder. It adds and updates; what the store has decided since the export stays as it is."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from tacit.access.caller import Caller
from tacit.clock import now
from tacit.errors import Conflict, InvalidArguments, NotFound
from tacit.exchange.exporter import IMPORTED, KnowledgeExporter
from tacit.exchange.files import AppliedChange, AppliedFile, FactFile, FactProvenance, digest
from tacit.exchange.reader import KnowledgeFolder, KnowledgeValidator
from tacit.memory.drafting import Draft
from tacit.memory.model import Fact, Status
from tacit.pages.editor import LOCK
from tacit.pages.files import Entry
from tacit.placements.placements import SAVED_QUERY, Placement
from tacit.references import PAGE_PREFIX
from tacit.review.changesets import PAGE_TARGET, Changeset
from tacit.review.publisher import state_before

if TYPE_CHECKING:
    from tacit.core import Core
    from tacit.definitions.registry import Definitions
    from tacit.memory.services import MemoryServices
    from tacit.pages.services import PageServices
    from tacit.placements.placements import Placements
    from tacit.retrieval.links import Links
    from tacit.review.changesets import ChangesetRecords
    from tacit.review.services import ReviewServices

_CHANGE_TYPE = "import"
_NOT_VALUES = ("id", "kind", "part", "facts", "applied_by", "applied_at", "approved_by")


@dataclass
class ImportCounts:
    """Each counts `created`, `updated` and `unchanged`."""

    pages: Counter[str] = field(default_factory=Counter)
    facts: Counter[str] = field(default_factory=Counter)
    changes: Counter[str] = field(default_factory=Counter)


@dataclass
class _Run:
    caller: Caller
    folder: KnowledgeFolder
    counts: ImportCounts = field(default_factory=ImportCounts)
    loaded: dict[str, tuple[Fact, dict[str, Any]]] = field(default_factory=dict)
    """Each fact that was written, with its state before."""
    retired: dict[str, list[Fact]] = field(default_factory=dict)
    """The facts that each of those replaced here."""
    targets: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class KnowledgeImporter:
    _core: Core
    _exporter: KnowledgeExporter
    _validator: KnowledgeValidator
    _memory: MemoryServices
    _pages: PageServices
    _review: ReviewServices
    _placements: Placements
    _changesets: ChangesetRecords
    _definitions: Definitions
    _links: Links

    def load(self, caller: Caller, folder: KnowledgeFolder) -> ImportCounts:
        """What is left out is added to the folder's problems. Facts and their placements are one transaction."""
        run = _Run(caller, folder)
        self._load_pages(run)
        drafts, changes = self._changed_facts(run), self._changed_placements(run)
        with self._memory.ledger.transaction():
            for place, draft in drafts.items():
                with folder.reporting(place):
                    self._load_fact(run, *folder.facts[place], draft)
            for place, applied, change, problem in changes:
                with folder.reporting(f"{place}, change {change.id}"):
                    self._load_change(run, applied, change, problem)
            self._place_queries(run)
            self._review.targets.refresh({*run.targets, *self._review.targets.showing(run.loaded)})
            if folder.manifest.rivals:
                self._definitions.set_rivals([(each.reference, each.term) for each in folder.manifest.rivals])
            self._links.restore(map(dict, folder.manifest.links))
            written = {"facts": list(run.loaded), "targets": sorted(run.targets)}
            self._core.audit.record_action(caller, "knowledge.import", written, source="cli")
        return run.counts

    def _load_pages(self, run: _Run) -> None:
        pages, records = run.folder.pages, self._pages.records
        existing = records.by_id((page.id for page, _ in pages.values()), deleted_too=True)
        for place, (page, _) in list(pages.items()):
            if page.id in existing and not existing[page.id].draft.slug:
                run.folder.problems.append(f"{place}: The page was deleted here. To bring it back, remove its id.")
                del pages[place]
        entries = [Entry(place, partial(lambda page: page, page)) for place, (page, _) in pages.items()]
        report = self._pages.transfer.load(run.caller, entries)
        run.folder.problems += report.problems
        run.counts.pages.update(created=report.created, updated=report.updated, unchanged=report.unchanged)
        new = {page.id: given for page, given in pages.values() if given and page.id not in existing}
        with self._core.store.write():
            self._core.store.lock(LOCK)
            for record in records.by_id(new).values():
                records.put([replace(record, **dict(new[record.id]))])
            self._pages.editor.refresh(new)

    def _changed_facts(self, run: _Run) -> dict[str, Draft]:
        """The engine is asked about each, so this comes before the transaction."""
        current, drafts = self._exporter.fact_files(), {}
        for place, (id_, file) in run.folder.facts.items():
            if current.get(id_) == file:
                run.counts.facts["unchanged"] += 1
                continue
            with run.folder.reporting(place):
                drafts[place] = self._validator.draft(run.caller, file)
        return drafts

    def _changed_placements(self, run: _Run) -> list[tuple[str, AppliedFile, AppliedChange, str]]:
        """Each with the engine's objection, if it is a saved query that does not run."""
        current = {change.id: change for file in self._exporter.applied_files().values() for change in file.changes}
        changed = []
        for place, applied in run.folder.applied.items():
            for change in applied.changes:
                if current.get(change.id) == change:
                    run.counts.changes["unchanged"] += 1
                    continue
                problem = ""
                try:
                    if change.kind == SAVED_QUERY:
                        self._review.queries.validate_on(run.caller, applied.target, change.value)
                except InvalidArguments as error:
                    problem = error.message
                    run.folder.problems.append(f"{place}, change {change.id}: It is not served. {problem}")
                changed.append((place, applied, change, problem))
        return changed

    def _load_fact(self, run: _Run, id_: str, file: FactFile, draft: Draft) -> None:
        records, ledger, caller = self._memory.records, self._memory.ledger, run.caller
        old, new = records.get(id_), _fact(caller, id_, file, draft)
        if old and old.published and file.provenance is None and _says_the_same(old, new):
            run.counts.facts["unchanged"] += 1
            return
        _require_not_overtaken(old, new, is_dated=file.provenance is not None)
        replaced = [fact for fact in records.get_many(file.replaces).values() if fact.published and fact.id != id_]
        holder = self._memory.conflicts.applied(new.latest, without=id_).holder
        if holder and holder not in replaced:
            raise Conflict(
                f"The applied fact {holder.id} already defines {new.latest.term!r}.",
                hint="To replace it, list its id under replaces.",
            )
        for fact in replaced:
            ledger.supersede(fact, id_, caller)
        if old is None:
            before = state_before(replace(new, shared=None, applied_by=None, applied_at=None, changeset_id=None))
            saved = ledger.create(new, caller, draft.outcome, IMPORTED, replaces=file.replaces)
        else:
            before, revision = state_before(old), records.add_revision(id_, new.latest)
            # An edit that awaits review here is kept, as the next revision after the imported one.
            latest, status = (old.latest, old.status) if old.has_pending_edit else (revision, Status.APPLIED)
            updated = replace(new, latest=latest, shared=revision, status=status, metadata=old.metadata)
            if file.provenance is None:
                updated = replace(updated, created_at=old.created_at, changeset_id=old.changeset_id)
            outcome = None if old.has_pending_edit else draft.outcome
            saved = ledger.save(updated, caller, IMPORTED, outcome, replaces=file.replaces)
        run.loaded[id_], run.retired[id_] = (saved, before), replaced
        run.counts.facts["updated" if old else "created"] += 1

    def _load_change(self, run: _Run, applied: AppliedFile, change: AppliedChange, problem: str) -> None:
        target, page = applied.target, self._pages.records.by_slug([applied.page]).get(applied.page)
        if applied.page and page is None:
            raise NotFound(f"There is no page {applied.page!r}.")
        facts = self._memory.records.get_many(change.facts)
        if absent := change.facts.keys() - facts.keys():
            raise NotFound(f"Its fact {min(absent)} was not imported.")
        # Wording that was placed for another text of the fact gives way to the fact's own.
        contents = {
            id_: next((r.content for r in self._memory.records.revisions(id_) if digest(r.content) == written_for), "")
            for id_, written_for in change.facts.items()
        }
        value = {"value": ""} | {key: each for key, each in change.to_json().items() if key not in _NOT_VALUES}
        placement = Placement(
            page.reference if page else target, change.part, change.kind, value, contents, change.id, problem
        )
        changeset = self._changesets.get(placement.changeset_id)
        if changeset and changeset.rolled_back:
            raise Conflict(f"Its changeset was rolled back here, by {changeset.rolled_back_by}.")
        if changeset is None:
            self._add_changeset(run, placement, applied, change.applied_by, change.applied_at, change.approved_by)
        is_new = all(each.id != placement.id for each in self._placements.stored([placement.target]))
        self._placements.put(placement)
        run.targets.add(placement.target)
        run.counts.changes["created" if is_new else "updated"] += 1

    def _place_queries(self, run: _Run) -> None:
        """A query that was written or edited in a fact's file becomes a saved query, as at review."""
        for placement in self._review.queries.to_place(
            run.caller, [f for f, _ in run.loaded.values() if not f.has_pending_edit], ()
        ):
            placed, email = replace(placement, id=f"{uuid.uuid4().hex}-0"), run.caller.email
            self._add_changeset(run, placed, AppliedFile(target=placed.target, changes=[]), email, now(), email)
            self._placements.put(placed)
            run.targets.add(placed.target)

    def _add_changeset(
        self, run: _Run, placement: Placement, applied: AppliedFile, by: str, at: datetime, approved_by: str
    ) -> None:
        """Enough of the original to say who applied it, and to roll it back."""
        id_ = placement.changeset_id
        facts: Mapping[str, dict[str, Any]] = {
            fact.id: before for fact, before in run.loaded.values() if fact.changeset_id == id_
        }
        changeset = Changeset(
            id_,
            at,
            PAGE_TARGET + applied.page if applied.page else applied.target,
            _CHANGE_TYPE,
            previous_value={},
            new_value={},
            request="",
            applied_by=by,
            approved_by=approved_by,
            applied=dict(facts),
            retired={old.id: state_before(old) for fact_id in facts for old in run.retired[fact_id]},
            page_id=placement.target.removeprefix(PAGE_PREFIX) if applied.page else None,
        )
        self._changesets.insert(changeset)


def _fact(caller: Caller, id_: str, file: FactFile, draft: Draft) -> Fact:
    moment = now()
    given = file.provenance or FactProvenance(
        taught_by=caller.email,
        author_id=caller.user_id,
        persona=caller.persona,
        taught_at=moment,
        worded_by=caller.email,
        worded_at=moment,
        applied_by=caller.email,
        applied_at=moment,
        self_applied=True,
    )
    revision = replace(draft.revision, created_by=given.worded_by, created_at=given.worded_at)
    return Fact(
        id=id_,
        author_id=given.author_id,
        author_email=given.taught_by,
        persona=given.persona,
        session_id="",
        sink_class=file.type,
        dimension=file.dimension,
        category=file.category,
        confidence=file.confidence,
        source=file.source,
        status=Status.APPLIED,
        latest=revision,
        shared=revision,
        created_at=given.taught_at,
        updated_at=moment,
        related_columns=file.related_columns,
        calls=given.calls,
        stale_reason=file.stale,
        reviewed_by=given.approver_id,
        reviewer_email=given.approved_by,
        reviewed_at=given.approved_at,
        applied_by=given.applied_by,
        applied_at=given.applied_at,
        self_applied=given.self_applied,
        changeset_id=given.changeset,
    )


def _says_the_same(old: Fact, new: Fact) -> bool:
    ours, theirs = old.shared or old.latest, new.latest
    undated = replace(theirs, number=ours.number, created_at=ours.created_at, created_by=ours.created_by)
    return ours == undated and all(getattr(old, n) == getattr(new, n) for n in ("sink_class", "category", "confidence"))


def _require_not_overtaken(old: Fact | None, new: Fact, *, is_dated: bool) -> None:
    if old and not old.published:
        raise Conflict(f"The fact is {old.status} here.", hint="Export again, or apply it in review.")
    if old and is_dated and old.applied_at and new.applied_at and old.applied_at > new.applied_at:
        raise Conflict("The fact was applied again here after this file was exported.", hint="Export again.")
