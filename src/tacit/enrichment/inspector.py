"""Reads a statement against the catalog and the knowledge. Results and `tacit lint` both start here."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlglot import exp

from tacit.access.caller import Caller
from tacit.checks.context import CheckContext, trace
from tacit.checks.run import Checked, run_checks
from tacit.clock import now
from tacit.enrichment.focus import Focus
from tacit.enrichment.knowledge import ContextKnowledge, ContextNotices, RelevantKnowledge, definitions_to_check
from tacit.enrichment.quotients import QuotientScales
from tacit.references import TableName
from tacit.sql.columns import NameParts
from tacit.sql.parser import TooComplex
from tacit.sql.statement import Effect, Statement

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog
    from tacit.history.history import History
    from tacit.query.prepared import PreparedStatement

MAX_TABLES = 50


@dataclass(frozen=True)
class Inspection:
    focus: Focus
    known: RelevantKnowledge
    checked: Checked
    unknown: tuple[TableName, ...]
    """The tables that it reads and the catalog does not have."""


@dataclass(frozen=True)
class Inspector:
    _catalog: Catalog
    _knowledge: ContextKnowledge
    _scales: QuotientScales
    _history: History

    def inspect(
        self, caller: Caller, prepared: PreparedStatement, notes: ContextNotices, *, check: bool, question: str = ""
    ) -> Inspection:
        statement, connection, today = prepared.statement, prepared.connection, now().date()
        written = _full_names(prepared, notes)
        names = [name for name in dict.fromkeys(written.values()) if not _is_built_in(name)]
        if len(names) > MAX_TABLES:
            notes.sentences.append(f"Only the first {MAX_TABLES} of its {len(names)} tables were looked up.")
        found = self._catalog.named(caller, names[:MAX_TABLES], connection=connection.name) if names else {}
        tables = {parts: found[name] for parts, name in written.items() if name in found}
        distinct = list({table.urn: table for table in tables.values()}.values())

        followed = statement.tree is not None or not _may_hold_expressions(statement)
        try:
            tracer = trace(statement.tree, tables)
            focus = Focus.of_statement(statement, distinct, tracer, question)
        except (TooComplex, RecursionError):
            tracer, focus, followed = (
                trace(None, tables),
                Focus(distinct, statement.identifiers, question=question),
                False,
            )
        known = self._knowledge.about(caller, focus, focus.urns, notes) if distinct else RelevantKnowledge()

        checked = Checked()
        if check:
            sources = [urn for table in distinct for urn in table.derived_from]
            wording = " ".join([*(node.alias for node in tracer.nodes(exp.Alias)), question])
            elsewhere = self._knowledge.measures_named(caller, wording, focus.urns, notes) if distinct else []
            reading = CheckContext(
                statement=statement,
                tables=tables,
                tracer=tracer,
                today=today,
                connection_reference=connection.reference,
                dialect=prepared.dialect,
                least_scale=self._scales.least_scale(connection),
                related=self._catalog.tables(caller, sources) if sources else {},
                definitions=definitions_to_check(focus, known, elsewhere),
                question=question,
                habits=self._history.habits(caller, distinct) if caller.sees_pages else (),
            )
            checked = run_checks(reading)
            if not followed:
                notes.sentences.append("The statement could not be followed, so it was checked for deprecations only.")
            elif checked.unchecked:
                notes.sentences.append(f"The statement could not be checked for {', '.join(checked.unchecked)}.")
        return Inspection(focus, known, checked, tuple(name for name in names[:MAX_TABLES] if name not in found))


def _full_names(prepared: PreparedStatement, notes: ContextNotices) -> dict[NameParts, TableName]:
    names = {ref.parts: prepared.full_name(ref) for ref in prepared.statement.tables}
    if short := [".".join(parts) for parts, name in names.items() if name is None]:
        notes.sentences.append(f"The connection has no default that completes the name {short[0][:100]}.")
    return {parts: name for parts, name in names.items() if name}


def _may_hold_expressions(statement: Statement) -> bool:
    """SHOW, GRANT and the like have no tree, and nothing in them to check but their tables."""
    return statement.effect is Effect.UNKNOWN or not statement.identifiers.isdisjoint(("select", "where"))


def _is_built_in(name: TableName) -> bool:
    return name.catalog == "system" or name.schema in ("information_schema", "pg_catalog")
