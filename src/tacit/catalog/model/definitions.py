"""Executable definitions: a business term as SQL on a table, the unit of a column, or a rule for reading a table."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal

from tacit.errors import InvalidArguments
from tacit.references import quote_identifier
from tacit.sql.quoting import literal

Kind = Literal["measure", "segment", "period", "unit", "always", "snapshot", "latest", "missing", "joins", "codes"]

TERM_KINDS: tuple[Kind, ...] = ("measure", "segment", "period")
RULE_KINDS: tuple[Kind, ...] = ("always", "snapshot", "latest", "missing", "joins", "codes")

MAX_DEFINITIONS = 50
MAX_SQL_CHARS = 4000
MAX_NAME_CHARS = 200
MAX_NOTE_CHARS = 300
MAX_VALUES = 200
_MAX_SUMMARY_VALUES = 20

_FORMS: dict[Kind, str] = {
    "measure": "{term, table, measure: AGGREGATE, filter?, synonyms?}",
    "segment": "{term, table, segment: CONDITION, synonyms?}",
    "period": "{term, table, period: CONDITION, synonyms?}",
    "unit": "{table, column, unit}",
    "always": "{table, always: CONDITION}",
    "snapshot": "{table, snapshot: COLUMN}",
    "latest": "{table, latest: {key: [COLUMN], by: COLUMN}}",
    "missing": "{table, column, missing: [VALUE]}",
    "joins": "{table, column, joins: TABLE.COLUMN}",
    "codes": "{table, column, codes: {VALUE: MEANING}}",
}
_KEYS = ("term", "table", "kind", "sql", "filter", "synonyms", "column", "connection", "note", *_FORMS)
_SHAPE = f"Give one of {', '.join(_FORMS.values())}."
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")


@dataclass(frozen=True)
class SqlDefinition:
    """A definition as its author gave it.

    | kind | holds |
    |---|---|
    | measure | an aggregate in `sql`, and perhaps a `filter` |
    | segment, period | a condition in `sql` |
    | always | a condition in `sql`, and perhaps the `column` whose use calls for it |
    | unit | `column`, `unit` |
    | snapshot | `column`, which tells the snapshots apart |
    | latest | `key`, and the `column` that is highest in a key's current row |
    | missing | `column`, `values` |
    | codes | `column`, `values`, `meanings` |
    | joins | `column`, `target`, `target_column` |

    `Definitions.validate` completes the tables' names, and fills `urn`, `columns`, `validated`, `target_urn`
    and what was seen in the data. The fields are stored as JSON: keep them flat, and give a new one a default.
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
    key: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    meanings: tuple[str, ...] = ()
    target: str = ""
    target_column: str = ""
    target_urn: str = ""
    stable: tuple[str, ...] = ()
    """For `latest`: the columns that were seen to be the same in all versions of a key."""
    markers: tuple[str, ...] = ()
    """For `latest`: end dates and flags that were seen to tell the current version too."""
    grain: str = ""
    """For `snapshot`: the longest stretch of the calendar, such as MONTH, that was seen to hold at most one."""
    exhaustive: bool = False
    """For `codes`: whether the column was seen to hold no other value."""
    note: str = ""
    """Why it holds, in its author's words."""

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "SqlDefinition":
        values: dict[str, Any] = {key: tuple(each) if isinstance(each, list) else each for key, each in stored.items()}
        return cls(**values)

    @property
    def is_term(self) -> bool:
        return self.kind in TERM_KINDS

    @property
    def is_rule(self) -> bool:
        return self.kind in RULE_KINDS

    @property
    def statement(self) -> str:
        """A whole query that computes the term, ready to paste; empty for a unit or a rule."""
        if not self.is_term:
            return ""
        if self.kind != "measure":
            also = f"({self.sql}) AND ({self.filter})" if self.filter else self.sql
            return f"SELECT * FROM {self.table} WHERE {also}"
        where = f" WHERE {self.filter}" if self.filter else ""
        alias = "_".join(self.term.lower().replace('"', "").split())
        return f'SELECT {self.sql} AS "{alias}" FROM {self.table}{where}'

    @property
    def summary(self) -> str:
        """One line, to be shown beside the table's name."""
        return f"{self.instruction} ({self.note})" if self.note else self.instruction

    def summary_after(self, description: str) -> str:
        """Without the note if the table's description has it already, as it does once a rule's fact is applied."""
        return self.instruction if self.note.removesuffix("…") in description else self.summary

    @property
    def instruction(self) -> str:
        """The summary without its note."""
        values = [shown_value(value) for value in self.values]
        match self.kind:
            case "always":
                when = f"when using {self.column}," if self.column else "always"
                return f"{when} filter on {' '.join(self.sql.splitlines())}"
            case "snapshot":
                return f"a full snapshot for each {self.column}: take one {self.column}, never add them up"
            case "latest":
                return f"keeps old versions: take the row with the highest {self.column} per {', '.join(self.key)}"
            case "missing":
                return f"{self.column} {' or '.join(values[:_MAX_SUMMARY_VALUES])} is a placeholder, not a real value"
            case "joins":
                return f"{self.column} joins {self.target}.{self.target_column}"
            case "codes":
                pairs = [f"{value} = {meaning}" for value, meaning in zip(values, self.meanings, strict=True)]
                more = len(pairs) - _MAX_SUMMARY_VALUES
                rest = f"; {more} more" if more > 0 else ""
                return f"{self.column}: {'; '.join(pairs[:_MAX_SUMMARY_VALUES])}" + rest
            case "unit":
                return f"{self.column} is in {self.unit}"
            case _:
                return f"{self.term} is {self.sql}" + (f" where {self.filter}" if self.filter else "")

    @property
    def version_order(self) -> str:
        """For `latest`: the window in which a key's current row comes first."""
        key = ", ".join(quote_identifier(name.lower()) for name in self.key)
        return f"(PARTITION BY {key} ORDER BY {quote_identifier(self.column.lower())} DESC)"

    def to_source(self) -> dict[str, Any]:
        """The form that front matter and captures use; `parse_definitions` reads it back."""
        stated: dict[Kind, Any] = {
            "unit": self.unit,
            "snapshot": self.column,
            "latest": {"key": list(self.key), "by": self.column},
            "missing": list(self.values),
            "joins": f"{self.target}.{self.target_column}",
            "codes": dict(zip(self.values, self.meanings, strict=False)),
        }
        source = {
            "term": "" if self.kind == "unit" else self.term,
            "table": self.table,
            "column": "" if self.kind in ("snapshot", "latest") else self.column,
            self.kind: stated.get(self.kind, self.sql),
            "filter": self.filter,
            "synonyms": list(self.synonyms),
            "connection": self.connection,
            "note": self.note,
        }
        return {key: value for key, value in source.items() if value}


@dataclass(frozen=True)
class StoredDefinition:
    """A definition with the page, fact or metric that owns it. `missing` names what it needs and is gone."""

    reference: str
    definition: SqlDefinition
    missing: tuple[str, ...] = ()
    conflict: str = ""
    """Why it is not in force, if its term already had another definition."""
    in_force: "StoredDefinition | None" = None
    """That other definition."""

    def to_json(self) -> dict[str, Any]:
        """What an agent is shown."""
        definition = self.definition
        if self.conflict:
            return {"term": definition.term, "conflict": self.conflict, "reference": self.reference}
        if definition.is_term:
            shown = {"term": definition.term, "kind": definition.kind, "sql": definition.statement}
            shown |= {"note": definition.note} if definition.note else {}
        else:
            shown = definition.to_source()
        if definition.is_rule:
            shown["rule"] = definition.instruction
        shown["reference"] = self.reference
        if self.missing:
            return shown | {"broken": f"It needs {', '.join(self.missing)}, which no longer exists."}
        return shown if definition.validated else shown | {"validated": False}


def rules_among(definitions: Iterable[StoredDefinition], urns: Collection[str]) -> list[StoredDefinition]:
    """The working rules on these tables, each stated once, those on which rows count first."""
    rules = (each for each in definitions if each.definition.is_rule and each.definition.urn in urns)
    distinct = {(each.definition.urn, each.definition.instruction): each for each in rules if not each.missing}
    return sorted(distinct.values(), key=lambda each: RULE_KINDS.index(each.definition.kind))


def shown_value(value: str) -> str:
    return value if _NUMBER.fullmatch(value) else literal(value)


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
    unknown = [str(key) for key in entry if key not in _KEYS]
    if unknown:
        raise InvalidArguments(f"A definition has no key {', '.join(unknown)}.", hint=_SHAPE)
    stated = [kind for kind in _FORMS if kind in entry]
    if len(stated) + ("sql" in entry) != 1:
        raise InvalidArguments(f"A definition needs one of {', '.join(_FORMS)}, and only one.", hint=_SHAPE)
    sql = "" if stated else _text(entry, "sql", required=True, limit=MAX_SQL_CHARS)
    definition = SqlDefinition(
        term=_text(entry, "term"),
        kind=stated[0] if stated else _kind_of(_text(entry, "kind"), sql),
        table=_text(entry, "table", required=True, limit=1000),
        connection=_text(entry, "connection"),
        note=" ".join(_text(entry, "note", limit=MAX_NOTE_CHARS).split()),
    )
    if definition.is_rule:
        return _parse_rule(entry, definition)
    if definition.kind == "unit":
        column = _text(entry, "column", required=True)
        return replace(definition, term=column, column=column, unit=_text(entry, "unit", required=True))
    synonyms = entry.get("synonyms") or ()
    return replace(
        definition,
        term=_text(entry, "term", required=not default_term) or default_term,
        sql=sql or _text(entry, definition.kind, required=True, limit=MAX_SQL_CHARS),
        filter=_text(entry, "filter", limit=MAX_SQL_CHARS),
        synonyms=tuple(map(str, synonyms)) if isinstance(synonyms, list | tuple) else (str(synonyms),),
    )


def _parse_rule(entry: Mapping[Any, Any], rule: SqlDefinition) -> SqlDefinition:
    form, stated = _FORMS[rule.kind], entry[rule.kind]
    malformed = InvalidArguments(f"A rule of the kind {rule.kind} has the form {form}.")
    takes_column = "column," in form
    column_fits = rule.kind == "always" or bool(entry.get("column")) == takes_column
    if entry.get("filter") or entry.get("synonyms") or not column_fits:
        raise malformed
    rule = replace(rule, column=_text(entry, "column", required=takes_column))
    match rule.kind:
        case "always":
            return replace(rule, sql=_text(entry, "always", required=True, limit=MAX_SQL_CHARS))
        case "snapshot":
            return replace(rule, column=_text(entry, "snapshot", required=True))
        case "latest" if isinstance(stated, Mapping) and set(stated) == {"key", "by"}:
            key = tuple(name.strip() for name in _scalars(stated["key"]))
            if key and all(key):
                return replace(rule, key=key, column=_text(stated, "by", required=True))
        case "missing" if values := _scalars(stated):
            return replace(rule, values=tuple(dict.fromkeys(values)))
        case "joins":
            target, _, column = _text(entry, "joins", required=True, limit=1000).rpartition(".")
            if target and column:
                return replace(rule, target=target, target_column=column.strip('"'))
        case "codes" if isinstance(stated, Mapping) and stated:
            meanings = tuple(" ".join(meaning.split()) for meaning in _scalars(list(stated.values())))
            if all(meanings):
                return replace(rule, values=_scalars(list(stated)), meanings=meanings)
    raise malformed


def _text(entry: Mapping[Any, Any], key: str, *, required: bool = False, limit: int = MAX_NAME_CHARS) -> str:
    value = entry.get(key) or ""
    if not isinstance(value, str) or len(value) > limit:
        raise InvalidArguments(f"A definition's {key} must be text of at most {limit} characters.")
    if required and not value.strip():
        raise InvalidArguments(f"A definition needs a {key}.", hint=_SHAPE)
    return value.strip()


def _scalars(given: object) -> tuple[str, ...]:
    """One value or a list of them, as text: front matter can't tell a number from a code that looks like one."""
    items = list(given) if isinstance(given, list | tuple) else [given]
    if len(items) > MAX_VALUES:
        raise InvalidArguments(f"A rule lists {len(items)} values; the limit is {MAX_VALUES}.")
    for item in items:
        if not isinstance(item, str | int | float | date) or len(str(item)) > MAX_NAME_CHARS:
            raise InvalidArguments(
                f"A rule's value must be a number or text of at most {MAX_NAME_CHARS} characters, "
                f"not {str(item)[:80]}.",
                hint="NULL needs no rule: SQL already treats it as missing." if item is None else "",
            )
    return tuple(str(item).lower() if isinstance(item, bool) else str(item) for item in items)


def _kind_of(stated: str, sql: str) -> Kind:
    if not stated:
        from tacit.sql.fragments import is_aggregate

        return "measure" if is_aggregate(sql) else "segment"
    for kind in TERM_KINDS:
        if kind == stated:
            return kind
    raise InvalidArguments(f"With sql, a definition's kind is one of {', '.join(TERM_KINDS)}, not {stated!r}.")
