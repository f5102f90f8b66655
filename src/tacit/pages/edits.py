"""Applies an edit to the current version of a page."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from tacit.errors import Conflict, InvalidArguments
from tacit.pages.drafts import enforce_limits
from tacit.pages.merge import merge_drafts
from tacit.pages.model import Page, PageDraft
from tacit.pages.sections import replace_section


@dataclass(frozen=True)
class PageEdit:
    """With a `section`, the draft's body is that section's text, and what it leaves empty is kept."""

    draft: PageDraft
    section: str | None = None
    base_version: int | None = None


def new_page(edit: PageEdit) -> PageDraft:
    if edit.section:
        raise InvalidArguments(
            f"A new page has no section {edit.section!r}.", hint="Send its whole body without a section."
        )
    draft = _completed(edit.draft, PageDraft("", properties={}, references=(), file=""))
    enforce_limits(draft)
    return draft


def edited(edit: PageEdit, page: Page, version: Callable[[int], PageDraft]) -> PageDraft:
    """The page's next own text. `version` gives an earlier one, for an edit that started from it."""
    stale = edit.base_version is not None and edit.base_version != page.version
    base = version(edit.base_version or 0) if stale else page.own
    draft = _without_composed_text(_completed(edit.draft, base), page, base)
    if edit.section:
        draft = replace(
            draft,
            title=draft.title or base.title,
            summary=draft.summary or base.summary,
            tags=draft.tags or base.tags,
            body=_with_section(base.body, page, edit.section, draft.body),
        )
    if stale:
        merged = merge_drafts(base, page.own, draft)
        if merged.conflicts:
            raise Conflict(
                f"Version {page.version} changed the same part of the page's {' and '.join(merged.conflicts)}; "
                "nothing was saved.",
                hint=f"Combine the two, and save with base_version {page.version}.",
                details={
                    "current_version": page.version,
                    "conflicts": list(merged.conflicts),
                    "merged_body": merged.draft.body,
                },
            )
        draft = _completed(replace(merged.draft, references=edit.draft.references, file=edit.draft.file), page.own)
    enforce_limits(draft)
    return draft


def _completed(draft: PageDraft, kept: PageDraft) -> PageDraft:
    return replace(
        draft,
        slug=draft.slug or kept.slug,
        properties=kept.properties if draft.properties is None else draft.properties,
        references=kept.references if draft.references is None else draft.references,
        file=kept.file if draft.file is None else draft.file,
    )


def _without_composed_text(draft: PageDraft, page: Page, base: PageDraft) -> PageDraft:
    """A client may send back the page as it was delivered. Placed facts and notices must not become own text."""
    title = base.title if draft.title == page.title != page.own.title else draft.title
    summary = base.summary if draft.summary == page.summary != page.own.summary else draft.summary
    if draft.body == page.body != page.own.body:
        return replace(draft, title=title, summary=summary, body=base.body)
    placed = set(page.body.split("\n")) - {"", *page.own.body.split("\n"), *base.body.split("\n")}
    body = draft.body
    if not placed.isdisjoint(lines := body.split("\n")):
        gap = "\0"
        marked = "\n".join(gap if line in placed else line for line in lines)
        body = re.sub(rf"(?<!\n)\n*+{gap}[\n{gap}]*", "\n\n", marked).strip("\n")
    return replace(draft, title=title, summary=summary, body=body)


def _with_section(body: str, page: Page, section: str, text: str) -> str:
    try:
        return replace_section(body, section, text)
    except InvalidArguments:
        if not page.fact_references:
            raise
    replace_section(page.body, section, text)  # Lists the headings that a reader sees, if it is none of them.
    raise Conflict(
        f"The section {section!r} is reviewed knowledge placed on the page, and the page is unchanged.",
        hint="Capture a correction and apply it, or retract the fact.",
    )
