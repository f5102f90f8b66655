"""What goes into the index, and what comes back from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from tacit.text.passages import chunks, passages

MAX_EMBEDDED_PASSAGES = 1000


class Source(StrEnum):
    """The groups of a search result."""

    CATALOG = "catalog"
    GOVERNANCE = "governance"
    CONTEXT_DOCUMENTS = "context_documents"
    PAGES = "knowledge_pages"
    MEMORY = "memory"
    INSIGHTS = "insights"
    QUERIES = "queries"
    ENDPOINTS = "endpoints"
    PAST_QUERIES = "past_queries"


@dataclass(frozen=True, slots=True)
class Document:
    """One searchable thing, identified by its source and reference.

    Tables, pages and facts are read again from their own services before they are shown. Every other source is
    shown from here, as its title and text, and may steer that with these payload keys:

    - `shown`: text to show instead, where the indexed text is longer than a reader needs.
    - `hit`: keys to add to the hit, such as an operation's `operation_id`, `method` and `path`.
    - `brings`: references in the same source that belong beside it, such as the lookup that supplies an id.
    """

    source: str
    reference: str
    """What `fetch` takes: a URN or an `mcp:` reference."""
    title: str = ""
    """Weighs more than the text. For a table, its qualified name."""
    text: str = ""
    """Markdown or plain text. For a table: its description, then one line for each column with its note."""
    terms: Sequence[str] = ()
    """Names that it answers to exactly: the terms it defines, a table's short name, an operation id.

    The terms of one governance document are synonyms of each other.
    """
    entity_urns: Sequence[str] = ()
    """What it is about. It is hidden from callers who are barred from any of these."""
    owner: str | None = None
    """The only user who may see it. None means everyone."""
    connection: str | None = None
    """It is hidden from callers who may not use this connection."""
    payload: Mapping[str, Any] = field(default_factory=dict)
    """JSON that is stored and given back, but not searched."""

    def texts_to_embed(self) -> list[str]:
        """The first stands for the whole document. A page adds each passage, and a table its bare name."""
        whole = chunks(self.title, self.text)
        if self.source == Source.PAGES:
            own = passages(self.text)[:MAX_EMBEDDED_PASSAGES]
            return list(dict.fromkeys([whole[0], *(passage.under(self.title) for passage in own)]))
        if self.source == Source.CATALOG:
            return [*whole, " ".join(self.title.split(".")[-2:]).replace("_", " ")]
        return whole


@dataclass(frozen=True, slots=True)
class Match:
    """A document that was found, and the evidence for it."""

    document: Document
    score: float
    """From 0 to 1."""
    similarity: float | None = None
    """Cosine of its closest chunk. None when either side has no embedding."""


@dataclass(frozen=True, slots=True)
class EmbeddingStatus:
    """How far embedding has come for a set of documents."""

    documents: int
    embedded: int
    model: str | None
    """None when embeddings are switched off."""
    problem: str | None = None
    """Why the model could not be used when it was last tried."""

    @property
    def pending(self) -> int:
        return self.documents - self.embedded if self.model else 0
