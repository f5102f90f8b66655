"""The admin API's insights and changesets."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from tacit.errors import InvalidArguments
from tacit.review.changesets import ChangesetFilter
from tacit.review.insights import InsightFilter
from tacit.review.services import ReviewServices
from tacit.server.routes.common import Admin, Paging, flag, moment
from tacit.text.output import without_empty
from tacit.tools.memory import EditArguments

Json = dict[str, Any]
_STATE = Field("", max_length=2000, description="The insight's `state` as you read it. A changed insight is refused.")


class _Paged(BaseModel):
    page: str | None = None
    per_page: str | None = None

    @property
    def paging(self) -> Paging:
        return Paging.read(self.page, self.per_page, default=20, most=100)


class _Listing(_Paged):
    entity_urn: str = ""
    since: str = ""
    until: str = ""


class InsightQuery(_Listing):
    status: str = ""
    category: str = ""
    captured_by: str = ""
    confidence: str = ""
    order: str = Field("", description="`oldest` for oldest first.")


class ChangesetQuery(_Listing):
    applied_by: str = ""
    rolled_back: str = ""


class ReviewNotes(BaseModel):
    model_config = ConfigDict(extra="forbid")

    review_notes: str = Field("", max_length=4000)
    state: str = _STATE


class StatusChange(ReviewNotes):
    status: str = Field(description="`approved` or `rejected`.")


class InsightEdit(EditArguments):
    # Deferred, it would be built outside the block in which FastAPI silences pydantic's warning about its alias.
    model_config = ConfigDict(defer_build=False)

    content: str = Field("", validation_alias=AliasChoices("insight_text", "content"))
    state: str = _STATE


def router(review: ReviewServices) -> APIRouter:
    routes = APIRouter(prefix="/knowledge", tags=["knowledge"])
    _add_insight_routes(routes, review)
    _add_changeset_routes(routes, review)
    return routes


def _add_insight_routes(routes: APIRouter, review: ReviewServices) -> None:
    @routes.get("/insights")
    def list_insights(caller: Admin, query: Annotated[InsightQuery, Query()]) -> Json:
        wanted = InsightFilter(
            statuses=query.status.split(",") if query.status else (),
            category=query.category,
            confidence=query.confidence,
            entity=query.entity_urn,
            captured_by=query.captured_by,
            since=moment(query.since),
            until=moment(query.until),
            oldest_first=query.order == "oldest",
        )
        paging = query.paging
        found, total = review.insights.browse(caller, wanted, limit=paging.per_page, offset=paging.offset)
        return paging.reply([insight.to_json() for insight in found], total)

    @routes.get("/insights/stats")
    def insight_stats(caller: Admin) -> Json:
        return {**review.insights.summary(caller), "by_status": review.insights.by_status(caller)}

    @routes.get("/insights/{insight_id}")
    def get_insight(caller: Admin, insight_id: str) -> Json:
        return review.insights.get(caller, insight_id).to_json()

    @routes.put("/insights/{insight_id}")
    def edit_insight(caller: Admin, insight_id: str, body: InsightEdit) -> Json:
        fact = review.decisions.edit(caller, insight_id, body.to_edit(), state=body.state)
        return {"status": "updated", **without_empty(unconfirmed=fact.latest.unconfirmed.to_json())}

    @routes.put("/insights/{insight_id}/status")
    def set_insight_status(caller: Admin, insight_id: str, body: StatusChange) -> Json:
        decide = {"approved": review.decisions.approve, "rejected": review.decisions.reject}.get(body.status)
        if decide is None:
            raise InvalidArguments("status must be approved or rejected.", hint="apply_knowledge applies an insight.")
        decide(caller, insight_id, body.review_notes, state=body.state)
        return {"status": "updated"}

    @routes.post("/insights/{insight_id}/retract")
    def retract_insight(caller: Admin, insight_id: str, body: ReviewNotes | None = None) -> Json:
        body = body or ReviewNotes()
        places = review.reversal.retract(caller, [insight_id], body.review_notes, state=body.state)
        return {"status": "retracted", "removed_from": places}

    @routes.get("/insights/{insight_id}/history")
    def insight_history(caller: Admin, insight_id: str) -> Json:
        return review.provenance.history(caller, insight_id).to_json()

    @routes.get("/insights/{insight_id}/served")
    def calls_served(caller: Admin, insight_id: str, query: Annotated[_Paged, Query()]) -> Json:
        """Who was given this fact: the calls whose results held it, newest first, and each user once."""
        served, paging = review.insights.served_to(caller, insight_id), query.paging
        calls = [call.to_json() for call in served.calls[paging.offset : paging.offset + paging.per_page]]
        return {**paging.reply(calls, len(served.calls)), "users": served.users}


def _add_changeset_routes(routes: APIRouter, review: ReviewServices) -> None:
    changesets = review.changesets

    @routes.get("/changesets")
    def list_changesets(caller: Admin, query: Annotated[ChangesetQuery, Query()]) -> Json:
        times = moment(query.since), moment(query.until)
        wanted, paging = (
            ChangesetFilter(query.entity_urn, query.applied_by, *times, flag(query.rolled_back)),
            query.paging,
        )
        found, total = changesets.browse(caller, wanted, limit=paging.per_page, offset=paging.offset)
        deliveries = changesets.deliveries(found)
        return paging.reply([changeset.to_json(deliveries.get(changeset.id)) for changeset in found], total)

    @routes.get("/changesets/{changeset_id}")
    def get_changeset(caller: Admin, changeset_id: str) -> Json:
        changeset = changesets.get(caller, changeset_id)
        return changeset.to_json(changesets.deliveries([changeset]).get(changeset.id))

    @routes.post("/changesets/{changeset_id}/rollback")
    def roll_back_changeset(caller: Admin, changeset_id: str) -> Json:
        return review.reversal.rollback(caller, changeset_id).to_json()
