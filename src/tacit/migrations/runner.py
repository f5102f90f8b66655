"""Brings a store's schema up to date, once, however many processes start together."""

from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from tacit.errors import ConfigError
from tacit.store.engine import Store
from tacit.store.postgres import prepare_database

# Named here so that an up-to-date store opens without loading Alembic. A test holds it to the scripts.
HEAD = "0011"


def schema_version(store: Store) -> str | None:
    with store.read() as db:
        if not sa.inspect(db).has_table("alembic_version"):
            return None
        return db.scalar(sa.select(sa.column("version_num", sa.String)).select_from(sa.table("alembic_version")))


def migrate(store: Store) -> None:
    if _is_current(store):
        return
    if not store.is_postgres:
        # Changing the journal mode does not wait for other connections as statements do.
        with FileLock(f"{store.engine.url.database}.lock"), store.read() as db:
            db.exec_driver_sql("PRAGMA journal_mode=WAL")
    with store.write() as db:
        store.lock("migrations")
        if not _is_current(store):
            if store.is_postgres:
                prepare_database(db)
            upgrade(db, "head")


def _is_current(store: Store) -> bool:
    version = schema_version(store)
    if version is not None and version > HEAD:
        raise ConfigError(
            f"The database was written by a newer Tacit (schema {version}; this one knows up to {HEAD}).",
            hint="Upgrade Tacit. Nothing was changed.",
        )
    return version == HEAD


def upgrade(db: sa.Connection, version: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, version)
