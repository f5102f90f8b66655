"""Where a table's rows point the same way, one or two past queries are enough for a warning."""

import pytest

from tests.catalog.metadata import write_table
from tests.history.ferry import import_log

MONTH_ENDS = ["2031-01-31", "2031-02-28", "2031-03-31", "2031-04-30"]
LATEST = "revision = (SELECT max(revision) FROM leases x WHERE x.lease_no = l.lease_no)"


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "port"
    leases = [(n, v, 100 * n + v, f"203{v}-01-0{n}") for n in range(1, 7) for v in (1, 2)]
    write_table(folder, "main.leases", "lease_no revision rent signed_on", leases)
    stock = [(shed, day, 7 * shed + n) for shed in range(1, 5) for n, day in enumerate(MONTH_ENDS)]
    write_table(folder, "main.stock", "shed_id counted_on pallets", stock)
    loads = [(n, 1 + n % 4, 40 + n if n % 4 else 99999) for n in range(16)]
    write_table(folder, "main.loads", "load_id haulier weight", loads)
    write_table(folder, "main.hauliers", "haulier_id ledger_no", [(n, 5 - n) for n in range(1, 5)])
    server = serve_for_module(data=folder)
    server.settle()
    past = [
        "SELECT lease_no, max_by(rent, signed_on) FROM leases GROUP BY 1",
        "SELECT sum(pallets) FROM stock WHERE counted_on = (SELECT max(counted_on) FROM stock)",
        "SELECT avg(pallets) FROM stock WHERE shed_id > 1",
        *(f"SELECT {each} FROM loads WHERE weight < 5000" for each in ("count(*)", "max(haulier)", "min(haulier)")),
        "SELECT count(*) FROM loads JOIN hauliers ON haulier = ledger_no",
    ]
    import_log(server, past)
    return server


@pytest.mark.parametrize(
    ("naive", "says", "right"),
    [
        ("sum(rent) FROM leases", "revision counts up", f"sum(rent) FROM leases l WHERE {LATEST}"),
        (
            "sum(pallets) FROM stock WHERE year(counted_on) = 2031",
            "1 of 1 past queries on stock read one counted_on",
            "sum(pallets) FROM stock WHERE year(counted_on) = 2031 AND month(counted_on) = 2",
        ),
        ("max(weight) FROM loads", "99999 looks like a placeholder", "count(*) FROM loads"),
        (
            "count(*) FROM loads JOIN hauliers ON haulier = haulier_id",
            "use hauliers.ledger_no",
            "count(*) FROM hauliers JOIN loads ON ledger_no = haulier",
        ),
    ],
)
def test_the_rows_and_a_past_query_together_warn_of_a_naive_query(server, naive, says, right):
    [warning] = server.ok("trino_query", sql=f"SELECT {naive}")["warnings"]

    assert says in warning["message"] and "unreviewed" in warning["message"]
    assert "warnings" not in server.ok("trino_query", sql=f"SELECT {right}")
