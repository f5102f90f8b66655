import pytest

from tacit.catalog.model.definitions import parse_definitions
from tests.catalog.metadata import conditions, edited, field, load
from tests.history.ferry import CREW, SAILINGS, TICKETS, examples, habits, import_log, reads, varied

NAME = "ferry.sales.tickets"
RANKED = "SELECT *, row_number() OVER (PARTITION BY trip ORDER BY ticket_id DESC) AS n FROM tickets"
LATEST = [
    f"SELECT count(*) FROM ({RANKED}) WHERE n = 1",
    "SELECT fare FROM tickets WHERE (trip, ticket_id) IN (SELECT trip, max(ticket_id) FROM tickets GROUP BY 1)",
    "SELECT max_by(channel, ticket_id) FROM tickets GROUP BY trip",
    "SELECT fare FROM tickets a WHERE ticket_id = (SELECT max(ticket_id) FROM tickets b WHERE b.trip = a.trip)",
    "SELECT fare FROM tickets a JOIN (SELECT trip, max(ticket_id) m FROM tickets GROUP BY 1) b ON a.ticket_id = b.m",
]
STRONG = {
    "an exclusion, however it is written": (
        [
            "SELECT count(*) FROM tickets t WHERE t.channel != 'drill'",
            "WITH real AS (SELECT * FROM tickets WHERE channel NOT IN ('drill')) SELECT max(fare) FROM real",
            "SELECT min(trip) FROM tickets WHERE channel IN ('web', 'pier')",
            "SELECT count(*) FROM tickets WHERE fare > 5",
            "SELECT * FROM tickets LIMIT 5",
        ],
        "3 of 4 past queries on tickets leave out the rows where channel = 'drill'.",
        {"always": "channel <> 'drill'"},
    ),
    "a flag": (
        [varied("NOT is_void")[0], varied("is_void = false")[1], varied("is_void <> true")[2]],
        "3 of 3 past queries on tickets leave out the rows where is_void = TRUE.",
        {"always": "NOT is_void"},
    ),
    "an exclusion that keeps nulls": (
        varied("(channel IS NULL OR channel <> 'drill')"),
        "3 of 3 past queries on tickets leave out the rows where channel = 'drill'.",
        {"always": "channel IS DISTINCT FROM 'drill'"},
    ),
    "a pattern": (
        varied("t.channel NOT LIKE 'dr%'", "tickets t"),
        "3 of 3 past queries on tickets keep only the rows where channel NOT LIKE 'dr%'.",
        {"always": "channel NOT LIKE 'dr%'"},
    ),
    "a scaling": (
        [
            "SELECT sum(fare) / 100.0 FROM tickets",
            "SELECT round(avg(CASE WHEN trip > 1 THEN fare * 0.01 END), 2) FROM tickets",
            "SELECT total / 1e2 FROM (SELECT sum(fare) AS total FROM tickets)",
            "SELECT 100.0 * sum(fare) / sum(rating) FROM tickets",
        ],
        "3 of 3 past queries that sum or average tickets.fare divide it by 100.",
        None,
    ),
    "a placeholder": (
        ["SELECT avg(nullif(rating, 0)) FROM tickets", "SELECT trip, avg(nullif(rating, 0)) FROM tickets GROUP BY 1"],
        "2 of 2 past queries that sum or average tickets.rating take 0 as missing.",
        {"column": "rating", "missing": [0]},
    ),
    "a bound that comes with a total of its column": (
        [
            f"SELECT {each} FROM tickets WHERE rating > 0"
            for each in ("avg(rating)", "sum(rating)", "1, avg(rating), count(*)")
        ],
        "3 of 3 past queries that filter or total tickets.rating keep only the rows where rating > 0.",
        {"column": "rating", "always": "rating > 0"},
    ),
    "codes that go together": (
        [f"SELECT count_if(trip_no IN (501, 502)), {each} FROM sailings" for each in ("count(*)", "max(skipper)")],
        "2 of 2 past queries that test sailings.trip_no for one of 501, 502 take them all together.",
        {"table": "ferry.sales.sailings", "column": "trip_no", "codes": dict.fromkeys(("501", "502"), "group 501/502")},
    ),
    "a join key": (
        [f"SELECT {each} FROM tickets JOIN sailings ON trip = trip_no" for each in ("count(*)", "harbour")],
        "2 of 2 past queries that join tickets.trip to sailings use sailings.trip_no.",
        {"column": "trip", "joins": "ferry.sales.sailings.trip_no"},
    ),
    "the latest row": (
        LATEST,
        "5 of 5 past queries on tickets take only the latest row of each trip, by ticket_id.",
        {"latest": {"key": ["trip"], "by": "ticket_id"}},
    ),
    "the last snapshot": (
        varied("trip = (SELECT max(trip) FROM tickets)"),
        "3 of 3 past queries on tickets read one trip at a time.",
        {"snapshot": "trip"},
    ),
}
NOT_STRONG = {
    "one dashboard": [
        (f"SELECT count(*) FROM tickets WHERE channel <> 'drill' AND fare > {n}", "bi") for n in range(9)
    ],
    "two queries by one author": [(sql, "ines") for sql in varied("channel <> 'drill'")[:2]],
    "half of the queries": [*varied("channel <> 'drill'"), *varied("1 = 1")],
    "a parameter": [(sql, "ines") for value in ("web", "pier") for sql in varied(f"channel = '{value}'")],
    "two that ask for the same rows": varied("channel = 'web'")[:2],
    "the rows that one author always asks for": [(sql, "ines") for sql in varied("channel = 'web'")],
    "one latest row, in a table that shows no versions": LATEST[:1],
    "one join to a table's first key": ["SELECT count(*) FROM tickets JOIN sailings ON rating = sailing_id"],
    "words that go together": [
        f"SELECT count_if(channel IN ('web', 'pier')), {n}(fare) FROM tickets" for n in ("min", "max")
    ],
    "a period": varied("sailed_on >= DATE '2031-05-02'", "sailings"),
    "one side of an OR": varied("channel <> 'drill' OR fare > 5"),
    "an anti-join": varied("s.sailing_id IS NULL", "tickets LEFT JOIN sailings s ON true"),
}


@pytest.mark.parametrize("case", STRONG)
def test_what_most_independent_queries_do_is_a_habit_with_its_evidence_and_rule(server, case):
    queries, summary, rule = STRONG[case]
    import_log(server, queries)
    assert [(habit.summary, habit.rule) for habit in habits(server) if habit.is_strong] == [
        (summary, rule and {"table": NAME, **rule})
    ]
    assert all(each.is_rule for each in parse_definitions(habits(server)[0].rule))


@pytest.mark.parametrize("case", NOT_STRONG)
def test_these_make_no_strong_habit(server, case):
    import_log(server, NOT_STRONG[case])
    assert reads(server, TICKETS) + reads(server, SAILINGS)
    assert [habit.summary for habit in habits(server) if habit.is_strong] == []


def test_an_example_has_full_names_and_no_comment_and_breaks_no_habit(server):
    careful = [f"-- by ines\n{sql}" for sql in varied("channel <> 'drill'")]
    import_log(server, [*careful, "SELECT sum(fare) AS takings FROM tickets"])
    shown = examples(server, "tickets takings")
    assert len(shown) == 3 and f"SELECT count(*) FROM {NAME} WHERE channel <> 'drill'" in shown


def test_an_example_does_not_name_its_author(server):
    import_log(server, [("SELECT fare FROM tickets WHERE channel = 'Ines'", "ines")])
    assert examples(server, "tickets") == [f"SELECT fare FROM {NAME} WHERE channel = ?"]


def test_nothing_tells_of_a_barred_table(server):
    import_log(
        server, [f"SELECT {each} FROM sailings JOIN crew ON skipper = crew_id" for each in ("grade", "count(*)")]
    )
    assert len(examples(server, "sailings")) == 2 and len(habits(server)) == 1
    assert examples(server, "sailings", "clerk") == habits(server, "clerk") == []
    use = server.app.history.history.use(server.caller("clerk"), [SAILINGS, CREW])
    assert {table: each.read_with for table, each in use.items()} == {SAILINGS: {}}


@pytest.mark.parametrize(
    "condition",
    [
        "lower(email) LIKE '%quince%'",
        "'quince' IN (email, channel)",
        "email IN (SELECT 'quince')",
        "email IN (SELECT channel || 'quince' FROM tickets)",
        "CASE email WHEN 'quince' THEN 1 END = 1",
        "EXISTS (SELECT 1 FROM (VALUES 'quince') v(e) WHERE e = email)",
        "channel = 'quince@example.com'",
    ],
)
def test_an_example_shows_no_literal_of_a_sensitive_column(server, condition):
    import_log(server, [f"SELECT count(*) FROM tickets WHERE {condition} AND channel <> 'drill'"])
    [shown] = examples(server, "tickets")
    assert "quince" not in shown and "'drill'" in shown
    assert examples(server, "quince") == []


def test_a_column_that_is_tagged_later_loses_its_values_in_examples_and_habits(server):
    import_log(server, varied("harbour <> 'Vaila'", "sailings"))
    assert len(habits(server)) == 1 and len(examples(server, "Vaila")) == 3
    load(server, edited("ferry.sales.sailings", field("harbour", tagged="pii")))
    assert habits(server) == [] and all("harbour <> ?" in sql for sql in examples(server, "sailings"))
    server.settle()
    assert examples(server, "Vaila") == [] and len(examples(server, "sailings")) == 3


def test_calls_teach_joins_at_once_and_the_rest_only_when_three_users_share_it(server):
    import_log(server, ["SELECT 1 FROM crew"])
    common = "SELECT count(*) AS sold FROM tickets t JOIN sailings s ON t.rating = s.sailing_id WHERE NOT is_void"
    private = f"SELECT max(fare) AS grumble FROM {NAME} WHERE NOT is_void"
    for user, sql in (("admin", common), ("steward", common), ("steward", private)):
        server.ok("trino_query", sql=sql, user=user)
    server.settle()
    assert conditions(server, NAME)["tickets.rating = sailings.sailing_id"][0] == "observed"
    assert (reads(server, TICKETS), habits(server), examples(server, "tickets")) == (0, [], [])

    server.ok("trino_query", sql=common, user="analyst")
    server.settle()
    assert [habit.condition for habit in habits(server)] == ["NOT is_void"]
    assert ["sold" in sql for sql in examples(server, "tickets grumble", "colleague")] == [True]
