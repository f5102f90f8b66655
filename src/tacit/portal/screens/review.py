"""The review queue: read a fact beside the change that it would make, and decide."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fastapi import APIRouter, Response

from tacit.audit.log import AuditLog
from tacit.catalog.catalog import Catalog
from tacit.errors import Conflict, InvalidArguments, NotFound, TacitError
from tacit.memory.editing import FactEdit
from tacit.memory.model import AWAITING_REVIEW, Revision, Status
from tacit.portal.fact_parts import part_texts
from tacit.portal.names import Names
from tacit.portal.rendering import in_plain_words
from tacit.portal.visit import SOURCE, Visit, Visiting
from tacit.review.bulk import apply_each
from tacit.review.decisions import in_bulk
from tacit.review.insights import Insight, InsightFilter
from tacit.review.promotion import Applied, Promotion
from tacit.review.publisher import rivals_among
from tacit.review.services import ReviewServices
from tacit.text.terms import term_key
from tacit.text.words import counted
from tacit.text.yaml_text import read_yaml
from tacit.tools.memory import EditArguments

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


@dataclass(frozen=True)
class _Desk:
    _review: ReviewServices
    _audit: AuditLog
    _catalog: Catalog
    _names: Names

    def show(self, visit: Visit, id_: str = "", error: TacitError | None = None) -> Response:
        caller, insights, paging = visit.caller, self._review.insights, visit.paging(_PAGE_SIZE)
        insight = insights.get(caller, id_) if id_ else None
        own_tab = next((tab for tab, states in _TABS.items() if insight and insight.fact.status in states), "")
        tab = own_tab or (visit.value("tab") if visit.value("tab") in _TABS else "waiting")
        wanted = InsightFilter(_TABS[tab], entity=visit.value("on"), oldest_first=tab == "waiting")
        queue, total = insights.browse(caller, wanted, limit=paging.per_page, offset=paging.offset)
        if not queue and total and error:
            paging = replace(paging, page=1)
            queue, _ = insights.browse(caller, wanted, limit=paging.per_page)
        if queue and not insight:
            insight = insights.get(caller, queue[0].fact.id)
        counts = {
            name: insights.browse(caller, replace(wanted, statuses=states), limit=0)[1]
            for name, states in _TABS.items()
        }
        context = {"queue": queue, "total": total, "paging": paging, "tab": tab, "counts": counts, "insight": insight}
        context |= {"place": _place(visit), "rivals": self._review.neighbours.rival_definitions(caller)}
        if insight is None:
            return visit.show("review.html", error, **context)

        fact = insight.fact
        ids = [each.fact.id for each in queue]
        at = ids.index(fact.id) if fact.id in ids else len(ids)
        preview = self.preview(visit, fact.id) if fact.status in AWAITING_REVIEW else Preview()
        nearby = [each.reference for each in insight.neighbours]
        tables = self._catalog.tables(caller, (link.urn for link in insight.links))
        source = [insight.evidence.owner] if insight.evidence and insight.evidence.owner else []
        return visit.show(
            "review.html",
            error,
            **context,
            following=next(iter(ids[at + 1 :] + ids[:at]), ""),
            preview=preview,
            filed_on=[tables[link.urn].name if link.urn in tables else link.urn for link in insight.links],
            calls=[self._audit.get(caller, call) for call in fact.calls],
            parts=part_texts(fact.latest),
            history=self._review.provenance.history(caller, fact.id),
            served=insights.served_to(caller, fact.id).users if caller.is_admin and fact.shared else None,
            names=self._names.of(caller, [*(link.urn for link in insight.links), *preview.targets, *nearby, *source]),
        )

    def show_previews(self, visit: Visit, ids: list[str], error: TacitError | None = None) -> Response:
        insights = [self._review.insights.get(visit.caller, id_) for id_ in ids]
        rivals = rivals_among([insight.fact for insight in insights])
        ready, left = [], defaultdict(list)
        for insight in insights:
            preview = self.preview(visit, insight.fact.id)
            if obstacle := _obstacle(insight, preview, has_rival=insight.fact.id in rivals):
                left[obstacle].append(insight.fact)
            else:
                ready.append((insight, preview))
        names = self._names.of(visit.caller, (target for _, preview in ready for target in preview.targets))
        return visit.show("review_bulk.html", error, previews=ready, left=left, names=names, place=_place(visit))

    def show_rejections(self, visit: Visit, ids: list[str]) -> Response:
        found = self._review.insights.describe(visit.caller, self._review.reviewers.insights(visit.caller, ids))
        return visit.show("review_reject.html", insights=found, place=_place(visit))

    def preview(self, visit: Visit, id_: str) -> Preview:
        try:
            promotion = self._promotion(visit, id_)
            return Preview(promotion, self._review.promoter.preview(visit.caller, promotion))
        except TacitError as problem:
            return Preview(problem=problem)

    def decide_all(self, visit: Visit, action: str, chosen: dict[str, str]) -> dict[str, TacitError]:
        """`chosen` has, by id, the revision that was read and any state after a colon. Returns the refusals."""
        read = {id_: value.partition(":") for id_, value in chosen.items()}
        if action != "apply":
            return in_bulk(read, lambda id_: self.decide(visit, action, id_, read[id_][0], read[id_][2]))
        refusals = in_bulk(read, lambda id_: self._revision(visit, id_, read[id_][0]))
        states = {id_: state for id_, (_, _, state) in read.items() if id_ not in refusals}
        return refusals | apply_each(self._review, visit.caller, states, partial(self._promotion, visit), SOURCE)

    def decide(self, visit: Visit, action: str, id_: str, revision: str, state: str) -> None:
        """`revision` and `state` are those that the reviewer read."""
        caller, review, notes = visit.caller, self._review, visit.value("notes")
        latest = self._revision(visit, id_, revision)
        match action:
            case "apply":
                promotion = replace(self._promotion(visit, id_), seen={id_: latest.number}, review_notes=notes)
                promotion = replace(promotion, override=visit.value("override"), state=state)
                review.promoter.apply(caller, promotion, source=SOURCE)
            case "approve":
                review.decisions.approve(caller, id_, notes, state=state, source=SOURCE)
            case "reject":
                review.decisions.reject(caller, id_, notes, state=state, source=SOURCE)
            case "retract":
                review.reversal.retract(caller, [id_], notes, state=state, source=SOURCE)
            case "reopen":
                review.decisions.reopen(caller, id_, source=SOURCE)
            case "edit":
                review.decisions.edit(caller, id_, _edit_in(visit, latest), source=SOURCE)
            case "supersede":
                review.decisions.edit(caller, id_, FactEdit(supersedes=visit.value("other")), source=SOURCE)
            case "refile":
                entities = [line.strip() for line in visit.value("entities").split("\n") if line.strip()]
                review.decisions.refile(caller, id_, entities, source=SOURCE)
            case _:
                raise NotFound("There is no such decision.")

    def _revision(self, visit: Visit, id_: str, read: str) -> Revision:
        latest = self._review.insights.shown_revision(visit.caller, self._review.reviewers.insight(visit.caller, id_))
        if read != str(latest.number):
            raise Conflict("The fact was changed after you read it. Nothing was done.", hint="Read it again.")
        return latest

    def _promotion(self, visit: Visit, id_: str) -> Promotion:
        entity, slug = visit.value("table").strip(), visit.value("slug").strip()
        if entity and slug:
            raise InvalidArguments("A fact goes on a table or on a page, not both.", hint="Clear one of them.")
        proposed = self._review.proposals.propose(visit.caller, id_, entity=entity, slug=slug)
        return replace(proposed, replace=bool(visit.value("replace")), keep_both=bool(visit.value("keep_both")))


def _obstacle(insight: Insight, preview: Preview, *, has_rival: bool) -> str:
    """Why a fact can't be applied along with others."""
    if insight.fact.status not in AWAITING_REVIEW:
        return "Already decided."
    if preview.problem:
        return in_plain_words(str(preview.problem))
    if has_rival:
        return f"Conflict: several of these define “{insight.fact.latest.term}”, so each must be decided alone."
    if not insight.may_approve:
        return "Taught by you, so another reviewer must apply them."
    return "The check fails, so each must be decided alone." if insight.standing and insight.standing.refuted else ""


def _edit_in(visit: Visit, revision: Revision) -> FactEdit:
    """The form sends every field. Only those that were changed are part of the edit."""
    given: dict[str, Any] = {"content": visit.value("content"), "drop": []}
    if visit.values("content") and not given["content"].strip():
        raise InvalidArguments("The wording is empty.", hint="Write it, or reject the fact.")
    if (term := visit.value("term").strip()) != revision.term:
        given["term"] = term
        given["drop"] += ["term"] if visit.values("term") and not term and revision.stated.term else []
    for part, shown in part_texts(revision).items():
        text = visit.value(part).strip()
        if text and text != shown:
            given[part] = read_yaml(text)
        elif shown and not text and visit.values(part):
            given["drop"].append(part)
    return EditArguments.read(given | {"keep": [part for part in visit.values("keep") if part not in given["drop"]]})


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
        """Each `fact` is an id, the revision that was read and its state, with colons between them."""
        chosen = dict(fact.partition(":")[::2] for fact in visit.values("fact"))
        action = visit.value("action")
        if not 0 < len(chosen) <= _PAGE_SIZE or action not in ("preview", "ask_reason", "apply", "approve", "reject"):
            return desk.show(visit, error=InvalidArguments(f"Select 1 to {_PAGE_SIZE} facts, then a decision."))
        if action == "preview":
            return visit.go("/review/several", fact=list(chosen), **_place(visit))
        if action == "ask_reason":
            return visit.go("/review/several", fact=list(chosen), reject=1, **_place(visit))
        refusals = desk.decide_all(visit, action, chosen)
        done = f"{_DONE[action]} {counted(len(chosen) - len(refusals), 'fact')}."
        if refusals:
            reasons = " ".join(dict.fromkeys(in_plain_words(error.message) for error in refusals.values()))
            error = Conflict(f"{done} Left as they were: {len(refusals)}.", hint=reasons)
            changed = [id_ for id_, refusal in refusals.items() if isinstance(refusal, Conflict)]
            if action == "apply" and changed:
                return desk.show_previews(visit, changed, error)
            return desk.show(visit, error=error)
        return visit.go("/review", done, **_place(visit))

    @routes.get("/conflicts")
    def conflicts(visit: Visiting) -> Response:
        paging, found = visit.paging(), review.neighbours.rival_definitions(visit.caller)
        found.sort(key=lambda rival: term_key(rival.definition.term))
        rivals = found[paging.offset : paging.offset + paging.per_page]
        sides = (side.reference for rival in rivals for side in (rival, rival.in_force) if side)
        context = {"rivals": rivals, "total": len(found), "paging": paging, "names": names.of(visit.caller, sides)}
        return visit.show("review_conflicts.html", **context)

    @routes.get("/several")
    def confirm_several(visit: Visiting) -> Response:
        ids = visit.values("fact")[:_PAGE_SIZE]
        return desk.show_rejections(visit, ids) if visit.value("reject") else desk.show_previews(visit, ids)

    @routes.get("/{id_}")
    def fact(visit: Visiting, id_: str) -> Response:
        return desk.show(visit, id_)

    @routes.post("/{id_}")
    def decide(visit: Visiting, id_: str) -> Response:
        action = visit.value("action")
        try:
            desk.decide(visit, action, id_, visit.value("revision"), visit.value("state"))
        except TacitError as error:
            return desk.show(visit, id_, error)
        place = _place(visit)
        if action not in _DONE:
            return visit.go(f"/review/{id_}", "Back in review." if action == "reopen" else "Saved.", **place)
        return visit.go(f"/review/{visit.value('following')}".rstrip("/"), f"{_DONE[action]} 1 fact.", **place)

    return routes
