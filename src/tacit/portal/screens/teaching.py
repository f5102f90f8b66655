"""Starting a fact: in one's own words, or by editing the catalog in place."""

import json
from dataclasses import dataclass

from fastapi import APIRouter, Depends, Response

from tacit.errors import Conflict, InvalidArguments, NotFound, TacitError, Unauthorized
from tacit.memory.capture import Capture
from tacit.memory.model import Fact
from tacit.pages.drafts import text_list
from tacit.portal.catalog_edits import PARTS, CatalogEdit, CatalogEdits, EditTarget, Fields
from tacit.portal.rendering import in_plain_words
from tacit.portal.services import PortalServices
from tacit.portal.sessions import derived
from tacit.portal.visit import SOURCE, Visit, Visiting, require_area

_MOST_TABLES = 10


@dataclass(frozen=True)
class _TeachingDesk:
    _services: PortalServices
    _edits: CatalogEdits

    def capture(self, visit: Visit, capture: Capture) -> Fact:
        fact = self._services.memory.capturer.capture(visit.caller, capture).fact
        self._services.core.audit.record_action(visit.caller, "memory.capture", {"id": fact.id}, source=SOURCE)
        return fact

    def target(self, visit: Visit) -> EditTarget:
        table = self._services.catalog.require(visit.caller, visit.value("urn"))
        column = table.column(visit.value("column")) if visit.value("column") else None
        part = visit.value("part") or "description"
        if (visit.value("column") and not column) or part not in PARTS or (part == "unit" and not column):
            raise NotFound(f"{table.name} has no such column or part to edit.")
        return EditTarget(table, column, part, visit.value("replaces"))

    def show(
        self,
        visit: Visit,
        target: EditTarget,
        typed: Fields,
        error: TacitError | None = None,
        edit: CatalogEdit | None = None,
    ) -> Response:
        """A field that is not `typed` shows what the catalog says now."""
        current = self._edits.current(visit.caller, target)
        return visit.show(
            "catalog_edit.html",
            error,
            target=target,
            parts=[part for part in PARTS if target.column or part != "unit"],
            current=current,
            fields=current | typed,
            basis=_digest(current),
            edit=edit,
            previewed=_digest(typed) if edit else "",
            applies=self._applies(visit),
        )

    def send(self, visit: Visit) -> Response:
        """Saves only what was previewed, over what its author saw."""
        target = self.target(visit)
        typed = {name: visit.value(name).strip() for name in PARTS[target.part]}
        try:
            edit = self._edits.plan(visit.caller, target, typed)
            if visit.value("basis") != _digest(self._edits.current(visit.caller, target)):
                error = Conflict(
                    "Someone changed this while you edited. Nothing was saved.",
                    hint="The preview shows what yours would now replace.",
                )
                return self.show(visit, target, typed, error, edit)
            if visit.value("previewed") != _digest(typed):
                return self.show(visit, target, typed, edit=edit)
            fact = self.capture(visit, edit.capture)
        except TacitError as error:
            return self.show(visit, target, typed, error)
        if not self._applies(visit):
            return visit.go(
                "/catalog/table", "Sent for review. Others get it once it is applied.", urn=target.table.urn
            )
        return self._apply(visit, target, fact, edit)

    def _apply(self, visit: Visit, target: EditTarget, fact: Fact, edit: CatalogEdit) -> Response:
        caller, review = visit.caller, self._services.review
        try:
            promotion = review.proposals.propose(caller, fact.id, entity=target.table.urn)
            if any(old.id != edit.capture.supersedes for old in review.promoter.preview(caller, promotion).retired):
                raise Conflict("It would also retire the fact shown here.")
            applied = review.promoter.apply(caller, promotion, source=SOURCE)
        except TacitError as error:
            return visit.go(f"/review/{fact.id}", f"Saved, but not applied yet. {in_plain_words(error.message)}")
        return visit.go("/catalog/table", "Applied.", urn=target.table.urn, applied=applied.changeset.id)

    def _applies(self, visit: Visit) -> bool:
        return visit.caller.can_review and self._services.review.reviewers.may_approve_own(visit.caller)


def _digest(fields: Fields) -> str:
    return derived(json.dumps(fields, sort_keys=True), "fields")


def _teacher(visit: Visiting) -> None:
    if not visit.may_teach:
        raise Unauthorized("Your persona may not teach facts, or memory is switched off.", hint="Ask an administrator.")


def router(services: PortalServices, edits: CatalogEdits) -> APIRouter:
    routes, desk = APIRouter(dependencies=[Depends(_teacher)]), _TeachingDesk(services, edits)
    in_catalog, in_memory = [Depends(require_area("catalog"))], [Depends(require_area("memory"))]

    @routes.get("/catalog/edit", dependencies=in_catalog)
    def edit_form(visit: Visiting) -> Response:
        """The address may fill in any field."""
        target = desk.target(visit)
        return desk.show(visit, target, {name: visit.value(name) for name in PARTS[target.part] if visit.value(name)})

    @routes.post("/catalog/edit", dependencies=in_catalog)
    def edit(visit: Visiting) -> Response:
        return desk.send(visit)

    @routes.get("/memory/new", dependencies=in_memory)
    def fact_form(visit: Visiting) -> Response:
        return visit.show("fact_new.html")

    @routes.post("/memory/new", dependencies=in_memory)
    def teach(visit: Visiting) -> Response:
        kind = "personal_preference" if visit.value("private") else "business_knowledge"
        try:
            if len(names := text_list(visit.value("tables"))) > _MOST_TABLES:
                raise InvalidArguments(f"A fact can be filed on up to {_MOST_TABLES} tables.")
            urns = [services.catalog.require(visit.caller, name).urn for name in names]
            fact = desk.capture(
                visit, Capture(kind, visit.value("content"), entity_urns=urns, term=visit.value("term"))
            )
        except TacitError as error:
            return visit.show("fact_new.html", error)
        if not fact.is_insight:
            return visit.go("/memory", "Remembered, for you alone.")
        done = "That was already known." if fact.published else "Sent for review. Your own agent gets it at once."
        return visit.go(f"/review/{fact.id}" if visit.caller.can_review else "/memory", done)

    return routes
