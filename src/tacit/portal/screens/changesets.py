"""What has been applied: each change, who was given its facts, and the way back."""

from contextlib import suppress

from fastapi import APIRouter, Response

from tacit.errors import NotFound, TacitError
from tacit.memory.model import insight_reference
from tacit.portal.names import Names
from tacit.portal.visit import SOURCE, Visit, Visiting
from tacit.review.changesets import Changeset, ChangesetFilter
from tacit.review.promotion import Difference
from tacit.review.services import ReviewServices
from tacit.review.targets import differences
from tacit.text.words import counted


def router(review: ReviewServices, names: Names) -> APIRouter:
    routes = APIRouter(prefix="/changesets")

    def references(changeset: Changeset) -> list[str]:
        return [changeset.target_urn, *map(insight_reference, (*changeset.applied, *changeset.retired))]

    def show(visit: Visit, id_: str, error: TacitError | None = None) -> Response:
        caller = visit.caller
        changeset = review.changesets.get(caller, id_)
        served = {}
        for fact in changeset.applied if caller.is_admin else ():
            # An author may forget a fact once it is rolled back.
            with suppress(NotFound):
                served[fact] = review.insights.served_to(caller, fact).users
        return visit.show(
            "changeset.html",
            error,
            changeset=changeset,
            differences=_differences(changeset),
            delivery=review.changesets.deliveries([changeset]).get(changeset.id),
            served=served,
            names=names.of(caller, references(changeset)),
        )

    @routes.get("")
    def listing(visit: Visiting) -> Response:
        paging, wanted = visit.paging(), ChangesetFilter(entity=visit.value("on"))
        found, total = review.changesets.browse(visit.caller, wanted, limit=paging.per_page, offset=paging.offset)
        named = names.of(visit.caller, (reference for changeset in found for reference in references(changeset)))
        return visit.show("changesets.html", changesets=found, total=total, paging=paging, names=named)

    @routes.get("/{id_}")
    def one(visit: Visiting, id_: str) -> Response:
        return show(visit, id_)

    @routes.post("/{id_}")
    def roll_back(visit: Visiting, id_: str) -> Response:
        try:
            undone = review.reversal.rollback(visit.caller, id_, source=SOURCE)
        except TacitError as error:
            return show(visit, id_, error)
        return visit.go(f"/changesets/{id_}", f"Rolled back. {counted(len(undone.returned), 'fact')} back in review.")

    return routes


def _differences(changeset: Changeset) -> list[Difference]:
    after = changeset.new_value.get("after", changeset.new_value)
    if changeset.page_id:
        after = {part: after.get(part) for part in ("title", "summary", "body", "tags")}
    changed = differences(changeset.previous_value, after)
    return [Difference(changeset.target_urn, part, *pair) for part, pair in changed.items()]
