"""Stores OpenAPI descriptions, and keeps the index in step with them and with the API connections."""

import hashlib
import json
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.audit.log import AuditLog
from tacit.clock import now
from tacit.errors import ConfigError, Conflict, InvalidArguments, NotFound
from tacit.index.documents import EmbeddingStatus, Source
from tacit.index.index import Index
from tacit.query.apis.api import Api
from tacit.query.apis.documents import documents_of
from tacit.query.apis.openapi import MAX_SPEC_BYTES, Spec, parse_document, read_spec
from tacit.query.connection import Connection
from tacit.query.connections import Connections
from tacit.query.instances import StoredInstance, check_name
from tacit.store.engine import Store
from tacit.store.tables.apis import api_catalogs, api_specs
from tacit.textfile import read_text

_GENERATION = "apis"
_CONFIGURED = "apis.configured"
_INDEXED = "apis.indexed"
# A catalog that no connection uses yet is indexed under this prefix, out of every search, so that it is embedded by
# the time one does.
_UNUSED = "catalog:"


@dataclass(frozen=True, slots=True)
class ApiCatalog:
    id: str
    name: str
    display_name: str
    description: str
    created_at: datetime


class ApiCatalogs:
    def __init__(self, connections: Connections, index: Index, store: Store, audit: AuditLog) -> None:
        self._connections = connections
        self._index = index
        self._store = store
        self._audit = audit
        # By catalog: the generation when it was last checked, the digests of its descriptions, and what they say.
        self._cached: dict[str, tuple[int, list[str], Api]] = {}

    def api(self, catalog_id: str) -> Api:
        """Empty for a catalog that does not exist."""
        with self._store.read() as db:
            generation = self._store.generation(_GENERATION)
            cached = self._cached.get(catalog_id)
            if cached and cached[0] == generation:
                return cached[2]
            if cached and cached[1] == self._digests(catalog_id):
                self._cached[catalog_id] = generation, *cached[1:]
                return cached[2]
            rows = db.execute(api_specs.select().where(_in(catalog_id)).order_by(api_specs.c.name)).all()
        api = Api([read_spec(row.name, json.loads(row.content)) for row in rows])
        self._cached[catalog_id] = generation, [f"{row.name}:{row.digest}" for row in rows], api
        return api

    def all(self) -> list[ApiCatalog]:
        with self._store.read() as db:
            return [ApiCatalog(*row) for row in db.execute(api_catalogs.select().order_by(api_catalogs.c.id))]

    def get(self, catalog_id: str) -> ApiCatalog:
        with self._store.read() as db:
            row = db.execute(api_catalogs.select().where(api_catalogs.c.id == catalog_id)).first()
        if row is None:
            raise NotFound(f"There is no API catalog {catalog_id!r}.")
        return ApiCatalog(*row)

    def content(self, catalog_id: str, name: str) -> str:
        with self._store.read() as db:
            content = db.scalar(sa.select(api_specs.c.content).where(_in(catalog_id), api_specs.c.name == name))
        if content is None:
            raise NotFound(f"The API catalog {catalog_id!r} has no description {name!r}.")
        return str(content)

    def create(self, caller: Caller, catalog_id: str, name: str, display_name: str, description: str) -> ApiCatalog:
        with self._store.write():
            if not self._ensure(catalog_id, name, display_name, description):
                raise Conflict(f"The API catalog {catalog_id!r} already exists.")
            self._audit.record_action(caller, "api_catalog.create", {"id": catalog_id})
            return self.get(catalog_id)

    def delete(self, caller: Caller, catalog_id: str) -> None:
        with self._store.write() as db:
            self.get(catalog_id)
            if users := self.users_of(catalog_id):
                raise Conflict(f"The connection {users[0].name!r} uses this catalog.", hint="Delete that first.")
            db.execute(api_catalogs.delete().where(api_catalogs.c.id == catalog_id))
            self._store.bump(_GENERATION)
            self._audit.record_action(caller, "api_catalog.delete", {"id": catalog_id})
        self.reindex()

    def put_spec(self, caller: Caller, catalog_id: str, name: str, text: str) -> Spec:
        document = parse_document(text, "The description")
        with self._store.write():
            self.get(catalog_id)
            self._write_spec(caller, catalog_id, name, document)
            self._audit.record_action(caller, "api_spec.put", {"catalog_id": catalog_id, "spec": name})
        self.reindex()
        return read_spec(name, document)

    def delete_spec(self, caller: Caller, catalog_id: str, name: str) -> None:
        with self._store.write() as db:
            self.content(catalog_id, name)
            db.execute(api_specs.delete().where(_in(catalog_id), api_specs.c.name == name))
            self._store.bump(_GENERATION)
            self._audit.record_action(caller, "api_spec.delete", {"catalog_id": catalog_id, "spec": name})
        self.reindex()

    def import_api(self, caller: Caller, name: str, text: str, label: str, settings: dict[str, Any]) -> Spec:
        """A description and its connection, all or nothing. Settings of an earlier import stay unless given again."""
        document = parse_document(text, label)
        spec = read_spec(name, document)
        with self._store.write():
            connection = self._connections.get("api", name)
            if connection is None or connection.source == "database":
                self._store_connection(caller, name, settings, self._connections.stored.get("api", name), spec.title)
                connection = self._connections.get("api", name)
            elif settings != {"base_url": connection.config.base_url}:
                raise Conflict(f"The api connection {name!r} is set by the config.", hint="Change it there.")
            assert connection
            self._ensure(connection.catalog_id, name, spec.title, "")
            self._write_spec(caller, connection.catalog_id, name, document)
        self.reindex()
        self._index.embed_pending()
        return spec

    def load_configured(self, configured: list[Connection]) -> bool:
        """Stores and indexes the descriptions that the config names. Returns whether some may have left it."""
        try:
            texts = {each.name: _configured_text(each) for each in configured}
            state = {each.name: _digest(each.catalog_id + (texts[each.name] or "")) for each in configured}
            if state == (self._store.value(_CONFIGURED) or {}):
                return False
            for each in configured:
                if text := texts[each.name]:
                    document = parse_document(text, str(each.config.spec or f"openapi_spec of {each.name}"))
                    self._ensure(each.catalog_id, each.name, "", "")
                    self._write_spec(Caller.system(), each.catalog_id, each.name, document)
        except InvalidArguments as error:
            raise ConfigError(f"toolkits.api: {error.message}", hint=error.hint) from None
        if configured:
            self.reindex()
        self._store.set_value(_CONFIGURED, state)
        return not configured

    def reindex(self) -> None:
        """Indexes the operations of each connection whose descriptions have changed, and drops those that are gone."""
        with self._store.write():
            self._store.lock(_INDEXED)
            before = self._store.value(_INDEXED) or {}
            used = {each.name: each.catalog_id for each in self._connections.all("api")}
            waiting = {_UNUSED + each.id: each.id for each in self.all() if each.id not in used.values()}
            catalogs = used | waiting
            state = {name: self._digests(catalog_id) for name, catalog_id in catalogs.items()}
            for name in sorted({*before, *state}, key=lambda name: name not in state):
                if before.get(name) != state.get(name):
                    self._index_as(name, self.api(catalogs[name]) if name in catalogs else Api([]))
            if state != before:
                self._store.set_value(_INDEXED, state)

    def users_of(self, catalog_id: str) -> list[Connection]:
        return [each for each in self._connections.all("api") if each.catalog_id == catalog_id]

    def embedding_status(self, catalog_id: str) -> EmbeddingStatus:
        name = next((each.name for each in self.users_of(catalog_id)), _UNUSED + catalog_id)
        return self._index.embedding_status(_source_of(name), connection=name)

    def _index_as(self, name: str, api: Api) -> None:
        source = _source_of(name)
        owner = None if source == Source.ENDPOINTS else Caller.system().user_id
        documents = [replace(each, source=source, owner=owner) for each in documents_of(name, api)]
        self._index.put_many(documents)
        gone = set(self._index.references(source, connection=name)) - {each.reference for each in documents}
        self._index.remove(source, *gone)

    def _store_connection(
        self, caller: Caller, name: str, settings: dict[str, Any], old: StoredInstance | None, title: str
    ) -> None:
        config = {**(old.config if old else {}), **settings}
        if old is None or config != old.config:
            self._connections.stored.put(caller, "api", name, config, (old and old.description) or title)

    def _ensure(self, catalog_id: str, name: str, display_name: str, description: str) -> bool:
        """Returns whether the catalog is new."""
        check_name(catalog_id, "an API catalog")
        insert = self._store.upsert(api_catalogs).values(
            id=catalog_id, name=name, display_name=display_name or name, description=description, created_at=now()
        )
        with self._store.write() as db:
            return db.scalar(insert.on_conflict_do_nothing().returning(api_catalogs.c.id)) is not None

    def _write_spec(self, caller: Caller, catalog_id: str, name: str, document: dict[str, Any]) -> None:
        check_name(name, "a description")
        content = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
        values = {"content": content, "digest": _digest(content), "updated_by": caller.email, "updated_at": now()}
        insert = self._store.upsert(api_specs).values(catalog_id=catalog_id, name=name, **values)
        changed = api_specs.c.digest != insert.excluded.digest
        with self._store.write() as db:
            db.execute(insert.on_conflict_do_update(index_elements=["catalog_id", "name"], set_=values, where=changed))
            self._store.bump(_GENERATION)

    def _digests(self, catalog_id: str) -> list[str]:
        listed = sa.select(api_specs.c.name, api_specs.c.digest).where(_in(catalog_id)).order_by(api_specs.c.name)
        with self._store.read() as db:
            return [f"{row.name}:{row.digest}" for row in db.execute(listed)]


def _source_of(name: str) -> str:
    return "unused_endpoints" if name.startswith(_UNUSED) else Source.ENDPOINTS


def _configured_text(connection: Connection) -> str | None:
    config = connection.config
    return read_text(config.spec, max_bytes=MAX_SPEC_BYTES) if config.spec else config.openapi_spec


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _in(catalog_id: str) -> sa.ColumnElement[bool]:
    return api_specs.c.catalog_id == catalog_id
