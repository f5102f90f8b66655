"""The passages that are linked to a table, and a steward's decisions on them."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from tacit.catalog.catalog import Catalog
from tacit.retrieval.linked_passages import LinkedPassages
from tacit.retrieval.links import LinkStatus
from tacit.server.routes.common import SignedIn


class LinkDecisionBody(BaseModel):
    table: str
    page: str
    passage_id: str
    link: LinkStatus


def router(catalog: Catalog, linked: LinkedPassages) -> APIRouter:
    routes = APIRouter(tags=["pages"])

    @routes.get("/passage-links")
    def of_table(caller: SignedIn, table: str) -> dict[str, Any]:
        """A table's linked passages, strongest first. Reviewers also get the dismissed ones."""
        found = linked.of(caller, catalog.require(caller, table), dismissed=caller.can_review)
        return {"linked_passages": [passage.to_json() for passage in found]}

    @routes.put("/passage-links")
    def decide(caller: SignedIn, body: LinkDecisionBody) -> dict[str, Any]:
        """Confirm or dismiss a link. `inferred` takes a decision back."""
        table = catalog.require(caller, body.table)
        return linked.decide(caller, table, body.page, body.passage_id, body.link, "rest").to_json()

    return routes
