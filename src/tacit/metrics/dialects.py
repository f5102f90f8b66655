"""What differs between engines in a metric's SQL."""

from collections.abc import Mapping
from dataclasses import dataclass

from tacit.sql.dialect import Dialect


@dataclass(frozen=True)
class MetricDialect:
    renderer: str
    """MetricFlow's, as `module:class`."""
    percentiles: Mapping[str, str]
    """By kind, with `{fraction}`, and `{{}}` for the values."""
    days: str
    """Each `calendar_day` of every `{grain}` from that of `first_day` to that of `last_day`, in the table `{span}`."""


# Trino has only approximate percentiles. Its sort puts NULLs last, where `count` does not reach.
_SORTED = "array_sort(array_agg(CAST({{}} AS double)))"
_RANK = "CAST({fraction} AS double) * greatest(count({{}}) - 1, 0)"
_BELOW, _ABOVE = (f"element_at({_SORTED}, CAST({side}({_RANK}) AS integer) + 1)" for side in ("floor", "ceil"))

_TRINO = MetricDialect(
    renderer="metricflow.sql.render.trino:TrinoSqlPlanRenderer",
    percentiles={
        "continuous": f"({_BELOW} + ({_ABOVE} - {_BELOW}) * ({_RANK} - floor({_RANK})))",
        "discrete": "element_at(array_sort(array_agg({{}})), "
        "greatest(CAST(ceil({fraction} * count({{}})) AS integer), 1))",
        "approximate": "approx_percentile({{}}, {fraction})",
    },
    # One sequence holds at most 10,000 values.
    days=(
        "SELECT date_add('day', 1000 * thousands + ones, first_day) AS calendar_day "
        "FROM (SELECT date_trunc('{grain}', first_day) AS first_day, "
        "date_add('{grain}', 1, date_trunc('{grain}', last_day)) AS end_day FROM {span}) periods "
        "CROSS JOIN UNNEST(sequence(0, date_diff('day', first_day, end_day) / 1000)) AS a (thousands) "
        "CROSS JOIN UNNEST(sequence(0, 999)) AS b (ones) "
        "WHERE 1000 * thousands + ones < date_diff('day', first_day, end_day)"
    ),
)

_EXACT = "percentile_cont({fraction}) WITHIN GROUP (ORDER BY {{}})"
_POSTGRES = MetricDialect(
    renderer="metricflow.sql.render.postgres:PostgresSQLSqlPlanRenderer",
    percentiles={"continuous": _EXACT, "discrete": _EXACT.replace("_cont", "_disc"), "approximate": _EXACT},
    days=(
        "SELECT first_day + step AS calendar_day "
        "FROM (SELECT CAST(date_trunc('{grain}', first_day) AS date) AS first_day, last_day FROM {span}) periods "
        "CROSS JOIN generate_series(0, last_day - first_day + 366) AS a (step) "
        "WHERE date_trunc('{grain}', first_day + step) <= last_day"
    ),
)


def metric_dialect(dialect: Dialect) -> MetricDialect:
    return {"trino": _TRINO, "postgres": _POSTGRES}[dialect.name]
