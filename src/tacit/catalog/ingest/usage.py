"""Keeps what statements showed of tables: how they join, which are used, and which were just changed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa

from tacit.catalog.ingest.jobs import mark_queried, recrawl_table
from tacit.catalog.model.facets import digest_of
from tacit.catalog.read.cache import GENERATION
from tacit.clock import now
from tacit.references import TableName
from tacit.store.engine import Store
from tacit.store.jobs import Jobs
from tacit.store.rows import KEYS, select_by
from tacit.store.tables.catalog import live, observed_joins

_RENEW_AFTER = timedelta(days=1)


class ObservedJoin(NamedTuple):
    """The pairs of columns that a statement equated. The smaller URN is on the left."""

    left_urn: str
    right_urn: str
    pairs: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class UsageRecorder:
    _store: Store
    _jobs: Jobs

    def note_write(self, connection: str, urns: Mapping[TableName, str]) -> None:
        """What was sampled before a write no longer holds."""
        with self._store.write() as db:
            db.execute(
                live.update().where(live.c.connection == connection, live.c.urn.in_(urns.values())).values(digest="")
            )
            for name, urn in urns.items():
                recrawl_table(self._jobs, connection, urn, name)

    def note_read(self, connection: str, urns: list[str]) -> None:
        first_use = sa.select(live.c.urn).where(live.c.connection == connection, live.c.urn.in_(urns), ~live.c.queried)
        with self._store.read() as db:
            unmarked = db.scalars(first_use).all() if urns else []
        if unmarked:
            with self._store.write() as db:
                mark_queried(db, self._jobs, connection, unmarked)

    def keep_joins(self, joins: Collection[ObservedJoin]) -> None:
        due, moment = {digest_of(j.left_urn, j.right_urn, repr(list(j.pairs))): j for j in joins}, now()
        digest, observed_at = observed_joins.c["digest", "observed_at"]
        with self._store.read() as db:
            for row in select_by(
                db, sa.select(digest).where(digest.in_(KEYS), observed_at > moment - _RENEW_AFTER), due
            ):
                del due[row.digest]
        if not due:
            return
        upsert = self._store.upsert(observed_joins).on_conflict_do_update(
            index_elements=["digest"], set_={"observed_at": moment}
        )
        with self._store.write() as db:
            db.execute(upsert, [{"digest": key, "observed_at": moment, **due[key]._asdict()} for key in sorted(due)])
            self._store.bump(GENERATION)
