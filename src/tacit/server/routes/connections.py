"""Connections over HTTP: all of them to read, and the stored ones to change."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from tacit.clock import rfc3339
from tacit.errors import NotFound
from tacit.query.connection import Connection
from tacit.query.instances import StoredInstance
from tacit.query.services import QueryServices
from tacit.server.routes.common import Admin
from tacit.text.output import without_empty
from tacit.tools.toolbox import declared_tools

_Json = dict[str, Any]


class InstanceFields(BaseModel):
    """`config` takes the keys of an instance in the config file. Send a secret as `[REDACTED]` to keep it."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    config: _Json = Field(max_length=100)
    description: str = Field(default="", max_length=2_000)


def router(query: QueryServices) -> APIRouter:
    routes = APIRouter(tags=["connections"])
    stored = query.connections.stored

    @routes.get("/connections")
    def list_connections(caller: Admin) -> _Json:
        connections = [_connection(each) for each in query.connections.all()]
        return {"connections": connections, "total": len(connections)}

    @routes.get("/connection-instances")
    def list_instances(caller: Admin) -> list[_Json]:
        """The stored connections. Those of the config file are listed under `connections`."""
        return [_instance(each) for each in stored.all()]

    @routes.get("/connection-instances/{kind}/{name}")
    def get_instance(caller: Admin, kind: str, name: str) -> _Json:
        if instance := stored.get(kind, name):
            return _instance(instance)
        raise NotFound(f"There is no stored {kind} connection {name!r}.")

    @routes.put("/connection-instances/{kind}/{name}")
    def put_instance(caller: Admin, kind: str, name: str, fields: InstanceFields) -> _Json:
        instance = stored.put(caller, kind, name, fields.config, fields.description)
        if kind == "api":
            query.api_catalogs.reindex()
        return _instance(instance)

    @routes.delete("/connection-instances/{kind}/{name}", status_code=204)
    def delete_instance(caller: Admin, kind: str, name: str) -> Response:
        stored.delete(caller, kind, name)
        if kind == "api":
            query.api_catalogs.reindex()
        return Response(status_code=204)

    return routes


def _connection(connection: Connection) -> _Json:
    tools = [tool for tool in declared_tools() if tool.kind == connection.kind]
    # The tools that are listed only for a writable connection are those that a read-only one refuses.
    hidden = [tool.name for tool in tools if tool.listed and not tool.read_only and connection.config.read_only]
    shown = {"description": connection.description, "is_default": connection.is_default, "problem": connection.problem}
    return {
        "kind": connection.kind,
        "name": connection.instance,
        "connection": connection.name,
        "source": connection.source,
        "tools": [tool.name for tool in tools if tool.name not in hidden],
        "hidden_tools": hidden,
    } | without_empty(shown)


def _instance(instance: StoredInstance) -> _Json:
    return {
        "kind": instance.kind,
        "name": instance.name,
        "description": instance.description,
        "config": instance.config,
        "updated_by": instance.updated_by,
        "updated_at": rfc3339(instance.updated_at),
    }
