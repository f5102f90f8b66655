"""Executable definitions: validated against the engine, and kept by the reference of what owns them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import Kind, SqlDefinition, StoredDefinition
from tacit.definitions import rivals
from tacit.definitions.validation import Validator
from tacit.references import FACT_PREFIXES, PAGE_PREFIX
from tacit.store.cache import Cached
from tacit.store.tables.definitions import definitions as definitions_table
from tacit.text.terms import term_key, term_keys, term_words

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
    live_instead: _Row | None = None
    """For a rival, the definition of its term that is live."""


@dataclass
class _Snapshot:
    by_reference: dict[str, list[_Row]] = field(default_factory=lambda: defaultdict(list))
    by_table: dict[str, list[_Row]] = field(default_factory=lambda: defaultdict(list))
    rivals: list[_Row] = field(default_factory=list)
    joining: dict[str, list[_Row]] = field(default_factory=lambda: defaultdict(list))
    by_first_word: dict[str, list[tuple[tuple[str, ...], _Row]]] = field(default_factory=lambda: defaultdict(list))


class Definitions:
    """Writes join the ambient transaction. Reads show what the caller's layers and tables allow."""

    def __init__(self, store: Store, catalog: Catalog, validator: Validator) -> None:
        self._store = store
        self._catalog = catalog
        self._validator = validator
        self._snapshot = Cached(store, _GENERATION, _load)
        # Pages and facts are built on this service, so they say afterwards which of them a caller is not given.
        self.hidden_owners: Callable[[Caller, Set[str]], Set[str]] = lambda caller, references: frozenset()

    def validate(self, caller: Caller, definitions: Iterable[SqlDefinition]) -> list[SqlDefinition]:
        """Complete each and try it on the engine, so not inside a write. Raises `InvalidArguments` for a wrong one."""
        return [self._validator.validate(caller, definition) for definition in definitions]

    def put(self, reference: str, definitions: Sequence[SqlDefinition], *, private_to: str | None = None) -> None:
        """Replace what the reference defines. `private_to` is the only user who may see them."""
        completed = [self._validator.complete(each) for each in definitions]
        with self._store.write() as db:
            self.remove(reference)
            rows = [
                {
                    "reference": reference,
                    "position": position,
                    "private_to": private_to,
                    "table_urn": definition.urn,
                    "table_dropped": False,
                    "definition": asdict(definition),
                    "term_key": term_key(definition.term) if definition.is_term else "",
                    "is_rival": private_to is None and rivals.is_taken(db, reference, definition),
                }
                for position, definition in enumerate(completed)
            ]
            if rows:
                db.execute(definitions_table.insert(), rows)
                self._store.bump(_GENERATION)

    def remove(self, reference: str) -> None:
        deleting = definitions_table.delete().where(definitions_table.c.reference == reference)
        with self._store.write() as db:
            if removed := db.execute(deleting.returning(definitions_table)).all():
                self._store.bump(_GENERATION)
                # Not at once: the same transaction may put an edited or corrected definition in its place.
                terms = {row.definition["term"] for row in removed if row.term_key and row.private_to is None}
                self._store.after_commit(partial(self._promote_rivals, terms))

    def conflicts(self, caller: Caller) -> list[StoredDefinition]:
        """The definitions that are not live, because their term already had another."""
        return [each for each in self._shown(caller, self._snapshot.get().rivals, rivals_too=True) if each.conflict]

    def set_rivals(self, listed: Sequence[tuple[str, str]]) -> None:
        """Makes exactly these (reference, term) pairs the rivals among the definitions of their terms."""
        with self._store.write() as db:
            keys = {key for _, term in listed for key in term_keys(term)}
            db.execute(definitions_table.update().where(definitions_table.c.term_key.in_(keys)).values(is_rival=False))
            for reference, term in listed:
                rivals.mark(db, reference, term, is_rival=True)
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
        rows = [row for each in set(references) for row in by_reference.get(each, ())]
        for stored in self._delivered(caller, rows, rivals_too=True):
            found.setdefault(stored.reference, []).append(stored)
        return found

    def on_tables(self, caller: Caller, urns: Collection[str]) -> list[StoredDefinition]:
        by_table = self._snapshot.get().by_table
        return self._delivered(caller, [row for urn in dict.fromkeys(urns) for row in by_table.get(urn, ())])

    def of_kinds(
        self, caller: Caller, kinds: Collection[Kind], urns: Collection[str] | None = None
    ) -> list[StoredDefinition]:
        """On these tables, or on any."""
        by_table = self._snapshot.get().by_table
        rows = (row for urn in (by_table if urns is None else urns) for row in by_table.get(urn, ()))
        return self._delivered(caller, [row for row in rows if row.definition.kind in kinds])

    def join_rules(self, caller: Caller, urns: Collection[str]) -> list[SqlDefinition]:
        """Those that start or end at one of these tables."""
        joining = self._snapshot.get().joining
        rows = dict.fromkeys(row for urn in urns for row in joining.get(urn, ()))
        return [stored.definition for stored in self._delivered(caller, list(rows))]

    def named_in(self, caller: Caller, text: str) -> list[StoredDefinition]:
        """Those whose term, or a synonym of it, occurs in a question or a statement."""
        by_first_word, words = self._snapshot.get().by_first_word, term_words(text[:_MAX_TEXT_CHARS])
        rows = (
            row
            for position, word in enumerate(words)
            for term, row in by_first_word.get(word, ())
            if words[position : position + len(term)] == term
        )
        return self._delivered(caller, list(dict.fromkeys(rows)))

    def _promote_rivals(self, terms: Collection[str]) -> None:
        with self._store.read() as db:
            if not rivals.free_to_go_live(db, terms):
                return
        with self._store.write() as db:
            for row in rivals.free_to_go_live(db, terms):
                rivals.mark(db, row.reference, row.definition["term"], is_rival=False)
            self._store.bump(_GENERATION)

    def _delivered(self, caller: Caller, rows: list[_Row], *, rivals_too: bool = False) -> list[StoredDefinition]:
        shown = self._shown(caller, rows, rivals_too=rivals_too)
        hidden = self.hidden_owners(caller, {each.reference for each in shown}) if shown else ()
        return [each for each in shown if each.reference not in hidden]

    def _shown(self, caller: Caller, rows: list[_Row], *, rivals_too: bool = False) -> list[StoredDefinition]:
        rows = [row for row in rows if row.private_to in (None, caller.user_id) and _in_layers(caller, row.reference)]
        if not rows:
            return []
        if is_limited := self._catalog.access.is_limited(caller):
            rows = [row for row in rows if self._may_run(caller, row.definition)]
        tables = self._catalog.tables(caller, {row.definition.urn for row in rows})
        shown = []
        for row in rows:
            live, conflict = row.live_instead, ""
            in_force = next(iter(self._shown(caller, [live])), None) if live else None
            if in_force:
                # The live one's page or fact may be barred, though its SQL is not.
                owner = "something else" if is_limited else in_force.reference
                conflict = (
                    f'Its definition of "{row.definition.term}" is not in force: {owner} defined that term first.'
                )
            if rivals_too or not conflict:
                missing = _missing(row, tables.get(row.definition.urn))
                shown.append(StoredDefinition(row.reference, row.definition, missing, conflict, in_force))
        return shown

    def _may_run(self, caller: Caller, definition: SqlDefinition) -> bool:
        reachable = not definition.connection or caller.allows_connection(definition.connection)
        return reachable and self._catalog.access.allows_definitions(caller, [definition])


def _load(db: sa.Connection) -> _Snapshot:
    snapshot = _Snapshot()
    columns = definitions_table.c
    live: dict[str, list[_Row]] = defaultdict(list)
    for each in db.execute(definitions_table.select().order_by(columns.is_rival, columns.reference, columns.position)):
        definition = SqlDefinition.from_stored(each.definition)
        row = _Row(each.reference, each.private_to, each.table_dropped, definition)
        if each.term_key and row.private_to is None:
            others = (other for key in sorted(term_keys(definition.term)) for other in live[key])
            holders = (other for other in others if other.reference != row.reference)
            if holder := next((other for other in holders if rivals.are_rivals(definition, other.definition)), None):
                row = row._replace(live_instead=holder)
            (snapshot.rivals if holder else live[each.term_key]).append(row)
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
