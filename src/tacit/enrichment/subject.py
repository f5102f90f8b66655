"""What a tool's result is about, and what rides on it. Tools import this, so it stays light.

The pipeline calls `Enricher.enrich(caller, subject, handle=..., budget=...) -> Enrichment`, which has no side effects,
and after a successful call `Enricher.mark_delivered(enrichment)`. `handle` is None unless the call itself sent one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tacit.audit.event import Finding
from tacit.references import TableName

if TYPE_CHECKING:
    from tacit.query.prepared import PreparedStatement


@dataclass(frozen=True)
class StatementSubject:
    prepared: "PreparedStatement"


@dataclass(frozen=True)
class TableSubject:
    connection: str
    table: TableName


@dataclass(frozen=True)
class ObjectSubject:
    """`path` is a key or a prefix."""

    connection: str
    bucket: str
    path: str


@dataclass(frozen=True)
class EntitySubject:
    urns: tuple[str, ...]


@dataclass(frozen=True)
class OperationSubject:
    """The references of an API and of the operation called, as knowledge is filed against them.

    `wording` is the path and the query's values, by which that knowledge is ranked.
    """

    references: tuple[str, ...]
    wording: str = ""


@dataclass(frozen=True)
class SearchSubject:
    """Nothing rides on a search. Its question and the passages that it gave are kept for the queries that follow."""

    question: str
    passages: Sequence[str]


Subject = SearchSubject | StatementSubject | TableSubject | ObjectSubject | EntitySubject | OperationSubject


@dataclass(frozen=True)
class Enrichment:
    """Each block is one more text block, and its keys join the structured result. The rest goes to the audit row."""

    blocks: Sequence[dict[str, Any]] = ()
    served: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    applied: bool = False
    mode: str | None = None
    match_kind: str | None = None
    tokens_full: int = 0
    tokens_dedup: int = 0
    handle: str | None = None
    digests: Mapping[str, str] = field(default_factory=dict)
    """What `mark_delivered` records under `handle`: each piece of context that goes out, and a hash of it."""
    session: str = ""
    question: str = ""
    """What `mark_delivered` records as the last question of `session`."""
