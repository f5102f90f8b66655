"""Reads an Open Semantic Interchange (OSI) document.

MetricFlow's converter checks it and reads its datasets and fields. Relationships and metrics are read here, since
the converter joins only columns of the same name, and reads `SUM(t.price * t.quantity)` as `SUM(quantity)`.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from metricflow.converters.models import OSIDataset, OSIDialect, OSIDocument, OSIExpression, OSIMetric, OSISemanticModel
from metricflow.converters.osi_to_msi import OSIToMSIConverter
from sqlglot import exp

from tacit.catalog.ingest.aspects import clean
from tacit.catalog.model.merging import union
from tacit.catalog.model.naming import UrnScheme
from tacit.catalog.model.semantics import (
    Calculation,
    Dimension,
    Measure,
    Relationship,
    SemanticLayer,
    SemanticMetric,
    SemanticModel,
)
from tacit.errors import InvalidArguments
from tacit.references import TableName, plain_name, quote_identifier
from tacit.sql.aggregates import Aggregate
from tacit.sql.fragments import as_operand, parse_fragment, replace_columns, without_comments
from tacit.sql.tokens import dotted_name, tokenize


def read_osi(
    content: Any, scheme: UrnScheme, catalog: str | None, schemas: Mapping[str, str]
) -> dict[str, SemanticLayer]:
    """Each of the document's semantic models, by name."""
    try:
        document = OSIDocument.parse_obj(content)
    except ValueError as error:
        cause = " ".join(str(error).split())[:500]
        raise InvalidArguments(
            f"This is not a valid OSI document: {cause}", hint="Correct it and import again."
        ) from error

    def locate(source: str) -> TableName:
        tokens = tokenize(source)
        parts, after = dotted_name(tokens, 0)
        written = (*(scheme.config.catalog, scheme.config.schema_ or "main")[: max(3 - len(parts), 0)], *parts)
        if after < len(tokens) or len(written) != 3 or not (place := catalog or written[0]):
            raise InvalidArguments(
                f"The source {source[:200]!r} of a dataset is no table's full name.",
                hint="Write it as catalog.schema.table, or give --catalog. Make a view of a query.",
            )
        return TableName(place.lower(), schemas.get(str(written[1]), str(written[1])).lower(), parts[-1])

    return {plain_name(model.name): OsiModel(model, scheme, locate).layer() for model in document.semantic_model}


class OsiModel:
    def __init__(self, model: OSISemanticModel, scheme: UrnScheme, locate: Callable[[str], TableName]) -> None:
        self._model = model
        self._scheme = scheme
        self._tables = {dataset.name.lower(): locate(dataset.source) for dataset in model.datasets}
        self._relationships = model.relationships or []
        unknown = {end.lower() for each in self._relationships for end in (each.from_dataset, each.to)} - {
            *self._tables
        }
        if unknown:
            raise InvalidArguments(f"A relationship of {model.name} names {min(unknown)}, which is no dataset of it.")
        bare = OSIDocument(semantic_model=[model.copy(update={"metrics": []})])
        converted = OSIToMSIConverter().convert(bare).output.semantic_models
        self._models = {
            dataset.name.lower(): self._read(dataset, each)
            for dataset, each in zip(model.datasets, converted, strict=True)
        }

    def layer(self) -> SemanticLayer:
        metrics = tuple(map(self._metric, self._model.metrics or ()))
        return SemanticLayer(self._scheme.connection or "", tuple(self._models.values()), metrics)

    def _read(self, dataset: OSIDataset, converted: Any) -> SemanticModel:
        name = dataset.name.lower()

        def field(given: Any, grain: str = "") -> Dimension:
            sql = _unqualified(given.expr, name) if given.expr else quote_identifier(given.name.lower())
            return Dimension(given.name.lower(), sql, grain, clean(given.description or ""))

        return SemanticModel(
            names=(name,),
            urn=self._urn(name),
            description=clean(dataset.description or ""),
            primary_key=_keys(dataset.primary_key or []),
            dimensions=tuple(field(each, "day" if each.type_params else "") for each in converted.dimensions),
            entities=tuple(map(field, converted.entities)),
            relationships=tuple(
                Relationship(each.name.lower(), _keys(each.from_columns), self._urn(each.to), _keys(each.to_columns))
                for each in self._relationships
                if each.from_dataset.lower() == name and len(each.from_columns) == len(each.to_columns)
            ),
        )

    def _metric(self, metric: OSIMetric) -> SemanticMetric:
        sql, read = without_comments(_sql(metric.expression)), list[str]()
        described = SemanticMetric(
            urn=f"urn:li:glossaryTerm:osi.{plain_name(self._model.name)}.{plain_name(metric.name)}",
            name=metric.name,
            label=clean(metric.name),
            description=clean(metric.description or ""),
            synonyms=tuple(map(clean, getattr(metric.ai_context, "synonyms", None) or ())),
            summary=clean(sql),
        )
        try:
            calculation = Calculation.of_sql(sql, lambda aggregate: self._measure(aggregate, read))
        except InvalidArguments as error:
            return replace(described, problem=error.message)
        if not calculation.measures:
            return replace(described, problem="it aggregates nothing")
        return replace(described, calculation=calculation, table_urns=union([map(self._urn, read)]))

    def _measure(self, aggregate: Aggregate, read: list[str]) -> Measure:
        """It is computed on the dataset from which all that it names can be reached. These are added to `read`."""
        named = [self._dataset_of(column) for column in parse_fragment(aggregate.argument).find_all(exp.Column)]
        bases = [
            name for name in dict.fromkeys(named or self._models) if self._reached(name) >= {*(named or self._models)}
        ]
        if len(bases) != 1:
            raise InvalidArguments(
                f"it is not clear which dataset's rows {aggregate.call.format(aggregate.argument)} is over"
            )
        read += [bases[0], *named]

        def write(column: exp.Column) -> str:
            dataset = self._dataset_of(column)
            field = self._models[dataset].dimension(column.name.lower())
            sql = as_operand(field.sql) if field else quote_identifier(column.name.lower())
            prefix = "" if dataset == bases[0] else f"{quote_identifier(dataset)}."
            return replace_columns(sql, lambda own: prefix + own.sql("trino"))

        model = self._models[bases[0]]
        times = [each.name for each in model.dimensions if each.grain]
        aggregate = replace(aggregate, argument=replace_columns(aggregate.argument, write))
        return Measure(model.urn, self._tables[bases[0]].sql, aggregate, time=times[0] if len(times) == 1 else "")

    def _dataset_of(self, column: exp.Column) -> str:
        if column.table.lower() in self._models:
            return column.table.lower()
        holders = [name for name, model in self._models.items() if model.dimension(column.name.lower())]
        if column.table or len(holders := holders or list(self._models)) != 1:
            raise InvalidArguments(f"it is not clear which dataset {column.sql()} is of")
        return holders[0]

    def _reached(self, start: str) -> set[str]:
        reached = [start]
        for name in reached:
            targets = (each.to.lower() for each in self._relationships if each.from_dataset.lower() == name)
            reached += [target for target in targets if target not in reached]
        return set(reached)

    def _urn(self, dataset: str) -> str:
        return self._scheme.urn(self._tables[dataset.lower()])


def _sql(expression: OSIExpression) -> str:
    """The standard form, or else the first."""
    forms = sorted(expression.dialects, key=lambda form: form.dialect is not OSIDialect.ANSI_SQL)
    return forms[0].expression if forms else ""


def _keys(columns: list[str]) -> tuple[str, ...]:
    return tuple(quote_identifier(column.lower()) for column in columns)


def _unqualified(sql: str, dataset: str) -> str:
    try:
        return replace_columns(
            without_comments(sql), lambda c: (c.this if c.table.lower() == dataset else c).sql("trino")
        )
    except InvalidArguments:
        # It is in another dialect, and fails when it is used.
        return sql
