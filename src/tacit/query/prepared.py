"""A statement that is parsed and resolved once, then shared by the guard, the engine and enrichment."""

from dataclasses import dataclass, replace
from functools import cached_property

from tacit.connectors.engine import Engine
from tacit.query.connection import Connection
from tacit.references import TableName
from tacit.sql.dialect import Dialect
from tacit.sql.statement import Statement
from tacit.sql.tables import TableRef


@dataclass(frozen=True)
class PreparedStatement:
    """Made by `SqlService.prepare`. It has not passed the guard: that happens each time it is executed."""

    connection: Connection
    engine: Engine
    statement: Statement
    # The engine's defaults as they were when it was prepared. A data folder's can change.
    default_catalog: str | None
    default_schema: str | None

    @property
    def dialect(self) -> Dialect:
        return self.engine.dialect

    @cached_property
    def tables(self) -> list[TableName]:
        """Its distinct tables in the order written, without short names that no default completes."""
        return self.statement.table_names(self.default_catalog, self.default_schema)

    def full_name(self, ref: TableRef) -> TableName | None:
        return ref.complete(self.default_catalog, self.default_schema)

    def full_sql(self, ref: TableRef) -> str:
        """A table's full name as SQL. What is written stays as it is, since capitals may tell two tables apart."""
        name = self.full_name(ref)
        assert name
        written = self.statement.text[ref.start : ref.end]
        return ".".join([*map(self.dialect.quote_identifier, name[: 3 - len(ref.parts)]), written])

    def with_sql(self, sql: str) -> "PreparedStatement":
        """Another statement on the same connection."""
        return replace(self, statement=self.dialect.parse(sql))
