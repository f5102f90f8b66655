"""Hits, and how as many as fit are laid out as a result."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from tacit.access.caller import Caller
from tacit.index.question import Question
from tacit.index.source_cache import Scope

_GROUP_OVERHEAD = 90


@dataclass(frozen=True, slots=True)
class SearchContext:
    """One caller's question, as each source is given it."""

    caller: Caller
    scope: Scope
    question: Question
    table_words: frozenset[str] = frozenset()
    """The names of the tables that it is about, once those are known."""


class Priority(IntEnum):
    """What goes first when not everything fits."""

    ESSENTIAL = 0
    ANSWERS = 1
    BROUGHT = 2
    POSSIBLE = 3


@dataclass(slots=True)
class Hit:
    """`text` is the least that is worth showing; `fuller` replaces it if there is room."""

    source: str
    ref: str
    reference: str
    score: float
    need: Priority
    text: str
    fuller: str = ""
    keys: dict[str, Any] = field(default_factory=dict)
    joins: Sequence[tuple[str, str]] = ()
    """The other table's reference and the condition, shown only if that table is."""
    served: Sequence[str] = ()

    def to_json(self, text: str | None = None) -> dict[str, Any]:
        hit = {"text": text or self.text, "source": self.source, "ref": self.ref, "score": round(self.score, 2)}
        return hit | {"reference": self.reference} | {key: value for key, value in self.keys.items() if value}


@dataclass(frozen=True)
class Layout:
    shown: list[Hit]
    data: dict[str, Any]
    over_budget: int
    """How many hits were within the limit, and did not fit."""


def lay_out(hits: Sequence[Hit], sources: Sequence[str], matched: Mapping[str, int], limit: int, budget: int) -> Layout:
    """Each source's hits come best first. `sources` are listed in the coverage even if they have none."""
    ordered = _by_need(hits)[:limit]
    references = {hit.reference for hit in ordered}
    room = budget - _GROUP_OVERHEAD * len({*sources, *(hit.source for hit in ordered)})
    texts: dict[int, str] = {}
    # What answers the question is given in full before anything that only might.
    for tier in (
        [hit for hit in ordered if hit.need < Priority.POSSIBLE],
        [h for h in ordered if h.need == Priority.POSSIBLE],
    ):
        for hit in tier:
            cost = size(hit.to_json(_with_joins(hit.text, hit, references))) + 1
            if cost <= room or not texts:
                texts[id(hit)], room = hit.text, room - cost
        for hit in tier:
            if hit.fuller and id(hit) in texts and (cost := size(hit.fuller) - size(hit.text)) <= room:
                texts[id(hit)], room = hit.fuller, room - cost
    shown = [hit for hit in hits if id(hit) in texts]
    references = {hit.reference for hit in shown}
    groups: dict[str, list[dict[str, Any]]] = {}
    for hit in shown:
        groups.setdefault(hit.source, []).append(hit.to_json(_with_joins(texts[id(hit)], hit, references)))
    found = Counter(hit.source for hit in hits)
    data = {
        "groups": [{"source": name, "hits": group} for name, group in sorted(groups.items(), key=lambda g: -len(g[1]))],
        "coverage": [
            {"source": name, "matched": max(found[name], matched.get(name, 0)), "shown": len(groups.get(name, ()))}
            for name in dict.fromkeys([*found, *sources])
        ],
        "count": len(shown),
    }
    return Layout(shown, data, len(ordered) - len(shown))


def size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def clip(text: str, longest: int) -> str:
    """Cut at the end of a sentence if there is one near, else of a word."""
    if len(text) <= longest:
        return text
    cuts = (text.rfind(mark, longest // 2, longest) for mark in (". ", "\n", " "))
    return text[: next((cut + 1 for cut in cuts if cut > 0), longest)].rstrip() + " …"


def _by_need(hits: Sequence[Hit]) -> list[Hit]:
    """Within one need the sources take turns, since a score says little across sources."""
    turns: Counter[tuple[Priority, str]] = Counter()
    keyed = []
    for hit in hits:
        keyed.append(((hit.need, turns[hit.need, hit.source], -hit.score), hit))
        turns[hit.need, hit.source] += 1
    return [hit for _, hit in sorted(keyed, key=lambda pair: pair[0])]


def _with_joins(text: str, hit: Hit, references: set[str]) -> str:
    joins = [condition for other, condition in hit.joins if other in references]
    return f"{text}\nJoins: {'; '.join(joins)}" if joins else text
