"""The in-memory cache of one source, valid for one generation: a few numbers for each document."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from tacit.index import tuning
from tacit.index.backend import Backend, Ids, Mask
from tacit.index.documents import Source
from tacit.index.tokens import Use, abbreviates, short_names, token, uses_in
from tacit.index.writer import DOCUMENTS, stored_document
from tacit.store.rows import batches
from tacit.store.tables.index import index_documents, index_entities

Strengths = NDArray[np.float32]

_SHORTEST_AVERAGE = 60
_CACHED_POSTINGS = 1_000_000
_ENTRY_COST = 40
_CACHED_LOOKUPS = 512
_BATCH = 2000
_NOBODY = -2
_ROW = np.dtype(
    [("id", "i8"), ("length", "f4"), ("owner", "i8"), ("connection", "i8"), ("family", "i8"), ("name", "i8")]
)
_NAME = np.dtype([("key", "i8"), ("id", "i8")])
_FILED_ON = sa.select(index_entities.c.document_id).where(
    index_entities.c.urn.in_(sa.bindparam("urns", expanding=True))
)


@dataclass(frozen=True, slots=True)
class Scope:
    """What one caller may see."""

    user_id: str
    allows_connection: Callable[[str], bool]
    barred_urns: frozenset[str] = frozenset()


class SourceCache:
    """Documents are addressed by their place in `ids`. Texts are held as hashes, except for owners and connections."""

    def __init__(
        self,
        source: str,
        generation: int,
        rows: NDArray[np.void],
        names: NDArray[np.void],
        codes: dict[str, int],
        short: set[str],
    ) -> None:
        self.source = source
        self.generation = generation
        self.ids: Ids = np.ascontiguousarray(rows["id"])
        self.families: Ids = np.ascontiguousarray(rows["family"])
        self.first_names: Ids = np.ascontiguousarray(rows["name"])
        self._rows = rows
        self._names = names
        self._name_keys = np.ascontiguousarray(names["key"])
        self._codes = codes
        self._short_names = short
        self._short_by_initial: dict[str, list[str]] = {}
        for name in sorted(short):
            self._short_by_initial.setdefault(name[0], []).append(name)
        self._shared: Mask = rows["owner"] == _NOBODY
        used = set(np.unique(rows["connection"]).tolist())
        self._connections = [name for name, code in codes.items() if code in used]
        average = max(float(rows["length"].mean()) if len(rows) else 0, _SHORTEST_AVERAGE)
        self._dilution = 1 - tuning.LENGTH_WEIGHT + tuning.LENGTH_WEIGHT * rows["length"] / average
        self._postings: dict[str, tuple[Ids, Strengths]] = {}
        self._postings_size = 0
        self._about: dict[frozenset[str], Ids] = {}

    @classmethod
    def empty(cls, source: str) -> "SourceCache":
        return cls(source, 0, np.empty(0, _ROW), np.empty(0, _NAME), {}, set())

    def refreshed(self, db: sa.Connection, backend: Backend, generation: int) -> "SourceCache":
        """A new cache, for which only the documents that are new get read."""
        current = backend.document_ids(db, self.source)
        added = current[~np.isin(current, self.ids)].tolist()
        rows, names = [self._rows[np.isin(self.ids, current)]], [self._names[np.isin(self._names["id"], current)]]
        codes, short = dict(self._codes), set(self._short_names)

        def code(text: str | None) -> int:
            return _NOBODY if text is None else codes.setdefault(text, len(codes))

        column = index_documents.c
        select = sa.select(column.id, column.length, column.owner, column.connection, column.family, column.names)
        for batch in batches(added, _BATCH):
            found = db.execute(select.where(column.id.in_(batch))).all()
            rows.append(
                np.array([(r[0], r[1], code(r[2]), code(r[3]), hash(r[4]), hash(tuple(r[5][:1]))) for r in found], _ROW)
            )
            names.append(np.array([(hash(key), row[0]) for row in found for key in row[5]], _NAME))
            if self.source == Source.CATALOG:
                for row in db.execute(DOCUMENTS, {"ids": batch}):
                    short |= short_names(stored_document(row))
        all_rows, all_names = np.concatenate(rows), np.concatenate(names)
        by_id, by_key = np.argsort(all_rows["id"], kind="stable"), np.argsort(all_names["key"], kind="stable")
        return SourceCache(self.source, generation, all_rows[by_id], all_names[by_key], codes, short)

    def visible(self, db: sa.Connection, scope: Scope, connection: str | None = None) -> Mask:
        """With `connection`, only the documents of that one."""
        mask: Mask = self._shared.copy()
        if scope.user_id in self._codes:
            mask |= self._rows["owner"] == self._codes[scope.user_id]
        if connection is not None:
            mask &= self._rows["connection"] == self._codes.get(connection, -1)
        for name in self._connections:
            if not scope.allows_connection(name):
                mask &= self._rows["connection"] != self._codes[name]
        if scope.barred_urns:
            mask[self.about(db, scope.barred_urns)] = False
        return mask

    def about(self, db: sa.Connection, urns: frozenset[str]) -> Ids:
        """The places of the documents that are filed on any of these."""
        if (places := self._about.get(urns)) is None:
            ids = [id_ for batch in batches(urns, _BATCH) for id_ in db.scalars(_FILED_ON, {"urns": batch})]
            if len(self._about) >= _CACHED_LOOKUPS:
                self._about = {}
            places = self._about[urns] = self.places(np.unique(np.array(ids, dtype=np.int64)))
        return places

    def places(self, ids: Ids) -> Ids:
        """Ids that are not in this cache are left out."""
        places = np.searchsorted(self.ids, ids)
        inside = places < len(self.ids)
        return np.asarray(places[inside][self.ids[places[inside]] == ids[inside]], dtype=np.int64)

    def named(self, keys: Iterable[str]) -> dict[str, Ids]:
        """The places of the documents that answer to each name key, for the keys that have any."""
        listed = list(keys)
        hashes = np.array([hash(key) for key in listed], dtype=np.int64)
        starts, ends = np.searchsorted(self._name_keys, hashes), np.searchsorted(self._name_keys, hashes, "right")
        return {listed[i]: self.places(self._names["id"][starts[i] : ends[i]]) for i in np.flatnonzero(ends > starts)}

    def abbreviations_of(self, word: str) -> list[str]:
        return [short for short in self._short_by_initial.get(word[0], ()) if abbreviates(short, word)]

    def postings(self, db: sa.Connection, backend: Backend, words: Iterable[str]) -> dict[str, tuple[Ids, Strengths]]:
        """For each word, the places of the documents that use it, and how strongly, from 0 to 1."""
        if self._postings_size > _CACHED_POSTINGS:
            self._postings, self._postings_size = {}, 0
        cache, wanted = self._postings, set(words)
        if missing := [word for word in wanted if word not in cache]:
            uses = uses_in(self.source)
            lists = backend.postings(db, [token(self.source, use, word) for word in missing for use in uses])
            for word in missing:
                cache[word] = self._weigh({use: lists.get(token(self.source, use, word)) for use in uses})
                self._postings_size += _ENTRY_COST + len(cache[word][0])
        return {word: cache[word] for word in wanted}

    def _weigh(self, lists: dict[Use, Ids | None]) -> tuple[Ids, Strengths]:
        found = {use: self.places(ids) for use, ids in lists.items() if ids is not None}
        if not found:
            return self.ids[:0], self._dilution[:0]
        strength = np.zeros(len(self.ids), dtype=np.float32)
        for use, count in ((Use.ANYWHERE, 1), (Use.REPEATED, tuning.REPEATED_COUNT)):
            if use in found:
                strength[found[use]] = count / (count + self._dilution[found[use]])
        for use, gain in (
            (Use.TITLE, tuning.TITLE_STRENGTH),
            (Use.FRAGMENT, tuning.FRAGMENT_STRENGTH),
            (Use.HINT, tuning.HINT_STRENGTH),
        ):
            if use in found:
                strength[found[use]] += gain * (1 - strength[found[use]])
        places = np.flatnonzero(strength)
        return places, strength[places]
