import gzip
from datetime import timedelta

import pytest

from tacit.clock import now
from tacit.evals.worlds.company import generate_company
from tests.support.deployment import Deployment
from tests.support.server import ADMIN, PORTAL_API, QUIET, Server, merged, postgres_database, run_tacit, team_config

QUESTIONS = ["fiscal year", "net revenue by cafe", "which invoices table is current", "What is a slow payer?"]


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    """A SQLite store with something of everything."""
    folder = tmp_path_factory.mktemp("laptop")
    files = generate_company().write(folder)
    server = Server(folder, merged(QUIET, team_config()) | {"data": str(files.data)})
    assert server.cli("import", "catalog", files.catalog).exit_code == 0
    assert server.cli("import", "pages", files.pages).exit_code == 0
    for days in (30, 45):
        content = f"A slow payer is a cafe that takes more than {days} days to pay. Größe, 含税."
        insight = server.ok("memory_capture", user="analyst", type="business_knowledge", content=content)["id"]
        page = {"slug": "payers", "title": "Payers", "body": content}
        server.ok("apply_knowledge", action="apply", sink="knowledge_page", page=page, insight_ids=[insight])
    server.ok("memory_capture", user="analyst", type="personal_preference", content="I like revenue in thousands.")
    server.settle()
    yield server
    server.close()


def state(server, until):
    http = server.client().http
    paths = [
        f"{ADMIN}/knowledge/insights",
        f"{ADMIN}/knowledge/changesets",
        f"{PORTAL_API}/knowledge-pages/payers/versions",
    ]
    return {
        "searches": [server.ok("search", user="analyst", intent=question) for question in QUESTIONS],
        "memory": server.ok("memory_manage", user="analyst", command="list"),
        "history": [http.get(path).json() for path in paths],
        "audit": http.get(f"{ADMIN}/audit/events", params={"end_time": until.isoformat(), "per_page": 500}).json(),
    }


def empty_store(folder, laptop, dsn=None):
    database = {"database": {"dsn": dsn}} if dsn else {}
    return Deployment(folder, {"data": laptop.config["data"]} | database)


def test_a_backup_restores_with_the_same_searches_history_and_audit(laptop, postgres_or_none, tmp_path, request):
    dsn = None
    if postgres_or_none:
        database = postgres_database(postgres_or_none, migrated=False)
        dsn = database.__enter__()
        request.addfinalizer(lambda: database.__exit__(None, None, None))
    file, until = tmp_path / "backup.jsonl.gz", now() - timedelta(microseconds=1)
    assert laptop.cli("backup", file).exit_code == 0
    target = empty_store(tmp_path, laptop, dsn)
    done = run_tacit("restore", file, "--config", target.config_file)
    assert done.returncode == 0, done.stderr
    restored = Server(tmp_path, target.config)
    request.addfinalizer(restored.close)
    restored.settle()

    expected = state(laptop, until)
    assert all(search["count"] for search in expected["searches"])
    assert state(restored, until) == expected
    restored.ok("memory_capture", type="business_knowledge", content="A fast payer pays within five days.")
    assert "not empty" in str(restored.cli("restore", file).exception)


def test_a_cut_or_foreign_file_restores_nothing(laptop, serve, tmp_path):
    whole, cut, foreign = (tmp_path / name for name in ("whole.gz", "cut.gz", "foreign.txt"))
    laptop.cli("backup", whole)
    cut.write_bytes(gzip.compress(b"".join(gzip.decompress(whole.read_bytes()).splitlines(keepends=True)[:-5])))
    foreign.write_text("hello")
    server = serve()
    kept = server.ok("memory_capture", type="personal_preference", content="I like weeks to start on Monday.")["id"]
    for file in (cut, foreign):
        assert "not a whole backup" in str(server.cli("restore", file, "--replace").exception)
    assert [record["id"] for record in server.ok("memory_manage", command="list")["records"]] == [kept]
