"""Suggests which name a mistyped one was meant to be."""

from collections.abc import Iterable

from tacit.text.words import squash

_LONGEST_COMPARED = 200


def nearest(wanted: str, names: Iterable[str], limit: int = 3, *, cutoff: int = 55, parts: bool = True) -> list[str]:
    """The names most like `wanted`, best first, of those whose similarity (0 to 100) reaches `cutoff`.

    With `parts`, a name that holds `wanted`, or is part of it, is always near: `orders` finds `fct_orders_daily`.
    """
    from rapidfuzz import fuzz

    target = squash(wanted[:_LONGEST_COMPARED])
    scored = []
    for name in dict.fromkeys(names):
        squashed = squash(name)
        score = fuzz.ratio(target, squashed)
        if parts and min(len(target), len(squashed)) >= 3 and (target in squashed or squashed in target):
            score = 60 + 0.4 * score
        if score >= cutoff:
            scored.append((-score, name))
    return [name for _, name in sorted(scored)[:limit]]


def same_spelling(wanted: str, names: Iterable[str]) -> str | None:
    """The one name that differs from `wanted` only in case and separators, as `pageSize` does from `page_size`."""
    matches = {name for name in names if squash(name) == squash(wanted)}
    return matches.pop() if len(matches) == 1 else None
