"""The catalog: tables with their columns, values and lineage, and the knowledge about them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, get_args

from fastapi import APIRouter, Response

from tacit.access.caller import Caller
from tacit.audit.queries import AuditQueries
from tacit.catalog.model.definitions import StoredDefinition, parse_definitions, rules_among
from tacit.catalog.model.types import Table
from tacit.catalog.model.units import units_of
from tacit.errors import InvalidArguments, NotFound
from tacit.portal.areas import reads_pages
from tacit.portal.catalog_edits import CatalogEdits, states_only_rules
from tacit.portal.names import Names, link_to
from tacit.portal.prose import Prose
from tacit.portal.rule_form import rule_fields
from tacit.portal.services import PortalServices
from tacit.portal.table_finder import MOST_COMPARED, TableFinder, columns_matching, undescribed
from tacit.portal.visit import SOURCE, Visit, Visiting
from tacit.references import FACT_PREFIXES
from tacit.retrieval.links import LinkStatus
from tacit.review.wording import only_new

_DECISIONS: dict[str, LinkStatus] = {status: status for status in get_args(LinkStatus)}
_LINEAGE_DEPTH = 3
_KNOWLEDGE_SHOWN = 50


def router(services: PortalServices, edits: CatalogEdits, prose: Prose, names: Names) -> APIRouter:
    routes, catalog = APIRouter(prefix="/catalog"), services.catalog
    finder = TableFinder(catalog, services.index, services.history, AuditQueries(services.core.store))

    def knowledge(caller: Caller, urns: Sequence[str]) -> dict[str, Any]:
        facts = services.memory.facts.on_entities(caller, urns, limit=_KNOWLEDGE_SHOWN)
        pages = services.pages.pages.citing(caller, urns, limit=_KNOWLEDGE_SHOWN) if reads_pages(caller) else []
        rivals = [each for each in services.review.neighbours.rival_definitions(caller) if each.definition.urn in urns]
        definitions = services.definitions.on_tables(caller, urns) + rivals
        references = [each.reference for each in facts] + [each.reference for each in definitions]
        return {"facts": facts, "pages": pages, "definitions": definitions, "names": names.of(caller, references)}

    def show_table(visit: Visit, found: Table) -> Response:
        caller = visit.caller
        known = knowledge(caller, found.urns)
        stated = known["definitions"]
        rules = rules_among(stated, found.urns)
        known["definitions"] = [each for each in stated if each.definition.is_term or each.missing]
        # The words of a rule's fact are shown with the rule, and those of a unit's with its column.
        behind = services.memory.facts.get_many(
            caller, [r.reference for r in rules if r.reference.startswith(FACT_PREFIXES)]
        )
        known["facts"] = [each for each in known["facts"] if not (each.reference in behind or states_only_rules(each))]
        description = only_new(found.description, [fact.text for fact in behind.values()])
        habits = [habit for habit in services.history.habits(caller, [found]) if not habit.is_settled_by(stated)]
        linked = services.linked.of(caller, found, dismissed=caller.can_review) if reads_pages(caller) else []
        observed = [(each.text, {"table": found.name, **each.rule}) for each in found.observations]
        return visit.show(
            "table.html",
            table=found,
            description=prose.html(caller, description),
            lineage=catalog.lineage(caller, found.urn, direction="both", depth=_LINEAGE_DEPTH),
            sample=f"SELECT * FROM {_quoted(found)} LIMIT 5" if found.location else "",
            link=link_to(found),
            joins=catalog.joins(caller, [found.urn]),
            linked=[(each, prose.html(caller, each.text)) for each in linked],
            rules=[(rule, behind.get(rule.reference)) for rule in rules],
            editable=edits.editable(caller, found),
            units=units_of(found, stated),
            habits=_with_rule_forms([(habit.summary, habit.rule) for habit in habits], rules),
            observations=[(text, form) for text, form in _with_rule_forms(observed, rules) if form],
            undescribed=undescribed(found),
            reads=finder.reads(caller)[found.urn],
            **known,
        )

    @routes.get("")
    def tables(visit: Visiting) -> Response:
        paging, caller, text = visit.paging(), visit.caller, visit.value("q").strip()
        reads = finder.reads(caller) if visit.value("sort") else None
        found = finder.find(caller, visit.value("within"), text, paging, reads)
        return visit.show(
            "catalog.html",
            rows=[(table, undescribed(table), columns_matching(table, text)) for table in found.tables],
            total=found.total,
            capped=(text or reads is not None) and found.total >= MOST_COMPARED,
            reads=reads,
            paging=paging,
            indexing=catalog.status(caller),
        )

    @routes.get("/table")
    def table(visit: Visiting) -> Response:
        return show_table(visit, catalog.require(visit.caller, visit.value("urn")))

    @routes.post("/table")
    def decide_link(visit: Visiting) -> Response:
        found, status = catalog.require(visit.caller, visit.value("urn")), _DECISIONS.get(visit.value("link"))
        if status is None:
            raise InvalidArguments("Choose whether to confirm or dismiss the link.")
        services.linked.decide(visit.caller, found, visit.value("page"), visit.value("passage"), status, SOURCE)
        notice = "The decision was taken back." if status == "inferred" else f"Link {status}."
        response = visit.go("/catalog/table", notice, urn=found.urn)
        response.headers["location"] += "#linked"
        return response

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


def _quoted(table: Table) -> str:
    place = table.location
    return place.name.sql if place else ""


def _with_rule_forms(
    suggestions: Sequence[tuple[str, dict[str, Any] | None]], rules: Sequence[StoredDefinition]
) -> list[tuple[str, dict[str, str]]]:
    """Each text with the form of the rule that follows from it, unless there is none or it is a rule already."""
    stated, found = {rule.definition.instruction for rule in rules}, []
    for text, source in suggestions:
        form = {}
        # A habit's condition or value may be longer than a rule allows.
        with suppress(InvalidArguments):
            form = next((rule_fields(rule) for rule in parse_definitions(source) if rule.instruction not in stated), {})
        found.append((text, form))
    return found
