"""What people do with their own facts: list, edit, forget, submit and consolidate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, Any

from tacit.access.caller import Caller
from tacit.clock import rfc3339
from tacit.errors import Conflict, InvalidArguments, NotFound, ToolCall
from tacit.memory.capture import may_be_duplicates, taking_term_of
from tacit.memory.conflicts import Conflicts
from tacit.memory.editing import FactEdit, FactEditor, require_live
from tacit.memory.facts import parse_status
from tacit.memory.ledger import Ledger
from tacit.memory.model import Fact, FactHistory, FactView, Status, fact_id
from tacit.memory.records import IS_LIVE, Condition, Records, linked_to
from tacit.memory.views import Viewer
from tacit.store.tables.facts import facts
from tacit.text.output import without_empty
from tacit.text.terms import content_words, overlap

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog

_MOST_COMPARED = 500
_DUPLICATE_OVERLAP = 0.6


@dataclass(frozen=True)
class Memory:
    """One of the caller's own facts."""

    fact: Fact
    view: FactView

    def to_json(self) -> dict[str, Any]:
        fact, view = self.fact, self.view
        status = "stale" if fact.stale_reason else "active"
        if not fact.is_live:
            status = "superseded" if fact.status is Status.SUPERSEDED else "archived"
        return {
            "id": fact.id,
            "created_at": rfc3339(fact.created_at),
            "updated_at": rfc3339(fact.updated_at),
            "created_by": fact.author_email,
            "persona": fact.persona,
            "dimension": fact.dimension,
            "sink_class": fact.sink_class,
            "content": view.text,
            "category": fact.category,
            "confidence": fact.confidence,
            "source": fact.source,
            "entity_urns": list(view.entity_urns),
            "related_columns": fact.related_columns,
            "metadata": {} if view.withheld else dict(fact.metadata),
            "status": status,
            **without_empty({"review": fact.is_insight and fact.status.value, "term": view.term}),
            **without_empty(review_notes=fact.review_notes, unconfirmed=fact.latest.unconfirmed.parts),
            **view.labels,
        }


@dataclass(frozen=True)
class MyMemory:
    """Everything here is the caller's own; another person's id is simply not found."""

    _records: Records
    _ledger: Ledger
    _editor: FactEditor
    _conflicts: Conflicts
    _viewer: Viewer
    _catalog: Catalog

    def browse(
        self,
        caller: Caller,
        *,
        status: str = "active",
        dimension: str = "",
        category: str = "",
        entity: str = "",
        limit: int = 20,
        offset: int = 0,
    ) -> tuple[list[Memory], int]:
        """Newest first, with the total."""
        where = [facts.c.author_id == caller.user_id, *_in_status(status)]
        where += [facts.c[name] == value for name, value in (("dimension", dimension), ("category", category)) if value]
        if entity:
            where.append(linked_to(urns_of(self._catalog, caller, entity)))
        found = self._records.find(*where, limit=limit, offset=offset)
        return self._memories(caller, found), self._records.count(*where)

    def history(self, caller: Caller, reference: str) -> dict[str, Any]:
        """A fact's wordings and steps, and the caller's facts that it replaced, the most recent first."""
        line = [self._own(caller, reference)]
        for fact in line:
            line += self._records.find(facts.c.superseded_by == fact.id, facts.c.author_id == caller.user_id)
        memories = self._memories(caller, line)
        if not memories or memories[0].fact.id != line[0].id:
            raise NotFound(f"You have no memory {reference[:80]}.")
        revisions = [] if memories[0].view.withheld else self._records.revisions(line[0].id)
        steps = FactHistory(revisions, self._records.events(line[0].id)).to_json()
        return {**memories[0].to_json(), **without_empty({**steps, "replaced": [m.to_json() for m in memories[1:]]})}

    def update(self, caller: Caller, reference: str, edit: FactEdit, *, revision: int = 0) -> Fact:
        """With the `revision` that the edit started from, it is refused if there is a newer one."""
        fact = self._own(caller, reference)
        if revision and revision != fact.latest.number:
            raise Conflict(
                "It was changed after you read it. Nothing was saved.", hint="Read it, and save again to replace it."
            )
        return self._editor.commit(caller, self._editor.prepare(caller, fact, edit))

    def forget(self, caller: Caller, reference: str) -> Fact:
        """Archives a fact, or withdraws the pending edit of an applied one."""
        with self._ledger.transaction():
            fact = self._own(caller, reference)
            if fact.has_pending_edit:
                return self._ledger.withdraw_edit(fact, caller, "edit_withdrawn")
            _require_unapplied(fact)
            if fact.status is Status.ARCHIVED or (fact.shared and not fact.is_live):
                return fact
            return self._ledger.save(replace(fact, status=Status.ARCHIVED), caller, "forgotten")

    def submit(self, caller: Caller, reference: str) -> Fact:
        """Puts a private memory before the reviewers."""
        with self._ledger.transaction():
            fact = require_live(self._own(caller, reference))
            if fact.is_insight:
                return fact
            # Earlier wordings were private, and stay so.
            if (revision := self._editor.for_review(caller, fact)) != fact.latest:
                fact = replace(fact, latest=self._ledger.add_revision(fact, revision, caller))
            submitted = replace(fact, status=Status.PENDING, sink_class="operational_rule", dimension="knowledge")
            return self._ledger.save(submitted, caller, "submitted", revision=fact.latest.number)

    def consolidate(self, caller: Caller, keep: str, duplicate: str) -> tuple[Fact, Fact]:
        """The kept fact supersedes the duplicate, and takes over the term that it defined.

        The duplicate may also be anyone's applied fact. It then stays until the kept one is applied.
        """
        with self._ledger.transaction():
            kept, dropped = require_live(self._own(caller, keep)), self._records.get(fact_id(duplicate))
            if kept.id == fact_id(duplicate):
                raise InvalidArguments("id and duplicate_id are the same fact.", hint="Name two different ones.")
            if dropped and dropped.published and kept.is_insight and kept.status is not Status.APPLIED:
                return self.update(caller, kept.id, FactEdit(supersedes=dropped.id)), dropped
            dropped = require_live(self._own(caller, duplicate))
            _require_unapplied(dropped)
            self._ledger.supersede(dropped, kept.id, caller)
            if not kept.published:
                kept = replace(kept, corrects=kept.corrects or dropped.corrects)
                revision = taking_term_of(kept.latest, dropped)
                is_free = not self._conflicts.own(caller.user_id, revision, without=kept.id).holder
                kept = self._ledger.reclassify(kept, revision if is_free else kept.latest, caller, "consolidated")
            return kept, self._own(caller, dropped.id)

    def duplicates(self, caller: Caller) -> list[tuple[Memory, Memory, float]]:
        """Pairs (older, newer) that share most of their words or speak of one term, likest first."""
        live = self._records.find(facts.c.author_id == caller.user_id, IS_LIVE, limit=_MOST_COMPARED)
        worded = [(memory, set(content_words(memory.fact.latest.content))) for memory in self._memories(caller, live)]
        pairs = []
        for (newer, ours), (older, theirs) in combinations(worded, 2):
            score, key = overlap(ours, theirs), newer.fact.latest.term_key
            needed = _DUPLICATE_OVERLAP / 2 if key and key == older.fact.latest.term_key else _DUPLICATE_OVERLAP
            if score >= needed and may_be_duplicates(newer.fact, older.fact):
                pairs.append((older, newer, round(score, 2)))
        return sorted(pairs, key=lambda pair: -pair[2])

    def _own(self, caller: Caller, reference: str) -> Fact:
        fact = self._records.get(fact_id(reference))
        if fact is None or fact.author_id != caller.user_id:
            raise NotFound(
                f"You have no memory {reference[:80]}.",
                hint="Only its author can change a memory. To correct applied knowledge, capture the correction.",
                retry=ToolCall("memory_manage", {"command": "list"}),
            )
        return fact

    def _memories(self, caller: Caller, found: list[Fact]) -> list[Memory]:
        views = {
            view.id: view
            for view in self._viewer.views(caller, [(fact, fact.latest) for fact in found], with_queries=True)
        }
        return [Memory(fact, views[fact.id]) for fact in found if fact.id in views]


def urns_of(catalog: Catalog, caller: Caller, entity: str) -> tuple[str, ...]:
    """Every spelling under which facts about a URN or table name may be filed."""
    table = catalog.resolve(caller, entity).table
    return table.urns if table else (catalog.canonical_urn(entity),)


def _require_unapplied(fact: Fact) -> None:
    if fact.published:
        raise Conflict(
            f"{fact.id} is applied, so others rely on it.",
            hint="Capture a correction, or have a reviewer retract it.",
            retry=ToolCall("apply_knowledge", {"action": "retract", "insight_ids": [fact.id]}),
        )


def _in_status(status: str) -> list[Condition]:
    match status:
        case "all":
            return []
        case "active":
            return [IS_LIVE]
        case "stale":
            return [IS_LIVE, facts.c.stale_reason.is_not(None)]
        case "archived":
            return [~IS_LIVE, facts.c.status != Status.SUPERSEDED.value]
    return [facts.c.status == parse_status(status).value]
