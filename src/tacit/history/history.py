"""Every read of what past queries teach. Each takes the caller, and shows nothing that the caller is barred from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.definitions import StoredDefinition
from tacit.catalog.model.types import Table
from tacit.history.corroboration import weighed, weighed_join
from tacit.history.examples import masked_text, read_example
from tacit.history.habits import Habit, breaks
from tacit.history.joins import joined_columns
from tacit.history.reading import TableResolver
from tacit.history.records import GENERATION
from tacit.history.traits import TraitKind, traits_of
from tacit.references import mcp_reference
from tacit.sql.parser import TooComplex
from tacit.store.cache import Cached
from tacit.store.engine import Store
from tacit.store.tables.history import queries, summaries

_WITHOUT_VALUES = (TraitKind.IS_NULL, TraitKind.SCALES, TraitKind.JOINS, TraitKind.LATEST, TraitKind.ONE_DATE)


@dataclass(frozen=True)
class TableUse:
    """Counts of independent queries: all that read a table, and those that also read each other one, by URN."""

    reads: int = 0
    read_with: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class QueryExample:
    reference: str
    sql: str
    urns: tuple[str, ...]
    title: str = "A past query, unreviewed"


class History:
    def __init__(self, store: Store, catalog: Catalog) -> None:
        self._store = store
        self._catalog = catalog
        self._summaries = Cached(store, GENERATION, _load)
        # Curation, which drafts habits as rules, is built on this service and sets this afterwards.
        self.rejected_rules: Callable[[], Sequence[StoredDefinition]] = tuple

    def use(self, caller: Caller, urns: Iterable[str]) -> dict[str, TableUse]:
        """Tables that no past query reads are left out."""
        known = self._summaries.get()
        found = {urn: known[urn][0] for urn in urns if urn in known}
        named = {*found, *(other for use in found.values() for other in use.read_with)}
        if not (barred := self._catalog.access.barred_among(caller, named) if found else ()):
            return found
        return {
            urn: TableUse(use.reads, {other: count for other, count in use.read_with.items() if other not in barred})
            for urn, use in found.items()
            if urn not in barred
        }

    def reads(self, caller: Caller) -> dict[str, int]:
        """How many past queries read each table, by URN."""
        return {urn: use.reads for urn, use in self.use(caller, self._summaries.get()).items()}

    def habits(self, caller: Caller, tables: Iterable[Table]) -> list[Habit]:
        """Of tables that the catalog has given this caller: for each, the best supported first."""
        known, found = self._summaries.get(), []
        for table in tables:
            habits = weighed(known[table.urn][1], table) if table.urn in known else []
            with_values = [habit for habit in habits if habit.trait.kind not in _WITHOUT_VALUES]
            private = self._catalog.private_columns(caller, table) if with_values else ()
            habits = [habit for habit in habits if habit.column not in private or habit not in with_values]
            found += [shown for habit in habits if (shown := self._with_joined_table(caller, habit))]
        rejected = self.rejected_rules() if found else ()
        return [habit for habit in found if not habit.is_settled_by(rejected)]

    def all_habits(self, caller: Caller) -> list[Habit]:
        """Of every table that the caller may see, the most read table first."""
        known = self._summaries.get()
        urns = sorted((urn for urn in known if known[urn][1]), key=lambda urn: (-known[urn][0].reads, urn))
        tables = self._catalog.tables(caller, urns)
        return self.habits(caller, (tables[urn] for urn in urns if urn in tables))

    def example(self, caller: Caller, reference: str) -> QueryExample | None:
        """By its id, or the reference of its document in `Source.PAST_QUERIES`.

        None if the caller is barred from any of its tables, or if it breaks a strong habit.
        """
        shown = queries.select().where(queries.c.id == reference.rpartition(":")[2], queries.c.statement.is_not(None))
        with self._store.read() as db:
            row = db.execute(shown).first()
        if row is None or (row.connection and not caller.allows_connection(row.connection)):
            return None
        reading = read_example(TableResolver(self._catalog, row.connection), row.statement)
        tables = self._catalog.tables(caller, reading.urns, connection=row.connection) if reading else {}
        if reading is None or len(tables) < len(reading.urns):
            return None
        try:
            traits = traits_of(reading, joined_columns(reading))
        except (TooComplex, RecursionError):
            return None
        if any(
            habit.is_strong and breaks(traits[habit.urn], habit.trait) for habit in self.habits(caller, tables.values())
        ):
            return None
        return QueryExample(
            mcp_reference("past_query", row.id), masked_text(self._catalog, reading, caller), tuple(reading.urns)
        )

    def _with_joined_table(self, caller: Caller, habit: Habit) -> Habit | None:
        if habit.trait.kind != TraitKind.JOINS:
            return habit
        other = self._catalog.table(caller, habit.trait.detail[0])
        return weighed_join(habit, other) if other and other.column(habit.trait.detail[1]) else None


def _load(db: sa.Connection) -> dict[str, tuple[TableUse, list[Habit]]]:
    return {
        row.urn: (TableUse(row.reads, row.read_with), [*map(Habit.from_stored, row.habits)])
        for row in db.execute(summaries.select())
    }
