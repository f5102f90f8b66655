"""Keeps the imported semantic layers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sa

from tacit.catalog.model.facets import Codec
from tacit.catalog.model.semantics import SemanticLayer, SemanticMetric, SemanticModel
from tacit.store.cache import Cached
from tacit.store.engine import Store
from tacit.store.tables.semantics import semantic_layers
from tacit.text.terms import term_words

_GENERATION = "semantic_layers"
_LAYER = Codec(SemanticLayer)


class ImportedMetric(NamedTuple):
    connection: str
    metric: SemanticMetric


@dataclass
class _Contents:
    by_urn: dict[str, ImportedMetric] = field(default_factory=dict)
    by_words: dict[tuple[str, ...], list[ImportedMetric]] = field(default_factory=lambda: defaultdict(list))
    models: dict[str, list[SemanticModel]] = field(default_factory=lambda: defaultdict(list))


class SemanticLayers:
    """The same for every caller: its readers leave out what is barred."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._contents = Cached(store, _GENERATION, _load)

    def put(self, source: str, layer: SemanticLayer) -> None:
        with self._store.write() as db:
            db.execute(semantic_layers.delete().where(semantic_layers.c.source == source))
            if layer.models or layer.metrics:
                db.execute(semantic_layers.insert(), {"source": source, "layer": _LAYER.encode(layer)})
            self._store.bump(_GENERATION)

    def metrics(self) -> dict[str, ImportedMetric]:
        """By URN."""
        return self._contents.get().by_urn

    def named(self, name: str) -> list[ImportedMetric]:
        return self._contents.get().by_words.get(term_words(name), [])

    def models_of(self, urns: Iterable[str]) -> list[SemanticModel]:
        models = self._contents.get().models
        return [model for urn in urns for model in models.get(urn, ())]


def _load(db: sa.Connection) -> _Contents:
    contents = _Contents()
    for text in db.scalars(sa.select(semantic_layers.c.layer).order_by(semantic_layers.c.source)):
        layer = _LAYER.decode(text)
        for model in layer.models:
            contents.models[model.urn].append(model)
        for metric in layer.metrics:
            imported = contents.by_urn[metric.urn] = ImportedMetric(layer.connection, metric)
            for words in set(map(term_words, (metric.name, metric.label, *metric.synonyms))):
                contents.by_words[words].append(imported)
    return contents
