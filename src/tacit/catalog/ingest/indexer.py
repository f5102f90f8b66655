"""Brings everything derived from the catalog up to date with a change: entries, links, keys and search."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.ingest.documents import GOVERNANCE_KINDS, entity_document, query_document, table_document
from tacit.catalog.ingest.forgetting import forget_private_values, forget_quoted_cells
from tacit.catalog.ingest.registry import Registration, new_entry, register_datasets, save_entries
from tacit.catalog.model.keys import keys_of, scope_of
from tacit.catalog.model.mentions import DOTTED_NAME
from tacit.catalog.model.sensitivity import Sensitivity
from tacit.catalog.model.types import MAX_LINEAGE_DEPTH, Entity, SavedQuery, Table
from tacit.catalog.model.urns import canonical_urn, default_name, entry_id, kind_of, parse_field_urn
from tacit.catalog.read.cache import GENERATION, NAMES_GENERATION, Snapshot, Snapshots
from tacit.catalog.read.entities import Entities, context_table, names_of, text_of
from tacit.catalog.read.lineage import downstream_edges
from tacit.catalog.read.masks import with_masks
from tacit.catalog.read.reader import CatalogReader
from tacit.catalog.read.redaction import urns_in
from tacit.config.access import ColumnRules
from tacit.index.documents import Document, Source
from tacit.store.engine import Store
from tacit.store.jobs import Job, Jobs
from tacit.store.rows import KEYS, batches, pairs, select_by
from tacit.store.tables.catalog import entries, keys, links, live, words

if TYPE_CHECKING:
    from tacit.index.index import Index

RELABEL = "catalog.relabel"
MASKS_CHANGED = "masks.changed"
TABLES_REFRESHED = "tables.refreshed"
PERSONAL_DATA_FOUND = "table.personal_data"

_MAX_WORD_CHARS = 200
_WAIT_FOR_SAMPLE_SECONDS = 300
_SYSTEM = Caller.system()
_NAMES = sa.select(entries.c.urn, entries.c.name).where(entries.c.urn.in_(KEYS))
_MASKS = "catalog.masks"
_MAY_HOLD_VALUES = sa.select(entries.c.urn).where(
    entries.c.is_live
    | (entries.c.kind == "query")
    | entries.c.id.in_(sa.select(words.c.entry_id).where(words.c.kind == "value"))
)

Rows = Mapping[Any, set[tuple[Any, ...]]]


class Indexer:
    def __init__(
        self,
        store: Store,
        jobs: Jobs,
        index: Index,
        snapshots: Snapshots,
        reader: CatalogReader,
        entities: Entities,
        sensitivity: Sensitivity,
        inherited_hops: int,
    ) -> None:
        self._store = store
        self._jobs = jobs
        self._index = index
        self._snapshots = snapshots
        self._reader = reader
        self._entities = entities
        self._sensitivity = sensitivity
        self._inherited_hops = inherited_hops

    def refresh(self, urns: Iterable[str], *, announce: bool = True) -> None:
        """Joins the ambient transaction. `announce` tells subscribers which known tables changed."""
        given = {canonical_urn(urn) for urn in urns}
        if not given:
            return
        with self._store.write() as db:
            self._store.lock(GENERATION)
            self._store.bump(GENERATION)
            datasets = {urn for urn in given if kind_of(urn) == "dataset"}
            self._refresh_entities(db, {urn for urn in given - datasets if kind_of(urn)})
            if datasets:
                self._refresh_datasets(db, datasets, announce)

    def relabel(self, job: Job) -> None:
        """A tag or term was renamed, which changes the text and perhaps the sensitivity of all that carry it."""
        with self._store.read() as db:
            carriers = db.scalars(sa.select(links.c.urn).where(links.c.target == job.key)).all()
            assets = db.scalars(sa.select(links.c.target).where(links.c.urn == job.key)).all()
        for batch in batches([*carriers, *assets]):
            job.stopping.check()
            self.refresh(batch, announce=False)

    def follow_masks(self, rules: ColumnRules) -> None:
        """Takes all that is masked for anyone. It is stored, so that a command with no config indexes alike."""
        stored, wanted = self._store.value(_MASKS), rules.model_dump(exclude_defaults=True)
        if stored == wanted:
            return
        with self._store.write() as db:
            if stored is None:
                # What an earlier version sampled was never screened for personal data.
                self._store.lock(GENERATION)
                db.execute(live.update().values(profiled_at=None))
                self._store.bump(GENERATION)
            self._store.set_value(_MASKS, wanted)
            if db.scalar(_MAY_HOLD_VALUES.limit(1)):
                self._jobs.publish(MASKS_CHANGED)

    def remask(self, job: Job) -> None:
        with self._store.read() as db:
            urns = db.scalars(_MAY_HOLD_VALUES).all()
        for batch in batches(urns):
            job.stopping.check()
            self.refresh(batch, announce=False)

    def _refresh_datasets(self, db: sa.Connection, urns: set[str], announce: bool) -> None:
        snapshot = self._snapshots.current()
        registered = register_datasets(self._store, db, snapshot.locator, urns)
        if moved := registered.changed:
            self._store.bump(NAMES_GENERATION)
        affected = urns | moved | registered.showing(urns | moved)
        tables, lost_columns = self._derive(db, snapshot, affected)
        level, seen = (
            {urn for urn in affected if urn in registered.before or _has_notes(tables.get(urn))},
            set(affected),
        )
        is_masking = self.common_masks().active
        for _ in range(MAX_LINEAGE_DEPTH if is_masking else self._inherited_hops):
            level = {downstream for _, downstream in downstream_edges(db, level)} - seen
            seen |= level
            for batch in batches(level):
                self._derive(db, snapshot, batch)
        if is_masking:
            self._refresh_copies_of_values(db, snapshot, tables.values())
        self._jobs.publish(TABLES_REFRESHED)
        if announce:
            self._announce(registered, affected, tables, lost_columns)

    def _refresh_copies_of_values(self, db: sa.Connection, snapshot: Snapshot, tables: Collection[Table]) -> None:
        """A new tag may mask values that are also indexed with a linked table, or with a saved query."""
        if linking := self._reader.masks.linking_to(snapshot.locator, tables):
            self._derive(db, snapshot, linking)
        self._refresh_entities(db, set(snapshot.facets({q.urn for table in tables for q in table.saved_queries})))

    def _derive(
        self, db: sa.Connection, snapshot: Snapshot, urns: Collection[str]
    ) -> tuple[dict[str, Table], dict[str, set[str]]]:
        """The tables as they now are, and the columns that each has lost."""
        tables = {urn: t for urn, t in self._reader.tables(_SYSTEM, snapshot, urns).items() if t.urn == urn}
        forget_private_values(db, tables, self._sensitivity)
        if reworded := forget_quoted_cells(db, tables, self._sensitivity):
            tables |= self._reader.tables(_SYSTEM, self._snapshots.current(), reworded)
        for urn, table in tables.items():
            if table.live and any(column.is_untagged_personal for column in table.columns):
                self._jobs.publish(PERSONAL_DATA_FOUND, urn, delay=0 if table.sampled else _WAIT_FOR_SAMPLE_SECONDS)
        ids = {urn: entry_id(urn) for urn in urns}
        old_words = self._replace(db, words, {ids[u]: _words(tables[u]) if u in tables else set() for u in urns})
        self._replace(db, keys, {ids[urn]: _keys(tables[urn]) if urn in tables else set() for urn in urns})
        promoted = {
            query.urn: (query, table)
            for table in tables.values()
            for query in table.saved_queries
            if query.urn not in snapshot.facets([query.urn])
        }
        new_links = {urn: _links(tables[urn], promoted) if urn in tables else set() for urn in urns}
        old_links = self._replace(db, links, new_links)

        self._index.remove(Source.CATALOG, *(urn for urn in urns if urn not in tables))
        withdrawn = {urn for rows in old_links.values() for relation, urn in rows if relation == "saved_query"}
        self._index.remove(Source.QUERIES, *(withdrawn - promoted.keys()))
        documents = [table_document(table) for table in self._searchable(snapshot, tables)]
        for query, table in promoted.values():
            read = sorted({table.urn, *snapshot.locator.read_by(query.statement, table)})
            documents.append(self._query_document(snapshot, query, read))
        self._index.put_many(documents)
        lost = {
            urn: {word for kind, word in old_words.get(ids[urn], set()) - _words(table) if kind == "column"}
            for urn, table in tables.items()
            if table.columns and ids[urn] in old_words
        }
        return tables, lost

    def _searchable(self, snapshot: Snapshot, tables: Mapping[str, Table]) -> Iterable[Table]:
        """All callers search one index, so it holds no value that is masked for any of them."""
        rules = self.common_masks()
        with_values = [urn for urn, t in tables.items() if t.read_notes or any(c.values for c in t.columns)]
        masked = self._reader.masked_columns(rules, snapshot, with_values) if rules.active else {}
        return with_masks(tables, masked).values()

    def _query_document(self, snapshot: Snapshot, query: SavedQuery, tables: list[str]) -> Document:
        statement = self._reader.masked_sql(self.common_masks(), snapshot, query.statement, tables)
        return query_document(replace(query, statement=statement), tables)

    def common_masks(self) -> ColumnRules:
        """All that is masked for anyone."""
        return ColumnRules.model_validate(self._store.value(_MASKS) or {})

    def _announce(
        self, registered: Registration, urns: set[str], tables: Mapping[str, Table], lost: Mapping[str, set[str]]
    ) -> None:
        if any(urn not in registered.before for urn in registered.after):
            self._jobs.publish("table.added")
        for urn in sorted(urns):
            before, after = registered.before.get(urn), registered.after.get(urn)
            if before is None or before["alias_of"]:
                continue
            if after is None or (before["is_live"] and not after["is_live"]):
                self._jobs.publish("table.dropped", urn, {"urn": urn, "name": before["name"]})
                continue
            for column in sorted(lost.get(urn, ())):
                payload = {"urn": urn, "name": tables[urn].name, "column": column}
                self._jobs.publish("column.dropped", f"{urn}.{column}", payload)
            self._jobs.publish("table.changed", urn, {"urn": urn})

    def _refresh_entities(self, db: sa.Connection, urns: set[str]) -> None:
        if not urns:
            return
        snapshot = self._snapshots.current()
        facets, found = snapshot.facets(urns), self._entities.get(_SYSTEM, snapshot, urns)
        kept = {
            urn: entity
            for urn, entity in found.items()
            if urn in facets or (entity.description and entity.kind != "query")
        }
        old_names = pairs(select_by(db, _NAMES, urns))
        saved = [new_entry(urn, entity.kind, entity.name.lower()[:_MAX_WORD_CHARS]) for urn, entity in kept.items()]
        save_entries(self._store, db, saved, urns - kept.keys())
        self._replace(db, words, {entry_id(urn): _names(kept[urn]) if urn in kept else set() for urn in urns})
        subjects = {
            urn: _subjects(kept[urn], facets[urn].table_urns, snapshot) if urn in facets else [] for urn in urns
        }
        old_links = self._replace(db, links, {urn: {("table", table) for table in subjects[urn]} for urn in urns})

        documents = []
        for urn, entity in kept.items():
            if entity.kind in GOVERNANCE_KINDS:
                documents.append(entity_document(entity, _tables_named(entity, snapshot)))
            elif entity.kind == "query" and entity.statement:
                query = SavedQuery(urn, entity.statement, entity.name, entity.description)
                documents.append(self._query_document(snapshot, query, subjects[urn]))
        self._index.remove(Source.GOVERNANCE, *(urns - kept.keys()))
        self._index.remove(Source.QUERIES, *(urns - found.keys()))
        self._index.put_many(documents)

        for urn in sorted(urns):
            kind, name = kind_of(urn), kept[urn].name if urn in kept else default_name(urn)
            was = old_names.get(urn, default_name(urn).lower())
            if kind in GOVERNANCE_KINDS and (name.lower() != was or kind == "dataProduct"):
                self._jobs.enqueue(RELABEL, urn)
            if kind == "dataProduct":
                self.refresh({table for _, table in old_links.get(urn, ())} - set(subjects[urn]), announce=False)
            if kind == "schemaField":
                self.refresh({*subjects[urn], *(table for _, table in old_links.get(urn, ()))}, announce=False)
            if kind == "glossaryTerm":
                self._jobs.publish("glossary.changed", urn, {"urn": urn, "name": name})

    def _replace(self, db: sa.Connection, table: sa.Table, rows: Rows) -> Rows:
        """Makes these the rows of each key in the table's first column, and returns the rows that were there."""
        key, names = table.c[0], table.c.keys()
        before: dict[Any, set[tuple[Any, ...]]] = defaultdict(set)
        for row in select_by(db, sa.select(table).where(key.in_(KEYS)), rows):
            before[row[0]].add(tuple(row[1:]))
        changed = [owner for owner, wanted in rows.items() if wanted != before.get(owner, set())]
        for batch in batches(owner for owner in changed if owner in before):
            db.execute(table.delete().where(key.in_(batch)))
        if new := [dict(zip(names, (owner, *row), strict=True)) for owner in changed for row in rows[owner]]:
            db.execute(table.insert(), new)
        if changed and table is links:
            self._store.bump(NAMES_GENERATION)
        return dict(before)


def _has_notes(table: Table | None) -> bool:
    return table is not None and any(column.description or column.tags or column.terms for column in table.columns)


def _words(table: Table) -> set[tuple[str, str]]:
    found = {("column", column.name.lower()) for column in table.columns}
    found |= {("value", value.lower()) for column in table.columns if column.values for value in column.values.values}
    return {(kind, word) for kind, word in found if len(word) <= _MAX_WORD_CHARS}


def _names(entity: Entity) -> set[tuple[str, str]]:
    return {
        ("name", name) for name in names_of(entity.urn, entity.name, *entity.synonyms) if len(name) <= _MAX_WORD_CHARS
    }


def _keys(table: Table) -> set[tuple[str, str, str, str, int]]:
    scope = scope_of(table)
    return {
        (key.column, key.name, *scope, int(key.ownership))
        for key in keys_of(table)
        if len(key.column) <= _MAX_WORD_CHARS
    }


def _links(table: Table, promoted: Collection[str]) -> set[tuple[str, str]]:
    found = {("upstream", urn) for urn in table.upstreams}
    found |= {("foreign_key", key.target_urn) for key in table.foreign_keys}
    found |= {("saved_query", query.urn) for query in table.saved_queries if query.urn in promoted}
    found |= {("tag", tag.urn) for tag in table.tags} | {("term", term.urn) for term in table.terms}
    found |= {("tag", tag.urn) for column in table.columns for tag in column.tags}
    found |= {("term", term.urn) for column in table.columns for term in column.terms}
    return found | {("domain", table.domain.urn)} if table.domain else found


def _tables_named(entity: Entity, snapshot: Snapshot) -> list[str]:
    """A full name counts even before its table is known. A shorter one may be any dotted word, so it must exist."""
    text, beside = text_of(entity), context_table(entity, snapshot)
    full_names = (".".join(name.split(".")[:3]) for name in DOTTED_NAME.findall(text.lower()) if name.count(".") >= 2)
    qualified = {urn for name in full_names for urn in snapshot.locator.beside(beside, name)}
    return sorted(qualified | snapshot.tables(urns_in(text, beside, snapshot.locator)).keys())


def _subjects(entity: Entity, declared: Iterable[str], snapshot: Snapshot) -> list[str]:
    """A saved query is about every table that it reads, whatever it declares."""
    if field := parse_field_urn(entity.urn):
        return [field[0]]
    read = snapshot.locator.read_by(entity.statement, context_table(entity, snapshot)) if entity.statement else []
    return sorted({*declared, *read})
