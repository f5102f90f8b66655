"""Connections kept in the store, where every replica sees them. Their secrets are encrypted."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from tacit.access.caller import Caller
from tacit.audit.log import AuditLog
from tacit.clock import now
from tacit.config.toolkits import Instance, ToolkitsSection
from tacit.errors import Conflict, InvalidArguments, NotFound, Unavailable
from tacit.query.connection import INSTANCE_TYPES, Connection
from tacit.store.cache import Cached
from tacit.store.engine import Store
from tacit.store.jobs import Jobs
from tacit.store.tables.connections import connection_instances as instances
from tacit.store.vault import Vault
from tacit.text.nearest import nearest

GENERATION = "connections"
REDACTED = "[REDACTED]"

_NAME = re.compile(r"\w[\w.-]{0,63}")
_SECRET_KEYS = frozenset(
    {"password", "jwt", "token", "credential", "oauth2_client_secret", "static_headers"}
    | {"secret_access_key", "session_token"}
)
_ADDRESS_KEYS = ("host", "port", "ssl", "endpoint", "url", "base_url", "oauth2_token_url")
# A stored connection's name is its key, its descriptions live in API catalogs, and it may not send a file's text away.
_CONFIG_ONLY_KEYS = ("connection_name", "spec", "openapi_spec", "jwt_file")


@dataclass(frozen=True, slots=True)
class StoredInstance:
    """`config` shows `[REDACTED]` for each secret."""

    kind: str
    name: str
    description: str
    config: dict[str, Any]
    updated_by: str
    updated_at: datetime


def check_name(name: str, what: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidArguments(
            f"{name[:80]!r} can't be the name of {what}.", hint="Use up to 64 letters, digits, dots, dashes and _."
        )


class Instances:
    def __init__(
        self,
        toolkits: ToolkitsSection,
        fixed: list[Connection],
        store: Store,
        vault: Vault,
        jobs: Jobs,
        audit: AuditLog,
    ) -> None:
        self._shared = {kind: toolkit.config for kind, toolkit in toolkits.by_kind()}
        self._taken = {(each.kind, name) for each in fixed for name in (each.name, each.instance)}
        self._taken |= {("trino", each.name) for each in fixed if each.kind == "postgres"}
        self._store = store
        self._vault = vault
        self._jobs = jobs
        self._audit = audit
        self._connections = Cached(store, GENERATION, lambda _: self._load())

    def connections(self) -> list[Connection]:
        return self._connections.get()

    def _load(self) -> list[Connection]:
        return [self._connection(row) for row in self._rows() if (row.kind, row.name) not in self._taken]

    def all(self) -> list[StoredInstance]:
        return [_shown(row) for row in self._rows()]

    def get(self, kind: str, name: str) -> StoredInstance | None:
        return next(map(_shown, self._rows(_is(kind, name))), None)

    def put(self, caller: Caller, kind: str, name: str, config: Mapping[str, Any], description: str) -> StoredInstance:
        """Adds or replaces one. A secret sent as `[REDACTED]` keeps its value, as long as the address stays."""
        if kind not in INSTANCE_TYPES:
            raise InvalidArguments(f"{kind[:80]!r} is no kind of connection.", hint=f"Use {', '.join(INSTANCE_TYPES)}.")
        check_name(name, "a connection")
        if (kind, name) in self._taken:
            raise Conflict(f"The {kind} connection {name!r} is set by the config or --data.", hint="Change it there.")
        with self._store.write() as db:
            self._store.lock(GENERATION)
            complete = self._with_kept_secrets(kind, name, config)
            _check_keys(kind, complete)
            self._typed(kind, complete)
            secrets = {key: value for key, value in complete.items() if key in _SECRET_KEYS and value}
            values = {
                "description": description,
                "config": {**complete, **dict.fromkeys(secrets, REDACTED)},
                "sealed_secrets": self._vault.seal(json.dumps(secrets)) if secrets else None,
                "updated_by": caller.email,
                "updated_at": now(),
            }
            insert = self._store.upsert(instances).values(kind=kind, name=name, **values)
            db.execute(insert.on_conflict_do_update(index_elements=["kind", "name"], set_=values))
            self._changed(caller, "connection.put", kind, name, config=values["config"])
            return _shown(self._rows(_is(kind, name))[0])

    def delete(self, caller: Caller, kind: str, name: str) -> None:
        with self._store.write() as db:
            if not db.execute(instances.delete().where(_is(kind, name))).rowcount:
                raise NotFound(f"There is no stored {kind} connection {name!r}.")
            self._changed(caller, "connection.delete", kind, name)

    def _changed(self, caller: Caller, action: str, kind: str, name: str, **parameters: Any) -> None:
        self._store.bump(GENERATION)
        self._jobs.publish("connection.changed", f"{kind}/{name}", {"kind": kind, "name": name})
        self._audit.record_action(caller, action, {"kind": kind, "name": name, **parameters})

    def _rows(self, *conditions: sa.ColumnElement[bool]) -> list[sa.Row[Any]]:
        with self._store.read() as db:
            return list(db.execute(instances.select().where(*conditions).order_by(instances.c.kind, instances.c.name)))

    def _secrets(self, row: sa.Row[Any]) -> dict[str, Any]:
        return dict(json.loads(self._vault.open(row.sealed_secrets))) if row.sealed_secrets else {}

    def _with_kept_secrets(self, kind: str, name: str, config: Mapping[str, Any]) -> dict[str, Any]:
        kept = [key for key in _SECRET_KEYS if config.get(key) == REDACTED]
        if not kept:
            return dict(config)
        rows = self._rows(_is(kind, name))
        same_address = rows and all(rows[0].config.get(key) == config.get(key) for key in _ADDRESS_KEYS)
        old = self._secrets(rows[0]) if same_address else {}
        if missing := sorted(set(kept) - old.keys()):
            raise InvalidArguments(
                f"No {missing[0]} is stored for this connection at this address.", hint="Send the secret itself."
            )
        return {**config, **{key: old[key] for key in kept}}

    def _connection(self, row: sa.Row[Any]) -> Connection:
        config, problem = {**row.config, "description": row.description}, None
        try:
            typed = self._typed(row.kind, config | self._secrets(row))
        except (Unavailable, InvalidArguments) as error:
            # One broken connection must not take the others down.
            texts: dict[str, Any] = {k: v for k, v in config.items() if k not in _SECRET_KEYS and isinstance(v, str)}
            typed, problem = INSTANCE_TYPES[row.kind].model_construct(**texts), str(error)
        return Connection(row.kind, row.name, row.name, "database", typed, problem=problem)

    def _typed(self, kind: str, config: Mapping[str, Any]) -> Instance:
        # The config's shared secrets are meant for the config's own addresses.
        shared = {key: value for key, value in self._shared[kind].items() if key not in (*_SECRET_KEYS, "jwt_file")}
        try:
            return INSTANCE_TYPES[kind].model_validate({**shared, **config})
        except ValidationError as error:
            faults = [
                ".".join(map(str, ("config", *fault["loc"]))) + ": " + fault["msg"].removeprefix("Value error, ")
                for fault in error.errors()
            ]
            raise InvalidArguments("; ".join(faults) + ".") from None


def _check_keys(kind: str, config: Mapping[str, Any]) -> None:
    fields = INSTANCE_TYPES[kind].model_fields
    known = {field.alias or name for name, field in fields.items()} | ({"endpoint"} if kind == "datahub" else set())
    for key in config:
        if key in _CONFIG_ONLY_KEYS:
            raise InvalidArguments(f"config.{key} can be set only in the config file.", hint="Leave it out.")
        if key not in known:
            close = nearest(key, known, 1)
            raise InvalidArguments(
                f"config.{key[:80]} is not a key of a {kind} connection.",
                hint=f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(sorted(known))}.",
            )


def _is(kind: str, name: str) -> sa.ColumnElement[bool]:
    return sa.and_(instances.c.kind == kind, instances.c.name == name)


def _shown(row: sa.Row[Any]) -> StoredInstance:
    return StoredInstance(row.kind, row.name, row.description, row.config, row.updated_by, row.updated_at)
