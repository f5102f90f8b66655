"""Reads glossary terms, tags, domains, data products and saved queries."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.model.facets import Facet
from tacit.catalog.model.merging import union
from tacit.catalog.model.overlay import Overlay, described
from tacit.catalog.model.types import Entity, Table
from tacit.catalog.model.urns import default_name, kind_of
from tacit.catalog.read.cache import Snapshot
from tacit.catalog.read.loading import LabelLoader
from tacit.catalog.read.reader import CatalogReader
from tacit.catalog.read.redaction import scrub, urns_in
from tacit.catalog.read.visibility import LABEL_RELATIONS, Visibility
from tacit.references import TableName
from tacit.store.rows import KEYS, pairs, select_by, starting_with
from tacit.store.tables.catalog import entries, links, words

_CARRIED_KINDS = ("tag", "glossaryTerm", "domain", "query")
_CARRIERS = (
    sa.select(links.c.target, links.c.urn)
    .where(links.c.target.in_(KEYS), links.c.relation.in_((*LABEL_RELATIONS, "saved_query")))
    .order_by(links.c.urn)
)


@dataclass(frozen=True)
class Entities:
    """An entity exists once a source describes it or a table carries it."""

    _reader: CatalogReader
    _visibility: Visibility
    _overlay: Overlay

    def get(self, caller: Caller, snapshot: Snapshot, urns: Collection[str]) -> dict[str, Entity]:
        barred = self._visibility.barred(caller, snapshot)
        wanted = [urn for urn in urns if kind_of(urn) not in ("", "dataset") and urn not in barred]
        facets, carriers = snapshot.facets(wanted), snapshot.names.each("carriers", wanted, _carriers)
        labels = LabelLoader(
            snapshot.facets({urn for f in facets.values() for urn in (f.parent, f.domain, *f.owners) if urn})
        )
        placed = self._overlay.placed_on(caller, wanted) if wanted else {}
        found: dict[str, Entity] = {}
        for urn in wanted:
            tables = [table for table in carriers.get(urn, ()) if table not in barred]
            if urn not in facets and kind_of(urn) == "query":
                if query := self._promoted_queries(caller, snapshot, tables).get(urn):
                    found[urn] = query
            elif urn in facets or tables or placed.get(urn):
                entity = _entity(urn, facets.get(urn, Facet()), labels, tables, barred)
                for change in placed.get(urn, ()):
                    if change.kind == "description":
                        text, knowledge = described(entity.description, change), entity.knowledge + change.references
                        entity = replace(entity, description=text, knowledge=knowledge)
                if caller.has_masks and entity.kind == "query":
                    entity = self._masked(caller, snapshot, entity)
                found[urn] = self._scrubbed(caller, snapshot, entity) if barred else entity
        return found

    def named(self, caller: Caller, snapshot: Snapshot, kind: str, name: str) -> list[Entity]:
        folded = stored_name(name)
        matching = (
            sa.select(entries.c.urn)
            .join(words, words.c.entry_id == entries.c.id)
            .where(words.c.word == folded, words.c.kind == "name", entries.c.kind == kind)
        )
        with snapshot.memo.store.read() as db:
            urns = set(db.scalars(matching))
        urns |= {urn for urn in _in_use(snapshot, kind) if folded in names_of(urn, "")}
        return list(self.get(caller, snapshot, sorted(urns)).values())

    def names(self, caller: Caller, snapshot: Snapshot, kind: str) -> dict[str, str]:
        """The lower-case name of every visible entity of a kind, by URN, in order of name."""
        listing = sa.select(entries.c.urn, entries.c.name).where(entries.c.kind == kind)
        known = snapshot.memo.one("entity names", kind, lambda db: pairs(db.execute(listing)))
        names = {urn: default_name(urn).lower() for urn in _in_use(snapshot, kind)} | known
        barred = self._visibility.barred(caller, snapshot)
        return {urn: names[urn] for urn in sorted(names, key=lambda urn: (names[urn], urn)) if urn not in barred}

    def _promoted_queries(self, caller: Caller, snapshot: Snapshot, tables: list[str]) -> dict[str, Entity]:
        return {
            q.urn: Entity(q.urn, "query", q.name, q.description, table_urns=q.table_urns, statement=q.statement)
            for table in self._reader.tables(caller, snapshot, tables).values()
            for q in table.saved_queries
        }

    def _masked(self, caller: Caller, snapshot: Snapshot, query: Entity) -> Entity:
        urns = (*query.table_urns, *snapshot.locator.read_by(query.statement, context_table(query, snapshot)))
        return replace(query, statement=self._reader.masked_sql(caller.rules.columns, snapshot, query.statement, urns))

    def _scrubbed(self, caller: Caller, snapshot: Snapshot, entity: Entity) -> Entity:
        beside = context_table(entity, snapshot)
        hidden = self._reader.hidden_among(caller, snapshot, urns_in(text_of(entity), beside, snapshot.locator))
        return replace(
            entity,
            description=scrub(entity.description, beside, snapshot.locator, hidden),
            properties={
                key: scrub(value, beside, snapshot.locator, hidden) for key, value in entity.properties.items()
            },
        )


def context_table(entity: Entity, snapshot: Snapshot) -> Table:
    """A stand-in for the table beside which partial names in an entity's text are read."""
    scheme = snapshot.locator.schemes[0]
    default = scheme.urn(TableName(scheme.config.catalog or "_", scheme.config.schema_ or "_", "_"))
    return Table(next(iter(entity.table_urns), default), "")


def text_of(entity: Entity) -> str:
    return "\n".join([entity.description, *entity.properties.values()])


def stored_name(name: str) -> str:
    """`Key Account`, `key_account` and `KeyAccount` are one name. The store keeps this form, so it can't change."""
    return "".join(filter(str.isalnum, name.lower()))


def names_of(urn: str, *names: str) -> set[str]:
    identifier = default_name(urn)
    return {stored_name(name) for name in (*names, identifier, identifier.rpartition(".")[2])} - {""}


def _entity(urn: str, facet: Facet, labels: LabelLoader, carriers: list[str], barred: Collection[str]) -> Entity:
    return Entity(
        urn=urn,
        kind=kind_of(urn),
        name=facet.name or default_name(urn),
        description=facet.description,
        synonyms=facet.synonyms,
        parent=labels.label(facet.parent) if facet.parent else None,
        domain=labels.label(facet.domain) if facet.domain else None,
        owners=tuple(map(labels.owner, facet.owners)),
        properties=facet.properties,
        table_urns=union(([table for table in facet.table_urns if table not in barred], carriers)),
        statement=facet.statement,
        deprecation=facet.deprecation,
    )


def _carriers(db: sa.Connection, urns: list[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for target, table in select_by(db, _CARRIERS, urns):
        found[target].append(table)
    return found


def _in_use(snapshot: Snapshot, kind: str) -> list[str]:
    used = sa.select(links.c.target).where(starting_with(links.c.target, f"urn:li:{kind}:")).distinct()
    return snapshot.names.one("in use", kind, lambda db: list(db.scalars(used))) if kind in _CARRIED_KINDS else []
