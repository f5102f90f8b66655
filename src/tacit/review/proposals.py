"""Suggests where a fact belongs, for a reviewer who doesn't say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.types import Table
from tacit.errors import InvalidArguments
from tacit.memory.conflicts import Conflicts
from tacit.memory.model import Fact, Kind, LinkOrigin, Status
from tacit.pages.markdown import slugify
from tacit.pages.pages import Pages
from tacit.pages.titles import title_of
from tacit.placements.placements import PAGE, Placements
from tacit.references import PAGE_PREFIX
from tacit.review.changes import CHANGE_TYPES, DESCRIPTION, Change
from tacit.review.insights import InsightFilter, Insights
from tacit.review.promotion import Promotion
from tacit.review.publisher import require_no_rivals
from tacit.review.reviewers import Reviewers, require_reviewer
from tacit.review.sinks import PageText
from tacit.review.targets import Image, Targets
from tacit.text.sentences import clauses


class SeveralPlaces(InvalidArguments):
    """Facts that were to be one promotion belong in different places."""


@dataclass(frozen=True)
class Proposals:
    _reviewers: Reviewers
    _insights: Insights
    _conflicts: Conflicts
    _placements: Placements
    _targets: Targets
    _catalog: Catalog
    _pages: Pages

    def propose(self, caller: Caller, reference: str, *, entity: str = "", slug: str = "") -> Promotion:
        """Where the reviewer says; else where what it corrects stood; else its table; else a page of its own.

        A business term gets a page, since it belongs to no one table.
        """
        fact = self._reviewers.insight(caller, reference)
        promotion = Promotion([fact.id], seen={fact.id: fact.latest.number})
        column = None
        if not entity and not slug:
            entity, slug, column = self._former_place(caller, fact)
        table = self._catalog.require(caller, entity) if entity else None if slug else self._own_table(caller, fact)
        if table is None:
            return replace(promotion, page=_as_page(fact, slug))
        # A correction that suggests its own changes says best where it goes.
        if fact.latest.stated.suggested_actions and not fact.published:
            column = None
        changes = [Change(DESCRIPTION, f"column:{column}", fact.latest.content)] if column else _changes(fact, table)
        return replace(promotion, entity=table.urn, changes=changes)

    def propose_all(self, caller: Caller, references: Sequence[str], entity: str = "") -> Promotion:
        """One promotion for several facts, which must then go to one table."""
        require_no_rivals(self._reviewers.insights(caller, references))
        proposals = [self.propose(caller, reference, entity=entity) for reference in references]
        if len(proposals) == 1:
            return proposals[0]
        if len({proposal.entity for proposal in proposals}) != 1 or not proposals[0].entity:
            raise SeveralPlaces(
                "Say where to apply: entity_urn with changes, or a page.",
                hint="With one insight_id and neither, it goes where it best fits.",
            )
        changes = [change for proposal in proposals for change in proposal.changes]
        seen = {id_: number for proposal in proposals for id_, number in proposal.seen.items()}
        return Promotion(references, proposals[0].entity, changes, seen=seen)

    def current(self, caller: Caller, entity: str) -> tuple[str, Image]:
        """An entity's URN, and what the catalog says of it. Facts may be filed on one that it doesn't know."""
        require_reviewer(caller)
        table = self._catalog.resolve(caller, entity).table
        if table is None and not entity.startswith(("urn:", "mcp:")):
            table = self._catalog.require(caller, entity)
        urn = table.urn if table else entity
        return urn, self._targets.snapshot(caller, urn) or {
            "description": "",
            "tags": [],
            "glossary_terms": [],
            "owners": [],
        }

    def synthesize(self, caller: Caller, entity: str, references: Sequence[str]) -> dict[str, Any]:
        """The changes that would put an entity's approved insights, or these ones, into the catalog."""
        urn, image = self.current(caller, entity)
        if references:
            found = self._insights.describe(caller, self._reviewers.insights(caller, references))
        else:
            found, _ = self._insights.browse(caller, InsightFilter([Status.APPROVED], entity=urn, oldest_first=True))
        table = self._catalog.table(caller, urn)
        proposed = [
            {
                "change_type": change.change_type,
                "target": change.target,
                "current_value": image.get(change.target or "description", "")
                if change.change_type == DESCRIPTION
                else "",
                "suggested_value": change.detail,
                **({"query_sql": change.query_sql} if change.query_sql else {}),
                "source_insight_ids": [insight.fact.id],
            }
            for insight in found
            if insight.fact.is_live
            for change in _changes(insight.fact, table)
        ]
        return {
            "entity_urn": urn,
            "current_metadata": image,
            "approved_insights": [insight.to_json() for insight in found],
            "proposed_changes": proposed,
        }

    def _former_place(self, caller: Caller, fact: Fact) -> tuple[str, str, str | None]:
        """The table, page and column where it, or a fact that it corrects, was last promoted."""
        line = [fact.id, *(old.id for old in self._conflicts.seen_by(caller, fact).retires)]
        for changeset_id, target in reversed(self._placements.of_facts(line)):
            for placement in self._placements.stored([target]):
                if placement.changeset_id != changeset_id or placement.facts.keys().isdisjoint(line):
                    continue
                page = placement.kind == PAGE and self._pages.find(caller, target.removeprefix(PAGE_PREFIX))
                if page:
                    return "", page.slug, None
                if placement.kind == "description" and self._catalog.table(caller, target):
                    return target, "", placement.value.get("column")
        return "", "", None

    def _own_table(self, caller: Caller, fact: Fact) -> Table | None:
        revision = fact.latest
        urns = [link.urn for link in revision.links if link.origin is not LinkOrigin.LINEAGE]
        tables = self._catalog.tables(caller, urns)
        if revision.scope in tables:
            return tables[revision.scope]
        if revision.kind is Kind.DEFINITION and not (revision.unconfirmed | revision.stated).suggested_actions:
            return None
        return next((tables[urn] for urn in urns if urn in tables), None)


def _changes(fact: Fact, table: Table | None) -> list[Change]:
    revision = fact.latest
    suggested = map(Change.suggested, revision.stated.suggested_actions)
    if usable := [change for change in suggested if change.change_type in CHANGE_TYPES]:
        return usable
    # A description that was suggested for an earlier text still says where this one belongs.
    earlier = map(Change.suggested, revision.unconfirmed.suggested_actions)
    if described := [change for change in earlier if change.change_type == DESCRIPTION]:
        return [Change(DESCRIPTION, described[0].target, revision.content)]
    column = table.column(revision.term.replace(" ", "_")) if table and revision.scope == table.urn else None
    return [Change(DESCRIPTION, f"column:{column.name}" if column else "", revision.content)]


def _as_page(fact: Fact, slug: str) -> PageText:
    revision = fact.latest
    # A title outlives the fact's wording, so it must not hold the claim.
    named = revision.term or slug.replace("-", " ") or title_of(revision.content)
    title = named[:1].upper() + named[1:]
    # What is added to a page that the reviewer chose leaves its summary alone.
    summary = "" if slug and slug != slugify(title) else _opening(revision.content)[:500]
    return PageText(title, revision.content, slug or slugify(title) or fact.id, summary, force_new=True)


def _opening(text: str) -> str:
    """Its first sentence. An only one is kept to the letter, so that readers see it is the body and show it once."""
    first, *more = clauses(text) or [""]
    return first if more else text
