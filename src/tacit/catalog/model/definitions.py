"""Executable definitions: a business term as SQL on a table, or the unit of a column."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from tacit.errors import InvalidArguments
from tacit.sql.fragments import is_aggregate

Kind = Literal["measure", "segment", "period", "unit"]

MAX_DEFINITIONS = 50
MAX_SQL_CHARS = 4000
MAX_NAME_CHARS = 200

_SQL_KINDS: tuple[Kind, ...] = ("measure", "segment", "period")
_KEYS = ("term", "table", "kind", "sql", "filter", "synonyms", "column", "unit", "connection")
_SHAPE = "Give {term, table, measure, filter?}, {term, table, segment}, {term, table, period} or {table, column, unit}."


@dataclass(frozen=True)
class SqlDefinition:
    """A definition as its author gave it.

    `sql` is an aggregate for a measure and a condition for a segment or a period. A unit has `column`
    and `unit` instead. `Definitions.validate` completes `table` and fills the fields after `connection`.
    """

    term: str
    kind: Kind
    table: str
    sql: str = ""
    filter: str = ""
    synonyms: tuple[str, ...] = ()
    column: str = ""
    unit: str = ""
    connection: str = ""
    urn: str = ""
    columns: tuple[str, ...] = ()
    validated: bool = False

    @property
    def statement(self) -> str:
        """A whole query that computes the term, ready to paste; empty for a unit."""
        if self.kind == "unit":
            return ""
        if self.kind != "measure":
            also = f"({self.sql}) AND ({self.filter})" if self.filter else self.sql
            return f"SELECT * FROM {self.table} WHERE {also}"
        where = f" WHERE {self.filter}" if self.filter else ""
        alias = "_".join(self.term.lower().replace('"', "").split())
        return f'SELECT {self.sql} AS "{alias}" FROM {self.table}{where}'

    def to_source(self) -> dict[str, Any]:
        """The form that front matter and captures use; `parse_definitions` reads it back."""
        if self.kind == "unit":
            source: dict[str, Any] = {"table": self.table, "column": self.column, "unit": self.unit}
        else:
            source = {"term": self.term, "table": self.table, self.kind: self.sql}
        more = {"filter": self.filter, "synonyms": list(self.synonyms), "connection": self.connection}
        return source | {key: value for key, value in more.items() if value}


@dataclass(frozen=True)
class StoredDefinition:
    """A definition with the page, fact or metric that owns it. `missing` names what it needs and is gone."""

    reference: str
    definition: SqlDefinition
    missing: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """What an agent is shown."""
        definition = self.definition
        if definition.kind == "unit":
            shown = definition.to_source()
        else:
            shown = {"term": definition.term, "kind": definition.kind, "sql": definition.statement}
        shown["reference"] = self.reference
        if self.missing:
            shown["broken"] = f"It needs {', '.join(self.missing)}, which no longer exists."
        elif not definition.validated:
            shown["validated"] = False
        return shown


def parse_definitions(given: object, *, term: str = "") -> list[SqlDefinition]:
    """Read one mapping or a list of them. `term` names a definition that does not name itself."""
    if given is None:
        return []
    entries = list(given) if isinstance(given, list | tuple) else [given]
    if len(entries) > MAX_DEFINITIONS:
        raise InvalidArguments(
            f"{len(entries)} definitions were given; the limit is {MAX_DEFINITIONS}.",
            hint="Spread them over several pages.",
        )
    return [_parse_one(entry, term) for entry in entries]


def _parse_one(entry: object, default_term: str) -> SqlDefinition:
    if not isinstance(entry, Mapping):
        raise InvalidArguments(f"A definition must be an object, not {str(entry)[:80]!r}.", hint=_SHAPE)
    unknown = [str(key) for key in entry if key not in _KEYS + _SQL_KINDS]
    if unknown:
        raise InvalidArguments(f"A definition has no key {', '.join(unknown)}.", hint=_SHAPE)

    def text(key: str, *, required: bool = False, limit: int = MAX_NAME_CHARS) -> str:
        value = entry.get(key) or ""
        if not isinstance(value, str) or len(value) > limit:
            raise InvalidArguments(f"A definition's {key} must be text of at most {limit} characters.")
        if required and not value.strip():
            raise InvalidArguments(f"A definition needs a {key}.", hint=_SHAPE)
        return value.strip()

    table, connection = text("table", required=True, limit=1000), text("connection")
    stated = [kind for kind in _SQL_KINDS if kind in entry]
    if len(stated) + ("sql" in entry) + ("unit" in entry) != 1:
        raise InvalidArguments("A definition needs one of measure, segment, period or unit.", hint=_SHAPE)
    if "unit" in entry:
        column, unit = text("column", required=True), text("unit", required=True)
        return SqlDefinition(column, "unit", table, column=column, unit=unit, connection=connection)

    sql = text(stated[0] if stated else "sql", required=True, limit=MAX_SQL_CHARS)
    synonyms = entry.get("synonyms") or ()
    return SqlDefinition(
        term=text("term", required=not default_term) or default_term,
        kind=stated[0] if stated else _kind_of(text("kind"), sql),
        table=table,
        sql=sql,
        filter=text("filter", limit=MAX_SQL_CHARS),
        synonyms=tuple(map(str, synonyms)) if isinstance(synonyms, list | tuple) else (str(synonyms),),
        connection=connection,
    )


def _kind_of(stated: str, sql: str) -> Kind:
    if not stated:
        return "measure" if is_aggregate(sql) else "segment"
    for kind in _SQL_KINDS:
        if kind == stated:
            return kind
    raise InvalidArguments(f"A definition's kind is one of {', '.join(get_args(Kind))}, not {stated!r}.")
