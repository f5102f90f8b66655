"""Reads stored rows and composes them into tables. Knows nothing of callers or promoted facts."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from tacit.catalog.model.facets import FACET, FACETS, PROFILE, ColumnProfile, Facet, FieldNote, Profile
from tacit.catalog.model.locator import UrnLocator
from tacit.catalog.model.merging import merge, merge_profiles, precedence, union
from tacit.catalog.model.sensitivity import screened
from tacit.catalog.model.types import (
    AssertionResult,
    Column,
    DataContract,
    Incident,
    Label,
    Location,
    Owner,
    SavedQuery,
    Table,
)
from tacit.catalog.model.units import with_units
from tacit.catalog.model.urns import canonical_urn, default_name, kind_of, storage_of
from tacit.catalog.read.attached import failing, with_column_entities
from tacit.catalog.read.derivation import read_prose
from tacit.references import DatasetUrn, TableName, parse_dataset_urn
from tacit.store.rows import KEYS, Row, select_by
from tacit.store.tables.catalog import entries, links, live, records

Variants = tuple[Table, ...]
"""One table as each connection that has it sees it, the preferred connection first."""

_ENTRIES = sa.select(entries.c.urn, entries.c.alias_of, entries.c.candidates, entries.c.borrows).where(
    entries.c.urn.in_(KEYS)
)
_ALIASES = sa.select(entries.c.urn, entries.c.alias_of).where(entries.c.alias_of.in_(KEYS))
_LIVE = sa.select(live).where(live.c.urn.in_(KEYS))
_RECORDS = sa.select(records.c.urn, records.c.source, records.c.source_urn, records.c.facets).where(
    records.c.urn.in_(KEYS), ~records.c.is_removed
)
_ABOUT = sa.select(links.c.urn, links.c.target).where(links.c.target.in_(KEYS), links.c.relation == "table")
_NO_PROFILE = ColumnProfile()
_NOTHING = Facet()
_PROPERTY = "urn:li:structuredProperty:"
# What dbt ingestion notes of its own run, which would lengthen every result on the table.
_BOOKKEEPING = re.compile(r"(?:dbt|manifest)_\w+|catalog_(?:schema|version|type)|node_type|language")


@dataclass
class _Described:
    """Everything that imports and syncs say about one URN."""

    facet: Facet = _NOTHING
    sources: tuple[str, ...] = ()
    spellings: tuple[str, ...] = ()
    source_urn: str | None = None
    rivals: tuple[str, ...] = ()
    """Spellings that one source has as separate entities, and that were therefore not used."""


@dataclass
class _Parts:
    urn: str
    candidates: tuple[str, ...]
    borrowed: tuple[str, ...]
    aliases: list[str] = field(default_factory=list)
    live: list[Row] = field(default_factory=list)
    about: list[str] = field(default_factory=list)
    described: _Described = field(default_factory=_Described)


def load_facets(db: sa.Connection, urns: Iterable[str]) -> dict[str, Facet]:
    """Terms, tags and other entities that are not tables."""
    return {urn: _describe(urn, rows, ()).facet for urn, rows in _records(db, urns).items()}


def load_tables(
    db: sa.Connection, locator: UrnLocator, urns: Collection[str], spelling: str = ""
) -> dict[str, Variants]:
    """By canonical URN; an alias gives the table it stands for. `spelling` chooses among rival entities."""
    found = {row.urn: row for row in select_by(db, _ENTRIES, urns)}
    found |= {row.urn: row for row in select_by(db, _ENTRIES, {r.alias_of for r in found.values() if r.alias_of})}
    parts = {
        urn: _Parts(urn, tuple(row.candidates or ()), tuple(row.borrows or ()))
        for urn, row in found.items()
        if not row.alias_of
    }
    owner = {urn: urn for urn in parts}
    for row in select_by(db, _ALIASES, parts):
        parts[row.alias_of].aliases.append(row.urn)
        owner[row.urn] = row.alias_of
    for row in select_by(db, _LIVE, parts):
        parts[row.urn].live.append(row)
    for row in select_by(db, _ABOUT, owner):
        parts[owner[row.target]].about.append(row.urn)
    stored = _records(db, {*owner, *(urn for part in parts.values() for urn in part.borrowed)})
    for urn, part in parts.items():
        if rows := [row for key in (urn, *part.aliases, *part.borrowed) for row in stored.get(key, ())]:
            part.described = _describe(urn, rows, [spelling] if spelling else locator.spellings(urn))

    attached = LabelLoader(load_facets(db, {urn for part in parts.values() for urn in part.about}))
    pointed_to = {urn for part in parts.values() for urn in _pointed_to(part.described.facet)}
    tables_of = {row.urn: row.alias_of for row in select_by(db, _ENTRIES, pointed_to) if row.alias_of}
    for urn, part in parts.items():
        facet = with_column_entities(part.described.facet, attached.of_kind("schemaField", part.about))
        part.described.facet = _repointed(facet, urn, tables_of | dict.fromkeys(part.borrowed, urn))

    facets = {**attached.facets, **load_facets(db, {urn for part in parts.values() for urn in _mentioned(part)})}
    labels = LabelLoader(facets | load_facets(db, {urn for facet in facets.values() for urn in facet.assertions}))
    tables: dict[str, Variants] = defaultdict(tuple)
    for table in read_prose(db, locator, [t for part in parts.values() for t in _compose(part, locator, labels)]):
        tables[table.urn] += (with_units(table),)
    return {urn: tables[owner[urn]] for urn in urns if urn in owner}


@dataclass(frozen=True)
class LabelLoader:
    """Names for the URNs that an entity mentions."""

    facets: Mapping[str, Facet]

    def label(self, urn: str) -> Label:
        facet = self.facets.get(urn, _NOTHING)
        return Label(urn, facet.name or default_name(urn), facet.description)

    def all(self, urns: Iterable[str]) -> tuple[Label, ...]:
        return tuple(map(self.label, urns))

    def owner(self, urn: str) -> Owner:
        email = self.facets.get(urn, _NOTHING).email
        return Owner(urn, "group" if kind_of(urn) == "corpGroup" else "user", self.label(urn).name, email)

    def contract(self, facet: Facet) -> DataContract:
        results = tuple(
            AssertionResult(urn, kind, self.facets.get(urn, _NOTHING).state or "UNKNOWN")
            for urn, kind in facet.assertions.items()
        )
        seen = {result.status for result in results}
        status = "FAILING" if "FAILING" in seen else "PASSING" if seen == {"PASSING"} else facet.state or "ACTIVE"
        return DataContract(status, results)

    def of_kind(self, kind: str, urns: Iterable[str]) -> list[tuple[str, Facet]]:
        return [(urn, self.facets[urn]) for urn in sorted(set(urns)) if urn in self.facets and kind_of(urn) == kind]


def _records(db: sa.Connection, urns: Iterable[str]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in select_by(db, _RECORDS, urns):
        grouped[row.urn].append(row)
    return grouped


def _describe(urn: str, rows: list[Row], preferred: Collection[str]) -> _Described:
    """`rows` are the records of `urn`, and of its aliases and siblings."""
    by_entity = defaultdict(list)
    for row in sorted(rows, key=lambda row: (precedence(row.source), row.urn != urn, row.source_urn)):
        by_entity[row.source, row.urn].append(row)
    used, rivals = [], []
    for spellings in by_entity.values():
        chosen = spellings if len(spellings) == 1 else [row for row in spellings if row.source_urn in preferred][:1]
        used += chosen
        rivals += [row.source_urn for row in spellings if row not in chosen]
    own = [row for row in used if row.urn.partition(",")[0] == urn.partition(",")[0]]
    decoded = [(row in own, FACETS.decode(row.facets).values()) for row in used]
    return _Described(
        facet=merge([list(facets if is_own else map(_from_another_platform, facets)) for is_own, facets in decoded]),
        sources=tuple(dict.fromkeys(row.source for row in used)),
        spellings=tuple(row.source_urn for row in used),
        source_urn=next((row.source_urn for row in own if not row.source.startswith("dbt")), None),
        rivals=tuple(rivals),
    )


def _from_another_platform(facet: Facet) -> Facet:
    """A sibling's type, such as dbt's `Model`, does not say whether the table is a view."""
    properties = {key: value for key, value in facet.properties.items() if not _BOOKKEEPING.fullmatch(key)}
    return replace(facet, sub_types=(), properties=properties)


def _pointed_to(facet: Facet) -> tuple[str, ...]:
    return (*facet.upstreams, *(key.target_urn for key in facet.foreign_keys))


def _repointed(facet: Facet, urn: str, tables_of: Mapping[str, str]) -> Facet:
    """Lineage and keys name tables, not their siblings. Lineage between siblings is none."""
    if tables_of.keys().isdisjoint(_pointed_to(facet)):
        return facet
    steps = (replace(s, upstream_urn=tables_of.get(s.upstream_urn, s.upstream_urn)) for s in facet.column_lineage)
    keys = (replace(key, target_urn=tables_of.get(key.target_urn, key.target_urn)) for key in facet.foreign_keys)
    return replace(
        facet,
        upstreams=union([[tables_of.get(upstream, upstream) for upstream in facet.upstreams]]),
        column_lineage=union([[step for step in steps if step.upstream_urn != urn]]),
        foreign_keys=union([keys]),
    )


def _mentioned(part: _Parts) -> tuple[str, ...]:
    facet = part.described.facet
    on_columns = (field.tags + field.terms for field in facet.fields if field.tags or field.terms)
    others = [*filter(None, [facet.domain]), *(_PROPERTY + name for name in facet.structured_properties)]
    return union((facet.tags, facet.terms, facet.owners, others, *on_columns))


def _compose(part: _Parts, locator: UrnLocator, labels: LabelLoader) -> Variants:
    described, facet = part.described, part.described.facet
    dataset = parse_dataset_urn(part.urn) or DatasetUrn("", part.urn)
    contracts = [about for _, about in labels.of_kind("dataContract", part.about)]
    contracted = {urn for contract in contracts for urn in contract.assertions}
    table = Table(
        urn=part.urn,
        name=dataset.name,
        platform=dataset.platform,
        aliases=tuple(
            urn
            for urn in union((part.aliases, described.spellings))
            if urn != part.urn and canonical_urn(urn) not in part.borrowed
        ),
        source_urn=described.source_urn,
        storage=storage_of(dataset),
        description=facet.description,
        primary_key=facet.primary_key,
        foreign_keys=facet.foreign_keys,
        sub_types=facet.sub_types,
        view_definition=facet.statement,
        owners=tuple(map(labels.owner, facet.owners)),
        tags=labels.all(facet.tags),
        terms=labels.all(facet.terms),
        domain=labels.label(facet.domain) if facet.domain else None,
        data_products=labels.all(urn for urn, _ in labels.of_kind("dataProduct", part.about)),
        properties=facet.properties,
        structured_properties=facet.structured_properties,
        property_titles={
            name: title
            for name in facet.structured_properties
            if (title := labels.facets.get(_PROPERTY + name, _NOTHING).name)
        },
        links=facet.links,
        deprecation=facet.deprecation,
        incidents=tuple(
            Incident(urn, about.name, about.category, about.description, "ACTIVE", about.modified_at)
            for urn, about in labels.of_kind("incident", part.about)
            if about.state != "RESOLVED"
        )
        + failing(labels.of_kind("assertion", set(part.about) - contracted)),
        contract=labels.contract(contracts[0]) if contracts else None,
        saved_queries=tuple(
            SavedQuery(urn, about.statement, about.name, about.description, about.category, about.table_urns)
            for urn, about in labels.of_kind("query", part.about)
            if about.statement
        ),
        upstreams=tuple(urn for urn in facet.upstreams if urn != part.urn),
        column_lineage=facet.column_lineage,
        row_count=facet.profile.row_count if facet.profile else None,
        last_modified=facet.modified_at,
        sources=described.sources,
        candidates=described.rivals + part.candidates,
    )
    if rows := locator.in_order(part.live):
        return tuple(_as_crawled(table, facet, row, labels) for row in rows)
    table = replace(table, columns=_columns(facet.fields, facet.profile, labels))
    located = (
        replace(table, location=at, connections=(at.connection,), name=f"{at.catalog}.{at.schema}.{at.table}")
        for at in locator.locate(dataset)
    )
    return tuple(located) or (replace(table, name=locator.name_of(part.urn)),)


def _as_crawled(table: Table, facet: Facet, row: Row, labels: LabelLoader) -> Table:
    """The engine decides which columns exist and their types; the other sources describe them."""
    crawled = FACET.decode(row.facet)
    profile = merge_profiles([PROFILE.decode(row.profile) if row.profile else None, facet.profile])
    notes = {note.name.lower(): note for note in facet.fields}
    nested = defaultdict(list)
    for note in facet.fields:
        if note.nested:
            nested[note.name.lower().partition(".")[0]].append(note)
    fields = []
    for column in crawled.fields:
        if found := notes.get(column.name.lower()):
            column = replace(
                found,
                name=column.name,
                type=column.type,
                description=_described(found.description, column.description, crawled.read_notes.get(column.name)),
                nullable=column.nullable and found.nullable,
                nested=False,
                field_path=found.field_path or (found.name if found.name != column.name else ""),
            )
        fields += [column, *nested.get(column.name.lower(), ())]
    return replace(
        table,
        name=str(TableName(row.catalog_name, row.schema_name, row.table_name)),
        location=Location(row.connection, row.catalog_name, row.schema_name, row.table_name),
        live=True,
        read_notes=crawled.read_notes,
        sampled=row.profiled_at is not None,
        connections=(row.connection,),
        description=_described(table.description, crawled.description, crawled.read_notes.get("")),
        primary_key=table.primary_key or crawled.primary_key,
        foreign_keys=union((table.foreign_keys, crawled.foreign_keys)),
        columns=_columns(fields or facet.fields, profile, labels),
        sub_types=union((table.sub_types, crawled.sub_types)),
        properties={**crawled.properties, **table.properties},
        row_count=profile.row_count if profile else None,
        observations=profile.observations if profile else (),
        sources=("crawl", *table.sources),
    )


def _described(documented: str, comment: str, read_note: str | None) -> str:
    """The catalog's description replaces the engine's comment, but not the part that says how a file was read."""
    return f"{documented}\n\n{read_note}" if documented and read_note else documented or comment


def _columns(fields: Iterable[FieldNote], profile: Profile | None, labels: LabelLoader) -> tuple[Column, ...]:
    profiles = profile.columns if profile else {}
    columns: dict[str, Column] = {}
    for note in fields:
        folded = note.name.lower()
        # A union type lists one path once for each of its members.
        if folded in columns and columns[folded].description:
            continue
        seen = screened(profiles.get(folded, _NO_PROFILE), note.name, note.type)
        columns[folded] = Column(
            name=note.name,
            type=note.type,
            description=note.description,
            nullable=note.nullable,
            nested=note.nested,
            field_path=note.field_path or note.name,
            tags=labels.all(note.tags) if note.tags else (),
            terms=labels.all(note.terms) if note.terms else (),
            properties=note.properties,
            values=seen.values,
            range=seen.range,
            number_range=seen.number_range,
            unique=seen.unique,
            personal=seen.personal,
        )
    return tuple(columns.values())
