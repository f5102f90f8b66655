"""Executable definitions: validated against the engine, and kept by the reference of what owns them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import Kind, SqlDefinition, StoredDefinition
from tacit.definitions.validation import Validator
from tacit.references import FACT_PREFIXES, PAGE_PREFIX
from tacit.store.cache import Cached
from tacit.store.tables.definitions import definitions as definitions_table
from tacit.text.terms import term_words

if TYPE_CHECKING:
    import sqlalchemy as sa

    from tacit.catalog.catalog import Catalog
    from tacit.catalog.model.types import Table
    from tacit.catalog.services import CatalogServices
    from tacit.core import Core
    from tacit.query.services import QueryServices
    from tacit.store.engine import Store

_GENERATION = "definitions"
_MAX_TEXT_CHARS = 2000


class _Row(NamedTuple):
    reference: str
    private_to: str | None
    table_dropped: bool
    definition: SqlDefinition


@dataclass
class _Snapshot:
    by_reference: dict[str, list[_Row]] = field(default_factory=lambda: defaultdict(list))
    by_table: dict[str, list[_Row]] = field(default_factory=lambda: defaultdict(list))
    joining: dict[str, list[_Row]] = field(default_factory=lambda: defaultdict(list))
    by_first_word: dict[str, list[tuple[tuple[str, ...], _Row]]] = field(default_factory=lambda: defaultdict(list))


class Definitions:
    """Writes join the ambient transaction. Reads show what the caller's layers and tables allow.

    Whether the owning page or fact is withheld is for the reader to ask of its own service.
    """

    def __init__(self, store: Store, catalog: Catalog, validator: Validator) -> None:
        self._store = store
        self._catalog = catalog
        self._validator = validator
        self._snapshot = Cached(store, _GENERATION, _load)

    def validate(self, caller: Caller, definitions: Iterable[SqlDefinition]) -> list[SqlDefinition]:
        """Complete each and try it on the engine, so not inside a write. Raises `InvalidArguments` for a wrong one."""
        return [self._validator.validate(caller, definition) for definition in definitions]

    def put(self, reference: str, definitions: Sequence[SqlDefinition], *, private_to: str | None = None) -> None:
        """Replace what the reference defines. `private_to` is the only user who may see them."""
        rows = [
            {
                "reference": reference,
                "position": position,
                "private_to": private_to,
                "table_urn": definition.urn,
                "table_dropped": False,
                "definition": asdict(definition),
            }
            for position, definition in enumerate(self._validator.complete(each) for each in definitions)
        ]
        with self._store.write() as db:
            self.remove(reference)
            if rows:
                db.execute(definitions_table.insert(), rows)
                self._store.bump(_GENERATION)

    def remove(self, reference: str) -> None:
        with self._store.write() as db:
            if db.execute(definitions_table.delete().where(definitions_table.c.reference == reference)).rowcount:
                self._store.bump(_GENERATION)

    def note_dropped(self, urn: str) -> None:
        """A table that is merely not crawled yet must not look dropped, so a real drop is recorded."""
        with self._store.write() as db:
            on_table = definitions_table.update().where(definitions_table.c.table_urn == urn)
            if db.execute(on_table.values(table_dropped=True)).rowcount:
                self._store.bump(_GENERATION)

    def of(self, caller: Caller, references: Iterable[str]) -> dict[str, list[StoredDefinition]]:
        """By owner. References that define nothing are absent."""
        by_reference = self._snapshot.get().by_reference
        found: dict[str, list[StoredDefinition]] = {}
        for stored in self._shown(caller, [row for each in set(references) for row in by_reference.get(each, ())]):
            found.setdefault(stored.reference, []).append(stored)
        return found

    def on_tables(self, caller: Caller, urns: Collection[str]) -> list[StoredDefinition]:
        by_table = self._snapshot.get().by_table
        return self._shown(caller, [row for urn in dict.fromkeys(urns) for row in by_table.get(urn, ())])

    def of_kinds(
        self, caller: Caller, kinds: Collection[Kind], urns: Collection[str] | None = None
    ) -> list[StoredDefinition]:
        """On these tables, or on any."""
        by_table = self._snapshot.get().by_table
        rows = (row for urn in (by_table if urns is None else urns) for row in by_table.get(urn, ()))
        return self._shown(caller, [row for row in rows if row.definition.kind in kinds])

    def join_rules(self, caller: Caller, urns: Collection[str]) -> list[SqlDefinition]:
        """Those that start or end at one of these tables."""
        joining = self._snapshot.get().joining
        rows = dict.fromkeys(row for urn in urns for row in joining.get(urn, ()))
        return [stored.definition for stored in self._shown(caller, list(rows))]

    def named_in(self, caller: Caller, text: str) -> list[StoredDefinition]:
        """Those whose term, or a synonym of it, occurs in a question or a statement."""
        by_first_word, words = self._snapshot.get().by_first_word, term_words(text[:_MAX_TEXT_CHARS])
        rows = (
            row
            for position, word in enumerate(words)
            for term, row in by_first_word.get(word, ())
            if words[position : position + len(term)] == term
        )
        return self._shown(caller, list(dict.fromkeys(rows)))

    def _shown(self, caller: Caller, rows: list[_Row]) -> list[StoredDefinition]:
        rows = [row for row in rows if row.private_to in (None, caller.user_id) and _in_layers(caller, row.reference)]
        if not rows:
            return []
        if self._catalog.access.is_limited(caller):
            rows = [row for row in rows if self._may_run(caller, row.definition)]
        urns = {row.definition.urn for row in rows}
        tables = self._catalog.tables(caller, urns)
        return [
            StoredDefinition(row.reference, row.definition, _missing(row, tables.get(row.definition.urn)))
            for row in rows
        ]

    def _may_run(self, caller: Caller, definition: SqlDefinition) -> bool:
        reachable = not definition.connection or caller.allows_connection(definition.connection)
        return reachable and self._catalog.access.allows_definitions(caller, [definition])


def _load(db: sa.Connection) -> _Snapshot:
    snapshot = _Snapshot()
    in_order = definitions_table.select().order_by(definitions_table.c.reference, definitions_table.c.position)
    for each in db.execute(in_order):
        definition = SqlDefinition.from_stored(each.definition)
        row = _Row(each.reference, each.private_to, each.table_dropped, definition)
        snapshot.by_reference[row.reference].append(row)
        snapshot.by_table[definition.urn].append(row)
        for urn in (definition.urn, definition.target_urn) if definition.kind == "joins" else ():
            snapshot.joining[urn].append(row)
        for term in map(term_words, (definition.term, *definition.synonyms)):
            if term and definition.is_term:
                snapshot.by_first_word[term[0]].append((term, row))
    return snapshot


def _in_layers(caller: Caller, reference: str) -> bool:
    if reference.startswith(PAGE_PREFIX):
        return caller.sees_pages
    return caller.sees_memory if reference.startswith(FACT_PREFIXES) else caller.sees_catalog


def _missing(row: _Row, table: Table | None) -> tuple[str, ...]:
    if table is None or not table.live:
        return (f"the table {row.definition.table}",) if row.table_dropped else ()
    return tuple(f"the column {name}" for name in row.definition.columns if table.columns and not table.column(name))


def build_definitions(core: Core, query: QueryServices, catalog: CatalogServices) -> Definitions:
    definitions = Definitions(core.store, catalog.catalog, Validator(query, catalog.catalog))
    catalog.catalog.join_rules.append(definitions.join_rules)
    core.jobs.subscribe("table.dropped", "definitions", lambda job: definitions.note_dropped(job.key))
    return definitions
