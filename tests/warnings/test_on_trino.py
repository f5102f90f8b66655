"""The model of Trino's arithmetic and dates, held against Trino itself."""

import random

import pytest
import sqlglot

from tacit.enrichment import quotients
from tacit.sql.arithmetic import Arithmetic, number_of_type
from tacit.sql.columns import Tracer
from tacit.sql.periods import period_of
from tacit.sql.statement import parse
from tests.warnings.library import TODAY, verdict_on

ROWS = "(VALUES (1299, 7), (250, 3), (10007, 11)) AS loans (fine, copies)"
FINES, COPIES = 1299 + 250 + 10007, 7 + 3 + 11


@pytest.mark.parametrize(
    ("expression", "exact"),
    [
        ("sum(fine) / 100.0", FINES / 100),
        ("sum(fine / 100.0)", FINES / 100),
        ("sum(fine / 100)", FINES / 100),
        ("sum(fine) / 10.0 / 100.0", FINES / 1000),
        ("avg(fine / 100.0)", FINES / 300),
        ("avg(copies * 1.0 + fine / 7.0)", (COPIES + FINES / 7) / 3),
        ("sum(fine) / sum(copies) / count(*)", FINES / COPIES / 3),
        ("CAST(sum(fine) AS decimal(12, 1)) / nullif(sum(copies), 0)", FINES / COPIES),
    ],
)
def test_digits_are_really_lost_and_the_corrected_statement_keeps_them(trino, expression, exact):
    (warning,) = verdict_on(f"SELECT {expression} FROM loans").warnings
    corrected = warning["corrected_sql"].removeprefix("SELECT ").removesuffix(" FROM loans")

    ((written, mended),) = trino.rows(f"SELECT {expression}, {corrected} FROM {ROWS}")

    assert float(written) != pytest.approx(exact, rel=1e-9)
    assert float(mended) == pytest.approx(exact, rel=1e-12)


def random_arithmetic(draw, depth):
    if not depth:
        return draw.choice(["fine", "copies", "100", "2.5", "1.00", "3e0", "CAST(copies AS decimal(6, 2))"])
    shape = draw.choice(["({} + {})", "({} * {})", "({} / {})", "coalesce({}, {})", "round({} * {}, 1)"])
    return shape.format(random_arithmetic(draw, depth - 1), random_arithmetic(draw, draw.randrange(depth)))


def test_every_expression_has_the_type_that_trino_gives_it(trino):
    draw = random.Random(1)
    expressions = [f"{draw.choice(['sum', 'avg', 'max'])}({random_arithmetic(draw, 2)})" for _ in range(60)]
    tree = parse(f"SELECT {', '.join(expressions)} FROM loans").tree
    arithmetic = Arithmetic(Tracer(tree, {("loans",): ["fine", "copies"]}), lambda origin: "integer")

    (types,) = trino.rows(f"SELECT {', '.join(f'typeof({each})' for each in expressions)} FROM {ROWS}")

    assert [arithmetic.number(node)[:2] for node in tree.expressions] == [number_of_type(name)[:2] for name in types]


CONDITIONS = [
    "d > DATE '2024-02-28' AND d <= DATE '2024-03-31'",
    "year(d) = 2024 AND month(d) BETWEEN 2 AND 4",
    "year(d) IN (2023, 2024) AND d >= DATE '2023-06-01'",
    "extract(quarter FROM d) > 2 AND extract(year FROM d) = 2023",
    "date_trunc('month', d) = DATE '2024-02-01'",
    "date_trunc('week', d) = DATE '2024-01-01' OR d = DATE '2023-03-03'",
    "d >= DATE '2024-01-31' + INTERVAL '1' MONTH AND TIMESTAMP '2024-05-05 10:00:00' > d",
    "d BETWEEN date_add('day', -7, DATE '2024-03-01') AND date('2024-03-01')",
]


def test_a_condition_admits_the_days_that_trino_finds(trino):
    bounds = ", ".join(f"min(d) FILTER (WHERE {each}), max(d) FILTER (WHERE {each})" for each in CONDITIONS)
    (found,) = trino.rows(f"SELECT {bounds} FROM UNNEST(sequence(DATE '2022-01-01', DATE '2025-12-31')) AS days (d)")

    periods = [period_of(sqlglot.parse_one(each, "trino"), lambda _: True, TODAY) for each in CONDITIONS]

    assert [str(day) for period in periods for day in (period.first, period.last)] == [str(day) for day in found]


@pytest.mark.parametrize(("dividend", "warned"), [("DECIMAL '1'", True), ("DECIMAL '1.000000'", False)])
def test_each_connection_is_asked_how_it_divides(serve, trino, monkeypatch, dividend, warned):
    # The second probe makes this Trino answer as one that keeps six decimals would.
    monkeypatch.setattr(quotients, "_PROBE", quotients._PROBE.replace("DECIMAL '1'", dividend))
    instance = trino.instance | {"crawl": {"include": ["memory.no_such_schema"]}}
    server = serve({"toolkits": {"trino": {"enabled": True, "instances": {"warehouse": instance}}}})
    server.settle()

    assert ("warnings" in server.ok("trino_query", sql="SELECT 12345 / 100.0")) == warned
