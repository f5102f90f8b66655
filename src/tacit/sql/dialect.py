"""How one engine's SQL is read and written. Each `Engine` carries its dialect, and no SQL is translated on the way."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tacit.references import quote_identifier
from tacit.sql.quoting import literal, splice
from tacit.sql.statement import Statement, parse
from tacit.sql.tokens import Token, tokenize


@dataclass(frozen=True)
class Dialect:
    """The guard trusts `parse` and `tokenize`, so they must cut text exactly where the engine does."""

    # As people write it, for messages.
    title: str
    parse: Callable[[str], Statement]
    tokenize: Callable[[str], list[Token]]
    quote_identifier: Callable[[str], str]
    quote_text: Callable[[str], str]
    # SQL for the SHA-256 of the text `{}`, in hexadecimal.
    sha256_hex: str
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
        view = self.quote_name((catalog, "information_schema", "tables"))
        return f"SELECT table_schema, table_name FROM {view} WHERE {condition}"

    def hint_for(self, message: str) -> str | None:
        return next((hint for pattern, hint in self.error_hints if re.search(pattern, message)), None)


TRINO = Dialect(
    title="Trino",
    parse=parse,
    tokenize=tokenize,
    quote_identifier=quote_identifier,
    quote_text=literal,
    sha256_hex="lower(to_hex(sha256(to_utf8({}))))",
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
