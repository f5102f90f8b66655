"""Every change to a fact goes through here, so that its row, history and search document move together."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tacit.access.caller import Caller
from tacit.claims.check import Check
from tacit.clock import now
from tacit.index.documents import Document, Source
from tacit.memory.model import Fact, Kind, LinkOrigin, Revision, Status, insight_reference, memory_reference
from tacit.memory.records import Records
from tacit.store.engine import Store
from tacit.text.output import without_empty

if TYPE_CHECKING:
    from tacit.claims.claims import Claims
    from tacit.claims.model import CheckOutcome
    from tacit.definitions.registry import Definitions
    from tacit.index.index import Index


@dataclass(frozen=True)
class Ledger:
    _store: Store
    _records: Records
    _index: Index
    _claims: Claims
    _definitions: Definitions

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Locks all facts, so that each decision sees the result of the one before."""
        with self._store.write():
            self._store.lock("facts")
            yield

    def create(
        self, fact: Fact, by: Caller, outcome: CheckOutcome | None = None, event: str = "captured", **detail: Any
    ) -> Fact:
        """`outcome` is what its check found, if that has just run."""
        self._records.insert(fact)
        self._note(fact, by, event, **detail)
        self._sync(fact, outcome)
        return fact

    def save(self, fact: Fact, by: Caller, event: str, outcome: CheckOutcome | None = None, **detail: Any) -> Fact:
        fact = replace(fact, updated_at=now())
        self._records.update(fact)
        self._note(fact, by, event, **detail)
        self._sync(fact, outcome)
        return fact

    def _note(self, fact: Fact, by: Caller, event: str, **detail: Any) -> None:
        self._records.add_event(fact.id, by.email, event, without_empty(detail))

    def revise(
        self, fact: Fact, revision: Revision, by: Caller, event: str, outcome: CheckOutcome | None = None
    ) -> Fact:
        """A new revision has not been reviewed, whatever the old one was."""
        stored = self.add_revision(fact, revision, by)
        status = Status.PENDING if fact.is_insight else Status.PRIVATE
        changed = replace(fact, latest=stored, status=status, review_notes=None)
        if not fact.published:
            changed = replace(unreviewed(changed), stale_reason=None)
        return self.save(changed, by, event, outcome, revision=stored.number)

    def reclassify(self, fact: Fact, revision: Revision, by: Caller, event: str) -> Fact:
        """The same text under other links or as another kind, which needs no new review."""
        stored = self.add_revision(fact, revision, by)
        shared = stored if fact.published and not fact.has_pending_edit else fact.shared
        return self.save(replace(fact, latest=stored, shared=shared), by, event, revision=stored.number)

    def add_revision(self, fact: Fact, revision: Revision, by: Caller) -> Revision:
        return self._records.add_revision(fact.id, replace(revision, created_by=by.email, created_at=now()))

    def withdraw_edit(self, fact: Fact, by: Caller, event: str, **detail: Any) -> Fact:
        """Back to the applied wording."""
        restored = replace(fact, latest=fact.published or fact.latest, status=Status.APPLIED)
        return self.save(restored, by, event, revision=fact.latest.number, **detail)

    def supersede(self, fact: Fact, successor_id: str, by: Caller) -> Fact:
        retired = replace(fact, status=Status.SUPERSEDED, superseded_by=successor_id)
        return self.save(retired, by, "superseded")

    def _sync(self, fact: Fact, outcome: CheckOutcome | None) -> None:
        """Brings the search index, the executable definitions and the checks in line with the fact."""
        documents = _documents(fact)
        kept = {(document.source, document.reference) for document in documents}
        for source, reference in _places(fact.id) - kept:
            self._index.remove(source, reference)
        self._index.put_many(documents)
        # A rollback can bring back a superseded fact, so that one keeps its check.
        restorable = fact.shared if fact.status is Status.SUPERSEDED else None
        revisions = {
            insight_reference(fact.id): (fact.published or fact.latest) if fact.is_live else restorable,
            memory_reference(fact.id): fact.latest if fact.has_pending_edit else None,
        }
        for key, revision in revisions.items():
            definitions = revision.stated.definition if revision and fact.is_live else ()
            self._definitions.put(key, definitions, private_to=None if revision is fact.published else fact.author_id)
        if outcome and (check := fact.latest.stated.check):
            self._claims.attach(fact.latest_key, Check.parse(check.specification), check.author_id, outcome)
        checks = {key: revision.stated.check if revision else None for key, revision in revisions.items()}
        self._claims.assign(
            {key: (each.specification, each.author_id) if each else None for key, each in checks.items()}
        )


def unreviewed(fact: Fact) -> Fact:
    return replace(fact, reviewed_by=None, reviewer_email=None, reviewed_at=None, review_notes=None)


def _places(id_: str) -> set[tuple[str, str]]:
    private = memory_reference(id_)
    return {(Source.MEMORY, private), (Source.INSIGHTS, private), (Source.INSIGHTS, insight_reference(id_))}


def _documents(fact: Fact) -> list[Document]:
    if not fact.is_live:
        return []
    if fact.published is None:
        return [_document(fact, fact.latest, fact.reference, fact.author_id)]
    documents = [_document(fact, fact.published, fact.reference, None)]
    if fact.has_pending_edit:
        documents.append(_document(fact, fact.latest, memory_reference(fact.id), fact.author_id))
    return documents


def _document(fact: Fact, revision: Revision, reference: str, owner: str | None) -> Document:
    defines = revision.kind is Kind.DEFINITION
    synonyms = [synonym for definition in revision.stated.definition for synonym in definition.synonyms]
    question = revision.stated.query.question if revision.stated.query else ""
    return Document(
        source=Source.INSIGHTS if fact.is_insight else Source.MEMORY,
        reference=reference,
        title=revision.term if defines else "",
        text=f"{revision.content}\n{question}".strip(),
        terms=[revision.term, *synonyms] if defines else (),
        entity_urns=[link.urn for link in revision.links if link.origin is not LinkOrigin.LINEAGE],
        owner=owner,
    )
