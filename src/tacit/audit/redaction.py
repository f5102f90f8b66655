"""Redacts secrets and private text from a call's arguments before they are stored."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

_MAX_STRING_BYTES = 16 * 1024
_MAX_ITEMS = 200
_MAX_DEPTH = 12
_SECRET_KEY = re.compile(
    r"(^|[_-])(password|passwd|secret|secret_access_key|credentials?|authorization|cookie|api[_-]?key"
    r"|(access|auth|bearer|refresh|session)[_-]?token)$|^(token|jwt)$",
    re.IGNORECASE,
)


def redact(arguments: Mapping[str, Any], redact_keys: Sequence[str], private: Sequence[str]) -> dict[str, Any]:
    hidden = {key.lower() for key in redact_keys}

    def clean(value: Any, depth: int) -> Any:
        if isinstance(value, str):
            size = len(value.encode(errors="replace"))
            return value if size <= _MAX_STRING_BYTES else f"[TRUNCATED: {size} bytes]"
        if isinstance(value, Mapping | list | tuple) and (depth > _MAX_DEPTH or len(value) > _MAX_ITEMS):
            return f"[TRUNCATED: {len(value)} items]"
        if isinstance(value, Mapping):
            return {
                str(key)[:200]: "[REDACTED]"
                if str(key).lower() in hidden or _SECRET_KEY.search(str(key)[:200])
                else clean(item, depth + 1)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [clean(item, depth + 1) for item in value]
        is_json = value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
        return value if is_json else str(value)

    shown = {key: "[PRIVATE]" if key in private else value for key, value in list(arguments.items())[:_MAX_ITEMS]}
    cleaned: dict[str, Any] = clean(shown, 0)
    return cleaned
