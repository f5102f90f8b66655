"""What each source gives to a brief."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import exp, log1p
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
    """`value` is the chance that the question needs it. `fuller` replaces `text` if there is room."""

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


def chance(odds: Mapping[str, float], place: int, **evidence: float) -> float:
    """That a question needs a hit, by a logistic model. `place` counts from 0 among its kind."""
    logit = odds["base"] + odds["place"] * log1p(place) + sum(odds[name] * value for name, value in evidence.items())
    return 1 / (1 + exp(-logit))


def rule_chance(odds: Mapping[str, float], place: int, score: float, best: float) -> float:
    return chance(odds, place, share=score / best, score=score, best=min(1.0, best), outright=max(0.0, best - 1))
