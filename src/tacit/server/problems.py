"""HTTP errors, as application/problem+json."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from tacit.config import Settings
from tacit.errors import TacitError

RESOURCE_METADATA_PATH = "/.well-known/oauth-protected-resource"


def public_url(settings: Settings, request: Request) -> str:
    return settings.server.public_url or f"{request.url.scheme}://{request.url.netloc}"


def problem(
    status: int, detail: str, extra: Mapping[str, Any] | None = None, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    detail = detail[:4000].encode(errors="replace").decode()
    body = {**(extra or {}), "type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    return JSONResponse(body | {"detail": detail}, status, headers, media_type="application/problem+json")


def problem_of(error: TacitError, settings: Settings, request: Request) -> JSONResponse:
    headers = {}
    if error.http_status == HTTPStatus.UNAUTHORIZED:
        headers["WWW-Authenticate"] = "Bearer"
        if settings.auth.oidc.enabled:
            resource = "" if request.url.path == "/" else "/mcp"
            metadata = public_url(settings, request) + RESOURCE_METADATA_PATH + resource
            headers["WWW-Authenticate"] += f' resource_metadata="{metadata}"'
    return problem(error.http_status, str(error), error.details, headers)


def render_errors_as_problems(api: FastAPI, settings: Settings) -> None:
    @api.exception_handler(TacitError)
    async def ours(request: Request, error: TacitError) -> JSONResponse:
        return problem_of(error, settings, request)

    @api.exception_handler(HTTPException)
    async def routing(_request: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, str(error.detail), headers=error.headers)

    @api.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> JSONResponse:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:8]]
        return problem(HTTPStatus.BAD_REQUEST, "; ".join(faults))

    @api.exception_handler(Exception)
    async def crashed(_request: Request, _error: Exception) -> JSONResponse:
        return problem(HTTPStatus.INTERNAL_SERVER_ERROR, "Tacit failed on this request. The cause is in its log.")
