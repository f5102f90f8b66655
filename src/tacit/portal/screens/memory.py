"""A person's own memories: see, correct, share and forget them."""

from fastapi import APIRouter, Response

from tacit.errors import InvalidArguments, NotFound, TacitError
from tacit.memory.editing import FactEdit
from tacit.memory.manage import MyMemory
from tacit.portal.fact_parts import part_texts
from tacit.portal.names import Names
from tacit.portal.visit import Visit, Visiting
from tacit.server.routes.common import number

_TABS = {"active": "Remembered", "superseded": "Replaced", "archived": "Forgotten or rejected"}


def router(mine: MyMemory, names: Names) -> APIRouter:
    routes = APIRouter(prefix="/memory")

    def show(visit: Visit, error: TacitError | None = None, failed: str = "") -> Response:
        paging, tab = visit.paging(), visit.value("tab") if visit.value("tab") in _TABS else "active"
        found, total = mine.browse(visit.caller, status=tab, limit=paging.per_page, offset=paging.offset)
        named = names.of(visit.caller, (urn for memory in found for urn in memory.view.entity_urns))
        context = {
            "memories": [(each, part_texts(each.fact.latest)) for each in found],
            "total": total,
            "paging": paging,
            "tabs": _TABS,
            "tab": tab,
            "names": named,
        }
        return visit.show("memory.html", error, failed=failed, **context)

    def update(visit: Visit, edit: FactEdit, done: str) -> str:
        fact = mine.update(visit.caller, visit.value("id"), edit, revision=number(visit.value("revision"), 0))
        return f"{done} Others get the change once it is reviewed." if fact.has_pending_edit else done

    @routes.get("")
    def listing(visit: Visiting) -> Response:
        return show(visit)

    @routes.post("")
    def change(visit: Visiting) -> Response:
        caller, id_ = visit.caller, visit.value("id")
        try:
            match visit.value("action"):
                case "correct":
                    if not (content := visit.value("content").strip()):
                        raise InvalidArguments("The wording is empty.", hint="Write it, or forget the memory.")
                    done = update(visit, FactEdit(content), "Corrected.")
                case "settle":
                    done = update(visit, FactEdit(keep=visit.values("keep"), drop=visit.values("drop")), "Saved.")
                case "submit":
                    mine.submit(caller, id_)
                    done = "Sent for review."
                case "forget":
                    done = "Your edit was withdrawn." if mine.forget(caller, id_).is_live else "Forgotten."
                case _:
                    raise NotFound("There is no such action.")
        except TacitError as error:
            return show(visit, error, id_)
        return visit.go("/memory", done, page=visit.value("page"))

    return routes
