"""Keeps the list of entries in step with what the sources hold, and binds live tables to their metadata."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from tacit.catalog.model.locator import UrnLocator
from tacit.catalog.model.urns import entry_id, family, short_name
from tacit.references import parse_dataset_urn
from tacit.store.engine import Store
from tacit.store.rows import KEYS, batches, select_by
from tacit.store.tables.catalog import entries, live, records

Entry = dict[str, Any]

_SOURCES = sa.select(records.c.urn, records.c.source).where(records.c.urn.in_(KEYS), ~records.c.is_removed)
_LIVE = sa.select(live.c.urn, live.c.catalog_name, live.c.schema_name, live.c.table_name).where(live.c.urn.in_(KEYS))
_FAMILIES = sa.select(entries).where(entries.c.family.in_(KEYS))


@dataclass(frozen=True)
class Registration:
    before: dict[str, Entry]
    after: dict[str, Entry]
    """Both cover the whole families of the URNs that were registered."""

    @property
    def changed(self) -> set[str]:
        return {urn for urn in self.before.keys() | self.after.keys() if self.before.get(urn) != self.after.get(urn)}


def register_datasets(store: Store, db: sa.Connection, places: UrnLocator, urns: Collection[str]) -> Registration:
    datasets = {urn: dataset for urn in urns if (dataset := parse_dataset_urn(urn))}
    before = {row.urn: row._asdict() for row in select_by(db, _FAMILIES, set(map(family, datasets.values())))}
    sources = defaultdict(list)
    for urn, source in select_by(db, _SOURCES, datasets):
        sources[urn].append(source)
    crawled = {urn: name for urn, *name in select_by(db, _LIVE, datasets)}
    after = {urn: dict(entry) for urn, entry in before.items() if urn not in datasets}
    for urn, dataset in datasets.items():
        if urn in sources or urn in crawled:
            name = ".".join(crawled[urn]) if urn in crawled else places.name_of(urn).lower()
            after[urn] = new_entry(urn, "dataset", name) | {
                "short_name": short_name(dataset),
                "family": family(dataset),
                "is_live": urn in crawled,
                "is_described": any(not source.startswith("dbt") for source in sources.get(urn, ())),
            }
    families = defaultdict(list)
    for entry in after.values():
        entry |= {"alias_of": None, "candidates": None}
        families[entry["family"]].append(entry)
    for members in families.values():
        _bind(members, places)
    registration = Registration(before, after)
    changed = registration.changed
    save_entries(store, db, [after[urn] for urn in changed if urn in after], changed - after.keys())
    return registration


def new_entry(urn: str, kind: str, name: str) -> Entry:
    blank = {"short_name": "", "family": "", "is_live": False, "is_described": True}
    return {"urn": urn, "id": entry_id(urn), "kind": kind, "name": name, **blank, "alias_of": None, "candidates": None}


def save_entries(store: Store, db: sa.Connection, saved: list[Entry], removed: Collection[str]) -> None:
    for batch in batches(removed):
        db.execute(entries.delete().where(entries.c.urn.in_(batch)))
    if saved:
        insert = store.upsert(entries)
        changes = {name: insert.excluded[name] for name in saved[0] if name not in ("urn", "id")}
        db.execute(insert.on_conflict_do_update(index_elements=["urn"], set_=changes), saved)


def _bind(members: list[Entry], places: UrnLocator) -> None:
    """A live table that nothing describes takes the one entry that differs from it only by a platform instance.

    With several, or one in another environment, it takes none and names them.
    """
    spare = sorted((m for m in members if m["is_described"] and not m["is_live"]), key=lambda member: member["urn"])
    wanting = [member for member in members if member["is_live"] and not member["is_described"]]
    if not spare or not wanting:
        return
    if len(spare) == len(wanting) == 1 and _same_table(wanting[0]["urn"], spare[0]["urn"], places):
        spare[0]["alias_of"] = wanting[0]["urn"]
        return
    for member in wanting:
        member["candidates"] = [candidate["urn"] for candidate in spare]


def _same_table(live_urn: str, other_urn: str, places: UrnLocator) -> bool:
    own, other = parse_dataset_urn(live_urn), parse_dataset_urn(other_urn)
    if own is None or other is None or places.table_name(other):
        return False
    return own.env == other.env and other.name.endswith(f".{own.name}")
