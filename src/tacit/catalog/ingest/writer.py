"""Stores what imports and syncs bring, each source apart from the others."""

import logging
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tacit.catalog.ingest.aspects import ASPECTS_BY_ENTITY, EntityAspects, MalformedAspect, clean, read_aspect
from tacit.catalog.ingest.indexer import Indexer
from tacit.catalog.model.facets import FACETS, Facets, digest_of
from tacit.catalog.model.progress import IngestProgress
from tacit.catalog.model.urns import MAX_URN_CHARS, canonical_urn, kind_of
from tacit.catalog.read.cache import GENERATION
from tacit.store.engine import Store
from tacit.store.rows import BATCH, KEYS, batches, pairs, select_by, starting_with
from tacit.store.tables.catalog import entries, records

log = logging.getLogger(__name__)

Amendment = Callable[[Facets], Facets]

# SQLite does not queue the writers of other processes: without a gap, a running server would never get its turn.
_PAUSE_SECONDS = 0.02
# DataHub has these even of an entity that something merely mentioned.
_AUTOMATIC = {"status", "dataPlatformInstance"}
_OF_SOURCE = records.c.source == sa.bindparam("source_name")
_DIGESTS = sa.select(records.c.source_urn, records.c.digest).where(_OF_SOURCE, records.c.source_urn.in_(KEYS))
_TABLES = sa.select(sa.func.coalesce(entries.c.alias_of, entries.c.urn)).where(entries.c.urn.in_(KEYS))
_STORED = sa.select(records.c.source_urn, records.c.facets).where(_OF_SOURCE, records.c.source_urn.in_(KEYS))


@dataclass(frozen=True)
class CatalogWriter:
    """A full pass is `begin`, then `write` for each batch, then `sweep`. A pass that never sweeps removes nothing."""

    _store: Store
    _indexer: Indexer
    _progress: IngestProgress

    def begin(self, source: str) -> str:
        """The id of a new pass. A pass is resumed by writing with its id again."""
        self._progress.started(source)
        return uuid.uuid4().hex

    def write(self, source: str, entities: Iterable[EntityAspects], *, run: str | None = None) -> int:
        """Replaces what this source says about each entity, a batch at a time. Returns how many changed."""
        return self.write_facets(source, {entity.urn: _facets(entity) for entity in entities}, run=run)

    def write_facets(self, source: str, entities: Mapping[str, Facets], *, run: str | None = None) -> int:
        """As `write`. An entity that is soft-deleted, or of which nothing is said, leaves."""
        return sum(self._write_batch(source, dict(batch), run) for batch in batches(entities.items()))

    def amend(self, source: str, changes: Mapping[str, Sequence[Amendment]]) -> int:
        """Changes single aspects and keeps the rest. Search shows the changes once `settle` has run."""
        with self._store.write() as db:
            self._store.lock(GENERATION)
            stored = {row.source_urn: row.facets for row in select_by(db, _STORED, changes, source_name=source)}
            rows = []
            for urn, amendments in changes.items():
                facets = FACETS.decode(stored[urn]) if urn in stored else {}
                for amend in amendments:
                    facets = amend(facets)
                rows.append(_row(source, urn, facets, None, pending=True))
            return len(self._save(db, source, rows))

    def settle(self, source: str) -> Iterator[int]:
        """Indexes what `amend` changed, also in an earlier run that was cut short. Yields the size of each batch."""
        for urns in self._pages(source, records.c.is_pending):
            with self._store.write() as db:
                self._indexer.refresh(urns)
                db.execute(records.update().where(_these(source, urns)).values(is_pending=False))
            yield len(urns)
            time.sleep(_PAUSE_SECONDS)

    def mark(self, source: str, urns: Iterable[str], run: str) -> None:
        """Keeps these through the sweep without writing them again."""
        with self._store.write() as db:
            for batch in batches(urns):
                db.execute(records.update().where(_these(source, batch)).values(run=run))

    def remove(self, source: str, urns: Iterable[str]) -> int:
        removed = 0
        for batch in batches(urns):
            with self._store.write() as db:
                self._store.lock(GENERATION)
                gone = db.scalars(records.delete().where(_these(source, batch)).returning(records.c.urn)).all()
                self._indexer.refresh(gone)
            removed += len(gone)
        return removed

    def sweep(self, source: str, run: str) -> int:
        """Ends a full pass: what it neither wrote nor marked is gone from the source."""
        removed = sum(self.remove(source, urns) for urns in self._pages(source, records.c.run.is_distinct_from(run)))
        self._progress.finished(source)
        return removed

    def urns(self, source: str, kind: str) -> list[str]:
        """The entities of one kind that this source describes."""
        return [urn for page in self._pages(source, starting_with(records.c.urn, f"urn:li:{kind}:")) for urn in page]

    def count_tables(self, urns: Iterable[str]) -> int:
        """How many tables these datasets are, siblings being one."""
        with self._store.read() as db:
            return len({table for (table,) in select_by(db, _TABLES, map(canonical_urn, urns))})

    def fail(self, source: str, error: str) -> None:
        self._progress.failed(source, error)

    def _write_batch(self, source: str, entities: Mapping[str, Facets], run: str | None) -> int:
        kept = {
            urn: facets
            for urn, facets in entities.items()
            if is_kept(urn) and facets.keys() - _AUTOMATIC and not _is_removed(facets)
        }
        rows = [_row(source, urn, facets, run, pending=False) for urn, facets in kept.items()]
        with self._store.write() as db:
            changed = self._save(db, source, rows)
            if run:
                self.mark(source, kept.keys() - changed, run)
            self._indexer.refresh(changed)
            return len(changed) + self.remove(source, entities.keys() - kept.keys())

    def _save(self, db: sa.Connection, source: str, rows: list[dict[str, object]]) -> set[str]:
        self._store.lock(GENERATION)
        urns = [row["source_urn"] for row in rows]
        digests = pairs(select_by(db, _DIGESTS, urns, source_name=source))
        changed = [row for row in rows if digests.get(row["source_urn"]) != row["digest"]]
        if changed:
            insert = self._store.upsert(records)
            values: dict[str, object] = {
                name: insert.excluded[name] for name in ("digest", "is_removed", "is_pending", "facets")
            }
            # A write outside any pass keeps the mark of the pass that is under way.
            values["run"] = sa.func.coalesce(insert.excluded.run, records.c.run)
            db.execute(insert.on_conflict_do_update(index_elements=["source", "source_urn"], set_=values), changed)
            self._store.bump(GENERATION)
        return {str(row["source_urn"]) for row in changed}

    def _pages(self, source: str, condition: sa.ColumnElement[bool]) -> Iterator[list[str]]:
        matching = sa.select(records.c.source_urn).where(records.c.source == source, condition)
        last = ""
        while True:
            with self._store.read() as db:
                page = matching.where(records.c.source_urn > last).order_by(records.c.source_urn).limit(BATCH)
                urns = list(db.scalars(page))
            if not urns:
                return
            last = urns[-1]
            yield urns


def is_kept(urn: str) -> bool:
    """Whether the catalog has a place for this entity."""
    return len(urn) <= MAX_URN_CHARS and kind_of(urn) in ASPECTS_BY_ENTITY and clean(urn) == urn


def _facets(entity: EntityAspects) -> Facets:
    facets = {}
    for name, aspect in entity.aspects.items():
        try:
            if facet := read_aspect(name, aspect):
                facets[name] = facet
        except MalformedAspect as error:
            log.warning("The %s aspect of %s was left out: %s", name, entity.urn, error)
    return facets


def _is_removed(facets: Facets) -> bool:
    return not facets or any(facet.removed for facet in facets.values())


def _row(source: str, urn: str, facets: Facets, run: str | None, *, pending: bool) -> dict[str, object]:
    encoded = FACETS.encode(dict(sorted(facets.items())))
    return {
        "source": source,
        "source_urn": urn,
        "urn": canonical_urn(urn),
        "digest": digest_of(encoded),
        "run": run,
        "is_removed": _is_removed(facets),
        "is_pending": pending,
        "facets": encoded,
    }


def _these(source: str, urns: list[str]) -> sa.ColumnElement[bool]:
    return sa.and_(records.c.source == source, records.c.source_urn.in_(urns))
