import uuid
from types import SimpleNamespace

import pytest

from tests.support.server import merged

PARCELS = [(n, n % 3, ("sent", "lost")[n % 2], f"2025-03-{n:02}", n * 150) for n in range(1, 21)]
# Name, columns and rows of each table; the last is in a schema of its own.
TABLES = {
    "parcels": ("parcel_id bigint, depot_id bigint, state varchar, sent_on date, fee bigint", PARCELS),
    "depots": ("depot_id bigint, town varchar", [(0, "Ely"), (1, "Rye"), (2, "Usk")]),
    "fraud_cases": ("case_id bigint, suspect varchar", [(1, "hush-hush")]),
    "wide": (", ".join(f"measurement_taken_at_station_number_{n:03}_of_the_survey bigint" for n in range(900)), []),
    "wages": ("person varchar, pay bigint", [("hush-hush", 9)]),
}


def write_files(folder, schema_of):
    for table, (columns, rows) in TABLES.items():
        names = [column.split()[0] for column in columns.split(", ")]
        path = folder / schema_of(table) / f"{table}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(",".join(map(str, row)) for row in (names, *(rows or [[1] * len(names)]))))


def create_tables(trino, schema_of):
    for table, (columns, rows) in TABLES.items():
        trino.rows(f"CREATE SCHEMA IF NOT EXISTS memory.{schema_of(table)}")
        trino.rows(f"CREATE TABLE memory.{schema_of(table)}.{table} ({columns})")
        if rows:
            values = ", ".join(map(repr, rows)).replace("'2025-", "DATE '2025-")
            trino.rows(f"INSERT INTO memory.{schema_of(table)}.{table} VALUES {values}")


@pytest.fixture(scope="session")
def names():
    """The schemas are unique, since the Trino server may be shared."""
    run = uuid.uuid4().hex[:8]
    post, payroll = f"post_{run}", f"payroll_{run}"
    return SimpleNamespace(post=post, payroll=payroll, of=lambda table: payroll if table == "wages" else post)


@pytest.fixture(scope="session")
def trino_tables(trino, names):
    create_tables(trino, names.of)
    yield trino
    for table in TABLES:
        trino.rows(f"DROP TABLE memory.{names.of(table)}.{table}")
    for schema in (names.post, names.payroll):
        trino.rows(f"DROP SCHEMA memory.{schema}")


def trino_config(trino, names, **keys):
    crawl = {"include": [f"memory.{names.post}", f"memory.{names.payroll}"], "exclude": ["*.*.wide"]}
    instance = merged({**trino.instance, "catalog": "memory", "schema": names.post, "crawl": crawl}, keys)
    return {"toolkits": {"trino": {"enabled": True, "instances": {"local": instance}}}}


@pytest.fixture(scope="module", params=["embedded", "trino"])
def warehouse(request, serve_for_module, names, tmp_path_factory):
    """The same tables behind a connection `local`, on either engine. The persona `clerk` is barred from two."""
    clerk = {"schemas": {"allow": [f"memory.{names.post}"]}, "tables": {"deny": ["*.*.fraud_*"]}}
    personas = {"clerk": clerk, "outsider": {"connections": {"allow": ["other"]}}}
    if request.param == "trino":
        server = serve_for_module(trino_config(request.getfixturevalue("trino_tables"), names), personas=personas)
    else:
        folder = tmp_path_factory.mktemp("data") / "memory"
        write_files(folder, names.of)
        config = {"toolkits": {"trino": {"config": {"crawl": {"exclude": ["*.*.wide"]}}}}}
        server = serve_for_module(config, data=folder, personas=personas)
    server.settle()
    server.engine, server.post, server.payroll = request.param, f"memory.{names.post}", f"memory.{names.payroll}"
    return server
