"""Finds metrics, segments and rules by name, among those that a caller may know of."""

from collections.abc import Collection
from dataclasses import dataclass

from tacit.access.caller import Caller
from tacit.catalog.access import Access
from tacit.catalog.model.definitions import Kind, StoredDefinition
from tacit.catalog.model.semantics import Calculation, Measure
from tacit.definitions.registry import Definitions
from tacit.errors import InvalidArguments, NotFound, Unprocessable
from tacit.metrics.layers import ImportedMetric, SemanticLayers
from tacit.text.nearest import nearest
from tacit.text.terms import term_words
from tacit.text.words import squash


@dataclass(frozen=True)
class Metric:
    """One of Tacit's measures or an imported metric. `summary` says how it is defined."""

    name: str
    reference: str
    summary: str
    connection: str
    calculation: Calculation


@dataclass(frozen=True)
class Vocabulary:
    layers: SemanticLayers
    _definitions: Definitions
    _access: Access

    def metric(self, caller: Caller, written: str) -> Metric:
        """By name or synonym, by reference, or as `REFERENCE#NAME`."""
        reference, _, name = written.partition("#") if written.startswith(("urn:", "mcp:")) else ("", "", written)
        if reference:
            imported = [each] if (each := self.layers.metrics().get(reference)) else []
            owned = self._definitions.of(caller, [reference]).get(reference, [])
            defined = [each for each in owned if each.definition.kind == "measure"]
        else:
            imported, defined = self.layers.named(name), self.terms(caller, name, ["measure"])
        # An imported metric may have a definition too, which is only what queries are checked against.
        ranked: list[tuple[int, ImportedMetric | StoredDefinition]] = [
            *(
                (_closeness(name, [m.metric.name, m.metric.label], m.metric.synonyms), m)
                for m in self._visible(caller, imported)
            ),
            *(
                (_closeness(name, [d.definition.term], d.definition.synonyms), d)
                for d in defined
                if d.reference not in self.layers.metrics()
            ),
        ]
        best = max((closeness for closeness, _ in ranked), default=0)
        if not best:
            raise self._unknown(caller, written)
        metrics = [_metric(found) for closeness, found in ranked if closeness == best]
        if any(each.calculation != metrics[0].calculation for each in metrics):
            choices = {f"{each.reference}#{each.name}": each.summary for each in metrics}
            raise InvalidArguments(
                f"{written!r} has {len(choices)} definitions.",
                hint="Ask for one of the candidates, or ask the user which is meant.",
                details={"candidates": list(choices), "definitions": choices},
            )
        return metrics[0]

    def terms(self, caller: Caller, name: str, kinds: Collection[Kind]) -> list[StoredDefinition]:
        """The definitions of these kinds whose term or synonym this is."""
        named = (each for each in self._definitions.named_in(caller, name) if each.definition.kind in kinds)
        return [each for each in named if _closeness(name, [each.definition.term], each.definition.synonyms)]

    def definitions(
        self, caller: Caller, kinds: Collection[Kind], urns: Collection[str] | None = None
    ) -> list[StoredDefinition]:
        return self._definitions.of_kinds(caller, kinds, urns)

    def _visible(self, caller: Caller, imported: Collection[ImportedMetric]) -> list[ImportedMetric]:
        barred = self._access.barred_among(caller, {urn for each in imported for urn in each.metric.table_urns})
        return [
            each
            for each in imported
            if barred.isdisjoint(each.metric.table_urns)
            and (not each.connection or caller.allows_connection(each.connection))
        ]

    def _unknown(self, caller: Caller, written: str) -> NotFound:
        imported = self.layers.metrics()
        names = [each.metric.name for each in self._visible(caller, imported.values())]
        names += [
            each.definition.term for each in self.definitions(caller, ["measure"]) if each.reference not in imported
        ]
        near = nearest(written, names, 5)
        return NotFound(
            f"No metric is defined as {written[:200]!r}.",
            hint=f"Nearest: {', '.join(near)}." if near else "Find metrics with search, or write SQL for trino_query.",
            details={"nearest": near} if near else None,
        )


def _closeness(written: str, names: Collection[str], synonyms: Collection[str]) -> int:
    """3 for a name as spelled, 2 for one in another number, 1 for a synonym, 0 for none. No name at all fits any."""
    if not written or squash(written) in map(squash, names):
        return 3
    words = term_words(written)
    return 2 if words in map(term_words, names) else int(words in map(term_words, synonyms))


def _metric(found: ImportedMetric | StoredDefinition) -> Metric:
    if isinstance(found, ImportedMetric):
        metric = found.metric
        if metric.calculation is None:
            raise Unprocessable(
                f"{metric.name} can't be computed here: {metric.problem}.", hint="Write its SQL for trino_query."
            )
        return Metric(metric.name, metric.urn, metric.summary, found.connection, metric.calculation)
    given = found.definition
    require_whole(found)
    filters = (given.filter,) if given.filter else ()
    calculation = Calculation.of_sql(given.sql, lambda aggregate: Measure(given.urn, given.table, aggregate, filters))
    if not calculation.measures:
        raise Unprocessable(f"{given.term} has no aggregate that can be grouped.", hint=f"Run: {given.statement}")
    return Metric(given.term, found.reference, given.summary, given.connection, calculation)


def require_whole(stored: StoredDefinition) -> None:
    if stored.missing:
        raise Unprocessable(
            f"{stored.definition.term} needs {', '.join(stored.missing)}, which no longer exists.",
            hint=f"Have {stored.reference} corrected.",
        )
