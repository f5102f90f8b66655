"""A named connection, wherever it was defined."""

from dataclasses import dataclass, field
from typing import Any, Literal

from tacit.config.toolkits import ApiInstance, DataHubInstance, Instance, S3Instance, TrinoInstance
from tacit.references import connection_reference

INSTANCE_TYPES: dict[str, type[Instance]] = {
    "trino": TrinoInstance,
    "s3": S3Instance,
    "datahub": DataHubInstance,
    "api": ApiInstance,
}

# Each kind of SQL connection, and how the names of its tools start.
SQL_TOOL_PREFIXES = {"trino": "trino", "postgres": "sql"}


@dataclass(frozen=True)
class Connection:
    """`name` is what calls and personas use; `instance` is its key in the config, which is usually the same.

    `config` is a `SqlInstance`, `S3Instance`, `DataHubInstance` or `ApiInstance`, according to `kind`.
    """

    kind: str
    name: str
    instance: str
    source: Literal["config", "data", "database"]
    config: Any = field(hash=False, repr=False)
    is_default: bool = False
    # Why a stored connection can't be used.
    problem: str | None = None

    @property
    def description(self) -> str:
        return str(self.config.description)

    @property
    def reference(self) -> str:
        return connection_reference(self.kind, self.name)

    def tool(self, action: str) -> str:
        """The name of a SQL connection's tool, such as that to `browse` it."""
        return f"{SQL_TOOL_PREFIXES[self.kind]}_{action}"

    @property
    def is_embedded(self) -> bool:
        return self.source == "data"

    @property
    def catalog_id(self) -> str:
        """The API catalog that describes an `api` connection."""
        return self.config.catalog_id or self.name
