"""Which of some names a mistyped one was meant to be."""

import re
from collections.abc import Iterable

_LONGEST_COMPARED = 200


def nearest(wanted: str, names: Iterable[str], limit: int = 3) -> list[str]:
    """The names most like `wanted`, best first; none if none is much like it."""
    from rapidfuzz import fuzz

    target = fold(wanted[:_LONGEST_COMPARED])
    scored = []
    for name in dict.fromkeys(names):
        folded = fold(name)
        score = fuzz.ratio(target, folded)
        if min(len(target), len(folded)) >= 3 and (target in folded or folded in target):
            score = 60 + 0.4 * score
        if score >= 55:
            scored.append((-score, name))
    return [name for _, name in sorted(scored)[:limit]]


def same_spelling(wanted: str, names: Iterable[str]) -> str | None:
    """The one name that differs from `wanted` only in case and separators, as `pageSize` does from `page_size`."""
    matches = {name for name in names if fold(name) == fold(wanted)}
    return matches.pop() if len(matches) == 1 else None


def fold(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
