"""What an agent and `tacit doctor` are told of a folder's files."""

import json
import resource
import sqlite3
from contextlib import closing

import pytest

from tacit.cli.main import main
from tacit.connectors.metadata_file import MetadataFile
from tacit.errors import InvalidArguments
from tacit.query.apis.openapi import parse_document
from tests.embedded.writers import write_parquet, xlsx, zipped
from tests.pages.test_transfer import write

SALES = "urn:li:dataset:(urn:li:dataPlatform:trino,shop.main.sales,PROD)"


@pytest.fixture(scope="module")
def data(tmp_path_factory, postgres_or_none):
    """One folder for each store, since tests change it."""
    files = {
        "sales.csv": "region,born,amount\nNorth,25/03/61,100\nSouth,01/02/70,200\nTotal,,300\n",
        "gone.csv": "n\n1\n",
        "hr/pay.xlsx": xlsx({"A": [["n"], [1]], "B": [["n"], [2]]}),
        "log.jsonl": '{"n": 1}',
        "old.csv.zip": zipped({"old.csv": "n\n1\n2\n"}),
        "photos.zip": zipped({"a.png": ""}),
        "notes.txt": "",
        "bad.json": "{",
    }
    folder = write(tmp_path_factory.mktemp("served") / "shop", files)
    with closing(sqlite3.connect(folder / "app.sqlite")) as db:
        db.executescript("CREATE TABLE a (k INTEGER PRIMARY KEY); CREATE TABLE b (ref REFERENCES a)")
    return folder


@pytest.fixture(scope="module")
def server(serve_for_module, data):
    config = {"embedded": {"files": {"salse.csv": {"totals": "keep"}}}}
    return serve_for_module(config, data=data, personas={"clerk": {"tables": {"deny": ["shop.hr.pay_b"]}}})


def test_doctor_accounts_for_every_file(server):
    result = server.cli("doctor")
    said = " ".join(result.output.split())
    assert result.exit_code == 1
    for line in (
        "ok sales.csv: table shop.main.sales, 2 rows Left out as totals of other rows: 1 row ('Total'). born: Two",
        "ok hr/pay.xlsx (B): table shop.hr.pay_b, 1 row",
        "ok log.jsonl: table shop.main.log, 1 row",
        "ok old.csv.zip: table shop.main.old, 2 rows",
        "ok app.sqlite (a): table shop.app.a, 0 rows",
        "ok photos.zip: not a table: it holds no CSV file",
        "ok notes.txt: not a table",
        "FAIL bad.json: line 1 is not valid JSON",
        "FAIL embedded.files.salse.csv: matches no file",
    ):
        assert line in said


def test_what_was_assumed_rides_with_the_rows_also_beside_a_description(server, tmp_path):
    aspect = {"entityUrn": SALES, "aspectName": "datasetProperties", "aspect": {"json": {"description": "Takings."}}}
    server.cli("import", "catalog", write(tmp_path, {"m.json": json.dumps([aspect])}) / "m.json")
    text = server.client().call("trino_query", sql="SELECT min(born), sum(amount) FROM sales").text
    assert all(part in text for part in ("1961-03-25", "Takings.", "Left out as totals", "Two-digit years"))


def test_a_databases_keys_are_in_the_catalog(server):
    table = server.app.catalog.catalog.resolve(server.caller(), "shop.app.b").table
    assert [(key.columns, key.target_urn, key.target_columns) for key in table.foreign_keys] == [
        (("ref",), SALES.replace("main.sales", "app.a"), ("k",))
    ]


def test_a_file_is_barred_with_any_table_that_it_holds(server):
    clerk = server.client("clerk")
    assert '"n":1' in clerk.call("trino_query", sql="SELECT n FROM hr.pay_a").text
    assert "has no object" in clerk.call("s3_get_object", bucket="shop", key="hr/pay.xlsx").text


def test_a_file_that_was_removed_is_not_suggested(server, data):
    (data / "gone.csv").unlink()
    text = server.client().call("trino_query", sql="SELECT * FROM gone").text
    assert "does not exist" in text and "Did you mean" not in text


def test_a_load_that_found_no_room_is_tried_again_by_the_next_query(folder):
    folder.write("stock.csv", "n\n" + "1\n" * 2000)
    write_parquet(folder.path / "bins.parquet", "SELECT 1 AS n")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        messages = [folder.error(f"SELECT * FROM {table}").message for table in ("stock", "bins")]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all("home folder" in message and str(folder.cache) not in message for message in messages)
    assert folder.rows("SELECT count(*) FROM stock, bins") == [[2000]]


def test_a_home_that_cannot_be_written_is_an_error_not_a_traceback(server, tmp_path, monkeypatch, capsys):
    def refuse(settings):
        raise PermissionError(13, "Permission denied", str(settings.home / "data-folder"))

    # Permissions stop nothing where the tests run as root.
    monkeypatch.setattr("tacit.config.home.remember_data_folder", refuse)
    monkeypatch.setattr("sys.argv", ["tacit", "backup", str(tmp_path / "b.gz"), "--config", str(server.config_file)])
    with pytest.raises(SystemExit, match="1"):
        main()
    assert "Permission denied" in " ".join(capsys.readouterr().err.split())


def test_deep_json_and_yaml_aliases_are_refused_before_they_are_built(tmp_path):
    with pytest.raises(InvalidArguments, match="nested more than"):
        MetadataFile(write(tmp_path, {"deep.json": "[" * 400_000}) / "deep.json")
    aliases = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(7))
    with pytest.raises(InvalidArguments, match="aliases"):
        parse_document(f"openapi: 3.0.0\n{aliases}", "bomb.yaml")
