"""Reads the YAML of a config file into text values, with the line of each key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from tacit.errors import ConfigError

KeyPath = tuple[str | int, ...]

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}\n]*))?\}")
# Private-use characters stand in for variables during parsing, so that no value can change the file's structure.
_PLACEHOLDER = re.compile("\ue000(\\d+)\ue001")
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"
_MAX_VALUES = 200_000
_MAX_DEPTH = 50


@dataclass
class ConfigDocument:
    values: dict[str, Any] = field(default_factory=dict)
    lines: dict[KeyPath, int] = field(default_factory=dict)
    problems: list[tuple[KeyPath, str]] = field(default_factory=list)

    def line_of(self, path: KeyPath) -> int | None:
        """The key's line, or that of the nearest section around it."""
        return next((self.lines[path[:end]] for end in range(len(path), 0, -1) if path[:end] in self.lines), None)


def read_document(text: str, name: str, environment: Mapping[str, str]) -> ConfigDocument:
    """Scalars stay text, so `0123` and `no` reach their typed fields as written. An empty value is an absent one."""
    return _Reader(name, environment).read(text)


class _Reader:
    def __init__(self, name: str, environment: Mapping[str, str]) -> None:
        self._name = name
        self._environment = environment
        self._variables: list[str] = []
        self._document = ConfigDocument()

    def read(self, text: str) -> ConfigDocument:
        try:
            roots = [
                root for root in yaml.compose_all(_VARIABLE.sub(self._hide, text), yaml.SafeLoader) if root.tag != _NULL
            ]
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            where = f", line {mark.line + 1}" if mark else ""
            problem = getattr(error, "problem", None) or getattr(error, "reason", "it is nested too deeply")
            raise ConfigError(
                f"{self._name}{where}: this is not valid YAML ({problem}).",
                hint="Use plain spaces, not tabs or no-break spaces, and quote values that hold `:`, `#` or `*`.",
            ) from None
        if len(roots) > 1 or not all(isinstance(root, yaml.MappingNode) for root in roots):
            raise ConfigError(
                f"{self._name} must hold one set of `key: value` sections.", hint="`tacit init` writes an example."
            )
        if roots:
            self._document.values = self._value(roots[0], ())
        return self._document

    def _hide(self, match: re.Match[str]) -> str:
        self._variables.append(self._environment.get(match[1]) or match[2] or "")
        return f"\ue000{len(self._variables) - 1}\ue001"

    def _text(self, node: yaml.Node) -> str:
        return _PLACEHOLDER.sub(lambda match: self._variables[int(match[1])], str(node.value))

    def _value(self, node: yaml.Node, path: KeyPath) -> Any:
        if len(path) > _MAX_DEPTH or len(self._document.lines) > _MAX_VALUES:
            raise ConfigError(f"{self._name} expands without end.", hint="Check its anchors and aliases.")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        if isinstance(node, yaml.SequenceNode):
            for position, item in enumerate(node.value):
                self._document.lines[(*path, position)] = item.start_mark.line + 1
            return [self._value(item, (*path, position)) for position, item in enumerate(node.value)]
        text = self._text(node)
        unquoted = isinstance(node, yaml.ScalarNode) and not node.style
        return None if node.tag == _NULL or (unquoted and not text) else text

    def _mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        written = [self._text(key) for key, _ in node.value if key.tag != _MERGE]
        if not any(key.tag == _MERGE for key, _ in node.value) and not getattr(node, "merged", False):
            repeated = {key for position, key in enumerate(written) if key in written[:position]}
            self._document.problems += [((*path, key), "is set twice; keep one") for key in sorted(repeated)]
        else:
            vars(node)["merged"] = True
            try:
                yaml.constructor.SafeConstructor().flatten_mapping(node)
            except (yaml.YAMLError, RecursionError):
                self._document.problems.append((path, "`<<` must name another section"))
        values = {}
        for key_node, value_node in node.value:
            key = self._text(key_node)
            self._document.lines[(*path, key)] = key_node.start_mark.line + 1
            if (value := self._value(value_node, (*path, key))) is not None:
                values[key] = value
        return values
