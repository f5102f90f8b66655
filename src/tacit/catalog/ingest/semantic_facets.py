"""Puts a semantic layer into the catalog: keys, joins and notes on its tables, a glossary term for each metric."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlglot import exp

from tacit.catalog.model.definitions import SqlDefinition
from tacit.catalog.model.facets import Facet, Facets, FieldNote
from tacit.catalog.model.semantics import (
    METRIC_TIME,
    Calculation,
    Measure,
    SemanticLayer,
    SemanticMetric,
    SemanticModel,
)
from tacit.catalog.model.types import ForeignKey
from tacit.errors import InvalidArguments
from tacit.sql.fragments import as_operand, column_named, replace_columns
from tacit.text.output import compact_json


@dataclass(frozen=True)
class SemanticFacets:
    _layer: SemanticLayer

    def tables(self) -> dict[str, Facets]:
        tables: dict[str, Facets] = {}
        for model in self._layer.models:
            tables.setdefault(model.urn, {})[f"semantic_model.{model.names[0]}"] = _table_facet(model)
        return tables

    def entities(self) -> tuple[dict[str, Facets], dict[str, list[SqlDefinition]]]:
        """The glossary terms and saved queries; and by term, the definition that queries are checked against."""
        entities: dict[str, Facets] = {}
        definitions: dict[str, list[SqlDefinition]] = {}
        for metric in self._layer.metrics:
            synonyms = tuple(name for name in (metric.name, *metric.synonyms) if name != metric.label)
            own = definitions[metric.urn] = self._definitions(metric, synonyms)
            description = f"{metric.description}\n\n{own[0].statement if own else metric.summary}".strip()
            facet = Facet(metric.label, description, synonyms=synonyms, table_urns=metric.table_urns)
            entities[metric.urn] = {"metric": facet}
        for query in self._layer.saved_queries:
            call = f"metric_query {compact_json(query.arguments)}"
            facet = Facet(query.name, query.description, statement=call, table_urns=query.table_urns)
            entities[query.urn] = {"saved_query": facet}
        return entities, definitions

    def _definitions(self, metric: SemanticMetric, synonyms: tuple[str, ...]) -> list[SqlDefinition]:
        """One, if the metric is a plain aggregate over a single table."""
        calculation = metric.calculation
        if calculation is None or len(metric.table_urns) != 1 or not all(map(_is_plain, calculation.parts())):
            return []
        try:
            if measure := calculation.measure:
                sql, where = _filled(calculation, _call(measure)), self._where(measure)
            else:
                sql, where = self._inline(calculation), ""
        except InvalidArguments:
            return []
        table, connection = calculation.measures[0].table, self._layer.connection
        return [SqlDefinition(metric.label, "measure", table, sql, where, synonyms, connection=connection)]

    def _inline(self, calculation: Calculation) -> str:
        """With each filter inside its aggregate, so that it can stand beside differently filtered ones."""
        if measure := calculation.measure:
            where = self._where(measure)
            return _filled(calculation, f"{_call(measure)} FILTER (WHERE {where})" if where else _call(measure))
        inputs = {each.name: as_operand(self._inline(each)) for each in calculation.inputs}
        return replace_columns(calculation.formula, lambda column: inputs.get(column.name.lower(), column.sql()))

    def _where(self, measure: Measure) -> str:
        models = [model for model in self._layer.models if model.urn == measure.urn]

        def write(column: exp.Column) -> str:
            name = measure.time if column.name == METRIC_TIME else column.name.lower().rpartition("__")[2]
            found = next(filter(None, (model.dimension(name) for model in models)), None)
            if found is None:
                return column.sql("trino")
            return f"CAST({found.sql} AS date)" if found.grain == "day" else as_operand(found.sql)

        conditions = [replace_columns(text, write) for text in measure.filters]
        return " AND ".join(f"({each})" if len(conditions) > 1 else each for each in conditions)


def _is_plain(part: Calculation) -> bool:
    if measure := part.measure:
        return not part.offset and measure.aggregate.percentile is None and measure.semi_additive is None
    return not part.offset and part.kind == "derived"


def _call(measure: Measure) -> str:
    return measure.aggregate.call.replace("{}", measure.aggregate.argument)


def _filled(calculation: Calculation, sql: str) -> str:
    value = calculation.options.get("fill_nulls_with")
    return sql if value is None else f"coalesce({sql}, {value})"


def _table_facet(model: SemanticModel) -> Facet:
    """What is said of a plain column goes on that column, and what is said of an expression on the table."""
    fields, lines = [], []
    for each in (*model.entities, *model.dimensions, *model.measures):
        if each.description and (column := column_named(each.sql)):
            fields.append(FieldNote(column, description=each.description))
        elif each.description:
            lines.append(f"{each.name} ({' '.join(each.sql.split())}): {each.description}")
    foreign_keys = [
        ForeignKey(own, each.target_urn, theirs)
        for each in model.relationships
        if (own := _columns(each.keys)) and (theirs := _columns(each.target_keys))
    ]
    return Facet(
        description="\n".join(filter(None, (model.description, *lines))),
        fields=tuple(fields),
        primary_key=_columns(model.primary_key),
        foreign_keys=tuple(foreign_keys),
    )


def _columns(keys: Iterable[str]) -> tuple[str, ...]:
    """Empty unless each is a plain column."""
    names = tuple(map(column_named, keys))
    return names if all(names) else ()
