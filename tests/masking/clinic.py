"""A clinic's tables in three versions that differ only in their masked columns, and random statements over them.

The statements are Trino's. `patients` has the masked columns `alias`, `pin` and `born`, and `visits` has `seen_as`.
"""

import random
import re

MASKS = {"mask": ["patients.alias", "pin", "*.visits.seen_*", "*.*.patients.born"]}
# No marked value is short enough to turn up by chance, as in an id or a duration.
MARKED = re.compile(r"wombat|quetzal|7310[59]\d{4}x?\b|19[34]7-0", re.IGNORECASE)
VERSIONS = {
    "one": lambda n: (f"'wombat{n % 4}'", 731050000 + n, f"DATE '1937-0{n % 9 + 1}-11'"),
    "two": lambda n: (f"'QUETZAL-{n * n}'" if n % 3 else "NULL", 731099000 - n % 2, f"DATE '1947-0{9 - n % 9}-21'"),
    "nil": lambda n: ("NULL", "NULL", "NULL"),
}


def table_queries(version):
    """A query for the rows of each table."""
    patients, visits = [], []
    for n in range(1, 9):
        alias, pin, born = VERSIONS[version](n)
        typed = f"CAST({alias} AS varchar), CAST({pin} AS bigint), CAST({born} AS date)"
        patients.append(f"(CAST({n} AS bigint), {typed}, CAST('ward{n % 3}' AS varchar))")
        visits += [f"(CAST({n} AS bigint), CAST({alias} AS varchar), CAST({n * k} AS bigint))" for k in (1, 5)]
    return {
        "patients": f"SELECT * FROM (VALUES {', '.join(patients)}) AS t (id, alias, pin, born, ward)",
        "visits": f"SELECT * FROM (VALUES {', '.join(visits)}) AS t (id, seen_as, fee)",
    }


# Each relation has the columns `k` (a number), `t` (text) and `n` (a number). `@` stands for the schema.
_SOURCES = [
    "SELECT id AS k, alias AS t, pin AS n FROM @.patients",
    'SELECT p.id AS k, p."ALIAS" AS t, year(born) AS n FROM @.PATIENTS p',
    "SELECT @.patients.id AS k, patients.ward AS t, @.patients.pin AS n FROM @.patients",
    "SELECT a AS k, b AS t, c AS n FROM @.patients AS p (a, b, c, d, e)",
    "SELECT id AS k, alias AS t, pin AS n FROM (SELECT * FROM @.patients) AS whole",
    "SELECT id AS k, seen_as AS t, fee AS n FROM (TABLE @.visits) AS v",
    "SELECT id AS k, seen_as AS t, pin + fee AS n FROM @.patients NATURAL JOIN @.visits",
    "SELECT id AS k, coalesce(seen_as, ward) AS t, fee AS n FROM @.patients JOIN @.visits USING (id)",
    "SELECT p.id AS k, ward AS t, fee AS n FROM @.patients p LEFT JOIN @.visits v ON p.alias = v.seen_as",
    "SELECT p.id AS k, ward AS t, fee AS n FROM /* a */ @.patients p, @.visits v WHERE p.id = v.id",
    "SELECT id AS k, ward AS t, (SELECT max(pin) FROM @.patients) AS n FROM @.patients",
    "SELECT id AS k, u.x AS t, pin AS n FROM @.patients CROSS JOIN UNNEST(ARRAY[alias, ward]) AS u (x)",
]
_TEXTS = [
    "t",
    "upper(t)",
    "coalesce(t, 'none')",
    "concat(t, CAST(n AS varchar))",
    "substr(t, 1, 6)",
    "CASE WHEN t LIKE 'w%' THEN 'yes' ELSE 'no' END",
    "transform(ARRAY[t], x -> reverse(x))[1]",
    "array_join(filter(ARRAY[t, 'z'], x -> x > 'v'), ',')",
    "max(t) OVER (PARTITION BY k % 2)",
    "min(t) OVER ()",
]
_NUMBERS = ["n", "n", "length(t)", "n % 7", "rank() OVER (ORDER BY t)", "count(n) OVER ()", "coalesce(n, k)"]
_FAILING = ["CAST(t AS integer)", "CAST(n AS tinyint)", "year(CAST(t AS date))", "k / (n - n)"]
_CONDITIONS = ["TRUE", "TRUE", "t IS NULL", "t IS NULL OR t > 'v'", "coalesce(n, 0) < 731070000", "k > 2"]


_IN_POSTGRES = {
    "year(": "date_part('year', ",
    '"ALIAS"': '"alias"',
    "tinyint": "smallint",
    "transform(ARRAY[t], x -> reverse(x))[1]": "(SELECT reverse(x) FROM unnest(ARRAY[t]) AS x)",
    "array_join(filter(ARRAY[t, 'z'], x -> x > 'v'), ',')": "to_json(ROW(t, n))::text",
    "n % 7": "n::bigint % 7",
}


def for_postgres(sql):
    for trino, postgres in _IN_POSTGRES.items():
        sql = sql.replace(trino, postgres)
    return sql


def statement(seed):
    draw = random.Random(seed)
    return f"SELECT * FROM ({_relation(draw, draw.randint(1, 2))}) AS r ORDER BY 1, 2, 3"


def _relation(draw, depth):
    if depth == 0:
        return draw.choice(_SOURCES)
    one, other = _relation(draw, depth - 1), _relation(draw, 0)
    items = f"k, {draw.choice(_TEXTS)} AS t, {draw.choice(_NUMBERS)} AS n"
    return draw.choice(
        [
            f"SELECT {items} FROM ({one}) AS s WHERE {draw.choice(_CONDITIONS)}",
            f"SELECT * FROM (WITH patients AS ({one}) SELECT {items} FROM patients) AS w",
            f"SELECT k, t, {draw.choice(_FAILING)} AS n FROM ({one}) AS s",
            f"SELECT * FROM ({one}) AS a {draw.choice(['UNION', 'UNION ALL', 'EXCEPT'])} SELECT * FROM ({other}) AS b",
            f"SELECT a.* FROM ({one}) AS a LEFT JOIN ({other}) AS b ON a.t = b.t",
            f"SELECT * FROM ({one}) AS a WHERE k = 1 OR t IN (SELECT t FROM ({other}) AS b)",
            f"SELECT count(*) AS k, t, sum(n) AS n FROM ({one}) AS s GROUP BY t",
            f"SELECT * FROM (SELECT * FROM ({one}) AS s ORDER BY t DESC, n, k LIMIT 3) AS top",
        ]
    )
