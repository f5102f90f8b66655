"""The one answer to "may this caller know of this?".

Whatever cites a barred table, connection or API operation is barred too, and so is whatever holds SQL that reads a
barred table. Pages, facts, definitions, changesets and search all ask here.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import SqlDefinition
from tacit.catalog.model.mentions import DATASET_URN, DOTTED_NAME
from tacit.catalog.model.naming import Naming
from tacit.catalog.model.urns import canonical_urn
from tacit.catalog.read.cache import Snapshots
from tacit.catalog.read.visibility import Visibility
from tacit.references import CONNECTION_PREFIX, DATASET_PREFIX, ENDPOINT_PREFIX, TableName, reference_parts
from tacit.sql.stored import tables_read

if TYPE_CHECKING:
    from tacit.core import Core
    from tacit.query.services import QueryServices
    from tacit.store.engine import Store


@dataclass(frozen=True)
class Access:
    """It reads no placed fact, so placements can ask it while the catalog is reading them."""

    naming: Naming
    snapshots: Snapshots
    visibility: Visibility
    _store: Store
    _query: QueryServices

    def is_limited(self, caller: Caller) -> bool:
        """Whether anything at all may be barred."""
        return self._limits_tables(caller) or bool(self._barred_services(caller))

    def barred(self, caller: Caller) -> frozenset[str]:
        """Every known URN, connection and API operation that is barred, for filtering a search."""
        with self._store.read():
            urns, services = self.visibility.barred(caller, self.snapshots.current()), self._barred_services(caller)
        return urns | services if services else urns

    def barred_among(self, caller: Caller, references: Collection[str]) -> set[str]:
        """Those of these references, as given, that are barred, even if nothing by that name is known."""
        if not references:
            return set()
        barred: set[str] = set()
        with self._store.read():
            snapshot = self.snapshots.current()
            if self.visibility.restricts(caller, snapshot.locator):
                hidden = self.visibility.hidden(caller, snapshot, map(canonical_urn, references))
                known = self.visibility.barred(caller, snapshot)
                barred = {urn for urn in references if urn in known or canonical_urn(urn) in hidden}
            if services := [each for each in references if each.startswith((CONNECTION_PREFIX, ENDPOINT_PREFIX))]:
                closed = self._barred_services(caller)
                barred.update(each for each in services if each in closed or not _allows_connection_of(caller, each))
        return barred

    def allows_sql(self, caller: Caller, sql: str, connection: str | None = None) -> bool:
        """Whether the caller may know of every table that a statement reads. Nothing is run."""
        with self._store.read():
            if not sql or not self._limits_tables(caller):
                return True
            written, is_complete = tables_read(sql)
            if not is_complete:
                # Any of its words may be a table.
                words = {(word,) for word in re.findall(r"\w+", sql.lower())}
                return self._barred_names(caller).isdisjoint([*words, *written]) and self.allows_text(caller, sql)
            scheme = self.snapshots.current().locator.scheme_for(connection)
            defaults = [(part or "").lower() for part in (scheme.config.catalog, scheme.config.schema_)]
            names = [(*defaults[: 3 - len(parts)], *parts) for parts in written]
            if self.barred_among(caller, [scheme.urn(TableName(*name)) for name in names if all(name)]):
                return False
            # A name that the connection's defaults don't complete may mean any table that ends with it.
            short = [parts for parts, name in zip(written, names, strict=True) if not all(name)]
            return not short or self._barred_names(caller).isdisjoint(short)

    def allows_text(self, caller: Caller, text: str) -> bool:
        """Whether prose is free of the URNs and dotted names of barred tables."""
        dotted = [tuple(name.split(".")) for name in DOTTED_NAME.findall(text.lower().replace('"', ""))]
        names = {name for parts in dotted for name in (parts, parts[:-1]) if len(name) > 1}
        return self._barred_names(caller).isdisjoint(names) and not self.barred_among(caller, DATASET_URN.findall(text))

    def allows_definitions(self, caller: Caller, definitions: Iterable[SqlDefinition]) -> bool:
        """Whether the caller may know of their tables, those that they join and those that their subqueries read."""
        return all(
            not self.barred_among(caller, [urn for urn in (each.urn, each.target_urn) if urn])
            and self.allows_sql(caller, expressions_of(each), each.connection or None)
            for each in definitions
        )

    def _limits_tables(self, caller: Caller) -> bool:
        return self.visibility.restricts(caller, self.snapshots.current().locator)

    def _barred_names(self, caller: Caller) -> frozenset[tuple[str, ...]]:
        snapshot = self.snapshots.current()
        barred = self.visibility.barred(caller, snapshot)

        def endings(_: object) -> frozenset[tuple[str, ...]]:
            names = (
                tuple(snapshot.locator.name_of(urn).split(".")) for urn in barred if urn.startswith(DATASET_PREFIX)
            )
            return frozenset(name[-length:] for name in names for length in (1, 2, 3))

        return snapshot.names.one("barred names", barred, endings)

    def _barred_services(self, caller: Caller) -> set[str]:
        closed = {each.reference for each in self._query.connections.all() if not caller.allows_connection(each.name)}
        return closed | self._query.apis.barred_references(caller)


def expressions_of(definition: SqlDefinition) -> str:
    """A definition's own SQL as one statement, in which the only tables are those of its subqueries."""
    fragments = [fragment for fragment in (definition.sql, definition.filter) if fragment]
    return f"SELECT {', '.join(fragments)}" if fragments else ""


def _allows_connection_of(caller: Caller, reference: str) -> bool:
    first, second = reference_parts(reference)
    return caller.allows_connection(second if reference.startswith(CONNECTION_PREFIX) else first)


def build_access(core: Core, query: QueryServices) -> Access:
    naming = Naming(core.settings, query.connections)
    return Access(naming, Snapshots(core.store, naming), Visibility(query.access), core.store, query)
