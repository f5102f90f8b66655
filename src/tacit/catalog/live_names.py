"""The catalog as `query.names.CrawledNames`: the tables that a connection really has."""

from collections.abc import Iterable
from dataclasses import dataclass

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.types import Table
from tacit.references import TableName

_MAX_SIMILAR = 5


@dataclass(frozen=True)
class LiveNames:
    _catalog: Catalog

    def matching(self, caller: Caller, text: str, connection: str) -> list[TableName]:
        resolution = self._catalog.resolve(caller, text, connection=connection)
        return _live_on(connection, [resolution.table] if resolution.table else resolution.candidates)

    def similar(self, caller: Caller, text: str, connection: str) -> list[TableName]:
        return _live_on(connection, self._catalog.nearest(caller, text, limit=_MAX_SIMILAR, connection=connection))

    def is_complete(self, caller: Caller) -> bool:
        return not self._catalog.status(caller).notice


def _live_on(connection: str, tables: Iterable[Table]) -> list[TableName]:
    locations = [table.location for table in tables if table.live and connection in table.connections]
    return [at.name for at in locations if at]
