"""Every change to a fact goes through here, so that its row, history and search document move together."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import SqlDefinition
from tacit.clock import now
from tacit.index.documents import Document, Source
from tacit.memory.model import Fact, Kind, LinkOrigin, Revision, Status, insight_reference, memory_reference
from tacit.memory.records import Records
from tacit.store.engine import Store
from tacit.text.output import without_empty

if TYPE_CHECKING:
    from tacit.claims.claims import Claims
    from tacit.definitions.registry import Definitions
    from tacit.index.index import Index


class Ledger:
    def __init__(self, store: Store, records: Records, index: Index, claims: Claims, definitions: Definitions) -> None:
        self._store = store
        self._records = records
        self._index = index
        self._claims = claims
        self._definitions = definitions

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Writers of facts take turns: each decision rests on what the others left."""
        with self._store.write():
            self._store.lock("facts")
            yield

    def create(self, fact: Fact, by: Caller) -> Fact:
        self._records.insert(fact)
        self._note(fact, by, "captured")
        self._follow(fact)
        return fact

    def save(self, fact: Fact, by: Caller, event: str, **detail: Any) -> Fact:
        fact = replace(fact, updated_at=now())
        self._records.update(fact)
        self._note(fact, by, event, **detail)
        self._follow(fact)
        return fact

    def _note(self, fact: Fact, by: Caller, event: str, **detail: Any) -> None:
        self._records.add_event(fact.id, by.email, event, without_empty(detail))

    def reword(self, fact: Fact, revision: Revision, by: Caller, event: str) -> Fact:
        """A new wording has not been reviewed, whatever the old one was."""
        stored = self._records.add_revision(fact.id, revision, by.email)
        changed = replace(fact, latest=stored, status=Status.PENDING if fact.is_insight else Status.PRIVATE)
        if not fact.published:
            changed = replace(unreviewed(changed), stale_reason=None)
        return self.save(changed, by, event, revision=stored.number)

    def reclassify(self, fact: Fact, revision: Revision, by: Caller, event: str) -> Fact:
        """The same wording under other links or as another kind, which needs no new review."""
        stored = self._records.add_revision(fact.id, revision, by.email)
        shared = stored if fact.published and not fact.has_pending_edit else fact.shared
        return self.save(replace(fact, latest=stored, shared=shared), by, event, revision=stored.number)

    def withdraw_edit(self, fact: Fact, by: Caller, event: str, **detail: Any) -> Fact:
        """Back to the applied wording."""
        restored = replace(fact, latest=fact.published or fact.latest, status=Status.APPLIED)
        return self.save(restored, by, event, revision=fact.latest.number, **detail)

    def supersede(self, fact: Fact, successor_id: str, by: Caller) -> Fact:
        retired = replace(fact, status=Status.SUPERSEDED, superseded_by=successor_id)
        return self.save(retired, by, "superseded")

    def _follow(self, fact: Fact) -> None:
        documents = _documents(fact)
        kept = {(document.source, document.reference) for document in documents}
        for source, reference in _places(fact.id) - kept:
            self._index.remove(source, reference)
        self._index.put_many(documents)
        key = insight_reference(fact.id)
        if fact.definitions and fact.is_live:
            definitions = [thawed(definition) for definition in fact.definitions]
            self._definitions.put(key, definitions, private_to=None if fact.published else fact.author_id)
        elif fact.definitions:
            self._definitions.remove(key)
        # A rollback can bring back a fact that was once applied, so that one keeps its check.
        if not fact.is_live and not (fact.status is Status.SUPERSEDED and fact.shared):
            self._claims.detach(key)


def unreviewed(fact: Fact) -> Fact:
    return replace(fact, reviewed_by=None, reviewer_email=None, reviewed_at=None, review_notes=None)


def frozen(definition: SqlDefinition) -> dict[str, Any]:
    return asdict(definition)


def thawed(stored: dict[str, Any]) -> SqlDefinition:
    values: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
    return SqlDefinition(**values)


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
    synonyms = [synonym for definition in fact.definitions for synonym in definition["synonyms"]]
    return Document(
        source=Source.INSIGHTS if fact.is_insight else Source.MEMORY,
        reference=reference,
        title=revision.term if defines else "",
        text=revision.content,
        terms=[revision.term, *synonyms] if defines else (),
        entity_urns=[link.urn for link in revision.links if link.origin is not LinkOrigin.LINEAGE],
        owner=owner,
    )
