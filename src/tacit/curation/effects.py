"""Measures what a definition does to its table, in a sentence for its reviewer."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.definitions import SqlDefinition
from tacit.errors import InvalidArguments, TacitError
from tacit.query.services import QueryServices
from tacit.references import quote_identifier
from tacit.sql.columns import unwrap
from tacit.sql.fragments import parse_fragment
from tacit.sql.literals import typed_literal

MAX_ROWS = 1_000_000
_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Effects:
    """Only counts are given, so that a reviewer learns no value from them."""

    _query: QueryServices
    _catalog: Catalog

    def of(self, caller: Caller, definition: SqlDefinition) -> str:
        """Raises `InvalidArguments` for a rule that the data shows to be wrong."""
        name = definition.table.rpartition(".")[2]
        table = self._catalog.table(caller, definition.urn)
        if table and any(column and column.masked for column in map(table.column, definition.columns)):
            return f"Its effect on {name} was not measured, since it uses a column that is masked for its author."
        source = f"(SELECT * FROM {definition.table} LIMIT {MAX_ROWS}) {name}"
        sql, wording = self._measure(caller, definition, source)
        try:
            rows, count = self._run(caller, definition, sql)
        except TacitError as error:
            return f"Its effect on {name} could not be measured: {error.message}"
        if not rows:
            return f"{name} has no rows to measure it on."
        if rows < MAX_ROWS and count == {"always": rows, "joins": 0}.get(definition.kind):
            fault = "leaves out every row" if definition.kind == "always" else "matches no row"
            raise InvalidArguments(
                f"The rule {fault} of {name}.", hint="Check it against the table's values; always says what to keep."
            )
        whole = f"the first {rows:,} rows" if rows == MAX_ROWS else f"{rows:,} rows"
        share = f"{_percent(count / rows)} of the rows of {name} ({count:,} of {whole})"
        return wording.format(share=share, count=f"{count:,}", whole=f"{whole} of {name}")

    def _run(self, caller: Caller, definition: SqlDefinition, sql: str) -> Sequence[int]:
        connection = definition.connection or None
        outcome = self._query.sql.run(caller, sql, connection=connection, timeout_seconds=_TIMEOUT_SECONDS)
        return [int(value or 0) for value in outcome.result.rows[0]]

    def _measure(self, caller: Caller, definition: SqlDefinition, source: str) -> tuple[str, str]:
        """A query for the number of rows and one other count, and the sentence to put them in."""
        column = quote_identifier(definition.column.lower())

        def counting(condition: str) -> str:
            return f"SELECT count(*), count(CASE WHEN {condition} THEN 1 END) FROM {source}"

        match definition.kind:
            case "always":
                return counting(f"NOT coalesce({definition.sql}, false)"), "Leaves out {share}."
            case "snapshot":
                return f"SELECT count(*), count(DISTINCT {column}) FROM {source}", "Finds {count} snapshots in {whole}."
            case "latest":
                ranked = f"SELECT row_number() OVER {definition.version_order} AS n FROM {source}"
                return (
                    f"SELECT count(*), count(CASE WHEN n > 1 THEN 1 END) FROM ({ranked}) r",
                    "Leaves out {share} as old versions.",
                )
            case "missing" | "codes":
                table = self._catalog.table(caller, definition.urn)
                known = table.column(definition.column) if table else None
                listed = ", ".join(typed_literal(value, known.type if known else "") for value in definition.values)
                verb = "Finds a placeholder in" if definition.kind == "missing" else "Explains"
                return counting(f"{column} IN ({listed})"), verb + " {share}."
            case "joins":
                keys = f"SELECT {quote_identifier(definition.target_column.lower())} FROM {definition.target}"
                return counting(f"{column} IN ({keys})"), "Finds a match for {share}."
            case "unit":
                return counting(f"{column} IS NOT NULL"), "Applies to {share}."
            case "measure":
                return counting(definition.filter or "true"), "Is worked out from {share}."
            case "period" if not _is_condition(definition.sql):
                return (
                    f"SELECT count(*), count(DISTINCT {definition.sql}) FROM {source}",
                    "Finds {count} periods in {whole}.",
                )
            case _:
                return counting(f"({definition.sql}) AND ({definition.filter or 'true'})"), "Matches {share}."


def _is_condition(sql: str) -> bool:
    return isinstance(unwrap(parse_fragment(sql)), exp.Predicate | exp.Connector | exp.Not)


def _percent(share: float) -> str:
    """Neither a few rows nor nearly all are rounded away."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
