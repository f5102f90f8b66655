"""The index as other layers use it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING

import sqlalchemy as sa

from tacit.connectors.embedders import Vectors, build_embedder
from tacit.index.backend import Backend, vectors_generation
from tacit.index.documents import Document, EmbeddingStatus, Match
from tacit.index.embedding import EmbeddingModel
from tacit.index.postgres import PostgresBackend
from tacit.index.question import Question
from tacit.index.reader import IndexReader
from tacit.index.source_cache import Scope
from tacit.index.sqlite import SqliteBackend
from tacit.index.writer import EMBED_JOB, LINKED_SOURCES, Writer, lacks_vector
from tacit.store.engine import Store
from tacit.store.jobs import Job, Jobs
from tacit.store.tables.index import index_chunks, index_documents
from tacit.text.passages import chunks
from tacit.text.terms import overlap
from tacit.text.words import words

if TYPE_CHECKING:
    from tacit.access.caller import Caller
    from tacit.core import Core

# Also how soon a change of model, or a model that has come back, is noticed.
_EMBED_INTERVAL = timedelta(seconds=10)
_SIMILAR_POOL = 20

INDEX_UPDATED = "index.updated"
"""The event that pages or tables have changed, and are embedded as far as the model allows."""


class Index:
    """Writes join the ambient transaction. Whatever embeds text is not for use inside a write."""

    def __init__(self, store: Store, jobs: Jobs, model: EmbeddingModel | None) -> None:
        backend: Backend = PostgresBackend() if store.is_postgres else SqliteBackend(store)
        self._store = store
        self._jobs = jobs
        self._model = model
        self._writer = Writer(store, jobs, backend, model)
        self.reader = IndexReader(store, backend, model)
        self._announced: list[int] = []
        jobs.every(EMBED_JOB, _EMBED_INTERVAL, self._catch_up)

    def put(self, document: Document) -> None:
        """Add or replace a document. It is found by word at once, and embedded by a job."""
        self._writer.put([document])

    def put_many(self, documents: Iterable[Document]) -> None:
        """As `put`, in batches. An unchanged document is not written again."""
        self._writer.put(documents)

    def remove(self, source: str, *references: str) -> None:
        """Unknown references are fine."""
        self._writer.remove(source, references)

    def references(self, source: str, *, connection: str | None = None, prefix: str = "") -> list[str]:
        """What a source holds, so that its writer can remove what is gone."""
        with self._store.read() as db:
            return list(db.scalars(sa.select(index_documents.c.reference).where(*_chosen(source, connection, prefix))))

    def vector(self, question: str) -> Vectors | None:
        """The question's embedding, if there is a model and it answers in time."""
        return self._model.question(question) if self._model else None

    def find(
        self,
        caller: Caller,
        text: str,
        source: str,
        *,
        limit: int = 10,
        barred: Collection[str] = (),
        connection: str | None = None,
        ranking: str = "hybrid",
    ) -> list[Match]:
        """Best first. `ranking` is hybrid, lexical or semantic; without a model each of them is lexical."""
        scope = scope_of(caller, barred)
        vector = None if ranking == "lexical" else self.vector(text)
        by_words = "" if ranking == "semantic" and vector is not None else text
        question = self.reader.with_synonyms(scope, Question.read(by_words)).with_vector(vector)
        found = self.reader.rank(scope, question, source, limit, connection).candidates
        return [
            Match(each.document, min(1.0, each.score() / 2), each.similarity) for each in found[:limit] if each.score()
        ]

    def similar(
        self, caller: Caller, text: str, source: str, *, title: str = "", limit: int = 5, barred: Collection[str] = ()
    ) -> list[Match]:
        """Most alike first. The score is the cosine, or the share of words in common where there is no embedding."""
        opening = chunks(title, text)[0]
        question = Question.read(opening).with_vector(self._model.passage(opening) if self._model else None)
        own = set(words(f"{title}\n{text}"))
        matches = []
        for each in self.reader.rank(scope_of(caller, barred), question, source, max(limit, _SIMILAR_POOL)).candidates:
            theirs = f"{each.document.title}\n{each.document.text}"
            score = overlap(own, set(words(theirs))) if each.similarity is None else min(1.0, each.similarity)
            matches.append(Match(each.document, score, each.similarity))
        return sorted((match for match in matches if match.score > 0), key=lambda match: -match.score)[:limit]

    def embed_pending(self) -> EmbeddingStatus:
        """Returns once everything is embedded and linked, by this process or another, or the model has failed."""
        self._jobs.enqueue(EMBED_JOB)
        self._jobs.drain(EMBED_JOB, INDEX_UPDATED)
        return self.embedding_status()

    def probe_model(self) -> EmbeddingStatus:
        """Loads the model and embeds one text, however long that takes. `problem` says why it could not."""
        if self._model:
            self._model.passages(["probe"])
        return self.embedding_status()

    def embedding_status(
        self, source: str | None = None, *, connection: str | None = None, prefix: str = ""
    ) -> EmbeddingStatus:
        """Counts for a source, a connection, or references that start with a prefix."""
        count = sa.select(sa.func.count()).select_from(index_documents).where(*_chosen(source, connection, prefix))
        with self._store.read() as db:
            documents = db.scalar(count) or 0
            if self._model is None:
                return EmbeddingStatus(documents, 0, None)
            unfinished = sa.select(index_chunks.c.document_id).where(lacks_vector(self._model.name))
            pending = db.scalar(count.where(index_documents.c.id.in_(unfinished))) or 0
        return EmbeddingStatus(documents, max(0, documents - pending), self._model.name, self._model.problem)

    def notice(self, question: Question) -> str:
        """Why a question was not answered with the full help of embeddings, unless they are switched off."""
        if self._model is None:
            return ""
        if question.vector is None:
            return f"Word search only. {self._model.problem or 'The embedding model is still loading.'}"
        return "Some entries are still being embedded, and match by words only." if self.reader.has_unembedded() else ""

    def rebuild(self) -> None:
        """After a restore: remake what the store derives from the index's rows. Stored vectors are used again."""
        self._writer.reset_points()
        self.embed_pending()

    @property
    def usable_model(self) -> str:
        """The model's name, or nothing while there is none or it is failing."""
        return self._model.name if self._model and not self._model.problem else ""

    def _catch_up(self, job: Job) -> None:
        self._writer.upgrade(job.stopping)
        self._writer.embed_waiting(job.stopping)
        state = [self._store.generation(vectors_generation(source)) for source in LINKED_SOURCES]
        if state != self._announced and all(state):
            self._jobs.publish(INDEX_UPDATED)
            self._announced = state


def scope_of(caller: Caller, barred: Collection[str] = ()) -> Scope:
    return Scope(caller.user_id, caller.allows_connection, frozenset(barred))


def build_index(core: Core) -> Index:
    settings = core.settings.memory.embedding
    embedder = build_embedder(settings)
    patience = core.settings.knowledge.search_embed_timeout.total_seconds()
    return Index(core.store, core.jobs, EmbeddingModel(embedder, settings, patience) if embedder else None)


def _chosen(source: str | None, connection: str | None, prefix: str) -> list[sa.ColumnElement[bool]]:
    column = index_documents.c
    conditions = [sa.func.substr(column.reference, 1, len(prefix)) == prefix] if prefix else []
    given = ((column.source, source), (column.connection, connection))
    return [*conditions, *(each == str(value) for each, value in given if value is not None)]
