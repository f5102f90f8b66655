"""The YAML or TOML block that may open a Markdown file."""

import json
import re
import tomllib
from typing import Any

import yaml

from tacit.errors import InvalidArguments

MAX_CHARACTERS = 256 * 1024
_MAX_DEPTH = 20

_OPENING = re.compile(r"\s{0,99}^(---|\+\+\+)[ \t]*\n", re.MULTILINE)
_CLOSING = {
    "---": re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n\n?|\Z)", re.MULTILINE),
    "+++": re.compile(r"^\+\+\+[ \t]*(?:\n\n?|\Z)", re.MULTILINE),
}
_FIRST_KEY = re.compile(r"(?:[ \t]*+(?:#.*+)?\n)*+[ \t]*+(?:\{|[\"']?[\w-]+[\"']?[ \t]*[:=](?!//))")
# Text copied from a web page has no-break spaces where YAML needs plain ones.
_STRUCTURE = re.compile(r"^[ \xa0-]*+(?:[\w.-]++:\xa0)?", re.MULTILINE)
# These are text whatever they look like: `title: 2025`, `tags: [no, 1.10]`.
_TEXT_KEYS = frozenset({"id", "slug", "title", "summary", "description", "tags", "terms", "term", "aliases"})
# People write `title: Fees: late` unquoted, which YAML forbids and which has only one meaning.
_TEXT_WITH_COLON = re.compile(r"^((?i:title|summary|description): ++)(\w.*:(?: .*)?)$(?!\n )", re.MULTILINE)
_HINT = "Mend the block between the --- lines: indent with spaces, and quote text that holds a colon."

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def split(text: str) -> tuple[dict[str, Any], str]:
    """The front matter as JSON values, and the body. A blank line between them belongs to neither."""
    opening = _OPENING.match(text)
    if opening is None:
        return {}, text
    closing = _CLOSING[opening[1]].search(text, opening.end())
    block = text[opening.end() : closing.start() if closing else None]
    block = _STRUCTURE.sub(lambda match: match[0].replace("\xa0", " "), block)
    if closing and not block.strip():
        return {}, text[closing.end() :]
    if not _FIRST_KEY.match(block):
        return {}, text  # The line was a rule, not a fence.
    if closing is None:
        raise InvalidArguments("The front matter is never closed.", hint=f"End it with a line of {opening[1]}.")
    if len(block) > MAX_CHARACTERS:
        raise InvalidArguments(f"The front matter is longer than {MAX_CHARACTERS:,} characters.")
    first_line = text.count("\n", 0, opening.end()) + 1
    values = _yaml(_TEXT_WITH_COLON.sub(_quoted, block), first_line) if opening[1] == "---" else _toml(block)
    return as_json(values), text[closing.end() :]


def join(values: dict[str, Any], body: str) -> str:
    """The text that `split` takes apart into exactly these."""
    block = yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
    return f"---\n{block}---\n\n{body}"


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


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Only double quotes keep every kind of line break as it is, and on one line.
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def _quoted(line: re.Match[str]) -> str:
    text = line[2].partition(" #")[0].rstrip()
    return line[1] + "'" + text.replace("'", "''") + "'"


def _toml(block: str) -> dict[str, Any]:
    try:
        return tomllib.loads(block)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidArguments(f"The front matter is not valid TOML: {error}.") from error


def _yaml(block: str, first_line: int) -> dict[str, Any]:
    loader = _Loader(block)
    try:
        _check_size(block)
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise InvalidArguments("The front matter is not a set of `key: value` lines.", hint=_HINT)
        values: dict[str, Any] = {}
        for key, node in root.value:
            name = str(key.value)
            if name in values:
                line = first_line + key.start_mark.line
                raise InvalidArguments(f"Line {line}: the front matter gives {name!r} twice.", hint="Keep one.")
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


def _check_size(block: str) -> None:
    """Refuse what would grow without bound when built: deep nesting, and aliases of aliases."""
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    size = 0
    for event in yaml.parse(block, Loader=_Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, size))
            sizes[event.anchor] = MAX_CHARACTERS  # An alias inside its own anchor never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before = open_nodes.pop()
            sizes[anchor] = size - size_before + 1
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
        if isinstance(event, yaml.AliasEvent | yaml.ScalarEvent):
            size += sizes.get(event.anchor, 1)
        if len(open_nodes) > _MAX_DEPTH or size > MAX_CHARACTERS:
            raise InvalidArguments("The front matter is nested too deeply, or too large once its aliases are expanded.")


def _text(node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_text(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): _text(item) for key, item in node.value}
    return None if node.tag.endswith(":null") else node.value
