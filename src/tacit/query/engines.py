"""The SQL engines, by kind of connection. Each one's client library loads on first use."""

from collections.abc import Callable, Mapping

from tacit.config import Settings
from tacit.connectors.engine import Engine
from tacit.query.connection import Connection


def _trino(settings: Settings, connection: Connection) -> Engine:
    if connection.is_embedded and settings.data:
        from tacit.connectors.embedded.engine import EmbeddedEngine

        return EmbeddedEngine(settings.data, settings.home / "cache" / "embedded", settings.embedded)
    from tacit.connectors.trino import TrinoEngine

    return TrinoEngine(connection.config)


def _postgres(settings: Settings, connection: Connection) -> Engine:
    from tacit.connectors.postgres.engine import PostgresEngine

    return PostgresEngine(connection.config)


ENGINES: Mapping[str, Callable[[Settings, Connection], Engine]] = {"trino": _trino, "postgres": _postgres}
