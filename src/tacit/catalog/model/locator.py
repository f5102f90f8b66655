"""Maps URNs to queryable tables and back, given the connections and the catalogs that crawls found on them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from tacit.catalog.model.mentions import DOTTED_NAME
from tacit.catalog.model.naming import UrnScheme, rule_for
from tacit.catalog.model.types import Location, Table
from tacit.catalog.model.urns import default_name
from tacit.errors import InvalidArguments
from tacit.references import DatasetUrn, TableName, parse_dataset_urn
from tacit.sql.statement import parse
from tacit.store.rows import Row


@dataclass(frozen=True)
class UrnLocator:
    rules: list[UrnScheme]
    catalogs: Mapping[str, Collection[str]]
    """By connection, for those that have been crawled."""
    storage_connections: list[str]

    @cached_property
    def connections(self) -> set[str]:
        return {*filter(None, (rule.connection for rule in self.rules)), *self.catalogs, *self.storage_connections}

    @cached_property
    def impersonating(self) -> set[str]:
        """The connections that query as the caller."""
        return {rule.connection for rule in self.rules if rule.connection and rule.config.impersonate}

    def locate(self, dataset: DatasetUrn) -> list[Location]:
        """Where its name points: on the connections known to have its catalog, or else on any that might."""
        found = [
            Location(rule.connection, *name)
            for rule in self.rules
            if rule.connection and (name := rule.table_name(dataset))
        ]
        return [at for at in found if at.catalog in self.catalogs.get(at.connection, ())] or found

    def table_name(self, dataset: DatasetUrn) -> TableName | None:
        return next((name for rule in self.rules if (name := rule.table_name(dataset))), None)

    def name_of(self, urn: str) -> str:
        dataset = parse_dataset_urn(urn)
        name = self.table_name(dataset) if dataset else None
        return str(name) if name else default_name(urn)

    def spellings(self, urn: str) -> list[str]:
        """How DataHub is expected to spell this URN."""
        dataset = parse_dataset_urn(urn)
        expected = [rule.spelled(name) for rule in self.rules if dataset and (name := rule.table_name(dataset))]
        return expected or [urn]

    def in_order(self, live_rows: Iterable[Row]) -> list[Row]:
        """The preferred connection first. A process that lacks a connection does not hide what it crawled."""
        order = {rule.connection: place for place, rule in enumerate(self.rules)}
        return sorted(live_rows, key=lambda row: (order.get(row.connection, len(order)), row.connection))

    def beside(self, table: Table, name: str) -> list[str]:
        """URNs that a full or partial name may stand for in the text of this table."""
        dataset, parts = parse_dataset_urn(table.urn), name.split(".")
        if dataset is None or table.storage:
            return []
        own = dataset.name.split(".")
        urns = [str(dataset._replace(name=".".join(own[: max(0, len(own) - len(parts))] + parts)))]
        if len(parts) == 3:
            rule = rule_for(self.rules, table.location.connection if table.location else None)
            urns.insert(0, rule.urn(TableName(*parts)))
        return list(dict.fromkeys(urns))

    def read_by(self, statement: str, table: Table) -> list[str]:
        """URNs of the tables that a statement about this table reads."""
        try:
            references = parse(statement).tables
        except InvalidArguments:
            return [urn for name in DOTTED_NAME.findall(statement.lower()) for urn in self.beside(table, name)]
        return [urn for reference in references for urn in self.beside(table, str(reference))]
