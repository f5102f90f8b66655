"""Stores the patches that we applied in DataHub, so that a sync can leave them out and a rollback can take them off."""

import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from tacit.datahub.desired import AspectKey
from tacit.datahub.patch import AppliedPatch, Json, digest
from tacit.store.engine import Store
from tacit.store.tables.datahub import footprints

# For this long after a write, a read that shows what the write replaced is taken to lag.
LAG_SECONDS = 60


def lags(aspect: Json | None, patch: AppliedPatch) -> bool:
    return time.time() - patch.written_at < LAG_SECONDS and digest(aspect) in patch.replaced


@dataclass(frozen=True)
class PatchStore:
    _store: Store

    def of_subject(self, connection: str, subject: str) -> dict[AspectKey, AppliedPatch]:
        rows = self._rows(connection, footprints.c.subject == subject)
        return {(row.urn, row.aspect): AppliedPatch.model_validate(row.footprint) for row in rows}

    def on_entities(self, connection: str, urns: Collection[str]) -> dict[str, list[tuple[str, str, AppliedPatch]]]:
        """For each of these entities that we have written to: the subject, aspect and patch of each write."""
        found = defaultdict(list)
        for row in self._rows(connection, footprints.c.urn.in_(urns)):
            found[row.urn].append((row.subject, row.aspect, AppliedPatch.model_validate(row.footprint)))
        return found

    def save(self, connection: str, subject: str, target: AspectKey, patch: AppliedPatch) -> None:
        key = {"connection": connection, "subject": subject, "urn": target[0], "aspect": target[1]}
        value = {"footprint": patch.model_dump(mode="json", exclude_defaults=True)}
        with self._store.write() as db:
            db.execute(
                self._store.upsert(footprints)
                .values(key | value)
                .on_conflict_do_update(index_elements=list(key), set_=value)
            )

    def _rows(self, connection: str, condition: sa.ColumnElement[bool]) -> list[sa.Row[tuple[object, ...]]]:
        with self._store.read() as db:
            return list(db.execute(sa.select(footprints).where(footprints.c.connection == connection, condition)))
