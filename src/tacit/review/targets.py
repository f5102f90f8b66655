"""The tables and pages that facts are placed on: how they read now, and keeping their copies in step."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.types import Table
from tacit.datahub.writeback import WriteBack
from tacit.pages.services import PageServices
from tacit.placements.placements import Placements
from tacit.references import PAGE_PREFIX
from tacit.text.output import without_empty

Image = dict[str, Any]


@dataclass(frozen=True)
class Targets:
    _catalog: Catalog
    _writeback: WriteBack
    _pages: PageServices
    _placements: Placements

    def snapshot(self, caller: Caller, target: str) -> Image:
        """All that a promotion can change about a target, as the caller reads it. Empty if there is none."""
        if target.startswith(PAGE_PREFIX):
            page = self._pages.pages.find(caller, target)
            return (
                {"title": page.title, "summary": page.summary, "body": page.body, "tags": list(page.tags)}
                if page
                else {}
            )
        if table := self._catalog.table(caller, target):
            return _table_image(table)
        entity = self._catalog.entities(caller, [target]).get(target)
        return {"description": entity.description, "tags": [], "glossary_terms": [], "owners": []} if entity else {}

    def showing(self, fact_ids: Collection[str]) -> list[str]:
        return list(dict.fromkeys(target for _, target in self._placements.of_facts(fact_ids)))

    def refresh(self, targets: Collection[str], *, changeset_id: str | None = None) -> None:
        """After what is placed on these has changed: the search index and DataHub hold copies of it."""
        pages = [target.removeprefix(PAGE_PREFIX) for target in targets if target.startswith(PAGE_PREFIX)]
        urns = [target for target in targets if not target.startswith(PAGE_PREFIX)]
        if pages:
            self._pages.editor.refresh(pages)
        if urns:
            self._catalog.refresh(urns)
        for urn in urns:
            if changeset_id:
                self._writeback.queue(changeset_id, urn)
            else:
                self._writeback.restate(urn)


def _table_image(table: Table) -> Image:
    more = {
        "deprecation": table.deprecation and (table.deprecation.note or "deprecated"),
        "links": [f"{link.label} {link.url}".strip() for link in table.links],
        "properties": dict(table.properties),
        "structured_properties": {key: list(values) for key, values in table.structured_properties.items()},
        "incidents": [incident.title for incident in table.incidents],
        "saved_queries": [f"{query.name}: {query.statement}" for query in table.saved_queries],
    }
    for column in table.columns:
        more[f"column:{column.name}"] = column.description
        more[f"column:{column.name}:tags"] = [label.name for label in column.tags]
        more[f"column:{column.name}:glossary_terms"] = [label.name for label in column.terms]
    return {
        "description": table.description,
        "tags": [label.name for label in table.tags],
        "glossary_terms": [label.name for label in table.terms],
        "owners": [owner.urn for owner in table.owners],
        **without_empty(more),
    }


def differences(before: Image, after: Image) -> dict[str, tuple[Any, Any]]:
    """Each part that differs, with its value before and after."""
    pairs = {part: (before.get(part) or "", after.get(part) or "") for part in {**before, **after}}
    return {part: pair for part, pair in pairs.items() if pair[0] != pair[1]}
