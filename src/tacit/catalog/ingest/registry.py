"""Keeps the list of entries in step with what the sources hold, and binds live tables to their metadata."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from tacit.catalog.model.facets import FACETS
from tacit.catalog.model.locator import UrnLocator
from tacit.catalog.model.siblings import DBT, are_namesakes, siblings_of
from tacit.catalog.model.urns import entry_id, family, short_name
from tacit.references import DatasetUrn, parse_dataset_urn
from tacit.store.engine import Store
from tacit.store.rows import KEYS, batches, select_by
from tacit.store.tables.catalog import entries, live, records, siblings

Entry = dict[str, Any]
Pairs = set[tuple[str, str]]

_FACETS = sa.select(records.c.urn, records.c.facets).where(records.c.urn.in_(KEYS), ~records.c.is_removed)
_SOURCES = sa.select(records.c.urn, records.c.source).where(records.c.urn.in_(KEYS), ~records.c.is_removed)
_LIVE = sa.select(live.c.urn, live.c.catalog_name, live.c.schema_name, live.c.table_name).where(live.c.urn.in_(KEYS))
_FAMILIES = sa.select(entries).where(entries.c.family.in_(KEYS))
_NAMING = sa.select(siblings).where(siblings.c.urn.in_(KEYS))
_NAMED = sa.select(siblings).where(siblings.c.sibling.in_(KEYS))


@dataclass(frozen=True)
class Registration:
    before: dict[str, Entry]
    after: dict[str, Entry]
    """Both cover the whole families, and all the siblings, of the URNs that were registered."""

    @property
    def changed(self) -> set[str]:
        return {urn for urn in self.before.keys() | self.after.keys() if self.before.get(urn) != self.after.get(urn)}

    def showing(self, urns: set[str]) -> set[str]:
        """The tables that show, or showed, the metadata of these as their own."""
        known = [*self.before.values(), *self.after.values()]
        owners = {entry["alias_of"] for entry in known if entry["alias_of"] and entry["urn"] in urns}
        return owners | {entry["urn"] for entry in known if not urns.isdisjoint(entry["borrows"] or ())}


def register_datasets(store: Store, db: sa.Connection, locator: UrnLocator, urns: Collection[str]) -> Registration:
    before, pairs, related = _neighbourhood(db, {*urns, *_save_siblings(db, urns)})
    sources = defaultdict(list)
    for urn, source in select_by(db, _SOURCES, related):
        sources[urn].append(source)
    crawled = {urn: name for urn, *name in select_by(db, _LIVE, related)}
    # A sibling has an entry even if no source describes it: its name may be the only one that says where the table is.
    paired = {urn for pair in pairs for urn in pair}
    after: dict[str, Entry] = {}
    families = defaultdict(list)
    for urn in related:
        if (urn in sources or urn in crawled or urn in paired) and (dataset := parse_dataset_urn(urn)):
            name = ".".join(crawled[urn]) if urn in crawled else locator.name_of(urn).lower()
            is_described = any(not source.startswith("dbt") for source in sources.get(urn, ()))
            after[urn] = new_entry(urn, "dataset", name) | {
                "short_name": short_name(dataset),
                "family": family(dataset),
                "is_live": urn in crawled,
                "is_described": is_described or (urn in paired and urn not in crawled),
            }
            families[after[urn]["family"]].append(after[urn])
    for members in families.values():
        _bind(members, locator)
    for group in _groups(pairs | {(urn, entry["alias_of"]) for urn, entry in after.items() if entry["alias_of"]}):
        _bind_siblings([after[urn] for urn in group], locator)
    registration = Registration(before, after)
    changed = registration.changed
    save_entries(store, db, [after[urn] for urn in changed if urn in after], changed - after.keys())
    return registration


def new_entry(urn: str, kind: str, name: str) -> Entry:
    blank = {"short_name": "", "family": "", "is_live": False, "is_described": True}
    unbound = {"alias_of": None, "candidates": None, "borrows": None}
    return {"urn": urn, "id": entry_id(urn), "kind": kind, "name": name, **blank, **unbound}


def save_entries(store: Store, db: sa.Connection, saved: list[Entry], removed: Collection[str]) -> None:
    for batch in batches(removed):
        db.execute(entries.delete().where(entries.c.urn.in_(batch)))
    if saved:
        insert = store.upsert(entries)
        changes = {name: insert.excluded[name] for name in saved[0] if name not in ("urn", "id")}
        db.execute(insert.on_conflict_do_update(index_elements=["urn"], set_=changes), saved)


def _save_siblings(db: sa.Connection, urns: Collection[str]) -> set[str]:
    """Stores whom the records of these datasets name as siblings, and returns whom they named before."""
    stated = {
        (urn, sibling)
        for urn, facets in select_by(db, _FACETS, urns)
        for sibling in siblings_of(urn, FACETS.decode(facets).values())
    }
    stored = {(row.urn, row.sibling) for row in select_by(db, _NAMING, urns)}
    for urn, sibling in stored - stated:
        db.execute(siblings.delete().filter_by(urn=urn, sibling=sibling))
    if added := stated - stored:
        db.execute(siblings.insert(), [{"urn": urn, "sibling": sibling} for urn, sibling in added])
    return {sibling for _, sibling in stored}


def _neighbourhood(db: sa.Connection, urns: set[str]) -> tuple[dict[str, Entry], Pairs, set[str]]:
    """The entries, sibling pairs and URNs that are reached from these through families and siblings."""
    found: dict[str, Entry] = {}
    pairs: Pairs = set()
    reached: set[str] = set()
    while urns:
        families = {family(dataset) for urn in urns if (dataset := parse_dataset_urn(urn))}
        found |= {row.urn: row._asdict() for row in select_by(db, _FAMILIES, families)}
        new = (urns | found.keys()) - reached
        pairs |= {(row.urn, row.sibling) for query in (_NAMING, _NAMED) for row in select_by(db, query, new)}
        reached |= new
        urns = {urn for pair in pairs for urn in pair} - reached
    return found, pairs, reached


def _groups(pairs: Pairs) -> Iterator[set[str]]:
    """Siblings of siblings are one group: a dbt model and a Trino table may each name only the table beneath."""
    neighbours = defaultdict(set)
    for one, other in pairs:
        neighbours[one].add(other)
        neighbours[other].add(one)
    while neighbours:
        group, waiting = set(), [next(iter(neighbours))]
        while waiting:
            group.add(urn := waiting.pop())
            waiting += neighbours.pop(urn, ())
        yield group


def _bind_siblings(members: list[Entry], locator: UrnLocator) -> None:
    """Those that a connection can query stay tables, and the rest become other names of one of them.

    Where several can be queried, each also shows what is known of its namesakes in the group.
    """
    datasets = {m["urn"]: parse_dataset_urn(m["urn"]) or DatasetUrn("", "") for m in members}
    platforms = {scheme.platform for scheme in locator.schemes}

    def preference(member: Entry) -> tuple[bool, bool, bool, int, str]:
        platform = datasets[member["urn"]].platform
        return not member["is_live"], platform == DBT, platform not in platforms, len(member["urn"]), member["urn"]

    members = sorted(members, key=preference)
    tables = [m for m in members if m["is_live"] or locator.table_name(datasets[m["urn"]])] or members[:1]
    for member in members:
        namesakes = [table for table in tables if are_namesakes(table["urn"], member["urn"])]
        owner = member if member in tables else (namesakes or tables)[0]
        if owner is not member:
            member["alias_of"] = member["alias_of"] or owner["urn"]
        for table in namesakes:
            if table["urn"] not in (member["urn"], member["alias_of"]):
                table["borrows"] = [*(table["borrows"] or ()), member["urn"]]


def _bind(members: list[Entry], locator: UrnLocator) -> None:
    """A live table that nothing describes takes the one entry that differs from it only by a platform instance.

    With several, or one in another environment, it takes none and names them.
    """
    spare = sorted((m for m in members if m["is_described"] and not m["is_live"]), key=lambda member: member["urn"])
    wanting = [member for member in members if member["is_live"] and not member["is_described"]]
    if not spare or not wanting:
        return
    if len(spare) == len(wanting) == 1 and _same_table(wanting[0]["urn"], spare[0]["urn"], locator):
        spare[0]["alias_of"] = wanting[0]["urn"]
        return
    for member in wanting:
        member["candidates"] = [candidate["urn"] for candidate in spare]


def _same_table(live_urn: str, other_urn: str, locator: UrnLocator) -> bool:
    own, other = parse_dataset_urn(live_urn), parse_dataset_urn(other_urn)
    if own is None or other is None or locator.table_name(other):
        return False
    return own.env == other.env and other.name.endswith(f".{own.name}")
