"""Makes one entity in DataHub show the facts that are placed on it, with one write for each aspect that differs."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from tacit.cancellation import Cancellation
from tacit.catalog.model.overlay import OverlayChange
from tacit.catalog.model.urns import kind_of
from tacit.connectors.datahub_model import Aspect, DataHubDown, DataHubRefused, WriteConflict
from tacit.datahub.desired import ACTOR, DESCRIPTIONS, EDITED_SCHEMA, AspectKey, DesiredState, Resolver
from tacit.datahub.notes import NoteBlocks
from tacit.datahub.patch import AppliedPatch, DesiredValue, Json, apply_patch, digest, emptied, overridden, revert_patch
from tacit.datahub.patch_store import LAG_SECONDS, PatchStore, lags

if TYPE_CHECKING:
    from tacit.connectors.datahub import DataHubClient

_PAUSES_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
# A well-formed URN of nothing still comes back with its key, so one of these must be there.
_DATASET_SIGNS = (
    *("datasetProperties", "schemaMetadata", EDITED_SCHEMA, "status"),
    *("globalTags", "ownership", "subTypes", "siblings"),
)


class NotInDataHub(Exception):
    pass


class Reconciler:
    def __init__(
        self,
        client: DataHubClient,
        connection: str,
        patches: PatchStore,
        notes: NoteBlocks,
        resolve: Resolver,
        stopping: Cancellation,
    ) -> None:
        self._client = client
        self._connection = connection
        self._patches = patches
        self._notes = notes
        self._resolve = resolve
        self._stopping = stopping
        self._stamp = {"time": int(time.time() * 1000), "actor": ACTOR}

    def reconcile(self, subject: str, spellings: Sequence[str], placed: Sequence[OverlayChange]) -> None:
        """`spellings` are the URNs that DataHub may have for `subject`. An aspect that is refused stops no other."""
        patches = self._patches.of_subject(self._connection, subject)
        try:
            desired = self._desired_values(spellings, placed) if placed else {}
        except NotInDataHub:
            self._settle_all(subject, {}, patches)
            raise
        self._settle_all(subject, desired, patches)

    def _desired_values(
        self, spellings: Sequence[str], placed: Sequence[OverlayChange]
    ) -> dict[AspectKey, list[DesiredValue]]:
        kind = kind_of(spellings[0])
        names = (DESCRIPTIONS[kind][0], *(_DATASET_SIGNS if kind == "dataset" else ()))
        # If none may be read, the second request raises.
        found = self._client.readable_aspects(kind, spellings, names) or self._client.aspects(kind, spellings, names)
        entities = {urn: {name: aspect.value for name, aspect in aspects.items()} for urn, aspects in found.items()}
        present = [urn for urn, aspects in entities.items() if aspects and not aspects.get("status", {}).get("removed")]
        if not present:
            raise NotInDataHub
        # DataHub shows siblings as one entity, in which the primary one's text wins.
        shown, *others = sorted(present, key=lambda urn: entities[urn].get("siblings", {}).get("primary") is not True)
        state = partial(DesiredState, resolve=self._resolve, notes=self._notes, stamp=self._stamp)
        siblings = [entities[urn] for urn in others]
        desired = state(shown, entities[shown] | self._definitions(placed), siblings).of(placed)
        # It shows the tags of them all.
        removals = [change for change in placed if change.kind == "remove_tag"]
        for urn in others:
            desired |= state(urn, entities[urn], []).of(removals)
        return desired

    def _definitions(self, placed: Sequence[OverlayChange]) -> dict[str, Json]:
        """The definition of each structured property that is set, under its URN."""
        urns = {self._resolve("structuredProperty", p.name) for p in placed if p.kind == "structured_property"}
        found = self._client.aspects("structuredProperty", sorted(urns), ["propertyDefinition"])
        return {urn: aspect.value for urn, aspects in found.items() for aspect in aspects.values()}

    def _settle_all(
        self, subject: str, desired: dict[AspectKey, list[DesiredValue]], patches: dict[AspectKey, AppliedPatch]
    ) -> None:
        refusals = []
        for key in {**desired, **patches}:
            wanted, patch = desired.get(key, []), patches.get(key, AppliedPatch())
            if not _is_written(wanted, patch):
                try:
                    self._settle(subject, key, wanted, patch)
                except DataHubRefused as refusal:
                    refusals.append(f"{key[1]}: {refusal.message}")
        if refusals:
            raise DataHubRefused(" ".join(refusals))

    def _settle(self, subject: str, key: AspectKey, desired: list[DesiredValue], patch: AppliedPatch) -> None:
        urn, name = key
        for pause in _PAUSES_SECONDS:
            read = self._client.aspects(kind_of(urn), [urn], [name], versions=True)[urn].get(name)
            if not lags(read.value if read else None, patch):
                try:
                    return self._write(subject, key, desired, patch, read)
                except WriteConflict:
                    pass
            self._stopping.wait(pause)
            self._stopping.check()
        raise DataHubDown("DataHub's reads do not yet show its latest writes.")

    def _write(
        self, subject: str, key: AspectKey, desired: list[DesiredValue], patch: AppliedPatch, read: Aspect | None
    ) -> None:
        current = read.value if read else None
        undone = overridden(current, patch)
        kept = [entry for entry in desired if not any(entry.asks_the_same(other) for other in undone)]
        owners = revert_patch(current, patch.changes, self._notes)
        if owners is None and key[1] == "incidentInfo" and all(entry.path for entry in kept):
            # There is no such incident to resolve.
            kept = []
        target, changes = apply_patch(owners, kept, self._stamp)
        if target is None and current is not None:
            target = emptied(key[1], current)
        done = patch.model_copy(update={"changes": changes, "granted": desired})
        if target is not None and target != current:
            # Saved first: if the reply is lost, either state can still be taken off.
            unsure = patch.model_copy(update={"changes": [*patch.changes, *changes], "granted": None})
            self._patches.save(self._connection, subject, key, unsure)
            try:
                self._send(key, target, read)
            except (WriteConflict, DataHubRefused):
                self._patches.save(self._connection, subject, key, patch)
                raise
            recent = patch.replaced if time.time() - patch.written_at < LAG_SECONDS else []
            done.replaced = [state for state in [*recent, digest(current)] if state != digest(target)]
            done.written_at = time.time()
        self._patches.save(self._connection, subject, key, done)

    def _send(self, key: AspectKey, target: Json, read: Aspect | None) -> None:
        urn, name = key
        kind = kind_of(urn)
        if name == "queryProperties" and read:
            # A saved query that was withdrawn is soft-deleted, until it is written again.
            status = self._client.aspects(kind, [urn], ["status"], versions=True)[urn].get("status")
            self._client.write(kind, urn, "status", {"removed": not target["statement"]["value"]}, over=status)
        self._client.write(kind, urn, name, target, over=read)


def _is_written(desired: list[DesiredValue], patch: AppliedPatch) -> bool:
    written = patch.granted
    return (
        written is not None and len(written) == len(desired) and all(map(DesiredValue.asks_the_same, desired, written))
    )
