"""The two places that a promotion can go: the catalog and a page.

Each is made outside any transaction, where it checks what it was given, and then writes inside one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.errors import InvalidArguments
from tacit.memory.model import Fact, LinkOrigin
from tacit.pages.editor import Prepared, require_writer
from tacit.pages.markdown import slugify
from tacit.pages.model import DuplicatePage, Page, PageDraft, Saved
from tacit.pages.sections import extend_section, replace_section
from tacit.pages.services import PageServices
from tacit.placements.placements import PAGE, Placement, Placements, Shown
from tacit.references import PAGE_PREFIX
from tacit.review.changes import DESCRIPTION, MAX_CHANGES, Change, ChangeChecker, description_part
from tacit.review.changesets import PAGE_TARGET
from tacit.review.wording import facts_behind, only_new
from tacit.text.output import without_empty
from tacit.text.terms import same_term


@dataclass(frozen=True)
class PageText:
    """A page as a promotion gives it. Its `repr` is hashed to recognise a repeated promotion, so keep the names."""

    title: str
    body: str
    slug: str = ""
    summary: str = ""
    tags: Sequence[str] = ()
    references: Sequence[str] = ()
    force_new: bool = False
    section: str = ""
    """A heading of an existing page. The body goes under it."""


@dataclass(frozen=True)
class Written:
    change_type: str
    placements: Sequence[Placement]
    given: dict[str, Any]
    """What was asked for, as the changeset keeps it."""
    page_version: int | None = None
    reply: dict[str, Any] = field(default_factory=dict)


class Sink(Protocol):
    target: str
    """What placements are filed under."""
    target_urn: str
    """What the changeset names."""

    def write(self, facts: Sequence[Fact], retired: Sequence[Fact]) -> Written: ...


class CatalogSink:
    def __init__(
        self, catalog: Catalog, placements: Placements, caller: Caller, entity: str, changes: Sequence[Change]
    ) -> None:
        if not 0 < len(changes) <= MAX_CHANGES:
            raise InvalidArguments(f"An apply to the catalog takes 1 to {MAX_CHANGES} changes, not {len(changes)}.")
        self._catalog = catalog
        self._placements = placements
        self._caller = caller
        self._changes = changes
        other = None if catalog.resolve(caller, entity).table else catalog.entities(caller, [entity]).get(entity)
        self.target = self.target_urn = other.urn if other else catalog.require(caller, entity).urn

    def write(self, facts: Sequence[Fact], retired: Sequence[Fact]) -> Written:
        checker = ChangeChecker(
            self._catalog, self._caller, self.target, self._catalog.table(self._caller, self.target)
        )
        changes = [checker.checked(change) for change in self._changes]
        behind = facts_behind([f"{c.detail} {c.query_description}" for c in changes], facts)
        placed = [
            replace(placement, facts=sources)
            for change, sources in zip(changes, behind, strict=True)
            for placement in checker.placements(self._without_repeats(change, facts, retired))
        ]
        types = {change.change_type for change in changes}
        return Written(
            change_type=types.pop() if len(types) == 1 else "multiple",
            placements=placed,
            given={f"change_{number}": change.to_json() for number, change in enumerate(changes)},
        )

    def _without_repeats(self, change: Change, facts: Sequence[Fact], retired: Sequence[Fact]) -> Change:
        if change.change_type != DESCRIPTION or change.replace:
            return change
        table = self._catalog.table(self._caller, self.target)
        holder = table.column(change.column) if table and change.column else table
        described = holder or self._catalog.entities(self._caller, [self.target])[self.target]
        shown = self._placements.shown([self.target], self._caller).get(self.target, [])
        parts = [part for part in shown if part.placement.part == description_part(change.column)]
        return replace(change, detail=_addition(change.detail, described.description, parts, facts, retired))


class PageSink:
    """Reviewed text is placed on the page and stays a fact's. Text with no fact behind it is the page's own."""

    def __init__(
        self,
        pages: PageServices,
        placements: Placements,
        caller: Caller,
        text: PageText,
        facts: Sequence[Fact],
        *,
        replacing: bool,
    ) -> None:
        if not facts:
            require_writer(caller)
        if not text.body.strip():
            raise InvalidArguments("The page needs a body.", hint="Give the text to add as page.body.")
        self._pages = pages
        self._placements = placements
        self._caller = caller
        self._replacing = replacing
        slug = text.slug.strip() or slugify(text.title)
        self._before = pages.pages.find(caller, slug) or pages.pages.find(caller, slugify(slug))
        self._section = text.section.strip().lstrip("# ")
        if text.section:
            # Raises, listing the headings, unless exactly one is meant.
            extend_section(self._before.body if self._before else "", text.section, text.body)
        text = replace(text, title=text.title or (self._before.title if self._before else ""))
        whole = self._check(replace(text, slug=self._before.slug if self._before else slug), facts)
        self._given, self._dropped = whole.draft, whole.references_dropped
        self._references = [urn for urn in map(str.strip, text.references) if urn not in self._dropped]
        key = self._before.id if self._before else None
        self._own = pages.editor.prepare(caller, self._own_text(text, bool(facts)), key=key, force_new=True)
        self.target = PAGE_PREFIX + self._own.page_id
        self.target_urn = PAGE_TARGET + self._given.slug

    def write(self, facts: Sequence[Fact], retired: Sequence[Fact]) -> Written:
        given, before = self._given, self._before
        rewrites = not (before and facts) or self._replacing
        body = given.body
        if before and not rewrites:
            parts = self._placements.shown([self.target]).get(self.target, [])
            body = _addition(body, self._pages.pages.get(self._caller, before.id).body, parts, facts, retired)
        saved = self._save(facts, rewrites=rewrites)
        links = (link for fact in facts for link in fact.latest.links)
        filed = [link.urn for link in links if link.origin is not LinkOrigin.UNKNOWN]
        references = list(dict.fromkeys([*self._references, *filed]))
        value = {
            "value": body,
            "title": given.title if rewrites and not self._section else "",
            "summary": given.summary,
            "tags": list(dict.fromkeys([*given.tags, *(fact.sink_class for fact in facts)])),
            "references": references,
        }
        stored = without_empty(
            {**(value if facts else {}), "replace": self._replacing, "section": self._section.lower()}
        )
        more = {"references_dropped": list(self._dropped), "split_suggestion": saved and saved.split_suggestion}
        return Written(
            change_type="update_page" if before else "create_page",
            placements=[Placement(self.target, PAGE, PAGE, stored, {fact.id: fact.latest.content for fact in facts})],
            given={"slug": given.slug, "replace": self._replacing},
            page_version=saved.page.version if saved and saved.action != "unchanged" else None,
            reply={"references_attached": len(references), **without_empty(more)},
        )

    def _save(self, facts: Sequence[Fact], *, rewrites: bool) -> Saved | None:
        editor, summary = self._pages.editor, "Promoted " + ", ".join(fact.reference for fact in facts) if facts else ""
        if rewrites:
            return editor.commit(
                self._caller, self._own, origin="reviewed" if facts else "authored", change_summary=summary
            )
        # The page's own text stays, and its history says that something was placed on it.
        page = self._pages.pages.get(self._caller, self._own.page_id)
        editor.revert(self._caller, page.id, page.version, change_summary=summary)
        return None

    def _check(self, text: PageText, facts: Sequence[Fact]) -> Prepared:
        """Holds the whole text to a page's limits, and refuses a new page that repeats another."""
        draft = PageDraft(
            text.title, text.body, text.slug, text.summary, tuple(text.tags), None, tuple(text.references)
        )
        if self._before:
            # Prepared as a new page, so that nothing of the existing one is mixed into it.
            whole = self._pages.editor.prepare(self._caller, replace(draft, slug=""), force_new=True)
            return replace(whole, draft=replace(whole.draft, slug=self._before.slug))
        try:
            return self._pages.editor.prepare(self._caller, draft, force_new=text.force_new)
        except DuplicatePage as duplicate:
            similar = self._pages.pages.get_many(self._caller, [candidate.id for candidate in duplicate.candidates])
            if any(_may_hold(page, facts) for page in similar.values()):
                raise
            return self._pages.editor.prepare(self._caller, draft, force_new=True)

    def _own_text(self, text: PageText, reviewed: bool) -> PageDraft:
        given, before = self._given, self._before
        if before and text.section and not (reviewed and not self._replacing):
            place = replace_section if self._replacing else extend_section
            return replace(before.own, body=place(before.own.body, text.section, "" if reviewed else given.body))
        if before is None or self._replacing:
            return replace(given, body="", summary="", tags=(), references=()) if reviewed else given
        own = before.own
        if reviewed:
            return own
        return replace(
            own,
            body="\n\n".join(filter(None, [own.body.rstrip(), only_new(given.body, [before.body])])),
            summary=given.summary or own.summary,
            tags=(*own.tags, *given.tags),
            references=(*(own.references or ()), *text.references),
        )


def _may_hold(page: Page, facts: Sequence[Fact]) -> bool:
    """Pages that define different terms read alike, and are not duplicates."""
    defined = [fact.latest.term for fact in facts if fact.latest.slot]
    return not defined or not page.terms or any(same_term(one, other) for one in defined for other in page.terms)


def _addition(text: str, present: str, parts: Sequence[Shown], facts: Sequence[Fact], retired: Sequence[Fact]) -> str:
    """What `text` adds to what will still stand there, without the words of the facts that it retires."""
    leaving = {fact.id for fact in (*retired, *(fact for fact in facts if fact.has_pending_edit))}
    # A part that only stands in for one of these facts gives way to the new placement.
    displaced = leaving | {fact.id for fact in facts}
    going = [p for p in parts if any(fact.id in (leaving if p.current else displaced) for fact in p.facts)]
    staying = only_new(present, [part.text for part in going])
    old = [fact.published.content for fact in (*retired, *facts) if fact.id in leaving and fact.published]
    outdated = [content for content in old if not any(content in fact.latest.content for fact in facts)]
    return only_new(text, [staying, *outdated])
