"""Files that could be read in two ways are read by the evidence, with a note; a setting overrides it."""

import pytest

from tacit.config.embedded import EmbeddedSection

MONTHS = range(1, 13)
CASES = {
    "births": ("who,born\na,25/03/61\nb,01/02/05\n", [["a", "1961-03-25"], ["b", "2005-02-01"]], "Two-digit years"),
    "a named month": ("who,day\na,14-Mar-62\nb,1-Jan-30\n", [["a", "1962-03-14"], ["b", "2030-01-01"]], "Two-digit"),
    "year first": ("n,day\n1,25/01/31\n2,25/02/14\n", [[1, "2025-01-31"], [2, "2025-02-14"]], "year first"),
    "months": (
        "month\n" + "".join(f"{month}/1/2025\n" for month in MONTHS),
        [[f"2025-{month:02}-01"] for month in MONTHS],
        "first days of months",
    ),
    "bare quotes": (
        'n\ttitle\n1\tPlain\n2\t"Blue Harbour\n3\tOther\n4\tVinyl 12"\n5\tLast\n',
        [[1, "Plain"], [2, '"Blue Harbour'], [3, "Other"], [4, 'Vinyl 12"'], [5, "Last"]],
        "Quotes are read as part",
    ),
    "a quote left open": ('title\tn\n"Blue\t1\nRed\t2\n', [['"Blue', 1], ["Red", 2]], "Quotes are read as part"),
    "a quoted word": ('title,n\n"Blue" Harbour,1\nRed,2\n', [['"Blue" Harbour', 1], ["Red", 2]], "Quotes are read"),
    "backslashes": ('n,t\n1,"a \\"b\\", c"\n2,"C:\\dir"\n', [[1, 'a "b", c'], [2, "C:\\dir"]], "is read as a quote"),
    "codes": ("code,n\n1.10,1\n1.1,2\n", [["1.10", 1], ["1.1", 2]], "look like codes"),
    "uneven decimals": ("size,n\n1.10,1\n1.1,2\n", [[1.1, 1], [1.1, 2]], "1.1 and 1.10 are the same"),
    "points among counts": ("who\tn\na\t126.329\nb\t950\n", [["a", 126.329], ["b", 950.0]], "could mark thousands"),
    "Mac Roman": ("who,n\nCafé,1\n".encode("mac_roman"), [["Café", 1]], "mac-roman"),
    "Windows-1252": ("who,n\nCafé,£1\n".encode("cp1252"), [["Café", 1]], "cp1252"),
    "Cyrillic": ("who,n\nПривет,1\n".encode("cp1251"), [["Привет", 1]], "cp1251"),
    "Shift JIS": ("who,n\n東京,1\n大阪支店,2\n".encode("cp932"), [["東京", 1], ["大阪支店", 2]], "cp932"),
    "months as names": ("store,202401,202402\na,5,6\nb,7,9\n", [["a", 5, 6], ["b", 7, 9]], "read as the header"),
    "no header": ("1,alice,,10\n2,bob,x,20\n", [[1, "alice", None, 10], [2, "bob", "x", 20]], "read as data"),
    "a comment": ("# exported Monday, by al\nwho,n\na,1\n", [["a", 1]], "Above the table: # exported"),
    "a comment within": ("who,n\na,1\n# more\nb,2\n", [["a", 1], ["b", 2]], "comments: 3"),
    "a hash in the header": ("# of units,who\n1,a\n", [[1, "a"]], ""),
    "short rows": ("a,b,c\n1,2,3\n4,5\n6\n", [[1, 2, 3], [4, 5, None], [6, None, None]], "empty values: 3, 4"),
    "one column": ("Name\nLee, Ann\nKim, Bo\n", [["Lee, Ann"], ["Kim, Bo"]], "one column"),
    "a last row set apart": ("who,a,b\nal,1,2\n\ncy,,\n", [["al", 1, 2], ["cy", None, None]], ""),
    "a padded remark": ("who,a,b\nal,1,2\n,,\nSource: tills,,\n", [["al", 1, 2]], "remark: 'Source"),
    "line ends in a cell": ('n,t\r\n1,"a\r\nb\rc\nd"\r\n', [[1, "a\r\nb\rc\nd"]], ""),
    "offsets": ("n,at\n1,2025-01-31T23:30:00-05:00\n", [[1, "2025-02-01 04:30:00.000 UTC"]], "converted to UTC"),
}


@pytest.mark.parametrize(("content", "rows", "note"), CASES.values(), ids=CASES)
def test_a_file_is_read_by_the_evidence_and_a_guess_is_noted(shared_folder, content, rows, note):
    shared_folder.write("guess.csv", content)
    assert shared_folder.rows("SELECT * FROM guess") == rows
    notes = shared_folder.notes("guess")
    assert note in notes if note else not notes


def test_a_late_cell_changes_a_guess_as_an_early_one_does(shared_folder):
    rows = "".join(f"1.{n % 9 + 1},{n % 12 + 1}/1/2025,n/a\n" for n in range(600))
    shared_folder.write("late.csv", f"version,day,n\n{rows}1.10,13/1/2025,7\n")
    assert shared_folder.rows("SELECT count(DISTINCT version), max(day), sum(n) FROM late") == [[10, "2025-01-13", 7]]


SETTINGS = [
    ({"encoding": "cp1250"}, "who,n\nGdańsk,1\n".encode("cp1250"), [["Gdańsk", 1]]),
    ({"delimiter": "~"}, "who~n\na,b~1\n", [["a,b", 1]]),
    ({"quoting": "none"}, 'who,n\n"a",1\n', [['"a"', 1]]),
    ({"quoting": "single"}, "who,n\n'a,b',1\n", [["a,b", 1]]),
    ({"header_line": 0}, "al,Leeds\nbo,York\n", [["al", "Leeds"], ["bo", "York"]]),
    ({"header_line": 2}, "a,b\n10,20\n1,2\n", [[1, 2]]),
    ({"date_order": "year_first", "two_digit_years_from": 1900}, "n,day\n1,03/04/05\n", [[1, "1903-04-05"]]),
    ({"decimal_mark": "comma"}, "who\tn\na\t126.329\nb\t950\n", [["a", 126329], ["b", 950]]),
    ({"text_columns": ["Size"]}, "Size,n\n1.10,1\n1.1,2\n", [["1.10", 1], ["1.1", 2]]),
]


def test_a_setting_for_one_file_overrides_each_guess(open_folder):
    before = open_folder()
    folder = open_folder(files={f"t{n}.*": options for n, (options, _, _) in enumerate(SETTINGS)})
    for n, (options, content, rows) in enumerate(SETTINGS):
        folder.write(f"t{n}.csv", content)
        before.notes(f"t{n}")
        assert (folder.rows(f"SELECT * FROM t{n}"), folder.notes(f"t{n}")) == (rows, ""), options


@pytest.mark.parametrize("options", [{"encoding": "klingon"}, {"delimiter": "ab"}, {"header_line": -1}])
def test_a_setting_that_makes_no_sense_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        EmbeddedSection(files={"a.csv": options})
