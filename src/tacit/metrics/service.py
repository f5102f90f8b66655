"""Metrics on a caller's behalf: compiled to SQL, or described for a search."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tacit.access.caller import Caller
from tacit.cancellation import Cancellation
from tacit.catalog.model.semantics import METRIC_TIME
from tacit.errors import InvalidArguments, TacitError
from tacit.metrics.attributes import Resolver
from tacit.metrics.compiler import CompiledQuery, MetricCompiler
from tacit.metrics.joins import JoinGraph
from tacit.metrics.layers import SemanticLayers
from tacit.metrics.request import MetricRequest
from tacit.metrics.vocabulary import Metric, Vocabulary
from tacit.query.names import name_parts
from tacit.text.output import without_empty

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog
    from tacit.core import Core
    from tacit.definitions.registry import Definitions
    from tacit.query.connection import Connection
    from tacit.query.prepared import PreparedStatement
    from tacit.query.services import QueryServices

_MAX_DIMENSIONS = 50


@dataclass(frozen=True)
class MetricService:
    vocabulary: Vocabulary
    _query: QueryServices
    _catalog: Catalog

    def compile(
        self, caller: Caller, request: MetricRequest, cancellation: Cancellation | None = None
    ) -> tuple[PreparedStatement, CompiledQuery]:
        metrics = [self.vocabulary.metric(caller, name.strip()) for name in request.metrics]
        connection, *others = {each.name: each for each in (self._connection(caller, m) for m in metrics)}.values()
        if others:
            raise InvalidArguments("These metrics are on different connections.", hint="Ask for them apart.")

        def has_rows(sql: str) -> bool:
            outcome = self._query.sql.run(caller, sql, connection=connection.name, cancellation=cancellation)
            return bool(outcome.result.rows)

        directory = self._query.directory(caller, connection)
        graph = JoinGraph(caller, self.vocabulary, self._catalog, connection.name, directory)
        compiled = MetricCompiler(graph, directory.dialect, has_rows).compile(request, metrics)
        return self._query.sql.prepare(caller, compiled.sql, connection.name), compiled

    def usage(self, caller: Caller, reference: str, term: str = "", *, most: int) -> dict[str, Any]:
        """A ready call of the metric, and its first `most` dimensions, from the catalog alone. Empty if it has none."""
        if not caller.allows_tool("metric_query"):
            return {}
        try:
            metric = self.vocabulary.metric(caller, exact := f"{reference}#{term}")
            graph = JoinGraph(caller, self.vocabulary, self._catalog, self._connection(caller, metric).name, None)
            tables = {measure.urn: measure for measure in metric.calculation.measures}
            first, *others = (Resolver.of(graph, measure).dimensions() for measure in tables.values())
        except TacitError:
            return {}
        shared = [name for name in first if all(name in each for each in others)]
        by = [f"{METRIC_TIME}:month"] * metric.calculation.uses_calendar
        call = without_empty(metrics=[metric.name if self._is_only(caller, metric) else exact], by=by)
        return without_empty(metric_query=call, dimensions=shared[:most])

    def details(self, caller: Caller, reference: str) -> dict[str, Any]:
        """As `usage`, with the SQL of that call."""
        details = self.usage(caller, reference, most=_MAX_DIMENSIONS)
        with suppress(TacitError):
            if details:
                details["sql"] = self.compile(caller, MetricRequest(**details["metric_query"]))[1].sql
        return details

    def _is_only(self, caller: Caller, metric: Metric) -> bool:
        try:
            return self.vocabulary.metric(caller, metric.name).calculation == metric.calculation
        except TacitError:
            return False

    def _connection(self, caller: Caller, metric: Metric) -> Connection:
        catalogs = {name_parts(measure.table)[0] for measure in metric.calculation.measures}
        return self._query.sql.connection_for(caller, metric.connection, catalogs)


def build_metrics(core: Core, query: QueryServices, catalog: Catalog, definitions: Definitions) -> MetricService:
    return MetricService(Vocabulary(SemanticLayers(core.store), definitions, catalog.access), query, catalog)
