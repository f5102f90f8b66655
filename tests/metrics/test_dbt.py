"""metric_query on a dbt project, on the embedded engine, on Trino and on Postgres."""

import json
import uuid
from pathlib import Path

import pytest

from tests.metrics.ferries import statements, truth, values, write_folder
from tests.support.dbt import parse_project
from tests.support.server import PORTAL_API

MONTH = "date_trunc('month', booked_at)"
PASSENGERS = "bookings LEFT JOIN passengers ON booked_by = passenger_id"
DAYS = "(SELECT range::date AS day FROM range(DATE '2024-01-01', DATE '2024-07-01', INTERVAL 1 DAY))"
APRIL = ["metric_time >= '2024-04-01' AND metric_time < DATE '2024-05-01'"]
TAKINGS = "urn:li:glossaryTerm:dbt.ferries.takings"
PERSONAS = {"outsider": {"tables": {"deny": ["*.*.passengers"]}}}

CASES = {
    "simple": ({"metrics": ["takings"]}, "SELECT sum(fare) FROM bookings"),
    "joined and monthly": (
        {"metrics": ["Takings", "bookers"], "by": ["island", "booked_at:month"]},
        f"SELECT home, {MONTH}, sum(fare), count(DISTINCT booked_by) FROM {PASSENGERS} GROUP BY ALL",
    ),
    "dbt's spelling": (
        {
            "metrics": ["seats_sold"],
            "by": ["booking__traveller__island", "metric_time__quarter"],
            "where": "booking__size = 'large'",
        },
        f"SELECT home, date_trunc('quarter', sails_on), sum(seats) FROM {PASSENGERS} JOIN tickets USING (booking_id) "
        "WHERE fare >= 60 GROUP BY ALL",
    ),
    "filter on a joined table": (
        {"metrics": ["skerry_takings"]},
        f"SELECT sum(fare) FROM {PASSENGERS} WHERE home = 'Skerry'",
    ),
    "two grains": (
        {"metrics": ["takings", "seats_sold", "fare_per_seat"], "by": ["island"]},
        f"SELECT home, sum(fare), sum(seats), sum(fare) / sum(seats) FROM {PASSENGERS} "
        "JOIN (SELECT booking_id, sum(seats) seats FROM tickets GROUP BY 1) USING (booking_id) GROUP BY 1",
    ),
    "filled": (
        {"metrics": ["other_takings"], "by": ["channel"]},
        "SELECT channel, sum(if(channel = 'kiosk', 0, fare)) FROM bookings GROUP BY 1",
    ),
    "filled across tables": (
        {"metrics": ["net_takings"], "by": ["metric_time:month"]},
        f"SELECT m, f - coalesce(r, 0) FROM (SELECT {MONTH} m, sum(fare) f FROM bookings GROUP BY 1) "
        "LEFT JOIN (SELECT date_trunc('month', refunded_on) m, sum(amount) r FROM refunds GROUP BY 1) USING (m)",
    ),
    "every period": (
        {"metrics": ["refunds_paid"], "by": ["refunded_on"], "where": APRIL},
        f"SELECT day, coalesce(sum(amount), 0) FROM {DAYS} LEFT JOIN refunds ON refunded_on = day "
        "WHERE month(day) = 4 GROUP BY 1",
    ),
    "percentiles": (
        {"metrics": ["median_fare", "high_fare"], "by": ["channel"]},
        "SELECT channel, median(fare), quantile_disc(fare, 0.9) FROM bookings GROUP BY 1",
    ),
    "median of nothing": ({"metrics": ["median_fare"], "where": "fare < 0"}, "SELECT NULL"),
    "cumulative": (
        {
            "metrics": ["takings_to_date", "takings"],
            "by": ["booked_at:month"],
            "where": "booked_at >= DATE '2024-03-01'",
        },
        f"SELECT * FROM (SELECT {MONTH} m, sum(sum(fare)) OVER (ORDER BY m), sum(fare) FROM bookings GROUP BY 1) "
        "WHERE month(m) >= 3",
    ),
    "trailing window": (
        {"metrics": ["weekly_bookers"], "by": ["metric_time", "channel"], "where": APRIL},
        f"SELECT day, channel, count(DISTINCT booked_by) FROM {DAYS} JOIN bookings "
        "ON booked_at::date BETWEEN day - 6 AND day WHERE month(day) = 4 GROUP BY ALL",
    ),
    "month to date": (
        {"metrics": ["month_to_date"], "by": ["metric_time:day"], "where": APRIL},
        f"SELECT day, sum(fare) FROM {DAYS} JOIN bookings ON month(booked_at) = 4 AND booked_at::date <= day "
        "WHERE month(day) = 4 GROUP BY 1",
    ),
    "offset": (
        {"metrics": ["takings_growth"], "by": ["booked_at:month"], "where": "booked_at >= '2024-02-01'"},
        f"SELECT * FROM (SELECT {MONTH} m, sum(fare) - lag(sum(fare)) OVER (ORDER BY m) FROM bookings GROUP BY 1) "
        "WHERE month(m) >= 2",
    ),
    "semi-additive": (
        {"metrics": ["cash_held"], "by": ["counted_on:month"]},
        "SELECT m, sum(c) FROM (SELECT date_trunc('month', counted_on) m, till, arg_max(cash, counted_on) c "
        "FROM tills GROUP BY ALL) GROUP BY 1",
    ),
    "conversion": (
        {"metrics": ["refund_rate"], "by": ["channel"], "where": "channel = 'web'"},
        "SELECT channel, count(refund_id) / count(*) FROM bookings b LEFT JOIN refunds r "
        "ON r.booking_id = b.booking_id AND refunded_on < booked_at::date + 7 WHERE channel = 'web' GROUP BY 1",
    ),
}


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    return parse_project(Path(__file__).with_name("dbt_project"), tmp_path_factory.mktemp("dbt"))


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory, manifest):
    server = serve_for_module(data=write_folder(tmp_path_factory.mktemp("data")), personas=PERSONAS)
    server.imported = server.cli("import", "catalog", manifest)
    assert server.imported.exit_code == 0, server.imported.output
    return server


@pytest.fixture(scope="module")
def on_trino(serve_for_module, trino, manifest):
    schema = f"ferries_{uuid.uuid4().hex[:8]}"
    for statement in (f"CREATE SCHEMA memory.{schema}", *statements(f"memory.{schema}.")):
        trino.rows(statement)
    instance = trino.instance | {"catalog": "memory", "schema": schema}
    server = serve_for_module({"toolkits": {"trino": {"enabled": True, "instances": {"lake": instance}}}})
    result = server.cli("import", "catalog", manifest, "--catalog", "memory", "--schema", f"main={schema}")
    assert result.exit_code == 0, result.output
    yield server
    trino.rows(f"DROP SCHEMA memory.{schema} CASCADE")


@pytest.fixture(scope="module")
def on_postgres(serve_for_module, warehouse, manifest):
    tables = "; ".join(statements("main."))
    server = serve_for_module({"db": warehouse.create("ferries", f"CREATE SCHEMA main; {tables}")})
    server.settle()
    result = server.cli("import", "catalog", manifest)
    assert result.exit_code == 0, result.output
    return server


@pytest.mark.parametrize("engine", ["server", "on_trino", "on_postgres"])
@pytest.mark.parametrize("case", CASES)
def test_a_metric_equals_independent_sql(request, postgres_or_none, engine, case):
    arguments, sql = CASES[case]

    result = request.getfixturevalue(engine).ok("metric_query", arguments)

    assert values(result) == truth(sql)
    assert not result.get("warnings")


def test_entities_become_joins_and_descriptions_are_kept(server):
    bookings = server.ok("fetch", reference="ferries.main.bookings")["document"]["content"]
    described = {column["name"]: column.get("description") for column in bookings["columns"]}

    assert "booked_by = passengers.passenger_id" in json.dumps(server.ok("trino_describe_table", table="bookings"))
    assert (described["channel"], described["fare"]) == ("Where the booking was made.", "Paid at the time of booking.")
    assert "Large from a fare of sixty." in bookings["description"]


def test_search_and_fetch_give_a_ready_call_and_dimensions(server):
    hits = [hit for group in server.ok("search", intent="takings to date")["groups"] for hit in group["hits"]]
    hit = next(each for each in hits if each["reference"].endswith(".takings_to_date"))
    median = server.ok("fetch", reference="urn:li:glossaryTerm:dbt.ferries.median_fare")["document"]

    assert hit["dimensions"][:4] == ["booked_at:month", "channel", "size", "island"]
    assert values(server.ok("metric_query", hit["metric_query"]))[-1][1:] == truth(CASES["simple"][1])[0]
    assert values(server.ok("trino_query", sql=median["sql"])) == truth("SELECT median(fare) FROM bookings")


def test_a_saved_query_is_found_as_a_call(server):
    found = json.dumps(server.ok("search", intent="harbour board report"))
    saved = server.ok("fetch", reference="urn:li:query:dbt.ferries.island_report")["document"]
    tool, _, arguments = saved["content"]["statement"].partition(" ")

    assert "island_report" in found
    assert values(server.ok(tool, json.loads(arguments))) == truth(
        f"SELECT home, date_trunc('quarter', booked_at), sum(fare) FROM {PASSENGERS} "
        "WHERE channel <> 'kiosk' GROUP BY ALL"
    )


def test_a_fact_that_contradicts_a_metric_is_shown_beside_it(server):
    captured = server.ok("memory_capture", type="business_knowledge", content="Takings exclude kiosk fares.")
    [listed] = server.ok("apply_knowledge", action="bulk_review", itemize=True)["insights"]
    server.ok("memory_manage", command="forget", id=captured["id"])

    for shown in (captured, listed):
        assert any(each["reference"] == TAKINGS and "All fares." in each["text"] for each in shown["nearest"])


def test_a_page_that_redefines_a_metric_is_a_conflict_and_the_metric_still_warns(server, manifest):
    body = "---\ndefinitions: [{term: takings, table: refunds, measure: sum(amount)}]\n---\nOur takings."
    http, pages = server.client().http, f"{PORTAL_API}/knowledge-pages"
    saved = http.post(pages, json={"slug": "rival", "title": "Rival", "body": body}).raise_for_status().json()
    assert server.cli("import", "catalog", manifest).exit_code == 0
    conflicts = server.ok("apply_knowledge", action="bulk_review")["term_conflicts"]
    [warning] = server.ok("trino_query", sql="SELECT sum(amount) AS takings FROM refunds")["warnings"]
    computed = server.ok("metric_query", metrics=["takings"])
    http.delete(f"{pages}/rival")

    assert TAKINGS in saved["flags"][0] and [each["conflict"] for each in conflicts] == saved["flags"]
    assert warning["evidence"] == TAKINGS
    assert values(computed) == truth(CASES["simple"][1])


def test_what_can_not_be_computed_says_why(server):
    assert "regulars_takings is a glossary term only: it filters on another metric" in server.imported.output
    assert "filters on another metric" in server.fails("metric_query", metrics=["regulars_takings"])["message"]
    assert "metric_time:day" in server.fails("metric_query", metrics=["takings_growth"])["hint"]


def test_a_barred_table_is_never_joined_or_named(server):
    errors = [
        server.fails("metric_query", user="outsider", **arguments)
        for arguments in (
            {"metrics": ["takings"], "by": ["island"]},
            {"metrics": ["takings"], "by": ["hom"]},
            {"metrics": ["seats_sold"], "where": "age > 30"},
            {"metrics": ["skerry_takings"]},
            {"metrics": ["skerry_taking_s_"]},
        )
    ]
    found = server.ok("search", intent="skerry takings report", user="outsider")

    assert {error["code"] for error in errors} == {"not_found"}
    assert "skerry_takings" not in json.dumps([errors[-1], found]).lower()
    assert "passengers" not in json.dumps([errors, found])
    assert "island" not in json.dumps([errors[1:], found])
    assert values(server.ok("metric_query", metrics=["takings"], user="outsider")) == truth(CASES["simple"][1])
