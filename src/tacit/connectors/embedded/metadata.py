"""SHOW, DESCRIBE and information_schema, answered from the folder's listing."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tacit.connectors.embedded.cache import Copy, TableCache
from tacit.connectors.embedded.folder import FolderContents
from tacit.connectors.embedded.session import QueryDeadline
from tacit.connectors.embedded.source import TableSource
from tacit.connectors.engine import ColumnInfo, QueryError, QueryResult, ResultColumn, TableInfo
from tacit.references import TableName, quote_identifier
from tacit.sql.quoting import literal
from tacit.sql.tokens import Token, keyword_at

INFORMATION_SCHEMA = "information_schema"

_TABLE = "table_catalog table_schema table_name"
_VIEWS = {
    "applicable_roles": "grantee grantee_type role_name is_grantable",
    "columns": f"{_TABLE} column_name ordinal_position column_default is_nullable data_type",
    "enabled_roles": "role_name",
    "roles": "role_name",
    "schemata": "catalog_name schema_name",
    "table_privileges": f"grantor grantor_type grantee grantee_type {_TABLE} "
    "privilege_type is_grantable with_hierarchy",
    "tables": f"{_TABLE} table_type",
    "views": f"{_TABLE} view_definition",
}
# Trino has these too, but `SELECT *` leaves them out.
_HIDDEN = {"columns": ("comment", "extra_info", "column_comment"), "tables": ("table_comment",)}


class Namespace:
    """The folder's names at one moment."""

    def __init__(self, catalog: str, contents: FolderContents, cache: TableCache, deadline: QueryDeadline) -> None:
        self.catalog = catalog
        self.listing = contents.tables
        self.default_schema = contents.default_schema
        self._cache = cache
        self._deadline = deadline

    def complete(self, parts: Sequence[str]) -> TableName:
        if not 1 <= len(parts) <= 3:
            raise QueryError(f"Too many dots in table name: {'.'.join(parts)}", name="SYNTAX_ERROR")
        return TableName(*[self.catalog, self.default_schema][: 3 - len(parts)], *parts)

    def schemas(self, catalog: str) -> list[str]:
        if catalog != self.catalog:
            raise QueryError(f"Catalog '{catalog}' not found", name="CATALOG_NOT_FOUND")
        return list(self.listing)

    def table_names(self, catalog: str, schema: str) -> list[str]:
        if schema not in (*self.schemas(catalog), INFORMATION_SCHEMA):
            raise QueryError(f"Schema '{schema}' does not exist", name="SCHEMA_NOT_FOUND")
        return list(self.listing.get(schema, _VIEWS))

    def source(self, name: TableName) -> TableSource | None:
        return self.listing.get(name.schema, {}).get(name.table) if name.catalog == self.catalog else None

    def is_view(self, name: TableName) -> bool:
        return name[:2] == (self.catalog, INFORMATION_SCHEMA) and name.table in _VIEWS

    def copies(self, sources: Iterable[TableSource]) -> list[Copy]:
        return self._cache.copies(list(sources), self._deadline)

    def readable(self, names: Sequence[TableName]) -> list[Copy]:
        copies = self.copies(map(self._existing, names))
        for copy in copies:
            if copy.info.problem:
                raise QueryError(copy.info.problem, name="BAD_DATA")
        return copies

    def describe(self, name: TableName) -> TableInfo:
        if not self.is_view(name):
            return self.readable([name])[0].info
        columns = _VIEWS[name.table].split()
        return TableInfo(
            name, tuple(ColumnInfo(c, "bigint" if c == "ordinal_position" else "varchar") for c in columns)
        )

    def view_sql(self, name: TableName, words: frozenset[str]) -> str:
        """A table of information_schema as a DuckDB subquery. A hidden column is there if `words` name it."""
        types = {column.name: column.type for column in self.describe(name).columns}
        types |= dict.fromkeys(_HIDDEN.get(name.table, ()), "varchar")
        shown = [column for column in types if column in words or column not in _HIDDEN.get(name.table, ())]
        rows = json.dumps([dict(zip(types, row, strict=True)) for row in self._view_rows(name.table, words)])
        records = f"unnest(from_json({literal(rows)}, {literal(json.dumps([types]))}), recursive := true)"
        return f"(SELECT {', '.join(shown)} FROM (SELECT {records}))"

    def _view_rows(self, view: str, words: frozenset[str]) -> list[tuple[Any, ...]]:
        if view == "schemata":
            return [(self.catalog, schema) for schema in sorted([*self.listing, INFORMATION_SCHEMA])]
        if view not in ("tables", "columns"):
            return []
        sources = [source for tables in self.listing.values() for source in tables.values()]
        needs_loading = view == "columns" or "table_comment" in words
        tables = [c.info for c in self.copies(sources)] if needs_loading else [TableInfo(s.name) for s in sources]
        tables += [self.describe(TableName(self.catalog, INFORMATION_SCHEMA, name)) for name in _VIEWS]
        if view == "tables":
            return [(*table.name, "BASE TABLE", table.problem or table.comment) for table in tables]
        return [
            (*table.name, column.name, position, None, "YES", column.type, column.comment, None, column.comment)
            for table in tables
            for position, column in enumerate(table.columns, 1)
        ]

    def _existing(self, name: TableName) -> TableSource:
        if source := self.source(name):
            return source
        self.table_names(name.catalog, name.schema)
        raise QueryError(f"Table '{name}' does not exist", name="TABLE_NOT_FOUND")


def text_result(headings: str, rows: Iterable[Sequence[Any]]) -> QueryResult:
    return QueryResult([ResultColumn(name, "varchar") for name in headings.split(",")], [list(row) for row in rows])


def show(names: Namespace, tokens: list[Token], parts: tuple[str, ...]) -> QueryResult:
    """Answers SHOW or DESCRIBE. `parts` is the name that the statement is about, if any."""
    like = _like(tokens)
    match [keyword_at(tokens, position) for position in range(3)]:
        case ["SHOW", "CATALOGS", _]:
            return text_result("Catalog", ([name] for name in [names.catalog] if like(name)))
        case ["SHOW", "SCHEMAS", _]:
            schemas = sorted([*names.schemas(parts[0] if parts else names.catalog), INFORMATION_SCHEMA])
            return text_result("Schema", ([name] for name in schemas if like(name)))
        case ["SHOW", "TABLES", _]:
            tables = names.table_names(*names.complete((*parts, ""))[:2])
            return text_result("Table", ([name] for name in tables if like(name)))
        case ["SHOW", "COLUMNS", _] | ["DESCRIBE" | "DESC", _, _]:
            columns = names.describe(names.complete(parts)).columns
            rows = ([c.name, c.type, "", c.comment or ""] for c in columns if like(c.name))
            return text_result("Column,Type,Extra,Comment", rows)
        case ["SHOW", "CREATE", "TABLE"]:
            return text_result("Create Table", [[_create_table(names.describe(names.complete(parts)))]])
        case ["SHOW", "CREATE", "SCHEMA"]:
            catalog, schema, _ = names.complete((*parts, ""))
            names.table_names(catalog, schema)
            return text_result(
                "Create Schema", [[f"CREATE SCHEMA {quote_identifier(catalog)}.{quote_identifier(schema)}"]]
            )
        case ["SHOW", "CREATE", "VIEW" | "MATERIALIZED"]:
            name = names.describe(names.complete(parts)).name
            raise QueryError(f"Relation '{name}' is a table, not a view", name="NOT_SUPPORTED")
        case ["SHOW", "SESSION", _]:
            return text_result("Name,Value,Default,Type,Description", [])
    raise QueryError(
        "This statement is not supported on a data folder.",
        name="NOT_SUPPORTED",
        hint="Use SHOW CATALOGS, SCHEMAS, TABLES, COLUMNS, CREATE TABLE or STATS, or DESCRIBE.",
    )


def _like(tokens: list[Token]) -> Callable[[str], object]:
    texts = [token.text[1:-1].replace("''", "'") for token in tokens if token.kind == "string"]
    if not texts:
        return lambda name: True
    escape = re.escape(texts[1]) if len(texts) > 1 else "(?!)"
    wildcards = {"%": ".*", "_": "."}
    pieces = re.findall(f"{escape}(.)|(%+|.)", texts[0], re.DOTALL)
    parts = [re.escape(plain) or wildcards.get(other[0], re.escape(other)) for plain, other in pieces]
    # Each stretch between two % is taken at its first place and never tried again, which keeps matching linear.
    first, *stretches = "".join(part if part != ".*" else "\0" for part in parts).split("\0")
    middle = "".join(f"(?>.*?{stretch})" for stretch in stretches[:-1])
    return re.compile(first + middle + "".join(f".*{last}" for last in stretches[-1:]), re.DOTALL).fullmatch


def _create_table(table: TableInfo) -> str:
    def comment(text: str | None, lead: str) -> str:
        return f"{lead}COMMENT {literal(text)}" if text else ""

    columns = ",\n".join(f"   {quote_identifier(c.name)} {c.type}{comment(c.comment, ' ')}" for c in table.columns)
    return f"CREATE TABLE {table.name.sql} (\n{columns}\n)" + comment(table.comment, "\n")
