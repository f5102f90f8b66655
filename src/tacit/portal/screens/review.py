"""The review queue: read a fact beside the change that it would make, and decide."""

from dataclasses import dataclass, replace

from fastapi import APIRouter, Response

from tacit.audit.log import AuditLog
from tacit.catalog.catalog import Catalog
from tacit.errors import Conflict, InvalidArguments, NotFound, TacitError
from tacit.memory.manage import FactEdit
from tacit.memory.model import AWAITING_REVIEW, Status
from tacit.portal.names import Names
from tacit.portal.rendering import counted
from tacit.portal.visit import SOURCE, Visit, Visiting
from tacit.review.decisions import in_bulk
from tacit.review.insights import InsightFilter
from tacit.review.promotion import Applied, Promotion
from tacit.review.services import ReviewServices

_PAGE_SIZE = 50
_TABS: dict[str, tuple[Status, ...]] = {
    "waiting": AWAITING_REVIEW,
    "applied": (Status.APPLIED,),
    "retired": (Status.REJECTED, Status.RETRACTED, Status.SUPERSEDED),
}
_DONE = {"apply": "Applied", "approve": "Approved", "reject": "Rejected", "retract": "Retracted"}


@dataclass(frozen=True)
class Preview:
    """What applying a fact would change, or why it can't be applied so."""

    promotion: Promotion | None = None
    applied: Applied | None = None
    problem: TacitError | None = None

    @property
    def targets(self) -> list[str]:
        return [difference.target for difference in self.applied.differences] if self.applied else []


class _Desk:
    def __init__(self, review: ReviewServices, audit: AuditLog, catalog: Catalog, names: Names) -> None:
        self._review = review
        self._audit = audit
        self._catalog = catalog
        self._names = names

    def show(self, visit: Visit, id_: str = "", error: TacitError | None = None) -> Response:
        caller, insights, paging = visit.caller, self._review.insights, visit.paging(_PAGE_SIZE)
        insight = insights.get(caller, id_) if id_ else None
        own_tab = next((tab for tab, states in _TABS.items() if insight and insight.fact.status in states), "")
        tab = own_tab or (visit.value("tab") if visit.value("tab") in _TABS else "waiting")
        wanted = InsightFilter(_TABS[tab], entity=visit.value("on"), oldest_first=tab == "waiting")
        queue, total = insights.browse(caller, wanted, limit=paging.per_page, offset=paging.offset)
        if not queue and total:
            return visit.go(f"/review/{id_}".rstrip("/"), tab=tab, on=visit.value("on"))
        if queue and not insight:
            insight = insights.get(caller, queue[0].fact.id)
        by_status = insights.by_status(caller)
        counts = {name: sum(by_status.get(state.value, 0) for state in states) for name, states in _TABS.items()}
        context = {"queue": queue, "total": total, "paging": paging, "tab": tab, "counts": counts, "insight": insight}
        context["place"] = _place(visit)
        if insight is None:
            return visit.show("review.html", error, **context)

        fact = insight.fact
        ids = [each.fact.id for each in queue]
        at = ids.index(fact.id) if fact.id in ids else len(ids)
        preview = self.preview(visit, fact.id) if fact.status in AWAITING_REVIEW else Preview()
        tables = self._catalog.tables(caller, (link.urn for link in insight.links))
        return visit.show(
            "review.html",
            error,
            **context,
            following=next(iter(ids[at + 1 :] + ids[:at]), ""),
            preview=preview,
            filed_on=[tables[link.urn].name if link.urn in tables else link.urn for link in insight.links],
            calls=[self._audit.get(caller, call) for call in fact.calls],
            definitions=insight.to_json().get("definitions", []),
            history=self._review.provenance.history(caller, fact.id),
            served=insights.served_to(caller, fact.id).users if caller.is_admin and fact.shared else None,
            names=self._names.of(caller, [*(link.urn for link in insight.links), *preview.targets]),
        )

    def show_previews(self, visit: Visit, ids: list[str]) -> Response:
        previews = [(self._review.insights.get(visit.caller, id_), self.preview(visit, id_)) for id_ in ids]
        names = self._names.of(visit.caller, (target for _, preview in previews for target in preview.targets))
        return visit.show("review_bulk.html", previews=previews, names=names)

    def preview(self, visit: Visit, id_: str) -> Preview:
        try:
            promotion = self._promotion(visit, id_)
            return Preview(promotion, self._review.promoter.preview(visit.caller, promotion))
        except TacitError as problem:
            return Preview(problem=problem)

    def decide(self, visit: Visit, action: str, id_: str, revision: str) -> None:
        """`revision` is the wording that the reviewer read."""
        caller, review, notes = visit.caller, self._review, visit.value("notes")
        latest = review.provenance.history(caller, id_).revisions[-1]
        if revision != str(latest.number):
            raise Conflict("The fact was changed after you read it. Nothing was done.", hint="Read it again.")
        match action:
            case "apply":
                promotion = replace(self._promotion(visit, id_), seen={id_: latest.number}, review_notes=notes)
                review.promoter.apply(caller, replace(promotion, override=visit.value("override")), source=SOURCE)
            case "approve":
                review.decisions.approve(caller, id_, notes, source=SOURCE)
            case "reject":
                review.decisions.reject(caller, id_, notes, source=SOURCE)
            case "retract":
                review.reversal.retract(caller, [id_], notes, source=SOURCE)
            case "edit":
                term = visit.value("term").strip()
                edit = FactEdit(visit.value("content"), term="" if term == latest.term else term)
                review.decisions.edit(caller, id_, edit, source=SOURCE)
            case "refile":
                entities = [line.strip() for line in visit.value("entities").split("\n") if line.strip()]
                review.decisions.refile(caller, id_, entities, source=SOURCE)
            case _:
                raise NotFound("There is no such decision.")

    def _promotion(self, visit: Visit, id_: str) -> Promotion:
        entity, slug = visit.value("table").strip(), visit.value("slug").strip()
        if entity and slug:
            raise InvalidArguments("A fact goes on a table or on a page, not both.", hint="Clear one of them.")
        proposed = self._review.proposals.propose(visit.caller, id_, entity=entity, slug=slug)
        return replace(proposed, replace=bool(visit.value("replace")), keep_both=bool(visit.value("keep_both")))


def _place(visit: Visit) -> dict[str, str]:
    """Where in the queue the reviewer is."""
    return {name: visit.value(name) for name in ("on", "page")}


def router(review: ReviewServices, audit: AuditLog, catalog: Catalog, names: Names) -> APIRouter:
    routes, desk = APIRouter(prefix="/review"), _Desk(review, audit, catalog, names)

    @routes.get("")
    def queue(visit: Visiting) -> Response:
        return desk.show(visit)

    @routes.post("")
    def decide_several(visit: Visiting) -> Response:
        """Each `fact` is an id and the revision that was read."""
        chosen = dict(fact.partition(":")[::2] for fact in visit.values("fact"))
        action = visit.value("action")
        if not 0 < len(chosen) <= _PAGE_SIZE or action not in ("preview", "apply", "approve", "reject"):
            return desk.show(visit, error=InvalidArguments(f"Select 1 to {_PAGE_SIZE} facts, then a decision."))
        if action == "preview":
            return desk.show_previews(visit, list(chosen))
        refusals = in_bulk(chosen, lambda id_: desk.decide(visit, action, id_, chosen[id_]))
        done = f"{_DONE[action]} {counted(len(chosen) - len(refusals), 'fact')}."
        if refusals:
            reasons = " ".join(dict.fromkeys(error.message for error in refusals.values()))
            return desk.show(visit, error=Conflict(f"{done} Left as they were: {len(refusals)}.", hint=reasons))
        return visit.go("/review", done, **_place(visit))

    @routes.get("/{id_}")
    def fact(visit: Visiting, id_: str) -> Response:
        return desk.show(visit, id_)

    @routes.post("/{id_}")
    def decide(visit: Visiting, id_: str) -> Response:
        action = visit.value("action")
        try:
            desk.decide(visit, action, id_, visit.value("revision"))
        except TacitError as error:
            return desk.show(visit, id_, error)
        place = _place(visit)
        if action not in _DONE:
            return visit.go(f"/review/{id_}", "Saved.", **place)
        return visit.go(f"/review/{visit.value('following')}".rstrip("/"), f"{_DONE[action]} 1 fact.", **place)

    return routes
