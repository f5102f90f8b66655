"""metric_query on measures, segments and rules that a team wrote on a page."""

import json
import socket

import pytest
import yaml

from tacit.metrics.flow import FlowManifest
from tests.metrics.ferries import truth, values, write_folder

PAID = "(SELECT * FROM bookings WHERE status <> 'void') bookings"
HOMES = f"{PAID} LEFT JOIN passengers ON booked_by = passenger_id"
PERSONAS = {"masked": {"columns": {"mask": ["*.passengers.home"]}}, "outsider": {"tables": {"deny": ["*.*.bookings"]}}}
DEFINITIONS = [
    {"term": "takings", "table": "bookings", "measure": "sum(fare)", "synonyms": ["turnover"]},
    {"term": "voided fares", "table": "bookings", "measure": "sum(fare)", "filter": "status = 'void'"},
    {"term": "mean rating", "table": "bookings", "measure": "avg(rating)"},
    {"term": "unrated", "table": "bookings", "measure": "count_if(rating = -1)"},
    {
        "term": "web share",
        "table": "bookings",
        "measure": "round(1e2 * count(*) FILTER (WHERE channel = 'web') / count(*), 1)",
    },
    {"term": "share of all", "table": "bookings", "measure": "1e0 * sum(fare) / sum(sum(fare)) OVER ()"},
    {"term": "last booker", "table": "bookings", "measure": "max_by(booked_by, booking_id)"},
    {"term": "units held", "table": "stock", "measure": "sum(units)"},
    {"term": "mean units held", "table": "stock", "measure": "1e0 * sum(units) / count(DISTINCT counted_on)"},
    {"term": "agents", "table": "agents", "measure": "count(*)"},
    {"term": "mean fare", "synonyms": ["yield"], "table": "bookings", "measure": "avg(fare)"},
    {"term": "older passengers", "table": "passengers", "segment": "age >= 30"},
    {
        "term": "spring",
        "table": "bookings",
        "period": "booked_at >= DATE '2024-03-01' AND booked_at < DATE '2024-06-01'",
    },
    {"table": "bookings", "always": "status <> 'void'"},
    {"table": "bookings", "column": "rating", "missing": [-1]},
    {"table": "bookings", "column": "booked_by", "joins": "passengers.passenger_id"},
    {"table": "stock", "snapshot": "counted_on"},
    {"table": "tills", "always": "cash > 0"},
    {"table": "stock", "column": "counted_on", "joins": "tills.counted_on"},
    {"table": "agents", "latest": {"key": ["agent_id"], "by": "version"}},
]

CASES = {
    "always": ({"metrics": ["turnover"], "by": ["status"]}, f"SELECT status, sum(fare) FROM {PAID} GROUP BY 1"),
    "about the rows that a rule leaves out": (
        {"metrics": ["voided_fares", "takings"]},
        "SELECT sum(fare) FILTER (status = 'void'), sum(fare) FILTER (status <> 'void') FROM bookings",
    ),
    "missing": (
        {"metrics": ["mean rating", "unrated"]},
        f"SELECT avg(nullif(rating, -1)), count_if(rating = -1) FROM {PAID}",
    ),
    "any aggregate": (
        {"metrics": ["web share", "last booker"], "by": ["booked_at:quarter"]},
        "SELECT date_trunc('quarter', booked_at), round(100 * avg((channel = 'web')::int), 1), "
        f"arg_max(booked_by, booking_id) FROM {PAID} GROUP BY 1",
    ),
    "a window over groups": (
        {"metrics": ["share of all"], "by": ["channel"]},
        f"SELECT channel, sum(fare) / (SELECT sum(fare) FROM {PAID}) FROM {PAID} GROUP BY 1",
    ),
    "two grains": (
        {"metrics": ["takings", "seats sold"], "by": ["ferries.main.passengers.home"], "where": "fare > 0"},
        f"SELECT home, sum(fare), sum(seats) FROM {HOMES} "
        "JOIN (SELECT booking_id, sum(seats) seats FROM tickets GROUP BY 1) USING (booking_id) GROUP BY 1",
    ),
    "segments and periods": (
        {"metrics": ["takings"], "where": ["older passengers", "spring AND (channel = 'web' OR fare > 50)"]},
        f"SELECT sum(fare) FROM {HOMES} WHERE age >= 30 "
        "AND month(booked_at) IN (3, 4, 5) AND (channel = 'web' OR fare > 50)",
    ),
    "by the key that leads there": (
        {"metrics": ["takings"], "by": ["from_port_id.coast", "to_port_id.coast"]},
        f"SELECT a.coast, b.coast, sum(fare) FROM {PAID} JOIN ports a ON a.port_id = from_port_id "
        "JOIN ports b ON b.port_id = to_port_id GROUP BY ALL",
    ),
    "latest": ({"metrics": ["agents"], "by": ["office"]}, "VALUES ('pier', 1), ('quay', 1), ('town', 1)"),
    "joined to the latest": (
        {"metrics": ["takings"], "by": ["office"]},
        f"SELECT ['town', 'quay', 'pier'][agent_id], sum(fare) FROM {PAID} GROUP BY 1",
    ),
    "the last snapshot": (
        {"metrics": ["units held"], "by": ["item"]},
        "SELECT item, units FROM stock WHERE counted_on = '2024-03-25'",
    ),
    "the last snapshot of each period": (
        {"metrics": ["units held"], "by": ["counted_on:month"], "where": "counted_on < '2024-03-20'"},
        "SELECT date_trunc('month', counted_on), sum(units) FROM stock "
        "WHERE counted_on IN ('2024-01-25', '2024-02-25', '2024-03-15') GROUP BY 1",
    ),
    "ordered, cut and filtered by value": (
        {
            "metrics": ["takings"],
            "by": ["booked_by"],
            "where": "takings < 300",
            "order_by": ["takings desc"],
            "limit": 3,
        },
        f"SELECT booked_by, sum(fare) s FROM {PAID} GROUP BY 1 HAVING s < 300 ORDER BY 2 DESC, 1 LIMIT 3",
    ),
    "text stays text": (
        {"metrics": ["takings"], "where": "strpos('{{ 1 / 0 }} tacit0x SUM(tacit1x)', 'tacit1x') = 25"},
        f"SELECT sum(fare) FROM {PAID}",
    ),
}


def write_page(folder, name, definitions):
    (folder / f"{name}.md").write_text(
        f"---\n{yaml.safe_dump({'definitions': definitions})}---\n# {name}\n\nHow we count.\n"
    )


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    server = serve_for_module(data=write_folder(tmp_path_factory.mktemp("data")), personas=PERSONAS)
    server.settle()
    pages = tmp_path_factory.mktemp("pages")
    write_page(pages, "measures", DEFINITIONS)
    write_page(
        pages,
        "deck",
        [
            {"term": "mean seats", "synonyms": ["yield"], "table": "tickets", "measure": "avg(seats)"},
            {"term": "seats sold", "table": "tickets", "measure": "sum(seats)"},
        ],
    )
    result = server.cli("import", "pages", pages)
    assert result.exit_code == 0, result.output
    return server


@pytest.mark.parametrize("case", CASES)
def test_a_metric_equals_independent_sql(server, case):
    arguments, sql = CASES[case]

    result = server.ok("metric_query", arguments)

    assert values(result) == truth(sql)
    assert not result.get("warnings")


def test_the_result_says_what_it_rests_on_and_its_sql_runs(server):
    result = server.ok("metric_query", metrics=["takings"], by=["home", "booked_at:year"], where="spring")
    reference = result["definitions_used"][0]["reference"]
    call = server.ok("fetch", reference=result["call_reference"]["reference"])["document"]["content"]

    assert [column["name"] for column in result["columns"]] == ["home", "booked_at_year", "takings"]
    assert [each["term"] for each in result["definitions_used"]] == ["takings", "spring"]
    assert [each["rule"] for each in result["rules_applied"]] == ["always filter on status <> 'void'"]
    assert result["joins"] == ["bookings.booked_by = passengers.passenger_id"]
    assert server.ok("trino_query", sql=result["sql"])["rows"] == result["rows"]
    assert reference in call["knowledge_served"]


def test_a_measure_that_uses_the_date_of_snapshots_is_given_them_all(server):
    assert values(server.ok("metric_query", metrics=["mean units held"])) == truth("SELECT sum(units) / 9 FROM stock")


def test_a_search_gives_a_call_and_dimensions_that_all_work(server):
    hits = [hit for group in server.ok("search", intent="our takings")["groups"] for hit in group["hits"]]
    hit = next(each for each in hits if each.get("metric_query") == {"metrics": ["takings"]})

    assert {"booked_at:month", "channel", "home", "from_port_id.coast"} <= set(hit["dimensions"])
    assert server.ok("metric_query", hit["metric_query"], by=hit["dimensions"])["rows"]


def test_it_is_checked_like_any_query(server):
    result = server.ok("metric_query", metrics=["takings"], where="channel = 'Web'")

    assert [warning["code"] for warning in result["warnings"]] == ["unknown_value"]


def test_an_ambiguous_name_lists_choices_that_work(server):
    coasts = server.fails("metric_query", metrics=["takings"], by=["coast"])["candidates"]
    yields = server.fails("metric_query", metrics=["yield"])["candidates"]

    assert coasts == ["from_port_id.coast", "to_port_id.coast"]
    assert len({str(server.ok("metric_query", metrics=[each])["rows"]) for each in yields}) == 2


@pytest.mark.parametrize(
    ("arguments", "choice"),
    [
        ({"metrics": ["takings"], "by": ["deck"]}, "channel"),
        ({"metrics": ["takings"], "where": "tickets.seats > 1"}, "home"),
        # Only the data can tell: the rule on tills might have left one row a day.
        ({"metrics": ["units held"], "by": ["till"]}, "item"),
    ],
)
def test_a_join_that_would_repeat_rows_is_refused(server, arguments, choice):
    error = server.fails("metric_query", arguments)

    assert "more than once" in error["message"]
    assert choice in error["candidates"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"metrics": ["takngs"]}, "Nearest: takings"),
        ({"by": ["chanel"]}, "Nearest: channel"),
        ({"by": ["booked_at:fortnight"]}, "Grains: "),
        ({"by": ["fare:month"]}, "has no month"),
        ({"by": ["channel; DROP TABLE bookings"]}, "is no column"),
        ({"where": "1 = 1) OR (1 = 1"}, "not one SQL expression"),
        ({"where": "sum(fare) > 1"}, "takes no aggregate"),
        ({"order_by": ["fare"]}, "Use one of: takings"),
    ],
)
def test_a_wrong_request_names_its_remedy(server, arguments, said):
    assert said in json.dumps(server.fails("metric_query", {"metrics": ["takings"]} | arguments))


def test_masks_and_bars_hold(server):
    masked = server.ok("metric_query", metrics=["takings"], by=["home"], user="masked")
    hidden = server.fails("metric_query", metrics=["takings"], user="outsider")
    beyond = server.fails("metric_query", metrics=["seats sold"], by=["home"], user="outsider")
    subquery = server.fails(
        "metric_query", metrics=["seats sold"], where="seats IN (SELECT fare FROM bookings)", user="outsider"
    )

    assert "Skerry" not in json.dumps(masked)
    assert "ferries.main.passengers.home" in masked["masked_columns"]
    assert (hidden["code"], beyond["code"], subquery["code"]) == ("not_found", "not_found", "unauthorized")
    assert "bookings" not in json.dumps([hidden, beyond, subquery])


def test_metricflow_opens_no_connection(monkeypatch):
    opened = []
    monkeypatch.setattr(socket.socket, "connect", lambda self, address: opened.append(address))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments, **more: opened.append(arguments))
    manifest = FlowManifest()
    rows, total = manifest.name("rows"), manifest.name("total")
    manifest.add_rows(rows, [], [])
    manifest.add_measure(total, rows, "max({})", {"fill_nulls_with": 77})

    sql = manifest.sql("metricflow.sql.render.trino:TrinoSqlPlanRenderer", [total], [], [])

    assert "max(total_2)" in sql
    assert not opened
