"""Every named connection, who may use it, and its client."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from tacit.access.caller import Caller
from tacit.config import Settings
from tacit.config.toolkits import PostgresInstance, S3Instance, SqlInstance
from tacit.connectors.engine import Engine
from tacit.connectors.objects import ObjectStore
from tacit.errors import NotFound, TacitError, Unauthorized, Unavailable
from tacit.query.connection import Connection
from tacit.query.engines import ENGINES
from tacit.query.instances import Instances
from tacit.text.nearest import nearest
from tacit.text.words import squash

if TYPE_CHECKING:
    from tacit.connectors.http import HttpApi

DATA_CONNECTION = "local"
DB_CONNECTION = "db"

_Client = TypeVar("_Client")
_TRINO_ONLY_KEYS = ("catalog", "schema", "read_only", "impersonate", "description")
_HOW_TO_ADD = {
    "trino": "Start Tacit with --data FOLDER, or set toolkits.trino (with enabled: true).",
    "postgres": "Start Tacit with --db URL, or set toolkits.postgres (with enabled: true).",
    "s3": "Start Tacit with --data FOLDER, or set toolkits.s3 (with enabled: true).",
    "datahub": "Set toolkits.datahub (with enabled: true).",
    "api": "Add one with `tacit import api`, or set toolkits.api (with enabled: true).",
}


def fixed_connections(settings: Settings) -> list[Connection]:
    """Those of the flags and the config. That of a flag is the default of its kind unless the config names one."""
    found: list[Connection] = []
    for kind, toolkit in settings.toolkits.by_kind():
        configured = [
            Connection(kind, (kind not in ENGINES and config.connection_name) or key, key, "config", config)
            for key, config in toolkit.active.items()
        ]
        if settings.data and kind in ("trino", "s3"):
            name = DATA_CONNECTION
            taken = {*toolkit.active, *(each.name for each in configured), *settings.toolkits.postgres.active}
            while name in taken:
                name += "-data"
            configured.insert(0, Connection(kind, name, name, "data", _data_config(kind, toolkit.config)))
        if settings.db and kind == "postgres":
            name = DB_CONNECTION
            while any(name == each.name for each in (*found, *configured)):
                name += "-postgres"
            own = PostgresInstance.model_validate({**toolkit.config, "url": settings.db})
            configured.insert(0, Connection(kind, name, name, "config", own))
        default = (toolkit.enabled and toolkit.default) or (configured and kind != "api" and configured[0].instance)
        found += [replace(each, is_default=each.instance == default) for each in configured]
    return found


def _data_config(kind: str, shared: dict[str, Any]) -> SqlInstance | S3Instance:
    if kind == "s3":
        return S3Instance.model_validate({"description": "The files of the data folder."})
    own = {
        key: value for key, value in shared.items() if key in SqlInstance.model_fields and key not in _TRINO_ONLY_KEYS
    }
    return SqlInstance.model_validate({**own, "description": "The files of the data folder."})


class Connections:
    def __init__(self, settings: Settings, fixed: list[Connection], stored: Instances) -> None:
        self._settings = settings
        self._fixed = fixed
        self.stored = stored
        self._clients: dict[tuple[str, str], tuple[Any, Any]] = {}
        self._opening = threading.Lock()
        self.has_postgres = settings.has_postgres
        self.has_data_and_trino = bool(settings.data and settings.toolkits.trino.active)

    def all(self, kind: str | None = None) -> list[Connection]:
        """Whoever may use them: for background work and administrators."""
        return [each for each in (*self._fixed, *self.stored.connections()) if kind in (None, each.kind)]

    def visible(self, caller: Caller, kind: str | None = None) -> list[Connection]:
        return [each for each in self.all(kind) if caller.allows_connection(each.name)]

    def get(self, kind: str, name: str) -> Connection | None:
        # Looking among the fixed ones first spares most calls a read of the store.
        return _named(self._fixed, kind, name) or _named(self.stored.connections(), kind, name)

    def all_sql(self) -> list[Connection]:
        return [each for each in self.all() if each.kind in ENGINES]

    def get_sql(self, name: str) -> Connection | None:
        """No two SQL connections share a name, whatever their kinds."""
        fixed = next((each for each in self._fixed if each.kind in ENGINES and each.name == name), None)
        return fixed or next((each for each in self.all_sql() if each.name == name), None)

    def resolve_sql(self, caller: Caller, name: str | None) -> Connection:
        """As `resolve`, for a call that suits any engine. Without a name, Trino comes first."""
        if (named := self.get_sql(name) if name else None) and caller.allows_connection(named.name):
            return named
        kinds = (kind for kind in ENGINES if self.visible(caller, kind))
        return self.resolve(caller, next(kinds, "trino"), name)

    def default(self, kind: str) -> Connection | None:
        fixed = next((each for each in self._fixed if each.kind == kind and each.is_default), None)
        return fixed or next(iter(self.all(kind)), None)

    def resolve(self, caller: Caller, kind: str, name: str | None) -> Connection:
        """The connection that a call means. An error's `details` list the caller's connections, nearest first."""
        name = (name or "").strip()
        exact = (
            self.get(kind, name) if name else next((c for c in self._fixed if c.kind == kind and c.is_default), None)
        )
        if exact and caller.allows_connection(exact.name):
            return exact
        visible = self.visible(caller, kind)
        meant = [each for each in visible if not name or (not exact and squash(name) in self._spellings(each))]
        if len(meant) == 1:
            return meant[0]
        names = [each.name for each in visible]
        details = {"connections": list(dict.fromkeys([*nearest(name, names), *names]))} if names else {}
        hint = f"Use one of: {', '.join(details['connections'])}." if names else None
        if name and (exact or not caller.allows_connection(name)):
            raise Unauthorized(f"Your persona has no {kind} connection {name[:80]!r}.", hint=hint, details=details)
        if name and names:
            raise NotFound(f"There is no {kind} connection {name[:80]!r}.", hint=hint, details=details)
        if names:
            raise TacitError(f"There are several {kind} connections: name one.", hint=hint, details=details)
        if self.all(kind):
            raise Unauthorized(f"Your persona has no {kind} connection.")
        raise Unavailable(f"There is no {kind} connection.", hint=_HOW_TO_ADD[kind])

    def engine(self, connection: Connection) -> Engine:
        return self._client(connection, lambda: ENGINES[connection.kind](self._settings, connection))

    def object_store(self, connection: Connection) -> ObjectStore:
        def connect() -> ObjectStore:
            if connection.is_embedded and (folder := self._settings.data):
                from tacit.connectors.folder import FolderStore

                return FolderStore(folder, folder.name)
            from tacit.connectors.s3 import S3Store

            return S3Store(connection.config)

        return self._client(connection, connect)

    def http(self, connection: Connection) -> "HttpApi":
        from tacit.connectors.http import HttpApi

        return self._client(connection, lambda: HttpApi(connection.config))

    def close(self) -> None:
        with self._opening:
            while self._clients:
                self._clients.popitem()[1][1].close()

    def _spellings(self, connection: Connection) -> set[str]:
        name, kind = squash(connection.name), connection.kind
        folder = self._settings.data.name if self._settings.data and connection.is_embedded else None
        holds = (folder, *(getattr(connection.config, key, None) for key in ("catalog", "database", "schema_")))
        others = {squash(text) for text in (connection.reference, connection.instance, *holds) if text}
        return {name, name + kind, kind + name, kind, "default"} | others

    def _client(self, connection: Connection, connect: Callable[[], _Client]) -> _Client:
        if connection.problem:
            raise Unavailable(f"The connection {connection.name!r} can't be used. {connection.problem}")
        key = connection.kind, connection.name
        cached = self._clients.get(key)
        if cached is None or cached[0] is not connection.config:
            with self._opening:
                cached = self._clients.get(key)
                # A replaced client is left to finish its calls; its sockets close when it is collected.
                client = cached[1] if cached and cached[0] == connection.config else connect()
                cached = self._clients[key] = connection.config, client
        return cast(_Client, cached[1])


def _named(connections: list[Connection], kind: str, name: str) -> Connection | None:
    return next((each for each in connections if each.kind == kind and name in (each.name, each.instance)), None)
