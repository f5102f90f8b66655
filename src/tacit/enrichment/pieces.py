"""Context in pieces, each of which is sent whole or not at all, and their assembly into blocks."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from tacit.text.output import compact_json

_CATALOG_KEYS = (
    *("semantic_context", "metadata_reference", "compact_context", "tables", "note", "units", "deprecations"),
    *("column_context", "column_context_note", "inheritance_sources", "additional_tables", "column_values"),
    *("semantic_fallback", "query_context"),
)
_BLOCKS = (
    ("warnings",),
    _CATALOG_KEYS,
    ("curated_query_context",),
    ("storage_context",),
    ("proven_queries",),
    ("memory_context", "memory_context_omitted", "memory_context_note"),
    ("rules", "knowledge_pages", "definitions"),
    ("context_note",),
)
_KEY_OVERHEAD = 8


class Rank(IntEnum):
    """What is given room first."""

    WARNING = 0
    ESSENTIAL = 1
    TABLE = 2
    KNOWLEDGE = 3
    COLUMN = 4
    EXTRA = 5


@dataclass(slots=True)
class Piece:
    """`value` goes under the result's `key`: as all of it, as its `entry` of a map, or `listed` as an item."""

    key: str
    value: Any
    rank: Rank
    entry: str | None = None
    listed: bool = False
    identity: str = ""
    """What it is known by from call to call. A piece without one is sent every time."""
    served: Sequence[str] = ()
    passages: Sequence[str] = ()
    """The keys of the passages that it holds, each of which is sent once under a handle."""
    size: int = field(init=False)
    _encoded: bytes = field(init=False)

    def __post_init__(self) -> None:
        self._encoded = compact_json(self.value).encode()
        self.size = len(self._encoded) + len(self.entry or "") + 4

    @property
    def digest(self) -> str:
        return hashlib.blake2b(self._encoded, digest_size=8).hexdigest()

    @property
    def is_catalog(self) -> bool:
        return self.key in (*_CATALOG_KEYS, "curated_query_context", "storage_context")


def fit(pieces: Iterable[Piece], budget: int) -> tuple[list[Piece], list[Piece]]:
    """The pieces that have room, by rank and then in order, and those that don't."""
    kept, left_out, keys = [], [], set()
    for piece in sorted(pieces, key=lambda piece: piece.rank):
        size = piece.size + (0 if piece.key in keys else len(piece.key) + _KEY_OVERHEAD)
        if size <= budget:
            budget -= size
            keys.add(piece.key)
            kept.append(piece)
        else:
            left_out.append(piece)
    return kept, left_out


def assemble(pieces: Iterable[Piece]) -> list[dict[str, Any]]:
    values: dict[str, Any] = {}
    for piece in pieces:
        if piece.listed:
            values.setdefault(piece.key, []).append(piece.value)
        elif piece.entry is not None:
            values.setdefault(piece.key, {})[piece.entry] = piece.value
        else:
            values[piece.key] = piece.value
    blocks = ({key: values[key] for key in keys if key in values} for keys in _BLOCKS)
    return [block for block in blocks if block]
