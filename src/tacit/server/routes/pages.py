"""Knowledge pages and their graph over HTTP."""

from dataclasses import asdict, replace
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, model_validator

from tacit.access.caller import Caller
from tacit.clock import rfc3339
from tacit.errors import InvalidArguments
from tacit.pages.citations import PAGE, cite
from tacit.pages.editor import require_writer
from tacit.pages.model import DuplicatePage, Page, PageDraft, Saved
from tacit.pages.services import PageServices
from tacit.review.services import ReviewServices
from tacit.server.routes.common import SignedIn, flag, number
from tacit.text.output import without_empty

_Json = dict[str, Any]
_DECLARATIONS = ("terms", "definitions", "units", "check")
# A client may send back the page that it read.
_READ_ONLY = frozenset(
    {"id", "origin", "created_by", "created_email", "updated_by", "created_at", "updated_at", "builtin", "standing"}
    | {"flags", "own", "merged", "references_dropped", "split_suggestion"}
)


class PageFields(BaseModel):
    """`terms`, `definitions`, `units` and `check` set that key of the front matter; null removes it."""

    model_config = ConfigDict(extra="forbid")

    slug: str | None = None
    title: str | None = None
    summary: str | None = None
    body: str | None = None
    tags: list[str] | None = None
    references: list[str] | None = None
    properties: _Json | None = Field(default=None, description="The whole front matter. Left out, it is kept.")
    terms: list[str] | None = None
    definitions: list[_Json] | None = None
    units: list[_Json] | _Json | None = None
    check: _Json | None = None
    change_summary: str = Field(default="", max_length=2_000)
    force_new: bool = False

    @model_validator(mode="before")
    @classmethod
    def _without_read_only(cls, given: Any) -> Any:
        return (
            {key: value for key, value in given.items() if key not in _READ_ONLY} if isinstance(given, dict) else given
        )

    def draft(self, front_matter: _Json | None = None) -> PageDraft:
        properties = self.properties
        if declared := {key: getattr(self, key) for key in _DECLARATIONS if key in self.model_fields_set}:
            properties = {**((front_matter if properties is None else properties) or {}), **declared}
        return PageDraft(
            title=self.title or "",
            body=self.body or "",
            slug=self.slug or "",
            summary=self.summary or "",
            tags=tuple(self.tags or ()),
            properties=properties,
            references=None if self.references is None else tuple(self.references),
        )


class PageUpdate(PageFields):
    section: str | None = Field(default=None, description="A heading. `body` then replaces only what is under it.")
    base_version: int | None = Field(default=None, ge=1, le=2**31 - 1, description="The version that was edited.")
    current_version: int | None = Field(default=None, ge=1, le=2**31 - 1, description="Read as `base_version`.")


class AttachedReferences(BaseModel):
    model_config = ConfigDict(extra="forbid")

    refs: list[str | _Json]


def router(services: PageServices, review: ReviewServices) -> APIRouter:
    routes = APIRouter(tags=["pages"])
    # Fixed paths first, so that they are not taken for a slug.
    for part in (_collection(services), _reports(services), _single(services), _related(services, review)):
        routes.include_router(part, prefix="/knowledge-pages")
    return routes


def _collection(services: PageServices) -> APIRouter:
    routes = APIRouter()

    @routes.get("")
    def list_pages(caller: SignedIn, tag: str = "", q: str = "", limit: str = "", offset: str = "") -> _Json:
        size, start = number(limit, 50, lowest=1), number(offset, 0)
        size = size if size <= 100 else 20
        found, total = services.pages.browse(caller, tag=tag, q=q, limit=size, offset=start)
        return {"pages": [_page(page) for page in found], "total": total, "limit": size, "offset": start}

    @routes.post("", status_code=201, response_model=None)
    def create_page(caller: SignedIn, fields: PageFields) -> _Json | JSONResponse:
        try:
            saved = services.editor.save(
                caller, fields.draft(), force_new=fields.force_new, change_summary=fields.change_summary
            )
        except DuplicatePage as duplicate:
            return JSONResponse(duplicate.to_json(), status_code=409)
        return _saved(saved)

    @routes.get("/search")
    def search_pages(caller: SignedIn, q: str = "", limit: str = "") -> list[_Json]:
        if not q.strip():
            raise InvalidArguments("Give the text to search for as q.")
        found = services.pages.search(caller, q, limit=min(number(limit, 10, lowest=1), 100))
        return [{"page": _page(page), "score": round(score, 4)} for page, score in found]

    return routes


def _reports(services: PageServices) -> APIRouter:
    routes = APIRouter()

    def window(limit: str, offset: str) -> dict[str, int]:
        return {"limit": min(number(limit, 50, lowest=1), 500), "offset": number(offset, 0)}

    @routes.get("/graph")
    def overview(caller: SignedIn, tag: str = "", limit: str = "") -> _Json:
        return asdict(services.maps.overview(caller, tag=tag, limit=number(limit, 150, lowest=1)))

    @routes.get("/backlinks")
    def pages_citing(caller: SignedIn, urn: str = "") -> _Json:
        citation = cite(urn)
        if citation is None:
            raise InvalidArguments("Give an urn:li: or mcp: reference as urn.")
        if citation.type == PAGE:
            return _backlinks(services, caller, urn)
        return {"pages": [page.label.to_json() for page in services.pages.citing(caller, [urn], limit=200)]}

    @routes.get("/broken-links")
    def broken_links(caller: SignedIn, limit: str = "", offset: str = "") -> _Json:
        links, total = services.graph.broken(caller, **window(limit, offset))
        return {"links": [{"page": page.to_json(), "written": written} for page, written in links], "total": total}

    @routes.get("/orphans")
    def orphans(caller: SignedIn, limit: str = "", offset: str = "") -> _Json:
        found, total = services.graph.orphans(caller, **window(limit, offset))
        return {"pages": [page.to_json() for page in found], "total": total}

    @routes.get("/suggested-edges")
    def suggested_edges(caller: SignedIn, limit: str = "", offset: str = "") -> _Json:
        """`limit` and `offset` count the pages that are read, not the edges."""
        found, total = services.pages.browse(caller, tag="", q="", **window(limit, offset))
        suggested = services.suggestions.of(caller, found)
        edges = [
            {"page": page.label.to_json(), "mentions": target.to_json()}
            for page in found
            for target in suggested.get(page.id, ())
        ]
        return {"edges": edges, "total_pages": total}

    @routes.get("/needing-review")
    def needing_review(caller: SignedIn) -> _Json:
        found = services.pages.needing_review(caller)
        return {"pages": [{**page.label.to_json(), **_state(page)} for page in found], "total": len(found)}

    return routes


def _single(services: PageServices) -> APIRouter:
    routes = APIRouter()

    @routes.get("/{key}")
    def get_page(caller: SignedIn, key: str, own: str = "") -> _Json:
        """`own=true` adds, for editors, the text as stored: without placed facts, and even if it is withheld."""
        page = services.pages.get(caller, key)
        if not flag(own):
            return _page(page)
        require_writer(caller)
        return (
            _page(page)
            | {"own": asdict(page.own)}
            | ({"standing": page.standing.for_review()} if page.standing else {})
        )

    @routes.put("/{key}")
    def update_page(caller: SignedIn, key: str, fields: PageUpdate) -> _Json:
        require_writer(caller)
        saved = services.editor.save(
            caller,
            fields.draft(services.pages.get(caller, key).own.properties),
            key=key,
            section=fields.section,
            base_version=fields.base_version or fields.current_version,
            change_summary=fields.change_summary,
        )
        return _saved(saved)

    @routes.delete("/{key}", status_code=204)
    def delete_page(caller: SignedIn, key: str) -> Response:
        services.editor.delete(caller, key)
        return Response(status_code=204)

    @routes.get("/{key}/versions")
    def versions(caller: SignedIn, key: str) -> _Json:
        history = services.pages.versions(caller, key)
        return {"versions": [version.to_json() for version in history], "total": len(history)}

    return routes


def _related(services: PageServices, review: ReviewServices) -> APIRouter:
    routes = APIRouter()

    @routes.get("/{key}/refs")
    def references(caller: SignedIn, key: str) -> _Json:
        page = services.pages.get(caller, key)
        refs = {"refs": [link.to_json() for link in services.graph.links(caller, [page.id])[page.id]]}
        suggested = services.suggestions.of(caller, [page]).get(page.id)
        return refs | ({"suggested": [label.to_json() for label in suggested]} if suggested else {})

    @routes.put("/{key}/refs")
    def attach_references(caller: SignedIn, key: str, given: AttachedReferences) -> _Json:
        """Replaces the references attached by hand. Those in the text, and promoted ones, stay."""
        require_writer(caller)
        manual = (ref for ref in given.refs if isinstance(ref, str) or ref.get("source", "manual") == "manual")
        urns = tuple(ref if isinstance(ref, str) else str(ref.get("urn", "")) for ref in manual)
        for urn in urns:
            if cite(urn) is None:
                raise InvalidArguments(
                    f"A page cannot cite {urn[:200]!r}.", hint="Give urn:li: references, pages or connections."
                )
        page = services.pages.get(caller, key)
        draft = replace(page.own, references=urns)
        services.editor.save(caller, draft, key=page.id, base_version=page.version, change_summary="Set references")
        return references(caller, page.id)

    @routes.get("/{key}/lineage")
    def lineage(caller: SignedIn, key: str) -> _Json:
        return review.changesets.page_lineage(caller, services.pages.get(caller, key).id)

    @routes.get("/{key}/backlinks")
    def backlinks(caller: SignedIn, key: str) -> _Json:
        return _backlinks(services, caller, key)

    @routes.get("/{key}/graph")
    def neighbourhood(caller: SignedIn, key: str, depth: str = "", limit: str = "") -> _Json:
        return asdict(
            services.maps.neighbourhood(caller, key, depth=number(depth, 1), limit=number(limit, 100, lowest=1))
        )

    return routes


def _backlinks(services: PageServices, caller: Caller, key: str) -> _Json:
    return {"pages": [page.to_json() for page in services.graph.backlinks(caller, services.pages.get(caller, key).id)]}


def _page(page: Page) -> _Json:
    optional = {
        "slug": page.slug,
        "summary": page.summary,
        "created_by": page.created_by,
        "created_email": page.created_email,
        "updated_by": page.updated_by,
    }
    return {
        "id": page.id,
        "title": page.title,
        "body": page.body,
        "tags": list(page.tags),
        "origin": page.origin,
        "current_version": page.version,
        "created_at": rfc3339(page.created_at),
        "updated_at": rfc3339(page.updated_at),
        **without_empty(optional),
        **_state(page),
    }


def _state(page: Page) -> _Json:
    state = {"standing": page.standing and page.standing.to_json(), "flags": list(page.flags)}
    return without_empty(state)


def _saved(saved: Saved) -> _Json:
    more = {
        "standing": saved.page.standing and saved.page.standing.for_review(),
        "merged": saved.merged,
        "references_dropped": list(saved.references_dropped),
        "split_suggestion": saved.split_suggestion,
    }
    return _page(saved.page) | without_empty(more)
