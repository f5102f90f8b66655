"""A tool's reply. The text blocks alone hold all of it, and so does the structured result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tacit.errors import TacitError
from tacit.text.output import clip, compact_json, json_size
from tacit.tools.base import Result

_ERROR_TEXT_CHARS = 4_000
_SHORTEST_CUT = 100
_NOTE_CHARS = 400
_FEW_ITEMS = 10
_NEARLY_FULL = 0.8


@dataclass(frozen=True)
class Reply:
    texts: Sequence[str]
    structured: dict[str, Any]
    is_error: bool = False


def error_reply(error: TacitError, budget: int) -> Reply:
    body: dict[str, Any] = {
        "code": error.code,
        "category": error.category,
        "message": clip(error.message, _ERROR_TEXT_CHARS),
    }
    text = f"{body['message']} (code: {error.code})"
    if error.hint:
        body["hint"] = clip(error.hint, _ERROR_TEXT_CHARS)
        text += f" Hint: {body['hint']}"
    extras = error.details | ({"retry": error.retry.to_json()} if error.retry else {})
    extras = {key: value for key, value in extras.items() if json_size(value) < budget // 4}
    return Reply([f"{text} {compact_json(extras)}" if extras else text], {"error": extras | body}, is_error=True)


def success_reply(result: Result, resolved: Sequence[str], blocks: Sequence[dict[str, Any]], budget: int) -> Reply:
    notes = {"resolved": list(resolved[:20])} if resolved else {}
    # JSON results carry the notes themselves, since some callers parse all their text as one value.
    inline = notes if result.render is compact_json else {}
    blocks = [notes, *blocks] if notes and not inline else blocks
    extra_texts = [compact_json(block) for block in blocks]
    data, text = _fit(result, inline, budget - sum(map(len, extra_texts)))
    structured = {key: value for block in blocks for key, value in block.items() if key not in data}
    return Reply([text, *extra_texts], data | structured)


def _fit(result: Result, notes: dict[str, Any], room: int) -> tuple[dict[str, Any], str]:
    """The first of the ever shorter forms that fits, with its text."""
    size, text = 0, ""

    def fits(data: dict[str, Any]) -> bool:
        nonlocal size, text
        text = result.render(data | notes)
        size = len(text) if result.render is compact_json else max(len(text), json_size(data))
        return size <= room

    if fits(result.data):
        return result.data | notes, text
    if pageable := result.pageable:
        # Whole items are best, unless a huge one would leave the page short.
        data = pageable.first(count := _largest(pageable.count, lambda n: fits(pageable.first(n))))
        if count >= _FEW_ITEMS and fits(data) and size > room * _NEARLY_FULL:
            return data | notes, text
    for data in _shorter_forms(result, room, fits):
        if fits(data):
            return data | notes, text
    raise TacitError("The result is too large to be cut down to the limit.", hint="Ask for less.")


def _shorter_forms(result: Result, room: int, fits: Callable[[dict[str, Any]], bool]) -> Iterator[dict[str, Any]]:
    """Gives up, in turn, the ends of huge values, the last items of a page, and then whatever is longest."""
    huge, pageable = room // 2, result.pageable
    yield _shortened(result.data, huge)
    if pageable and (count := _largest(pageable.count, lambda n: fits(_shortened(pageable.first(n), huge)))):
        yield _shortened(pageable.first(count), huge)
    whole = pageable.first(1) if pageable and pageable.count else result.data
    for chars, items in _tighter_limits(huge):
        yield _shortened(whole, chars, items)


def _shortened(data: dict[str, Any], chars: int, items: int | None = None) -> dict[str, Any]:
    cuts: list[str] = []
    short: dict[str, Any] = _shorten(data, chars, items, "", cuts)
    more = " and more" if len(cuts) > 3 else ""
    note = (
        f"Cut to fit the result limit: {'; '.join(cuts[:3])[:_NOTE_CHARS]}{more}. "
        "Ask for less, or for a part (in SQL, substr), to get the rest."
    )
    return short | {"truncation_note": note} if cuts else short


def _largest(limit: int, passes: Callable[[int], bool]) -> int:
    """The largest n up to `limit` that passes, or 0. It grows from below, so a huge result costs little."""
    low, high = 0, 1
    while high <= limit and passes(high):
        low, high = high, high * 4
    high = min(high, limit + 1)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if passes(middle) else (low, middle)
    return low


def _tighter_limits(chars: int) -> Iterator[tuple[int, int]]:
    items = 2048
    while items:
        chars = max(chars * 2 // 3, _SHORTEST_CUT)
        yield chars, items
        items = items * 2 // 3


def _shorten(value: Any, chars: int, items: int | None, path: str, cuts: list[str]) -> Any:
    if isinstance(value, str) and len(value) > chars:
        cuts.append(f"{path} shows {chars:,} of {len(value):,} characters")
        return f"{value[:chars]}… [cut: {len(value):,} characters in all]"
    if isinstance(value, list):
        if items is not None and len(value) > items:
            cuts.append(f"{path} shows {items:,} of {len(value):,} items")
        return [_shorten(item, chars, items, f"{path}[{n}]", cuts) for n, item in enumerate(value[:items])]
    if isinstance(value, dict):
        # The keys of a result and of its small records are its shape, so only wide maps lose any.
        keys = None if items is None or not path else max(items, 30)
        if keys is not None and len(value) > keys:
            cuts.append(f"{path} shows {keys:,} of {len(value):,} keys")
        return {
            key: _shorten(item, chars, items, f"{path}.{key}".lstrip("."), cuts)
            for key, item in list(value.items())[:keys]
        }
    return value
