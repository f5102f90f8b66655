"""Finds JSON and YAML that would exhaust memory or the stack, before a parser builds it."""

from collections.abc import Iterable
from itertools import accumulate

import yaml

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


def yaml_is_too_large(text: str, *, max_depth: int, max_characters: int) -> bool:
    """Whether it is nested too deeply, or is too long once its aliases are expanded. Raises `yaml.YAMLError`."""
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    size = 0
    for event in yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, size))
            sizes[event.anchor] = max_characters + 1  # An alias inside its own anchor never ends.
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before = open_nodes.pop()
            sizes[anchor] = size - size_before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
        if isinstance(event, yaml.AliasEvent | yaml.ScalarEvent):
            size += sizes.get(event.anchor, 1)
        if len(open_nodes) > max_depth or size > max_characters:
            return True
    return False
