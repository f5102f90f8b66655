from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from tacit.errors import ConfigError
from tacit.migrations import runner
from tacit.store.engine import Store
from tacit.store.tables import all_tables
from tacit.store.tables.index import DERIVED_TABLE_PREFIXES
from tests.support.server import postgres_database


def test_the_runner_names_the_latest_migration():
    assert ScriptDirectory(str(Path(runner.__file__).parent)).get_current_head() == runner.HEAD


def test_servers_starting_together_migrate_once_to_the_declared_schema(postgres_or_none, tmp_path):
    with postgres_database(postgres_or_none, migrated=False) if postgres_or_none else nullcontext() as dsn:
        stores = [Store.open(tmp_path, dsn) for _ in range(4)]
        with ThreadPoolExecutor() as pool:
            list(pool.map(runner.migrate, stores))
        options = {"include_name": lambda name, kind, _: kind != "table" or not name.startswith(DERIVED_TABLE_PREFIXES)}
        with stores[0].read() as db:
            assert compare_metadata(MigrationContext.configure(db, opts=options), all_tables()) == []
        for store in stores:
            store.close()


def test_a_schema_newer_than_this_version_is_refused(core):
    with core.store.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ConfigError, match="newer Tacit"):
        runner.migrate(core.store)
