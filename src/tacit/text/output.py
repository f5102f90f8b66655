"""Makes other people's text fit to ride on a result."""

import json
import re
from functools import lru_cache
from typing import Any

MAX_TEXT_CHARS = 2000

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
_INJECTION = re.compile(
    r"(?:ignore|disregard|forget|override)\s+(?:(?:all|any|the|your)\s+){0,2}(?:previous|prior|above|earlier|system)"
    r"\s+(?:instructions?|prompts?|messages?)"
    r"|(?:new|updated)\s+system\s+(?:prompt|instructions?)\s*:|system\s+prompt\s*:|you\s+are\s+now\s+(?:an?|in)\b"
    r"|<\|[a-z_]+\|>|</?(?:system|assistant)>|\[/?INST\]",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


@lru_cache(maxsize=2048)
def clean(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    """Without control characters or phrases that address the model, and cut to `limit` plus an ellipsis."""
    text = _INJECTION.sub("[REMOVED]", _CONTROL.sub("", text[: 2 * limit + 200]))
    return text if len(text) <= limit else text[:limit] + "..."


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text.strip())


def first_sentence(text: str) -> str:
    return clean(sentences(text)[0], 200)


def encoded(value: Any) -> bytes:
    """A value as it stands in a result."""
    return _ENCODER.encode(value).encode(errors="replace")


def present(**values: Any) -> dict[str, Any]:
    """The keys that have something to say."""
    return {key: value for key, value in values.items() if value}
