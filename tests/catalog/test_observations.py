import json

import pytest

from tacit.catalog.model.definitions import parse_definitions
from tests.catalog.metadata import edited, field, load, table_of, urn, write_table
from tests.history.ferry import habits, import_log


def day(number):
    return f"2031-{number // 28 % 12 + 1:02}-{number % 28 + 1:02}"


VERSIONS = [(key, version, version == key % 3) for key in range(20) for version in range(key % 3 + 1)]
TABLES = {
    "levels": (
        "read_on silo_id tonnes",
        [(day(7 * week), silo, week + silo) for week in range(6) for silo in range(10, 15)],
        [{"snapshot": "read_on"}],
    ),
    "prices": (
        "price_id grain_id pence valid_to",
        [(n, key, 50 + n, "" if last else day(n)) for n, (key, _, last) in enumerate(VERSIONS)],
        [{"always": "valid_to IS NULL"}],
    ),
    "leases": (
        "field_id rent ends_on",
        [(key, 50 + n, "9999-12-31" if last else day(n)) for n, (key, _, last) in enumerate(VERSIONS)],
        [{"always": "ends_on >= DATE '9999-12-31'"}],
    ),
    "recipes": (
        "loaf_id grams is_current",
        [(key, 500 + n, last) for n, (key, _, last) in enumerate(VERSIONS)],
        [{"always": "is_current = true"}],
    ),
    "bids": (
        "lot_no step pence made_on",
        [(key, version + 1, 50 + n, day(n)) for n, (key, version, _) in enumerate(VERSIONS)],
        [{"latest": {"key": ["lot_no"], "by": "step"}}],
    ),
    "carts": (
        "cart_id place seen_on",
        [(key, ["yard", "road", "shed"][n % 3], day(n)) for n, (key, _, _) in enumerate(VERSIONS)],
        [{"latest": {"key": ["cart_id"], "by": "seen_on"}}],
    ),
    "buyers": (
        "buyer_id is_deleted left_on",
        [(n, int(n % 7 == 0), day(n) if n % 9 == 0 else "") for n in range(40)],
        [{"always": "is_deleted <> 1"}, {"always": "left_on IS NULL"}],
    ),
    "millers": (
        "miller_id birth_date years wait region",
        [(n, day(n), 3 + n, n % 20, f"r{n}") if n % 8 else (n, "1900-01-01", -1, 999, "N/A") for n in range(40)],
        [
            {"column": name, "missing": [value]}
            for name, value in {"birth_date": "1900-01-01", "years": "-1", "wait": "999", "region": "N/A"}.items()
        ],
    ),
    # These only resemble the shapes above.
    "bill_lines": (
        "bill_id line pence billed_on",
        [(key, version + 1, 50 + n, day(key)) for n, (key, version, _) in enumerate(VERSIONS)],
        [],
    ),
    "payments": ("payment_id buyer_id paid_on", [(n, n % 9, day(n)) for n in range(40)], []),
    "tests": ("test_id score drift", [(n, 90 + n % 10, n % 4 - 1 if n else -2) for n in range(40)], []),
}


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "mill"
    for name, (header, rows, _) in TABLES.items():
        write_table(folder, f"stock.{name}", header, rows)
    server = serve_for_module(data=folder)
    server.settle()
    return server


@pytest.mark.parametrize("name", TABLES)
def test_a_shape_is_noticed_with_the_rule_that_would_follow(server, name):
    rules = [each.rule for each in table_of(server, name).observations]
    assert rules == TABLES[name][2]
    assert all(each.is_rule for each in parse_definitions([{"table": name, **rule} for rule in rules]))


def test_an_observation_comes_with_its_table_until_its_column_is_sensitive(server):
    def told():
        results = (
            server.ok("search", intent="leases"),
            server.ok("fetch", reference=urn("leases")),
            server.ok("trino_query", sql="SELECT count(*) FROM mill.stock.leases"),
        )
        return ["likely keeps old versions" in json.dumps(result) for result in results]

    assert told() == [True] * 3
    load(server, edited("leases", field("ends_on", tagged="pii")))
    assert told() == [False] * 3


def test_reading_one_date_is_a_habit_only_where_the_rows_look_like_snapshots(server):
    dated = ("levels WHERE read_on", "payments WHERE paid_on")
    import_log(
        server, [f"SELECT {total} FROM {each} = DATE '{day(0)}'" for each in dated for total in ("1", "count(*)")]
    )
    assert [(habit.rule, habit.is_strong) for habit in habits(server)] == [
        ({"table": "mill.stock.levels", "snapshot": "read_on"}, True)
    ]
