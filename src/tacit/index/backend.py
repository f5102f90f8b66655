"""What the two stores do differently: lists of documents by token, and nearness by vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from tacit.connectors.embedders import Vectors

Ids = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Point:
    """A chunk with its vector."""

    chunk_id: int
    document_id: int
    source: str
    vector: bytes


@dataclass(frozen=True, slots=True)
class IndexQuery:
    """A search by vector among those `documents` of a source that are `visible`."""

    source: str
    model: str
    vector: Vectors
    documents: Ids
    visible: Mask
    count: int
    also: Ids
    """Documents whose cosine is wanted even if they are not among the nearest."""


class Backend(Protocol):
    def document_ids(self, db: sa.Connection, source: str) -> Ids:
        """In ascending order."""

    def postings(self, db: sa.Connection, tokens: Sequence[str]) -> dict[str, Ids]:
        """The documents filed under each token. A token that has none may be left out."""

    def nearest(self, db: sa.Connection, probe: IndexQuery) -> dict[int, float]:
        """The cosine of each document's closest chunk, for the nearest documents and for `probe.also`."""

    def add_points(self, db: sa.Connection, model: str, points: Sequence[Point]) -> None:
        """Make these chunks searchable by vector, in the caller's write."""

    def optimize(self, db: sa.Connection) -> None:
        """Called after many documents have changed."""


def parse_ids(listed: str | None) -> Ids:
    """Ids travel as one comma-separated value, which is many times quicker than a row for each."""
    return np.fromstring(listed or "", dtype=np.int64, sep=",")


def vectors_generation(source: str) -> str:
    return f"index.{source}.vectors"
