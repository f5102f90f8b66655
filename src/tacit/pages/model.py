"""A page as it is written, stored and delivered."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from tacit.claims.model import ClaimStatus
from tacit.clock import rfc3339
from tacit.errors import Conflict
from tacit.references import PAGE_PREFIX
from tacit.text.output import without_empty

SOURCE = "knowledge_pages"

Origin = Literal["authored", "reviewed"]
"""Whether a page's own text was written directly, or came through review."""

PAGE_CHANGED = "page.changed"
"""Published with the reference of a page that was edited or deleted."""

LinkSource = Literal["inline", "manual", "promoted"]


@dataclass(frozen=True)
class PageDraft:
    """What an editor sends.

    `properties` is the front matter beyond the fields here: `terms`, `definitions`, `check` and
    keys of the author's own. None keeps what the page has, as it does for `references` and for
    `file`, the path that it was imported from where that is not `<slug>.md`.
    """

    title: str
    body: str = ""
    slug: str = ""
    summary: str = ""
    tags: tuple[str, ...] = ()
    properties: dict[str, Any] | None = None
    references: tuple[str, ...] | None = None
    file: str | None = None


@dataclass(frozen=True)
class Page:
    """A page for one reader.

    `title`, `summary` and `body` are safe to deliver: the body is the page's own text plus the
    facts placed on it, and text that failed its check is replaced by a notice. `own` is the text
    as stored, for editors and reviewers only.
    """

    id: str
    slug: str
    title: str
    summary: str
    body: str
    tags: tuple[str, ...]
    own: PageDraft
    origin: Origin
    version: int
    created_by: str
    created_email: str
    updated_by: str
    created_at: datetime
    updated_at: datetime
    terms: tuple[str, ...] = ()
    entity_urns: tuple[str, ...] = ()
    fact_references: tuple[str, ...] = ()
    standing: ClaimStatus | None = None
    flags: tuple[str, ...] = ()

    @property
    def reference(self) -> str:
        return PAGE_PREFIX + self.id

    @property
    def text(self) -> str:
        return searchable_text(self.summary, self.body)

    @property
    def label(self) -> "PageLabel":
        return PageLabel(self.id, self.slug, self.title)

    @property
    def withheld(self) -> bool:
        return self.standing is not None and self.standing.withheld


@dataclass(frozen=True)
class Saved:
    page: Page
    action: Literal["created", "updated", "unchanged"]
    merged: bool = False
    references_dropped: tuple[str, ...] = ()
    split_suggestion: str = ""


@dataclass(frozen=True)
class PageVersion:
    version: int
    draft: PageDraft
    origin: Origin
    change_summary: str
    created_by: str
    created_at: datetime

    def to_json(self) -> dict[str, Any]:
        optional = {
            "summary": self.draft.summary,
            "change_summary": self.change_summary,
            "created_by": self.created_by,
        }
        return {
            "version": self.version,
            "title": self.draft.title,
            "body": self.draft.body,
            "tags": list(self.draft.tags),
            "origin": self.origin,
            "created_at": rfc3339(self.created_at),
            **without_empty(optional),
        }


@dataclass(frozen=True)
class SimilarPage:
    """An existing page that a new one nearly repeats."""

    id: str
    slug: str
    title: str
    score: float


class DuplicatePage(Conflict):
    """A new page says what an existing one says."""

    def __init__(self, candidates: list[SimilarPage]) -> None:
        nearest = candidates[0]
        super().__init__(
            f"A very similar page exists: {nearest.title!r} ({nearest.slug or nearest.id}).",
            hint="Update that page, or set force_new to create this one beside it.",
        )
        self.candidates = candidates

    def to_json(self) -> dict[str, Any]:
        return {
            "duplicate_blocked": True,
            "candidates": [vars(candidate) for candidate in self.candidates],
            "message": f"{self.message} {self.hint}",
        }


@dataclass(frozen=True)
class PageLabel:
    """Enough of a page to list it or draw it."""

    id: str
    slug: str
    title: str

    @property
    def reference(self) -> str:
        return PAGE_PREFIX + self.id

    def to_json(self) -> dict[str, Any]:
        return without_empty(vars(self))


@dataclass(frozen=True)
class PageLink:
    """One reference that a page makes. `page` is the page that it leads to, if the reader can see one."""

    urn: str
    type: str
    label: str
    exists: bool
    source: LinkSource
    written: str
    page: PageLabel | None = None

    def to_json(self) -> dict[str, Any]:
        shown = {"urn": self.urn, "type": self.type, "label": self.label, "exists": self.exists, "source": self.source}
        return shown if self.written == self.urn else {**shown, "written": self.written}


@dataclass(frozen=True)
class GraphView:
    """Nodes and edges in the shape that the `graph` routes return."""

    nodes: list[dict[str, Any]] = field(default_factory=list)
    edges: list[dict[str, Any]] = field(default_factory=list)
    total_pages: int = 0
    truncated: bool = False


def searchable_text(summary: str, body: str) -> str:
    return (body if body.startswith(summary) else f"{summary}\n\n{body}").strip()
