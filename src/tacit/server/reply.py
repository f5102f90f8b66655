"""A tool's reply. The text blocks alone hold all of it, and so does the structured result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tacit.errors import TacitError
from tacit.tools.base import Result, compact_json

_ERROR_TEXT_CHARS = 4_000
_SHORTEST_CUT = 100
_NOTE_CHARS = 400


@dataclass(frozen=True)
class Reply:
    texts: Sequence[str]
    structured: dict[str, Any]
    is_error: bool = False


def error_reply(error: TacitError, budget: int) -> Reply:
    body: dict[str, Any] = {"code": error.code, "category": error.category, "message": _cut(error.message)}
    text = f"{body['message']} (code: {error.code})"
    if error.hint:
        body["hint"] = _cut(error.hint)
        text += f" Hint: {body['hint']}"
    extras = error.details | ({"retry": error.retry.to_json()} if error.retry else {})
    extras = {key: value for key, value in extras.items() if len(compact_json(value)) < budget // 4}
    return Reply([f"{text} {compact_json(extras)}" if extras else text], {"error": extras | body}, is_error=True)


def success_reply(result: Result, resolved: Sequence[str], blocks: Sequence[dict[str, Any]], budget: int) -> Reply:
    notes = {"resolved": list(resolved[:20])} if resolved else {}
    # JSON results carry the notes themselves, since some callers parse all their text as one value.
    inline = notes if result.render is compact_json else {}
    blocks = [notes, *blocks] if notes and not inline else blocks
    extra_texts = [compact_json(block) for block in blocks]
    room = budget - sum(map(len, extra_texts)) - len(compact_json(inline))
    data, text = result.data | inline, None
    if (text := _text_within(result, data, room)) is None:
        data = _fit(result, room) | inline
        text = result.render(data)
    structured = {key: value for block in blocks for key, value in block.items() if key not in data}
    return Reply([text, *extra_texts], data | structured)


def _text_within(result: Result, data: dict[str, Any], room: int) -> str | None:
    text = result.render(data)
    fits = len(text) <= room and (result.render is compact_json or len(compact_json(data)) <= room)
    return text if fits else None


def _fit(result: Result, room: int) -> dict[str, Any]:
    """Gives up, in turn, the ends of huge values, the last items of a page, and then whatever is longest."""

    def fits(data: dict[str, Any]) -> bool:
        return _text_within(result, data, room) is not None

    def shortened(data: dict[str, Any], chars: int, items: int | None = None) -> dict[str, Any]:
        cuts: list[str] = []
        short: dict[str, Any] = _shorten(data, chars, items, "", cuts)
        note = (
            f"Cut to fit the result limit: {'; '.join(cuts[:3])[:_NOTE_CHARS]}{' and more' * (len(cuts) > 3)}. "
            "Ask for less, or for a part (in SQL, substr), to get the rest."
        )
        return short | {"truncation_note": note} if cuts else short

    huge = room // 2
    if fits(data := shortened(result.data, huge)):
        return data
    if pageable := result.pageable:
        count = _largest(pageable.count, lambda n: fits(shortened(pageable.first(n), huge)))
        if count:
            return shortened(pageable.first(count), huge)
    whole = pageable.first(1) if pageable and pageable.count else result.data
    for chars, items in _tighter_limits(huge):
        if fits(data := shortened(whole, chars, items)):
            break
    return data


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


def _cut(text: str) -> str:
    return text if len(text) <= _ERROR_TEXT_CHARS else f"{text[:_ERROR_TEXT_CHARS]}…"
