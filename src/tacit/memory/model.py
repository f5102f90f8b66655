"""A fact: one record that is a memory, an insight or applied knowledge, by its state."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum, StrEnum
from typing import Any

from tacit.catalog.model.definitions import SqlDefinition
from tacit.clock import rfc3339
from tacit.memory.stated import Stated
from tacit.references import INSIGHT_PREFIX, MEMORY_PREFIX

REVIEWED_TYPES = ("business_knowledge", "schema_entity", "operational_rule")
MIN_CONTENT = 10
MAX_CONTENT = 4000
QUALIFIED = "~"
"""Opens a scope that is a qualifier, such as "for refunds", and not a table."""


class Status(StrEnum):
    PRIVATE = "private"
    PENDING = "pending"
    APPROVED = "approved"
    APPLIED = "applied"
    REJECTED = "rejected"
    SUPERSEDED = "superseded"
    RETRACTED = "retracted"
    ARCHIVED = "archived"


AWAITING_REVIEW = (Status.PENDING, Status.APPROVED)
LIVE = (Status.PRIVATE, *AWAITING_REVIEW, Status.APPLIED)


class Kind(StrEnum):
    DEFINITION = "definition"
    CONVENTION = "convention"
    OBSERVATION = "observation"
    """A count, a total or an event: true when it was written."""


class Certainty(IntEnum):
    """How clearly a text defines its term. It decides whether the text may replace an earlier definition."""

    GUESSED = 0
    """It only has the shape of a definition: "Finance is the owner of the orders table"."""
    PLAIN = 1
    """It gives a value, a formula or a class: "The pilot club is Leeds"."""
    EXPLICIT = 2
    """It says that it defines ("X means…", "Definition: …"), or its author named the term."""


class LinkOrigin(StrEnum):
    """How a fact came to be linked to an entity."""

    AUTHOR = "author"
    REVIEWER = "reviewer"
    TEXT = "text"
    LINEAGE = "lineage"
    UNKNOWN = "unknown"
    """Given by the author, and not in the catalog."""


@dataclass(frozen=True, slots=True)
class FactLink:
    urn: str
    origin: LinkOrigin
    reason: str = ""

    @property
    def inferred(self) -> bool:
        return self.origin in (LinkOrigin.TEXT, LinkOrigin.LINEAGE)

    def to_json(self) -> dict[str, str]:
        link = {"urn": self.urn, "origin": self.origin.value}
        return {**link, "reason": self.reason} if self.reason else link


@dataclass(frozen=True, slots=True)
class Revision:
    """One version of a whole fact: text, term, filing, SQL, check and suggested changes. Immutable once stored."""

    number: int
    content: str
    kind: Kind
    term: str
    """The term that it defines or speaks of, as written. Empty when there is none."""
    term_key: str
    scope: str
    """The table whose column the term is. Empty for a business term."""
    links: tuple[FactLink, ...]
    columns: tuple[tuple[str, str], ...]
    """The (table URN, column) pairs that it names."""
    created_by: str
    created_at: datetime
    certainty: Certainty = Certainty.GUESSED
    stated: Stated = field(default_factory=Stated)
    unconfirmed: Stated = field(default_factory=Stated)
    """What was stated for an earlier text. No one is given it until someone confirms that it fits this one."""
    unfiled: tuple[str, ...] = ()
    """Links that someone removed, which are never inferred again."""

    @property
    def entity_urns(self) -> list[str]:
        return [link.urn for link in self.links]

    @property
    def slot(self) -> str | None:
        """The unique key of a definition: one per author among unapplied facts, and one among applied facts."""
        return f"{self.term_key}|{self.scope}" if self.kind is Kind.DEFINITION else None


@dataclass(frozen=True, slots=True)
class Fact:
    """The stored record. Not scoped to any reader: deliver a `FactView` instead."""

    id: str
    author_id: str
    author_email: str
    persona: str
    session_id: str
    sink_class: str
    dimension: str
    category: str
    confidence: str
    source: str
    status: Status
    latest: Revision
    created_at: datetime
    updated_at: datetime
    shared: Revision | None = None
    """The revision last applied. It trails `latest` while an edit awaits review."""
    related_columns: list[dict[str, Any]] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    corrects: str | None = None
    """The applied fact that its author said it replaces."""
    superseded_by: str | None = None
    stale_reason: str | None = None
    reviewed_by: str | None = None
    reviewer_email: str | None = None
    reviewed_at: datetime | None = None
    review_notes: str | None = None
    applied_by: str | None = None
    applied_at: datetime | None = None
    self_applied: bool = False
    changeset_id: str | None = None

    @property
    def is_insight(self) -> bool:
        return self.sink_class in REVIEWED_TYPES

    @property
    def reference(self) -> str:
        return insight_reference(self.id) if self.is_insight else memory_reference(self.id)

    @property
    def published(self) -> Revision | None:
        """The revision that everyone is given now."""
        return self.shared if self.is_live else None

    @property
    def is_live(self) -> bool:
        return self.status in LIVE

    @property
    def has_pending_edit(self) -> bool:
        return self.published is not None and self.published.number != self.latest.number

    def key_of(self, revision: Revision) -> str:
        """The reference that a revision's check and SQL are stored under. A pending edit has its own."""
        is_edit = self.has_pending_edit and revision.number == self.latest.number
        return memory_reference(self.id) if is_edit else insight_reference(self.id)

    @property
    def latest_key(self) -> str:
        return self.key_of(self.latest)


@dataclass(frozen=True, slots=True)
class Event:
    """One step in a fact's history."""

    at: datetime
    actor: str
    name: str
    detail: Mapping[str, Any]


@dataclass(frozen=True)
class FactHistory:
    revisions: list[Revision]
    events: list[Event]

    def to_json(self) -> dict[str, Any]:
        return {
            "revisions": [
                {"revision": r.number, "content": r.content, "by": r.created_by, "at": rfc3339(r.created_at)}
                for r in self.revisions
            ],
            "events": [{"event": e.name, "by": e.actor, "at": rfc3339(e.at), **e.detail} for e in self.events],
        }


@dataclass(frozen=True, slots=True)
class FactView:
    """A fact as one caller may be given it. `text` is always safe to deliver."""

    id: str
    reference: str
    """What `fetch` takes, and what the audit row should list as served."""
    source: str
    """`memory` or `insights`: its group in a search."""
    text: str
    """Its content, or a notice with the call for the current value when it is withheld."""
    status: Status
    kind: Kind
    term: str
    entity_urns: tuple[str, ...]
    columns: tuple[tuple[str, str], ...]
    captured_by: str
    dimension: str
    category: str
    confidence: str
    created_at: datetime
    withheld: bool = False
    definitions: tuple[SqlDefinition, ...] = ()
    labels: Mapping[str, Any] = field(default_factory=dict)
    """Keys to add to a hit or a `memory_context` item, each only when it applies.

    `self_applied`, `check`, `observation` (its age and how to take it again), `stale`, `conflict`, `query`.
    """


def fact_id(reference: str) -> str:
    """The id in `mcp:insight:<id>`, `mcp:memory:<id>` or a bare id."""
    return reference.strip().removeprefix(INSIGHT_PREFIX).removeprefix(MEMORY_PREFIX)


def insight_reference(id_: str) -> str:
    return INSIGHT_PREFIX + id_


def memory_reference(id_: str) -> str:
    return MEMORY_PREFIX + id_
