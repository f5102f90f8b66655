"""Writing pages. Whatever goes wrong, the form comes back with what was typed."""

import re
from dataclasses import astuple, dataclass, fields, replace
from typing import Any, Self

from fastapi import APIRouter, Depends, Response
from fastapi.responses import HTMLResponse, JSONResponse

from tacit.catalog.catalog import Catalog
from tacit.errors import Conflict, InvalidArguments, NotFound, TacitError
from tacit.pages import front_matter
from tacit.pages.drafts import text_list, tidied
from tacit.pages.editor import require_writer
from tacit.pages.merge import marked, merge_drafts
from tacit.pages.model import DuplicatePage, Page, PageDraft, Saved
from tacit.pages.services import PageServices
from tacit.portal.names import link_to, page_path
from tacit.portal.prose import Prose
from tacit.portal.screens.pages import as_yaml, changes, show_history
from tacit.portal.visit import SOURCE, Visit, Visiting
from tacit.server.routes.common import number

_COMPLETIONS = 8
_CONFLICT_MARK = re.compile(r"^<{7} saved|>{7} yours$", re.MULTILINE)
_MARK_LINE = re.compile(r"^(?:<{7} saved|={7}|>{7} yours)$", re.MULTILINE)
_DIVIDER = re.compile(r"(?<!\S)={7}(?!\S)")


@dataclass(frozen=True)
class _Typed:
    """A page as the form holds it: all text, with the front matter as YAML."""

    title: str
    slug: str
    summary: str
    tags: str
    body: str
    declarations: str

    @classmethod
    def read(cls, visit: Visit) -> Self:
        return cls(*(visit.value(field.name) for field in fields(cls)))

    @classmethod
    def of(cls, draft: PageDraft) -> Self:
        return cls(draft.title, draft.slug, draft.summary, ", ".join(draft.tags), draft.body, as_yaml(draft.properties))

    @property
    def text(self) -> str:
        return "\n".join(astuple(self))

    def draft(self) -> PageDraft:
        properties, rest = front_matter.split(f"---\n{self.declarations.strip()}\n---\n")
        if rest:
            raise InvalidArguments("The front matter is not YAML.", hint="Write it as `key: value` lines.")
        return PageDraft(self.title, self.body, self.slug, self.summary, tuple(text_list(self.tags)), properties)


class _Editor:
    def __init__(self, services: PageServices, prose: Prose) -> None:
        self._services = services
        self._prose = prose

    def show(
        self, visit: Visit, typed: _Typed, page: Page | None, base: int, error: TacitError | None = None, **more: Any
    ) -> Response:
        context = {"theirs": {}, "duplicates": error.candidates if isinstance(error, DuplicatePage) else [], **more}
        context["backlinks"] = self._services.graph.backlinks(visit.caller, page.id) if page else []
        preview = self._prose.html(visit.caller, _with_plain_marks(typed.body), page)
        return visit.show("page_edit.html", error, typed=typed, page=page, base=base, preview=preview, **context)

    def save(self, visit: Visit, key: str | None) -> Response:
        typed, base = _Typed.read(visit), number(visit.value("base_version"), 1, lowest=1)
        try:
            self._require_settled(visit, typed, key)
            saved = self._services.editor.save(
                visit.caller,
                typed.draft(),
                key=key,
                base_version=base if key else None,
                force_new=bool(visit.value("force_new")),
                change_summary=visit.value("change_summary")[:2000],
            )
        except TacitError as error:
            page = self._services.pages.find(visit.caller, key) if key else None
            if key and page is None:
                gone = NotFound("The page was deleted while you edited it.", hint="Save again to create it anew.")
                return self.show(visit, typed, None, base, gone)
            if page and "merged_body" in error.details:
                return self._show_conflict(visit, typed, page, base)
            return self.show(visit, typed, page, base, error)
        return visit.go(page_path(saved.page), _notice(saved))

    def version(self, visit: Visit, key: str, wanted: int) -> PageDraft:
        for version in self._services.pages.versions(visit.caller, key):
            if version.version == wanted:
                return version.draft
        raise NotFound(f"The page has no version {wanted}.")

    def _require_settled(self, visit: Visit, typed: _Typed, key: str | None) -> None:
        # A divider alone may also underline a heading, so it counts only if it is new since a clash.
        page = self._services.pages.find(visit.caller, key) if key and visit.value("clashed") else None
        divided = page and len(_DIVIDER.findall(typed.text)) > len(_DIVIDER.findall(_Typed.of(page.own).text))
        if divided or _CONFLICT_MARK.search(typed.text):
            raise InvalidArguments(
                "The page still has conflict marks.",
                hint="Keep what is right, and delete each <<<<<<< saved, ======= and >>>>>>> yours.",
            )

    def _show_conflict(self, visit: Visit, typed: _Typed, page: Page, base: int) -> Response:
        """The form now starts from the newer version, so it must hold that version's changes to every field."""
        started_from = self.version(visit, page.id, base)
        merged = merge_drafts(started_from, page.own, tidied(typed.draft()))
        saved, mine = _Typed.of(page.own), _Typed.of(merged.draft)
        both = {}
        for name in {name if hasattr(mine, name) else "declarations" for name in merged.conflicts} - {"body"}:
            text = marked(f"{getattr(saved, name)}\n", f"{getattr(mine, name)}\n").strip()
            both[name] = text.replace("\n", " ") if name in ("title", "slug") else text
        error = Conflict(
            f"Someone changed the same part of the {' and '.join(merged.conflicts)} while you edited. Nothing is lost.",
            hint="Keep what is right between the marks in each, then save again.",
        )
        theirs = changes(started_from, page.own)
        return self.show(visit, replace(mine, **both), page, page.version, error, theirs=theirs)


def _with_plain_marks(body: str) -> str:
    """For the preview, where Markdown would read conflict marks as a heading and a quotation."""
    return _MARK_LINE.sub(r"\n`\g<0>`\n", body) if _CONFLICT_MARK.search(body) else body


def _notice(saved: Saved) -> str:
    done = {"created": "Page created.", "updated": "Saved.", "unchanged": "Nothing had changed."}[saved.action]
    merged = " Your edit was merged with one that was saved meanwhile." if saved.merged else ""
    return f"{done}{merged} {saved.split_suggestion}".strip()


def _writer(visit: Visiting) -> None:
    require_writer(visit.caller)


def router(services: PageServices, catalog: Catalog, prose: Prose) -> APIRouter:
    routes, editor = APIRouter(dependencies=[Depends(_writer)]), _Editor(services, prose)

    @routes.get("/editor")
    def new(visit: Visiting) -> Response:
        """The address may fill in any field, and name the `term` that the page is to define."""
        typed = _Typed.read(visit)
        if term := visit.value("term"):
            typed = replace(typed, declarations=as_yaml({"terms": [term]}))
        return editor.show(visit, typed, None, 1)

    @routes.post("/editor")
    def create(visit: Visiting) -> Response:
        return editor.save(visit, None)

    @routes.post("/editor/preview")
    def preview(visit: Visiting) -> Response:
        return HTMLResponse(prose.html(visit.caller, _with_plain_marks(visit.value("body"))))

    @routes.get("/editor/links")
    def complete_link(visit: Visiting) -> Response:
        typed, caller = visit.value("q").strip(), visit.caller
        pages, _ = services.pages.browse(caller, q=typed, limit=10 * _COMPLETIONS)
        tables = catalog.browse(caller, contains=typed, limit=_COMPLETIONS).tables
        offers = {f"[[{page.slug}]]": (page.title, "page") for page in (*services.pages.nearest(caller, typed), *pages)}
        offers |= {link_to(table): (table.name, "table") for table in tables}
        # What has the typed text in its name comes before what only mentions it.
        best = sorted(offers.items(), key=lambda offer: typed.lower() not in f"{offer[0]} {offer[1][0]}".lower())
        return JSONResponse([{"text": text, "label": name, "kind": kind} for text, (name, kind) in best[:_COMPLETIONS]])

    @routes.get("/pages/{key}/edit")
    def edit(visit: Visiting, key: str) -> Response:
        page = services.pages.get(visit.caller, key)
        return editor.show(visit, _Typed.of(page.own), page, page.version)

    @routes.post("/pages/{key}/edit")
    def save(visit: Visiting, key: str) -> Response:
        return editor.save(visit, key)

    # The history's own address takes its form, so that a refusal can be reloaded.
    @routes.post("/pages/{key}/history")
    @routes.post("/pages/{key}/restore")
    def restore(visit: Visiting, key: str) -> Response:
        page, wanted = services.pages.get(visit.caller, key), number(visit.value("version"), 0)
        draft = editor.version(visit, key, wanted)
        seen = number(visit.value("base_version"), page.version)
        if seen != page.version:
            error = Conflict(
                "Someone saved the page after you opened its history. Nothing was restored.",
                hint="Read their change below, and restore again if you still want to.",
            )
            return show_history(visit, page, services.pages.versions(visit.caller, key), error)
        summary = f"Restored version {wanted}"
        saved = services.editor.save(visit.caller, draft, key=key, base_version=seen, change_summary=summary)
        return visit.go(page_path(saved.page), f"Restored version {wanted}.")

    @routes.post("/pages/{key}/delete")
    def delete(visit: Visiting, key: str) -> Response:
        page = services.pages.get(visit.caller, key)
        if number(visit.value("base_version"), page.version) != page.version:
            return visit.go(page_path(page), "Not deleted: someone saved the page after you opened it. Read it first.")
        services.editor.delete(visit.caller, key)
        return visit.go(f"/pages/{page.id}", "Page deleted.")

    @routes.post("/pages/{key}/undelete")
    def undelete(visit: Visiting, key: str) -> Response:
        return visit.go(page_path(services.deleted.restore(visit.caller, key, SOURCE)), "Page restored.")

    return routes
