"""Keeps saved queries runnable: the engine validates each when it is applied, and again when its tables change."""

from collections.abc import Sequence
from dataclasses import dataclass

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.errors import InvalidArguments, ToolCall
from tacit.memory.model import Fact
from tacit.memory.queries import QueryValidator
from tacit.placements.placements import Placement, Placements, query_placement, stands_for
from tacit.review.changes import CURATED_QUERY, Change
from tacit.sql.statement import parse


@dataclass(frozen=True)
class SavedQueries:
    _validator: QueryValidator
    _placements: Placements
    _catalog: Catalog

    def validate(self, caller: Caller, target: str, changes: Sequence[Change], facts: Sequence[Fact]) -> None:
        """Raises for a query among the changes, or carried by one of the facts, that does not run."""
        for change in changes:
            if change.change_type == CURATED_QUERY and change.query_sql.strip():
                self.validate_on(caller, target, change.query_sql)
        for fact in facts:
            if query := fact.latest.stated.query:
                try:
                    self._validator.validate(caller, query.sql, query.connection)
                except InvalidArguments as error:
                    drop = {"action": "edit", "insight_ids": [fact.id], "edit": {"drop": ["query"]}}
                    error.hint = f"Edit the query of {fact.id}, or drop it. Nothing was applied."
                    error.retry = ToolCall("apply_knowledge", drop)
                    raise

    def to_place(self, caller: Caller, facts: Sequence[Fact], changes: Sequence[Change]) -> list[Placement]:
        """Each fact's verified query, on the first table that it reads, unless it is or will be there already."""
        curated = {change.query_sql.strip() for change in changes}
        placements = []
        for fact in facts:
            query = fact.latest.stated.query
            if query and query.sql not in curated and (tables := self._catalog.tables(caller, query.tables)):
                new = query_placement(fact, next(tables[urn].urn for urn in query.tables if urn in tables))
                stored = self._placements.stored([new.target])
                if not any((old.part, old.value, old.facts) == (new.part, new.value, new.facts) for old in stored):
                    placements.append(new)
        return placements

    def broken(self, caller: Caller) -> list[Placement]:
        """Those that no longer run and that the caller may know of. One with a fact behind it flags the fact."""
        access = self._catalog.access
        return [
            query
            for query in self._placements.saved_queries()
            if query.problem
            and not query.facts
            and not access.barred_among(caller, [query.target])
            and access.allows_sql(caller, query.value["value"])
        ]

    def is_broken(self, fact: Fact) -> bool:
        if fact.published is None:
            return False
        stored = self._placements.stored([target for _, target in self._placements.of_facts([fact.id])])
        return any(each.problem and stands_for(each, fact) for each in stored)

    def revalidate(self, table_name: str) -> list[tuple[Placement, str]]:
        """The queries on a table of this short name whose problem is now another, with that problem or nothing."""
        system, changed = Caller.system(), []
        for query in self._placements.saved_queries():
            sql, problem = query.value["value"], ""
            try:
                if all(table.parts[-1] != table_name for table in parse(sql).tables):
                    continue
                self.validate_on(system, query.target, sql)
            except InvalidArguments as error:
                problem = error.message
            if problem != query.problem:
                changed.append((query, problem))
        return changed

    def validate_on(self, caller: Caller, table_urn: str, sql: str) -> bool:
        """As `QueryValidator.validate`, on the connection of the table that the query is saved with."""
        table = self._catalog.table(caller, table_urn)
        connection = table.location.connection if table and table.live and table.location else ""
        return self._validator.validate(caller, sql, connection)
