"""Which columns are masked under some rules: those that the rules name, and those that are made from them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from tacit.catalog.model.locator import UrnLocator
from tacit.catalog.model.masks import columns_matching, masked_by
from tacit.catalog.model.naming import rule_for
from tacit.catalog.model.sensitivity import Sensitivity, without_values
from tacit.catalog.model.types import Table
from tacit.catalog.read.inheritance import Inheritor, TableReader
from tacit.config.access import ColumnRules
from tacit.references import TableName


@dataclass(frozen=True)
class MaskFinder:
    _inheritor: Inheritor
    _sensitivity: Sensitivity
    # Gives the tables of a data folder whose files a table reads through links.
    _linked_to: Callable[[TableName], Iterable[TableName]]

    def find(self, rules: ColumnRules, places: UrnLocator, table: Table, read: TableReader) -> set[str]:
        """Lower-case names. `read` gives any table, also one that is barred to the persona."""
        masked = self._through_lineage(rules, places, table, read)
        if at := table.location:
            scheme = rule_for(places.rules, at.connection)
            for target in read(
                list(map(scheme.urn, self._linked_to(TableName(at.catalog, at.schema, at.table))))
            ).values():
                masked |= self._through_lineage(rules, places, target, read)
        masked -= columns_matching(rules.unmask, table)
        # A structure is masked whole, since SQL can't replace one of its fields.
        roots = {c.name.lower().partition(".")[0] for c in table.columns if c.nested and c.name.lower() in masked}
        fields = {
            c.name.lower() for c in table.columns if c.nested and c.name.lower().partition(".")[0] in masked | roots
        }
        return masked | roots | fields

    def _through_lineage(self, rules: ColumnRules, places: UrnLocator, table: Table, read: TableReader) -> set[str]:
        origins = self._inheritor.origins(table, places, read)
        upstreams = read({origin.source_dataset for each in origins.values() for origin in each})
        masked = {urn: masked_by(rules, upstream, self._sensitivity) for urn, upstream in upstreams.items()}
        inherited = {
            name
            for name, each in origins.items()
            if any(origin.source_column.lower() in masked.get(origin.source_dataset, ()) for origin in each)
        }
        noted = self._inheritor.inherit({table.urn: table}, places, read)[table.urn]
        return inherited | masked_by(rules, noted, self._sensitivity)


def with_masks(tables: Mapping[str, Table], masked: Mapping[str, frozenset[str]]) -> dict[str, Table]:
    """The tables with those columns marked, and with nothing that was learned from their values."""
    return {urn: _with_masks(table, masked[urn]) if masked.get(urn) else table for urn, table in tables.items()}


def _with_masks(table: Table, names: frozenset[str]) -> Table:
    columns = tuple(replace(c, masked=True, unique=None) if c.name.lower() in names else c for c in table.columns)
    return without_values(replace(table, columns=columns), set(names))
