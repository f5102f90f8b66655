"""Reads a past query against the catalog: which tables its names mean, and which columns."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.facets import digest_of
from tacit.catalog.model.types import Column, Location, Table
from tacit.references import TableName
from tacit.sql.columns import NameParts, Origin, Relation, Tracer
from tacit.sql.quoting import splice
from tacit.sql.statement import Statement
from tacit.sql.tables import TableRef
from tacit.sql.tokens import tokenize

# These say how a query is laid out or how its rows are shown, not what it computes.
_LAYOUT = (exp.Alias, exp.TableAlias, exp.Identifier, exp.Paren, exp.Literal, exp.Neg, exp.Placeholder)


class SourceColumn(NamedTuple):
    table: Table
    name: str
    path: tuple[Relation, ...]
    """The FROM items that it comes through, the stored table last."""

    @property
    def column(self) -> Column:
        return self.table.column(self.name) or Column(self.name)


@dataclass
class TableResolver:
    """Finds the tables of one connection's statements. It remembers its answers, so make one for each batch of work."""

    catalog: Catalog
    connection: str | None
    _found: dict[tuple[NameParts, TableName | None], Table | None] = field(default_factory=dict)

    def tables(
        self, statement: Statement, catalog: str | None, schema: str | None, *, in_catalog: str = ""
    ) -> dict[NameParts, Table]:
        """By the name as written. `in_catalog` stands for whichever catalog the statement names."""
        found = {}
        for ref in statement.tables:
            parts = (in_catalog, *ref.parts[1:]) if in_catalog and len(ref.parts) == 3 else ref.parts
            key = parts, TableRef(parts, 0, 0).complete(in_catalog or catalog, schema)
            if key not in self._found:
                self._found[key] = self._table(*key)
            if table := self._found[key]:
                found[ref.parts] = table
        return found

    def _table(self, parts: NameParts, name: TableName | None) -> Table | None:
        if "information_schema" in parts or (name and name.catalog == "system"):
            return None
        system, urn = Caller.system(), self.catalog.urn_of(name, connection=self.connection) if name else ""
        if name and (table := self.catalog.table(system, urn, connection=self.connection)):
            return table
        if len(parts) < 3:
            resolution = self.catalog.resolve(system, ".".join(parts), connection=self.connection)
            if resolution.table or resolution.candidates:
                return resolution.table
        # The catalog may come to have it, so what is learned is filed under the URN that it will get.
        return name and Table(urn, str(name), location=Location(self.connection or "", *name))


def is_catalogued(table: Table) -> bool:
    return bool(table.sources or table.live)


@dataclass(frozen=True)
class QueryReading:
    """Its methods raise `TooComplex` for a statement that is too costly to follow."""

    statement: Statement
    tables: Mapping[NameParts, Table]

    @cached_property
    def tracer(self) -> Tracer:
        tree = self.statement.tree or exp.Null()
        columns = {
            parts: dict.fromkeys(column.name.lower() for column in table.columns if not column.nested)
            for parts, table in self.tables.items()
        }
        if not all(columns.values()):
            evident = _evident_columns(Tracer(tree, {}))
            columns = {parts: known or evident[parts] for parts, known in columns.items()}
        return Tracer(tree, columns)

    @cached_property
    def urns(self) -> list[str]:
        return sorted({table.urn for table in self.tables.values()})

    def column(self, expression: exp.Expr) -> SourceColumn | None:
        """The one stored column that the expression merely renames."""
        return self.stored(self.tracer.origins(expression))

    def stored(self, origins: Sequence[Origin]) -> SourceColumn | None:
        if len(origins) != 1 or origins[0].expression is not None or not (written := origins[0].path[-1].table):
            return None
        return SourceColumn(self.tables[written], origins[0].name, origins[0].path)

    def shape(self) -> str:
        """Equal for queries that differ only in literals, aliases, letter case, layout, order and limit."""
        parts = list(self.urns)
        for node in self.tracer.tree.dfs(prune=lambda node: isinstance(node, exp.Order | exp.Limit)):
            if isinstance(node, exp.Column):
                parts.append(source.name if (source := self.column(node)) else "")
            elif not isinstance(node, (*_LAYOUT, exp.Order, exp.Limit)):
                parts.append(node.name.lower() if isinstance(node, exp.Anonymous) else node.key)
        return digest_of(*parts)

    def portable_text(self) -> str:
        """On one line, with tables by their full names, and without comments, which often name people."""
        names = [
            (ref.start, ref.end, at.name.sql if at else table.name)
            for ref in self.statement.tables
            if (table := self.tables.get(ref.parts))
            for at in [table.location]
        ]
        pieces, end = list[str](), 0
        for token in tokenize(splice(self.statement.text, names)):
            if token.kind != "comment":
                pieces.append(f" {token.text}" if token.start > end and pieces else token.text)
                end = token.end
        return "".join(pieces)


def _evident_columns(tracer: Tracer) -> dict[NameParts, dict[str, None]]:
    """The columns that the statement itself shows each table to have, for tables whose columns are not known."""
    found: dict[NameParts, dict[str, None]] = defaultdict(dict)
    for column in tracer.nodes(exp.Column):
        select = tracer.select_of(column)
        sources = [
            each for each in (tracer.sources(select) if select else ()) if column.table.lower() in ("", each.alias)
        ]
        if len(sources) == 1 and sources[0].table:
            found[sources[0].table][column.name.lower()] = None
    return found
