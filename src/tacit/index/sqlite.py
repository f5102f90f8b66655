"""Candidates on SQLite: FTS5 for words, and an exact scan in NumPy for vectors."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from tacit.connectors.embedders import Vectors
from tacit.index.backend import Ids, IndexQuery, Point, parse_ids, vectors_generation
from tacit.store.engine import Store

_DOCUMENT_IDS = "SELECT group_concat(id) FROM index_documents WHERE source = ?"
_POSTINGS = """
    SELECT value, (SELECT group_concat(rowid) FROM index_words WHERE index_words MATCH '"' || value || '"')
    FROM json_each(?)"""
_EMBEDDED = "SELECT group_concat(id) FROM index_chunks WHERE model = ? AND source = ?"
_VECTORS = """
    SELECT c.id, c.document_id, v.vector FROM json_each(?) j
    CROSS JOIN index_chunks c ON c.id = j.value CROSS JOIN index_vectors v ON v.digest = c.digest AND v.model = ?"""
_SPARE_ROWS = 1024


@dataclass(frozen=True)
class _Matrix:
    """The vectors of one source. Rows are only added, so a search can go on reading while it is brought up to date."""

    generation: int
    chunk_ids: Ids
    document_ids: Ids
    """For each row; 0 once its chunk is gone."""
    rows: Vectors
    """With room for more after the last."""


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
        cosines = np.vecdot(matrix.rows[: len(matrix.chunk_ids)], probe.vector)
        places = np.searchsorted(probe.documents, matrix.document_ids).clip(max=len(probe.documents) - 1)
        usable = (probe.documents[places] == matrix.document_ids) & probe.visible[places]
        best = np.full(len(probe.documents), -np.inf, dtype=np.float32)
        np.maximum.at(best, places[usable], cosines[usable])
        top = np.argpartition(-best, min(probe.count, len(best)) - 1)[: probe.count]
        wanted = np.concatenate([top, np.searchsorted(probe.documents, probe.also)])
        wanted = wanted[np.isfinite(best[wanted])]
        return dict(zip(probe.documents[wanted].tolist(), best[wanted].tolist(), strict=True))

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
        old = _Matrix(generation, parse_ids(""), parse_ids(""), np.empty((0, width), dtype=np.float32))
    kept = np.isin(old.chunk_ids, current)
    added = current[~np.isin(current, old.chunk_ids)]
    used, rows = len(old.chunk_ids), old.rows
    if used + len(added) > len(rows):
        rows = np.empty((used + len(added) + _SPARE_ROWS + used // 8, width), dtype=np.float32)
        rows[:used] = old.rows[:used]
    chunk_ids, document_ids = list[int](), list[int]()
    for chunk_id, document_id, vector in db.exec_driver_sql(_VECTORS, (json.dumps(added.tolist()), probe.model)):
        if len(vector) == rows.itemsize * width:
            rows[used + len(chunk_ids)] = np.frombuffer(vector, dtype="<f4")
            chunk_ids.append(chunk_id)
            document_ids.append(document_id)
    return _Matrix(
        generation,
        np.concatenate([np.where(kept, old.chunk_ids, 0), np.array(chunk_ids, dtype=np.int64)]),
        np.concatenate([np.where(kept, old.document_ids, 0), np.array(document_ids, dtype=np.int64)]),
        rows,
    )
