"""Stores what queries did, and sums it up for each table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import sqlalchemy as sa

from tacit.catalog.ingest.usage import ObservedJoin
from tacit.catalog.model.facets import digest_of
from tacit.clock import now
from tacit.history.habits import MIN_USERS, TableRead, habits_among, independent, stored_trait, usable
from tacit.history.joins import joined_columns, observed_joins
from tacit.history.reading import QueryReading
from tacit.history.traits import Trait, traits_of
from tacit.store.engine import Store
from tacit.store.jobs import Jobs
from tacit.store.rows import KEYS, select_by
from tacit.store.tables.history import queries, reads, summaries

GENERATION = "history"
HABITS_CHANGED = "history.habits"
# An import summarises one table after another.
_SETTLING_SECONDS = 5

_MAX_EXAMPLE_CHARS = 10_000
_MAX_READ_WITH = 30
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_READ_KEY = ("urn", "query_id", "author", "is_imported")
_KNOWN_READS = sa.select(*reads.c[*_READ_KEY, "spelling", "traits"]).where(reads.c.query_id.in_(KEYS))


@dataclass(frozen=True, slots=True)
class QueryRun:
    """All that is kept of one query."""

    query_id: str
    connection: str | None
    author: str
    spelling: str
    statement: str
    ran_at: datetime
    traits: Mapping[str, frozenset[Trait]]
    joins: Collection[ObservedJoin]

    @classmethod
    def of(
        cls, reading: QueryReading, connection: str | None, user: str, spelling: str, ran_at: datetime | None
    ) -> "QueryRun":
        joined, statement = joined_columns(reading), reading.portable_text()
        is_whole = len(reading.tables) == len({ref.parts for ref in reading.statement.tables})
        return cls(
            query_id=reading.shape(),
            connection=connection,
            author=digest_of(user.lower()),
            spelling=spelling,
            # A table that could not be identified may be one that a reader is barred from.
            statement=statement
            if is_whole and reading.statement.fully_traced and len(statement) <= _MAX_EXAMPLE_CHARS
            else "",
            ran_at=ran_at or _LONG_AGO,
            traits=traits_of(reading, joined),
            joins=observed_joins(joined),
        )


class AddedRuns(NamedTuple):
    new_shapes: int
    changed_urns: set[str]
    has_example: bool


@dataclass(frozen=True)
class HistoryRecords:
    _store: Store
    _jobs: Jobs

    def add(self, runs: Sequence[QueryRun], *, imported: bool) -> AddedRuns:
        """Adding the same runs again changes nothing."""
        ids = {run.query_id for run in runs}
        with self._store.write() as db:
            self._store.lock(GENERATION)
            known = select_by(db, _KNOWN_READS, ids)
            before = {tuple(row[:4]): (row.spelling, frozenset(map(stored_trait, row.traits))) for row in known}
            after = dict(before)
            for run in runs:
                for urn, traits in run.traits.items():
                    key = (urn, run.query_id, run.author, imported)
                    spelling, shared = after.get(key, (run.spelling, traits))
                    # What differs between runs of one query is its parameter, not its author's habit.
                    after[key] = (min(spelling, run.spelling) if imported else run.spelling), shared & traits
            if changed := {key: value for key, value in after.items() if value != before.get(key)}:
                self._save_reads(db, changed)
            showable = {run.query_id for run in runs if imported or _is_common(run, after)}
            self._save_queries(db, runs, showable)
        return AddedRuns(len(ids - {row.query_id for row in known}), {key[0] for key in changed}, bool(showable))

    def summarise(self, urns: Iterable[str]) -> None:
        for urn in urns:
            with self._store.read() as db:
                own, with_others = _reads_of(db, urn)
            read_with = {other: independent(usable(both)) for other, both in with_others.items()}
            most = sorted(filter(read_with.__getitem__, read_with), key=lambda other: (-read_with[other], other))
            summary = {
                "reads": independent(usable(own)),
                "read_with": {other: read_with[other] for other in most[:_MAX_READ_WITH]},
                "habits": [habit.to_stored() for habit in habits_among(own)],
            }
            with self._store.write() as db:
                self._store.lock(GENERATION)
                removed = db.execute(summaries.delete().where(summaries.c.urn == urn)).rowcount
                if summary["reads"]:
                    db.execute(summaries.insert().values(urn=urn, **summary))
                if removed or summary["reads"]:
                    self._store.bump(GENERATION)
                if summary["habits"]:
                    self._jobs.publish(HABITS_CHANGED, delay=_SETTLING_SECONDS)

    def forget_imported(self) -> set[str]:
        """This and the next return the URNs whose summaries are now out of date."""
        with self._store.write() as db:
            db.execute(queries.update().values(statement=None, ran_at=None))
            return self._forget(reads.c.is_imported)

    def forget_calls_before(self, cutoff: datetime) -> set[str]:
        return self._forget(~reads.c.is_imported & (reads.c.recorded_at < cutoff))

    def _forget(self, chosen: sa.ColumnElement[bool]) -> set[str]:
        with self._store.write() as db:
            self._store.lock(GENERATION)
            if urns := set(db.scalars(sa.select(reads.c.urn).where(chosen).distinct())):
                db.execute(reads.delete().where(chosen))
                db.execute(queries.delete().where(~sa.exists().where(reads.c.query_id == queries.c.id)))
        return urns

    def _save_reads(
        self, db: sa.Connection, changed: Mapping[tuple[object, ...], tuple[str, frozenset[Trait]]]
    ) -> None:
        insert, moment = self._store.upsert(reads), now()
        fresh = {name: insert.excluded[name] for name in ("spelling", "traits", "recorded_at")}
        rows = [
            dict(zip(_READ_KEY, key, strict=True), spelling=spelling, traits=sorted(traits), recorded_at=moment)
            for key, (spelling, traits) in changed.items()
        ]
        db.execute(insert.on_conflict_do_update(index_elements=_READ_KEY, set_=fresh), rows)

    def _save_queries(self, db: sa.Connection, runs: Sequence[QueryRun], showable: Collection[str]) -> None:
        """The latest run that may be shown is the example."""
        latest = {run.query_id: run for run in sorted(runs, key=lambda run: (run.ran_at, run.statement))}
        rows = [
            {"id": id_, "connection": run.connection, "urns": sorted(run.traits)}
            | {"statement": run.statement if shown else None, "ran_at": run.ran_at if shown else None}
            for id_, run in latest.items()
            for shown in [run.statement and id_ in showable]
        ]
        insert = self._store.upsert(queries)
        fresh = {name: insert.excluded[name] for name in ("connection", "statement", "ran_at")}
        is_later = queries.c.ran_at.is_(None) | (insert.excluded.ran_at > queries.c.ran_at)
        db.execute(insert.on_conflict_do_update(index_elements=["id"], set_=fresh, where=is_later), rows)


def _is_common(run: QueryRun, known: Mapping[tuple[object, ...], tuple[str, frozenset[Trait]]]) -> bool:
    """A call's text is its caller's alone, until enough users have sent that very text."""
    senders = {key[2] for key, (spelling, _) in known.items() if spelling == run.spelling and not key[3]}
    return len(senders) >= MIN_USERS


def _reads_of(db: sa.Connection, urn: str) -> tuple[list[TableRead], dict[str, list[TableRead]]]:
    """All reads of a table, and the same again by each other table that their query reads."""
    select = (
        sa.select(*reads.c["query_id", "author", "is_imported", "spelling", "traits"], queries.c.urns)
        .join(queries, queries.c.id == reads.c.query_id)
        .where(reads.c.urn == urn)
    )
    own, with_others, alike = [], defaultdict(list), dict[frozenset[Trait], frozenset[Trait]]()
    for row in db.execute(select):
        traits = frozenset(map(stored_trait, row.traits))
        read = TableRead(row.query_id, row.author, row.is_imported, row.spelling, alike.setdefault(traits, traits))
        own.append(read)
        for other in set(row.urns) - {urn}:
            with_others[other].append(read)
    return own, with_others
