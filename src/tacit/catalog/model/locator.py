"""Maps URNs to queryable tables and back, given the connections and the catalogs that crawls found on them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from tacit.catalog.model.mentions import DOTTED_NAME
from tacit.catalog.model.naming import UrnScheme
from tacit.catalog.model.types import Location, Table
from tacit.catalog.model.urns import default_name
from tacit.references import DatasetUrn, TableName, parse_dataset_urn
from tacit.sql.stored import tables_read
from tacit.store.rows import Row


@dataclass(frozen=True)
class UrnLocator:
    schemes: list[UrnScheme]
    catalogs: Mapping[str, Collection[str]]
    """By connection, for those that have been crawled."""
    storage_connections: list[str]

    @cached_property
    def connections(self) -> set[str]:
        return {
            *filter(None, (scheme.connection for scheme in self.schemes)),
            *self.catalogs,
            *self.storage_connections,
        }

    @cached_property
    def impersonating(self) -> set[str]:
        """The connections that query as the caller."""
        return {scheme.connection for scheme in self.schemes if scheme.connection and scheme.config.impersonate}

    def scheme_for(self, connection: str | None) -> UrnScheme:
        """The connection's own, or else the preferred connection's."""
        return next((scheme for scheme in self.schemes if scheme.connection == connection), self.schemes[0])

    def locate(self, dataset: DatasetUrn) -> list[Location]:
        """Where its name points: on the connections known to have its catalog, or else on any that might."""
        found = [
            Location(scheme.connection, *name)
            for scheme in self.schemes
            if scheme.connection and (name := scheme.table_name(dataset))
        ]
        return [at for at in found if at.catalog in self.catalogs.get(at.connection, ())] or found

    def table_name(self, dataset: DatasetUrn) -> TableName | None:
        return next((name for scheme in self.schemes if (name := scheme.table_name(dataset))), None)

    def name_of(self, urn: str) -> str:
        dataset = parse_dataset_urn(urn)
        name = self.table_name(dataset) if dataset else None
        return str(name) if name else default_name(urn)

    def spellings(self, urn: str) -> list[str]:
        """How DataHub is expected to spell this URN."""
        dataset = parse_dataset_urn(urn)
        expected = [scheme.spelled(name) for scheme in self.schemes if dataset and (name := scheme.table_name(dataset))]
        return expected or [urn]

    def in_order(self, live_rows: Iterable[Row]) -> list[Row]:
        """The preferred connection first. A process that lacks a connection does not hide what it crawled."""
        order = {scheme.connection: position for position, scheme in enumerate(self.schemes)}
        return sorted(live_rows, key=lambda row: (order.get(row.connection, len(order)), row.connection))

    def beside(self, table: Table, name: str) -> list[str]:
        """URNs that a full or partial name may stand for in the text of this table."""
        dataset, parts = parse_dataset_urn(table.urn), name.split(".")
        if dataset is None or table.storage:
            return []
        own = dataset.name.split(".")
        urns = [str(dataset._replace(name=".".join(own[: max(0, len(own) - len(parts))] + parts)))]
        if len(parts) == 3:
            scheme = self.scheme_for(table.location.connection if table.location else None)
            urns.insert(0, scheme.urn(TableName(*parts)))
        return list(dict.fromkeys(urns))

    def read_by(self, statement: str, table: Table) -> list[str]:
        """URNs of the tables that a statement about this table reads."""
        written, is_complete = tables_read(statement)
        names = map(".".join, written) if written or is_complete else DOTTED_NAME.findall(statement.lower())
        return [urn for name in names for urn in self.beside(table, name)]
