"""Finds JSON that would exhaust the stack, before a parser builds it."""

from collections.abc import Iterable
from itertools import accumulate

MAX_JSON_DEPTH = 100

_ALL_BUT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEP = {**dict.fromkeys(b"[{", 1), **dict.fromkeys(b"]}", -1)}


def json_is_too_deep(chunks: Iterable[bytes]) -> bool:
    """`chunks` are the UTF-8 text, cut anywhere."""
    depth, in_text, escape = 0, False, b""
    for chunk in chunks:
        unescaped = (escape + chunk).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if unescaped.endswith(b"\\") else b""
        pieces = unescaped.translate(None, _ALL_BUT_STRUCTURE).split(b'"')
        depths = list(accumulate(map(_STEP.__getitem__, b"".join(pieces[in_text::2])), initial=depth))
        if max(depths) > MAX_JSON_DEPTH:
            return True
        depth, in_text = depths[-1], in_text != (len(pieces) % 2 == 0)
    return False
