"""Which columns are masked under some rules: those that the rules name, and those that are made from them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from tacit.catalog.model.locator import UrnLocator
from tacit.catalog.model.masks import columns_matching, masked_by
from tacit.catalog.model.sensitivity import Sensitivity, without_values
from tacit.catalog.model.types import MAX_LINEAGE_DEPTH, Table
from tacit.catalog.read.inheritance import Inheritor, TableReader
from tacit.config.access import ColumnRules
from tacit.query.masking import WITHHELD_CAUSE
from tacit.references import TableName
from tacit.sql.quoting import splice
from tacit.sql.stored import DIALECTS

_ColumnKey = tuple[str, str]
"""A table's URN, and a column's name in lower case."""


@dataclass(frozen=True)
class MaskFinder:
    _inheritor: Inheritor
    _sensitivity: Sensitivity
    # For each table of a data folder that reads files through links, the tables that those belong to.
    _links: Callable[[], Mapping[TableName, Collection[TableName]]]

    def find(self, rules: ColumnRules, locator: UrnLocator, table: Table, read: TableReader) -> set[str]:
        """Lower-case names. `read` gives any table, also one that is barred to the persona."""
        tables, heirs = self._ancestry(locator, table, read)
        # Whether a tag on the table means all its columns depends on the tags that they inherit.
        tables |= self._inheritor.inherit({table.urn: table}, locator, read)
        masked = [
            (urn, name)
            for urn, each in tables.items()
            for name in _whole(each, masked_by(rules, each, self._sensitivity))
        ]
        for column in masked:
            masked += heirs.pop(column, ())
        own = {name for urn, name in masked if urn == table.urn}
        return _whole(table, own - columns_matching(rules.unmask, table))

    def linking_to(self, locator: UrnLocator, tables: Iterable[Table]) -> set[str]:
        """The URNs of the tables that read these ones' files through links."""
        links = self._links()
        return {
            locator.scheme_for(at.connection).urn(name)
            for table in tables
            if (at := table.location)
            for name, targets in links.items()
            if (at.catalog, at.schema, at.table) in targets
        }

    def _ancestry(
        self, locator: UrnLocator, table: Table, read: TableReader
    ) -> tuple[dict[str, Table], dict[_ColumnKey, list[_ColumnKey]]]:
        """The table and those that it is made from, and the columns that are made from each of theirs."""
        tables, level, heirs = {table.urn: table}, [table], defaultdict(list)
        for _ in range(MAX_LINEAGE_DEPTH):
            steps = [(each.urn, *step) for each in level for step in self._origins(locator, each, read)]
            sources = read({urn for _, _, urn, _ in steps})
            for urn, name, source_urn, source_name in steps:
                if source := sources.get(source_urn):
                    heirs[source.urn, source_name].append((urn, name))
            level = list({each.urn: each for each in sources.values() if each.urn not in tables}.values())
            tables |= {each.urn: each for each in level}
        return tables, heirs

    def _origins(self, locator: UrnLocator, table: Table, read: TableReader) -> Iterator[tuple[str, str, str]]:
        """A column's name, with the URN and name of one that it comes from."""
        for column, origin in self._inheritor.origins(table, locator, read):
            yield column.name.lower(), origin.source_dataset, origin.source_column.lower()
        if at := table.location:
            for target in self._links().get(at.name, ()):
                urn = locator.scheme_for(at.connection).urn(target)
                yield from ((column.name.lower(), urn, column.name.lower()) for column in table.columns)


def _whole(table: Table, names: set[str]) -> set[str]:
    """A structure is masked with all its fields, since SQL can't replace just one."""
    roots = {c.name.lower(): c.name.lower().partition(".")[0] for c in table.columns if c.nested}
    names = names | {roots[name] for name in names & roots.keys()}
    return names | {field for field, root in roots.items() if root in names}


def with_masks(tables: Mapping[str, Table], masked: Mapping[str, frozenset[str]]) -> dict[str, Table]:
    """The tables with those columns marked, and with nothing that was learned from their values."""
    return {urn: _with_masks(table, masked.get(urn, frozenset())) for urn, table in tables.items()}


def _with_masks(table: Table, names: frozenset[str]) -> Table:
    if "unreadable" in table.properties:
        table = replace(table, properties={**table.properties, "unreadable": WITHHELD_CAUSE})
    if not names:
        return table

    def without_note(description: str, name: str) -> str:
        return description.replace(table.read_notes.get(name, ""), "").strip()

    columns = tuple(
        replace(c, masked=True, unique=None, description=without_note(c.description, c.name))
        if c.name.lower() in names
        else c
        for c in table.columns
    )
    masked = replace(table, columns=columns, description=without_note(table.description, ""), read_notes={})
    return without_values(masked, set(names))


def without_literals(sql: str, masked: Collection[str]) -> str:
    """With `?` for every literal, and no comment, if the statement names one of these columns."""
    if not masked or not any(token.name in masked for dialect in DIALECTS for token in dialect.tokenize(sql)):
        return sql
    marks = {"string": "?", "number": "?", "body": "?", "unclosed": "?", "comment": " "}
    for dialect in DIALECTS:
        sql = splice(sql, [(t.start, t.end, marks[t.kind]) for t in dialect.tokenize(sql) if t.kind in marks])
    return sql
