"""Carries promotions and rollbacks to DataHub, after the transaction that made them.

Nothing is replayed. A job makes an entity match what is placed on it now, so it is safe to repeat, and a change that
is rolled back while DataHub is down never reaches it.
"""

from __future__ import annotations

import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.model.urns import kind_of
from tacit.connectors.datahub_model import DataHubDown, DataHubRefused
from tacit.datahub.delivery import Delivery, State
from tacit.datahub.desired import DESCRIPTIONS
from tacit.datahub.notes import NoteBlocks
from tacit.datahub.patch_store import PatchStore
from tacit.datahub.reconcile import NotInDataHub, Reconciler
from tacit.datahub.server import Servers, client_for
from tacit.errors import TacitError
from tacit.references import entity_urn
from tacit.store.tables.datahub import writebacks

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog
    from tacit.catalog.model.overlay import Overlay
    from tacit.store.engine import Store
    from tacit.store.jobs import Job, Jobs

JOB = "datahub.write"

# A changeset that touched several entities has the last of these that any of them has.
_STATES: tuple[State, ...] = ("not_needed", "landed", "refused", "waiting")
_NOT_THERE = "DataHub has no such entity, so the change is kept in Tacit alone."


@dataclass(frozen=True)
class WriteBack:
    _store: Store
    _jobs: Jobs
    _servers: Servers
    _catalog: Catalog
    _overlay: Overlay
    _wait_seconds: float

    def queue(self, changeset_id: str, urn: str) -> None:
        """Queues a changeset for an entity that it touched, in the ambient transaction. Pages need no DataHub."""
        if self._servers.written() is None or kind_of(urn) not in DESCRIPTIONS:
            return
        with self._store.write() as db:
            subject = self._subject(urn)
            row = {"changeset_id": changeset_id, "subject": subject, "request": 1, "state": "waiting", "reason": ""}
            db.execute(self._store.upsert(writebacks).on_conflict_do_nothing(), row)
            self._jobs.enqueue(JOB, subject)

    def undo(self, changeset_id: str) -> None:
        """Queues the rollback of a changeset whose placements have ended, in the ambient transaction."""
        again = writebacks.update().where(writebacks.c.changeset_id == changeset_id)
        again = again.values(state="waiting", reason="", request=writebacks.c.request + 1)
        with self._store.write() as db:
            for subject in db.scalars(again.returning(writebacks.c.subject)).all():
                self._jobs.enqueue(JOB, subject)

    def restate(self, urn: str) -> None:
        """A fact placed on `urn` was corrected, withheld or retracted. Joins the ambient transaction."""
        if self._servers.written() is not None and kind_of(urn) in DESCRIPTIONS:
            self._enqueue(writebacks.c.subject == self._subject(urn))

    def hurry(self) -> None:
        """DataHub has just answered a sync: what waited for it, or for an entity to appear in it, may land now."""
        self._enqueue(writebacks.c.state.in_(("waiting", "not_needed")))

    def deliver(self, changeset_id: str) -> Delivery:
        """Gives a queued changeset a moment to land. Call it after the commit."""
        if self.deliveries([changeset_id])[changeset_id].state == "waiting":
            worker = threading.Thread(target=self._work, name="datahub-write", daemon=True)
            worker.start()
            worker.join(self._wait_seconds)
        return self.deliveries([changeset_id])[changeset_id]

    def deliveries(self, changeset_ids: Collection[str]) -> dict[str, Delivery]:
        """Where each changeset stands. Reads only our own store."""
        found = dict.fromkeys(changeset_ids, Delivery("not_needed"))
        with self._store.read() as db:
            rows = db.execute(sa.select(writebacks).where(writebacks.c.changeset_id.in_(changeset_ids))).all()
        for row in sorted(rows, key=lambda row: _STATES.index(row.state)):
            found[row.changeset_id] = Delivery(row.state, row.reason)
        return found

    def land(self, job: Job) -> None:
        # Read before the placements are, so that a changeset that commits meanwhile is not taken to have landed.
        open_rows = sa.and_(writebacks.c.subject == job.key, writebacks.c.state != "landed")
        with self._store.read() as db:
            asked = db.execute(sa.select(writebacks.c.changeset_id, writebacks.c.request).where(open_rows)).all()
        requests = [(row.changeset_id, row.request) for row in asked]
        try:
            self._report(job.key, requests, self._reconcile(job))
        except DataHubDown as error:
            self._report(
                job.key, requests, Delivery("waiting", f"{error.message} The change will be written when it is back.")
            )
            raise

    def _reconcile(self, job: Job) -> Delivery:
        connection = self._servers.written()
        if connection is None:
            return Delivery("not_needed", "Write-back to DataHub is switched off.")
        table = self._catalog.table(Caller.system(), job.key) if kind_of(job.key) == "dataset" else None
        urns = table.urns if table else (job.key,)
        on_urns = self._overlay.placed_on(Caller.system(), urns)
        placed = [change for urn in urns for change in on_urns.get(urn, ())]
        spellings = list(dict.fromkeys(filter(None, (table.source_urn if table else None, *urns))))
        with client_for(connection) as client:
            notes = NoteBlocks.of(self._store)
            reconciler = Reconciler(
                client, connection.name, PatchStore(self._store), notes, self._label_urn, job.stopping
            )
            try:
                reconciler.reconcile(job.key, spellings, placed)
            except NotInDataHub:
                return Delivery("not_needed", _NOT_THERE)
            except DataHubRefused as refusal:
                return Delivery("refused", f"{refusal.message} The change stands in Tacit.")
        return Delivery("landed")

    def _report(self, subject: str, requests: list[tuple[str, int]], delivery: Delivery) -> None:
        with self._store.write() as db:
            for changeset_id, request in requests:
                row = writebacks.update().filter_by(subject=subject, changeset_id=changeset_id, request=request)
                db.execute(row.values(state=delivery.state, reason=delivery.reason))

    def _enqueue(self, condition: sa.ColumnElement[bool]) -> None:
        with self._store.write() as db:
            for subject in db.scalars(sa.select(writebacks.c.subject).where(condition).distinct()).all():
                self._jobs.enqueue(JOB, subject)

    def _work(self) -> None:
        # The job stays queued whatever happens here.
        with suppress(TacitError):
            self._jobs.drain(JOB, timeout=self._wait_seconds)

    def _subject(self, urn: str) -> str:
        table = self._catalog.table(Caller.system(), urn) if kind_of(urn) == "dataset" else None
        return table.urn if table else self._catalog.canonical_urn(urn)

    def _label_urn(self, kind: str, name: str) -> str:
        """A tag that was made in DataHub's interface has a generated id, and only its name is what people say."""
        if name.startswith("urn:li:"):
            return name
        named = self._catalog.entity_named(Caller.system(), kind, name)
        return named[0].urn if len(named) == 1 else entity_urn(kind, name)
