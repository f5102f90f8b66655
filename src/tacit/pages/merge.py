"""Three-way merge of two edits that started from the same version of a page."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any

from tacit.pages.model import PageDraft

# The diff is quadratic at worst, so a longer stretch counts as rewritten whole.
_MAX_DIFFED_PIECES = 4_000


@dataclass(frozen=True)
class Merged:
    """`conflicts` names the fields that both sides changed; the body marks where."""

    draft: PageDraft
    conflicts: tuple[str, ...]


@dataclass(frozen=True)
class _Edit:
    start: int
    end: int
    pieces: tuple[str, ...]
    mine: bool


def merge_drafts(base: PageDraft, saved: PageDraft, mine: PageDraft) -> Merged:
    """Combine what was `saved` since `base` with `mine`."""
    conflicts: list[str] = []

    def pick(name: str, old: Any, theirs: Any, ours: Any) -> Any:
        if ours == old:
            return theirs
        if theirs not in (old, ours):
            conflicts.append(name)
        return ours

    body, clean = merge_text(base.body, saved.body, mine.body)
    if not clean:
        conflicts.append("body")
    old, theirs, ours = (draft.properties or {} for draft in (base, saved, mine))
    picked = {key: pick(key, old.get(key), theirs.get(key), ours.get(key)) for key in {**theirs, **ours}}
    removed = set(base.tags) - (set(saved.tags) & set(mine.tags))
    draft = replace(
        mine,
        slug=pick("slug", base.slug, saved.slug, mine.slug),
        title=pick("title", base.title, saved.title, mine.title),
        summary=pick("summary", base.summary, saved.summary, mine.summary),
        body=body,
        tags=tuple(tag for tag in dict.fromkeys(saved.tags + mine.tags) if tag not in removed),
        properties={key: value for key, value in picked.items() if value is not None},
    )
    return Merged(draft, tuple(conflicts))


def merge_text(base: str, saved: str, mine: str) -> tuple[str, bool]:
    """The merged text and whether it is free of conflicts. Lines first, then words."""
    if saved in (base, mine):
        return mine, True
    if mine == base:
        return saved, True
    clean = True

    def settle(old: str, theirs: str, ours: str) -> str:
        nonlocal clean
        if not old:
            return theirs + ours
        by_word = _merge(*map(_words, (old, theirs, ours)), settle=lambda *_: None)
        if by_word is not None:
            return by_word
        clean = False
        return marked(theirs, ours)

    merged = _merge(*map(_lines, (base, saved, mine)), settle=settle) or ""
    return merged.removesuffix("\n"), clean


def marked(saved: str, mine: str) -> str:
    """Both texts between conflict marks. Each ends with a newline."""
    return f"<<<<<<< saved\n{saved}=======\n{mine}>>>>>>> yours\n"


def _lines(text: str) -> list[str]:
    return [line + "\n" for line in text.split("\n")]


def _words(text: str) -> list[str]:
    return re.findall(r"\S+|\s", text)


def _merge(
    base: Sequence[str],
    saved: Sequence[str],
    mine: Sequence[str],
    *,
    settle: Callable[[str, str, str], str | None],
) -> str | None:
    """Apply both sides' edits; `settle` decides where they overlap, or gives up with None."""
    edits = sorted(
        _edits(base, saved, mine=False) + _edits(base, mine, mine=True),
        key=lambda edit: (edit.start, edit.end),
    )
    merged, position = [], 0
    for group in _overlapping(edits):
        start, end = group[0].start, max(edit.end for edit in group)
        old = "".join(base[start:end])
        theirs, ours = (
            _applied(base, start, end, [edit for edit in group if edit.mine is side]) for side in (False, True)
        )
        if theirs in (old, ours):
            text: str | None = ours
        else:
            text = theirs if ours == old else settle(old, theirs, ours)
        if text is None:
            return None
        merged += [*base[position:start], text]
        position = end
    return "".join([*merged, *base[position:]])


def _edits(base: Sequence[str], edited: Sequence[str], *, mine: bool) -> list[_Edit]:
    head = _shared_length(base, edited)
    tail = _shared_length(base[head:][::-1], edited[head:][::-1])
    old, new = base[head : len(base) - tail], edited[head : len(edited) - tail]
    if min(len(old), len(new)) > _MAX_DIFFED_PIECES:
        return [_Edit(head, head + len(old), tuple(new), mine)]
    return [
        _Edit(head + start, head + end, tuple(new[first:last]), mine)
        for kind, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
    ]


def _shared_length(left: Sequence[str], right: Sequence[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(left, right, strict=False)) if a != b)
    return next(differing, min(len(left), len(right)))


def _overlapping(edits: list[_Edit]) -> list[list[_Edit]]:
    """Edits that share base text, or insert at the same place, are decided together."""
    groups: list[list[_Edit]] = []
    reach = -1
    for edit in edits:
        same_place = edit.start == edit.end == reach and groups[-1][0].start == reach
        if edit.start < reach or same_place:
            groups[-1].append(edit)
        else:
            groups.append([edit])
        reach = max(reach, edit.end)
    return groups


def _applied(base: Sequence[str], start: int, end: int, edits: list[_Edit]) -> str:
    pieces: list[str] = []
    for edit in edits:
        pieces += [*base[start : edit.start], *edit.pieces]
        start = edit.end
    return "".join([*pieces, *base[start:end]])
