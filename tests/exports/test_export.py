"""trino_export."""

import csv
import json
import os
import uuid
import zipfile
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import httpx2
import pytest
from python_calamine import CalamineWorkbook

from tacit.clock import now
from tacit.exports.destinations import BucketDestination, FolderDestination

TEXTS = ["=1+1", "+SUM(A1)", " @x", "-2+3", "<r><f>1+1</f></r>", 'a,"b"\nc', "Zürich 東京", "007"]
PERSONAS = {"masked": {"columns": {"mask": ["*.notes.note"]}}, "outsider": {"tables": {"deny": ["*.*.notes"]}}}
MANY = "SELECT 100 * a + b AS n FROM UNNEST(sequence(0, 119)) s (a) CROSS JOIN UNNEST(sequence(0, 99)) t (b)"
TYPES = (
    "SELECT 9007199254740993 AS big, DECIMAL '-12.50' AS price, 1.5e0 AS share, true AS ok, DATE '2024-02-29' AS day, "
    "TIMESTAMP '2024-02-29 10:30:00.123' AS moment, TIMESTAMP '2024-02-29 10:30:00.000 +02:00' AS zoned, "
    "ARRAY[1, 2] AS list, MAP(ARRAY['k'], ARRAY[DATE '2024-01-01']) AS pairs, "
    "CAST(ROW(1, 'x') AS ROW(a integer, b varchar)) AS pair, "
    "to_utf8('ab') AS bytes, CAST(NULL AS varchar) AS nothing, 2 AS big"
)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "desk"
    folder.mkdir()
    rows = [(number, -number, text) for number, text in enumerate(TEXTS, 1)]
    with duckdb.connect() as db:
        db.execute("CREATE TABLE notes (id integer, change integer, note varchar)")
        db.executemany("INSERT INTO notes VALUES (?, ?, ?)", rows)
        db.execute(f"COPY notes TO '{folder}/notes.parquet'")
    return folder


@pytest.fixture(scope="module")
def server(serve_for_module, data, tmp_path_factory):
    server = serve_for_module({"exports": {"max_bytes": 1_000_000}}, data=data, personas=PERSONAS)
    pages = tmp_path_factory.mktemp("pages")
    (pages / "notes.md").write_text(
        "---\ndefinitions:\n  - {table: notes, always: id > 1}\n---\n# Notes\n\nThe first is a test.\n"
    )
    assert server.cli("import", "pages", pages).exit_code == 0
    return server


def read(path):
    """With the header."""
    if path.endswith(".csv"):
        with Path(path).open(newline="", encoding="utf-8") as file:
            return list(csv.reader(file))
    if path.endswith(".xlsx"):
        return CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    with duckdb.connect() as db:
        table = db.read_parquet(path)
        return [table.columns, *map(list, table.fetchall())]


def files_of(server):
    return set((server.settings.home / "exports").rglob("*"))


@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx"])
def test_every_row_is_exported_in_order(server, kind):
    result = server.ok("trino_export", sql=f"{MANY} ORDER BY n DESC", format=kind)
    empty = server.ok("trino_export", sql=f"{MANY} WHERE false", format=kind)

    assert result["row_count"] == 12_000
    assert [int(row[0]) for row in read(result["path"])[1:]] == list(range(11_999, -1, -1))
    assert (empty["row_count"], read(empty["path"])) == (0, [["n"]])


def test_text_never_becomes_a_formula(server):
    sql = 'SELECT change, note AS "=a" FROM notes ORDER BY id'
    as_csv, as_excel = (server.ok("trino_export", sql=sql, format=kind)["path"] for kind in ("csv", "excel"))

    assert read(as_csv)[:5] == [
        ["change", "'=a"],
        ["-1", "'=1+1"],
        ["-2", "'+SUM(A1)"],
        ["-3", "' @x"],
        ["-4", "'-2+3"],
    ]
    assert [row[1] for row in read(as_csv)[5:]] == TEXTS[4:]
    assert [row[1] for row in read(as_excel)] == ["=a", *TEXTS]
    assert b"<f>" not in zipfile.ZipFile(as_excel).read("xl/worksheets/sheet1.xml")


def check_types(server):
    parquet, excel = (read(server.ok("trino_export", sql=TYPES, format=kind)["path"]) for kind in ("parquet", "xlsx"))
    moment = datetime(2024, 2, 29, 10, 30, 0, 123000)

    assert parquet[0][-1] == excel[0][-1] == "big_2"
    assert parquet[1][:6] == [9007199254740993, Decimal("-12.50"), 1.5, True, date(2024, 2, 29), moment]
    assert parquet[1][6] == datetime.fromisoformat("2024-02-29 08:30Z")
    assert parquet[1][7:] == [[1, 2], {"k": date(2024, 1, 1)}, {"a": 1, "b": "x"}, b"ab", None, 2]
    assert excel[1][:6] == ["9007199254740993", -12.5, 1.5, True, date(2024, 2, 29), moment]


def test_values_keep_their_types(server):
    check_types(server)


def test_trino_streams_too(serve, trino):
    server = serve({"toolkits": {"trino": {"enabled": True, "instances": {"lake": trino.instance}}}})

    check_types(server)
    assert len(read(server.ok("trino_export", sql=MANY)["path"])) == 12_001


def test_warnings_come_back_and_are_recorded_with_the_sql(server):
    result = server.ok("trino_export", sql="SELECT change FROM notes", name="changes.csv")
    record = json.loads(Path(result["record"]).read_text())

    assert (
        [each["code"] for each in result["warnings"]]
        == [each["code"] for each in record["warnings"]]
        == ["broken_rule"]
    )
    assert (record["sql"], record["row_count"]) == ("SELECT change FROM notes", len(TEXTS))
    assert result["warnings"][0]["evidence"] in record["knowledge"]


@pytest.mark.parametrize("name", ["../../up", "/tmp/up", "..\\up", ".up", "up\0", "up" * 400, ".."])
def test_a_name_stays_in_the_folder_and_replaces_nothing(server, name):
    paths = [Path(server.ok("trino_export", sql=f"SELECT {n} AS n", name=name)["path"]) for n in (1, 2)]

    assert {path.resolve().parent for path in paths} == {(server.settings.home / "exports").resolve()}
    assert [read(str(path))[1] for path in paths] == [["1"], ["2"]]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"sql": f"SELECT 1 / (n - 11000) FROM ({MANY})"}, "Division by zero"),
        ({"sql": f"SELECT rpad('x', 200, 'x'), n FROM ({MANY})", "format": "parquet"}, "limit of 1,000,000 bytes"),
        ({"sql": "SELECT rpad('x', 40000, 'x')", "format": "xlsx"}, "32,767 characters"),
        ({"sql": "DELETE FROM notes"}, "is a write"),
        ({"sql": "SHOW TABLES"}, "Only a query"),
        ({"sql": "SELECT rpad('x', 20000, chr(128512))", "format": "xlsx"}, "32,767 characters"),
        ({"sql": "SELECT 1", "name": "a.csv", "format": "xlsx"}, "ends in .csv"),
        ({"sql": "SELECT * FROM notes", "user": "outsider"}, "may not use"),
    ],
)
def test_a_failed_export_leaves_nothing(server, arguments, said):
    before = files_of(server)

    assert said in server.fails("trino_export", **arguments)["message"]
    assert files_of(server) == before


def test_masked_columns_stay_masked(server):
    result = server.ok("trino_export", sql="SELECT * FROM notes", user="masked")

    assert "Zürich" not in Path(result["path"]).read_text()
    assert (result["row_count"], list(result["masked_columns"])) == (len(TEXTS), ["desk.main.notes.note"])


def test_only_old_exports_are_deleted(tmp_path):
    folder, (mine, old, new) = (
        FolderDestination(tmp_path),
        (tmp_path / name for name in ("mine.csv", "old.csv", "new.csv")),
    )
    (tmp_path / "working").mkdir()
    mine.touch()
    for file in (old, new):
        (tmp_path / "working" / file.name).touch()
        folder.publish(tmp_path / "working" / file.name, b"{}")
    for path in (mine, *tmp_path.glob("old*")):
        os.utime(path, (0, 0))

    folder.delete_before(now() - timedelta(days=7))

    assert {path.name for path in tmp_path.glob("*.*")} == {"mine.csv", "new.csv", "new.csv.about.json"}


def test_in_s3_it_is_had_by_its_link_alone(serve, minio, data):
    bucket = f"exports-{uuid.uuid4().hex[:8]}"
    minio.s3.create_bucket(Bucket=bucket)
    minio.s3.put_object(Bucket=bucket, Key="tacit-exports/other.txt", Body=b"x")
    server = serve(
        {"exports": {"bucket": bucket}, "toolkits": {"s3": {"enabled": True, "instances": {"lake": minio.instance}}}},
        data=data,
    )

    result = server.ok("trino_export", sql="SELECT id FROM notes WHERE id = 2", name="two", user="analyst")
    key = result["path"].removeprefix(f"s3://{bucket}/")

    assert httpx2.get(result["url"]).text == "id\r\n2\r\n"
    assert b"id = 2" in minio.s3.get_object(Bucket=bucket, Key=f"{key}.about.json")["Body"].read()
    assert server.fails("s3_get_object", bucket=bucket, key=key, user="colleague")["code"] == "unauthorized"
    assert "two.csv" not in json.dumps(server.ok("s3_list_objects", bucket=bucket, user="colleague"))
    assert not files_of(server)
    BucketDestination(server.settings.exports, server.app.query.connections).delete_before(now() + timedelta(minutes=1))
    assert [each["Key"] for each in minio.s3.list_objects_v2(Bucket=bucket)["Contents"]] == ["tacit-exports/other.txt"]
