"""Tries a connection, and says how to fix one that fails."""

from dataclasses import dataclass

from tacit.config.toolkits import ApiInstance
from tacit.connectors.engine import QueryRequest
from tacit.errors import TacitError
from tacit.query.connection import Connection
from tacit.query.connections import Connections
from tacit.text.nearest import nearest
from tacit.text.words import counted

_SECONDS = 10
_MAX_PROBLEMS = 20


@dataclass(frozen=True, slots=True)
class Probe:
    ok: bool
    detail: str
    remedy: str = ""
    # It works, but should be changed.
    is_warning: bool = False


def probe(connections: Connections, connection: Connection) -> Probe:
    if connection.problem:
        return Probe(False, connection.problem, "Store the connection again.")
    try:
        if connection.kind == "trino":
            return _files(connections, connection) if connection.is_embedded else _trino(connections, connection)
        if connection.kind == "postgres":
            return _postgres(connections, connection)
        if connection.kind == "s3":
            return Probe(True, counted(len(connections.object_store(connection).buckets()), "bucket"))
        return _api(connections, connection) if connection.kind == "api" else _datahub(connection)
    except TacitError as error:
        return Probe(False, error.message, error.hint or "Check what this connection's account is allowed to do.")


def _trino(connections: Connections, connection: Connection) -> Probe:
    engine = connections.engine(connection)
    version = engine.execute(QueryRequest("SELECT version()", timeout_seconds=_SECONDS)).rows[0][0]
    catalogs = engine.catalogs()
    if (catalog := engine.default_catalog) and catalog not in catalogs:
        return _no_such("catalog", catalog, catalogs)
    if catalog and (schema := engine.default_schema) and schema not in (schemas := engine.schemas(catalog)):
        return _no_such("schema", schema, schemas)
    return Probe(True, f"Trino {version}, {counted(len(catalogs), 'catalog')}")


def _postgres(connections: Connections, connection: Connection) -> Probe:
    from tacit.connectors.postgres.engine import PostgresEngine

    engine = connections.engine(connection)
    assert isinstance(engine, PostgresEngine)
    role, grants = engine.system_catalog.role(), "docs/postgres.md has the GRANTs for a role that only reads."
    if connection.config.schema_ and engine.default_schema not in (schemas := engine.system_catalog.schemas()):
        return Probe(False, f"The role can use no schema {engine.default_schema!r}.", f"It has: {', '.join(schemas)}.")
    if not role.readable_tables:
        return Probe(False, f"Postgres answers, but the role {role.name} can read no table.", grants)
    detail = f"Postgres {role.server_version}, {counted(role.readable_tables, 'table')}"
    risks = {
        "is a superuser": role.is_superuser,
        f"may write to {counted(role.writable_tables, 'table')}": role.writable_tables,
        "may write, by creating tables": role.may_create,
    }
    if risk := next((text for text, applies in risks.items() if applies), None):
        return Probe(True, f"{detail}; the role {role.name} {risk}", grants, is_warning=True)
    return Probe(True, detail)


def _no_such(key: str, name: str, names: list[str]) -> Probe:
    choices = ", ".join(nearest(name, names) or names[:10])
    return Probe(False, f"Trino answers, but has no {key} {name!r}.", f"Set {key} to one of: {choices}.")


def _files(connections: Connections, connection: Connection) -> Probe:
    engine = connections.engine(connection)
    catalog = engine.default_catalog or ""
    tables = [table for schema in engine.schemas(catalog) for table in engine.tables(catalog, schema)]
    if not tables:
        return Probe(
            False,
            "The data folder holds no table.",
            "Put data files, such as CSV, Parquet or Excel, in it or in its subfolders.",
        )
    if broken := [table.problem for table in tables if table.problem]:
        detail = f"{len(broken)} of {counted(len(tables), 'table')} can't be read."
        return Probe(False, detail, "\n".join(broken[:_MAX_PROBLEMS]))
    return Probe(True, counted(len(tables), "table"))


def _api(connections: Connections, connection: Connection) -> Probe:
    from tacit.connectors.http import HttpRequest

    status = connections.http(connection).send(HttpRequest("GET", "/", _SECONDS), lambda path: None).status
    if status == 401:
        return Probe(False, "The API did not accept the credentials (HTTP 401).", "Check auth_mode and its keys.")
    if status >= 500:
        return Probe(False, f"The API answered HTTP {status}.", "Check base_url, and that the API is healthy.")
    return Probe(True, f"reached; its base URL answers HTTP {status}")


def _datahub(connection: Connection) -> Probe:
    from tacit.connectors.datahub import gms_url
    from tacit.connectors.http import HttpApi, HttpRequest

    config = connection.config
    url = gms_url(config)
    signed = {"auth_mode": "bearer", "credential": config.token} if config.token else {}
    api = HttpApi(ApiInstance.model_validate({"base_url": url, **signed}))
    try:
        response = api.send(HttpRequest("GET", "/config", _SECONDS), lambda path: None)
    except TacitError:
        return Probe(False, f"DataHub at {url} can't be reached.", "Check that it is running, and url.")
    finally:
        api.close()
    if response.status in (401, 403):
        return Probe(False, f"DataHub did not accept the token (HTTP {response.status}).", "Set token to a live one.")
    if response.status != 200 or b"noCode" not in response.content:
        return Probe(
            False,
            f"{url} did not answer as DataHub's GMS does (HTTP {response.status}).",
            "Set url to the GMS (often port 8080), or to the web address followed by /api/gms.",
        )
    return Probe(True, "DataHub answers")
