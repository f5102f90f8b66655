"""The names on a SQL connection as one caller may see them, read from the engine itself."""

import contextlib
import time

from tacit.access.caller import Caller
from tacit.connectors.engine import Engine, QueryError, QueryRequest, TableInfo
from tacit.query.access import engine_user
from tacit.query.connection import Connection
from tacit.query.guard import is_missing_name, may_list, may_name
from tacit.references import TableName

_LISTING_SECONDS = 5
_MAX_LISTED_TABLES = 20_000


class Directory:
    """What is barred looks just like what does not exist: None, or absent from a list."""

    def __init__(self, caller: Caller, connection: Connection, engine: Engine) -> None:
        self.caller = caller
        self.connection = connection
        self.dialect = engine.dialect
        self.default_catalog = engine.default_catalog
        self.default_schema = engine.default_schema
        self._engine = engine
        self._user = engine_user(caller, connection)

    def catalogs(self) -> list[str]:
        return [name for name in self._engine.catalogs(user=self._user) if may_list(self.caller, (name,))]

    def schemas(self, catalog: str) -> list[str] | None:
        if not may_list(self.caller, (catalog,)):
            return None
        try:
            names = self._engine.schemas(catalog, user=self._user)
        except QueryError as error:
            if is_missing_name(error):
                return None
            raise
        return [name for name in names if may_list(self.caller, (catalog, name))]

    def tables(self, catalog: str, schema: str) -> list[str] | None:
        if not may_list(self.caller, (catalog, schema)):
            return None
        try:
            names = self._engine.table_names(catalog, schema, user=self._user)
        except QueryError as error:
            if is_missing_name(error):
                return None
            raise
        return [name for name in names if may_name(self.caller, TableName(catalog, schema, name))]

    def table(self, name: TableName) -> TableInfo | None:
        return self._engine.table(name, user=self._user) if may_name(self.caller, name) else None

    def all_tables(self) -> tuple[list[TableName], list[str]]:
        """The tables that can be listed in a few seconds, and the catalogs that could not be listed in full."""
        deadline = time.monotonic() + _LISTING_SECONDS
        crawl = self.connection.config.crawl
        wanted = [name for name in self.catalogs() if name == self.default_catalog or crawl.covers(name)]
        found: list[TableName] = []
        unfinished = set(wanted)
        for catalog in sorted(wanted, key=lambda name: name != self.default_catalog):
            if (left := deadline - time.monotonic()) <= 0:
                break
            sql = self.dialect.list_tables(catalog, "table_schema <> 'information_schema'")
            with contextlib.suppress(QueryError):
                result = self._engine.execute(QueryRequest(sql, _MAX_LISTED_TABLES, left, user=self._user))
                found += sorted({TableName(catalog, schema.lower(), table.lower()) for schema, table in result.rows})
                if not result.truncated:
                    unfinished.remove(catalog)
        return [name for name in found if may_name(self.caller, name)], sorted(unfinished)
