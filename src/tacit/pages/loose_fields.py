"""Reads the front matter of a file that was written for another program. Whatever it holds, the body is kept."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tacit.errors import InvalidArguments
from tacit.pages.drafts import DECLARATIONS, FIELDS, MAX_SUMMARY, MAX_TAG, MAX_TAGS, MAX_TITLE, text_list
from tacit.pages.front_matter import MAX_CHARACTERS, STRUCTURED_KEYS, FrontMatterBlock, find_block
from tacit.pages.markdown import MAX_SLUG

_KEY = re.compile(r"""["']?([^\W_][\w .-]{0,60}?)["']?[ \t]*[:=](?!//)""")
_HASH_TAGS = re.compile(r"^((?i:tags): ++)\[?(#[^\s#].*?)\]?[ \t]*$", re.MULTILINE)
_HASH_TAG_ITEM = re.compile(r"^([ \t]*- )#(?=[^\s#]+[ \t]*$)", re.MULTILINE)
_LIMITS = {"title": MAX_TITLE, "summary": MAX_SUMMARY, "description": MAX_SUMMARY, "slug": MAX_SLUG, "id": MAX_SLUG}


@dataclass
class LoosePage:
    body: str
    values: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def set_aside(self, key: str, value: Any) -> None:
        """Keeps a value that Tacit can't act on, under a key that it doesn't act on."""
        self.values[f"{key} (as written)"] = value


def read_loosely(text: str) -> LoosePage:
    try:
        block, body = find_block(text)
    except InvalidArguments as error:
        return LoosePage(text, notes=[f"{error.message} It is kept as part of the text."])
    if len(block.text) > MAX_CHARACTERS // 2:
        return LoosePage(text, notes=["The front matter is too long. It is kept as part of the text."])
    # To YAML, Obsidian's `tags: #fees #rules` is a comment.
    tagged = _HASH_TAGS.sub(lambda line: line[1] + json.dumps(re.findall(r"[^\s#,]+", line[2])), block.text)
    block = FrontMatterBlock(_HASH_TAG_ITEM.sub(r"\1", tagged), block.is_toml, block.first_line)
    page = LoosePage(body)
    try:
        page.values = block.values()
    except InvalidArguments:
        for key, entry in _entries(block):
            if key:
                _read_entry(page, key, entry)
            elif page.body != text:
                page.body = text
                page.notes.append(f"Line {entry.first_line} is not `key: value`, so the block stays in the text.")
    for key in list(page.values):
        _fit(page, key)
    return page


def _entries(block: FrontMatterBlock) -> Iterator[tuple[str, FrontMatterBlock]]:
    """Each top-level key with its lines. A line that belongs to no key has an empty one."""
    starts = [line.start() for line in re.finditer(r"^[^\s#\]}-]", block.text, re.MULTILINE)]
    line = block.first_line
    for start, end in zip([0, *starts], [*starts, None], strict=True):
        text = block.text[start:end]
        if re.search(r"^[ \t]*[^\s#]", text, re.MULTILINE):
            key = _KEY.match(text)
            yield key[1] if key else "", FrontMatterBlock(text, block.is_toml, line)
        line += text.count("\n")


def _read_entry(page: LoosePage, key: str, entry: FrontMatterBlock) -> None:
    written = re.sub(r"^[^:=]*[:=]", "", entry.text, count=1).strip()
    # YAML forbids tabs as indentation, and needs a space after the colon.
    repaired = re.sub(r"^([^:=\n]*:)(?=\S)", r"\1 ", entry.text.expandtabs(2), count=1)
    if key in page.values:
        page.notes.append(f"Line {entry.first_line}: {key!r} is given twice, and the first is used.")
        page.set_aside(key, written)
        return
    try:
        page.values |= FrontMatterBlock(repaired, entry.is_toml, entry.first_line).values()
    except InvalidArguments as error:
        if key in STRUCTURED_KEYS:
            page.set_aside(key, written)
            page.problems.append(f"Its {key!r} has no effect, though its text was imported. {error}")
        elif key.lower() == "tags" or key in DECLARATIONS:
            page.values[key] = [item.strip("[]\"' ") for item in re.split(r",|^\s*- ", written, flags=re.MULTILINE)]
        else:
            page.values[key] = written


def _fit(page: LoosePage, key: str) -> None:
    """Other programs use the same keys for other things, and have other limits."""
    value, name = page.values[key], key.strip().lower()
    if value is None or (name not in (*FIELDS, *_LIMITS) and key not in STRUCTURED_KEYS):
        return
    items = value if isinstance(value, list) else [value]
    if name == "tags":
        tags = [tag.removeprefix("#") for tag in text_list(value)]
        page.values[key] = [tag[:MAX_TAG] for tag in tags[:MAX_TAGS]]
        if page.values[key] != tags:
            page.set_aside(key, tags)
            page.notes.append(f"Only {MAX_TAGS} tags of {MAX_TAG} characters are used.")
    elif name == "references":
        page.values[key] = [item for item in items if str(item).strip().startswith(("urn:", "mcp:"))]
        if others := [item for item in items if item not in page.values[key]]:
            page.set_aside(key, others)
    elif key in STRUCTURED_KEYS:
        if items and not any(isinstance(item, dict) for item in items):
            page.set_aside(key, page.values.pop(key))
            page.notes.append(f"Its {key!r} is not in Tacit's form, so it is kept and has no effect.")
    elif name == "body" or (isinstance(value, list | dict) and name != "description"):
        page.set_aside(key, page.values.pop(key))
    elif isinstance(value, str) and len(value) > _LIMITS[name]:
        page.values[key] = value[: _LIMITS[name]]
        page.set_aside(key, value)
        page.notes.append(f"Its {name} is cut to {_LIMITS[name]:,} characters.")
