"""How one engine's SQL is read and written. Each `Engine` carries its dialect, and no SQL is translated on the way."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from tacit.references import quote_identifier
from tacit.sql import postgres_statement, postgres_tokens
from tacit.sql.quoting import literal, postgres_literal, splice
from tacit.sql.statement import Statement, parse
from tacit.sql.tokens import Token, tokenize


@dataclass(frozen=True)
class Dialect:
    """The guard trusts `parse` and `tokenize`, so they must cut text exactly where the engine does."""

    # As people write it, for messages.
    title: str
    # As sqlglot calls it.
    name: str
    parse: Callable[[str], Statement]
    tokenize: Callable[[str], list[Token]]
    quote_identifier: Callable[[str], str]
    quote_text: Callable[[str], str]
    # SQL for the SHA-256 of the text `{}`, in hexadecimal.
    sha256_hex: str
    # SQL for a cheap count of the distinct values of `{}`.
    rough_distinct: str
    # By type of plan, the statement that gives it for the query `{}`. `validate` only fails if the query would.
    plans: Mapping[str, str] = field(hash=False)
    # A relation with the `table_schema` and `table_name` of each table of the catalog `{}`.
    tables_view: str
    # The type to cast a whole number to, so that dividing it keeps the fraction.
    fraction_type: str
    # Whether a sum of bigints, and a part of a date, are decimals.
    has_decimal_sums: bool = False
    # Patterns of the engine's error messages, each with its remedy.
    error_hints: tuple[tuple[str, str], ...] = ()

    def quote_name(self, parts: Iterable[str]) -> str:
        """A dotted name, such as a `TableName`."""
        return ".".join(map(self.quote_identifier, parts))

    def qualify(self, statement: Statement, catalog: str | None, schema: str | None) -> str:
        """The statement's text with these in place of the catalog and schema that its names leave out."""
        names = ((ref, ref.complete(catalog, schema)) for ref in statement.tables)
        edits = [(ref.start, ref.end, self.quote_name(name)) for ref, name in names if name]
        if (listing := statement.listing) and listing.depth:
            scope = [part for part in listing.complete(catalog, schema) if part]
            if len(scope) == listing.depth:
                edits.append(listing.edit(self.quote_name(scope)))
        return splice(statement.text, edits)

    def list_tables(self, catalog: str, condition: str = "TRUE") -> str:
        """A query for the schema and name of a catalog's tables. `condition` may use `table_schema`."""
        view = self.tables_view.format(self.quote_identifier(catalog))
        return f"SELECT table_schema, table_name FROM {view} WHERE {condition}"

    def hint_for(self, message: str) -> str | None:
        return next((hint for pattern, hint in self.error_hints if re.search(pattern, message)), None)


TRINO = Dialect(
    title="Trino",
    name="trino",
    parse=parse,
    tokenize=tokenize,
    quote_identifier=quote_identifier,
    quote_text=literal,
    sha256_hex="lower(to_hex(sha256(to_utf8({}))))",
    rough_distinct="approx_distinct({})",
    plans={kind: f"EXPLAIN (TYPE {kind.upper()})\n{{}}" for kind in ("logical", "distributed", "io", "validate")},
    tables_view="{}.information_schema.tables",
    fraction_type="DOUBLE",
    error_hints=(
        (
            r"Cannot (apply operator|check if).*\b(date|timestamp)\b.*varchar",
            "Write a date as DATE '2025-01-31', not as text.",
        ),
        (r"(?i)mismatched input 'ilike'", "Trino has no ILIKE: write lower(x) LIKE '%text%'."),
        (r"mismatched input ':'", "Trino has no :: operator: write CAST(x AS type)."),
        (r"backquoted identifiers", "Quote names with double quotes."),
    ),
)

# Unlike information_schema, it has materialized views, and leaves out partitions and what extensions bring.
POSTGRES_TABLES = """
SELECT c.oid, c.relkind, n.nspname AS table_schema, c.relname AS table_name
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
    AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
    AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend d
        WHERE d.classid = 'pg_catalog.pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')"""

POSTGRES = Dialect(
    title="PostgreSQL",
    name="postgres",
    parse=postgres_statement.parse,
    tokenize=postgres_tokens.tokenize,
    quote_identifier=quote_identifier,
    quote_text=postgres_literal,
    sha256_hex="encode(sha256(convert_to({}, 'UTF8')), 'hex')",
    rough_distinct="count(DISTINCT {})",
    plans={"logical": "EXPLAIN\n{}", "validate": "SELECT 1 FROM (\n{}\n) AS checked LIMIT 0"},
    tables_view=f"({POSTGRES_TABLES}) AS tables",
    fraction_type="numeric",
    has_decimal_sums=True,
    error_hints=(
        (r'configuration parameter "(tables|schemas|catalogs|databases)"', "sql_browse lists schemas and tables."),
        (r'operator does not exist: `|at or near "`"', "Quote names with double quotes."),
    ),
)
