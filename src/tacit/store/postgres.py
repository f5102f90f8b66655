"""What a managed Postgres needs: it has no superuser, and often a pooler in front."""

import re
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from tacit.errors import ConfigError

if TYPE_CHECKING:
    import psycopg

# Options that drivers read, and libpq rejects.
_DRIVER_OPTION = re.compile(r"(?<=[?&\s])(prepare_threshold|pgbouncer)=(\w*)&?")
_OFF = ("", "none", "off", "false")


def split_driver_options(dsn: str) -> tuple[str, dict[str, int | None]]:
    """The address as libpq takes it, and `prepare_threshold` if it sets that. Raises `ValueError` for a bad one."""
    given = {name: value.lower() for name, value in _DRIVER_OPTION.findall(f" {dsn}")}
    rest = _DRIVER_OPTION.sub("", f" {dsn}").strip().rstrip("?&") if given else dsn
    if (threshold := given.get("prepare_threshold")) is not None:
        return rest, {"prepare_threshold": None if threshold in _OFF else int(threshold)}
    return rest, {"prepare_threshold": None} if given.get("pgbouncer") == "true" else {}


def stop_preparing_if_pooled(connection: "psycopg.Connection[Any]", _record: object) -> None:
    """A pooler may send each transaction to another session, which lacks the statements that this one prepared.

    It gives itself away by the process id that it announces, which is not the server's.
    """
    if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
        connection.prepare_threshold = None
    connection.rollback()


def prepare_database(db: sa.Connection) -> None:
    """Before a migration: creates the vector extension, or says what an administrator must do first."""
    role, database, schema = db.exec_driver_sql(
        "SELECT quote_ident(current_user), quote_ident(current_database()), quote_ident(current_schema())"
    ).one()
    if not db.exec_driver_sql("SELECT has_schema_privilege(current_schema(), 'CREATE')").scalar():
        raise ConfigError(
            f"The Postgres role {role} may not create tables in the database {database}.",
            hint=f"Have an administrator run there: GRANT USAGE, CREATE ON SCHEMA {schema or 'public'} TO {role};",
        )
    try:
        db.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
    except sa.exc.DBAPIError as error:
        if error.connection_invalidated:
            raise
        cause = str(error.orig).strip().partition("\n")[0]
        raise ConfigError(
            f"The Postgres database {database} lacks the pgvector extension, and Tacit can't create it ({cause}).",
            hint="Install pgvector 0.8 or later, or allow it in your provider's settings. "
            "Then have an administrator run in that database: CREATE EXTENSION vector;",
        ) from None
    if not db.exec_driver_sql("SELECT to_regtype('vector')").scalar():
        home = db.exec_driver_sql(
            "SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'vector'"
        ).scalar()
        raise ConfigError(
            f"pgvector is in the schema {home}, which the role {role} does not search.",
            hint=f"Have an administrator run: GRANT USAGE ON SCHEMA {home} TO {role}; "
            f"ALTER ROLE {role} SET search_path = {schema}, {home};",
        )
