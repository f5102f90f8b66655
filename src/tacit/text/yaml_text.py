"""Reads and writes YAML without the surprises of YAML 1.1, such as `no` for false. JSON is read too."""

import json
import re
from contextlib import suppress
from typing import Any

import yaml

from tacit.errors import InvalidArguments

_MAX_DEPTH = 20
_MAX_VALUES = 5_000_000
_MAX_NESTING = 200
_ALIAS_ALLOWANCE = 1_000_000
_KEPT_TAGS = ("null", "merge")
FastLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_yaml(text: str) -> Any:
    """Text that people edit. Only JSON's spellings are numbers and booleans: `NO`, `007` and `1.10` stay text."""
    try:
        depth = 0
        for event in yaml.parse(text, Loader=FastLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise InvalidArguments("The YAML uses an alias, or is nested too deeply.", hint="Write it out plainly.")
        node = yaml.compose(text, Loader=FastLoader)
        return None if node is None else _value(node)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or str(error)
        raise InvalidArguments(
            f"Line {mark.line + 1 if mark else 1} is not valid YAML: {problem.splitlines()[0]}.",
            hint="Indent with spaces, and quote text that holds a colon.",
        ) from error


def read_yaml_document(text: str, label: str) -> Any:
    """A document from another program, such as an OpenAPI description: YAML 1.2 or JSON, as JSON values."""
    try:
        return _Plain().of(_load(text.removeprefix("\ufeff")), 0)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or getattr(error, "reason", None) or error
        raise InvalidArguments(
            f"{label}{place}: not usable JSON or YAML ({cause}).", hint="Correct the file."
        ) from None


def yaml_is_too_large(text: str, *, max_depth: int, max_characters: int) -> bool:
    """Whether it is nested too deeply, or is too long once its aliases are expanded. Raises `yaml.YAMLError`."""
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    size = 0
    for event in yaml.parse(text, Loader=FastLoader):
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


def write_yaml(value: Any, *, block_text: bool = True) -> str:
    """Keys keep their order, and no line is folded, so that a diff shows only what changed.

    Without `block_text`, a text of several lines is written on one, in quotes.
    """
    dumper = _Dumper if block_text else _InlineDumper
    return yaml.dump(value, Dumper=dumper, sort_keys=False, allow_unicode=True, width=2**30)


def _value(node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_value(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        values: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in values:
                raise yaml.MarkedYAMLError(problem="a key is repeated, or is not text", problem_mark=key.start_mark)
            values[key.value] = _value(item)
        return values
    if node.tag.endswith(":null"):
        return None
    if not node.tag.endswith(":str"):
        with suppress(ValueError):
            if json.dumps(parsed := json.loads(node.value)) == node.value.replace(".0e", "e"):
                return parsed
    return node.value


class _Loader(FastLoader):  # type: ignore[misc]
    """YAML 1.2, in which `no`, `on`, `2024-01-31` and `12:30` are text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(_KEPT_TAGS)]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


for _tag, _pattern, _first in (
    ("bool", r"true|True|TRUE|false|False|FALSE", "tTfF"),
    ("int", r"-?(0|[1-9][0-9]*)", "-0123456789"),
    ("float", r"-?[0-9]+(\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+]?[0-9]+)", "-0123456789"),
):
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), list(_first))


def _load(text: str) -> Any:
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text, parse_constant=str)
        except ValueError:
            pass  # YAML's flow style also starts with a brace, and its errors carry a line.
    # The C parser builds nested values by recursion, and would overflow its stack.
    if yaml_is_too_large(text, max_depth=_MAX_NESTING, max_characters=_ALIAS_ALLOWANCE + 10 * len(text)):
        raise ValueError(f"nested more than {_MAX_NESTING} levels deep, or its aliases stand for too many values")
    documents = [document for document in yaml.load_all(text, _Loader) if document is not None]
    if len(documents) > 1:
        raise ValueError("it holds several YAML documents")
    return documents[0] if documents else None


class _Plain:
    """Copies to JSON values with text keys, refusing aliases that loop or multiply without bound."""

    def __init__(self) -> None:
        self._left = _MAX_VALUES

    def of(self, value: Any, depth: int) -> Any:
        self._left -= 1
        if self._left < 0 or depth > _MAX_NESTING:
            raise ValueError(f"more than {_MAX_VALUES:,} values or {_MAX_NESTING} levels")
        if isinstance(value, dict):
            return {str(key): self.of(each, depth + 1) for key, each in value.items()}
        if isinstance(value, list):
            return [self.of(each, depth + 1) for each in value]
        is_plain = value is None or isinstance(value, str | int) or (isinstance(value, float) and value - value == 0)
        return value if is_plain else str(value)


class _Dumper(yaml.SafeDumper):
    line_break_style = "|"

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None if text.isprintable() else self.line_break_style if text.replace("\n", "").isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(tuple, _Dumper.represent_list)


class _InlineDumper(_Dumper):
    line_break_style = '"'
