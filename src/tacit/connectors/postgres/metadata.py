"""What Postgres's system catalogs say of tables, of their values and of the role."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

from tacit.connectors.engine import ColumnInfo, ColumnStatistics, DeclaredForeignKey, TableInfo, TableStatistics
from tacit.connectors.postgres.spelling import Columns
from tacit.references import TableName
from tacit.sql.dialect import POSTGRES_TABLES
from tacit.sql.quoting import postgres_literal

_SCHEMAS = """
SELECT nspname FROM pg_catalog.pg_namespace
WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND has_schema_privilege(oid, 'USAGE')"""
# A domain has its base type, which decides how its values behave. Other types of the database's own are quoted, so
# that one called `date_kind` is not taken for a date.
_COLUMNS = """
SELECT t.oid, a.attname,
    CASE WHEN y.typtype = 'd' THEN format_type(y.typbasetype, y.typtypmod)
        WHEN y.typtype IN ('e', 'c') THEN '"' || y.typname || '"' ELSE format_type(y.oid, a.atttypmod) END,
    NOT a.attnotnull, col_description(t.oid, a.attnum)
FROM ({tables}) t JOIN pg_catalog.pg_attribute a ON a.attrelid = t.oid JOIN pg_catalog.pg_type y ON y.oid = a.atttypid
WHERE a.attnum > 0 AND NOT a.attisdropped AND has_column_privilege(t.oid, a.attnum, 'SELECT') ORDER BY a.attnum"""
_KEY_COLUMNS = """ARRAY(
    SELECT a.attname::text FROM unnest(k.{0}key) WITH ORDINALITY u (attnum, place)
    JOIN pg_catalog.pg_attribute a ON a.attrelid = k.{0}relid AND a.attnum = u.attnum ORDER BY u.place)"""
_KEYS = f"""
SELECT t.oid, {_KEY_COLUMNS.format("con")}, f.table_schema, f.table_name, {_KEY_COLUMNS.format("conf")}
FROM ({{tables}}) t JOIN pg_catalog.pg_constraint k ON k.conrelid = t.oid
LEFT JOIN ({POSTGRES_TABLES}) f ON f.oid = k.confrelid
WHERE k.contype = 'p' OR (k.contype = 'f' AND f.oid IS NOT NULL) ORDER BY k.conname"""
_STATISTICS = """
SELECT a.attname, c.reltuples, s.n_distinct, s.null_frac, s.most_common_vals::text::text[],
    s.histogram_bounds::text::text[],
    ARRAY(SELECT enumlabel::text FROM pg_catalog.pg_enum WHERE enumtypid = a.atttypid ORDER BY enumsortorder)
FROM ({tables}) t JOIN pg_catalog.pg_class c ON c.oid = t.oid JOIN pg_catalog.pg_attribute a ON a.attrelid = t.oid
LEFT JOIN pg_catalog.pg_stats s ON (s.schemaname, s.tablename, s.attname) = (t.table_schema, t.table_name, a.attname)
WHERE a.attnum > 0 AND NOT a.attisdropped ORDER BY s.inherited"""
# C functions come with extensions, and an immutable one promises to read no table.
_UNTRACEABLE = """
(SELECT 'function ' || p.proname FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_language l ON l.oid = p.prolang
WHERE lower(p.proname COLLATE "default") = ANY({functions}) AND p.pronamespace <> 'pg_catalog'::regnamespace
    AND l.lanname NOT IN ('c', 'internal') AND p.provolatile <> 'i')
UNION ALL
(SELECT NULL FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relispartition AND lower(n.nspname || '.' || c.relname COLLATE "default") = ANY({tables}))"""
_ROLE = """
SELECT current_user, current_setting('server_version'),
    EXISTS (SELECT FROM pg_catalog.pg_roles WHERE rolsuper AND pg_has_role(oid, 'MEMBER')),
    (SELECT count(*) FROM ({tables}) t WHERE has_table_privilege(t.oid, 'INSERT, UPDATE, DELETE, TRUNCATE')),
    EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname !~ '^pg_' AND has_schema_privilege(oid, 'CREATE')),
    (SELECT count(*) FROM ({tables}) t)"""


@dataclass(frozen=True)
class RoleReport:
    name: str
    server_version: str
    is_superuser: bool
    writable_tables: int
    may_create: bool
    readable_tables: int


@dataclass(frozen=True)
class SystemCatalog:
    """Shows only what the role may read. Of tables that differ only in case, it knows the one with fewest capitals."""

    _catalog: str
    _rows: Callable[[str], list[list[Any]]]

    def schemas(self) -> list[str]:
        return sorted({name.lower() for (name,) in self._rows(_SCHEMAS)})

    def table_names(self, schema: str) -> list[str]:
        return sorted(name.lower() for (name,) in self._rows(f"SELECT table_name FROM ({_tables(schema)}) t"))

    def tables(self, schema: str, table: str | None = None) -> list[TableInfo]:
        tables = _tables(schema, table)
        found = self._rows(f"SELECT oid, table_name, relkind, obj_description(oid, 'pg_class') FROM ({tables}) t")
        if not found:
            return []
        columns, primary, foreign = defaultdict(list), {}, defaultdict(list)
        for oid, *column in self._rows(_COLUMNS.format(tables=tables)):
            columns[oid].append(ColumnInfo(*column))
        for oid, own, other_schema, other, theirs in self._rows(_KEYS.format(tables=tables)):
            if other:
                target = TableName(self._catalog, other_schema.lower(), other.lower())
                foreign[oid].append(DeclaredForeignKey(tuple(own), target, tuple(theirs)))
            else:
                primary[oid] = tuple(own)
        return [
            TableInfo(
                TableName(self._catalog, schema, name.lower()),
                _without_namesakes(columns[oid]),
                comment,
                # Reading a foreign table may cost as much as reading a view.
                is_view=kind in ("v", "f"),
                primary_key=primary.get(oid, ()),
                foreign_keys=tuple(foreign[oid]),
            )
            for oid, name, kind, comment in sorted(found, key=lambda row: row[1].lower())
        ]

    def statistics(self, name: TableName) -> TableStatistics:
        row_count, columns = None, {}
        found = self._rows(_STATISTICS.format(tables=_tables(name.schema, name.table)))
        for column, rows, distinct, nulls, common, bounds, labels in found:
            row_count = round(rows) if rows > 0 else None
            # A negative count is a share of the rows.
            count = None if not distinct else round(distinct if distinct > 0 else -distinct * (row_count or 0))
            seen = sorted(value for value in (*(common or ()), *(bounds or ())) if isinstance(value, str))
            values = tuple(labels or (seen if count and count <= len(seen) else ()))
            low, high = (seen[0], seen[-1]) if seen else (None, None)
            columns[column] = ColumnStatistics(count, nulls, low, high, values, is_enum=bool(labels))
        return TableStatistics(row_count, columns)

    def spelled_columns(self, tables: Iterable[TableName]) -> Columns:
        rows = self._rows(
            "SELECT table_schema, table_name, ARRAY(SELECT attname::text FROM pg_catalog.pg_attribute WHERE attrelid = "
            f"t.oid) FROM ({POSTGRES_TABLES}) t "
            f"""WHERE lower(table_schema || '.' || table_name COLLATE "default") = ANY({_dotted(tables)})"""
        )
        return {(schema, table): columns for schema, table, columns in rows}

    def untraceable(self, functions: Collection[str], tables: Iterable[TableName]) -> list[str | None]:
        """The database's own functions among these, and None for each of the tables that is a partition."""
        return [row[0] for row in self._rows(_UNTRACEABLE.format(functions=_array(functions), tables=_dotted(tables)))]

    def role(self) -> RoleReport:
        return RoleReport(*self._rows(_ROLE.format(tables=POSTGRES_TABLES))[0])


def _tables(schema: str, table: str | None = None) -> str:
    # The server's own collation for names lowers only ASCII letters.
    condition = f'lower(table_schema COLLATE "default") = {postgres_literal(schema)}'
    if table is not None:
        condition += f' AND lower(table_name COLLATE "default") = {postgres_literal(table)}'
    return (
        f"SELECT DISTINCT ON (lower(table_name)) * FROM ({POSTGRES_TABLES}) t WHERE {condition} "
        "ORDER BY lower(table_name), table_schema DESC, table_name DESC"
    )


def _without_namesakes(columns: list[ColumnInfo]) -> tuple[ColumnInfo, ...]:
    kept = {column.name.lower(): column for column in sorted(columns, key=lambda column: column.name)}
    return tuple(column for column in columns if kept[column.name.lower()] is column)


def _array(texts: Iterable[str]) -> str:
    return f"ARRAY[{', '.join(map(postgres_literal, texts))}]::text[]"


def _dotted(tables: Iterable[TableName]) -> str:
    return _array(f"{name.schema}.{name.table}" for name in tables)
