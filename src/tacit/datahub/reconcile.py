"""Makes one entity in DataHub show the facts that are placed on it, with one write for each aspect that differs."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tacit.cancellation import Cancellation
from tacit.catalog.model.overlay import OverlayChange
from tacit.catalog.model.urns import kind_of
from tacit.connectors.datahub_model import Aspect, DataHubDown, DataHubRefused, WriteConflict
from tacit.datahub.desired import ACTOR, DESCRIPTIONS, EDITED_SCHEMA, DesiredState, Place, Resolver
from tacit.datahub.notes import NoteBlocks
from tacit.datahub.patch import AppliedPatch, DesiredValue, Json, digest, lay_over, overridden, take_off
from tacit.datahub.patch_store import LAG_SECONDS, PatchStore, lags

if TYPE_CHECKING:
    from tacit.connectors.datahub import DataHubClient

_PAUSES_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
# A well-formed URN of nothing still comes back with its key, so one of these must be there.
_DATASET_SIGNS = ("datasetProperties", "schemaMetadata", EDITED_SCHEMA, "status", "globalTags", "ownership", "subTypes")
_OWN_ENTITIES = ("query", "incident")


class NotInDataHub(Exception):
    pass


class Reconciler:
    def __init__(
        self,
        client: DataHubClient,
        connection: str,
        ledger: PatchStore,
        notes: NoteBlocks,
        resolve: Resolver,
        stopping: Cancellation,
    ) -> None:
        self._client = client
        self._connection = connection
        self._ledger = ledger
        self._notes = notes
        self._resolve = resolve
        self._stopping = stopping
        self._stamp = {"time": int(time.time() * 1000), "actor": ACTOR}

    def reconcile(self, subject: str, spellings: Sequence[str], placed: Sequence[OverlayChange]) -> None:
        """`spellings` are the URNs that DataHub may have for `subject`. An aspect that is refused stops no other."""
        footprints = self._ledger.of_subject(self._connection, subject)
        try:
            wishes = self._wishes(spellings, placed) if placed else {}
        except NotInDataHub:
            self._settle_all(subject, {}, footprints)
            raise
        self._settle_all(subject, wishes, footprints)

    def _wishes(self, spellings: Sequence[str], placed: Sequence[OverlayChange]) -> dict[Place, list[DesiredValue]]:
        kind = kind_of(spellings[0])
        names = (DESCRIPTIONS[kind][0], *(_DATASET_SIGNS if kind == "dataset" else ()))
        for urn, found in self._client.aspects(kind, spellings, names).items():
            aspects = {name: aspect.value for name, aspect in found.items()}
            if aspects and not aspects.get("status", {}).get("removed"):
                return DesiredState(
                    urn, aspects | self._definitions(placed), self._resolve, self._notes, self._stamp
                ).of(placed)
        raise NotInDataHub

    def _definitions(self, placed: Sequence[OverlayChange]) -> dict[str, Json]:
        """The definition of each structured property that is set, under its URN."""
        urns = {self._resolve("structuredProperty", p.name) for p in placed if p.kind == "structured_property"}
        found = self._client.aspects("structuredProperty", sorted(urns), ["propertyDefinition"])
        return {urn: aspect.value for urn, aspects in found.items() for aspect in aspects.values()}

    def _settle_all(
        self, subject: str, wishes: dict[Place, list[DesiredValue]], footprints: dict[Place, AppliedPatch]
    ) -> None:
        refusals = []
        for place in {**wishes, **footprints}:
            wanted, footprint = wishes.get(place, []), footprints.get(place, AppliedPatch())
            if not _is_granted(wanted, footprint):
                try:
                    self._settle(subject, place, wanted, footprint)
                except DataHubRefused as refusal:
                    refusals.append(f"{place[1]}: {refusal.message}")
        if refusals:
            raise DataHubRefused(" ".join(refusals))

    def _settle(self, subject: str, place: Place, wishes: list[DesiredValue], footprint: AppliedPatch) -> None:
        urn, name = place
        for pause in _PAUSES_SECONDS:
            read = self._client.aspects(kind_of(urn), [urn], [name], versions=True)[urn].get(name)
            if not lags(read.value if read else None, footprint):
                try:
                    return self._write(subject, place, wishes, footprint, read)
                except WriteConflict:
                    pass
            self._stopping.wait(pause)
            self._stopping.check()
        raise DataHubDown("DataHub's reads do not yet show its latest writes.")

    def _write(
        self, subject: str, place: Place, wishes: list[DesiredValue], footprint: AppliedPatch, read: Aspect | None
    ) -> None:
        current = read.value if read else None
        undone = overridden(current, footprint)
        standing = [wish for wish in wishes if not any(wish.asks_the_same(other) for other in undone)]
        owners = take_off(current, footprint.changes, self._notes)
        if owners is None and place[1] == "incidentInfo" and all(wish.path for wish in standing):
            # There is no such incident to resolve.
            standing = []
        target, changes = lay_over(owners, standing, self._stamp)
        done = footprint.model_copy(update={"changes": changes, "granted": wishes})
        if target != current:
            # Saved first: if the reply is lost, either state can still be taken off.
            unsure = footprint.model_copy(update={"changes": [*footprint.changes, *changes], "granted": None})
            self._ledger.save(self._connection, subject, place, unsure)
            try:
                self._send(place, target, read)
            except (WriteConflict, DataHubRefused):
                self._ledger.save(self._connection, subject, place, footprint)
                raise
            recent = footprint.replaced if time.time() - footprint.written_at < LAG_SECONDS else []
            done.replaced = [state for state in [*recent, digest(current)] if state != digest(target)]
            done.written_at = time.time()
        self._ledger.save(self._connection, subject, place, done)

    def _send(self, place: Place, target: Json | None, read: Aspect | None) -> None:
        urn, name = place
        kind = kind_of(urn)
        if target is not None:
            self._client.write(kind, urn, name, target, over=read)
        else:
            self._client.delete(kind, urn, None if kind in _OWN_ENTITIES else name)


def _is_granted(wishes: list[DesiredValue], footprint: AppliedPatch) -> bool:
    granted = footprint.granted
    return granted is not None and len(granted) == len(wishes) and all(map(DesiredValue.asks_the_same, wishes, granted))
