"""Reads the index for one caller's scope, through caches that are checked against the store on every use."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from tacit.connectors.embedders import Vectors
from tacit.index.backend import Backend, Ids, IndexQuery
from tacit.index.documents import Document, Source
from tacit.index.embedding import EmbeddingModel
from tacit.index.question import Question
from tacit.index.ranking import Ranking, Scorer
from tacit.index.source_cache import Scope, SourceCache, Strengths
from tacit.index.writer import (
    ANY_CHANGE,
    DOCUMENTS,
    documents_generation,
    lacks_vector,
    stored_document,
    stored_vectors,
)
from tacit.store.engine import Store
from tacit.store.tables.index import index_chunks, index_documents, index_vectors
from tacit.text.words import name_key

_POOL = 40
_CACHED_CHARACTERS = 8_000_000
_DOCUMENT_OVERHEAD = 1000
_CACHED_VECTORS = 10_000
_WHOLE_VECTORS = (
    sa.select(index_documents.c.id, index_documents.c.reference, index_vectors.c.vector)
    .select_from(index_documents)
    .outerjoin(
        index_chunks,
        index_chunks.c.id
        == sa.select(sa.func.min(index_chunks.c.id))
        .where(index_chunks.c.document_id == index_documents.c.id)
        .correlate(index_documents)
        .scalar_subquery(),
    )
    .outerjoin(
        index_vectors,
        (index_vectors.c.digest == index_chunks.c.digest) & (index_vectors.c.model == sa.bindparam("model")),
    )
    .where(index_documents.c.source == sa.bindparam("source"))
)


@dataclass(frozen=True)
class WholeSource:
    """Every document of a source by its place, for background work that compares with all of them."""

    references: list[str]
    vectors: Vectors | None
    """Of each document as a whole, and zeros for one that has none. None if none has one."""
    postings: Callable[[Iterable[str]], Mapping[str, tuple[Ids, Strengths]]]
    abbreviations_of: Callable[[str], list[str]]


class IndexReader:
    def __init__(self, store: Store, backend: Backend, model: EmbeddingModel | None) -> None:
        self._store = store
        self._backend = backend
        self._model = model
        self._caches: dict[str, SourceCache] = {}
        self._refreshing: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._documents: OrderedDict[int, Document] = OrderedDict()
        self._documents_size = 0
        self._documents_lock = threading.Lock()
        self._vectors: dict[str, Vectors] = {}
        self._waiting = (0, False)

    def rank(self, scope: Scope, question: Question, source: str, limit: int, connection: str | None = None) -> Ranking:
        """The best documents with the evidence for each. Permissions apply before anything is cut."""
        with self._store.read() as db:
            cache = self._cache(db, source)
            visible = cache.visible(db, scope, connection)
            if not visible.any():
                return Ranking()
            if not question.words and question.vector is None:
                return Ranking(total=int(np.count_nonzero(visible)))
            question = question.with_abbreviations(cache.abbreviations_of)
            scorer = Scorer(cache, visible, question, cache.postings(db, self._backend, question.lookups))
            pool = max(_POOL, limit)
            places, cosines = scorer.by_words(pool), {}
            if self._model and question.vector is not None:
                probe = IndexQuery(
                    source, self._model.name, question.vector, cache.ids, visible, pool, cache.ids[places]
                )
                cosines = self._backend.nearest(db, probe)
            return scorer.ranking(places, cosines, self.floor, limit, self._read)

    @property
    def floor(self) -> float:
        """The cosine of unrelated texts."""
        return self._model.floor if self._model else 0.0

    def with_synonyms(self, scope: Scope, question: Question) -> Question:
        """Adds the other names of each glossary term that the question uses."""
        with self._store.read() as db:
            cache = self._cache(db, Source.GOVERNANCE)
            if not len(cache.ids) or not (named := cache.named(question.phrases)):
                return question
            places = np.unique(np.concatenate(list(named.values())))
            terms = self._read(cache.ids[places[cache.visible(db, scope)[places]][:_POOL]]).values()
        return question.with_synonyms(list(filter(None, map(name_key, (term.title, *term.terms)))) for term in terms)

    def stocked(self, sources: Iterable[str]) -> list[str]:
        """Those of the sources that have ever held a document."""
        with self._store.read():
            return [source for source in sources if self._store.generation(documents_generation(source))]

    def about(self, scope: Scope, source: str, urns: Collection[str], limit: int) -> list[Document]:
        """The newest documents that are filed on any of these entities."""
        with self._store.read() as db:
            cache = self._cache(db, source)
            places = cache.about(db, frozenset(urns)) if len(cache.ids) else cache.ids
            return list(self._read(cache.ids[places[cache.visible(db, scope)[places]][::-1][:limit]]).values())

    def get(self, scope: Scope, source: str, references: Collection[str]) -> list[Document]:
        column = index_documents.c
        with self._store.read() as db:
            cache = self._cache(db, source)
            ids = db.scalars(sa.select(column.id).where(column.source == source, column.reference.in_(references)))
            places = cache.places(np.fromiter(ids, dtype=np.int64))
            return list(self._read(cache.ids[places[cache.visible(db, scope)[places]]]).values())

    def browse(self, scope: Scope, source: str, offset: int, limit: int) -> tuple[list[Document], int]:
        """A page of a source, oldest first, and how many there are in all."""
        with self._store.read() as db:
            cache = self._cache(db, source)
            ids = cache.ids[cache.visible(db, scope)]
            return list(self._read(ids[offset : offset + limit]).values()), len(ids)

    def vectors(self, digests: Collection[str]) -> dict[str, Vectors]:
        """The embeddings of indexed texts, by `text_digest`. A text that has none yet is left out."""
        if self._model is None:
            return {}
        if len(self._vectors) > _CACHED_VECTORS:
            self._vectors = {}
        cached = self._vectors
        if missing := [digest for digest in digests if digest not in cached]:
            with self._store.read() as db:
                stored = stored_vectors(db, self._model.name, missing)
            cached.update((digest, np.frombuffer(vector, dtype="<f4")) for digest, vector in stored.items())
        return {digest: cached[digest] for digest in digests if digest in cached}

    def whole(self, source: str, *, with_vectors: bool) -> WholeSource:
        model = self._model.name if self._model and with_vectors else ""
        with self._store.read() as db:
            cache = self._cache(db, source)
            places = {id_: place for place, id_ in enumerate(cache.ids.tolist())}
            references, vectors = [""] * len(places), None
            for id_, reference, vector in db.execute(_WHOLE_VECTORS, {"source": source, "model": model}):
                if id_ in places:
                    references[places[id_]] = reference
                    if vector:
                        row = np.frombuffer(vector, dtype="<f4")
                        vectors = np.zeros((len(places), len(row)), np.float32) if vectors is None else vectors
                        vectors[places[id_]] = row

        def postings(words: Iterable[str]) -> dict[str, tuple[Ids, Strengths]]:
            with self._store.read() as db:
                return cache.postings(db, self._backend, words)

        return WholeSource(references, vectors, postings, cache.abbreviations_of)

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

    def _cache(self, db: sa.Connection, source: str) -> SourceCache:
        generation = self._store.generation(documents_generation(source))
        cache = self._caches.get(source)
        if cache is None or cache.generation != generation:
            with self._refreshing[source]:
                cache = self._caches.get(source)
                if cache is None or cache.generation != generation:
                    cache = (cache or SourceCache.empty(source)).refreshed(db, self._backend, generation)
                    self._caches[source] = cache
        return cache

    def _read(self, ids: Ids) -> dict[int, Document]:
        """In the order given. One that has just been deleted may be absent."""
        wanted: list[int] = ids.tolist()
        with self._documents_lock:
            found = {id_: self._documents[id_] for id_ in wanted if id_ in self._documents}
            for id_ in found:
                self._documents.move_to_end(id_)
        if missing := [id_ for id_ in wanted if id_ not in found]:
            with self._store.read() as db:
                read = {row.id: stored_document(row) for row in db.execute(DOCUMENTS, {"ids": missing})}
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
