"""API catalogs and their OpenAPI descriptions over HTTP."""

from dataclasses import asdict
from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from tacit.clock import rfc3339
from tacit.index.documents import EmbeddingStatus
from tacit.query.apis.catalogs import ApiCatalog
from tacit.query.apis.openapi import Spec
from tacit.query.services import QueryServices
from tacit.server.routes.common import Admin

_Json = dict[str, Any]


class CatalogFields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str
    name: str = Field(default="", max_length=200)
    display_name: str = Field(default="", max_length=200)
    description: str = Field(default="", max_length=2_000)


class SpecFields(BaseModel):
    """`content` is OpenAPI 3.0 or 3.1, as JSON or YAML text. A description is never fetched from a URL."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    source_kind: Literal["inline"] = "inline"
    content: str


def router(query: QueryServices) -> APIRouter:
    routes = APIRouter(prefix="/api-catalogs", tags=["api catalogs"])
    catalogs = query.api_catalogs

    def specs_in(catalog_id: str) -> list[Spec]:
        return list(catalogs.api(catalogs.get(catalog_id).id).specs.values())

    def shown(catalog: ApiCatalog) -> _Json:
        return asdict(catalog) | {
            "created_at": rfc3339(catalog.created_at),
            "specs": [_spec(spec) for spec in specs_in(catalog.id)],
            "connections": [each.name for each in catalogs.users_of(catalog.id)],
        }

    @routes.get("")
    def list_catalogs(caller: Admin) -> list[_Json]:
        return [shown(catalog) for catalog in catalogs.all()]

    @routes.post("", status_code=201)
    def create_catalog(caller: Admin, fields: CatalogFields) -> _Json:
        return shown(
            catalogs.create(caller, fields.id, fields.name or fields.id, fields.display_name, fields.description)
        )

    @routes.get("/{catalog_id}")
    def get_catalog(caller: Admin, catalog_id: str) -> _Json:
        return shown(catalogs.get(catalog_id))

    @routes.delete("/{catalog_id}", status_code=204)
    def delete_catalog(caller: Admin, catalog_id: str) -> Response:
        catalogs.delete(caller, catalog_id)
        return Response(status_code=204)

    @routes.get("/{catalog_id}/specs/{spec}")
    def get_spec(caller: Admin, catalog_id: str, spec: str) -> _Json:
        return {"spec_name": spec, "source_kind": "inline", "content": catalogs.content(catalog_id, spec)}

    @routes.put("/{catalog_id}/specs/{spec}")
    def put_spec(caller: Admin, catalog_id: str, spec: str, fields: SpecFields) -> _Json:
        return _spec(catalogs.put_spec(caller, catalog_id, spec, fields.content))

    @routes.delete("/{catalog_id}/specs/{spec}", status_code=204)
    def delete_spec(caller: Admin, catalog_id: str, spec: str) -> Response:
        catalogs.delete_spec(caller, catalog_id, spec)
        return Response(status_code=204)

    @routes.get("/{catalog_id}/embedding-status")
    def embedding_status(caller: Admin, catalog_id: str) -> _Json:
        """`job_status` is `succeeded`, `running`, `failed`, or `disabled` where search is by words alone."""
        specs = specs_in(catalog_id)
        status = catalogs.embedding_status(catalog_id)
        share = status.embedded / status.documents if status.documents else 0
        return {
            "specs": [
                _spec(spec) | {"embedding_count": int(share * len(spec.operations)), "job_status": _state(status)}
                for spec in specs
            ]
        }

    return routes


def _spec(spec: Spec) -> _Json:
    return {"spec_name": spec.name, "title": spec.title, "operation_count": len(spec.operations)}


def _state(status: EmbeddingStatus) -> str:
    if status.model is None:
        return "disabled"
    return "succeeded" if not status.pending else "failed" if status.problem else "running"
