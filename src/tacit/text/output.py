"""Prepares text and values for a result: cleans, shortens and measures them."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic_core import to_json

from tacit.text.sentences import sentences

MAX_TEXT_CHARS = 2000

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
_INJECTION = re.compile(
    r"(?:ignore|disregard|forget|override)\s+(?:(?:all|any|the|your)\s+){0,2}(?:previous|prior|above|earlier|system)"
    r"\s+(?:instructions?|prompts?|messages?)"
    r"|(?:new|updated)\s+system\s+(?:prompt|instructions?)\s*:|system\s+prompt\s*:|you\s+are\s+now\s+(?:an?|in)\b"
    r"|<\|[a-z_]+\|>|</?(?:system|assistant)>|\[/?INST\]",
    re.IGNORECASE,
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


@lru_cache(maxsize=2048)
def clean(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    """Without control characters or phrases that address the model, and cut to `limit` plus an ellipsis."""
    text = clean_whole(text[: 2 * limit + 200])
    return text if len(text) <= limit else text[:limit] + "..."


def clean_whole(text: str) -> str:
    """As `clean`, for a text that is not to be cut."""
    return _INJECTION.sub("[REMOVED]", _CONTROL.sub("", text))


def first_sentence(text: str) -> str:
    return clean(next(iter(sentences(text)), ""), 200)


def clip(text: str, limit: int) -> str:
    """At most `limit` characters, the last of them an ellipsis if it is cut. It ends with a word where one is near."""
    if len(text) <= limit:
        return text
    end = max(0, limit - 1)
    space = text.rfind(" ", end * 3 // 4, limit)
    return text[: space if space > 0 else end].rstrip() + "…"


def without_formula(text: str) -> str:
    """For CSV: text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) or text.lstrip().startswith(_FORMULA_STARTS) else text


def compact_json(value: object) -> str:
    return to_json(value, inf_nan_mode="strings").decode()


def cell_text(value: object) -> str:
    """A value in a cell of CSV, Markdown or a sheet: text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else compact_json(value)


def json_size(value: object) -> int:
    """The characters that a value takes in a result."""
    return len(compact_json(value))


def without_empty(values: Mapping[str, Any] | None = None, /, **more: Any) -> dict[str, Any]:
    """Without the keys whose value is None, false, zero or empty."""
    return {key: value for key, value in {**(values or {}), **more}.items() if value}
