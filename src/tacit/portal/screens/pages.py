"""Reading pages: the list, one page with its links, and its history."""

from typing import Any

from fastapi import APIRouter, Response

from tacit.definitions.registry import Definitions
from tacit.errors import NotFound, TacitError
from tacit.pages import front_matter
from tacit.pages.model import Page, PageDraft, PageVersion
from tacit.pages.services import PageServices
from tacit.portal.names import Names, page_path
from tacit.portal.prose import Prose
from tacit.portal.visit import Visit, Visiting
from tacit.portal.wiki import spelling
from tacit.review.services import ReviewServices
from tacit.review.targets import differences

_VERSIONS_SHOWN = 10


def router(
    services: PageServices, review: ReviewServices, definitions: Definitions, prose: Prose, names: Names
) -> APIRouter:
    routes, pages = APIRouter(prefix="/pages"), services.pages

    def show_missing(visit: Visit, key: str) -> Response:
        caller = visit.caller
        deleted = services.deleted.find(caller, key)
        slugs = [version.draft.slug for version in pages.versions_of(caller, deleted)] if deleted else []
        wanting = services.graph.wanting(caller, [key, deleted.id, deleted.title, *slugs] if deleted else [key])
        written = next((name for name in map(spelling, wanting.values()) if name not in ("", key)), "")
        error = NotFound(
            f"“{deleted.title}” was deleted" if deleted else f"There is no page “{written or key[:200]}” yet"
        )
        title = written or key.replace("-", " ").capitalize()
        context = {"key": key, "title": title, "deleted": deleted, "wanting": list(wanting)}
        return visit.show("page_missing.html", error, nearest=[] if deleted else pages.nearest(caller, key), **context)

    @routes.get("")
    def listing(visit: Visiting) -> Response:
        paging, caller = visit.paging(), visit.caller
        if visit.value("deleted"):
            return visit.show("pages_deleted.html", pages=services.deleted.latest(caller))
        found, total = pages.browse(
            caller, tag=visit.value("tag"), q=visit.value("q"), limit=paging.per_page, offset=paging.offset
        )
        troubled = pages.needing_review(caller) if caller.can_write_pages else []
        return visit.show("pages.html", pages=found, total=total, paging=paging, troubled=troubled)

    @routes.get("/{key}")
    def read(visit: Visiting, key: str) -> Response:
        caller = visit.caller
        page = pages.find(caller, key)
        if page is None:
            if named := pages.named(caller, key):
                return visit.go(page_path(named[0]))
            return show_missing(visit, key)
        links = services.graph.links(caller, [page.id])[page.id]
        about = list(dict.fromkeys([*page.entity_urns, *(link.urn for link in links if link.type != "knowledge_page")]))
        return visit.show(
            "page.html",
            page=page,
            body=prose.html(caller, page.body, page),
            flags=[prose.html(caller, flag) for flag in page.flags],
            links=[link for link in links if link.type == "knowledge_page"],
            backlinks=services.graph.backlinks(caller, page.id),
            suggested=services.suggestions.of(caller, [page]).get(page.id, []),
            definitions=[] if page.withheld else definitions.of(caller, [page.reference]).get(page.reference, []),
            changesets=review.changesets.page_lineage(caller, page.id)["changesets"],
            about=list(dict.fromkeys(names.of(caller, about).values())),
            facts=list(names.of(caller, page.fact_references).values()),
        )

    @routes.get("/{key}/history")
    def history(visit: Visiting, key: str) -> Response:
        caller = visit.caller
        page = pages.find(caller, key) or services.deleted.find(caller, key) or pages.get(caller, key)
        return show_history(visit, page, pages.versions_of(caller, page))

    return routes


def show_history(visit: Visit, page: Page, versions: list[PageVersion], error: TacitError | None = None) -> Response:
    paging = visit.paging(_VERSIONS_SHOWN)
    earlier: list[PageVersion | None] = [*versions[1:], None]
    pairs = list(zip(versions, earlier, strict=False))[paging.offset : paging.offset + paging.per_page]
    steps = [(version, changes(before.draft if before else None, version.draft)) for version, before in pairs]
    return visit.show("page_history.html", error, page=page, steps=steps, total=len(versions), paging=paging)


def changes(before: PageDraft | None, after: PageDraft) -> dict[str, tuple[Any, Any]]:
    return differences(_parts(before) if before else {}, _parts(after))


def as_yaml(properties: dict[str, Any] | None) -> str:
    fenced = front_matter.join(properties, "").strip() if properties else ""
    return fenced.removeprefix("---").removesuffix("---").strip()


def _parts(draft: PageDraft) -> dict[str, Any]:
    """As the editor shows them."""
    plain = {name: getattr(draft, name) for name in ("title", "slug", "summary", "tags", "body", "references")}
    return plain | {"front matter": as_yaml(draft.properties)}
