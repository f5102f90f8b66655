"""A semantic layer, as dbt and Open Semantic Interchange describe one. These are stored: give a new field a default."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from tacit.sql.aggregates import Aggregate, part_name, split_aggregates

METRIC_TIME = "metric_time"
"""Stands for the time dimension of whichever metric is asked for."""

METRIC_PREFIXES = ("urn:li:glossaryTerm:dbt.", "urn:li:glossaryTerm:osi.")


@dataclass(frozen=True)
class Dimension:
    """`sql` is on the columns of the model's table. Only a time dimension has a `grain`."""

    name: str
    sql: str
    grain: str = ""
    description: str = ""


@dataclass(frozen=True)
class Relationship:
    """Each row refers to one row of the target. The keys are SQL on their own tables."""

    name: str
    keys: tuple[str, ...]
    target_urn: str
    target_keys: tuple[str, ...]


@dataclass(frozen=True)
class SemanticModel:
    """`names` are what a dimension may be qualified by: the model's own name, and its primary and unique entities."""

    names: tuple[str, ...]
    urn: str
    description: str = ""
    primary_key: tuple[str, ...] = ()
    dimensions: tuple[Dimension, ...] = ()
    entities: tuple[Dimension, ...] = ()
    relationships: tuple[Relationship, ...] = ()
    measures: tuple[Dimension, ...] = ()
    """Kept for their descriptions, each with the SQL that it aggregates."""

    def dimension(self, name: str) -> Dimension | None:
        return next((each for each in (*self.dimensions, *self.entities) if each.name == name), None)


@dataclass(frozen=True)
class SemiAdditive:
    """Of each period, and each value of the `per` entities, only the rows of its first or last `dimension` count."""

    dimension: str
    choice: Literal["min", "max"] = "max"
    per: tuple[str, ...] = ()


@dataclass(frozen=True)
class Measure:
    """One aggregate over one table. Its `filters` may name the dimensions of joined tables, as `customer__region`."""

    urn: str
    table: str
    aggregate: Aggregate
    filters: tuple[str, ...] = ()
    time: str = ""
    semi_additive: SemiAdditive | None = None


@dataclass(frozen=True)
class Calculation:
    """How a metric is computed: a `measure`, or something made of `inputs`, which a `formula` calls by their `name`.

    `options` are further type parameters, and `offset` how this is shifted as an input, both as MetricFlow has them.
    """

    kind: Literal["simple", "derived", "cumulative", "conversion"]
    name: str = ""
    measure: Measure | None = None
    inputs: tuple["Calculation", ...] = ()
    formula: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    offset: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of_sql(cls, sql: str, measure_of: Callable[[Aggregate], Measure]) -> "Calculation":
        formula, aggregates = split_aggregates(sql)
        parts = tuple(cls("simple", part_name(at), measure_of(each)) for at, each in enumerate(aggregates))
        return parts[0] if formula.strip() == part_name(0) else cls("derived", inputs=parts, formula=formula)

    def parts(self) -> Iterator["Calculation"]:
        """Itself and all that it is made of."""
        yield self
        for each in self.inputs:
            yield from each.parts()

    @property
    def measures(self) -> list[Measure]:
        return [part.measure for part in self.parts() if part.measure]

    @property
    def needs_time(self) -> bool:
        """Whether it means something only for a period, as a trailing window and an offset do."""
        windows = (part.options for part in self.parts() if part.kind == "cumulative")
        return any(part.offset for part in self.parts()) or any({"window", "grain_to_date"} & set(w) for w in windows)

    @property
    def uses_calendar(self) -> bool:
        return any(p.kind == "cumulative" or p.offset or p.options.get("join_to_timespine") for p in self.parts())


@dataclass(frozen=True)
class SemanticMetric:
    """`calculation` is None where Tacit can't compute it, and `problem` then says why."""

    urn: str
    name: str
    label: str
    description: str = ""
    synonyms: tuple[str, ...] = ()
    summary: str = ""
    """What it is made of, in a sentence."""
    calculation: Calculation | None = None
    problem: str = ""
    table_urns: tuple[str, ...] = ()
    """Every table that it reads, those of its filters included."""


@dataclass(frozen=True)
class SavedMetricQuery:
    urn: str
    name: str
    description: str
    arguments: Mapping[str, Any]
    """Those of `metric_query`."""
    table_urns: tuple[str, ...] = ()


@dataclass(frozen=True)
class SemanticLayer:
    connection: str = ""
    models: tuple[SemanticModel, ...] = ()
    metrics: tuple[SemanticMetric, ...] = ()
    saved_queries: tuple[SavedMetricQuery, ...] = ()
