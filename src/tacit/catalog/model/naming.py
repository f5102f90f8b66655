"""Turns a connection's table names into URNs and back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tacit.catalog.model.urns import canonical_urn
from tacit.config.toolkits import PostgresInstance, SqlInstance
from tacit.connectors.embedded.folder import DataFolder
from tacit.references import DatasetUrn, TableName

if TYPE_CHECKING:
    from tacit.config import Settings
    from tacit.query.connection import Connection
    from tacit.query.connections import Connections


@dataclass(frozen=True, slots=True)
class UrnScheme:
    """How one connection's tables are named in DataHub. Without any connection, `connection` is None."""

    connection: str | None
    config: SqlInstance
    platform: str
    catalog_mapping: Mapping[str, str]
    reverse_mapping: Mapping[str, str]

    def urn(self, name: TableName) -> str:
        return canonical_urn(self.spelled(name))

    def spelled(self, name: TableName) -> str:
        """The URN in the letter case that DataHub is expected to have."""
        path = ".".join(filter(None, (self.catalog_mapping.get(name.catalog, name.catalog), name.schema, name.table)))
        path = path.upper() if self.config.urn_case == "upper" else path
        instance = self.config.platform_instance
        return str(DatasetUrn(self.platform, f"{instance}.{path}" if instance else path, self.config.env.upper()))

    def table_name(self, dataset: DatasetUrn) -> TableName | None:
        """The table that a canonical URN stands for on this connection, if it is in this connection's naming."""
        prefix = f"{self.config.platform_instance.lower()}." if self.config.platform_instance else ""
        if (dataset.platform, dataset.env) != (self.platform, self.config.env.upper()):
            return None
        if not dataset.name.startswith(prefix):
            return None
        parts = dataset.name.removeprefix(prefix).split(".")
        if len(parts) == 2 and "" in self.reverse_mapping:
            parts.insert(0, "")
        if len(parts) != 3:
            return None
        return TableName(self.reverse_mapping.get(parts[0], parts[0]), parts[1], parts[2])


@dataclass(frozen=True)
class Naming:
    _settings: Settings
    _connections: Connections

    def schemes(self) -> list[UrnScheme]:
        """One for each SQL connection, the preferred one first."""
        preferred = self._settings.query.instance
        connections = sorted(self._connections.all_sql(), key=lambda c: (c.name != preferred, not c.is_default))
        schemes = [self._scheme(c.name, self._config(c)) for c in connections if isinstance(c.config, SqlInstance)]
        return schemes or [self._scheme(None, SqlInstance())]

    def platforms(self) -> list[str]:
        """The platforms whose datasets a sync should bring."""
        return list(dict.fromkeys([*(scheme.platform for scheme in self.schemes()), "s3"]))

    def storage_connections(self) -> list[str]:
        preferred = self._settings.storage.instance
        connections = sorted(self._connections.all("s3"), key=lambda c: (c.name != preferred, not c.is_default))
        return [connection.name for connection in connections if not connection.is_embedded]

    def _config(self, connection: Connection) -> SqlInstance:
        config: SqlInstance = connection.config
        if connection.is_embedded and self._settings.data:
            return config.model_copy(update={"catalog": DataFolder(self._settings.data).catalog})
        if isinstance(config, PostgresInstance):
            return config.model_copy(update={"catalog": config.database.lower()})
        return config

    def _scheme(self, connection: str | None, config: SqlInstance) -> UrnScheme:
        shared = self._settings.semantic.urn_mapping
        backward = {k.lower(): v.lower() for k, v in self._settings.query.urn_mapping.catalog_mapping.items()}
        forward = {catalog: name for name, catalog in backward.items()}
        forward |= {k.lower(): v for k, v in (shared.catalog_mapping | config.catalog_mapping).items()}
        backward |= {name.lower(): catalog for catalog, name in forward.items()}
        return UrnScheme(connection, config, (config.platform or shared.platform).lower(), forward, backward)
