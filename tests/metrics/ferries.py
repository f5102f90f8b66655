"""A ferry company's tables. DuckDB holds them too, and gives the true answers without Tacit."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import pytest

COLUMNS = {
    "passengers": "passenger_id bigint, home varchar, age bigint",
    "ports": "port_id bigint, coast varchar",
    "bookings": "booking_id bigint, booked_by bigint, booked_at timestamp, channel varchar, fare bigint, "
    "from_port_id bigint, to_port_id bigint, agent_id bigint, status varchar, rating bigint",
    "tickets": "ticket_id bigint, booking_id bigint, sails_on date, deck varchar, seats bigint",
    "refunds": "refund_id bigint, booking_id bigint, refunded_on date, amount bigint",
    "tills": "till varchar, counted_on date, cash bigint",
    "stock": "counted_on date, item varchar, units bigint",
    "agents": "agent_id bigint, version bigint, office varchar",
}


def _rows():
    draw = random.Random(7)
    start = datetime(2024, 1, 3, 9)
    bookings = [
        (
            *(number, draw.randint(1, 21), start + timedelta(hours=draw.randrange(24 * 170))),
            *(draw.choice(["web", "web", "phone"]) if number % 25 else "kiosk", draw.randint(10, 99)),
            *(draw.randint(1, 4), draw.randint(1, 4), draw.randint(1, 3)),
            *(draw.choice(["paid", "paid", "paid", "void"]), draw.choice([-1, 1, 3, 4, 5])),
        )
        for number in range(1, 121)
    ]
    tickets = [
        (booking[0], booking[2].date() + timedelta(days=3), draw.choice(["upper", "lower"]), draw.randint(1, 4))
        for booking in bookings
        for _ in range(draw.randint(1, 3))
    ]
    refunded = [booking for booking in bookings[::9] if booking[2].month != 3]
    days = [date(2024, month, day) for month in (1, 2, 3) for day in (5, 15, 25)]
    return {
        # The passenger 21 is missing.
        "passengers": [(n, ["Skerry", "Holm", "Voe"][n % 3], 20 + n) for n in range(1, 21)],
        "ports": [(n, "north" if n < 3 else "south") for n in range(1, 5)],
        "bookings": bookings,
        "tickets": [(number, *ticket) for number, ticket in enumerate(tickets, 1)],
        "refunds": [(n, b[0], b[2].date() + timedelta(days=n % 2 * 9), 5 + n) for n, b in enumerate(refunded, 1)],
        "tills": [(till, day, draw.randint(1, 99)) for day in days for till in "ab" if till == "a" or day.day < 20],
        "stock": [(day, item, draw.randint(1, 50)) for day in days for item in ("tea", "rope")],
        "agents": [(1, 1, "quay"), (1, 2, "town"), (2, 1, "quay"), (3, 1, "town"), (3, 2, "quay"), (3, 3, "pier")],
    }


def _literal(value):
    kind = "TIMESTAMP" if isinstance(value, datetime) else "DATE" if isinstance(value, date) else ""
    return str(value) if isinstance(value, int) else f"{kind} '{value}'"


def statements(prefix=""):
    for table, rows in _rows().items():
        values = ", ".join(f"({', '.join(map(_literal, row))})" for row in rows)
        yield f"CREATE TABLE {prefix}{table} ({COLUMNS[table]})"
        yield f"INSERT INTO {prefix}{table} VALUES {values}"


_TRUTH = duckdb.connect()
for _statement in statements():
    _TRUTH.execute(_statement)


def write_folder(parent):
    folder = parent / "ferries"
    folder.mkdir()
    for table in COLUMNS:
        _TRUTH.execute(f"COPY {table} TO '{folder / table}.csv'")
    return folder


def _plain(value):
    if isinstance(value, date):
        return str(value)[:10]
    return pytest.approx(float(value)) if isinstance(value, Decimal | float) else value


def truth(sql):
    """Its rows, in the order of its columns unless it gives one."""
    ordered = sql if "ORDER BY" in sql.rpartition(")")[2] else f"SELECT * FROM ({sql}) ORDER BY ALL"
    rows = [list(map(_plain, row)) for row in _TRUTH.execute(ordered).fetchall()]
    assert rows
    return rows


def values(result):
    decimals = [column["name"] for column in result["columns"] if column["type"].startswith("DECIMAL")]
    return [[float(v) if v and name in decimals else v for name, v in row.items()] for row in result["rows"]]
