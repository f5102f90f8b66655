"""The YAML or TOML block that may open a Markdown file."""

import json
import re
import tomllib
from dataclasses import dataclass
from typing import Any

import yaml

from tacit.errors import InvalidArguments
from tacit.text.yaml_text import FastLoader, write_yaml, yaml_is_too_large

MAX_CHARACTERS = 256 * 1024
_MAX_DEPTH = 20

_OPENING = re.compile(r"\s{0,99}^(---|\+\+\+)[ \t]*\n", re.MULTILINE)
_CLOSING = {
    "---": re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n\n?|\Z)", re.MULTILINE),
    "+++": re.compile(r"^\+\+\+[ \t]*(?:\n\n?|\Z)", re.MULTILINE),
}
_FIRST_KEY = re.compile(r"(?:[ \t]*+(?:#.*+)?\n)*+[ \t]*+(?:\{|[\"']?[\w-]+[\"']?[ \t]*[:=](?!//))")
# Obsidian's keys may hold spaces, as a sentence does. Then every line must look like front matter.
_NAMED_VALUES = re.compile(r"(?:\w[\w -]{0,40}+:(?: .*+)?\n(?:[ \t-].*+\n)*+)++")
# Text copied from a web page has no-break spaces where YAML needs plain ones.
_STRUCTURE = re.compile(r"^[ \xa0-]*+(?:[\w.-]++:\xa0)?", re.MULTILINE)
# These are text whatever they look like: `title: 2025`, `tags: [no, 1.10]`.
_TEXT_KEYS = frozenset({"id", "slug", "title", "summary", "description", "tags", "terms", "term", "aliases"})
STRUCTURED_KEYS = frozenset({"definitions", "units", "check"})
# People write `title: Fees: late`, `title: [Draft] Fees` and `title: Rule #1` unquoted, and mean the whole line.
_PROSE = re.compile(
    r"^((?i:title|summary|description): ++)(?![\"'|>]|[&*][\w-]+(?: |$)|# |(?:null|~) *$)(\S.*)$(?!\n+ +\S)",
    re.MULTILINE,
)
_COMMENT = re.compile(r" # (?!\d).*")
_WIKI_LINK = re.compile(r"\[\[[^\[\],\n]+\]\]")
_HINT = "Correct the block between the --- lines: indent with spaces, and quote text that holds a colon."


@dataclass(frozen=True)
class FrontMatterBlock:
    """The text between the fences, which starts on `first_line` of the file."""

    text: str
    is_toml: bool = False
    first_line: int = 1

    def values(self) -> dict[str, Any]:
        if len(self.text) > MAX_CHARACTERS:
            raise InvalidArguments(f"The front matter is longer than {MAX_CHARACTERS:,} characters.")
        if not self.text.strip():
            return {}
        return as_json(_toml(self.text) if self.is_toml else _yaml(_PROSE.sub(_quoted, self.text), self.first_line))


def split(text: str) -> tuple[dict[str, Any], str]:
    """The front matter as JSON values, and the body."""
    block, body = find_block(text)
    return block.values(), body


def find_block(text: str) -> tuple[FrontMatterBlock, str]:
    """The front matter, which may be empty, and the body. A blank line between them belongs to neither."""
    opening = _OPENING.match(text)
    if opening is None:
        return FrontMatterBlock(""), text
    closing = _CLOSING[opening[1]].search(text, opening.end())
    block = text[opening.end() : closing.start() if closing else None]
    block = _STRUCTURE.sub(lambda match: match[0].replace("\xa0", " "), block)
    if not _FIRST_KEY.match(block) and not (closing and (not block.strip() or _NAMED_VALUES.fullmatch(block))):
        return FrontMatterBlock(""), text  # The line was a rule, not a fence.
    if closing is None:
        raise InvalidArguments("The front matter is never closed.", hint=f"End it with a line of {opening[1]}.")
    first_line = text.count("\n", 0, opening.end()) + 1
    return FrontMatterBlock(block, opening[1] == "+++", first_line), text[closing.end() :]


def join(values: dict[str, Any], body: str) -> str:
    """The text that `split` takes apart into exactly these."""
    return f"---\n{write_yaml(values, block_text=False)}---\n\n{body}"


def as_json(values: dict[str, Any]) -> dict[str, Any]:
    """The values as they come back from the store: dates as text, keys as strings."""
    try:
        text = json.dumps(values, default=str, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArguments(f"The front matter holds a value that cannot be stored: {error}.") from error
    if len(text) > MAX_CHARACTERS:
        raise InvalidArguments(f"The front matter is longer than {MAX_CHARACTERS:,} characters.")
    plain: dict[str, Any] = json.loads(text)
    return plain


def _quoted(line: re.Match[str]) -> str:
    text = _COMMENT.sub("", line[2]).rstrip()
    return line[1] + "'" + text.replace("'", "''") + "'"


def _toml(block: str) -> dict[str, Any]:
    try:
        return tomllib.loads(block)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidArguments(f"The front matter is not valid TOML: {error}.") from error


def _yaml(block: str, first_line: int) -> dict[str, Any]:
    loader = FastLoader(block)
    try:
        if yaml_is_too_large(block, max_depth=_MAX_DEPTH, max_characters=MAX_CHARACTERS):
            raise InvalidArguments("The front matter is nested too deeply, or too large once its aliases are expanded.")
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise InvalidArguments("The front matter is not a set of `key: value` lines.", hint=_HINT)
        values: dict[str, Any] = {}
        for key, node in root.value:
            name = str(key.value)
            if name in values:
                line = first_line + key.start_mark.line
                raise InvalidArguments(f"Line {line}: the front matter gives {name!r} twice.", hint="Keep one.")
            node = node if name in STRUCTURED_KEYS else _with_wiki_links(node, block)
            as_text = name.lower() in _TEXT_KEYS
            values[name] = _text(node) if as_text else loader.construct_object(node, deep=True)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = first_line + (mark.line if mark else 0)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InvalidArguments(f"Line {line}: the front matter is not valid YAML: {problem}.", hint=_HINT) from error
    finally:
        loader.dispose()
    return values


def _with_wiki_links(node: yaml.Node, block: str) -> yaml.Node:
    """To YAML an unquoted `[[Late fees]]` is a list in a list."""
    if not isinstance(node, yaml.SequenceNode):
        return node
    if _WIKI_LINK.fullmatch(written := block[node.start_mark.index : node.end_mark.index]):
        return yaml.ScalarNode("tag:yaml.org,2002:str", written)
    return yaml.SequenceNode(node.tag, [_with_wiki_links(item, block) for item in node.value])


def _text(node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_text(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): _text(item) for key, item in node.value}
    return None if node.tag.endswith(":null") else node.value
