"""What promoted facts add to a page."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from tacit.access.caller import Caller
from tacit.errors import InvalidArguments
from tacit.memory.model import Kind
from tacit.pages.drafts import MAX_SUMMARY
from tacit.pages.sections import extend_section
from tacit.pages.titles import title_of
from tacit.placements.placements import Placements, Shown, distinct
from tacit.references import PAGE_PREFIX
from tacit.text.terms import stems, value_class


@dataclass(frozen=True, slots=True)
class PageOverlay:
    """What promotions add to a page."""

    parts: tuple[Shown, ...]

    def compose(self, summary: str, body: str) -> tuple[str, str]:
        """The summary and body to deliver, given the page's own."""
        own_summary = summary
        for part in self.parts:
            body = _with_text(body, part.text, part.placement.value.get("section"))
            if placed := part.placement.value.get("summary"):
                summary = placed if part.current else part.text[:MAX_SUMMARY] or summary
        # A summary that gives way to a newer one is not lost.
        if own_summary not in summary and own_summary not in body:
            body = _with_text(own_summary, body)
        return summary, body

    @property
    def title(self) -> str:
        """A title to show in place of one that was made from a fact's outdated text, or nothing."""
        standing = [fact.published.content for part in self.parts for fact in part.facts if fact.published]
        for part in self.parts:
            title = part.placement.value.get("title", "")
            if not part.current and standing and title in map(title_of, part.placement.facts.values()):
                return title_of(standing[0])
            values = {word for word in stems(part.placement.value.get("title", "")) if value_class(word) != word}
            stated = values.intersection(stems(" ".join(part.placement.facts.values())))
            if not part.current and not stated <= set(stems(" ".join(p.text for p in self.parts if p.current))):
                return next(iter(self.terms), "Reviewed knowledge")
        return ""

    @property
    def tags(self) -> tuple[str, ...]:
        return distinct(tag for part in self.parts if part.text for tag in part.placement.value.get("tags", ()))

    @property
    def references(self) -> tuple[str, ...]:
        given = (urn for part in self.parts if part.text for urn in part.placement.value.get("references", ()))
        return distinct(given)

    @property
    def terms(self) -> tuple[str, ...]:
        revisions = (fact.published for part in self.parts for fact in part.facts)
        return distinct(r.term for r in revisions if r and r.kind is Kind.DEFINITION)

    @property
    def fact_references(self) -> tuple[str, ...]:
        return distinct(reference for part in self.parts for reference in part.references)


def page_overlays(
    placements: Placements, page_ids: Collection[str], caller: Caller | None = None
) -> dict[str, PageOverlay]:
    """The overlay of each page that has one."""
    shown = placements.shown([PAGE_PREFIX + id_ for id_ in page_ids], caller)
    return {
        target.removeprefix(PAGE_PREFIX): PageOverlay(tuple(_not_replaced(parts))) for target, parts in shown.items()
    }


def _not_replaced(parts: list[Shown]) -> list[Shown]:
    """A part that replaces hides those before it: on the whole page, or in its section."""
    kept: list[Shown] = []
    for part in parts:
        if part.placement.value.get("replace"):
            section = part.placement.value.get("section")
            kept = [earlier for earlier in kept if section and earlier.placement.value.get("section") != section]
        kept.append(part)
    return kept


def _with_text(body: str, text: str, section: str | None = None) -> str:
    if not text.strip():
        return body
    # A section that has since been renamed costs the text its place, not its presence.
    with suppress(InvalidArguments):
        if section:
            return extend_section(body, section, text)
    return f"{body.rstrip()}\n\n{text}" if body.strip() else text
