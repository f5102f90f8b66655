"""Candidates on Postgres: full-text search for words, and pgvector for vectors."""

import hashlib
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, cast

import numpy as np
import sqlalchemy as sa

from tacit.connectors.embedders import Vectors
from tacit.index.backend import Ids, IndexQuery, Point, parse_ids

# Up to this many documents, comparing with all of them is exact and about as quick as the graph.
EXACT_UP_TO = 1500
_MAX_INDEXED_WIDTH = 2000
_CHUNKS_PER_DOCUMENT = 2

_DOCUMENT_IDS = "SELECT string_agg(id::text, ',') FROM index_documents WHERE source = %s"
_POSTINGS = """
    SELECT token, (SELECT string_agg(document_id::text, ',') FROM index_words WHERE words @@ token::tsquery)
    FROM unnest(%s::text[]) token"""
_ADD_POINT = """
    INSERT INTO index_points VALUES (%s, %s, %s, %s::vector)
    ON CONFLICT (chunk_id) DO UPDATE SET space = excluded.space, embedding = excluded.embedding"""
_CLOSEST_CHUNK = """
    SELECT document_id, -min(embedding <#> %(vector)s::vector) AS cosine FROM index_points
    WHERE space = '{space}' AND {among} GROUP BY document_id"""
_BY_GRAPH = """
    SELECT document_id, -(embedding::vector({width}) <#> %(vector)s::vector) FROM index_points
    WHERE space = '{space}' AND document_id <> ALL(%(hidden)s::bigint[])
    ORDER BY embedding::vector({width}) <#> %(vector)s::vector LIMIT {count}"""
# The scan goes on until enough rows have passed the filter, instead of filtering a fixed number.
# They last for one transaction, since a pooler may give the next one to another session.
_SCAN_SETTINGS = "SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL hnsw.ef_search = 100"


class PostgresBackend:
    def document_ids(self, db: sa.Connection, source: str) -> Ids:
        return np.sort(parse_ids(db.exec_driver_sql(_DOCUMENT_IDS, (source,)).scalar()))

    def postings(self, db: sa.Connection, tokens: Sequence[str]) -> dict[str, Ids]:
        rows = db.exec_driver_sql(_POSTINGS, (list(tokens),)).all()
        return {token: parse_ids(listed) for token, listed in rows if listed}

    def nearest(self, db: sa.Connection, probe: IndexQuery) -> dict[int, float]:
        space = _space(probe.source, probe.model, len(probe.vector))
        hidden, shown = probe.documents[~probe.visible], probe.documents[probe.visible]
        given = {"vector": _encoder(db)(probe.vector), "hidden": _array(hidden), "also": _array(probe.also)}
        also = _CLOSEST_CHUNK.format(space=space, among="document_id = ANY(%(also)s::bigint[])")
        if len(shown) > max(EXACT_UP_TO, len(hidden)):
            graph = _BY_GRAPH.format(space=space, width=len(probe.vector), count=probe.count * _CHUNKS_PER_DOCUMENT)
            with cast(Any, db.connection.driver_connection).transaction():
                db.exec_driver_sql(_SCAN_SETTINGS)
                found = _best(db.exec_driver_sql(f"({graph}) UNION ALL ({also})", given))
            if len(found.keys() - set(probe.also.tolist())) >= probe.count // 4:
                return found
        among = "document_id = ANY(%(shown)s::bigint[])" if len(hidden) else "true"
        exact = f"{_CLOSEST_CHUNK.format(space=space, among=among)} ORDER BY cosine DESC LIMIT {probe.count}"
        given["shown"] = _array(shown if len(hidden) else hidden)
        return _best(db.exec_driver_sql(f"({exact}) UNION ALL ({also})", given))

    def add_points(self, db: sa.Connection, model: str, points: Sequence[Point]) -> None:
        rows, widths, encode = [], {}, _encoder(db)
        for point in points:
            vector = np.frombuffer(point.vector, dtype="<f4")
            space = _space(point.source, model, len(vector))
            widths[space] = len(vector)
            rows.append((point.chunk_id, point.document_id, space, encode(vector)))
        db.exec_driver_sql(_ADD_POINT, rows)
        for space, width in widths.items():
            _index_once_large(db, space, width)

    def optimize(self, db: sa.Connection) -> None:
        db.exec_driver_sql("ANALYZE (SKIP_LOCKED) index_documents, index_words, index_chunks, index_points")


def _index_once_large(db: sa.Connection, space: str, width: int) -> None:
    name = f"index_points_{space}"
    if width > _MAX_INDEXED_WIDTH or db.exec_driver_sql("SELECT to_regclass(%s)", (name,)).scalar():
        return
    count = db.exec_driver_sql("SELECT count(*) FROM index_points WHERE space = %s", (space,)).scalar_one()
    if count > EXACT_UP_TO:
        db.exec_driver_sql(
            f"CREATE INDEX {name} ON index_points USING hnsw ((embedding::vector({width})) vector_ip_ops) "
            f"WHERE space = '{space}'"
        )


def _space(source: str, model: str, width: int) -> str:
    """Names the vectors that are searched together. It is hex, so it can be written into a statement."""
    return hashlib.blake2b(f"{source}\n{model}\n{width}".encode(), digest_size=6).hexdigest()


def _encoder(db: sa.Connection) -> Callable[[Vectors], object]:
    """Readies a connection for vectors, once in its life. Imported here, since SQLite never needs it."""
    from pgvector import Vector
    from pgvector.psycopg import register_vector

    if not db.info.get("tacit.vectors"):
        register_vector(cast(Any, db.connection.driver_connection))
        db.info["tacit.vectors"] = True
    return Vector


def _array(ids: Ids) -> str:
    return "{" + ",".join(map(str, ids.tolist())) + "}"


def _best(rows: sa.CursorResult[int, float]) -> dict[int, float]:
    return dict(sorted(((id_, cosine) for id_, cosine in rows.all()), key=itemgetter(1)))
