"""Gives a caller stored tables with promoted facts and inherited notes, less whatever is barred."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.model.overlay import Overlay, apply_overlay
from tacit.catalog.model.sensitivity import Sensitivity, without_values
from tacit.catalog.model.types import Label, SavedQuery, Table
from tacit.catalog.model.units import with_units
from tacit.catalog.model.urns import canonical_urn
from tacit.catalog.read.cache import Snapshot
from tacit.catalog.read.derivation import read_prose, with_tagged_deprecation
from tacit.catalog.read.inheritance import Inheritor
from tacit.catalog.read.loading import LabelLoader, Variants
from tacit.catalog.read.masks import MaskFinder, with_masks, without_literals
from tacit.catalog.read.redaction import linked_urns, named_urns, redact, without_opaque_view
from tacit.catalog.read.visibility import Visibility
from tacit.config.access import ColumnRules
from tacit.store.rows import KEYS, select_by
from tacit.store.tables.catalog import entries

_EXISTING = sa.select(entries.c.urn).where(entries.c.urn.in_(KEYS))


@dataclass(frozen=True)
class CatalogReader:
    _visibility: Visibility
    _overlay: Overlay
    _inheritor: Inheritor
    _sensitivity: Sensitivity
    masks: MaskFinder

    def tables(
        self, caller: Caller, snapshot: Snapshot, urns: Iterable[str], connection: str | None = None
    ) -> dict[str, Table]:
        """By each URN as it was given."""
        canonical = {urn: canonical_urn(urn) for urn in urns}
        tables = self.finish(caller, snapshot, snapshot.tables(set(canonical.values())), connection)
        return {given: tables[urn] for given, urn in canonical.items() if urn in tables}

    def finish(
        self, caller: Caller, snapshot: Snapshot, stored: Mapping[str, Variants], connection: str | None = None
    ) -> dict[str, Table]:
        locator = snapshot.locator
        chosen = self._visibility.choose(caller, snapshot, stored, connection)
        own = self._placed(caller, snapshot, chosen)

        def any_upstreams(urns: Collection[str]) -> dict[str, Table]:
            return self._placed(caller, snapshot, {urn: forms[0] for urn, forms in snapshot.tables(urns).items()})

        def open_upstreams(urns: Collection[str]) -> dict[str, Table]:
            return any_upstreams(set(urns) - self._visibility.hidden(caller, snapshot, urns))

        tables = self._inheritor.inherit(own, locator, any_upstreams)
        # A tag inherited from a barred table is not shown, but it still keeps the values back.
        private = {urn: self._sensitivity.private_columns(table) for urn, table in tables.items()}
        if self._visibility.restricts(caller, locator):
            tables = self._redacted(caller, snapshot, self._inheritor.inherit(own, locator, open_upstreams))
        # Stored tables have their units already. A promoted or inherited note may state more.
        tables = {urn: with_tagged_deprecation(t if t is chosen[urn] else with_units(t)) for urn, t in tables.items()}
        if caller.has_masks:
            rules = caller.rules.columns
            tables = with_masks(tables, self.masked_columns(rules, snapshot, tables))
            tables = {urn: self._with_masked_queries(rules, snapshot, table) for urn, table in tables.items()}
        return {urn: without_values(table, private[urn]) if private[urn] else table for urn, table in tables.items()}

    def masked_columns(self, rules: ColumnRules, snapshot: Snapshot, urns: Iterable[str]) -> dict[str, frozenset[str]]:
        """Lower-case names, by canonical URN. Judged on all that is known, on any connection and whoever may see it."""

        def placed(tables: dict[str, Table]) -> dict[str, Table]:
            return self._placed(Caller.system(), snapshot, tables)

        def read(wanted: Collection[str]) -> dict[str, Table]:
            return placed({urn: forms[0] for urn, forms in snapshot.tables(wanted).items()})

        def find(forms: Variants) -> frozenset[str]:
            tables = (placed({form.urn: form})[form.urn] for form in forms)
            return frozenset().union(*(self.masks.find(rules, snapshot.locator, table, read) for table in tables))

        return snapshot.memo.each(
            ("masked", rules.model_dump_json()),
            set(urns),
            lambda _, missing: {urn: find(forms) for urn, forms in snapshot.tables(missing).items()},
        )

    def masked_sql(self, rules: ColumnRules, snapshot: Snapshot, sql: str, urns: Iterable[str]) -> str:
        """A statement on these tables, without its literals if it names one of their masked columns."""
        if not (rules.active and sql):
            return sql
        return without_literals(sql, set().union(*self.masked_columns(rules, snapshot, urns).values()))

    def private_columns(self, snapshot: Snapshot, urn: str) -> set[str]:
        """Judged on all that is known: a tag that is inherited from a barred table counts too."""
        table = self.tables(Caller.system(), snapshot, [urn]).get(urn)
        if table is None:
            return set()
        return self._sensitivity.private_columns(table) | {c.name.lower() for c in table.columns if c.personal}

    def hidden_among(self, caller: Caller, snapshot: Snapshot, guesses: Collection[str]) -> set[str]:
        """Of names found in prose, those that are real tables and barred."""
        real = snapshot.names.each(
            "exists", guesses, lambda db, urns: {row.urn: True for row in select_by(db, _EXISTING, urns)}
        )
        return self._visibility.hidden(caller, snapshot, real)

    def _with_masked_queries(self, rules: ColumnRules, snapshot: Snapshot, table: Table) -> Table:
        def masked(query: SavedQuery) -> SavedQuery:
            urns = (table.urn, *query.table_urns, *snapshot.locator.read_by(query.statement, table))
            return replace(query, statement=self.masked_sql(rules, snapshot, query.statement, urns))

        return replace(table, saved_queries=tuple(map(masked, table.saved_queries))) if table.saved_queries else table

    def _redacted(self, caller: Caller, snapshot: Snapshot, tables: dict[str, Table]) -> dict[str, Table]:
        locator = snapshot.locator
        tables = {urn: without_opaque_view(table) for urn, table in tables.items()}
        related = {urn: linked_urns(table, locator) for urn, table in tables.items()}
        named = {urn: named_urns(table, locator) for urn, table in tables.items()}
        hidden = self._visibility.hidden(caller, snapshot, set().union(*related.values()))
        hidden |= self.hidden_among(caller, snapshot, set().union(*named.values()))
        return {urn: redact(table, locator, hidden & (related[urn] | named[urn])) for urn, table in tables.items()}

    def _placed(self, caller: Caller, snapshot: Snapshot, tables: dict[str, Table]) -> dict[str, Table]:
        placed = (
            self._overlay.placed_on(caller, [urn for table in tables.values() for urn in table.urns]) if tables else {}
        )
        if not placed:
            return tables

        def label(urn: str) -> Label:
            return LabelLoader(snapshot.facets([urn])).label(urn)

        def with_facts(table: Table) -> Table:
            changes = tuple(change for urn in table.urns for change in placed.get(urn, ()))
            if not changes:
                return table
            with snapshot.memo.store.read() as db:
                return read_prose(db, snapshot.locator, [apply_overlay(table, changes, label)])[0]

        return {urn: with_facts(table) for urn, table in tables.items()}
