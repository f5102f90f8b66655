"""Candidates on SQLite: FTS5 for words, and a scan in NumPy for vectors."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from tacit.connectors.embedders import Vectors
from tacit.index.backend import Ids, IndexQuery, Point, parse_ids, vectors_generation
from tacit.store.engine import Store
from tacit.store.rows import batches

_DOCUMENT_IDS = "SELECT group_concat(id) FROM index_documents WHERE source = ?"
_POSTINGS = """
    SELECT value, (SELECT group_concat(rowid) FROM index_words WHERE index_words MATCH '"' || value || '"')
    FROM json_each(?)"""
_EMBEDDED = "SELECT group_concat(id) FROM index_chunks WHERE model = ? AND source = ?"
_VECTORS = """
    SELECT c.id, c.document_id, v.vector FROM json_each(?) j
    CROSS JOIN index_chunks c ON c.id = j.value CROSS JOIN index_vectors v ON v.digest = c.digest AND v.model = ?"""
_SPARE_ROWS = 1024
# Of more rows than this, only so many are compared in full: those whose signs agree most with the question's.
_COMPARED = 2000


@dataclass
class _Matrix:
    """The vectors of one source. Rows are only added, so a search can go on reading while it is brought up to date."""

    generation: int
    chunk_ids: Ids
    document_ids: Ids
    """For each row; 0 once its chunk is gone."""
    rows: NDArray[np.int8]
    """A byte for each dimension, with room for more rows after the last."""
    scales: Vectors
    signs: NDArray[np.uint64]
    """A column for each row, holding a bit for each dimension."""
    _places: tuple[Ids, Ids] | None = None

    def places_in(self, documents: Ids) -> Ids:
        """For each row, the place of its document among these, or -1."""
        known = self._places
        if known is None or known[0] is not documents:
            places = np.searchsorted(documents, self.document_ids).clip(max=len(documents) - 1)
            known = self._places = documents, np.where(documents[places] == self.document_ids, places, -1)
        return known[1]


class SqliteBackend:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._matrices: dict[str, _Matrix] = {}
        self._refreshing = threading.Lock()

    def document_ids(self, db: sa.Connection, source: str) -> Ids:
        return np.sort(parse_ids(db.exec_driver_sql(_DOCUMENT_IDS, (source,)).scalar()))

    def postings(self, db: sa.Connection, tokens: Sequence[str]) -> dict[str, Ids]:
        rows = db.exec_driver_sql(_POSTINGS, (json.dumps(tokens, ensure_ascii=False),)).all()
        return {token: parse_ids(listed) for token, listed in rows if listed}

    def nearest(self, db: sa.Connection, probe: IndexQuery) -> dict[int, float]:
        matrix = self._matrix(db, probe)
        places = matrix.places_in(probe.documents)
        rows = np.flatnonzero(np.append(probe.visible, False)[places])
        if len(rows) > _COMPARED:
            differing = np.zeros(len(matrix.chunk_ids), dtype=np.uint16)
            for signs, own in zip(matrix.signs, _signs(probe.vector[np.newaxis])[:, 0], strict=True):
                differing += np.bitwise_count(signs ^ own)
            nearest = rows[np.argpartition(differing[rows], _COMPARED)[:_COMPARED]]
            also = np.zeros(len(probe.documents) + 1, dtype=bool)
            also[np.searchsorted(probe.documents, probe.also)] = True
            rows = np.union1d(nearest, np.flatnonzero(also[places]))
        cosines = np.vecdot(matrix.rows[rows].astype(np.float32), probe.vector) * matrix.scales[rows]
        order = np.argsort(-cosines, kind="stable")
        ids, firsts = np.unique(matrix.document_ids[rows[order]], return_index=True)
        wanted = np.isin(ids, probe.also, kind="sort")
        wanted[np.argsort(firsts)[: probe.count]] = True
        return dict(zip(ids[wanted].tolist(), cosines[order[firsts[wanted]]].tolist(), strict=True))

    def add_points(self, db: sa.Connection, model: str, points: Sequence[Point]) -> None:
        """Each process reads new vectors from the portable rows when it next searches."""

    def optimize(self, db: sa.Connection) -> None:
        db.exec_driver_sql("INSERT INTO index_words (index_words, rank) VALUES ('merge', -500)")

    def _matrix(self, db: sa.Connection, probe: IndexQuery) -> _Matrix:
        generation = self._store.generation(vectors_generation(probe.source))
        matrix = self._matrices.get(probe.source)
        if matrix is None or matrix.generation != generation:
            with self._refreshing:
                matrix = self._matrices.get(probe.source)
                if matrix is None or matrix.generation != generation:
                    matrix = self._matrices[probe.source] = _refreshed(db, probe, matrix, generation)
        return matrix


def _refreshed(db: sa.Connection, probe: IndexQuery, old: _Matrix | None, generation: int) -> _Matrix:
    current = parse_ids(db.exec_driver_sql(_EMBEDDED, (probe.model, probe.source)).scalar())
    width = len(probe.vector)
    if old is None or len(old.chunk_ids) > 2 * len(current) or old.rows.shape[1] != width:
        none = np.empty((0, width), dtype=np.float32)
        old = _Matrix(generation, parse_ids(""), parse_ids(""), none.astype(np.int8), none[:, 0], _signs(none))
    kept = np.isin(old.chunk_ids, current)
    added = current[~np.isin(current, old.chunk_ids)]
    used, rows = len(old.chunk_ids), old.rows
    if used + len(added) > len(rows):
        rows = np.empty((used + len(added) + _SPARE_ROWS + used // 8, width), dtype=np.int8)
        rows[:used] = old.rows[:used]
    chunk_ids, document_ids = [np.where(kept, old.chunk_ids, 0)], [np.where(kept, old.document_ids, 0)]
    scales, signs = [old.scales], [old.signs]
    stored = db.exec_driver_sql(_VECTORS, (json.dumps(added.tolist()), probe.model))
    for batch in batches((row for row in stored if len(row[2]) == probe.vector.nbytes), _SPARE_ROWS):
        vectors = np.frombuffer(b"".join(row[2] for row in batch), dtype="<f4").reshape(-1, width)
        scale = np.maximum(np.abs(vectors).max(axis=1), 1e-9) / np.iinfo(np.int8).max
        rows[used : used + len(batch)] = np.rint(vectors / scale[:, np.newaxis])
        used += len(batch)
        chunk_ids.append(np.array([row[0] for row in batch], dtype=np.int64))
        document_ids.append(np.array([row[1] for row in batch], dtype=np.int64))
        scales.append(scale)
        signs.append(_signs(vectors))
    return _Matrix(generation, np.hstack(chunk_ids), np.hstack(document_ids), rows, np.hstack(scales), np.hstack(signs))


def _signs(vectors: Vectors) -> NDArray[np.uint64]:
    bits = np.packbits(vectors > 0, axis=1)
    return np.ascontiguousarray(np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64).T)
