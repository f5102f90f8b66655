import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tacit.references import TableName
from tests.embedded.writers import write_parquet

ONE = "n\n1\n"


def test_folders_are_schemas_and_files_are_tables_with_plain_names(folder):
    for name in (
        "Q3 Sales (final).CSV",
        "a-b.csv",
        "a_b.csv",
        "Größe [2025]*.tsv",
        "My Team/2024/costs.csv",
        "notes.txt",
    ):
        folder.write(name, f"name\n{name}\n")
    assert folder.listing() == {"main": ["a_b", "a_b_2", "größe_2025", "q3_sales_final"], "my_team": ["2024_costs"]}
    assert folder.rows("SELECT * FROM shop.main.a_b") == [["a_b.csv"]]
    assert folder.rows('SELECT * FROM "größe_2025"') == [["Größe [2025]*.tsv"]]


def test_a_folder_of_parquet_files_is_one_table(folder):
    write_parquet(folder.path / "web/clicks/year=2024/a.parquet", "SELECT 1::UINTEGER AS Hits")
    write_parquet(folder.path / "web/clicks/year=2025/a.parquet", "SELECT 2::UINTEGER AS Hits, 1.50 AS cost")
    write_parquet(folder.path / "views/part-0.parquet", "SELECT {'a': [DATE '2025-01-02']} AS nested")
    assert folder.listing() == {"main": ["views"], "web": ["clicks"]}
    assert folder.rows("SELECT hits, cost, year FROM web.clicks ORDER BY 1") == [[1, None, 2024], [2, "1.50", 2025]]
    assert folder.rows("DESCRIBE views") == [["nested", "row(a array(date))", "", ""]]
    assert folder.rows("SELECT nested.a[1] FROM views") == [["2025-01-02"]]


def test_a_damaged_parquet_file_is_reported_without_its_full_path(folder):
    folder.write("broken.parquet", "not parquet at all")
    problem = folder.engine.table(TableName("shop", "main", "broken")).problem
    assert "broken.parquet" in problem
    assert str(folder.path) not in problem


def test_dotfiles_and_links_out_of_the_folder_are_not_shown(folder, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret.csv").write_text(ONE)
    for name in ("open.csv", ".hidden.csv", ".private/inner.csv", "~$open.csv"):
        folder.write(name, ONE)
    links = {"out.csv": tmp_path / "outside/secret.csv", "away": tmp_path / "outside", "loop": folder.path}
    for name, target in (links | {"peek.csv": ".hidden.csv", "alias.csv": "open.csv", "self.csv": "self.csv"}).items():
        (folder.path / name).symlink_to(target)
    assert folder.listing() == {"main": ["alias", "open"]}


def test_files_that_change_appear_or_go_are_picked_up(folder):
    path = folder.write("stock.csv", ONE)
    assert folder.rows("SELECT * FROM stock") == [[1]]
    folder.write("stock.csv", "n\n2\n")
    assert folder.rows("SELECT * FROM stock") == [[2]]
    path.rename(folder.path / "moved.csv")
    assert folder.rows("SELECT * FROM moved") == [[2]]
    assert folder.error("SELECT * FROM stock").message == "Table 'shop.main.stock' does not exist"
    folder.engine.schemas("shop")
    assert len(list(folder.cache.rglob("*.duckdb"))) == 1


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b"junk"), lambda path: shutil.rmtree(path.parent)])
def test_a_damaged_or_cleared_cache_is_rebuilt(open_folder, damage):
    folder = open_folder()
    folder.write("stock.csv", ONE)
    folder.engine.tables("shop", "main")
    damage(next(folder.cache.rglob("*.duckdb")))
    assert folder.rows("SELECT * FROM stock") == [[1]]


def test_more_tables_than_can_be_attached_at_once_are_all_served(folder, monkeypatch):
    monkeypatch.setattr("tacit.connectors.embedded.reader._MAX_ATTACHED", 1)
    for number in range(3):
        folder.write(f"t{number}.csv", f"n\n{number}\n")
    assert [folder.rows(f"SELECT * FROM t{number}") for number in (0, 1, 0)] == [[[0]], [[1]], [[0]]]
    assert folder.rows("SELECT * FROM t0, t1, t2") == [[0, 1, 2]]


def test_processes_share_one_cache_while_a_file_changes(folder):
    reader = (
        "import sys; from pathlib import Path; from tests.embedded.conftest import Folder\n"
        "folder = Folder(Path(sys.argv[1]))\n"
        "for _ in sys.stdin: print(folder.rows('SELECT * FROM stock')[0][0], flush=True)"
    )
    command = [sys.executable, "-c", reader, folder.path.parent]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:
        for number in range(3):
            folder.write("stock.csv", f"n\n{number}\n")
            print(file=other.stdin, flush=True)
            assert folder.rows("SELECT * FROM stock") == [[number]] == [[int(other.stdout.readline())]]


def test_threads_query_while_tables_are_added(folder):
    def add_and_read(number):
        folder.write(f"main/t{number}.csv", f"n\n{number}\n")
        return folder.rows(f"SELECT n FROM t{number}")[0][0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add_and_read, range(8))) == list(range(8))


def test_a_table_larger_than_the_memory_limit_is_loaded_and_sorted(open_folder):
    folder = open_folder(memory_limit="64MB", threads=1)
    write_parquet(folder.path / "big.parquet", "SELECT i, i || repeat('x', 100) AS text FROM range(800000) t(i)")
    ranked = "SELECT text, row_number() OVER (ORDER BY i DESC) AS place FROM big"
    assert folder.rows(f"SELECT sum(length(text)) > 80e6, max(place) FROM ({ranked})") == [[True, 800000]]
