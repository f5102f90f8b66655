"""Writes documents, their chunks and their vectors."""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

import sqlalchemy as sa

from tacit.cancellation import Cancellation
from tacit.index.backend import Backend, Point, vectors_generation
from tacit.index.documents import Document, Source
from tacit.index.embedding import EmbeddingModel
from tacit.index.tokens import family, file_tokens, names
from tacit.store.engine import Store
from tacit.store.jobs import Jobs
from tacit.store.rows import KEYS, batches, pairs, select_by
from tacit.store.schema import storable
from tacit.store.tables.index import index_chunks, index_documents, index_entities, index_vectors

EMBED_JOB = "index.embed"
ANY_CHANGE = "index"
LINKED_SOURCES = (Source.PAGES, Source.CATALOG)

# Raise this when tokens or chunks are made differently. `Writer.upgrade` then files every document again.
_FORMAT = 3
_STORED_FORMAT = "index.format"
_LANES = 32
_WRITE_BATCH = 250
_EMBED_BATCH = 64
_OPTIMIZE_AFTER = 500
DOCUMENTS = sa.select(*index_documents.c["id", "source", "reference", "owner", "connection", "content"]).where(
    index_documents.c.id.in_(sa.bindparam("ids", expanding=True))
)
_VECTORS = sa.select(index_vectors.c.digest, index_vectors.c.vector).where(
    index_vectors.c.digest.in_(KEYS), index_vectors.c.model == sa.bindparam("model")
)
_LATEST_CHUNK = sa.select(sa.func.max(index_chunks.c.id))


def documents_generation(source: str) -> str:
    return f"index.{source}"


def lacks_vector(model: str) -> sa.ColumnElement[bool]:
    # Two ranges, because `!=` would use no index.
    return sa.or_(index_chunks.c.model < model, index_chunks.c.model > model)


class Writer:
    def __init__(self, store: Store, jobs: Jobs, backend: Backend, model: EmbeddingModel | None) -> None:
        self._store = store
        self._jobs = jobs
        self._backend = backend
        self._model = model

    def put(self, documents: Iterable[Document]) -> None:
        written = 0
        for batch in batches(documents, _WRITE_BATCH):
            by_source: dict[str, dict[str, Document]] = {}
            for document in batch:
                by_source.setdefault(str(document.source), {})[storable(document.reference)] = document
            for source, by_reference in by_source.items():
                written += self._put(source, by_reference)
        if written >= _OPTIMIZE_AFTER:
            self._optimize()

    def remove(self, source: str, references: Iterable[str]) -> None:
        for batch in batches(references, _WRITE_BATCH):
            with self._writing(source) as db:
                if retired := self._delete(db, source, batch):
                    self._forget_unused(db, retired)
                    self._changed(documents_generation(source), vectors_generation(source))

    def upgrade(self, stopping: Cancellation) -> None:
        """Rewrites what an earlier release filed, a batch at a time. Until then it is found as before."""
        if self._store.value(_STORED_FORMAT) == _FORMAT:
            return
        with self._store.read() as db:
            filed = db.execute(sa.select(index_documents.c.source, index_documents.c.id)).all()
        for source in {row.source for row in filed}:
            for ids in batches(row.id for row in filed if row.source == source):
                stopping.check()
                # Under the lock, so that a document that has changed since is not put back.
                with self._writing(source) as db:
                    rows = db.execute(DOCUMENTS, {"ids": ids}).all()
                    self._put(source, {row.reference: stored_document(row) for row in rows})
        with self._store.write():
            self._store.set_value(_STORED_FORMAT, _FORMAT)

    def embed_waiting(self, stopping: Cancellation) -> None:
        """Newest first, so that what someone has just written does not wait behind a large import."""
        if self._model is None:
            return
        embedded = 0
        for waiting in self._waiting(self._model.name):
            stopping.check()
            with self._store.read() as db:
                vectors = self._stored_vectors(db, [row.digest for row in waiting])
            texts = {row.digest: row.text for row in waiting if row.digest not in vectors}
            if texts:
                made = self._model.passages(list(texts.values()))
                if made is None:
                    return
                vectors |= {digest: row.astype("<f4").tobytes() for digest, row in zip(texts, made, strict=True)}
            for source in {row.source for row in waiting}:
                self._save_vectors(source, self._model.name, [r.id for r in waiting if r.source == source], vectors)
            embedded += len(waiting)
        if embedded >= _OPTIMIZE_AFTER:
            self._optimize()

    def reset_points(self) -> None:
        """Mark every chunk as waiting. Those whose vectors are stored come back without the model."""
        with self._store.read() as db:
            sources = db.scalars(sa.select(index_documents.c.source).distinct()).all()
        for source in sources:
            with self._writing(source) as db:
                db.execute(index_chunks.update().where(index_chunks.c.source == source).values(model=""))
                self._changed(documents_generation(source), vectors_generation(source))

    @contextmanager
    def _writing(self, source: str) -> Iterator[sa.Connection]:
        """A lock for each source. One for all would be taken between other services' locks, and deadlock with them."""
        with self._store.write() as db:
            self._store.lock(f"index.{_lane(source)}")
            yield db

    def _put(self, source: str, documents: Mapping[str, Document]) -> int:
        digests = {reference: _document_digest(document) for reference, document in documents.items()}
        stored = sa.select(index_documents.c.reference, index_documents.c.digest).where(_among(source, list(digests)))
        with self._store.read() as db:
            unchanged = {row.reference for row in db.execute(stored) if row.digest == digests[row.reference]}
        changed = [
            (document, _document_row(document, digests[reference]), document.texts_to_embed())
            for reference, document in documents.items()
            if reference not in unchanged
        ]
        if not changed:
            return 0
        with self._writing(source) as db:
            ids = _new_ids(db, source)
            retired = self._delete(db, source, [row["reference"] for _, row, _ in changed])
            entity_rows, chunk_rows = [], []
            for document, row, texts in changed:
                row["id"] = next(ids)
                entity_rows += [{"document_id": row["id"], "urn": urn} for urn in set(document.entity_urns)]
                common = {"document_id": row["id"], "source": source, "model": ""}
                chunk_rows += [
                    {**common, "id": next(ids), "digest": text_digest(text), "text": storable(text)} for text in texts
                ]
            db.execute(index_documents.insert(), [row for _, row, _ in changed])
            if entity_rows:
                db.execute(index_entities.insert(), entity_rows)
            self._insert_chunks(db, chunk_rows)
            self._forget_unused(db, retired)
            self._changed(documents_generation(source), vectors_generation(source))
        return len(changed)

    def _insert_chunks(self, db: sa.Connection, rows: list[dict[str, Any]]) -> None:
        """Text that has been embedded before is searchable by vector at once."""
        known = self._stored_vectors(db, [row["digest"] for row in rows])
        model = self._model.name if self._model else ""
        db.execute(index_chunks.insert(), [row | {"model": model} if row["digest"] in known else row for row in rows])
        points = [
            Point(row["id"], row["document_id"], row["source"], known[row["digest"]])
            for row in rows
            if row["digest"] in known
        ]
        if points:
            self._backend.add_points(db, model, points)
        if rows[0]["source"] in LINKED_SOURCES or (self._model and len(points) < len(rows)):
            # Afterwards, since all writers share the job's row. Its schedule covers a crash in between.
            self._store.after_commit(partial(self._jobs.enqueue, EMBED_JOB))

    def _delete(self, db: sa.Connection, source: str, references: Sequence[str]) -> list[str]:
        """Returns the digests of the chunks that went with the documents."""
        chosen = _among(source, references)
        digests = list(db.scalars(sa.select(index_chunks.c.digest).join(index_documents).where(chosen)))
        if digests:
            db.execute(index_documents.delete().where(chosen))
        return digests

    def _forget_unused(self, db: sa.Connection, digests: Sequence[str]) -> None:
        in_use = sa.exists().where(index_chunks.c.digest == index_vectors.c.digest)
        for batch in batches(digests, _WRITE_BATCH):
            db.execute(index_vectors.delete().where(index_vectors.c.digest.in_(batch), ~in_use))

    def _stored_vectors(self, db: sa.Connection, digests: Sequence[str]) -> dict[str, bytes]:
        return stored_vectors(db, self._model.name, digests) if self._model else {}

    def _waiting(self, model: str) -> Iterator[Sequence[sa.Row[*tuple[Any, ...]]]]:
        """Goes down the ids, and starts again from the top when a chunk is added, or at the end if any is left."""
        chunk = index_chunks.c
        one = sa.select(chunk.id).where(lacks_vector(model)).limit(1)
        rows = sa.select(*chunk["id", "source", "digest", "text"]).where(chunk.model != model)
        newest, rest = None, rows
        while True:
            with self._store.read() as db:
                if db.scalar(one) is None:
                    return
                if (latest := db.scalar(_LATEST_CHUNK)) != newest:
                    newest, rest = latest, rows
                batch = db.execute(rest.order_by(chunk.id.desc()).limit(_EMBED_BATCH)).all()
            rest = rows.where(chunk.id < batch[-1].id) if batch else rows
            if batch:
                yield batch

    def _save_vectors(self, source: str, model: str, chunk_ids: list[int], vectors: Mapping[str, bytes]) -> None:
        marked = index_chunks.update().where(index_chunks.c.id.in_(chunk_ids)).values(model=model)
        columns = (index_chunks.c.id, index_chunks.c.document_id, index_chunks.c.source, index_chunks.c.digest)
        with self._writing(source) as db:
            # Some may have been deleted while the model worked.
            rows = db.execute(marked.returning(*columns)).all()
            if not rows:
                return
            digests = {row.digest for row in rows}
            db.execute(
                index_vectors.delete().where(index_vectors.c.digest.in_(digests), index_vectors.c.model != model)
            )
            db.execute(
                self._store.upsert(index_vectors).on_conflict_do_nothing(),
                [{"digest": digest, "model": model, "vector": vectors[digest]} for digest in digests],
            )
            points = [Point(row.id, row.document_id, row.source, vectors[row.digest]) for row in rows]
            self._backend.add_points(db, model, points)
            self._changed(vectors_generation(source))

    def _changed(self, *generations: str) -> None:
        for name in (*generations, ANY_CHANGE):
            self._store.bump(name)

    def _optimize(self) -> None:
        with self._store.write() as db:
            self._backend.optimize(db)


def stored_vectors(db: sa.Connection, model: str, digests: Iterable[str]) -> dict[str, bytes]:
    return pairs(select_by(db, _VECTORS, digests, model=model))


def stored_document(row: sa.Row[Any]) -> Document:
    title, text, terms, urns, payload = row.content
    return Document(
        row.source, row.reference, title, text, tuple(terms), tuple(urns), row.owner, row.connection, payload
    )


def _lane(source: str) -> int:
    return next((lane for lane, known in enumerate(Source) if known == source), _LANES - 1)


def _new_ids(db: sa.Connection, source: str) -> Iterator[int]:
    """By the clock, so that none is used again after a delete or a rollback; in a lane, so that no two writers meet."""
    latest = db.scalar(_LATEST_CHUNK) or 0
    return count(max(time.time_ns() // 1000, latest // _LANES + 1) * _LANES + _lane(source), _LANES)


def _content(document: Document) -> list[Any]:
    return [document.title, document.text, list(document.terms), list(document.entity_urns), dict(document.payload)]


def _document_row(document: Document, digest: str) -> dict[str, Any]:
    tokens, length = file_tokens(document)
    return {
        "source": str(document.source),
        "reference": document.reference,
        "digest": digest,
        "owner": document.owner,
        "connection": document.connection,
        "family": family(document),
        "length": length,
        "names": names(document),
        "content": _content(document),
        "tokens": tokens,
    }


def _among(source: str, references: Sequence[str]) -> sa.ColumnElement[bool]:
    return sa.and_(index_documents.c.source == source, index_documents.c.reference.in_(references))


def _document_digest(document: Document) -> str:
    return text_digest(json.dumps([_FORMAT, document.owner, document.connection, _content(document)]))


def text_digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()
