"""Copies entities from DataHub into the catalog, without what we ourselves wrote there."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from tacit.cancellation import Cancellation
from tacit.catalog.ingest.aspects import ASPECTS_BY_ENTITY, EntityAspects, MalformedAspect, read_aspect
from tacit.catalog.model.facets import Facet
from tacit.catalog.model.siblings import siblings_of
from tacit.catalog.model.urns import canonical_urn
from tacit.datahub.desired import ingested_description
from tacit.datahub.notes import NoteBlocks
from tacit.datahub.patch import AppliedPatch, Json, revert_patch
from tacit.datahub.patch_store import PatchStore, lags
from tacit.datahub.server import patiently
from tacit.references import parse_dataset_urn

if TYPE_CHECKING:
    from tacit.catalog.ingest.writer import CatalogWriter
    from tacit.connectors.datahub import DataHubClient
    from tacit.datahub.writeback import WriteBack
    from tacit.store.engine import Store

Entities = dict[str, dict[str, Json]]

_SIBLING_ASPECTS = ("siblings", "subTypes", "upstreamLineage")


def source_of(connection: str) -> str:
    return f"datahub:{connection}"


def named_siblings(urn: str, aspects: Mapping[str, Json]) -> list[str]:
    """As DataHub spells them."""
    upstreams = aspects.get("upstreamLineage", {}).get("upstreams") or []
    stated = {**aspects, "upstreamLineage": {"upstreams": upstreams}}
    try:
        facets = [read_aspect(name, stated.get(name, {})) or Facet() for name in _SIBLING_ASPECTS]
    except MalformedAspect:
        return []
    siblings = siblings_of(canonical_urn(urn), facets)
    spelled = [*(aspects.get("siblings", {}).get("siblings") or ()), *(each.get("dataset") for each in upstreams)]
    return [sibling for sibling in spelled if canonical_urn(str(sibling)) in siblings]


def platform_of(urn: str) -> str:
    dataset = parse_dataset_urn(urn)
    return dataset.platform.lower() if dataset else ""


class Mirror:
    def __init__(self, store: Store, writer: CatalogWriter, writeback: WriteBack, *, profiles: bool) -> None:
        self._store = store
        self._writer = writer
        self._writeback = writeback
        self._patches = PatchStore(store)
        self._profiles = profiles

    def read(self, client: DataHubClient, kind: str, urns: Sequence[str], stopping: Cancellation) -> Entities:
        """Entities that the token may not read are left out."""
        names = [name for name in ASPECTS_BY_ENTITY[kind] if self._profiles or name != "datasetProfile"]
        found = patiently(lambda: client.readable_aspects(kind, urns, names), stopping)
        return {urn: {name: aspect.value for name, aspect in aspects.items()} for urn, aspects in found.items()}

    def with_siblings(
        self, client: DataHubClient, datasets: Entities, listed_platforms: Collection[str], stopping: Cancellation
    ) -> Entities:
        """Adds their siblings, and theirs, apart from those that a sync lists anyway."""
        found, asked = dict(datasets), set(datasets)
        while datasets:
            named = {sibling for urn, aspects in datasets.items() for sibling in named_siblings(urn, aspects)}
            wanted = sorted(urn for urn in named - asked if platform_of(urn) not in listed_platforms)
            datasets = self.read(client, "dataset", wanted, stopping)
            asked.update(wanted)
            found |= datasets
        return found

    def save(self, connection: str, entities: Entities, run: str | None) -> int:
        """Returns how many entities changed. The writer commits in small steps, so that calls are not held up."""
        source, lagging = source_of(connection), []
        for urn, patches in self._patches.on_entities(connection, list(entities)).items():
            if any(lags(entities[urn].get(name), patch) for _, name, patch in patches):
                lagging.append(urn)
            else:
                self._revert(entities[urn], patches)
        if run and lagging:
            self._writer.mark(source, lagging, run)
        current = [EntityAspects(urn, aspects) for urn, aspects in entities.items() if urn not in lagging]
        return self._writer.write(source, current, run=run)

    def _revert(self, aspects: dict[str, Json], patches: list[tuple[str, str, AppliedPatch]]) -> None:
        notes = NoteBlocks.of(self._store)
        for subject, name, patch in patches:
            if (owners := revert_patch(aspects.pop(name, None), patch.changes, notes)) is not None:
                aspects[name] = owners
            if _has_stale_lead(aspects, patch):
                self._writeback.restate(subject)


def _has_stale_lead(aspects: dict[str, Json], patch: AppliedPatch) -> bool:
    """Whether ingestion has changed a description that we copied, so as not to hide it, in front of our block."""
    for change in patch.changes:
        column = next((step[1] for step in change.wish.path if isinstance(step, tuple)), None)
        if change.wish.is_note and not change.before and change.wish.lead != ingested_description(aspects, column):
            return True
    return False
