"""The passages that are linked to a table, as one caller may see them, and a steward's decisions on those links."""

from dataclasses import dataclass, replace
from typing import Any

from tacit.access.caller import Caller
from tacit.audit.log import AuditLog
from tacit.catalog.model.types import Table
from tacit.errors import NotFound
from tacit.index import tuning
from tacit.pages.model import Page
from tacit.retrieval.links import LinkStatus, PassageLink
from tacit.retrieval.picker import Pick, Picker, excerpt
from tacit.review.reviewers import require_reviewer
from tacit.text.output import clean, without_empty
from tacit.text.words import words


@dataclass(frozen=True)
class LinkedPassage:
    link: PassageLink
    page: Page
    text: str
    column: str
    """The column whose name or values it uses most, if one stands out."""

    def to_json(self) -> dict[str, Any]:
        return without_empty(
            reference=self.page.reference,
            title=clean(self.page.title, 200),
            passage_id=self.link.passage,
            passage=self.text,
            column=self.column,
            link=self.link.status,
            strength=round(self.link.strength, 2),
        )


@dataclass(frozen=True)
class LinkedPassages:
    picker: Picker
    audit: AuditLog

    def of(self, caller: Caller, table: Table, *, dismissed: bool = False) -> list[LinkedPassage]:
        """Strongest first. `table` is as the caller read it."""
        links = self.picker.links.of_tables([table.urn])[table.urn] if caller.sees_pages else []
        inferred = [link for link in links if link.status == "inferred"][: tuning.SHOWN_LINKS]
        shown = ("confirmed", "dismissed") if dismissed else ("confirmed",)
        links = [link for link in links if link.status in shown or link in inferred]
        picks = self._picks(caller, [link.page for link in links])
        return [_linked(link, pick, table) for link in links if (pick := picks.get((link.page, link.passage)))]

    def decide(
        self, caller: Caller, table: Table, page: str, passage: str, status: LinkStatus, source: str
    ) -> LinkedPassage:
        """Confirms or dismisses a link, or with `inferred` takes that back. Any passage can be confirmed."""
        require_reviewer(caller)
        pick = next((pick for (_, id_), pick in self._picks(caller, [page]).items() if id_ == passage), None)
        if pick is None:
            raise NotFound("That page has no such passage.", hint="It may have been edited. Read the links again.")
        link = PassageLink(pick.page.reference, passage, table.urn, 0.0, status)
        self.picker.links.decide(link, caller.user_id)
        decision = {"urn": table.urn, "page": link.page, "passage_id": passage, "link": status}
        self.audit.record_action(caller, "knowledge.link", decision, source=source)
        return _linked(replace(link, strength=float(status == "confirmed")), pick, table)

    def _picks(self, caller: Caller, pages: list[str]) -> dict[tuple[str, str], Pick]:
        return {(pick.page.reference, pick.id): pick for pick in self.picker.passages_of(caller, pages)}


def _linked(link: PassageLink, pick: Pick, table: Table) -> LinkedPassage:
    text = excerpt([pick])
    said = set(words(text)) - set(words(table.short_name))
    shared = {
        column.name: len(
            said.intersection(words(" ".join([column.name, *(column.values.values if column.values else ())])))
        )
        for column in table.columns
    }
    most = max(shared.values(), default=0)
    best = [name for name, count in shared.items() if count == most]
    return LinkedPassage(link, pick.page, text, best[0] if most and len(best) == 1 else "")
