"""Which DataHub is synced, which is written to, and a client for each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from tacit.cancellation import Cancellation
from tacit.config.toolkits import DataHubInstance
from tacit.connectors.datahub_model import DataHubDown

if TYPE_CHECKING:
    from tacit.config import Settings
    from tacit.connectors.datahub import DataHubClient
    from tacit.query.connection import Connection
    from tacit.query.connections import Connections

T = TypeVar("T")

_BACKOFF_SECONDS = (0.2, 1, 4)
_LONGEST_WAIT_SECONDS = 60


@dataclass(frozen=True)
class Servers:
    _settings: Settings
    _connections: Connections

    def synced(self) -> Connection | None:
        return None if self._settings.semantic.provider == "noop" else self._named(self._settings.semantic.instance)

    def written(self) -> Connection | None:
        if not self._settings.datahub_sync.write_back:
            return None
        name = self._settings.knowledge.apply.datahub_connection
        return self._named(name) if name else self.synced()

    def _named(self, name: str | None) -> Connection | None:
        return self._connections.get("datahub", name) if name else self._connections.default("datahub")


@contextmanager
def client_for(connection: Connection) -> Iterator[DataHubClient]:
    from tacit.connectors.datahub import DataHubClient

    assert isinstance(connection.config, DataHubInstance)
    with closing(DataHubClient(connection.config)) as client:
        yield client


def patiently(request: Callable[[], T], stopping: Cancellation) -> T:
    """Repeats a read that met a rate limit or a passing fault."""
    for backoff in _BACKOFF_SECONDS:
        try:
            return request()
        except DataHubDown as error:
            if error.retry_after is None:
                raise
            stopping.wait(min(max(backoff, error.retry_after), _LONGEST_WAIT_SECONDS))
            stopping.check()
    return request()
