"""Reads the index for one caller's scope, through caches that are checked against the store on every use."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable

import numpy as np
import sqlalchemy as sa

from tacit.index.backend import Backend, Ids, IndexQuery
from tacit.index.documents import Document, Source
from tacit.index.embedding import EmbeddingModel
from tacit.index.question import Question
from tacit.index.ranking import Ranking, Scorer
from tacit.index.source_cache import Scope, SourceCache
from tacit.index.writer import ANY_CHANGE, documents_generation, lacks_vector, stored_document
from tacit.store.engine import Store
from tacit.store.tables.index import index_chunks, index_documents, index_vectors
from tacit.text.words import name_key

_POOL = 40
_CACHED_CHARACTERS = 8_000_000
_DOCUMENT_OVERHEAD = 1000
_DOCUMENTS = sa.select(*index_documents.c["id", "source", "reference", "owner", "connection", "content"]).where(
    index_documents.c.id.in_(sa.bindparam("ids", expanding=True))
)


class IndexReader:
    def __init__(self, store: Store, backend: Backend, model: EmbeddingModel | None) -> None:
        self._store = store
        self._backend = backend
        self._model = model
        self._shelves: dict[str, SourceCache] = {}
        self._refreshing: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._documents: OrderedDict[int, Document] = OrderedDict()
        self._documents_size = 0
        self._documents_lock = threading.Lock()
        self._waiting = (0, False)

    def rank(self, scope: Scope, question: Question, source: str, limit: int, connection: str | None = None) -> Ranking:
        """The best documents with the evidence for each. Permissions apply before anything is cut."""
        with self._store.read() as db:
            shelf = self._shelf(db, source)
            visible = shelf.visible(db, scope, connection)
            if not visible.any():
                return Ranking()
            wanted = [*question.words, *(word for variant in question.variants for word in variant.words)]
            scorer = Scorer(shelf, visible, question, shelf.postings(db, self._backend, wanted))
            pool = max(_POOL, limit)
            places, cosines = scorer.by_words(pool), {}
            if self._model and question.vector is not None:
                probe = IndexQuery(
                    source, self._model.name, question.vector, shelf.ids, visible, pool, shelf.ids[places]
                )
                cosines = self._backend.nearest(db, probe)
            scored = scorer.fuse(places, cosines, self._model.floor if self._model else 0)
            return scorer.explain(scored, limit, self._read)

    def with_synonyms(self, scope: Scope, question: Question) -> Question:
        """Adds the other names of each glossary term that the question uses."""
        with self._store.read() as db:
            shelf = self._shelf(db, Source.GOVERNANCE)
            if not len(shelf.ids) or not (named := shelf.named(question.phrases)):
                return question
            places = np.unique(np.concatenate(list(named.values())))
            terms = self._read(shelf.ids[places[shelf.visible(db, scope)[places]][:_POOL]]).values()
        return question.with_synonyms(list(filter(None, map(name_key, (term.title, *term.terms)))) for term in terms)

    def stocked(self, sources: Iterable[str]) -> list[str]:
        """Those of the sources that have ever held a document."""
        with self._store.read():
            return [source for source in sources if self._store.generation(documents_generation(source))]

    def about(self, scope: Scope, source: str, urns: Collection[str], limit: int) -> list[Document]:
        """The newest documents that are filed on any of these entities."""
        with self._store.read() as db:
            shelf = self._shelf(db, source)
            places = shelf.about(db, frozenset(urns)) if len(shelf.ids) else shelf.ids
            return list(self._read(shelf.ids[places[shelf.visible(db, scope)[places]][::-1][:limit]]).values())

    def get(self, scope: Scope, source: str, references: Collection[str]) -> list[Document]:
        column = index_documents.c
        with self._store.read() as db:
            shelf = self._shelf(db, source)
            ids = db.scalars(sa.select(column.id).where(column.source == source, column.reference.in_(references)))
            places = shelf.places(np.fromiter(ids, dtype=np.int64))
            return list(self._read(shelf.ids[places[shelf.visible(db, scope)[places]]]).values())

    def browse(self, scope: Scope, source: str, offset: int, limit: int) -> tuple[list[Document], int]:
        """A page of a source, oldest first, and how many there are in all."""
        with self._store.read() as db:
            shelf = self._shelf(db, source)
            ids = shelf.ids[shelf.visible(db, scope)]
            return list(self._read(ids[offset : offset + limit]).values()), len(ids)

    def closest_chunk(self, question: Question, source: str, reference: str) -> str:
        """The part of a document that is nearest in meaning, or nothing without embeddings."""
        if self._model is None or (vector := question.vector) is None:
            return ""
        chunks = (
            sa.select(index_chunks.c.text, index_vectors.c.vector)
            .join_from(index_documents, index_chunks)
            .join(index_vectors, index_vectors.c.digest == index_chunks.c.digest)
            .where(index_documents.c.source == source, index_documents.c.reference == reference)
            .where(index_vectors.c.model == self._model.name)
        )
        with self._store.read() as db:
            rows = [row for row in db.execute(chunks) if len(row.vector) == vector.nbytes]
        return str(max(rows, key=lambda row: np.frombuffer(row.vector, dtype="<f4") @ vector).text) if rows else ""

    def has_unembedded(self) -> bool:
        if self._model is None:
            return False
        with self._store.read() as db:
            generation = self._store.generation(ANY_CHANGE)
            seen, waiting = self._waiting
            if seen != generation:
                one = sa.select(index_chunks.c.id).where(lacks_vector(self._model.name)).limit(1)
                waiting = db.scalar(one) is not None
                self._waiting = generation, waiting
            return waiting

    def _shelf(self, db: sa.Connection, source: str) -> SourceCache:
        generation = self._store.generation(documents_generation(source))
        shelf = self._shelves.get(source)
        if shelf is None or shelf.generation != generation:
            with self._refreshing[source]:
                shelf = self._shelves.get(source)
                if shelf is None or shelf.generation != generation:
                    shelf = (shelf or SourceCache.empty(source)).refreshed(db, self._backend, generation)
                    self._shelves[source] = shelf
        return shelf

    def _read(self, ids: Ids) -> dict[int, Document]:
        """In the order given. One that has just been deleted may be absent."""
        wanted: list[int] = ids.tolist()
        with self._documents_lock:
            found = {id_: self._documents[id_] for id_ in wanted if id_ in self._documents}
            for id_ in found:
                self._documents.move_to_end(id_)
        if missing := [id_ for id_ in wanted if id_ not in found]:
            with self._store.read() as db:
                read = {row.id: stored_document(row) for row in db.execute(_DOCUMENTS, {"ids": missing})}
            self._remember(read)
            found |= read
        return {id_: found[id_] for id_ in wanted if id_ in found}

    def _remember(self, documents: dict[int, Document]) -> None:
        with self._documents_lock:
            for id_ in [id_ for id_ in documents if id_ not in self._documents]:
                self._documents[id_] = documents[id_]
                self._documents_size += _DOCUMENT_OVERHEAD + len(documents[id_].text)
            while self._documents_size > _CACHED_CHARACTERS:
                self._documents_size -= _DOCUMENT_OVERHEAD + len(self._documents.popitem(last=False)[1].text)
