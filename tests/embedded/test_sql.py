import json
import threading

import pytest

from tacit.cancellation import Cancellation

ENDLESS = (
    "SELECT count(*) FROM TABLE(sequence(1, 100000000000)) WHERE sin(sequential_number) * cos(sequential_number) > 0.7"
)


@pytest.fixture(scope="module")
def shop(shared_folder):
    shared_folder.write("till/sales.csv", "id,cents,day\n1,1999,2025-01-31\n2,12865420,2025-02-01\n")
    shared_folder.write("till/staff.csv", "name\nAnn\n")
    return shared_folder


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("sum(cents) / 100.0", "128674.19"),
        ("sum(cents / 100.0)", "128674.19"),
        ("avg(cents / 100.0)", "64337.095000000000"),
        ("DECIMAL '98765432109876543210.10' / 3", "32921810703292181070.033333333333"),
        ("DECIMAL '9999999999' * DECIMAL '9999999999'", "99999999980000000001"),
        ("sum(cents) / 100", 128674),
    ],
)
def test_decimal_arithmetic_keeps_its_digits(shop, expression, value):
    assert shop.rows(f"SELECT {expression} FROM sales")[0] == [value]


def test_types_are_followed_through_a_recursive_query(shop):
    doubling = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n * 2 FROM r WHERE n / 2.0 < 1)"
    assert shop.rows(f"{doubling} SELECT n / 4.0 FROM r ORDER BY 1") == [["0.25"], ["0.50"]]


def test_a_sum_of_doubles_gathers_no_rounding_noise(shop):
    assert shop.rows("SELECT sum(price) FROM UNNEST(repeat(0.1e0, 1000)) AS t(price)") == [[100.0]]
    assert shop.rows("SELECT sum(x) FROM (VALUES infinity(), 1e0, 2e0) t(x)") == [["Infinity"]]


def test_short_and_full_names_reach_the_same_table(shop):
    sql = 'SELECT shop.till.sales.id, s.ID FROM shop.till.sales JOIN "SALES" s ON till.sales.id = s.id ORDER BY 1'
    assert shop.rows(sql) == [[1, 1], [2, 2]]
    assert shop.rows("WITH sales AS (SELECT max(id) AS id FROM sales) SELECT * FROM sales") == [[2]]


def test_a_result_is_marked_as_cut_only_if_rows_were_left_out(shop):
    assert not shop.run("TABLE sales", max_rows=2).truncated
    cut = shop.run("SELECT id FROM sales ORDER BY id DESC", max_rows=1)
    assert (cut.rows, cut.truncated) == ([[2]], True)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SHOW CATALOGS", [["shop"]]),
        ("SHOW SCHEMAS FROM shop", [["information_schema"], ["till"]]),
        ("/* which */ show tables in till like '%a_e%'", [["sales"]]),
        ("SHOW COLUMNS FROM sales LIKE 'c%'", [["cents", "integer", "", ""]]),
        ("DESCRIBE shop.till.staff", [["name", "varchar", "", ""]]),
        ("SHOW CREATE TABLE staff", [["CREATE TABLE shop.till.staff (\n   name varchar\n)"]]),
        ("SELECT table_name FROM information_schema.tables WHERE table_schema = 'till'", [["sales"], ["staff"]]),
        (
            "SELECT * FROM shop.information_schema.columns WHERE table_name = 'staff'",
            [["shop", "till", "staff", "name", 1, None, "YES", "varchar"]],
        ),
        ("SELECT * FROM information_schema.views", []),
        ("SELECT current_catalog, current_schema", [["shop", "till"]]),
        ("EXPLAIN (TYPE VALIDATE) SELECT * FROM sales", [[True]]),
        (
            "SHOW STATS FOR (SELECT id FROM sales)",
            [["id", None, 2.0, 0.0, None, "1", "2"], [None, None, None, None, 2.0, None, None]],
        ),
    ],
)
def test_statements_about_the_catalog_are_answered(shop, sql, rows):
    assert shop.rows(sql) == rows


def test_explain_names_the_tables_that_are_read(shop):
    assert "sales" in shop.rows("EXPLAIN ANALYZE SELECT sum(cents) FROM sales")[0][0]
    (read,) = json.loads(shop.rows("EXPLAIN (TYPE IO, FORMAT JSON) SELECT * FROM sales")[0][0])["inputTableColumnInfos"]
    assert read["table"]["schemaTable"] == {"schema": "till", "table": "sales"}


@pytest.mark.parametrize(
    ("sql", "name", "message"),
    [
        ("SELECT cent FROM sales", "COLUMN_NOT_FOUND", "Column 'cent' cannot be resolved"),
        ("SELECT cent, count(*) FROM sales GROUP BY 1", "COLUMN_NOT_FOUND", "Column 'cent' cannot be resolved"),
        ("SELECT s.cent FROM sales s", "COLUMN_NOT_FOUND", "Column 's.cent' cannot be resolved"),
        ("SELECT * FROM sale", "TABLE_NOT_FOUND", "Table 'shop.till.sale' does not exist"),
        ("SELECT * FROM tills.sales", "SCHEMA_NOT_FOUND", "Schema 'tills' does not exist"),
        ("SHOW TABLES FROM other.till", "CATALOG_NOT_FOUND", "Catalog 'other' not found"),
        ("SELECT id FROM WHERE id", "SYNTAX_ERROR", "line 1:16: mismatched input 'WHERE'"),
        ("SELECT 1 / (id - id) FROM sales", "DIVISION_BY_ZERO", "Division by zero"),
    ],
)
def test_errors_are_trinos_and_suggest_no_other_name(shop, sql, name, message):
    error = shop.error(sql)
    assert (error.name, error.message) == (name, message)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_csv('{path}')",
        "SELECT * FROM '{path}'",
        'SELECT * FROM "{path}"',
        "SELECT * FROM sales, LATERAL read_text('{path}')",
        "SELECT (SELECT count(*) FROM glob('{path}'))",
        "SELECT * FROM duckdb_tables",
        "SELECT * FROM query('SELECT 1')",
        "SELECT current_setting('temp_directory')",
        "SELECT date_add('day) FROM duckdb_tables() --', 1, day) FROM sales",
        "COPY (SELECT 1) TO '{path}'",
        "ATTACH '{path}.db'",
        "SET enable_external_access = true",
        "DELETE FROM sales",
        "EXPLAIN ANALYZE INSERT INTO staff VALUES ('Bo')",
    ],
)
def test_sql_reaches_no_file_and_changes_nothing(shop, tmp_path, sql):
    path = tmp_path / "outside.csv"
    path.write_text("secret\nhunter\n")
    assert "hunter" not in shop.error(sql.format(path=path)).message
    assert [file.read_text() for file in tmp_path.iterdir()] == ["secret\nhunter\n"]


def test_a_name_that_only_looks_like_a_ctes_reaches_no_cached_copy_or_system_view(shop):
    shop.rows("TABLE staff")
    for name in (f"{shop.cache}/*/*.duckdb", *map(str, shop.cache.glob("*/*.duckdb")), "duckdb_databases"):
        # In lower case the Kelvin sign is a k, but not to DuckDB.
        lookalike = name.replace("k", "\N{KELVIN SIGN}")
        assert shop.rows(f'WITH "{lookalike}" AS (SELECT 7) SELECT * FROM "{name}"') == [[7]]


def test_a_name_that_starts_with_a_digit_is_told_to_take_quotes(shop):
    for name in ("2025_rota", "till.2025_rota"):
        assert '"2025_rota"' in shop.error(f"SELECT * FROM {name}").hint


def test_a_translation_that_would_grow_without_bound_is_refused(shop):
    nested = f"SELECT {'CAST(CAST(' * 18}'1'{' AS integer) AS varchar)' * 18}"
    assert shop.error(nested).name in ("QUERY_TEXT_TOO_LARGE", "SYNTAX_ERROR")


@pytest.mark.parametrize(
    "expression",
    [
        "sequence(1, 500000000)",
        "sequence(TIMESTAMP '2000-01-01', TIMESTAMP '2025-01-01', INTERVAL '1' SECOND)",
        "repeat(1, 500000000)",
        "lpad('a', 500000000, 'b')",
    ],
)
def test_a_value_that_would_fill_the_memory_is_refused(shop, expression):
    assert "more than 3,000,000" in shop.error(f"SELECT {expression}").message


def test_a_query_stops_at_its_time_limit_or_when_cancelled(shop):
    assert shop.error(ENDLESS, timeout_seconds=0.2).name == "EXCEEDED_TIME_LIMIT"
    cancellation = Cancellation()
    threading.Timer(0.1, cancellation.cancel).start()
    assert shop.error(ENDLESS, cancellation=cancellation).name == "USER_CANCELED"
    assert shop.rows("SELECT count(*) FROM sales") == [[2]]


def test_through_mcp_a_folder_is_browsed_queried_and_its_bad_file_explained(serve, folder):
    folder.write("Q3 Sales (final).csv", "Q3 report\n\nOrder Day;Net €\n31.07.2025;1.234,50\n".encode("cp1252"))
    folder.write("torn.csv", "a,b\n1,2\n3,4,5\n")
    server = serve(data=folder.path)
    assert server.ok("trino_browse", catalog="shop", schema="main")["items"] == ["q3_sales_final", "torn"]
    assert server.ok("trino_query", sql="SELECT * FROM q3_sales_final")["rows"] == [
        {"order day": "2025-07-31", "net €": 1234.5}
    ]
    assert "line 3" in server.fails("trino_query", sql="SELECT * FROM torn")["message"]
    assert "line 3" in json.dumps(server.fails("trino_describe_table", catalog="shop", schema="main", table="torn"))
