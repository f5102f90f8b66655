"""Postgres with no superuser, behind PgBouncer. TACIT_TEST_STORES=pgbouncer runs any other test that way."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from tacit.errors import ConfigError
from tacit.migrations.runner import migrate
from tacit.store.engine import Store
from tests.index.embedding_server import EmbeddingServer
from tests.support.server import postgres_database, run_tacit
from tests.support.services import PLAIN_ROLE
from tests.support.shop import write_shop


@pytest.fixture(scope="module")
def postgres_or_none(pgbouncer_url):
    return pgbouncer_url


def as_administrator(pgbouncer_url, dsn, statement):
    with psycopg.connect(pgbouncer_url.direct, dbname=dsn.rpartition("/")[2], autocommit=True) as connection:
        connection.execute(statement)


def test_calls_at_once_succeed_and_leave_nothing_in_the_poolers_sessions(serve, tmp_path, monkeypatch):
    monkeypatch.setattr("tacit.index.postgres.EXACT_UP_TO", 0)
    with EmbeddingServer() as embedder:
        embedding = {"provider": "ollama", "ollama": {"url": embedder.url, "model": "small"}}
        server = serve({"memory": {"embedding": embedding}}, data=write_shop(tmp_path))
        server.ok("memory_capture", type="business_knowledge", content="Orders on hold count as paid.")
        server.settle()
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda number: server.ok("search", intent=f"paid orders {number}"), range(24)))

    assert all("shop.sales.orders" in str(result) and "count as paid" in str(result) for result in results)
    left = "SELECT count(*), current_setting('hnsw.ef_search', true) = '100' FROM pg_prepared_statements"
    with server.app.core.store.read() as db:
        assert not any(any(db.exec_driver_sql(left).one()) for _ in range(20))


@pytest.mark.parametrize(
    ("statement", "remedy"),
    [
        ("REVOKE CREATE ON SCHEMA public FROM pg_database_owner", f"CREATE ON SCHEMA public TO {PLAIN_ROLE}"),
        ("CREATE SCHEMA extras; ALTER EXTENSION vector SET SCHEMA extras", "SET search_path = public, extras"),
    ],
)
def test_a_database_that_is_not_ready_names_the_statement_to_run(pgbouncer_url, statement, remedy):
    with postgres_database(pgbouncer_url, migrated=False) as dsn, closing(Store.open(None, dsn)) as store:
        as_administrator(pgbouncer_url, dsn, statement)
        with pytest.raises(ConfigError, match=remedy):
            migrate(store)


def test_doctor_asks_for_the_extension_and_passes_once_it_is_there(pgbouncer_url, tmp_path):
    with postgres_database(pgbouncer_url, migrated=False) as dsn:
        (config := tmp_path / "tacit.yaml").write_text(
            f"database: {{dsn: '{dsn}'}}\nmemory: {{embedding: {{provider: none}}}}"
        )
        words = "doctor", "--config", config, "--home", tmp_path / "home", "--data", write_shop(tmp_path)
        as_administrator(pgbouncer_url, dsn, "DROP EXTENSION vector")
        refused = run_tacit(*words)
        assert refused.returncode == 1 and "CREATE EXTENSION vector;" in refused.stderr
        assert "Traceback" not in refused.stderr
        as_administrator(pgbouncer_url, dsn, "CREATE EXTENSION vector")
        assert run_tacit(*words).returncode == 0


@pytest.mark.parametrize(
    ("options", "threshold"),
    [
        ("", 5),
        ("?prepare_threshold=none", None),
        ("?prepare_threshold=2&sslmode=disable", 2),
        ("?pgbouncer=true", None),
    ],
)
def test_statements_are_prepared_on_a_direct_connection_unless_the_address_says_otherwise(
    postgres_url, options, threshold
):
    with closing(Store.open(None, postgres_url + options)) as store, store.read() as db:
        assert db.connection.driver_connection.prepare_threshold == threshold
