"""The catalog: tables with their columns, values and lineage, and the knowledge about them."""

from collections.abc import Sequence
from typing import Any, get_args
from urllib.parse import urlencode

from fastapi import APIRouter, Response

from tacit.access.caller import Caller
from tacit.catalog.model.types import Table
from tacit.errors import InvalidArguments, NotFound
from tacit.portal.areas import reads_pages
from tacit.portal.names import Names
from tacit.portal.prose import Prose
from tacit.portal.services import PortalServices
from tacit.portal.visit import SOURCE, Visiting
from tacit.references import TableName
from tacit.retrieval.links import LinkStatus

_DECISIONS: dict[str, LinkStatus] = {status: status for status in get_args(LinkStatus)}
_LINEAGE_DEPTH = 3
_KNOWLEDGE_SHOWN = 50


def router(services: PortalServices, prose: Prose, names: Names) -> APIRouter:
    routes, catalog = APIRouter(prefix="/catalog"), services.catalog

    def knowledge(caller: Caller, urns: Sequence[str]) -> dict[str, Any]:
        facts = services.memory.facts.on_entities(caller, urns, limit=_KNOWLEDGE_SHOWN)
        pages = services.pages.pages.citing(caller, urns, limit=_KNOWLEDGE_SHOWN) if reads_pages(caller) else []
        definitions = services.definitions.on_tables(caller, urns)
        references = [fact.reference for fact in facts]
        return {"facts": facts, "pages": pages, "definitions": definitions, "names": names.of(caller, references)}

    @routes.get("")
    def tables(visit: Visiting) -> Response:
        paging, caller = visit.paging(), visit.caller
        found = catalog.browse(
            caller,
            within=visit.value("within"),
            contains=visit.value("q").strip(),
            limit=paging.per_page,
            offset=paging.offset,
        )
        return visit.show(
            "catalog.html", found=found, total=found.total, paging=paging, indexing=catalog.status(caller)
        )

    @routes.get("/table")
    def table(visit: Visiting) -> Response:
        caller = visit.caller
        found = catalog.require(caller, visit.value("urn"))
        return visit.show(
            "table.html",
            table=found,
            description=prose.html(caller, found.description),
            lineage=catalog.lineage(caller, found.urn, direction="both", depth=_LINEAGE_DEPTH),
            sample=_sample(found),
            joins=catalog.joins(caller, [found.urn]),
            linked=services.linked.of(caller, found, dismissed=caller.can_review) if reads_pages(caller) else [],
            **knowledge(caller, found.urns),
        )

    @routes.post("/table")
    def decide_link(visit: Visiting) -> Response:
        found, status = catalog.require(visit.caller, visit.value("urn")), _DECISIONS.get(visit.value("link"))
        if status is None:
            raise InvalidArguments("Choose whether to confirm or dismiss the link.")
        services.linked.decide(visit.caller, found, visit.value("page"), visit.value("passage"), status, SOURCE)
        notice = "The decision was taken back." if status == "inferred" else f"Link {status}."
        return visit.go(f"/catalog/table?{urlencode({'urn': found.urn})}#linked", notice)

    @routes.get("/entry")
    def entry(visit: Visiting) -> Response:
        """A glossary term, tag, domain or data product."""
        caller, urn = visit.caller, visit.value("urn")
        found = catalog.entities(caller, [urn]).get(urn)
        if found is None:
            raise NotFound("The catalog has no such entry.")
        return visit.show(
            "entry.html",
            entry=found,
            description=prose.html(caller, found.description),
            tables=list(catalog.tables(caller, found.table_urns[:200]).values()),
            **knowledge(caller, [urn]),
        )

    @routes.get("/fact")
    def fact(visit: Visiting) -> Response:
        """A fact as `fetch` gives it."""
        document = services.review.provenance.document(visit.caller, visit.value("reference"))
        if document is None:
            raise NotFound("There is no such fact.")
        return visit.show("fact.html", fact=document, names=names.of(visit.caller, document.get("entity_urns", ())))

    return routes


def _sample(table: Table) -> str:
    place = table.location
    return f"SELECT * FROM {TableName(place.catalog, place.schema, place.table).sql} LIMIT 5" if place else ""
