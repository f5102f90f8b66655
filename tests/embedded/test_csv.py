import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tacit.references import TableName
from tests.support.sizes import examples

PLAIN = "code,buyer,day,total\n007,Zoë,2025-03-25,1234.5\n120,Ann,2025-01-02,-0.25\n"
ROWS = [["007", "Zoë", "2025-03-25", 1234.5], ["120", "Ann", "2025-01-02", -0.25]]
GERMAN = "code;buyer;day;total\r\n007;Zoë;25.03.2025;1.234,50\r\n120;Ann;02.01.2025;-0,25\r\n"
HEAD, FIRST, SECOND = PLAIN.splitlines(keepends=True)

SAVED = {
    "plain": PLAIN,
    "byte order mark": "\ufeff" + PLAIN,
    "utf-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "windows-1252, semicolons and decimal commas": GERMAN.encode("cp1252"),
    "old mac line ends": PLAIN.replace("\n", "\r"),
    "separator line": "sep=;\n" + GERMAN,
    "title": "Sales, third quarter\n\n" + PLAIN,
    "padded title": "Sales;;;\n;;;\n" + GERMAN,
    "labelled details": "Exported,2025-04-01\nRegion,North\n\n" + PLAIN,
    "group names": "Who,,When,\n" + PLAIN,
    "units": HEAD + ",,-,EUR\n" + FIRST + SECOND,
    "rule": HEAD + "---,---,---,---\n" + FIRST + SECOND,
    "blank rows": HEAD + "\n,,,\n" + FIRST + "  \n" + SECOND + "\n\n",
    "repeated header": HEAD + FIRST + HEAD + SECOND,
    "total and remark": PLAIN + "Total,,,1234.25\n\nSource: the tills\n",
    "trailing separator": PLAIN.replace("\n", ",\n"),
    "spaces and quotes": 'Code , BUYER, day, total\n="007", "Zoë" , 2025-03-25, 1234.5\n120, Ann, 2025-01-02, -0.25',
    "separate accents": PLAIN.replace("ë", "e\u0308"),
    "day first": PLAIN.replace("2025-03-25", "25/03/2025").replace("2025-01-02", "02/01/2025"),
    "month first": PLAIN.replace("2025-03-25", "3/25/25").replace("2025-01-02", "1/2/25"),
    "month names": PLAIN.replace("2025-03-25", "25 Mar 2025").replace("2025-01-02", '"January 2, 2025"'),
    "accounting": PLAIN.replace("1234.5", '"$1,234.50"').replace("-0.25", "($0.25)"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_reads_alike_however_it_was_saved(shared_folder, content):
    shared_folder.write("sales.csv", content)
    result = shared_folder.run("SELECT * FROM sales")
    assert [column.name for column in result.columns] == ["code", "buyer", "day", "total"]
    assert result.rows == ROWS


@pytest.mark.parametrize(
    ("cells", "type_", "values"),
    [
        (["1", "n/a", "", "#DIV/0!"], "integer", [1, None, None, None]),
        (["NA", "EU"], "varchar", ["NA", "EU"]),
        (["9007199254740993"], "bigint", [9007199254740993]),
        (["98765432109876543210.10", "1.5"], "decimal(38,2)", ["98765432109876543210.10", "1.50"]),
        (["0.30000000000000004", "1e-3", "nan"], "double", [0.30000000000000004, 0.001, None]),
        (["$1,200.50", " $ -   ", "$ (3.00)"], "double", [1200.5, 0.0, -3.0]),
        (["1e5", "2e7"], "varchar", ["1e5", "2e7"]),
        (["1e5", "100"], "varchar", ["1e5", "100"]),
        (["12.5%", "7%"], "double", [0.125, 0.07]),
        (["1 234,5", "\u22122,5", "3-"], "double", [1234.5, -2.5, -3.0]),
        (["$1", "€2"], "varchar", ["$1", "€2"]),
        (["+4930123456", "12"], "varchar", ["+4930123456", "12"]),
        (["12E3", "45E6"], "varchar", ["12E3", "45E6"]),
        (["1.2.10", "1.3.11"], "varchar", ["1.2.10", "1.3.11"]),
        (["TRUE", "false"], "boolean", [True, False]),
        (["2025-02-30", "2025-01-01"], "varchar", ["2025-02-30", "2025-01-01"]),
        (["2025-01-02T03:04:05.123456"], "timestamp(6)", ["2025-01-02 03:04:05.123456"]),
        (["2025-01-02T03:04+02:00"], "timestamp(3) with time zone", ["2025-01-02 01:04:00.000 UTC"]),
        (["13/1/2025 3:04 PM"], "timestamp(3)", ["2025-01-13 15:04:00.000"]),
    ],
)
def test_a_column_gets_the_narrowest_type_that_loses_nothing(shared_folder, cells, type_, values):
    shared_folder.write("cells.csv", "key,cell\n" + "".join(f'k,"{cell}"\n' for cell in cells))
    result = shared_folder.run("SELECT cell FROM cells")
    assert (result.columns[0].type, [value for (value,) in result.rows]) == (type_, values)


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("price\n1,5\n2,25\n", ["price"], [[1.5], [2.25]]),
        ("a,,A\n1,2,3\n", ["a", "column_2", "a_2"], [[1, 2, 3]]),
        (",score\nx,1\n", ["column_1", "score"], [["x", 1]]),
        ("7,Ann\n9,Bo\n", ["column_1", "column_2"], [[7, "Ann"], [9, "Bo"]]),
        ("area,2024,2025\nx,1,2\n", ["area", "2024", "2025"], [["x", 1, 2]]),
        ("a,b\n", ["a", "b"], []),
        ("a,b,\n1,2,\n3,4,kept\n", ["a", "b", "column_3"], [[1, 2, None], [3, 4, "kept"]]),
        ("name,note\nTotal,a firm\nTotal,another\n", ["name", "note"], [["Total", "a firm"], ["Total", "another"]]),
    ],
)
def test_odd_headers_lose_no_row_or_column(shared_folder, content, names, rows):
    shared_folder.write("odd.csv", content)
    result = shared_folder.run("SELECT * FROM odd")
    assert ([column.name for column in result.columns], result.rows) == (names, rows)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 fields"),
        ('a,b\n1,"open\n2,x\n', "from line 2, a quote"),
        ("a,day\n1,03/04/2025\n", "embedded.date_order"),
        ("a;size\n1;1.234\n", "embedded.decimal_mark"),
        ("a,b\nä,1\n".encode() + "ä,2\n".encode("cp1252"), "mixed"),
        (b"PK\x03\x04 and so on", "workbook"),
        ("<!DOCTYPE html><p>Sign in</p>", "HTML"),
    ],
)
def test_a_file_that_cannot_be_read_is_reported_alone_with_its_cause(shared_folder, content, cause):
    shared_folder.write("bad.csv", content)
    shared_folder.write("sales.csv", PLAIN)
    message = shared_folder.error("SELECT * FROM bad").message
    assert "bad.csv" in message
    assert cause in message
    problems = {table.name.table: table.problem for table in shared_folder.engine.tables("shop", "main")}
    assert (problems["bad"], problems["sales"]) == (message, None)


def test_what_is_ambiguous_follows_the_other_columns_or_the_settings(open_folder):
    folder = open_folder(date_order="month_first", decimal_mark="comma")
    folder.write("alone.csv", "day;size\n03/04/2025;1.234\n")
    folder.write("proven.csv", "day;size;other_day;other_size\n03/04/2025;1.234;30/04/2025;0.5\n")
    assert folder.rows("SELECT day, size FROM alone") == [["2025-03-04", 1234]]
    assert folder.rows("SELECT day, size FROM proven") == [["2025-04-03", 1.234]]


def test_comments_say_what_was_left_out_or_kept_as_text(shared_folder):
    shared_folder.write("noted.csv", "Takings\nshop,sum\na,1\nb,2\nc,about 3\nd,4\nTotal,10\n")
    table = shared_folder.engine.table(TableName("shop", "main", "noted"))
    assert "Takings" in table.comment
    assert "'Total'" in table.comment
    assert "about 3" in table.columns[1].comment


@pytest.mark.parametrize("padding", ["", "x" * 700], ids=["tidied", "read directly"])
def test_the_last_row_counts_as_much_as_the_first(folder, padding):
    rows = f"1,1,01/02/2025,,{padding}\n" * 3000
    folder.write("long.csv", f"zip,n,day,late,pad\n{rows},,,,\n{rows[: len(rows) // 3000]} 01234 ,2.5,31/01/2025,7,é\n")
    summary = "SELECT count(*), min(zip), max(n), max(day), sum(late) FROM long"
    assert folder.rows(summary) == [[3002, "01234", 2.5, "2025-02-01", 7]]


def test_a_fault_deep_in_a_large_file_is_named_by_its_line(folder):
    rows = f"1,{'x' * 700}\n" * 3000
    folder.write("long.csv", f"n,pad\n{rows}2,too,many\n{rows}")
    assert "line 3002" in folder.error("SELECT * FROM long").message
    folder.write("long.csv", f"n,pad\n{rows}2,é\n".encode("cp1252"))
    assert folder.rows("SELECT pad FROM long WHERE n = 2") == [["é"]]


def test_a_compressed_file_is_read(shared_folder):
    shared_folder.write("packed.csv.gz", gzip.compress(PLAIN.encode()))
    assert shared_folder.rows("SELECT * FROM packed") == ROWS


@settings(max_examples=examples(25))
@given(
    st.lists(st.text("ab,;|\t\"' \nß", max_size=6).map(lambda text: f"<{text}>"), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_is_read_back(shared_folder, texts, delimiter, quoting):
    rows, file = [[number, text] for number, text in enumerate(texts)], io.StringIO()
    csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([["n", "text"], *rows])
    shared_folder.write("written.csv", file.getvalue())
    assert shared_folder.rows("SELECT * FROM written") == rows
