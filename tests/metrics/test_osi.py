"""Importing an Open Semantic Interchange model."""

import json

import pytest
import yaml

from tests.metrics.ferries import truth, values, write_folder


def named(name, sql=None, **more):
    return {"name": name, "expression": {"dialects": [{"dialect": "ANSI_SQL", "expression": sql or name}]}, **more}


METRICS = [
    named("seat_value", "SUM(seat.seats * sale.price)", ai_context={"synonyms": ["booked value"]}),
    named("price_per_seat", "SUM(sale.price) / NULLIF(SUM(seats), 0)"),
    named("middle_price", "PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY sale.price)"),
    named("rows", "COUNT(*)"),
]
MODEL = {
    "name": "Harbour",
    "datasets": [
        {
            "name": "sale",
            "source": "ferries.main.bookings",
            "primary_key": ["booking_id"],
            "fields": [named("price", "sale.fare / 1e2"), named("sold", "booked_at", dimension={"is_time": True})],
        },
        {"name": "seat", "source": "main.tickets", "fields": [named("seats", description="Seats on one ticket.")]},
        {"name": "person", "source": "passengers", "primary_key": ["passenger_id"], "fields": [named("isle", "home")]},
    ],
    "relationships": [
        {"name": "of", "from": "seat", "to": "sale", "from_columns": ["booking_id"], "to_columns": ["booking_id"]},
        {
            "name": "buyer",
            "from": "sale",
            "to": "person",
            "from_columns": ["booked_by"],
            "to_columns": ["passenger_id"],
        },
    ],
    "metrics": METRICS,
}
SEATS = "(SELECT booking_id, sum(seats) seats FROM tickets GROUP BY 1)"


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    return serve_for_module(data=write_folder(tmp_path_factory.mktemp("data")))


def load(server, path, text):
    path.write_text(text)
    return server.cli("import", "catalog", path)


def test_its_metrics_equal_independent_sql(server, tmp_path):
    assert load(server, tmp_path / "model.yaml", yaml.safe_dump({"semantic_model": [MODEL]})).exit_code == 0

    result = server.ok(
        "metric_query", metrics=["booked value", "price_per_seat", "middle_price", "rows"], by=["isle", "sold:year"]
    )

    assert values(result) == truth(
        "SELECT home, date_trunc('year', booked_at), sum(seats * fare / 100), sum(fare / 100) / sum(seats), "
        "median(fare / 100), "
        "sum((SELECT count(*) FROM tickets t WHERE t.booking_id = bookings.booking_id)) "
        f"FROM bookings JOIN {SEATS} USING (booking_id) LEFT JOIN passengers ON booked_by = passenger_id GROUP BY ALL"
    )


def test_a_second_import_removes_what_left_the_model(server, tmp_path):
    for metrics in (METRICS, METRICS[:1]):
        load(server, tmp_path / "model.json", json.dumps({"semantic_model": [MODEL | {"metrics": metrics}]}))

    assert server.ok("metric_query", metrics=["seat_value"])["row_count"] == 1
    assert server.fails("metric_query", metrics=["middle_price"])["code"] == "not_found"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("semantic_model: [", "not usable JSON or YAML"),
        ("models: []", "not a valid OSI document"),
        ("semantic_model: [{name: a, datasets: [{name: b, source: SELECT 1 FROM c}]}]", "no table's full name"),
    ],
)
def test_a_wrong_file_says_what_is_wrong(server, tmp_path, text, said):
    result = load(server, tmp_path / "model.yml", text)

    assert result.exit_code == 1
    assert said in result.output + str(result.exception)
