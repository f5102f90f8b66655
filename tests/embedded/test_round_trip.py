"""A random table, written in a random dialect, layout and format, reads back equal, or with a note, or is refused.

`python -m tests.embedded.test_round_trip COUNT` runs more seeds, and counts the outcomes.
"""

import csv
import gzip
import io
import json
import random
import sqlite3
import sys
import tempfile
from collections import Counter
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

from tacit.references import TableName
from tests.embedded.conftest import Folder
from tests.embedded.writers import ods, xlsx, zipped

WORDS = [
    "Leeds",
    "Zoë",
    "São Paulo",
    "Total",
    'Vinyl 12"',
    '"Blue',
    "Lee, Ann",
    "a;b",
    "x|y",
    "two\nlines",
    "C:\\dir",
    "NA x",
]
VALUES = {
    "count": lambda rng: rng.choice([rng.randrange(10), rng.randrange(-999, 10**7)]),
    "price": lambda rng: round(rng.uniform(-50, 9000), rng.choice([1, 2, 3])),
    "day": lambda rng: date(2019, 1, 1) + timedelta(rng.randrange(2500)),
    "place": lambda rng: rng.choice(WORDS),
    "zip": lambda rng: f"0{rng.randrange(1000, 9999)}",
}
DATE_STYLES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y", "%y/%m/%d", "%d-%b-%y", "%B %d, %Y"]
# A note excuses a difference only if it is about the thing that differs.
NOTES_ON_ROWS = ("as totals", "equals the total", "as a remark", "the header", "as data", "uote", "one column")
NOTES_ON_VALUES = ("encoding is guessed", "uote")


def random_table(rng):
    names = ["place", *rng.sample(sorted(VALUES.keys() - {"place"}), rng.randint(1, 4))]
    rng.shuffle(names)
    rows = [[VALUES[name](rng) for name in names] for _ in range(rng.choice([1, 2, 3, 8, 40]))]
    for row in rows[1:]:
        if rng.random() < 0.3:
            row[rng.randrange(len(row))] = None
    return names, rows


def laid_out(rng, names, rows):
    title = rng.choice([[], [], [["Sales by place"], []], [["# exported Monday"]]])
    footer = rng.choice([[], [], [[], ["Source: the tills"]]])
    if rng.random() < 0.4 and len(rows) > 1 and {"count", "price"} & set(names):
        sums = [
            round(sum(filter(None, c)), 3) if n in ("count", "price") else None
            for n, *c in zip(names, *rows, strict=True)
        ]
        sums[names.index("place")] = rng.choice(["Total", "Gesamt", "Grand total (all)", None])
        footer = [sums, *footer]
    return [*title, names, *rows, *footer]


def as_csv(rng, grid):
    delimiter, style, groups = rng.choice(",;\t|"), rng.choice(DATE_STYLES), rng.choice([",", ""])
    marks = str.maketrans(".,", ",.") if delimiter != "," and rng.random() < 0.5 else {}

    def text(value):
        if isinstance(value, int | float):
            return format(value, groups).translate(marks)
        return value.strftime(style) if isinstance(value, date) else value or ""

    file = io.StringIO()
    quoting, ends = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
    escaping = {"doublequote": False, "escapechar": "\\"} if quoting == csv.QUOTE_ALL and rng.random() < 0.3 else {}
    cells = [list(map(text, row)) for row in grid]
    # Without an escaped quote, nothing shows that backslashes are doubled.
    escaping = escaping if any('"' in cell for row in cells for cell in row) else {}
    csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator=ends, **escaping).writerows(cells)
    return file.getvalue().encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252", "mac_roman"]))


def write(rng, folder, stem, names, rows):
    """Returns the table's name."""
    kind = rng.choice(["csv"] * 12 + ["csv.gz", "csv.zip", "xlsx", "ods", "json", "jsonl", "sqlite"])
    plain = [[value.isoformat() if isinstance(value, date) else value for value in row] for row in rows]
    records, grid = [dict(zip(names, row, strict=True)) for row in plain], laid_out(rng, names, rows)
    if kind == "sqlite":
        with closing(sqlite3.connect(folder.path / f"{stem}.sqlite")) as db, db:
            db.execute(f"CREATE TABLE t ({', '.join(names)})")
            db.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(names))})", plain)
        return TableName("shop", stem, "t")
    content = {
        "csv": lambda: as_csv(rng, grid),
        "csv.gz": lambda: gzip.compress(as_csv(rng, grid)),
        "csv.zip": lambda: zipped({"export.csv": as_csv(rng, grid)}),
        "xlsx": lambda: xlsx({"Sheet1": grid}),
        "ods": lambda: ods({"Sheet1": grid}),
        "json": lambda: json.dumps(records, indent=rng.choice([None, 2])),
        "jsonl": lambda: "\n".join(map(json.dumps, records)),
    }
    folder.write(f"{stem}.{kind}", content[kind]())
    return TableName("shop", "main", stem)


def outcome(folder, seed):
    rng = random.Random(seed)
    names, rows = random_table(rng)
    name = write(rng, folder, f"t{seed}", names, rows)
    info = folder.engine.table(name)
    if info.problem:
        assert "ambiguous date" in info.problem or "decimal mark" in info.problem, (seed, info.problem)
        return "refused"
    result = folder.run(f"SELECT * FROM {name.sql}")
    expected = [[value.isoformat() if isinstance(value, date) else value for value in row] for row in rows]
    if [column.name for column in result.columns] != names or len(result.rows) != len(rows):
        assert any(note in (info.comment or "") for note in NOTES_ON_ROWS), (seed, info.comment, result.rows, expected)
        return "noted"
    differing = [
        c for index, c in enumerate(info.columns) if [r[index] for r in result.rows] != [r[index] for r in expected]
    ]
    for column in differing:
        is_text_noted = column.name == "place" and any(note in (info.comment or "") for note in NOTES_ON_VALUES)
        assert column.comment or is_text_noted, (seed, column, result.rows, expected)
    return "noted" if differing else "equal"


def outcomes(folder, seeds):
    for seed in seeds:
        yield outcome(folder, seed)
        for path in folder.path.iterdir():
            path.unlink()
        folder.engine.schemas("shop")


def test_a_random_table_reads_back_equal_or_noted_or_refused(folder):
    counts = Counter(outcomes(folder, range(25)))
    assert counts["equal"] >= 20, counts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as base, closing(Folder(Path(base))) as made:
        print(dict(Counter(outcomes(made, range(int(sys.argv[1]))))))
