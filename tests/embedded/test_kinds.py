"""Workbooks, JSON, zip files, parts, databases and table formats."""

import gzip
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, datetime

import duckdb
import pytest

from tacit.connectors.engine import DeclaredForeignKey
from tacit.references import TableName
from tests.embedded.writers import ods, write_parquet, xlsx, zipped

SHEET = [
    ["Takings"],
    [],
    ["Code", "Day", "Net"],
    ["007", date(2025, 3, 4), 1.234],
    ["120", None, 950],
    ["Total", None, 951.234],
]
ROWS = [["007", "2025-03-04", 1.234], ["120", None, 950.0]]


@pytest.mark.parametrize(("name", "write"), [("book.xlsx", xlsx), ("book.ods", ods)])
def test_a_sheet_is_laid_out_as_a_csv_file_is(folder, name, write):
    folder.write(name, write({"Q1": SHEET, "Empty": []}))
    assert folder.rows("SELECT code, day, net FROM book") == ROWS
    assert "Takings" in folder.notes("book") and "'Total'" in folder.notes("book")
    folder.write(name, write({"Q1": SHEET, "Second Try": [["at"], [datetime(2025, 1, 2, 3, 4, 5)]]}))
    assert folder.error("SELECT * FROM book").name == "TABLE_NOT_FOUND"
    assert folder.listing() == {"main": ["book_q1", "book_second_try"]}
    assert folder.rows("SELECT * FROM book_second_try") == [["2025-01-02 03:04:05.000"]]


def test_merged_labels_and_formulas_without_results_are_noted(shared_folder):
    def edit(sheet):
        sheet.merge_range(1, 1, 2, 1, "North")
        sheet.write_formula(2, 3, "=C3*2")

    rows = [[None, "region", "n", "twice"], [None, None, 1], [None, None, 5]]
    shared_folder.write("merged.xlsx", xlsx({"S": rows}, edit))
    assert shared_folder.rows("SELECT * FROM merged") == [["North", 1, None], ["North", 5, 0]]
    assert "merged downwards" in shared_folder.notes("merged") and "without results" in shared_folder.notes("merged")


RECORDS = [{"id": 1, "Code": "12", "day": "2025-03-04"}, {"id": 2, "Code": "", "day": None}]
LINES = "".join(f"{json.dumps(record)}\r\n\n" for record in RECORDS)
COLUMNS = {key: [record[key] for record in RECORDS] for key in RECORDS[0]}
SHAPES = {
    "r.jsonl": LINES,
    "r.ndjson.gz": gzip.compress(LINES.encode()),
    "lines.json": LINES.encode("utf-16"),
    "list.json": "\ufeff" + json.dumps(RECORDS, indent=2),
    "list.jsonl": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"page": 1, "items": RECORDS}),
    "columns.json": json.dumps(COLUMNS),
    "indexed.json": json.dumps({key: dict(enumerate(values)) for key, values in COLUMNS.items()}),
    "split.json": json.dumps({"columns": list(COLUMNS), "data": [list(record.values()) for record in RECORDS]}),
}


@pytest.mark.parametrize("name", SHAPES)
def test_json_is_read_in_the_shapes_that_programs_write(shared_folder, name):
    path = shared_folder.write(f"json/{name}", SHAPES[name])
    result = shared_folder.run(f'SELECT * FROM json."{name.split(".")[0]}"')
    path.unlink()
    assert [(column.name, column.type) for column in result.columns] == [
        ("id", "integer"),
        ("code", "varchar"),
        ("day", "date"),
    ]
    assert result.rows == [[1, "12", "2025-03-04"], [2, "", None]]


def test_json_keeps_every_digit_late_keys_and_nested_values(shared_folder):
    first = '{"n": 1, "who": {"name": "a\\n\\"b", "tags": ["x"]}, "any": 1}\n'
    last = '{"n": 12345678901234567890.25, "who": {"age": 3}, "any": "two", "late": true, "nan": NaN}'
    shared_folder.write("events.jsonl", first * 600 + last)
    assert shared_folder.rows('SELECT n, who.name, who.tags, who.age, "any", late, nan FROM events')[-2:] == [
        ["1.00", 'a\n"b', ["x"], None, "1", None, None],
        ["12345678901234567890.25", None, None, 3, "two", True, None],
    ]
    assert "mixes numbers and text" in shared_folder.notes("events")


def test_a_json_list_is_read_across_the_chunks_of_its_file(shared_folder, monkeypatch):
    monkeypatch.setattr("tacit.connectors.embedded.formats.json_file._CHUNK_CHARS", 7)
    texts = ['\\"]}' * n + "[" * 200 for n in range(30)]
    shared_folder.write("cut.json", json.dumps([{"n": 10**15 + n, "text": text} for n, text in enumerate(texts)]))
    assert shared_folder.rows("SELECT * FROM cut") == [[10**15 + n, text] for n, text in enumerate(texts)]


def test_zipped_files_are_tables_and_a_csv_file_keeps_its_name(folder):
    folder.write("one.csv.zip", zipped({"export 7.csv": "n\n1\n", "__MACOSX/._export 7.csv": "junk"}))
    folder.write("two.zip", zipped({"in/a.csv": "n\n2\n", "b.tsv": "n\n3\n", "README": ""}))
    folder.write("twin.csv.zip", zipped({"twin.csv": "n\n4\n"}))
    folder.write("twin.tsv", "n\n5\n")
    tables = {name: folder.rows(f"SELECT n FROM {name}")[0][0] for name in folder.listing()["main"]}
    assert tables == {"one": 1, "two_a": 2, "two_b": 3, "twin": 5, "twin_2": 4}


def test_the_parts_of_a_table_are_one_and_other_files_are_not(folder):
    files = {
        "spark/part-00000-x.csv": "a,b\nx,1\n",
        "spark/part-00001-x.csv": "b,a\n2,y\n",
        "spark/part-00002-x.csv": "",
        "spark/part-00003-x.csv": "z,4\n",
        "spark/_SUCCESS": "",
        "hive/year=2024/data.csv": "b\n1\n",
        "hive/year=2025/data.csv": "b\n2\n",
        "loose_part1.csv": "b\n1\n",
        "loose_part2.csv": "b\n2\n",
        "survey_part1.csv": "b\n1\n",
        "survey_part2.csv": "c\n2\n",
        "sales/orders/orders_1.csv": "b\n1\n",
        "sales/orders/orders_2.csv": "b\n2\n",
        "sales/sales_2024.csv": "b\n1\n",
        "sales/sales_2025.csv": "b\n2\n",
        "logs/part-0.jsonl": '{"b": 1}',
        "logs/part-1.jsonl": '{"b": 2}',
    }
    for name, content in files.items():
        folder.write(name, content)
    for name, column in (("customers", "name"), ("products", "price"), ("same/jan", "n"), ("same/feb", "n")):
        write_parquet(folder.path / f"sales/lake/{name}.parquet", f"SELECT 1 AS id, 2 AS {column}")
    assert folder.listing() == {
        "main": ["hive", "logs", "loose", "spark", "survey_part1", "survey_part2"],
        "sales": ["lake_customers", "lake_products", "lake_same", "orders", "sales_2024", "sales_2025"],
    }
    assert folder.rows("SELECT * FROM spark") == [["x", 1], ["y", 2], ["z", 4]]
    assert folder.rows("SELECT * FROM hive") == [[1, 2024], [2, 2025]]
    for table in ("logs", "loose", "sales.orders"):
        assert folder.rows(f"SELECT sum(b) FROM {table}") == [[3]]
    assert "Made of 2 files: loose_part1.csv" in folder.notes("loose")
    folder.write("spark/part-00004-x.csv", "c,d\n1,2\n")
    assert "part-00004-x.csv, the columns are not" in folder.error("SELECT * FROM spark").message


def test_parts_of_different_types_are_exact_or_refused(folder):
    write_parquet(folder.path / "t/part-0.parquet", "SELECT 5::BIGINT AS n")
    write_parquet(folder.path / "t/part-1.parquet", "SELECT 0.5::DOUBLE AS n")
    assert folder.rows("SELECT sum(n) FROM t") == [[5.5]]
    write_parquet(folder.path / "t/part-2.parquet", "SELECT 9007199254740993::BIGINT AS n")
    assert "'n' is bigint in t/part-2.parquet" in folder.error("SELECT * FROM t").message


def test_a_delta_table_is_its_current_version_and_stays_in_its_folder(folder, tmp_path):
    from deltalake import write_deltalake

    path = folder.path / "My Lake/stock"
    write_deltalake(path, duckdb.sql("SELECT 100 AS n, 'a b%' AS site"), partition_by=["site"], description="Counted.")
    assert folder.rows("SELECT * FROM stock") == [[100, "a b%"]]
    write_deltalake(path, duckdb.sql("SELECT 40 AS n, 'c' AS site"), mode="overwrite")
    assert (folder.rows("SELECT * FROM stock"), folder.notes("stock", "my_lake")) == ([[40, "c"]], "Counted.")
    log = path / "_delta_log" / f"{1:020}.json"
    log.write_text(log.read_text().replace('"path":"site=c/', '"path":"../../../site=c/'))
    assert "outside the table's folder" in folder.error("SELECT * FROM stock").message
    log.write_text("{torn")
    assert "Delta table" in (message := folder.error("SELECT * FROM stock").message) and str(tmp_path) not in message


@pytest.mark.parametrize(("sign", "name"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")])
def test_another_table_format_is_refused_by_name(folder, sign, name):
    write_parquet(folder.path / "orders/data/a.parquet", "SELECT 1 AS n")
    folder.write(f"orders/{sign}", "{}")
    assert folder.listing() == {"main": ["orders"]}
    assert name in folder.error("SELECT * FROM orders").message


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_sqlite_file_is_a_schema_with_its_keys_and_its_owner_goes_on_writing(folder, journal):
    with closing(sqlite3.connect(folder.path / "App.db", timeout=0, isolation_level=None)) as owner:
        owner.executescript(f"""PRAGMA journal_mode = {journal};
            CREATE TABLE Guests (id INTEGER PRIMARY KEY, Name TEXT NOT NULL, since DATE);
            CREATE TABLE stays ( -- One for each night.
                guest INTEGER REFERENCES guests,
                price REAL DEFAULT '--', -- In cents.
                day TEXT, photo BLOB);
            CREATE VIEW names AS SELECT name FROM guests; CREATE VIRTUAL TABLE words USING fts5(text);
            INSERT INTO guests VALUES (9007199254740993, ' 007', NULL);
            INSERT INTO stays VALUES (1, 0.1, '2025-03-04', x'00ff'), (2, '', NULL, NULL);""")
        files = set(folder.path.iterdir())
        assert folder.listing() == {"app": ["guests", "names", "stays", "words"]}
        assert folder.rows("SELECT * FROM app.stays") == [[1, 0.1, "2025-03-04", "AP8="], [2, None, None, None]]
        owner.execute("INSERT INTO guests VALUES (1, '', NULL)")
        assert folder.rows("SELECT id, name, year(since) FROM guests") == [[1, "", None], [2**53 + 1, " 007", None]]
        assert set(folder.path.iterdir()) == files
    guests, stays = (folder.engine.table(TableName("shop", "app", name)) for name in ("guests", "stays"))
    assert (guests.primary_key, guests.columns[1].nullable) == (("id",), False)
    assert stays.foreign_keys == (DeclaredForeignKey(("guest",), guests.name, ("id",)),)
    assert (stays.comment, stays.columns[1].comment) == ("One for each night.", "In cents.")


OWNER = """import duckdb, sys
db = duckdb.connect(sys.argv[1])
for line in sys.stdin: db.execute(line); print(flush=True)"""


def test_a_duckdb_file_is_read_while_its_owner_has_it_open(folder, tmp_path):
    (tmp_path / "secret.csv").write_text("n\n1\n")
    command = [sys.executable, "-c", OWNER, folder.path / "dev.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:

        def run(sql):
            print(" ".join(sql.split()), file=owner.stdin, flush=True)
            assert owner.stdout.readline()

        run(f"""CREATE TABLE guests (id INT PRIMARY KEY); CREATE TABLE stays (guest INT REFERENCES guests (id));
            COMMENT ON TABLE stays IS 'Nights.'; COMMENT ON COLUMN stays.guest IS 'Who.'; INSERT INTO guests VALUES (1);
            CREATE SCHEMA marts; CREATE VIEW marts.counts AS SELECT sum(id) AS n FROM dev.main.guests;
            CREATE VIEW outside AS FROM '{tmp_path}/secret.csv'; CHECKPOINT""")
        assert folder.listing() == {"dev": ["guests", "marts_counts", "outside", "stays"]}
        run("INSERT INTO guests VALUES (2)")
        assert folder.rows("SELECT * FROM dev.marts_counts") == [[3]]
        assert "reads other files" in folder.error("SELECT * FROM outside").message
    stays = folder.engine.table(TableName("shop", "dev", "stays"))
    assert stays.foreign_keys == (DeclaredForeignKey(("guest",), TableName("shop", "dev", "guests"), ("id",)),)
    assert folder.notes("stays", "dev") == "Nights. Who."


BAD = {
    "bad.xlsx": (lambda: b"not a workbook", "can't be read as a workbook"),
    "far.xlsx": (lambda: xlsx({"S": [["a"]]}, lambda sheet: sheet.write(1_000_000, 16_000, 1)), "too much memory"),
    "wide.xlsx": (lambda: xlsx({"S": [["a"]]}, lambda sheet: sheet.write(1_000_000, 90, 1)), "too much memory"),
    "bomb.xlsx": (lambda: zipped({"xl/sharedStrings.xml": "0" * 20_000_000}), "zip bomb"),
    "bomb.csv.zip": (lambda: zipped({"a.csv": "0,0\n" * 5_000_000}), "zip bomb"),
    "bomb.csv.gz": (lambda: gzip.compress(b"0,0\n" * 5_000_000), "zip bomb"),
    "cut.csv.zip": (lambda: zipped({"a.csv": "n\n1\n"})[:-9], "cut short"),
    "deep.json": (lambda: "[" * 400_000, "nested more than"),
    "torn.jsonl": (lambda: '{"n": 1}\n{"n": }\n{"n": 3}\n', "line 2 is not valid JSON"),
    "cut.json": (lambda: '[{"n": 1},\n{"n": 2}', "line 2 is not valid JSON"),
    "bad.sqlite": (lambda: "not a database" * 99, "not a database"),
    "bad.duckdb": (lambda: "not a database" * 999, "not a valid DuckDB"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_file_that_is_damaged_or_would_take_all_memory_is_refused_with_its_cause(folder, name):
    content, cause = BAD[name]
    folder.write(name, content())
    message = folder.error(f"SELECT * FROM {name.split('.')[0]}").message
    assert name in message and cause in message and str(folder.path) not in message


def test_tacits_own_store_is_never_a_table(folder):
    with closing(sqlite3.connect(folder.write("home/tacit.db", b""))) as db:
        db.execute("CREATE TABLE facts (text)")
    folder.write("home/cache/embedded/x.json", '[{"n": 1}]')
    folder.write("sales/orders.csv", "n\n1\n")
    folder.write("settings.json", '{"theme": "dark"}')
    assert folder.listing() == {"main": ["settings"], "sales": ["orders"]}
    assert folder.engine.default_schema == "sales"
