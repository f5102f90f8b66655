"""What the release stored opens whole: a SQLite home, a Postgres database, and a backup restored into either."""

import gzip
import json
from contextlib import ExitStack, closing

import psycopg
import pytest
import yaml
from typer.testing import CliRunner

from tacit.cli.main import build_cli
from tacit.client import Client
from tests.released.scenario import FIXTURES, ORDERS, PLACED, config_in, read_back
from tests.support.server import Server, postgres_database

# These follow the clock, or a check that runs again.
CHANGING = {"age_days", "checked_at", "last_held_at"}


def fixture(name):
    return gzip.decompress((FIXTURES / name).read_bytes())


def restore(backup, config, folder):
    (folder / "restore.yaml").write_text(yaml.safe_dump(config))
    words = ["restore", str(backup), "--config", str(folder / "restore.yaml")]
    return CliRunner().invoke(build_cli(words), words)


@pytest.fixture(scope="module", params=["store", "backup"])
def upgraded(request, postgres_or_none, tmp_path_factory):
    """Today's server on the release's data, and what the release itself said of that data."""
    folder = tmp_path_factory.mktemp("released")
    with ExitStack() as stack:
        dsn = postgres_or_none and stack.enter_context(postgres_database(postgres_or_none, migrated=False))
        config, made_on = config_in(folder, dsn) | {"home": str(folder / "home")}, "sqlite"
        if request.param == "backup":
            restored = restore(FIXTURES / "backup.jsonl.gz", config, folder)
            assert restored.exit_code == 0, restored.exception
        elif dsn:
            made_on = "postgres"
            with psycopg.connect(dsn) as db:
                db.execute(fixture("postgres.sql.gz"))
        else:
            (folder / "home").mkdir()
            (folder / "home/tacit.db").write_bytes(fixture("tacit.db.gz"))
        server = stack.enter_context(closing(Server(folder, config)))
        server.settle()
        yield server, json.loads(fixture(f"{made_on}.json.gz"))


def lost(then, now, path=""):
    """Where `now` lacks or changes something of `then`. It may have more keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [each for key in then.keys() - CHANGING for each in lost(then[key], now.get(key), f"{path}.{key}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [each for at, pair in enumerate(zip(then, now, strict=True)) for each in lost(*pair, f"{path}[{at}]")]
    return [] if then == now else [(path, then, now)]


def test_every_page_fact_changeset_key_and_audit_row_is_there(upgraded):
    server, released = upgraded
    assert lost(released["replies"], read_back(server, released["until"])) == []


def test_its_pages_and_facts_are_found(upgraded):
    server, _ = upgraded
    assert "starts on Monday" in json.dumps(server.ok("search", intent="When does a week start?"))
    assert "cents > 1000" in json.dumps(server.ok("fetch", reference="large ID"))


def test_its_key_signs_in_and_its_persona_still_bars(upgraded):
    server, released = upgraded
    with Client(server.url, released["key"]) as client:
        assert client.call("trino_query", {"sql": "SELECT * FROM shop.sales.orders"}).structured["row_count"] == 3
        assert client.call("trino_query", {"sql": "SELECT * FROM shop.staff.salaries"}).is_error
        assert "staff_id" not in client.call("fetch", {"reference": "house"}).text
    assert "staff_id" in json.dumps(server.ok("fetch", reference="house"))


def test_its_changeset_rolls_back(upgraded):
    server, released = upgraded
    assert PLACED in json.dumps(server.ok("datahub_get_entity", urn=ORDERS))
    server.ok("apply_knowledge", action="rollback", changeset_id=released["changeset"], confirm=True)
    assert PLACED not in json.dumps(server.ok("datahub_get_entity", urn=ORDERS))


@pytest.mark.parametrize(
    ("spoil", "refusal"),
    [
        (lambda backup: backup[: len(backup) // 2], "not a whole backup"),
        (lambda backup: backup.replace(b'"schema":"0003"', b'"schema":"9999"'), "newer Tacit"),
    ],
    ids=["cut", "newer"],
)
def test_a_cut_or_newer_backup_is_refused_and_leaves_nothing_behind(tmp_path, spoil, refusal):
    (tmp_path / "spoiled.gz").write_bytes(gzip.compress(spoil(fixture("backup.jsonl.gz"))))
    config = config_in(tmp_path) | {"home": str(tmp_path / "home")}
    assert refusal in str(restore(tmp_path / "spoiled.gz", config, tmp_path).exception)
    assert not list((tmp_path / "home").glob("restore-*"))
