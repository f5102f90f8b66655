"""Personas and API keys."""

from http import HTTPStatus
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tacit.access.caller import first_match
from tacit.access.keys import ApiKeys
from tacit.access.personas import Personas
from tacit.audit.log import AuditLog
from tacit.config.access import ColumnRules, PersonaSection
from tacit.config.base import parse_duration
from tacit.errors import InvalidArguments
from tacit.server.routes.common import Admin
from tacit.store.engine import Store

_RULES = ("tools", "connections", "catalogs", "schemas", "tables", "objects", "requests")
_SIDES = ("allow", "deny")


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class PersonaContextBody(_Body):
    description_prefix: str = ""
    description_override: str = ""
    agent_instructions_suffix: str = ""
    agent_instructions_override: str = ""


class PersonaBody(_Body):
    name: str = Field("", pattern=r"^([A-Za-z0-9][A-Za-z0-9_.-]{0,99})?$")
    display_name: str = ""
    description: str = ""
    roles: list[str] = []
    priority: int = 0
    write_pages: bool | None = None
    context: PersonaContextBody = PersonaContextBody()
    allow_tools: list[str] = []
    deny_tools: list[str] = []
    allow_connections: list[str] = []
    deny_connections: list[str] = []
    allow_catalogs: list[str] = []
    deny_catalogs: list[str] = []
    allow_schemas: list[str] = []
    deny_schemas: list[str] = []
    allow_tables: list[str] = []
    deny_tables: list[str] = []
    allow_objects: list[str] = []
    deny_objects: list[str] = []
    allow_requests: list[str] = []
    deny_requests: list[str] = []
    columns: ColumnRules = ColumnRules()

    def to_section(self) -> PersonaSection:
        values = self.model_dump(exclude={"name"})
        values |= {rule: {side: values.pop(f"{side}_{rule}") for side in _SIDES} for rule in _RULES}
        try:
            return PersonaSection.model_validate(values)
        except ValidationError as error:
            raise InvalidArguments(
                "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
            ) from None


class AccessQuestion(_Body):
    tool_name: str = Field(min_length=1, max_length=200)


class KeyBody(_Body):
    name: str
    email: str = Field("", max_length=200)
    description: str = Field("", max_length=2000)
    roles: list[str] = Field([], max_length=100)
    expires_in: str = Field("", description="A duration such as 720h or 30d. Without it the key does not expire.")


def _shown(name: str, persona: PersonaSection) -> dict[str, Any]:
    values = persona.model_dump(mode="json", exclude_none=True)
    rules = {rule: values.pop(rule) for rule in _RULES}
    return {"name": name} | values | {f"{side}_{rule}": rules[rule][side] for rule in _RULES for side in _SIDES}


def router(store: Store, audit: AuditLog, personas: Personas, keys: ApiKeys) -> APIRouter:
    routes = APIRouter(tags=["access"])

    @routes.get("/personas")
    def list_personas() -> dict[str, Any]:
        shown = [_shown(name, persona) for name, persona in personas.all().items()]
        return {"personas": shown, "total": len(shown)}

    @routes.get("/personas/{name}")
    def get_persona(name: str) -> dict[str, Any]:
        return _shown(name, personas.get(name))

    @routes.post("/personas", status_code=HTTPStatus.CREATED)
    def create_persona(caller: Admin, body: PersonaBody) -> dict[str, Any]:
        if not body.name:
            raise InvalidArguments("A persona needs a `name`.")
        with store.write():
            personas.create(body.name, body.to_section())
            audit.record_action(caller, "persona.create", body.model_dump(exclude_defaults=True))
        return get_persona(body.name)

    @routes.put("/personas/{name}")
    def replace_persona(caller: Admin, name: str, body: PersonaBody) -> dict[str, Any]:
        if body.name not in ("", name):
            raise InvalidArguments("A persona cannot be renamed.", hint="Create one with the new name.")
        with store.write():
            personas.replace(name, body.to_section())
            audit.record_action(caller, "persona.update", body.model_dump(exclude_defaults=True) | {"name": name})
        return get_persona(name)

    @routes.delete("/personas/{name}")
    def delete_persona(caller: Admin, name: str) -> dict[str, str]:
        with store.write():
            personas.delete(name)
            audit.record_action(caller, "persona.delete", {"name": name})
        return {"status": "deleted"}

    @routes.post("/personas/{name}/test-access")
    def test_access(name: str, body: AccessQuestion) -> dict[str, Any]:
        rule = personas.get(name).tools
        for side, patterns in (("deny", rule.deny), ("allow", rule.allow)):
            if pattern := first_match(patterns, body.tool_name):
                return {"allowed": side == "allow", "matched_pattern": pattern, "source": side}
        return {"allowed": False, "matched_pattern": "", "source": "default"}

    @routes.get("/auth/keys")
    def list_keys() -> dict[str, Any]:
        shown = [key.to_json() for key in keys.all()]
        return {"keys": shown, "total": len(shown)}

    @routes.post("/auth/keys", status_code=HTTPStatus.CREATED)
    def create_key(caller: Admin, body: KeyBody) -> dict[str, Any]:
        try:
            lifetime = parse_duration(body.expires_in) if body.expires_in else None
        except ValueError as error:
            raise InvalidArguments(f"expires_in: {error}.") from None
        with store.write():
            record, secret = keys.create(
                body.name, body.roles, email=body.email, description=body.description, lifetime=lifetime
            )
            audit.record_action(caller, "key.create", record.to_json())
        return record.to_json() | {"key": secret, "warning": "Store this key now. It cannot be shown again."}

    @routes.delete("/auth/keys/{name}")
    def revoke_key(caller: Admin, name: str) -> dict[str, str]:
        with store.write():
            keys.revoke(name)
            audit.record_action(caller, "key.revoke", {"name": name})
        return {"status": "deleted"}

    return routes
