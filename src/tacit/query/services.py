"""Assembles the services that reach data on a caller's behalf."""

from dataclasses import dataclass

from tacit.access.caller import Caller
from tacit.core import Core
from tacit.index.index import Index
from tacit.query.access import TableAccess
from tacit.query.apis.catalogs import ApiCatalogs
from tacit.query.apis.gateway import Gateway
from tacit.query.connection import Connection
from tacit.query.connections import Connections, fixed_connections
from tacit.query.directory import Directory
from tacit.query.instances import Instances
from tacit.query.masking import Masker
from tacit.query.objects import ObjectService
from tacit.query.statements import SqlService


@dataclass(frozen=True)
class QueryServices:
    connections: Connections
    sql: SqlService
    masker: Masker
    access: TableAccess
    objects: ObjectService
    apis: Gateway
    api_catalogs: ApiCatalogs
    # Whether a result that is one cell of JSON text is parsed, for calls that don't say.
    unwrap_json: bool

    def directory(self, caller: Caller, connection: Connection) -> Directory:
        return Directory(caller, connection, self.connections.engine(connection))

    def close(self) -> None:
        self.connections.close()


def build_query(core: Core, index: Index) -> QueryServices:
    settings = core.settings
    fixed = fixed_connections(settings)
    stored = Instances(settings.toolkits, fixed, core.store, core.vault, core.jobs, core.audit)
    connections = Connections(settings, fixed, stored)
    catalogs = ApiCatalogs(connections, index, core.store, core.audit)
    core.jobs.handle("apis.reindex", lambda job: catalogs.reindex())
    core.jobs.subscribe("connection.changed", "apis", lambda job: catalogs.reindex())
    if catalogs.load_configured([each for each in fixed if each.kind == "api"]):
        core.jobs.enqueue("apis.reindex")
    masker = Masker(core.vault)
    return QueryServices(
        connections,
        SqlService(connections, masker),
        masker,
        TableAccess(connections),
        ObjectService(connections, masker, settings.exports),
        Gateway(connections, catalogs, index),
        catalogs,
        settings.enrichment.unwrap_json,
    )
