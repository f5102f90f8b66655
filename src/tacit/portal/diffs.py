"""What changed between two values, line by line, with the changed words marked."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

_CONTEXT_LINES = 3
# Comparing is quadratic at worst, so a longer stretch shows as rewritten whole.
_MOST_PIECES = 3_000


class DiffRun(NamedTuple):
    text: str
    changed: bool


class Line(NamedTuple):
    kind: Literal["same", "removed", "added", "gap"]
    runs: Sequence[DiffRun]


def diff(before: Any, after: Any) -> list[Line]:
    """A list counts as a line for each item, and a mapping as one for each key."""
    old, new = _lines(before), _lines(after)
    lines: list[Line] = []
    for kind, removed, added in _changes(old, new):
        if kind == "equal":
            lines += _context(removed)
        elif removed and added:
            lines += _reworded("\n".join(removed), "\n".join(added))
        else:
            lines += [Line("removed" if removed else "added", [DiffRun(text, False)]) for text in removed or added]
    return lines


def _lines(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}: {item}" for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [str(item) for item in value]
    return str(value).split("\n") if value else []


def _changes(old: list[str], new: list[str]) -> Iterator[tuple[str, list[str], list[str]]]:
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    yield "equal", old[:head], old[:head]
    if min(len(before), len(after)) > _MOST_PIECES:
        yield "replace", before, after
    else:
        for kind, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
            yield kind, before[start:end], after[first:last]
    yield "equal", old[len(old) - tail :], old[len(old) - tail :]


def _shared(left: list[str], right: list[str]) -> int:
    differing = (at for at, (one, other) in enumerate(zip(left, right, strict=False)) if one != other)
    return next(differing, min(len(left), len(right)))


def _context(texts: list[str]) -> list[Line]:
    lines = [Line("same", [DiffRun(text, False)]) for text in texts]
    hidden = len(lines) - 2 * _CONTEXT_LINES
    if hidden < 2:
        return lines
    return [
        *lines[:_CONTEXT_LINES],
        Line("gap", [DiffRun(f"{hidden:,} unchanged lines", False)]),
        *lines[-_CONTEXT_LINES:],
    ]


def _reworded(before: str, after: str) -> list[Line]:
    changes = list(_changes(*(re.findall(r"\w+\s*|\W\s*", text) for text in (before, after))))
    return [
        Line("removed", [DiffRun("".join(old), kind != "equal") for kind, old, _ in changes if old]),
        Line("added", [DiffRun("".join(new), kind != "equal") for kind, _, new in changes if new]),
    ]
