"""What each source gives to a brief."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tacit.access.caller import Caller
from tacit.index.question import Question
from tacit.index.source_cache import Scope
from tacit.text.output import without_empty

ASKED_FOR = 2.0
"""The value of what the caller named outright, which goes before anything that was found."""


@dataclass(frozen=True, slots=True)
class SearchContext:
    """One caller's question, as each source is given it."""

    caller: Caller
    scope: Scope
    question: Question


@dataclass(slots=True)
class Hit:
    """`value` says what goes first when not everything fits. `fuller` replaces `text` if there is room."""

    source: str
    ref: str
    reference: str
    value: float
    text: str
    fuller: str = ""
    keys: dict[str, Any] = field(default_factory=dict)
    joins: Sequence[tuple[str, str]] = ()
    """The other table's reference and the condition, shown only if that table is."""
    served: Sequence[str] = ()

    def to_json(self, text: str | None = None) -> dict[str, Any]:
        hit = {"text": text or self.text, "source": self.source, "ref": self.ref, "score": round(min(1, self.value), 2)}
        return hit | {"reference": self.reference} | without_empty(self.keys)
